//! Variance, skewness, kurtosis, covariance and regression.
//!
//! The states hold sums of powers of each value's distance from the first one. That costs no division per row, and
//! unlike sums of powers of the values themselves it loses nothing when the mean is far larger than the spread.

use basalt_types::{Buffer, Ints, Vector};

use super::fold::{Fold, FoldKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    VarSamp,
    VarPop,
    StddevSamp,
    StddevPop,
    Sem,
    Skewness,
    Kurtosis,
    KurtosisPop,
    CovarSamp,
    CovarPop,
    Corr,
    RegrSlope,
    RegrIntercept,
    RegrR2,
    RegrCount,
    RegrAvgX,
    RegrAvgY,
    RegrSxx,
    RegrSyy,
    RegrSxy,
}

/// One group's values of one or two arguments, about their means.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deviations {
    pub count: f64,
    pub means: [f64; 2],
    pub squares: [f64; 2],
    pub products: f64,
}

/// The origin, and then for each power from 0 the sum of `(value - origin)^power`.
pub(crate) struct Moments<const N: usize>;
pub(crate) type Spread = Moments<4>;
pub(crate) type Shape = Moments<6>;

/// Turns sums of powers of `d` into those of `d + shift`, by Pascal's triangle.
#[inline(always)]
fn shift_sums(sums: &mut [f64], shift: f64) {
    for done in 1..sums.len() {
        (done..sums.len()).rev().for_each(|power| sums[power] += shift * sums[power - 1]);
    }
}

impl<const N: usize> Fold for Moments<N>
where
    [f64; N]: bytemuck::Pod,
{
    type Input = f64;
    type State = [f64; N];
    const EMPTY: [f64; N] = [0.0; N];

    fn read(arguments: &[Vector]) -> Buffer<f64> {
        arguments[0].floats().clone()
    }

    #[inline(always)]
    fn add(state: &mut [f64; N], value: f64) {
        if state[1] == 0.0 {
            state[0] = value;
        }
        let (distance, mut power) = (value - state[0], 1.0);
        for sum in &mut state[1..] {
            *sum += power;
            power *= distance;
        }
    }

    fn merge(state: &mut [f64; N], other: &[f64; N]) {
        if state[1] == 0.0 {
            *state = *other;
        } else if other[1] != 0.0 {
            let (mut other, shift) = (*other, other[0] - state[0]);
            shift_sums(&mut other[1..], shift);
            (1..N).for_each(|index| state[index] += other[index]);
        }
    }
}

/// The [`Spread`] of `y`, that of `x`, and the sum of the products of the two distances.
pub(crate) struct Pairs;

#[inline(always)]
fn spreads(state: &mut [f64; 9]) -> (&mut [f64; 4], &mut [f64; 4], &mut f64) {
    let ([y, x], [products]) = state.as_chunks_mut::<4>() else { unreachable!("nine is two fours and a one") };
    (y, x, products)
}

impl Fold for Pairs {
    type Input = [f64; 2];
    type State = [f64; 9];
    const EMPTY: [f64; 9] = [0.0; 9];

    fn read(arguments: &[Vector]) -> Buffer<[f64; 2]> {
        arguments[0].floats().iter().zip(arguments[1].floats().iter()).map(|(&y, &x)| [y, x]).collect()
    }

    #[inline(always)]
    fn add(state: &mut [f64; 9], [y, x]: [f64; 2]) {
        let (ys, xs, products) = spreads(state);
        Spread::add(ys, y);
        Spread::add(xs, x);
        *products += (y - ys[0]) * (x - xs[0]);
    }

    fn merge(state: &mut [f64; 9], other: &[f64; 9]) {
        let mut other = *other;
        let ((ys, xs, products), (more_ys, more_xs, more)) = (spreads(state), spreads(&mut other));
        if more_ys[1] != 0.0 {
            Spread::merge(ys, more_ys);
            Spread::merge(xs, more_xs);
            let (dy, dx) = (more_ys[0] - ys[0], more_xs[0] - xs[0]);
            *products += *more + dy * more_xs[2] + dx * more_ys[2] + more_ys[1] * dy * dx;
        }
    }
}

/// The sum of squared deviations from the mean.
fn squares(&[_, count, sum, squares]: &[f64; 4]) -> f64 {
    let centred = squares - sum * (sum / count);
    if centred < 0.0 { 0.0 } else { centred }
}

impl Statistic {
    pub(super) fn fold(self) -> FoldKind {
        match self {
            Self::VarSamp | Self::VarPop | Self::StddevSamp | Self::StddevPop | Self::Sem => FoldKind::Spread,
            Self::Skewness | Self::Kurtosis | Self::KurtosisPop => FoldKind::Shape,
            _ => FoldKind::Pairs,
        }
    }

