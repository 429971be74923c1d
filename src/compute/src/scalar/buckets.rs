//! Periods of time: where one starts, and how many lie between two times.

use std::sync::Arc;

use basalt_types::{DataType, Interval, Ints, Result, Value, Vector, bail, error};

use super::date_arithmetic::out_of_range;
use super::date_parts::{date_field, days_of, for_part, map_values};
use super::dates::with_number;
use super::function::scalar;
use super::overloads::{converts, takes};
use super::rows::Row;
use super::zones::on_clocks_of;
use super::{Argument, Call, ScalarFunction, Signature, StatementContext, Volatility, date_arithmetic, floor_divide};
use crate::calendar::{
    MICROS_PER_DAY, Part, add_interval, civil_from_days, days_in_month, iso_week, iso_year_start, month_number,
    month_start, split_timestamp,
};
use crate::cast::{Rounding, cast, divide};
use crate::expr::{Expr, Operator, evaluate_constant};
use crate::kernels::arithmetic::ExactOperator::{self, Add, Multiply, Subtract};
use crate::kernels::arithmetic::exact;
use crate::series::Grid;
use crate::zone::Zone;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("date_trunc(part, time)", takes!(Varchar, Timestamp => Timestamp; Varchar, TimestampTz => TimestampTz; Varchar, Interval => Interval), |call| {
        on_clocks_of(&call.statement.zone, call, &|call| for_part(call, &truncate))
    })
    .or(&["datetrunc"])
    .fallible()
    .about(
        "The start of the year, month, week, hour or other period.",
        "date_trunc('month', TIMESTAMP '2024-02-29 13:45:30')",
    ),
    scalar(
        "time_bucket(width, time[, origin, offset or zone])",
        takes!(
            Interval, Timestamp => Timestamp; Interval, Timestamp, Timestamp => Timestamp;
            Interval, Timestamp, Interval => Timestamp;
            Interval, Date => Date; Interval, Date, Date => Date; Interval, Date, Interval => Date;
            Interval, TimestampTz => TimestampTz; Interval, TimestampTz, TimestampTz => TimestampTz;
            Interval, TimestampTz, Interval => TimestampTz; Interval, TimestampTz, Varchar => TimestampTz
        ),
        |call| call.with_constant(&[0, 2], &bucket_in_zone),
    )
    .fallible()
    .about(
        "The start of the bucket. Buckets count from Monday 2000-01-03, or for months from 2000-01-01; in UTC unless a zone is named.",
        "time_bucket(INTERVAL '15 minutes', TIMESTAMP '2024-02-29 13:50:00')",
    ),
    scalar(
        "timestamp_floor(stride, time[, origin][, offset, zone])",
        resolve_floor,
        |call| call.with_constant(&[0, 2, 3, 4], &timestamp_floor),
    )
    .or(&["timestamp_floor_utc"])
    .fallible()
    .about(
        "The start of the bucket that [SAMPLE BY](time-series.md) puts the time in. A time before the origin gives the origin.",
        "timestamp_floor('15m', TIMESTAMP '2024-02-29 13:50:00')",
    ),
    scalar(
        "date_diff(part, start, end)",
        takes!(Varchar, Timestamp, Timestamp => BigInt; Varchar, Date, Date => BigInt; Timestamp, Timestamp => BigInt; Varchar, TimestampTz, TimestampTz => BigInt; Varchar, Time, Time => BigInt),
        date_diff,
    )
    .or(&["datediff"])
    .fallible()
    .about(
        "The boundaries of periods crossed. MySQL's `datediff(end, start)` counts days.",
        "date_diff('month', DATE '2024-01-31', DATE '2024-02-01')",
    ),
    scalar(
        "date_sub(part, start, end)",
        takes!(Varchar, Timestamp, Timestamp => BigInt; Timestamp, Interval => Timestamp; Varchar, TimestampTz, TimestampTz => BigInt; Varchar, Time, Time => BigInt; TimestampTz, Interval => TimestampTz),
        date_sub,
    )
    .or(&["datesub", "timestampdiff"])
    .fallible()
    .about(
        "The whole periods that have passed. MySQL's `date_sub(time, interval)` subtracts.",
        "date_sub('month', DATE '2024-01-31', DATE '2024-02-01')",
    ),
    scalar("age([end, ]start)", takes!(Timestamp => Interval; Timestamp, Timestamp => Interval), |call| {
        call.intervals(&mut |row| Ok(age(call, row)))
    })
    .changes_per(Volatility::Statement)
    .about(
        "The difference in years, months, days and time; by default, until today.",
        "age(DATE '2024-03-15', DATE '2023-01-01')",
    ),
];

