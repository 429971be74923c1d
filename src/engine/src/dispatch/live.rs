//! Serves live queries. Each sends one update and then waits for `more`, so a slow client gets merged changes.
//!
//! An update is three outputs (the result's new batches, the added rows and the removed ones) and a [`Part::Update`].

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use basalt_types::{Result, Value};

use super::answer::Answer;
use super::call::cancelled;
use super::questions::Questions;
use super::request::Delivery;
use super::wire::{Frame, Part, Token};
use super::{Dispatcher, FIRST_SLICE};
use crate::{Live, LiveStep, Piece, Summary, Update};

struct Subscription {
    live: Live,
    delivery: Delivery,
    questions: Arc<Questions>,
    /// The question whose reply is the next chunk of input.
    next_reply: Option<u32>,
    has_started: bool,
    /// Whether it has used up a slice on its present step.
    is_running: bool,
    /// Whether it needs the reply to a question.
    is_waiting: bool,
    /// Whether the client has yet to ask for more.
    is_paused: bool,
    /// Whether the client has been told to expect an update, which keeps a Node process from exiting.
    is_expected: bool,
}

#[derive(Default)]
pub struct Subscriptions {
    all: BTreeMap<Token, Subscription>,
    /// The running ones take turns, with each other and with all other work.
    last_served: Token,
    had_last_turn: bool,
    /// Dropped in the next turn, when they have left.
    sent: Vec<Update>,
}

impl Subscriptions {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn forget_sent(&mut self) {
        self.sent.clear();
    }

    pub fn resume(&mut self, token: Token) {
        self.all.entry(token).and_modify(|subscription| subscription.is_paused = false);
    }

    pub fn expect_reply(&mut self, token: Token, number: u32) {
        self.all.entry(token).and_modify(|subscription| subscription.next_reply = Some(number));
    }

    pub fn receive(&mut self, token: Token, reply: Vec<u8>) {
        let Some(subscription) = self.all.get_mut(&token) else { return };
        if let Some(number) = subscription.next_reply.take() {
            subscription.questions.take_reply(number, reply);
            subscription.is_waiting = false;
        }
    }
}

impl Subscription {
    fn write_expectation(&mut self, frame: &mut Frame) -> bool {
        let is_expected = self.live.due_in().is_some();
        let has_changed = std::mem::replace(&mut self.is_expected, is_expected) != is_expected;
        if has_changed {
            frame.part(Part::Expect).u8(is_expected.into());
        }
        has_changed
    }

    fn write_update(&self, update: &Update, answer: &mut Answer, post: &mut super::Post) -> Result<()> {
        let new = update.rows.iter().filter_map(|piece| if let Piece::New(rows) = piece { Some(rows) } else { None });
        let changes = update.changes.iter().flatten().map(Vec::from_iter);
        for batches in [new.collect()].into_iter().chain(changes) {
            for batch in batches {
                answer.rows(self.live.fields(), batch, false)?;
                if answer.is_full() {
                    answer.send(post);
                }
            }
            answer.summary(self.live.fields(), &Summary { engine: self.live.engine(), ..Summary::default() });
        }
        let frame = answer.frame.part(Part::Update).u8(self.live.is_incremental().into()).u32(update.rows.len());
        for piece in &update.rows {
            let kept = if let Piece::Kept(batches) = piece { batches.clone() } else { 0..0 };
            frame.u32(kept.start).u32(kept.end);
        }
        Ok(())
    }
}

impl Dispatcher {
    pub(super) fn subscribe(
        &mut self,
        token: Token,
        delivery: Delivery,
        sql: &str,
        parameters: Vec<Value>,
    ) -> Result<()> {
        let questions = Arc::new(Questions::new(self.database.budget().clone()));
        let live = self.sessions[&0].connection.live_on(questions.clone(), sql, parameters, delivery.idle_limit)?;
        let subscription = Subscription {
            live,
            delivery,
            questions,
            next_reply: None,
            has_started: false,
            is_waiting: false,
            is_running: false,
            is_paused: false,
            is_expected: true,
        };
        self.subscriptions.all.insert(token, subscription);
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, token: Token) {
        if self.subscriptions.all.remove(&token).is_some() {
            (self.post)(Frame::new(token).failed(&cancelled()).bytes());
        }
    }

