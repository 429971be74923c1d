//! Grok: regular expressions that are put together from named patterns, and whose captures are typed fields.
//!
//! `%{IP:client} %{INT:ms:int}` turns `10.0.0.7 42` into the text `client` and the integer `ms`.

mod expand;
mod matcher;
mod program;
mod stock;

use std::ops::Range;

use basalt_types::{Budget, DataType, Error, Field, Ints, Result, StringsBuilder, Texts, Vector, bail, error};
use regex::Regex;

use self::expand::{Expansion, capture_number};
use self::matcher::Matcher;
use self::program::Program;
pub use self::stock::STOCK;
use crate::scalar::{build_regex, translate_regex};
use crate::text::{excerpt, parse_double, parse_integer};

const MOST_CAPTURES: usize = 1000;

struct Pattern {
    regex: Regex,
    program: Option<Program>,
}

pub struct Grok {
    patterns: Vec<Pattern>,
    fields: Vec<Field>,
    /// The field of each capture.
    captures: Vec<usize>,
}

pub struct Captured {
    /// One for each field. An empty capture is NULL.
    pub columns: Vec<Vector>,
    /// The rows that no pattern matches, in order. A NULL is one.
    pub unmatched: Vec<usize>,
    /// The rows with a capture that is not the number that it should be.
    pub unfit: Vec<(usize, Error)>,
}

impl Grok {
    /// The first of `patterns` that matches a text is used. `definitions` add named patterns to the stock ones.
    pub fn new(patterns: &[String], definitions: &[(String, String)]) -> Result<Self> {
        let (mut expansion, mut compiled) = (Expansion { definitions, ..Expansion::default() }, Vec::new());
        for pattern in patterns {
            expansion.add_anchored(pattern)?;
            let source = std::mem::take(&mut expansion.regex);
            let regex = build_regex(&source, "s", false).map_err(|failure| {
                failure.reword(|message| {
                    let cause = message.rsplit("': ").next().unwrap_or_default();
                    format!("invalid grok pattern '{}': {cause}", excerpt(pattern))
                })
            })?;
            let syntax =
                regex_syntax::ParserBuilder::new().dot_matches_new_line(true).build().parse(&translate_regex(&source));
            compiled.push(Pattern { regex, program: syntax.ok().as_ref().and_then(Program::new) });
        }
        if expansion.captures.len() > MOST_CAPTURES {
            bail!(LimitExceeded, "grok patterns may have at most {MOST_CAPTURES} captures");
        }
        Ok(Self { patterns: compiled, fields: expansion.fields, captures: expansion.captures })
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn capture(&self, texts: &Vector, budget: &Budget) -> Result<Captured> {
        const PURPOSE: &str = "matching a grok pattern";
        let (rows, text) = (texts.len(), texts.texts().strings().padded_bytes());
        let mut room = budget.reserve_buffer(PURPOSE, 16 * rows as u64 * self.fields.len() as u64)?;
        let (mut spans, mut unmatched) = (vec![0..0; rows * self.fields.len()], Vec::new());
        let mut matcher = Matcher::default();
        let mut starts = vec![0; self.captures.len()];
        for (row, line) in texts.texts().spans().enumerate() {
            if !texts.is_valid(row)
                || !self.patterns.iter().any(|pattern| pattern.find(&mut matcher, text, line.clone()))
            {
                unmatched.push(row);
                continue;
            }
            for &(slot, at) in &matcher.saves {
                let capture = slot as usize / 2;
                if slot % 2 == 0 {
                    starts[capture] = at;
                } else if at > starts[capture] {
                    spans[self.captures[capture] * rows + row] = starts[capture]..at;
                }
            }
        }
        let (mut columns, mut unfit) = (Vec::with_capacity(self.fields.len()), Vec::new());
        for (index, field) in self.fields.iter().enumerate() {
            let spans = &spans[index * rows..][..rows];
            let bytes = spans.iter().map(|span| u64::from(span.end - span.start)).sum();
            room.absorb(budget.reserve_buffer(PURPOSE, bytes)?);
            columns.push(column(text, spans, bytes as usize, field, &mut unfit));
        }
        Ok(Captured { columns, unmatched, unfit })
    }
}

impl Pattern {
    #[inline(always)]
    fn find(&self, matcher: &mut Matcher, text: &[u8], line: Range<usize>) -> bool {
        let quick = self.program.as_ref().and_then(|program| matcher.find(program, text, line.clone()));
        quick.unwrap_or_else(|| self.find_in_linear_time(&mut matcher.saves, text, line))
    }

