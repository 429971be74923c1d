//! The aggregates from which a row is taken out by subtraction.

use basalt_compute::aggregate::{AggregateFunction, Deviations, Reduction, Statistic, sum_overflow};
use basalt_compute::scalar::Signature;
use basalt_plan::logical::AggregateCall;
use basalt_types::{Batch, Ints, Result, Vector};

use super::exact::Exact;
use super::{Members, State};

/// A 128-bit multiply is a library call in WebAssembly, and nearly all weights are 1 or -1.
pub(super) fn times(value: i128, weight: i64) -> Option<i128> {
    match weight {
        1 => Some(value),
        -1 => value.checked_neg(),
        _ => value.checked_mul(weight.into()),
    }
}

/// The finite values' exact sum, and a count of each of the others.
#[derive(Clone, Default)]
struct FloatSum {
    finite: Exact,
    /// Of NaN, infinity and its negation.
    others: [i64; 3],
}

impl FloatSum {
    fn add(&mut self, value: f64, weight: i64) {
        if value.is_finite() {
            self.finite.add(value, weight);
        } else {
            self.others[if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) }] += weight;
        }
    }

    fn is_finite(&self) -> bool {
        self.others == [0; 3]
    }

    fn value(&self) -> f64 {
        let others = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().zip(self.others);
        others.filter(|(_, count)| *count != 0).fold(self.finite.rounded(), |sum, (value, _)| sum + value)
    }
}

enum Totals {
    None,
    Integers(Vec<i128>),
    Floats(Vec<FloatSum>),
}

/// `count`, `count_if`, `sum` and `avg`.
pub(super) struct Sums {
    function: AggregateFunction,
    signature: Signature,
    counts: Vec<i64>,
    totals: Totals,
    place_bytes: u64,
}

impl Sums {
    pub fn new(call: &AggregateCall) -> Self {
        let totals = match call.function {
            AggregateFunction::Count => Totals::None,
            _ if call.arguments[0].data_type.is_float() => Totals::Floats(Vec::new()),
            _ => Totals::Integers(Vec::new()),
        };
        Self { function: call.function, signature: call.signature(), counts: Vec::new(), totals, place_bytes: 0 }
    }
}

impl State for Sums {
    fn grow(&mut self, groups: usize) {
        self.counts.resize(groups, 0);
        match &mut self.totals {
            Totals::None => {}
            Totals::Integers(sums) => sums.resize(groups, 0),
            Totals::Floats(sums) => sums.resize(groups, FloatSum::default()),
        }
    }

    fn update(&mut self, inputs: &Batch, members: &Members) -> Result<()> {
        members.iter().for_each(|&(_, group, weight)| self.counts[group as usize] += weight);
        match &mut self.totals {
            Totals::None => {}
            Totals::Integers(sums) => {
                let values = inputs.column(0).wides();
                for &(row, group, weight) in members {
                    let sum = &mut sums[group as usize];
                    let added = times(values[row as usize], weight).and_then(|change| sum.checked_add(change));
                    *sum = added.ok_or_else(sum_overflow)?;
                }
            }
            Totals::Floats(sums) => {
                let values = inputs.column(0).floats();
                for &(row, group, weight) in members {
                    let sum = &mut sums[group as usize];
                    self.place_bytes -= sum.finite.bytes();
                    sum.add(values[row as usize], weight);
                    self.place_bytes += sum.finite.bytes();
                }
            }
        }
        Ok(())
    }

    fn results(&self, groups: &[u32]) -> Result<Vector> {
        let groups = || groups.iter().map(|&group| group as usize);
        let counts = Vec::from_iter(groups().map(|group| self.counts[group]));
        let state = |reduction| {
            let sums = match (&self.totals, reduction) {
                (Totals::Integers(sums), Reduction::Sum) => {
                    Vector::from_wides(groups().map(|group| sums[group]).collect())
                }
                (Totals::Floats(sums), Reduction::Sum) => {
                    Vec::from_iter(groups().map(|group| sums[group].value())).into()
                }
                _ => return Ints::from_values(&counts).into(),
            };
            sums.with_validity(counts.contains(&0).then(|| counts.iter().map(|&count| u8::from(count > 0)).collect()))
        };
        self.function.finish(&Vec::from_iter(self.function.reductions().into_iter().map(state)), &self.signature)
    }

    fn bytes(&self) -> u64 {
        let per_group = match self.totals {
            Totals::None => 0,
            Totals::Integers(_) => size_of::<i128>(),
            Totals::Floats(_) => size_of::<FloatSum>(),
        };
        (8 + per_group as u64) * self.counts.capacity() as u64 + self.place_bytes
    }
}

#[derive(Clone, Default)]
struct Powers {
    count: i64,
    sums: [FloatSum; 2],
    squares: [Exact; 2],
    products: Exact,
}

impl Powers {
    fn bytes(&self) -> u64 {
        self.sums.iter().map(|sum| &sum.finite).chain(&self.squares).chain([&self.products]).map(Exact::bytes).sum()
    }

    fn add(&mut self, values: &[f64], weight: i64) {
        self.count += weight;
        for (at, &value) in values.iter().enumerate() {
            self.sums[at].add(value, weight);
            if value.is_finite() {
                self.squares[at].add_product(value, value, weight);
            }
        }
        if let &[y, x] = values
            && y.is_finite()
            && x.is_finite()
        {
            self.products.add_product(y, x, weight);
        }
    }

    fn deviations(&self) -> Deviations {
        if self.count == 0 {
            return Deviations::default();
        }
        let centred = |products: &Exact, sums: [&FloatSum; 2]| match sums.iter().all(|sum| sum.is_finite()) {
            true => products.centred(sums.map(|sum| &sum.finite), self.count),
            false => f64::NAN,
        };
        Deviations {
            count: self.count as f64,
            means: self.sums.each_ref().map(|sum| sum.value() / self.count as f64),
            squares: [0, 1].map(|at| centred(&self.squares[at], [&self.sums[at]; 2])),
            products: centred(&self.products, self.sums.each_ref()),
        }
    }
}

/// Variance, covariance and regression.
pub(super) struct Spreads {
    statistic: Statistic,
    signature: Signature,
    groups: Vec<Powers>,
    place_bytes: u64,
}

impl Spreads {
    pub fn new(statistic: Statistic, signature: Signature) -> Self {
        Self { statistic, signature, groups: Vec::new(), place_bytes: 0 }
    }
}

impl State for Spreads {
    fn grow(&mut self, groups: usize) {
        self.groups.resize(groups, Powers::default());
    }

    fn update(&mut self, inputs: &Batch, members: &Members) -> Result<()> {
        let columns = [0, inputs.width() - 1].map(|column| inputs.column(column).floats());
        for &(row, group, weight) in members {
            let powers = &mut self.groups[group as usize];
            self.place_bytes -= powers.bytes();
            powers.add(&columns.map(|column| column[row as usize])[..inputs.width()], weight);
            self.place_bytes += powers.bytes();
        }
        Ok(())
    }

    fn results(&self, groups: &[u32]) -> Result<Vector> {
        let deviations = Vec::from_iter(groups.iter().map(|&group| self.groups[group as usize].deviations()));
        AggregateFunction::Statistic(self.statistic).finish(&[self.statistic.states_of(&deviations)?], &self.signature)
    }

    fn bytes(&self) -> u64 {
        (size_of::<Powers>() * self.groups.capacity()) as u64 + self.place_bytes
    }
}
