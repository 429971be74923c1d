//! Lets a client's session outlive its engine, which ends with the tab that owns a stored database, or with a trap.
//!
//! The client keeps the last [`Part::Session`] that it was sent, and gives it to the next engine in a `resume` request.
//! That brings back its settings and attachments. A transaction does not come back, and the statements that were meant for it must not
//! commit by themselves, so they fail until the client ends it.

use std::sync::Arc;

use basalt_plan::remote::Attachment;
use basalt_plan::{Control, Settings};
use basalt_types::task::lock;
use basalt_types::{Error, Result, error};

use super::Dispatcher;
use super::request::Sql;
use super::wire::{Frame, Part, Reader, Token};
use crate::session::has_ended;

#[derive(Default)]
pub struct Handover {
    /// What the client has been told: whether its own session is in a transaction, and its settings. Only a client
    /// that has sent `resume` is told.
    reported: Option<(bool, Arc<Settings>)>,
    /// Whether the client's own session was in a transaction that has been rolled back for it.
    is_interrupted: bool,
    /// A session up to this token that does not exist was rolled back for the client.
    last_interrupted: Token,
}

fn interrupted(advice: &str) -> Error {
    error!(
        Transaction,
        "the transaction was rolled back, because the database moved to another tab or was reopened, or this tab \
         stopped answering. {advice}"
    )
}

impl Handover {
    /// Why nothing can run in `session`, if that is so.
    pub fn check(&self, session: Token, exists: bool) -> Result<()> {
        match (session, exists) {
            (0, _) if self.is_interrupted => Err(interrupted("Run ROLLBACK, and then try it again")),
            (_, true) => Ok(()),
            _ if session <= self.last_interrupted => Err(interrupted("Try it again")),
            _ => Err(has_ended()),
        }
    }
}

impl Dispatcher {
    /// `state` is empty at a client's first engine.
    pub(super) fn resume(&mut self, last_token: Token, mut state: Reader) -> Result<()> {
        let mut settings = Settings::default();
        let is_interrupted = !state.0.is_empty() && state.u8()? != 0;
        for _ in 0..if state.0.is_empty() { 0 } else { state.u32()? } {
            let (name, catalog, schema) = (state.text()?.into(), state.text()?.into(), state.text()?.into());
            settings.attached.push(Attachment { name, catalog, schema });
        }
        while !state.0.is_empty() {
            settings.set(state.text()?, Some(state.text()?))?;
        }
        self.sessions[&0].connection.session.configure(&settings);
        let reported = Some((is_interrupted, Arc::new(settings)));
        self.handover = Handover { reported, is_interrupted, last_interrupted: last_token };
        Ok(())
    }

    /// Tells the client of a change to its own session. It must hear this before the end of the call that made it.
    pub(super) fn report_session(&mut self) {
        let Some(reported) = &mut self.handover.reported else { return };
        let connection = &self.sessions[&0].connection;
        let is_in_transaction = self.handover.is_interrupted || connection.is_in_transaction();
        let now = (is_in_transaction, lock(&connection.session.configuration).settings.clone());
        if *reported == now {
            return;
        }
        let mut state = Frame::new(0);
        let written = state.part(Part::Session).section(|state| {
            state.u8(is_in_transaction.into()).u32(now.1.attached.len());
            for Attachment { name, catalog, schema } in &now.1.attached {
                state.text(name).text(catalog).text(schema);
            }
            for (name, value) in now.1.list() {
                state.text(name).text(&value);
            }
            Ok(())
        });
        written.expect("nothing in the section can fail");
        *reported = now;
        (self.post)(state.bytes());
    }

    /// Lets a lone COMMIT or ROLLBACK end an interrupted transaction. COMMIT then fails. Says whether it was ROLLBACK.
    pub(super) fn end_interruption(&mut self, session: Token, sql: &Sql) -> Result<bool> {
        if session != 0 || !self.handover.is_interrupted {
            return Ok(false);
        }
        let statement = match sql {
            Sql::Text(text) => self.sessions[&0].connection.prepare(text).ok(),
            Sql::Prepared(token) => self.prepared.get(token).cloned(),
        };
        let control = statement.as_ref().and_then(|statement| statement.shape.parsed.control());
        self.handover.is_interrupted = !matches!(control, Some(Control::Commit | Control::Rollback));
        self.report_session();
        if control == Some(&Control::Commit) {
            Err(interrupted("Try it again"))
        } else {
            Ok(!self.handover.is_interrupted)
        }
    }

    pub(super) fn has_waiting_write(&self) -> bool {
        self.waiting.iter().any(|token| self.calls.get(token).is_some_and(|call| call.writes()))
    }

    /// Fails the writes that wait for this client.
    pub(super) fn interrupt_writes(&mut self) {
        let stuck = Vec::from_iter(self.calls.iter().filter(|(_, call)| call.writes_from_client()).map(|(at, _)| *at));
        stuck.into_iter().for_each(|token| self.finish(token, Err(interrupted("Try it again"))));
    }

    /// Rolls back the transaction that holds the write lock, if it is this client's and is between statements.
    pub(super) fn interrupt_transaction(&mut self) {
        let holder = self.sessions.iter().find(|(_, queue)| queue.connection.session.holds_write_lock());
        let Some((&session, queue)) = holder.filter(|(_, queue)| queue.writer.is_none()) else { return };
        queue.connection.session.abandon_transaction();
        if session == 0 {
            self.handover.is_interrupted = true;
        } else {
            self.sessions.remove(&session);
            self.handover.last_interrupted = self.handover.last_interrupted.max(session);
        }
    }
}
