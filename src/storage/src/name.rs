//! The full name of a table, view or macro: `t` in the schema `main`, and `sales.t` elsewhere. A part that holds a
//! period or a double quote is quoted as in SQL, so no two objects share a full name, and messages can show it as it is.

use std::borrow::Cow;

use crate::fold_name;

pub const MAIN_SCHEMA: &str = "main";
/// Each connection has its own.
pub const TEMP_SCHEMA: &str = "temp";

/// Starts the name of a table that the engine keeps for itself. SQL can spell no such name.
pub const INTERNAL_PREFIX: &str = ".";

pub fn full_name(schema: &str, name: &str) -> String {
    let spelt = |part: &str| match part.contains(['.', '"']) {
        true => format!("\"{}\"", part.replace('"', "\"\"")),
        false => part.to_owned(),
    };
    if schema.eq_ignore_ascii_case(MAIN_SCHEMA) { spelt(name) } else { format!("{}.{}", spelt(schema), spelt(name)) }
}

/// The schema, and the name within it.
pub fn split_name(full_name: &str) -> (Cow<'_, str>, Cow<'_, str>) {
    fn unquoted(part: &str) -> Cow<'_, str> {
        let inner = part.strip_prefix('"').and_then(|part| part.strip_suffix('"'));
        inner.map_or(part.into(), |inner| inner.replace("\"\"", "\"").into())
    }
    let mut is_quoted = false;
    let period = full_name.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        byte == b'.' && !is_quoted
    });
    match period {
        Some(at) => (unquoted(&full_name[..at]), unquoted(&full_name[at + 1..])),
        None => (MAIN_SCHEMA.into(), unquoted(full_name)),
    }
}

pub fn is_in_schema(full_name: &str, schema: &str) -> bool {
    fold_name(&split_name(full_name).0) == fold_name(schema)
}

pub fn is_temporary(full_name: &str) -> bool {
    full_name.get(..=TEMP_SCHEMA.len()).is_some_and(|start| start.eq_ignore_ascii_case("temp."))
}
