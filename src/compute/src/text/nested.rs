//! Lists as `[1, NULL]`, structs as `{'a': 1}` and structs without names as `(1, 2)`.

use basalt_types::{DataType, Value};

use super::write_value;

pub(super) fn write_nested(out: &mut Vec<u8>, value: &Value, data_type: &DataType) {
    let fields = if let Value::Struct(fields) = value { &fields[..] } else { &[] };
    let [open, close] = match fields.first() {
        None => *b"[]",
        Some((name, _)) if name.is_empty() => *b"()",
        Some(_) => *b"{}",
    };
    out.push(open);
    for (index, child) in value.children().enumerate() {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        if open == b'{' {
            write_quoted(out, fields[index].0.as_bytes());
            out.extend_from_slice(b": ");
        }
        // The list after IN has the type of its items.
        let child_type = data_type.item().or(data_type.fields().get(index).map(|field| &field.data_type));
        let child_type = child_type.unwrap_or(data_type);
        let start = out.len();
        write_value(out, child, child_type);
        let is_bare = matches!(child, Value::Null | Value::List(_) | Value::Struct(_))
            || (fields.is_empty() && *child_type == DataType::Json);
        if !is_bare && needs_quotes(&out[start..]) {
            let text = out.split_off(start);
            write_quoted(out, &text);
        }
    }
    out.extend_from_slice(if open == b'(' && fields.len() == 1 { b"," } else { b"" });
    out.push(close);
}

fn needs_quotes(text: &[u8]) -> bool {
    text.is_empty()
        || text.trim_ascii().len() < text.len()
        || text.eq_ignore_ascii_case(b"null")
        || text.iter().any(|byte| b",:='\"\\()[]{}".contains(byte))
}

fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    for &byte in text {
        out.extend_from_slice(if b"'\\".contains(&byte) { b"\\" } else { b"" });
        out.push(byte);
    }
    out.push(b'\'');
}
