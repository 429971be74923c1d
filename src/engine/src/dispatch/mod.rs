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
//!
//! Each transaction has a queue of its own. While a write waits for a transaction, the reads behind it go ahead.

mod answer;
mod call;
mod clients;
mod clusters;
mod columns;
mod handover;
mod live;
mod pipeline;
mod pipeline_setup;
mod priority;
mod questions;
mod records;
mod request;
mod split;
mod storage;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use basalt_types::{Clock, DataType, Result, Value, bail, error, heap_bytes, inserted};

use crate::session::has_ended;
use crate::state::Stamp;
use crate::{Connection, Database, Files, Options, Statement, Step, Task};
use answer::Answer;
use call::{Advance, Call, Place, cancelled};
pub use clients::{ClientId, Clients};
use handover::Handover;
use priority::Priority;
use request::{Delivery, Mode, Request, Sql};
pub use wire::Token;
use wire::{Frame, Part, Reader};

/// Long enough that yielding to the host's event loop costs under 2%, short enough to cancel within a frame's time.
const SLICE: Duration = Duration::from_millis(3);

/// Enough for a short statement, and little for one to wait behind a long query that came just before it.
const FIRST_SLICE: Duration = Duration::from_micros(500);
/// How often a write that waits for a transaction looks whether its time is up.
const LOCK_CHECK: Duration = Duration::from_millis(50);

/// Sends a frame to the client.
pub type Post = Box<dyn FnMut(&[u8])>;

pub struct Dispatcher {
    database: Database,
    /// The database's own session, under the token 0, and those of transactions.
    sessions: BTreeMap<Token, Queue>,
    clock: Arc<dyn Clock>,
    post: Post,
    priority: Priority,
    handover: Handover,
    /// From the host, until a request opens them.
    files: Option<Files>,
    prepared: HashMap<Token, Statement>,
    /// Every unfinished call. The lists below may also name calls that have ended since; those are skipped.
    calls: HashMap<Token, Box<Call>>,
    fresh: VecDeque<Token>,
    running: VecDeque<Token>,
    waiting: Vec<Token>,
    /// No call has been waiting since before the database had this stamp.
    woken_at: Option<Stamp>,
    /// Their commits share a flush, once the calls that are fresh have had their slices.
    flushing: Vec<Token>,
    /// By the time at which each expires.
    paused: BTreeSet<(Duration, Token)>,
    subscriptions: live::Subscriptions,
    upkeep: Option<Task>,
    /// Upkeep and running calls take turns, so that a turn never has a slice of both.
    is_upkeep_next: bool,
}

struct Queue {
    connection: Rc<Connection>,
    /// The call that keeps the queue from moving.
    writer: Option<Token>,
    /// Writes that reads have gone past. They come before all that are `queued`.
    overtaken: VecDeque<Token>,
    queued: VecDeque<Token>,
}

impl Queue {
    fn new(connection: Rc<Connection>) -> Self {
        Self { connection, writer: None, overtaken: VecDeque::new(), queued: VecDeque::new() }
    }
}

impl Dispatcher {
    pub fn open(options: Options, post: Post) -> Self {
        let (clock, priority) = (options.clock.clone(), Priority::new(options.pool.clone()));
        let database = Database::open(Options { pool: priority.pool(), ..options });
        database.journal().marks_later.store(true, std::sync::atomic::Ordering::Relaxed);
        Self::new(database, clock, priority, post)
    }

    /// A dispatcher for another client of the same database.
    fn sibling(&self, post: Post) -> Self {
        Self::new(self.database.clone(), self.clock.clone(), self.priority.sibling(), post)
    }

    fn new(database: Database, clock: Arc<dyn Clock>, priority: Priority, post: Post) -> Self {
        Self {
            clock,
            sessions: inserted([(0, Queue::new(Rc::new(database.connect())))]),
            database,
            post,
            priority,
            handover: Handover::default(),
            files: None,
            prepared: HashMap::new(),
            calls: HashMap::new(),
            fresh: VecDeque::new(),
            running: VecDeque::new(),
            waiting: Vec::new(),
            woken_at: None,
            flushing: Vec::new(),
            paused: BTreeSet::new(),
            subscriptions: live::Subscriptions::default(),
            upkeep: None,
            is_upkeep_next: false,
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
        } else {
            self.subscriptions.receive(token, chunk);
        }
    }

