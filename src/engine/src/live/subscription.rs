//! A query whose owner is told each time that its result has changed.

use std::sync::Arc;
use std::time::Duration;

use basalt_exec::Usage;
use basalt_formats::Host;
use basalt_plan::logical::Node;
use basalt_storage::Catalog;
use basalt_stream::{Changes, Delta, OrderColumn, Snapshot, Update};
use basalt_types::task::{Job, JobState, lock, pause, work};
use basalt_types::{DataType, Field, Ints, Result, TaskContext, Value, bail};

use super::Reads;
use super::query::Standing;
use crate::run::Run;
use crate::session::{Configuration, Session};
use crate::streams::Watched;
use crate::task::without_panic;
use crate::{Connection, Engine, Statement};

/// The outcome of one [`Live::step`].
#[derive(Debug)]
pub enum LiveStep {
    /// The slice ended. Step again.
    Working,
    /// The query needs bytes of a file from the host. Step again once they have come.
    Waiting,
    /// The last update is still the result.
    Current,
    Changed(Update),
}

/// A subscription. It works only while it is stepped, and then goes straight to the last commit, so one that is left
/// alone holds no queue. Dropping it ends it.
pub struct Live {
    /// It is lent to the job while there is one. Neither is there after an error.
    watcher: Option<Box<Watcher>>,
    job: Option<Job<(Box<Watcher>, Option<Update>)>>,
}

struct Watcher {
    session: Arc<Session>,
    /// As it was when the subscription was made.
    configuration: Configuration,
    context: TaskContext,
    host: Arc<dyn Host>,
    statement: Statement,
    parameters: Vec<Value>,
    refresh: Duration,
    standing: Option<Standing>,
    /// Present if the query reads a stream.
    streams: Option<Watched>,
    /// What the last result was computed from, and when.
    reads: Option<(Reads, Duration)>,
    shown: Option<(Arc<[Field]>, Snapshot)>,
    usage: Usage,
}

impl Connection {
    /// Subscribes to a query's committed result. One that reads the clock is also run again every `refresh`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use basalt::LiveStep;
    /// # let connection = basalt::Database::open(Default::default()).connect();
    ///
    /// connection.execute_script("CREATE TABLE t (v INT); INSERT INTO t VALUES (1)")?;
    /// let mut live = connection.live("SELECT sum(v) FROM t", Vec::new(), Duration::from_secs(1))?;
    /// assert!(matches!(live.step(Duration::MAX)?, LiveStep::Changed(_)));
    /// connection.execute_script("INSERT INTO t VALUES (0)")?;
    /// assert!(matches!(live.step(Duration::MAX)?, LiveStep::Current));
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn live(&self, sql: &str, parameters: Vec<Value>, refresh: Duration) -> Result<Live> {
        self.live_on(self.database().host(), sql, parameters, refresh)
    }

    pub(crate) fn live_on(
        &self,
        host: Arc<dyn Host>,
        sql: &str,
        parameters: Vec<Value>,
        refresh: Duration,
    ) -> Result<Live> {
        let watcher = Watcher {
            host,
            session: self.session.clone(),
            configuration: lock(&self.session.configuration).clone(),
            context: self.database().task_context(),
            statement: without_panic(|| self.database().planner().as_written(sql))?,
            parameters,
            refresh,
            standing: None,
            streams: None,
            reads: None,
            shown: None,
            usage: Usage::default(),
        };
        Ok(Live { watcher: Some(Box::new(watcher)), job: None })
    }
}

impl Live {
    /// How long until a step has work to do, if it will have any without another commit.
    pub fn due_in(&self) -> Option<Duration> {
        self.watcher.as_ref().map_or(Some(Duration::ZERO), |watcher| watcher.due_in())
    }

    /// Works for about `slice`. The first update has the whole result. After an error the subscription has ended.
    pub fn step(&mut self, slice: Duration) -> Result<LiveStep> {
        if let Some(mut watcher) = self.watcher.take_if(|watcher| watcher.due_in() == Some(Duration::ZERO)) {
            let clock = watcher.context.clock.clone();
            self.job =
                Some(Job::new(clock, work(async move { watcher.catch_up().await.map(|update| (watcher, update)) })));
        }
        let mut job = match self.job.take() {
            Some(job) => job,
            None if self.watcher.is_some() => return Ok(LiveStep::Current),
            None => bail!(InvalidArgument, "this subscription has ended and cannot be stepped"),
        };
        let (watcher, update) = match without_panic(|| job.step(slice))? {
            JobState::Done(outcome) => outcome,
            state => {
                self.job = Some(job);
                return Ok(if matches!(state, JobState::Waiting) { LiveStep::Waiting } else { LiveStep::Working });
            }
        };
        self.watcher = Some(watcher);
        Ok(update.map_or(LiveStep::Current, LiveStep::Changed))
    }

    /// The columns of the update that the last step gave.
    pub fn fields(&self) -> &[Field] {
        self.watcher.as_ref().and_then(|watcher| watcher.shown.as_ref()).map_or(&[], |(fields, _)| fields)
    }

