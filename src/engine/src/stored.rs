//! Gives a database its files, and looks after them.

use std::sync::Arc;
use std::time::Duration;

use basalt_formats::Feed;
use basalt_storage::{Checkpoint, Disk, Encryption, Files, Reason, Seal, Secret, Site, Version};
use basalt_types::task::{Work, pause, work};
use basalt_types::{Result, TaskContext, bail};

use crate::journal::Journal;
use crate::state::Writer;
use crate::task::Output;
use crate::{Database, Summary, Task};

/// Where a database is kept.
#[derive(Default)]
pub struct Storage {
    /// Without files it stays in memory.
    pub files: Option<Files>,
    /// Encrypts the files and all backups.
    pub key: Option<Encryption>,
}

/// The arguments of [`Database::restore`].
#[derive(Default)]
pub struct Restore {
    /// The key that the backup was made with.
    pub backup_key: Option<Encryption>,
    /// Whether to replace a database that the files hold.
    pub overwrite: bool,
}

/// A checkpoint frees the blocks of the one before it, and the next moves blocks into that room.
const MOST_TIDYING_ROUNDS: usize = 3;
const MARK_DELAY: Duration = Duration::from_millis(10);

impl Database {
    /// A task that gives no summary. `start` runs at once.
    pub(crate) fn job(&self, start: impl FnOnce(Self, TaskContext, Arc<Output>) -> Work<'static, ()>) -> Task {
        let (context, output) = (self.task_context(), Arc::<Output>::default());
        let job = start(self.clone(), context.clone(), output.clone());
        Task::new(&context, output, work(async move { job.await.map(|()| Summary::default()) }))
    }

    /// Joins the queue of writers at once.
    pub(crate) fn write_lock(&self) -> Work<'static, Writer> {
        let (ticket, clock) = (self.state().queue_to_write(), self.task_context().clock);
        work(async move { ticket.turn(&*clock, basalt_plan::Settings::default().lock_wait_ms).await })
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.state().journal
    }

    /// Opens the database that the files hold, or creates one in them. This one must not have been used yet. A wrong
    /// key, damage or a newer format leaves the files as they are.
    pub fn mount(&self, Storage { files, key }: Storage) -> Task {
        let lock = self.write_lock();
        self.job(|database, context, _| {
            work(async move {
                let (_writer, new) = (lock.await?, database.unused()?);
                match files.map(Site::new) {
                    Some(site) if !site.is_vacant() => {
                        let (disk, version, log) = site.recover(key.as_ref(), &context).await?;
                        database.adopt(disk.seal().clone(), Some(disk), version);
                        database.journal().ledger().remember_log(&log);
                        Ok(())
                    }
                    site => database.store(site, new, key, &context).await,
                }
            })
        })
    }

    /// Like [`Database::mount`], for the backup that is fed to it. The files are not written before all of it has been
    /// read and verified.
    pub fn restore(&self, Storage { files, key }: Storage, restore: Restore) -> (Task, Feed) {
        let (lock, feed) = (self.write_lock(), Feed::new());
        let input = feed.clone();
        let task = self.job(|database, context, output| {
            work(async move {
                let (_writer, _, site) = (lock.await?, database.unused()?, files.map(Site::new));
                if !restore.overwrite && site.as_ref().is_some_and(|site| !site.is_vacant()) {
                    bail!(AlreadyExists, "there is a database already. Restore to another path, or set overwrite");
                }
                let mut version = crate::copies::read_backup(&input, restore.backup_key, &context).await?;
                version.history.is_replica = false;
                database.store(site, version, key, &context).await?;
                output.note_commit();
                database.journal().clear_leftovers(&context).await;
                Ok(())
            })
        });
        (task, feed)
    }

    fn unused(&self) -> Result<Version> {
        let (has_files, version) = (self.journal().disk().is_some(), self.journal().settled().committed.clone());
        if has_files || !version.catalog.is_blank() || version.catalog.tables().next().is_some() {
            bail!(InvalidArgument, "only a database that has not been used yet can be given files or a backup");
        }
        Ok(version)
    }

    async fn store(
        &self,
        site: Option<Site>,
        version: Version,
        key: Option<Encryption>,
        context: &TaskContext,
    ) -> Result<()> {
        let seal = Seal::new(key.as_ref(), &context.budget)?;
        let disk = match site {
            Some(site) => Some(site.store(&version, seal.clone(), self.next_seed(), context).await?),
            None => None,
        };
        self.adopt(seal, disk, version);
        Ok(())
    }

    fn adopt(&self, seal: Seal, disk: Option<Disk>, version: Version) {
        let is_stored = disk.is_some();
        *self.journal().disk() = disk;
        let mut ledger = self.journal().ledger();
        (ledger.seal, ledger.is_recorded) = (seal, ledger.is_recorded || is_stored);
        self.journal().publish(ledger, version);
    }

    /// Fails with [`WrongKey`](crate::ErrorCode::WrongKey) unless this is the database's key, or both have none.
    pub fn check_key(&self, secret: Option<&Secret>) -> Result<()> {
        let seal = self.journal().ledger().seal.clone();
        seal.check(secret, self.budget())
    }

    /// Encrypts all that is stored under a new key, or under none. After a crash, exactly one of the two keys fits.
    pub fn change_key(&self, key: Option<Encryption>) -> Task {
        let lock = self.write_lock();
        self.job(|database, context, output| {
            work(async move {
                let (_writer, journal) = (lock.await?, database.journal());
                let seal = Seal::new(key.as_ref(), &context.budget)?;
                journal.flush();
                let version = journal.ledger().committed.clone();
                journal.store_whole(version, Some(seal), &context).await?;
                output.note_commit();
                journal.clear_leftovers(&context).await;
                Ok(())
            })
        })
    }

    /// Moves the log into the data file, and leaves both as short as they can be. Nothing is lost without it, and it
    /// happens by itself as [upkeep](Database::upkeep).
    pub fn checkpoint(&self) -> Task {
        self.job(|database, context, _| work(async move { database.journal().tidy(&context).await }))
    }

    pub(crate) fn disk_due_in(&self) -> Option<Duration> {
        let disk = self.journal().idle_disk()?;
        let disk = disk.as_ref()?;
        if disk.is_checkpoint_due() { Some(Duration::ZERO) } else { disk.needs_mark().then_some(MARK_DELAY) }
    }

    /// Gives the checkpoint that is due, if one is. Its failure harms nobody: the next commit brings another try.
    pub(crate) fn disk_upkeep(&self) -> Option<Task> {
        self.journal().idle_disk()?.as_mut()?.mark_log();
        let begun = self.journal().begin_if(Disk::is_checkpoint_due)?;
        Some(self.job(|database, context, _| {
            work(async move { database.journal().complete(begun, &context).await.map(drop).or(Ok(())) })
        }))
    }
}

