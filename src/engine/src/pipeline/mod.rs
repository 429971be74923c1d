//! Runs an ingest pipeline on a database.
//!
//! It is two tasks. The stations work on all threads, and the committer writes what they ship on the thread that steps
//! it. So the stations go on while a commit waits for the write lock or the disk, until their queues are full.

mod committer;
mod registry;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use basalt_pipeline::{Config, Environment, Flow, Position, Target};
use basalt_types::task::{lock, work};
use basalt_types::{Result, bail};

use self::committer::{Committer, Status};
pub(crate) use self::registry::{COLUMNS, Registry};
use crate::load::writable_table;
use crate::{Connection, OnConflict, Step, Summary, Task};

pub(crate) struct TableOutput {
    pub name: String,
    pub on_conflict: OnConflict,
    /// By default, only a table that the pipeline creates does.
    pub evolves: Option<bool>,
}

pub(crate) struct Setup {
    pub name: Option<String>,
    pub config: Config,
    /// One for each step that is a table.
    pub tables: Vec<TableOutput>,
    /// For each input, the path under which its position is stored, if it is.
    pub paths: Vec<Option<String>>,
    pub dead_letters: String,
    pub most_dead_letters: u64,
    /// Whether their table is made at the start, and not with the first of them.
    pub creates_dead_letters: bool,
}

pub(crate) struct Pipeline {
    pub flow: Arc<Flow>,
    /// Gone once they have ended.
    stations: Option<Task>,
    committer: Task,
    status: Arc<Status>,
    entry: registry::Entry,
}

impl Connection {
    /// Refuses a wrong setup. No input may be fed before the pipeline [has started](Pipeline::take_start).
    pub(crate) fn start_pipeline(&self, mut setup: Setup) -> Result<Pipeline> {
        let (database, session) = (self.database().clone(), Arc::new(self.session.detached()));
        let (catalog, context) = (session.committed(), database.task_context());
        let settings = lock(&session.configuration).settings.clone();
        let mut targets = Vec::new();
        for table in &mut setup.tables {
            table.name = self.loaded_name(&table.name);
            let existing = writable_table(&catalog, &table.name)?;
            let columns = existing.map_or_else(Arc::default, |table| table.columns.clone());
            targets.push(Arc::new(Target::new(
                table.name.clone(),
                columns,
                table.evolves.unwrap_or(existing.is_none()),
            )?));
            if existing.is_none() && table.evolves == Some(false) {
                return Err(catalog.unknown_table(&table.name));
            }
        }
        setup.dead_letters = self.loaded_name(&setup.dead_letters);
        if setup.tables.iter().any(|table| table.name.eq_ignore_ascii_case(&setup.dead_letters)) {
            bail!(
                InvalidArgument,
                "the dead letters need a table of their own, not the output \"{}\"",
                setup.dead_letters
            );
        }
        let seeds = database.clone();
        let environment =
            Environment { context: context.clone(), catalog, settings, seed: Box::new(move || seeds.next_seed()) };
        let flow = Arc::new(Flow::new(setup.config.clone(), &targets, environment)?);
        let entry = Registry::add(&database, setup.name.clone(), &flow)?;
        let status = Arc::<Status>::default();
        let committer =
            Committer::new(session, context.clone(), entry.name.clone(), setup, flow.clone(), status.clone())?;
        let (stations, task) = (flow.clone(), |work| Task::new(&context, Arc::default(), work));
        Ok(Pipeline {
            stations: Some(task(work(async move { stations.run().await.map(|()| Summary::default()) }))),
            committer: task(work(async move { committer.run(targets).await.map(|()| Summary::default()) })),
            flow,
            status,
            entry,
        })
    }
}

impl Pipeline {
    /// Gives no rows. While it waits, step it again when it has been fed or answered, or when the flow is due.
    pub fn step(&mut self, slice: Duration) -> Result<Step> {
        let committing = self.committer.step(slice)?;
        if let Step::Done(_) = committing {
            self.entry.is_done = !self.flow.has_halted();
            return Ok(committing);
        }
        // The shortest step still sets the other threads to work.
        let slice = if matches!(committing, Step::Working) { Duration::ZERO } else { slice };
        Ok(match self.stations.as_mut().map(|stations| stations.step(slice)).transpose()? {
            Some(Step::Working) => Step::Working,
            Some(Step::Done(_)) => {
                self.stations = None;
                Step::Working
            }
            _ => committing,
        })
    }

    /// Once, when its tables exist: where each input is to start.
    pub fn take_start(&self) -> Option<Vec<Position>> {
        lock(&self.status.start).take()
    }

    /// Whether it has committed since the last call.
    pub fn take_commit(&self) -> bool {
        self.status.has_committed.swap(false, Relaxed)
    }

    /// Whether dropping it now could leave a commit that it has not reported.
    pub fn is_committing(&self) -> bool {
        self.status.is_committing.load(Relaxed)
    }
}
