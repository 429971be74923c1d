//! What is kept of the values in a sliding frame. Values are known by their ranks, and each change or result takes
//! logarithmic time.

use std::sync::Arc;

use basalt_types::{Data, DataType, Result, Vector};

use super::aggregate::{Ranks, counts};
use super::tree::{FloatSum, Least};
use crate::aggregate::{
    AggregateFunction, Aggregation, Between, Fold, Quantile, distances, entropy, interpolate, weighted_log,
};

/// A row that has entered or left the frame.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// Among the rows that count.
    pub place: usize,
    pub rank: usize,
    /// How often its value is in the frame now.
    pub count: u32,
    pub enters: bool,
}

pub(super) trait Tally: Send {
    fn bytes_per_value(&self) -> u64 {
        0
    }
    fn start(&mut self, _values: usize) {}
    fn change(&mut self, _change: Change) {}
    /// Notes the result for the frame as it is now.
    fn record(&mut self, _size: u32) {}
    /// The results noted since the last call. Those of empty frames may be anything.
    fn take(&mut self, sizes: &[u32]) -> Result<Vector>;
}

pub(super) fn sizes() -> Box<dyn Tally> {
    struct Sizes;
    impl Tally for Sizes {
        fn take(&mut self, sizes: &[u32]) -> Result<Vector> {
            Ok(counts(sizes))
        }
    }
    Box::new(Sizes)
}

/// For a function that has no reductions.
pub(super) fn holistic(call: &Aggregation, ranks: &Arc<Ranks>) -> Result<Box<dyn Tally>> {
    let (ranks, values) = (ranks.clone(), call.arguments[0].clone());
    Ok(match call.function {
        AggregateFunction::Mode => {
            // The least key is that of the most frequent value, and among those, of the lowest.
            let key = |change: Change| -(i64::from(change.count) << 32) + change.rank as i64;
            let finish = move |keys: Vector, _: &[u32]| {
                ranks.values(&values, keys.ints().values().iter().map(|&key| (key as u32).into()))
            };
            Box::new(Totals::<Least>::new(Box::new(key), Box::new(finish)))
        }
        AggregateFunction::Entropy => {
            let finish = |sums: Vector, sizes: &[u32]| {
                Vec::from_iter(sizes.iter().zip(sums.floats().iter()).map(|(&size, &sum)| entropy(size, sum))).into()
            };
            Box::new(Totals::<FloatSum>::new(Box::new(|change| weighted_log(change.count)), Box::new(finish)))
        }
        function => Box::new(Quantiles {
            quantile: Quantile::of(call)?,
            deviates: function == AggregateFunction::Mad,
            data_type: call.signature.result.clone(),
            ranks,
            values,
            levels: Vec::new(),
            found: Vec::new(),
        }),
    })
}

type Leaf<T> = Box<dyn Fn(Change) -> T + Send>;
type Finish = Box<dyn Fn(Vector, &[u32]) -> Vector + Send>;

/// Folds an input for each value that is present, in a binary tree whose leaves are the ranks.
pub(super) struct Totals<F: Fold> {
    leaf: Leaf<F::Input>,
    finish: Finish,
    /// Node `n` has the children `2n` and `2n + 1`.
    nodes: Vec<F::State>,
    results: Vec<F::State>,
}

impl<F: Fold> Totals<F> {
    fn new(leaf: Leaf<F::Input>, finish: Finish) -> Self {
        Self { leaf, finish, nodes: Vec::new(), results: Vec::new() }
    }

    pub fn boxed(leaf: Leaf<F::Input>) -> Box<dyn Tally> {
        Box::new(Self::new(leaf, Box::new(|states, _| states)))
    }
}

impl<F: Fold> Tally for Totals<F> {
    fn bytes_per_value(&self) -> u64 {
        2 * size_of::<F::State>() as u64
    }

    fn start(&mut self, values: usize) {
        self.nodes = vec![F::EMPTY; 2 * values];
    }

    fn change(&mut self, change: Change) {
        let (mut node, mut state) = (self.nodes.len() / 2 + change.rank, F::EMPTY);
        if change.count > 0 {
            F::add(&mut state, (self.leaf)(change));
        }
        while node > 1 {
            self.nodes[node] = state;
            F::merge(&mut state, &self.nodes[node ^ 1]);
            node /= 2;
        }
        self.nodes[1] = state;
    }

