//! Where pipelines get their rows.

mod by_row;
mod file;
mod range;
mod remote;
mod replay;
mod scan;

pub use remote::RunRemote;

use basalt_types::TaskContext;

pub(crate) use replay::values_batch;

/// Morsels of a small input are smaller, so that all threads end at about the same time.
pub(crate) fn morsel_rows(context: &TaskContext, rows: u64) -> usize {
    const MORSELS_PER_THREAD: u64 = 8;
    let (tuning, threads) = (&context.tuning, context.threads() as u64);
    let share = if threads == 1 { u64::MAX } else { rows / (threads * MORSELS_PER_THREAD) };
    (share.min(tuning.morsel_rows as u64) as usize).max(1).next_multiple_of(tuning.batch_rows)
}
