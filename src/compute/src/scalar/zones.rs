//! Times of day, and the clocks of time zones.

use basalt_types::{DataType, Ints, Result, Vector};

use super::date_arithmetic::out_of_range;
use super::dates::time_from_fields;
use super::function::scalar;
use super::overloads::takes;
use super::{Call, ScalarFunction, Signature, Volatility};
use crate::calendar::MICROS_PER_MINUTE;
use crate::zone::Zone;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar(
        "timezone(zone, time)",
        takes!(Varchar, Timestamp => TimestampTz; Varchar, TimestampTz => Timestamp; TimestampTz => BigInt),
        timezone,
    )
    .fallible()
    .about(
        "What the zone's clocks show at a TIMESTAMPTZ, or when they show a TIMESTAMP. Also `time AT TIME ZONE zone`. \
         Without a zone, the seconds that the session's is ahead of UTC.",
        "timezone('Asia/Tokyo', TIMESTAMPTZ '2024-02-29 12:00:00+00')",
    ),
    scalar("timezone_hour(time)", takes!(TimestampTz => BigInt), |call| offsets(call, |seconds| seconds / 3600))
        .about("The hours of that offset.", "timezone_hour(now())"),
    scalar("timezone_minute(time)", takes!(TimestampTz => BigInt), |call| offsets(call, |seconds| seconds / 60 % 60))
        .about("Its minutes.", "timezone_minute(now())"),
    scalar("convert_tz(time, from, to)", takes!(Timestamp, Varchar, Varchar => Timestamp), convert)
        .fallible()
        .about("MySQL's change of clocks.", "convert_tz(TIMESTAMP '2024-02-29 12:00:00', 'UTC', 'Europe/Oslo')"),
    scalar("localtimestamp()", takes!(=> Timestamp), now_as_result)
        .or(&["current_localtimestamp"])
        .changes_per(Volatility::Statement)
        .about("`now()` on the session's clock.", "localtimestamp = CAST(now() AS TIMESTAMP)"),
    scalar("localtime()", takes!(=> Time), now_as_result)
        .or(&["current_localtime", "current_time", "curtime"])
        .changes_per(Volatility::Statement)
        .about("Its time of day.", "localtime = CAST(now() AS TIME)"),
    scalar("utc_timestamp()", takes!(=> Timestamp), |call| Ok(now(call)))
        .changes_per(Volatility::Statement)
        .about("`now()` in UTC.", "utc_timestamp() = timezone('UTC', now())"),
    scalar("utc_date()", takes!(=> Date), |call| {
        crate::cast::cast(&now(call), &DataType::Timestamp, &DataType::Date, false)
    })
    .changes_per(Volatility::Statement)
    .about("Its day.", "utc_date() = CAST(utc_timestamp() AS DATE)"),
    scalar("make_time(hour, minute, seconds)", takes!(BigInt, BigInt, Double => Time), |call| {
        call.integers(&mut |row| time_from_fields(row, 0))
    })
    .or(&["maketime"])
    .fallible()
    .about("A time of day from its fields.", "make_time(13, 45, 30.5)"),
    scalar(
        "make_timestamptz(year, month, day, hour, minute, seconds[, zone])",
        takes!(
            BigInt, BigInt, BigInt, BigInt, BigInt, Double => TimestampTz;
            BigInt, BigInt, BigInt, BigInt, BigInt, Double, Varchar => TimestampTz
        ),
        make_instant,
    )
    .fallible()
    .about("When the zone's clocks show this.", "make_timestamptz(2024, 2, 29, 13, 45, 0, 'Europe/Oslo')"),
    scalar("make_timestamp_ns(nanoseconds)", takes!(BigInt => TimestampNs), |call| Ok(call.arguments[0].clone()))
        .about("The time so many nanoseconds after 1970 began.", "make_timestamp_ns(1500)"),
    scalar("nanosecond(time)", takes!(Timestamp => BigInt; TimestampNs => BigInt; Time => BigInt), |call| {
        let unit = if call.signature.arguments[0] == DataType::TimestampNs { 1 } else { 1000 };
        call.integers(&mut |row| Ok(row.integer(0).rem_euclid(MICROS_PER_MINUTE * 1000 / unit) * unit))
    })
    .about("The nanoseconds since the minute began.", "nanosecond(TIMESTAMP_NS '2024-02-29 13:45:01.000000007')"),
];

pub(super) fn now(call: &Call) -> Vector {
    Ints::repeat(call.statement.now, call.rows).into()
}

/// The statement's time on the session's clock, as the type of the call's result.
pub(super) fn now_as_result(call: &Call) -> Result<Vector> {
    call.statement.caster(false).cast(&now(call), &DataType::TimestampTz, &call.signature.result)
}

pub(super) fn local_times(zone: &Zone, instants: &Vector) -> Result<Vector> {
    zone.local_times(instants.ints()).map(Vector::from).ok_or_else(|| out_of_range(&DataType::Timestamp))
}

pub(super) fn instants(zone: &Zone, locals: &Vector) -> Result<Vector> {
    zone.instants(locals.ints()).map(Vector::from).ok_or_else(|| out_of_range(&DataType::TimestampTz))
}

/// Runs a kernel that knows only TIMESTAMP on the clocks of `zone`. Its TIMESTAMPTZ arguments become local times, and
/// such a result is taken back.
pub(super) fn on_clocks_of(zone: &Zone, call: &Call, kernel: &dyn Fn(&Call) -> Result<Vector>) -> Result<Vector> {
    let (mut arguments, mut signature): (_, Signature) = (call.arguments.to_vec(), call.signature.clone());
    for (argument, data_type) in arguments.iter_mut().zip(&mut signature.arguments) {
        if *data_type == DataType::TimestampTz {
            (*argument, *data_type) = (local_times(zone, argument)?, DataType::Timestamp);
        }
    }
    let is_instant = signature.result == DataType::TimestampTz;
    if is_instant {
        signature.result = DataType::Timestamp;
    }
    let result = kernel(&Call { arguments: &arguments, signature: &signature, ..*call })?;
    if is_instant { instants(zone, &result) } else { Ok(result) }
}

fn offsets(call: &Call, part: fn(i32) -> i32) -> Result<Vector> {
    call.integers(&mut |row| Ok(part(call.statement.zone.offset_at(row.integer(0))).into()))
}

/// Runs `kernel` with the zone that an argument names, or else with the session's.
fn in_zone(call: &Call, argument: usize, kernel: &dyn Fn(&Zone, &Call) -> Result<Vector>) -> Result<Vector> {
    call.with_constant(&[argument], &|call| match call.row(0).has(argument) {
        true => kernel(&Zone::find(call.row(0).text(argument))?, call),
        false => kernel(&call.statement.zone, call),
    })
}

fn timezone(call: &Call) -> Result<Vector> {
    match call.signature.result {
        DataType::Timestamp => in_zone(call, 0, &|zone, call| local_times(zone, &call.arguments[1])),
        DataType::TimestampTz => in_zone(call, 0, &|zone, call| instants(zone, &call.arguments[1])),
        _ => offsets(call, |seconds| seconds),
    }
}

fn convert(call: &Call) -> Result<Vector> {
    let mut arguments = call.arguments.to_vec();
    arguments[0] = in_zone(call, 1, &|zone, call| instants(zone, &call.arguments[0]))?;
    in_zone(&Call { arguments: &arguments, ..*call }, 2, &|zone, call| local_times(zone, &call.arguments[0]))
}

fn make_instant(call: &Call) -> Result<Vector> {
    in_zone(call, 6, &|zone, call| instants(zone, &super::dates::make_timestamp(call)?))
}
