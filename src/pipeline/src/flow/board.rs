//! Decides what runs next. All queues are behind one lock, which is held only to move parcels.
//!
//! A worker starts only if the next queue has room, and may always finish, so nothing can deadlock and a queue
//! overshoots by at most a parcel for each worker. The station furthest on goes first: a parcel then runs through all of
//! them while it is in the cache, and the queues fill only when something stalls.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use basalt_types::Result;

use super::dock::Dock;
use super::station::{Duty, Metrics, Station, Ticket};
use crate::config::Options;
use crate::framer::{Arrival, Framer};
use crate::parcel::Parcel;
use crate::shipment::Shipment;

pub struct Inlet {
    /// Absent while a worker has it.
    pub framer: Option<Box<Framer>>,
    pub arrivals: VecDeque<Arrival>,
    pub metrics: Metrics,
    /// How long it may be silent before held lines are flushed.
    pub patience: Option<Duration>,
    pub flush_at: Option<Duration>,
    /// Arrivals that were used up since the host last asked.
    pub taken: u32,
}

impl Inlet {
    fn has_work(&self, now: Duration) -> bool {
        let is_due = !self.arrivals.is_empty() || self.flush_at.is_some_and(|due| now >= due);
        self.framer.as_ref().is_some_and(|framer| framer.has_work() || (is_due && !framer.has_ended))
    }

    fn has_ended(&self) -> bool {
        self.framer.as_ref().is_some_and(|framer| framer.has_ended)
    }
}

pub enum Job {
    Cut(usize, Box<Framer>),
    Apply(Arc<Duty>, Arc<str>, Ticket, Box<Parcel>),
    Encode(u64, Shipment),
}

pub struct Board {
    pub options: Options,
    pub inlets: Vec<Inlet>,
    pub stations: Vec<Station>,
    pub dock: Dock,
    pub letters: Metrics,
    /// The parcels that the host is working on.
    pub on_host: Vec<(Ticket, Parcel)>,
    /// How many stations have stopped, because the host failed in the last of them. The others drain.
    pub halted: usize,
    /// Counts what has happened, so that a caller can tell whether to look again.
    pub changes: u64,
    /// Inputs take turns.
    pub last_inlet: usize,
}

impl Board {
    fn has_room(&self, station: usize) -> bool {
        self.stations.get(station).map_or_else(|| self.dock.has_room(), |next| next.has_room(self.options.queue_bytes))
    }

    pub fn can_start(&self, station: usize) -> bool {
        station >= self.halted
            && self.stations[station].has_work(self.options.queue_bytes)
            && self.has_room(station + 1)
    }

    /// Whether nothing more will reach the dock.
    fn is_drained(&self) -> bool {
        let is_fed = self.halted == 0 && !self.inlets.iter().all(Inlet::has_ended);
        !is_fed && self.on_host.is_empty() && self.stations[self.halted..].iter().all(Station::is_idle)
    }

    pub fn is_finished(&self) -> bool {
        self.is_drained() && self.dock.is_empty()
    }

    /// When a timer will next give a worker something to do.
    pub fn due(&self) -> Option<Duration> {
        let can_flush = |inlet: &&Inlet| self.halted == 0 && self.has_room(0) && !inlet.has_ended();
        let flushes = self.inlets.iter().filter(can_flush).filter_map(|inlet| inlet.flush_at);
        flushes.chain(self.shipment_due()).min()
    }

    /// While commits lag or input is waiting, shipments grow.
    fn shipment_due(&self) -> Option<Duration> {
        const GRACE: Duration = Duration::from_millis(200);
        let is_behind = self.inlets.iter().any(|inlet| inlet.framer.is_none() || inlet.has_work(Duration::ZERO));
        self.dock.due.filter(|_| self.dock.is_clear()).map(|due| if is_behind { due + GRACE } else { due })
    }

