//! A disk that loses, tears and reorders whatever has not been flushed, fills up, and fails.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};

use basalt::{File, Files};
use fastrand::Rng;

/// The contents of the data file and the log.
pub type Image = [Vec<u8>; 2];

enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match *self {
            Self::Write(offset, ref bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[offset..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Truncate(size) => file.truncate(size),
        }
    }

    /// What may be left of it after a power cut.
    fn apply_torn(&self, file: &mut Vec<u8>, rng: &mut Rng) {
        match (self, rng.u8(..6)) {
            (_, 0 | 1) => {}
            (Self::Write(offset, bytes), kind @ 2..=4) => {
                let (start, end) = (rng.usize(..=bytes.len()), rng.usize(..=bytes.len()));
                let part = if kind == 2 { 0..end } else { start.min(end)..start.max(end) };
                let mut kept = bytes[part.clone()].to_vec();
                // Noise just after the magic of a header would read as a later format, which is refused too.
                if kind == 4 && part.start >= 12 {
                    rng.fill(&mut kept);
                }
                Self::Write(offset + part.start, kept).apply(file);
            }
            _ => self.apply(file),
        }
    }
}

#[derive(Default)]
pub struct Medium {
    /// What a read sees, and so what a killed process leaves.
    pub current: Image,
    durable: Image,
    unflushed: [Vec<Change>; 2],
    /// The most that both files may hold together.
    pub capacity: Option<usize>,
    /// Which of the next writes, truncations and flushes fail: a bit for each, the lowest first.
    pub faults: u64,
    /// If present, a power cut is tried after each write, truncation and flush.
    pub rng: Option<Rng>,
    pub crashes: Vec<Image>,
    pub ignores_flushes: bool,
    pub flushes: usize,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

impl Medium {
    pub fn after_power_cut(&self, rng: &mut Rng) -> Image {
        let mut image = self.durable.clone();
        for (file, changes) in image.iter_mut().zip(&self.unflushed) {
            let mut changes = Vec::from_iter(changes);
            if rng.bool() {
                rng.shuffle(&mut changes);
            }
            changes.iter().for_each(|change| change.apply_torn(file, rng));
        }
        image
    }

    pub fn size(&self) -> usize {
        self.current.iter().map(Vec::len).sum()
    }

    /// A change that fails takes effect all the same, as it may on a real disk.
    fn perform(&mut self, file: usize, change: Option<Change>) -> io::Result<()> {
        let fails = self.faults & 1 == 1;
        self.faults >>= 1;
        match change {
            Some(change) => {
                change.apply(&mut self.current[file]);
                self.unflushed[file].push(change);
            }
            None if fails || self.ignores_flushes => {}
            None => self.unflushed[file].drain(..).for_each(|change| change.apply(&mut self.durable[file])),
        }
        if let Some(mut rng) = self.rng.take() {
            self.crashes.push(self.after_power_cut(&mut rng));
            self.rng = Some(rng);
        }
        if fails { Err(io::Error::other("the disk failed")) } else { Ok(()) }
    }
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<Medium>>);

impl SimulatedDisk {
    pub fn with(image: Image) -> Self {
        Self(Arc::new(Mutex::new(Medium { current: image.clone(), durable: image, ..Medium::default() })))
    }

    pub fn medium(&self) -> MutexGuard<'_, Medium> {
        self.0.lock().unwrap()
    }

    pub fn image(&self) -> Image {
        self.medium().current.clone()
    }

    pub fn files(&self) -> Files {
        Files { data: Box::new(SimulatedFile(self.clone(), 0)), log: Box::new(SimulatedFile(self.clone(), 1)) }
    }
}

struct SimulatedFile(SimulatedDisk, usize);

/// In WebAssembly, the threads of the pool cannot reach the files.
fn assert_not_in_pool() {
    assert_eq!(rayon::current_thread_index(), None, "a thread of the pool has used a file");
}

impl File for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.medium().current[self.1].len() as u64)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        assert_not_in_pool();
        let mut medium = self.0.medium();
        medium.bytes_read += bytes.len();
        let stored = medium.current[self.1].get(offset as usize..offset as usize + bytes.len());
        bytes.copy_from_slice(stored.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        assert_not_in_pool();
        let (mut medium, offset) = (self.0.medium(), offset as usize);
        let room = medium.capacity.map_or(usize::MAX / 2, |capacity| capacity.saturating_sub(medium.size()));
        let fitting = bytes.len().min((medium.current[self.1].len() + room).saturating_sub(offset));
        medium.bytes_written += fitting;
        if fitting > 0 {
            medium.perform(self.1, Some(Change::Write(offset, bytes[..fitting].to_vec())))?;
        }
        if fitting < bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        assert_not_in_pool();
        self.0.medium().perform(self.1, Some(Change::Truncate(size as usize)))
    }

    fn flush(&self) -> io::Result<()> {
        let mut medium = self.0.medium();
        medium.flushes += 1;
        medium.perform(self.1, None)
    }
}
