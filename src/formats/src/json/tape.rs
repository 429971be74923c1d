//! Checks JSON text and lists its values in the order written, so that later steps skip over any of them at once.
//!
//! `{"a":[1,2],"b":null}` gives: object, "a", array, 1, 2, "b", null. Each token knows the one after its last member.

use basalt_types::vector::PADDING;
use basalt_types::{Budget, Reservation, Result};
use wide::u8x16;

use crate::PURPOSE;

/// Arrays and objects inside one another.
pub const DEEPEST: usize = 500;
/// The token that stands for a missing key. It is a null.
pub const ABSENT: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    /// A string with a backslash.
    Escaped,
    /// `NaN` or an infinity without quotes, as Python writes them. It counts as that string.
    Word,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub struct Token {
    /// A string's quotes lie outside its span.
    pub start: u32,
    pub end: u32,
    pub next: u32,
    pub kind: Kind,
}

/// Where the text stops being JSON, and what should be there.
pub struct Flaw {
    pub position: usize,
    pub expected: &'static str,
}

pub const TOO_DEEP: &str = "at most 500 arrays and objects inside one another";

pub struct Tape {
    /// Followed by [`PADDING`] zeros, at which every scan stops.
    text: Vec<u8>,
    tokens: Vec<Token>,
    open: Vec<u32>,
    pub has_words: bool,
    _room: Reservation,
}

impl Tape {
    /// An empty tape over `text`, which is shorter than 4 GiB.
    pub fn new(mut text: Vec<u8>, budget: &Budget) -> Result<Self> {
        const SHORT: usize = 1 << 20;
        // A token takes two bytes with its comma. For a long text that bound is too loose to reserve.
        let follows_token = |byte: &&u8| matches!(byte, b',' | b':' | b'[' | b'{' | b'\n');
        let most_tokens = if text.len() < SHORT { text.len() / 2 } else { text.iter().filter(follows_token).count() };
        let room = budget.reserve_buffer(PURPOSE, text.len() as u64 + 2 * (most_tokens * size_of::<Token>()) as u64)?;
        let mut tokens = Vec::with_capacity(most_tokens.min(text.len() / 6) + 2);
        tokens.push(Token { start: 0, end: 0, next: 1, kind: Kind::Null });
        text.extend_from_slice(&[0; PADDING]);
        Ok(Self { text, tokens, open: Vec::new(), has_words: false, _room: room })
    }

    pub fn text(&self) -> &[u8] {
        &self.text[..self.text.len() - PADDING]
    }

    pub fn padded_text(&self) -> &[u8] {
        &self.text
    }

    #[inline(always)]
    pub fn token(&self, index: u32) -> Token {
        self.tokens[index as usize]
    }

    /// Where a value is written, with the quotes of a string.
    pub fn span(&self, index: u32) -> std::ops::Range<usize> {
        let Token { start, end, kind, .. } = self.token(index);
        let quote = usize::from(matches!(kind, Kind::String | Kind::Escaped));
        start as usize - quote..end as usize + quote
    }

    /// The tokens of an array's items, or of an object's keys and values in turn.
    #[inline(always)]
    pub fn children(&self, parent: u32) -> impl Iterator<Item = u32> {
        let (mut child, end) = (parent + 1, self.token(parent).next);
        std::iter::from_fn(move || {
            let current = (child < end).then_some(child)?;
            child = self.token(current).next;
            Some(current)
        })
    }

    #[inline(always)]
    pub fn skip_spaces(&self, position: usize) -> usize {
        skip_spaces(&self.text, position)
    }

    /// Adds the value that starts at `position`. Gives its token and the position after it.
    pub fn read(&mut self, position: usize) -> Result<(u32, usize), Flaw> {
        let first = self.tokens.len();
        self.open.clear();
        self.read_value(position).map(|end| (first as u32, end)).inspect_err(|_| self.tokens.truncate(first))
    }

