//! The operators that treat each row by itself.

use std::ops::Range;

use basalt_compute::expr::{Evaluator, Filter};
use basalt_types::task::{Work, work};

use crate::{Delta, Downstream, Operator};

/// With no condition, it is UNION ALL.
impl Operator for Filter {
    fn push<'a>(&'a mut self, _: usize, delta: Delta, mut output: Downstream<'a>) -> Work<'a, ()> {
        work(async move {
            let passed = self.select(&delta.rows)?.map(|rows| delta.select(&rows));
            output.send(passed.unwrap_or(delta)).await
        })
    }
}

/// Gives computed columns, and then some of the input's.
pub(crate) struct Compute {
    pub evaluator: Evaluator,
    pub carried: Range<usize>,
}

impl Operator for Compute {
    fn push<'a>(&'a mut self, _: usize, delta: Delta, mut output: Downstream<'a>) -> Work<'a, ()> {
        work(async move {
            let rows = self.evaluator.evaluate(&delta.rows)?.beside(delta.rows.project(self.carried.clone()));
            output.send(delta.with_rows(rows)).await
        })
    }
}
