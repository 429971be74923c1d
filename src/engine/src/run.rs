//! Carries out one statement.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use basalt_compute::cast::cast_parameter;
use basalt_compute::scalar::StatementContext;
use basalt_exec::{Environment, Profiler, Router, RowStream, Usage};
use basalt_formats::Host;
use basalt_plan::logical::{Node, Plan};
use basalt_plan::route::{Offload, expected_routes};
use basalt_plan::{Action, Query};
use basalt_storage::Catalog;
use basalt_types::task::{lock, pause};
use basalt_types::{Batch, DataType, ErrorCode, Field, Result, TaskContext, Value, Vector};

use crate::change::Changed;
use crate::live::Reads;
use crate::planner::Planned;
use crate::pool::Capped;
use crate::session::{Configuration, Destination, Session};
use crate::state::Ticket;
use crate::task::Output;
use crate::{Engine, Statement, Summary, system};

pub(crate) struct Run {
    pub session: Arc<Session>,
    pub context: TaskContext,
    /// As it was when the statement started.
    pub configuration: Configuration,
    pub usage: Usage,
    pub statement: Statement,
    pub parameters: Vec<Value>,
    /// Finds the files that the statement names.
    pub host: Option<Arc<dyn Host>>,
    /// What COPY has written to a file.
    pub copied_rows: u64,
    /// The id and name of the materialized view whose query it is.
    pub view: Option<(basalt_storage::TableId, String)>,
    started: Duration,
    /// Whether a failure is past being reported by a second run.
    has_sent_rows: bool,
}

/// A statement that is ready to run on one snapshot.
pub(crate) struct Prepared {
    pub planned: Arc<Planned>,
    pub statement: Arc<StatementContext>,
    /// What to read in place of that snapshot, if the statement names a system table or a view that is rerun.
    pub with_system_tables: Option<Catalog>,
    /// What those views were computed from.
    pub behind_views: Reads,
}

impl Prepared {
    pub fn reads_cluster(&self, plan: &Plan) -> bool {
        let is_remote = |plan: &Plan| matches!(plan.node, Node::RemoteScan(_) | Node::RemoteQuery(_));
        !self.planned.statement.settings.attached.is_empty() && plan.walk().any(is_remote)
    }
}

/// The rows of a statement's query.
pub(crate) enum Input {
    Few(Option<Batch>),
    Stream(Box<RowStream>),
}

impl Input {
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        match self {
            Self::Few(batch) => Ok(batch.take().filter(|batch| !batch.is_empty())),
            Self::Stream(rows) => rows.next().await,
        }
    }
}

impl Run {
    pub fn new(session: Arc<Session>, context: TaskContext, statement: Statement, parameters: Vec<Value>) -> Self {
        let (configuration, started) = (lock(&session.configuration).clone(), context.clock.now());
        let usage = Usage::default();
        Self {
            session,
            context,
            configuration,
            usage,
            statement,
            parameters,
            host: None,
            copied_rows: 0,
            started,
            view: None,
            has_sent_rows: false,
        }
    }

    pub async fn read(mut self, catalog: Catalog, output: Arc<Output>) -> Result<Summary> {
        loop {
            let outcome = self.query(&catalog, &output).await;
            if !self.tries_again(&outcome)? {
                let copied = self.copied_rows;
                return self.finish(outcome.map(|rows| (rows, copied)));
            }
        }
    }

    /// A write is bound once it has the lock, so that it sees all writes before it.
    pub async fn write(mut self, destination: Destination, ticket: Ticket, output: Arc<Output>) -> Result<Summary> {
        let outcome = match self.statement.shape.clone().parsed.control() {
            Some(control) => {
                let (task, settings) = ((&self.context, &*output), &self.configuration.settings);
                Box::pin(self.session.control(control, (destination, ticket), task, settings)).await.map(|()| 0)
            }
            None => self.commit(&destination, ticket, &output).await,
        };
        if outcome.is_err() {
            // An error may speak of rows that are not durable yet.
            drop(self.session.database.journal().settled());
        }
        self.finish(outcome.map(|rows| (rows, rows)))
    }

    async fn commit(&mut self, destination: &Destination, ticket: Ticket, output: &Output) -> Result<u64> {
        let mut writer = destination.turn(ticket, &*self.context.clock, &self.configuration.settings).await?;
        let Changed { rows, returned, loaded } = loop {
            let outcome = self.change(&mut writer.catalog).await;
            if !self.tries_again(&outcome)? {
                break outcome?;
            }
            writer.restart();
        };
        self.session.database.commit(writer, &self.context, output).await?;
        if let Some(returned) = returned {
            output.describe(returned.fields);
            output.note_engine(Engine::of(self.usage));
            for batch in returned.batches {
                output.send(batch).await;
            }
        }
        match loaded {
            Some(loaded) => Box::pin(self.load_copy(loaded, destination)).await?,
            None if destination.is_transaction() => {}
            None => self.session.database.follow_write(rows).await?,
        }
        Ok(rows)
    }

