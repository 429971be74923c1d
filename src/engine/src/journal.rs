//! The commits of a database, on their way from a writer to the readers.
//!
//! ```text
//!   committed ──> pending ──> pending ──> the writer's catalog
//!   what readers  encoded, and waiting
//!   see           for one flush
//! ```
//!
//! A writer builds on the last pending commit, so it need not wait for the disk before it hands on the lock. Whoever
//! needs a commit to be durable flushes all that are pending. If that fails they all fail, and so does the writer that
//! was building on them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, TryLockError};

use basalt_storage::{Begin, Catalog, ChangeRecord, CommitId, Disk, Logged, Owner, Seal, Version, split_commits};
use basalt_types::Result;
use basalt_types::task::lock;

/// Hears of each commit, once it can be seen.
pub(crate) type Listener = Box<dyn Fn(ChangeRecord) + Send + Sync>;

/// Gets the outcome of a commit's flush.
pub(crate) type Receipt = Arc<OnceLock<Result<()>>>;

/// What a recent commit costs besides its records.
const RECENT_OVERHEAD: u64 = 64;

#[derive(Default)]
pub(crate) struct Journal {
    /// Held from the start of a flush until its commits can be seen. Taken before `ledger`.
    disk: Mutex<Option<Disk>>,
    ledger: Mutex<Ledger>,
    listener: Option<Listener>,
    /// Whether a commit has failed for lack of room, and no room has been made since.
    pub was_full: AtomicBool,
    /// Whether the host's upkeep marks the end of the log, which saves a write for each of a run of commits.
    pub marks_later: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub committed: Version,
    pending: VecDeque<Pending>,
    /// Owners that have gone, but whose temporary objects the current writer may still have in its clone.
    departed: Vec<Owner>,
    /// Whether commits are encoded: once the database is stored, or its changes have been asked for.
    pub is_recorded: bool,
    /// Names the commits that are made from now on.
    pub epoch: u64,
    /// Of the files and of backups.
    pub seal: Seal,
    pub followers: usize,
    /// The latest commits without a gap, each after the id of the one before it.
    recent: VecDeque<(CommitId, Arc<[u8]>)>,
    recent_bytes: u64,
    most_recent_bytes: u64,
}

struct Pending {
    version: Version,
    /// Absent if only temporary objects have changed.
    logged: Option<Logged>,
    receipt: Receipt,
}

impl Ledger {
    /// What the next writer builds on, and its receipt if it is not durable yet.
    pub fn head(&self) -> (&Version, Option<&Receipt>) {
        self.pending.back().map_or((&self.committed, None), |last| (&last.version, Some(&last.receipt)))
    }

    pub fn is_replica(&self) -> bool {
        self.followers > 0 || self.committed.history.is_replica
    }

    /// The commits after `position`, if they are all still here.
    pub fn since(&self, position: CommitId) -> Option<Vec<Arc<[u8]>>> {
        let first = self.recent.partition_point(|(previous, _)| previous.sequence < position.sequence);
        self.recent.get(first).filter(|(previous, _)| *previous == position)?;
        Some(self.recent.range(first..).map(|(_, records)| records.clone()).collect())
    }

    /// Takes in the log of a database that has just been opened.
    pub fn remember_log(&mut self, log: &[u8]) {
        for commit in split_commits(log) {
            let Ok(begin) = Begin::of(commit) else { continue };
            begin.previous.into_iter().for_each(|previous| self.remember(previous, begin.sequence, Some(commit)));
        }
    }

    fn remember(&mut self, previous: CommitId, sequence: u64, records: Option<&[u8]>) {
        match records.filter(|_| sequence > previous.sequence) {
            Some(records) => {
                self.recent_bytes += records.len() as u64 + RECENT_OVERHEAD;
                self.recent.push_back((previous, records.into()));
            }
            None => (self.recent, self.recent_bytes) = Default::default(),
        }
        while let Some((_, oldest)) = self.recent.pop_front_if(|_| self.recent_bytes > self.most_recent_bytes) {
            self.recent_bytes -= oldest.len() as u64 + RECENT_OVERHEAD;
        }
    }

    fn drop_departed(&mut self, catalog: &mut Catalog) {
        self.departed.drain(..).for_each(|owner| _ = drop_temporary_objects(catalog, owner));
    }
}

