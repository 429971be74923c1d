//! Regular expressions, in the syntax of RE2, which DuckDB uses. Matching takes time linear in the text.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use basalt_types::{Buffer, DataType, Result, Texts, Vector, bail, error};
use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::rows::{Output, Row};
use super::{Call, ScalarFunction};
use crate::kernels::automaton::Automaton;
use crate::text::excerpt;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("regexp_matches(text, pattern[, options])", TEST, |call| matches(call, false))
        .or(&["regexp_like"])
        .fallible()
        .about(
            "Whether some part of the text matches. Also `text REGEXP pattern`.",
            "regexp_matches('Basalt', '^b', 'i')",
        ),
    scalar("regexp_full_match(text, pattern[, options])", TEST, |call| matches(call, true)).fallible().about(
        "Whether all of the text matches. Also `text SIMILAR TO pattern`.",
        "regexp_full_match('basalt', 'b.s')",
    ),
    scalar(
        "regexp_extract(text, pattern[, group][, options])",
        takes!(
            Varchar, Varchar => Varchar; Varchar, Varchar, BigInt => Varchar; Varchar, Varchar, Varchar => Varchar;
            Varchar, Varchar, BigInt, Varchar => Varchar
        ),
        extract,
    )
    .fallible()
    .about(
        "The first match, or one of its groups; empty if there is none.",
        r"regexp_extract('v12.3', '(\d+)\.(\d+)', 2)",
    ),
    scalar(
        "regexp_replace(text, pattern, new[, options])",
        takes!(Varchar, Varchar, Varchar => Varchar; Varchar, Varchar, Varchar, Varchar => Varchar),
        replace,
    )
    .fallible()
    .about(
        r"Replaces the first match, or with the option `g` all. `\1` stands for a group.",
        r"regexp_replace('a1b22', '(\d+)', '<\1>', 'g')",
    ),
    scalar("regexp_escape(text)", takes!(Varchar => Varchar), |call| call.texts(&mut escape))
        .about("The pattern that matches just this text.", "regexp_escape('1.5+2')"),
];

const TEST: Resolve = takes!(Varchar, Varchar => Boolean; Varchar, Varchar, Varchar => Boolean);

/// Bounds the memory of a compiled pattern and of its lazy automaton.
const MOST_BYTES: usize = 1 << 21;
pub const LONGEST_PATTERN: usize = 1 << 16;

/// Spells an RE2 pattern for the `regex` crate, whose `\d`, `\s`, `\w` and `\b` would cover all of Unicode, and
/// which gives meanings to more punctuation.
pub fn translate_regex(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |start| start + end.len());
        let (length, replacement) = match rest.as_bytes() {
            [b'\\', b'd', ..] => (2, Some("[0-9]")),
            [b'\\', b'D', ..] => (2, Some("[^0-9]")),
            [b'\\', b's', ..] => (2, Some("[\t\n\x0c\r ]")),
            [b'\\', b'S', ..] => (2, Some("[^\t\n\x0c\r ]")),
            [b'\\', b'w', ..] => (2, Some("[[:word:]]")),
            [b'\\', b'W', ..] => (2, Some("[[:^word:]]")),
            [b'\\', b'b', ..] => (2, Some(r"(?-u:\b)")),
            [b'\\', b'B', ..] => (2, Some(r"(?-u:\B)")),
            [b'\\', b'<' | b'>', ..] => (2, Some(&rest[1..2])),
            [b'\\', b'Q', ..] => {
                let quoted = &rest[2..through(r"\E")];
                out += &regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted));
                (2 + quoted.len(), Some(""))
            }
            [b'\\', b'p' | b'P' | b'x', b'{', ..] => (through("}"), None),
            [b'\\', ..0x80, ..] => (2, None),
            [b'[', b':', ..] if in_class && class_name(rest) => (through(":]"), None),
            [b'[' | b'&' | b'~', ..] if in_class => {
                out.push('\\');
                (1, None)
            }
            [b'[', after @ ..] => {
                in_class = true;
                let negation = usize::from(after.first() == Some(&b'^'));
                (1 + negation + usize::from(after.get(negation) == Some(&b']')), None)
            }
            [b']', ..] => {
                in_class = false;
                (1, None)
            }
            [b'{', after @ ..] if !is_repetition(after) => (1, Some(r"\{")),
            _ => (first.len_utf8(), None),
        };
        out += replacement.unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

/// Whether the text starts like `[:alpha:]`.
fn class_name(text: &str) -> bool {
    text[2..].trim_start_matches(|letter: char| letter.is_ascii_lowercase() || letter == '^').starts_with(":]")
}

/// Whether the text after a brace is like `2,5}`.
fn is_repetition(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit)
        && text.iter().find(|byte| !matches!(byte, b'0'..=b'9' | b',')) == Some(&b'}')
}

