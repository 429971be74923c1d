//! The commits since the last checkpoint.
//!
//! A frame holds the commits that share a flush. It is flushed before anything is written after it, so only the last
//! frame can be torn, and a bad frame with a sound head after it is damage:
//!
//! ```text
//! header │ frame │ frame │ to░░ 0000         a torn tail, which was never acknowledged: dropped
//! header │ fr░me │ frame │ end  0000         damage: reported
//! ```
//!
//! The `end` is a head without a body. It follows a flush that no other does, so that damage to the last frame is told apart too.
//! Zeros are written ahead: a flush is faster if the file's length stays, and they leave room to delete on a full disk.

use basalt_types::{Budget, Result};

use super::file::Named;
use super::header::Header;
use super::seal::{Seal, crc};

const MAGIC: &[u8; 8] = b"BASALTLG";
/// After the magic and the id.
const FRAMES_START: u64 = 16;
/// The body's length, the generation, and their CRC.
const HEAD_BYTES: usize = 12;

pub(super) struct Log {
    file: Named,
    id: [u8; 8],
    generation: u32,
    /// Of the last frame.
    end: u64,
    /// How far the file is known to reach.
    size: u64,
    spare: u64,
    /// Whether something that was not acknowledged may lie after the end.
    has_debris: bool,
    /// Whether the last frame has yet to get an `end` after it.
    pub needs_mark: bool,
}

impl Log {
    /// Keeps between one and two times `spare` bytes ahead.
    pub fn new(file: Named, header: &Header, spare: u64) -> Self {
        let Header { id, generation, .. } = *header;
        Self {
            file,
            id,
            generation,
            end: FRAMES_START,
            size: FRAMES_START,
            spare,
            has_debris: false,
            needs_mark: false,
        }
    }

    fn header(&self) -> Vec<u8> {
        [*MAGIC, self.id].concat()
    }

    /// One that is there is left alone: a crash could tear it.
    pub fn write_header(&self) -> Result<()> {
        if self.file.read(0, self.file.size()?.min(FRAMES_START))? != self.header() {
            self.file.write(0, &self.header())?;
        }
        self.file.flush()
    }

    /// Ties a frame to its place.
    fn context(&self, offset: u64, generation: u32) -> [u8; 20] {
        let mut context = [0; 20];
        context[..8].copy_from_slice(&self.id);
        context[8..16].copy_from_slice(&offset.to_le_bytes());
        context[16..].copy_from_slice(&generation.to_le_bytes());
        context
    }

    fn head(&self, offset: u64, len: u32, generation: u32) -> [u8; HEAD_BYTES] {
        let len = len.to_le_bytes();
        bytemuck::cast([len, generation.to_le_bytes(), crc(&[&self.context(offset, generation), &len])])
    }

    /// The length and generation in the head at `offset`, if there is one that is not from an earlier checkpoint.
    fn head_at(&self, bytes: &[u8], offset: usize) -> Option<(usize, u32)> {
        let head: &[u8; HEAD_BYTES] = bytes.get(offset..)?.first_chunk()?;
        let [len, generation, _] = bytemuck::cast::<_, [[u8; 4]; 3]>(*head).map(u32::from_le_bytes);
        let is_likely = generation >= self.generation && len as usize <= bytes.len();
        (is_likely && *head == self.head(offset as u64, len, generation)).then_some((len as usize, generation))
    }

