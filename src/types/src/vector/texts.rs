//! Text and blobs. A vector never owns its bytes: it picks entries from a shared array of strings, which may be a
//! pack's values, a column's dictionary or a function's output. Filters and joins therefore move numbers only.

use std::ops::Range;
use std::sync::Arc;

use super::{Ints, Selection};

/// Zero bytes after the last string, so that kernels can load whole words or vectors at any string's start.
pub const PADDING: usize = 32;

/// Byte strings laid end to end.
#[derive(Debug)]
pub struct Strings {
    offsets: Vec<u32>,
    bytes: Vec<u8>,
    distinct: bool,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.span(index)]
    }

    /// Where a string lies in [`Strings::padded_bytes`].
    #[inline(always)]
    pub fn span(&self, index: usize) -> Range<usize> {
        let ends = &self.offsets[index..index + 2];
        ends[0] as usize..ends[1] as usize
    }

    /// One more than there are strings.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// All strings, followed by [`PADDING`] zeros.
    pub fn padded_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether no string occurs twice, so that equal codes mean equal strings and the reverse.
    pub fn is_dictionary(&self) -> bool {
        self.distinct
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.len() as u64 + 4 * self.offsets.len() as u64
    }
}

/// Builds [`Strings`]. Callers reserve memory first, which keeps the total below the 4 GiB that offsets can address.
#[derive(Clone, Debug)]
pub struct StringsBuilder {
    offsets: Vec<u32>,
    bytes: Vec<u8>,
}

impl Default for StringsBuilder {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl StringsBuilder {
    pub fn with_capacity(strings: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(strings + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes + PADDING) }
    }

    /// Strings that lie end to end in `bytes`. `None` unless the `ends` ascend to the last byte.
    pub fn from_parts(ends: &[u32], bytes: Vec<u8>) -> Option<Self> {
        let offsets = [&[0], ends].concat();
        (offsets.is_sorted() && offsets[ends.len()] as usize == bytes.len()).then_some(Self { offsets, bytes })
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Bytes of text so far.
    pub fn text_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.end_string();
    }

    /// Pushes `source[span]`.
    #[inline(always)]
    pub fn push_span(&mut self, source: &[u8], span: Range<usize>) {
        self.extend_string(source, span);
        self.end_string();
    }

    /// Adds `source[span]` to an unfinished string. A short span with bytes after it is moved as one fixed block,
    /// which saves the call out of WebAssembly that a copy of variable length makes.
    #[inline(always)]
    pub fn extend_string(&mut self, source: &[u8], span: Range<usize>) {
        match source[span.start..].first_chunk::<PADDING>() {
            Some(block) if span.len() <= PADDING => {
                let end = self.bytes.len() + span.len();
                let (low, high) = block.split_at(16);
                self.bytes.extend_from_slice(low);
                self.bytes.extend_from_slice(high);
                self.bytes.truncate(end);
            }
            _ => self.bytes.extend_from_slice(&source[span]),
        }
    }

    /// Pushes the string that `write` appends to the buffer.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let outcome = write(&mut self.bytes);
        self.end_string();
        outcome
    }

    #[inline(always)]
    pub fn end_string(&mut self) {
        self.offsets.push(u32::try_from(self.bytes.len()).expect("text was reserved before it was built"));
    }

    /// Pushes every row of `texts`.
    pub fn append(&mut self, texts: &Texts) {
        let strings = texts.strings();
        match &texts.picks {
            Picks::Run(run) => self.append_run(&strings.bytes, &strings.offsets[run.start..=run.end]),
            Picks::Codes(codes) => {
                codes.offsets_from(0).chunks(512).for_each(|codes| self.append_picked(strings, codes))
            }
        }
    }

    /// Finds all the strings before it copies any, so that their cache misses overlap.
    #[inline(never)]
    fn append_picked(&mut self, strings: &Strings, codes: &[u32]) {
        /// Beyond this length, a copy of variable length repays its call out of WebAssembly.
        const MOST_IN_BLOCKS: usize = 4 * PADDING;
        let spans = Vec::from_iter(codes.iter().map(|&code| strings.span(code as usize)));
        let (mut end, total) = (self.bytes.len(), spans.iter().map(|span| span.len() as u64).sum::<u64>());
        let room = u32::try_from(end as u64 + total + PADDING as u64).expect("text was reserved before it was built");
        self.bytes.reserve(room as usize - end);
        let text_bytes = strings.bytes.len() - PADDING;
        let (source, target) = (strings.bytes.as_ptr(), self.bytes.as_mut_ptr());
        self.offsets.extend(spans.iter().map(|span| {
            let len = span.len();
            assert!(span.start + len <= text_bytes);
            // SAFETY: a block reaches at most PADDING bytes past its string. The source has that many after its last
            // string, and the target has room for that many after all of these.
            unsafe {
                let (from, to) = (source.add(span.start), target.add(end));
                let copy_block = |at: usize| {
                    to.add(at).copy_from_nonoverlapping(from.add(at), 16);
                    to.add(at + 16).copy_from_nonoverlapping(from.add(at + 16), 16);
                };
                copy_block(0);
                if len > MOST_IN_BLOCKS {
                    to.copy_from_nonoverlapping(from, len);
                } else if len > PADDING {
                    (1..MOST_IN_BLOCKS / PADDING).for_each(|block| copy_block((block * PADDING).min(len - PADDING)));
                }
            }
            end += len;
            end as u32
        }));
        // SAFETY: each string was written where the one before it ends.
        unsafe { self.bytes.set_len(end) };
    }

    /// Pushes the strings that lie between each two of the ascending `offsets` into `source`.
    pub fn append_run(&mut self, source: &[u8], offsets: &[u32]) {
        let shift = (self.bytes.len() as u32).wrapping_sub(offsets[0]);
        self.bytes.extend_from_slice(&source[offsets[0] as usize..offsets[offsets.len() - 1] as usize]);
        self.offsets.extend(offsets[1..].iter().map(|offset| offset.wrapping_add(shift)));
    }

    /// Puts all strings so far in upper or lower case, if they are ASCII. Returns whether they are.
    pub fn change_ascii_case(&mut self, upper: bool) -> bool {
        match (self.bytes.is_ascii(), upper) {
            (false, _) => return false,
            (true, true) => self.bytes.make_ascii_uppercase(),
            (true, false) => self.bytes.make_ascii_lowercase(),
        }
        true
    }

    pub fn finish(self) -> Arc<Strings> {
        self.seal(false)
    }

    /// The caller vouches that no string was pushed twice.
    pub fn finish_dictionary(self) -> Arc<Strings> {
        self.seal(true)
    }

    fn seal(mut self, distinct: bool) -> Arc<Strings> {
        self.bytes.reserve_exact(PADDING);
        self.bytes.extend_from_slice(&[0; PADDING]);
        self.bytes.shrink_to_fit();
        self.offsets.shrink_to_fit();
        Arc::new(Strings { offsets: self.offsets, bytes: self.bytes, distinct })
    }
}

