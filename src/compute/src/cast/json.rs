//! Casts to and from JSON.

use basalt_types::{DataType, Result, StringsBuilder, Texts, Vector};

use super::{Caster, PURPOSE, Rejects};
use crate::json;

impl Caster<'_> {
    /// Each value as JSON. Unlike a cast, which reads text as JSON, this makes a JSON string of it.
    pub fn to_json(&self, vector: &Vector, from: &DataType) -> Result<Vector> {
        if from.is_nested() || matches!(from, DataType::Json | DataType::Null) {
            return self.cast(vector, from, &DataType::Json);
        }
        let mut strings = StringsBuilder::with_capacity(vector.len(), 0);
        if from.is_float() {
            vector.floats().iter().for_each(|&value| strings.push_with(|out| json::write_double(out, value)));
            return Ok(Vector::from(Texts::plain(strings.finish())).with_validity(vector.validity().cloned()));
        }
        let texts = self.cast(vector, from, &DataType::Varchar)?;
        // Rows may share one long text, so the least that they need is reserved before they are read.
        self.budget.reserve_buffer(PURPOSE, texts.texts().text_bytes())?;
        let _room = self.budget.reserve_buffer(PURPOSE, texts.texts().iter().map(json::string_bound).sum())?;
        for text in texts.texts().iter() {
            strings.push_with(|out| match from {
                DataType::Decimal { .. } => write_decimal(out, text),
                _ if from.is_integer() || *from == DataType::Boolean => out.extend_from_slice(text),
                _ => json::write_string(out, text),
            });
        }
        Ok(Vector::from(Texts::plain(strings.finish())).with_validity(vector.validity().cloned()))
    }

    /// JSON's null is NULL, and a string is cast as its text would be.
    pub(super) fn read_json(&self, vector: &Vector, to: &DataType, rejects: &mut Rejects) -> Result<Vector> {
        let _room = self.budget.reserve_buffer(PURPOSE, vector.texts().text_bytes())?;
        let present =
            vector.texts().iter().enumerate().map(|(row, text)| vector.is_valid(row) && json::opening(text) != b'n');
        let vector = vector.clone().with_validity(Some(present.map(u8::from).collect()));
        if to.is_nested() {
            let nested = self.parse_nested(&vector, &DataType::Json, to, rejects)?;
            rejects.rows.retain(|&row| vector.is_valid(row));
            return Ok(nested.with_validity(vector.validity().cloned()));
        }
        let text = |json| match (json::opening(json), to.is_numeric()) {
            (b'"', _) => json::unquoted(<[u8]>::trim_ascii(json)),
            (b't', true) => b"1".into(),
            (b'f', true) => b"0".into(),
            _ => json.into(),
        };
        let texts = Vector::from(Texts::from_iter(vector.texts().iter().map(text)));
        self.cast(&texts.with_validity(vector.validity().cloned()), &DataType::Varchar, to)
    }
}

/// With a digit on each side of the point, and no more zeros at the end.
fn write_decimal(out: &mut Vec<u8>, text: &[u8]) {
    let Some(point) = memchr::memchr(b'.', text) else { return out.extend_from_slice(text) };
    out.extend_from_slice(&text[..point]);
    out.extend(text[..point].last().is_none_or(|last| *last == b'-').then_some(b'0'));
    out.extend_from_slice(&text[point..=text.iter().rposition(|&digit| digit != b'0').unwrap_or(0).max(point + 1)]);
}
