//! Lists of row numbers, by which filters and joins pick rows without copying columns.

use std::ops::{Deref, Range};

use super::Buffer;

/// Row numbers in any order, repeats allowed.
#[derive(Clone, Debug)]
pub struct Selection {
    rows: Buffer<u32>,
    /// Above every row number, so that one check covers a whole gather.
    limit: usize,
}

impl Selection {
    pub fn new(rows: impl Into<Buffer<u32>>) -> Self {
        Self::checked(rows.into())
    }

    fn checked(rows: Buffer<u32>) -> Self {
        let highest = rows.iter().fold(0, |highest, &row| highest.max(row));
        Self { limit: if rows.is_empty() { 0 } else { (highest as usize).saturating_add(1) }, rows }
    }

    /// # Safety
    /// Every row number must be below `limit`.
    pub unsafe fn below(rows: Vec<u32>, limit: usize) -> Self {
        debug_assert!(rows.iter().all(|&row| (row as usize) < limit));
        Self { rows: rows.into(), limit }
    }

    pub fn range(range: Range<usize>) -> Self {
        Self { rows: (range.start as u32..range.end as u32).collect(), limit: range.end }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { rows: self.rows.slice(range), limit: self.limit }
    }

    /// The rows that `inner` picks out of this selection.
    pub fn compose(&self, inner: &Selection) -> Self {
        Self { rows: inner.gather(&self.rows).into(), limit: self.limit }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.rows.is_same(&other.rows)
    }

    /// Copies the selected elements of `source`.
    #[inline(never)]
    pub fn gather<T: Copy>(&self, source: &[T]) -> Vec<T> {
        assert!(self.limit <= source.len() || self.rows.is_empty(), "selection is out of range");
        // SAFETY: every row is below `limit`, which was just checked against the source.
        self.rows.iter().map(|&row| unsafe { *source.get_unchecked(row as usize) }).collect()
    }
}

impl Deref for Selection {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.rows
    }
}
