//! Groups rows on each thread, in a table that is handed over whenever it outgrows the cache.

use std::sync::Arc;

use basalt_compute::aggregate::{GroupShape, GroupTable};
use basalt_compute::kernels::mask;
use basalt_types::{Batch, Data, Result, TaskContext};

use super::merge::{Merger, Partial};
use crate::flow::Flow;
use crate::pipeline::{Sink, run};
use crate::profile::Meter;
use crate::rows::Rows;

/// A table of long keys is handed over at this size, however few its groups.
const MOST_TABLE_BYTES: u64 = 128 << 20;
/// Rows that have passed the table by are dealt out at this size, which takes one step.
const MOST_UNGROUPED_BYTES: u64 = 4 << 20;
/// Wider rows would be dealt out a few at a time, in so many pieces that they fragment the heap.
const WIDEST_UNGROUPED_ROW: u64 = 256;
/// A table that is indexed by a bitmap stays in the cache with this many times the groups.
pub(super) const BITMAP_GAIN: usize = 8;

/// For each shape, a row per group with its keys and states. The input is read once. `by_time` says that the first key
/// numbers buckets of time, so that rows are likely to come more or less in its order.
pub(super) async fn group(
    context: &TaskContext,
    input: Flow,
    shapes: &[GroupShape],
    by_time: bool,
    meter: &Meter,
) -> Result<Vec<Rows>> {
    let mergers = Vec::from_iter(shapes.iter().map(|shape| Arc::new(Merger::new(context, shape, by_time))));
    let new_sink = || Groupings {
        locals: shapes.iter().zip(&mergers).map(|(shape, merger)| Local::new(shape, merger)).collect(),
        meter: meter.clone(),
    };
    let mut sinks = run(context, input.pipelines, new_sink).await?;

    let _timing = meter.start();
    let mut outputs = Vec::new();
    for merger in &mergers {
        let locals = Vec::from_iter(sinks.iter_mut().map(|sink| sink.locals.remove(0)));
        let many = locals.iter().all(|local| local.table.grouper().len() > context.tuning.batch_rows);
        let lanes = locals.into_iter().map(|mut local| {
            basalt_types::task::work(async move {
                local.scatter_ungrouped().await?;
                let last = local.take_table().await?;
                local.ordered.push(last);
                Ok(local.ordered)
            })
        });
        let partials = context.parallel_if(many, lanes).await?.into_iter().flatten().collect();
        outputs.push(merger.finish(partials, meter).await?);
    }
    Ok(outputs)
}

struct Groupings {
    locals: Vec<Local>,
    meter: Meter,
}

impl Sink for Groupings {
    async fn push(&mut self, batch: Batch, _: u64) -> Result<()> {
        let _timing = self.meter.start();
        for local in &mut self.locals {
            let thinned = local.without_repeated_nulls(&batch);
            let batch = thinned.as_ref().unwrap_or(&batch);
            if local.rows_to_pass > 0 {
                local.pass(batch).await?;
                continue;
            }
            local.table.add(batch)?;
            local.follow_time(batch);
            // A table that is to be sorted is kept small enough for one step.
            let full = local.table.grouper().len()
                >= local.most_groups * if local.table.grouper().is_bitmap() { BITMAP_GAIN } else { 1 }
                    / if local.advances() { 8 } else { 1 };
            if full || local.table.bytes() > MOST_TABLE_BYTES {
                local.hand_over().await?;
            }
        }
        Ok(())
    }

    /// Where keys ascend, a morsel shares only its first and last group with others, if it has a table to itself.
    async fn end_morsel(&mut self, _: u64) -> Result<()> {
        let _timing = self.meter.start();
        for local in &mut self.locals {
            let (grouper, batch_rows) = (local.table.grouper(), local.merger.context.tuning.batch_rows);
            let ascends = local.ascending && grouper.is_ascending() && grouper.len() >= batch_rows / 64 + 2;
            if ascends || (local.advances() && !grouper.is_hashed() && grouper.len() >= batch_rows) {
                local.hand_over().await?;
            }
        }
        Ok(())
    }
}

struct Local {
    shape: GroupShape,
    table: GroupTable,
    /// The table is handed over at this size.
    most_groups: usize,
    merger: Arc<Merger>,
    /// Whether the tables so far have had one integer key, which has only gone up.
    ascending: bool,
    /// Those tables, and those that were filled while time advanced.
    ordered: Vec<Partial>,
    /// The bucket in the middle of the last batch, and how often that has risen, less three times how often it fell.
    trend: (i64, i64),
    /// While keys hardly repeat, rows pass the table by. It is tried again after this many more.
    rows_to_pass: usize,
    ungrouped: Rows,
}

