//! What a host gives a database.

use std::sync::Arc;

use basalt_types::task::NoHelpers;
use basalt_types::{Clock, Pool, Tuning};

/// Leaves a quarter of a 4 GiB WebAssembly heap for stacks, plans, batches in flight and fragmentation.
pub const DEFAULT_MEMORY_LIMIT: u64 = 3 << 30;

/// The arguments of [`Database::open`](crate::Database::open).
#[derive(Clone)]
pub struct Options {
    /// Bytes that tables and running statements may hold together.
    pub memory_limit: u64,
    pub clock: Arc<dyn Clock>,
    /// Threads that help the one that runs a statement.
    pub pool: Arc<dyn Pool>,
    pub tuning: Tuning,
}

impl Options {
    /// One thread and the default limit, for hosts that must supply their own clock.
    pub fn with_clock(clock: Arc<dyn Clock>) -> Self {
        Self { memory_limit: DEFAULT_MEMORY_LIMIT, clock, pool: Arc::new(NoHelpers), tuning: Tuning::default() }
    }
}

/// All cores, through rayon's global pool, and the system clock.
#[cfg(not(target_arch = "wasm32"))]
impl Default for Options {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = Arc::new(crate::RayonPool::global(cores - 1));
        Self { pool, ..Self::with_clock(Arc::new(basalt_types::task::SystemClock)) }
    }
}
