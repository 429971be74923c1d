//! Lanes of work shared between the thread that steps a job and the pool.
//!
//! Lanes belong to no thread. Whoever is free takes one from the queue, resumes it, and puts it back unless it has
//! finished. The stepping thread works like any other and never waits on the pool, so a busy or absent pool costs
//! only speed.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use super::{Pool, Stop, Work, lock, resume, stop, work};
use crate::{Error, Result, error};

/// Steps that a helper takes before it goes to the back of the pool's queue, so that tasks share the pool.
const STEPS_PER_TURN: usize = 256;

type Lane = Work<'static, ()>;

struct Shared {
    pool: Arc<dyn Pool>,
    queue: Mutex<VecDeque<Lane>>,
    /// The queue's length, readable without taking the lock that the threads at work need.
    queued: AtomicUsize,
    unfinished: AtomicUsize,
    helpers: AtomicUsize,
    /// False while every lane is blocked, when waking helpers would be in vain.
    moving: AtomicBool,
    stopped: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Shared {
    fn take(&self) -> Option<Lane> {
        if self.queued.load(SeqCst) == 0 {
            return None;
        }
        let mut queue = lock(&self.queue);
        let lane = queue.pop_front();
        self.queued.store(queue.len(), SeqCst);
        lane
    }

    fn is_overstaffed(&self) -> bool {
        self.helpers.load(SeqCst) > self.pool.available()
    }

    /// Resumes `lane` until it finishes, blocks or has used up `steps`.
    fn run(&self, mut lane: Lane, steps: &mut usize) -> Stop {
        let mut reason = Stop::Paused;
        while reason == Stop::Paused && *steps > 0 && !self.stopped.load(SeqCst) {
            *steps = if self.is_overstaffed() { 0 } else { *steps - 1 };
            let outcome = catch_unwind(AssertUnwindSafe(|| resume(&mut lane)));
            match outcome.unwrap_or_else(|_| Ok(Err(error!(Internal, "a thread panicked; this is a bug in Basalt")))) {
                Err(stopped_for) => reason = stopped_for,
                Ok(result) => {
                    drop(lane);
                    if let Err(failure) = result {
                        lock(&self.failure).get_or_insert(failure);
                        self.stopped.store(true, SeqCst);
                    }
                    self.unfinished.fetch_sub(1, SeqCst);
                    return Stop::Paused;
                }
            }
        }
        let mut queue = lock(&self.queue);
        if reason == Stop::Paused {
            queue.push_front(lane)
        } else {
            queue.push_back(lane)
        };
        self.queued.store(queue.len(), SeqCst);
        reason
    }

    /// Makes sure that there is a helper for each lane but one, as far as the pool has them.
    fn recruit(self: &Arc<Self>) {
        for _ in 0..self.queued.load(SeqCst) {
            let wanted = self.pool.available().min(self.unfinished.load(SeqCst).saturating_sub(1));
            if self.helpers.load(SeqCst) >= wanted {
                return;
            }
            self.helpers.fetch_add(1, SeqCst);
            self.clone().send_helper();
        }
    }

    fn send_helper(self: Arc<Self>) {
        self.pool.clone().spawn(Box::new(move || self.help()));
    }

    fn help(self: Arc<Self>) {
        let mut steps = STEPS_PER_TURN;
        let mut blocked = 0;
        while !self.stopped.load(SeqCst) && !self.is_overstaffed() && blocked <= self.queued.load(SeqCst) {
            if steps == 0 {
                return self.send_helper();
            }
            let Some(lane) = self.take() else { break };
            blocked = if self.run(lane, &mut steps) == Stop::Paused { 0 } else { blocked + 1 };
        }
        self.helpers.fetch_sub(1, SeqCst);
    }
}

/// The future of [`super::TaskContext::parallel`]. Dropping it stops the lanes at their next pause.
pub struct Parallel<T> {
    lanes: Lanes,
    outputs: Arc<Mutex<Vec<Option<T>>>>,
}

impl<T: Send + 'static> Parallel<T> {
    pub(super) fn new(pool: Arc<dyn Pool>, lanes: Vec<Work<'static, T>>) -> Self {
        let outputs = Arc::new(Mutex::new(Vec::from_iter(lanes.iter().map(|_| None))));
        let lanes = lanes.into_iter().enumerate().map(|(index, lane)| {
            let outputs = outputs.clone();
            work(async move {
                let output = lane.await?;
                lock(&outputs)[index] = Some(output);
                Ok(())
            })
        });
        Self { lanes: Lanes::new(pool, lanes.collect()), outputs }
    }
}

impl<T> Future for Parallel<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        self.lanes.advance().map_ok(|()| lock(&self.outputs).drain(..).flatten().collect())
    }
}

/// The part of [`Parallel`] that does not depend on the output type.
struct Lanes(Arc<Shared>);

impl Lanes {
    fn new(pool: Arc<dyn Pool>, lanes: VecDeque<Lane>) -> Self {
        Self(Arc::new(Shared {
            pool,
            queued: lanes.len().into(),
            unfinished: lanes.len().into(),
            queue: Mutex::new(lanes),
            helpers: 0.into(),
            moving: true.into(),
            stopped: false.into(),
            failure: Mutex::new(None),
        }))
    }

    /// Takes one step in one lane.
    fn advance(&self) -> Poll<Result<()>> {
        let shared = &self.0;
        // A helper that is out may yet unblock a lane, and nobody would tell the job's owner.
        let alone = shared.helpers.load(SeqCst) == 0;
        // Read before `stopped`: a failing lane stops the others first and counts as finished afterwards.
        let unfinished = shared.unfinished.load(SeqCst);
        if shared.stopped.load(SeqCst) {
            return Poll::Ready(Err(lock(&shared.failure).clone().expect("only a failure stops awaited lanes")));
        }
        if unfinished == 0 {
            return Poll::Ready(Ok(()));
        }
        if shared.moving.load(SeqCst) {
            shared.recruit();
        }
        for _ in 0..unfinished {
            let Some(lane) = shared.take() else { return stop(Stop::Elsewhere) };
            if shared.run(lane, &mut 1) == Stop::Paused {
                shared.moving.store(true, SeqCst);
                return stop(Stop::Paused);
            }
        }
        let was_moving = shared.moving.swap(false, SeqCst);
        stop(if alone && !was_moving { Stop::Blocked } else { Stop::Elsewhere })
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.0.stopped.store(true, SeqCst);
        // Frees the lanes' memory now, not when a helper that is still queued in the pool gets its turn.
        let lanes = std::mem::take(&mut *lock(&self.0.queue));
        drop(lanes);
    }
}
