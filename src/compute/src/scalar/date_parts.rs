//! The fields of dates, timestamps and intervals.

use basalt_types::{DataType, Interval, Ints, Result, Selection, Value, Vector, bail, error};

use super::division::{floor_divide, floor_remainder};
use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::zones::on_clocks_of;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::calendar::{
    Civil, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Part, civil_from_days,
    days_from_civil, iso_week, iso_weekday,
};
use crate::cast::cast;

macro_rules! field {
    ($name:literal, $part:ident, $description:literal) => {
        field!($name, $part, $description, FIELD)
    };
    ($name:literal, $part:ident, $description:literal, $resolve:ident) => {
        scalar(concat!($name, "(time)"), $resolve, |call| extract(call, 0, Part::$part))
            .about($description, concat!($name, "(TIMESTAMP '2024-02-29 13:45:30.5')"))
    };
}

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("date_part(part, time)", resolve_date_part, date_part).or(&["datepart"]).fallible().about(
        "A field of a date, timestamp or interval, named as the functions below. Also `extract(part FROM time)`.",
        "date_part('month', DATE '2024-02-29')",
    ),
    field!("millennium", Millennium, "The millennium; the third began in 2001."),
    field!("century", Century, "The century; the 21st began in 2001."),
    field!("decade", Decade, "The year divided by ten."),
    field!("year", Year, "The year."),
    field!("quarter", Quarter, "The quarter, from 1 to 4."),
    field!("month", Month, "The month, from 1 to 12."),
    field!("day", Day, "The day of the month.").or(&["dayofmonth"]),
    field!("hour", Hour, "The hour, from 0 to 23.", CLOCK_FIELD),
    field!("minute", Minute, "The minute, from 0 to 59.", CLOCK_FIELD),
    field!("second", Second, "The whole seconds.", CLOCK_FIELD),
    field!("millisecond", Millisecond, "The milliseconds since the minute began.", CLOCK_FIELD),
    field!("microsecond", Microsecond, "The microseconds since the minute began.", CLOCK_FIELD),
    field!("week", Week, "The ISO week.").or(&["weekofyear"]).fallible(),
    field!("isoyear", IsoYear, "The year to which the ISO week belongs.").fallible(),
    field!("yearweek", YearWeek, "The ISO year times 100, plus the ISO week.").fallible(),
    field!("dayofweek", DayOfWeek, "From 0 for Sunday to 6 for Saturday.").or(&["weekday"]).fallible(),
    field!("isodow", IsoDayOfWeek, "From 1 for Monday to 7 for Sunday.").fallible(),
    field!("dayofyear", DayOfYear, "The day of the year, from 1.").fallible(),
    field!("era", Era, "1 from the year 1 on, and 0 before.").fallible(),
    scalar("epoch(time)", EPOCH, |call| epoch(call, 0))
        .about("The seconds since 1970, or in an interval.", "epoch(TIMESTAMP '1970-01-02 00:00:00.5')"),
];

const FIELD: Resolve = takes!(Timestamp => BigInt; Date => BigInt; Interval => BigInt);
const CLOCK_FIELD: Resolve = takes!(Timestamp => BigInt; Date => BigInt; Interval => BigInt; Time => BigInt);
const EPOCH: Resolve =
    takes!(Timestamp => Double; TimestampTz => Double; Date => Double; Interval => Double; Time => Double);

fn resolve_date_part(given: &[Argument]) -> Option<Signature> {
    let (part, time) = given.split_first()?;
    let mut signature = EPOCH(time).filter(|_| matches!(part.data_type, DataType::Varchar | DataType::Null))?;
    signature.arguments.insert(0, DataType::Varchar);
    if matches!(&part.literal, Some(Value::Text(name)) if Part::find(name.as_bytes()) != Some(Part::Epoch)) {
        signature.result = DataType::BigInt;
    }
    Some(signature)
}

/// Runs a kernel whose first argument names a [`Part`].
pub(super) fn for_part(call: &Call, kernel: &dyn Fn(&Call, Part) -> Result<Vector>) -> Result<Vector> {
    call.with_constant(&[0], &|call| {
        let name = call.row(0).text(0);
        let unknown = || error!(InvalidArgument, "\"{name}\" is not a part of a date").suggest(name, Part::names());
        kernel(call, Part::find(name.as_bytes()).ok_or_else(unknown)?)
    })
}

fn date_part(call: &Call) -> Result<Vector> {
    for_part(call, &|call, part| match (part, &call.signature.result) {
        (Part::Epoch, _) => epoch(call, 1),
        (_, DataType::Double) => cast(&extract(call, 1, part)?, &DataType::BigInt, &DataType::Double, false),
        _ => extract(call, 1, part),
    })
}

/// The day of each date or timestamp in an argument.
pub(super) fn days_of(call: &Call, argument: usize) -> Ints {
    let times = call.arguments[argument].ints();
    if call.signature.arguments[argument] == DataType::Date {
        times.clone()
    } else {
        floor_divide(times, MICROS_PER_DAY)
    }
}

