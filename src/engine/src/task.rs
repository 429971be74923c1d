//! A running statement or load, which its owner drives one time slice at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use basalt_exec::Usage;
use basalt_types::task::{Job, JobState, Progress, Work, lock, wait_for};
use basalt_types::{Batch, Field, Result, TaskContext, bail, error};

use crate::LoadSummary;

/// The outcome of one [`Task::step`].
#[derive(Debug)]
pub enum Step {
    /// The next rows of the result; never empty.
    Rows(Batch),
    /// The slice ended. Step again.
    Working,
    /// The task needs bytes from its [`Feed`](crate::Feed), or the write lock. Step it again after feeding it, or
    /// after another task has ended or been dropped.
    Waiting,
    Done(Summary),
}

/// What a finished task did.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Rows inserted, updated, deleted or loaded.
    pub affected_rows: u64,
    pub engine: Engine,
    /// Present after a load.
    pub load: Option<LoadSummary>,
}

/// The store that served a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    Row,
    #[default]
    Column,
    Mixed,
    /// A cluster, and no local table.
    Remote,
}

impl Engine {
    pub(crate) fn of(usage: Usage) -> Self {
        match (usage.rows, usage.columns) {
            (false, false) if usage.remote => Self::Remote,
            _ if usage.remote => Self::Mixed,
            (true, true) => Self::Mixed,
            (true, false) => Self::Row,
            (false, _) => Self::Column,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Row => "row",
            Self::Mixed => "mixed",
            Self::Remote => "remote",
            Self::Column => "column",
        }
    }
}

/// Where a task's work leaves its result for [`Task::step`] to pick up.
#[derive(Default)]
pub(crate) struct Output {
    fields: OnceLock<Arc<[Field]>>,
    rows: Mutex<Option<Batch>>,
    committed: OnceLock<()>,
    is_flushing: AtomicBool,
    expected_rows: OnceLock<u64>,
    engine: OnceLock<Engine>,
}

impl Output {
    pub fn describe(&self, fields: Arc<[Field]>) {
        self.fields.get_or_init(|| fields);
    }

    pub fn fields(&self) -> &[Field] {
        self.fields.get().map_or(&[], |fields| fields)
    }

    pub fn take(&self) -> Option<Batch> {
        lock(&self.rows).take()
    }

    pub fn has_committed(&self) -> bool {
        self.committed.get().is_some()
    }

    pub fn expect_rows(&self, rows: u64) {
        self.expected_rows.get_or_init(|| rows);
    }

    pub fn note_engine(&self, engine: Engine) {
        self.engine.get_or_init(|| engine);
    }

    pub fn note_commit(&self) {
        self.committed.get_or_init(|| ());
    }

    pub fn note_flushing(&self, is_flushing: bool) {
        self.is_flushing.store(is_flushing, Relaxed);
    }

    /// Returns once the rows have been taken, so work never runs ahead of a slow reader.
    pub async fn send(&self, rows: Batch) {
        if !rows.is_empty() {
            *lock(&self.rows) = Some(rows);
            wait_for(|| lock(&self.rows).is_none().then_some(())).await;
        }
    }
}

/// A statement or load in progress. Dropping it cancels it and undoes what it wrote.
#[must_use = "a task does nothing until it is stepped"]
pub struct Task {
    /// Gone once the task has ended, and with it the snapshot, the lock and the memory that it held.
    job: Option<Job<Summary>>,
    output: Arc<Output>,
    progress: Arc<Progress>,
}

impl Task {
    pub(crate) fn new(context: &TaskContext, output: Arc<Output>, work: Work<'static, Summary>) -> Self {
        Self { job: Some(Job::new(context.clock.clone(), work)), output, progress: context.progress.clone() }
    }

    /// Works for about `slice`, or until there are rows. After [`Step::Done`] or an error the task has ended.
    pub fn step(&mut self, slice: Duration) -> Result<Step> {
        let Some(job) = &mut self.job else { bail!(InvalidArgument, "this task has ended and cannot be stepped") };
        let outcome = match without_panic(|| job.step(slice)) {
            Ok(JobState::Working) => return Ok(Step::Working),
            Ok(JobState::Waiting) => return Ok(self.output.take().map_or(Step::Waiting, Step::Rows)),
            Ok(JobState::Done(summary)) => Ok(Step::Done(summary)),
            Err(error) => Err(error),
        };
        self.job = None;
        outcome
    }

    /// The result's columns, known by the first [`Step::Rows`] or [`Step::Done`]. A statement that is not a query has
    /// none.
    pub fn fields(&self) -> &[Field] {
        self.output.fields()
    }

    /// The store that its rows come from, known by the first [`Step::Rows`].
    pub fn engine(&self) -> Engine {
        self.output.engine.get().copied().unwrap_or_default()
    }

    /// Whether its next step flushes its commit, with those of all other tasks that have come as far by then.
    pub fn is_flushing(&self) -> bool {
        self.output.is_flushing.load(Relaxed)
    }

    /// Refuses to collect a result that is known to outgrow `most_bytes`, before any time is spent on it.
    pub(crate) fn check_size(&self, most_bytes: u64) -> Result<()> {
        const LEAST_BYTES_PER_VALUE: u64 = 4;
        let rows = self.output.expected_rows.get().copied().unwrap_or(0);
        if rows.saturating_mul(LEAST_BYTES_PER_VALUE * self.fields().len() as u64) > most_bytes {
            bail!(
                OutOfMemory,
                "FILL would make {rows} rows, which is too many to hold. Read them in pieces with stream(), or use a \
                 longer stride, FROM and TO, or a LIMIT"
            );
        }
        Ok(())
    }

    /// Whether its write can no longer be cancelled. It may still have a flush to make, rows to give, or a column copy
    /// to load.
    pub fn has_committed(&self) -> bool {
        self.output.has_committed()
    }

    /// Counts rows scanned by a statement, or bytes parsed by a load.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }
}

/// Turns a panic into an error where panics unwind. Shared state stays sound: work changes it only by committing.
pub(crate) fn without_panic<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(|| with_enough_stack(action))).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(error!(Internal, "{}; this is a bug in Basalt", cause.unwrap_or("a panic")))
    })
}

/// The deepest statements that are accepted need more than the 2 MiB of a spawned thread: up to 4 MiB, and 16 MiB
/// unoptimized. A caller that has less left borrows a stack for the call. WebAssembly is linked with enough.
fn with_enough_stack<T>(action: impl FnOnce() -> T) -> T {
    #[cfg(not(target_arch = "wasm32"))]
    let action = || {
        let bytes = if cfg!(debug_assertions) { 24 << 20 } else { 5 << 20 };
        stacker::maybe_grow(bytes, bytes, action)
    };
    action()
}

#[cfg(test)]
mod tests {
    use basalt_types::ErrorCode;
    use basalt_types::task::work;

    use super::*;
    use crate::{Database, Options};

    #[test]
    fn a_panic_ends_the_task_with_an_internal_error() {
        let context = Database::open(Options::default()).task_context();
        let mut task = Task::new(&context, Arc::default(), work(async { panic!("lost a row") }));
        let error = task.step(Duration::ZERO).unwrap_err();
        assert_eq!((error.code, error.message.as_str()), (ErrorCode::Internal, "lost a row; this is a bug in Basalt"));
        assert_eq!(task.step(Duration::ZERO).unwrap_err().code, ErrorCode::InvalidArgument);
    }
}
