//! The committed state, and the lock that guards changes to it.
//!
//! The state is one immutable [`Catalog`]. A reader clones it, which is cheap, and never waits. A writer queues for
//! its turn, edits a clone of its own, and publishes that in [`Writer::commit`]. A writer that fails or is dropped
//! has therefore changed nothing, and a table's memory is freed when the last snapshot that holds it goes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use basalt_storage::Catalog;
use basalt_types::task::{lock, wait_for};

pub(crate) struct State {
    committed: Mutex<Catalog>,
    writers: Mutex<Queue>,
}

/// The ticket at the front holds the lock.
#[derive(Default)]
struct Queue {
    tickets: VecDeque<u64>,
    issued: u64,
}

impl State {
    pub fn new(catalog: Catalog) -> Self {
        Self { committed: Mutex::new(catalog), writers: Mutex::default() }
    }

    pub fn snapshot(&self) -> Catalog {
        lock(&self.committed).clone()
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
    pub async fn turn(self) -> Writer {
        wait_for(|| (lock(&self.state.writers).tickets.front() == Some(&self.number)).then_some(())).await;
        Writer { catalog: self.state.snapshot(), ticket: self }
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
    ticket: Ticket,
}

impl Writer {
    /// The only place where the committed state changes.
    pub fn commit(self) {
        // Freeing a dropped table takes a while, so the old state outlives the lock.
        let replaced = std::mem::replace(&mut *lock(&self.ticket.state.committed), self.catalog);
        drop(replaced);
    }
}
