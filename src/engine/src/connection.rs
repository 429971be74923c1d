use std::sync::{Arc, Mutex};

use basalt_plan::{ParsedStatement, Settings};
use basalt_types::task::work;
use basalt_types::{Result, Value};

use crate::run::Run;
use crate::task::{Output, without_panic};
use crate::{Database, Task};

/// A session with its own settings. Any number of its tasks may be in progress at once.
pub struct Connection {
    database: Database,
    settings: Arc<Mutex<Settings>>,
}

/// Parsed SQL. Names are resolved each time it starts, so it follows changes to the schema.
#[derive(Clone, Debug)]
pub struct Statement(ParsedStatement);

impl Statement {
    /// Whether later statements must wait for this one's end in order to see its effect.
    pub fn writes(&self) -> bool {
        self.0.writes()
    }

    pub fn parameter_count(&self) -> usize {
        self.0.parameter_count()
    }
}

impl Connection {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, settings: Arc::default() }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Parses exactly one statement.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        without_panic(|| self.database.planner().parse_one(sql)).map(Statement)
    }

    /// Parses any number of statements separated by semicolons.
    pub fn prepare_script(&self, sql: &str) -> Result<Vec<Statement>> {
        Ok(without_panic(|| basalt_plan::parse(sql))?.into_iter().map(Statement).collect())
    }

    /// Gives the statement its place and does no other work: a read takes its snapshot, and a write joins the queue of
    /// writers. Writes that start later wait until this task has been stepped to its end or dropped.
    ///
    /// ```
    /// use std::time::Duration;
    /// use basalt::Step;
    /// # let connection = basalt::Database::open(Default::default()).connect();
    ///
    /// let mut task = connection.start(&connection.prepare("SELECT * FROM range(100000)")?, Vec::new());
    /// let mut rows = 0;
    /// loop {
    ///     match task.step(Duration::from_millis(2))? {
    ///         Step::Rows(batch) => rows += batch.len(),
    ///         Step::Working | Step::Waiting => { /* serve other callers */ }
    ///         Step::Done(_) => break,
    ///     }
    /// }
    /// assert_eq!(rows, 100_000);
    /// # Ok::<(), basalt::Error>(())
    /// ```
    pub fn start(&self, statement: &Statement, parameters: Vec<Value>) -> Task {
        let context = self.database.task_context();
        let output = Arc::<Output>::default();
        let run = Run::new(self.database.clone(), context.clone(), statement.0.clone(), parameters, &self.settings);
        let state = self.database.state();
        let job = match statement.writes() {
            true => work(run.write(state.queue_to_write())),
            false => work(run.read(state.snapshot(), output.clone())),
        };
        Task::new(&context, output, job)
    }
}
