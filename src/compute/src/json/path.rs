//! Paths into a document: `$.a[0]`, the pointer `/a/0`, or a bare key.

use basalt_types::{Result, bail, error};

use super::{members, opening, unquoted};
use crate::text::excerpt;

/// Following a path recurses once for each wildcard, and reads a document at most once for each step.
const MOST_STEPS: usize = 200;

enum Step {
    Key(String),
    /// From the end if negative.
    Index(i64),
    /// A part of a pointer, which is an index if it meets an array.
    KeyOrIndex(String),
    /// Every member of a value that opens with this byte.
    All(u8),
    /// A value and all below it.
    Descendants,
}

pub struct Path(Vec<Step>);

impl Path {
    pub fn index(index: i64) -> Self {
        Self(vec![Step::Index(index)])
    }

    pub fn new(text: &str) -> Result<Self> {
        let steps = match text.split_at_checked(1) {
            _ if text.is_empty() => Vec::new(),
            Some(("$", rest)) => parse_steps(rest).ok_or_else(|| {
                error!(InvalidArgument, "'{}' is not a JSON path. Write for example '$.a[0].\"b c\"'", excerpt(text))
            })?,
            Some(("/", rest)) => {
                rest.split('/').map(|part| Step::KeyOrIndex(part.replace("~1", "/").replace("~0", "~"))).collect()
            }
            _ => vec![Step::Key(text.to_owned())],
        };
        if steps.len() > MOST_STEPS {
            bail!(LimitExceeded, "a JSON path may have at most {MOST_STEPS} steps");
        }
        if steps.iter().any(|step| matches!(step, Step::Descendants)) {
            bail!(Unsupported, "the JSON path steps .. and ** are not supported. Name each level, or use .* or [*]");
        }
        Ok(Self(steps))
    }

    /// Whether it can lead to several values.
    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::All(_) | Step::Descendants))
    }

    /// Appends the values that the path leads to.
    pub fn find<'a>(&self, json: &'a [u8], found: &mut Vec<&'a [u8]>) {
        follow(&self.0, json, found);
    }
}

fn follow<'a>(steps: &[Step], mut json: &'a [u8], found: &mut Vec<&'a [u8]>) -> Option<()> {
    for (done, step) in steps.iter().enumerate() {
        (_, json) = match (step, opening(json)) {
            (Step::Key(wanted) | Step::KeyOrIndex(wanted), b'{') => {
                members(json).find(|(key, _)| unquoted(key) == wanted.as_bytes())?
            }
            (Step::KeyOrIndex(digits), b'[') => members(json).nth(digits.parse().ok()?)?,
            (Step::Index(index), b'[') => {
                let origin = if *index < 0 { members(json).count() as i64 } else { 0 };
                members(json).nth((origin + index).try_into().ok()?)?
            }
            (Step::All(wanted), kind) if *wanted == kind => {
                members(json).for_each(|(_, member)| _ = follow(&steps[done + 1..], member, found));
                return Some(());
            }
            _ => return None,
        };
    }
    found.push(json);
    Some(())
}

fn parse_steps(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !rest.is_empty() && steps.len() <= MOST_STEPS {
        let step;
        (step, rest) = match rest.as_bytes() {
            [b'.', b'.', ..] | [b'.', b'*', b'*', ..] => return Some(vec![Step::Descendants]),
            [b'.', b'*', ..] => (Step::All(b'{'), &rest[2..]),
            [b'.', b'"', ..] => {
                let (quoted, after) = rest[1..].split_at(super::string_len(&rest.as_bytes()[1..]));
                (Step::Key(serde_json::from_slice(quoted.as_bytes()).ok()?), after)
            }
            [b'.', ..] => {
                let (key, after) = rest[1..].split_at(rest[1..].find(['.', '[']).unwrap_or(rest.len() - 1));
                (Step::Key(Some(key).filter(|key| !key.is_empty())?.to_owned()), after)
            }
            [b'[', ..] => match rest[1..].split_once(']')? {
                ("*", after) => (Step::All(b'['), after),
                (index, after) => (
                    Step::Index(
                        index
                            .strip_prefix("#-")
                            .map_or_else(|| index.parse(), |back| back.parse().map(i64::wrapping_neg))
                            .ok()?,
                    ),
                    after,
                ),
            },
            _ => return None,
        };
        steps.push(step);
    }
    Some(steps)
}
