//! Cuts the stream into chunks of whole rows, without parsing them.

use basalt_types::vector::PADDING;
use basalt_types::{Reservation, Result, TaskContext};
use wide::u8x16;

use super::JsonLayout;
use crate::PURPOSE;
use crate::feed::Supply;
use crate::text_source::TextSource;

pub const LONGEST_ROW: usize = 64 << 20;
/// Read to tell one array from lines of arrays.
const HEAD_BYTES: usize = 256 << 10;
/// Text with no two objects on lines of their own in this many chunks is cut by counting brackets.
const PATIENCE: usize = 8;

pub struct Chunk {
    /// In an array, this has the opening bracket or starts after a comma, and ends with a comma or the closing bracket.
    pub text: Vec<u8>,
    pub index: usize,
    pub first_line: u64,
    pub is_last: bool,
    /// Whether it breaks off inside a row that is too long.
    pub is_cut_short: bool,
}

pub struct Cutter {
    source: TextSource,
    step: usize,
    text: Vec<u8>,
    room: Reservation,
    layout: JsonLayout,
    brackets: Brackets,
    /// How much of `text` is known to have no line that starts a row.
    searched: usize,
    index: usize,
    line: u64,
    ended: bool,
}

impl Cutter {
    pub fn new(source: TextSource, context: &TaskContext) -> Self {
        let (step, room) = (context.tuning.file_chunk_bytes, context.budget.reservation(PURPOSE));
        let (layout, brackets) = (JsonLayout::Lines, Brackets::default());
        Self { source, step, text: Vec::new(), room, layout, brackets, searched: 0, index: 0, line: 1, ended: false }
    }

    /// Reads a little further. Once it can tell, gives the layout and whether the rows are objects.
    pub fn open(&mut self, given: Option<JsonLayout>) -> Result<Supply<Option<(JsonLayout, bool)>>> {
        let is_whole = match self.read()? {
            Supply::Starved => return Ok(Supply::Starved),
            supply => matches!(supply, Supply::Ended) || self.text.len() >= HEAD_BYTES,
        };
        let head = self.text.trim_ascii_start();
        let (line, rest) = head.split_at(memchr::memchr(b'\n', head).unwrap_or(head.len()));
        let is_array = head.starts_with(b"[");
        if !is_whole && (head.is_empty() || (is_array && rest.trim_ascii_start().is_empty())) {
            return Ok(Supply::Ready(None));
        }
        let has_lines = line.trim_ascii_end().ends_with(b"]") && rest.trim_ascii_start().starts_with(b"[");
        self.layout = given.unwrap_or(if is_array && !has_lines { JsonLayout::Array } else { JsonLayout::Lines });
        let first_row = if is_array && self.layout == JsonLayout::Array { head[1..].trim_ascii_start() } else { head };
        let are_values = matches!(first_row, [b'[' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f', ..]);
        Ok(Supply::Ready(Some((self.layout, !are_values))))
    }

    /// Gives no more chunks.
    pub fn stop(&mut self) {
        self.ended = true;
    }

    /// Reads a little further, which may complete a chunk.
    pub fn advance(&mut self) -> Result<Supply<Option<Chunk>>> {
        if self.ended {
            return Ok(Supply::Ended);
        }
        match self.read()? {
            Supply::Starved => return Ok(Supply::Starved),
            Supply::Ended => self.ended = true,
            Supply::Ready(()) if self.text.len() < self.step => return Ok(Supply::Ready(None)),
            Supply::Ready(()) => {}
        }
        let end = if self.ended { Some(self.text.len()) } else { self.last_boundary() };
        let is_cut_short = end.is_none() && self.text.len() > LONGEST_ROW;
        self.ended |= is_cut_short;
        let Some(end) = end.or(is_cut_short.then_some(self.text.len())) else { return Ok(Supply::Ready(None)) };
        let rest = self.text.split_off(end);
        let text = std::mem::replace(&mut self.text, rest);
        let first_line = self.line;
        self.line += memchr::memchr_iter(b'\n', &text).count() as u64;
        self.brackets = Brackets { depth: (self.layout == JsonLayout::Array).into(), ..Brackets::default() };
        (self.index, self.searched) = (self.index + 1, 0);
        Ok(Supply::Ready(Some(Chunk { text, index: self.index - 1, first_line, is_last: self.ended, is_cut_short })))
    }

    fn read(&mut self) -> Result<Supply<()>> {
        let needed = self.text.len() + self.step + self.step / 2 + PADDING;
        if self.text.capacity() < needed {
            let capacity = needed + self.text.len() / 2;
            self.room.resize(capacity as u64)?;
            self.text.reserve_exact(capacity - self.text.len());
        }
        Ok(self.source.read(&mut self.text, self.step))
    }

    fn last_boundary(&mut self) -> Option<usize> {
        if self.layout == JsonLayout::Array {
            return self.brackets.last(&self.text, b',', 1);
        }
        // Inside a value, no object follows another without a comma. So this holds even after a broken line.
        let (text, from) = (&self.text, std::mem::replace(&mut self.searched, self.text.len() - 1));
        let mut line_starts = memchr::memrchr_iter(b'\n', &text[from..]).map(|at| from + at + 1);
        line_starts
            .find(|&start| text.get(start) == Some(&b'{') && text[..start].trim_ascii_end().ends_with(b"}"))
            .or_else(|| (text.len() >= PATIENCE * self.step).then(|| self.brackets.last(text, b'\n', 0))?)
    }
}

/// Follows strings and brackets through a growing text, 16 bytes at a time.
#[derive(Default)]
struct Brackets {
    position: usize,
    depth: i64,
    in_string: bool,
    /// Whether the byte at `position` follows a backslash.
    is_escaped: bool,
}

impl Brackets {
    /// The position after the last `separator` at `depth` in the text not yet seen. Outside all brackets, the end of a
    /// value will do as well.
    fn last(&mut self, text: &[u8], separator: u8, depth: i64) -> Option<usize> {
        let mut found = None;
        while let Some(block) = text[self.position..].first_chunk::<16>().map(|block| u8x16::from_array(*block)) {
            let (mask, folded) =
                (|block: u8x16, byte| block.simd_eq(u8x16::splat(byte)).to_bitmask(), block | u8x16::splat(0x20));
            let outside = self.outside_strings(mask(block, b'"'), mask(block, b'\\'));
            let (opens, closes) = (mask(folded, b'{') & outside, mask(folded, b'}') & outside);
            let mut marks = opens | closes;
            if marks != 0 || self.depth == depth {
                marks |= mask(block, separator) & outside;
            }
            while marks != 0 {
                let bit = marks.trailing_zeros();
                self.depth += i64::from(opens >> bit & 1) - i64::from(closes >> bit & 1);
                if self.depth == depth && opens >> bit & 1 == 0 && (depth == 0 || closes >> bit & 1 == 0) {
                    found = Some(self.position + bit as usize + 1);
                }
                marks &= marks - 1;
            }
            self.position += 16;
        }
        found
    }

    #[inline(always)]
    fn outside_strings(&mut self, quotes: u32, mut backslashes: u32) -> u32 {
        let mut escaped = u32::from(self.is_escaped);
        backslashes &= !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            backslashes &= !(first | first << 1);
        }
        let inside = [1, 2, 4, 8].into_iter().fold(quotes & !escaped, |bits, shift| bits ^ bits << shift);
        let inside = if self.in_string { !inside } else { inside };
        (self.in_string, self.is_escaped) = (inside >> 15 & 1 != 0, escaped >> 16 != 0);
        !inside
    }
}
