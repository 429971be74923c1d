//! A run of rows, encoded column by column and never changed.

use std::ops::Range;

use basalt_types::{Reservation, Vector};

use crate::Summary;

#[derive(Debug)]
pub struct Pack {
    pub(crate) first_id: u64,
    pub(crate) len: usize,
    pub(crate) columns: Vec<PackColumn>,
}

#[derive(Debug)]
pub(crate) struct PackColumn {
    pub values: Vector,
    /// Whether `values` are integer codes into the table's dictionary, which each snapshot has its own version of.
    pub in_dictionary: bool,
    pub summary: Summary,
    pub reservation: Reservation,
}

impl Pack {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Never true of a pack in a store.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The insertion ids of the rows, in order.
    pub fn ids(&self) -> Range<u64> {
        self.first_id..self.first_id + self.len as u64
    }

    pub fn summary(&self, column: usize) -> &Summary {
        &self.columns[column].summary
    }

    /// The memory that the pack holds, not counting dictionaries.
    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.reservation.bytes()).sum()
    }
}
