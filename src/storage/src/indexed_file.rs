//! Rows outside the catalog that a query can scan.

use basalt_types::task::{Work, work};
use basalt_types::{Batch, Field, TaskContext};

use crate::{ColumnDefinition, NewPacks, Summary};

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

/// A file that has been parsed whole. Each pack is a part.
pub struct PackedFile {
    fields: Vec<Field>,
    /// Where each field is among the columns of the packs.
    positions: Vec<usize>,
    packs: NewPacks,
}

impl PackedFile {
    /// Shows only the columns at `positions`.
    pub fn new(columns: &[ColumnDefinition], positions: Vec<usize>, packs: NewPacks) -> Self {
        let field = |&at: &usize| Field { name: columns[at].name.clone(), data_type: columns[at].data_type.clone() };
        Self { fields: positions.iter().map(field).collect(), positions, packs }
    }
}

impl IndexedFile for PackedFile {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn parts(&self) -> usize {
        self.packs.packs.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        Some(self.packs.packs[part].columns[0].values().len() as u64)
    }

    fn summary(&self, part: usize, column: usize) -> Option<Summary> {
        Some(self.packs.packs[part].columns[self.positions[column]].stored.summary.clone())
    }

    fn read(&self, part: usize, columns: &[usize], context: &TaskContext) -> Box<dyn Batches> {
        let all = &self.packs.packs[part].columns;
        let batch =
            Batch::new(columns.iter().map(|&at| all[self.positions[at]].values().clone()), all[0].values().len());
        Box::new(Vec::from_iter(batch.chunks(context.tuning.morsel_rows)).into_iter())
    }
}

impl Batches for std::vec::IntoIter<Batch> {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async { Ok(Iterator::next(self)) })
    }
}
