//! What each statement sets off in streams: late rows are taken out, views are fed, and rows that nobody needs go.
//!
//! All of that is written to the statement's own catalog, so it is committed, rolled back and stored with it.

mod idle;
mod plan;
mod reader;
mod retention;
mod subscription;
mod system;
mod view;
mod watched;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use basalt_storage::{Catalog, Owner, Table, TableId};
use basalt_stream::{Needs, Reports, admit};
use basalt_types::task::lock;
use basalt_types::{Result, TaskContext};

use crate::Database;
use idle::Idle;
pub(crate) use plan::is_kept_by_streams;
use reader::Reader;
pub(crate) use system::tables as system_tables;
use view::FedView;
pub(crate) use watched::Watched;

#[derive(Default)]
pub(crate) struct Streams {
    /// With the version of the schema that they are planned for. A writer takes them out while it works.
    views: Mutex<(u64, BTreeMap<TableId, FedView>)>,
    readers: Mutex<Vec<Weak<Reader>>>,
    pub idle: Idle,
    pub reports: Reports,
}

fn streams_of(catalog: &Catalog) -> impl Iterator<Item = &Arc<Table>> {
    catalog.tables().filter(|table| table.schema.stream.is_some())
}

fn first_new_row(before: &Catalog, stream: TableId) -> u64 {
    before.table_by_id(stream).map_or(0, |stream| stream.next_row_id())
}

/// Gives the views back when the writer is done, has failed or is cancelled. A feed knows if it was left half way.
struct Lent<'a> {
    streams: &'a Streams,
    version: u64,
    views: BTreeMap<TableId, FedView>,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        *lock(&self.streams.views) = (self.version, std::mem::take(&mut self.views));
    }
}

impl Database {
    pub(crate) async fn follow_streams(
        &self,
        before: &Catalog,
        after: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let is_written = |stream: &&Arc<Table>| stream.next_row_id() != first_new_row(before, stream.id);
        let written = Vec::from_iter(streams_of(after).filter(is_written).map(|stream| stream.id));
        let is_redefined = before.schema_version() != after.schema_version();
        if written.is_empty() && !is_redefined && !self.streams().idle.is_due(&*context.clock) {
            return Ok(());
        }
        let (before, mut shared) = (before.clone().seen_by(Owner::default()), after.clone().seen_by(Owner::default()));
        let context = TaskContext { progress: Arc::default(), ..context.clone() };
        Box::pin(self.feed_views(&written, &before, &mut shared, &context)).await?;
        *after = shared.seen_by(after.viewer());
        Ok(())
    }

    async fn feed_views(
        &self,
        written: &[TableId],
        before: &Catalog,
        after: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let streams = self.streams();
        for &id in written {
            admit(after.table_mut(id)?, first_new_row(before, id), context).await?;
        }
        let (version, views) = std::mem::take(&mut *lock(&streams.views));
        let mut lent = Lent { streams, version, views };
        if lent.version != after.schema_version() {
            lent.version = 0;
            self.plan_fed_views(&mut lent.views, after, context).await?;
            lent.version = after.schema_version();
        }
        lock(&streams.readers).retain(|reader| reader.strong_count() > 0);
        let readers = Vec::from_iter(lock(&streams.readers).iter().filter_map(Weak::upgrade));

        let of_views = lent.views.values().map(|view| Vec::from_iter(view.streams()));
        let queries = Vec::from_iter(of_views.chain(readers.iter().map(|reader| reader.streams())));
        streams.idle.move_watermarks(written, &queries, after, &*context.clock)?;

        let mut stopped = Vec::new();
        for (&id, view) in &mut lent.views {
            stopped.extend(view.advance(id, before, after, context).await?.map(|error| (id, error)));
        }
        for (id, error) in stopped {
            lent.views.remove(&id);
            lent.version = 0;
            self.stop_view(id, &error, after, context)?;
        }
        let needs = Vec::from_iter(lent.views.values().flat_map(FedView::needs));
        forget(&needs, &readers, before, after, context).await
    }
}

async fn forget(
    needs: &[Needs],
    readers: &[Arc<Reader>],
    before: &Catalog,
    after: &mut Catalog,
    context: &TaskContext,
) -> Result<()> {
    for stream in
        Vec::from_iter(streams_of(after).filter(|stream| stream.schema.forgets() && stream.rows() > 0).cloned())
    {
        let (mut before_id, mut before_times) = (u64::MAX, Vec::new());
        needs.iter().for_each(|needs| needs.restrict(stream.id, &mut before_id, &mut before_times));
        for reader in readers {
            reader.restrict(&stream, first_new_row(before, stream.id), &mut before_id, &mut before_times);
        }
        let mut rest = Table::clone(&stream);
        rest.forget_packs(before_id, &before_times, context).await?;
        if rest.rows() < stream.rows() {
            after.replace_table(rest)?;
        }
    }
    Ok(())
}
