//! Where the fields of some text lie, and their values without quotes.

use std::ops::Range;

use basalt_storage::Pacer;
use basalt_types::vector::PADDING;
use basalt_types::{Reservation, Result};

use super::cutter::make_room;
use super::scan::{Scanner, Syntax, set_bits};
use crate::infer::Fields;
use crate::text_source::INVALID_BYTE;

/// Text scanned between pauses.
const STEP_BYTES: usize = 32 << 10;

/// How fields are written.
#[derive(Clone, Debug)]
pub struct FieldFormat {
    pub syntax: Syntax,
    /// At least one.
    pub null_texts: Vec<Vec<u8>>,
    /// Whether spaces around a field are layout, as in `a, b, c`.
    pub is_padded: bool,
    /// Whether even numbers are quoted. Writers that do so write NULL as `""`.
    pub quotes_everything: bool,
}

impl FieldFormat {
    pub fn is_null(&self, value: &[u8]) -> bool {
        self.null_texts.iter().any(|null| null == value)
    }
}

#[derive(Clone)]
pub struct Records {
    /// Followed by [`PADDING`].
    text: Vec<u8>,
    syntax: Syntax,
    /// Where each field starts, and lastly where the next would. A field ends one byte before the next starts.
    starts: Vec<u32>,
    /// Likewise, each record's first field.
    firsts: Vec<u32>,
    has_inner_quotes: bool,
    has_cr: bool,
    /// Whether a quote is open at the end of the text, in an unfinished record.
    pub ends_in_quotes: bool,
}

impl Records {
    /// Fields after the last line end belong to no record.
    pub async fn split(
        mut text: Vec<u8>,
        syntax: Syntax,
        reservation: &mut Reservation,
        pacer: &mut Pacer,
    ) -> Result<Self> {
        let mut scanner = Scanner::new(syntax);
        let (mut starts, mut firsts) = (vec![0], vec![0]);
        for start in (0..text.len()).step_by(STEP_BYTES) {
            let end = text.len().min(start + STEP_BYTES);
            make_room(&mut starts, end - start + 64, reservation)?;
            make_room(&mut firsts, end - start, reservation)?;
            index(&mut scanner, &text[..end], &mut starts, &mut firsts);
            pacer.advance((end - start) / 16).await;
        }
        text.reserve_exact(PADDING);
        text.extend_from_slice(&[0; PADDING]);
        Ok(Self {
            has_cr: memchr::memchr(b'\r', &text).is_some(),
            text,
            syntax,
            starts,
            firsts,
            has_inner_quotes: scanner.has_inner_quotes,
            ends_in_quotes: scanner.in_quotes,
        })
    }

    pub fn len(&self) -> usize {
        self.firsts.len() - 1
    }

    pub fn text(&self) -> &[u8] {
        &self.text[..self.text.len() - PADDING]
    }

    /// The numbers of a record's fields. The unfinished record after the last has at least one.
    #[inline]
    pub fn fields(&self, record: usize) -> Range<usize> {
        self.firsts[record] as usize..self.firsts.get(record + 1).map_or(self.starts.len(), |&next| next as usize)
    }

    pub fn start(&self, field: usize) -> usize {
        self.starts[field] as usize
    }

    /// The record and the field that a byte is in.
    pub fn locate(&self, position: usize) -> (usize, usize) {
        let field = self.starts.partition_point(|&start| start as usize <= position) - 1;
        (self.firsts.partition_point(|&first| first as usize <= field) - 1, field)
    }

    /// The bytes of a record, with its line end.
    pub fn span(&self, record: usize) -> Range<usize> {
        let end = self.firsts.get(record + 1).map_or(self.text().len(), |&next| self.start(next as usize));
        self.start(self.fields(record).start)..end
    }

    pub fn lines_in(&self, bytes: Range<usize>) -> u64 {
        memchr::memchr_iter(self.syntax.line_end, &self.text[bytes]).count() as u64
    }

    #[inline]
    pub fn is_comment(&self, first_field: usize) -> bool {
        self.syntax.comment != INVALID_BYTE && self.text[self.start(first_field)] == self.syntax.comment
    }