/// Applies `function` to each value, or just once to each within the bounds if those are fewer.
pub(super) fn map_values(ints: &Ints, function: &dyn Fn(i64) -> i64) -> Ints {
    if ints.span() >= ints.len() as u64 {
        return Ints::from_values(&Vec::from_iter(ints.values().iter().map(|&value| function(value))));
    }
    let table = Ints::from_values(&Vec::from_iter((ints.min()..=ints.max()).map(function)));
    table.gather(&Selection::new(ints.offsets_from(ints.min())))
}

fn extract(call: &Call, argument: usize, part: Part) -> Result<Vector> {
    let (unit, count) = match (&call.signature.arguments[argument], part) {
        (DataType::Interval, _) => return call.integers(&mut |row| interval_field(row.interval(argument), part)),
        (DataType::TimestampTz, _) => {
            return on_clocks_of(&call.statement.zone, call, &|call| extract(call, argument, part));
        }
        (DataType::Time, _) if part.length().is_none_or(|unit| unit.micros == 0) => {
            bail!(InvalidArgument, "a TIME has no \"{}\" part", part.name())
        }
        (DataType::Time, Part::Hour) => (MICROS_PER_HOUR, 25),
        (_, Part::Hour) => (MICROS_PER_HOUR, 24),
        (_, Part::Minute) => (MICROS_PER_MINUTE, 60),
        (_, Part::Second) => (MICROS_PER_SECOND, 60),
        (_, Part::Millisecond) => (1000, 60_000),
        (_, Part::Microsecond) => (1, MICROS_PER_MINUTE),
        _ => return Ok(map_values(&days_of(call, argument), &|days| date_field(days, part)).into()),
    };
    Ok(Vector::from(match call.signature.arguments[argument] {
        DataType::Date => Ints::repeat(0, call.rows),
        _ => floor_remainder(&floor_divide(call.arguments[argument].ints(), unit), count),
    }))
}

/// Parts that are no field of the calendar give zero.
pub(super) fn date_field(days: i64, part: Part) -> i64 {
    let Civil { year, month, day } = civil_from_days(days);
    let period = |years: i64| if year > 0 { (year - 1) / years + 1 } else { year / years - 1 };
    match part {
        Part::Millennium => period(1000),
        Part::Century => period(100),
        Part::Decade => year / 10,
        Part::Year => year,
        Part::Quarter => (month + 2) / 3,
        Part::Month => month,
        Part::Day => day,
        Part::Week => iso_week(days).1,
        Part::IsoYear => iso_week(days).0,
        Part::YearWeek => {
            let (year, week) = iso_week(days);
            year * 100 + if year > 0 { week } else { -week }
        }
        Part::DayOfWeek => iso_weekday(days) % 7,
        Part::IsoDayOfWeek => iso_weekday(days),
        Part::DayOfYear => days - days_from_civil(year, 1, 1) + 1,
        Part::Era => (year > 0).into(),
        Part::Hour | Part::Minute | Part::Second | Part::Millisecond | Part::Microsecond | Part::Epoch => 0,
    }
}

fn interval_field(interval: Interval, part: Part) -> Result<i64> {
    let (months, micros) = (i64::from(interval.months), interval.micros);
    Ok(match part {
        Part::Millennium => months / 12_000,
        Part::Century => months / 1200,
        Part::Decade => months / 120,
        Part::Year => months / 12,
        Part::Quarter => months % 12 / 3 + 1,
        Part::Month => months % 12,
        Part::Day => interval.days.into(),
        Part::Hour => micros / MICROS_PER_HOUR,
        Part::Minute => micros % MICROS_PER_HOUR / MICROS_PER_MINUTE,
        Part::Second => micros % MICROS_PER_MINUTE / MICROS_PER_SECOND,
        Part::Millisecond => micros % MICROS_PER_MINUTE / 1000,
        Part::Microsecond => micros % MICROS_PER_MINUTE,
        _ => bail!(InvalidArgument, "an interval has no \"{}\" part", part.name()),
    })
}

fn epoch(call: &Call, argument: usize) -> Result<Vector> {
    let times = &call.arguments[argument];
    Ok(Vector::from(match call.signature.arguments[argument] {
        DataType::Date => Vec::from_iter(times.ints().values().iter().map(|&days| days as f64 * 86_400.0)),
        DataType::Interval => times.intervals().iter().map(interval_seconds).collect(),
        _ => times.ints().values().iter().map(|&micros| micros as f64 / 1e6).collect(),
    }))
}

fn interval_seconds(&Interval { months, days, micros }: &Interval) -> f64 {
    let days = f64::from(months / 12) * 365.25 + f64::from(months % 12 * 30) + f64::from(days);
    days * 86_400.0 + micros as f64 / 1e6
}
