//! Serves any number of calls on one thread that must never block, such as a worker's.
//!
//! A host passes each request in as a frame, and gives the dispatcher [turns](Dispatcher::turn) of a few milliseconds
//! for as long as it asks for them. Every call has a token, and ends with exactly one final frame for that token.
//!
//! ```text
//!            no earlier write is left          first slice used up
//!   queued ───────────────────────────> fresh ────────────────────> running ─┐ round robin
//!                                        ^ ^                           ^─────┘
//!                                 `more` │ └─ input, or a statement ended ─ waiting
//!                                     paused (a cursor that has sent a page)
//! ```
//!
//! Calls leave the queue in the order of their arrival, and take their snapshot as they do. That is the whole ordering
//! rule: a read sees the writes before it and none after it, and only writes hold anything up. Fresh calls run before
//! running ones, so a lookup overtakes a scan; each turn serves both kinds, so neither starves.

mod answer;
mod call;
mod columns;
mod request;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use basalt_types::{Clock, DataType, Result, Value, bail, error, heap_bytes};

use crate::{Connection, Database, Options, Statement};
use answer::Answer;
use call::{Advance, Call};
use request::{Delivery, Mode, Request, Sql};
pub use wire::Token;
use wire::{Frame, Part, Reader};

/// Long enough that yielding to the host's event loop costs under 2%, short enough to cancel within a frame's time.
const SLICE: Duration = Duration::from_millis(3);

/// Sends a frame to the client.
pub type Post = Box<dyn FnMut(&[u8])>;

pub struct Dispatcher {
    connection: Connection,
    clock: Arc<dyn Clock>,
    post: Post,
    prepared: HashMap<Token, Statement>,
    /// Every unfinished call. The lists below may also name calls that have ended since; those are skipped.
    calls: HashMap<Token, Box<Call>>,
    queued: VecDeque<Token>,
    /// The call that keeps the queue from moving.
    writer: Option<Token>,
    fresh: VecDeque<Token>,
    running: VecDeque<Token>,
    waiting: Vec<Token>,
    /// By the time at which each expires.
    paused: BTreeSet<(Duration, Token)>,
}

impl Dispatcher {
    pub fn open(options: Options, post: Post) -> Self {
        Self {
            clock: options.clock.clone(),
            connection: Database::open(options).connect(),
            post,
            prepared: HashMap::new(),
            calls: HashMap::new(),
            queued: VecDeque::new(),
            writer: None,
            fresh: VecDeque::new(),
            running: VecDeque::new(),
            waiting: Vec::new(),
            paused: BTreeSet::new(),
        }
    }

    /// Takes in a request. Only parsing is done here; the host should give a turn soon after.
    pub fn request(&mut self, frame: &[u8]) {
        let mut reader = Reader(frame);
        // No call has the token 0, so nobody hears the failure of a frame that is too short to have one.
        let token = reader.token().unwrap_or(0);
        if let Err(error) = Request::read(&mut reader).and_then(|request| self.accept(token, request)) {
            (self.post)(Frame::new(token).failed(&error).bytes());
        }
    }

    /// Takes in a chunk of a load's input; an empty one ends it. If the load has failed, the chunk is dropped.
    pub fn feed(&mut self, token: Token, chunk: Vec<u8>) {
        if let Some(call) = self.calls.get_mut(&token) {
            call.receive(chunk, &mut self.post);
            self.wake_waiting();
        }
    }

    /// Works for a few milliseconds. Gives the time until the next turn is due: zero while there is work, and `None`
    /// if nothing can happen before the next request.
    pub fn turn(&mut self) -> Option<Duration> {
        let started = self.clock.now();
        self.expire_cursors(started);
        while let Some(token) = self.fresh.pop_front() {
            self.serve(token);
            if !self.fresh.is_empty() && self.clock.now() >= started + SLICE {
                break;
            }
        }
        if let Some(token) = self.running.pop_front() {
            self.serve(token);
        }
        if !self.fresh.is_empty() || !self.running.is_empty() {
            return Some(Duration::ZERO);
        }
        self.paused.first().map(|(expiry, _)| expiry.saturating_sub(self.clock.now()))
    }

