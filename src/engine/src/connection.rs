use std::sync::Arc;

use basalt_formats::Host;
use basalt_types::task::{Work, work};
use basalt_types::{Result, TaskContext, Value};

use crate::run::Run;
use crate::session::Session;
use crate::task::{Output, without_panic};
use crate::{Database, Statement, Summary, Task};

/// A session with its own settings, temporary objects and transaction. Any number of its tasks may be in progress at once. Dropping it
/// rolls back a transaction that is still open.
pub struct Connection {
    pub(crate) session: Arc<Session>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.session.abandon_transaction();
    }
}

impl Connection {
    pub(crate) fn new(database: Database) -> Self {
        Self { session: Arc::new(Session::new(database)) }
    }

    /// A connection that shares this one's settings and temporary objects, and writes only in a transaction of its own.
    pub(crate) fn sibling(&self) -> Self {
        Self { session: Arc::new(self.session.sibling()) }
    }

    pub fn database(&self) -> &Database {
        &self.session.database
    }

    pub fn is_in_transaction(&self) -> bool {
        self.session.is_in_transaction()
    }

    /// Parses exactly one statement.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        without_panic(|| self.database().planner().prepare(sql))
    }

    /// Parses any number of statements separated by semicolons.
    pub fn prepare_script(&self, sql: &str) -> Result<Vec<Statement>> {
        Ok(without_panic(|| basalt_plan::parse(sql))?.into_iter().map(Statement::new).collect())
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
        self.start_on(self.database().host(), statement, parameters)
    }

    pub(crate) fn start_on(&self, host: Arc<dyn Host>, statement: &Statement, parameters: Vec<Value>) -> Task {
        let (context, output) = (self.database().task_context(), Arc::<Output>::default());
        let job = self.run(host, statement, parameters, &context, &output);
        Task::new(&context, output, job)
    }

    pub(crate) fn run(
        &self,
        host: Arc<dyn Host>,
        statement: &Statement,
        parameters: Vec<Value>,
        context: &TaskContext,
        output: &Arc<Output>,
    ) -> Work<'static, Summary> {
        let mut run = Run::new(self.session.clone(), context.clone(), statement.clone(), parameters);
        run.host = Some(host);
        let destination = self.session.destination();
        if statement.writes() && !statement.shape.parsed.is_set() {
            let ticket = destination.queue();
            work(run.write(destination, ticket, output.clone()))
        } else {
            work(run.read(destination.snapshot(), output.clone()))
        }
    }
}

#[cfg(test)]
mod tests {
    use basalt_types::ErrorCode;

    use crate::{Database, Options};

    #[test]
    fn a_sibling_cannot_write_once_its_transaction_has_ended() {
        let own = Database::open(Options::default()).connect();
        let error = own.sibling().execute_script("BEGIN; ROLLBACK; CREATE TABLE t (a INT)").unwrap_err();
        assert_eq!(error.code, ErrorCode::Transaction);
        assert_eq!(own.query("FROM t", &[]).unwrap_err().code, ErrorCode::UnknownTable);
    }
}
