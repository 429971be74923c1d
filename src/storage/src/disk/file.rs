//! What a stored database needs of its host.

use std::ops::Range;
use std::{fmt, io};

use basalt_types::{Error, Result, error};

/// A file that is open for reading and writing. It is used only by the threads that step tasks, never by a pool.
///
/// After a crash, any part of what was written since the last flush may be missing. Bytes that no write touched must
/// be as they were.
pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills all of `bytes`, or fails.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
    /// Writes all of `bytes`, or fails: with [`io::ErrorKind::StorageFull`] if there is no room. A gap reads as zeros.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Only ever makes the file shorter.
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Returns once all earlier writes and truncations would survive a power cut.
    fn flush(&self) -> io::Result<()>;
}

/// The files of one database, both empty if it is new. The host keeps others from opening them meanwhile.
pub struct Files {
    pub data: Box<dyn File>,
    pub log: Box<dyn File>,
}

impl Files {
    /// Of `data` and `log`.
    pub const NAMES: [&str; 2] = ["basalt.data", "basalt.log"];
}

/// A file whose failures are Basalt's errors.
pub(super) struct Named {
    file: Box<dyn File>,
    name: &'static str,
}

impl Named {
    /// The data file and the log.
    pub fn both(Files { data, log }: Files) -> (Self, Self) {
        (Self { file: data, name: Files::NAMES[0] }, Self { file: log, name: Files::NAMES[1] })
    }

    fn failed(&self, cause: io::Error) -> Error {
        let name = self.name;
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => error!(
                StorageFull,
                "there is no room to write {name}: {cause}. Earlier commits are safe. Make room, then try again"
            ),
            _ => error!(Io, "could not use {name}: {cause}"),
        }
    }

    pub fn damaged(&self, how: fmt::Arguments) -> Error {
        error!(Corrupt, "{} is damaged: {how}. Restore the database from a backup", self.name)
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(|cause| self.failed(cause))
    }

    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        if len > 0 {
            self.file.read_at(offset, &mut bytes).map_err(|cause| self.failed(cause))?;
        }
        Ok(bytes)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(|cause| self.failed(cause))
    }

    pub fn write_zeros(&self, range: Range<u64>) -> Result<()> {
        const STEP: u64 = 1 << 20;
        let zeros = vec![0; STEP.min(range.end - range.start) as usize];
        let write = |start: u64| self.write(start, &zeros[..STEP.min(range.end - start) as usize]);
        range.clone().step_by(STEP as usize).try_for_each(write)
    }

    /// Leaves a file that is no longer than `size` as it is.
    pub fn shorten(&self, size: u64) -> Result<()> {
        if self.size()? > size { self.file.truncate(size).map_err(|cause| self.failed(cause)) } else { Ok(()) }
    }

    pub fn flush(&self) -> Result<()> {
        self.file.flush().map_err(|cause| self.failed(cause))
    }
}
