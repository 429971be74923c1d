//! Functions that give a part of a text. Positions count characters, from 1.

use std::ops::Range;

use basalt_types::{Result, Texts, Vector, vector::Picks};
use memchr::memmem;
use wide::u8x16;

use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::rows::Row;
use super::{Call, ScalarFunction};
use crate::kernels::bytes::{bytes_equal, find, word_at};
use Edge::{AfterEnd, AfterStart};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar(
        "substring(text, start[, length])",
        takes!(Varchar, BigInt => Varchar; Varchar, BigInt, BigInt => Varchar),
        substring,
    )
    .or(&["substr", "mid"])
    .about("The characters from `start`, which counts from the end if negative.", "substring('basalt', 3, 3)"),
    scalar("left(text, count)", COUNTED, |call| window(call, |row| left(row.integer(1))))
        .about("The first characters; if `count` is negative, all but the last.", "left('basalt', 3)"),
    scalar("right(text, count)", COUNTED, |call| window(call, |row| right(row.integer(1))))
        .about("The last characters; if `count` is negative, all but the first.", "right('basalt', 4)"),
    scalar("trim(text[, characters])", TRIM, |call| trim(call, true, true))
        .or(&["btrim"])
        .about("Without spaces, or any of the characters, at either end.", "trim('--a-b-', '-')"),
    scalar("ltrim(text[, characters])", TRIM, |call| trim(call, true, false))
        .about("Trims the start.", "ltrim('007', '0')"),
    scalar("rtrim(text[, characters])", TRIM, |call| trim(call, false, true))
        .about("Trims the end.", "rtrim('1.500', '0')"),
    scalar("split_part(text, separator, index)", SEPARATED, split_part).about(
        "One of the separated parts, counted from the end if `index` is negative.",
        "split_part('a/b/c', '/', 2)",
    ),
    scalar("substring_index(text, separator, count)", SEPARATED, |call| {
        call.slices(&mut |row| Ok(substring_index(row)))
    })
    .about("MySQL's first `count` parts, or last if negative.", "substring_index('a/b/c', '/', 2)"),
];

const COUNTED: Resolve = takes!(Varchar, BigInt => Varchar);
const TRIM: Resolve = takes!(Varchar => Varchar; Varchar, Varchar => Varchar);
const SEPARATED: Resolve = takes!(Varchar, Varchar, BigInt => Varchar);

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

/// Whether a quick look shows every row to be ASCII, so that bytes are characters.
pub(super) fn is_all_ascii(texts: &Texts) -> bool {
    const WORTHWHILE_SPREAD: usize = 4;
    let entries = match texts.picks() {
        Picks::Run(run) => run.clone(),
        Picks::Codes(codes) => codes.min() as usize..codes.max() as usize + 1,
    };
    let (bytes, offsets) = (texts.strings().padded_bytes(), texts.strings().offsets());
    entries.len() <= WORTHWHILE_SPREAD * texts.len()
        && bytes[offsets[entries.start] as usize..offsets[entries.end] as usize]
            .iter()
            .fold(0, |bits, byte| bits | byte)
            < 0x80
}

/// A place in a text, as a number of characters.
#[derive(Clone, Copy)]
enum Edge {
    AfterStart(i64),
    AfterEnd(i64),
}

impl Edge {
    #[inline(always)]
    fn within(self, length: i64) -> i64 {
        match self {
            Self::AfterStart(count) => count,
            Self::AfterEnd(count) => length.saturating_add(count),
        }
        .clamp(0, length)
    }
}

fn left(count: i64) -> [Edge; 2] {
    [AfterStart(0), if count < 0 { AfterEnd(count) } else { AfterStart(count) }]
}

fn right(count: i64) -> [Edge; 2] {
    [if count < 0 { AfterStart(count.saturating_neg()) } else { AfterEnd(-count) }, AfterEnd(0)]
}

fn substring_edges(row: Row) -> [Edge; 2] {
    let (edge, start): (fn(i64) -> Edge, _) = match row.integer(1) {
        start @ 0.. => (AfterStart, start - 1),
        start => (AfterEnd, start),
    };
    if !row.has(2) {
        return [edge(start), AfterEnd(0)];
    }
    let end = start.saturating_add(row.integer(2));
    [edge(start.min(end)), edge(start.max(end))]
}