    fn accept(&mut self, token: Token, request: Request) -> Result<()> {
        match request {
            Request::Run { delivery, sql, parameters } => {
                let statements = match sql {
                    Sql::Text(text) if delivery.mode == Mode::Script => self.connection.prepare_script(text)?,
                    Sql::Text(text) => vec![self.connection.prepare(text)?],
                    Sql::Prepared(handle) => match self.prepared.get(&handle) {
                        Some(statement) => vec![statement.clone()],
                        None => bail!(InvalidArgument, "the prepared statement is closed"),
                    },
                };
                self.enqueue(token, Call::script(statements, parameters, self.answer(token, delivery))?);
            }
            Request::Load { delivery, table, options } => {
                self.enqueue(token, Call::load(table, options, self.answer(token, delivery)));
            }
            Request::Prepare(text) => {
                self.prepared.insert(token, self.connection.prepare(text)?);
                (self.post)(Frame::new(token).part(Part::Done).u8(0).bytes());
            }
            Request::Release => drop(self.prepared.remove(&token)),
            Request::More => {
                if let Some(expiry) = self.calls.get_mut(&token).and_then(|call| call.expiry.take()) {
                    self.paused.remove(&(expiry, token));
                    self.fresh.push_back(token);
                }
            }
            Request::Cancel => self.finish(token, Err(error!(Cancelled, "the call was cancelled"))),
            Request::Status => self.send_status(token),
        }
        Ok(())
    }

    fn answer(&self, token: Token, delivery: Delivery) -> Answer {
        Answer::new(token, delivery, self.connection.database().budget())
    }

    fn enqueue(&mut self, token: Token, call: Call) {
        self.calls.insert(token, Box::new(call));
        self.queued.push_back(token);
        self.admit();
    }

    /// Starts queued calls, up to and including the first that writes.
    fn admit(&mut self) {
        if self.writer.and_then(|token| self.calls.get(&token)).is_some_and(|call| call.has_writes_left()) {
            return;
        }
        self.writer = None;
        while self.writer.is_none()
            && let Some(token) = self.queued.pop_front()
        {
            if let Some(call) = self.calls.get_mut(&token) {
                call.start(&self.connection);
                self.writer = call.has_writes_left().then_some(token);
                self.fresh.push_back(token);
            }
        }
    }

    fn serve(&mut self, token: Token) {
        let Some(call) = self.calls.get_mut(&token) else { return };
        let advance = call.advance(&self.connection, &*self.clock, SLICE, &mut self.post);
        let ended_statement = std::mem::take(&mut call.ended_statement);
        match advance {
            Ok(Advance::SliceEnded) => self.running.push_back(token),
            Ok(Advance::Waiting) => self.waiting.push(token),
            Ok(Advance::Paused) => {
                let expiry = *call.expiry.insert(self.clock.now() + call.idle_limit());
                self.paused.insert((expiry, token));
            }
            Ok(Advance::Done) | Err(_) => return self.finish(token, advance.map(drop)),
        }
        if ended_statement {
            self.wake_waiting();
            self.admit();
        }
    }

    fn finish(&mut self, token: Token, outcome: Result<()>) {
        let Some(call) = self.calls.remove(&token) else { return };
        if let Some(expiry) = call.expiry {
            self.paused.remove(&(expiry, token));
        }
        call.finish(outcome, &mut self.post);
        self.wake_waiting();
        self.admit();
    }

    fn wake_waiting(&mut self) {
        self.fresh.extend(self.waiting.drain(..));
    }

    fn expire_cursors(&mut self, now: Duration) {
        while let Some(&(expiry, token)) = self.paused.first()
            && expiry <= now
        {
            let limit = self.calls[&token].idle_limit().as_millis();
            let message = "Read it sooner, or raise idleTimeoutMs";
            self.finish(
                token,
                Err(error!(Expired, "the stream was not read for {limit} ms and has expired. {message}")),
            );
        }
    }

    fn send_status(&mut self, token: Token) {
        let budget = self.connection.database().budget();
        let count = |name, count: u64| (name, DataType::UBigInt, Value::Integer(count.into()));
        let mut answer = self.answer(token, Delivery::default());
        answer.record(&[
            count("memoryUsed", budget.used()),
            count("memoryLimit", budget.limit()),
            count("heapBytes", heap_bytes()),
            count("tasks", self.calls.len() as u64),
            count("statements", self.prepared.len() as u64),
        ]);
        answer.frame.part(Part::Done).u8(0);
        answer.send(&mut self.post);
    }
}
