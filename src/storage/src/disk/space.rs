//! The free parts of the data file. A block goes as near to the start as it can, so that the end comes free.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// How many holes of about the right size are tried.
const MOST_TRIED: usize = 32;

#[derive(Default)]
pub(super) struct Space {
    /// The length of each hole, by its offset. No hole touches another, or the end.
    holes: BTreeMap<u64, u64>,
    /// The logarithm of each hole's length, and its offset.
    by_size: BTreeSet<(u32, u64)>,
    hole_bytes: u64,
    /// All from here on is free.
    pub end: u64,
}

impl Space {
    pub fn used(&self) -> u64 {
        self.end - self.hole_bytes
    }

    pub fn holes(&self) -> impl Iterator<Item = Range<u64>> {
        self.holes.iter().map(|(&offset, len)| offset..offset + len)
    }

    /// Marks a range as used, if it is past all that are.
    pub fn claim(&mut self, range: Range<u64>) -> Option<()> {
        self.add_hole(self.end, range.start.checked_sub(self.end)?);
        self.end = range.end;
        Some(())
    }

    /// The offset that [`Space::take`] would give.
    pub fn find(&self, len: u64) -> u64 {
        let of_size = |size: u32| self.by_size.range((size, 0)..(size + 1, 0)).map(|(_, offset)| *offset);
        let similar = of_size(len.ilog2()).take(MOST_TRIED).find(|offset| self.holes[offset] >= len);
        let largest = self.by_size.last().map_or(0, |(size, _)| *size);
        let larger = (len.ilog2() + 1..=largest).filter_map(|size| of_size(size).next());
        larger.chain(similar).min().unwrap_or(self.end)
    }

    pub fn take(&mut self, len: u64) -> u64 {
        let offset = self.find(len);
        match self.remove_hole(offset) {
            Some(hole) => self.add_hole(offset + len, hole - len),
            None => self.end += len,
        }
        offset
    }

    pub fn free(&mut self, Range { mut start, mut end }: Range<u64>) {
        end += self.remove_hole(end).unwrap_or(0);
        if let Some((&before, _)) = self.holes.range(..start).next_back().filter(|(at, len)| *at + *len == start) {
            self.remove_hole(before);
            start = before;
        }
        if end == self.end { self.end = start } else { self.add_hole(start, end - start) }
    }

    fn add_hole(&mut self, offset: u64, len: u64) {
        if len > 0 {
            self.holes.insert(offset, len);
            self.by_size.insert((len.ilog2(), offset));
            self.hole_bytes += len;
        }
    }

    fn remove_hole(&mut self, offset: u64) -> Option<u64> {
        let len = self.holes.remove(&offset)?;
        self.by_size.remove(&(len.ilog2(), offset));
        self.hole_bytes -= len;
        Some(len)
    }
}
