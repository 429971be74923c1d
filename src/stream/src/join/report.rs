//! What a join says of itself in the system tables.

use std::sync::{Arc, Mutex, Weak};

use basalt_types::task::lock;

/// One joiner's work so far, and its state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// Rows that it was given to store.
    pub stored: u64,
    /// Rows of the other input that it looked up.
    pub probes: u64,
    /// Pairs that agreed in key and time.
    pub pairs: u64,
    pub state_rows: u64,
    pub state_bytes: u64,
}

impl Load {
    pub fn work(&self) -> u64 {
        self.stored + self.probes + self.pairs
    }
}

/// A key whose rows are spread.
#[derive(Clone, Debug)]
pub struct HotKey {
    pub key: Arc<str>,
    /// Its part of the recent work, from 0 to 1.
    pub share: f64,
    /// False once it has cooled, while it still has too many rows to move them home.
    pub is_hot: bool,
    /// How many joiners of each group a probe visits.
    pub joiners: [u32; 2],
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub id: u64,
    /// Absent for a subscription's join.
    pub view: Option<Arc<str>>,
    /// The joiners of the left input, and of the right.
    pub loads: [Vec<Load>; 2],
    pub hot_keys: Vec<HotKey>,
}

/// A handle to the reports of all joins that are running.
#[derive(Clone, Default)]
pub struct Reports {
    all: Arc<Mutex<Listed>>,
    view: Option<Arc<str>>,
}

#[derive(Default)]
struct Listed {
    reports: Vec<Weak<Mutex<Report>>>,
    last_id: u64,
}

impl Reports {
    /// The handle for the joins of one view.
    pub fn of(&self, view: Option<&str>) -> Self {
        Self { all: self.all.clone(), view: view.map(Arc::from) }
    }

    pub(super) fn add(&self) -> Arc<Mutex<Report>> {
        let mut all = lock(&self.all);
        all.last_id += 1;
        let report = Arc::new(Mutex::new(Report { id: all.last_id, view: self.view.clone(), ..Report::default() }));
        all.reports.retain(|report| report.strong_count() > 0);
        all.reports.push(Arc::downgrade(&report));
        report
    }

    pub fn read(&self) -> Vec<Report> {
        lock(&self.all).reports.iter().filter_map(Weak::upgrade).map(|report| lock(&report).clone()).collect()
    }
}
