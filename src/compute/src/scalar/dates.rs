//! The current time, and dates and timestamps to and from numbers.

use basalt_types::{DataType, Ints, Result, Vector, bail, error};

use super::date_arithmetic::out_of_range;
use super::date_parts::{days_of, map_values};
use super::function::scalar;
use super::overloads::takes;
use super::rows::Row;
use super::zones::now_as_result;
use super::{Call, ScalarFunction, Volatility, floor_divide};
use crate::calendar::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, checked_date, checked_timestamp,
    month_number, month_start, split_timestamp,
};
use crate::cast::{Rounding, cast, divide};
use crate::kernels::arithmetic::{ExactOperator, exact};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("now()", takes!(=> TimestampTz), now_as_result)
        .or(&["current_timestamp", "get_current_timestamp", "transaction_timestamp"])
        .changes_per(Volatility::Statement)
        .about("When the statement began.", "now() = now()"),
    scalar("current_date()", takes!(=> Date), now_as_result)
        .or(&["today", "curdate"])
        .changes_per(Volatility::Statement)
        .about("The day of `now()`, in the session's time zone.", "current_date = CAST(now() AS DATE)"),
    scalar("make_date(year, month, day)", takes!(BigInt, BigInt, BigInt => Date; BigInt => Date), make_date)
        .fallible()
        .about("A date from its fields, or from the days since 1970.", "make_date(2024, 2, 29)"),
    scalar(
        "make_timestamp(year, month, day, hour, minute, seconds)",
        takes!(BigInt, BigInt, BigInt, BigInt, BigInt, Double => Timestamp; BigInt => Timestamp),
        make_timestamp,
    )
    .fallible()
    .about(
        "A timestamp from its fields, or from the microseconds since 1970.",
        "make_timestamp(2024, 2, 29, 13, 45, 30.5)",
    ),
    scalar("make_timestamp_ms(milliseconds)", takes!(BigInt => Timestamp), |call| scaled(call, 1000))
        .fallible()
        .about("The time so many milliseconds after 1970 began.", "make_timestamp_ms(1500)"),
    scalar("to_timestamp(seconds)", takes!(BigInt => TimestampTz; Double => TimestampTz), from_seconds)
        .or(&["from_unixtime"])
        .fallible()
        .about("The time so many seconds after 1970 began.", "to_timestamp(1700000000)"),
    scalar(
        "epoch_ms(time)",
        takes!(Timestamp => BigInt; TimestampTz => BigInt; Time => BigInt; Interval => BigInt; BigInt => Timestamp),
        epoch_ms,
    )
    .fallible()
    .about("The milliseconds since 1970. Given a number, the reverse.", "epoch_ms(TIMESTAMP '1970-01-01 00:00:01.5')"),
    scalar(
        "epoch_us(time)",
        takes!(Timestamp => BigInt; TimestampTz => BigInt; Time => BigInt; Interval => BigInt),
        |call| scaled(call, 1),
    )
    .fallible()
    .about("The microseconds since 1970.", "epoch_us(TIMESTAMP '1970-01-01 00:00:01.5')"),
    scalar(
        "epoch_ns(time)",
        takes!(Timestamp => BigInt; TimestampTz => BigInt; TimestampNs => BigInt; Time => BigInt; Interval => BigInt),
        |call| scaled(call, if call.signature.arguments[0] == DataType::TimestampNs { 1 } else { 1000 }),
    )
    .fallible()
    .about("The nanoseconds since 1970.", "epoch_ns(TIMESTAMP '1970-01-01 00:00:01.5')"),
    scalar("unix_timestamp([time])", takes!(=> BigInt; TimestampTz => BigInt), unix_timestamp)
        .changes_per(Volatility::Statement)
        .about("MySQL's whole seconds since 1970, by default until now.", "unix_timestamp(DATE '1970-01-02')"),
    scalar("last_day(time)", takes!(Timestamp => Date; Date => Date), last_day)
        .fallible()
        .about("The last day of the month.", "last_day(DATE '2024-02-10')"),
    scalar("days_in_month(time)", takes!(Timestamp => BigInt; Date => BigInt), days_in_month)
        .about("The length of the month.", "days_in_month(DATE '2024-02-10')"),
    scalar("julian(time)", takes!(Timestamp => Double), |call| call.doubles(&mut |row| Ok(julian(row.integer(0)))))
        .about("The Julian day, counted from midnight.", "julian(TIMESTAMP '2024-01-01 12:00:00')"),
];

