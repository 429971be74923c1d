//! Gives each distinct key the next free group number.
//!
//! Every key column becomes a few integer words (see `keys`), and each word needs only as many bits as its range. The
//! words of a row are packed side by side. Two flags and a date fit 15 bits, which index an array; only keys that
//! need many bits are hashed, and keys that arrive in order need no index at all.

mod groups;
mod keys;
mod word;

use basalt_types::{DataType, Ints, Selection, Vector, vector::Code, with_codes};

pub use groups::Groups;
use groups::SHORT_RUN;
use keys::KeyColumn;
use word::Word;

use crate::hash::KeyTable;
use crate::kernels::mask;
use crate::sort::ascends;

const MOST_ARRAY_BITS: u32 = 23;
/// Clearing this many slots of an array costs about what hashing one row does.
const ARRAY_SLOTS_PER_ROW: u64 = 16;
/// A slot holds the bits of this power of two keys.
const SEEN_BITS_PER_SLOT: u32 = u32::BITS.ilog2();

enum Index {
    /// At most one word has varied, and it has never gone down.
    Ascending,
    /// For each packed key, its group plus one.
    Array(Vec<u32>),
    /// For each packed key, a bit that says whether it has a group.
    Seen(Vec<u32>),
    /// A table for each 64 bits of the packed key.
    Tables(Vec<KeyTable>),
}

pub struct Grouper {
    columns: Vec<KeyColumn>,
    words: Vec<Word>,
    index: Index,
    len: usize,
    rows_seen: u64,
    /// Hash tables start with room for this many groups.
    expected: usize,
    /// Whether only the distinct keys are wanted, and not which rows have them.
    is_set: bool,
}

impl Grouper {
    /// With no keys there is one group from the start.
    pub fn new(types: &[DataType]) -> Self {
        let columns = types.iter().map(KeyColumn::new).collect();
        Self {
            columns,
            words: Vec::new(),
            index: Index::Ascending,
            len: usize::from(types.is_empty()),
            rows_seen: 0,
            expected: 0,
            is_set: false,
        }
    }

    /// For finding the distinct keys alone: the groups that [`Grouper::assign`] gives mean nothing.
    pub fn for_keys_alone(types: &[DataType]) -> Self {
        Self { is_set: true, ..Self::new(types) }
    }

