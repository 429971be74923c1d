//! Hashing, and the tables that give keys dense ids.
//!
//! Hashes use 64-bit multiplies and shifts only: a folded 128-bit multiply is a library call in WebAssembly. The top
//! bits of a hash are the good ones.

mod interner;
mod key_table;

use basalt_types::{Data, Texts, Vector, vector::Code, with_codes};

pub use interner::Interner;
pub use key_table::KeyTable;

use crate::kernels::bytes::{short_word, word_at};
use crate::kernels::order::float_key;

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const FINISHER: u64 = 0xd6e8_feb8_6659_fd93;
const NULL_WORD: u64 = 0x6e75_6c6c_6e75_6c6c;

/// Rows whose slots are loaded together before any is searched.
const PRELOADED_ROWS: usize = 128;
/// A table up to this size stays in the cache.
const CACHED_BYTES: usize = 256 << 10;

/// WebAssembly has no prefetch instruction. But loads that no branch waits for overlap, and leave their slots cached.
#[inline(always)]
fn preload(loads: impl Iterator<Item = u32>) {
    std::hint::black_box(loads.fold(0, |all, value| all ^ value));
}

#[inline(always)]
fn absorb(state: u64, word: u64) -> u64 {
    let mixed = (state ^ word).wrapping_mul(MULTIPLIER);
    mixed ^ (mixed >> 32)
}

#[inline(always)]
pub fn hash_word(state: u64, word: u64) -> u64 {
    absorb(state, word).wrapping_mul(FINISHER)
}

#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut state = (bytes.len() as u64).wrapping_mul(FINISHER);
    if bytes.len() < 8 {
        return hash_word(state, short_word(bytes));
    }
    let mut start = 0;
    while start + 8 < bytes.len() {
        state = absorb(state, word_at(bytes, start));
        start += 8;
    }
    hash_word(state, word_at(bytes, bytes.len() - 8))
}

/// A hash of each row of `keys`. Rows that are not distinct hash alike, whatever their vectors' layouts.
pub fn hash_rows(keys: &[Vector], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for key in keys {
        let Some(validity) = key.validity() else {
            mix_slots(&mut hashes, key);
            continue;
        };
        let before = hashes.clone();
        mix_slots(&mut hashes, key);
        for ((hash, before), &valid) in hashes.iter_mut().zip(before).zip(validity.iter()) {
            *hash = if valid != 0 { *hash } else { hash_word(before, NULL_WORD) };
        }
    }
    hashes
}

/// Finds rows whose keys are surely unique, because no other row has the same few bits of its hash.
pub struct Collisions {
    /// For each 32 patterns of those bits, which have been met, and which more than once. A power of two.
    marks: Vec<[u32; 2]>,
}

impl Collisions {
    /// With this many patterns for each row, about a tenth of unique keys collide.
    const PATTERNS_PER_ROW: usize = 8;
    pub const MOST_BYTES_PER_ROW: u64 = Self::PATTERNS_PER_ROW as u64 / 2;

    pub fn new(rows: usize) -> Self {
        Self { marks: vec![[0; 2]; rows.div_ceil(32 / Self::PATTERNS_PER_ROW).next_power_of_two()] }
    }

    #[inline(always)]
    fn place(&self, hash: u32) -> (usize, u32) {
        ((hash as usize / 32) & (self.marks.len() - 1), 1 << (hash % 32))
    }

    #[inline(never)]
    pub fn add(&mut self, hashes: &[u32]) {
        for &hash in hashes {
            let (index, bit) = self.place(hash);
            let [met, again] = self.marks[index];
            self.marks[index] = [met | bit, again | (met & bit)];
        }
    }

    /// The mask of the rows that are alone, once all have been added.
    #[inline(never)]
    pub fn alone(&self, hashes: &[u32]) -> Vec<u8> {
        hashes
            .iter()
            .map(|&hash| self.place(hash))
            .map(|(index, bit)| u8::from(self.marks[index][1] & bit == 0))
            .collect()
    }
}

fn mix_slots(hashes: &mut [u64], key: &Vector) {
    // A wide number that fits 64 bits must hash like the narrow one.
    let fold =
        |value: i128| value as u64 ^ (((value >> 64) as i64 ^ (value as i64 >> 63)) as u64).wrapping_mul(FINISHER);
    match key.data() {
        Data::Ints(ints) => {
            let base = ints.base();
            with_codes!(ints.codes(), |codes| mix(hashes, codes.iter().map(|code| (base + code.widen()) as u64)));
        }
        Data::Wides(values) => mix(hashes, values.iter().map(|&value| fold(value))),
        Data::Floats(values) => mix(hashes, values.iter().map(|&value| float_key(value) as u64)),
        Data::Intervals(values) => mix(hashes, values.iter().map(|value| fold(value.total_micros()))),
        Data::Texts(texts) => mix_texts(hashes, texts),
    }
}

fn mix_texts(hashes: &mut [u64], texts: &Texts) {
    let strings = texts.strings();
    // Short strings are hashed several times faster in their own order than at random.
    let are_short_entries = strings.is_dictionary() && strings.bytes() < 32 * strings.len() as u64;
    if strings.len() > if are_short_entries { 2 * texts.len() } else { texts.len() / 2 } {
        return mix(hashes, texts.iter().map(hash_bytes));
    }
    let by_code = Vec::from_iter((0..strings.len()).map(|code| hash_bytes(strings.get(code))));
    mix(hashes, texts.codes().offsets_from(0).iter().map(|&code| by_code[code as usize]));
}

#[inline(never)]
fn mix(hashes: &mut [u64], words: impl Iterator<Item = u64>) {
    hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = hash_word(*hash, word));
}
