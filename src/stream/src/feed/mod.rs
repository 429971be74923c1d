//! Queries over streams.
//!
//! A stream is a column table that forgets. A [`Feed`] runs a plan whose rows only ever grow, such as an interval join,
//! on the rows that each statement adds. Its state is never stored: the streams keep the rows that it [needs](Needs) to
//! fill its joins again, after a reopen or a rollback. What is above such a plan, such as an aggregate, is [`split`] off
//! and reads a table that the feed adds to.

mod admit;
mod growth;
mod keep;
mod split;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use basalt_plan::logical::Plan;
use basalt_storage::{Catalog, Table, TableId};
use basalt_types::task::{lock, work};
use basalt_types::{Result, Selection, bail};

pub use admit::admit;
pub(crate) use growth::Growth;
pub use keep::Keeper;
pub use split::{Part, Split, split};

use crate::frontier::Mark;
use crate::pieces::{Pieces, Queue};
use crate::{Dataflow, Delta, Setup};
use growth::{Need, Survey};

/// For each stream, an insertion id.
pub type Positions = BTreeMap<TableId, u64>;

/// For each stream, its next insertion id and its watermark.
type Progress = Vec<(TableId, u64, Option<i64>)>;

/// The old rows that one feed cannot do without.
#[derive(Clone, Default)]
pub struct Needs(Vec<(TableId, u64, Need<usize>)>);

impl Needs {
    /// Narrows what a stream may [forget](basalt_storage::Table::forget_packs).
    pub fn restrict(&self, stream: TableId, before_id: &mut u64, before_times: &mut Vec<(usize, i64)>) {
        for (_, first, need) in self.0.iter().filter(|(own, ..)| *own == stream) {
            match need {
                Some(times) => before_times.extend(times.iter().map(|(column, time)| (*column, time.get()))),
                None => *before_id = *first.min(before_id),
            }
        }
    }
}

pub struct Feed {
    plan: Plan,
    setup: Setup,
    growth: Growth,
    marks: BTreeMap<TableId, Mark>,
    /// The first rows that it is to read.
    first: Positions,
    /// With how far each stream had come at its last step. Absent after one that did not end.
    running: Option<(Dataflow, Progress)>,
}

impl Feed {
    /// It reads the streams from `first` on, and those that are not listed there from their start.
    pub fn new(plan: &Plan, first: &Positions, catalog: &Catalog, setup: Setup) -> Result<Self> {
        let mut survey = Survey { catalog, statement: &setup.statement, marks: BTreeMap::new() };
        let growth = survey.growth(plan);
        if growth.times.is_none() {
            bail!(
                InvalidQuery,
                "This query is not one over streams whose rows only grow: a filter, UNION ALL or join, where an outer \
                 join has a time bound and watermarks. Use db.live"
            );
        }
        if let Some(reason) = crate::rerun::unrepeatable(plan) {
            bail!(InvalidQuery, "A query over a stream must give the same rows whenever it runs, but {reason}");
        }
        let (mut needs, marks) = (Vec::new(), survey.marks);
        growth.list_needs(plan, Some(Vec::new()), &mut needs);
        let first = needs.iter().map(|(stream, _)| (*stream, first.get(stream).copied().unwrap_or(0))).collect();
        Ok(Self { plan: plan.clone(), setup, growth, marks, first, running: None })
    }

    pub fn streams(&self) -> impl Iterator<Item = TableId> {
        self.first.keys().copied()
    }

    /// They follow the feed as it goes on.
    pub fn needs(&self) -> Needs {
        let mut needs = Vec::new();
        self.growth.list_needs(&self.plan, Some(Vec::new()), &mut needs);
        Needs(needs.into_iter().map(|(stream, need)| (stream, self.first[&stream], need)).collect())
    }

    /// Its streams, as a snapshot has them.
    pub fn versions(&self, catalog: &Catalog) -> Vec<Arc<Table>> {
        self.streams().filter_map(|id| catalog.table_by_id(id).cloned()).collect()
    }

    /// With none, as if no row had come.
    fn set_marks(&self, streams: &[Arc<Table>]) {
        for (id, mark) in &self.marks {
            let stream = streams.iter().find(|stream| stream.id == *id);
            mark.store(stream.and_then(|stream| stream.progress.watermark).unwrap_or(i64::MIN), Relaxed);
        }
    }

    /// The rows that it gives from some [versions](Self::versions) of its streams to a later snapshot. A stream that is
    /// not among them is read from its beginning. Each row has the weight 1.
    pub fn rows<'a>(&'a mut self, before: &'a [Arc<Table>], after: &'a Catalog) -> Pieces<'a, ()> {
        let queue = Queue::default();
        let sent = queue.clone();
        let step = work(async move {
            let streams = self.versions(after);
            let before =
                &Vec::from_iter(self.streams().filter_map(|id| before.iter().find(|own| own.id == id).cloned()));
            if progress(before) == progress(&streams) {
                self.set_marks(&streams);
                return Ok(());
            }
            let mut dataflow = self.resume(before, after).await?;
            self.set_marks(&streams);
            let mut send = |delta| {
                lock(&sent).push_back(one_by_one(delta));
                Ok(())
            };
            dataflow.advance_with(after, &streams, &mut send).await?;
            self.running = Some((dataflow, progress(&streams)));
            Ok(())
        });
        Pieces::new(step, queue)
    }

    /// A dataflow that has seen the streams of `before`, and the other tables of `after`.
    async fn resume(&mut self, before: &[Arc<Table>], after: &Catalog) -> Result<Dataflow> {
        let discard = &mut |_| Ok(());
        if let Some((mut dataflow, _)) = self.running.take().filter(|(_, seen)| *seen == progress(before))
            && (!dataflow.reads_tables() || dataflow.advance(after, discard).await == Ok(true))
        {
            return Ok(dataflow);
        }
        // No row may expire until all have been read again.
        self.set_marks(&[]);
        let mut dataflow = Dataflow::over_streams(&self.plan, &self.growth, &self.first, self.setup.clone())?;
        dataflow.start(after, discard).await?;
        self.set_marks(before);
        let mut needed = Vec::new();
        for stream in before {
            // Other feeds may have made it keep far more.
            let (mut stream, mut before_id, mut before_times) = (Table::clone(stream), u64::MAX, Vec::new());
            self.needs().restrict(stream.id, &mut before_id, &mut before_times);
            stream.forget_packs(before_id, &before_times, &self.setup.context).await?;
            if let Some(&(column, time)) = before_times.iter().min_by_key(|(_, time)| *time)
                && before_id == u64::MAX
                && before_times.iter().all(|(own, _)| *own == column)
            {
                stream.delete_before(column, time, &self.setup.context).await?;
            }
            needed.push(Arc::new(stream));
        }
        dataflow.advance_with(after, &needed, discard).await?;
        Ok(dataflow)
    }
}

fn progress(streams: &[Arc<Table>]) -> Progress {
    streams.iter().map(|stream| (stream.id, stream.next_row_id(), stream.progress.watermark)).collect()
}

/// A table that is joined to a stream may give equal rows as one.
fn one_by_one(delta: Delta) -> Delta {
    if delta.weights.iter().fold(true, |all, &weight| all & (weight == 1)) {
        return delta;
    }
    let copies = (0..).zip(delta.weights.iter()).flat_map(|(row, &weight)| (0..weight).map(move |_| row));
    Delta::uniform(delta.rows.select(&Selection::new(Vec::from_iter(copies))), 1)
}
