//! Writes a version of the database into the free space of the data file, a block at a time, while commits go on.
//!
//! Those commits go to the log, and are also carried at the end of the new root block. So the log is empty after every
//! checkpoint, however busy the writers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use basalt_types::{Result, TaskContext};

use super::Disk;
use super::data::{DataFile, Extent, Stored};
use super::header::{COPIES, Header, Root};
use super::seal::Seal;
use crate::Pacer;
use crate::codec::{Coded, Content, Piece, Tag, Version, commit_pieces, put_record};

/// Keeps any one flush short.
const MOST_UNFLUSHED_BYTES: u64 = 16 << 20;

/// From the weakest claim to the strongest. A checkpoint ends a weaker one that is under way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Upkeep,
    Request,
    /// It takes the place of a commit in the log, and its maker holds the write lock.
    Commit,
}

pub(super) struct Attempt {
    pub reason: Reason,
    is_overtaken: AtomicBool,
}

/// Dropping it gives its space back.
pub struct Checkpoint {
    attempt: Arc<Attempt>,
    data: Arc<DataFile>,
    seal: Seal,
    /// Blocks that end beyond this are moved towards the start.
    limit: Option<u64>,
    root: Vec<u8>,
    extents: Vec<Arc<Extent>>,
    /// They learn of their new homes once those are durable.
    written: Vec<(Arc<dyn Stored>, Arc<Extent>)>,
    unflushed: u64,
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        self.extents.clear();
        self.written.clear();
        self.data.trim();
    }
}

impl Checkpoint {
    /// `version` is the last one in the log when the checkpoint began, or the commit that it is for.
    pub async fn write(&mut self, version: &Version, context: &TaskContext) -> Result<()> {
        let mut pacer = Pacer::default();
        for piece in commit_pieces(None, version, &context.budget) {
            if self.attempt.is_overtaken.load(Relaxed) {
                break;
            }
            let written = self.add(piece?, context)?;
            self.unflushed += written;
            if self.unflushed > MOST_UNFLUSHED_BYTES {
                self.unflushed = 0;
                self.data.file.flush()?;
            }
            pacer.advance(written as usize / 8).await;
        }
        Ok(())
    }

    /// Gives the bytes written.
    fn add(&mut self, piece: Piece, context: &TaskContext) -> Result<u64> {
        let Content::Block(block) = &piece.0 else { return piece.write(&mut self.root).map(|()| 0) };
        let write = || {
            let _memory = piece.reserve(&context.budget)?;
            let mut content = Vec::with_capacity(block.size() as usize + 256);
            block.encode(&mut content)?;
            self.data.write(content, &self.seal)
        };
        let is_far = |home: &Extent| self.limit.is_some_and(|limit| home.reference.range().end > limit);
        let (extent, is_new) = match block.home().get().filter(|home| home.seal.is_same(&self.seal)) {
            None => (write()?, true),
            // A damaged block is reported to whoever needs it. It must not keep all else from being stored.
            Some(home) if is_far(&home) && self.data.has_room_before(&home) => {
                write().map_or((home, false), |moved| (moved, true))
            }
            Some(home) => (home, false),
        };
        let (reference, mut body) = (extent.reference, Vec::new());
        reference.put(&mut body);
        put_record(&mut self.root, Tag::Reference, &body);
        self.written.extend(is_new.then(|| (block.clone(), extent.clone())));
        self.extents.push(extent);
        Ok(if is_new { reference.len } else { 0 })
    }
}

impl Disk {
    /// `None` while one with as strong a reason is under way. All blocks will be under `seal`.
    pub fn begin_checkpoint(&mut self, reason: Reason, seal: Option<Seal>) -> Option<Checkpoint> {
        if let Some(running) = self.running.upgrade() {
            if running.reason >= reason {
                return None;
            }
            running.is_overtaken.store(true, Relaxed);
        }
        let attempt = Arc::new(Attempt { reason, is_overtaken: AtomicBool::new(false) });
        (self.running, self.carried, self.carried_weight) = (Arc::downgrade(&attempt), Vec::new(), 0);
        self.is_resting = true;
        let limit = (reason != Reason::Commit && self.is_wasteful(reason)).then(|| self.data.usage().0);
        let (data, seal) = (self.data.clone(), seal.unwrap_or_else(|| self.seal.clone()));
        let (root, extents, written, unflushed) = Default::default();
        Some(Checkpoint { attempt, data, seal, limit, root, extents, written, unflushed })
    }

    /// Makes a checkpoint that has been written the current one. Says whether it was still wanted.
    pub fn finish_checkpoint(&mut self, mut checkpoint: Checkpoint) -> Result<bool> {
        if checkpoint.attempt.is_overtaken.load(Relaxed) {
            return Ok(false);
        }
        self.repair()?;
        let seal = checkpoint.seal.clone();
        let root = self.data.write([&checkpoint.root[..], &std::mem::take(&mut self.carried)].concat(), &seal)?;
        self.data.file.flush()?;
        self.has_leftovers |= !seal.is_same(&self.seal);
        let named = Root { block: root.reference, has_leftovers: self.has_leftovers };
        let header = Header::new(self.header.id, self.header.generation + 1, Some(named), &seal);
        let mut extents = std::mem::take(&mut checkpoint.extents);
        extents.push(root);
        if let Err(error) = header.write(&self.data.file, COPIES[1]) {
            self.unsound_copy = Some((COPIES[1], extents));
            return Err(self.after_failure(error));
        }
        for (block, extent) in checkpoint.written.drain(..) {
            block.home().set(extent);
        }
        self.unsound_copy = Some((COPIES[0], std::mem::replace(&mut self.extents, extents)));
        (self.header, self.seal, self.running) = (header, seal, Weak::new());
        (self.weight, self.is_resting) = (self.carried_weight, false);
        // One copy is enough for now, and the next write waits for the other.
        _ = self.repair();
        let has_compacted = checkpoint.limit.is_some();
        drop(checkpoint);
        self.log.restart(self.header.generation);
        let waste = self.data.usage().1;
        self.lasting_waste = if has_compacted { waste } else { self.lasting_waste.min(waste) };
        Ok(true)
    }
}
