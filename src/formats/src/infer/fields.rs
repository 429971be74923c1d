//! A run of one column's values, still in the text that they were read from.

use std::ops::Range;

use basalt_compute::kernels::bytes::word_at;
use basalt_types::vector::PADDING;
use basalt_types::{Ints, StringsBuilder, Texts, Vector};

/// With more distinct values than this, coding is left to the pack.
const FEW_VALUES: usize = 64;

pub struct Fields<'a> {
    /// Goes on for [`PADDING`] bytes after every span.
    pub text: &'a [u8],
    /// A NULL's span is empty.
    pub spans: Vec<Range<u32>>,
    pub validity: Vec<u8>,
}

impl Fields<'_> {
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.spans[row].start as usize..self.spans[row].end as usize
    }

    pub fn get(&self, row: usize) -> &[u8] {
        &self.text[self.span(row)]
    }

    pub fn text_bytes(&self) -> usize {
        self.spans.iter().map(|span| span.end - span.start).sum::<u32>() as usize
    }

    pub fn to_vector(&self) -> Vector {
        let texts = self.code_few_values().unwrap_or_else(|| {
            let mut strings = StringsBuilder::with_capacity(self.spans.len(), self.text_bytes());
            self.spans.iter().for_each(|span| strings.push_span(self.text, span.start as usize..span.end as usize));
            Texts::plain(strings.finish())
        });
        Vector::from(texts).with_validity(self.validity.contains(&0).then(|| self.validity.clone().into()))
    }

    /// Codes flags, states and the like without copying them, and without a branch on their length.
    fn code_few_values(&self) -> Option<Texts> {
        const VACANT: u8 = u8::MAX;
        let mut slots = [VACANT; 256];
        let mut keys = Vec::with_capacity(FEW_VALUES);
        let mut strings = StringsBuilder::default();
        let mut codes = vec![0; self.spans.len()];
        for (row, code) in codes.iter_mut().enumerate() {
            let key = self.key(row)?;
            let mixed = key[0] ^ key[1].rotate_left(19) ^ key[2].rotate_left(38) ^ key[3].rotate_left(57);
            let mut slot = (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
            let differs = |known: &[u64; 4]| (0..4).fold(0, |bits, word| bits | (known[word] ^ key[word])) != 0;
            while keys.get(usize::from(slots[usize::from(slot)])).is_some_and(differs) {
                slot = slot.wrapping_add(1);
            }
            let slot = &mut slots[usize::from(slot)];
            if *slot == VACANT {
                (keys.len() < FEW_VALUES).then_some(())?;
                *slot = keys.len() as u8;
                keys.push(key);
                strings.push(self.get(row));
            }
            *code = *slot;
        }
        Some(Texts::coded(strings.finish(), Ints::from_codes(codes, 0, keys.len().checked_sub(1)? as i64)))
    }

    /// A short value, filled up with a byte that UTF-8 never has.
    #[inline(always)]
    fn key(&self, row: usize) -> Option<[u64; 4]> {
        const FILLERS: &[u8] = [[0; PADDING], [u8::MAX; PADDING]].as_flattened();
        let Range { start, end } = self.span(row);
        let filler = FILLERS[PADDING.checked_sub(end - start)?..].first_chunk::<PADDING>()?;
        let bytes = self.text[start..].first_chunk::<PADDING>()?;
        let word = |at| word_at(bytes, at) | word_at(filler, at);
        Some([word(0), word(8), word(16), word(24)])
    }
}
