//! Cuts the power after every write, truncation and flush of seeded workloads, on a disk that also fills up and fails.
//! What is then recovered must be a state that a database in memory has passed through, with no acknowledged commit
//! missing. `BASALT_CRASHES` sets how many power cuts are tried, and `BASALT_SEED` the first seed.

use std::time::Duration;

use basalt::{Connection, Database, ErrorCode, Restore, Result, Step, Storage, Task};
use fastrand::Rng;

use super::simulated::{Image, SimulatedDisk};
use super::{backup, drain, dump, key, open, restore, tiny, workload};
use crate::support::{finish, start};

const STEPS_PER_SEED: usize = 40;

struct Simulation {
    seed: u64,
    rng: Rng,
    disk: SimulatedDisk,
    stored: Connection,
    model: Connection,
    upkeep: Option<Task>,
    /// The first is the one in use.
    keys: Vec<u8>,
    /// What a crash may leave. The first is the last state that was acknowledged.
    allowed: Vec<Vec<String>>,
    /// Whether a failed write could not be undone, and no other has succeeded since.
    is_in_doubt: bool,
    last_recovered: (Vec<Vec<u8>>, Vec<String>),
    crashes: usize,
    failures: usize,
}

fn is_about_the_disk(outcome: &Result<()>) -> bool {
    outcome.as_ref().is_err_and(|error| matches!(error.code, ErrorCode::StorageFull | ErrorCode::Io))
}

