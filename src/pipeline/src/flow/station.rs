//! One station's queue and workers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use basalt_types::Result;

use crate::config::Policy;
use crate::filter::{Filter, Multiline};
use crate::parcel::Parcel;
use crate::rows::rows_where;
use crate::table::Target;

/// What a station has done so far. Counts are of rows.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub name: Arc<str>,
    pub kind: &'static str,
    pub workers: usize,
    pub received: u64,
    pub sent: u64,
    /// Left out on purpose.
    pub dropped: u64,
    /// Made dead letters.
    pub failed: u64,
    /// Times that an input's connection was lost.
    pub gaps: u64,
    pub queued_rows: u64,
    pub queued_bytes: u64,
    /// Summed over its workers.
    pub busy: Duration,
    /// Spent with work to do, but no room for the result.
    pub stalled: Duration,
    stalled_since: Option<Duration>,
}

impl Metrics {
    pub(super) fn new(name: &str, kind: &'static str, workers: usize) -> Self {
        Self { name: name.into(), kind, workers, ..Self::default() }
    }

    /// In the order of their declaration.
    pub fn counts(&self) -> [u64; 8] {
        [
            self.workers as u64,
            self.received,
            self.sent,
            self.dropped,
            self.failed,
            self.gaps,
            self.queued_rows,
            self.queued_bytes,
        ]
    }

    /// Busy and stalled.
    pub fn milliseconds(&self) -> [f64; 2] {
        [self.busy, self.stalled].map(|time| time.as_secs_f64() * 1e3)
    }

    /// Also brings the stalled time up to `now`.
    pub(super) fn set_stalled(&mut self, is_stalled: bool, now: Duration) {
        let since = std::mem::replace(&mut self.stalled_since, is_stalled.then_some(now));
        self.stalled += now.saturating_sub(since.unwrap_or(now));
    }
}

pub enum Duty {
    Filter(Filter),
    Multiline(Multiline),
    Shed(Policy),
    HostFilter,
    HostOutput,
    Table(Arc<Target>),
}

/// A parcel that a worker has taken.
pub struct Ticket {
    pub station: usize,
    pub number: u64,
    pub started: Duration,
    rows: usize,
    letters: usize,
}

pub struct Station {
    pub duty: Arc<Duty>,
    pub metrics: Metrics,
    /// Whether parcels leave in the order in which they came.
    pub keeps_order: bool,
    /// Whether it is a detail of the station before it.
    pub is_hidden: bool,
    queue: VecDeque<Parcel>,
    /// The input of each parcel that is being worked on.
    active: Vec<usize>,
    taken: u64,
    released: u64,
    /// Finished, but waiting for earlier ones.
    early: BTreeMap<u64, Parcel>,
    /// The part of a row that sampling has still to let through.
    credit: f64,
}

impl Station {
    pub fn new(duty: Duty, metrics: Metrics) -> Self {
        let (keeps_order, is_hidden, queue, active, taken, released, early, credit) = Default::default();
        Self { duty: Arc::new(duty), metrics, keeps_order, is_hidden, queue, active, taken, released, early, credit }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(*self.duty, Duty::HostFilter | Duty::HostOutput)
    }

    pub fn sheds(&self) -> bool {
        matches!(*self.duty, Duty::Shed(_))
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.active.is_empty()
    }

    pub fn has_room(&self, limit: u64) -> bool {
        self.metrics.queued_bytes < limit || self.sheds()
    }

    /// Whether a worker could start, given room after the station.
    pub fn has_work(&self, limit: u64) -> bool {
        let is_free = |parcel: &Parcel| match *self.duty {
            Duty::Multiline(_) => !self.active.contains(&parcel.input),
            _ => self.active.len() < self.metrics.workers,
        };
        self.queue.front().is_some_and(is_free) && self.early.values().map(Parcel::bytes).sum::<u64>() < limit
    }

