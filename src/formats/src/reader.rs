//! What the readers of the formats give to loads and scans.
//!
//! Parquet and Arrow state their types, and come in parts that different threads can decode. CSV and JSON must be read
//! to their end before any type is certain, so they give finished packs.

pub use basalt_storage::{Batches, IndexedFile};
use basalt_storage::{ColumnDefinition, NewPacks};
use basalt_types::Field;
use basalt_types::task::Work;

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
    /// Present if the file was CSV.
    pub dialect: Option<crate::Dialect>,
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
