//! Gives each distinct string the next free id.

use basalt_types::{StringsBuilder, Texts};

use super::{CACHED_BYTES, MULTIPLIER, PRELOADED_ROWS, hash_bytes, preload};
use crate::kernels::bytes::{bytes_equal, word_at};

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

/// Hashes all rows, and lets `resolve` replace the tags of a few at a time.
#[inline(never)]
fn in_stages(texts: &Texts, resolve: &mut dyn FnMut(&[&[u8]], &mut [u32])) -> Vec<u32> {
    let strings = Vec::from_iter(texts.iter());
    let mut ids = Vec::from_iter(strings.iter().map(|string| tag_of(string)));
    strings
        .chunks(PRELOADED_ROWS)
        .zip(ids.chunks_mut(PRELOADED_ROWS))
        .for_each(|(strings, tags)| resolve(strings, tags));
    ids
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
        in_stages(texts, &mut |strings, tags| {
            self.preload(tags);
            strings.iter().zip(tags).for_each(|(string, tag)| *tag = self.intern_tagged(string, *tag));
        })
    }

    /// The id of each row, or `absent`.
    pub fn find_all(&self, texts: &Texts, absent: u32) -> Vec<u32> {
        in_stages(texts, &mut |strings, tags| {
            self.preload(tags);
            strings.iter().zip(tags).for_each(|(string, tag)| *tag = self.search(string, *tag).unwrap_or(absent));
        })
    }

    /// Brings the slots into the cache, and then the strings that they are likely to lead to.
    fn preload(&self, tags: &[u32]) {
        if size_of_val(&self.slots[..]) <= CACHED_BYTES {
            return;
        }
        preload(tags.iter().map(|&tag| self.slots[self.home(tag)].id));
        let Some(last) = self.len().checked_sub(1) else { return };
        preload(tags.iter().map(|&tag| {
            let slot = self.slots[self.home(tag)];
            let id = std::hint::select_unpredictable(slot.tag == tag, slot.id as usize, last).min(last);
            self.strings.get(id).first().map_or(0, |&byte| byte.into())
        }));
    }

    /// Like [`Interner::intern_all`], and several times faster where a few short strings repeat. Those are recognised
    /// as three words, with none of the branches on length that hashing and comparing take. NULLs get the id 0.
    #[inline(never)]
    pub fn intern_repeats(&mut self, texts: &Texts, validity: Option<&[u8]>, ids: &mut Vec<u32>) {
        const MEMO_BITS: u32 = 10;
        const LONGEST: usize = 23;
        const MASKS: [[u8; 24]; 2] = [[0xff; 24], [0; 24]];
        let is_worthwhile = |interner: &Self| interner.len() < 1 << (MEMO_BITS - 1);
        if !is_worthwhile(self) && validity.is_none() {
            return ids.extend(self.intern_all(texts));
        }
        // No key has all bits set, as its last byte is its length.
        let mut memo =
            vec![([u64::MAX; 3], 0); if texts.len() >= 256 && is_worthwhile(self) { 1 << MEMO_BITS } else { 0 }];
        let (bytes, start) = (texts.strings().padded_bytes(), ids.len());
        ids.resize(start + texts.len(), 0);
        for (row, (span, id)) in texts.spans().zip(&mut ids[start..]).enumerate() {
            if validity.is_some_and(|validity| validity[row] == 0) {
                continue;
            }
            if span.len() > LONGEST || memo.is_empty() || !is_worthwhile(self) {
                *id = self.intern(&bytes[span]);
                continue;
            }
            let (string, mask) = (&bytes[span.start..][..24], &MASKS.as_flattened()[24 - span.len()..][..24]);
            let word = |at| word_at(string, at) & word_at(mask, at);
            let key = [word(0), word(8), word(16) | (span.len() as u64) << 56];
            let hash = (key[0] ^ key[1].rotate_left(21) ^ key[2].rotate_left(43)).wrapping_mul(MULTIPLIER);
            let (known, known_id) = &mut memo[(hash >> (64 - MEMO_BITS)) as usize];
            if (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) != 0 {
                (*known, *known_id) = (key, self.intern(&bytes[span]));
            }
            *id = *known_id;
        }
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
            self.make_room_for(self.slots.len());
        }
        id
    }

    /// Grows the table at once to hold this many strings in all.
    pub fn make_room_for(&mut self, strings: usize) {
        if 2 * strings <= self.slots.len() {
            return;
        }
        let larger = vec![VACANT; (2 * strings).next_power_of_two()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.id != VACANT.id) {
            let mut position = self.home(slot.tag);
            while self.slots[position].id != VACANT.id {
                position = (position + 1) & (self.slots.len() - 1);
            }
            self.slots[position] = slot;
        }
    }
}
