//! What the readers of the formats give to loads and scans.
//!
//! Parquet and Arrow state their types, and come in parts that different threads can decode. CSV and JSON must be read
//! to their end before any type is certain, so they give finished packs.

use basalt_storage::{ColumnDefinition, NewPacks, Summary};
use basalt_types::task::Work;
use basalt_types::{Batch, Field, TaskContext};

/// The rows of one part of a file, in order. It runs inside a lane, so it must not start lanes of its own.
pub trait Batches: Send {
    /// At most `Tuning::morsel_rows` rows. The reader accounts for what it holds, and the caller for the batch.
    fn next(&mut self) -> Work<'_, Option<Batch>>;
}

/// A file whose parts, such as row groups, can be read in any order, and only some of their columns.
pub trait IndexedFile: Send + Sync {
    /// The names are as the file has them, so they may be empty or repeat.
    fn fields(&self) -> &[Field];

    fn parts(&self) -> usize;

    /// Known for every part or for none.
    fn rows(&self, part: usize) -> Option<u64>;

    /// Bounds that hold for all values of a column in a part, if the file has trustworthy ones.
    fn summary(&self, _part: usize, _column: usize) -> Option<Summary> {
        None
    }

    /// Reads nothing until the first batch is asked for. `columns` are distinct, in any order, and may be none.
    fn read(&self, part: usize, columns: &[usize], context: &TaskContext) -> Box<dyn Batches>;
}

/// A file that is read from start to end as it arrives.
pub trait StreamedFile: Send {
    /// As [`IndexedFile::fields`].
    fn fields(&self) -> &[Field];

    /// Cuts off the next part and gives its number of rows. Decoding is left to its batches, which have every column.
    fn next_part(&mut self) -> Work<'_, Option<(u64, Box<dyn Batches>)>>;
}

/// Rows that are encoded, but in no table yet.
#[derive(Debug, Default)]
pub struct Loaded {
    /// The columns of `packs`.
    pub columns: Vec<ColumnDefinition>,
    /// The positions among `columns` of those that the file has values for.
    pub given: Vec<usize>,
    pub packs: NewPacks,
    /// What was left out or left as text, with the option that changes it.
    pub notes: Vec<String>,
    pub rejected: Vec<RejectedRow>,
}

/// A bad row that was set aside because the caller asked for that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RejectedRow {
    /// Where the row starts, counted from 1.
    pub line: u64,
    /// Absent if the fault is not in one value.
    pub column: Option<String>,
    /// The row as the file has it.
    pub text: String,
    pub message: String,
}
