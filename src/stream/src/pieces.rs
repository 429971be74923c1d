//! Takes the output of some work as it comes, so that the work waits while its output is dealt with.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use basalt_types::Result;
use basalt_types::task::{Work, lock};

use crate::Delta;

pub(crate) type Queue = Arc<Mutex<VecDeque<Delta>>>;

pub struct Pieces<'a, T> {
    work: Work<'a, T>,
    queue: Queue,
    /// What the work gave at its end.
    pub(crate) outcome: Option<T>,
}

impl<'a, T> Pieces<'a, T> {
    /// The work must pause after it adds to the queue.
    pub(crate) fn new(work: Work<'a, T>, queue: Queue) -> Self {
        Self { work, queue, outcome: None }
    }

    pub async fn next(&mut self) -> Result<Option<Delta>> {
        poll_fn(|waker| {
            if self.outcome.is_none()
                && lock(&self.queue).is_empty()
                && let Poll::Ready(outcome) = self.work.as_mut().poll(waker)
            {
                self.outcome = Some(outcome?);
            }
            match lock(&self.queue).pop_front() {
                None if self.outcome.is_none() => Poll::Pending,
                piece => Poll::Ready(Ok(piece)),
            }
        })
        .await
    }
}
