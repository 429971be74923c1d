//! A database in two files: the last checkpoint, and a log of the commits since. docs/format.md gives the layout.
//!
//! Nothing that recovery could need is ever overwritten. A commit counts once its frame of the log is flushed, and a
//! checkpoint once a header that names it is. A write that fails may still reach the disk, so it is undone, durably,
//! before any other is made.

mod checkpoint;
mod data;
#[cfg(not(target_arch = "wasm32"))]
mod directory;
mod file;
mod frames;
mod header;
mod log;
mod seal;
mod space;

use std::sync::{Arc, Weak};

use basalt_types::{Error, ErrorCode, Result, TaskContext, bail, error};

use crate::codec::{Applier, Logged, Version, require};
use checkpoint::Attempt;
pub use checkpoint::{Checkpoint, Reason};
use data::DataFile;
pub(crate) use data::{Extent, Home, Reference, Stored};
use file::Named;
pub use file::{File, Files};
pub use frames::{FrameReader, FrameWriter};
pub use header::FORMAT_VERSION;
use header::{BLOCKS_START, COPIES, Found, Header, Root};
use log::Log;
pub use seal::{Encryption, Seal, Secret};

pub struct Disk {
    data: Arc<DataFile>,
    log: Log,
    seal: Seal,
    header: Header,
    /// The blocks of the current checkpoint.
    extents: Vec<Arc<Extent>>,
    /// The offset of a copy of the header that may differ from `header`, and the blocks that it may name.
    unsound_copy: Option<(u64, Vec<Arc<Extent>>)>,
    running: Weak<Attempt>,
    /// The commits since the running checkpoint began.
    carried: Vec<u8>,
    carried_weight: u64,
    /// That of the commits which a recovery would replay.
    weight: u64,
    log_bytes: u64,
    /// The unused bytes that moving blocks could not give back.
    lasting_waste: u64,
    /// Whether a checkpoint has been begun, but not finished, since the last commit.
    is_resting: bool,
    has_leftovers: bool,
}

/// Files that have yet to be read or written.
pub struct Site {
    data: Named,
    log: Named,
    found: Result<Found>,
}

/// A database as recovery found it, and the records of its log.
pub type Recovered = (Disk, Version, Vec<u8>);

impl Site {
    pub fn new(files: Files) -> Self {
        let (data, log) = Named::both(files);
        Self { found: Header::find(&data, &log), data, log }
    }

    pub fn is_vacant(&self) -> bool {
        matches!(self.found, Ok(Found::Nothing))
    }

    /// Writes to the files only once all is known to be well.
    pub async fn recover(self, key: Option<&Encryption>, context: &TaskContext) -> Result<Recovered> {
        let Found::Header(header, other_copy) = self.found? else { bail!(InvalidArgument, "there is no database") };
        let (seal, Root { block, has_leftovers }) = header.unlock(key, &context.budget)?;
        let mut disk = Disk::new((self.data, self.log), header, seal, context)?;
        let root = disk.data.extent(block, &disk.seal);
        let records = root.read("the list of tables")?;
        let logged = disk.log.read(&disk.seal, &context.budget)?;
        let mut applier = Applier::of_checkpoint(root);
        applier.apply(&records, context).await?;
        disk.extents = Vec::from_iter(std::mem::take(&mut applier.extents).into_values());
        disk.data.survey(&disk.extents)?;
        let carried = records.len() - crate::split_commits(&records).next().map_or(0, <[u8]>::len);
        applier.apply(&logged, context).await?;
        require(!applier.is_within_commit())?;

        disk.weight = 4 * (carried + logged.len()) as u64;
        // What a killed process wrote can be read before it is durable.
        disk.data.file.flush()?;
        disk.unsound_copy = other_copy.map(|offset| (offset, Vec::new()));
        // A full disk must not keep the data from being read. The first write tries again.
        disk.repair().or_else(|error| if error.code == ErrorCode::StorageFull { Ok(()) } else { Err(error) })?;
        disk.data.trim();
        disk.has_leftovers = has_leftovers;
        disk.erase_leftovers();
        Ok((disk, applier.version, logged))
    }

