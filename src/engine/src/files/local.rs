//! The files of a database that runs natively: those registered with it, and those under its allowed paths.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use basalt_formats::{ByteSource, Bytes, Host, NewFile};
use basalt_types::task::{Work, lock, work};
use basalt_types::{Budget, Error, Result, bail, error};

use crate::Database;

const PURPOSE: &str = "reading a file";

pub(crate) struct LocalFiles {
    registered: Mutex<BTreeMap<String, Bytes>>,
    /// Without links.
    allowed: Mutex<Vec<PathBuf>>,
    budget: Budget,
}

impl Database {
    /// Makes these bytes readable as `FROM 'name'`. They count against the memory limit.
    pub fn register(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let memory = self.budget().reserve_buffer("registering a file", bytes.capacity() as u64)?;
        lock(&self.local_files().registered).insert(name.into(), Bytes::new(bytes, memory));
        Ok(())
    }

    /// Says whether the name was registered.
    pub fn unregister(&self, name: &str) -> bool {
        lock(&self.local_files().registered).remove(name).is_some()
    }

    /// Lets SQL read and write this file, or all files below this folder.
    pub fn allow_path(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        lock(&self.local_files().allowed).push(without_links(path).map_err(failure(path))?);
        Ok(())
    }
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Io, "cannot use '{}': {cause}", path.display())
}

/// The end of the path need not exist.
fn without_links(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(Path::new(".").join(path))?;
    path.canonicalize().or_else(|cause| match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(without_links(folder)?.join(name)),
        None => Err(cause),
    })
}

impl LocalFiles {
    pub fn new(budget: Budget) -> Self {
        Self { registered: Mutex::default(), allowed: Mutex::default(), budget }
    }

    fn reach(&self, name: &str) -> Result<PathBuf> {
        let is_allowed = |path: &PathBuf| lock(&self.allowed).iter().any(|allowed| path.starts_with(allowed));
        let forbidden = || error!(Forbidden, "'{name}' is not a registered file, nor under a path given to allow_path");
        without_links(Path::new(name)).ok().filter(is_allowed).ok_or_else(forbidden)
    }

    /// Links to folders are not followed, since they may form a circle.
    fn add_names(&self, folder: &str, depth: u32, names: &mut Vec<String>) -> Result<()> {
        let Some(path) = self.reach(folder).ok().filter(|path| path.is_dir()) else { return Ok(()) };
        for entry in fs::read_dir(&path).map_err(failure(&path))? {
            let entry = entry.map_err(failure(&path))?;
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            if entry.path().is_file() {
                names.push(name);
            } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add_names(&(name + "/"), depth - 1, names)?;
            }
        }
        Ok(())
    }
}

impl Host for LocalFiles {
    fn open<'a>(&'a self, name: &'a str) -> Work<'a, Arc<dyn ByteSource>> {
        work(async move {
            if let Some(bytes) = lock(&self.registered).get(name) {
                return Ok(Arc::new(bytes.clone()) as _);
            }
            let path = self.reach(name)?;
            let version = fs::metadata(&path).and_then(version_of).map_err(failure(Path::new(name)))?;
            Ok(Arc::new(DiskFile { path, version, budget: self.budget.clone() }) as _)
        })
    }

    fn list<'a>(&'a self, folder: &'a str, depth: u32) -> Work<'a, Vec<String>> {
        work(async move {
            let mut names =
                Vec::from_iter(lock(&self.registered).keys().filter(|name| name.starts_with(folder)).cloned());
            self.add_names(folder, depth, &mut names).map(|()| names)
        })
    }

    fn create<'a>(&'a self, name: &'a str) -> Work<'a, Box<dyn NewFile>> {
        work(async move {
            let path = self.reach(name)?;
            let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), name);
            let draft = path.with_file_name(format!(".basalt-{unique:x}.tmp"));
            let file = File::create_new(&draft).map_err(failure(&path))?;
            Ok(Box::new(Draft { file, draft, path }) as _)
        })
    }

    fn decode<'a>(&'a self, encoding: &'a str, _: Vec<u8>) -> Work<'a, Vec<u8>> {
        work(
            async move { bail!(Unsupported, "the encoding {encoding} needs a JavaScript host. Save the file as UTF-8") },
        )
    }
}

fn version_of(metadata: fs::Metadata) -> io::Result<(u64, SystemTime)> {
    if metadata.is_file() {
        Ok((metadata.len(), metadata.modified()?))
    } else {
        Err(io::Error::other("it is not a file"))
    }
}

/// Opened for each read, since a pattern may match more files than a process can keep open.
struct DiskFile {
    path: PathBuf,
    version: (u64, SystemTime),
    budget: Budget,
}

impl DiskFile {
    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(&self.path)?, vec![0; (range.end - range.start) as usize]);
        if version_of(file.metadata()?)? != self.version {
            return Err(io::Error::other("it changed while it was being read"));
        }
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl ByteSource for DiskFile {
    fn size(&self) -> u64 {
        self.version.0
    }

    fn fetch(&self, range: Range<u64>) -> Work<'_, Bytes> {
        work(async move {
            let memory = self.budget.reserve_buffer(PURPOSE, range.end - range.start)?;
            Ok(Bytes::new(DiskFile::read(self, range).map_err(failure(&self.path))?, memory))
        })
    }
}

struct Draft {
    file: File,
    draft: PathBuf,
    path: PathBuf,
}

impl NewFile for Draft {
    fn write(&mut self, bytes: Vec<u8>) -> Work<'_, ()> {
        work(async move { self.file.write_all(&bytes).map_err(failure(&self.path)) })
    }

    fn save(&mut self) -> Work<'_, ()> {
        let keep_permissions =
            fs::metadata(&self.path).map_or(Ok(()), |old| self.file.set_permissions(old.permissions()));
        let saved =
            keep_permissions.and_then(|()| self.file.sync_all()).and_then(|()| fs::rename(&self.draft, &self.path));
        work(async { saved.map_err(failure(&self.path)) })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Once it is saved there is nothing to remove.
        let _ = fs::remove_file(&self.draft);
    }
}