    fn read_value(&mut self, mut at: usize) -> Result<usize, Flaw> {
        let Self { text, tokens, open, has_words, .. } = self;
        let (text, mut in_object) = (text.as_slice(), false);
        loop {
            if in_object {
                at = read_key(text, at, tokens)?;
            }
            at = match text[at] {
                b'"' => read_string(text, at, tokens)?,
                opening @ (b'{' | b'[') => {
                    let (kind, inner) =
                        (if opening == b'{' { Kind::Object } else { Kind::Array }, skip_spaces(text, at + 1));
                    push(tokens, kind, at, inner + 1);
                    // Each closing bracket is two above its opening one.
                    if text[inner] != opening + 2 {
                        if open.len() == DEEPEST {
                            return Err(Flaw { position: at, expected: TOO_DEEP });
                        }
                        open.push(tokens.len() as u32 - 1);
                        (at, in_object) = (inner, kind == Kind::Object);
                        continue;
                    }
                    inner + 1
                }
                _ => {
                    let (kind, end) = read_bare(text, at).ok_or(Flaw { position: at, expected: "a value" })?;
                    *has_words |= kind == Kind::Word;
                    push(tokens, kind, at, end);
                    end
                }
            };
            loop {
                let Some(&parent) = open.last() else { return Ok(at) };
                at = skip_spaces(text, at);
                if text[at] == b',' {
                    at = skip_spaces(text, at + 1);
                    break;
                }
                if text[at] != if in_object { b'}' } else { b']' } {
                    return Err(Flaw {
                        position: at,
                        expected: if in_object { "a comma or }" } else { "a comma or ]" },
                    });
                }
                at += 1;
                let next = tokens.len() as u32;
                (tokens[parent as usize].end, tokens[parent as usize].next) = (at as u32, next);
                open.pop();
                in_object = open.last().is_some_and(|&outer| tokens[outer as usize].kind == Kind::Object);
            }
        }
    }
}

#[inline(always)]
fn push(tokens: &mut Vec<Token>, kind: Kind, start: usize, end: usize) {
    tokens.push(Token { start: start as u32, end: end as u32, next: tokens.len() as u32 + 1, kind });
}

#[inline(always)]
fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while text[at] <= b' ' && matches!(text[at], b' ' | b'\n' | b'\r' | b'\t') {
        at += 1;
    }
    at
}

/// Gives the start of the key's value.
#[inline(always)]
fn read_key(text: &[u8], at: usize, tokens: &mut Vec<Token>) -> Result<usize, Flaw> {
    if text[at] != b'"' {
        return Err(Flaw { position: at, expected: "a key in double quotes" });
    }
    let colon = skip_spaces(text, read_string(text, at, tokens)?);
    if text[colon] != b':' {
        return Err(Flaw { position: colon, expected: "a colon" });
    }
    Ok(skip_spaces(text, colon + 1))
}

#[inline(always)]
fn read_string(text: &[u8], quote: usize, tokens: &mut Vec<Token>) -> Result<usize, Flaw> {
    let (mut at, mut kind) = (quote + 1, Kind::String);
    loop {
        let block = u8x16::from_array(*text[at..].first_chunk().expect("the text is padded"));
        let is_control = block.min(u8x16::splat(0x1f)).simd_eq(block);
        let stops = (block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\')) | is_control).to_bitmask();
        if stops == 0 {
            at += 16;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        if text[at] == b'"' {
            push(tokens, kind, quote + 1, at);
            return Ok(at + 1);
        }
        (at, kind) = (skip_escape(text, at)?, Kind::Escaped);
    }
}

fn skip_escape(text: &[u8], at: usize) -> Result<usize, Flaw> {
    match &text[at..at + 6] {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'\\', b'u', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => Ok(at + 6),
        [b'\\', ..] => Err(Flaw { position: at, expected: r"an escape such as \n, \\ or \u00e9" }),
        _ => Err(Flaw { position: at, expected: r"a closing quote, or \n and \t for line breaks and tabs" }),
    }
}

/// A number or a word, and its end.
#[inline(always)]
fn read_bare(text: &[u8], start: usize) -> Option<(Kind, usize)> {
    let digits = |from: usize| {
        let mut end = from;
        while text[end].is_ascii_digit() {
            end += 1;
        }
        (end > from).then_some(end)
    };
    let first = start + usize::from(text[start] == b'-');
    let Some(mut end) = digits(first) else {
        return match text[start..] {
            [b'n', b'u', b'l', b'l', ..] => Some((Kind::Null, start + 4)),
            [b't', b'r', b'u', b'e', ..] => Some((Kind::Boolean, start + 4)),
            [b'f', b'a', b'l', b's', b'e', ..] => Some((Kind::Boolean, start + 5)),
            [b'N', b'a', b'N', ..] => Some((Kind::Word, start + 3)),
            _ => text[first..].starts_with(b"Infinity").then_some((Kind::Word, first + 8)),
        };
    };
    if text[first] == b'0' && end > first + 1 {
        return None;
    }
    if text[end] == b'.' {
        end = digits(end + 1)?;
    }
    if text[end] | 0x20 == b'e' {
        end = digits(end + 1 + usize::from(matches!(text[end + 1], b'+' | b'-')))?;
    }
    Some((Kind::Number, end))
}