/// The day 2000-01-03.
const A_MONDAY: i64 = 10_959;

/// The length of the periods that a part tells apart.
fn period(part: Part) -> Result<Interval> {
    let unit = match part {
        Part::DayOfWeek | Part::IsoDayOfWeek | Part::DayOfYear => Part::Day,
        Part::YearWeek => Part::Week,
        Part::IsoYear => Part::Year,
        Part::Epoch => Part::Second,
        unit => unit,
    };
    unit.length().ok_or_else(|| error!(InvalidArgument, "\"{}\" is not a period of time", part.name()))
}

fn step(times: &Vector, operator: ExactOperator, number: i64) -> Result<Vector> {
    with_number(times, operator, number, &DataType::Timestamp)
}

/// Rounds timestamps down to `origin` plus a multiple of `width` microseconds.
fn snap(times: &Vector, width: i64, origin: i64) -> Result<Vector> {
    match origin.rem_euclid(width) {
        0 => step(&floor_divide(times.ints(), width).into(), Multiply, width),
        phase => step(&snap(&step(times, Subtract, phase)?, width, 0)?, Add, phase),
    }
}

/// Midnight of the day that `start` gives for each timestamp's day.
fn snap_days(times: &Vector, start: &dyn Fn(i64) -> i64) -> Result<Vector> {
    step(&map_values(&floor_divide(times.ints(), MICROS_PER_DAY), start).into(), Multiply, MICROS_PER_DAY)
}

fn snap_months(times: &Vector, width: i64, origin: i64) -> Result<Vector> {
    snap_days(times, &|days| month_start(origin + (month_number(days) - origin).div_euclid(width) * width))
}

fn truncate(call: &Call, part: Part) -> Result<Vector> {
    let (times, unit) = (&call.arguments[1], period(part)?);
    if call.signature.result == DataType::Interval {
        return call.intervals(&mut |row| Ok(truncate_interval(row.interval(1), unit)));
    }
    match (part, i64::from(unit.months)) {
        (Part::IsoYear, _) => snap_days(times, &|days| iso_year_start(iso_week(days).0)),
        (_, 0) => snap(times, unit.total_micros() as i64, A_MONDAY * MICROS_PER_DAY),
        (_, months @ ..=12) => snap_months(times, months, 0),
        (_, months) => snap_days(times, &|days| month_start(civil_from_days(days).year * 12 / months * months)),
    }
}

fn truncate_interval(Interval { months, days, micros }: Interval, unit: Interval) -> Interval {
    match unit {
        Interval { months: 0, days: 0, .. } => Interval { months, days, micros: micros - micros % unit.micros },
        Interval { months: 0, .. } => Interval { months, days: days - days % unit.days, micros: 0 },
        _ => Interval { months: months - months % unit.months, days: 0, micros: 0 },
    }
}

/// Days and months are those of the zone. Shorter buckets all last equally long, from its first midnight.
fn bucket_in_zone(call: &Call) -> Result<Vector> {
    if call.signature.arguments.get(2) != Some(&DataType::Varchar) {
        return on_clocks_of(&Zone::UTC, call, &time_bucket);
    }
    let zone = Zone::find(call.row(0).text(2))?;
    match call.row(0).interval(0) {
        Interval { months: 0, days: 0, micros: width @ 1.. } => {
            snap(&call.arguments[1], width, zone.instant(A_MONDAY * MICROS_PER_DAY).unwrap_or_default())
        }
        _ => on_clocks_of(&zone, &Call { arguments: &call.arguments[..2], ..*call }, &time_bucket),
    }
}

/// Runs a kernel that counts periods. Days and longer ones are those of the session's calendar.
fn count_periods(call: &Call, kernel: fn(&Call, Part) -> Result<Vector>) -> Result<Vector> {
    for_part(call, &|call, part| {
        let zone = if period(part)?.micros == 0 { &call.statement.zone } else { &Zone::UTC };
        on_clocks_of(zone, call, &|call| kernel(call, part))
    })
}

