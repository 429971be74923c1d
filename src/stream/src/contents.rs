//! Writes the changes to a materialized view into its table.

use std::collections::BTreeSet;
use std::sync::Arc;

use basalt_compute::hash::hash_bytes;
use basalt_storage::{PackBuilder, ROW_ID, Table};
use basalt_types::task::pause;
use basalt_types::{Batch, Budget, Reservation, Result, TaskContext, bail};

use crate::Delta;
use crate::bag::{Bag, copies};
use crate::encoded::{Decoder, Encoder};
use crate::source::changes;

/// The changes of one step. They are merged only if some are not plain additions.
pub struct Pending {
    additions: Vec<Batch>,
    others: Option<Bag>,
    memory: Reservation,
    budget: Budget,
}

impl Pending {
    pub fn new(budget: &Budget) -> Self {
        let memory = budget.reservation("collecting the changes to a materialized view");
        Self { additions: Vec::new(), others: None, memory, budget: budget.clone() }
    }

    pub fn add(&mut self, delta: Delta) -> Result<()> {
        if self.others.is_none() && delta.weights.iter().all(|&weight| weight == 1) {
            self.memory.grow(delta.rows.bytes())?;
            self.additions.push(delta.rows);
            return Ok(());
        }
        self.others.get_or_insert_with(|| Bag::new(&self.budget)).add_rows(&delta)
    }
}

/// Finds a view's rows by their values. It is made when a row is first removed.
#[derive(Default)]
pub struct Contents(Option<Index>);

/// The hash and the id of each row of one version of a table.
struct Index {
    table: Arc<Table>,
    rows: BTreeSet<(u64, u64)>,
    memory: Reservation,
}

impl Index {
    const BYTES_PER_ROW: u64 = 32;

    /// Follows the table to any version, so a rollback needs no care.
    async fn of(known: Option<Self>, table: &Arc<Table>, context: &TaskContext) -> Result<Self> {
        let columns = Vec::from_iter((0..table.columns.len()).chain([ROW_ID]));
        let before = known.as_ref().map(|known| known.table.clone());
        let changed = before.as_ref().and_then(|before| changes([before, table], &columns, context));
        let (mut index, deltas): (_, Box<dyn Iterator<Item = Result<Delta>> + Send>) = match known.zip(changed) {
            Some((known, changed)) => (Self { table: table.clone(), ..known }, Box::new(changed)),
            None => {
                let memory = context.budget.reservation("indexing a materialized view");
                let all = table.batches(&columns, context).map(|rows| Ok(Delta::uniform(rows?, 1)));
                (Self { table: table.clone(), rows: BTreeSet::new(), memory }, Box::new(all))
            }
        };
        index.memory.resize(Self::BYTES_PER_ROW * table.rows())?;
        for delta in deltas {
            let Delta { rows, weights } = delta?;
            for rows in rows.chunks(context.tuning.batch_rows) {
                let (mut encoder, ids) =
                    (Encoder::new(&rows, 0..table.columns.len()), rows.column(table.columns.len()));
                for row in 0..rows.len() {
                    let entry = (hash_bytes(encoder.row(row)), ids.ints().get(row) as u64);
                    _ = if weights[0] > 0 { index.rows.insert(entry) } else { index.rows.remove(&entry) };
                }
                pause().await;
            }
        }
        Ok(index)
    }

    /// The ids of rows with these values, of which equal ones are next to each other.
    fn take_ids(&mut self, rows: &[&[u8]], context: &TaskContext) -> Result<Vec<u64>> {
        let mut ids = Vec::with_capacity(rows.len());
        for hash in rows.iter().map(|row| hash_bytes(row)) {
            let found = self.rows.range((hash, 0)..=(hash, u64::MAX)).next_back().copied();
            ids.extend(found.and_then(|entry| self.rows.take(&entry)).map(|(_, id)| id));
        }
        let stored = self.table.fetch(&ids, &Vec::from_iter(0..self.table.columns.len()), &context.budget)?;
        let mut encoder = Encoder::new(&stored, 0..stored.width());
        if ids.len() < rows.len() || rows.iter().enumerate().any(|(row, wanted)| encoder.row(row) != *wanted) {
            bail!(Internal, "a materialized view lacks a row that it should have");
        }
        Ok(ids)
    }
}

impl Contents {
    /// The next version of `table`, if the changes come to anything.
    pub async fn apply(
        &mut self,
        table: &Arc<Table>,
        pending: Pending,
        context: &TaskContext,
    ) -> Result<Option<Table>> {
        let Pending { additions, others, memory: _memory, .. } = pending;
        let (mut next, size) = (Table::clone(table), context.tuning.batch_rows);
        let Some(mut bag) = others else {
            let is_changed = !additions.is_empty();
            add_rows(&mut next, &mut additions.into_iter().map(Ok), context).await?;
            return Ok(is_changed.then_some(next));
        };
        for rows in additions {
            bag.add_rows(&Delta::uniform(rows, 1))?;
            pause().await;
        }
        if bag.iter().any(|(_, weight)| weight < 0) {
            let (mut index, mut ids) = (Index::of(self.0.take(), table, context).await?, Vec::new());
            for rows in copies(bag.iter().map(|(row, weight)| (row, -weight)), size) {
                ids.extend(index.take_ids(&rows, context)?);
                pause().await;
            }
            next.delete(&ids, context).await?;
            self.0 = Some(Index { table: Arc::new(next.clone()), ..index });
        }
        let decoder = Decoder::new(table.columns.iter().map(|column| &column.data_type), &context.budget);
        add_rows(&mut next, &mut copies(bag.iter(), size).map(|rows| decoder.rows(rows)), context).await?;
        Ok(bag.iter().next().map(|_| next))
    }
}

async fn add_rows(
    table: &mut Table,
    batches: &mut (dyn Iterator<Item = Result<Batch>> + Send),
    context: &TaskContext,
) -> Result<()> {
    let takes_packs = table.packs().is_some() && table.schema.indexes.is_empty();
    let mut builder = None;
    for rows in batches {
        match takes_packs {
            true => {
                builder.get_or_insert_with(|| PackBuilder::new(table.columns.clone(), context)).push(&rows?).await?
            }
            false => drop(table.insert(&rows?, &mut Vec::new(), context).await?),
        }
        pause().await;
    }
    if let Some(builder) = builder {
        *table = table.append(builder.finish().await?, context).await?;
    }
    Ok(())
}
