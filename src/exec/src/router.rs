//! What one run needs for its choice of stores, and what it has chosen.

use std::sync::{Arc, Mutex};

use basalt_plan::route::Routing;
use basalt_storage::Store;
use basalt_types::TaskContext;
use basalt_types::task::lock;

pub struct Router {
    pub(crate) routing: Routing,
    /// For making column copies, which outlive the run and so are not held to its share of memory.
    pub(crate) copying: TaskContext,
    pub remote: Option<Arc<crate::RunRemote>>,
    usage: Mutex<Usage>,
}

/// The stores that a statement has used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub rows: bool,
    pub columns: bool,
    pub remote: bool,
    /// Whether any of the columns were a row table's copy.
    pub copy: bool,
    /// Summed over its scans.
    pub cost: f64,
}

impl Usage {
    pub fn add(&mut self, store: Store) {
        *if store == Store::Row { &mut self.rows } else { &mut self.columns } = true;
    }
}

impl Router {
    pub fn new(routing: Routing, copying: TaskContext) -> Self {
        Self { routing, copying, remote: None, usage: Mutex::default() }
    }

    pub fn usage(&self) -> Usage {
        *lock(&self.usage)
    }

    pub(crate) fn note(&self, store: Store, is_copy: bool, cost: f64) {
        let mut usage = lock(&self.usage);
        usage.add(store);
        usage.copy |= is_copy;
        usage.cost += cost;
    }
}
