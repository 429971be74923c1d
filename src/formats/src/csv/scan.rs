//! Finds delimiters and line ends outside quotes, 64 bytes at a time.
//!
//! Each kind of byte becomes a mask with a bit per position. Only quotes are then visited one by one, since a quote
//! opens a field only at its start: the one in `5" nail` is text.

use wide::u8x16;

use crate::text_source::INVALID_BYTE;

const BLOCK: usize = 64;

/// The bytes that give a file its structure. One that a file does not use is set to a byte that UTF-8 never has.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub comment: u8,
    /// LF, or CR in a file that has no LF. A CR before an LF is trimmed later.
    pub line_end: u8,
}

/// Bit `n` of each mask stands for the byte at `start + n`.
pub struct Marks {
    pub start: usize,
    pub delimiters: u64,
    pub record_ends: u64,
    /// Those inside quotes too.
    pub line_ends: u64,
}

/// Scans text that begins with a record, and that may grow between calls.
pub struct Scanner {
    syntax: Syntax,
    position: usize,
    pub in_quotes: bool,
    /// Whether any quote has been other than the first or the last of its field, or there may be escapes.
    pub has_inner_quotes: bool,
    /// The position after the last closing quote.
    after_quote: usize,
}

impl Scanner {
    pub fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            position: 0,
            in_quotes: false,
            has_inner_quotes: syntax.escape != INVALID_BYTE,
            after_quote: usize::MAX,
        }
    }

    #[inline(always)]
    pub fn next(&mut self, text: &[u8]) -> Option<Marks> {
        let start = self.position;
        let rest = &text[start..];
        let Syntax { delimiter, quote, line_end, .. } = self.syntax;
        let short;
        let (block, present) = match rest.first_chunk::<BLOCK>() {
            Some(block) => (block, u64::MAX),
            None if rest.is_empty() => return None,
            None => {
                short = padded(rest);
                (&short, (1 << rest.len()) - 1)
            }
        };
        self.position += rest.len().min(BLOCK);
        let line_ends = matches(block, line_end) & present;
        let outside = !self.quoted(text, start, matches(block, quote) & present) & present;
        Some(Marks {
            start,
            delimiters: matches(block, delimiter) & outside,
            record_ends: line_ends & outside,
            line_ends,
        })
    }

    /// The mask of the block's bytes that are inside quotes.
    #[inline(always)]
    fn quoted(&mut self, text: &[u8], start: usize, quotes: u64) -> u64 {
        let mut inside = if self.in_quotes { u64::MAX } else { 0 };
        for bit in set_bits(quotes) {
            let position = start + bit;
            if self.in_quotes {
                if self.syntax.escape != INVALID_BYTE && self.is_escaped(&text[..position]) {
                    continue;
                }
                self.after_quote = position + 1;
            } else if position == self.after_quote || !self.starts_field(&text[..position]) {
                self.has_inner_quotes = true;
                // A quote straight after a closing one makes a pair, which is inside the field.
                if position != self.after_quote {
                    continue;
                }
            }
            self.in_quotes = !self.in_quotes;
            inside ^= u64::MAX << bit;
        }
        inside
    }

    #[cold]
    fn is_escaped(&self, before: &[u8]) -> bool {
        before.iter().rev().take_while(|&&byte| byte == self.syntax.escape).count() % 2 == 1
    }

    /// People type a space after the delimiter, also before a quote.
    #[inline(always)]
    fn starts_field(&self, before: &[u8]) -> bool {
        let separates = |byte: u8| byte == self.syntax.delimiter || byte == self.syntax.line_end;
        before.iter().rfind(|&&byte| separates(byte) || byte != b' ').is_none_or(|&byte| separates(byte))
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}

#[inline(always)]
fn matches(block: &[u8; BLOCK], byte: u8) -> u64 {
    let lanes = block.as_chunks::<16>().0;
    let mut mask = 0;
    for (index, lane) in lanes.iter().enumerate() {
        mask |= u64::from(u8x16::from_array(*lane).simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index);
    }
    mask
}

#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