impl Local {
    fn new(shape: &GroupShape, merger: &Arc<Merger>) -> Self {
        let table = GroupTable::new(shape, &merger.context.budget);
        let ascending = matches!(&shape.keys[..], [(_, data_type)] if data_type.integer_range().is_some());
        let most_groups = merger.context.tuning.local_groups;
        Self {
            shape: shape.clone(),
            table,
            most_groups,
            merger: merger.clone(),
            ascending,
            ordered: Vec::new(),
            trend: (i64::MIN, 0),
            rows_to_pass: 0,
            ungrouped: merger.no_rows(),
        }
    }

    fn follow_time(&mut self, batch: &Batch) {
        if self.merger.by_time {
            let (bucket, (before, score)) =
                (batch.column(self.shape.keys[0].0).ints().get(batch.len() / 2), self.trend);
            self.trend = (bucket, score + if bucket < before { -3 } else { 1 });
        }
    }

    /// Whether the buckets mostly rise, so that one table has few in common with the next.
    fn advances(&self) -> bool {
        self.trend.1 > 0
    }

    /// Where only the distinct values of a hashed key are wanted, its NULLs would hide that the rest never repeat.
    fn without_repeated_nulls(&self, batch: &Batch) -> Option<Batch> {
        let ([(column, _)], []) = (&self.shape.keys[..], &self.shape.primitives[..]) else { return None };
        let is_hashed = self.rows_to_pass > 0 || self.table.grouper().is_hashed();
        let mut kept = batch.column(*column).validity().filter(|_| is_hashed)?.to_vec();
        *kept.iter_mut().find(|valid| **valid == 0)? = 1;
        Some(batch.select(&mask::positions(&kept)))
    }

    async fn pass(&mut self, batch: &Batch) -> Result<()> {
        let context = &self.merger.context;
        if !batch.is_empty() {
            self.ungrouped.push(&GroupTable::new(&self.shape, &context.budget).finish_ungrouped(batch)?)?;
        }
        self.rows_to_pass = self.rows_to_pass.saturating_sub(batch.len());
        let is_full = self.ungrouped.len() >= context.tuning.partition_rows as u64
            || self.ungrouped.memory.bytes() > MOST_UNGROUPED_BYTES;
        if is_full || self.rows_to_pass == 0 { self.scatter_ungrouped().await } else { Ok(()) }
    }

    async fn scatter_ungrouped(&mut self) -> Result<()> {
        let Rows { batches, mut memory, .. } = std::mem::replace(&mut self.ungrouped, self.merger.no_rows());
        if batches.is_empty() {
            return Ok(());
        }
        memory.grow(memory.bytes())?;
        let groups = Batch::concat(&batches);
        drop(batches);
        self.merger.scatter(Partial { groups, memory, keys: None, hashed: true }).await
    }

    async fn take_table(&mut self) -> Result<Partial> {
        let table = std::mem::replace(&mut self.table, GroupTable::new(&self.shape, &self.merger.context.budget));
        let (ascending, hashed) = (self.ascending && table.grouper().is_ascending(), table.grouper().is_hashed());
        let (mut groups, memory) = table.finish()?;
        let first_key = ((ascending || self.advances()) && !groups.is_empty()).then(|| groups.column(0));
        let mut keys = None;
        if first_key.is_some_and(|key| matches!(key.data(), Data::Ints(_)) && key.validity().is_none()) {
            groups = if ascending { groups } else { Partial::in_order(groups).await };
            keys = Some((groups.column(0).ints().get(0), groups.column(0).ints().get(groups.len() - 1)));
        }
        Ok(Partial { groups, memory, keys, hashed })
    }

    async fn hand_over(&mut self) -> Result<()> {
        // A large table that finds few repeats is not worth its cache misses.
        let (grouper, most) = (self.table.grouper(), self.merger.context.tuning.local_groups);
        let percent_unique = if grouper.is_hashed() { grouper.percent_unique() } else { 0 };
        let partial = self.take_table().await?;
        self.most_groups = most;
        if self.advances() {
            // The next table's buckets will be as dense, which may pay for an array from its first batch.
            self.table.expect(partial.groups.len());
        } else if percent_unique > 66 {
            self.table.expect(most / 16);
            self.most_groups = (most / 16).saturating_sub(self.merger.context.tuning.batch_rows);
        }
        let last = self.ordered.last().and_then(|earlier| earlier.keys).map_or(i64::MIN, |(_, last)| last);
        self.ascending &= partial.keys.is_some_and(|(first, _)| last <= first);
        if self.ascending || (self.advances() && partial.keys.is_some()) {
            self.ordered.push(partial);
            return Ok(());
        }
        let is_narrow = partial.memory.bytes() <= WIDEST_UNGROUPED_ROW * partial.groups.len() as u64;
        if percent_unique >= 95 && is_narrow && !self.advances() {
            self.rows_to_pass = most;
        }
        self.merger.scatter(partial).await
    }
}
