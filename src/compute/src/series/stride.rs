//! Lengths of time written as a count and a letter, such as `15m`.

use basalt_types::{DataType, Result, bail, error};

use crate::text::{excerpt, parse_utc_offset};

const MOST_COUNT: i64 = 1 << 56;
const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(super) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Nanos(i128),
    Days(i64),
    Weeks(i64),
    Months(i64),
}

impl Stride {
    pub fn parse(text: &str) -> Result<Self> {
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let count = if digits.is_empty() { Ok(1) } else { digits.parse::<i64>() };
        let fault = match (count, unit) {
            (Err(_) | Ok(MOST_COUNT..), _) => "the count is too large",
            (_, "") => "expected interval qualifier",
            _ if unit.starts_with('.') => "expected a whole number",
            _ if unit.chars().count() > 1 => "expected single letter qualifier",
            (Ok(0), _) => "zero is not a valid interval value",
            (Ok(count), _) => match Self::of(count, unit) {
                Some(stride) => return Ok(stride),
                None => "unsupported interval qualifier",
            },
        };
        bail!(
            InvalidArgument,
            "{fault} in '{}'. Write a count and a unit, as in 15m. The units are n (nanoseconds), U (microseconds), \
             T (milliseconds), s, m, h, d, w, M (months) and y",
            excerpt(text)
        )
    }

    fn of(count: i64, unit: &str) -> Option<Self> {
        let nanos = |unit: i128| Self::Nanos(unit * i128::from(count));
        Some(match unit {
            "n" => nanos(1),
            "U" => nanos(1_000),
            "T" => nanos(1_000_000),
            "s" => nanos(NANOS_PER_SECOND),
            "m" => nanos(60 * NANOS_PER_SECOND),
            "h" => nanos(3_600 * NANOS_PER_SECOND),
            "d" => Self::Days(count),
            "w" => Self::Weeks(count),
            "M" => Self::Months(count),
            "y" => Self::Months(12 * count),
            _ => return None,
        })
    }

    /// `None` for months, which differ in length.
    pub(super) fn nanos(self) -> Option<i128> {
        match self {
            Self::Nanos(nanos) => Some(nanos),
            Self::Days(days) => Some(i128::from(days) * NANOS_PER_DAY),
            Self::Weeks(weeks) => Some(i128::from(weeks) * 7 * NANOS_PER_DAY),
            Self::Months(_) => None,
        }
    }

    /// Its length in the units that values of a time type count, rounded down.
    pub fn ticks(self, time_type: &DataType) -> Option<i64> {
        Some((self.nanos()? / nanos_per_tick(time_type)).min(i64::MAX.into()) as i64)
    }
}

pub(super) fn nanos_per_tick(time_type: &DataType) -> i128 {
    match time_type {
        DataType::Date => NANOS_PER_DAY,
        DataType::TimestampNs => 1,
        _ => 1_000,
    }
}

/// `[+-]HH:mm`, in microseconds.
pub fn parse_offset(text: &str) -> Result<i64> {
    let sign = if text.starts_with(['+', '-']) { "" } else { "+" };
    parse_utc_offset(format!("{sign}{text}").as_bytes())
        .ok_or_else(|| error!(InvalidArgument, "invalid offset '{}'. Write it as '00:30' or '-02:00'", excerpt(text)))
}
