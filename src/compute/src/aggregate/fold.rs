//! Reductions whose state has a fixed size and takes in a value, or another state, in one step. Groups and window
//! frames both use them. As a column, a state is its bytes.

use basalt_types::{Buffer, Ints, Result, Texts, Vector};
use bytemuck::Pod;

use super::primitive::States;
use crate::group::Groups;
use crate::hash::hash_rows;

pub(crate) trait Fold: Send + Sync + 'static {
    type Input: Copy + Send + Sync;
    type State: Pod + Send + Sync;
    const EMPTY: Self::State;

    /// The arguments hold no NULL.
    fn read(arguments: &[Vector]) -> Buffer<Self::Input>;
    fn add(state: &mut Self::State, input: Self::Input);
    fn merge(state: &mut Self::State, other: &Self::State);

    fn column(states: Vec<Self::State>) -> Result<Vector> {
        Ok(Texts::from_iter(states.iter().map(bytemuck::bytes_of)).into())
    }

    /// The inverse of the provided [`Fold::column`]. NULL is the empty state.
    fn states(column: &Vector) -> Vec<Self::State> {
        let texts = column.texts();
        let state = |row| if column.is_valid(row) { bytemuck::pod_read_unaligned(texts.get(row)) } else { Self::EMPTY };
        (0..column.len()).map(state).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    Product,
    Bits,
    Sketch,
    Spread,
    Shape,
    Pairs,
}

/// Runs an expression with `$fold` naming the [`Fold`] of a [`FoldKind`].
macro_rules! with_fold {
    ($kind:expr, |$fold:ident| $body:expr) => {
        $crate::aggregate::fold::with_fold!(@ $kind, $fold, $body, fold::Product, fold::Bits, fold::Sketch,
            statistics::Spread, statistics::Shape, statistics::Pairs)
    };
    (@ $kind:expr, $fold:ident, $body:expr, $($module:ident::$name:ident),+) => {
        match $kind {$(
            $crate::aggregate::FoldKind::$name => {
                type $fold = $crate::aggregate::$module::$name;
                $body
            }
        )+}
    };
}
pub(crate) use with_fold;

/// With `merges`, the values that come are states.
pub(super) fn states(kind: FoldKind, merges: bool) -> Box<dyn States> {
    with_fold!(kind, |F| Box::new(Folds::<F> { states: Vec::new(), merges }))
}

struct Folds<F: Fold> {
    states: Vec<F::State>,
    merges: bool,
}

impl<F: Fold> States for Folds<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups, F::EMPTY);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        match self.merges {
            true => groups.fold(&mut self.states, &F::states(values), |state, other| F::merge(state, &other)),
            false => groups.fold(&mut self.states, &F::read(std::slice::from_ref(values)), F::add),
        }
        Ok(())
    }

    fn update_pairs(&mut self, groups: &Groups, pairs: &[Vector; 2]) -> Result<()> {
        groups.fold(&mut self.states, &F::read(pairs), F::add);
        Ok(())
    }

    fn bytes(&self) -> u64 {
        size_of_val(&self.states[..]) as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        F::column(self.states)
    }
}

pub(crate) struct Product;

impl Fold for Product {
    type Input = f64;
    type State = f64;
    const EMPTY: f64 = 1.0;

    fn read(arguments: &[Vector]) -> Buffer<f64> {
        arguments[0].floats().clone()
    }

    fn add(product: &mut f64, value: f64) {
        *product *= value;
    }

    fn merge(product: &mut f64, other: &f64) {
        *product *= other;
    }
}

pub(super) fn products(states: &Vector) -> Vector {
    Vector::from(Product::states(states)).with_validity(states.validity().cloned())
}

/// The AND, the OR and the XOR.
pub(crate) struct Bits;

impl Fold for Bits {
    type Input = i128;
    type State = [i128; 3];
    const EMPTY: [i128; 3] = [-1, 0, 0];

    fn read(arguments: &[Vector]) -> Buffer<i128> {
        arguments[0].wides()
    }

    fn add(state: &mut [i128; 3], value: i128) {
        Self::merge(state, &[value; 3]);
    }

    fn merge(state: &mut [i128; 3], other: &[i128; 3]) {
        *state = [state[0] & other[0], state[1] | other[1], state[2] ^ other[2]];
    }
}

pub(super) fn bits(states: &Vector, which: usize) -> Vector {
    // The AND of no values is out of range for an unsigned type.
    let values = Bits::states(states).iter().map(|state| state[which] & state[1]).collect();
    Vector::from_wides(values).with_validity(states.validity().cloned())
}

const REGISTERS: usize = 256;

/// HyperLogLog (Flajolet and others, 2007). A hash's top byte picks a register, which keeps the longest run of
/// leading zeros that the other bits have shown.
pub(crate) struct Sketch;

impl Fold for Sketch {
    type Input = u64;
    type State = [u8; REGISTERS];
    const EMPTY: Self::State = [0; REGISTERS];

    fn read(arguments: &[Vector]) -> Buffer<u64> {
        hash_rows(arguments, arguments[0].len()).into()
    }

    fn add(registers: &mut Self::State, hash: u64) {
        let register = &mut registers[(hash >> 56) as usize];
        *register = (*register).max((hash << 8 | 0x80).leading_zeros() as u8 + 1);
    }

    fn merge(registers: &mut Self::State, other: &Self::State) {
        registers.iter_mut().zip(other).for_each(|(register, other)| *register = (*register).max(*other));
    }
}

pub(super) fn distinct_counts(states: &Vector) -> Vector {
    let size = REGISTERS as f64;
    let estimate = |registers: &[u8; REGISTERS]| {
        let harmonic: f64 = registers.iter().map(|&run| 1.0 / (1u64 << run) as f64).sum();
        let raw = 0.7213 / (1.0 + 1.079 / size) * size * size / harmonic;
        // While registers are still unused, their number tells more.
        let unused = registers.iter().filter(|&&run| run == 0).count() as f64;
        (if raw <= 2.5 * size && unused > 0.0 { size * (size / unused).ln() } else { raw }).round() as i64
    };
    Ints::from_values(&Vec::from_iter(Sketch::states(states).iter().map(estimate))).into()
}
