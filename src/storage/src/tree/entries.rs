//! A sorted run of byte strings: the contents of a leaf, or the separators of an inner node.

use std::ops::Range;

use basalt_compute::kernels::bytes::bytes_compare;
use basalt_types::Result;

use crate::codec::{Coded, Input, put_array, put_bytes, require, take, take_array, take_bytes};

/// A byte string whose first eight bytes are held as a number, so that most comparisons read nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry<'a> {
    pub head: u64,
    pub tail: &'a [u8],
}

impl<'a> Entry<'a> {
    /// A shorter string is padded with zeros, which keeps it below all strings that start with it.
    pub fn of(bytes: &'a [u8]) -> Self {
        match bytes.split_first_chunk() {
            Some((head, tail)) => Self { head: u64::from_be_bytes(*head), tail },
            None => Self::first_with((0..8).fold(0, |head, at| head << 8 | u64::from(*bytes.get(at).unwrap_or(&0)))),
        }
    }

    pub fn first_with(head: u64) -> Self {
        Self { head, tail: &[] }
    }

    /// A short string that is not above this entry, but above the one before it, whose head is given.
    pub fn separator_after(self, head: u64) -> Self {
        if self.head == head { self } else { Self::first_with(self.head) }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    heads: Vec<u64>,
    ends: Vec<u32>,
    tails: Vec<u8>,
}

impl Coded for Entries {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        put_array(out, &self.heads);
        put_array(out, &self.ends);
        put_bytes(out, &self.tails);
    }

    fn take(input: &mut Input) -> Result<Self> {
        let len = take(input)?;
        let (heads, ends, tails) = (take_array(input, len)?, take_array(input, len)?, take_bytes(input)?.to_vec());
        require(ends.is_sorted() && ends.last() == Some(&(tails.len() as u32))).map(|()| Self { heads, ends, tails })
    }
}

impl Entries {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn tail_bytes(&self) -> usize {
        self.tails.len()
    }

    pub fn allocated_bytes(&self) -> usize {
        8 * self.heads.capacity() + 4 * self.ends.capacity() + self.tails.capacity()
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Entry<'_> {
        Entry { head: self.heads[index], tail: &self.tails[self.start(index)..self.ends[index] as usize] }
    }

    /// A binary search would wait for one cache line after another. These loads do not depend on each other.
    fn heads_below(&self, probe: u64) -> usize {
        const PER_LINE: usize = 8;
        let line = self.heads.as_chunks::<PER_LINE>().0.iter().filter(|line| line[PER_LINE - 1] < probe).count();
        let rest = self.heads[line * PER_LINE..].iter().take(PER_LINE);
        line * PER_LINE + rest.filter(|&&head| head < probe).count()
    }

    /// How many entries are below `probe`, or with `or_equal` not above it.
    #[inline(always)]
    pub fn count_below(&self, probe: Entry, or_equal: bool) -> usize {
        self.count_from(self.heads_below(probe.head), probe, or_equal)
    }

    pub fn heads(&self) -> &[u64] {
        &self.heads
    }

    /// [`Entries::count_below`], given how many heads are below the probe's.
    #[inline(always)]
    pub fn count_from(&self, mut low: usize, probe: Entry, or_equal: bool) -> usize {
        if self.heads.get(low) != Some(&probe.head) || (probe.tail.is_empty() && !or_equal) {
            return low;
        }
        let mut high = low + self.heads[low..].iter().take_while(|&&head| head == probe.head).count();
        while low < high {
            let middle = low.midpoint(high);
            let order = bytes_compare(self.get(middle).tail, probe.tail);
            (low, high) = if order.is_lt() || (or_equal && order.is_eq()) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// A copy of some entries, with room for one more that has a tail of `spare` bytes.
    pub fn copy(&self, range: Range<usize>, spare: usize) -> Self {
        let mut copy = Self {
            heads: Vec::with_capacity(range.len() + 1),
            ends: Vec::with_capacity(range.len() + 1),
            tails: Vec::with_capacity(self.start(range.end) - self.start(range.start) + spare),
        };
        copy.extend(self, range);
        copy
    }

    pub fn extend(&mut self, other: &Self, range: Range<usize>) {
        let tails = other.start(range.start)..other.start(range.end);
        let shift = (self.tails.len() as u32).wrapping_sub(tails.start as u32);
        self.heads.extend_from_slice(&other.heads[range.clone()]);
        self.ends.extend(other.ends[range].iter().map(|end| end.wrapping_add(shift)));
        self.tails.extend_from_slice(&other.tails[tails]);
    }

    pub fn insert(&mut self, index: usize, entry: Entry) {
        self.heads.insert(index, entry.head);
        self.ends.insert(index, self.start(index) as u32);
        self.set_tail(index, entry.tail);
    }

    pub fn remove(&mut self, index: usize) {
        self.set_tail(index, &[]);
        self.heads.remove(index);
        self.ends.remove(index);
    }

    pub fn set_tail(&mut self, index: usize, tail: &[u8]) {
        let (start, end, total) = (self.start(index), self.ends[index] as usize, self.tails.len());
        let new_end = start + tail.len();
        if new_end != end {
            self.tails.resize(total + new_end.saturating_sub(end), 0);
            self.tails.copy_within(end..total, new_end);
            self.tails.truncate(total - end + new_end);
            let shift = (new_end as u32).wrapping_sub(end as u32);
            self.ends[index..].iter_mut().for_each(|end| *end = end.wrapping_add(shift));
        }
        self.tails[start..new_end].copy_from_slice(tail);
    }
}
