//! Functions that measure, join and change text.

use basalt_types::{DataType, Result, Texts, Vector};

use super::function::scalar;
use super::overloads::{takes, uniform};
use super::{Argument, Call, ScalarFunction, Signature};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("a || b", resolve_join, concat)
        .named("||")
        .about("Joins two values as text, or two blobs. NULL if either is NULL.", "'v' || 2"),
    scalar("lower(text)", takes!(Varchar => Varchar), |call| change_case(call, 0, false))
        .or(&["lcase"])
        .about("In lower case.", "lower('ÉCOLE')"),
    scalar("upper(text)", takes!(Varchar => Varchar), |call| change_case(call, 0, true))
        .or(&["ucase"])
        .about("In upper case.", "upper('école')"),
];

fn resolve_join(given: &[Argument]) -> Option<Signature> {
    let is = |wanted| given.iter().filter(|argument| argument.data_type == wanted).count();
    let blobs = is(DataType::Blob) > 0 && is(DataType::Blob) + is(DataType::Null) == 2;
    (given.len() == 2).then(|| uniform(if blobs { DataType::Blob } else { DataType::Varchar }, 2))
}

/// Skips NULLs.
fn concat(call: &Call) -> Result<Vector> {
    let (mut strings, _room) = call.builder(call.arguments.iter().map(|part| part.texts().text_bytes()).sum())?;
    for row in 0..call.rows {
        let parts = call.arguments.iter().filter(|part| part.is_valid(row));
        strings.push_with(|out| parts.for_each(|part| out.extend_from_slice(part.texts().get(row))));
    }
    Ok(Texts::plain(strings.finish()).into())
}

/// One character for one, as Unicode's simple mappings have it.
fn in_case(character: char, upper: bool) -> char {
    let mapped = match (upper, character) {
        (false, _) => character.to_lowercase().next(),
        (true, 'ß') => Some('ẞ'),
        (true, _) => Some(character.to_uppercase()).filter(|all| all.len() == 1).and_then(|mut all| all.next()),
    };
    mapped.unwrap_or(character)
}

pub(super) fn change_case(call: &Call, argument: usize, upper: bool) -> Result<Vector> {
    let texts = call.arguments[argument].texts();
    let (mut strings, _room) = call.builder(texts.text_bytes())?;
    strings.append(texts);
    if strings.change_ascii_case(upper) {
        return Ok(Texts::plain(strings.finish()).into());
    }
    call.texts(&mut |row, out| {
        let mut characters = row.text(argument).chars();
        characters.try_for_each(|character| out.push(in_case(character, upper).encode_utf8(&mut [0; 4]).as_bytes()))
    })
}
