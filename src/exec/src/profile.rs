//! Rows and time per operator, for EXPLAIN ANALYZE. A run without a profiler pays nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use basalt_plan::logical::{OperatorProfile, Plan};
use basalt_types::task::{Work, lock, work};
use basalt_types::{Batch, Clock, Result};

use crate::Environment;
use crate::flow::Flow;
use crate::pipeline::{Outline, Source, Step, map};

pub struct Profiler {
    /// Each operator's place in [`Plan::walk`], by its address.
    places: HashMap<usize, usize>,
    profiles: Mutex<Vec<OperatorProfile>>,
}

impl Profiler {
    /// For a run of this very plan, not of a copy.
    pub fn new(plan: &Plan) -> Self {
        let places = HashMap::from_iter(plan.walk().map(address).zip(0..));
        Self { profiles: Mutex::new(vec![OperatorProfile::default(); places.len()]), places }
    }

    /// In the order of [`Plan::walk`].
    pub fn finish(&self) -> Vec<OperatorProfile> {
        lock(&self.profiles).clone()
    }
}

fn address(plan: &Plan) -> usize {
    std::ptr::from_ref(plan).addr()
}

/// Measures one operator, or nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<(Arc<Profiler>, usize, Arc<dyn Clock>)>);

/// Adds the time until it is dropped.
pub(crate) struct Stopwatch<'a>(&'a Meter, std::time::Duration);

impl Meter {
    pub fn new(environment: &Environment, plan: &Plan) -> Self {
        let profiler = environment.profiler.clone();
        Self(
            profiler
                .map(|profiler| (profiler.clone(), profiler.places[&address(plan)], environment.task.clock.clone())),
        )
    }

    fn record(&self, change: impl FnOnce(&mut OperatorProfile)) {
        if let Some((profiler, place, _)) = &self.0 {
            change(&mut lock(&profiler.profiles)[*place]);
        }
    }

    fn now(&self) -> std::time::Duration {
        self.0.as_ref().map(|(_, _, clock)| clock.now()).unwrap_or_default()
    }

    pub fn start(&self) -> Stopwatch<'_> {
        Stopwatch(self, self.now())
    }

    pub fn note(&self, note: impl std::fmt::Display) {
        // The operators of a recursive query run many times.
        self.record(|profile| {
            const MOST_NOTES: usize = 16;
            let note = note.to_string();
            if profile.notes.len() < MOST_NOTES && !profile.notes.contains(&note) {
                profile.notes.push(note);
            }
        });
    }

    pub fn set_rows(&self, rows: u64) {
        self.record(|profile| profile.rows = rows);
    }

    pub fn count_rows(&self, flow: &mut Flow) {
        if self.0.is_some() {
            self.set_rows(0);
            let meter = self.clone();
            let count = move |batch: Batch| {
                meter.record(|profile| profile.rows += batch.len() as u64);
                Ok(batch)
            };
            flow.then(map(count), &Meter::default());
        }
    }

    pub fn time_source(&self, source: Box<dyn Source>) -> Box<dyn Source> {
        if self.0.is_some() { Box::new(Timed(source, self.clone())) } else { source }
    }

    pub fn time_step(&self, step: Box<dyn Step>) -> Box<dyn Step> {
        if self.0.is_some() { Box::new(Timed(step, self.clone())) } else { step }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let elapsed = self.0.now().saturating_sub(self.1);
        self.0.record(|profile| profile.time += elapsed);
    }
}

struct Timed<T>(T, Meter);

impl Source for Timed<Box<dyn Source>> {
    fn morsels(&self) -> u64 {
        self.0.morsels()
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let _timing = self.1.start();
        self.0.read(morsel)
    }

    fn more(&mut self) -> Option<Work<'_, Option<Batch>>> {
        let (mut more, meter) = (self.0.more()?, &self.1);
        Some(work(std::future::poll_fn(move |waker| {
            let _timing = meter.start();
            more.as_mut().poll(waker)
        })))
    }

    fn fork(&self) -> Box<dyn Source> {
        self.1.time_source(self.0.fork())
    }

    fn outline(&self, column: usize) -> Option<Outline> {
        self.0.outline(column)
    }
}

impl Step for Timed<Box<dyn Step>> {
    fn begin_morsel(&mut self, morsel: u64) {
        self.0.begin_morsel(morsel);
    }

    fn start(&mut self, input: Batch) -> Result<Batch> {
        let _timing = self.1.start();
        self.0.start(input)
    }

    fn more(&mut self) -> Result<Option<Batch>> {
        let _timing = self.1.start();
        self.0.more()
    }

    fn fork(&self) -> Box<dyn Step> {
        self.1.time_step(self.0.fork())
    }
}
