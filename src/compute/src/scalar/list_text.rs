//! From text to lists, and back.

use basalt_types::nested::{NULL_ITEM, bytes_item_bound, unpack_list, write_bytes};
use basalt_types::{DataType, Result, Vector, bail};
use memchr::memmem;

use super::function::scalar;
use super::lists::{item_type, then};
use super::overloads::{Resolve, takes};
use super::regexp::{Compiled, compiled};
use super::rows::Output;
use super::{Argument, Call, ScalarFunction, Signature};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("string_split(text, separator)", |given| SPLIT(given).map(as_list), split)
        .or(&["str_split", "split", "string_to_array"])
        .sees_nulls()
        .about("The parts between the separators; with an empty one, the characters.", "string_split('a,b,', ',')"),
    scalar("string_split_regex(text, pattern[, options])", |given| SPLIT_AT(given).map(as_list), split_at_matches)
        .or(&["str_split_regex", "regexp_split_to_array"])
        .fallible()
        .about("The parts between the matches.", r"string_split_regex('a1b22c', '\d+')"),
    scalar("regexp_extract_all(text, pattern[, group[, options]])", |given| EXTRACT(given).map(as_list), extract_all)
        .fallible()
        .about("Every match, or one group of each.", r"regexp_extract_all('a1b22', '\d+')"),
    scalar("array_to_string(list, separator)", resolve_join, join)
        .or(&["list_to_string"])
        .about("Joins the items as text, skipping NULLs.", "array_to_string([1, NULL, 2], '-')"),
];

const SPLIT: Resolve = takes!(Varchar, Varchar => Varchar);
const SPLIT_AT: Resolve = takes!(Varchar, Varchar => Varchar; Varchar, Varchar, Varchar => Varchar);
const EXTRACT: Resolve = takes!(
    Varchar, Varchar => Varchar; Varchar, Varchar, BigInt => Varchar; Varchar, Varchar, BigInt, Varchar => Varchar
);

/// Makes the result a list of what it was.
pub(super) fn as_list(signature: Signature) -> Signature {
    Signature { result: DataType::list_of(signature.result), ..signature }
}

fn resolve_join(given: &[Argument]) -> Option<Signature> {
    const TEXTS: Resolve = |list| {
        item_type(&list[0])?;
        Some(Signature { arguments: vec![DataType::list_of(DataType::Varchar)], result: DataType::Varchar })
    };
    then(given, TEXTS, &[DataType::Varchar])
}

impl Output<'_> {
    /// Adds an item to a list of texts.
    pub fn push_text_item(&mut self, text: &[u8]) -> Result<()> {
        write_bytes(self.with_room(bytes_item_bound(text.len()))?, text);
        Ok(())
    }
}

/// The parts around `separators`, which are ranges of the text.
fn push_parts(out: &mut Output, text: &[u8], separators: &mut dyn Iterator<Item = (usize, usize)>) -> Result<()> {
    let mut start = 0;
    for (before, after) in separators {
        out.push_text_item(&text[start..before])?;
        start = after;
    }
    out.push_text_item(&text[start..])
}

/// A NULL separator splits nothing.
fn split(call: &Call) -> Result<Vector> {
    let lists = call.texts(&mut |row, out| match (row.bytes(0), row.bytes(1)) {
        (text, _) if !call.arguments[1].is_valid(row.index) => out.push_text_item(text),
        (text, []) => push_parts(out, text, &mut row.text(0).char_indices().skip(1).map(|(at, _)| (at, at))),
        (text, &[byte]) => push_parts(out, text, &mut memchr::memchr_iter(byte, text).map(|at| (at, at + 1))),
        (text, separator) => {
            push_parts(out, text, &mut memmem::find_iter(text, separator).map(|at| (at, at + separator.len())))
        }
    })?;
    Ok(lists.with_validity(call.arguments[0].validity().cloned()))
}

/// As in RE2, an empty match may follow another match at once.
fn matches<'a>(pattern: &Compiled, text: &'a str, with_groups: bool) -> impl Iterator<Item = regex::Match<'a>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let found = (start <= text.len()).then(|| pattern.find(text, start, with_groups))??;
        let step = if found.is_empty() { text[found.end()..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        start = found.end() + step;
        Some(found)
    })
}

fn split_at_matches(call: &Call) -> Result<Vector> {
    call.with_constant(&[1, 2], &|call| {
        let pattern = compiled(call.row(0), 2, false)?;
        call.texts(&mut |row, out| {
            let (text, mut part_start) = (row.text(0), 0);
            let separates = |found: &regex::Match| {
                let is_between = !found.is_empty() || (part_start < found.end() && found.end() < text.len());
                part_start = found.end();
                is_between
            };
            let separators = matches(&pattern, text, false).filter(separates);
            push_parts(out, text.as_bytes(), &mut separators.map(|found| (found.start(), found.end())))
        })
    })
}

fn extract_all(call: &Call) -> Result<Vector> {
    call.with_constant(&[1, 2, 3], &|call| {
        let pattern = compiled(call.row(0), 3, false)?;
        let (group, groups) =
            (if call.row(0).has(2) { call.row(0).integer(2) } else { 0 }, pattern.regex.captures_len());
        if !(0..groups as i64).contains(&group) {
            bail!(InvalidArgument, "the group must be from 0 to {} for this pattern, not {group}", groups - 1);
        }
        call.texts(&mut |row, out| {
            matches(&pattern, row.text(0), group > 0).try_for_each(|found| {
                let span = if group > 0 {
                    pattern.groups.borrow().get(group as usize)
                } else {
                    Some((found.start(), found.end()))
                };
                match span {
                    Some((start, end)) => out.push_text_item(&row.bytes(0)[start..end]),
                    None => out.push(NULL_ITEM),
                }
            })
        })
    })
}

/// As in DuckDB, a list of only NULLs gives NULL, but an empty one empty text.
fn join(call: &Call) -> Result<Vector> {
    let list = unpack_list(&call.arguments[0], &DataType::Varchar, &call.statement.budget)?;
    let joined = call.texts(&mut |row, out| {
        list.range(row.index).filter(|&item| list.items.is_valid(item)).enumerate().try_for_each(|(index, item)| {
            out.push(if index > 0 { row.bytes(1) } else { &[] })?;
            out.push(list.items.texts().get(item))
        })
    })?;
    let has_text = |row| list.range(row).is_empty() || list.range(row).any(|item| list.items.is_valid(item));
    Ok(joined.with_validity(Some((0..call.rows).map(|row| has_text(row).into()).collect())))
}
