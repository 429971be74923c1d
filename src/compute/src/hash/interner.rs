//! Gives each distinct string the next free id.

use basalt_types::vector::Picks;
use basalt_types::{StringsBuilder, Texts};

use super::{CACHED_BYTES, PRELOADED_ROWS, hash_bytes, hash_word, preload};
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

type Resolve<'a> = &'a mut dyn FnMut(&[&[u8]], &mut [u32]);

/// Hashes all rows, and lets `resolve` replace the tags of a few at a time.
#[inline(never)]
fn in_stages(texts: &Texts, resolve: Resolve) -> Vec<u32> {
    let strings = Vec::from_iter(texts.iter());
    let mut ids = Vec::from_iter(strings.iter().map(|string| tag_of(string)));
    strings
        .chunks(PRELOADED_ROWS)
        .zip(ids.chunks_mut(PRELOADED_ROWS))
        .for_each(|(strings, tags)| resolve(strings, tags));
    ids
}

/// A short string, padded with zeros, and in the last byte its length.
type ShortKey = [u64; 3];

/// The ids of an interner's first strings. It is at most a quarter full, and probed linearly.
struct Memo(Box<[(ShortKey, u32); Self::SLOTS]>);

impl Memo {
    const SLOTS: usize = 2048;
    const MOST_STRINGS: usize = Self::SLOTS / 4;
    /// Fewer do not repay clearing the slots.
    const FEWEST_ROWS: usize = 512;

    fn new() -> Self {
        Self(vec![([0; 3], VACANT.id); Self::SLOTS].try_into().expect("there are that many slots"))
    }

    /// `padded` starts with the string.
    #[inline(always)]
    fn key(padded: &[u8], len: usize) -> Option<ShortKey> {
        const MASKS: [[u8; 24]; 2] = [[0xff; 24], [0; 24]];
        let (string, mask) = (padded.first_chunk::<24>()?, &MASKS.as_flattened()[1 + 23_usize.checked_sub(len)?..]);
        let word = |at| word_at(string, at) & word_at(mask, at);
        Some([word(0), word(8), word(16) | (len as u64) << 56])
    }

    /// The slot that has the key, or else the vacant one for it.
    #[inline(always)]
    fn entry(&mut self, key: ShortKey) -> &mut (ShortKey, u32) {
        let hash = hash_word(key[0], key[1].rotate_left(21) ^ key[2].rotate_left(43));
        let mut position = (hash >> (64 - Self::SLOTS.ilog2())) as usize;
        loop {
            let (known, id) = &self.0[position];
            if (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) == 0 || *id == VACANT.id {
                return &mut self.0[position];
            }
            position = (position + 1) % Self::SLOTS;
        }
    }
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
        if self.len() >= Memo::MOST_STRINGS && validity.is_none() {
            return ids.extend(self.intern_all(texts));
        }
        let (strings, start) = (texts.strings(), ids.len());
        match texts.picks() {
            Picks::Run(run) => ids.extend(run.start as u32..run.end as u32),
            Picks::Codes(codes) => codes.append_to(ids, 0),
        }
        let (bytes, offsets) = (strings.padded_bytes(), strings.offsets());
        let mut memo = (texts.len() >= Memo::FEWEST_ROWS).then(Memo::new);
        for (row, id) in ids[start..].iter_mut().enumerate() {
            let (from, to) = (offsets[*id as usize] as usize, offsets[*id as usize + 1] as usize);
            *id = match (&mut memo, Memo::key(&bytes[from..], to - from)) {
                _ if validity.is_some_and(|validity| validity[row] == 0) => 0,
                (Some(memo), Some(key)) => match memo.entry(key) {
                    (_, id) if *id != VACANT.id => *id,
                    entry => self.intern_into(entry, key, &bytes[from..to]),
                },
                _ => self.intern(&bytes[from..to]),
            };
        }
    }

    #[cold]
    fn intern_into(&mut self, entry: &mut (ShortKey, u32), key: ShortKey, string: &[u8]) -> u32 {
        let id = self.intern(string);
        if (id as usize) < Memo::MOST_STRINGS {
            *entry = (key, id);
        }
        id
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