    /// The text, with `null` for each field that a record lacks.
    pub fn padded(&self, width: usize, null: &[u8], reservation: &mut Reservation) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for record in 0..=self.len() {
            let (whole, fields) = (&self.text[self.span(record)], self.fields(record));
            let is_row = record < self.len() && !self.is_blank(fields.clone());
            let missing = if is_row { width.saturating_sub(fields.len()) } else { 0 };
            make_room(&mut text, whole.len() + missing * (1 + null.len()), reservation)?;
            let (row, end) =
                whole.split_at(whole.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1));
            text.extend_from_slice(row);
            (0..missing).for_each(|_| text.extend([self.syntax.delimiter].iter().chain(null)));
            text.extend_from_slice(end);
        }
        Ok(text)
    }

    /// A field as written, without the spaces around it.
    pub fn raw(&self, field: usize) -> &[u8] {
        let end = self.starts.get(field + 1).map_or(self.text().len(), |&next| next as usize - 1);
        self.text[self.start(field)..end].trim_ascii()
    }

    #[inline]
    pub fn is_blank(&self, mut fields: Range<usize>) -> bool {
        fields
            .all(|field| self.text[self.start(field)] <= b' '.max(self.syntax.delimiter) && self.raw(field).is_empty())
    }

    /// One field of each of `rows`, which are the numbers of their first fields. Quotes are undone in place, so a field
    /// can be taken only once. Also gives the indexes of the rows whose field goes on after its closing quote.
    pub fn take_column(&mut self, rows: &[u32], column: usize, format: &FieldFormat) -> (Fields<'_>, Vec<usize>) {
        let (quote, text, starts) = (self.syntax.quote, &self.text[..], &self.starts[column..]);
        let has_format = format.null_texts.iter().any(|null| !null.is_empty()) || format.is_padded;
        let has_cr = self.has_cr;
        let is_odd = |text: &[u8], span: &Range<u32>| {
            let first = text[span.start as usize];
            span.is_empty() || first == quote || first == b' ' || (has_cr && text[span.end as usize - 1] == b'\r')
        };
        let span_of = |&first: &u32| {
            let ends = &starts[first as usize..][..2];
            ends[0]..ends[1] - 1
        };
        let mut spans = Vec::from_iter(rows.iter().map(span_of));
        // The fields before the first odd one need nothing more.
        let first_odd = if has_format { 0 } else { spans.iter().take_while(|span| !is_odd(text, span)).count() };
        let (mut validity, mut malformed) = (vec![1; rows.len()], Vec::new());
        for (row, span) in spans.iter_mut().enumerate().skip(first_odd) {
            let Range { start, end } = *span;
            match self.text[start as usize..end as usize] {
                [first, _, .., last] if first == quote && last == quote && !self.has_inner_quotes => {
                    *span = start + 1..end - 1
                }
                _ if !has_format && !is_odd(&self.text, span) => {}
                _ => {
                    let value = self.unquote(start as usize..end as usize, format);
                    malformed.extend(value.is_none().then_some(row));
                    let value = value.flatten();
                    validity[row] = value.is_some().into();
                    *span = value.unwrap_or(start..start);
                }
            }
        }
        (Fields { text: &self.text, spans, validity }, malformed)
    }

    /// The value's place, or none for NULL. Fails if the quotes are malformed.
    fn unquote(&mut self, Range { start, mut end }: Range<usize>, format: &FieldFormat) -> Option<Option<Range<u32>>> {
        let Syntax { quote, escape, line_end, .. } = self.syntax;
        if self.text[end] == line_end {
            end -= self.text[start..end].iter().rev().take_while(|&&byte| byte == b'\r').count();
        }
        let inner_start = start + self.text[start..end].iter().take_while(|&&byte| byte == b' ').count();
        let inner_end = end - self.text[inner_start..end].iter().rev().take_while(|&&byte| byte == b' ').count();
        let [first, quoted @ ..] = &mut self.text[inner_start..inner_end] else {
            let span = if format.is_padded { end..end } else { start..end };
            return Some(self.unless_null(span, format));
        };
        if *first != quote {
            let span = if format.is_padded { inner_start..inner_end } else { start..end };
            return Some(self.unless_null(span, format));
        }
        let (_, value) = quoted.split_last_mut().filter(|(last, _)| **last == quote)?;
        let value_start = inner_start as u32 + 1;
        let len = if escape == INVALID_BYTE { undouble(value, quote) } else { unescape(value, quote, escape) };
        let span = value_start..value_start + len? as u32;
        Some(Some(span).filter(|span| !(span.is_empty() && format.quotes_everything)))
    }

    fn unless_null(&self, span: Range<usize>, format: &FieldFormat) -> Option<Range<u32>> {
        (!format.is_null(&self.text[span.clone()])).then_some(span.start as u32..span.end as u32)
    }
}

fn index(scanner: &mut Scanner, text: &[u8], starts: &mut Vec<u32>, firsts: &mut Vec<u32>) {
    while let Some(marks) = scanner.next(text) {
        let mut ends = marks.delimiters | marks.record_ends;
        for bit in set_bits(marks.record_ends) {
            firsts.push(starts.len() as u32 + (ends << (63 - bit)).count_ones() - 1);
        }
        // Writing in eights and cutting back spares a branch that could not be predicted.
        let len = starts.len() + ends.count_ones() as usize;
        while starts.len() < len {
            starts.extend_from_slice(&std::array::from_fn::<_, 8, _>(|_| {
                let next = marks.start as u32 + ends.trailing_zeros() + 1;
                ends &= ends.wrapping_sub(1);
                next
            }));
        }
        starts.truncate(len);
    }
}

/// Halves the pairs of quotes and gives the new length. Fails, with nothing changed, on a quote that stands alone.
fn undouble(value: &mut [u8], quote: u8) -> Option<usize> {
    let mut quotes = memchr::memchr_iter(quote, value);
    while let Some(first) = quotes.next() {
        quotes.next().filter(|&second| second == first + 1)?;
    }
    let (mut read, mut written) = (0, 0);
    while read < value.len() {
        let kept = memchr::memchr(quote, &value[read..]).map_or(value.len() - read, |at| at + 1);
        value.copy_within(read..read + kept, written);
        (read, written) = (read + kept + 1, written + kept);
    }
    // What is left over must not count as lines.
    value[written..].fill(b' ');
    Some(written)
}

/// Like [`undouble`], where a quote or an escape may also follow an escape.
fn unescape(value: &mut [u8], quote: u8, escape: u8) -> Option<usize> {
    let (mut kept, mut rest) = (Vec::with_capacity(value.len()), &*value);
    while let [first, after @ ..] = rest {
        rest = match after.first() {
            Some(&next)
                if (*first == escape && next == escape) || ([escape, quote].contains(first) && next == quote) =>
            {
                kept.push(next);
                &after[1..]
            }
            _ if *first == quote => return None,
            _ => {
                kept.push(*first);
                after
            }
        };
    }
    value.fill(b' ');
    value[..kept.len()].copy_from_slice(&kept);
    Some(kept.len())
}
