//! One request from its arrival to its last frame: a script of statements, or a load.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use basalt_types::task::work;
use basalt_types::{Clock, Error, Result, Value, bail, error};

use super::Post;
use super::answer::Answer;
use super::pipeline::PipelineCall;
use super::questions::Questions;
use super::request::{Input, Mode};
use super::wire::{Frame, Part, Token};
use crate::load::{Reader, file_reader};
use crate::pipeline::Setup;
use crate::{Connection, ExportOptions, Feed, LoadOptions, Statement, Step, Summary, Task};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// Why [`Call::advance`] returned.
#[derive(PartialEq, Eq)]
pub enum Advance {
    SliceEnded,
    /// It needs input, or the write lock.
    Waiting,
    /// Its commit is ready for a flush, which others may yet join.
    Flushing,
    /// A cursor has sent a page.
    Paused,
    Done,
}

enum Unstarted {
    Statement(Statement, Vec<Value>),
    Load(String, Box<LoadOptions>, Input),
    Task(Starter),
}

/// Makes a call's task when its turn has come, and the feed if it takes input.
pub type Starter = Box<dyn FnOnce() -> (Task, Option<Feed>)>;

/// How a task is ordered among its session's calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Read,
    /// Later calls wait for it.
    Write,
    /// It takes its place only when it commits.
    WriteLater,
}

/// Whose transaction a call runs in, and whose queue it waits in. The two differ only for a BEGIN.
#[derive(Clone)]
pub struct Place {
    pub connection: Rc<Connection>,
    pub queue: Token,
}

pub struct Call {
    pub place: Place,
    pub has_run: bool,
    /// Whether no transaction was open before its writes, so that one which is open after them is its own.
    began_outside: bool,
    opened_transaction: bool,
    unstarted: VecDeque<Unstarted>,
    /// Started and not finished. The first is the one that runs.
    tasks: VecDeque<Task>,
    /// How many more statements must finish before the last one that writes has.
    until_written: usize,
    /// Whether it changes the database if it runs to its end.
    writes: bool,
    feed: Option<Feed>,
    /// Chunks of input that the load has no room for yet. The client's window bounds them.
    chunks: VecDeque<Vec<u8>>,
    /// Set before it starts, if its one statement's rows are to be sent as a file.
    pub export: Option<Box<ExportOptions>>,
    /// Present in place of any task.
    pub pipeline: Option<Box<PipelineCall>>,
    questions: Arc<Questions>,
    /// The question that the next chunk replies to.
    pub next_reply: Option<u32>,
    answer: Answer,
    next_progress: Duration,
    /// Set when a statement ends, which may free the write lock.
    pub ended_statement: bool,
    /// Set by a cancellation that came too late for the running statement. It stops those after it.
    is_cancelled: bool,
    /// When the cursor expires, while it is paused.
    pub expiry: Option<Duration>,
}

pub fn cancelled() -> Error {
    error!(Cancelled, "the call was cancelled")
}

impl Call {
    /// Each statement takes as many of the parameters as it has places for.
    pub fn script(statements: Vec<Statement>, parameters: Vec<Value>, place: Place, answer: Answer) -> Result<Self> {
        let places: usize = statements.iter().map(Statement::parameter_count).sum();
        if places != parameters.len() {
            let plural = if places == 1 { "" } else { "s" };
            bail!(InvalidArgument, "the SQL takes {places} parameter{plural}, but got {}", parameters.len());
        }
        let until_written = statements.iter().rposition(Statement::writes).map_or(0, |last| last + 1);
        let mut parameters = parameters.into_iter();
        let unstarted = statements.into_iter().map(|statement| {
            let own = parameters.by_ref().take(statement.parameter_count()).collect();
            Unstarted::Statement(statement, own)
        });
        Ok(Self { until_written, ..Self::new(unstarted.collect(), until_written > 0, place, answer) })
    }

    /// A load takes its place among the writes only when it commits, so it holds back no later call.
    pub fn load(table: &str, options: Box<LoadOptions>, input: Input, place: Place, answer: Answer) -> Self {
        Self::new([Unstarted::Load(table.into(), options, input)].into(), true, place, answer)
    }

    pub fn task(start: Starter, turn: Turn, place: Place, answer: Answer) -> Self {
        let call = Self::new([Unstarted::Task(start)].into(), turn != Turn::Read, place, answer);
        Self { until_written: (turn == Turn::Write).into(), ..call }
    }