    /// A lifted literal that does not convert has no position to report, so the text as written is run to find it.
    fn tries_again<T>(&mut self, outcome: &Result<T>) -> Result<bool> {
        let is_about_a_value = |code| matches!(code, ErrorCode::Conversion | ErrorCode::Overflow);
        Ok(outcome.as_ref().is_err_and(|error| is_about_a_value(error.code))
            && !self.has_sent_rows
            && self.restore_literals()?)
    }

    pub fn restore_literals(&mut self) -> Result<bool> {
        let Some(lifted) = self.statement.lifted.clone() else { return Ok(false) };
        self.statement = self.session.database.planner().as_written(&lifted.text)?;
        Ok(true)
    }

    /// `outcome` has the rows that were given or written, and those that were written.
    fn finish(self, outcome: Result<(u64, u64)>) -> Result<Summary> {
        let engine = Engine::of(self.usage);
        let entry = system::Entry {
            statement: self.statement.shape.parsed.without_files().map_or(self.statement, Statement::new),
            usage: self.usage,
            elapsed: self.context.clock.now().saturating_sub(self.started),
            outcome: outcome.as_ref().map(|(rows, _)| *rows).map_err(|error| error.code),
        };
        self.session.database.history().record(entry);
        outcome.map(|(_, affected_rows)| Summary { affected_rows, engine, load: None })
    }

    /// Like [`Run::prepare_on_pivots`], and computes the views that the statement reads, if they hold no rows.
    pub async fn prepare_on_data(&mut self, catalog: &Catalog) -> Result<Prepared> {
        let mut prepared = self.prepare_on_pivots(catalog).await?;
        if prepared.planned.reads_rerun_views {
            self.compute_views(&mut prepared, catalog).await?;
        }
        Ok(prepared)
    }

    /// Like [`Run::prepare`], also for a statement whose columns depend on the data.
    pub async fn prepare_on_pivots(&mut self, catalog: &Catalog) -> Result<Prepared> {
        if self.statement.shape.parsed.may_pivot() {
            Box::pin(self.find_pivot_values(catalog)).await?;
        }
        self.prepare_with_files(catalog).await
    }

    pub fn prepare(&mut self, catalog: &Catalog) -> Result<Prepared> {
        let mut with_system_tables = None;
        let (planned, mut parameters) = loop {
            let lifted = self.statement.lifted.as_ref();
            let parameters = lifted.map_or(&self.parameters, |lifted| &lifted.literals);
            let (snapshot, settings) = (with_system_tables.as_ref().unwrap_or(catalog), &self.configuration.settings);
            match (self.statement.plan(parameters, settings, snapshot, &self.context.budget), lifted) {
                (Ok(Some(planned)), _) if matches!(planned.statement.action, Action::Open(..)) => {
                    break (planned, parameters.clone());
                }
                (Ok(Some(planned)), None) => break (planned, std::mem::take(&mut self.parameters)),
                (Ok(Some(planned)), _) if self.parameters.is_empty() => break (planned, parameters.clone()),
                (Err(error), None) if with_system_tables.is_none() && system::is_wanted_by(&error) => {
                    with_system_tables = Some(system::add_tables(catalog, &self.session.database, settings)?);
                }
                (Err(error), None) => return Err(error),
                _ => drop(self.restore_literals()?),
            }
        };
        for (value, data_type) in parameters.iter_mut().zip(&planned.statement.parameter_types) {
            *value = cast_parameter(&planned.statement.settings.time_zone, value, data_type)?;
        }
        let now = self.context.clock.unix_micros();
        let random = self.session.database.next_seed().into();
        let budget = self.context_for(&planned).budget;
        let zone = planned.statement.settings.time_zone.clone();
        let statement = Arc::new(StatementContext { parameters, budget, now, random, zone });
        Ok(Prepared { planned, statement, with_system_tables, behind_views: Reads::default() })
    }

    /// Queries, but neither lookups nor writes, are held to the limits on analytics.
    fn context_for(&self, planned: &Planned) -> TaskContext {
        let mut context = self.context.clone();
        if planned.shortcut.is_none() && !self.statement.writes() {
            let settings = &planned.statement.settings;
            context.pool = Capped::at(context.pool, settings.analytics_threads);
            context.budget = match (settings.analytics_memory_limit, &self.configuration.analytics_memory) {
                (0, _) => context.budget,
                (limit, Some(shared)) if shared.limit() == limit => shared.clone(),
                (limit, _) => context.budget.share(limit, "analytics_memory_limit"),
            };
        }
        context
    }

    pub async fn input(&mut self, prepared: &Prepared, query: &Query, catalog: &Catalog) -> Result<Input> {
        let catalog = prepared.with_system_tables.as_ref().unwrap_or(catalog);
        let is_forced =
            prepared.planned.statement.settings.routing.offload == Offload::Forced && !self.statement.writes();
        match &prepared.planned.shortcut {
            Some(shortcut) if !is_forced || shortcut.table().is_none() => {
                let table = shortcut.table().and_then(|id| catalog.table_by_id(id));
                table.into_iter().for_each(|table| self.usage.add(table.schema.store));
                Ok(Input::Few(Some(shortcut.run(catalog, &prepared.statement)?)))
            }
            _ => {
                let plan = self.routed(prepared, &query.plan, catalog).await?;
                Ok(Input::Stream(Box::new(Box::pin(self.execute(prepared, &plan, catalog, None)).await?)))
            }
        }
    }

