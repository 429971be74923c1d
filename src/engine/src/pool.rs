//! Helper threads from rayon.

use std::sync::Arc;

use basalt_types::Pool;

/// A [`Pool`] on rayon's global threads, or on threads of its own.
pub struct RayonPool {
    helpers: usize,
    own_threads: Option<rayon::ThreadPool>,
}

impl RayonPool {
    /// Lets each statement use `helpers` threads of rayon's global pool. With none, that pool is never touched.
    pub fn global(helpers: usize) -> Self {
        Self { helpers, own_threads: None }
    }

    /// Starts enough threads for a statement to run on `threads`, of which its caller is one.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_threads(threads: usize) -> basalt_types::Result<Self> {
        use basalt_types::{bail, error};
        let helpers = match threads {
            0 => bail!(InvalidArgument, "a database needs at least 1 thread"),
            1 => return Ok(Self::global(0)),
            _ => threads - 1,
        };
        let builder =
            rayon::ThreadPoolBuilder::new().num_threads(helpers).thread_name(|index| format!("basalt-{index}"));
        let pool =
            builder.build().map_err(|cause| error!(InvalidArgument, "cannot start {threads} threads: {cause}"))?;
        Ok(Self { helpers, own_threads: Some(pool) })
    }
}

impl Pool for RayonPool {
    fn helpers(&self) -> usize {
        self.helpers
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        match &self.own_threads {
            Some(pool) => pool.spawn_fifo(job),
            None => rayon::spawn_fifo(job),
        }
    }
}

/// Some of another pool's helpers.
pub(crate) struct Capped {
    pool: Arc<dyn Pool>,
    helpers: usize,
}

impl Capped {
    /// For a statement that runs on at most `threads`, or with 0 on all.
    pub fn at(pool: Arc<dyn Pool>, threads: u64) -> Arc<dyn Pool> {
        match threads.checked_sub(1) {
            Some(helpers) => Arc::new(Self { pool, helpers: helpers.try_into().unwrap_or(usize::MAX) }),
            None => pool,
        }
    }
}

impl Pool for Capped {
    fn helpers(&self) -> usize {
        self.pool.helpers().min(self.helpers)
    }

    fn available(&self) -> usize {
        self.pool.available().min(self.helpers)
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        self.pool.spawn(job);
    }
}
