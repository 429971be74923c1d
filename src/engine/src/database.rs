use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use basalt_formats::Host;
use basalt_storage::Version;
use basalt_types::{Budget, TaskContext};

#[cfg(not(target_arch = "wasm32"))]
use crate::files::local::LocalFiles;
use crate::journal::Journal;
use crate::live::Views;
use crate::pipeline::Registry;
use crate::planner::Planner;
use crate::state::State;
use crate::streams::Streams;
use crate::system::History;
use crate::upkeep::Upkeep;
use crate::{Connection, Options};

/// A database: in memory, unless it is [given files](Database::mount). Clones are handles to the same one, and may be used from any thread.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    options: Options,
    budget: Budget,
    state: Arc<State>,
    planner: Planner,
    upkeep: Arc<Upkeep>,
    history: History,
    pipelines: Registry,
    views: Views,
    streams: Streams,
    entropy: (i64, u64),
    #[cfg(not(target_arch = "wasm32"))]
    local_files: Arc<LocalFiles>,
}

/// Each `RandomState` differs from the last, also where the host has no source of randomness.
fn random(entropy: (i64, u64)) -> u64 {
    RandomState::new().hash_one(entropy)
}

impl Database {
    pub fn open(options: Options) -> Self {
        let budget = Budget::new(options.memory_limit);
        let upkeep = Arc::new(Upkeep::new(options.clock.clone(), options.tuning.pending_rows));
        let listener = upkeep.clone();
        let entropy = (options.clock.unix_micros(), options.clock.entropy());
        let new = Version { history: basalt_storage::History::new(random(entropy)), ..Version::default() };
        let recording = (random(entropy), options.tuning.log_bytes);
        let journal = Journal::new(new, recording, Some(Box::new(move |commit| listener.note(commit))));
        let state = Arc::new(State::new(journal));
        let tables = Arc::downgrade(&state);
        budget.on_pressure(Box::new(move || {
            tables.upgrade().is_some_and(|state| state.snapshot().tables().any(|table| table.drop_automatic_copy()))
        }));
        Self(Arc::new(Shared {
            entropy,
            #[cfg(not(target_arch = "wasm32"))]
            local_files: Arc::new(LocalFiles::new(budget.clone())),
            options,
            budget,
            state,
            upkeep,
            planner: Planner::default(),
            history: History::default(),
            pipelines: Registry::default(),
            views: Views::default(),
            streams: Streams::default(),
        }))
    }

    pub(crate) fn next_seed(&self) -> u64 {
        random(self.0.entropy)
    }

    pub fn connect(&self) -> Connection {
        Connection::new(self.clone())
    }

    /// Bytes held by tables, running statements and collected results.
    pub fn memory_used(&self) -> u64 {
        self.0.budget.used()
    }

    /// Where a host reserves the memory that it holds on the database's behalf, such as encoded results.
    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn local_files(&self) -> &LocalFiles {
        &self.0.local_files
    }

    /// Where statements find files, unless a client finds them.
    pub(crate) fn host(&self) -> Arc<dyn Host> {
        #[cfg(not(target_arch = "wasm32"))]
        return self.0.local_files.clone();
        #[cfg(target_arch = "wasm32")]
        Arc::new(basalt_formats::NoHost)
    }

    pub(crate) fn state(&self) -> &Arc<State> {
        &self.0.state
    }

    pub(crate) fn planner(&self) -> &Planner {
        &self.0.planner
    }

    pub(crate) fn upkeep_state(&self) -> &Upkeep {
        &self.0.upkeep
    }

    pub(crate) fn streams(&self) -> &Streams {
        &self.0.streams
    }

    pub(crate) fn views(&self) -> &Views {
        &self.0.views
    }

    pub(crate) fn pipelines(&self) -> &Registry {
        &self.0.pipelines
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn task_context(&self) -> TaskContext {
        let Options { clock, pool, tuning, .. } = self.0.options.clone();
        TaskContext { clock, pool, tuning, budget: self.0.budget.clone(), progress: Arc::default() }
    }
}