fn time_bucket(call: &Call) -> Result<Vector> {
    let (row, Signature { arguments: types, result }) = (call.row(0), call.signature);
    let timestamps = |argument: usize| {
        cast(&Vector::new(call.arguments[argument].data().clone()), result, &DataType::Timestamp, false)
    };
    let has_offset = types.get(2) == Some(&DataType::Interval);
    let origin = if row.has(2) && !has_offset { timestamps(2)?.ints().get(0) } else { A_MONDAY * MICROS_PER_DAY };
    let offset = |times: Vector, operator| match has_offset {
        true => date_arithmetic::move_timestamps(call, &times, 2, operator),
        false => Ok(times),
    };
    let times = offset(timestamps(1)?, Subtract)?;
    let starts = match row.interval(0) {
        Interval { months: months @ 1.., days: 0, micros: 0 } => {
            snap_months(&times, months.into(), month_number(split_timestamp(origin).0))?
        }
        width @ Interval { months: 0, .. } if width.total_micros() > 0 => {
            snap(&times, width.total_micros().try_into().map_err(|_| out_of_range(result))?, origin)?
        }
        _ => bail!(InvalidArgument, "a bucket's width must be positive, and either months or days and time, not both"),
    };
    cast(&offset(starts, Add)?, &DataType::Timestamp, result, false)
}

/// The origin and the result have the type of the time.
fn resolve_floor(given: &[Argument]) -> Option<Signature> {
    use DataType::{Date, Timestamp, Varchar};
    let time =
        Some(&given.get(1)?.data_type).filter(|time| time.is_timestamp() || **time == Date).unwrap_or(&Timestamp);
    let mut arguments = vec![Varchar; given.len()];
    arguments[1..2 + given.len() % 2].fill(time.clone());
    let is_taken = |(argument, wanted): (&Argument, &DataType)| {
        converts(argument, if *wanted == Varchar { wanted } else { &Timestamp })
    };
    (given.len() <= 5 && given.iter().zip(&arguments).all(is_taken))
        .then(|| Signature { arguments, result: time.clone() })
}

fn timestamp_floor(call: &Call) -> Result<Vector> {
    let typed = call.arguments.iter().zip(&call.signature.arguments);
    let mut constants = Vec::from_iter(typed.map(|(argument, data_type)| argument.value(0, data_type)));
    constants.remove(1);
    if constants.iter().any(Value::is_null) {
        return Ok(Vector::nulls(&call.signature.result, call.rows));
    }
    let grid = Grid::new(&constants, &call.signature.result)?;
    Ok(grid.starts(&grid.numbers(call.arguments[1].ints())?)?.into())
}

/// The grid and the time, if the key is a call of `timestamp_floor`, `time_bucket` or `date_trunc` on a column.
pub fn buckets_of<'a>(key: &'a Expr, statement: &Arc<StatementContext>) -> Option<(Grid, &'a Expr)> {
    let (Operator::Call(function), [first, time, rest @ ..]) = (&key.operator, &key.arguments[..]) else {
        return None;
    };
    let others = || [first].into_iter().chain(rest);
    let is_constant = |expr: &Expr| expr.columns().next().is_none() && !expr.is_volatile();
    if time.as_column().is_none() || time.data_type != key.data_type || !others().all(is_constant) {
        return None;
    }
    let constants = others().map(|expr| evaluate_constant(expr, statement).ok()).collect::<Option<Vec<_>>>()?;
    Some((grid_of(function, &constants, &time.data_type, &statement.zone)?, time))
}

