//! Runs the SQL files on a database that is opened anew after each write: in turn from its log, from a checkpoint and
//! from a backup. A record about what is only in memory starts with `skipif reopened`.

use basalt::{Database, Restore, Storage, Tuning};
use sqllogictest::{DB, DBOutput, DefaultColumnType};

use super::simulated::SimulatedDisk;
use super::{backup, open_with};
use crate::sql::{CodedError, Session};
use crate::support::{lines, options};

pub struct Reopening {
    disk: SimulatedDisk,
    options: basalt::Options,
    session: Session,
    /// The statements that have set the session up.
    settings: Vec<String>,
    position: String,
    reopenings: usize,
}

impl Reopening {
    pub fn new() -> Self {
        let (disk, options) = (SimulatedDisk::default(), options(3, Tuning { log_bytes: 1 << 16, ..Tuning::tiny() }));
        let connection = open_with(&disk, None, options.clone()).unwrap();
        let position = connection.database().position();
        Self { disk, options, session: Session(connection), settings: Vec::new(), position, reopenings: 0 }
    }

    fn reopen(&mut self) -> basalt::Result<()> {
        self.reopenings += 1;
        if self.reopenings % 4 == 1 {
            self.session.0.database().checkpoint().wait()?;
        }
        if self.reopenings % 8 == 3 {
            self.disk = SimulatedDisk::default();
            let storage = Storage { files: Some(self.disk.files()), key: None };
            let (task, feed) = Database::open(self.options.clone()).restore(storage, Restore::default());
            task.read_from(&feed, &backup(&self.session.0)?[..])?;
        }
        self.disk = SimulatedDisk::with(self.disk.image());
        self.session = Session(open_with(&self.disk, None, self.options.clone())?);
        // A schema that was in use may have been dropped since.
        self.settings.iter().for_each(|sql| _ = self.session.0.execute(sql, &[]));
        Ok(())
    }
}

impl DB for Reopening {
    type Error = CodedError;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, CodedError> {
        let output = self.session.run(sql)?;
        let (connection, words) = (&self.session.0, sql.to_uppercase());
        if ["SET ", "RESET ", "USE "].iter().any(|word| words.starts_with(word)) {
            self.settings.push(sql.into());
        }
        let position = connection.database().position();
        let has_temporaries =
            || !lines(connection, "FROM information_schema.tables WHERE table_catalog = 'temp'").is_empty();
        if position != self.position && !connection.is_in_transaction() && !has_temporaries() {
            self.reopen()?;
            assert_eq!(self.session.0.database().position(), position);
            self.position = position;
        }
        Ok(output)
    }
}