    /// Works for a few milliseconds. Gives the time until the next turn is due: zero while there is work, and `None`
    /// if nothing can happen before the next request.
    pub fn turn(&mut self) -> Option<Duration> {
        self.expire_cursors();
        let has_rung = self.pipelines_due_in() == Some(Duration::ZERO);
        if has_rung || self.is_anyone_waiting_in_vain() || self.is_anyone_waiting_for_a_transaction() {
            self.woken_at = Some(self.database.state().stamp());
            self.wake_waiting();
        }
        self.serve_fresh();
        self.serve_flushing();
        self.upkeep = self.upkeep.take().or_else(|| self.database.upkeep());
        if self.continue_subscription() {
            return self.next_turn();
        }
        self.is_upkeep_next = self.running.is_empty() || (self.upkeep.is_some() && !self.is_upkeep_next);
        if self.is_upkeep_next {
            let slice = self.priority.slice(&*self.clock);
            self.upkeep.take_if(|task| !matches!(task.step(slice), Ok(Step::Working)));
        } else if let Some(token) = self.running.pop_front() {
            self.serve(token);
        }
        self.next_turn()
    }

    /// Like [`Dispatcher::turn`], but only for calls that have not had a slice yet. A host that calls it after each
    /// request answers a short statement without making it wait for another slice of a long one.
    pub fn short_turn(&mut self) -> Option<Duration> {
        self.serve_fresh();
        self.serve_flushing();
        self.next_turn()
    }

    fn serve_flushing(&mut self) {
        std::mem::take(&mut self.flushing).into_iter().for_each(|token| self.serve(token));
    }

    fn serve_fresh(&mut self) {
        self.subscriptions.forget_sent();
        let mut deadline = None;
        while let Some(token) = self.fresh.pop_front() {
            let started = (deadline.is_none() && !self.fresh.is_empty()).then(|| self.clock.now());
            self.serve(token);
            if !self.fresh.is_empty() {
                let now = self.clock.now();
                if now >= *deadline.get_or_insert(started.unwrap_or(now) + SLICE) {
                    break;
                }
            }
        }
        self.start_subscriptions();
    }

