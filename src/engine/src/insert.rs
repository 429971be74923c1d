//! Encodes a query's rows as packs, in order and on all threads.
//!
//! The stream is cut into runs of one pack each. When there is a run for every thread, they are encoded side by side
//! while the query waits, so only that many unencoded rows are ever held.

use basalt_storage::{FULL_PACK_BYTES, NewPacks, PackBuilder, Table};
use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, Reservation, Result, TaskContext};

use crate::run::Input;

/// Whether new rows can be added as packs, with no look at any single one.
pub(crate) fn takes_packs(table: &Table) -> bool {
    let schema = &table.schema;
    let has_rules = !schema.indexes.is_empty() || !schema.checks.is_empty();
    table.packs().is_some() && !has_rules && !table.columns.iter().any(|column| column.auto_increment)
}

/// The rows of one pack, not yet encoded.
struct Run {
    batches: Vec<Batch>,
    rows: usize,
    memory: Reservation,
}

impl Run {
    fn new(context: &TaskContext) -> Self {
        Self { batches: Vec::new(), rows: 0, memory: context.budget.reservation("inserting rows") }
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        self.memory.grow(batch.bytes())?;
        self.rows += batch.len();
        self.batches.push(batch);
        Ok(())
    }

    fn encode(self, table: &Table, context: &TaskContext) -> Work<'static, NewPacks> {
        let mut builder = PackBuilder::new(table.columns.clone(), context);
        let Self { batches, mut memory, .. } = self;
        work(async move {
            for batch in batches {
                // The builder reserves what it keeps.
                memory.shrink(batch.bytes());
                builder.push(&batch).await?;
            }
            builder.finish().await
        })
    }
}

pub(crate) async fn encode_rows(mut rows: Input, table: &Table, context: &TaskContext) -> Result<NewPacks> {
    let pack_rows = context.tuning.pack_rows;
    let mut packs = NewPacks::default();
    let mut full_runs = Vec::new();
    let mut run = Run::new(context);
    while let Some(batch) = rows.next().await? {
        let mut start = 0;
        while start < batch.len() {
            let end = batch.len().min(start + pack_rows - run.rows);
            run.push(batch.slice(start..end))?;
            start = end;
            if run.rows == pack_rows || run.memory.bytes() >= FULL_PACK_BYTES {
                full_runs.push(std::mem::replace(&mut run, Run::new(context)).encode(table, context));
            }
        }
        if full_runs.len() >= context.threads() {
            context.parallel(std::mem::take(&mut full_runs)).await?.into_iter().for_each(|later| packs.extend(later));
        }
        pause().await;
    }
    drop(rows);
    full_runs.push(run.encode(table, context));
    context.parallel(full_runs).await?.into_iter().for_each(|later| packs.extend(later));
    Ok(packs)
}
