//! Values as text, in DuckDB's spellings. CAST and the file formats share these, so they agree on every value.
//!
//! The parsers take what CAST takes, which is more than a value's usual spelling: `' +7 '` and `'6.5'` are both the
//! integer 7. Code that guesses a type must look at the spelling itself.

mod instants;
mod nested;
mod number;
mod temporal;
mod time_format;
mod uuid;
mod write;

pub use instants::{
    ClockReading, parse_instant, parse_time, parse_timestamp_ns, parse_utc_offset, write_instant, write_timestamp_ns,
};
pub(crate) use nested::{for_each_item, read_item, write_item, write_quoted};
pub use number::{parse_boolean, parse_decimal, parse_double, parse_integer};
pub use temporal::{parse_date, parse_interval, parse_timestamp};
pub use time_format::{MONTHS, TimeFormat, WEEKDAYS};
pub use uuid::{parse_uuid, write_uuid};
pub use write::{
    display, write_blob, write_boolean, write_date, write_decimal, write_double, write_float, write_integer,
    write_interval, write_narrow_integer, write_timestamp, write_value,
};

/// Appends the bytes that `text` spells in ASCII and `\xFF` escapes. On failure, some may have been appended.
pub fn parse_blob(out: &mut Vec<u8>, mut text: &[u8]) -> Option<()> {
    let nibble = |digit: u8| char::from(digit).to_digit(16);
    loop {
        let (byte, rest) = match text {
            [] => return Some(()),
            [b'\\', b'x', high, low, rest @ ..] => ((nibble(*high)? * 16 + nibble(*low)?) as u8, rest),
            [b'\\' | 0x80.., ..] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        out.push(byte);
        text = rest;
    }
}

/// As much of a text as an error message should quote.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown = &text[..text.floor_char_boundary(LONGEST)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}
