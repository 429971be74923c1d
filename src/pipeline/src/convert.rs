//! Gives fields the types that expressions and tables need. What comes from outside is never rounded on the way.

use basalt_compute::cast::Caster;
use basalt_compute::json::{opening, write_string};
use basalt_compute::text::parse_integer;
use basalt_compute::zone::Zone;
use basalt_formats::convert_json;
use basalt_types::{Budget, DataType, Result, StringsBuilder, Texts, Vector};

use crate::rows::{Column, Failures, pick, salvage, scatter};

/// The sorts of JSON value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Null,
    Boolean,
    Number,
    /// An integer beyond 2^53, which a type that it shared with fractions would round.
    Long,
    Text,
    Nested,
}

impl Sort {
    pub fn of(json: &Vector, row: usize) -> Self {
        let text = if json.is_valid(row) { json.texts().get(row) } else { b"null" };
        match opening(text) {
            b'n' => Self::Null,
            b't' | b'f' => Self::Boolean,
            b'"' => Self::Text,
            b'[' | b'{' => Self::Nested,
            _ if text.len() > 15 && is_long(text) => Self::Long,
            _ => Self::Number,
        }
    }

    /// The type for those of the values that are of this sort.
    pub fn data_type(self, json: &Vector) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Text => DataType::Varchar,
            Self::Nested => DataType::Json,
            Self::Number | Self::Long => {
                let numbers =
                    (0..json.len()).filter(|&row| Self::of(json, row) == self).map(|row| json.texts().get(row));
                let width = |number: &[u8]| match number.len() {
                    _ if !is_whole(number) => 2,
                    ..=18 => 0,
                    19..=38 => usize::from(str::from_utf8(number).is_ok_and(|digits| digits.parse::<i64>().is_err())),
                    _ => 2,
                };
                [DataType::BigInt, DataType::HugeInt, DataType::Double][numbers.map(width).max().unwrap_or(0)].clone()
            }
        }
    }
}

fn is_whole(number: &[u8]) -> bool {
    number.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9'))
}

fn is_long(number: &[u8]) -> bool {
    is_whole(number) && parse_integer(number).is_none_or(is_beyond_double)
}

fn is_beyond_double(value: i128) -> bool {
    value.unsigned_abs() > 1 << f64::MANTISSA_DIGITS
}

/// The rows that have an integer beyond 2^53, with those integers.
pub fn long_integers(Column { data_type, values, .. }: &Column) -> Vec<(usize, i128)> {
    let integer = |row| match data_type {
        DataType::Json if Sort::of(values, row) == Sort::Long => parse_integer(values.texts().get(row)),
        DataType::Json => None,
        _ => values.value(row, data_type).stored_integer().filter(|value| is_beyond_double(*value)),
    };
    let rows = if data_type.is_integer() || *data_type == DataType::Json { values.len() } else { 0 };
    (0..rows).filter_map(|row| Some((row, integer(row)?))).collect()
}

/// Writes text that has no type of its own: as a number if JSON would spell one so, and else as a string.
pub fn write_loosely(out: &mut Vec<u8>, text: &[u8]) {
    let looks_numeric = matches!(text, [b'-' | b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9']) && text.len() <= 38;
    // An exponent is more likely part of a code, such as 12e345.
    let is_plain = || text.iter().all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9'));
    if matches!(text, b"true" | b"false")
        || (looks_numeric && is_plain() && basalt_compute::json::validate(text).is_ok())
    {
        out.extend_from_slice(text);
    } else {
        write_string(out, text);
    }
}

/// Text as JSON, by [`write_loosely`].
pub fn loosen(texts: &Vector) -> Vector {
    let mut strings = StringsBuilder::with_capacity(texts.len(), texts.bytes() as usize);
    for (row, text) in texts.texts().iter().enumerate() {
        strings.push_with(
            |out| if texts.is_valid(row) { write_loosely(out, text) } else { out.extend_from_slice(b"null") },
        );
    }
    Texts::plain(strings.finish()).into()
}

pub fn to_json(values: &Vector, from: &DataType, budget: &Budget) -> Result<Vector> {
    Caster { or_null: false, zone: &Zone::UTC, budget }.to_json(values, from)
}

pub fn convert_all(values: &Vector, from: &DataType, to: &DataType, budget: &Budget) -> Result<Vector> {
    match from {
        _ if values.is_all_null() || *to == DataType::Null => Ok(Vector::nulls(to, values.len())),
        DataType::Json => convert_json(values, to, budget),
        _ if from == to => Ok(values.clone()),
        DataType::Varchar if !to.is_nested() && *to != DataType::Json => {
            convert_json(&to_json(values, from, budget)?, to, budget)
        }
        _ => Caster { or_null: false, zone: &Zone::UTC, budget }.cast(values, from, to),
    }
}

/// The rows that do not fit fail, and are NULL.
pub fn convert(column: &Column, to: &DataType, failures: &mut Failures, budget: &Budget) -> Result<Vector> {
    let Column { name, data_type, values, .. } = column;
    if data_type == to && *to != DataType::Json {
        return Ok(values.clone());
    }
    let mut attempt = |rows: &[u32]| match convert_all(&pick(values, rows), data_type, to, budget) {
        Ok(converted) => Ok(vec![converted]),
        Err(error) => Err(error.reword(|message| format!("in the field \"{name}\", {message}"))),
    };
    let converted = salvage((0..values.len() as u32).collect(), failures, &mut attempt)?;
    let parts = converted.iter().map(|(rows, converted)| (&rows[..], converted[0].clone()));
    Ok(scatter(&Vec::from_iter(parts), values.len(), to))
}
