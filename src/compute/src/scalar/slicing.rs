//! Functions that give a part of a text. Positions count characters, from 1.

use basalt_types::{Result, Vector};

use super::function::scalar;
use super::overloads::takes;
use super::rows::Row;
use super::{Call, ScalarFunction};
use crate::kernels::bytes::word_at;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[scalar(
    "substring(text, start[, length])",
    takes!(Varchar, BigInt => Varchar; Varchar, BigInt, BigInt => Varchar),
    substring,
)
.or(&["substr", "mid"])
.about("The characters from `start`, which counts from the end if negative.", "substring('basalt', 3, 3)")];

pub(super) fn count_characters(text: &[u8]) -> i64 {
    text.iter().map(|&byte| u32::from(byte as i8 >= -0x40)).sum::<u32>().into()
}

/// Splits after `count` characters, or as many as there are.
pub(super) fn split_characters(text: &str, count: i64) -> (&str, &str) {
    let count = count.clamp(0, text.len() as i64) as usize;
    if text.as_bytes()[..count].is_ascii() {
        return text.split_at(count);
    }
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(start, _)| start))
}

fn substring_of(row: Row<'_>) -> &str {
    let (text, start) = (row.text(0), row.integer(1));
    let start = if start >= 0 { start - 1 } else { start + count_characters(text.as_bytes()) };
    let end = if row.has(2) { start.saturating_add(row.integer(2)) } else { i64::MAX };
    split_characters(split_characters(text, start.max(end)).0, start.min(end)).1
}

fn substring(call: &Call) -> Result<Vector> {
    if let Some(row) = call.constants_from(1).filter(|row| row.has(2))
        && let (start @ 1..=8, length @ 1..=8) = (row.integer(1), row.integer(2))
        && let Some(result) = leading_ascii(call, start as usize - 1, (start + length) as usize - 1)
    {
        return result;
    }
    call.slices(&mut |row| Ok(substring_of(row)))
}

/// The bytes from `start` to `end` of each row, if the first `end` are at most 16 and all ASCII.
#[inline(never)]
fn leading_ascii(call: &Call, start: usize, end: usize) -> Option<Result<Vector>> {
    let texts = call.arguments[0].texts();
    let bytes = texts.strings().padded_bytes();
    let (mut first, mut second) = (0, 0);
    let spans = Vec::from_iter(texts.spans().map(|span| {
        first |= word_at(bytes, span.start);
        second |= word_at(bytes, span.start + 8);
        (span.start + start).min(span.end)..(span.start + end).min(span.end)
    }));
    [first.to_le_bytes(), second.to_le_bytes()].as_flattened()[..end].is_ascii().then(|| call.copy_spans(&spans))
}
