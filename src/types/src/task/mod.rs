//! Resumable tasks.
//!
//! A worker hears no message while WebAssembly runs, so no piece of work may run for long. Long work is written as
//! an `async` function that calls [`pause`] after each small step; the compiler turns it into the state machine, and
//! [`Job::step`] runs it for one time slice. Dropping the job cancels it. There are no wakers: the owner of a job
//! steps it again whenever something may have changed.

mod parallel;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub use parallel::Parallel;

use crate::{Budget, Result, Tuning};

pub trait Clock: Send + Sync {
    /// Monotonic time since any fixed moment, the same moment on all threads.
    fn now(&self) -> Duration;
    fn unix_micros(&self) -> i64;
    /// Bits that tell this host from others that read the same time, where the standard library cannot find any.
    fn entropy(&self) -> u64 {
        0
    }
}

/// Threads that help the one that steps a job.
pub trait Pool: Send + Sync {
    /// How many threads there are besides the caller. It may rise while the pool starts.
    fn helpers(&self) -> usize;
    /// How many of them may work just now. The others leave their lanes at the next pause.
    fn available(&self) -> usize {
        self.helpers()
    }
    fn spawn(&self, job: Box<dyn FnOnce() + Send>);
}

/// The pool of a database with one thread.
pub struct NoHelpers;

impl Pool for NoHelpers {
    fn helpers(&self) -> usize {
        0
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        job();
    }
}

/// The host's clock. WebAssembly has none; its host passes one in.
#[cfg(not(target_arch = "wasm32"))]
pub struct SystemClock;

#[cfg(not(target_arch = "wasm32"))]
impl Clock for SystemClock {
    fn now(&self) -> Duration {
        static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
        START.elapsed()
    }

    fn unix_micros(&self) -> i64 {
        jiff::Timestamp::now().as_microsecond()
    }
}

/// What one task may use, and where it reports its progress.
#[derive(Clone)]
pub struct TaskContext {
    pub clock: Arc<dyn Clock>,
    pub pool: Arc<dyn Pool>,
    pub budget: Budget,
    pub tuning: Tuning,
    pub progress: Arc<Progress>,
}

impl TaskContext {
    /// Threads that can work on the task, the caller included.
    pub fn threads(&self) -> usize {
        self.pool.helpers() + 1
    }

    /// Runs the lanes on all threads, and gives their outputs in order, or the first error. There may be any number
    /// of lanes; they are started in order. A lane must not itself call `parallel`.
    pub fn parallel<T: Send + 'static>(&self, lanes: impl IntoIterator<Item = Work<'static, T>>) -> Parallel<T> {
        self.parallel_if(true, lanes)
    }

    /// Like [`TaskContext::parallel`], but on this thread alone unless the work is `worth_waking` the others.
    pub fn parallel_if<T: Send + 'static>(
        &self,
        worth_waking: bool,
        lanes: impl IntoIterator<Item = Work<'static, T>>,
    ) -> Parallel<T> {
        Parallel::new(if worth_waking { self.pool.clone() } else { Arc::new(NoHelpers) }, lanes.into_iter().collect())
    }
}

/// Units of work, such as rows to scan or bytes to load.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    pub fn expect(&self, units: u64) {
        self.total.fetch_add(units, Relaxed);
    }

    pub fn advance(&self, units: u64) {
        self.done.fetch_add(units, Relaxed);
    }

    /// For a task whose next stage counts other units.
    pub fn restart(&self) {
        self.done.store(0, Relaxed);
        self.total.store(0, Relaxed);
    }

    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// Zero while unknown.
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }
}

/// A piece of resumable work.
pub type Work<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Boxes an `async` block as [`Work`].
///
/// An `async` function is compiled anew, with all that it awaits, in each crate that awaits it. A large one is
/// compiled once if it returns `Work` and is `#[inline(never)]`.
pub fn work<'a, T>(future: impl Future<Output = Result<T>> + Send + 'a) -> Work<'a, T> {
    Box::pin(future)
}

