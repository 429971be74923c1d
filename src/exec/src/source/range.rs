//! `range()` and `generate_series()`.

use std::sync::Arc;

use basalt_compute::expr::{Expr, evaluate_constant};
use basalt_plan::logical::Plan;
use basalt_types::task::Progress;
use basalt_types::{Batch, Ints, Result, bail};

use super::morsel_rows;
use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Source;

#[derive(Clone)]
struct Numbers {
    start: i64,
    step: i64,
    len: u64,
    morsel_rows: u64,
    progress: Arc<Progress>,
}

impl Builder {
    /// `arguments` are the start, the stop and the step.
    pub fn range(&self, plan: &Plan, arguments: [&Expr; 3], inclusive: bool) -> Result<Flow> {
        let [start, stop, step] = arguments.map(|expr| evaluate_constant(expr, &self.environment.statement));
        let (start, step, len) = match [start?, stop?, step?].map(|value| value.stored_integer()) {
            [_, _, Some(0)] => bail!(InvalidArgument, "the step of a range cannot be 0"),
            [Some(start), Some(stop), Some(step)] => {
                let distance = ((stop - start) * step.signum() + i128::from(inclusive)).max(0) as u128;
                (start as i64, step as i64, distance.div_ceil(step.unsigned_abs()).min(u64::MAX.into()) as u64)
            }
            _ => (0, 1, 0),
        };
        let context = &self.environment.task;
        context.progress.expect(len);
        let (morsel_rows, progress) = (morsel_rows(context, len) as u64, context.progress.clone());
        Ok(Flow::new(Numbers { start, step, len, morsel_rows, progress }, plan.columns(), &self.meter(plan)))
    }
}

impl Source for Numbers {
    fn morsels(&self) -> u64 {
        self.len.div_ceil(self.morsel_rows)
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let first = morsel * self.morsel_rows;
        let len = self.morsel_rows.min(self.len - first);
        let number = |row: u64| self.start.wrapping_add(self.step.wrapping_mul(row as i64));
        let numbers = match self.step {
            1 => Ints::sequence(number(first), len as usize),
            _ => Ints::from_values(&Vec::from_iter((first..first + len).map(number))),
        };
        self.progress.advance(len);
        Ok(Batch::new([numbers.into()], len as usize))
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}