    /// Whether its index takes so little that there is no gain in keeping it small.
    pub fn is_bitmap(&self) -> bool {
        matches!(self.index, Index::Seen(_)) && !self.is_hashed()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many groups there have been for each hundred rows.
    pub fn percent_unique(&self) -> u64 {
        100 * self.len as u64 / self.rows_seen.max(1)
    }

    pub fn is_ascending(&self) -> bool {
        matches!(self.index, Index::Ascending)
    }

    pub fn is_hashed(&self) -> bool {
        matches!(self.index, Index::Tables(_)) || self.columns.iter().any(KeyColumn::hashes_text)
    }

    pub fn bytes(&self) -> u64 {
        let index = match &self.index {
            Index::Ascending => 0,
            Index::Array(slots) | Index::Seen(slots) => 4 * slots.len() as u64,
            Index::Tables(tables) => tables.iter().map(KeyTable::bytes).sum(),
        };
        index + self.words.iter().map(Word::bytes).chain(self.columns.iter().map(KeyColumn::bytes)).sum::<u64>()
    }

    /// Says that this many rows will come, which may make an array worth its clearing from the start.
    pub fn expect_rows(&mut self, rows: u64) {
        self.rows_seen += rows;
    }

    pub fn expect_groups(&mut self, groups: usize) {
        self.expected = groups;
    }

    /// The group of each of `rows` rows, of which there must be some.
    pub fn assign(&mut self, keys: &[Vector], rows: usize) -> Groups {
        self.assign_noting_new(keys, rows).0
    }

    /// Like [`Grouper::assign`], and gives the first rows of the new groups.
    pub fn assign_noting_new(&mut self, keys: &[Vector], rows: usize) -> (Groups, Selection) {
        if keys.is_empty() {
            return (Groups::runs(0, vec![rows as u32]), Selection::range(0..0));
        }
        if self.columns.iter().zip(keys).any(|(column, key)| column.is_outgrown_by(key)) {
            self.encode_again(keys);
        }
        let mut batch = Vec::new();
        while !self.columns.iter_mut().zip(keys).all(|(column, key)| column.encode(key, self.expected, &mut batch)) {
            batch.clear();
            self.encode_again(keys);
        }
        if self.words.is_empty() {
            self.words.extend(batch.iter().map(Word::new));
        }
        let mut reframed = false;
        for (word, ints) in self.words.iter_mut().zip(&batch) {
            reframed |= word.cover(ints, self.len);
        }
        self.rows_seen += rows as u64;

        let (groups, new_rows) = self.assign_runs(&batch, rows).unwrap_or_else(|| {
            self.choose_index(reframed);
            if let Some(assigned) = self.assign_stretches(&batch, rows) {
                return assigned;
            }
            let (ids, new_rows) = self.look_up(&batch, rows, self.len);
            // SAFETY: the index numbers groups from zero as it meets them, and these are all that it has met.
            (unsafe { Groups::ids(ids, self.len + new_rows.len()) }, new_rows)
        });
        let new_rows = Selection::new(new_rows);
        if !new_rows.is_empty() {
            self.len += new_rows.len();
            self.words.iter_mut().zip(&batch).for_each(|(word, ints)| word.store(ints, &new_rows));
            self.columns.iter_mut().zip(keys).for_each(|(column, key)| column.store(key, &new_rows));
        }
        (groups, new_rows)
    }

    /// Like [`Grouper::assign`], but gives each row's group as a number, and the first rows of the new groups.
    pub fn number(&mut self, keys: &[Vector], rows: usize) -> (Vec<u32>, Selection) {
        let (groups, new_rows) = self.assign_noting_new(keys, rows);
        (groups.into_numbers(), new_rows)
    }

    /// Starts afresh with the keys so far. They are distinct, so every group keeps its number.
    fn encode_again(&mut self, next_keys: &[Vector]) {
        let columns = self.columns.iter().zip(next_keys).map(|(column, key)| column.renewed_for(key)).collect();
        let (groups, rows_seen) = (self.len, self.rows_seen);
        let fresh = Self { columns, words: Vec::new(), index: Index::Ascending, len: 0, rows_seen, ..*self };
        let keys = std::mem::replace(self, fresh).finish();
        if groups > 0 {
            self.assign(&keys, groups);
        }
    }

    /// The groups and the first rows of the new ones, if the keys go on ascending.
    fn assign_runs(&self, batch: &[Ints], rows: usize) -> Option<(Groups, Vec<u32>)> {
        let mut varying = self.words.iter().zip(batch).filter(|(word, _)| word.bits() > 0);
        let (word, ints) = varying.next().unwrap_or((&self.words[0], &batch[0]));
        if !self.is_ascending() || varying.next().is_some() {
            return None;
        }
        let last = (self.len > 0).then(|| word.last());
        if last > Some(ints.get(0)) {
            return None;
        }
        let ends = match ints.span() {
            0 => vec![rows as u32],
            _ => ascends(ints).then(|| run_ends(&with_codes!(ints.codes(), |codes| changes(codes))))?,
        };
        let continued = usize::from(last == Some(ints.get(0)));
        let new_rows = [&[0][continued..], &ends[..ends.len() - 1]].concat();
        Some((Groups::runs(self.len - continued, ends), new_rows))
    }

    /// The groups and the first rows of the new ones, if one word varies and stays the same for long stretches.
    fn assign_stretches(&mut self, batch: &[Ints], rows: usize) -> Option<(Groups, Vec<u32>)> {
        const SAMPLE: usize = 8 * SHORT_RUN;
        let mut varying = batch.iter().filter(|ints| ints.span() > 0);
        let (Some(ints), None) = (varying.next(), varying.next()) else { return None };
        let changes_within = |rows: usize| with_codes!(ints.codes(), |codes| changes(&codes[..rows]));
        if rows < SAMPLE || mask::count(&changes_within(SAMPLE)) * SHORT_RUN > 2 * SAMPLE {
            return None;
        }
        let ends = run_ends(&changes_within(rows));
        if ends.len() * SHORT_RUN > rows {
            return None;
        }
        let starts = Selection::new([&[0], &ends[..ends.len() - 1]].concat());
        let firsts = Vec::from_iter(batch.iter().map(|ints| ints.gather(&starts)));
        let (ids, new_runs) = self.look_up(&firsts, starts.len(), self.len);
        // SAFETY: the index numbers groups from zero as it meets them, and these are all that it has met.
        let groups = unsafe { Groups::stretches(ids, ends, self.len + new_runs.len()) };
        Some((groups, Selection::new(new_runs).gather(&starts)))
    }

    fn choose_index(&mut self, reframed: bool) {
        let bits: u32 = self.words.iter().map(Word::bits).sum();
        let bits = if self.is_set { bits.saturating_sub(SEEN_BITS_PER_SLOT) } else { bits };
        let array =
            bits <= MOST_ARRAY_BITS && 1 << bits <= ARRAY_SLOTS_PER_ROW * self.rows_seen.max(self.expected as u64);
        self.index = match self.index {
            Index::Array(_) | Index::Seen(_) if !reframed => return,
            Index::Tables(_) if !reframed && !array => return,
            _ if array && self.is_set => Index::Seen(vec![0; 1 << bits]),
            _ if array => Index::Array(vec![0; 1 << bits]),
            _ => Index::Tables(Vec::new()),
        };
        let stored = Vec::from_iter(self.words.iter().map(|word| word.stored(self.len)));
        self.look_up(&stored, self.len, 0);
    }

    /// Each row's group, and the first rows of the new groups, which are numbered from `known`.
    fn look_up(&mut self, batch: &[Ints], rows: usize, known: usize) -> (Vec<u32>, Vec<u32>) {
        let mut varying = self.words.iter().zip(batch).filter(|(word, _)| word.bits() > 0).peekable();
        let mut ids = vec![0; rows];
        let mut new_rows = Vec::new();
        match &mut self.index {
            Index::Ascending => unreachable!("runs have no index"),
            Index::Array(slots) => {
                varying.for_each(|(word, ints)| word.pack_narrow(ints, &mut ids));
                new_rows = look_up_in_array(slots, &mut ids, known as u32);
            }
            Index::Seen(words) => {
                varying.for_each(|(word, ints)| word.pack_narrow(ints, &mut ids));
                new_rows = mark_seen(words, &ids);
                ids.fill(0);
            }
            Index::Tables(tables) => {
                let mut level = 0;
                while level == 0 || varying.peek().is_some() {
                    let (mut packed, mut room) = (vec![0; rows], 64);
                    while let Some((word, ints)) = varying.next_if(|(word, _)| word.bits() <= room) {
                        word.pack_wide(ints, &mut packed);
                        room -= word.bits();
                    }
                    if tables.len() == level {
                        tables.push(KeyTable::default());
                        tables[level].make_room(self.expected);
                    }
                    new_rows = tables[level].assign(&packed, &mut ids);
                    level += 1;
                }
            }
        }
        (ids, new_rows)
    }

    /// The keys, in the order of their groups.
    pub fn finish(self) -> Vec<Vector> {
        let Self { columns, words, len, .. } = self;
        let mut words = words.iter().map(|word| word.stored(len));
        columns.into_iter().map(|column| column.decode(&mut words, len)).collect()
    }
}

/// Whether each code but the last differs from the next.
#[inline(never)]
fn changes<C: Code>(codes: &[C]) -> Vec<u8> {
    codes.iter().zip(&codes[1..]).map(|(code, next)| u8::from(code != next)).collect()
}

fn run_ends(changes: &[u8]) -> Vec<u32> {
    mask::positions(changes).iter().map(|row| row + 1).chain([changes.len() as u32 + 1]).collect()
}

/// Replaces each packed key by its group. Gives the rows whose keys were new.
#[inline(never)]
fn look_up_in_array(slots: &mut [u32], keys: &mut [u32], known: u32) -> Vec<u32> {
    let mut new_rows = Vec::new();
    let last_slot = slots.len() - 1;
    let slots = &mut slots[..=last_slot];
    let mut assign = |slots: &mut [u32], first_row: usize, keys: &mut [u32]| {
        for (row, key) in (first_row as u32..).zip(keys) {
            let slot = &mut slots[*key as usize];
            if *slot == 0 {
                new_rows.push(row);
                *slot = known + new_rows.len() as u32;
            }
            *key = *slot - 1;
        }
    };
    let (blocks, rest) = keys.as_chunks_mut::<8>();
    for (index, block) in blocks.iter_mut().enumerate() {
        // The mask changes nothing, but spares the range check. A key without a group wraps to a set top bit.
        let ids = block.map(|key| slots[key as usize & last_slot].wrapping_sub(1));
        match ids.iter().fold(0, |all, id| all | id) >> 31 {
            0 => *block = ids,
            _ => assign(slots, 8 * index, block),
        }
    }
    assign(slots, 8 * blocks.len(), rest);
    new_rows
}

/// Sets the bit of each packed key. Gives the rows whose keys were new.
#[inline(never)]
fn mark_seen(words: &mut [u32], keys: &[u32]) -> Vec<u32> {
    let was_new = keys.iter().map(|&key| {
        let (word, bit) = (&mut words[key as usize / 32], 1 << (key % 32));
        u8::from(std::mem::replace(word, *word | bit) & bit == 0)
    });
    mask::positions(&Vec::from_iter(was_new)).to_vec()
}
