//! Commits as a stream of bytes, which may be cut anywhere on its way: a backup, or the changes for a replica.
//!
//! A commit takes one frame or more. Each frame but its first names the one before it, so none can be lost, repeated
//! or moved unnoticed.

use basalt_types::{Budget, Error, Reservation, Result, bail, error};

use super::header::{FORMAT_VERSION, newer_format};
use super::seal::{Encryption, Seal, crc, mark};
use crate::codec::take;

const MAGIC: &[u8; 4] = b"BSLT";
/// The magic, the version, the kind, the length of the body, the link, and their CRC.
const HEAD_BYTES: usize = 25;
const NO_LINK: [u8; 8] = [0; 8];

/// Opens a backup, and says how to get its key.
const KEY: u8 = 0;
const BACKUP: u8 = 1;
const CHANGES: u8 = 2;

pub struct FrameWriter {
    kind: u8,
    seal: Seal,
    link: [u8; 8],
}

impl FrameWriter {
    pub fn of_changes() -> Self {
        Self { kind: CHANGES, seal: Seal::default(), link: NO_LINK }
    }

    /// Also gives the first frame.
    pub fn of_backup(seal: Seal) -> (Self, Vec<u8>) {
        let mut body = Vec::new();
        seal.lock(&mut body, Vec::new(), MAGIC);
        (Self { kind: BACKUP, seal, link: NO_LINK }, Self { kind: KEY, ..Self::of_changes() }.frame(&body, true))
    }

    pub fn frame(&mut self, records: &[u8], ends_commit: bool) -> Vec<u8> {
        let len = records.len() + self.seal.overhead();
        let mut head =
            [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &[self.kind], &(len as u32).to_le_bytes(), &self.link].concat();
        head.extend(crc(&[&head]));
        let mut frame = Vec::with_capacity(HEAD_BYTES + len);
        frame.extend_from_slice(&head);
        frame.extend_from_slice(records);
        let mark = self.seal.close(&mut frame, HEAD_BYTES, &head);
        self.link = if ends_commit { NO_LINK } else { mark };
        frame
    }
}

struct Head {
    bytes: [u8; HEAD_BYTES],
    /// Of the body.
    len: usize,
    link: [u8; 8],
}

pub struct FrameReader {
    /// The kind that must come next.
    kind: u8,
    key: Option<Encryption>,
    seal: Seal,
    link: [u8; 8],
    buffer: Vec<u8>,
    /// How much of the buffer has been read.
    read: usize,
    /// The bytes before the buffer.
    passed: u64,
    memory: Reservation,
    budget: Budget,
}

impl FrameReader {
    pub fn of_changes(budget: &Budget) -> Self {
        let (key, seal, link, buffer, read, passed) = Default::default();
        let (memory, budget) = (budget.reservation("receiving data"), budget.clone());
        Self { kind: CHANGES, key, seal, link, buffer, read, passed, memory, budget }
    }

    pub fn of_backup(key: Option<Encryption>, budget: &Budget) -> Self {
        Self { kind: KEY, key, ..Self::of_changes(budget) }
    }

    fn what(&self) -> &'static str {
        if self.kind == CHANGES { "stream of changes" } else { "backup" }
    }

    fn damaged(&self, how: &str) -> Error {
        error!(Corrupt, "the {} is damaged: the frame at byte {} {how}", self.what(), self.passed + self.read as u64)
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.drain(..self.read);
        self.passed += std::mem::take(&mut self.read) as u64;
        self.memory.resize(2 * (self.buffer.len() + bytes.len()) as u64)?;
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Whether part of a frame has arrived.
    pub fn has_rest(&self) -> bool {
        self.read < self.buffer.len()
    }

    /// The records of the next frame if all of it has arrived, and whether they start a commit.
    pub fn next_records(&mut self) -> Result<Option<(&[u8], bool)>> {
        loop {
            let Some(Head { bytes: head, len, link }) = self.next_head()? else { return Ok(None) };
            let (start, damaged) = (self.read + HEAD_BYTES, self.damaged("fails its check"));
            let body = &mut self.buffer[start..start + len];
            self.link = mark(body);
            let records = start..start + self.seal.open(body, &head).ok_or(damaged)?.len();
            self.read = start + len;
            if self.kind != KEY {
                return Ok(Some((&self.buffer[records], link == NO_LINK)));
            }
            let locked = (&mut &self.buffer[records], &MAGIC[..]);
            (self.seal, _) = Seal::unlock(locked, self.key.as_ref(), "backup", &self.budget)?;
            self.kind = BACKUP;
        }
    }

    /// That of a frame which has arrived in full.
    fn next_head(&self) -> Result<Option<Head>> {
        let (rest, what) = (&self.buffer[self.read..], self.what());
        if rest.iter().zip(MAGIC).any(|(byte, magic)| byte != magic) {
            let is_first = self.passed == 0 && self.read == 0;
            return Err(if is_first {
                error!(Corrupt, "this is not a {what} of Basalt's")
            } else {
                self.damaged("has no head")
            });
        }
        let Some(head) = rest.first_chunk::<HEAD_BYTES>() else { return Ok(None) };
        let ((version, [kind]), (len, (link, check))): (_, (_, ([u8; 8], [u8; 4]))) = take(&mut &head[MAGIC.len()..])?;
        let (version, len) = (u32::from_le_bytes(version), u32::from_le_bytes(len) as usize);
        match kind {
            _ if version > FORMAT_VERSION => Err(newer_format(what, version)),
            _ if crc(&[&head[..HEAD_BYTES - 4]]) != check => Err(self.damaged("fails its check")),
            KEY if self.kind == CHANGES => bail!(InvalidArgument, "this is a backup. Restore it, and then follow"),
            CHANGES if self.kind == KEY => bail!(InvalidArgument, "this is a stream of changes, not a backup"),
            _ if kind == self.kind && (link == NO_LINK || link == self.link) => {
                Ok((rest.len() - HEAD_BYTES >= len).then_some(Head { bytes: *head, len, link }))
            }
            CHANGES if self.kind == CHANGES => Err(Self::gap()),
            _ => Err(self.damaged("does not belong after the one before it")),
        }
    }

    pub fn gap() -> Error {
        error!(ReplicationGap, "part of a commit is missing. Ask for the changes after the replica's position")
    }
}
