//! Cuts sort keys into digits: numbers that fit an item beside its row number.
//!
//! Integer words take only the bits that their bounds need, and several share a digit. Text gives a digit for every
//! few bytes, as deep as ties require.

use basalt_types::{Buffer, Data, Ints, Texts, vector::Code, with_codes};

use super::SortWord;
use crate::kernels::bytes::word_at;

/// The low bits of a text digit: how many bytes were left, or one more than it holds if the text goes on.
const LENGTH_BITS: u32 = 3;

/// Some of the bits of an integer word.
struct Field {
    ints: Ints,
    validity: Option<Buffer<u8>>,
    descending: bool,
    bits: u32,
    /// How many lower bits are left to later digits.
    rest: u32,
}

enum Digit {
    Fields(Vec<Field>),
    Text { texts: Texts, validity: Option<Buffer<u8>>, descending: bool },
}

#[derive(Clone, Copy)]
pub(super) struct Level {
    digit: usize,
    /// The bytes of a text that come before this level.
    depth: usize,
}

pub(super) struct Digits {
    digits: Vec<Digit>,
    row_bits: u32,
    /// The free bits of the last digit.
    room: u32,
}

impl Digits {
    pub fn new(words: &[SortWord], rows: usize) -> Self {
        let mut digits = Self { digits: Vec::new(), row_bits: (rows | 1).ilog2() + 1, room: 0 };
        for SortWord { values, descending, nulls_first } in words {
            let (validity, descending) = (values.validity().cloned(), *descending);
            if let Some(validity) = &validity {
                digits.add_ints(&Ints::from_codes(validity.clone(), 0, 1), None, !nulls_first);
            }
            if let Data::Texts(texts) = values.data() {
                digits.digits.push(Digit::Text { texts: texts.clone(), validity, descending });
                digits.room = 0;
            } else {
                digits.add_ints(values.ints(), validity, descending);
            }
        }
        digits
    }

    fn add_ints(&mut self, ints: &Ints, validity: Option<Buffer<u8>>, descending: bool) {
        let mut rest = u64::BITS - ints.span().leading_zeros();
        while rest > 0 {
            if self.room == 0 {
                self.digits.push(Digit::Fields(Vec::new()));
                self.room = u64::BITS - self.row_bits;
            }
            let bits = rest.min(self.room);
            (rest, self.room) = (rest - bits, self.room - bits);
            if let Some(Digit::Fields(fields)) = self.digits.last_mut() {
                fields.push(Field { ints: ints.clone(), validity: validity.clone(), descending, bits, rest });
            }
        }
    }

    pub fn first(&self) -> Option<Level> {
        (!self.digits.is_empty()).then_some(Level { digit: 0, depth: 0 })
    }

    /// The level that breaks ties between items which have this `digit` at `level`.
    pub fn after(&self, level: Level, digit: u64) -> Option<Level> {
        if let Digit::Text { descending, .. } = self.digits[level.digit] {
            let length = (if descending { !digit } else { digit }) & ((1 << LENGTH_BITS) - 1);
            if length as usize > self.text_bytes() {
                return Some(Level { depth: level.depth + self.text_bytes(), ..level });
            }
        }
        (level.digit + 1 < self.digits.len()).then_some(Level { digit: level.digit + 1, depth: 0 })
    }

    #[inline(always)]
    pub fn of(&self, item: u64) -> u64 {
        item >> self.row_bits
    }

    #[inline(always)]
    pub fn row(&self, item: u64) -> usize {
        (item & ((1 << self.row_bits) - 1)) as usize
    }

    /// The bytes of text in a digit.
    fn text_bytes(&self) -> usize {
        ((u64::BITS - self.row_bits - LENGTH_BITS) / 8).min((1 << LENGTH_BITS) - 2) as usize
    }

    /// Gives each item its row's digit at `level`.
    pub fn fill(&self, level: Level, items: &mut [u64]) {
        items.iter_mut().for_each(|item| *item = self.row(*item) as u64);
        match &self.digits[level.digit] {
            Digit::Fields(fields) => {
                let mut shift = self.row_bits;
                for field in fields.iter().rev() {
                    with_codes!(field.ints.codes(), |codes| self.fill_field(field, codes, shift, items));
                    shift += field.bits;
                }
            }
            Digit::Text { texts, validity, descending } => {
                self.fill_text(texts, validity.as_deref(), *descending, level.depth, items);
            }
        }
    }

    #[inline(never)]
    fn fill_field<C: Code>(&self, field: &Field, codes: &[C], shift: u32, items: &mut [u64]) {
        let origin = field.ints.min() - field.ints.base();
        let (flip, kept) = (if field.descending { u64::MAX } else { 0 }, (1 << field.bits) - 1);
        let validity = field.validity.as_deref();
        for item in items {
            let row = self.row(*item);
            let bits = ((codes[row].widen().wrapping_sub(origin) as u64 ^ flip) >> field.rest) & kept;
            *item |= (bits * validity.map_or(1, |validity| u64::from(validity[row]))) << shift;
        }
    }

    #[inline(never)]
    fn fill_text(&self, texts: &Texts, validity: Option<&[u8]>, descending: bool, depth: usize, items: &mut [u64]) {
        let (strings, width) = (texts.strings(), self.text_bytes());
        let flip = if descending { (1 << (8 * width as u32 + LENGTH_BITS)) - 1 } else { 0 };
        for item in items {
            let row = self.row(*item);
            let span = strings.span(texts.code(row));
            let left = if validity.is_none_or(|validity| validity[row] != 0) { span.len() - depth } else { 0 };
            let own_bytes = !(u64::MAX >> (8 * left.min(width)));
            let bytes = word_at(strings.padded_bytes(), span.start + depth).swap_bytes() & own_bytes;
            let digit = (bytes >> (64 - 8 * width)) << LENGTH_BITS | left.min(width + 1) as u64;
            *item |= (digit ^ flip) << self.row_bits;
        }
    }
}
