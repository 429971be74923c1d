//! A database in a directory, natively.
//!
//! The operating system's lock on the data file keeps other native processes out, and ends with its holder. Node has no
//! such locks. There, whoever has the directory leaves a file named after its process, so that is done here as well.

use std::fs::{self, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_types::task::lock;
use basalt_types::{Result, bail, error};

use super::{File, Files};

/// Node touches its lock file every second.
const SILENCE_OF_THE_DEAD: Duration = Duration::from_secs(6);

struct LockFile(PathBuf);

impl Drop for LockFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

struct NativeFile {
    _lock: Arc<LockFile>,
    file: Mutex<fs::File>,
}

impl Files {
    /// Creates the directory and the files if they are missing. It is locked until the database has been dropped.
    pub fn in_directory(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match open(path) {
            Ok(Some(files)) => Ok(files),
            Ok(None) => bail!(Locked, "the database at {path:?} is open already. Close it there first"),
            Err(cause) => Err(error!(Io, "could not open the database at {path:?}: {cause}")),
        }
    }
}

fn open(directory: &Path) -> io::Result<Option<Files>> {
    let directory = &std::path::absolute(directory)?;
    let made = directory.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(directory)?;
    let open = |name| OpenOptions::new().read(true).write(true).create(true).truncate(false).open(directory.join(name));
    let (data, log) = (open(Files::NAMES[0])?, open(Files::NAMES[1])?);
    match data.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    let lock = Arc::new(LockFile(directory.join(format!("lock.{}", std::process::id()))));
    fs::write(&lock.0, "")?;
    for entry in fs::read_dir(directory)? {
        let other = entry?.path();
        let name = other.file_name().and_then(|name| name.to_str()?.strip_prefix("lock."));
        let Some(owner) = name.filter(|name| other != lock.0 && name.starts_with(char::is_numeric)) else { continue };
        // A bare id is that of a native process, which would have the data file's lock if it lived.
        if owner.contains('.') && is_alive(&other, owner) {
            return Ok(None);
        }
        _ = fs::remove_file(other);
    }
    if cfg!(unix) {
        directory.ancestors().take(made + 1).try_for_each(|changed| fs::File::open(changed)?.sync_all())?;
    }
    let file = |file| Box::new(NativeFile { _lock: lock.clone(), file: Mutex::new(file) });
    Ok(Some(Files { data: file(data), log: file(log) }))
}

/// `owner` starts with the id of a Node process and the time of its start.
fn is_alive(lock_file: &Path, owner: &str) -> bool {
    let mut parts = owner.split('.');
    let stat = fs::read_to_string(format!("/proc/{}/stat", parts.next().unwrap_or_default())).unwrap_or_default();
    // Fields 3 and 22 of proc(5).
    let fields = Vec::from_iter(stat.rsplit(") ").next().unwrap_or_default().split(' '));
    if fields.get(19).is_some_and(|start| Some(*start) == parts.next()) {
        return fields[0] != "Z";
    }
    let touched = || fs::metadata(lock_file).and_then(|metadata| metadata.modified()).ok();
    let Some(first) = touched() else { return false };
    let mut silence = first.elapsed().unwrap_or_default();
    while silence < SILENCE_OF_THE_DEAD && touched() == Some(first) {
        std::thread::sleep(SILENCE_OF_THE_DEAD / 24);
        silence += SILENCE_OF_THE_DEAD / 24;
    }
    touched().is_some_and(|last| last != first)
}

impl File for NativeFile {
    fn size(&self) -> io::Result<u64> {
        Ok(lock(&self.file).metadata()?.len())
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        lock(&self.file).set_len(size)
    }

    fn flush(&self) -> io::Result<()> {
        lock(&self.file).sync_data()
    }
}
