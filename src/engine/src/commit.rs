//! The way of a statement's or a load's changes into the state that others see.

use std::sync::atomic::Ordering::Relaxed;

use basalt_storage::{Catalog, ChangeRecord, Encoded, History, Version, encode_commit};
use basalt_types::task::end_slice;
use basalt_types::{ErrorCode, Result, TaskContext};

use crate::Database;
use crate::journal::{Journal, Receipt};
use crate::state::Writer;
use crate::task::Output;

impl Database {
    /// Ends a statement or a load, also one inside a transaction.
    pub(crate) async fn commit(&self, mut writer: Writer, context: &TaskContext, output: &Output) -> Result<()> {
        let before = writer.base();
        self.before_publish(&before, &mut writer.catalog, context).await?;
        // It would keep the blocks of a dropped table from being freed.
        drop(before);
        writer.commit(context, output).await
    }

    /// Adds what follows from a statement's changes. An error fails the statement. Recovery and replicas do not come
    /// here: they are given the outcome.
    async fn before_publish(&self, before: &Catalog, after: &mut Catalog, context: &TaskContext) -> Result<()> {
        self.follow_streams(before, after, context).await?;
        self.maintain_views(before, after, context).await
    }
}

impl Writer {
    /// Returns once the changes are durable and can be seen. The lock is handed on before that.
    pub async fn commit(self, context: &TaskContext, output: &Output) -> Result<()> {
        let state = self.state();
        let (is_replica, is_recorded) = {
            let ledger = state.journal.ledger();
            (ledger.is_replica(), ledger.is_recorded)
        };
        if is_replica {
            return Err(crate::copies::read_only());
        }
        if !is_recorded {
            self.publish(None);
            output.note_commit();
            return Ok(());
        }
        Box::pin(self.commit_recorded(&state.journal, context, output)).await
    }

    async fn commit_recorded(self, journal: &Journal, context: &TaskContext, output: &Output) -> Result<()> {
        let size = |catalog: &Catalog| catalog.tables().map(|table| table.rows() + 1).sum::<u64>();
        let makes_room = journal.was_full.load(Relaxed) && size(&self.catalog) < size(&self.base());
        let outcome = async { journal.acknowledge(self.submit(None, context).await?, output).await }.await;
        match &outcome {
            Err(error) if error.code == ErrorCode::StorageFull => {
                journal.was_full.store(true, Relaxed);
                _ = journal.make_room(context).await;
            }
            // Whoever deletes to make room expects it to be there for the next statement.
            Ok(()) if makes_room => journal.was_full.store(journal.make_room(context).await.is_err(), Relaxed),
            _ => journal.limit_log(context).await,
        }
        outcome
    }

    /// For a state that has no files, such as a transaction's.
    pub fn publish(mut self, history: Option<History>) {
        let (state, catalog) = (self.state(), std::mem::take(&mut self.catalog));
        let ledger = state.journal.ledger();
        let history = history.unwrap_or_else(|| ledger.committed.history.next(ledger.epoch));
        state.journal.publish(ledger, Version { catalog, history });
    }

    /// Makes the commit, under the `history` given or as the next one. Gives a receipt if it has yet to be flushed.
    pub async fn submit(mut self, history: Option<History>, context: &TaskContext) -> Result<Option<Receipt>> {
        let state = self.state();
        let (before, epoch, is_recorded) = {
            let ledger = state.journal.ledger();
            (ledger.head().0.clone(), ledger.epoch, ledger.is_recorded)
        };
        if !is_recorded {
            self.publish(history);
            return Ok(None);
        }
        let old = &before.history;
        let is_needed =
            history.as_ref().is_some_and(|new| (new.last(), new.is_replica) != (old.last(), old.is_replica));
        let (catalog, history) = (std::mem::take(&mut self.catalog), history.unwrap_or_else(|| old.next(epoch)));
        let change = ChangeRecord { before: &before.catalog, after: &catalog };
        let limit = context.tuning.log_bytes / 4;
        let (history, logged) = match encode_commit(change, (old, &history), (limit, is_needed), context).await? {
            Encoded::Nothing => (before.history, None),
            Encoded::Small(logged) => (history, Some(logged)),
            Encoded::TooLarge => {
                state.journal.flush();
                self.base.as_ref().and_then(|base| base.get()).cloned().transpose()?;
                return state.journal.store_whole(Version { catalog, history }, None, context).await.map(|()| None);
            }
        };
        state.journal.enqueue(Version { catalog, history }, logged, self.base.as_ref()).map(Some)
    }
}

impl Journal {
    /// Lets the writers that are ready join the flush, and then makes it unless one of them has.
    pub async fn acknowledge(&self, receipt: Option<Receipt>, output: &Output) -> Result<()> {
        output.note_commit();
        let Some(receipt) = receipt else { return Ok(()) };
        output.note_flushing(true);
        end_slice().await;
        output.note_flushing(false);
        if receipt.get().is_none() {
            self.flush();
        }
        receipt.get().cloned().expect("a flush settles all that were pending")
    }
}
