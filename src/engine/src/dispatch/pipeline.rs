//! A pipeline as a call. `pkg/src/pipeline/run.ts` is the other half.
//!
//! The client sends chunks in pairs: a struct that says what the second is, and then that. It is sent:
//!
//! | Part | Content |
//! |---|---|
//! | `PipelineStart` | for each input, its position |
//! | `PipelineReport` | for each input, `u32` arrivals used up and its committed position; then a `u32` count of stations, each a name, a kind and ten figures |
//! | `PipelineCall` | after an output: its station's name, the call's number, and whether the data decides the names |
//!
//! A position is the file's `text`, bytes and lines.

use std::time::Duration;

use basalt_pipeline::{Arrival, Position};
use basalt_types::{Clock, Error, Result};

use super::answer::Answer;
use super::call::{Advance, cancelled};
use super::pipeline_setup::Record;
use super::request::read_value;
use super::wire::{Frame, Part, Reader};
use super::{Dispatcher, Post};
use crate::pipeline::{Pipeline, Setup};
use crate::{Connection, Step, Summary};

/// How old the client's metrics may get while they change.
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

pub struct PipelineCall {
    /// Until its turn has come.
    setup: Option<Setup>,
    running: Option<Pipeline>,
    header: Option<Vec<u8>>,
    failure: Option<Error>,
    /// The flow's count of changes at the last report, and when the next is due.
    reported: (u64, Duration),
    /// When it must be advanced again, if it waits.
    due: Option<Duration>,
}

impl PipelineCall {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup: Some(setup),
            running: None,
            header: None,
            failure: None,
            reported: (0, Duration::ZERO),
            due: None,
        }
    }

    pub fn start(&mut self, connection: &Connection) {
        match self.setup.take().map(|setup| connection.start_pipeline(setup)).transpose() {
            Ok(pipeline) => self.running = pipeline,
            Err(error) => self.failure = Some(error),
        }
    }

    pub fn is_committing(&self) -> bool {
        self.running.as_ref().is_some_and(Pipeline::is_committing)
    }

    pub fn receive(&mut self, chunk: Vec<u8>) {
        match self.header.take() {
            None => self.header = Some(chunk),
            Some(header) => self.failure = self.take_in(&header, chunk).err().or(self.failure.take()),
        }
    }

    fn take_in(&self, header: &[u8], bytes: Vec<u8>) -> Result<()> {
        let Some(Pipeline { flow, .. }) = &self.running else { return Ok(()) };
        let header = read_value(&mut Reader(header), 0)?;
        let header = Record(&header);
        let (input, file) = (header.count("input") as usize, header.text("file"));
        match header.text("kind").as_str() {
            "bytes" => flow.feed(input, Arrival::Bytes { bytes, file }),
            "objects" => flow.feed(input, Arrival::Objects { bytes, types: header.types()? }),
            "seek" => flow.feed(
                input,
                Arrival::Seek(Position { file, bytes: header.count("bytes"), lines: header.count("lines") }),
            ),
            "end" => flow.feed(input, Arrival::End { is_whole: header.flag("isWhole") }),
            "losses" => flow.note_losses(input, header.count("dropped"), header.count("gaps")),
            kind => {
                let answer = (kind == "answer").then_some((&bytes[..], header.types()?));
                flow.answer(&header.text("station"), header.count("number"), answer)?;
            }
        }
        Ok(())
    }

    /// Also says whether it has committed.
    pub fn advance(
        &mut self,
        (clock, slice): (&dyn Clock, Duration),
        is_cancelled: bool,
        answer: &mut Answer,
        post: &mut Post,
    ) -> Result<(Advance, bool)> {
        let Some(pipeline) = &mut self.running else { return Err(self.failure.take().unwrap_or_else(cancelled)) };
        let (flow, changes) = (pipeline.flow.clone(), pipeline.flow.changes());
        let step = match self.failure.take() {
            Some(failure) => Err(failure),
            None if is_cancelled && !pipeline.is_committing() => Err(cancelled()),
            None => pipeline.step(slice),
        };
        if let Some(positions) = pipeline.take_start() {
            answer.frame.part(Part::PipelineStart);
            positions.iter().for_each(|position| write_position(&mut answer.frame, position));
            answer.send(post);
        }
        while let Some(call) = if step.is_ok() { flow.next_host_call()? } else { None } {
            answer.rows(&call.fields, &call.rows, false)?;
            answer.summary(&call.fields, &Summary::default());
            answer
                .frame
                .part(Part::PipelineCall)
                .text(&call.station)
                .f64(call.number as f64)
                .u8(call.has_open_names.into());
            answer.send(post);
        }
        let (now, has_committed, credit) = (clock.now(), pipeline.take_commit(), flow.take_credit());
        let is_stale = flow.changes() != self.reported.0 || flow.is_held_up();
        let is_urgent =
            has_committed || credit.iter().any(|&taken| taken > 0) || matches!(step, Err(_) | Ok(Step::Done(_)));
        if is_urgent || (is_stale && now >= self.reported.1) {
            self.reported = (flow.changes(), now + REPORT_INTERVAL);
            let (frame, stations) = (answer.frame.part(Part::PipelineReport), flow.metrics());
            for (taken, position) in credit.into_iter().zip(flow.committed()) {
                write_position(frame.u32(taken as usize), &position);
            }
            frame.u32(stations.len());
            for station in stations {
                frame.text(&station.name).text(station.kind);
                station
                    .counts()
                    .map(|count| count as f64)
                    .into_iter()
                    .chain(station.milliseconds())
                    .for_each(|figure| _ = frame.f64(figure));
            }
            answer.send(post);
        }
        self.due = [flow.due(), is_stale.then_some(self.reported.1)].into_iter().flatten().min();
        let advance = match step? {
            Step::Done(_) => Advance::Done,
            Step::Waiting if flow.changes() == changes => Advance::Waiting,
            _ => Advance::SliceEnded,
        };
        Ok((advance, has_committed))
    }
}

fn write_position(frame: &mut Frame, Position { file, bytes, lines }: &Position) {
    frame.text(file).f64(*bytes as f64).f64(*lines as f64);
}

impl Dispatcher {
    /// How long until a timer of a waiting pipeline rings.
    pub(super) fn pipelines_due_in(&self) -> Option<Duration> {
        let due = self.waiting.iter().filter_map(|token| self.calls.get(token)?.pipeline.as_ref()?.due).min()?;
        Some(due.saturating_sub(self.clock.now()))
    }
}
