//! A running pipeline: its workers, and what its host and its committer ask of it.

mod assemble;
mod board;
mod dock;
mod station;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_formats::FEWEST_LANES;
use basalt_types::task::{lock, pause, wait_for, work};
use basalt_types::{Batch, Field, Result, Texts};

use self::assemble::{assemble, at_station};
use self::board::{Board, Job};
use self::station::Duty;
pub use self::station::Metrics;
use crate::config::{Config, Types};
use crate::filter::Environment;
use crate::framer::Arrival;
use crate::parcel::{Decoding, Parcel, Place, Position};
use crate::shipment::Shipment;
use crate::table::Target;

/// A batch for one of the host's functions, which it must [answer](Flow::answer).
pub struct HostCall {
    /// The name of its station, and the call's number there.
    pub station: Arc<str>,
    pub number: u64,
    pub fields: Vec<Field>,
    pub rows: Batch,
    /// Whether a NULL in a JSON field is a key that the row does not have.
    pub has_open_names: bool,
}

pub struct Flow {
    environment: Environment,
    board: Mutex<Board>,
}

impl Flow {
    /// Fails if the configuration is wrong. There is a target for each step that is a table.
    pub fn new(config: Config, targets: &[Arc<Target>], environment: Environment) -> Result<Self> {
        Ok(Self { board: Mutex::new(assemble(config, targets, &environment)?), environment })
    }

    fn now(&self) -> Duration {
        self.environment.context.clock.now()
    }

    /// Runs the stations on all threads, until the last shipment is settled.
    pub async fn run(self: Arc<Self>) -> Result<()> {
        let context = &self.environment.context;
        let lanes = Vec::from_iter((0..context.threads().max(FEWEST_LANES)).map(|_| work(self.clone().run_lane())));
        context.parallel(lanes).await.map(drop)
    }

    async fn run_lane(self: Arc<Self>) -> Result<()> {
        let context = &self.environment.context;
        loop {
            let next = || {
                let (now, mut board) = (self.now(), lock(&self.board));
                let job = board.next_job(now).map(|job| (job, now, board.options.batch_rows));
                (job.is_some() || board.is_finished()).then_some(job)
            };
            let Some((job, started, batch_rows)) = wait_for(next).await else { return Ok(()) };
            match job {
                Job::Cut(index, mut framer) => {
                    let (parcel, now) = (framer.cut(batch_rows, context)?, self.now());
                    lock(&self.board).finish_cut(index, framer, parcel, (started, now))?;
                }
                Job::Apply(duty, name, ticket, mut parcel) => {
                    self.apply(&duty, &name, &mut parcel).map_err(|error| at_station(&name, error))?;
                    let now = self.now();
                    lock(&self.board).finish(ticket, *parcel, now)?;
                }
                Job::Encode(number, mut shipment) => {
                    shipment.encode(context).await?;
                    let (now, mut board) = (self.now(), lock(&self.board));
                    board.tables().for_each(|metrics| metrics.busy += now.saturating_sub(started));
                    board.dock.put_encoded(number, shipment);
                    board.note_change(now);
                }
            }
            pause().await;
        }
    }

    fn apply(&self, duty: &Duty, name: &Arc<str>, parcel: &mut Parcel) -> Result<()> {
        match duty {
            Duty::Filter(filter) if parcel.rows.len > 0 => filter.apply(parcel, name, &self.environment)?,
            Duty::Multiline(multiline) => multiline.apply(parcel, &self.environment.context.budget)?,
            Duty::Table(target) => {
                if parcel.rows.len == 0 {
                    parcel.rows.columns.clear();
                }
                target.fit(parcel, name, &self.environment)?;
            }
            _ => {}
        }
        parcel.account()
    }

    fn change<T>(&self, action: impl FnOnce(&mut Board, Duration) -> T) -> T {
        let (now, mut board) = (self.now(), lock(&self.board));
        let outcome = action(&mut board, now);
        board.note_change(now);
        outcome
    }

    /// The host must bound how much it hands in before it is [taken](Flow::take_credit).
    pub fn feed(&self, input: usize, arrival: Arrival) {
        self.change(|board, _| board.inlets[input].arrivals.push_back(arrival));
    }

    /// Counts the rows that an input's source gave up before they were handed in, and its lost connections.
    pub fn note_losses(&self, input: usize, rows: u64, gaps: u64) {
        self.change(|board, _| {
            let metrics = &mut board.inlets[input].metrics;
            metrics.received += rows;
            metrics.dropped += rows;
            metrics.gaps += gaps;
        });
    }

    /// Whether a call to the host has failed.
    pub fn has_halted(&self) -> bool {
        lock(&self.board).halted > 0
    }

