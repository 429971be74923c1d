//! Makes room for short statements while they keep arriving beside long ones.
//!
//! A short statement waits for the slice that is running, and its caller for a core to run on. So for a while after
//! each, slices are shorter and one helper stands back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use basalt_types::{Clock, Pool};

use super::SLICE;

const BRIEF_SLICE: Duration = Duration::from_millis(1);
const LASTS: Duration = Duration::from_millis(30);

struct YieldingPool {
    pool: Arc<dyn Pool>,
    yields: AtomicBool,
}

impl Pool for YieldingPool {
    fn helpers(&self) -> usize {
        self.pool.helpers()
    }

    fn available(&self) -> usize {
        self.pool.available().saturating_sub(self.yields.load(Relaxed).into())
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        self.pool.spawn(job);
    }
}

pub struct Priority {
    pool: Arc<YieldingPool>,
    until: Option<Duration>,
}

impl Priority {
    pub fn new(pool: Arc<dyn Pool>) -> Self {
        Self { pool: Arc::new(YieldingPool { pool, yields: false.into() }), until: None }
    }

    /// For another dispatcher on the same pool.
    pub fn sibling(&self) -> Self {
        Self { pool: self.pool.clone(), until: None }
    }

    /// The pool that statements must use.
    pub fn pool(&self) -> Arc<dyn Pool> {
        self.pool.clone()
    }

    pub fn note_short_statement(&mut self, clock: &dyn Clock) {
        self.until = Some(clock.now() + LASTS);
        self.pool.yields.store(true, Relaxed);
    }

    /// The length of the next slice of long work.
    pub fn slice(&mut self, clock: &dyn Clock) -> Duration {
        self.until.take_if(|until| clock.now() >= *until);
        self.pool.yields.store(self.until.is_some(), Relaxed);
        if self.until.is_some() { BRIEF_SLICE } else { SLICE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RayonPool;

    struct Stopped(Duration);

    impl Clock for Stopped {
        fn now(&self) -> Duration {
            self.0
        }

        fn unix_micros(&self) -> i64 {
            0
        }
    }

    #[test]
    fn long_work_gets_its_helper_and_its_slices_back() {
        let mut priority = Priority::new(Arc::new(RayonPool::global(3)));
        let mut state_at = |elapsed, after_short_statement| {
            if after_short_statement {
                priority.note_short_statement(&Stopped(elapsed));
            }
            (priority.slice(&Stopped(elapsed)), priority.pool().available(), priority.pool().helpers())
        };
        assert_eq!(state_at(Duration::ZERO, true), (BRIEF_SLICE, 2, 3));
        assert_eq!(state_at(LASTS / 2, false), (BRIEF_SLICE, 2, 3));
        assert_eq!(state_at(LASTS, false), (SLICE, 3, 3));
    }
}
