//! Times of day, instants with an offset from UTC, and timestamps with nanoseconds.

use super::{write_integer, write_timestamp};
use crate::calendar::MICROS_PER_SECOND;

/// The time on a clock that is `offset` seconds ahead of UTC, and that offset in hours and perhaps minutes.
pub fn write_instant(out: &mut Vec<u8>, micros: i64, offset: i32) {
    write_timestamp(out, micros.saturating_add(i64::from(offset) * MICROS_PER_SECOND));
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
