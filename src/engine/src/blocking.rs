//! Calls that drive a task to its end on the calling thread.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use basalt_types::{Batch, Budget, Field, Result, Value, error};

use crate::{
    Connection, Database, Encryption, ExportOptions, Feed, Files, LoadOptions, LoadSummary, Options, Rows, Secret,
    Statement, Step, Storage, Summary, Task,
};

const SLICE: Duration = Duration::from_millis(5);
/// How long to sleep between looks at a write lock that another thread holds.
const LOCK_RETRY: Duration = Duration::from_micros(100);
const READ_BYTES: u64 = 1 << 20;

/// SQL text, or a [`Statement`] prepared from it.
pub trait ToStatement {
    fn to_statement(&self, connection: &Connection) -> Result<Statement>;
}

impl<T: AsRef<str>> ToStatement for T {
    fn to_statement(&self, connection: &Connection) -> Result<Statement> {
        connection.prepare(self.as_ref())
    }
}

impl ToStatement for &Statement {
    fn to_statement(&self, _: &Connection) -> Result<Statement> {
        Ok((*self).clone())
    }
}

impl Connection {
    /// Runs one statement and collects its rows. Parameters are written `?` or `$1`.
    ///
    /// ```
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// let rows = connection.query("SELECT i * ? AS tens FROM range(3) t(i)", &[10.into()])?;
    /// assert_eq!(rows.column::<i64>("tens")?, [0, 10, 20]);
    /// assert_eq!(rows.row(2)?.get::<i64>(0)?, 20);
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn query(&self, sql: impl ToStatement, parameters: &[Value]) -> Result<Rows> {
        let mut stream = self.stream(sql, parameters)?;
        let mut rows = stream.no_rows();
        while let Some(batch) = stream.next_batch()? {
            stream.task.iter().try_for_each(|task| task.check_size(self.database().budget().limit()))?;
            rows.push(&batch)?;
        }
        Ok(rows)
    }

    /// Runs one statement, discards any rows, and gives the number of rows that it wrote.
    ///
    /// ```
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// connection.execute("CREATE TABLE notes (body VARCHAR)", &[])?;
    /// let insert = connection.prepare("INSERT INTO notes VALUES (?)")?;
    /// assert_eq!(connection.execute(&insert, &["first".into()])?, 1);
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn execute(&self, sql: impl ToStatement, parameters: &[Value]) -> Result<u64> {
        let mut stream = self.stream(sql, parameters)?;
        while stream.next_batch()?.is_some() {}
        Ok(stream.summary.map_or(0, |summary| summary.affected_rows))
    }

    /// Runs statements separated by semicolons. The first failure ends the script, and rolls back a transaction that
    /// the script has begun.
    pub fn execute_script(&self, script: &str) -> Result<()> {
        let (statements, was_open) = (self.prepare_script(script)?, self.is_in_transaction());
        let outcome = statements.iter().try_for_each(|statement| self.execute(statement, &[]).map(drop));
        if outcome.is_err() && !was_open {
            self.session.abandon_transaction();
        }
        outcome
    }

    /// Runs `body` in a transaction, which commits if it succeeds and is rolled back if it fails.
    ///
    /// ```
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// connection.execute("CREATE TABLE seats (id INT PRIMARY KEY)", &[])?;
    /// let booked = connection.transaction(|tx| {
    ///     tx.execute("INSERT INTO seats VALUES (1)", &[])?;
    ///     tx.execute("INSERT INTO seats VALUES (1)", &[])
    /// });
    /// assert!(booked.is_err() && connection.query("FROM seats", &[])?.is_empty());
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn transaction<T>(&self, body: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction = self.sibling();
        transaction.execute("BEGIN", &[])?;
        let output = body(&transaction)?;
        transaction.execute("COMMIT", &[]).map(|_| output)
    }

    /// Starts one statement, whose rows are then computed as they are asked for.
    ///
    /// ```
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// let mut stream = connection.stream("SELECT * FROM range(1000000000000)", &[])?;
    /// let first_rows = stream.next().unwrap()?;
    /// assert_eq!(first_rows.row(0)?.get::<i64>(0)?, 0);
    /// drop(stream); // cancels the rest
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn stream(&self, sql: impl ToStatement, parameters: &[Value]) -> Result<Stream> {
        if let Some(mut upkeep) = self.database().upkeep() {
            while !matches!(upkeep.step(SLICE)?, Step::Done(_)) {}
        }
        Stream::new(self.start(&sql.to_statement(self)?, parameters.to_vec()), self.database().budget())
    }

    /// Loads a file of any format into a table, which is created if need be. Either all rows arrive or none.
    ///
    /// ```
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// let csv = "city,fare\nOslo,12.50\nBergen,7.25\n";
    /// let loaded = connection.load_from("trips", csv.as_bytes(), Default::default())?;
    /// assert_eq!((loaded.rows, loaded.fields.len()), (2, 2));
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn load_from(&self, table: &str, mut reader: impl Read, options: LoadOptions) -> Result<LoadSummary> {
        let (mut task, feed) = self.start_load(table, options);
        loop {
            while feed.wants_more() {
                let mut bytes = Vec::with_capacity(READ_BYTES as usize);
                let read = reader.by_ref().take(READ_BYTES).read_to_end(&mut bytes);
                match read.map_err(|cause| error!(InvalidFile, "cannot read the file for \"{table}\": {cause}"))? {
                    0 => feed.finish(),
                    _ => feed.push(bytes),
                }
            }
            match task.step(Duration::from_millis(1))? {
                Step::Done(summary) => return Ok(summary.load.expect("a load reports what it loaded")),
                Step::Waiting if !feed.wants_more() => std::thread::sleep(LOCK_RETRY),
                _ => {}
            }
        }
    }

