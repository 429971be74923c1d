//! LIKE, searches for a plain piece of text, and similarity.

use basalt_types::{Ints, Result, Texts, Vector, bail};

use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::rows::Row;
use super::slicing::{count_characters, is_all_ascii, split_characters};
use super::strings::change_case;
use super::{Call, ScalarFunction};
use crate::kernels::{bytes::bytes_equal, bytes::find, like};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("text LIKE pattern", TEST, like)
        .named("like")
        .about("Whether the text matches; `%` stands for any characters and `_` for one.", "'basalt' LIKE 'b_s%'"),
    scalar("text ILIKE pattern", TEST, ilike).named("ilike").about("LIKE in any letter case.", "'Basalt' ILIKE 'bA%'"),
    scalar("like_escape(text, pattern, escape)", ESCAPED, like)
        .fallible()
        .about("LIKE, where the character after `escape` stands for itself.", "'5%' LIKE '_!%' ESCAPE '!'"),
    scalar("ilike_escape(text, pattern, escape)", ESCAPED, ilike)
        .fallible()
        .about("The same for ILIKE.", "'A_' ILIKE 'a!_' ESCAPE '!'"),
    scalar("contains(text, part)", TEST, contains).about("Whether the part occurs.", "contains('basalt', 'sal')"),
    scalar("starts_with(text, part)", TEST, |call| has_affix(call, false))
        .or(&["prefix", "^@"])
        .about("Whether the text begins so.", "starts_with('basalt', 'bas')"),
    scalar("ends_with(text, part)", TEST, |call| has_affix(call, true))
        .or(&["suffix"])
        .about("Whether the text ends so.", "ends_with('basalt', 'salt')"),
    scalar("strpos(text, part)", takes!(Varchar, Varchar => BigInt), strpos)
        .or(&["instr", "position"])
        .about("Where the part first occurs, or 0. Also `position(part IN text)`.", "strpos('basalt', 'a')"),
    scalar(
        "locate(part, text[, start])",
        takes!(Varchar, Varchar => BigInt; Varchar, Varchar, BigInt => BigInt),
        |call| call.integers(&mut |row| Ok(locate(row))),
    )
    .about("MySQL's `strpos`, which can start further in.", "locate('a', 'basalt', 3)"),
    scalar("levenshtein(a, b)", takes!(Varchar, Varchar => BigInt), |call| distance(call, strsim::levenshtein))
        .or(&["editdist3"])
        .fallible()
        .about("The fewest characters to insert, delete or replace.", "levenshtein('basalt', 'ballast')"),
    scalar("damerau_levenshtein(a, b)", takes!(Varchar, Varchar => BigInt), |call| {
        distance(call, strsim::damerau_levenshtein)
    })
    .fallible()
    .about("As `levenshtein`, but swapping neighbours is one step.", "damerau_levenshtein('basalt', 'baslat')"),
    scalar("hamming(a, b)", takes!(Varchar, Varchar => BigInt), hamming)
        .or(&["mismatches"])
        .fallible()
        .about("The number of places at which texts of one length differ.", "hamming('basalt', 'cobalt')"),
    scalar("jaro_similarity(a, b)", takes!(Varchar, Varchar => Double), |call| similarity(call, strsim::jaro))
        .fallible()
        .about("From 0 for nothing in common to 1 for the same.", "jaro_similarity('rock', 'rack')"),
    scalar("jaro_winkler_similarity(a, b)", takes!(Varchar, Varchar => Double), |call| {
        similarity(call, strsim::jaro_winkler)
    })
    .fallible()
    .about("As `jaro_similarity`, but favours a common start.", "jaro_winkler_similarity('rock', 'rack')"),
];

const ESCAPED: Resolve = takes!(Varchar, Varchar, Varchar => Boolean);
const TEST: Resolve = takes!(Varchar, Varchar => Boolean);

fn contains(call: &Call) -> Result<Vector> {
    match call.constants_from(1) {
        Some(row) => Ok(Vector::from_mask(like::contains(call.arguments[0].texts(), row.bytes(1)))),
        None => call.booleans(&mut |row| Ok(find(row.bytes(0), row.bytes(1)).is_some())),
    }
}

