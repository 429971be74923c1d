//! What a stored database needs of its host.

use std::io;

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
