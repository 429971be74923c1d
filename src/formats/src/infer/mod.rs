//! Turns text into typed columns without trusting a sample.
//!
//! A column's type is known only when the whole file has been read. Until then each run of its values is a [`Part`],
//! which is about as small as the final column but can give back its exact text, and [`Evidence`] tracks the types that
//! are still possible.

mod compact;
mod convert;
mod dates;
mod evidence;
mod numbers;
mod usual;

use std::ops::Range;

use basalt_types::{StringsBuilder, Texts, Vector};

pub use convert::{Part, Style};
pub use dates::DateOrder;
pub use evidence::{Evidence, find_decimal_mark};
pub use numbers::DecimalMark;

/// A run of one column's values, as places in text that is followed by padding. A NULL's span is empty.
pub struct Fields<'a> {
    pub text: &'a [u8],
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
        self.spans.iter().map(|span| (span.end - span.start) as usize).sum()
    }

    fn to_vector(&self) -> Vector {
        let mut strings = StringsBuilder::with_capacity(self.spans.len(), self.text_bytes());
        (0..self.spans.len()).for_each(|row| strings.push_span(self.text, self.span(row)));
        Vector::from(Texts::plain(strings.finish())).with_validity(Some(self.validity.clone().into()))
    }
}
