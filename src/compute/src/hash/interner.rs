//! Gives each distinct string the next free id.

use basalt_types::{StringsBuilder, Texts};

use super::{CACHED_BYTES, PRELOADED_ROWS, hash_bytes, preload};
use crate::kernels::bytes::bytes_equal;

/// The top half of a string's hash, so that most mismatches, and growing, never touch the strings.
#[derive(Clone, Copy, Debug)]
struct Slot {
    tag: u32,
    id: u32,
}

const VACANT: Slot = Slot { tag: 0, id: u32::MAX };

#[inline(always)]
fn tag_of(string: &[u8]) -> u32 {
    (hash_bytes(string) >> 32) as u32
}

#[derive(Clone, Debug)]
pub struct Interner {
    /// A power of two, at most half full, probed linearly.
    slots: Vec<Slot>,
    strings: StringsBuilder,
}

impl Default for Interner {
    fn default() -> Self {
        Self::with_capacity(8)
    }
}

impl Interner {
    pub fn with_capacity(strings: usize) -> Self {
        Self { slots: vec![VACANT; (2 * strings).next_power_of_two().max(16)], strings: StringsBuilder::default() }
    }

    pub fn len(&self) -> usize {
        self.strings.len()
    }

    pub fn is_empty(&self) -> bool {
        self.strings.is_empty()
    }

    pub fn get(&self, id: u32) -> &[u8] {
        self.strings.get(id as usize)
    }

    /// The strings in the order of their ids.
    pub fn strings(&self) -> &StringsBuilder {
        &self.strings
    }

    pub fn into_strings(self) -> StringsBuilder {
        self.strings
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&self.slots[..]) + 4 * self.len() + self.strings.text_bytes()) as u64
    }

    pub fn find(&self, string: &[u8]) -> Option<u32> {
        self.search(string, tag_of(string)).ok()
    }

    #[inline]
    pub fn intern(&mut self, string: &[u8]) -> u32 {
        self.intern_tagged(string, tag_of(string))
    }

    /// The id of each row.
    #[inline(never)]
    pub fn intern_all(&mut self, texts: &Texts) -> Vec<u32> {
        let strings = Vec::from_iter(texts.iter());
        let mut ids = Vec::from_iter(strings.iter().map(|string| tag_of(string)));
        for (strings, tags) in strings.chunks(PRELOADED_ROWS).zip(ids.chunks_mut(PRELOADED_ROWS)) {
            if size_of_val(&self.slots[..]) > CACHED_BYTES {
                preload(tags.iter().map(|&tag| self.slots[self.home(tag)].id));
            }
            strings.iter().zip(tags).for_each(|(string, tag)| *tag = self.intern_tagged(string, *tag));
        }
        ids
    }

    #[inline(always)]
    fn intern_tagged(&mut self, string: &[u8], tag: u32) -> u32 {
        self.search(string, tag).unwrap_or_else(|position| self.insert(string, position, tag))
    }

    #[inline(always)]
    fn home(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.slots.len() as u64) >> 32) as usize
    }

    /// The string's id, or else the vacant position for it.
    #[inline(always)]
    fn search(&self, string: &[u8], tag: u32) -> Result<u32, usize> {
        let mut position = self.home(tag);
        loop {
            let slot = self.slots[position];
            if slot.id == VACANT.id {
                return Err(position);
            }
            if slot.tag == tag && bytes_equal(self.get(slot.id), string) {
                return Ok(slot.id);
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn insert(&mut self, string: &[u8], position: usize, tag: u32) -> u32 {
        let id = self.len() as u32;
        self.strings.push(string);
        self.slots[position] = Slot { tag, id };
        if self.len() * 2 > self.slots.len() {
            let larger = vec![VACANT; self.slots.len() * 2];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.id != VACANT.id) {
                let mut position = self.home(slot.tag);
                while self.slots[position].id != VACANT.id {
                    position = (position + 1) & (self.slots.len() - 1);
                }
                self.slots[position] = slot;
            }
        }
        id
    }
}