    /// For each input, how many arrivals have been used up since the last call.
    pub fn take_credit(&self) -> Vec<u32> {
        lock(&self.board).inlets.iter_mut().map(|inlet| std::mem::take(&mut inlet.taken)).collect()
    }

    pub fn next_host_call(&self) -> Result<Option<HostCall>> {
        let (now, board) = (self.now(), &mut *lock(&self.board));
        while let Some(index) =
            (0..board.stations.len()).rfind(|&index| board.stations[index].is_on_host() && board.can_start(index))
        {
            let (ticket, parcel) = board.stations[index].take(index, now);
            if parcel.rows.len == 0 {
                board.finish(ticket, parcel, now)?;
                continue;
            }
            let columns = &parcel.rows.columns;
            let call = HostCall {
                station: board.stations[index].metrics.name.clone(),
                number: ticket.number,
                fields: columns
                    .iter()
                    .map(|column| Field { name: column.name.clone(), data_type: column.data_type.clone() })
                    .collect(),
                rows: Batch::new(columns.iter().map(|column| column.values.clone()), parcel.rows.len),
                has_open_names: parcel.rows.has_open_names,
            };
            board.on_host.push((ticket, parcel));
            board.note_change(now);
            return Ok(Some(call));
        }
        Ok(None)
    }

    /// A filter answers with objects as in [`Arrival::Objects`], and an output with none. Without an answer the call
    /// has failed: what came before it drains, and nothing else goes on.
    pub fn answer(&self, station: &str, number: u64, answer: Option<(&[u8], Types)>) -> Result<()> {
        self.change(|board, now| {
            let is_meant = |(ticket, _): &(station::Ticket, _)| {
                ticket.number == number && *board.stations[ticket.station].metrics.name == *station
            };
            let Some(position) = board.on_host.iter().position(is_meant) else { return Ok(()) };
            let (ticket, mut parcel) = board.on_host.swap_remove(position);
            let Some((objects, types)) = answer else {
                board.halted = board.halted.max(ticket.station + 1);
                return Ok(());
            };
            if matches!(*board.stations[ticket.station].duty, Duty::HostFilter) {
                let lines = Texts::from_iter(objects.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()));
                let places = vec![Place::default(); lines.len()];
                parcel.set_lines(lines.into(), places);
                parcel.decoding = Some(Arc::new(Decoding::Json(types)));
                parcel.account()?;
            }
            board.finish(ticket, parcel, now)
        })
    }

    /// Waits for the next shipment, which must be settled before another is asked for. `None` at the end.
    pub async fn next_shipment(&self) -> Option<Shipment> {
        wait_for(|| {
            let mut board = lock(&self.board);
            board.dock.take_next().map(Some).or_else(|| board.is_finished().then_some(None))
        })
        .await
    }

    /// Notes a commit. `rows` has how many each table was offered and took, and `letters` how many were stored.
    pub fn settle(&self, shipment: Shipment, rows: &[(u64, u64)], letters: u64, busy: Duration) {
        self.change(|board, _| {
            for (metrics, &(offered, taken)) in board.tables().zip(rows) {
                metrics.sent += taken.min(offered);
                metrics.dropped += offered.saturating_sub(taken);
                metrics.busy += busy;
            }
            board.letters.received += shipment.failures();
            board.letters.sent += letters;
            board.letters.dropped += shipment.failures() - letters;
            board.dock.settle(&shipment);
        });
    }

    /// Differs from the last reading if anything has happened since.
    pub fn changes(&self) -> u64 {
        lock(&self.board).changes
    }

    /// The time on the clock at which it must be run again, even if nothing happens.
    pub fn due(&self) -> Option<Duration> {
        lock(&self.board).due()
    }

    /// How far each input is committed.
    pub fn committed(&self) -> Vec<Position> {
        lock(&self.board).dock.marks.iter().map(|mark| mark.position.clone()).collect()
    }

    /// Whether some station waits for room or for the host, so that its times go on growing.
    pub fn is_held_up(&self) -> bool {
        let board = lock(&self.board);
        !board.dock.has_room() || board.stations.iter().any(|station| station.metrics.queued_rows > 0)
    }

    /// For the inputs, the stations and the dead letters.
    pub fn metrics(&self) -> Vec<Metrics> {
        let (now, mut board) = (self.now(), lock(&self.board));
        board.note_stalls(now);
        let mut all = Vec::from_iter(board.inlets.iter().map(|inlet| inlet.metrics.clone()));
        for station in &board.stations {
            match all.last_mut().filter(|_| station.is_hidden) {
                Some(owner) => {
                    (owner.sent, owner.failed) = (owner.sent - station.metrics.failed, station.metrics.failed)
                }
                None => all.push(station.metrics.clone()),
            }
        }
        all.push(board.letters.clone());
        all
    }
}
