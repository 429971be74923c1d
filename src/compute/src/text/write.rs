//! Appends values to a buffer as text.

use std::fmt::LowerExp;
use std::io::Write;

use basalt_types::{DataType, Interval, Value};

use crate::calendar::{Civil, MICROS_PER_SECOND, civil_from_days, split_timestamp};
use crate::kernels::bytes::append;

/// The text that CAST gives for a value, or `NULL`.
pub fn display(value: &Value, data_type: &DataType) -> String {
    let mut text = Vec::new();
    write_value(&mut text, value, data_type);
    String::from_utf8(text).expect("values are written as UTF-8")
}

pub fn write_value(out: &mut Vec<u8>, value: &Value, data_type: &DataType) {
    match value {
        Value::Null => out.extend_from_slice(b"NULL"),
        Value::Boolean(value) => write_boolean(out, *value),
        Value::Integer(value) => write_integer(out, *value),
        Value::Double(value) if *data_type == DataType::Float => write_float(out, *value as f32),
        Value::Double(value) => write_double(out, *value),
        Value::Decimal { unscaled, scale } => {
            let has_whole_digits = !matches!(data_type, DataType::Decimal { precision, .. } if precision == scale);
            write_scaled(out, *unscaled, *scale, has_whole_digits);
        }
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Blob(bytes) => write_blob(out, bytes),
        Value::Date(days) => write_date(out, *days),
        Value::Timestamp(micros) => write_timestamp(out, *micros),
        Value::Interval(interval) => write_interval(out, *interval),
        Value::TimestampTz(micros) => super::write_instant(out, *micros, 0),
        Value::TimestampNs(nanos) => super::write_timestamp_ns(out, *nanos),
        Value::Time(micros) => write_time(out, *micros as u64),
        Value::Uuid(bits) => super::write_uuid(out, *bits),
        Value::List(_) | Value::Struct(_) => {
            let text = crate::cast::cast_value(value, data_type, &DataType::Varchar).unwrap_or(Value::Null);
            write_value(out, &text, &DataType::Varchar);
        }
    }
}

pub fn write_boolean(out: &mut Vec<u8>, value: bool) {
    out.extend_from_slice(if value { b"true" } else { b"false" });
}

pub fn write_integer(out: &mut Vec<u8>, value: i128) {
    write_decimal(out, value, 0);
}

#[inline]
pub fn write_narrow_integer(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    write_digits(out, value.unsigned_abs(), 1);
}

pub fn write_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    write_scaled(out, unscaled, scale, true);
}

fn write_scaled(out: &mut Vec<u8>, unscaled: i128, scale: u8, zero_before_point: bool) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let width = usize::from(scale) + usize::from(zero_before_point);
    match u64::try_from(unscaled.unsigned_abs()) {
        Ok(magnitude) => write_padded(out, magnitude, width),
        Err(_) => {
            const LOW_DIGITS: usize = 19;
            const SPLIT: u128 = 10u128.pow(LOW_DIGITS as u32);
            write_padded(out, (unscaled.unsigned_abs() / SPLIT) as u64, width.saturating_sub(LOW_DIGITS));
            write_padded(out, (unscaled.unsigned_abs() % SPLIT) as u64, LOW_DIGITS);
        }
    }
    if scale > 0 {
        out.insert(out.len() - usize::from(scale), b'.');
    }
}

/// Writes at least `width` digits.
#[inline]
pub(super) fn write_padded(out: &mut Vec<u8>, value: u64, width: usize) {
    match (value, width) {
        (..100, 2) => out.extend_from_slice(&digit_pair(value as u8)),
        _ => write_digits(out, value, width),
    }
}

fn digit_pair(value: u8) -> [u8; 2] {
    [b'0' + value / 10, b'0' + value % 10]
}