    /// [`Connection::load_from`] for bytes that must be CSV.
    pub fn load_csv_from(&self, table: &str, reader: impl Read, options: LoadOptions) -> Result<LoadSummary> {
        self.load_from(table, reader, options.for_csv())
    }

    /// Writes the rows of one statement as a file.
    ///
    /// ```
    /// # use basalt::{ExportOptions, Format};
    /// # let connection = basalt::Database::open(Default::default()).connect();
    /// let mut csv = Vec::new();
    /// connection.export_to("SELECT 1 AS a, 'x,y' AS b", &[], ExportOptions::new(Format::Csv), &mut csv)?;
    /// assert_eq!(csv, b"a,b\n1,\"x,y\"\n");
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn export_to(
        &self,
        sql: impl ToStatement,
        parameters: &[Value],
        options: ExportOptions,
        writer: impl Write,
    ) -> Result<()> {
        let task = self.start_export(&sql.to_statement(self)?, parameters.to_vec(), options);
        task.write_to(writer)
    }
}

impl Database {
    /// Opens the database in a directory, or creates it. One process at a time may have it open.
    pub fn open_directory(path: impl AsRef<Path>, key: Option<Secret>, options: Options) -> Result<Self> {
        let (database, key) = (Self::open(options), key.map(Encryption::new).transpose()?);
        database.mount(Storage { files: Some(Files::in_directory(path)?), key }).wait()?;
        Ok(database)
    }
}

impl Task {
    /// Runs a task that has no input and no output to its end.
    pub fn wait(self) -> Result<()> {
        self.write_to(std::io::sink())
    }

    /// Runs a task that gives bytes, such as a backup, to its end.
    pub fn write_to(self, mut writer: impl Write) -> Result<()> {
        let mut pieces = Stream::new(self, &Budget::unlimited())?;
        let failure = |cause| error!(Io, "cannot write the file: {cause}");
        while let Some(batch) = pieces.next_batch()? {
            batch.column(0).texts().iter().try_for_each(|piece| writer.write_all(piece)).map_err(failure)?;
            writer.flush().map_err(failure)?;
        }
        Ok(())
    }

    /// Runs a task that takes bytes, such as a restore, to its end. It works on each piece as soon as that has come.
    pub fn read_from(mut self, feed: &Feed, mut reader: impl Read) -> Result<()> {
        let mut bytes = vec![0; READ_BYTES as usize];
        loop {
            match self.step(SLICE)? {
                Step::Done(_) => return Ok(()),
                Step::Waiting if feed.wants_more() => match reader.read(&mut bytes) {
                    Ok(0) => feed.finish(),
                    Ok(len) => feed.push(bytes[..len].to_vec()),
                    Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(error!(Io, "cannot read the input: {cause}")),
                },
                Step::Waiting => std::thread::sleep(LOCK_RETRY),
                Step::Working | Step::Rows(_) => {}
            }
        }
    }
}

/// The rows of one snapshot, a batch at a time. Dropping it cancels the query.
pub struct Stream {
    task: Option<Task>,
    fields: Arc<[Field]>,
    budget: Budget,
    first: Option<Batch>,
    summary: Option<Summary>,
}

impl Stream {
    fn new(task: Task, budget: &Budget) -> Result<Self> {
        let mut stream =
            Self { task: Some(task), fields: Arc::new([]), budget: budget.clone(), first: None, summary: None };
        // A write must not keep the lock while its caller does other things.
        stream.first = stream.next_batch()?;
        Ok(stream)
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Present once all rows have been read.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// What a write returns was held to the limit before it committed. To refuse it now would hide the change.
    fn no_rows(&self) -> Rows {
        let unlimited = self.task.as_ref().is_some_and(Task::has_committed).then(Budget::unlimited);
        Rows::new(self.fields.clone(), unlimited.as_ref().unwrap_or(&self.budget))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        let Some(mut task) = self.task.take() else { return Ok(None) };
        loop {
            let step = task.step(SLICE)?;
            if self.fields.is_empty() {
                self.fields = task.fields().into();
            }
            match step {
                Step::Working => {}
                Step::Waiting => std::thread::sleep(LOCK_RETRY),
                Step::Rows(batch) => {
                    self.task = Some(task);
                    return Ok(Some(batch));
                }
                Step::Done(summary) => {
                    self.summary = Some(summary);
                    return Ok(None);
                }
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch().transpose()?;
        let mut rows = self.no_rows();
        let pushed = batch.and_then(|batch| rows.push(&batch));
        Some(pushed.map(|()| rows).inspect_err(|_| self.task = None))
    }
}