    #[cold]
    fn find_in_linear_time(&self, saves: &mut Vec<(u32, u32)>, text: &[u8], line: Range<usize>) -> bool {
        let Some(found) = str::from_utf8(&text[line.clone()]).ok().and_then(|line| self.regex.captures(line)) else {
            return false;
        };
        saves.clear();
        for (group, name) in found.iter().zip(self.regex.capture_names()) {
            if let Some((group, number)) = group.zip(capture_number(name)) {
                saves
                    .extend((2 * number as u32..).zip([group.start(), group.end()].map(|at| (line.start + at) as u32)));
            }
        }
        true
    }
}

fn column(text: &[u8], spans: &[Range<u32>], bytes: usize, field: &Field, unfit: &mut Vec<(usize, Error)>) -> Vector {
    let validity = spans.iter().map(|span| u8::from(span.start < span.end)).collect();
    let spans = spans.iter().map(|span| span.start as usize..span.end as usize);
    let mut refuse = |row, value: &[u8]| {
        if !value.is_empty() {
            let (value, Field { name, data_type }) = (excerpt(&String::from_utf8_lossy(value)), field);
            unfit.push((row, error!(Conversion, "the field \"{name}\" is '{value}', which does not fit {data_type}")));
        }
    };
    let values = match field.data_type {
        DataType::BigInt => {
            // CAST would round a fraction.
            let whole = |value: &[u8]| i64::try_from(parse_integer(value).filter(|_| !value.contains(&b'.'))?).ok();
            let read = |(row, span): (usize, Range<usize>)| {
                whole(&text[span.clone()]).unwrap_or_else(|| {
                    refuse(row, &text[span]);
                    0
                })
            };
            Vector::from(Ints::from_values(&Vec::from_iter(spans.enumerate().map(read))))
        }
        DataType::Double => {
            let read = |(row, span): (usize, Range<usize>)| {
                parse_double(&text[span.clone()]).unwrap_or_else(|| {
                    refuse(row, &text[span]);
                    0.0
                })
            };
            Vec::from_iter(spans.enumerate().map(read)).into()
        }
        _ => {
            let mut strings = StringsBuilder::with_capacity(spans.len(), bytes);
            spans.for_each(|span| strings.push_span(text, span));
            Texts::plain(strings.finish()).into()
        }
    };
    values.with_validity(Some(validity))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expression(random: &mut fastrand::Rng, depth: usize) -> String {
        const ATOMS: &[&str] = &[
            "a",
            "b",
            "ab",
            " ",
            "é",
            "aéaéaéaé",
            ".",
            r"\S",
            r"\w",
            "[ab]",
            "[^a]",
            "[aé]",
            r"\b",
            "^",
            "$",
            "(?i:A)",
        ];
        let part = |random: &mut fastrand::Rng| {
            let atom = match if depth == 0 { 9 } else { random.usize(..6) } {
                0 => format!("(?:{}|{})", expression(random, depth - 1), expression(random, depth - 1)),
                1 | 2 => format!("(?<f{}>{})", random.u32(..), expression(random, depth - 1)),
                _ => format!("(?:{})", ATOMS[random.usize(..ATOMS.len())]),
            };
            atom + ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}", "{2,}", "{0,2}?"][random.usize(..13)]
        };
        (0..random.usize(1..4)).map(|_| part(random)).collect()
    }

    #[test]
    fn the_matcher_finds_what_the_regex_crate_does() {
        let (mut random, mut compared) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..800 {
            let source = format!("(?<all>{})", expression(&mut random, 2));
            let pattern = Grok::new(std::slice::from_ref(&source), &[]).unwrap().patterns.remove(0);
            let Some(program) = &pattern.program else { continue };
            for _ in 0..20 {
                let pieces = ["a", "a", "b", " ", "é", "€", "\n", "aéaéaéaé", "aaaaaaaaaaaaaaaaaa"];
                let line = String::from_iter((0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]));
                let (text, span) = (format!("a{line}{}", "ab".repeat(16)), 1..1 + line.len());
                let (mut matcher, mut wanted) = (Matcher::default(), Vec::new());
                let Some(matches) = matcher.find(program, text.as_bytes(), span.clone()) else { continue };
                assert_eq!(
                    matches,
                    pattern.find_in_linear_time(&mut wanted, text.as_bytes(), span),
                    "{source} {line:?}"
                );
                let latest = |saves: &[(u32, u32)]| std::collections::BTreeMap::from_iter(saves.iter().copied());
                assert!(!matches || latest(&matcher.saves) == latest(&wanted), "{source} {line:?}");
                compared += 1;
            }
        }
        assert!(compared > 8000, "{compared}");
    }

    #[test]
    fn every_stock_pattern_compiles_for_the_matcher() {
        for (name, _) in STOCK {
            assert!(Grok::new(&[format!("%{{{name}}}")], &[]).unwrap().patterns[0].program.is_some(), "{name}");
        }
    }
}