    /// The records of all frames. Writes nothing.
    ///
    /// They must fit the limit, but do not count against it: they did not while they were written, and a database that
    /// was nearly full has to open again.
    pub fn read(&mut self, seal: &Seal, budget: &Budget) -> Result<Vec<u8>> {
        let size = self.file.size()?;
        drop(budget.reserve_buffer("reading the log", size)?);
        let mut bytes = self.file.read(0, size)?;
        if !bytes.starts_with(&self.header()) {
            return Err(self.file.damaged(format_args!("it is missing, has no sound header or is another database's")));
        }
        let (mut offset, mut kept) = (FRAMES_START as usize, 0);
        while let Some((len, generation)) = self.head_at(&bytes, offset).filter(|head| head.1 == self.generation) {
            let (start, context) = (offset + HEAD_BYTES, self.context(offset as u64, generation));
            let body = bytes.get_mut(start..start + len).and_then(|body| seal.open(body, &context));
            let Some(records) = body.map(<[u8]>::len) else { break };
            bytes.copy_within(start..start + records, kept);
            (offset, kept) = (start + len, kept + records);
        }
        for later in offset..bytes.len() {
            let how = match self.head_at(&bytes, later) {
                Some((_, generation)) if generation > self.generation => "is newer than the data file",
                Some(_) if later > offset => "fails its check",
                _ => continue,
            };
            return Err(self.file.damaged(format_args!("the frame at byte {offset} {how}")));
        }
        bytes.truncate(kept);
        (self.end, self.has_debris) = (offset as u64, true);
        Ok(bytes)
    }

    /// Makes all frames durable, and makes sure that nothing after them can come back.
    pub fn repair(&mut self) -> Result<()> {
        if self.has_debris {
            self.size = self.end;
            self.file.shorten(self.end)?;
            self.file.flush()?;
            self.has_debris = false;
            self.mark_end();
        }
        Ok(())
    }

    /// No commit depends on the mark.
    pub fn mark_end(&mut self) {
        self.needs_mark = false;
        if self.end > FRAMES_START && self.file.write(self.end, &self.head(self.end, 0, self.generation)).is_ok() {
            self.size = self.size.max(self.end + HEAD_BYTES as u64);
        }
    }

    fn extend_past(&mut self, end: u64) -> Result<()> {
        if self.size < end + self.spare {
            self.extend_to(end + 2 * self.spare).or_else(|_| self.extend_to(end + self.spare))?;
        }
        Ok(())
    }

    fn extend_to(&mut self, size: u64) -> Result<()> {
        self.file.write_zeros(self.size..size).inspect_err(|_| _ = self.file.shorten(self.size))?;
        self.size = size;
        Ok(())
    }

    /// Returns once the records are durable. Only those that `make_room` may use up the spare bytes.
    pub fn append(&mut self, records: &[u8], make_room: bool, seal: &Seal) -> Result<()> {
        let len = records.len() + seal.overhead();
        let mut frame = Vec::with_capacity(HEAD_BYTES + len);
        frame.extend_from_slice(&self.head(self.end, len as u32, self.generation));
        frame.extend_from_slice(records);
        seal.close(&mut frame, HEAD_BYTES, &self.context(self.end, self.generation));
        let end = self.end + frame.len() as u64;
        self.extend_past(end).or_else(|error| if make_room { Ok(()) } else { Err(error) })?;
        self.has_debris = true;
        self.file.write(self.end, &frame)?;
        self.file.flush()?;
        (self.end, self.size, self.has_debris) = (end, self.size.max(end), false);
        self.needs_mark = true;
        Ok(())
    }

    /// Lets another file have the spare bytes.
    pub fn release_spare(&mut self) {
        let end = self.end + if self.end > FRAMES_START { HEAD_BYTES as u64 } else { 0 };
        self.size = self.size.min(end);
        _ = self.file.shorten(end);
    }

    /// Makes sure that no frame of an earlier generation is left.
    pub fn erase_old_frames(&mut self) -> Result<()> {
        self.has_debris = true;
        self.repair()
    }

    /// As far as there is room.
    pub fn keep_spare(&mut self) {
        _ = self.extend_past(self.end);
    }

    /// Starts anew after a checkpoint. Frames of other generations count for nothing, so a failure does no harm.
    pub fn restart(&mut self, generation: u32) {
        (self.generation, self.end, self.has_debris) = (generation, FRAMES_START, false);
        self.release_spare();
        self.keep_spare();
    }
}