    /// Whether it follows from the means of its arguments, and the sums of their squared and multiplied deviations.
    pub fn is_of_second_order(self) -> bool {
        self.fold() != FoldKind::Shape
    }

    /// The states of a statistic of the second order, for groups whose deviations are known.
    pub fn states_of(self, groups: &[Deviations]) -> basalt_types::Result<Vector> {
        let spread = |group: &Deviations, at: usize| [group.means[at], group.count, 0.0, group.squares[at]];
        if self.arity() == 1 {
            return Spread::column(groups.iter().map(|group| spread(group, 0)).collect());
        }
        let pairs =
            |group| std::array::from_fn(|at| if at < 8 { spread(group, at / 4)[at % 4] } else { group.products });
        Pairs::column(groups.iter().map(pairs).collect())
    }

    pub(super) fn arity(self) -> usize {
        if self.fold() == FoldKind::Pairs { 2 } else { 1 }
    }

    pub(super) fn finish(self, states: &Vector) -> Vector {
        let results: Vec<Option<f64>> = match self.fold() {
            _ if self == Self::RegrCount => {
                let counts = Vec::from_iter(Pairs::states(states).iter().map(|state| state[1] as i64));
                return Ints::from_values(&counts).into();
            }
            FoldKind::Spread => Spread::states(states).iter().map(|state| self.of_spread(state)).collect(),
            FoldKind::Shape => Shape::states(states).iter_mut().map(|state| self.of_shape(state)).collect(),
            _ => Pairs::states(states).iter_mut().map(|state| self.of_pairs(state)).collect(),
        };
        let values = Vec::from_iter(results.iter().map(|result| result.unwrap_or(0.0)));
        Vector::from(values).with_validity(Some(results.iter().map(|result| u8::from(result.is_some())).collect()))
    }

    fn of_spread(self, state: &[f64; 4]) -> Option<f64> {
        let divisor = state[1] - f64::from(matches!(self, Self::VarSamp | Self::StddevSamp));
        let variance = (divisor > 0.0).then(|| squares(state) / divisor)?;
        Some(match self {
            Self::VarSamp | Self::VarPop => variance,
            Self::Sem => variance.sqrt() / state[1].sqrt(),
            _ => variance.sqrt(),
        })
    }

    fn of_shape(self, state: &mut [f64; 6]) -> Option<f64> {
        let (count, mean) = (state[1], state[2] / state[1]);
        shift_sums(&mut state[1..], -mean);
        let [second, third, fourth] = [state[3], state[4], state[5]].map(|sum| sum / count);
        let (skew, tails) = (third / (second * second.sqrt()), fourth / (second * second));
        match self {
            _ if second <= 0.0 => None,
            Self::Skewness => (count > 2.0).then(|| skew * (count * (count - 1.0)).sqrt() / (count - 2.0)),
            Self::Kurtosis => (count > 3.0).then(|| {
                (count - 1.0) * ((count + 1.0) * tails - 3.0 * (count - 1.0)) / ((count - 2.0) * (count - 3.0))
            }),
            _ => (count > 1.0).then_some(tails - 3.0),
        }
    }

    fn of_pairs(self, state: &mut [f64; 9]) -> Option<f64> {
        let (ys, xs, products) = spreads(state);
        let count = Some(ys[1]).filter(|&count| count > 0.0)?;
        let (syy, sxx, sxy) = (squares(ys), squares(xs), *products - ys[2] * (xs[2] / count));
        let (mean_y, mean_x) = (ys[0] + ys[2] / count, xs[0] + xs[2] / count);
        let correlation = sxy / (sxx.sqrt() * syy.sqrt());
        Some(match self {
            Self::CovarSamp => (count > 1.0).then(|| sxy / (count - 1.0))?,
            Self::CovarPop => sxy / count,
            Self::Corr => correlation.clamp(-1.0, 1.0),
            Self::RegrSlope => sxy / sxx,
            Self::RegrIntercept | Self::RegrR2 if sxx == 0.0 => return None,
            Self::RegrIntercept => mean_y - sxy / sxx * mean_x,
            Self::RegrR2 if syy == 0.0 => 1.0,
            Self::RegrR2 => (correlation * correlation).clamp(0.0, 1.0),
            Self::RegrAvgX => mean_x,
            Self::RegrAvgY => mean_y,
            Self::RegrSxx => sxx,
            Self::RegrSyy => syy,
            _ => sxy,
        })
    }
}
