//! The committed state, and the lock that guards changes to it.
//!
//! The state is one immutable [`Catalog`]. A reader clones it, which is cheap, and never waits. A writer queues for
//! its turn, edits a clone of its own, and publishes that in [`Writer::commit`]. A writer that fails or is dropped
//! has therefore changed nothing, and a table's memory is freed when the last snapshot that holds it goes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_storage::{Catalog, CommitId};
use basalt_types::task::{lock, wait_for};
use basalt_types::{Clock, Result, error};

use crate::journal::{Journal, Receipt};

pub(crate) struct State {
    pub journal: Journal,
    writers: Mutex<Queue>,
}

/// The last commit and the holder of the lock. A task that waits for another needs no step while they stay the same.
pub(crate) type Stamp = (CommitId, Option<u64>);

/// The ticket at the front holds the lock.
#[derive(Default)]
struct Queue {
    tickets: VecDeque<u64>,
    issued: u64,
    /// The last ticket that was kept for a transaction.
    kept: Option<u64>,
}

impl Queue {
    /// The ticket of the open transaction, if there is one.
    fn transaction(&self) -> Option<u64> {
        self.kept.filter(|kept| self.tickets.front() == Some(kept))
    }
}

impl State {
    pub fn new(journal: Journal) -> Self {
        Self { journal, writers: Mutex::default() }
    }

    pub fn snapshot(&self) -> Catalog {
        self.journal.ledger().committed.catalog.clone()
    }

    pub fn stamp(&self) -> Stamp {
        let last_commit = self.journal.ledger().committed.history.last();
        (last_commit, lock(&self.writers).tickets.front().copied())
    }

    /// Whether the lock is held between statements, so that nobody knows for how long.
    pub fn is_held_by_transaction(&self) -> bool {
        lock(&self.writers).transaction().is_some()
    }

    /// The right to write, unless anyone has it or waits for it.
    pub fn write_if_free(self: &Arc<Self>) -> Option<Writer> {
        let ticket = self.queue_to_write();
        let is_first = lock(&self.writers).tickets.front() == Some(&ticket.number);
        is_first.then(|| ticket.into_writer())
    }

    /// Joins the queue of writers, which are served in the order of these calls.
    pub fn queue_to_write(self: &Arc<Self>) -> Ticket {
        let mut queue = lock(&self.writers);
        let number = queue.issued;
        queue.issued += 1;
        queue.tickets.push_back(number);
        Ticket { state: self.clone(), number }
    }
}

/// A place in the queue of writers, given up on drop.
pub(crate) struct Ticket {
    state: Arc<State>,
    number: u64,
}

impl Ticket {
    /// A statement ends by itself, so it is waited for without limit. One transaction is waited for `limit_ms`.
    pub async fn turn(self, clock: &dyn Clock, limit_ms: u64) -> Result<Writer> {
        let mut awaited = None;
        let attempt = || {
            let queue = lock(&self.state.writers);
            if queue.tickets.front() == Some(&self.number) {
                return Some(Ok(()));
            }
            let (holder, now) = (queue.transaction()?, clock.now());
            awaited.take_if(|(known, _)| *known != holder);
            let (_, since) = awaited.get_or_insert((holder, now));
            (now.saturating_sub(*since) >= Duration::from_millis(limit_ms)).then(|| {
                Err(error!(
                    LockTimeout,
                    "the write waited {limit_ms} ms for the lock, which an open transaction holds. Inside \
                     db.transaction(), make calls on tx, not on db. Otherwise end that transaction sooner, or raise \
                     lock_wait_timeout"
                ))
            })
        };
        wait_for(attempt).await?;
        Ok(self.into_writer())
    }

    fn into_writer(self) -> Writer {
        let ledger = self.state.journal.ledger();
        let (catalog, base) = (ledger.head().0.catalog.clone(), ledger.head().1.cloned());
        drop(ledger);
        Writer { catalog, base, ticket: self }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let tickets = &mut lock(&self.state.writers).tickets;
        if let Ok(place) = tickets.binary_search(&self.number) {
            tickets.remove(place);
        }
    }
}

/// The right to write, and the state as this writer has changed it so far.
pub(crate) struct Writer {
    pub catalog: Catalog,
    /// Of the commit that it builds on, if that was not durable yet.
    pub base: Option<Receipt>,
    ticket: Ticket,
}

impl Writer {
    /// The state without this writer's changes.
    pub fn base(&self) -> Catalog {
        self.ticket.state.journal.ledger().head().0.catalog.clone().seen_by(self.catalog.viewer())
    }

    /// Forgets what this writer has changed.
    pub fn restart(&mut self) {
        self.catalog = self.base();
    }

    pub fn keep_for_transaction(&self) {
        lock(&self.ticket.state.writers).kept = Some(self.ticket.number);
    }

    pub fn state(&self) -> Arc<State> {
        self.ticket.state.clone()
    }

    /// Waits for the commits that it builds on, which a transaction must not see before they are durable.
    pub fn settled(self) -> Self {
        if self.base.is_none() {
            return self;
        }
        self.ticket.state.journal.flush();
        self.ticket.into_writer()
    }
}
