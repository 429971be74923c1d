//! Databases in files, backups and replicas.

mod backups;
mod commits;
mod crashes;
mod damage;
mod fixture;
pub mod reopening;
mod replicas;
mod simulated;
mod workload;

use std::path::PathBuf;

use basalt::{Connection, Database, Encryption, Options, Restore, Result, Secret, Step, Storage, Task, Tuning};

use crate::support::{advance, lines};
use simulated::SimulatedDisk;

pub fn tiny() -> Options {
    Options { tuning: Tuning::tiny(), ..Options::with_clock(Options::default().clock) }
}

pub fn key(byte: u8) -> Option<Encryption> {
    (byte > 0).then(|| Encryption::new(Secret::Bytes([byte; 32])).unwrap())
}

/// With tiny sizes, and the key that is 32 times this byte, or none for 0.
pub fn open(disk: &SimulatedDisk, key_byte: u8) -> Result<Connection> {
    open_with(disk, key(key_byte), tiny())
}

pub fn open_with(disk: &SimulatedDisk, key: Option<Encryption>, options: Options) -> Result<Connection> {
    let database = Database::open(options);
    database.mount(Storage { files: Some(disk.files()), key }).wait()?;
    Ok(database.connect())
}

pub fn backup(connection: &Connection) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    connection.database().backup().write_to(&mut file).map(|()| file)
}

pub fn restore(file: &[u8], storage: Storage, restore: Restore) -> Result<Connection> {
    let database = Database::open(tiny());
    let (task, feed) = database.restore(storage, restore);
    task.read_from(&feed, file).map(|()| database.connect())
}

/// The frames that a stream has ready.
pub fn drain(changes: &mut Task) -> Result<Vec<Vec<u8>>> {
    let mut frames = Vec::new();
    while let Step::Rows(batch) = advance(changes)? {
        frames.extend(batch.column(0).texts().iter().map(<[u8]>::to_vec));
    }
    Ok(frames)
}

/// The columns and rows of every table and view, and the indexes.
pub fn dump(connection: &Connection) -> Result<Vec<String>> {
    let mut all = lines(connection, "SELECT table_name, name FROM system.indexes ORDER BY ALL");
    for name in lines(connection, "SHOW TABLES") {
        let rows = connection.query(format!("FROM {name}"), &[])?;
        all.push(format!("{name}: {:?}", rows.fields()));
        let start = all.len();
        all.extend(rows.iter().map(|row| format!("{:?}", Vec::from_iter(row.texts()))));
        // The rows of a materialized view are in no order.
        if name.starts_with("view_") {
            all[start..].sort();
        }
    }
    Ok(all)
}

/// Removed when it is dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(name: &str) -> Self {
        Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id())))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}