/// The characters between the edges that the other arguments give.
fn window(call: &Call, edges: fn(Row) -> [Edge; 2]) -> Result<Vector> {
    let texts = call.arguments[0].texts();
    let Some([start, end]) = call.constants_from(1).filter(|_| is_all_ascii(texts)).map(edges) else {
        return call.slices(&mut |row| {
            let (text, edges) = (row.text(0), edges(row));
            // Counting reads all of the text, so it is done only to go back from the end.
            let length = if matches!(edges, [AfterEnd(_), _] | [_, AfterEnd(..0)]) {
                count_characters(text.as_bytes())
            } else {
                text.len() as i64
            };
            let [start, end] = edges.map(|edge| edge.within(length));
            Ok(split_characters(split_characters(text, end).0, start).1)
        });
    };
    call.copy_spans(&Vec::from_iter(texts.spans().map(|span| {
        let place = |edge: Edge| span.start + edge.within(span.len() as i64) as usize;
        place(start)..place(end)
    })))
}

fn substring(call: &Call) -> Result<Vector> {
    if let Some(row) = call.constants_from(1).filter(|row| row.has(2))
        && let (start @ 1..=8, length @ 1..=8) = (row.integer(1), row.integer(2))
        && let Some(result) = leading_ascii(call, start as usize - 1, (start + length) as usize - 1)
    {
        return result;
    }
    window(call, substring_edges)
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

/// Unicode's space separators, which leave out tabs and line breaks.
fn is_space(character: char) -> bool {
    character.is_whitespace() && !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}')
}

fn trim(call: &Call, start: bool, end: bool) -> Result<Vector> {
    call.slices(&mut |row| {
        let (mut text, characters) = (row.text(0), row.has(1).then(|| row.text(1)));
        let unwanted = |character| characters.map_or_else(|| is_space(character), |listed| listed.contains(character));
        if start {
            text = text.trim_start_matches(unwanted);
        }
        Ok(if end { text.trim_end_matches(unwanted) } else { text })
    })
}

/// The parts between the occurrences of a separator that is not empty.
pub(super) fn separated<'a>(text: &'a str, separator: &str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = find(text.as_bytes(), separator.as_bytes());
        rest = found.map(|start| &text[start + separator.len()..]);
        Some(&text[..found.unwrap_or(text.len())])
    })
}

fn split_part<'a>(call: &'a Call) -> Result<Vector> {
    let (texts, arguments) = (call.arguments[0].texts(), |row: Row<'a>| (row.bytes(1), row.integer(2)));
    let (padded, constants) = (texts.strings().padded_bytes(), call.constants_from(1).map(arguments));
    call.copy_spans(&Vec::from_iter(texts.spans().enumerate().map(|(row, span)| {
        let (separator, index) = constants.unwrap_or_else(|| arguments(call.row(row)));
        if separator.is_empty() {
            let character = nth_character(call.row(row).text(0), index);
            return span.start + character.start..span.start + character.end;
        }
        let part = |index| nth_part(padded, span.clone(), separator, index);
        let index = match index {
            0.. => index,
            -1 => return part(i64::MAX).0,
            _ => part(i64::MAX).1 + index + 1,
        };
        let (part, reached) = part(index);
        if reached == index { part } else { 0..0 }
    })))
}

/// The part with this number, from 1, of a span of `padded`, or else its last part; and the number of that part.
#[inline(never)]
fn nth_part(padded: &[u8], span: Range<usize>, separator: &[u8], index: i64) -> (Range<usize>, i64) {
    let (mut start, mut reached, mut block) = (span.start, 1, span.start);
    while block < span.end {
        let lanes = u8x16::from_array(*padded[block..].first_chunk().expect("strings are padded"));
        let mut candidates = lanes.simd_eq(u8x16::splat(separator[0])).to_bitmask();
        while candidates != 0 {
            let at = block + candidates.trailing_zeros() as usize;
            let end = at + separator.len();
            if end > span.end {
                return (start..span.end, reached);
            }
            if separator.len() == 1 || (at >= start && bytes_equal(&padded[at..end], separator)) {
                if reached == index {
                    return (start..at, reached);
                }
                (start, reached) = (end, reached + 1);
            }
            candidates &= candidates - 1;
        }
        block += 16;
    }
    (start..span.end, reached)
}

#[cold]
fn nth_character(text: &str, index: i64) -> Range<usize> {
    let skipped = if index < 0 { index + count_characters(text.as_bytes()) } else { index - 1 };
    let (before, rest) = split_characters(text, skipped);
    before.len()..before.len() + split_characters(rest, i64::from(skipped >= 0)).0.len()
}

fn substring_index(row: Row<'_>) -> &str {
    let (text, separator, count) = (row.text(0), row.bytes(1), row.integer(2));
    if count == 0 || separator.is_empty() {
        return "";
    }
    let skipped = usize::try_from(count.unsigned_abs() - 1).unwrap_or(usize::MAX);
    match count > 0 {
        true => memmem::find_iter(text.as_bytes(), separator).nth(skipped).map_or(text, |start| &text[..start]),
        false => memmem::rfind_iter(text.as_bytes(), separator)
            .nth(skipped)
            .map_or(text, |start| &text[start + separator.len()..]),
    }
}
