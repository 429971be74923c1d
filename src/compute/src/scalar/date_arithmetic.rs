//! Making intervals, and calculating with them.

use basalt_types::{DataType, Error, Interval, Ints, Result, Vector, error};

use super::division::division_by_zero;
use super::function::scalar;
use super::overloads::takes;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::calendar::{MICROS_PER_DAY, Part, add_interval, add_intervals, multiply_interval, scale_interval};
use crate::kernels::arithmetic::{ExactOperator, exact};

macro_rules! units {
    ($($name:literal $resolve:ident $part:ident),+) => {
        &[$(scalar(concat!("to_", $name, "(count)"), $resolve, |call| from_count(call, Part::$part))
            .fallible()
            .about(concat!("An interval of so many ", $name, "."), concat!("to_", $name, "(2)"))),+]
    };
}

pub(super) const FUNCTIONS: &[ScalarFunction] = units!(
    "millennia" whole Millennium, "centuries" whole Century, "decades" whole Decade, "years" whole Year,
    "quarters" whole Quarter, "months" whole Month, "weeks" whole Week, "days" whole Day, "hours" whole Hour,
    "minutes" whole Minute, "seconds" fractional Second, "milliseconds" fractional Millisecond,
    "microseconds" whole Microsecond
);

fn whole(given: &[Argument]) -> Option<Signature> {
    (takes!(BigInt => Interval))(given)
}

fn fractional(given: &[Argument]) -> Option<Signature> {
    (takes!(BigInt => Interval; Double => Interval))(given)
}

pub(super) fn out_of_range(data_type: &DataType) -> Error {
    error!(Overflow, "the result is out of range for {data_type}")
}

fn checked(interval: Option<Interval>) -> Result<Interval> {
    interval.ok_or_else(|| out_of_range(&DataType::Interval))
}

fn from_count(call: &Call, part: Part) -> Result<Vector> {
    let unit = part.length().expect("the part is a unit");
    multiply(call, 0, &|_| unit)
}

/// Multiplies each row's interval by the argument at `factor`.
fn multiply(call: &Call, factor: usize, interval: &dyn Fn(usize) -> Interval) -> Result<Vector> {
    call.intervals(&mut |row| {
        checked(match call.signature.arguments[factor] {
            DataType::Double => scale_interval(interval(row.index), row.double(factor)),
            _ => multiply_interval(interval(row.index), row.integer(factor)),
        })
    })
}

/// An operator that takes or gives an interval.
pub(super) fn calculate(call: &Call, operator: ExactOperator) -> Result<Vector> {
    let signed = |interval| match operator {
        ExactOperator::Subtract => checked(multiply_interval(interval, -1)),
        _ => Ok(interval),
    };
    match call.signature.arguments[..] {
        [_] => call.intervals(&mut |row| signed(row.interval(0))),
        [DataType::Interval, DataType::Interval] => {
            call.intervals(&mut |row| checked(add_intervals(row.interval(0), signed(row.interval(1))?)))
        }
        [DataType::Timestamp, DataType::Timestamp] => call.intervals(&mut |row| {
            let elapsed = row.integer(0).checked_sub(row.integer(1));
            checked(elapsed.map(|all| Interval {
                months: 0,
                days: (all / MICROS_PER_DAY) as i32,
                micros: all % MICROS_PER_DAY,
            }))
        }),
        [DataType::Timestamp, _] => move_timestamps(call, 0, &signed),
        [_, DataType::Timestamp] => move_timestamps(call, 1, &signed),
        [DataType::Interval, _] => multiply(call, 1, &|row| call.row(row).interval(0)),
        _ => multiply(call, 0, &|row| call.row(row).interval(1)),
    }
}

fn move_timestamps(call: &Call, timestamps: usize, signed: &dyn Fn(Interval) -> Result<Interval>) -> Result<Vector> {
    let intervals = 1 - timestamps;
    if call.arguments[intervals].is_constant()
        && let step @ Interval { months: 0, .. } = signed(call.row(0).interval(intervals))?
        && let Ok(micros) = i64::try_from(step.total_micros())
    {
        let steps = Ints::repeat(micros, call.rows).into();
        return exact(ExactOperator::Add, &call.arguments[timestamps], &steps, &DataType::Timestamp);
    }
    call.integers(&mut |row| {
        add_interval(row.integer(timestamps), signed(row.interval(intervals))?)
            .ok_or_else(|| out_of_range(&DataType::Timestamp))
    })
}

pub(super) fn divide(call: &Call) -> Result<Vector> {
    call.intervals(&mut |row| match row.double(1) {
        0.0 => Err(division_by_zero()),
        divisor => checked(scale_interval(row.interval(0), divisor.recip())),
    })
}