    fn record(&mut self, _: u32) {
        self.results.push(self.nodes[1]);
    }

    fn take(&mut self, sizes: &[u32]) -> Result<Vector> {
        Ok((self.finish)(F::column(std::mem::take(&mut self.results))?, sizes))
    }
}

const FANOUT_BITS: usize = 4;

struct Quantiles {
    quantile: Quantile,
    /// Whether the result is the median distance from the quantile.
    deviates: bool,
    data_type: DataType,
    ranks: Arc<Ranks>,
    values: Vector,
    /// The count of each rank, then of each sixteen, and so on.
    levels: Vec<Vec<u32>>,
    /// For each frame, the ranks around the quantile and those around the median distance, and the weight of both.
    found: Vec<([u32; 4], f64)>,
}

impl Quantiles {
    /// The rank of the value at this place in the frame's order.
    fn nth(&self, place: usize) -> u32 {
        let (mut skipped, mut node) = (place as u32, 0);
        for level in self.levels.iter().rev() {
            node <<= FANOUT_BITS;
            while skipped >= level[node] {
                skipped -= level[node];
                node += 1;
            }
        }
        node as u32
    }

    fn number(&self, rank: u32) -> f64 {
        let row = self.ranks.rows[rank as usize] as usize;
        if let Data::Ints(ints) = self.values.data() { ints.get(row) as f64 } else { self.values.floats()[row] }
    }

    /// The rank of the value at this place in the order of distance from `centre`. The nearest values are neighbours
    /// in the order of value, so it is at one end of a run, whose start is searched for.
    fn nth_nearest(&self, centre: f64, place: usize, size: usize) -> u32 {
        let is_low_farther = |low, high| centre - self.number(self.nth(low)) > self.number(self.nth(high)) - centre;
        let (mut low, mut high) = (0, size - place - 1);
        while low < high {
            let middle = low.midpoint(high);
            if is_low_farther(middle, middle + place + 1) { low = middle + 1 } else { high = middle }
        }
        self.nth(if is_low_farther(low, low + place) { low } else { low + place })
    }
}

impl Tally for Quantiles {
    fn bytes_per_value(&self) -> u64 {
        5
    }

    fn start(&mut self, values: usize) {
        let heights = 0..=values.ilog2() as usize / FANOUT_BITS;
        self.levels = heights.map(|height| vec![0; (values >> (FANOUT_BITS * height)) + 1]).collect();
    }

    fn change(&mut self, Change { mut rank, enters, .. }: Change) {
        for level in &mut self.levels {
            level[rank] = level[rank].wrapping_add_signed(if enters { 1 } else { -1 });
            rank >>= FANOUT_BITS;
        }
    }

    fn record(&mut self, size: u32) {
        if size == 0 {
            return self.found.push(Default::default());
        }
        let Between { lower, upper, weight } = self.quantile.among(size as usize);
        let low = self.nth(lower);
        let high = if upper == lower { low } else { self.nth(upper) };
        let mut nearest = [0; 2];
        if self.deviates {
            let centre = self.number(low).midpoint(self.number(high));
            let centre = if self.data_type.is_float() { centre } else { centre.trunc() };
            nearest = [lower, upper].map(|place| self.nth_nearest(centre, place, size as usize));
        }
        self.found.push(([low, high, nearest[0], nearest[1]], weight));
    }

    fn take(&mut self, _: &[u32]) -> Result<Vector> {
        let found = std::mem::take(&mut self.found);
        let weights = Vec::from_iter(found.iter().map(|(_, weight)| *weight));
        let values = |which: usize| self.ranks.values(&self.values, found.iter().map(|(ranks, _)| ranks[which].into()));
        let quantiles = interpolate(&values(0), &values(1), &weights, &self.data_type);
        if !self.deviates {
            return Ok(quantiles);
        }
        let [lower, upper] = [2, 3].map(|which| distances(&values(which), &quantiles, &self.data_type));
        Ok(interpolate(&lower, &upper, &weights, &self.data_type))
    }
}