    /// Whether the last step took time in proportion to the change, and did not run the query again.
    pub fn is_incremental(&self) -> bool {
        self.watcher.as_ref().is_some_and(|watcher| watcher.is_incremental())
    }

    pub fn engine(&self) -> Engine {
        self.watcher.as_ref().map_or_else(Engine::default, |watcher| Engine::of(watcher.usage))
    }
}

impl Watcher {
    fn is_incremental(&self) -> bool {
        self.standing.as_ref().is_some_and(|standing| standing.rerun_reason.is_none())
    }

    fn due_in(&self) -> Option<Duration> {
        let committed = self.session.committed();
        let current = if let Some(streams) = &self.streams { streams.current(committed) } else { Some(committed) };
        match &self.reads {
            Some((reads, at)) if current.is_some_and(|catalog| reads.are_those_of(&catalog)) => {
                reads.ages.then(|| at.saturating_add(self.refresh).saturating_sub(self.context.clock.now()))
            }
            _ => Some(Duration::ZERO),
        }
    }

    fn run(&self) -> Run {
        let mut run =
            Run::new(self.session.clone(), self.context.clone(), self.statement.clone(), self.parameters.clone());
        (run.configuration, run.host) = (self.configuration.clone(), Some(self.host.clone()));
        run
    }

    async fn catch_up(&mut self) -> Result<Option<Update>> {
        let mut catalog = self.session.committed();
        if self.standing.is_none() {
            self.streams = Watched::open(self.run(), &catalog)?;
        }
        if let Some(streams) = &mut self.streams {
            catalog = Box::pin(streams.advance(catalog)).await?;
        }
        if !self.standing.as_ref().is_some_and(|standing| standing.is_planned_for(&catalog)) {
            let planned = Box::pin(Standing::new(self.run(), &catalog)).await?;
            match &mut self.standing {
                Some(standing) => _ = standing.replace(planned),
                None => self.standing = Some(planned),
            }
        }
        if !self.is_incremental() {
            return Box::pin(self.rerun(&catalog)).await;
        }
        let standing = self.standing.as_mut().expect("it has just been planned");
        if let (Some(dataflow), Some((_, snapshot)), Some((reads, _))) =
            (standing.dataflow(), &mut self.shown, &mut self.reads)
        {
            let mut changes = Changes::new(snapshot.types(), &dataflow.layout().order, &self.context);
            let retired = reads.tables();
            if standing.advance(&catalog, &mut |delta| changes.add(delta)).await {
                reads.move_to(&catalog);
                return Ok(snapshot.change(changes).await?.map(|update| update.holding(retired)));
            }
        }
        Box::pin(self.start(&catalog)).await
    }

    async fn start(&mut self, catalog: &Catalog) -> Result<Option<Update>> {
        let standing = self.standing.as_mut().expect("it has just been planned");
        let query = standing.query().clone();
        let whole = loop {
            let dataflow = standing.compile(true, &self.context)?;
            let mut whole = Changes::new(&types_of(&query.fields), &dataflow.layout().order, &self.context);
            if standing.start(dataflow, catalog, &mut |delta| whole.add(delta)).await? {
                break whole;
            }
        };
        self.usage = Usage::default();
        standing.tables(catalog).for_each(|table| self.usage.add(table.schema.store));
        self.show(&query, Reads::of(&query.plan, catalog), whole).await
    }

    async fn rerun(&mut self, catalog: &Catalog) -> Result<Option<Update>> {
        let mut run = self.run();
        let mut prepared = run.prepare_on_data(catalog).await?;
        run.read_parts(&mut prepared, &self.parameters, catalog)?;
        let query = prepared.query()?;
        let by_place = OrderColumn::ascending(DataType::BigInt);
        let (mut whole, mut count) = (Changes::new(&types_of(&query.fields), &[by_place], &self.context), 0);
        let mut input = run.input(&prepared, query, catalog).await?;
        while let Some(mut rows) = input.next().await? {
            rows.push(Ints::sequence(count, rows.len()).into());
            count += rows.len() as i64;
            whole.add(Delta::uniform(rows, 1))?;
            pause().await;
        }
        self.usage = run.usage;
        let mut reads = Reads::of(&query.plan, catalog);
        reads.include(&prepared.behind_views);
        self.show(query, reads, whole).await
    }

    async fn show(&mut self, query: &basalt_plan::Query, reads: Reads, whole: Changes) -> Result<Option<Update>> {
        self.shown.take_if(|(fields, _)| *fields != query.fields);
        let new = || (query.fields.clone(), Snapshot::new(types_of(&query.fields), &self.context));
        let is_sorted = query.plan.walk().any(|plan| matches!(plan.node, Node::Sort(_)));
        let update = self.shown.get_or_insert_with(new).1.replace(whole, is_sorted).await?;
        self.reads = Some((reads, self.context.clock.now()));
        Ok(update)
    }
}

fn types_of(fields: &[Field]) -> Vec<DataType> {
    fields.iter().map(|field| field.data_type.clone()).collect()
}