impl Journal {
    /// After all has been written anew. That stands, whatever becomes of the old blocks.
    async fn clear_leftovers(&self, context: &TaskContext) {
        _ = self.tidy(context).await;
        self.disk().iter_mut().for_each(Disk::erase_leftovers);
    }

    /// Keeps the log short where the host does no upkeep.
    pub(crate) async fn limit_log(&self, context: &TaskContext) {
        if let Some(begun) = self.begin_if(Disk::is_checkpoint_overdue) {
            _ = Box::pin(self.complete(begun, context)).await;
        }
    }

    fn begin_if(&self, is_due: fn(&Disk) -> bool) -> Option<(Checkpoint, Version)> {
        self.begin(self.idle_disk()?.as_mut().filter(|disk| is_due(disk))?, Reason::Upkeep)
    }

    /// For a disk that is full.
    pub(crate) async fn make_room(&self, context: &TaskContext) -> Result<()> {
        let outcome = self.tidy(context).await;
        self.disk().iter_mut().for_each(Disk::keep_spare);
        outcome
    }

    pub(crate) async fn tidy(&self, context: &TaskContext) -> Result<()> {
        let mut rounds = 0;
        self.flush();
        loop {
            self.disk().iter_mut().for_each(Disk::trim);
            if rounds == MOST_TIDYING_ROUNDS || self.disk().as_ref().is_none_or(Disk::is_tidy) {
                return Ok(());
            }
            let begun = self.disk().as_mut().and_then(|disk| self.begin(disk, Reason::Request));
            match begun {
                Some(begun) => rounds += usize::from(self.complete(begun, context).await?),
                None => pause().await,
            }
        }
    }

    /// The lock on `disk` keeps the log and the committed version in step.
    fn begin(&self, disk: &mut Disk, reason: Reason) -> Option<(Checkpoint, Version)> {
        Some((disk.begin_checkpoint(reason, None)?, self.ledger().committed.clone()))
    }

    async fn complete(&self, (mut checkpoint, version): (Checkpoint, Version), context: &TaskContext) -> Result<bool> {
        checkpoint.write(&version, context).await?;
        drop(version);
        self.disk().as_mut().map_or(Ok(false), |disk| disk.finish_checkpoint(checkpoint))
    }

    /// Commits by way of a checkpoint, under a new `seal` if one is given. The caller has the write lock, and no commit
    /// is pending.
    pub(crate) async fn store_whole(&self, version: Version, seal: Option<Seal>, context: &TaskContext) -> Result<()> {
        let begin = |disk: &mut Disk| disk.begin_checkpoint(Reason::Commit, seal.clone()).expect("there is one writer");
        let mut checkpoint = self.disk().as_mut().map(begin);
        if let Some(checkpoint) = &mut checkpoint {
            checkpoint.write(&version, context).await?;
        }
        let mut disk = self.disk();
        if let Some((disk, checkpoint)) = disk.as_mut().zip(checkpoint) {
            disk.finish_checkpoint(checkpoint)?;
        }
        let mut ledger = self.ledger();
        seal.into_iter().for_each(|seal| ledger.seal = seal);
        self.publish(ledger, version);
        Ok(())
    }
}
