//! A query that reads committed streams at its own pace. Writers leave in them what it has yet to read.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use basalt_plan::Query;
use basalt_storage::{Catalog, Table, TableId};
use basalt_stream::{Feed, Needs, Positions};
use basalt_types::task::lock;
use basalt_types::{Result, Value, bail, inserted};

use super::plan::state_limit;
use crate::run::{Prepared, Run};

/// What writers know of such a query.
pub(super) struct Reader {
    unread: Mutex<Positions>,
    needs: Vec<Needs>,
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
            self.needs.iter().for_each(|needs| needs.restrict(stream.id, before_id, before_times));
        }
    }
}

/// The query's own side.
pub(super) struct Following {
    pub run: Run,
    parameters: Vec<Value>,
    pub query: Query,
    schema_version: u64,
    reader: Option<Arc<Reader>>,
    /// The versions of its streams that it has read.
    pub seen: Vec<Arc<Table>>,
}

fn plan(run: &mut Run, parameters: &[Value], catalog: &Catalog) -> Result<Option<(Prepared, Query)>> {
    run.parameters = parameters.to_vec();
    let prepared = run.prepare(catalog)?;
    Ok(run.over_streams(&prepared, parameters, catalog)?.map(|query| (prepared, query)))
}

fn positions(streams: &[Arc<Table>]) -> Positions {
    inserted(streams.iter().map(|stream| (stream.id, stream.next_row_id())))
}

impl Following {
    /// `None` if the query reads no stream.
    pub fn plan(mut run: Run, catalog: &Catalog) -> Result<Option<(Self, Prepared)>> {
        run.restore_literals()?;
        let parameters = run.parameters.clone();
        let Some((prepared, query)) = plan(&mut run, &parameters, catalog)? else { return Ok(None) };
        let (schema_version, seen) = (catalog.schema_version(), Vec::new());
        Ok(Some((Self { run, parameters, query, schema_version, reader: None, seen }, prepared)))
    }

    /// Where a feed that is made now begins. A table with a watermark is read from its start.
    pub fn first(catalog: &Catalog) -> Positions {
        positions(&Vec::from_iter(catalog.tables().filter(|table| table.schema.forgets()).cloned()))
    }

    /// Has the streams keep their rows for these feeds, from this snapshot on.
    pub fn begin(&mut self, feeds: &[&Feed], catalog: &Catalog) -> Result<()> {
        let Run { session, configuration, context, .. } = &self.run;
        if session.database.is_replica() {
            bail!(ReadOnly, "A replica is not sent the rows of streams. Use db.live on a materialized view");
        }
        self.seen = feeds.iter().flat_map(|feed| feed.versions(catalog)).collect();
        let reader = Arc::new(Reader {
            unread: Mutex::new(positions(&self.seen)),
            needs: feeds.iter().map(|feed| feed.needs()).collect(),
            limit: state_limit(&configuration.settings, &context.budget),
            has_lost_rows: false.into(),
        });
        lock(&session.database.streams().readers).push(Arc::downgrade(&reader));
        self.reader = Some(reader);
        Ok(())
    }

    pub fn has_news(&self, catalog: &Catalog) -> bool {
        let progress = |stream: &Arc<Table>| (stream.next_row_id(), stream.progress.watermark);
        catalog.schema_version() != self.schema_version
            || self.seen.iter().any(|seen| catalog.table_by_id(seen.id).map(progress) != Some(progress(seen)))
    }

    /// Fails unless the query can go on to this snapshot and miss no row.
    pub fn check(&mut self, catalog: &Catalog) -> Result<()> {
        if let Some(reader) = self.reader.as_ref().filter(|reader| reader.has_lost_rows.load(Relaxed)) {
            bail!(
                OutOfMemory,
                "The subscription has ended, because its unread rows passed {} bytes. Read it sooner, or raise state_limit",
                reader.limit
            );
        }
        if std::mem::replace(&mut self.schema_version, catalog.schema_version()) != self.schema_version
            && plan(&mut self.run, &self.parameters, catalog)?.is_none_or(|(_, query)| query.plan != self.query.plan)
        {
            bail!(InvalidQuery, "The subscription has ended, because what it reads was altered. Subscribe again");
        }
        Ok(())
    }

    pub fn note_read(&mut self, catalog: &Catalog) {
        let Some(reader) = &self.reader else { return };
        self.seen = reader.streams().into_iter().filter_map(|id| catalog.table_by_id(id).cloned()).collect();
        *lock(&reader.unread) = positions(&self.seen);
    }
}
