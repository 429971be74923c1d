//! Keeps column copies close to their rows between queries, so that a query finds little left to apply, and the old
//! versions of rows that a copy holds on to are freed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_storage::{ChangeRecord, CopyPolicy, Table};
use basalt_types::task::{lock, work};
use basalt_types::{Clock, ErrorCode, Result};

use crate::{Database, Summary, Task};

const DELAY: Duration = Duration::from_millis(200);

pub(crate) struct Upkeep {
    clock: Arc<dyn Clock>,
    full_at: u64,
    due: Mutex<Option<Duration>>,
}

/// How many changes the table's copy lacks, if it has a copy or should have one.
fn pending(table: &Table) -> Option<u64> {
    let is_expected = || table.schema.copy_policy == CopyPolicy::Loaded || table.is_copy_being_made();
    table.latest_copy().map(|copy| copy.pending(table)).or_else(|| is_expected().then_some(1)).filter(|rows| *rows > 0)
}

impl Upkeep {
    pub fn new(clock: Arc<dyn Clock>, full_at: u64) -> Self {
        Self { clock, full_at, due: Mutex::default() }
    }

    pub fn note(&self, commit: ChangeRecord) {
        if let Some(rows) = commit.tables().filter_map(|change| pending(change.after?)).max() {
            let mut due = lock(&self.due);
            *due = Some(if rows >= self.full_at {
                Duration::ZERO
            } else {
                due.unwrap_or_else(|| self.clock.now() + DELAY)
            });
        }
    }
}

impl Database {
    /// How long until [`Database::upkeep`] has work to do, if it will have any without another write.
    pub fn upkeep_due_in(&self) -> Option<Duration> {
        self.disk_due_in().into_iter().chain(self.refresh_due_in()).min()
    }

    fn refresh_due_in(&self) -> Option<Duration> {
        let upkeep = self.upkeep_state();
        let dues = [*lock(&upkeep.due), self.streams().idle.due()];
        dues.into_iter().flatten().min().map(|due| due.saturating_sub(upkeep.clock.now()))
    }

    /// A task that makes a checkpoint if one is due, or else applies pending changes to column copies, once 200 ms have
    /// passed since the first or there are many. Queries are right without it. The blocking calls run it by themselves.
    pub fn upkeep(&self) -> Option<Task> {
        if let Some(checkpoint) = self.disk_upkeep() {
            return Some(checkpoint);
        }
        self.refresh_due_in().filter(Duration::is_zero)?;
        let (database, context) = (self.clone(), self.task_context());
        let refresh = work(async move {
            database.follow_idle_streams().await;
            database.refresh_copies().await.map(|()| Summary::default())
        });
        Some(Task::new(&context, Arc::default(), refresh))
    }

    /// A write of many rows applies them to the column copies before it returns, so that the next query is not the one
    /// to pay for it. It holds up nobody meanwhile.
    pub(crate) async fn follow_write(&self, rows: u64) -> Result<()> {
        const SHARE_OF_FULL: u64 = 8;
        let upkeep = self.upkeep_state();
        if rows > (upkeep.full_at / SHARE_OF_FULL).max(1) && lock(&upkeep.due).is_some() {
            Box::pin(self.refresh_copies()).await?;
        }
        Ok(())
    }

    async fn refresh_copies(&self) -> Result<()> {
        lock(&self.upkeep_state().due).take();
        let context = self.task_context();
        for id in Vec::from_iter(self.state().snapshot().tables().map(|table| table.id)) {
            let table = self.state().snapshot().table_by_id(id).cloned();
            let Some(table) = table.filter(|table| pending(table).is_some()) else { continue };
            if table.latest_copy().is_some() || table.schema.copy_policy == CopyPolicy::Loaded {
                match table.column_copy(&[], &context).await {
                    Err(error) if error.code == ErrorCode::OutOfMemory => _ = table.drop_automatic_copy(),
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(())
    }
}
