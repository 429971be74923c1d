//! Times of day, instants with an offset from UTC, and timestamps with nanoseconds.

use basalt_types::DataType;

use super::temporal::{Reader, parse_moment};
use super::{parse_timestamp, write_integer, write_timestamp};
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, checked_timestamp, split_timestamp};
use crate::zone::Zone;

/// What a format can show of a date or any timestamp.
pub struct ClockReading<'a> {
    pub(super) days: i64,
    /// Microseconds since midnight.
    pub(super) time: i64,
    /// Below the microsecond.
    pub(super) nanos: i64,
    /// Seconds ahead of UTC.
    pub(super) offset: i32,
    pub(super) zone: &'a str,
}

impl<'a> ClockReading<'a> {
    pub fn new(stored: i64, data_type: &DataType, zone: &'a Zone) -> Self {
        let plain = |(days, time)| Self { days, time, nanos: 0, offset: 0, zone: "" };
        match data_type {
            DataType::Date => plain((stored, 0)),
            DataType::TimestampNs => {
                Self { nanos: stored.rem_euclid(1000), ..plain(split_timestamp(stored.div_euclid(1000))) }
            }
            DataType::TimestampTz => {
                let offset = zone.offset_at(stored);
                let local = stored.saturating_add(i64::from(offset) * MICROS_PER_SECOND);
                Self { offset, zone: zone.name(), ..plain(split_timestamp(local)) }
            }
            _ => plain(split_timestamp(stored)),
        }
    }
}

/// `HH:MM[:SS[.ffffff]]`, perhaps after a date. An offset after it is ignored.
pub fn parse_time(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text.trim_ascii());
    let alone = reader.time_of_day().filter(|_| parse_utc_offset(reader.0).is_some());
    alone.or_else(|| Some(parse_moment(text)?.time % MICROS_PER_DAY))
}

/// In microseconds.
pub fn parse_utc_offset(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text);
    reader.utc_offset().filter(|_| reader.0.is_empty())
}

/// A timestamp and then an offset, the name of a zone or nothing, which means `zone`.
pub fn parse_instant(text: &[u8], zone: &Zone) -> Option<i64> {
    if let Some(moment) = parse_moment(text) {
        let local = checked_timestamp(moment.days.into(), moment.time)?;
        return moment.offset.map_or_else(|| zone.instant(local), |offset| local.checked_sub(offset));
    }
    let (local, name) = str::from_utf8(text).ok()?.trim_ascii().rsplit_once(' ')?;
    let moment = parse_moment(local.as_bytes()).filter(|moment| moment.offset.is_none())?;
    Zone::known_as(name)?.instant(checked_timestamp(moment.days.into(), moment.time)?)
}

/// The result may be beyond the type's range.
pub fn parse_timestamp_ns(text: &[u8]) -> Option<i128> {
    let fraction = text.splitn(2, |&byte| byte == b'.').nth(1).unwrap_or_default();
    let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).chain(std::iter::repeat(&b'0'));
    let nanos = digits.skip(6).take(3).fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    Some(i128::from(parse_timestamp(text)?) * 1000 + nanos)
}

/// The time on a clock that is `offset` seconds ahead of UTC, and that offset in hours and perhaps minutes.
pub fn write_instant(out: &mut Vec<u8>, micros: i64, offset: i32) {
    write_timestamp(out, micros.saturating_add(i64::from(offset) * MICROS_PER_SECOND));
    write_utc_offset(out, offset);
}

pub(super) fn write_utc_offset(out: &mut Vec<u8>, offset: i32) {
    let minutes = offset.unsigned_abs() / 60;
    let two_digits = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    out.push(if offset < 0 { b'-' } else { b'+' });
    out.extend(two_digits(minutes / 60));
    if !minutes.is_multiple_of(60) {
        out.push(b':');
        out.extend(two_digits(minutes % 60));
    }
}

pub fn write_timestamp_ns(out: &mut Vec<u8>, nanos: i64) {
    const NANOS_PER_SECOND: i64 = 1000 * MICROS_PER_SECOND;
    write_timestamp(out, nanos.div_euclid(NANOS_PER_SECOND) * MICROS_PER_SECOND);
    let fraction = nanos.rem_euclid(NANOS_PER_SECOND);
    if fraction > 0 {
        // The leading 1 keeps the zeros after it, and makes way for the point.
        let point = out.len();
        write_integer(out, (NANOS_PER_SECOND + fraction).into());
        out[point] = b'.';
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}
