//! Functions that measure, join and change text.

use basalt_types::{DataType, Ints, Result, Texts, Vector, bail, error};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_segmentation::UnicodeSegmentation;

use super::function::scalar;
use super::overloads::{Resolve, takes, uniform};
use super::rows::{Output, Row};
use super::slicing::{count_characters, is_all_ascii, separated, split_characters};
use super::{Argument, Call, ScalarFunction, Signature};
use crate::kernels::bytes::append;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("a || b", resolve_join, concat)
        .named("||")
        .about("Joins two values as text, or two blobs. NULL if either is NULL.", "'v' || 2"),
    scalar("lower(text)", CHANGE, |call| change_case(call, 0, false))
        .or(&["lcase"])
        .about("In lower case.", "lower('ÉCOLE')"),
    scalar("upper(text)", CHANGE, |call| change_case(call, 0, true))
        .or(&["ucase"])
        .about("In upper case.", "upper('école')"),
    scalar("concat(value, …)", all_as_text::<1>, concat)
        .sees_nulls()
        .about("Joins values as text, skipping NULLs.", "concat('v', NULL, 2)"),
    scalar("concat_ws(separator, value, …)", all_as_text::<2>, concat_separated)
        .sees_nulls()
        .about("As `concat`, with a separator between the values.", "concat_ws('-', 'a', NULL, 2)"),
    scalar("length(text)", takes!(Varchar => BigInt), length)
        .or(&["len", "char_length", "character_length"])
        .about("The number of characters (code points).", "length('école')"),
    scalar("length_grapheme(text)", takes!(Varchar => BigInt), |call| {
        call.integers(&mut |row| Ok(row.text(0).graphemes(true).count() as i64))
    })
    .about("The number of characters as a reader sees them.", "length_grapheme('e' || chr(769))"),
    scalar("strlen(text)", SIZE, |call| Ok(lengths(call.arguments[0].texts(), 1)))
        .or(&["octet_length"])
        .about("The number of bytes in a text or blob.", "strlen('école')"),
    scalar("bit_length(text)", SIZE, |call| Ok(lengths(call.arguments[0].texts(), 8)))
        .about("The number of bits.", "bit_length('a')"),
    scalar("reverse(text)", CHANGE, |call| call.texts(&mut reverse))
        .about("Backwards, with accents kept on their letters.", "reverse('école')"),
    scalar("repeat(text, count)", takes!(Varchar, BigInt => Varchar; Blob, BigInt => Blob), |call| {
        call.texts(&mut |row, out| repeat(row.bytes(0), row.integer(1), out))
    })
    .about("The text, so many times.", "repeat('ab', 3)"),
    scalar("space(count)", takes!(BigInt => Varchar), |call| {
        call.texts(&mut |row, out| repeat(b" ", row.integer(0), out))
    })
    .about("So many spaces.", "'a' || space(1) || 'b'"),
    scalar("lpad(text, length, filler)", PAD, |call| call.texts(&mut |row, out| pad(row, out, true)))
        .fallible()
        .about("Fills at the start, or cuts, to this length.", "lpad('7', 3, '0')"),
    scalar("rpad(text, length, filler)", PAD, |call| call.texts(&mut |row, out| pad(row, out, false)))
        .fallible()
        .about("Fills at the end, or cuts, to this length.", "rpad('a', 4, '.')"),
    scalar("replace(text, old, new)", REPLACE, |call| call.texts(&mut replace))
        .about("Replaces every occurrence.", "replace('a-b-c', '-', '+')"),
    scalar("translate(text, old, new)", REPLACE, |call| call.texts(&mut translate)).about(
        "Replaces each character of `old` by the one at its place in `new`, or by none.",
        "translate('1,5 %', ',% ', '.')",
    ),
    scalar(
        "overlay(text, new, start[, length])",
        takes!(Varchar, Varchar, BigInt => Varchar; Varchar, Varchar, BigInt, BigInt => Varchar),
        |call| call.texts(&mut overlay),
    )
    .about("Writes over a part of the text.", "overlay('basalt' PLACING 'cob' FROM 1)"),
    scalar("strip_accents(text)", CHANGE, |call| call.texts(&mut strip_accents))
        .about("Without accents and other marks.", "strip_accents('école')"),
    scalar("nfc_normalize(text)", CHANGE, |call| {
        call.texts(&mut |row, out| out.push_characters(&mut row.text(0).nfc()))
    })
    .about("In Unicode's composed form.", "length(nfc_normalize('e' || chr(769)))"),
    scalar("ascii(text)", takes!(Varchar => Integer), |call| first_code_point(call, 0))
        .about("The first character's code point, or 0.", "ascii('a')"),
    scalar("unicode(text)", takes!(Varchar => Integer), |call| first_code_point(call, -1))
        .or(&["ord"])
        .about("The first character's code point, or -1.", "unicode('é')"),
    scalar("chr(code)", takes!(BigInt => Varchar), |call| call.texts(&mut character))
        .fallible()
        .about("The character with this code point.", "chr(233)"),
];

