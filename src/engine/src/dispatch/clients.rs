//! Several clients of one database, such as a site's tabs.
//!
//! Each has a [`Dispatcher`] of its own, and so its own tokens, session and temporary objects. They share only the
//! database, where one client's work may be what another waits for.

use std::time::Duration;

use super::{Dispatcher, Post};
use crate::Files;

/// The host names its clients. The one that opened the database is 0, and never leaves.
pub type ClientId = u32;

pub struct Clients {
    all: Vec<(ClientId, Dispatcher)>,
}

impl Clients {
    pub fn new(first: Dispatcher) -> Self {
        Self { all: vec![(0, first)] }
    }

    /// Keeps the files for client 0's request to mount or restore.
    pub fn mount(&mut self, files: Files) {
        self.all[0].1.files = Some(files);
    }

    pub fn join(&mut self, client: ClientId, post: Post) {
        let dispatcher = self.all[0].1.sibling(post);
        self.all.push((client, dispatcher));
    }

    /// Drops the client's calls and temporary objects, and rolls back its transactions. Give a turn afterwards.
    pub fn leave(&mut self, client: ClientId) {
        self.all.retain(|(known, _)| *known != client || client == 0);
    }

    pub fn get(&mut self, client: ClientId) -> Option<&mut Dispatcher> {
        self.all.iter_mut().find(|(known, _)| *known == client).map(|(_, dispatcher)| dispatcher)
    }

    /// Takes the lock from a client that has fallen silent, if another's write waits. Give a turn afterwards.
    pub fn make_way(&mut self, silent: ClientId) {
        let is_in_the_way = self.all.iter().any(|(client, other)| *client != silent && other.has_waiting_write());
        if let Some(dispatcher) = self.get(silent).filter(|_| is_in_the_way) {
            dispatcher.interrupt_writes();
            dispatcher.interrupt_transaction();
        }
    }

    /// [`Dispatcher::short_turn`] for a client that has just made a request.
    pub fn short_turn(&mut self, client: ClientId) -> Option<Duration> {
        if self.all.len() == 1 {
            return self.get(client).and_then(Dispatcher::short_turn);
        }
        // The flush waits for the turn, so that the commits of other clients can share it.
        self.get(client).into_iter().for_each(Dispatcher::serve_fresh);
        Some(Duration::ZERO)
    }

    /// [`Dispatcher::turn`] for each client.
    pub fn turn(&mut self) -> Option<Duration> {
        for (_, dispatcher) in &mut self.all {
            dispatcher.turn();
        }
        // A later client's turn may have given an earlier one work.
        self.all.iter().filter_map(|(_, dispatcher)| dispatcher.next_turn()).min()
    }
}
