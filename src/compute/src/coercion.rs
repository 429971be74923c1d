//! Which types meet, and as what. The rules are DuckDB's.
//!
//! Literals give way: a string literal takes the type of whatever it meets, and an integer literal takes the type of
//! another integer if it fits.

use basalt_types::{DataType, Field, MAX_DECIMAL_PRECISION, Value, power_of_ten};

use crate::calendar::MICROS_PER_DAY;
use crate::scalar::Argument;

/// Narrowest first.
const INTEGERS: [DataType; 9] = {
    use DataType::*;
    [TinyInt, UTinyInt, SmallInt, USmallInt, Integer, UInteger, BigInt, UBigInt, HugeInt]
};

/// The type of a literal or parameter. Items that have no common type are taken as text.
pub fn natural_type(value: &Value) -> DataType {
    match value {
        Value::Null => DataType::Null,
        Value::Boolean(_) => DataType::Boolean,
        Value::Integer(value) if i32::try_from(*value).is_ok() => DataType::Integer,
        Value::Integer(value) if i64::try_from(*value).is_ok() => DataType::BigInt,
        Value::Integer(_) => DataType::HugeInt,
        Value::Double(_) => DataType::Double,
        Value::Decimal { unscaled, scale } => {
            let digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
            decimal(digits.saturating_sub(*scale).max(1), *scale)
        }
        Value::Text(_) => DataType::Varchar,
        Value::Blob(_) => DataType::Blob,
        Value::Date(_) => DataType::Date,
        Value::Timestamp(_) => DataType::Timestamp,
        Value::TimestampTz(_) => DataType::TimestampTz,
        Value::TimestampNs(_) => DataType::TimestampNs,
        Value::Time(_) => DataType::Time,
        Value::Interval(_) => DataType::Interval,
        Value::Uuid(_) => DataType::Uuid,
        Value::Struct(fields) => {
            let field = |(name, value): &(String, Value)| Field { name: name.clone(), data_type: natural_type(value) };
            DataType::Struct(fields.iter().map(field).collect())
        }
        Value::List(items) => {
            let items =
                items.iter().map(|item| Argument { data_type: natural_type(item), literal: Some(item.clone()) });
            DataType::list_of(common_type_of(&Vec::from_iter(items)).unwrap_or(DataType::Varchar))
        }
    }
}

/// Whether CAST exists between the types. It may still fail on a value.
pub fn can_cast(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let has_date = |data_type: &DataType| data_type.is_timestamp() || *data_type == Date;
    match (from, to) {
        (Null, _) => true,
        (_, Null) => false,
        (Varchar | Json, _) | (_, Varchar | Json) | (Uuid, Blob) | (Blob, Uuid) => true,
        (List(from), List(to)) => can_cast(from, to),
        (Struct(from), Struct(to)) => {
            let sources = (0..to.len()).filter_map(|position| Some((source_field(from, to, position)?, position)));
            let mut pairs = sources.peekable();
            pairs.peek().is_some()
                && pairs.all(|(source, target)| can_cast(&from[source].data_type, &to[target].data_type))
        }
        (_, Time) if from.is_timestamp() => true,
        _ => from == to || (is_number(from) && is_number(to)) || (has_date(from) && has_date(to)),
    }
}

/// Booleans cast as 0 and 1.
pub(crate) fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || *data_type == DataType::Boolean
}

/// The field of `from` that a cast puts at `position` in `to`: by name, or by position if either has no names.
pub fn source_field(from: &[Field], to: &[Field], position: usize) -> Option<usize> {
    if from[0].name.is_empty() || to[0].name.is_empty() {
        return (from.len() == to.len()).then_some(position);
    }
    find_field(from, &to[position].name)
}

pub fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))
}

/// Whether a cast leaves every value stored as it is.
pub(crate) fn keeps_stored_value(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Null, _) | (DataType::Float, DataType::Double) | (DataType::Json, DataType::Varchar) => true,
        (DataType::List(from), DataType::List(to)) => keeps_stored_value(from, to),
        _ => from == to || (from.is_exact() && to.is_exact() && from.scale() == to.scale() && holds(to, from)),
    }
}

/// The type that holds both sides, as the branches of a CASE or UNION need.
pub fn common_type(left: &Argument, right: &Argument) -> Option<DataType> {
    match (gives_way(left, &right.data_type), gives_way(right, &left.data_type)) {
        (true, false) => Some(right.data_type.clone()),
        (false, true) => Some(left.data_type.clone()),
        _ => wider_type(&left.data_type, &right.data_type),
    }
}

/// [`common_type`] for any number of arguments, whatever their order.
pub fn common_type_of(arguments: &[Argument]) -> Option<DataType> {
    let firmness = |argument: &Argument| match &argument.literal {
        Some(Value::Text(_)) => 0,
        Some(integer @ Value::Integer(_)) if argument.data_type == natural_type(integer) => 1,
        _ => 2,
    };
    let mut common = Argument { data_type: DataType::Null, literal: None };
    for level in [2, 1, 0] {
        for argument in arguments.iter().filter(|argument| firmness(argument) == level) {
            common.data_type = common_type(&common, argument)?;
        }
    }
    Some(common.data_type)
}