fn ignores_case(options: &str) -> bool {
    options.rfind('i') > options.rfind('c')
}

fn spans_lines(options: &str) -> bool {
    options.rfind('s') > options.rfind(['m', 'n', 'p'])
}

/// With `whole`, it matches only all of a text.
pub fn build_regex(pattern: &str, options: &str, whole: bool) -> Result<Regex> {
    if pattern.len() > LONGEST_PATTERN {
        bail!(LimitExceeded, "a regular expression may have at most {LONGEST_PATTERN} bytes");
    }
    if let Some(unknown) = options.chars().find(|option| !"cilmnpsg \t\n".contains(*option)) {
        bail!(InvalidArgument, "'{unknown}' is not an option of regular expressions. Use c, i, l, s or g");
    }
    let compile = |source: &str| {
        let mut builder = RegexBuilder::new(source);
        builder.case_insensitive(ignores_case(options)).dot_matches_new_line(spans_lines(options));
        builder.size_limit(MOST_BYTES).dfa_size_limit(MOST_BYTES).nest_limit(100).build().map_err(|failure| {
            let failure = failure.to_string();
            let cause = failure.lines().last().unwrap_or_default().trim_start_matches("error: ");
            error!(InvalidArgument, "invalid regular expression '{}': {cause}", excerpt(pattern))
        })
    };
    let source = if options.contains('l') { regex::escape(pattern) } else { translate_regex(pattern) };
    // Compiled alone first, so that a stray parenthesis cannot pair with those added here.
    compile(&source).and_then(|alone| if whole { compile(&format!(r"\A(?:{source})\z")) } else { Ok(alone) })
}

pub(super) struct Compiled {
    pattern: String,
    options: String,
    whole: bool,
    pub regex: Regex,
    pub groups: RefCell<CaptureLocations>,
    parsed: OnceCell<Option<Hir>>,
    /// Dropped if it cannot cope.
    automaton: OnceCell<RefCell<Option<Automaton>>>,
}

/// The row's pattern. Compiling costs more than matching a batch, so each thread keeps its latest few.
pub(super) fn compiled(row: Row, options: usize, whole: bool) -> Result<Rc<Compiled>> {
    const KEPT: usize = 8;
    thread_local!(static LATEST: RefCell<Vec<Rc<Compiled>>> = const { RefCell::new(Vec::new()) });
    let (pattern, options) = (row.text(1), if row.has(options) { row.text(options) } else { "" });
    LATEST.with_borrow_mut(|latest| {
        let is_same =
            |known: &&Rc<Compiled>| known.pattern == pattern && known.options == options && known.whole == whole;
        if let Some(known) = latest.iter().find(is_same) {
            return Ok(known.clone());
        }
        let regex = build_regex(pattern, options, whole)?;
        let groups = regex.capture_locations().into();
        latest.truncate(KEPT - 1);
        let (pattern, options, (parsed, automaton)) = (pattern.into(), options.into(), Default::default());
        latest.insert(0, Rc::new(Compiled { pattern, options, whole, regex, groups, parsed, automaton }));
        Ok(latest[0].clone())
    })
}

impl Compiled {
    /// The pattern's tree, from the first batch that is large enough to repay a closer look.
    fn parsed(&self, rows: usize) -> Option<&Hir> {
        const FEWEST_ROWS: usize = 256;
        let parse = || {
            let mut parser = regex_syntax::ParserBuilder::new();
            parser.case_insensitive(ignores_case(&self.options)).dot_matches_new_line(spans_lines(&self.options));
            parser.build().parse(self.regex.as_str()).ok()
        };
        if rows < FEWEST_ROWS { self.parsed.get()? } else { self.parsed.get_or_init(parse) }.as_ref()
    }

    /// The mask of the rows that match, if they are better tested together.
    fn test_all(&self, texts: &Texts) -> Option<Buffer<u8>> {
        let parsed = self.parsed(texts.len())?;
        let mut automaton = self.automaton.get_or_init(|| Automaton::new(parsed).into()).borrow_mut();
        let found = automaton.as_mut().filter(|automaton| automaton.suits(texts))?.test(texts);
        automaton.take_if(|_| found.is_none());
        found
    }

    /// The first match from `start` on. Finding groups is slower, so they are noted only when wanted.
    pub fn find<'a>(&self, text: &'a str, start: usize, with_groups: bool) -> Option<regex::Match<'a>> {
        match with_groups {
            true => self.regex.captures_read_at(&mut self.groups.borrow_mut(), text, start),
            false => self.regex.find_at(text, start),
        }
    }

    /// A group of the latest match.
    fn group<'a>(&self, found: regex::Match<'a>, text: &'a str, group: usize) -> &'a str {
        match group {
            0 => found.as_str(),
            _ => self.groups.borrow().get(group).map_or("", |(start, end)| &text[start..end]),
        }
    }
}

