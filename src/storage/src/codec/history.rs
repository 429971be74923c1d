//! Which commits a database has been through.
//!
//! A sequence number alone cannot say: restore a backup and write to it, and there are two commits with the next
//! number. So each opening that writes begins an **epoch** with a random name, and a commit is known by both.
//!
//! ```text
//! the original   a1 a2 a3 b4 b5
//! restored at 2  a1 a2 c3 c4        a replica at a2 can follow either; one at a3 only the original
//! ```

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use basalt_types::{Error, Result, bail, error};

use super::{Coded, Tag, coded_struct, malformed, take, take_bytes};
use crate::Catalog;

/// Older epochs are forgotten. A replica that is still in one is taken at its word, and sent a snapshot.
const MOST_EPOCHS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommitId {
    database: u64,
    epoch: u64,
    pub sequence: u64,
}

#[derive(Clone, Copy, Debug)]
struct Epoch {
    name: u64,
    first_sequence: u64,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    database: u64,
    sequence: u64,
    epochs: Arc<[Epoch]>,
    pub is_replica: bool,
}

/// A database as of one commit.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub catalog: Catalog,
    pub history: History,
}

/// The first record of a commit.
pub struct Begin {
    /// Absent if the commit is a snapshot, which replaces all that there was.
    pub previous: Option<CommitId>,
    database: u64,
    pub sequence: u64,
    /// May be absent if they are as before.
    epochs: Option<Arc<[Epoch]>>,
    is_replica: bool,
}

coded_struct! {
    CommitId { database, epoch, sequence }
    Epoch { name, first_sequence }
    Begin { previous, database, sequence, epochs, is_replica }
}

impl History {
    /// That of a new database.
    pub fn new(random: u64) -> Self {
        Self { database: random, ..Self::default() }
    }

    pub fn last(&self) -> CommitId {
        let epoch = self.epochs.last().map_or(0, |epoch| epoch.name);
        CommitId { database: self.database, epoch, sequence: self.sequence }
    }

    /// With one more commit, made in `epoch`.
    pub fn next(&self, epoch: u64) -> Self {
        let mut next = Self { sequence: self.sequence + 1, ..self.clone() };
        if self.last().epoch != epoch {
            let kept = &self.epochs[self.epochs.len().saturating_sub(MOST_EPOCHS - 1)..];
            next.epochs = [kept, &[Epoch { name: epoch, first_sequence: next.sequence }]].concat().into();
        }
        next
    }

    /// As it was at one of its commits.
    pub fn until(&self, commit: CommitId) -> Self {
        let epochs = self.epochs.iter().copied().take_while(|epoch| epoch.first_sequence <= commit.sequence);
        Self { sequence: commit.sequence, epochs: epochs.collect(), ..*self }
    }

    pub fn contains(&self, commit: CommitId) -> bool {
        let epoch = self.epochs.iter().rfind(|epoch| epoch.first_sequence <= commit.sequence);
        commit.database == self.database
            && commit.sequence <= self.sequence
            && epoch.is_none_or(|epoch| epoch.name == commit.epoch)
    }

    /// Whether a replica with this history is to apply a commit, or has it already. One that `is_blank` has nothing to
    /// lose, so it takes any snapshot.
    pub fn wants(&self, begin: &Begin, is_blank: bool) -> Result<bool> {
        let (own, theirs) = (self.last(), begin.outcome(self));
        if begin.previous.map_or(is_blank || theirs.contains(own), |previous| previous == own) {
            return Ok(true);
        }
        let is_known = match begin.previous.filter(|_| begin.epochs.is_none()) {
            Some(previous) => self.contains(CommitId { sequence: begin.sequence, ..previous }),
            None => self.contains(theirs.last()),
        };
        // A stream that is behind has a gap only if several of its commits were merged, and those bring their epochs.
        let may_be_ahead =
            begin.previous.is_some_and(|previous| previous.sequence > own.sequence || begin.epochs.is_some());
        match begin.previous {
            _ if is_known => Ok(false),
            Some(previous) if is_blank || (may_be_ahead && theirs.contains(own)) => bail!(
                ReplicationGap,
                "the replica is at commit {}, but the stream goes on from commit {}. Ask for the changes after the \
                 replica's position",
                own.sequence,
                previous.sequence
            ),
            _ => Err(own.foreign()),
        }
    }
}

impl CommitId {
    pub fn foreign(self) -> Error {
        error!(
            ForeignHistory,
            "the replica's position, {self}, is not in the history of the database that it is to follow: it is a copy \
             of another one, was written to, or is ahead of a restored backup. Follow with an empty database"
        )
    }
}

impl Begin {
    pub(super) fn new(before: Option<&History>, after: &History, repeats_epochs: bool) -> Self {
        let is_known = !repeats_epochs && before.is_some_and(|before| Arc::ptr_eq(&before.epochs, &after.epochs));
        let History { database, sequence, is_replica, .. } = *after;
        let epochs = (!is_known).then(|| after.epochs.clone());
        Self { previous: before.map(History::last), database, sequence, epochs, is_replica }
    }

    /// Reads the start of a commit.
    pub fn of(mut records: &[u8]) -> Result<Self> {
        if Tag::take(&mut records)? != Tag::Begin {
            return Err(malformed());
        }
        take(&mut take_bytes(&mut records)?)
    }

    pub(super) fn outcome(&self, before: &History) -> History {
        let Self { database, sequence, is_replica, .. } = *self;
        History { database, sequence, is_replica, epochs: self.epochs.as_ref().unwrap_or(&before.epochs).clone() }
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}-{:016x}-{}", self.database, self.epoch, self.sequence)
    }
}

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.splitn(3, '-');
        let mut next = |radix| u64::from_str_radix(parts.next()?, radix).ok();
        let mut read = || Some(Self { database: next(16)?, epoch: next(16)?, sequence: next(10)? });
        read().ok_or_else(|| error!(InvalidArgument, "`after` must be a position, as a database gives it"))
    }
}
