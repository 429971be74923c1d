//! Lets the watermark of a quiet stream follow those of the streams that it shares a query with.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use basalt_plan::time_unit;
use basalt_storage::{Catalog, Table, TableId};
use basalt_types::task::lock;
use basalt_types::{Clock, DataType, Result, inserted};

use super::streams_of;
use crate::Database;
use crate::task::Output;

/// How soon to look again, if a stream falls idle while a writer has the lock.
const RETRY: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Idle {
    /// For each stream with a timeout, when it is idle unless a row comes.
    deadlines: Mutex<BTreeMap<TableId, Duration>>,
    /// The first of those that has not been acted on.
    due: Mutex<Option<Duration>>,
}

/// A stream's watermark as a value of another type, if the two can be compared.
pub(super) fn watermark_in(stream: &Table, data_type: &DataType) -> Option<i64> {
    let own = &stream.columns[stream.schema.watermark()?.column].data_type;
    let nanos = i128::from(stream.progress.watermark?) * time_unit(own)?;
    i64::try_from(nanos.div_euclid(time_unit(data_type)?)).ok().filter(|_| own.is_integer() == data_type.is_integer())
}

impl Idle {
    pub fn due(&self) -> Option<Duration> {
        *lock(&self.due)
    }

    pub fn is_due(&self, clock: &dyn Clock) -> bool {
        self.due().is_some_and(|due| due <= clock.now())
    }

    pub(super) fn is_idle(&self, stream: TableId, now: Duration) -> bool {
        lock(&self.deadlines).get(&stream).is_some_and(|deadline| *deadline <= now)
    }

    /// `queries` lists the streams of each view and subscription.
    pub(super) fn move_watermarks(
        &self,
        written: &[TableId],
        queries: &[Vec<TableId>],
        catalog: &mut Catalog,
        clock: &dyn Clock,
    ) -> Result<()> {
        let (now, known) = (clock.now(), std::mem::take(&mut *lock(&self.deadlines)));
        let deadlines: BTreeMap<_, _> = inserted(streams_of(catalog).filter_map(|stream| {
            let timeout = Duration::from_millis(stream.schema.stream.as_ref()?.idle_ms?);
            let known = known.get(&stream.id).filter(|_| !written.contains(&stream.id));
            Some((stream.id, known.copied().unwrap_or(now.saturating_add(timeout))))
        }));
        *lock(&self.due) = deadlines.values().copied().filter(|deadline| *deadline > now).min();
        let is_idle =
            |id: &TableId| !written.contains(id) && deadlines.get(id).is_some_and(|deadline| *deadline <= now);
        let seen = catalog.clone();
        for stream in streams_of(&seen).filter(|stream| is_idle(&stream.id)) {
            let Some(watermark) = stream.schema.watermark() else { continue };
            let marks = |idle: bool| {
                let partners = queries.iter().filter(|streams| streams.contains(&stream.id)).flatten();
                let partners = partners.filter(move |id| is_idle(id) == idle).filter_map(|id| seen.table_by_id(*id));
                partners.filter_map(move |partner| watermark_in(partner, &stream.columns[watermark.column].data_type))
            };
            let target = marks(false).min().or_else(|| marks(true).max());
            if target > stream.progress.watermark {
                catalog.table_mut(stream.id)?.progress.watermark = target;
            }
        }
        *lock(&self.deadlines) = deadlines;
        Ok(())
    }
}

impl Database {
    /// Commits what follows from a stream having fallen idle, although nobody writes. If that fails, the next write
    /// tries again and reports it.
    pub(crate) async fn follow_idle_streams(&self) {
        let (idle, context) = (&self.streams().idle, self.task_context());
        if !idle.is_due(&*context.clock) {
            return;
        }
        *lock(&idle.due) = Some(context.clock.now() + RETRY);
        let Some(writer) = self.state().write_if_free() else { return };
        *lock(&idle.due) = Some(Duration::ZERO);
        _ = self.commit(writer, &context, &Output::default()).await;
        lock(&idle.due).take_if(|due| due.is_zero());
    }
}
