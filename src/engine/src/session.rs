//! What a connection keeps between statements: its settings and its open transaction.
//!
//! A transaction is a database in small. It holds the real write lock from BEGIN to its end, and has a [`State`] of its
//! own to which its statements commit, so each of them is still all or nothing. COMMIT publishes that state, and a
//! savepoint is an earlier snapshot of it. With one writer at a time, every history is serial and nothing is retried.

use std::sync::{Arc, Mutex};

use basalt_plan::{Control, Settings};
use basalt_storage::{Catalog, Owner, Version};
use basalt_types::task::lock;
use basalt_types::{Budget, Clock, Result, TaskContext, bail, error};

use crate::Database;
use crate::journal::Journal;
use crate::remote::KeptStatistics;
use crate::state::{State, Ticket, Writer};
use crate::task::Output;

pub(crate) struct Session {
    pub database: Database,
    pub configuration: Arc<Mutex<Configuration>>,
    pub statistics: Arc<KeptStatistics>,
    temporaries: Arc<Temporaries>,
    /// Whether it was made for a transaction, so that none of its writes may commit by itself.
    needs_transaction: bool,
    transaction: Mutex<Option<Arc<Transaction>>>,
}

/// Drops the temporary objects of a connection and its siblings when the last of them has gone.
struct Temporaries {
    owner: Owner,
    state: Arc<State>,
}