    /// Stores a database. One that is there already stays whole until the new one is.
    pub async fn store(self, version: &Version, seal: Seal, random: u64, context: &TaskContext) -> Result<Disk> {
        let (header, other_copy) = match self.found {
            Ok(Found::Header(header, other_copy)) => (header, other_copy),
            Err(error) if error.code == ErrorCode::Io => return Err(error),
            _ => {
                for file in [&self.log, &self.data] {
                    file.shorten(0)?;
                    file.flush()?;
                }
                let header = Header::new(random.to_le_bytes(), 0, None, &Seal::default());
                header.write(&self.data, COPIES[0])?;
                (header, None)
            }
        };
        let old = Reference { offset: BLOCKS_START, len: self.data.size()?.saturating_sub(BLOCKS_START), mark: [0; 8] };
        let mut disk = Disk::new((self.data, self.log), header, seal, context)?;
        disk.extents.extend((old.len > 0).then(|| disk.data.extent(old, &disk.seal)));
        disk.data.survey(&disk.extents)?;
        disk.unsound_copy = other_copy.map(|offset| (offset, Vec::new()));
        disk.has_leftovers = old.len > 0;
        disk.log.write_header()?;
        let mut checkpoint = disk.begin_checkpoint(Reason::Commit, None).expect("no other has begun");
        checkpoint.write(version, context).await?;
        disk.finish_checkpoint(checkpoint)?;
        disk.repair().map(|()| disk)
    }
}

impl Disk {
    fn new((data, log): (Named, Named), header: Header, seal: Seal, context: &TaskContext) -> Result<Self> {
        let log_bytes = context.tuning.log_bytes;
        Ok(Self {
            data: DataFile::new(data, context.budget.clone())?,
            log: Log::new(log, &header, log_bytes / 64),
            seal,
            header,
            extents: Vec::new(),
            unsound_copy: None,
            running: Weak::new(),
            carried: Vec::new(),
            carried_weight: 0,
            weight: 0,
            log_bytes,
            lasting_waste: 0,
            is_resting: false,
            has_leftovers: false,
        })
    }

    pub fn seal(&self) -> &Seal {
        &self.seal
    }

    /// Makes commits durable, all or none.
    pub fn append(&mut self, &Logged { ref records, weight, make_room }: &Logged) -> Result<()> {
        self.repair()?;
        if let Err(error) = self.log.append(records, make_room, &self.seal) {
            return Err(self.after_failure(error));
        }
        (self.weight, self.is_resting) = (self.weight + weight, false);
        if self.running.strong_count() > 0 {
            self.carried.extend_from_slice(records);
            self.carried_weight += weight;
        }
        Ok(())
    }

    /// Whether damage to the last commit would still pass for a torn write.
    pub fn needs_mark(&self) -> bool {
        self.log.needs_mark
    }

    pub fn mark_log(&mut self) {
        if self.log.needs_mark {
            self.log.mark_end();
        }
    }

    fn repair(&mut self) -> Result<()> {
        if let Some((offset, _)) = self.unsound_copy {
            self.header.write(&self.data.file, offset)?;
            self.unsound_copy = None;
        }
        self.log.repair()
    }

    fn after_failure(&mut self, error: Error) -> Error {
        match self.repair() {
            Ok(()) => error,
            Err(_) => error!(Io, "{error}. The write could not be undone either, so it may be there after a crash"),
        }
    }

    /// Upkeep does not try again where moving blocks has failed. A request does: each round makes room for the next.
    fn is_wasteful(&self, reason: Reason) -> bool {
        let (used, waste) = self.data.usage();
        let excused = if reason == Reason::Upkeep { self.lasting_waste } else { 0 };
        waste > excused + used / 2 + self.log_bytes / 16
    }

    /// A large database earns a longer log, because scattered writes leave more of it to rewrite.
    fn full_weight(&self) -> u64 {
        self.log_bytes + (self.data.usage().0 / 16).min(7 * self.log_bytes)
    }

    pub fn is_checkpoint_due(&self) -> bool {
        !self.is_resting
            && self.running.strong_count() == 0
            && (self.weight > self.full_weight() || self.is_wasteful(Reason::Upkeep))
    }

    /// Whether checkpoints have been due for so long that nobody seems to make them.
    pub fn is_checkpoint_overdue(&self) -> bool {
        self.weight > 4 * self.log_bytes && self.weight > 4 * self.full_weight() && self.is_checkpoint_due()
    }

    /// Whether a checkpoint would change nothing.
    pub fn is_tidy(&self) -> bool {
        self.weight == 0 && !self.is_wasteful(Reason::Request)
    }

    /// Leaves the files as short as they can be, without even the room that is kept for a full disk.
    pub fn trim(&mut self) {
        self.log.release_spare();
        self.data.trim();
    }

    /// Takes that room again.
    pub fn keep_spare(&mut self) {
        self.log.keep_spare();
    }

    /// Overwrites what was stored under another key, or by another database. If that fails, or a crash comes first, it
    /// is done at the next opening.
    pub fn erase_leftovers(&mut self) {
        if self.has_leftovers {
            let erased = self.repair().and_then(|()| self.data.erase_free_space());
            self.has_leftovers = erased.and_then(|()| self.log.erase_old_frames()).is_err();
        }
    }
}