    /// Like any read, a new subscription waits for the writes before it, unless they wait for a transaction.
    fn subscription_due_in(&self, token: Token, subscription: &Subscription) -> Option<Duration> {
        let is_queued = !subscription.has_started
            && self
                .calls
                .iter()
                .any(|(&earlier, call)| earlier < token && call.place.queue == 0 && call.has_writes_left())
            && !self.is_anyone_waiting_for_a_transaction();
        if subscription.is_paused || subscription.is_waiting || is_queued { None } else { subscription.live.due_in() }
    }

    pub(super) fn subscriptions_due_in(&self) -> Option<Duration> {
        if !self.subscriptions.sent.is_empty() {
            return Some(Duration::ZERO);
        }
        self.subscriptions
            .all
            .iter()
            .filter_map(|(&token, subscription)| self.subscription_due_in(token, subscription))
            .min()
    }

    /// The client must hear this before the end of the write, or its process could exit between that and the update.
    pub(super) fn announce_updates(&mut self) {
        for (&token, subscription) in self.subscriptions.all.iter_mut().filter(|(_, known)| !known.is_expected) {
            let mut frame = Frame::new(token);
            if subscription.write_expectation(&mut frame) {
                (self.post)(frame.bytes());
            }
        }
    }

    /// Starts those that have fallen behind. A small change then reaches the client along with the end of its write.
    pub(super) fn start_subscriptions(&mut self) {
        if self.subscriptions.all.is_empty() {
            return;
        }
        let is_due = |(token, known): &(&Token, &Subscription)| {
            !known.is_running && self.subscription_due_in(**token, known) == Some(Duration::ZERO)
        };
        let due = Vec::from_iter(self.subscriptions.all.iter().filter(is_due).map(|(&token, _)| token));
        let slice = (super::SLICE / due.len().max(1) as u32).max(FIRST_SLICE);
        due.into_iter().for_each(|token| self.serve_subscription(token, slice));
    }

    /// Gives one that is running a slice, and says so, if it is their turn.
    pub(super) fn continue_subscription(&mut self) -> bool {
        let is_alone = self.running.is_empty() && self.upkeep.is_none();
        let Subscriptions { all, last_served, had_last_turn, .. } = &mut self.subscriptions;
        let in_turn = all.range((Bound::Excluded(*last_served), Bound::Unbounded)).chain(&*all);
        let next = in_turn
            .filter(|_| is_alone || !*had_last_turn)
            .find(|(_, known)| known.is_running)
            .map(|(&token, _)| token);
        *had_last_turn = next.is_some();
        let Some(token) = next else { return false };
        *last_served = token;
        let slice = self.priority.slice(&*self.clock);
        self.serve_subscription(token, slice);
        true
    }

    fn serve_subscription(&mut self, token: Token, slice: Duration) {
        let Some(subscription) = self.subscriptions.all.get_mut(&token) else { return };
        let mut answer = Answer::new(token, subscription.delivery, self.database.budget());
        let outcome = subscription.live.step(slice).and_then(|step| {
            (subscription.has_started, subscription.is_running) = (true, matches!(step, LiveStep::Working));
            subscription.is_waiting = matches!(step, LiveStep::Waiting);
            subscription.questions.send(&answer.frame, &mut self.post);
            if let LiveStep::Changed(update) = step {
                subscription.write_update(&update, &mut answer, &mut self.post)?;
                self.subscriptions.sent.push(update);
                subscription.is_paused = true;
            }
            Ok(subscription.write_expectation(&mut answer.frame) || subscription.is_paused)
        });
        match outcome {
            Ok(true) => answer.send(&mut self.post),
            Ok(false) => {}
            Err(error) => {
                self.subscriptions.all.remove(&token);
                (self.post)(Frame::new(token).failed(&error).bytes());
            }
        }
    }
}
