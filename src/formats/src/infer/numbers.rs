//! Numbers as people write them: `1,234.50`, `1.234,50`, `+7`, `1e-5`.

use basalt_compute::text::{parse_double, parse_integer};

/// What stands before the fraction. The other of the two may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Group thousands under either mark.
const GROUP_MARKS: [&str; 4] = ["'", "\u{2019}", "\u{a0}", "\u{202f}"];
/// The most that any double needs.
const DOUBLE_DIGITS: usize = 17;
/// With a plus before it, an integer this long is a telephone number.
const TELEPHONE_DIGITS: usize = 7;
const LONGEST_NUMBER: usize = 400;

/// What a type needs in order to hold some numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Digits {
    pub whole: u16,
    pub scale: u16,
    /// An exponent, an infinity or NaN.
    pub needs_float: bool,
    pub beyond_bigint: bool,
    pub beyond_double: bool,
    pub is_grouped: bool,
}

impl Digits {
    pub fn join(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            needs_float: self.needs_float | other.needs_float,
            beyond_bigint: self.beyond_bigint | other.beyond_bigint,
            beyond_double: self.beyond_double | other.beyond_double,
            is_grouped: self.is_grouped | other.is_grouped,
        }
    }
}

pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Replaces `out` by the number in SQL's spelling. Codes that only look like numbers, such as `007`, are refused.
pub fn standardize(text: &[u8], mark: DecimalMark, out: &mut Vec<u8>) -> Option<Digits> {
    out.clear();
    let unsigned = match text.strip_prefix(b"-").or_else(|| text.strip_prefix("\u{2212}".as_bytes())) {
        Some(unsigned) => {
            out.push(b'-');
            unsigned
        }
        None => text.strip_prefix(b"+").unwrap_or(text),
    };
    if ["inf", "infinity", "nan"].iter().any(|word| unsigned.eq_ignore_ascii_case(word.as_bytes())) {
        out.extend_from_slice(unsigned);
        return Some(Digits { needs_float: true, ..Digits::default() });
    }
    (text.len() <= LONGEST_NUMBER).then_some(())?;
    let (point, group_mark) = if mark == DecimalMark::Point { (b".", ",") } else { (b",", ".") };
    let sign_bytes = out.len();
    let (rest, group_mark) = copy_whole_part(unsigned, group_mark, out)?;
    let whole = out.len() - sign_bytes;
    let (fraction, exponent) = rest.strip_prefix(point).map_or((&[][..], rest), split_digits);
    let is_code = fraction.is_empty() && (group_mark == Some(" ") || (text[0] == b'+' && whole >= TELEPHONE_DIGITS));
    // `1.` numbers an item in a list.
    if whole + fraction.len() == 0 || is_code || (fraction.is_empty() && rest == point) {
        return None;
    }
    let is_integer = rest.is_empty();
    let beyond_bigint = is_integer && parse_integer(out).is_none_or(|value| i64::try_from(value).is_err());
    let beyond_double = if is_integer && !beyond_bigint {
        parse_integer(out)?.abs() > 1 << f64::MANTISSA_DIGITS
    } else {
        exponent.is_empty() && significant_digits(&out[sign_bytes..], fraction) > DOUBLE_DIGITS
    };
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend_from_slice(fraction);
    }
    out.extend_from_slice(exponent);
    let needs_float = !exponent.is_empty();
    if needs_float {
        let is_zero = || significant_digits(&out[sign_bytes..][..whole], fraction) == 0;
        (matches!(exponent[0], b'e' | b'E') && !exponent.contains(&b'_')).then_some(())?;
        parse_double(out).filter(|value| value.is_finite() && (*value != 0.0 || is_zero()))?;
    }
    let (whole, scale, is_grouped) = (whole as u16, fraction.len() as u16, group_mark.is_some());
    Some(Digits { whole, scale, needs_float, beyond_bigint, beyond_double, is_grouped })
}

/// Copies the digits before the decimal mark. Gives the rest of the text, and the mark that grouped them.
fn copy_whole_part<'a>(
    text: &'a [u8],
    group_mark: &'static str,
    out: &mut Vec<u8>,
) -> Option<(&'a [u8], Option<&'static str>)> {
    let (first, mut rest) = split_digits(text);
    out.extend_from_slice(first);
    let mut marks = [group_mark, " "].into_iter().chain(GROUP_MARKS);
    let Some(mark) = marks.find(|mark| rest.starts_with(mark.as_bytes())) else {
        return (!matches!(first, [b'0', _, ..])).then_some((rest, None));
    };
    (matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3).then_some(())?;
    while let Some(after_mark) = rest.strip_prefix(mark.as_bytes()) {
        let group;
        (group, rest) = split_digits(after_mark);
        (group.len() == 3).then(|| out.extend_from_slice(group))?;
    }
    Some((rest, Some(mark)))
}

/// From the first digit that is not zero to the last.
fn significant_digits(whole: &[u8], fraction: &[u8]) -> usize {
    let digits = || whole.iter().chain(fraction);
    let zeros = digits().take_while(|&&digit| digit == b'0').count()
        + digits().rev().take_while(|&&digit| digit == b'0').count();
    (whole.len() + fraction.len()).saturating_sub(zeros)
}

/// Whether a number in SQL's spelling has nothing but zeros beyond `scale` digits after the point.
pub fn fits_scale(text: &[u8], scale: u8) -> bool {
    let (mantissa, exponent) = match text.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')) {
        Some(at) => (&text[..at], parse_integer(&text[at + 1..]).unwrap_or(0)),
        None => (text, 0),
    };
    let Some(last) = mantissa.iter().rposition(|byte| (b'1'..=b'9').contains(byte)) else { return true };
    let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len());
    let places = last as i128 - point as i128 + i128::from(last < point);
    places.saturating_sub(exponent) <= scale.into()
}