/// The grid to whose buckets a function rounds its second argument, given the values of the others.
pub fn grid_of(function: &ScalarFunction, constants: &[Value], time_type: &DataType, zone: &Zone) -> Option<Grid> {
    let by_interval = |width: Interval, origin: i64| match width {
        _ if !matches!(time_type, DataType::Timestamp | DataType::TimestampTz) => None,
        Interval { months: months @ 1.., days: 0, micros: 0 } => {
            let base = month_start(month_number(split_timestamp(origin).0)).checked_mul(MICROS_PER_DAY)?;
            Some(Grid::monthly(months.into(), base, time_type))
        }
        Interval { months: 0, .. } => {
            Some(Grid::even(width.total_micros().try_into().ok().filter(|width| *width > 0)?, origin, time_type))
        }
        _ => None,
    };
    match (function.name, constants) {
        _ if constants.iter().any(Value::is_null) => None,
        ("timestamp_floor", _) => Grid::new(constants, time_type).ok(),
        ("time_bucket", [Value::Interval(width)]) => by_interval(*width, A_MONDAY * MICROS_PER_DAY),
        ("time_bucket", [Value::Interval(width), origin]) => by_interval(*width, origin.stored_integer()? as i64),
        ("date_trunc", [part]) if *time_type == DataType::Timestamp || zone.is_utc() => {
            let part = Part::find(part.as_bytes()?).filter(|part| *part != Part::IsoYear)?;
            by_interval(period(part).ok().filter(|unit| unit.months <= 12)?, A_MONDAY * MICROS_PER_DAY)
        }
        _ => None,
    }
}

fn difference(end: Ints, start: Ints) -> Result<Vector> {
    exact(Subtract, &end.into(), &start.into(), &DataType::BigInt).map_err(|_| out_of_range(&DataType::BigInt))
}

fn date_diff(call: &Call) -> Result<Vector> {
    if call.arguments.len() == 2 {
        return difference(days_of(call, 0), days_of(call, 1));
    }
    count_periods(call, |call, part| {
        let unit = period(part)?;
        let by_day = |number: &dyn Fn(i64) -> i64| {
            difference(map_values(&days_of(call, 2), number), map_values(&days_of(call, 1), number))
        };
        let days = || difference(days_of(call, 2), days_of(call, 1));
        let units = |argument: usize| floor_divide(call.arguments[argument].ints(), unit.micros);
        match i64::from(unit.months) {
            _ if part == Part::IsoYear => by_day(&|days| date_field(days, part)),
            months @ 1..=12 => by_day(&|days| month_number(days).div_euclid(months)),
            months @ 13.. => by_day(&|days| civil_from_days(days).year * 12 / months),
            _ if unit.days > 0 => Ok(divide(&days()?, unit.days.into(), Rounding::TowardZero)),
            _ if call.signature.arguments[1] != DataType::Date => difference(units(2), units(1)),
            _ => with_number(&days()?, Multiply, MICROS_PER_DAY / unit.micros, &DataType::BigInt),
        }
    })
}

fn date_sub(call: &Call) -> Result<Vector> {
    if call.arguments.len() == 2 {
        return date_arithmetic::move_timestamps(call, &call.arguments[0], 1, Subtract);
    }
    count_periods(call, |call, part| match period(part)? {
        unit @ Interval { months: 0, .. } => {
            let elapsed = difference(call.arguments[2].ints().clone(), call.arguments[1].ints().clone())?;
            Ok(divide(&elapsed, unit.total_micros(), Rounding::TowardZero))
        }
        unit => call.integers(&mut |row| Ok((whole_months(row.integer(1), row.integer(2)) / unit.months).into())),
    })
}

fn whole_months(start: i64, end: i64) -> i32 {
    if start > end {
        return -whole_months(end, start);
    }
    let months = (month_number(split_timestamp(end).0) - month_number(split_timestamp(start).0)) as i32;
    let reached = add_interval(start, Interval { months, days: 0, micros: 0 }).is_some_and(|later| later <= end);
    months - i32::from(!reached)
}

/// Subtracts field by field. Days are borrowed from the earlier time's month.
fn age(call: &Call, row: Row) -> Interval {
    let today =
        split_timestamp(call.statement.zone.local_time(call.statement.now).unwrap_or_default()).0 * MICROS_PER_DAY;
    let (end, start) = if row.has(1) { (row.integer(0), row.integer(1)) } else { (today, row.integer(0)) };
    let ((later, later_time), (earlier, earlier_time)) =
        (split_timestamp(end.max(start)), split_timestamp(end.min(start)));
    let from = civil_from_days(earlier);
    let mut days = civil_from_days(later).day - from.day - i64::from(later_time < earlier_time);
    let months = month_number(later) - month_number(earlier) - i64::from(days < 0);
    if days < 0 {
        days += days_in_month(from.year, from.month);
    }
    let (sign, micros) = (if end < start { -1 } else { 1 }, (later_time - earlier_time).rem_euclid(MICROS_PER_DAY));
    Interval { months: (sign * months) as i32, days: (sign * days) as i32, micros: sign * micros }
}
