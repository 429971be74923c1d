//! Writes JSON in the one spelling that DuckDB gives its results.

use super::{Tokens, unquoted};
use crate::kernels::bytes::append;
use crate::text;

/// The most that [`write_string`] appends.
pub fn string_bound(text: &[u8]) -> u64 {
    2 + text.iter().map(|&byte| if matches!(byte, ..b' ' | b'"' | b'\\') { 6 } else { 1 }).sum::<u64>()
}

pub fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.extend_from_slice(&text[..at]);
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&escaped| escaped == text[at]) {
            Some(place) => out.extend_from_slice(&[b'\\', b"\"\\bfnrt"[place]]),
            None => out.extend_from_slice(format!("\\u{:04X}", text[at]).as_bytes()),
        }
        text = &text[at + 1..];
    }
    append(out, text);
    out.push(b'"');
}

/// JSON has no number for NaN and the infinities, so they become strings, which cast back to them.
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    let text = match value.abs() {
        magnitude if magnitude.is_nan() => "\"NaN\"".to_owned(),
        f64::INFINITY => format!("\"{}Infinity\"", if value < 0.0 { "-" } else { "" }),
        0.0 | 1e-6..1e21 => format!("{value}{}", if value.fract() == 0.0 { ".0" } else { "" }),
        _ => format!("{value:e}"),
    };
    out.extend_from_slice(text.as_bytes());
}

/// The most that [`write_minified`] appends: `1e20` takes 23 bytes.
pub fn minified_bound(json: &[u8]) -> u64 {
    json.len() as u64 + 20 * memchr::memchr2_iter(b'e', b'E', json).count() as u64
}

/// Without spaces, with only the escapes that are needed, and with the fewest digits for a fraction.
pub fn write_minified(out: &mut Vec<u8>, json: &[u8]) {
    for token in Tokens(json) {
        let has_fraction = || token.iter().any(|byte| b".eE".contains(byte));
        match token[0] {
            b'"' if token.contains(&b'\\')
                && let std::borrow::Cow::Owned(text) = unquoted(token) =>
            {
                write_string(out, &text)
            }
            b'-' | b'0'..=b'9'
                if has_fraction()
                    && let Some(value) = text::parse_double(token).filter(|value| value.is_finite()) =>
            {
                write_double(out, value)
            }
            _ => out.extend_from_slice(token),
        }
    }
}
