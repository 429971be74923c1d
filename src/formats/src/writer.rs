//! What the writers of the formats give to exports.

use basalt_types::Batch;
use basalt_types::task::Work;

/// Turns batches into the bytes of one file. The caller empties `out` between calls.
pub trait BatchWriter: Send {
    /// Appends the bytes that are ready, which may be none. A batch has at most `Tuning::batch_rows` rows.
    fn write<'a>(&'a mut self, batch: &'a Batch, out: &'a mut Vec<u8>) -> Work<'a, ()>;

    /// Appends the rest. Without any batch, that is a whole file of no rows.
    fn finish<'a>(&'a mut self, out: &'a mut Vec<u8>) -> Work<'a, ()>;
}
