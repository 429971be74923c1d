//! A run of rows, encoded column by column and never changed. A write makes a new version of the pack, which shares
//! the columns that the write left alone.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use basalt_compute::kernels::mask;
use basalt_types::{Budget, Buffer, Codes, Data, Ints, Reservation, Result, Vector};

use crate::Summary;
use crate::codec::{malformed, require, take_vector};
use crate::disk::{Extent, Home};
use crate::encode::{COLUMN_OVERHEAD_BYTES, PURPOSE, held_bytes};
use crate::marks::RowMarks;

#[derive(Debug)]
pub struct Pack {
    pub(crate) marks: RowMarks,
    pub(crate) columns: Vec<Arc<StoredColumn>>,
    live_len: usize,
    marks_memory: Reservation,
    /// Of the marks.
    pub(crate) home: Home,
}

/// A column on its way into a pack.
#[derive(Debug)]
pub(crate) struct PackColumn {
    pub values: Vector,
    /// Whether `values` are integer codes into the table's dictionary, which each snapshot has its own version of.
    pub in_dictionary: bool,
    pub summary: Summary,
    pub reservation: Reservation,
}

/// A column of a pack. In a database that was reopened, its values stay in the file until they are first needed.
#[derive(Debug)]
pub(crate) struct StoredColumn {
    values: OnceLock<(Vector, Reservation)>,
    pub encoding: Encoding,
    pub summary: Summary,
    /// The memory that the values take, once they are read.
    pub bytes: u64,
    pub home: Home,
    /// Absent if the values were never stored.
    shape: Option<Shape>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Plain,
    Codes8,
    Codes16,
    Codes32,
    /// Integer codes into the table's dictionary.
    Dictionary,
}

/// What the values in a block must fit.
#[derive(Debug)]
pub(crate) struct Shape {
    pub rows: usize,
    /// The entries of the table's dictionary.
    pub codes: usize,
    /// Names the column in errors.
    pub place: Arc<str>,
}

impl PackColumn {
    pub fn finish(self) -> Arc<StoredColumn> {
        let Self { values, in_dictionary, summary, reservation } = self;
        let encoding = match values.data() {
            _ if in_dictionary => Encoding::Dictionary,
            Data::Ints(ints) => match ints.codes() {
                Codes::U8(_) => Encoding::Codes8,
                Codes::U16(_) => Encoding::Codes16,
                Codes::U32(_) => Encoding::Codes32,
                Codes::I64(_) => Encoding::Plain,
            },
            _ => Encoding::Plain,
        };
        let (bytes, values) = (reservation.bytes(), (values, reservation).into());
        Arc::new(StoredColumn { values, encoding, summary, bytes, home: Home::default(), shape: None })
    }
}

impl StoredColumn {
    pub fn unread(encoding: Encoding, summary: Summary, bytes: u64, shape: Shape) -> Self {
        Self { values: OnceLock::new(), encoding, summary, bytes, home: Home::default(), shape: Some(shape) }
    }

    pub fn in_dictionary(&self) -> bool {
        self.encoding == Encoding::Dictionary
    }

    pub fn in_memory(&self) -> Option<&Vector> {
        self.values.get().map(|(values, _)| values)
    }

    /// Reads them if need be, which only the thread that steps the task may do.
    pub fn values(&self) -> Result<&Vector> {
        match self.in_memory() {
            Some(values) => Ok(values),
            None => self.read_block().and_then(|(block, extent)| self.fill(&block, extent.budget())),
        }
    }

    pub fn read_block(&self) -> Result<(Vec<u8>, Arc<Extent>)> {
        let (extent, shape) = self.home.get().zip(self.shape.as_ref()).ok_or_else(malformed)?;
        Ok((extent.read(&shape.place)?, extent))
    }

    pub fn fill(&self, mut block: &[u8], budget: &Budget) -> Result<&Vector> {
        let mut memory = budget.reserve_buffer(PURPOSE, self.bytes)?;
        let (values, shape) = (take_vector(&mut block)?, self.shape.as_ref().ok_or_else(malformed)?);
        let are_codes = |ints: &Ints| ints.min() >= 0 && ints.max() < shape.codes.max(1) as i64;
        let is_coded = matches!(values.data(), Data::Ints(ints) if are_codes(ints));
        require(values.len() == shape.rows && (is_coded || !self.in_dictionary()))?;
        memory.resize(held_bytes(&values) + COLUMN_OVERHEAD_BYTES)?;
        Ok(&self.values.get_or_init(|| (values, memory)).0)
    }
}

impl Pack {
    pub(crate) fn new(mut marks: RowMarks, columns: Vec<Arc<StoredColumn>>, budget: &Budget) -> Result<Self> {
        let live_len = marks.live.as_ref().map_or(marks.len(), |live| mask::count(live));
        if live_len == marks.len() {
            marks.live = None;
        }
        Ok(Self {
            marks_memory: budget.reserve_buffer(PURPOSE, marks.bytes())?,
            marks,
            columns,
            live_len,
            home: Home::default(),
        })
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
        self.columns.get(column).map_or(0, |column| column.bytes)
    }

    /// The memory that the pack holds, not counting dictionaries.
    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.bytes).sum::<u64>() + self.marks_memory.bytes()
    }
}