fn run(connection: &Connection, sql: &str) -> Result<()> {
    finish(start(connection, sql)).map(drop)
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let (mut rng, disk, model) = (Rng::with_seed(seed), SimulatedDisk::default(), Database::open(tiny()).connect());
        disk.medium().rng = Some(rng.fork());
        let (keys, allowed) = (vec![(seed % 2) as u8], vec![dump(&model).unwrap()]);
        let stored = open(&disk, keys[0]).unwrap();
        Self {
            seed,
            rng,
            disk,
            stored,
            model,
            upkeep: None,
            keys,
            allowed,
            is_in_doubt: false,
            last_recovered: Default::default(),
            crashes: 0,
            failures: 0,
        }
    }

    fn note(&mut self, outcome: &Result<()>) {
        self.failures += usize::from(is_about_the_disk(outcome));
        self.is_in_doubt |= outcome.as_ref().is_err_and(|error| error.message.contains("could not be undone"));
    }

    /// Runs a commit's statements on the model. They stay only if the stored database has acknowledged them.
    fn follow(&mut self, statements: &[String], outcome: &Result<()>) {
        self.note(outcome);
        run(&self.model, "BEGIN").unwrap();
        let results = Vec::from_iter(statements.iter().map(|sql| run(&self.model, sql)));
        self.allowed.push(dump(&self.model).unwrap());
        if let [only] = &results[..] {
            assert!(only.is_ok() || outcome.is_err(), "seed {}: {statements:?} gave {only:?}", self.seed);
        }
        run(&self.model, if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).unwrap();
    }

    fn commit(&mut self, statements: &[String]) {
        let outcome = match statements {
            [only] => run(&self.stored, only),
            _ => {
                run(&self.stored, "BEGIN").unwrap();
                statements.iter().for_each(|sql| _ = run(&self.stored, sql));
                run(&self.stored, "COMMIT")
            }
        };
        self.follow(statements, &outcome);
    }

    /// Each statement gets as far as its flush before any is flushed.
    fn commit_together(&mut self) {
        let statements = Vec::from_iter((0..self.rng.usize(2..5)).map(|_| workload::statement(&mut self.rng)));
        let prepare = |sql: &String| {
            let mut task = start(&self.stored, sql);
            while !task.is_flushing() {
                if let Step::Done(_) = task.step(Duration::from_secs(1))? {
                    return Ok(None);
                }
            }
            Ok(Some(task))
        };
        let tasks: Vec<Result<Option<Task>>> = statements.iter().map(prepare).collect();
        let outcomes =
            Vec::from_iter(tasks.into_iter().map(|task| task?.map_or(Ok(()), |task| finish(task).map(drop))));
        for (index, outcome) in outcomes.iter().enumerate() {
            // Any run of those that failed may have been written together.
            let failed = outcomes[..index].iter().rev().take_while(|earlier| earlier.is_err() && outcome.is_err());
            for first in index - failed.count()..=index {
                self.follow(&statements[first..=index], outcome);
            }
        }
    }

    fn change_key(&mut self) {
        let new = self.rng.u8(..3);
        let outcome = self.stored.database().change_key(key(new)).wait();
        self.note(&outcome);
        self.keys.insert(usize::from(outcome.is_err()), new);
    }

    /// Goes on from what a crash has left, with more crashes during the recovery.
    fn crash(&mut self) {
        self.upkeep = None;
        let is_power_cut = self.rng.bool();
        if is_power_cut {
            let image = self.disk.medium().after_power_cut(&mut self.rng);
            self.disk = SimulatedDisk::with(image);
            self.disk.medium().rng = Some(self.rng.fork());
        }
        self.disk.medium().faults = 0;
        self.stored = open(&self.disk, self.keys[0]).unwrap();
    }

    /// Puts a backup with one more commit in the place of the files.
    fn restore_over(&mut self) {
        self.upkeep = None;
        let mut medium = self.disk.medium();
        (medium.faults, medium.capacity) = (0, None);
        drop(medium);
        self.follow(&["CREATE OR REPLACE TABLE restored AS SELECT count(*) FROM events".into()], &Ok(()));
        self.keys.insert(0, self.rng.u8(..3));
        let storage = Storage { files: Some(self.disk.files()), key: key(self.keys[0]) };
        let options = Restore { backup_key: None, overwrite: true };
        self.stored = restore(&backup(&self.model).unwrap(), storage, options).unwrap();
    }

    fn step(&mut self) {
        let (size, fault) = (self.disk.medium().size(), self.rng.u8(..24));
        match fault {
            0 | 1 => self.disk.medium().capacity = Some(size + self.rng.usize(..1000)),
            2..=6 => self.disk.medium().capacity = None,
            7..=9 => self.disk.medium().faults = self.rng.u64(1..8) << self.rng.u32(..8),
            10 => self.disk.medium().faults = self.rng.u64(1..8) << self.rng.u32(..60),
            _ => {}
        }
        match self.rng.u8(..40) {
            0..=5 => self.commit_together(),
            6..=11 => match self.upkeep.take() {
                Some(upkeep) => drop(finish(upkeep).unwrap()),
                None => self.upkeep = self.stored.database().upkeep(),
            },
            12 => {
                self.upkeep = None;
                let outcome = self.stored.database().checkpoint().wait();
                assert!(outcome.is_ok() || is_about_the_disk(&outcome), "seed {}: {outcome:?}", self.seed);
            }
            13 => self.change_key(),
            14 | 15 if !self.is_in_doubt => self.crash(),
            16 if !self.is_in_doubt => self.restore_over(),
            _ => {
                let statements = workload::transaction(&mut self.rng);
                self.commit(&statements);
            }
        }
    }

    fn recover(&mut self, image: Image) -> Vec<String> {
        let disk = SimulatedDisk::with(image);
        let mut tries = self.keys.iter().map(|&key| open(&disk, key));
        let opened = tries.find(|opened| !opened.as_ref().is_err_and(|error| error.code == ErrorCode::WrongKey));
        let recovered = opened.expect("a key fits").and_then(|connection| {
            // A snapshot has every stored byte, and is much quicker to take than a dump.
            let snapshot = drain(&mut connection.database().changes(None))?;
            if self.last_recovered.0 != snapshot {
                self.last_recovered = (snapshot, dump(&connection)?);
            }
            Ok(self.last_recovered.1.clone())
        });
        recovered.unwrap_or_else(|error| panic!("seed {}: {error}", self.seed))
    }

    fn check_crashes(&mut self) {
        let crashes = std::mem::take(&mut self.disk.medium().crashes);
        for image in crashes {
            let recovered = self.recover(image);
            let others = |one: &[String], other: &[String]| {
                Vec::from_iter(one.iter().filter(|line| !other.contains(line)).cloned())
            };
            let (seed, last) = (self.seed, &self.allowed[0]);
            assert!(
                self.allowed.contains(&recovered),
                "seed {seed}: no commit adds {:?} and removes {:?}",
                others(&recovered, last),
                others(last, &recovered)
            );
            self.crashes += 1;
        }
    }

    /// Once a step is over, only its outcome will do.
    fn check(&mut self) {
        self.check_crashes();
        let expected = dump(&self.model).unwrap();
        if self.rng.u8(..4) == 0 {
            assert_eq!(dump(&self.stored).unwrap(), expected, "seed {}", self.seed);
        }
        if self.is_in_doubt && self.rng.bool() {
            let mut medium = self.disk.medium();
            (medium.faults, medium.capacity) = (0, None);
            drop(medium);
            let sql = format!("CREATE OR REPLACE VIEW repaired AS SELECT {}", self.crashes);
            run(&self.stored, &sql).unwrap();
            self.is_in_doubt = false;
            self.follow(&[sql], &Ok(()));
            self.check();
        } else if !self.is_in_doubt {
            self.keys.truncate(1);
            let image = self.disk.medium().after_power_cut(&mut self.rng);
            assert_eq!(self.recover(image), expected, "seed {}", self.seed);
            self.allowed = vec![expected];
        }
    }
}

#[test]
fn no_acknowledged_commit_is_lost_and_none_is_partial() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut crashes, mut failures, mut seed) = (0, 0, number("BASALT_SEED", 0));
    while crashes < number("BASALT_CRASHES", 600) {
        let mut simulation = Simulation::new(seed as u64);
        for sql in workload::SCHEMA {
            simulation.commit(&[sql.into()]);
            simulation.check();
        }
        for _ in 0..STEPS_PER_SEED {
            simulation.step();
            simulation.check();
        }
        (crashes, failures, seed) = (crashes + simulation.crashes, failures + simulation.failures, seed + 1);
    }
    println!("{crashes} power cuts and {failures} commits that the disk refused, up to seed {seed}");
}

#[test]
#[should_panic = "seed 0"]
fn the_simulation_notices_when_flushes_do_nothing() {
    let mut simulation = Simulation::new(0);
    simulation.disk.medium().ignores_flushes = true;
    for sql in workload::SCHEMA {
        simulation.commit(&[sql.into()]);
        simulation.check();
    }
}
