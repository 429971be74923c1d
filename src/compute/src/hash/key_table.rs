//! Gives each distinct fixed-width key the next free id.

use super::{CACHED_BYTES, PRELOADED_ROWS, preload};

/// Differs from the multipliers of `hash_rows`, whose top bits are all alike within one partition.
const MULTIPLIER: u64 = 0xbf58_476d_1ce4_e5b9;

#[derive(Clone, Copy, Debug)]
struct Entry {
    word: u64,
    prefix: u32,
    id: u32,
}

const VACANT: Entry = Entry { word: 0, prefix: 0, id: u32::MAX };

/// A key is a word and a prefix. Keys of several words chain tables: each id is the prefix in the next table.
#[derive(Clone, Debug)]
pub struct KeyTable {
    /// A power of two, at most half full, probed linearly.
    entries: Vec<Entry>,
    len: usize,
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { entries: vec![VACANT; 16], len: 0 }
    }
}

impl KeyTable {
    /// Stands for the id of a key that is not there.
    pub const ABSENT: u32 = VACANT.id;

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.entries[..]) as u64
    }

    #[inline]
    pub fn contains(&self, word: u64) -> bool {
        self.entries[self.position(word, 0)].id != VACANT.id
    }

    /// The id of a key of one word.
    #[inline]
    pub fn find(&self, word: i64) -> u32 {
        self.entries[self.position(word as u64, 0)].id
    }

    #[inline(never)]
    pub fn find_all(&self, words: &[i64]) -> Vec<u32> {
        let mut ids = Vec::with_capacity(words.len());
        for words in words.chunks(PRELOADED_ROWS) {
            if size_of_val(&self.entries[..]) > CACHED_BYTES {
                preload(words.iter().map(|&word| self.entries[self.home(word as u64, 0)].id));
            }
            ids.extend(words.iter().map(|&word| self.find(word)));
        }
        ids
    }

    /// What [`KeyTable::make_room`] would add to [`KeyTable::bytes`].
    pub fn bytes_to_add(&self, additional: usize) -> u64 {
        let entries = (2 * (self.len + additional) as u64).next_power_of_two();
        (entries * size_of::<Entry>() as u64).saturating_sub(self.bytes())
    }

    /// Replaces each prefix in `ids` by the id of that prefix and word. Gives the rows whose keys were new.
    #[inline(never)]
    pub fn assign(&mut self, words: &[i64], ids: &mut [u32]) -> Vec<u32> {
        self.make_room(words.len());
        let mut new_rows = Vec::new();
        let uncached = size_of_val(&self.entries[..]) > CACHED_BYTES;
        let chunks = words.chunks(PRELOADED_ROWS).zip(ids.chunks_mut(PRELOADED_ROWS));
        for (first_row, (words, ids)) in (0..).step_by(PRELOADED_ROWS).zip(chunks) {
            if uncached {
                preload(words.iter().zip(&*ids).map(|(&word, &id)| self.entries[self.home(word as u64, id)].id));
            }
            for (row, (&word, id)) in (first_row..).zip(words.iter().zip(ids)) {
                let position = self.position(word as u64, *id);
                let entry = &mut self.entries[position];
                if entry.id == VACANT.id {
                    *entry = Entry { word: word as u64, prefix: *id, id: (self.len + new_rows.len()) as u32 };
                    new_rows.push(row);
                }
                *id = entry.id;
            }
        }
        self.len += new_rows.len();
        new_rows
    }

    #[inline(always)]
    fn home(&self, word: u64, prefix: u32) -> usize {
        let mixed = word.wrapping_mul(MULTIPLIER).wrapping_add(prefix.into());
        let hash = (mixed ^ (mixed >> 32)).wrapping_mul(MULTIPLIER);
        (((hash >> 32) * self.entries.len() as u64) >> 32) as usize
    }

    /// Where the key is, or would go.
    #[inline(always)]
    fn position(&self, word: u64, prefix: u32) -> usize {
        let mut position = self.home(word, prefix);
        loop {
            let entry = &self.entries[position];
            if entry.id == VACANT.id || (entry.word == word && entry.prefix == prefix) {
                return position;
            }
            position = (position + 1) & (self.entries.len() - 1);
        }
    }

    pub fn make_room(&mut self, additional: usize) {
        let needed = (2 * (self.len + additional)).next_power_of_two();
        if needed <= self.entries.len() {
            return;
        }
        for entry in std::mem::replace(&mut self.entries, vec![VACANT; needed]) {
            if entry.id != VACANT.id {
                let position = self.position(entry.word, entry.prefix);
                self.entries[position] = entry;
            }
        }
    }
}
