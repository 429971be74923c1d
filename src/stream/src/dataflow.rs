//! A plan's operators, and the versions of its tables that they have seen.

use std::sync::Arc;

use basalt_plan::logical::{Node, Plan};
use basalt_storage::{Catalog, Table};
use basalt_types::task::pause;
use basalt_types::{Ints, Result};

use crate::compile::{Compiler, Layout, Setup};
use crate::feed::{Growth, Positions};
use crate::operator::Sink;
use crate::source::changes;
use crate::{Delta, Downstream, Stage};

/// A join shares each batch among its joiners, so it is given several at once.
const STREAM_BATCHES: usize = 4;

/// Where rows enter: a scan, or a part of the plan that reads no table.
pub(crate) struct Source {
    pub stage: usize,
    pub plan: Plan,
    /// Whether the rows get their order by being counted.
    pub is_numbered: bool,
    /// The version that has been read.
    pub table: Option<Arc<Table>>,
    /// For a stream, which is only read forwards: the insertion id of its next row.
    pub unread: Option<u64>,
}

/// After an error, or a step that was dropped half way, it must not be used again.
pub struct Dataflow {
    stages: Vec<Stage>,
    sources: Vec<Source>,
    layout: Layout,
    setup: Setup,
}

impl Dataflow {
    /// The plan must have no [reason to be rerun](crate::rerun_reason).
    pub fn new(plan: &Plan, wants_order: bool, setup: Setup) -> Result<Self> {
        let mut compiler = Compiler::new(&setup);
        let layout = compiler.flow(plan, wants_order)?.layout;
        let Compiler { stages, sources, .. } = compiler;
        Ok(Self { stages, sources, layout, setup })
    }

    /// One that reads the streams of a growing plan from `first` on.
    pub(crate) fn over_streams(plan: &Plan, growth: &Growth, first: &Positions, setup: Setup) -> Result<Self> {
        let mut compiler = Compiler::new(&setup);
        growth.list(plan, &mut compiler.growing);
        let layout = compiler.flow(plan, false)?.layout;
        let Compiler { stages, mut sources, .. } = compiler;
        for source in &mut sources {
            if let (Node::Scan(scan), Some(unread)) = (&source.plan.node, &mut source.unread) {
                *unread = first[&scan.table];
            }
        }
        Ok(Self { stages, sources, layout, setup })
    }

    pub(crate) fn reads_tables(&self) -> bool {
        self.sources.iter().any(|source| source.table.is_some())
    }

    /// The columns of the changes that it gives.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The first step, which gives the whole result on a snapshot.
    pub async fn start(&mut self, catalog: &Catalog, sink: &mut Sink<'_>) -> Result<()> {
        let context = &self.setup.context;
        let mut sources = self.sources.iter_mut().peekable();
        for place in 0..self.stages.len() {
            let (stage, later) = self.stages[place..].split_first_mut().expect("the place is that of a stage");
            let mut output = Downstream::new(later, stage.feeds, sink);
            let Some(source) = sources.next_if(|source| source.stage == place) else {
                stage.operator.flush(output).await?;
                continue;
            };
            if source.unread.is_some() {
                continue;
            } else if let Node::Scan(scan) = &source.plan.node {
                source.table = catalog.table_by_id(scan.table).cloned();
            }
            let environment = self.setup.environment(catalog);
            let (mut rows, mut count) = (basalt_exec::execute(&source.plan, environment).await?, 0);
            while let Some(mut batch) = rows.next().await? {
                if source.is_numbered {
                    batch.push(Ints::sequence(count, batch.len()).into());
                    count += batch.len() as i64;
                }
                for batch in batch.chunks(context.tuning.batch_rows) {
                    output.send(Delta::uniform(batch, 1)).await?;
                }
            }
        }
        Ok(())
    }

    /// Gives the changes to the result from the last snapshot to this one, which may also be an earlier one. False if a
    /// table has been rewritten or has gone, which ends the dataflow as an error does.
    pub async fn advance(&mut self, catalog: &Catalog, sink: &mut Sink<'_>) -> Result<bool> {
        self.advance_with(catalog, &[], sink).await
    }

    /// Also reads on in its streams, up to these versions of them.
    pub(crate) async fn advance_with(
        &mut self,
        catalog: &Catalog,
        streams: &[Arc<Table>],
        sink: &mut Sink<'_>,
    ) -> Result<bool> {
        let mut sources = self.sources.iter_mut().peekable();
        for place in 0..self.stages.len() {
            let (stage, later) = self.stages[place..].split_first_mut().expect("the place is that of a stage");
            let Some(source) = sources.next_if(|source| source.stage == place) else {
                stage.operator.flush(Downstream::new(later, stage.feeds, sink)).await?;
                continue;
            };
            if let (Node::Scan(scan), Some(unread)) = (&source.plan.node, &mut source.unread)
                && let Some(stream) = streams.iter().find(|stream| stream.id == scan.table)
            {
                let (first, columns) = (std::mem::replace(unread, stream.next_row_id().max(*unread)), scan.positions());
                for rows in stream.rows_from(first, &columns) {
                    for rows in rows?.chunks(STREAM_BATCHES * self.setup.context.tuning.batch_rows) {
                        let output = Downstream::new(later, stage.feeds, sink);
                        stage.operator.push(0, Delta::uniform(rows, 1), output).await?;
                    }
                }
            }
            let (Node::Scan(scan), Some(seen)) = (&source.plan.node, &mut source.table) else { continue };
            let Some(after) = catalog.table_by_id(scan.table) else { return Ok(false) };
            if Arc::ptr_eq(seen, after) {
                continue;
            }
            let (before, columns) = (std::mem::replace(seen, after.clone()), scan.positions());
            let Some(deltas) = changes([&before, after], &columns, &self.setup.context) else { return Ok(false) };
            for delta in deltas {
                match delta? {
                    delta if delta.is_empty() => pause().await,
                    delta => stage.operator.push(0, delta, Downstream::new(later, stage.feeds, sink)).await?,
                }
            }
        }
        Ok(true)
    }
}