    pub fn pipeline(setup: Setup, place: Place, answer: Answer) -> Self {
        Self { pipeline: Some(Box::new(PipelineCall::new(setup))), ..Self::new(VecDeque::new(), true, place, answer) }
    }

    fn new(unstarted: VecDeque<Unstarted>, writes: bool, place: Place, answer: Answer) -> Self {
        Self {
            questions: Arc::new(Questions::new(place.connection.database().budget().clone())),
            export: None,
            pipeline: None,
            next_reply: None,
            place,
            has_run: false,
            began_outside: false,
            opened_transaction: false,
            unstarted,
            tasks: VecDeque::new(),
            until_written: 0,
            writes,
            feed: None,
            chunks: VecDeque::new(),
            answer,
            next_progress: Duration::ZERO,
            ended_statement: false,
            is_cancelled: false,
            expiry: None,
        }
    }

    /// Whether later calls must wait for this one.
    pub fn has_writes_left(&self) -> bool {
        self.until_written > usize::from(self.is_only_finishing())
    }

    /// Whether its last statement has committed. Reads after that one would have to see no later call's write.
    fn is_only_finishing(&self) -> bool {
        self.is_past_its_commit() && self.unstarted.is_empty()
    }

    /// Whether the statement that runs has committed, so that it is too late to cancel it.
    pub fn is_past_its_commit(&self) -> bool {
        self.tasks.front().is_some_and(Task::has_committed)
            || self.pipeline.as_ref().is_some_and(|call| call.is_committing())
    }

    /// Says whether the call can end at once. If not, it ends with its running statement.
    pub fn cancel(&mut self) -> bool {
        self.is_cancelled = true;
        !self.is_past_its_commit()
    }

    /// Whether it is a write that cannot go on, and so may keep the lock, until its client has read a file for it.
    pub fn writes_from_client(&self) -> bool {
        self.has_writes_left() && self.questions.awaits_reply()
    }

    pub fn writes(&self) -> bool {
        self.writes
    }

    pub fn idle_limit(&self) -> Duration {
        self.answer.delivery.idle_limit
    }

    pub fn start(&mut self) {
        self.pipeline.iter_mut().for_each(|pipeline| pipeline.start(&self.place.connection));
        self.began_outside = self.until_written > 0 && !self.place.connection.is_in_transaction();
        self.start_next();
    }

    /// Once only reads are left they all start, so that none sees a later call's write.
    fn start_next(&mut self) {
        let connection = &self.place.connection;
        let count = if self.until_written > 0 { 1 } else { self.unstarted.len() };
        for unstarted in self.unstarted.drain(..count) {
            let host = self.questions.clone();
            self.tasks.push_back(match unstarted {
                Unstarted::Statement(statement, parameters) if self.answer.delivery.subscribes() => {
                    connection.subscribe(&statement, parameters)
                }
                Unstarted::Statement(statement, parameters) => match self.export.take() {
                    Some(options) => connection.start_export_on(host, &statement, parameters, *options),
                    None => connection.start_on(host, &statement, parameters),
                },
                Unstarted::Task(start) => {
                    let (task, feed) = start();
                    self.feed = feed;
                    task
                }
                Unstarted::Load(table, options, input) => {
                    let reader: Reader = match input {
                        Input::Pushed => file_reader(&options, host, None),
                        Input::Named(name) => file_reader(&options, host, Some(name)),
                        Input::Records(fields) => Box::new(|feed, table, context| {
                            work(async move { super::records::read(fields, feed, table.as_deref(), &context).await })
                        }),
                    };
                    let (task, feed) = connection.load(&table, &options, reader);
                    self.feed = Some(feed);
                    task
                }
            });
        }
    }

    /// Queues a chunk of a load's input. An empty one ends the input.
    pub fn receive(&mut self, chunk: Vec<u8>, post: &mut Post) {
        if let Some(pipeline) = &mut self.pipeline {
            return pipeline.receive(chunk);
        }
        if let Some(number) = self.next_reply.take() {
            return self.questions.take_reply(number, chunk);
        }
        self.chunks.push_back(chunk);
        self.top_up(post);
    }