/// The types to cast two sides to before they are compared. Exact numbers need only the same scale, and a literal
/// moves in place of a column where that changes no answer, so that filters can run on the column as it is stored.
pub fn comparison_types(left: &Argument, right: &Argument) -> Option<(DataType, DataType)> {
    let (left_type, right_type) = (&left.data_type, &right.data_type);
    if left_type.is_exact() && right_type.is_exact() {
        let scale = needed_scale(left).max(needed_scale(right));
        let scale = if left_type.scale() == right_type.scale() {
            left_type.scale()
        } else {
            scale.max(left_type.scale().min(right_type.scale()))
        };
        return Some((with_scale(left_type, scale), with_scale(right_type, scale)));
    }
    let is_midnight = |side: &Argument| matches!(side.literal, Some(Value::Timestamp(at)) if at % MICROS_PER_DAY == 0);
    let common = match (left_type, right_type) {
        (DataType::Date, _) if is_midnight(right) => DataType::Date,
        (_, DataType::Date) if is_midnight(left) => DataType::Date,
        (DataType::Varchar, other) | (other, DataType::Varchar) if *other != DataType::Null => other.clone(),
        // Compared as text, 10 would be less than 5.
        (DataType::Json, other) | (other, DataType::Json) if *other != DataType::Null => other.clone(),
        _ => common_type(left, right)?,
    };
    Some((common.clone(), common))
}

/// The least scale at which an exact argument loses nothing.
fn needed_scale(argument: &Argument) -> u8 {
    let scale = argument.data_type.scale();
    let Some(unscaled) = argument.literal.as_ref().and_then(Value::stored_integer) else { return scale };
    (0..scale).find(|kept| unscaled % power_of_ten(scale - kept) == 0).unwrap_or(scale)
}

/// The exact type with the same digits before the point and `scale` after it, as far as 38 digits allow.
pub(crate) fn with_scale(exact: &DataType, scale: u8) -> DataType {
    if exact.scale() == scale { exact.clone() } else { decimal(whole_digits(exact), scale) }
}

pub(crate) fn decimal(whole_digits: u8, scale: u8) -> DataType {
    DataType::Decimal { precision: (whole_digits + scale).min(MAX_DECIMAL_PRECISION), scale }
}

/// The digits before the point that an exact type can have.
pub(crate) fn whole_digits(exact: &DataType) -> u8 {
    match exact {
        DataType::Decimal { precision, scale } => precision - scale,
        DataType::HugeInt => MAX_DECIMAL_PRECISION,
        _ => exact.integer_range().and_then(|(_, max)| max.checked_ilog10()).unwrap_or(0) as u8 + 1,
    }
}

/// Whether the argument is a literal that takes on the other type.
fn gives_way(argument: &Argument, other: &DataType) -> bool {
    match (&argument.literal, other.integer_range()) {
        (Some(Value::Text(_)), _) => argument.data_type == DataType::Varchar && *other != DataType::Null,
        // A literal of another type than its natural one was cast on purpose.
        (Some(literal @ Value::Integer(value)), Some((min, max))) => {
            other.is_integer() && (min..=max).contains(value) && argument.data_type == natural_type(literal)
        }
        _ => false,
    }
}

fn wider_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Date, wider) | (wider, Date) if wider.is_timestamp() => wider.clone(),
        (Timestamp, wider) | (wider, Timestamp) if wider.is_timestamp() => wider.clone(),
        (Json, _) | (_, Json) => Json,
        (List(left), List(right)) => DataType::list_of(wider_child(left, right)?),
        (Struct(left), Struct(right)) => Struct(wider_fields(left, right)?.into()),
        (Boolean, number) | (number, Boolean) if number.is_numeric() => number.clone(),
        _ if !left.is_numeric() || !right.is_numeric() => return None,
        (Double, _) | (_, Double) => Double,
        (Float, _) | (_, Float) => Float,
        (Decimal { .. }, Decimal { .. }) => {
            // Past 38 digits, those before the point matter more.
            let whole = whole_digits(left).max(whole_digits(right));
            decimal(whole, left.scale().max(right.scale()).min(MAX_DECIMAL_PRECISION - whole))
        }
        (Decimal { scale, .. }, _) | (_, Decimal { scale, .. }) => {
            decimal(whole_digits(left).max(whole_digits(right)), *scale)
        }
        _ => INTEGERS.iter().find(|wide| holds(wide, left) && holds(wide, right))?.clone(),
    })
}

/// Inside a list or struct, text gives way as a string literal does: that is how times and UUIDs come from JavaScript.
fn wider_child(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        (DataType::Varchar, other) | (other, DataType::Varchar) if *other != DataType::Null && !other.is_nested() => {
            Some(other.clone())
        }
        _ => wider_type(left, right),
    }
}

/// Structs with names meet as one that has the fields of both.
fn wider_fields(left: &[Field], right: &[Field]) -> Option<Vec<Field>> {
    if left.is_empty() || right.is_empty() {
        return None;
    }
    if left[0].name.is_empty() && !right[0].name.is_empty() {
        return wider_fields(right, left);
    }
    let mut fields = left.to_vec();
    for (position, field) in right.iter().enumerate() {
        match source_field(left, right, position) {
            Some(same) => fields[same].data_type = wider_child(&left[same].data_type, &field.data_type)?,
            None if field.name.is_empty() => return None,
            None => fields.push(field.clone()),
        }
    }
    Some(fields)
}

/// Whether the stored integers of `wide` include all those of `narrow`.
pub(crate) fn holds(wide: &DataType, narrow: &DataType) -> bool {
    wide.integer_range()
        .zip(narrow.integer_range())
        .is_some_and(|(wide, narrow)| wide.0 <= narrow.0 && narrow.1 <= wide.1)
}
