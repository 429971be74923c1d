use std::sync::Arc;

use basalt_storage::{Catalog, ColumnDefinition, Table};
use basalt_types::task::SystemClock;
use basalt_types::{Budget, Pool, TaskContext, Tuning};

struct Threads(usize);

impl Pool for Threads {
    fn helpers(&self) -> usize {
        self.0 - 1
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        std::thread::spawn(job);
    }
}

pub fn context(threads: usize, tuning: Tuning, budget: Budget) -> TaskContext {
    TaskContext {
        clock: Arc::new(SystemClock),
        pool: Arc::new(Threads(threads)),
        budget,
        tuning,
        progress: Arc::default(),
    }
}

pub fn new_table(columns: Vec<ColumnDefinition>) -> Table {
    Table::clone(&Catalog::default().create_table("t", columns).unwrap())
}