    pub fn next_job(&mut self, now: Duration) -> Option<Job> {
        if self.shipment_due().is_some_and(|due| now >= due) || self.is_drained() {
            self.dock.close();
        }
        // What comes before a station that sheds must keep up with the source, whatever that costs the rest.
        let urgent = self.stations.iter().rposition(Station::sheds);
        let early = urgent.and_then(|shed| self.apply_among(0..shed, now).or_else(|| self.cut(now)));
        let job = early
            .or_else(|| self.dock.take_unencoded().map(|(number, shipment)| Job::Encode(number, shipment)))
            .or_else(|| self.apply_among(0..self.stations.len(), now))
            .or_else(|| self.cut(now))?;
        self.note_change(now);
        Some(job)
    }

    fn apply_among(&mut self, stations: std::ops::Range<usize>, now: Duration) -> Option<Job> {
        let index = stations.rev().find(|&index| !self.stations[index].is_on_host() && self.can_start(index))?;
        let station = &mut self.stations[index];
        let (ticket, parcel) = station.take(index, now);
        Some(Job::Apply(station.duty.clone(), station.metrics.name.clone(), ticket, Box::new(parcel)))
    }

    fn cut(&mut self, now: Duration) -> Option<Job> {
        (self.halted == 0 && self.has_room(0)).then_some(())?;
        let in_turn = (1..=self.inlets.len()).map(|step| (self.last_inlet + step) % self.inlets.len());
        self.last_inlet = { in_turn }.find(|&index| self.inlets[index].has_work(now))?;
        let inlet = &mut self.inlets[self.last_inlet];
        let mut framer = inlet.framer.take()?;
        framer.waiting.append(&mut inlet.arrivals);
        inlet.flush_at = inlet.patience.filter(|_| framer.has_work()).map(|patience| now + patience);
        Some(Job::Cut(self.last_inlet, framer))
    }

    pub fn finish_cut(
        &mut self,
        index: usize,
        mut framer: Box<Framer>,
        parcel: Parcel,
        (started, now): (Duration, Duration),
    ) -> Result<()> {
        let inlet = &mut self.inlets[index];
        let (sent, failed) = (parcel.rows.len as u64, parcel.letters.len() as u64);
        inlet.metrics.received += sent + failed;
        inlet.metrics.sent += sent;
        inlet.metrics.failed += failed;
        inlet.metrics.busy += now.saturating_sub(started);
        inlet.taken += std::mem::take(&mut framer.taken);
        inlet.framer = Some(framer);
        self.pass(0, vec![parcel], now)
    }

    pub fn finish(&mut self, ticket: Ticket, parcel: Parcel, now: Duration) -> Result<()> {
        let index = ticket.station;
        let parcels = self.stations[index].finish(ticket, parcel, now);
        self.pass(index + 1, parcels, now)
    }

    fn pass(&mut self, to: usize, parcels: Vec<Parcel>, now: Duration) -> Result<()> {
        for parcel in parcels {
            match self.stations.get_mut(to) {
                Some(station) => station.receive(parcel, self.options.queue_bytes, self.options.batch_rows)?,
                None => self.dock.receive(parcel, now)?,
            }
        }
        self.note_change(now);
        Ok(())
    }

    pub fn note_change(&mut self, now: Duration) {
        self.changes += 1;
        self.note_stalls(now);
    }

    pub fn note_stalls(&mut self, now: Duration) {
        for index in 0..self.stations.len() {
            let is_stalled = !self.has_room(index + 1) && self.stations[index].has_work(self.options.queue_bytes);
            self.stations[index].metrics.set_stalled(is_stalled, now);
        }
        let is_blocked = !self.has_room(0);
        self.inlets.iter_mut().for_each(|inlet| inlet.metrics.set_stalled(is_blocked && inlet.has_work(now), now));
    }

    pub fn tables(&mut self) -> impl Iterator<Item = &mut Metrics> {
        let tables = self.stations.iter_mut().filter(|station| matches!(*station.duty, Duty::Table(_)));
        tables.map(|station| &mut station.metrics)
    }
}