    pub fn receive(&mut self, mut parcel: Parcel, limit: u64, most_rows: usize) -> Result<()> {
        self.metrics.received += parcel.rows.len as u64;
        let policy = if let Duty::Shed(policy) = *self.duty { Some(policy) } else { None };
        let free = 1.0 - self.metrics.queued_bytes as f64 / limit as f64;
        match policy {
            Some(Policy::Newest | Policy::Sample) if free <= 0.0 => self.empty(&mut parcel)?,
            Some(Policy::Sample) if free < 0.5 => {
                let (credit, share) = (self.credit, 2.0 * free);
                let due = |rows: usize| credit + share * rows as f64;
                self.credit = due(parcel.rows.len).fract();
                self.thin(&mut parcel, &|row| due(row + 1).floor() > due(row).floor())?;
            }
            _ => {}
        }
        self.count(&parcel, true);
        match self.queue.iter_mut().rfind(|earlier| earlier.input == parcel.input) {
            Some(earlier) => {
                let unjoined = earlier.absorb(parcel, most_rows);
                let saved = if unjoined.is_none() { earlier.bytes() } else { 0 };
                if unjoined.is_none() {
                    earlier.account()?;
                    self.metrics.queued_bytes = self.metrics.queued_bytes + earlier.bytes() - saved;
                }
                self.queue.extend(unjoined);
            }
            None => self.queue.push_back(parcel),
        }
        while policy == Some(Policy::Oldest) && self.metrics.queued_bytes > limit && self.shed_oldest(most_rows)? {}
        Ok(())
    }

    fn count(&mut self, parcel: &Parcel, joins: bool) {
        let Metrics { queued_rows, queued_bytes, .. } = &mut self.metrics;
        for (total, part) in [(queued_rows, parcel.rows.len as u64), (queued_bytes, parcel.bytes())] {
            *total = if joins { *total + part } else { *total - part };
        }
    }

    fn thin(&mut self, parcel: &mut Parcel, keeps: &dyn Fn(usize) -> bool) -> Result<()> {
        let kept = rows_where(parcel.rows.len, keeps);
        self.metrics.dropped += (parcel.rows.len - kept.len()) as u64;
        parcel.retain(kept);
        parcel.account()
    }

    fn empty(&mut self, parcel: &mut Parcel) -> Result<()> {
        parcel.shed_letters();
        self.thin(parcel, &|_| false)
    }

    /// Empties the oldest parcel that has a later one from its input, which then stands for both.
    fn shed_oldest(&mut self, most_rows: usize) -> Result<bool> {
        let next_of =
            |at: usize| (at + 1..self.queue.len()).find(|&later| self.queue[later].input == self.queue[at].input);
        let Some((oldest, next)) = (0..self.queue.len()).find_map(|at| Some((at, next_of(at)?))) else {
            return Ok(false);
        };
        let [later, mut parcel] = [next, oldest].map(|at| self.queue.remove(at).expect("it was just found"));
        self.count(&later, false);
        self.count(&parcel, false);
        self.empty(&mut parcel)?;
        parcel.flushes = false;
        let unjoined = parcel.absorb(later, most_rows);
        debug_assert!(unjoined.is_none(), "order is kept before a station that sheds");
        parcel.account()?;
        self.count(&parcel, true);
        self.queue.insert(next - 1, parcel);
        Ok(true)
    }

    /// There must be [work](Station::has_work).
    pub fn take(&mut self, station: usize, now: Duration) -> (Ticket, Parcel) {
        let parcel = self.queue.pop_front().expect("the station has work");
        self.count(&parcel, false);
        self.active.push(parcel.input);
        self.taken += 1;
        (
            Ticket {
                station,
                number: self.taken - 1,
                started: now,
                rows: parcel.rows.len,
                letters: parcel.letters.len(),
            },
            parcel,
        )
    }

    /// Gives the parcels that may now go on.
    pub fn finish(&mut self, ticket: Ticket, parcel: Parcel, now: Duration) -> Vec<Parcel> {
        self.active.iter().position(|&input| input == parcel.input).map(|at| self.active.swap_remove(at));
        let failed = parcel.letters.len() - ticket.letters;
        self.metrics.busy += now.saturating_sub(ticket.started);
        self.metrics.failed += failed as u64;
        match *self.duty {
            // Its rows are out when they are committed.
            Duty::Table(_) => {}
            Duty::Multiline(_) => self.metrics.sent += parcel.rows.len as u64,
            _ => {
                self.metrics.sent += parcel.rows.len as u64;
                self.metrics.dropped += ticket.rows.saturating_sub(parcel.rows.len + failed) as u64;
            }
        }
        if !self.keeps_order {
            return vec![parcel];
        }
        self.early.insert(ticket.number, parcel);
        Vec::from_iter(std::iter::from_fn(|| self.early.remove(&self.released).inspect(|_| self.released += 1)))
    }
}
