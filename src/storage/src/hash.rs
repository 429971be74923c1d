//! Hashing and interning of strings.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use basalt_types::StringsBuilder;

pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

#[derive(Clone, Default)]
pub struct Interner(HashMap<Vec<u8>, u32>, StringsBuilder);

impl Interner {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn strings(&self) -> &StringsBuilder {
        &self.1
    }

    pub fn find(&self, string: &[u8]) -> Option<u32> {
        self.0.get(string).copied()
    }

    pub fn intern(&mut self, string: &[u8]) -> u32 {
        self.find(string).unwrap_or_else(|| {
            self.1.push(string);
            self.0.insert(string.to_vec(), self.1.len() as u32 - 1);
            self.1.len() as u32 - 1
        })
    }
}
