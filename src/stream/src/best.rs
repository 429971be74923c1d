//! The first rows in some order, kept so that there is a successor when one of them is deleted.
//!
//! To hold all rows would take more memory than their table does. So once an operator holds many, each of its groups
//! keeps only a reserve beyond the rows that it shows, and counts the rest. If deletions use up a reserve, the dataflow
//! starts again with a far larger one, which can happen only a few times.

use std::collections::BTreeMap;

use basalt_types::{Error, ErrorCode, error};

use crate::encoded::ENTRY_OVERHEAD;

/// The error with which an operator asks for that new start.
pub(crate) fn exhausted() -> Error {
    error!(Expired, "deletions have used up the rows that a maintained result keeps in reserve")
}

pub fn is_exhausted(error: &Error) -> bool {
    error.code == ErrorCode::Expired
}

/// What one operator holds in all its groups, and may.
#[derive(Clone, Copy)]
pub(crate) struct Holdings {
    entries: u64,
    entry_bytes: u64,
    /// Up to this many entries, none is dropped.
    allowance: u64,
    reserve: u64,
}

impl Holdings {
    pub fn new(allowance: u64, reserve: u64) -> Self {
        Self { entries: 0, entry_bytes: 0, allowance, reserve }
    }

    pub fn bytes(&self) -> u64 {
        self.entry_bytes + ENTRY_OVERHEAD * self.entries
    }

    fn take(&mut self, entry: &[u8]) {
        self.entries += 1;
        self.entry_bytes += entry.len() as u64;
    }

    fn release(&mut self, entry: &[u8]) {
        self.entries -= 1;
        self.entry_bytes -= entry.len() as u64;
    }
}

/// Entries in order, each with a number of copies that is not 0.
#[derive(Default)]
pub(crate) struct Sorted {
    pub entries: BTreeMap<Box<[u8]>, i64>,
    pub copies: i64,
}

impl Sorted {
    pub fn add(&mut self, entry: &[u8], weight: i64, holdings: &mut Holdings) {
        self.copies += weight;
        match self.entries.get_mut(entry) {
            Some(copies) if *copies + weight != 0 => *copies += weight,
            Some(_) => {
                self.entries.remove(entry);
                holdings.release(entry);
            }
            None => {
                self.entries.insert(entry.into(), weight);
                holdings.take(entry);
            }
        }
    }

    pub fn first(&self) -> Option<(&[u8], i64)> {
        self.entries.first_key_value().map(|(entry, &copies)| (&**entry, copies))
    }

    pub fn last(&self) -> Option<(&[u8], i64)> {
        self.entries.last_key_value().map(|(entry, &copies)| (&**entry, copies))
    }
}

#[derive(Default)]
pub(crate) struct Best {
    pub kept: Sorted,
    /// The first entry that was dropped, and how many copies there are from it on. All before it are kept.
    dropped: Option<(Box<[u8]>, i64)>,
}

impl Best {
    /// `shown` is how many of the first entries are needed.
    pub fn add(&mut self, entry: &[u8], weight: i64, shown: u64, holdings: &mut Holdings) {
        if let Some((cutoff, copies)) = self.dropped.as_mut().filter(|(cutoff, _)| entry >= &**cutoff) {
            *copies += weight;
            if *copies == 0 {
                holdings.release(cutoff);
                self.dropped = None;
            }
            return;
        }
        self.kept.add(entry, weight, holdings);
        let has_spare = self.kept.entries.len() as u64 > shown.saturating_add(holdings.reserve);
        if weight > 0 && has_spare && holdings.entries > holdings.allowance {
            let (worst, mut copies) = self.kept.entries.pop_last().expect("there are spare entries");
            self.kept.copies -= copies;
            if let Some((cutoff, more)) = self.dropped.take() {
                holdings.release(&cutoff);
                copies += more;
            }
            self.dropped = Some((worst, copies));
        }
    }

    /// No dropped entry comes before this one.
    pub fn cutoff(&self) -> Option<&[u8]> {
        self.dropped.as_ref().map(|(cutoff, _)| &**cutoff)
    }
}
