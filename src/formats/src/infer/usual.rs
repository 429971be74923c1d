//! The usual spellings of numbers, dates and timestamps. Each reads as an integer and a shape, from which the very same
//! text can be written again: `12.50` is 1250 with the shape 2. Any other spelling is refused.

use std::ops::Range;

use basalt_compute::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, checked_date, split_timestamp};
use basalt_compute::kernels::bytes::word_at;
use basalt_compute::text::{write_date, write_decimal};
use basalt_types::power_of_ten;

/// The bits of a number's shape.
pub const SCALE: u8 = 31;
pub const HAS_COMMA: u8 = 32;
/// The bits of a timestamp's shape.
const FRACTION_DIGITS: u8 = 7;
const HAS_T: u8 = 8;
const HAS_Z: u8 = 16;
/// All shapes are below this.
pub const SHAPES: usize = 64;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = EACH_BYTE * b'0' as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `-12.50` or `-12,50`
    Number,
    /// `2024-01-31`
    Date,
    /// `2024-01-31 09:30:00`, perhaps with `T`, a fraction and `Z`.
    Timestamp,
}

impl Kind {
    /// `text` must go on for eight bytes after the span.
    #[inline(always)]
    pub fn read(self, text: &[u8], span: Range<usize>) -> Option<(i64, u8)> {
        match self {
            Self::Number => read_number(text, span),
            Self::Date => Some((read_date(&text[span])?, 0)),
            Self::Timestamp => read_timestamp(&text[span]),
        }
    }

    pub fn spell(self, value: i64, shape: u8, out: &mut Vec<u8>) {
        match self {
            Self::Number => {
                write_decimal(out, value.into(), shape & SCALE);
                if shape & HAS_COMMA != 0 {
                    let mark = out.len() - usize::from(shape & SCALE) - 1;
                    out[mark] = b',';
                }
            }
            Self::Date => write_date(out, value as i32),
            Self::Timestamp => spell_timestamp(value, shape, out),
        }
    }
}

#[inline(always)]
fn read_number(text: &[u8], span: Range<usize>) -> Option<(i64, u8)> {
    let is_negative = text[span.start] == b'-';
    let start = span.start + usize::from(is_negative);
    let len = span.end.wrapping_sub(start);
    let word = word_at(text, start);
    let (magnitude, shape) = match len {
        1..=8 => read_word(word, len)?,
        9..=19 => read_words(text, start, len).or_else(|| read_digits(&text[start..span.end]))?,
        20..=32 => read_digits(&text[start..span.end])?,
        _ => return None,
    };
    let whole_digits = len - usize::from(shape & SCALE) - usize::from(shape > 0);
    let has_leading_zero = (word as u8 == b'0') & (whole_digits > 1);
    if (whole_digits == 0) | has_leading_zero | (is_negative & (magnitude == 0)) {
        return None;
    }
    Some((if is_negative { -magnitude } else { magnitude }, shape))
}

/// Reads the first `len` bytes of a word all at once: digits, and perhaps a decimal mark before the last of them.
#[inline(always)]
fn read_word(word: u64, len: usize) -> Option<(i64, u8)> {
    // One digit per byte, the last one highest, after leading zeros.
    let mut digits = (word ^ ZEROS) << (64 - 8 * len);
    let others = other_than_digits(digits);
    let mut shape = 0;
    if others != 0 {
        let at = others.trailing_zeros() & 56;
        let mark = (digits >> at) as u8 ^ b'0';
        if others & (others - 1) != 0 || !matches!(mark, b'.' | b',') || at == 56 {
            return None;
        }
        let before_point = (1 << at) - 1;
        digits = (digits & before_point) << 8 | digits & !before_point << 8;
        shape = number_shape(7 - at as u8 / 8, mark);
    }
    Some((join_digits(digits) as i64, shape))
}

/// Like [`read_word`] for up to 19 bytes, if any mark is among the first seven.
#[inline(always)]
fn read_words(text: &[u8], start: usize, len: usize) -> Option<(i64, u8)> {
    let (first, shape) = read_word(word_at(text, start), 8)?;
    let (middle, last) = ((len - 8).min(8), len.saturating_sub(16));
    let digits = |at: usize, count: usize| (word_at(text, start + at) ^ ZEROS).unbounded_shl(64 - 8 * count as u32);
    let (middle_digits, last_digits) = (digits(8, middle), digits(8 + middle, last));
    if other_than_digits(middle_digits) | other_than_digits(last_digits) != 0 {
        return None;
    }
    let value = first as u64 * power_of_ten(middle as u8) as u64 + join_digits(middle_digits);
    let value = value * power_of_ten(last as u8) as u64 + join_digits(last_digits);
    Some((value.try_into().ok()?, if shape == 0 { 0 } else { shape + len as u8 - 8 }))
}

