//! Rayon's threads, on workers that the client starts whenever it likes.
//!
//! The pool is built at once but without threads: rayon's spawn handler only sets each thread's state aside, and a
//! worker that comes up later takes one and runs it. Nobody waits for anybody, and a worker that never comes costs
//! only speed. wasm-bindgen-rayon does not fit, as it blocks until all threads run and starts them only in browsers.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use basalt::Pool;
use basalt_types::task::{NoHelpers, lock};
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use wasm_bindgen::prelude::*;

static UNSTARTED: Mutex<Vec<ThreadBuilder>> = Mutex::new(Vec::new());
static RUNNING: AtomicUsize = AtomicUsize::new(0);

struct WorkerPool(ThreadPool);

impl Pool for WorkerPool {
    fn helpers(&self) -> usize {
        RUNNING.load(SeqCst)
    }

    fn spawn(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.spawn_fifo(job);
    }
}

pub fn plan_pool(helpers: usize) -> Arc<dyn Pool> {
    if helpers == 0 {
        return Arc::new(NoHelpers);
    }
    let builder = ThreadPoolBuilder::new().num_threads(helpers).spawn_handler(|thread| {
        lock(&UNSTARTED).push(thread);
        Ok(())
    });
    Arc::new(WorkerPool(builder.build().expect("the spawn handler does not fail")))
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "{ ready(): void }")]
    pub type Starter;

    #[wasm_bindgen(method)]
    fn ready(this: &Starter);
}

/// Makes the calling worker a thread of the pool. It does not return.
#[wasm_bindgen(js_name = runHelper)]
pub fn run_helper(starter: &Starter) {
    let thread = lock(&UNSTARTED).pop().expect("no more helpers start than were planned");
    RUNNING.fetch_add(1, SeqCst);
    starter.ready();
    thread.run();
}