impl Drop for Temporaries {
    fn drop(&mut self) {
        self.state.journal.drop_temporary_objects(self.owner);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Configuration {
    pub settings: Arc<Settings>,
    /// What all the connection's queries share under `analytics_memory_limit`.
    pub analytics_memory: Option<Budget>,
}

struct Transaction {
    state: Arc<State>,
    read_only: bool,
    is_of_replica: bool,
    /// `None` once it has ended.
    open: Mutex<Option<Open>>,
}

struct Open {
    /// A transaction that only reads holds no lock.
    writer: Option<Writer>,
    savepoints: Vec<(String, Catalog)>,
}

/// Where a write goes: to the database, or to the transaction that was open when the write was made.
pub(crate) struct Destination {
    state: Arc<State>,
    transaction: Option<Arc<Transaction>>,
    viewer: Owner,
    needs_transaction: bool,
}

impl Destination {
    pub fn snapshot(&self) -> Catalog {
        self.state.journal.settled().committed.catalog.clone().seen_by(self.viewer)
    }

    pub fn is_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn queue(&self) -> Ticket {
        self.state.queue_to_write()
    }

    pub async fn turn(&self, ticket: Ticket, clock: &dyn Clock, settings: &Settings) -> Result<Writer> {
        if self.state.journal.ledger().is_replica() {
            return Err(crate::copies::read_only());
        }
        let mut writer = ticket.turn(clock, settings.lock_wait_ms).await?;
        writer.catalog = writer.catalog.seen_by(self.viewer);
        match &self.transaction {
            Some(transaction) if lock(&transaction.open).is_none() => Err(has_ended()),
            Some(transaction) if transaction.is_of_replica => Err(crate::copies::read_only()),
            Some(transaction) if transaction.read_only => {
                bail!(Transaction, "a READ ONLY transaction cannot write. End it first")
            }
            None if self.needs_transaction => Err(has_ended()),
            _ => Ok(writer),
        }
    }
}

pub(crate) fn has_ended() -> basalt_types::Error {
    error!(Transaction, "the transaction has ended. Wait for each of its calls before it commits")
}

impl Session {
    pub fn new(database: Database) -> Self {
        let temporaries = Arc::new(Temporaries { owner: Owner::unique(), state: database.state().clone() });
        Self {
            database,
            configuration: Arc::default(),
            statistics: Arc::default(),
            temporaries,
            needs_transaction: false,
            transaction: Mutex::default(),
        }
    }

    /// Shares all but the transaction.
    pub fn sibling(&self) -> Self {
        let (configuration, temporaries) = (self.configuration.clone(), self.temporaries.clone());
        Self {
            database: self.database.clone(),
            configuration,
            statistics: self.statistics.clone(),
            temporaries,
            needs_transaction: true,
            transaction: Mutex::default(),
        }
    }

    /// A sibling whose writes commit by themselves.
    pub fn detached(&self) -> Self {
        Self { needs_transaction: false, ..self.sibling() }
    }

    pub fn destination(&self) -> Destination {
        let transaction = lock(&self.transaction).clone();
        let state = transaction.as_ref().map_or(self.database.state(), |transaction| &transaction.state).clone();
        Destination { state, transaction, viewer: self.temporaries.owner, needs_transaction: self.needs_transaction }
    }

    /// The last commit, whatever transaction is open.
    pub fn committed(&self) -> Catalog {
        self.database.state().snapshot().seen_by(self.temporaries.owner)
    }

    pub fn is_in_transaction(&self) -> bool {
        lock(&self.transaction).is_some()
    }

    pub fn holds_write_lock(&self) -> bool {
        lock(&self.transaction).as_ref().is_some_and(|transaction| !transaction.read_only)
    }

    /// Rolls back the open transaction, if there is one, without waiting for its statements.
    pub fn abandon_transaction(&self) {
        if let Some(transaction) = lock(&self.transaction).take() {
            lock(&transaction.open).take();
        }
    }

    pub fn configure(&self, settings: &Settings) {
        let mut configuration = lock(&self.configuration);
        let limit = settings.analytics_memory_limit;
        if limit != configuration.settings.analytics_memory_limit {
            configuration.analytics_memory =
                (limit > 0).then(|| self.database.budget().share(limit, "analytics_memory_limit"));
        }
        configuration.settings = Arc::new(settings.clone());
    }

    /// `ticket` is a place in the queue of `destination`.
    pub async fn control(
        &self,
        control: &Control,
        (destination, ticket): (Destination, Ticket),
        (context, output): (&TaskContext, &Output),
        settings: &Settings,
    ) -> Result<()> {
        let clock = &*context.clock;
        match (control, destination.transaction) {
            (Control::Checkpoint, _) => {
                drop(ticket);
                self.database.journal().tidy(context).await
            }
            (Control::Begin { .. }, Some(_)) => {
                bail!(Transaction, "a transaction is open already. End it first, or use a SAVEPOINT")
            }
            (&Control::Begin { read_only }, None) => {
                let is_of_replica = self.database.is_replica();
                let read_only = read_only || is_of_replica;
                let writer =
                    if read_only { None } else { Some(ticket.turn(clock, settings.lock_wait_ms).await?.settled()) };
                writer.iter().for_each(Writer::keep_for_transaction);
                let catalog = destination.state.journal.settled().committed.catalog.clone();
                let state = Arc::new(State::new(Journal::new(Version { catalog, ..Version::default() }, (0, 0), None)));
                let open = Mutex::new(Some(Open { writer, savepoints: Vec::new() }));
                *lock(&self.transaction) = Some(Arc::new(Transaction { state, read_only, is_of_replica, open }));
                Ok(())
            }
            (_, None) => bail!(Transaction, "no transaction is open. Start one with BEGIN"),
            (_, Some(transaction)) => {
                match self.control_open(control, &transaction, ticket.turn(clock, u64::MAX).await?)? {
                    Some(writer) => writer.commit(context, output).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// Gives the writer of a transaction that is to commit.
    fn control_open(&self, control: &Control, transaction: &Transaction, mut inner: Writer) -> Result<Option<Writer>> {
        let mut guard = lock(&transaction.open);
        let open = guard.as_mut().ok_or_else(has_ended)?;
        match control {
            Control::Savepoint(name) => open.savepoints.push((name.clone(), inner.catalog.clone())),
            Control::RollbackTo(name) | Control::Release(name) => {
                let Some(place) = open.savepoints.iter().rposition(|(known, _)| known == name) else {
                    let error = error!(Transaction, "there is no savepoint \"{name}\"");
                    return Err(error.suggest(name, open.savepoints.iter().map(|(known, _)| known.as_str())));
                };
                let rolls_back = matches!(control, Control::RollbackTo(_));
                if rolls_back {
                    inner.catalog = open.savepoints[place].1.clone();
                    inner.publish(None);
                }
                open.savepoints.truncate(place + usize::from(rolls_back));
            }
            Control::Begin { .. } | Control::Checkpoint => unreachable!("these need no transaction"),
            Control::Commit | Control::Rollback => {
                let mut writer = guard.take().and_then(|open| open.writer).filter(|_| *control == Control::Commit);
                writer.iter_mut().for_each(|writer| writer.catalog = inner.catalog.clone());
                drop(guard);
                self.abandon_transaction();
                return Ok(writer);
            }
        }
        Ok(None)
    }
}