fn has_affix(call: &Call, at_end: bool) -> Result<Vector> {
    let holds = |text: &[u8], affix: &[u8]| {
        let Some(spare) = text.len().checked_sub(affix.len()) else { return false };
        bytes_equal(if at_end { &text[spare..] } else { &text[..affix.len()] }, affix)
    };
    let Some(affix) = call.constants_from(1).map(|row| row.bytes(1)) else {
        return call.booleans(&mut |row| Ok(holds(row.bytes(0), row.bytes(1))));
    };
    Ok(Vector::from_mask(Vec::from_iter(call.arguments[0].texts().iter().map(|text| u8::from(holds(text, affix))))))
}

fn position(text: &[u8], needle: &[u8]) -> i64 {
    find(text, needle).map_or(0, |start| count_characters(&text[..start]) + 1)
}

fn strpos(call: &Call) -> Result<Vector> {
    let texts = call.arguments[0].texts();
    let Some(needle) = call.constants_from(1).filter(|_| is_all_ascii(texts)).map(|row| row.bytes(1)) else {
        return call.integers(&mut |row| Ok(position(row.bytes(0), row.bytes(1))));
    };
    let positions = texts.iter().map(|text| find(text, needle).map_or(0, |start| start as i64 + 1));
    Ok(Ints::from_values(&Vec::from_iter(positions)).into())
}

fn locate(row: Row) -> i64 {
    let start = if row.has(2) { row.integer(2) } else { 1 };
    if start < 1 || start > count_characters(row.bytes(1)) + 1 {
        return 0;
    }
    match position(split_characters(row.text(1), start - 1).1.as_bytes(), row.bytes(0)) {
        0 => 0,
        found => found + start - 1,
    }
}

/// The two texts, if comparing each character of one with each of the other is quick.
fn short_pair(row: Row<'_>) -> Result<(&str, &str)> {
    const MOST_PAIRS: u64 = 1 << 20;
    if (row.bytes(0).len() as u64 + 1) * (row.bytes(1).len() as u64 + 1) > MOST_PAIRS {
        bail!(LimitExceeded, "the texts are too long to compare: their lengths multiplied pass {MOST_PAIRS}");
    }
    Ok((row.text(0), row.text(1)))
}

fn distance(call: &Call, measure: fn(&str, &str) -> usize) -> Result<Vector> {
    call.integers(&mut |row| short_pair(row).map(|(left, right)| measure(left, right) as i64))
}

fn similarity(call: &Call, measure: fn(&str, &str) -> f64) -> Result<Vector> {
    call.doubles(&mut |row| {
        short_pair(row).map(|(left, right)| if left.is_empty() { 0.0 } else { measure(left, right) })
    })
}

fn hamming(call: &Call) -> Result<Vector> {
    call.integers(&mut |row| match strsim::hamming(row.text(0), row.text(1)) {
        Ok(distance) => Ok(distance as i64),
        Err(_) => bail!(InvalidArgument, "hamming needs two texts of the same length"),
    })
}

fn like(call: &Call) -> Result<Vector> {
    let matches = |texts: &Texts, row: Row| {
        let mut escape = if row.has(2) { row.text(2) } else { "" }.chars();
        match (escape.next(), escape.next()) {
            (escape, None) => like::like(texts, row.bytes(1), escape),
            _ => bail!(InvalidArgument, "ESCAPE takes one character, not '{}'", row.text(2)),
        }
    };
    let texts = call.arguments[0].texts();
    match call.constants_from(1) {
        Some(row) => Ok(Vector::from_mask(matches(texts, row)?)),
        None => call.booleans(&mut |row| Ok(matches(&texts.slice(row.index..row.index + 1), row)?[0] != 0)),
    }
}

fn ilike(call: &Call) -> Result<Vector> {
    let lowered = call.arguments.iter().enumerate().map(|(position, argument)| match argument.is_constant() {
        true => {
            let first = Vec::from_iter(call.arguments.iter().map(|argument| argument.slice(0..1)));
            Ok(change_case(&Call { arguments: &first, rows: 1, ..*call }, position, false)?.repeat_row(0, call.rows))
        }
        false => change_case(call, position, false),
    });
    like(&Call { arguments: &lowered.collect::<Result<Vec<_>>>()?, ..*call })
}
