//! The blocks of the data file.
//!
//! A block is never overwritten while anything holds its [`Extent`]: the last checkpoint, or a snapshot whose columns
//! are still to be read. Its space is free once the last holder has gone.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use basalt_types::task::lock;
use basalt_types::{Budget, Result};

use super::file::Named;
use super::header::BLOCKS_START;
use super::seal::{Seal, mark};
use super::space::Space;
use crate::codec::coded_struct;

/// An immutable part of a table that is stored as one block.
pub(crate) trait Stored: Send + Sync {
    fn home(&self) -> &Home;
    /// About the length of the block.
    fn size(&self) -> u64;
    fn encode(&self, out: &mut Vec<u8>) -> Result<()>;
}

/// Where a part was last written, if it has been.
#[derive(Default)]
pub(crate) struct Home(Mutex<Option<Arc<Extent>>>);

impl Home {
    pub fn at(extent: Arc<Extent>) -> Self {
        Self(Mutex::new(Some(extent)))
    }

    pub fn get(&self) -> Option<Arc<Extent>> {
        lock(&self.0).clone()
    }

    pub fn set(&self, extent: Arc<Extent>) {
        *lock(&self.0) = Some(extent);
    }
}

impl fmt::Debug for Home {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Home")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub offset: u64,
    pub len: u64,
    /// Keeps a sound block that once lay in the same place from passing for this one.
    pub mark: [u8; 8],
}

coded_struct!(Reference { offset, len, mark });

impl Reference {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.len)
    }
}

pub(crate) struct Extent {
    pub reference: Reference,
    pub seal: Seal,
    data: Arc<DataFile>,
}

impl Extent {
    /// Another block of the same checkpoint.
    pub fn beside(&self, reference: Reference) -> Arc<Self> {
        self.data.extent(reference, &self.seal)
    }

    pub fn budget(&self) -> &Budget {
        &self.data.budget
    }

    /// The block's content. `place` says what it is part of.
    pub fn read(&self, place: &str) -> Result<Vec<u8>> {
        let Reference { offset, len, mark: expected } = self.reference;
        let damaged =
            || self.data.file.damaged(format_args!("the block at byte {offset}, of {place}, fails its check"));
        if self.reference.range().end > lock(&self.data.room).size {
            return Err(self.data.file.damaged(format_args!("it is cut short, and lacks part of {place}")));
        }
        let _memory = self.budget().reserve_buffer("reading the database", len)?;
        let mut bytes = self.data.file.read(offset, len)?;
        let is_expected = mark(&bytes) == expected;
        let len = self.seal.open(&mut bytes, &[]).filter(|_| is_expected).ok_or_else(damaged)?.len();
        bytes.truncate(len);
        Ok(bytes)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        if let Some(space) = &mut lock(&self.data.room).space {
            space.free(self.reference.range());
        }
    }
}

pub(super) struct DataFile {
    pub file: Named,
    budget: Budget,
    room: Mutex<Room>,
}

struct Room {
    /// Not below the length of the file.
    size: u64,
    /// Unknown until the checkpoint has been read.
    space: Option<Space>,
}

impl Room {
    fn space(&mut self) -> &mut Space {
        self.space.as_mut().expect("the space has been surveyed")
    }
}

impl DataFile {
    pub fn new(file: Named, budget: Budget) -> Result<Arc<Self>> {
        let room = Mutex::new(Room { size: file.size()?, space: None });
        Ok(Arc::new(Self { file, budget, room }))
    }

    pub fn extent(self: &Arc<Self>, reference: Reference, seal: &Seal) -> Arc<Extent> {
        Arc::new(Extent { reference, seal: seal.clone(), data: self.clone() })
    }

    /// Takes all but the `used` extents, which ascend, for free.
    pub fn survey(&self, used: &[Arc<Extent>]) -> Result<()> {
        let (mut room, mut space) = (lock(&self.room), Space::default());
        space.claim(0..BLOCKS_START);
        for extent in used {
            space.claim(extent.reference.range()).ok_or_else(crate::codec::malformed)?;
        }
        if !used.is_empty() && space.end > room.size {
            return Err(self.file.damaged(format_args!("it is cut short, from {} to {} bytes", space.end, room.size)));
        }
        room.space = Some(space);
        Ok(())
    }

    /// The bytes that are in use, and those that are not.
    pub fn usage(&self) -> (u64, u64) {
        let mut room = lock(&self.room);
        let used = room.space().used();
        (used, room.size.saturating_sub(used))
    }

    pub fn has_room_before(&self, extent: &Extent) -> bool {
        lock(&self.room).space().find(extent.reference.len) < extent.reference.offset
    }

    /// The block is not durable before the next flush.
    pub fn write(self: &Arc<Self>, mut content: Vec<u8>, seal: &Seal) -> Result<Arc<Extent>> {
        let (mark, len) = (seal.close(&mut content, 0, &[]), content.len() as u64);
        let mut room = lock(&self.room);
        let offset = room.space().take(len);
        room.size = room.size.max(offset + len);
        drop(room);
        let extent = self.extent(Reference { offset, len, mark }, seal);
        self.file.write(offset, &content).map(|()| extent)
    }

    /// Gives the free end of the file back. If that fails, it is tried again next time.
    pub fn trim(&self) {
        let mut room = lock(&self.room);
        let end = room.space().end;
        if end < room.size && self.file.shorten(end).is_ok() {
            room.size = end;
        }
    }

    pub fn erase_free_space(&self) -> Result<()> {
        let mut room = lock(&self.room);
        room.space().holes().try_for_each(|hole| self.file.write_zeros(hole))?;
        self.file.shorten(room.space().end)?;
        self.file.flush()
    }
}
