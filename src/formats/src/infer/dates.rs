//! Dates as people write them: `2024/1/31`, `31.01.2024`, `1/31/2024 2:30 PM`, `31-Jan-2024`, `January 31, 2024`.

use basalt_compute::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, checked_date};
use basalt_compute::text::{parse_time, parse_timestamp};

use super::numbers::split_digits;

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const LONGEST_MOMENT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub micros: i64,
    /// What follows the microseconds.
    pub nanos: i64,
    pub has_time: bool,
}

impl Moment {
    pub fn in_nanos(self) -> Option<i64> {
        self.micros.checked_mul(1000)?.checked_add(self.nanos)
    }
}

#[derive(Clone, Copy)]
enum Token {
    Year(i64),
    /// One or two digits.
    Short(i64),
    Month(i64),
}

/// A year has four digits. Digits below the nanosecond would be lost, and are refused unless they are zeros.
pub fn read_moment(text: &[u8], order: DateOrder) -> Option<Moment> {
    use Token::*;
    (text.len() <= LONGEST_MOMENT).then_some(())?;
    let (first, rest) = token(text)?;
    let (separator, rest) = split_separator(rest)?;
    let (second, rest) = token(rest)?;
    let (second_separator, rest) = split_separator(rest)?;
    let (third, rest) = token(rest)?;
    let is_regular = separator == second_separator && separator != b' ';
    let (year, month, day) = match (first, second, third) {
        (Year(year), Short(month), Short(day)) if is_regular => (year, month, day),
        // Nobody puts the month first with dots.
        (Short(day), Short(month), Year(year)) if is_regular && (order == DateOrder::DayFirst || separator == b'.') => {
            (year, month, day)
        }
        (Short(month), Short(day), Year(year)) if is_regular => (year, month, day),
        (Short(day), Month(month), Year(year))
        | (Month(month), Short(day), Year(year))
        | (Year(year), Month(month), Short(day)) => (year, month, day),
        _ => return None,
    };
    let midnight = i64::from(checked_date(year, month, day)?) * MICROS_PER_DAY;
    match rest {
        [] => Some(Moment { micros: midnight, nanos: 0, has_time: false }),
        [b'T' | b' ', time @ ..] | [b',', b' ', time @ ..] => Some(Moment {
            micros: midnight + read_time(time.trim_ascii_start())?,
            nanos: read_nanos(time)?,
            has_time: true,
        }),
        _ => None,
    }
}

fn token(text: &[u8]) -> Option<(Token, &[u8])> {
    let (digits, rest) = split_digits(text);
    let number = || digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    match digits.len() {
        0 => {
            let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
            let starts_with_word =
                |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
            let month = MONTHS.iter().position(starts_with_word).filter(|_| word.len() >= 3)?;
            Some((Token::Month(month as i64 + 1), rest))
        }
        1 | 2 => Some((Token::Short(number()), rest)),
        4 if digits != b"0000" => Some((Token::Year(number()), rest)),
        _ => None,
    }
}

fn split_separator(text: &[u8]) -> Option<(u8, &[u8])> {
    match text {
        [separator @ (b'.' | b','), b' ', rest @ ..] | [separator @ (b'-' | b'/' | b'.' | b' '), rest @ ..] => {
            Some((*separator, rest))
        }
        _ => None,
    }
}

fn read_nanos(time: &[u8]) -> Option<i64> {
    let fraction =
        time.iter().position(|&byte| byte == b'.').map_or(&[][..], |point| split_digits(&time[point + 1..]).0);
    let nanos = (6..9).fold(0, |sum, place| sum * 10 + fraction.get(place).map_or(0, |digit| i64::from(digit - b'0')));
    fraction.iter().skip(9).all(|&digit| digit == b'0').then_some(nanos)
}

/// Only as TIME is written, since `1:30` is as likely a score or a duration.
pub fn is_time_of_day(text: &[u8]) -> bool {
    let [b'0'..=b'2', _, b':', _, _, b':', _, _, fraction @ ..] = text else { return false };
    let is_fraction = |digits: &[u8]| (1..=6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    (fraction.is_empty() || fraction.strip_prefix(b".").is_some_and(is_fraction))
        && text[7].is_ascii_digit()
        && parse_time(text).is_some()
}

/// Microseconds since midnight in UTC.
fn read_time(text: &[u8]) -> Option<i64> {
    let (clock, suffix) = text.split_at(text.len().checked_sub(2)?);
    let is_afternoon = [b"am", b"pm"].iter().position(|half| suffix.eq_ignore_ascii_case(*half));
    let clock = if is_afternoon.is_some() { clock.strip_suffix("\u{202f}".as_bytes()).unwrap_or(clock) } else { text };
    let micros = parse_timestamp(&[b"1970-01-01 ", clock].concat()).filter(|_| clock.contains(&b':'))?;
    let Some(is_afternoon) = is_afternoon else { return Some(micros) };
    let half_day = 12 * MICROS_PER_HOUR;
    (MICROS_PER_HOUR..half_day + MICROS_PER_HOUR)
        .contains(&micros)
        .then_some(micros % half_day + is_afternoon as i64 * half_day)
}