fn matches(call: &Call, whole: bool) -> Result<Vector> {
    call.with_constant(&[1, 2], &|call| {
        let pattern = compiled(call.row(0), 2, whole)?;
        match pattern.test_all(call.arguments[0].texts()) {
            Some(found) => Ok(Vector::from_mask(found)),
            None => call.booleans(&mut |row| Ok(pattern.regex.is_match(row.text(0)))),
        }
    })
}

fn extract(call: &Call) -> Result<Vector> {
    let has_group = call.signature.arguments.get(2) == Some(&DataType::BigInt);
    call.with_constant(&[1, 2, 3], &|call| {
        let pattern = compiled(call.row(0), 2 + usize::from(has_group), false)?;
        let group = if has_group { call.row(0).integer(2) } else { 0 };
        if !(0..=9).contains(&group) {
            bail!(InvalidArgument, "the group must be from 0 to 9, not {group}");
        }
        let margins = pattern.parsed(call.rows).and_then(|parsed| margins(parsed, group as u32));
        call.slices(&mut |row| {
            let text = row.text(0);
            if let Some((before, after)) = margins {
                return Ok(pattern
                    .find(text, 0, false)
                    .map_or("", |found| &text[found.start() + before..found.end() - after]));
            }
            Ok(pattern.find(text, 0, group > 0).map_or("", |found| pattern.group(found, text, group as usize)))
        })
    })
}

/// The bytes that a match has before and after a group, if they never vary. Then the group needs no search of its own.
fn margins(pattern: &Hir, group: u32) -> Option<(usize, usize)> {
    let parts = if let HirKind::Concat(parts) = pattern.kind() { parts } else { std::slice::from_ref(pattern) };
    let place = parts.iter().position(|part| matches!(part.kind(), HirKind::Capture(found) if found.index == group))?;
    let length =
        |part: &Hir| part.properties().maximum_len().filter(|&most| part.properties().minimum_len() == Some(most));
    let total = |parts: &[Hir]| parts.iter().map(length).sum::<Option<usize>>();
    total(&parts[..place]).zip(total(&parts[place + 1..]))
}

/// A replacement as pieces of literal text, each perhaps followed by a group.
fn parse_replacement<'a>(mut rest: &'a str, regex: &Regex) -> Result<Vec<(&'a str, Option<usize>)>> {
    let mut pieces = Vec::new();
    while let Some((literal, after)) = rest.split_once('\\') {
        pieces.push(match after.bytes().next() {
            Some(b'\\') => (&rest[..=literal.len()], None),
            Some(digit @ b'0'..=b'9') if usize::from(digit - b'0') < regex.captures_len() => {
                (literal, Some(usize::from(digit - b'0')))
            }
            _ => bail!(
                InvalidArgument,
                "in a replacement, \\ must be followed by \\ or the number of one of the pattern's groups"
            ),
        });
        rest = &after[1..];
    }
    pieces.push((rest, None));
    Ok(pieces)
}

fn replace(call: &Call) -> Result<Vector> {
    call.with_constant(&[1, 2, 3], &|call| {
        let pattern = compiled(call.row(0), 3, false)?;
        let pieces = parse_replacement(call.row(0).text(2), &pattern.regex)?;
        let (with_groups, all) = (pieces.iter().any(|(_, group)| *group > Some(0)), pattern.options.contains('g'));
        call.texts(&mut |row, out| {
            let (text, mut copied, mut start, mut is_first) = (row.text(0), 0, 0, true);
            while start <= text.len()
                && (all || is_first)
                && let Some(found) = pattern.find(text, start, with_groups)
            {
                // An empty match counts only if it does not touch the match before it.
                if !is_first && found.end() == copied {
                    start = copied + text[copied..].chars().next().map_or(1, char::len_utf8);
                    continue;
                }
                out.push(&text[copied..found.start()])?;
                for (literal, group) in &pieces {
                    out.push(literal)?;
                    out.push(group.map_or("", |group| pattern.group(found, text, group)))?;
                }
                (copied, start, is_first) = (found.end(), found.end(), false);
            }
            out.push(&text[copied..])
        })
    })
}

fn escape(row: Row, out: &mut Output) -> Result<()> {
    row.bytes(0).iter().try_for_each(|&byte| match byte {
        0 => out.push(r"\x00"),
        b'_' | 0x80.. => out.push([byte]),
        _ if byte.is_ascii_alphanumeric() => out.push([byte]),
        _ => out.push([b'\\', byte]),
    })
}
