//! Backups and replicas. Both travel as bytes, which a task gives as rows of one BLOB and takes from a [`Feed`].

use std::sync::Arc;

use basalt_formats::Feed;
use basalt_storage::{
    Applier, Begin, CommitId, Encryption, FrameReader, FrameWriter, Version, commit_pieces, is_temporary,
};
use basalt_types::task::{pause, wait_for, work};
use basalt_types::{Batch, DataType, Field, Result, TaskContext, Texts, bail, error};

use crate::journal::Receipt;
use crate::state::Writer;
use crate::task::Output;
use crate::{Database, Task};

/// A frame ends with the record that passes this size.
const FRAME_BYTES: usize = 256 << 10;
const FRAMES_PER_BATCH: usize = 64;

struct Sender {
    frames: FrameWriter,
    output: Arc<Output>,
    context: TaskContext,
}

impl Sender {
    fn new(frames: FrameWriter, output: Arc<Output>, context: TaskContext) -> Self {
        output.describe(Arc::new([Field { name: "bytes".into(), data_type: DataType::Blob }]));
        Self { frames, output, context }
    }

    async fn send(&self, frames: Vec<Vec<u8>>) {
        let rows = frames.len();
        let batch = Batch::new([Texts::from_iter(frames).into()], rows);
        self.output.send(batch).await;
    }

    /// Without a `before`, a snapshot.
    async fn send_commit(&mut self, before: Option<&Version>, after: &Version) -> Result<()> {
        let (mut records, budget) = (Vec::new(), self.context.budget.clone());
        let mut pieces = commit_pieces(before, after, &budget).peekable();
        while let Some(piece) = pieces.next().transpose()? {
            let _memory = piece.reserve(&budget)?;
            piece.write(&mut records)?;
            let is_last = pieces.peek().is_none();
            if is_last || records.len() >= FRAME_BYTES {
                let frame = self.frames.frame(&std::mem::take(&mut records), is_last);
                self.send(vec![frame]).await;
            }
        }
        Ok(())
    }

    async fn send_changes(mut self, database: &Database, after: Option<CommitId>) -> Result<()> {
        let (head, is_recent) = {
            let ledger = database.journal().ledger();
            (ledger.committed.clone(), after.and_then(|after| ledger.since(after)).is_some())
        };
        if let Some(after) = after.filter(|&after| !head.history.contains(after)) {
            return Err(after.foreign());
        }
        // `known` is the version at `position`, once there is one.
        let (mut position, mut known) = (after, (after == Some(head.history.last())).then(|| head.clone()));
        if let Some(history) = after.filter(|_| is_recent || known.is_some()).map(|after| head.history.until(after)) {
            // An empty commit, by which the replica learns at once whether it is in the right place.
            let version = Version { history, ..Version::default() };
            self.send_commit(Some(&version), &version).await?;
        }
        drop(head);
        loop {
            let next = || {
                let ledger = database.journal().ledger();
                let head = ledger.committed.clone();
                if position == Some(head.history.last()) {
                    // It may have had temporary tables that are gone by now.
                    known = Some(head);
                    return None;
                }
                Some((head, position.and_then(|position| ledger.since(position))))
            };
            let (head, recent) = wait_for(next).await;
            for commits in recent.iter().flat_map(|recent| recent.chunks(FRAMES_PER_BATCH)) {
                let frames = commits.iter().map(|records| self.frames.frame(records, true)).collect();
                self.send(frames).await;
            }
            if recent.is_none() {
                self.send_commit(known.as_ref(), &head).await?;
            }
            (position, known) = (Some(head.history.last()), Some(head));
        }
    }
}

pub(crate) async fn read_backup(feed: &Feed, key: Option<Encryption>, context: &TaskContext) -> Result<Version> {
    let (mut frames, mut applier) = (FrameReader::of_backup(key, &context.budget), Applier::new(Version::default()));
    let mut has_begun = false;
    while let Some(bytes) = feed.next().await {
        frames.push(&bytes)?;
        context.progress.advance(bytes.len() as u64);
        while let Some((records, starts_commit)) = frames.next_records()? {
            if starts_commit == std::mem::replace(&mut has_begun, true) {
                bail!(Corrupt, "the backup is damaged: it has parts of another, or its own are out of order");
            }
            applier.apply(records, context).await?;
        }
        pause().await;
    }
    match (has_begun && !applier.is_within_commit(), frames.has_rest()) {
        (true, false) => Ok(applier.version),
        (true, true) => bail!(Corrupt, "the backup is damaged: other bytes follow its end"),
        (false, _) => bail!(Corrupt, "the backup is damaged: it is cut short"),
    }
}

/// Keeps others from writing for as long as it lives.
struct Follower {
    database: Database,
    /// Absent between commits, and within one that the replica has already.
    applying: Option<(Writer, Applier)>,
    unflushed: Option<Receipt>,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.database.journal().ledger().followers -= 1;
    }
}