const CHANGE: Resolve = takes!(Varchar => Varchar);
const SIZE: Resolve = takes!(Varchar => BigInt; Blob => BigInt);
const PAD: Resolve = takes!(Varchar, BigInt, Varchar => Varchar);
const REPLACE: Resolve = takes!(Varchar, Varchar, Varchar => Varchar);

fn all_as_text<const FEWEST: usize>(given: &[Argument]) -> Option<Signature> {
    (given.len() >= FEWEST).then(|| uniform(DataType::Varchar, given.len()))
}

fn resolve_join(given: &[Argument]) -> Option<Signature> {
    let is = |wanted| given.iter().filter(|argument| argument.data_type == wanted).count();
    let blobs = is(DataType::Blob) > 0 && is(DataType::Blob) + is(DataType::Null) == 2;
    (given.len() == 2).then(|| uniform(if blobs { DataType::Blob } else { DataType::Varchar }, 2))
}

/// Skips NULLs.
fn concat(call: &Call) -> Result<Vector> {
    let (mut strings, _room) = call.builder(call.arguments.iter().map(|part| part.texts().text_bytes()).sum())?;
    let parts = Vec::from_iter(
        call.arguments.iter().map(|part| (part, part.texts().strings(), part.texts().codes().offsets_from(0))),
    );
    for row in 0..call.rows {
        for (_, source, codes) in parts.iter().filter(|(part, ..)| part.is_valid(row)) {
            strings.extend_string(source.padded_bytes(), source.span(codes[row] as usize));
        }
        strings.end_string();
    }
    Ok(Texts::plain(strings.finish()).into())
}

fn concat_separated(call: &Call) -> Result<Vector> {
    let joined = call.texts(&mut |row, out| {
        let present = (1..call.arguments.len()).filter(|&part| call.arguments[part].is_valid(row.index));
        for (count, part) in present.enumerate() {
            out.push(if count > 0 { row.bytes(0) } else { b"" })?;
            out.push(row.bytes(part))?;
        }
        Ok(())
    })?;
    Ok(joined.with_validity(call.arguments[0].validity().cloned()))
}

fn lengths(texts: &Texts, per_byte: i64) -> Vector {
    Ints::from_values(&Vec::from_iter(texts.spans().map(|span| span.len() as i64 * per_byte))).into()
}

fn length(call: &Call) -> Result<Vector> {
    let texts = call.arguments[0].texts();
    if is_all_ascii(texts) {
        return Ok(lengths(texts, 1));
    }
    Ok(Ints::from_values(&Vec::from_iter(texts.iter().map(count_characters))).into())
}

fn reverse(row: Row, out: &mut Output) -> Result<()> {
    let text = row.text(0);
    let bytes = out.with_room(text.len() as u64)?;
    match text.is_ascii() {
        true => bytes.extend(text.bytes().rev()),
        false => text.graphemes(true).rev().for_each(|grapheme| bytes.extend_from_slice(grapheme.as_bytes())),
    }
    Ok(())
}