/// Eight digits at a time are split in the lanes of one word, first into fours, then pairs, then digits.
fn write_digits(out: &mut Vec<u8>, value: u64, width: usize) {
    const EIGHT_DIGITS: u64 = 100_000_000;
    let (low, width) = if value >= EIGHT_DIGITS || width > 8 {
        write_digits(out, value / EIGHT_DIGITS, width.saturating_sub(8));
        (value % EIGHT_DIGITS, 8)
    } else {
        (value, width)
    };
    let high_four = (low * 109_951_163) >> 40;
    let fours = high_four | (low - high_four * 10_000) << 32;
    let high_pairs = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = high_pairs | (fours - high_pairs * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (pairs - tens * 10) << 8;
    let skipped = (digits.trailing_zeros() / 8).min(8 - width as u32);
    let end = out.len() + 8 - skipped as usize;
    out.extend_from_slice(&(digits | 0x3030_3030_3030_3030).unbounded_shr(8 * skipped).to_le_bytes());
    out.truncate(end);
}

/// The fewest digits that read back as the same number.
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    // Where no exponent is written, which is nearly always, a faster library spells numbers as we do.
    if (1e-4..1e16).contains(&value.abs()) {
        return append(out, zmij::Buffer::new().format_finite(value).as_bytes());
    }
    write_shortest(out, value, &value);
}

pub fn write_float(out: &mut Vec<u8>, value: f32) {
    write_shortest(out, value.into(), &value);
}

fn write_shortest(out: &mut Vec<u8>, value: f64, shortest: &dyn LowerExp) {
    if value.is_nan() {
        return out.extend_from_slice(b"nan");
    }
    let start = out.len() + usize::from(value.is_sign_negative());
    write!(out, "{shortest:e}").expect("a vector takes any write");
    // Infinity has no exponent, and is spelled as we want it.
    let Some(marker) = out[start..].iter().position(|&byte| byte == b'e') else { return };
    let exponent = super::parse_integer(&out[start + marker + 1..]).unwrap_or(0) as isize;
    out.truncate(start + marker);
    if !(-4..16).contains(&exponent) {
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        return write_padded(out, exponent.unsigned_abs() as u64, 2);
    }
    if marker > 1 {
        out.remove(start + 1);
    }
    (exponent..0).for_each(|_| out.insert(start, b'0'));
    let point = start + exponent.max(0) as usize + 1;
    out.resize(out.len().max(point + 1), b'0');
    out.insert(point, b'.');
}

pub fn write_date(out: &mut Vec<u8>, days: i32) {
    let Civil { year, month, day } = civil_from_days(days.into());
    write_padded(out, if year > 0 { year } else { 1 - year } as u64, 4);
    for field in [month, day] {
        out.push(b'-');
        write_padded(out, field as u64, 2);
    }
    if year <= 0 {
        out.extend_from_slice(b" (BC)");
    }
}

pub fn write_timestamp(out: &mut Vec<u8>, micros: i64) {
    let (days, time) = split_timestamp(micros);
    write_date(out, days as i32);
    out.push(b' ');
    write_time(out, time as u64);
}

fn write_time(out: &mut Vec<u8>, micros: u64) {
    let (seconds, fraction) = (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64);
    write_padded(out, seconds / 3600, 2);
    for field in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        write_padded(out, field, 2);
    }
    if fraction > 0 {
        out.push(b'.');
        write_padded(out, fraction, 6);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub fn write_interval(out: &mut Vec<u8>, interval: Interval) {
    let start = out.len();
    for (amount, unit) in [(interval.months / 12, " year"), (interval.months % 12, " month"), (interval.days, " day")] {
        if amount != 0 {
            write_integer(out, amount.into());
            out.extend_from_slice(unit.as_bytes());
            out.extend_from_slice(if amount.unsigned_abs() == 1 { b" " } else { b"s " });
        }
    }
    if interval.micros == 0 && out.len() > start {
        out.pop();
        return;
    }
    if interval.micros < 0 {
        out.push(b'-');
    }
    write_time(out, interval.micros.unsigned_abs());
}

/// Printable ASCII stands for itself; quotes, backslashes and all other bytes become `\xFF`.
pub fn write_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    let hex = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\\'\"".contains(&byte) => out.push(byte),
            _ => out.extend_from_slice(&[b'\\', b'x', hex(byte >> 4), hex(byte & 15)]),
        }
    }
}
