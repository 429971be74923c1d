//! Reads dates, timestamps and intervals.

use std::ops::RangeInclusive;

use basalt_types::Interval;

use crate::calendar::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Part, add_intervals, checked_date,
    checked_timestamp, multiply_interval, scale_interval,
};

/// Year, month and day, separated by `-`, `/`, `\` or a space. A time of day may follow, and is ignored.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i32> {
    match text.try_into().ok().and_then(iso_date) {
        Some(days) => Some(days),
        None => parse_moment(text).map(|moment| moment.days),
    }
}

/// A date, then perhaps `T` or a space, a time and an offset from UTC. With an offset, the result is in UTC.
pub fn parse_timestamp(text: &[u8]) -> Option<i64> {
    let moment = parse_moment(text)?;
    checked_timestamp(moment.days.into(), moment.time - moment.offset.unwrap_or(0))
}

/// Amounts with units, as in `1 year 2.5 days`, then perhaps `hours:minutes:seconds` and `ago`.
pub fn parse_interval(text: &[u8]) -> Option<Interval> {
    let mut reader = Reader(text.trim_ascii());
    reader.take(b'@');
    reader.skip_spaces();
    let mut total = reader.interval_term(true)?;
    loop {
        reader.skip_spaces();
        if reader.0.is_empty() {
            return Some(total);
        }
        if reader.0.eq_ignore_ascii_case(b"ago") {
            return multiply_interval(total, -1);
        }
        total = add_intervals(total, reader.interval_term(false)?)?;
    }
}

/// `YYYY-MM-DD`, which nearly all dates are.
#[inline(always)]
fn iso_date(text: &[u8; 10]) -> Option<i32> {
    let digits = [0, 1, 2, 3, 5, 6, 8, 9].map(|index| text[index].wrapping_sub(b'0'));
    if text[4] != b'-' || text[7] != b'-' || digits.iter().any(|&digit| digit > 9) {
        return None;
    }
    let pair = |index: usize| i64::from(digits[index] * 10 + digits[index + 1]);
    checked_date(pair(0) * 100 + pair(2), pair(4), pair(6))
}

pub(super) struct Moment {
    pub days: i32,
    /// Microseconds since midnight, as written.
    pub time: i64,
    /// Microseconds ahead of UTC, if that is written.
    pub offset: Option<i64>,
}

pub(super) fn parse_moment(text: &[u8]) -> Option<Moment> {
    let mut reader = Reader(text.trim_ascii());
    let days = reader.date()?;
    if reader.0.is_empty() {
        return Some(Moment { days, time: 0, offset: None });
    }
    (reader.take(b'T') || reader.take(b' ')).then_some(())?;
    reader.skip_spaces();
    let time = reader.time_of_day()?;
    let offset = if reader.0.is_empty() { None } else { Some(reader.utc_offset()?) };
    reader.0.is_empty().then_some(Moment { days, time, offset })
}

/// The text that is still to be read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    pub fn take_word(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn take_while(&mut self, longest: usize, wanted: fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take(longest).take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    #[inline]
    pub fn number(&mut self, lengths: RangeInclusive<usize>) -> Option<i64> {
        let digits = self.take_while(*lengths.end(), u8::is_ascii_digit);
        lengths.contains(&digits.len()).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
    }

    /// A point and digits, if they come next, in millionths. Further digits are dropped.
    fn fraction(&mut self) -> i64 {
        if !self.take(b'.') {
            return 0;
        }
        let digits = self.take_while(usize::MAX, u8::is_ascii_digit);
        (0..6).fold(0, |sum, index| sum * 10 + digits.get(index).map_or(0, |digit| i64::from(digit - b'0')))
    }

    fn date(&mut self) -> Option<i32> {
        let negative = self.take(b'-');
        let Some(year) = self.number(2..=7) else { return (!negative && self.take_word("epoch")).then_some(0) };
        let separator = *self.0.first().filter(|byte| b"-/\\ ".contains(byte))?;
        let mut field = || self.take(separator).then(|| self.number(1..=2))?;
        let (month, day) = (field()?, field()?);
        let year = match (negative, self.take_word(" (BC)")) {
            (false, false) => year,
            (true, false) => -year,
            (false, true) if year > 0 => 1 - year,
            _ => return None,
        };
        checked_date(year, month, day)
    }

    pub fn time_of_day(&mut self) -> Option<i64> {
        Some(self.number(1..=2)? * MICROS_PER_HOUR + self.minutes_and_seconds()?).filter(|time| *time <= MICROS_PER_DAY)
    }

    /// `:MM`, `:MM:SS` or `:MM:SS.ffffff`, in microseconds.
    fn minutes_and_seconds(&mut self) -> Option<i64> {
        let minutes = self.take(b':').then(|| self.number(1..=2))??;
        let (seconds, micros) = if self.take(b':') { (self.number(1..=2)?, self.fraction()) } else { (0, 0) };
        (minutes < 60 && seconds < 60).then_some(minutes * MICROS_PER_MINUTE + seconds * MICROS_PER_SECOND + micros)
    }

    /// Nothing, `Z`, `UTC`, `+HH`, `+HHMM` or `+HH:MM`, in microseconds.
    pub fn utc_offset(&mut self) -> Option<i64> {
        self.skip_spaces();
        if self.0.is_empty() || self.take_word("Z") || self.take_word("UTC") {
            return Some(0);
        }
        let sign = if self.take(b'-') { -1 } else { self.take(b'+').then_some(1)? };
        let hours = self.number(2..=2)?;
        let minutes =
            if self.take(b':') || self.0.first().is_some_and(u8::is_ascii_digit) { self.number(2..=2)? } else { 0 };
        (hours < 24 && minutes < 60).then_some(sign * (hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE))
    }

    /// An amount and its unit, or a time. A number that is all of the text counts seconds.
    fn interval_term(&mut self, is_first: bool) -> Option<Interval> {
        let sign = if self.take(b'-') { -1 } else { 1 };
        let amount = self.number(1..=18)?;
        if self.0.starts_with(b":") {
            let micros = amount.checked_mul(MICROS_PER_HOUR)?.checked_add(self.minutes_and_seconds()?)?;
            return Some(Interval { months: 0, days: 0, micros: sign * micros });
        }
        let millionths = self.fraction();
        self.skip_spaces();
        let part = match self.take_while(usize::MAX, u8::is_ascii_alphabetic) {
            [] if is_first && self.0.is_empty() => Part::Second,
            name => Part::find(name)?,
        };
        let unit = part.length()?;
        let fraction = millionths as f64 / 1e6;
        let rest = match unit.months {
            // A fraction of a year or more is rounded to months.
            12.. => Interval { months: (f64::from(unit.months) * fraction).round() as i32, days: 0, micros: 0 },
            1.. => Interval { micros: 0, ..scale_interval(unit, fraction)? },
            _ => scale_interval(unit, fraction)?,
        };
        multiply_interval(add_intervals(multiply_interval(unit, amount)?, rest)?, sign)
    }
}
