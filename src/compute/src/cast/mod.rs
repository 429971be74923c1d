//! CAST. A conversion runs over every slot and notes the rows that it could not convert; only then is it decided
//! whether those are NULLs already, become NULLs, or are an error.

mod numeric;

use basalt_types::{DataType, Error, Ints, Result, StringsBuilder, Texts, Value, Vector, bail, error};

use crate::calendar::{MICROS_PER_DAY, split_timestamp};
use crate::coercion::{can_cast, holds, whole_digits};
use crate::text;

pub use numeric::{Rounding, divide};

/// With `or_null`, a value that cannot be converted becomes NULL.
pub fn cast(vector: &Vector, from: &DataType, to: &DataType, or_null: bool) -> Result<Vector> {
    if from == to {
        return Ok(vector.clone());
    }
    if !can_cast(from, to) {
        bail!(TypeMismatch, "cannot cast {from} to {to}");
    }
    if *from == DataType::Null || vector.is_all_null() {
        return Ok(Vector::nulls(to, vector.len()));
    }
    if vector.len() > 1 && vector.is_constant() {
        return Ok(cast(&vector.slice(0..1), from, to, or_null)?.repeat_row(0, vector.len()));
    }
    let mut rejects = Rejects::default();
    let converted = convert(vector, from, to, &mut rejects);
    let Some(&first) = rejects.rows.iter().find(|&&row| vector.is_valid(row)) else {
        return Ok(converted.with_validity(vector.validity().cloned()));
    };
    if !or_null {
        return Err(conversion_error(&vector.value(first, from), from, to));
    }
    let mut validity = vector.validity().map_or_else(|| vec![1; vector.len()], |validity| validity.to_vec());
    rejects.rows.iter().for_each(|&row| validity[row] = 0);
    Ok(converted.with_validity(Some(validity.into())))
}

/// `value` must be NULL, of type `from`, or a list of such values, which is cast item by item.
pub fn cast_value(value: &Value, from: &DataType, to: &DataType) -> Result<Value> {
    match value {
        _ if from == to => Ok(value.clone()),
        Value::Integer(number)
            if to.is_integer() && to.integer_range().is_some_and(|(min, max)| (min..=max).contains(number)) =>
        {
            Ok(value.clone())
        }
        Value::List(items) => {
            items.iter().map(|item| cast_value(item, from, to)).collect::<Result<_>>().map(Value::List)
        }
        _ => Ok(cast(&Vector::from_values(std::slice::from_ref(value), from), from, to, false)?.value(0, to)),
    }
}

/// Whether every value of `from` converts, so that the cast may run on rows that a filter would have removed.
pub fn cannot_fail(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (_, Varchar) | (Timestamp, Date) => true,
        (Varchar, _) | (Double, Float) => false,
        _ if !can_cast(from, to) => false,
        (_, Boolean | Float | Double) => true,
        (Float | Double | Date, _) => false,
        _ if from.scale() == to.scale() => holds(to, from),
        // Rounding can carry into one more digit.
        (_, Decimal { .. }) => {
            *from != HugeInt && whole_digits(from) + u8::from(to.scale() < from.scale()) <= whole_digits(to)
        }
        _ => whole_digits(from) < whole_digits(to) && holds(to, &TinyInt),
    }
}

#[derive(Default)]
struct Rejects {
    rows: Vec<usize>,
}

impl Rejects {
    /// Collects one outcome per row. A failed row is noted, and repeats the value before it to keep bounds tight.
    fn collect<T: Copy + Default>(&mut self, outcomes: impl Iterator<Item = Option<T>>) -> Vec<T> {
        let mut last = T::default();
        let values = outcomes.enumerate().map(|(row, outcome)| {
            match outcome {
                Some(value) => last = value,
                None => self.rows.push(row),
            }
            last
        });
        values.collect()
    }

    /// Collects the stored integers of `to`, and fails those that it cannot hold.
    fn collect_stored(&mut self, outcomes: &mut dyn Iterator<Item = Option<i128>>, to: &DataType) -> Vector {
        let (min, max) = to.integer_range().unwrap_or_default();
        Vector::from_wides(self.collect(outcomes.map(|outcome| outcome.filter(|value| (min..=max).contains(value)))))
    }
}

fn convert(vector: &Vector, from: &DataType, to: &DataType, rejects: &mut Rejects) -> Vector {
    match (from, to) {
        (_, DataType::Varchar) => to_text(vector, from),
        (DataType::Varchar, _) => from_text(vector.texts(), to, rejects),
        (DataType::Date, _) => numeric::multiply(vector, MICROS_PER_DAY.into(), to, rejects),
        (DataType::Timestamp, _) => {
            let days = Vec::from_iter(vector.ints().values().iter().map(|&micros| split_timestamp(micros).0));
            Ints::from_values(&days).into()
        }
        _ => numeric::convert(vector, from, to, rejects),
    }
}

fn to_text(vector: &Vector, from: &DataType) -> Vector {
    let mut strings = StringsBuilder::with_capacity(vector.len(), 8 * vector.len());
    for row in 0..vector.len() {
        strings.push_with(|out| match from {
            _ if !vector.is_valid(row) => {}
            DataType::Blob => text::write_blob(out, vector.texts().get(row)),
            _ => text::write_value(out, &vector.value(row, from), from),
        });
    }
    Texts::plain(strings.finish()).into()
}

fn from_text(texts: &Texts, to: &DataType, rejects: &mut Rejects) -> Vector {
    let parse: fn(&[u8], u8) -> Option<i128> = match to {
        DataType::Blob => {
            let mut blobs = StringsBuilder::default();
            rejects.collect(texts.iter().map(|text| blobs.push_with(|out| text::parse_blob(out, text))));
            return Texts::plain(blobs.finish()).into();
        }
        DataType::Interval => return rejects.collect(texts.iter().map(text::parse_interval)).into(),
        DataType::Float | DataType::Double => {
            return in_precision_of(rejects.collect(texts.iter().map(text::parse_double)), to);
        }
        DataType::Boolean => |text, _| text::parse_boolean(text).map(i128::from),
        DataType::Date => |text, _| text::parse_date(text).map(i128::from),
        DataType::Timestamp => |text, _| text::parse_timestamp(text).map(i128::from),
        DataType::Decimal { .. } => text::parse_decimal,
        _ => |text, _| text::parse_integer(text),
    };
    rejects.collect_stored(&mut texts.iter().map(|text| parse(text, to.scale())), to)
}

/// A FLOAT or DOUBLE vector of these values.
pub(crate) fn in_precision_of(mut values: Vec<f64>, data_type: &DataType) -> Vector {
    if *data_type == DataType::Float {
        values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
    }
    values.into()
}

fn conversion_error(value: &Value, from: &DataType, to: &DataType) -> Error {
    let shown = text::excerpt(&text::display(value, from));
    if *from != DataType::Varchar {
        return error!(
            Conversion,
            "{shown} is out of range for {to}. Cast to a wider type, or use TRY_CAST to get NULL"
        );
    }
    let expected = match to {
        DataType::Boolean => "true or false",
        DataType::Date => "a real date as YYYY-MM-DD",
        DataType::Timestamp => "a real date and time as YYYY-MM-DD HH:MM:SS",
        DataType::Interval => "amounts with units, such as '1 day 2 hours'",
        DataType::Blob => "ASCII, with other bytes written as \\xFF",
        DataType::Float | DataType::Double => "a number",
        _ => "a number in that type's range",
    };
    error!(
        Conversion,
        "cannot convert '{shown}' to {to}: expected {expected}. Use TRY_CAST to get NULL for such values"
    )
}
