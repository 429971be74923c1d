//! The slots of a join's keys, and the bitmap of those that are taken.

use std::sync::Arc;

use basalt_types::task::pause;
use basalt_types::{
    Buffer, Codes, Data, Ints, Reservation, Result, TaskContext, Vector, ranges, vector::Code, with_codes,
};
use wide::{i16x8, i32x8, u8x16};

use super::text_keys::TextKeys;
use crate::hash::hash_rows;
use crate::kernels::mask;

/// Bits per key of a hashed bitmap, which lets about one absent key in 16 through.
const HASHED_BITS_PER_KEY: u64 = 16;
/// An exact bitmap may take this many bits per build row, or per row that will be tested against it.
const EXACT_BITS_PER_ROW: (u64, u64) = (64, 4);
const MOST_SLOTS: u64 = 1 << 29;
/// Up to this size, scans test a byte per slot, which takes a third of the instructions that a bit does.
const MOST_BYTE_SLOTS: u32 = 1 << 18;

/// How keys map to slots. Slot `count` is never taken; it stands for keys that cannot match.
#[derive(Clone, Debug)]
pub(super) struct Slots {
    /// The key of slot 0, if each slot stands for one key.
    origin: Option<i64>,
    pub count: u32,
    /// For each key column, whether NULL matches NULL.
    nulls_match: Vec<bool>,
    /// What turns a key of text into the integer that has a slot.
    texts: Option<Arc<TextKeys>>,
}

impl Slots {
    pub fn plan(keys: &[Vector], nulls_match: &[bool], rows: usize, probe_rows: u64) -> Self {
        let affordable = (rows as u64 * EXACT_BITS_PER_ROW.0).max(probe_rows.saturating_mul(EXACT_BITS_PER_ROW.1));
        let (origin, count) = match keys {
            [] => (Some(0), 1),
            [key]
                if let Data::Ints(ints) = key.data()
                    && ints.span() < affordable.min(MOST_SLOTS) =>
            {
                (Some(ints.min()), ints.span() + 1 + u64::from(nulls_match[0]))
            }
            _ => (None, (rows as u64 * HASHED_BITS_PER_KEY).clamp(1 << 12, MOST_SLOTS)),
        };
        Self { origin, count: count as u32, nulls_match: nulls_match.to_vec(), texts: None }
    }

    pub fn numbering(self, texts: Option<Arc<TextKeys>>) -> Self {
        Self { texts, ..self }
    }

    pub fn is_exact(&self) -> bool {
        self.origin.is_some()
    }

    pub fn of(&self, keys: &[Vector], rows: usize) -> Buffer<u32> {
        if let (Some(numbering), [key]) = (&self.texts, keys)
            && let Data::Texts(texts) = key.data()
        {
            return self.of(&[Vector::from(numbering.numbers_of(texts)).with_validity(key.validity().cloned())], rows);
        }
        let Some(origin) = self.origin else {
            let count = u64::from(self.count);
            let slots = hash_rows(keys, rows).into_iter().map(|hash| (((hash >> 32) * count) >> 32) as u32).collect();
            let must_be_valid = keys.iter().zip(&self.nulls_match).filter(|(_, nulls_match)| !**nulls_match);
            return replace_nulls(slots, mask::joint_validity(must_be_valid.map(|(key, _)| key)).as_ref(), self.count);
        };
        let Some(key) = keys.first() else { return vec![0; rows].into() };
        // Where NULL can match, it has the last slot.
        let values = self.count - u32::from(self.nulls_match[0]);
        let place = |offset: i128| u32::try_from(offset).ok().filter(|&offset| offset < values).unwrap_or(self.count);
        let slots = match key.data() {
            Data::Ints(ints) => {
                let [low, high] = [ints.min(), ints.max()].map(|bound| i128::from(bound) - i128::from(origin));
                if low >= 0 && high < values.into() {
                    ints.offsets_from(origin)
                } else if i32::try_from(low).is_ok() && i32::try_from(high).is_ok() {
                    clamp(&ints.offsets_from(origin), values, self.count)
                } else {
                    ints.values().iter().map(|&value| place(i128::from(value) - i128::from(origin))).collect()
                }
            }
            _ => key.wides().iter().map(|value| place(value.saturating_sub(origin.into()))).collect(),
        };
        replace_nulls(slots, key.validity(), values)
    }
}