    fn next_turn(&self) -> Option<Duration> {
        if !self.fresh.is_empty() || !self.running.is_empty() || !self.flushing.is_empty() || self.upkeep.is_some() {
            return Some(Duration::ZERO);
        }
        if self.is_anyone_waiting_in_vain() {
            return Some(Duration::ZERO);
        }
        let expiry = self.paused.first().map(|(expiry, _)| expiry.saturating_sub(self.clock.now()));
        let lock_check = self.is_anyone_waiting_for_a_transaction().then_some(LOCK_CHECK);
        [expiry, lock_check, self.subscriptions_due_in(), self.pipelines_due_in(), self.database.upkeep_due_in()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Upkeep, other clients and calls that commit as they go may all have done what a call waits for.
    fn is_anyone_waiting_in_vain(&self) -> bool {
        !self.waiting.is_empty() && self.woken_at != Some(self.database.state().stamp())
    }

    fn is_anyone_waiting_for_a_transaction(&self) -> bool {
        !self.waiting.is_empty() && self.database.state().is_held_by_transaction()
    }

    fn place(&self, session: Token) -> Result<Place> {
        let connection = self.sessions.get(&session).map(|queue| queue.connection.clone());
        self.handover.check(session, connection.is_some())?;
        Ok(Place { connection: connection.ok_or_else(has_ended)?, queue: session })
    }

    fn accept(&mut self, token: Token, request: Request) -> Result<()> {
        match request {
            Request::Run { delivery, sql: Sql::Text(text), parameters, .. } if delivery.mode == Mode::Live => {
                self.subscribe(token, delivery, text, parameters)?;
            }
            Request::Run { session, delivery, sql, parameters, export } => {
                if self.end_interruption(session, &sql)? {
                    let mut answer = self.answer(token, delivery);
                    answer.summary(&[], &Default::default());
                    answer.frame.part(Part::Done).u8(0);
                    answer.send(&mut self.post);
                    return Ok(());
                }
                let place = self.place(session)?;
                let statements = match sql {
                    Sql::Text(text) if delivery.mode == Mode::Script => place.connection.prepare_script(text)?,
                    Sql::Text(text) => vec![place.connection.prepare(text)?],
                    Sql::Prepared(handle) => match self.prepared.get(&handle) {
                        Some(statement) => vec![statement.clone()],
                        None => bail!(InvalidArgument, "the prepared statement is closed"),
                    },
                };
                if delivery.is_repeated() && statements.iter().any(Statement::writes) {
                    return Err(cancelled());
                }
                let mut call = Call::script(statements, parameters, place, self.answer(token, delivery))?;
                call.export = export;
                self.enqueue(token, call);
            }
            Request::Load { session, delivery, table, options, input } => {
                self.enqueue(
                    token,
                    Call::load(table, options, input, self.place(session)?, self.answer(token, delivery)),
                );
            }
            Request::Prepare(text) => {
                self.prepared.insert(token, self.sessions[&0].connection.prepare(text)?);
                (self.post)(Frame::new(token).part(Part::Done).u8(0).bytes());
            }
            Request::Begin { read_only } => {
                let own = self.place(0)?.connection;
                let begin = own.prepare(if read_only { "BEGIN READ ONLY" } else { "BEGIN" })?;
                let place = Place { connection: Rc::new(own.sibling()), queue: 0 };
                self.sessions.insert(token, Queue::new(place.connection.clone()));
                self.enqueue(
                    token,
                    Call::script(vec![begin], Vec::new(), place, self.answer(token, Delivery::default()))?,
                );
            }
            Request::Release => {
                self.prepared.remove(&token);
                if let Some(queue) = self.sessions.remove(&token) {
                    queue.connection.session.abandon_transaction();
                    for late in queue.overtaken.into_iter().chain(queue.queued) {
                        self.finish(late, Err(has_ended()));
                    }
                    self.wake_waiting();
                }
            }
            Request::More => {
                self.subscriptions.resume(token);
                if let Some(expiry) = self.calls.get_mut(&token).and_then(|call| call.expiry.take()) {
                    self.paused.remove(&(expiry, token));
                    self.fresh.push_back(token);
                }
            }
            Request::Reply(number) => {
                self.subscriptions.expect_reply(token, number);
                self.calls.get_mut(&token).into_iter().for_each(|call| call.next_reply = Some(number))
            }
            Request::Cancel => {
                self.unsubscribe(token);
                if self.calls.get_mut(&token).is_some_and(|call| call.cancel()) {
                    self.finish(token, Err(cancelled()));
                }
            }
            Request::Resume { last_token, state } => self.resume(last_token, state)?,
            Request::Storage(kind, content) => self.accept_storage(token, kind, content)?,
            Request::Pipeline(description) => {
                let setup = pipeline_setup::read_setup(pipeline_setup::Record(&description))?;
                let mut answer = self.answer(token, Delivery::default());
                answer.delivery.mode = Mode::Stream;
                self.enqueue(token, Call::pipeline(setup, self.place(0)?, answer));
            }
            Request::Status => self.send_status(token),
            Request::Split(script) => {
                let columns = split::split(script)?;
                self.send_whole(token, &|answer| answer.records(&columns));
            }
        }
        Ok(())
    }

    fn answer(&self, token: Token, delivery: Delivery) -> Answer {
        Answer::new(token, delivery, self.database.budget())
    }

    fn enqueue(&mut self, token: Token, call: Call) {
        let session = call.place.queue;
        self.calls.insert(token, Box::new(call));
        self.sessions.get_mut(&session).expect("the call was just placed").queued.push_back(token);
        self.admit(session);
    }

    /// Starts a session's queued calls, up to and including the first that writes.
    fn admit(&mut self, session: Token) {
        let is_held = self.is_anyone_waiting_for_a_transaction();
        let Some(queue) = self.sessions.get_mut(&session) else { return };
        queue.writer.take_if(|token| !self.calls.get(token).is_some_and(|call| call.has_writes_left()));
        let is_stuck = is_held && queue.writer.is_some_and(|token| self.waiting.contains(&token));
        while queue.writer.is_none() || is_stuck {
            let overtaken = queue.overtaken.pop_front_if(|_| !is_stuck);
            let Some(token) = overtaken.or_else(|| queue.queued.pop_front()) else { return };
            match self.calls.get_mut(&token) {
                Some(call) if is_stuck && call.writes() => queue.overtaken.push_back(token),
                Some(call) => {
                    call.start();
                    queue.writer = queue.writer.or(call.has_writes_left().then_some(token));
                    self.fresh.push_back(token);
                }
                None => {}
            }
        }
    }

    fn serve(&mut self, token: Token) {
        let Some(call) = self.calls.get_mut(&token) else { return };
        let has_run = std::mem::replace(&mut call.has_run, true);
        let slice = if has_run { self.priority.slice(&*self.clock) } else { FIRST_SLICE };
        let advance = call.advance(&*self.clock, slice, &mut self.post);
        if !has_run && advance == Ok(Advance::Done) && !self.running.is_empty() {
            self.priority.note_short_statement(&*self.clock);
        }
        let (ended_statement, queue) = (std::mem::take(&mut call.ended_statement), call.place.queue);
        match advance {
            Ok(Advance::SliceEnded) => self.running.push_back(token),
            Ok(Advance::Waiting) => self.waiting.push(token),
            Ok(Advance::Flushing) => self.flushing.push(token),
            Ok(Advance::Paused) => {
                let expiry = *call.expiry.insert(self.clock.now() + call.idle_limit());
                self.paused.insert((expiry, token));
            }
            Ok(Advance::Done) | Err(_) => return self.finish(token, advance.map(drop)),
        }
        if ended_statement {
            self.wake_waiting();
        }
        self.admit(queue);
    }

    fn finish(&mut self, token: Token, outcome: Result<()>) {
        let Some(call) = self.calls.remove(&token) else { return };
        if let Some(expiry) = call.expiry {
            self.paused.remove(&(expiry, token));
        }
        let queue = call.place.queue;
        let writes = call.writes();
        let last = call.finish(outcome);
        if writes {
            self.report_session();
            self.announce_updates();
        }
        (self.post)(last.bytes());
        self.wake_waiting();
        self.admit(queue);
    }

    fn wake_waiting(&mut self) {
        self.fresh.extend(self.waiting.drain(..));
    }

    fn expire_cursors(&mut self) {
        while let Some(&(expiry, token)) = self.paused.first()
            && expiry <= self.clock.now()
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
        let budget = self.database.budget();
        let count = |name, count: u64| (name, DataType::UBigInt, Value::Integer(count.into()));
        let status = [
            count("memoryUsed", budget.used()),
            count("memoryLimit", budget.limit()),
            count("heapBytes", heap_bytes()),
            count("tasks", (self.calls.len() + self.subscriptions.len()) as u64),
            count("statements", self.prepared.len() as u64),
        ];
        self.send_record(token, &status);
    }

    fn send_record(&mut self, token: Token, values: &[(&str, DataType, Value)]) {
        self.send_whole(token, &|answer| answer.record(values));
    }

    fn send_whole(&mut self, token: Token, write: &dyn Fn(&mut Answer)) {
        let mut answer = self.answer(token, Delivery::default());
        write(&mut answer);
        answer.frame.part(Part::Done).u8(0);
        answer.send(&mut self.post);
    }
}