fn date_from_fields(row: Row) -> Result<i64> {
    let [year, month, day] = [0, 1, 2].map(|field| row.integer(field));
    let missing = || error!(Conversion, "there is no date {year}-{month:02}-{day:02}");
    checked_date(year, month, day).map(i64::from).ok_or_else(missing)
}

fn make_date(call: &Call) -> Result<Vector> {
    if call.arguments.len() == 1 { scaled(call, 1) } else { call.integers(&mut date_from_fields) }
}

pub(super) fn make_timestamp(call: &Call) -> Result<Vector> {
    if call.arguments.len() == 1 {
        return scaled(call, 1);
    }
    call.integers(&mut |row| {
        let time = time_from_fields(row, 3)?;
        checked_timestamp(date_from_fields(row)?, time).ok_or_else(|| out_of_range(&DataType::Timestamp))
    })
}

/// The microseconds since midnight, from the hour at `first` and the two arguments after it.
pub(super) fn time_from_fields(row: Row, first: usize) -> Result<i64> {
    let (hour, minute, seconds) = (row.integer(first), row.integer(first + 1), row.double(first + 2));
    let is_usual = (0..24).contains(&hour) && (0..60).contains(&minute) && (0.0..=60.0).contains(&seconds);
    if !is_usual && (hour, minute, seconds) != (24, 0, 0.0) {
        bail!(Conversion, "there is no time {hour:02}:{minute:02}:{seconds:02}");
    }
    Ok(hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + (seconds * 1e6).round() as i64)
}

/// The stored integers of the first argument; for intervals, their microseconds.
fn counts(call: &Call) -> Vector {
    match call.signature.arguments[0] {
        DataType::Interval => {
            Vector::from_wides(call.arguments[0].intervals().iter().map(|length| length.total_micros()).collect())
        }
        _ => call.arguments[0].clone(),
    }
}

/// Calculates with a constant, for a result that is stored as integers.
pub(super) fn with_number(values: &Vector, operator: ExactOperator, number: i64, result: &DataType) -> Result<Vector> {
    exact(operator, values, &Ints::repeat(number, values.len()).into(), result).map_err(|_| out_of_range(result))
}

fn scaled(call: &Call, factor: i64) -> Result<Vector> {
    with_number(&counts(call), ExactOperator::Multiply, factor, &call.signature.result)
}

fn from_seconds(call: &Call) -> Result<Vector> {
    if call.signature.arguments[0] == DataType::BigInt {
        return scaled(call, MICROS_PER_SECOND);
    }
    let micros = call.doubles(&mut |row| Ok(row.double(0) * 1e6))?;
    cast(&micros, &DataType::Double, &DataType::BigInt, false).map_err(|_| out_of_range(&DataType::Timestamp))
}

fn epoch_ms(call: &Call) -> Result<Vector> {
    match call.signature.result {
        DataType::Timestamp => scaled(call, 1000),
        _ => Ok(divide(&counts(call), 1000, Rounding::Nearest)),
    }
}

fn unix_timestamp(call: &Call) -> Result<Vector> {
    let now = Ints::repeat(call.statement.now, call.rows);
    Ok(floor_divide(call.arguments.first().map_or(&now, Vector::ints), MICROS_PER_SECOND).into())
}

fn last_day(call: &Call) -> Result<Vector> {
    let next_months = map_values(&days_of(call, 0), &|days| month_start(month_number(days) + 1));
    with_number(&next_months.into(), ExactOperator::Subtract, 1, &DataType::Date)
}

fn days_in_month(call: &Call) -> Result<Vector> {
    Ok(map_values(&days_of(call, 0), &|days| month_start(month_number(days) + 1) - month_start(month_number(days)))
        .into())
}

fn julian(timestamp: i64) -> f64 {
    const FIRST_OF_1970: i64 = 2_440_588;
    let (days, time) = split_timestamp(timestamp);
    (days + FIRST_OF_1970) as f64 + time as f64 / MICROS_PER_DAY as f64
}