    async fn routed<'a>(&mut self, prepared: &Prepared, plan: &'a Plan, catalog: &Catalog) -> Result<Cow<'a, Plan>> {
        if prepared.reads_cluster(plan) {
            self.route(prepared, plan, catalog).await.map(Cow::Owned)
        } else {
            Ok(Cow::Borrowed(plan))
        }
    }

    pub async fn execute(
        &mut self,
        prepared: &Prepared,
        plan: &Plan,
        catalog: &Catalog,
        profiler: Option<Arc<Profiler>>,
    ) -> Result<RowStream> {
        let Prepared { planned, statement, .. } = prepared;
        let mut routing = planned.statement.settings.routing;
        if routing.offload == Offload::Forced && self.statement.writes() {
            routing.offload = Offload::On;
        }
        let task = self.context_for(planned);
        let mut router = Router::new(routing, TaskContext { budget: self.context.budget.clone(), ..task.clone() });
        let is_remote = prepared.reads_cluster(plan);
        router.remote = is_remote.then(|| self.remote_runner());
        let router = Arc::new(router);
        let environment = Environment {
            task,
            catalog: catalog.clone(),
            statement: statement.clone(),
            router: router.clone(),
            profiler,
        };
        let rows = basalt_exec::execute(plan, environment).await;
        let (before, usage) = (self.usage, router.usage());
        self.usage = match is_remote {
            true => Usage {
                remote: true,
                rows: before.rows || usage.rows,
                columns: before.columns || usage.columns,
                ..usage
            },
            false => usage,
        };
        rows
    }

    /// Gives the number of rows.
    async fn query(&mut self, catalog: &Catalog, output: &Output) -> Result<u64> {
        let prepared = self.prepare_on_data(catalog).await?;
        let mut input = match &prepared.planned.statement.action {
            Action::Query(query) => {
                output.describe(query.fields.clone());
                self.input(&prepared, query, catalog).await?
            }
            Action::Explain { analyze, query } => {
                output.describe(Arc::new([Field { name: "plan".into(), data_type: DataType::Varchar }]));
                let catalog = prepared.with_system_tables.as_ref().unwrap_or(catalog);
                let text = Box::pin(self.explain(&prepared, query, *analyze, catalog)).await?;
                Input::Few(Some(Batch::new([Vector::from_values(&[text.into()], &DataType::Varchar)], 1)))
            }
            Action::CopyTo(query, file) => return Box::pin(self.copy_to(&prepared, query, file, catalog)).await,
            Action::Set(settings) => {
                self.session.configure(settings);
                Input::Few(None)
            }
            Action::Attach { name, options } => {
                Box::pin(self.attach(name, Some(options))).await.map(|()| Input::Few(None))?
            }
            Action::Detach(name) => Box::pin(self.attach(name, None)).await.map(|()| Input::Few(None))?,
            _ => unreachable!("any other statement says that it writes"),
        };
        if let Input::Stream(rows) = &input {
            output.expect_rows(rows.expected_rows);
        }
        output.note_engine(Engine::of(self.usage));
        let mut rows = 0;
        while let Some(batch) = input.next().await? {
            (rows, self.has_sent_rows) = (rows + batch.len() as u64, true);
            output.send(batch).await;
        }
        Ok(rows)
    }

    async fn explain(
        &mut self,
        prepared: &Prepared,
        query: &Query,
        analyze: bool,
        catalog: &Catalog,
    ) -> Result<String> {
        let routed = &*self.routed(prepared, &query.plan, catalog).await?;
        if !analyze {
            let routing = prepared.planned.statement.settings.routing;
            let routes = expected_routes(routed, catalog, &prepared.statement, routing)?;
            let plan = basalt_plan::explain_with_notes(routed, &query.ids, catalog, &routes);
            return Ok(match basalt_stream::rerun_reason(&query.plan, catalog) {
                Some(reason) => format!("{}\nLive: not incremental, rerun because {reason}", plan.trim_end()),
                None => plan,
            });
        }
        let started = self.context.clock.now();
        let profiler = Arc::new(Profiler::new(routed));
        let mut rows = self.execute(prepared, routed, catalog, Some(profiler.clone())).await?;
        while rows.next().await?.is_some() {
            pause().await;
        }
        drop(rows);
        let milliseconds = self.context.clock.now().saturating_sub(started).as_secs_f64() * 1e3;
        let plan = basalt_plan::explain(routed, &query.ids, catalog, Some(&profiler.finish()));
        let threads = self.context_for(&prepared.planned).threads();
        Ok(format!("{}\nTotal: {milliseconds:.2} ms, threads: {threads}", plan.trim_end()))
    }
}
