//! Lists as `[1, NULL]`, structs as `{'a': 1}` and structs without names as `(1, 2)`.

use std::borrow::Cow;

/// Writes an item's text, in quotes if it would otherwise be read as something else.
pub fn write_item(out: &mut Vec<u8>, text: &[u8]) {
    let needs_quotes = text.is_empty()
        || text.trim_ascii().len() < text.len()
        || text.eq_ignore_ascii_case(b"null")
        || text.iter().any(|byte| b",:='\"\\()[]{}".contains(byte));
    if needs_quotes { write_quoted(out, text) } else { out.extend_from_slice(text) }
}

pub fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    for &byte in text {
        out.extend_from_slice(if b"'\\".contains(&byte) { b"\\" } else { b"" });
        out.push(byte);
    }
    out.push(b'\'');
}

/// The place of the first `wanted` outside quotes and brackets, or else the end. `None` if those do not close.
fn find_outside(text: &[u8], wanted: u8) -> Option<usize> {
    let (mut depth, mut quote, mut place) = (0u32, None, 0);
    while let Some(&byte) = text.get(place) {
        match (quote, byte) {
            (Some(_), b'\\') => place += 1,
            (Some(open), _) => quote = Some(open).filter(|open| *open != byte),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'[' | b'{' | b'(') => depth += 1,
            (None, b']' | b'}' | b')') => depth = depth.checked_sub(1)?,
            _ if byte == wanted && depth == 0 => return Some(place),
            _ => {}
        }
        place += 1;
    }
    (depth == 0 && quote.is_none()).then_some(text.len())
}

/// What an item's text stands for; `None` for NULL.
pub fn read_item(written: &[u8]) -> Option<Cow<'_, [u8]>> {
    match written.trim_ascii() {
        [first @ (b'\'' | b'"'), quoted @ .., last] if first == last => {
            let mut escaped = false;
            let kept = quoted.iter().filter(|&&byte| {
                escaped = byte == b'\\' && !escaped;
                !escaped
            });
            Some(kept.copied().collect())
        }
        bare => (!bare.eq_ignore_ascii_case(b"null")).then_some(bare.into()),
    }
}

/// Calls `visit` with each item between the brackets, as written, and with its key if the brackets are braces.
pub fn for_each_item<'a>(
    text: &'a [u8],
    [open, close]: [u8; 2],
    visit: &mut dyn FnMut(&'a [u8], &'a [u8]) -> Option<()>,
) -> Option<()> {
    let mut rest = text.trim_ascii().strip_prefix(&[open])?.strip_suffix(&[close])?;
    while !rest.trim_ascii().is_empty() {
        let (item, after) = rest.split_at(find_outside(rest, b',')?);
        match open {
            b'{' => {
                item.split_at_checked(find_outside(item, b':')?).and_then(|(key, value)| visit(key, value.get(1..)?))?
            }
            _ => visit(&[], item)?,
        }
        rest = after.get(1..).unwrap_or_default();
    }
    Some(())
}
