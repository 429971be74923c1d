//! The contract between a dataflow and its operators.
//!
//! A dataflow moves in steps, from one state of its tables to another. In a step, an operator is pushed the changes of
//! its last input, then those of the one before, and is then flushed. A row is never removed before it was added.

use basalt_types::Result;
use basalt_types::task::{Work, pause, work};

use crate::Delta;

/// After an error, or a step that was dropped half way, an operator is never used again.
pub trait Operator: Send {
    /// Takes a change, never an empty one, to the input with that number.
    fn push<'a>(&'a mut self, input: usize, delta: Delta, output: Downstream<'a>) -> Work<'a, ()>;

    /// Ends a step: sends all that was held back.
    fn flush<'a>(&'a mut self, _output: Downstream<'a>) -> Work<'a, ()> {
        work(async { Ok(()) })
    }
}

/// An operator's place in a list in which each stands before the one that it feeds.
pub struct Stage {
    pub operator: Box<dyn Operator>,
    /// How many stages lie between the two, and which input this is. `None` for the stage that gives the result.
    pub feeds: Option<(usize, usize)>,
}

/// Takes the changes to a result.
pub type Sink<'a> = dyn FnMut(Delta) -> Result<()> + Send + 'a;

/// All that lies between an operator and the result.
pub struct Downstream<'a> {
    stages: &'a mut [Stage],
    next: Option<(usize, usize)>,
    result: &'a mut Sink<'a>,
}

impl<'a> Downstream<'a> {
    /// `next` is the place in `stages` of the operator that is fed, and the number of its input.
    pub fn new(stages: &'a mut [Stage], next: Option<(usize, usize)>, result: &'a mut Sink<'a>) -> Self {
        Self { stages, next, result }
    }

    /// Passes a batch of changes all the way on, and then pauses.
    pub async fn send(&mut self, delta: Delta) -> Result<()> {
        if delta.is_empty() {
            return Ok(());
        }
        match self.next {
            None => (self.result)(delta)?,
            Some((place, input)) => {
                let (stage, later) = self.stages[place..].split_first_mut().expect("a stage feeds a later one");
                stage.operator.push(input, delta, Downstream::new(later, stage.feeds, self.result)).await?;
            }
        }
        pause().await;
        Ok(())
    }
}
