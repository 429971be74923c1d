//! Reads numbers and booleans. Plain spellings are read in 64 bits; the rest take a general path.

use basalt_types::{MAX_DECIMAL_PRECISION, power_of_ten};

/// Any number of this many digits fits an `i64`.
const SHORT_DIGITS: usize = 18;

pub fn parse_boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text));
    if is_any(["true", "t", "1", "yes", "y"]) {
        return Some(true);
    }
    is_any(["false", "f", "0", "no", "n"]).then_some(false)
}

/// Also reads `0x1F` and `0b11`, and rounds a fraction.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    parse_short(text, 0).map(i128::from).or_else(|| parse_unusual_integer(text))
}

/// The number times `10^scale`, rounded half away from zero. The caller checks it against its precision.
#[inline]
pub fn parse_decimal(text: &[u8], scale: u8) -> Option<i128> {
    parse_short(text, scale).map(i128::from).or_else(|| parse_any_decimal(text, scale))
}

#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().or_else(|| parse_unusual_double(text))
}

/// Reads `-123.45` if the result needs no rounding and has few digits.
#[inline(always)]
fn parse_short(text: &[u8], scale: u8) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut value, mut point) = (0i64, None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value.wrapping_mul(10).wrapping_add((byte - b'0').into()),
            b'.' if point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let (whole, fraction) = point.map_or((digits.len(), 0), |point| (point, digits.len() - point - 1));
    let padding = usize::from(scale).checked_sub(fraction)?;
    if whole == 0 || whole + usize::from(scale) > SHORT_DIGITS {
        return None;
    }
    value *= power_of_ten(padding as u8) as i64;
    Some(if digits.len() < text.len() { -value } else { value })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Splits around the first of some bytes.
fn split_at_any<'a>(text: &'a [u8], separators: &[u8]) -> (&'a [u8], Option<&'a [u8]>) {
    match text.iter().position(|byte| separators.contains(byte)) {
        Some(index) => (&text[..index], Some(&text[index + 1..])),
        None => (text, None),
    }
}

/// Whether every underscore stands between two digits, as in `1_000`.
fn underscores_separate_digits(text: &[u8], radix: u32) -> bool {
    let is_digit = |index: usize| text.get(index).is_some_and(|&byte| char::from(byte).is_digit(radix));
    (0..text.len()).all(|index| text[index] != b'_' || (is_digit(index.wrapping_sub(1)) && is_digit(index + 1)))
}

fn without_underscores(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().copied().filter(|&byte| byte != b'_')
}

fn parse_digits(text: &[u8], radix: u32) -> Option<i128> {
    if text.is_empty() || !underscores_separate_digits(text, radix) {
        return None;
    }
    without_underscores(text).try_fold(0i128, |value, byte| {
        value.checked_mul(radix.into())?.checked_add(char::from(byte).to_digit(radix)?.into())
    })
}

#[cold]
fn parse_unusual_integer(text: &[u8]) -> Option<i128> {
    match text.trim_ascii() {
        [b'0', b'x' | b'X', digits @ ..] => parse_digits(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => parse_digits(digits, 2),
        _ => parse_any_decimal(text, 0),
    }
}

#[inline(never)]
fn parse_any_decimal(text: &[u8], scale: u8) -> Option<i128> {
    let (negative, text) = split_sign(text.trim_ascii());
    let (mantissa, exponent) = split_at_any(text, b"eE");
    let (whole, fraction) = split_at_any(mantissa, b".");
    let fraction = fraction.unwrap_or_default();
    if whole.len() + fraction.len() == 0 || !underscores_separate_digits(mantissa, 10) {
        return None;
    }
    let (shrinks, exponent) = split_sign(exponent.unwrap_or(b"0"));
    let exponent = i64::from(i32::try_from(parse_digits(exponent, 10)?).ok()?);
    // How many more digits belong to the result. The one after them decides the rounding.
    let mut wanted =
        without_underscores(whole).count() as i64 + i64::from(scale) + if shrinks { -exponent } else { exponent };
    let mut magnitude = 0u128;
    for byte in without_underscores(whole).chain(without_underscores(fraction)) {
        let digit = char::from(byte).to_digit(10)?;
        match wanted {
            1.. => magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?,
            0 => magnitude = magnitude.checked_add((digit >= 5).into())?,
            _ => {}
        }
        wanted -= 1;
    }
    if wanted > 0 && magnitude != 0 {
        let zeros = u8::try_from(wanted).ok().filter(|&zeros| zeros <= MAX_DECIMAL_PRECISION)?;
        magnitude = magnitude.checked_mul(power_of_ten(zeros) as u128)?;
    }
    if negative { 0i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cold]
fn parse_unusual_double(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii();
    if !text.contains(&b'_') {
        return fast_float2::parse(text).ok();
    }
    underscores_separate_digits(text, 10).then(|| fast_float2::parse(Vec::from_iter(without_underscores(text))).ok())?
}
