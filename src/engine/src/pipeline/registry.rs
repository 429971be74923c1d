//! A database's pipelines, for `system.pipelines`.

use std::sync::{Arc, Mutex};

use basalt_pipeline::{Flow, Metrics};
use basalt_types::task::lock;
use basalt_types::{Result, Value, bail};

use crate::Database;

pub const COLUMNS: &str = "pipeline state position:n station kind workers:n rows_in:n rows_out:n dropped:n failed:n gaps:n \
                           queued_rows:n queued_bytes:n busy_ms:f stalled_ms:f";
const KEPT_ENDED: usize = 16;

enum State {
    Running(Arc<Flow>),
    Ended(&'static str, Vec<Metrics>),
}

#[derive(Default)]
pub struct Registry(Mutex<(u64, Vec<(String, State)>)>);

/// Keeps a pipeline's last metrics when it is dropped.
pub struct Entry {
    database: Database,
    pub name: String,
    pub is_done: bool,
}

impl Registry {
    pub(super) fn add(database: &Database, name: Option<String>, flow: &Arc<Flow>) -> Result<Entry> {
        let (started, all) = &mut *lock(&database.pipelines().0);
        *started += 1;
        let name = name.unwrap_or_else(|| format!("pipeline_{started}"));
        all.retain(|(known, state)| *known != name || matches!(state, State::Running(_)));
        if all.iter().any(|(known, _)| *known == name) {
            bail!(AlreadyExists, "a pipeline named \"{name}\" is running. Stop it, or choose another name");
        }
        all.push((name.clone(), State::Running(flow.clone())));
        Ok(Entry { database: database.clone(), name, is_done: false })
    }

    pub fn rows(&self) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for (name, state) in &lock(&self.0).1 {
            let (state, stations) = match state {
                State::Running(flow) => ("running", flow.metrics()),
                State::Ended(state, stations) => (*state, stations.clone()),
            };
            for (position, station) in (1..).zip(stations) {
                let names = [
                    name.as_str().into(),
                    state.into(),
                    Value::Integer(position),
                    (*station.name).into(),
                    station.kind.into(),
                ];
                let counts = station.counts().map(|count| Value::Integer(count.into()));
                rows.push(names.into_iter().chain(counts).chain(station.milliseconds().map(Value::Double)).collect());
            }
        }
        rows
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let all = &mut lock(&self.database.pipelines().0).1;
        for (_, state) in all.iter_mut().filter(|(name, _)| *name == self.name) {
            if let State::Running(flow) = state {
                *state = State::Ended(if self.is_done { "done" } else { "failed" }, flow.metrics());
            }
        }
        let ended = Vec::from_iter((0..all.len()).filter(|&at| matches!(all[at].1, State::Ended(..))));
        if ended.len() > KEPT_ENDED {
            all.remove(ended[0]);
        }
    }
}
