//! CAST. A conversion runs over every slot and notes the rows that it could not convert; only then is it decided
//! whether those are NULLs already, become NULLs, or are an error.

mod json;
mod nested;
mod numeric;
mod temporal;

use basalt_types::{Budget, Data, DataType, Error, Field, Result, StringsBuilder, Texts, Value, Vector, bail, error};

use crate::coercion::{can_cast, holds, is_number, keeps_stored_value, natural_type, whole_digits};
use crate::kernels::mask;
use crate::text;
use crate::zone::Zone;

pub use numeric::{Rounding, divide, round_half_away};

const PURPOSE: &str = "casting values";

/// What a cast depends on, beside its values and types.
#[derive(Clone, Copy)]
pub struct Caster<'a> {
    /// Whether a value that cannot be converted becomes NULL.
    pub or_null: bool,
    /// Whose clocks TIMESTAMPTZ is read on.
    pub zone: &'a Zone,
    pub budget: &'a Budget,
}

/// A cast in UTC, for vectors whose size the caller has accounted for.
pub fn cast(vector: &Vector, from: &DataType, to: &DataType, or_null: bool) -> Result<Vector> {
    Caster { or_null, zone: &Zone::UTC, budget: &Budget::unlimited() }.cast(vector, from, to)
}

/// A cast in UTC. `value` must be NULL or of type `from`.
pub fn cast_value(value: &Value, from: &DataType, to: &DataType) -> Result<Value> {
    cast_value_in(&Zone::UTC, value, from, to)
}

pub fn cast_value_in(zone: &Zone, value: &Value, from: &DataType, to: &DataType) -> Result<Value> {
    let fits = |number| to.is_integer() && to.integer_range().is_some_and(|(min, max)| (min..=max).contains(number));
    if from == to || matches!(value, Value::Integer(number) if fits(number)) {
        return Ok(value.clone());
    }
    let caster = Caster { or_null: false, zone, budget: &Budget::unlimited() };
    Ok(caster.cast(&Vector::from_values(std::slice::from_ref(value), from), from, to)?.value(0, to))
}

/// Casts a value from outside, whose items need not agree in type. For a list after IN, `to` is the items' type.
pub fn cast_parameter(zone: &Zone, value: &Value, to: &DataType) -> Result<Value> {
    if let (Value::List(items), None) = (value, to.item()) {
        return items.iter().map(|item| conform(zone, item, to)).collect::<Result<_>>().map(Value::List);
    }
    conform(zone, value, to)
}

fn conform(zone: &Zone, value: &Value, to: &DataType) -> Result<Value> {
    match (value, to) {
        (Value::List(items), DataType::List(item_type)) => {
            items.iter().map(|item| conform(zone, item, item_type)).collect::<Result<_>>().map(Value::List)
        }
        (Value::List(_) | Value::Struct(_), DataType::Varchar) => {
            bail!(TypeMismatch, "an array mixes arrays or objects with other values. Pass it as JSON text")
        }
        (Value::Struct(given), DataType::Struct(fields)) => {
            let field = |(position, field): (usize, &Field)| {
                let is_same = |(name, _): &&(String, Value)| name.eq_ignore_ascii_case(&field.name);
                let found = given.get(position).filter(is_same).or_else(|| given.iter().find(is_same));
                Ok((
                    field.name.clone(),
                    conform(zone, found.map_or(&Value::Null, |(_, value)| value), &field.data_type)?,
                ))
            };
            fields.iter().enumerate().map(field).collect::<Result<_>>().map(Value::Struct)
        }
        (Value::Text(_), _) => cast_value_in(zone, value, &DataType::Varchar, to),
        // A timestamp from outside is in UTC.
        _ => cast_value(value, &natural_type(value), to),
    }
}

