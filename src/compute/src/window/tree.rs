//! Folds any span of rows in logarithmic time, and a sliding frame in constant time per row.
//!
//! Each node of the tree holds the state of sixteen below it. Neighbouring frames that overlap share a pivot: one
//! running state grows leftwards from it and one rightwards, and a frame's state is the merge of two of those.
//!
//! ```text
//! rows     a b c d | e f
//! frame 1  a b c d |          left abcd, right empty
//! frame 2    b c d | e        left bcd,  right e
//! frame 3      c d | e f      left cd,   right ef
//! ```

use std::ops::Range;
use std::sync::Arc;

use basalt_types::{Buffer, Ints, Result, Vector};

use super::frame::Spans;
use super::tally::{Tally, Totals};
use crate::aggregate::{Fold, sum_overflow};
use crate::sort::leading_keys;

const FANOUT: usize = 16;

/// A [`Tree`] of any fold.
pub(super) trait Folder: Send + Sync {
    /// The memory that it takes for each row.
    fn row_bytes(&self) -> u64;
    fn reserve(&mut self, rows: usize);
    /// Adds rows, in which no argument is NULL.
    fn extend(&mut self, arguments: &[Vector]);
    /// Each frame's state, as a column.
    fn over(&self, parts: &[Spans]) -> Result<Vector>;
    /// A tally that folds one row for each value present.
    fn tally(self: Arc<Self>) -> Box<dyn Tally>;
}

pub(super) struct Tree<F: Fold> {
    pub inputs: Vec<F::Input>,
    /// From the lowest. Only full nodes exist.
    levels: Vec<Vec<F::State>>,
}

impl<F: Fold> Tree<F> {
    pub fn boxed() -> Box<dyn Folder> {
        Box::new(Self { inputs: Vec::new(), levels: Vec::new() })
    }

    #[inline(always)]
    fn fold(&self, state: &mut F::State, span: Range<usize>) {
        if span.len() < 2 * FANOUT {
            self.inputs[span].iter().for_each(|&input| F::add(state, input));
        } else {
            self.fold_long(state, span);
        }
    }

    #[inline(never)]
    fn fold_long(&self, state: &mut F::State, span: Range<usize>) {
        let inner = |span: &Range<usize>| span.start.div_ceil(FANOUT)..span.end / FANOUT;
        let rims =
            |span: Range<usize>| (span.start..FANOUT * inner(&span).start).chain(FANOUT * inner(&span).end..span.end);
        let mut nodes = inner(&span);
        rims(span).for_each(|row| F::add(state, self.inputs[row]));
        for level in &self.levels {
            if nodes.len() < 2 * FANOUT {
                return level[nodes].iter().for_each(|node| F::merge(state, node));
            }
            rims(nodes.clone()).for_each(|node| F::merge(state, &level[node]));
            nodes = inner(&nodes);
        }
    }

    #[inline(never)]
    fn merge_spans(&self, states: &mut [F::State], Spans { starts, ends }: &Spans) {
        let mut first = 0;
        while first < states.len() {
            let pivot = ends[first];
            let shares =
                |&row: &usize| starts[row] <= pivot && starts[row] >= starts[row - 1] && ends[row] >= ends[row - 1];
            let next = first + 1 + (first + 1..states.len()).take_while(shares).count();
            let (mut left, mut from) = (F::EMPTY, pivot as usize);
            for row in (first..next).rev() {
                self.fold(&mut left, starts[row] as usize..std::mem::replace(&mut from, starts[row] as usize));
                F::merge(&mut states[row], &left);
            }
            let (mut right, mut to) = (F::EMPTY, pivot as usize);
            for row in first + 1..next {
                self.fold(&mut right, std::mem::replace(&mut to, ends[row] as usize)..ends[row] as usize);
                F::merge(&mut states[row], &right);
            }
            first = next;
        }
    }
}

impl<F: Fold> Folder for Tree<F> {
    fn row_bytes(&self) -> u64 {
        (size_of::<F::Input>() + (2 * size_of::<F::State>()).div_ceil(FANOUT - 1)) as u64
    }

    fn reserve(&mut self, rows: usize) {
        self.inputs.reserve_exact(rows);
        self.levels.resize(rows.max(1).ilog(FANOUT) as usize + 1, Vec::new());
    }

    fn extend(&mut self, arguments: &[Vector]) {
        self.inputs.extend_from_slice(&F::read(arguments));
        for inputs in self.inputs[FANOUT * self.levels[0].len()..].chunks_exact(FANOUT) {
            let mut state = F::EMPTY;
            inputs.iter().for_each(|&input| F::add(&mut state, input));
            self.levels[0].push(state);
        }
        for height in 1..self.levels.len() {
            let (lower, upper) = self.levels.split_at_mut(height);
            for nodes in lower[height - 1][FANOUT * upper[0].len()..].chunks_exact(FANOUT) {
                let mut state = F::EMPTY;
                nodes.iter().for_each(|node| F::merge(&mut state, node));
                upper[0].push(state);
            }
        }
    }

    fn over(&self, parts: &[Spans]) -> Result<Vector> {
        let mut states = vec![F::EMPTY; parts[0].starts.len()];
        parts.iter().for_each(|spans| self.merge_spans(&mut states, spans));
        F::column(states)
    }

    fn tally(self: Arc<Self>) -> Box<dyn Tally> {
        Totals::<F>::boxed(Box::new(move |change| self.inputs[change.place]))
    }
}

pub(super) struct FloatSum;

impl Fold for FloatSum {
    type Input = f64;
    type State = f64;
    const EMPTY: f64 = 0.0;

    fn read(arguments: &[Vector]) -> Buffer<f64> {
        arguments[0].floats().clone()
    }

    fn add(sum: &mut f64, value: f64) {
        *sum += value;
    }

    fn merge(sum: &mut f64, other: &f64) {
        *sum += other;
    }

    fn column(states: Vec<f64>) -> Result<Vector> {
        Ok(states.into())
    }
}

/// Sums the high and the low halves apart, so that only a result can overflow.
pub(super) struct WideSum;

impl Fold for WideSum {
    type Input = i128;
    type State = [i128; 2];
    const EMPTY: [i128; 2] = [0; 2];

    fn read(arguments: &[Vector]) -> Buffer<i128> {
        arguments[0].wides()
    }

    fn add(sums: &mut [i128; 2], value: i128) {
        Self::merge(sums, &[value >> 64, (value as u64).into()]);
    }

    fn merge(sums: &mut [i128; 2], other: &[i128; 2]) {
        *sums = [sums[0] + other[0], sums[1] + other[1]];
    }

    fn column(states: Vec<[i128; 2]>) -> Result<Vector> {
        let join = |&[high, low]: &[i128; 2]| {
            let high = i64::try_from(high + (low >> 64)).map_err(|_| sum_overflow())?;
            Ok(i128::from(high) << 64 | i128::from(low as u64))
        };
        states.iter().map(join).collect::<Result<_>>().map(Vector::from_wides)
    }
}

/// The least of some [`leading_keys`].
pub(super) struct Least;

impl Fold for Least {
    type Input = i64;
    type State = i64;
    const EMPTY: i64 = i64::MAX;

    fn read(arguments: &[Vector]) -> Buffer<i64> {
        leading_keys(&arguments[0], false, false).into()
    }

    fn add(least: &mut i64, key: i64) {
        *least = key.min(*least);
    }

    fn merge(least: &mut i64, other: &i64) {
        Self::add(least, *other);
    }

    fn column(states: Vec<i64>) -> Result<Vector> {
        Ok(Ints::from_codes(states, i64::MIN, i64::MAX).into())
    }
}