impl Follower {
    fn new(database: Database) -> Self {
        database.journal().ledger().followers += 1;
        Self { database, applying: None, unflushed: None }
    }

    async fn follow(mut self, feed: Feed, context: TaskContext) -> Result<()> {
        let mut frames = FrameReader::of_changes(&context.budget);
        while let Some(bytes) = feed.next().await {
            frames.push(&bytes)?;
            let taken = self.take_all(&mut frames, &context).await;
            self.flush()?;
            taken?;
            self.database.journal().limit_log(&context).await;
        }
        if frames.has_rest() || self.applying.is_some() {
            bail!(ReplicationGap, "the stream ends within a commit. Ask for the changes after the replica's position");
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.database.journal().flush();
        self.unflushed.take().and_then(|receipt| receipt.get().cloned()).unwrap_or(Ok(()))
    }

    async fn take_all(&mut self, frames: &mut FrameReader, context: &TaskContext) -> Result<()> {
        while let Some((records, starts_commit)) = frames.next_records()? {
            if starts_commit {
                self.begin(&Begin::of(records)?).await?;
            }
            let Some((_, applier)) = &mut self.applying else { continue };
            applier.apply(records, context).await?;
            if let Some((mut writer, applier)) = self.applying.take_if(|(_, applier)| !applier.is_within_commit()) {
                let Version { catalog, mut history } = applier.version;
                (writer.catalog, history.is_replica) = (catalog, true);
                self.unflushed = writer.submit(Some(history), context).await?;
            }
            pause().await;
        }
        Ok(())
    }

    async fn begin(&mut self, begin: &Begin) -> Result<()> {
        if self.applying.is_some() {
            return Err(FrameReader::gap());
        }
        let writer = self.database.write_lock().await?;
        self.unflushed.as_ref().and_then(|receipt| receipt.get()).cloned().transpose()?;
        let own = self.database.journal().ledger().head().0.clone();
        // Their ids could be those of the tables that are to come.
        if !own.history.is_replica && own.catalog.tables().any(|table| is_temporary(&table.name)) {
            bail!(InvalidArgument, "a replica cannot have temporary tables. Drop them, and then follow");
        }
        let is_blank = own.catalog.is_blank() && (!own.history.is_replica || own.history.last().sequence == 0);
        if own.history.wants(begin, is_blank)? {
            self.applying = Some((writer, Applier::new(own)));
        }
        Ok(())
    }
}

pub(crate) fn read_only() -> basalt_types::Error {
    error!(ReadOnly, "this database is a replica. Write to the one that it follows, or promote it")
}

impl Database {
    /// One file with all that has been committed by now, encrypted if the database is. Writes may go on meanwhile.
    pub fn backup(&self) -> Task {
        let ledger = self.journal().settled();
        let (version, (frames, first)) = (ledger.committed.clone(), FrameWriter::of_backup(ledger.seal.clone()));
        drop(ledger);
        self.job(|_, context, output| {
            let mut sender = Sender::new(frames, output, context);
            work(async move {
                sender.send(vec![first]).await;
                sender.send_commit(None, &version).await
            })
        })
    }

    /// Names the last commit. A replica resumes with the changes after it.
    pub fn position(&self) -> String {
        self.journal().settled().committed.history.last().to_string()
    }

    /// The commits after a [position](Database::position), without end. They start with a snapshot if there is no
    /// position, or if those commits are no longer at hand. The task is waiting while there is nothing to send.
    pub fn changes(&self, after: Option<&str>) -> Task {
        let after = after.map(str::parse::<CommitId>).transpose();
        self.journal().settled().is_recorded = true;
        self.job(|database, context, output| {
            let sender = Sender::new(FrameWriter::of_changes(), output, context);
            work(async move { sender.send_changes(&database, after?.filter(|after| after.sequence > 0)).await })
        })
    }

    /// Applies the changes of another database until the feed ends. From the first of them on, this one is a replica.
    pub fn follow(&self) -> (Task, Feed) {
        let feed = Feed::new();
        (self.job(|database, context, _| work(Follower::new(database).follow(feed.clone(), context))), feed)
    }

    /// Whether it refuses writes, because it follows another database or has done so.
    pub fn is_replica(&self) -> bool {
        self.journal().ledger().is_replica()
    }

    /// Lets a replica take writes of its own. With the first of them, its history parts from the one it followed.
    pub fn promote(&self) -> Task {
        let lock = (self.journal().ledger().followers == 0).then(|| self.write_lock());
        self.job(|database, context, output| {
            work(async move {
                let Some(lock) = lock else {
                    bail!(InvalidArgument, "the database is following another. Stop that first")
                };
                let (writer, journal) = (lock.await?, database.journal());
                let mut history = journal.ledger().head().0.history.clone();
                history.is_replica = false;
                journal.ledger().epoch = database.next_seed();
                let receipt = writer.submit(Some(history), &context).await?;
                journal.acknowledge(receipt, &output).await
            })
        })
    }
}
