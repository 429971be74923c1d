//! A dump's CREATE TABLE: types become their nearest equivalents, and what only tunes MySQL's storage is left out.

use basalt_types::Result;

use super::scan::{Kind, Piece};
use super::write::{Holds, Writer};

/// Options that are followed by one value, after an optional `=`.
const SKIPPED_OPTIONS: &str = "CHARSET|COLLATE|COMMENT|USING|KEY_BLOCK_SIZE|COLUMN_FORMAT|STORAGE";
const BYTE_TYPES: &str = "binary|varbinary|tinyblob|blob|mediumblob|longblob";

/// The index of the parenthesis that closes the one at `open`, or the length if there is none.
pub fn closing(pieces: &[Piece], open: usize) -> usize {
    let mut depth = 0;
    let closes = |piece: &Piece| {
        depth += i32::from(piece.written == "(") - i32::from(piece.written == ")");
        depth == 0
    };
    pieces[open..].iter().position(closes).map_or(pieces.len(), |distance| open + distance)
}

/// Splits at the commas that are in no parentheses.
pub fn items<'p, 'a>(pieces: &'p [Piece<'a>]) -> impl Iterator<Item = &'p [Piece<'a>]> {
    let mut depth = 0;
    pieces.split(move |piece| {
        depth += i32::from(piece.written == "(") - i32::from(piece.written == ")");
        depth == 0 && piece.written == ","
    })
}

pub fn starts_with(pieces: &[Piece], words: &str) -> bool {
    words.split(' ').enumerate().all(|(at, word)| pieces.get(at).is_some_and(|piece| piece.is(word)))
}

/// The number of pieces up to the end of the parentheses that start at `at`, or `at` if none do.
fn past_parentheses(pieces: &[Piece], at: usize) -> usize {
    if pieces.get(at).is_some_and(|piece| piece.is("(")) { pieces.len().min(closing(pieces, at) + 1) } else { at }
}

#[derive(Default)]
pub struct Table<'a> {
    pub columns: Vec<(&'a str, Holds)>,
    /// These are added once all rows are in, because a dump's tables and rows come in no order that would meet them.
    pub foreign_keys: Vec<Vec<Piece<'a>>>,
}

fn is_foreign_key(element: &[Piece]) -> bool {
    starts_with(element, "FOREIGN")
        || (starts_with(element, "CONSTRAINT") && element.get(2).is_some_and(|piece| piece.is("FOREIGN")))
}

impl<'a> Table<'a> {
    /// `pieces` start at the opening parenthesis.
    pub fn translate(pieces: &[Piece<'a>], out: &mut Writer) -> Result<Self> {
        let end = closing(pieces, 0);
        let (foreign_keys, elements): (Vec<_>, Vec<_>) =
            items(&pieces[1..end]).partition(|element| is_foreign_key(element));
        let mut table =
            Self { columns: Vec::new(), foreign_keys: foreign_keys.into_iter().map(<[_]>::to_vec).collect() };
        let mut separator = " (";
        for element in elements {
            // Queries give the same answers without these.
            let is_plain_key = starts_with(element, "KEY|INDEX");
            if starts_with(element, "FULLTEXT|SPATIAL")
                || (is_plain_key && element.iter().filter(|piece| piece.is("(")).count() > 1)
            {
                continue;
            }
            out.add(std::mem::replace(&mut separator, ","));
            match element {
                // MySQL gives a foreign key's index the name of the key, and here they share one set of names.
                [key, name, rest @ ..] if starts_with(element, "KEY|INDEX") && table.has_foreign_key(name) => {
                    out.copy(std::slice::from_ref(key), Holds::Other)?;
                    copy_options(rest, Holds::Other, out)?;
                }
                [name, _, ..] if !name.is("PRIMARY|UNIQUE|KEY|INDEX|CONSTRAINT|CHECK") => {
                    table.columns.push((name.written, column(element, out)?));
                }
                _ => copy_options(element, Holds::Other, out)?,
            }
        }
        out.copy(pieces.get(end..=end).unwrap_or_default(), Holds::Other)?;
        for option in pieces.get(end..).unwrap_or_default().windows(3) {
            if starts_with(option, "ENGINE = InnoDB|Tianmu") || starts_with(option, "AUTO_INCREMENT|SECONDARY_ENGINE =")
            {
                out.copy(option, Holds::Other)?;
            }
        }
        Ok(table)
    }

    fn has_foreign_key(&self, name: &Piece) -> bool {
        self.foreign_keys.iter().any(|key| key.get(1).is_some_and(|own| own.written == name.written))
    }
}

fn column(element: &[Piece], out: &mut Writer) -> Result<Holds> {
    let (written_type, after_type) = (&element[1], past_parentheses(element, 2));
    let replacements = [("enum|set", "VARCHAR"), ("year", "SMALLINT"), ("bit", "UBIGINT")];
    out.copy(&element[..1], Holds::Other)?;
    match replacements.iter().find(|(names, _)| written_type.is(names)) {
        Some((_, replacement)) => out.replace(written_type, replacement),
        None if written_type.is("datetime|timestamp|time|float|double") => out.copy(&element[1..2], Holds::Other)?,
        None => out.copy(&element[1..after_type], Holds::Other)?,
    }
    let is_signed = written_type.is("decimal|numeric|float|double") && starts_with(&element[after_type..], "unsigned");
    let holds = match written_type {
        _ if written_type.is("bit") => Holds::Bits,
        _ if written_type.is(BYTE_TYPES) => Holds::Bytes,
        _ => Holds::Other,
    };
    copy_options(&element[after_type + usize::from(is_signed)..], holds, out).map(|()| holds)
}

fn copy_options(mut rest: &[Piece], holds: Holds, out: &mut Writer) -> Result<()> {
    while let [first, after @ ..] = rest {
        let (copied, taken) = if starts_with(rest, "CHARACTER SET") {
            (0, 3)
        } else if first.is(SKIPPED_OPTIONS) {
            (0, 2 + usize::from(starts_with(after, "=")))
        } else if first.is("ZEROFILL|VISIBLE|INVISIBLE") {
            (0, 1)
        } else if first.is("CURRENT_TIMESTAMP") {
            (1, past_parentheses(rest, 1))
        } else {
            let has_text =
                first.kind == Kind::Word && after.first().is_some_and(|next| matches!(next.kind, Kind::Text(_)));
            let length = past_parentheses(rest, 0).max(1 + usize::from(has_text));
            (length, length)
        };
        out.copy(&rest[..copied], holds)?;
        rest = rest.get(taken..).unwrap_or_default();
    }
    Ok(())
}