/// Says whether there were any.
fn drop_temporary_objects(catalog: &mut Catalog, owner: Owner) -> bool {
    *catalog = std::mem::take(catalog).seen_by(owner);
    let had_some = catalog.has_temporary_objects();
    catalog.drop_temporary_objects();
    had_some
}

impl Journal {
    /// Keeps about `recent_bytes` of commits for replicas that are a little behind.
    pub fn new(committed: Version, (epoch, recent_bytes): (u64, u64), listener: Option<Listener>) -> Self {
        let ledger = Mutex::new(Ledger { committed, epoch, most_recent_bytes: recent_bytes, ..Ledger::default() });
        Self { ledger, listener, ..Self::default() }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn disk(&self) -> MutexGuard<'_, Option<Disk>> {
        lock(&self.disk)
    }

    /// `None` while another thread is at it.
    pub fn idle_disk(&self) -> Option<MutexGuard<'_, Option<Disk>>> {
        match self.disk.try_lock() {
            Ok(disk) => Some(disk),
            Err(TryLockError::Poisoned(disk)) => Some(disk.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The ledger, with all commits that this thread has made in sight. It never waits for another thread's flush.
    pub fn settled(&self) -> MutexGuard<'_, Ledger> {
        let ledger = self.ledger();
        if ledger.pending.is_empty() {
            return ledger;
        }
        drop(ledger);
        self.idle_disk().into_iter().for_each(|mut disk| self.flush_to(disk.as_mut()));
        self.ledger()
    }

    /// Needs no turn, because nobody else can see these objects.
    pub fn drop_temporary_objects(&self, owner: Owner) {
        let Ledger { committed, pending, departed, .. } = &mut *self.ledger();
        let versions = pending.iter_mut().map(|pending| &mut pending.version).chain([committed]);
        if versions.fold(false, |any, version| drop_temporary_objects(&mut version.catalog, owner) | any) {
            departed.push(owner);
        }
    }

    /// Adds a commit to the next flush, unless the one that it builds on has failed.
    pub fn enqueue(&self, mut version: Version, logged: Option<Logged>, base: Option<&Receipt>) -> Result<Receipt> {
        let mut ledger = self.ledger();
        base.and_then(|base| base.get()).cloned().transpose()?;
        ledger.drop_departed(&mut version.catalog);
        let receipt = Receipt::default();
        ledger.pending.push_back(Pending { version, logged, receipt: receipt.clone() });
        Ok(receipt)
    }

    pub fn flush(&self) {
        self.flush_to(self.disk().as_mut());
    }

    fn flush_to(&self, mut disk: Option<&mut Disk>) {
        let (count, group) = {
            let pending = &self.ledger().pending;
            (pending.len(), Logged::joined(pending.iter().flat_map(|pending| &pending.logged)))
        };
        if let Some(Err(error)) = disk.as_mut().zip(group).map(|(disk, group)| disk.append(&group)) {
            let mut ledger = self.ledger();
            let failed = std::mem::take(&mut ledger.pending);
            failed.iter().for_each(|pending| _ = pending.receipt.set(Err(error.clone())));
            return;
        }
        if let Some(disk) = disk.filter(|_| !self.marks_later.load(Relaxed)) {
            disk.mark_log();
        }
        for _ in 0..count {
            let mut ledger = self.ledger();
            let Pending { version, logged, receipt } = ledger.pending.pop_front().expect("only a flush takes them");
            self.show(ledger, version, logged.as_ref());
            _ = receipt.set(Ok(()));
        }
    }

    /// For a commit that does not go through the log. None may be pending.
    pub fn publish(&self, mut ledger: MutexGuard<Ledger>, mut version: Version) {
        ledger.drop_departed(&mut version.catalog);
        self.show(ledger, version, None);
    }

    /// The only place where what all connections see changes.
    fn show(&self, mut ledger: MutexGuard<Ledger>, version: Version, logged: Option<&Logged>) {
        let (previous, last) = (ledger.committed.history.last(), version.history.last());
        if ledger.is_recorded && previous != last {
            ledger.remember(previous, last.sequence, logged.map(|logged| &logged.records[..]));
        }
        let after = version.catalog.clone();
        // Freeing a dropped table takes a while, so the old state outlives the lock.
        let before = std::mem::replace(&mut ledger.committed, version);
        drop(ledger);
        if let Some(listener) = &self.listener {
            listener(ChangeRecord { before: &before.catalog, after: &after });
        }
    }
}