pub(super) fn repeat(text: &[u8], count: i64, out: &mut Output) -> Result<()> {
    let total = (text.len() as u64).saturating_mul(count.max(0) as u64);
    let bytes = out.with_room(total)?;
    let (start, total) = (bytes.len(), total as usize);
    // Doubling what is there pays only once that is more than a few bytes.
    while bytes.len() - start < total.min(32) {
        append(bytes, text);
    }
    while let written = bytes.len() - start
        && written < total
    {
        bytes.extend_from_within(start..start + written.min(total - written));
    }
    Ok(())
}

fn pad(row: Row, out: &mut Output, at_start: bool) -> Result<()> {
    let (length, filler) = (row.integer(1).max(0), row.text(2));
    let text = split_characters(row.text(0), length).0;
    let (missing, per_filler) = (length - count_characters(text.as_bytes()), count_characters(filler.as_bytes()));
    if missing == 0 {
        return out.push(text);
    }
    if per_filler == 0 {
        bail!(InvalidArgument, "cannot pad with an empty filler");
    }
    out.push(if at_start { "" } else { text })?;
    repeat(filler.as_bytes(), missing / per_filler, out)?;
    out.push(split_characters(filler, missing % per_filler).0)?;
    out.push(if at_start { text } else { "" })
}

fn replace(row: Row, out: &mut Output) -> Result<()> {
    let (text, old, new) = (row.text(0), row.text(1), row.text(2));
    if old.is_empty() {
        return out.push(text);
    }
    for (count, part) in separated(text, old).enumerate() {
        out.push(if count > 0 { new } else { "" })?;
        out.push(part)?;
    }
    Ok(())
}

fn translate(row: Row, out: &mut Output) -> Result<()> {
    let (old, new) = (row.text(1), row.text(2));
    out.push_characters(&mut row.text(0).chars().filter_map(|character| {
        old.chars().position(|listed| listed == character).map_or(Some(character), |place| new.chars().nth(place))
    }))
}

fn overlay(row: Row, out: &mut Output) -> Result<()> {
    let (text, kept) = (row.text(0), row.integer(2).saturating_sub(1));
    let dropped = if row.has(3) && row.integer(3) >= 0 { row.integer(3) } else { count_characters(row.bytes(1)) };
    out.push(split_characters(text, kept).0)?;
    out.push(row.text(1))?;
    out.push(split_characters(text, kept.saturating_add(dropped)).1)
}

fn strip_accents(row: Row, out: &mut Output) -> Result<()> {
    match row.text(0) {
        text if text.is_ascii() => out.push(text),
        text => out.push_characters(&mut text.nfd().filter(|&mark| !is_combining_mark(mark)).nfc()),
    }
}

fn first_code_point(call: &Call, if_empty: i64) -> Result<Vector> {
    call.integers(&mut |row| Ok(row.text(0).chars().next().map_or(if_empty, |first| u32::from(first).into())))
}

fn character(row: Row, out: &mut Output) -> Result<()> {
    let code = row.integer(0);
    let character = u32::try_from(code).ok().and_then(char::from_u32);
    let character = character.ok_or_else(|| error!(InvalidArgument, "{code} is not the code point of a character"))?;
    out.push_characters(&mut std::iter::once(character))
}

/// One character for one, as Unicode's simple mappings have it.
fn in_case(character: char, upper: bool) -> char {
    let mapped = match (upper, character) {
        (false, _) => character.to_lowercase().next(),
        (true, 'ß') => Some('ẞ'),
        (true, 'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ') => char::from_u32(u32::from(character) + 8),
        (true, 'ᾳ' | 'ῃ' | 'ῳ') => char::from_u32(u32::from(character) + 9),
        (true, _) => Some(character.to_uppercase()).filter(|all| all.len() == 1).and_then(|mut all| all.next()),
    };
    mapped.unwrap_or(character)
}

pub(super) fn change_case(call: &Call, argument: usize, upper: bool) -> Result<Vector> {
    let texts = call.arguments[argument].texts();
    let (mut strings, room) = call.builder(texts.text_bytes())?;
    strings.append(texts);
    if strings.change_ascii_case(upper) {
        return Ok(Texts::plain(strings.finish()).into());
    }
    drop((strings, room));
    call.texts(&mut |row, out| {
        out.push_characters(&mut row.text(argument).chars().map(|character| in_case(character, upper)))
    })
}
