//! Reads a table row by row: all of a row table, or the rows that an index names in either kind.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use basalt_plan::route::Access;
use basalt_storage::{Key, Pacer, Table};
use basalt_types::{Batch, Budget, Buffer, Reservation, Result, TaskContext, Vector};

use super::scan::Morsels;

/// Up to this many rows are put in insertion order, as a scan would give them. Sorting more would take too long a step.
const MOST_SORTED: u64 = 1 << 15;
/// Rows that are found through an index cost a cache miss each.
const FOUND_ROWS_PER_MORSEL: usize = 1024;

struct RowMorsels {
    table: Arc<Table>,
    columns: Vec<usize>,
    numbering: Numbering,
    /// Each range is cut into morsels of `step` rows, and comes with the number of its first.
    ranges: Vec<(u64, Range<u64>)>,
    count: u64,
    step: u64,
    budget: Budget,
    _memory: Reservation,
}

/// What the ranges count.
enum Numbering {
    Rows,
    Index { index: usize, descending: bool },
    Ids(Vec<u64>),
}

/// `limit` is how many rows will be enough.
pub(super) async fn morsels(
    table: Arc<Table>,
    columns: Vec<usize>,
    access: Access,
    limit: u64,
    context: &TaskContext,
) -> Result<Arc<dyn Morsels>> {
    let mut memory = context.budget.reservation("looking up rows");
    let is_ordered = matches!(access, Access::Ordered { .. });
    let by_index = |index| Numbering::Index { index, descending: false };
    let (mut numbering, mut ranges) = match access {
        Access::Rows | Access::Packs => (Numbering::Rows, Vec::from([0..table.rows(); 1])),
        Access::Range { index, positions } => (by_index(index), Vec::from([positions])),
        Access::Ordered { index, parts, descending } => (Numbering::Index { index, descending }, parts.into()),
        Access::Lookups { index, prefix, candidates } => {
            let values = candidates.values.expect("a run knows the candidates");
            memory.grow(64 * values.len() as u64)?;
            (by_index(index), look_up(&table, index, &prefix, &values).await)
        }
    };
    let rows: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let mut most = context.tuning.batch_rows;
    if let Numbering::Index { index, .. } = numbering {
        most = most.min(FOUND_ROWS_PER_MORSEL);
        if !is_ordered && rows <= MOST_SORTED && limit >= rows {
            let mut ids = Vec::with_capacity(rows as usize);
            ranges.into_iter().for_each(|positions| table.read_ids(index, positions, &mut ids));
            ids.sort_unstable();
            (numbering, ranges) = (Numbering::Ids(ids), Vec::from([0..rows; 1]));
        }
    }
    let step = (table.rows_per_step(most) as u64).min(limit.max(64));
    let mut count = 0;
    let numbered = ranges.into_iter().filter(|range| !range.is_empty()).map(|range| {
        let first = count;
        count += (range.end - range.start).div_ceil(step);
        (first, range)
    });
    let (ranges, budget) = (numbered.collect(), context.budget.clone());
    Ok(Arc::new(RowMorsels { table, columns, numbering, ranges, count, step, budget, _memory: memory }))
}

/// The positions of each distinct value.
async fn look_up(table: &Table, index: usize, prefix: &Key, values: &Vector) -> Vec<Range<u64>> {
    let (mut found, mut pacer) = (BTreeSet::new(), Pacer::default());
    for row in 0..values.len() {
        let mut key = prefix.clone();
        key.push_row(values, row);
        let Range { start, end } = table.positions_of(index, &mut key);
        found.extend((start < end && !key.has_null()).then_some((start, end)));
        pacer.advance(64).await;
    }
    found.into_iter().map(|(start, end)| start..end).collect()
}

impl Morsels for RowMorsels {
    fn count(&self) -> u64 {
        self.count
    }

    fn rows(&self) -> u64 {
        self.ranges.iter().map(|(_, range)| range.end - range.start).sum()
    }

    fn read(&self, morsel: u64) -> Result<(Batch, Option<Buffer<u8>>)> {
        let Self { table, columns, budget, .. } = self;
        let (first, range) = &self.ranges[self.ranges.partition_point(|(first, _)| *first <= morsel) - 1];
        let skipped = (morsel - first) * self.step;
        let len = self.step.min(range.end - range.start - skipped);
        let start = range.start + skipped;
        let batch = match &self.numbering {
            Numbering::Rows => table.read_rows(start..start + len, columns, budget),
            Numbering::Ids(ids) => table.fetch(&ids[start as usize..][..len as usize], columns, budget),
            &Numbering::Index { index, descending } => {
                let start = if descending { range.end - skipped - len } else { start };
                let mut ids = Vec::new();
                table.read_ids(index, start..start + len, &mut ids);
                if descending {
                    ids.reverse();
                }
                table.fetch(&ids, columns, budget)
            }
        };
        Ok((batch?, None))
    }
}