/// Turns eight digits, one in each byte, into their number.
#[inline(always)]
fn join_digits(digits: u64) -> u64 {
    let pairs = join_pairs(digits);
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff) * 10_000 + (fours >> 32)
}

#[inline(always)]
fn number_shape(scale: u8, mark: u8) -> u8 {
    scale | if mark == b',' { HAS_COMMA } else { 0 }
}

/// The top bit of each byte that is above 9.
#[inline(always)]
fn other_than_digits(digits: u64) -> u64 {
    (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80)
}

/// Turns eight digits, one in each byte, into four numbers below 100.
#[inline(always)]
fn join_pairs(digits: u64) -> u64 {
    (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff
}

fn read_digits(text: &[u8]) -> Option<(i64, u8)> {
    let (mut value, mut shape) = (0u64, 0);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' if value <= i64::MAX as u64 / 10 => value = value * 10 + u64::from(byte - b'0'),
            b'.' | b',' if shape == 0 && index + 1 < text.len() => {
                shape = number_shape((text.len() - index - 1) as u8, byte)
            }
            _ => return None,
        }
    }
    Some((value.try_into().ok()?, shape))
}

#[inline(always)]
fn read_date(text: &[u8]) -> Option<i64> {
    let &[b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let (start, end) = (word_at(text, 0), word_at(text, 2));
    let digits = (start & 0xffff_ffff | (start >> 8) & 0xffff << 32 | end & 0xffff << 48) ^ ZEROS;
    if other_than_digits(digits) != 0 {
        return None;
    }
    let pairs = join_pairs(digits);
    let pair = |index: u32| i64::from((pairs >> (16 * index)) as u8);
    Some(checked_date(pair(0) * 100 + pair(1), pair(2), pair(3))?.into())
}

/// The seconds in `09:30:00`.
#[inline(always)]
fn read_clock(text: [u8; 8]) -> Option<i64> {
    const COLONS: u64 = 0xff << 16 | 0xff << 40;
    let digits = u64::from_le_bytes(text) ^ u64::from_le_bytes(*b"00:00:00");
    let [hours, _, _, minutes, _, _, seconds, _] = digits.wrapping_mul(10).wrapping_add(digits >> 8).to_le_bytes();
    let is_valid = (other_than_digits(digits) | digits & COLONS == 0) & (hours < 24) & (minutes < 60) & (seconds < 60);
    is_valid.then(|| i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds))
}

#[inline(always)]
fn read_timestamp(text: &[u8]) -> Option<(i64, u8)> {
    let (date, rest) = text.split_at_checked(10)?;
    let (&separator @ (b' ' | b'T'), rest) = rest.split_first()? else { return None };
    let (clock, rest) = rest.split_first_chunk()?;
    let seconds = read_clock(*clock)?;
    let digit = |byte: u8| byte.is_ascii_digit().then(|| i64::from(byte - b'0'));
    let (rest, zone) = rest.strip_suffix(b"Z").map_or((rest, 0), |rest| (rest, HAS_Z));
    let fraction = match rest {
        [] => rest,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => digits,
        _ => return None,
    };
    let units = fraction.iter().try_fold(0, |sum, &byte| Some(sum * 10 + digit(byte)?))?;
    let micros = seconds * MICROS_PER_SECOND + units * power_of_ten(6 - fraction.len() as u8) as i64;
    let shape = fraction.len() as u8 | zone | if separator == b'T' { HAS_T } else { 0 };
    Some((read_date(date)? * MICROS_PER_DAY + micros, shape))
}

fn spell_timestamp(value: i64, shape: u8, out: &mut Vec<u8>) {
    let (days, micros) = split_timestamp(value);
    write_date(out, days as i32);
    let seconds = micros / MICROS_PER_SECOND;
    let separator = if shape & HAS_T != 0 { b'T' } else { b' ' };
    for (before, field) in [(separator, seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.extend_from_slice(&[before, b'0' + field as u8 / 10, b'0' + field as u8 % 10]);
    }
    if shape & FRACTION_DIGITS != 0 {
        out.push(b'.');
        let digit = |place: u8| b'0' + (micros / power_of_ten(5 - place) as i64 % 10) as u8;
        out.extend((0..shape & FRACTION_DIGITS).map(digit));
    }
    if shape & HAS_Z != 0 {
        out.push(b'Z');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_by_words_agrees_with_reading_by_bytes() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let len = random.usize(9..=19);
            let mut text = Vec::from_iter((0..len + 8).map(|_| random.u8(b'0'..=b'9')));
            (0..random.u8(..3)).for_each(|_| text[random.usize(..len)] = b"..,-e"[random.usize(..5)]);
            if let Some(read) = read_words(&text, 0, len) {
                assert_eq!(Some(read), read_digits(&text[..len]), "{}", text.escape_ascii());
                answered += 1;
            }
        }
        assert!(answered > 15_000);
    }
}
