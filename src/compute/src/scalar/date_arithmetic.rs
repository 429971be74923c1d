//! Making intervals, and calculating with them.

use basalt_types::{DataType, Error, Interval, Result, Vector, error};

use super::date_parts::map_values;
use super::dates::with_number;
use super::division::{division_by_zero, floor_divide};
use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::{Call, ScalarFunction};
use crate::calendar::{
    MICROS_PER_DAY, Part, add_intervals, add_months, checked_timestamp, multiply_interval, scale_interval,
};
use crate::kernels::arithmetic::{ExactOperator, exact};
use crate::zone::Zone;

macro_rules! units {
    ($($name:literal $resolve:ident $part:ident),+) => {
        &[$(scalar(concat!("to_", $name, "(count)"), $resolve, |call| from_count(call, Part::$part))
            .fallible()
            .about(concat!("An interval of so many ", $name, "."), concat!("to_", $name, "(2)"))),+]
    };
}

pub(super) const FUNCTIONS: &[ScalarFunction] = units!(
    "millennia" WHOLE Millennium, "centuries" WHOLE Century, "decades" WHOLE Decade, "years" WHOLE Year,
    "quarters" WHOLE Quarter, "months" WHOLE Month, "weeks" WHOLE Week, "days" WHOLE Day, "hours" WHOLE Hour,
    "minutes" WHOLE Minute, "seconds" FRACTIONAL Second, "milliseconds" FRACTIONAL Millisecond,
    "microseconds" WHOLE Microsecond
);

const WHOLE: Resolve = takes!(BigInt => Interval);
const FRACTIONAL: Resolve = takes!(BigInt => Interval; Double => Interval);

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
    match call.signature.arguments[..] {
        [_] => call.intervals(&mut |row| signed(row.interval(0), operator)),
        [DataType::Interval, DataType::Interval] => {
            call.intervals(&mut |row| checked(add_intervals(row.interval(0), signed(row.interval(1), operator)?)))
        }
        [DataType::TimestampTz, DataType::TimestampTz] if !call.statement.zone.is_utc() => {
            call.intervals(&mut |row| checked(call.statement.zone.between(row.integer(1), row.integer(0))))
        }
        [_, DataType::Timestamp | DataType::TimestampTz] if operator == ExactOperator::Subtract => {
            let elapsed = exact(operator, &call.arguments[0], &call.arguments[1], &DataType::BigInt);
            let split =
                |all: &i64| Interval { months: 0, days: (all / MICROS_PER_DAY) as i32, micros: all % MICROS_PER_DAY };
            Ok(Vec::from_iter(
                elapsed.map_err(|_| out_of_range(&DataType::Interval))?.ints().values().iter().map(split),
            )
            .into())
        }
        [DataType::Date, _] => at_time(call, 0),
        [_, DataType::Date] => at_time(call, 1),
        [DataType::Time, _] => move_times(call, 0, operator),
        [_, DataType::Time] => move_times(call, 1, operator),
        [DataType::Timestamp | DataType::TimestampTz, _] => move_timestamps(call, &call.arguments[0], 1, operator),
        [_, DataType::Timestamp | DataType::TimestampTz] => move_timestamps(call, &call.arguments[1], 0, operator),
        [DataType::Interval, _] => multiply(call, 1, &|row| call.row(row).interval(0)),
        _ => multiply(call, 0, &|row| call.row(row).interval(1)),
    }
}

fn signed(interval: Interval, operator: ExactOperator) -> Result<Interval> {
    if operator == ExactOperator::Subtract { checked(multiply_interval(interval, -1)) } else { Ok(interval) }
}

/// The argument at `dates`, at the other's time of day.
fn at_time(call: &Call, dates: usize) -> Result<Vector> {
    call.integers(&mut |row| {
        checked_timestamp(row.integer(dates), row.integer(1 - dates)).ok_or_else(|| out_of_range(&DataType::Timestamp))
    })
}

/// Moves the argument at `times` around the clock.
fn move_times(call: &Call, times: usize, operator: ExactOperator) -> Result<Vector> {
    let sign = if operator == ExactOperator::Subtract { -1 } else { 1 };
    call.integers(&mut |row| {
        Ok((row.integer(times) + sign * (row.interval(1 - times).micros % MICROS_PER_DAY)).rem_euclid(MICROS_PER_DAY))
    })
}

/// Adds or subtracts the argument at `intervals`, on the session's calendar if the result is a TIMESTAMPTZ.
pub(super) fn move_timestamps(
    call: &Call,
    times: &Vector,
    intervals: usize,
    operator: ExactOperator,
) -> Result<Vector> {
    let zone = if call.signature.result == DataType::TimestampTz { &call.statement.zone } else { &Zone::UTC };
    if call.arguments[intervals].is_constant()
        && (zone.is_utc() || matches!(call.row(0).interval(intervals), Interval { months: 0, days: 0, .. }))
        && let Some(moved) = move_alike(times, signed(call.row(0).interval(intervals), operator)?)
    {
        return Ok(moved);
    }
    call.integers(&mut |row| {
        zone.add_interval(times.ints().get(row.index), signed(row.interval(intervals), operator)?)
            .ok_or_else(|| out_of_range(&DataType::Timestamp))
    })
}

/// Adds one interval to all rows. `None` if a step on the way is out of range, as the result need not be.
fn move_alike(times: &Vector, interval: Interval) -> Option<Vector> {
    let Interval { months, .. } = interval;
    let mut times = times.clone();
    if months != 0 {
        let days = map_values(&floor_divide(times.ints(), MICROS_PER_DAY), &|days| add_months(days, months) - days);
        let steps = with_number(&days.into(), ExactOperator::Multiply, MICROS_PER_DAY, &DataType::BigInt).ok()?;
        times = exact(ExactOperator::Add, &times, &steps, &DataType::Timestamp).ok()?;
    }
    let micros = Interval { months: 0, ..interval }.total_micros().try_into().ok()?;
    with_number(&times, ExactOperator::Add, micros, &DataType::Timestamp).ok()
}

pub(super) fn divide(call: &Call) -> Result<Vector> {
    call.intervals(&mut |row| match row.double(1) {
        0.0 => Err(division_by_zero()),
        divisor => checked(scale_interval(row.interval(0), divisor.recip())),
    })
}