/// Locks a mutex whose data stays usable after a panic elsewhere; that panic has failed its own task already.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why work that is not finished gave up the thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// It can go on at once.
    Paused,
    /// Other threads hold all that is left of it.
    Elsewhere,
    /// It needs something from outside the task: bytes, a lock, or room for its output.
    Blocked,
    /// It can go on, but other tasks should go first.
    Yielded,
}

thread_local!(static STOP: Cell<Stop> = const { Cell::new(Stop::Paused) });

fn stop<T>(reason: Stop) -> Poll<T> {
    STOP.set(reason);
    Poll::Pending
}

fn resume<T>(work: &mut Work<'_, T>) -> Result<Result<T>, Stop> {
    match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => Err(STOP.get()),
    }
}

/// Lets the scheduler end the time slice or cancel the task. Call it at least about once a millisecond.
pub async fn pause() {
    stop_once(Stop::Paused).await;
}

/// Ends the time slice. Not for lanes.
pub async fn end_slice() {
    stop_once(Stop::Yielded).await;
}

fn stop_once(reason: Stop) -> impl Future<Output = ()> {
    let mut has_stopped = false;
    poll_fn(move |_| if std::mem::replace(&mut has_stopped, true) { Poll::Ready(()) } else { stop(reason) })
}

/// Blocks the work, but not the thread, until `attempt` succeeds. A lane that may have unblocked another lane must
/// [`pause`] before it waits, or the task could be reported as waiting while it can go on.
pub async fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    poll_fn(|_| attempt().map_or_else(|| stop(Stop::Blocked), Poll::Ready)).await
}

/// Takes turns between `main` and the work that supplies it, until `main` ends or either fails.
pub async fn alongside<T>(mut main: Work<'_, T>, supplier: Work<'_, ()>) -> Result<T> {
    let mut supplier = Some(supplier);
    poll_fn(|_| {
        let reason = match resume(&mut main) {
            Ok(output) => return Poll::Ready(output),
            Err(reason) => reason,
        };
        match supplier.as_mut().map(resume) {
            None | Some(Err(Stop::Blocked)) => return stop(reason),
            Some(Ok(Err(error))) => return Poll::Ready(Err(error)),
            Some(Ok(Ok(()))) => supplier = None,
            Some(Err(_)) => {}
        }
        stop(Stop::Paused)
    })
    .await
}

pub enum JobState<T> {
    /// The slice ended; step again.
    Working,
    /// Nothing can be done until something outside the job changes.
    Waiting,
    Done(T),
}

/// The root of a task.
pub struct Job<T> {
    work: Work<'static, T>,
    clock: Arc<dyn Clock>,
}

impl<T> Job<T> {
    /// How long the stepping thread spins for helpers to finish their last morsel before it serves other tasks.
    const LONGEST_SPIN: Duration = Duration::from_micros(500);

    pub fn new(clock: Arc<dyn Clock>, work: Work<'static, T>) -> Self {
        Self { work, clock }
    }

    /// Works for about `slice`. A job that is done or has failed must not be stepped again.
    pub fn step(&mut self, slice: Duration) -> Result<JobState<T>> {
        // The slice starts at the first pause, so that work which needs none never reads the clock.
        let mut times = None;
        loop {
            let reason = match resume(&mut self.work) {
                Ok(output) => return output.map(JobState::Done),
                Err(Stop::Blocked) => return Ok(JobState::Waiting),
                Err(Stop::Yielded) => return Ok(JobState::Working),
                Err(reason) => reason,
            };
            let now = self.clock.now();
            let (deadline, last_useful) = times.get_or_insert((now.saturating_add(slice), now));
            if reason == Stop::Paused {
                *last_useful = now;
            }
            if now >= *deadline || now > *last_useful + Self::LONGEST_SPIN {
                return Ok(JobState::Working);
            }
        }
    }
}

/// Runs work to its end on this thread. The work must not wait for anything that this thread would have to supply.
pub fn run_to_end<T>(mut work: Work<'_, T>) -> Result<T> {
    loop {
        if let Ok(output) = resume(&mut work) {
            return output;
        }
    }
}
