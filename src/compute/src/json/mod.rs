//! JSON, read where it lies. serde_json checks a text once, when it is cast; after that, finding a part only skips
//! over the others. Nothing here recurses over a document, so its depth is not limited.
//!
//! The slots of NULLs hold any text, so on malformed input these functions give something meaningless, never a panic.

mod path;
mod write;

use std::borrow::Cow;

use serde_json::value::RawValue;

pub use path::Path;
pub use write::{minified_bound, string_bound, write_double, write_minified, write_string};

/// Says what is wrong, and where.
pub fn validate(text: &[u8]) -> Result<(), String> {
    serde_json::from_slice::<&RawValue>(text).map(drop).map_err(|failure| failure.to_string())
}

/// The punctuation and scalars of a text.
#[derive(Clone)]
pub struct Tokens<'a>(pub &'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        let len = match text.first()? {
            b'"' => string_len(text),
            b'[' | b']' | b'{' | b'}' | b',' | b':' => 1,
            _ => text.iter().position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' ')).unwrap_or(text.len()).max(1),
        };
        let token;
        (token, self.0) = text.split_at(len);
        Some(token)
    }
}

impl<'a> Tokens<'a> {
    /// All of the value that comes next; `None` at a closing bracket.
    fn value(&mut self) -> Option<&'a [u8]> {
        let (start, mut depth) = (self.0.trim_ascii_start(), 0u32);
        loop {
            match self.next()?[0] {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if depth == 0 {
                return Some(&start[..start.len() - self.0.len()]);
            }
        }
    }
}

fn string_len(text: &[u8]) -> usize {
    let mut len = 1;
    while len < text.len() {
        match text[len] {
            b'"' => return len + 1,
            b'\\' => len += 2,
            _ => len += 1,
        }
    }
    text.len()
}

/// The first byte of a value, which tells its kind.
pub fn opening(json: &[u8]) -> u8 {
    json.trim_ascii_start().first().copied().unwrap_or(b'n')
}

/// The members of an object with their keys in quotes, or the items of an array with empty keys. A scalar has none.
pub fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let kind = opening(json);
    let mut tokens = Tokens(if matches!(kind, b'[' | b'{') { &json.trim_ascii_start()[1..] } else { &[] });
    std::iter::from_fn(move || {
        let key = if kind == b'{' { tokens.next().filter(|_| tokens.next() == Some(b":"))? } else { &[] };
        let value = tokens.value()?;
        tokens.next();
        Some((key, value))
    })
}

/// The text that a string token stands for. One that escapes half a surrogate pair keeps its escapes.
pub fn unquoted(token: &[u8]) -> Cow<'_, [u8]> {
    let written = token.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(token);
    match memchr::memchr(b'\\', written).and_then(|_| serde_json::from_slice::<String>(token).ok()) {
        Some(text) => text.into_bytes().into(),
        None => written.into(),
    }
}

/// A value as SQL text: a string without its quotes, `None` for null, and anything else minified.
pub fn as_text(json: &[u8]) -> Option<Cow<'_, [u8]>> {
    match opening(json) {
        b'n' => None,
        b'"' => Some(unquoted(json.trim_ascii())),
        _ => {
            let mut text = Vec::new();
            write_minified(&mut text, json);
            Some(text.into())
        }
    }
}
