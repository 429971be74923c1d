//! Quantiles: which values they lie between, how those are found without sorting, and what lies between them.

use basalt_types::task::pause;
use basalt_types::{Data, DataType, Interval, Result, TaskContext, Vector, bail, vector::bounds};

use super::function::interpolated;
use super::{AggregateFunction, Aggregation};

#[derive(Clone, Copy)]
pub(crate) struct Quantile {
    /// From -1 to 1; a negative one counts from the top.
    fraction: f64,
    interpolates: bool,
}

/// Two places in the sorted values, equal or adjacent, and how far the quantile is from the lower to the upper.
#[derive(Clone, Copy, Default)]
pub(crate) struct Between {
    pub lower: usize,
    pub upper: usize,
    pub weight: f64,
}

impl Quantile {
    pub fn of(call: &Aggregation) -> Result<Self> {
        let fraction = match (call.function, &call.constant) {
            (AggregateFunction::Median | AggregateFunction::Mad, _) => 0.5,
            (_, Some(basalt_types::Value::Double(fraction))) if fraction.abs() <= 1.0 => *fraction,
            _ => bail!(InvalidArgument, "The fraction of a quantile must be a number from -1 to 1"),
        };
        let is_discrete = call.function == AggregateFunction::QuantileDisc;
        Ok(Self { fraction, interpolates: !is_discrete && interpolated(&call.signature.result).is_some() })
    }

    /// There must be a value.
    pub fn among(self, count: usize) -> Between {
        let last = count - 1;
        let place = if self.interpolates {
            last as f64 * self.fraction.abs()
        } else {
            // 0.55 is a hair above 55 in 100, which must not make it the 56th.
            ((count as f64 * self.fraction.abs() * (1.0 - 4.0 * f64::EPSILON)).ceil() - 1.0).max(0.0)
        };
        let place = if self.fraction.is_sign_negative() { last as f64 - place } else { place };
        Between { lower: place as usize, upper: place.ceil() as usize, weight: place.fract() }
    }
}

/// For each row, the value that is `weights` of the way from `lower` to `upper`. Validity is left out.
pub(crate) fn interpolate(lower: &Vector, upper: &Vector, weights: &[f64], data_type: &DataType) -> Vector {
    // As in DuckDB, narrow decimals are cut toward zero, wide ones downward, and times are rounded.
    let exact = |low: i128, high: i128, weight: f64| {
        let step = high.abs_diff(low) as f64 * weight;
        let whole = low.saturating_add_unsigned(step as u128).min(high);
        let rounds_up = if data_type.is_numeric() {
            whole < 0 && !data_type.may_be_wide() && step.fract() > 0.0
        } else {
            step.fract() >= 0.5
        };
        whole + i128::from(rounds_up)
    };
    let rows = 0..weights.len();
    match lower.data() {
        _ if weights.iter().all(|&weight| weight == 0.0) => Vector::new(lower.data().clone()),
        Data::Floats(lower) => {
            let mix = |row: usize| match (lower[row], upper.floats()[row], weights[row]) {
                (low, high, weight) if weight == 0.0 || low == high => low,
                (low, high, weight) => low * (1.0 - weight) + high * weight,
            };
            crate::cast::in_precision_of(rows.map(mix).collect(), data_type)
        }
        Data::Intervals(lower) => {
            let micros =
                |row: usize| exact(lower[row].total_micros(), upper.intervals()[row].total_micros(), weights[row]);
            Vec::from_iter(rows.map(|row| interval_of(micros(row)))).into()
        }
        _ => {
            let (lower, upper) = (lower.wides(), upper.wides());
            Vector::from_wides(rows.map(|row| exact(lower[row], upper[row], weights[row])).collect())
        }
    }
}

fn interval_of(micros: i128) -> Interval {
    let day = i128::from(Interval::MICROS_PER_DAY);
    let months = if i32::try_from(micros / day).is_ok() { 0 } else { micros / day / 30 };
    let months = months.clamp(i32::MIN.into(), i32::MAX.into());
    Interval { months: months as i32, days: (micros / day - 30 * months) as i32, micros: (micros % day) as i64 }
}

/// The keys at two places of their order. The keys are rearranged.
#[inline(never)]
pub(super) fn select(keys: &mut [i64], Between { lower, upper, .. }: Between) -> (i64, i64) {
    let (_, &mut low, above) = keys.select_nth_unstable(lower);
    (low, if upper == lower { low } else { bounds(above).0 })
}

/// Like [`select`], for more keys than can be worked through between two pauses. Each round counts the keys by their
/// leading bits, and keeps the bucket in which the places are.
pub(super) async fn select_among_many(context: &TaskContext, all: &[i64], mut wanted: Between) -> Result<(i64, i64)> {
    const BUCKET_BITS: u32 = 12;
    let (step, mut memory) = (context.tuning.morsel_rows, context.budget.reservation("finding a quantile"));
    let mut kept: Option<Vec<i64>> = None;
    while let Some(keys) = Some(kept.as_deref().unwrap_or(all)).filter(|keys| keys.len() > step) {
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for keys in keys.chunks(step) {
            let (least, greatest) = bounds(keys);
            (low, high) = (low.min(least), high.max(greatest));
            pause().await;
        }
        if low == high {
            return Ok((low, low));
        }
        let shift = (high.abs_diff(low).ilog2() + 1).saturating_sub(BUCKET_BITS);
        let bucket_of = |key: i64| (key.wrapping_sub(low) as u64 >> shift) as usize;
        let mut counts = vec![0; 1 << BUCKET_BITS];
        for keys in keys.chunks(step) {
            count_buckets(keys, &mut counts, bucket_of);
            pause().await;
        }
        let mut bucket = 0;
        while wanted.lower >= counts[bucket] {
            (wanted.lower, wanted.upper) = (wanted.lower - counts[bucket], wanted.upper - counts[bucket]);
            bucket += 1;
        }
        if wanted.upper == counts[bucket] {
            let (mut lower, mut upper) = (low, high);
            for keys in keys.chunks(step) {
                lower = keys.iter().filter(|&&key| bucket_of(key) == bucket).fold(lower, |best, &key| best.max(key));
                upper = keys.iter().filter(|&&key| bucket_of(key) > bucket).fold(upper, |best, &key| best.min(key));
                pause().await;
            }
            return Ok((lower, upper));
        }
        memory.resize(8 * (counts[bucket] + kept.as_ref().map_or(0, Vec::len)) as u64)?;
        let mut next = Vec::with_capacity(counts[bucket]);
        for keys in keys.chunks(step) {
            keep_bucket(keys, &mut next, |key| bucket_of(key) == bucket);
            pause().await;
        }
        kept = Some(next);
    }
    Ok(select(&mut kept.unwrap_or_else(|| all.to_vec()), wanted))
}

#[inline(never)]
fn count_buckets(keys: &[i64], counts: &mut [usize], bucket_of: impl Fn(i64) -> usize) {
    keys.iter().for_each(|&key| counts[bucket_of(key)] += 1);
}

#[inline(never)]
fn keep_bucket(keys: &[i64], kept: &mut Vec<i64>, is_inside: impl Fn(i64) -> bool) {
    kept.extend(keys.iter().filter(|&&key| is_inside(key)));
}
