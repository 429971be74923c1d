//! One query that is kept current: its plan, which follows the schema, and its dataflow.

use std::sync::Arc;

use basalt_plan::logical::Plan;
use basalt_plan::{Action, Query};
use basalt_storage::{Catalog, ColumnDefinition, Schema, Table};
use basalt_stream::{Dataflow, Setup, Sink, is_exhausted, rerun_reason};
use basalt_types::{Result, TaskContext, bail};

use crate::run::{Prepared, Run};

/// How much more a dataflow keeps in reserve, each time that its reserve has run out.
const RESERVE_GROWTH: u64 = 32;

/// All that an optimized plan follows from, statistics apart.
#[derive(PartialEq)]
struct Meaning {
    bound: Plan,
    tables: Vec<(Arc<[ColumnDefinition]>, Arc<Schema>)>,
}

pub(super) struct Standing {
    prepared: Prepared,
    meaning: Meaning,
    schema_version: u64,
    pub rerun_reason: Option<String>,
    /// Absent before the first start, and after a step that failed.
    dataflow: Option<Dataflow>,
    setup: Setup,
    reserve: u64,
}

impl Prepared {
    pub(super) fn query(&self) -> Result<&Query> {
        match &self.planned.statement.action {
            Action::Query(query) => Ok(query),
            _ => bail!(InvalidQuery, "only a query, such as a SELECT, can be kept current"),
        }
    }
}

impl Standing {
    pub async fn new(mut run: Run, catalog: &Catalog) -> Result<Self> {
        let parameters = run.parameters.clone();
        let mut prepared = run.prepare_on_pivots(catalog).await?;
        run.read_parts(&mut prepared, &parameters, catalog)?;
        let extended = prepared.with_system_tables.take();
        let seen = extended.as_ref().unwrap_or(catalog);
        let mut rerun_reason = rerun_reason(&prepared.query()?.plan, seen);
        if run.statement.shape.parsed.may_pivot() {
            rerun_reason = Some("its columns depend on the data".into());
        }
        let bound = basalt_plan::bind(&run.statement.shape.parsed, seen, &parameters, &run.configuration.settings)?;
        let Action::Query(Query { plan: bound, .. }) = bound.action else { unreachable!("it is the same statement") };
        let tables = prepared.planned.tables(seen).map(|table| (table.columns.clone(), table.schema.clone())).collect();
        let (schema_version, reserve) = (catalog.schema_version(), (run.context.tuning.batch_rows as u64).div_ceil(64));
        Ok(Self {
            setup: run.setup(&prepared),
            prepared,
            meaning: Meaning { bound, tables },
            schema_version,
            rerun_reason,
            dataflow: None,
            reserve,
        })
    }

    pub fn query(&self) -> &Query {
        self.prepared.query().expect("no other statement gets this far")
    }

    pub fn tables<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Arc<Table>> {
        self.prepared.planned.tables(catalog)
    }

    pub fn is_planned_for(&self, catalog: &Catalog) -> bool {
        self.schema_version == catalog.schema_version()
    }

    /// Takes the place of a plan for another schema. If both mean the same, the dataflow goes on, and this says so.
    pub fn replace(&mut self, new: Self) -> bool {
        let is_same = self.meaning == new.meaning && self.query().fields == new.query().fields;
        if is_same {
            self.schema_version = new.schema_version;
        } else {
            *self = new;
        }
        is_same
    }

    /// A dataflow that has read nothing yet.
    pub fn compile(&self, wants_order: bool, context: &TaskContext) -> Result<Dataflow> {
        Dataflow::new(
            &self.query().plan,
            wants_order,
            Setup { context: context.clone(), reserve: self.reserve, ..self.setup.clone() },
        )
    }

    /// Gives the whole result. False if that is to be thrown away, and another dataflow started.
    pub async fn start(&mut self, mut dataflow: Dataflow, catalog: &Catalog, sink: &mut Sink<'_>) -> Result<bool> {
        self.dataflow = None;
        match dataflow.start(catalog, sink).await {
            Ok(()) => self.dataflow = Some(dataflow),
            Err(error) if is_exhausted(&error) => self.reserve = self.reserve.saturating_mul(RESERVE_GROWTH),
            Err(error) => return Err(error),
        }
        Ok(self.dataflow.is_some())
    }

    /// Gives the changes up to a snapshot. False if they are to be thrown away, and another dataflow started.
    ///
    /// That is also the answer to an error. A step passes through states that no snapshot has, such as a new row of one
    /// table beside an old row of another, so only a fresh start tells whether the query really fails.
    pub async fn advance(&mut self, catalog: &Catalog, sink: &mut Sink<'_>) -> bool {
        let Some(mut dataflow) = self.dataflow.take() else { return false };
        match dataflow.advance(catalog, sink).await {
            Ok(true) => self.dataflow = Some(dataflow),
            Err(error) if is_exhausted(&error) => self.reserve = self.reserve.saturating_mul(RESERVE_GROWTH),
            Ok(false) | Err(_) => {}
        }
        self.dataflow.is_some()
    }

    pub fn dataflow(&self) -> Option<&Dataflow> {
        self.dataflow.as_ref()
    }
}