    /// Gives the load what it has room for, and says whether that was anything.
    fn top_up(&mut self, post: &mut Post) -> bool {
        let Some(feed) = &self.feed else { return false };
        let queued = self.chunks.len();
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.is_empty() || feed.wants_more()) {
            if chunk.is_empty() {
                feed.finish();
            } else {
                feed.push(chunk);
            }
            self.answer.frame.part(Part::BytesTaken);
        }
        let took_some = self.chunks.len() < queued;
        if took_some {
            self.answer.send(post);
        }
        took_some
    }

    /// Works for about `slice`. When it is done, its last frame is still to be sent with [`Call::finish`].
    pub fn advance(&mut self, clock: &dyn Clock, slice: Duration, post: &mut Post) -> Result<Advance> {
        if let Some(pipeline) = &mut self.pipeline {
            let advance;
            (advance, self.ended_statement) =
                pipeline.advance((clock, slice), self.is_cancelled, &mut self.answer, post)?;
            return Ok(advance);
        }
        let mut now = clock.now();
        let deadline = now + slice;
        let is_cursor = self.answer.delivery.mode == Mode::Stream && !self.writes;
        let stopped_for = loop {
            let Some(task) = self.tasks.front_mut() else { return Ok(Advance::Done) };
            if self.is_cancelled && !task.has_committed() {
                return Err(cancelled());
            }
            if now >= deadline {
                break Advance::SliceEnded;
            }
            let step = task.step(deadline - now)?;
            let waits = matches!(step, Step::Waiting);
            match step {
                Step::Rows(batch) => {
                    task.check_size(self.answer.most_bytes())?;
                    self.answer.rows(task.fields(), &batch, task.has_committed())?;
                }
                Step::Done(summary) => self.end_statement(&summary),
                Step::Working if task.is_flushing() => break Advance::Flushing,
                Step::Working | Step::Waiting => {}
            }
            // In a browser, reading the clock is a noticeable part of a short statement.
            if !self.tasks.is_empty() {
                now = clock.now();
            }
            self.questions.send(&self.answer.frame, post);
            if !self.top_up(post) && waits {
                break Advance::Waiting;
            }
            if self.answer.is_full() && !self.tasks.is_empty() {
                if is_cursor {
                    break Advance::Paused;
                }
                self.answer.send(post);
            }
        };
        let pauses = is_cursor && self.answer.has_unsent_rows();
        let reports = self.write_progress(now);
        if pauses {
            self.answer.frame.part(Part::Paused).text(self.tasks.front().map(Task::engine).unwrap_or_default().name());
        }
        if pauses || reports {
            self.answer.send(post);
        }
        Ok(if pauses { Advance::Paused } else { stopped_for })
    }

    fn end_statement(&mut self, summary: &Summary) {
        let task = self.tasks.pop_front().expect("a task has just ended");
        self.answer.summary(task.fields(), summary);
        self.ended_statement = true;
        if self.until_written > 0 {
            self.until_written -= 1;
            self.opened_transaction = self.began_outside && self.place.connection.is_in_transaction();
        }
        self.start_next();
        if self.tasks.is_empty() && self.answer.delivery.wants_progress() {
            let all = task.progress().done().max(1) as f64;
            self.answer.frame.part(Part::Progress).f64(all).f64(all);
        }
    }

    fn write_progress(&mut self, now: Duration) -> bool {
        let is_due = self.answer.delivery.wants_progress() && now >= self.next_progress;
        let Some(progress) = self.tasks.front().filter(|_| is_due).map(Task::progress) else { return false };
        self.next_progress = now + PROGRESS_INTERVAL;
        self.answer.frame.part(Part::Progress).f64(progress.done() as f64).f64(progress.total() as f64);
        true
    }

    /// Frees all that the call holds, and gives its last frame.
    pub fn finish(self, outcome: Result<()>) -> Frame {
        let writes = self.writes;
        // The rest of the script would have ended the transaction, and later calls do not expect to be in it.
        if outcome.is_err() && self.opened_transaction && !self.is_only_finishing() {
            self.place.connection.session.abandon_transaction();
        }
        let mut frame = self.into_answer().frame;
        match outcome {
            Ok(()) => frame.part(Part::Done).u8(writes.into()),
            Err(error) => {
                frame.clear();
                frame.failed(&error)
            }
        };
        frame
    }

    fn into_answer(self) -> Answer {
        self.answer
    }
}