#[inline(never)]
fn clamp(offsets: &[u32], limit: u32, beyond: u32) -> Buffer<u32> {
    offsets.iter().map(|&offset| if offset < limit { offset } else { beyond }).collect()
}

fn replace_nulls(slots: Buffer<u32>, validity: Option<&Buffer<u8>>, replacement: u32) -> Buffer<u32> {
    let Some(validity) = validity else { return slots };
    slots.iter().zip(validity.iter()).map(|(&slot, &valid)| if valid != 0 { slot } else { replacement }).collect()
}

/// The keys of a join's build side: exactly those, or a few more if they are hashed.
#[derive(Debug)]
pub struct KeySet {
    pub(super) slots: Slots,
    pub(super) words: Vec<u32>,
    /// The bitmap as a mask; empty if it would be large.
    bytes: Vec<u8>,
    _memory: Reservation,
}

impl KeySet {
    pub(super) fn new(slots: Slots, words: Vec<u32>, probe_rows: u64, mut memory: Reservation) -> Result<Self> {
        let mut bytes = Vec::new();
        if slots.is_exact() && slots.count <= MOST_BYTE_SLOTS && probe_rows >= slots.count.into() {
            memory.grow(32 * words.len() as u64)?;
            // Multiplying copies a byte into eight lanes; each keeps its own bit, and the sum carries it to the top.
            let spread = |byte: u8| {
                let bits = (u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
                (((bits + 0x7f7f_7f7f_7f7f_7f7f) >> 7) & 0x0101_0101_0101_0101).to_le_bytes()
            };
            bytes = Vec::from_iter(words.iter().map(|word| word.to_le_bytes().map(spread)))
                .into_flattened()
                .into_flattened();
        }
        Ok(Self { slots, words, bytes, _memory: memory })
    }

    /// The values of one of a join's several key columns.
    pub async fn build(context: &TaskContext, column: &Vector, probe_rows: u64) -> Result<Self> {
        let slots = Slots::plan(std::slice::from_ref(column), &[false], column.len(), probe_rows);
        let memory = context.budget.reserve_buffer("filtering by a join's keys", u64::from(slots.count) / 8)?;
        let mut words = vec![0; slots.count as usize / 32 + 1];
        for rows in ranges(0..column.len(), context.tuning.morsel_rows) {
            let part = column.slice(rows);
            set_bits(&mut words, &slots.of(std::slice::from_ref(&part), part.len()));
            pause().await;
        }
        words[slots.count as usize / 32] &= !(1 << (slots.count % 32));
        Self::new(slots, words, probe_rows, memory)
    }

    pub fn is_exact(&self) -> bool {
        self.slots.is_exact()
    }

    /// A BOOLEAN vector that is true at least for the values that are in the set.
    pub fn may_contain(&self, column: &Vector) -> Vector {
        let (Some(origin), Data::Ints(ints), None) = (self.slots.origin, column.data(), column.validity()) else {
            return Vector::from_mask(self.taken(&self.slots.of(std::slice::from_ref(column), column.len())));
        };
        let last = origin.saturating_add(i64::from(self.slots.count - 1));
        if ints.max() < origin || ints.min() > last {
            return Ints::repeat(0, ints.len()).into();
        }
        let covered = origin <= ints.min() && ints.max() <= last;
        Vector::from_mask(match ints.codes() {
            _ if covered && !self.bytes.is_empty() => mask::look_up(ints, &self.bytes, origin),
            Codes::U32(codes) if ints.span() < MOST_SLOTS && is_clustered(codes) => {
                self.test_clustered(codes, ints.min().wrapping_sub(origin) as u32).into()
            }
            Codes::U8(_) | Codes::U16(_) | Codes::U32(_) if ints.span() < MOST_SLOTS => {
                let shift = ints.min().wrapping_sub(origin) as u32;
                with_codes!(ints.codes(), |codes| self.test(codes, shift)).into()
            }
            _ => self.taken(&self.slots.of(std::slice::from_ref(column), column.len())).into(),
        })
    }

    pub(super) fn taken(&self, slots: &[u32]) -> Vec<u8> {
        if is_clustered(slots) { self.test_clustered(slots, 0) } else { self.test(slots, 0) }
    }

    /// [`KeySet::test`] for keys that come nearly in order. Sixteen that lie within 128 slots share one register of the
    /// bitmap, from which two shuffles pick their bits.
    #[inline(never)]
    fn test_clustered(&self, codes: &[u32], shift: u32) -> Vec<u8> {
        let bitmap: &[u8] = bytemuck::cast_slice(&self.words);
        let bit_of = u8x16::from_array(std::array::from_fn(|lane| 1 << (lane % 8)));
        let test_block = |block: &[u32; 16]| {
            let first_byte = block[0].wrapping_add(shift) / 8;
            let start = i32x8::splat((8 * first_byte).wrapping_sub(shift) as i32);
            let offsets =
                bytemuck::cast::<_, [i32x8; 2]>(*block).map(|codes| i16x8::from_i32x8_saturate(codes - start));
            // A negative offset has its sign set; saturation keeps a large one at 128 or more.
            let outside = bytemuck::cast::<_, u8x16>((offsets[0] | offsets[1]) & i16x8::splat(!127));
            match bitmap.get(first_byte as usize..).and_then(|bytes| bytes.first_chunk()) {
                Some(&window) if outside.simd_eq(u8x16::splat(0)).to_bitmask() == 0xffff => {
                    let offsets = u8x16::narrow_i16x8(offsets[0], offsets[1]);
                    let places =
                        bytemuck::cast::<_, u8x16>(bytemuck::cast::<_, i16x8>(offsets) >> 3) & u8x16::splat(15);
                    let bits = u8x16::from_array(window).shuffle(places) & bit_of.shuffle(offsets & u8x16::splat(7));
                    bits.min(u8x16::splat(1)).to_array()
                }
                _ => block.map(|code| self.bit(code.wrapping_add(shift).min(self.slots.count))),
            }
        };
        let (blocks, rest) = codes.as_chunks::<16>();
        let mut taken = Vec::with_capacity(blocks.len() + 1);
        taken.extend(blocks.iter().map(test_block));
        let mut taken = taken.into_flattened();
        taken.extend(self.test(rest, shift));
        taken
    }

    #[inline(always)]
    fn bit(&self, slot: u32) -> u8 {
        (self.words[slot as usize / 32] >> (slot % 32)) as u8 & 1
    }

    /// Whether slot `code + shift` is taken, where slots out of range are not.
    #[inline(never)]
    fn test<C: Code>(&self, codes: &[C], shift: u32) -> Vec<u8> {
        let slots = codes.iter().map(|code| (code.widen() as u32).wrapping_add(shift).min(self.slots.count));
        match self.bytes.get(..=self.slots.count as usize) {
            Some(bytes) => slots.map(|slot| bytes[slot as usize]).collect(),
            None => slots.map(|slot| self.bit(slot)).collect(),
        }
    }
}

/// Judges by three blocks whether most would fit a window of the bitmap.
fn is_clustered(codes: &[u32]) -> bool {
    let fits = |start: usize| codes[start..start + 16].iter().all(|code| code.wrapping_sub(codes[start]) < 120);
    codes.len() >= 16 && [0, (codes.len() - 16) / 2, codes.len() - 16].into_iter().all(fits)
}

#[inline(never)]
pub(super) fn set_bits(words: &mut [u32], slots: &[u32]) {
    slots.iter().for_each(|&slot| words[slot as usize / 32] |= 1 << (slot % 32));
}