impl Caster<'_> {
    pub fn cast(&self, vector: &Vector, from: &DataType, to: &DataType) -> Result<Vector> {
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
            return Ok(self.cast(&vector.slice(0..1), from, to)?.repeat_row(0, vector.len()));
        }
        let mut rejects = Rejects::default();
        let converted = self.convert(vector, from, to, &mut rejects)?;
        let validity = match (converted.validity(), vector.validity()) {
            (Some(own), Some(given)) => Some(mask::and(own, given)),
            (own, given) => own.or(given).cloned(),
        };
        let Some(&first) = rejects.rows.iter().find(|&&row| vector.is_valid(row)) else {
            return Ok(converted.with_validity(validity));
        };
        if !self.or_null {
            return Err(conversion_error(&vector.value(first, from), from, to));
        }
        let mut validity = validity.map_or_else(|| vec![1; vector.len()], |validity| validity.to_vec());
        rejects.rows.iter().for_each(|&row| validity[row] = 0);
        Ok(converted.with_validity(Some(validity.into())))
    }

    fn convert(&self, vector: &Vector, from: &DataType, to: &DataType, rejects: &mut Rejects) -> Result<Vector> {
        use DataType::*;
        Ok(match (from, to) {
            (Json, Varchar) => vector.clone(),
            (Varchar, Json) => {
                rejects.collect(vector.texts().iter().map(|text| crate::json::validate(text).ok()));
                vector.clone()
            }
            (Json, _) => self.read_json(vector, to, rejects)?,
            (List(_) | Struct(_), Varchar | Json) => self.write_nested(vector, from, to)?,
            (List(_) | Struct(_), _) => self.between_nested(vector, from, to)?,
            (_, List(_) | Struct(_)) => self.parse_nested(vector, from, to, rejects)?,
            (_, Json) => self.to_json(vector, from)?,
            (_, Varchar) => to_text(vector, from, self.zone),
            (Varchar, _) => from_text(vector.texts(), to, self.zone, rejects),
            (Uuid, _) => {
                Texts::from_iter(vector.wides().iter().map(|stored| (stored ^ i128::MIN).to_be_bytes())).into()
            }
            (_, Uuid) => {
                let stored = |bytes: &[u8]| Some(i128::from_be_bytes(bytes.try_into().ok()?) ^ i128::MIN);
                rejects.collect_stored(&mut vector.texts().iter().map(stored), to)
            }
            _ if is_number(from) => numeric::convert(vector, from, to, rejects),
            _ => temporal::convert(vector, from, to, self.zone, rejects),
        })
    }
}

/// Whether every value of `from` converts, so that the cast may run on rows that a filter would have removed.
pub fn cannot_fail(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (_, Varchar) | (Timestamp, Date) => true,
        (List(from), List(to)) => keeps_stored_value(from, to),
        (Double, Float) => false,
        _ if !is_number(from) || !is_number(to) => false,
        (_, Boolean | Float | Double) => true,
        (Float | Double, _) => false,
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

fn to_text(vector: &Vector, from: &DataType, zone: &Zone) -> Vector {
    let mut strings = StringsBuilder::with_capacity(vector.len(), 8 * vector.len());
    if let (Data::Ints(ints), true) = (vector.data(), from.is_integer()) {
        ints.values().iter().for_each(|&value| strings.push_with(|out| text::write_narrow_integer(out, value)));
        return Texts::plain(strings.finish()).into();
    }
    for row in 0..vector.len() {
        strings.push_with(|out| match from {
            _ if !vector.is_valid(row) => {}
            DataType::Blob => text::write_blob(out, vector.texts().get(row)),
            DataType::TimestampTz => {
                let instant = vector.ints().get(row);
                text::write_instant(out, instant, zone.offset_at(instant));
            }
            _ => text::write_value(out, &vector.value(row, from), from),
        });
    }
    Texts::plain(strings.finish()).into()
}

fn from_text(texts: &Texts, to: &DataType, zone: &Zone, rejects: &mut Rejects) -> Vector {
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
        DataType::TimestampTz => {
            let instants = texts.iter().map(|text| text::parse_instant(text, zone));
            return rejects.collect_stored(&mut instants.map(|instant| instant.map(i128::from)), to);
        }
        DataType::TimestampNs => |text, _| text::parse_timestamp_ns(text),
        DataType::Time => |text, _| text::parse_time(text).map(i128::from),
        DataType::Uuid => |text, _| Value::Uuid(text::parse_uuid(text)?).stored_integer(),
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
    if !from.is_text() && *to != DataType::Uuid {
        return error!(
            Conversion,
            "{shown} is out of range for {to}. Cast to a wider type, or use TRY_CAST to get NULL"
        );
    }
    let fault = value.as_bytes().and_then(|text| crate::json::validate(text).err()).unwrap_or_default();
    let fault = format!("valid JSON, but found this fault: {fault}");
    let expected = match to {
        DataType::Json => &fault,
        DataType::List(_) => "items in square brackets, such as [1, 2]",
        DataType::Struct(_) => "only that type's fields, in braces, such as {'a': 1}",
        DataType::Uuid => "32 hexadecimal digits, or a BLOB of 16 bytes",
        DataType::Time => "a time of day as HH:MM:SS",
        DataType::TimestampTz => "a real date and time as YYYY-MM-DD HH:MM:SS, and perhaps an offset or a zone's name",
        DataType::TimestampNs => "a real date and time as YYYY-MM-DD HH:MM:SS, in the years 1678 to 2261",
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
