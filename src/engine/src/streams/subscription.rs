//! Gives the new rows of a query over streams, commit after commit.
//!
//! A subscription reads committed snapshots at its own pace. Writers leave in the streams what it has yet to read.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use basalt_plan::Query;
use basalt_storage::{Catalog, Table, TableId};
use basalt_stream::{Feed, Needs, Positions};
use basalt_types::task::{lock, wait_for, work};
use basalt_types::{Result, Value, bail};

use crate::run::{Prepared, Run};
use crate::task::{Output, without_panic};
use crate::{Connection, Statement, Summary, Task};

/// What writers know of a subscription.
pub(super) struct Reader {
    unread: Mutex<Positions>,
    needs: Needs,
    /// The most bytes of a stream that are kept for it to read.
    limit: u64,
    has_lost_rows: AtomicBool,
}

impl Reader {
    pub fn streams(&self) -> Vec<TableId> {
        lock(&self.unread).keys().copied().collect()
    }

    /// Like [`Needs::restrict`]. The rows from `first_new` on have only just come, and do not count against it.
    pub fn restrict(&self, stream: &Table, first_new: u64, before_id: &mut u64, before_times: &mut Vec<(usize, i64)>) {
        let Some(unread) = lock(&self.unread).get(&stream.id).copied() else { return };
        let behind = first_new.saturating_sub(unread).min(stream.rows());
        if stream.data_bytes() as f64 * behind as f64 / stream.rows() as f64 > self.limit as f64 {
            self.has_lost_rows.store(true, Relaxed);
        }
        if !self.has_lost_rows.load(Relaxed) {
            *before_id = unread.min(*before_id);
            self.needs.restrict(stream.id, before_id, before_times);
        }
    }
}

struct Subscription {
    run: Run,
    parameters: Vec<Value>,
    query: Query,
    schema_version: u64,
    feed: Feed,
    reader: Arc<Reader>,
    /// The versions of its streams that it has read.
    seen: Vec<Arc<Table>>,
}

impl Connection {
    /// Starts a task that gives the rows of a query over streams as they are committed, from now on. It is
    /// [`Waiting`](crate::Step::Waiting) between commits, and ends only with an error or when it is dropped.
    pub fn subscribe(&self, statement: &Statement, parameters: Vec<Value>) -> Task {
        let (context, output) = (self.database().task_context(), Arc::<Output>::default());
        let run = Run::new(self.session.clone(), context.clone(), statement.clone(), Vec::new());
        let (opened, sent) = (without_panic(|| Subscription::open(run, parameters)), output.clone());
        Task::new(&context, output, work(async move { opened?.deliver(&sent).await }))
    }
}

fn plan(run: &mut Run, parameters: &[Value], catalog: &Catalog) -> Result<(Prepared, Query)> {
    run.parameters = parameters.to_vec();
    let prepared = run.prepare(catalog)?;
    match run.over_streams(&prepared, parameters, catalog)? {
        Some(query) => Ok((prepared, query)),
        None => bail!(InvalidQuery, "Only a query that reads a stream can be subscribed to. For tables, use db.live"),
    }
}

fn positions(streams: &[Arc<Table>]) -> Positions {
    streams.iter().map(|stream| (stream.id, stream.next_row_id())).collect()
}

impl Subscription {
    fn open(mut run: Run, parameters: Vec<Value>) -> Result<Self> {
        run.restore_literals()?;
        let catalog = run.session.committed();
        let (prepared, query) = plan(&mut run, &parameters, &catalog)?;
        let setup = run.limited_setup(&prepared);
        let limit = setup.context.budget.limit();
        let first = positions(&Vec::from_iter(catalog.tables().filter(|table| table.schema.forgets()).cloned()));
        let feed = Feed::new(&query.plan, &first, &catalog, setup)?;
        let seen = feed.versions(&catalog);
        let (unread, needs) = (Mutex::new(positions(&seen)), feed.needs());
        let reader = Arc::new(Reader { unread, needs, limit, has_lost_rows: false.into() });
        lock(&run.session.database.streams().readers).push(Arc::downgrade(&reader));
        Ok(Self { run, parameters, query, schema_version: catalog.schema_version(), feed, reader, seen })
    }

    async fn deliver(mut self, output: &Output) -> Result<Summary> {
        output.describe(self.query.fields.clone());
        loop {
            let Self { run, feed, seen, schema_version, .. } = &mut self;
            let catalog = wait_for(move || {
                let catalog = run.session.committed();
                (catalog.schema_version() != *schema_version || feed.has_news(seen, &catalog)).then_some(catalog)
            })
            .await;
            if self.reader.has_lost_rows.load(Relaxed) {
                bail!(
                    OutOfMemory,
                    "The subscription has ended, because its unread rows passed {} bytes. Read it sooner, or raise state_limit",
                    self.reader.limit
                );
            }
            if std::mem::replace(&mut self.schema_version, catalog.schema_version()) != self.schema_version {
                let (_, query) = plan(&mut self.run, &self.parameters, &catalog)?;
                if query.plan != self.query.plan {
                    bail!(
                        InvalidQuery,
                        "The subscription has ended, because what it reads was altered. Subscribe again"
                    );
                }
            }
            let mut rows = self.feed.rows(&self.seen, &catalog);
            while let Some(delta) = rows.next().await? {
                output.send(delta.rows).await;
            }
            drop(rows);
            self.seen = self.feed.versions(&catalog);
            *lock(&self.reader.unread) = positions(&self.seen);
        }
    }
}
