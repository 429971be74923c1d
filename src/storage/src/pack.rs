//! A run of rows, encoded column by column and never changed. A write makes a new version of the pack, which shares
//! the columns that the write left alone.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::kernels::mask;
use basalt_types::{Budget, Buffer, Ints, Reservation, Result, Vector};

use crate::Summary;
use crate::encode::PURPOSE;
use crate::marks::RowMarks;

#[derive(Debug)]
pub struct Pack {
    pub(crate) marks: RowMarks,
    pub(crate) columns: Vec<Arc<PackColumn>>,
    live_len: usize,
    marks_memory: Reservation,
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
    pub(crate) fn new(mut marks: RowMarks, columns: Vec<Arc<PackColumn>>, budget: &Budget) -> Result<Self> {
        let live_len = marks.live.as_ref().map_or(marks.len(), |live| mask::count(live));
        if live_len == marks.len() {
            marks.live = None;
        }
        Ok(Self { marks_memory: budget.reserve_buffer(PURPOSE, marks.bytes())?, marks, columns, live_len })
    }

    /// Deleted rows count until the pack is rebuilt.
    pub fn len(&self) -> usize {
        self.marks.len()
    }

    /// Never true of a pack in a store.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn live_len(&self) -> usize {
        self.live_len
    }

    /// A byte for each row, which is 0 if it has been deleted. Absent if none has.
    pub fn live(&self) -> Option<&Buffer<u8>> {
        self.marks.live.as_ref()
    }

    pub(crate) fn is_live(&self, row: usize) -> bool {
        self.live().is_none_or(|live| live[row] != 0)
    }

    /// The insertion ids of some rows.
    pub fn ids(&self, rows: Range<usize>) -> Ints {
        self.marks.ids(rows)
    }

    /// Covers the deleted rows too.
    pub fn summary(&self, column: usize) -> &Summary {
        &self.columns[column].summary
    }

    /// The memory that one column holds, not counting a dictionary; none for [`crate::ROW_ID`].
    pub fn column_bytes(&self, column: usize) -> u64 {
        self.columns.get(column).map_or(0, |column| column.reservation.bytes())
    }

    /// The memory that the pack holds, not counting dictionaries.
    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.reservation.bytes()).sum::<u64>() + self.marks_memory.bytes()
    }
}
