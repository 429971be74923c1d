//! Reads the change record of one table as deltas.

use std::sync::Arc;

use basalt_storage::{Table, TableChange};
use basalt_types::{Batch, Result, TaskContext, ranges};

use crate::Delta;

/// The changes to some `columns` from one version of a table to any other, or `None` if it was rewritten in between.
/// Some of the deltas are empty.
pub(crate) fn changes<'a>(
    [before, after]: [&'a Arc<Table>; 2],
    columns: &'a [usize],
    context: &'a TaskContext,
) -> Option<impl Iterator<Item = Result<Delta>> + Send + 'a> {
    let size = before.rows_per_step(after.rows_per_step(context.tuning.batch_rows));
    let pieces = TableChange { before: Some(before), after: Some(after) }.rows(size)?;
    Some(pieces.flat_map(move |mut changed| {
        if !columns.iter().any(|column| changed.columns.contains(column)) {
            changed.updated.clear();
        }
        let removed = [(before, changed.deleted, -1), (before, changed.updated.clone(), -1)];
        let lists = removed.into_iter().chain([(after, changed.updated, 1), (after, changed.inserted, 1)]);
        let deltas = lists.flat_map(move |(table, ids, weight)| {
            let pieces = ranges(0..ids.len(), size);
            pieces.map(move |rows| Ok(Delta::uniform(table.fetch(&ids[rows], columns, &context.budget)?, weight)))
        });
        // A piece that gives nothing has still taken time, after which the reader may pause.
        deltas.chain([Ok(Delta::uniform(Batch::default(), 1))])
    }))
}