/// Which entries of the strings a vector's rows are.
#[derive(Clone, Debug)]
pub enum Picks {
    Run(Range<usize>),
    Codes(Ints),
}

/// Every slot, those of NULLs too, picks a real entry. VARCHAR entries are valid UTF-8.
#[derive(Clone, Debug)]
pub struct Texts {
    strings: Arc<Strings>,
    picks: Picks,
}

impl Texts {
    /// One row per string.
    pub fn plain(strings: Arc<Strings>) -> Self {
        Self { picks: Picks::Run(0..strings.len()), strings }
    }

    pub fn coded(strings: Arc<Strings>, codes: Ints) -> Self {
        debug_assert!(codes.is_empty() || (codes.min() >= 0 && (codes.max() as usize) < strings.len()));
        Self { strings, picks: Picks::Codes(codes) }
    }

    pub fn repeat(string: &[u8], len: usize) -> Self {
        let mut strings = StringsBuilder::with_capacity(1, string.len());
        strings.push(string);
        Self::coded(strings.finish_dictionary(), Ints::repeat(0, len))
    }

    pub fn strings(&self) -> &Arc<Strings> {
        &self.strings
    }

    pub fn picks(&self) -> &Picks {
        &self.picks
    }

    /// Each row's index in [`Texts::strings`].
    pub fn codes(&self) -> Ints {
        match &self.picks {
            Picks::Run(run) => Ints::sequence(run.start as i64, run.len()),
            Picks::Codes(codes) => codes.clone(),
        }
    }

    pub fn len(&self) -> usize {
        match &self.picks {
            Picks::Run(run) => run.len(),
            Picks::Codes(codes) => codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row's index in [`Texts::strings`].
    #[inline]
    pub fn code(&self, row: usize) -> usize {
        match &self.picks {
            Picks::Run(run) => run.start + row,
            Picks::Codes(codes) => codes.get(row) as usize,
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.strings.get(self.code(row))
    }

    /// Each row's place in [`Strings::padded_bytes`].
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let codes = self.codes().offsets_from(0);
        (0..codes.len()).map(move |row| self.strings.span(codes[row] as usize))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.spans().map(|span| &self.strings.bytes[span])
    }

    /// The summed length of the rows.
    pub fn text_bytes(&self) -> u64 {
        match &self.picks {
            Picks::Run(run) => u64::from(self.strings.offsets[run.end] - self.strings.offsets[run.start]),
            Picks::Codes(codes) => summed_lengths(&self.strings.offsets, &codes.offsets_from(0)),
        }
    }

    /// Whether a copy for each row would be large, and far larger than all the strings that the rows pick from.
    pub fn repeats_long_strings(&self) -> bool {
        const LONG: u64 = 256;
        self.strings.bytes() > LONG && self.text_bytes() > (2 * self.strings.bytes()).max(LONG * self.len() as u64)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let picks = match &self.picks {
            Picks::Run(run) => {
                assert!(range.end <= run.len());
                Picks::Run(run.start + range.start..run.start + range.end)
            }
            Picks::Codes(codes) => Picks::Codes(codes.slice(range)),
        };
        Self { strings: self.strings.clone(), picks }
    }

    pub fn gather(&self, rows: &Selection) -> Self {
        let codes = match &self.picks {
            Picks::Run(run) => {
                Ints::from_codes(rows.to_vec(), run.start as i64, (run.start + run.len().saturating_sub(1)) as i64)
            }
            Picks::Codes(codes) => codes.gather(rows),
        };
        Self::coded(self.strings.clone(), codes)
    }
}

#[inline(never)]
fn summed_lengths(offsets: &[u32], codes: &[u32]) -> u64 {
    let (starts, ends) = (&offsets[..offsets.len() - 1], &offsets[1..]);
    codes.iter().map(|&code| u64::from(ends[code as usize] - starts[code as usize])).sum()
}

impl<S: AsRef<[u8]>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut builder = StringsBuilder::default();
        strings.into_iter().for_each(|string| builder.push(string.as_ref()));
        Self::plain(builder.finish())
    }
}
