//! A bounded map that forgets what has not been used lately.
//!
//! Entries go into a young generation. When that is full it becomes the old one, and what was left in the old one is
//! dropped. A hit in the old generation moves the entry back, so every operation takes constant time.

use std::collections::HashMap;
use std::hash::Hash;

/// The SQL text that one generation may stand for. Syntax trees and plans take about 100 times their text.
const GENERATION_TEXT_BYTES: usize = 64 << 10;
/// Longer statements are mostly bulk inserts, which do not come again.
const LONGEST_TEXT_BYTES: usize = 8 << 10;
/// What the smallest entry counts as, which bounds their number.
const SHORTEST_TEXT_BYTES: usize = 256;

pub(crate) struct Cache<K, V> {
    young: HashMap<K, (V, usize)>,
    old: HashMap<K, (V, usize)>,
    young_bytes: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), young_bytes: 0 }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: std::borrow::Borrow<Q>,
    {
        if let Some((value, _)) = self.young.get(key) {
            return Some(value.clone());
        }
        let (key, (value, text_bytes)) = self.old.remove_entry(key)?;
        self.insert(text_bytes, || key, value.clone());
        Some(value)
    }

    /// Keeps a value that was made from `text_bytes` of SQL, unless that is too much.
    pub fn insert(&mut self, text_bytes: usize, key: impl FnOnce() -> K, value: V) {
        if text_bytes > LONGEST_TEXT_BYTES {
            return;
        }
        if self.young_bytes >= GENERATION_TEXT_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += text_bytes.max(SHORTEST_TEXT_BYTES);
        self.young.insert(key(), (value, text_bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_used_and_stays_bounded() {
        let mut cache = Cache::default();
        for key in 0..10_000 {
            cache.insert(10, || key, key);
            assert_eq!(cache.get(&0), Some(0));
        }
        assert_eq!((cache.get(&1), cache.get(&9_999)), (None, Some(9_999)));
        assert!(cache.young.len() + cache.old.len() <= 2 * GENERATION_TEXT_BYTES / SHORTEST_TEXT_BYTES);
        cache.insert(LONGEST_TEXT_BYTES + 1, || -1, -1);
        assert_eq!(cache.get(&-1), None);
    }
}
