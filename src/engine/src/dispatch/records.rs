//! Reads the input of a load that is not a file: JavaScript objects or columns, which the client sends in chunks.
//!
//! A chunk is a `u32` number of rows, and then for each column a byte that says how its values follow. Either they are
//! tagged as in a request; or there is a byte for each row that is 0 for NULL, and an `f64` for each: a number, a
//! boolean, a date's milliseconds or a string's length. Strings then follow as one text, with a comma between them.

use basalt_compute::cast::{cast_parameter, cast_value};
use basalt_compute::coercion::natural_type;
use basalt_compute::zone::Zone;
use basalt_formats::{Feed, Loaded, cast_exactly};
use basalt_storage::{ColumnDefinition, PackBuilder, Table};
use basalt_types::task::pause;
use basalt_types::{
    Batch, Budget, DataType, Field, Ints, Result, StringsBuilder, TaskContext, Texts, Value, Vector, error,
};

use super::request::read_value;
use super::wire::{Reader, malformed};

const TAGGED: u8 = 0;
const STRINGS: u8 = 2;
const BOOLEANS: u8 = 3;
const DATES: u8 = 4;

/// The `fields` have the types that a new table gets. An existing one converts the values to its own, and
/// refuses those that it would have to round or cut.
pub async fn read(fields: Vec<Field>, feed: Feed, table: Option<&Table>, context: &TaskContext) -> Result<Loaded> {
    let column = |Field { name, data_type }| {
        let Some(table) = table else { return Ok(ColumnDefinition::new(name, data_type)) };
        let known = table.column_index(&name).map(|position| &table.columns[position]).ok_or_else(|| {
            error!(UnknownColumn, "the source has \"{name}\", but table \"{}\" has no such column", table.name)
                .suggest(&name, table.columns.iter().map(|column| column.name.as_str()))
        })?;
        Ok(ColumnDefinition::new(&known.name, known.data_type.clone()))
    };
    let singles = Vec::from_iter(fields.iter().map(|field| field.data_type == DataType::Float));
    let columns = fields.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    let mut builder = PackBuilder::new(columns.clone(), context);
    while let Some(chunk) = feed.next().await {
        let mut reader = Reader(&chunk);
        let mut batch = Batch::with_len(reader.u32()? as usize);
        for (ColumnDefinition { name, data_type, .. }, &is_single) in columns.iter().zip(&singles) {
            let values = read_column(&mut reader, batch.len(), is_single, data_type, &context.budget);
            batch.push(values.map_err(|mut error| {
                error.message = format!("For column \"{name}\": {}", error.message);
                error
            })?);
            pause().await;
        }
        builder.push(&batch).await?;
        context.progress.advance(batch.len() as u64);
    }
    Ok(Loaded { given: (0..columns.len()).collect(), columns, packs: builder.finish().await?, ..Loaded::default() })
}

/// `is_single` says that the numbers may come from a `Float32Array`, whose 0.1 is not a double's.
fn read_column(
    reader: &mut Reader,
    rows: usize,
    is_single: bool,
    data_type: &DataType,
    budget: &Budget,
) -> Result<Vector> {
    const SAFE_INTEGERS: f64 = (1_u64 << 53) as f64;
    let layout = reader.u8()?;
    if layout == TAGGED {
        let convert = |value: Value| -> Result<Value> {
            let own = if value == Value::Null { data_type.clone() } else { natural_type(&value) };
            let value = if own.is_nested() { cast_parameter(&Zone::UTC, &value, &own)? } else { value };
            if own == *data_type || (own.is_integer() && data_type.is_integer()) {
                return cast_value(&value, &own, data_type);
            }
            Ok(cast_exactly(&Vector::from_values(&[value], &own), &own, data_type, budget)?.value(0, data_type))
        };
        let mut values = (0..rows).map(|_| read_value(reader, 0)).collect::<Result<Vec<_>>>()?;
        // Arrays and objects mostly come as JSON text.
        if values.iter().all(|value| matches!(value, Value::Text(_) | Value::Null)) {
            return cast_exactly(
                &Vector::from_values(&values, &DataType::Varchar),
                &DataType::Varchar,
                data_type,
                budget,
            );
        }
        for value in &mut values {
            *value = convert(std::mem::replace(value, Value::Null))?;
        }
        return Ok(Vector::from_values(&values, data_type));
    }
    let validity = reader.bytes()?;
    let numbers = Vec::from_iter(reader.bytes()?.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)));
    let integers =
        |unit: i64| Ints::from_values(&Vec::from_iter(numbers.iter().map(|&number| number as i64 * unit))).into();
    let is_whole = |number: &f64| number.trunc() == *number && number.abs() < SAFE_INTEGERS;
    let (values, own): (Vector, _) = match layout {
        STRINGS => (read_strings(reader.text()?, &numbers)?.into(), DataType::Varchar),
        BOOLEANS => (integers(1), DataType::Boolean),
        DATES => (integers(1000), DataType::Timestamp),
        _ if !data_type.is_float() && numbers.iter().all(is_whole) => (integers(1), DataType::BigInt),
        _ if is_single && numbers.iter().all(|&number| f64::from(number as f32) == number) => {
            (numbers.into(), DataType::Float)
        }
        _ => (numbers.into(), DataType::Double),
    };
    cast_exactly(
        &values.with_validity(validity.contains(&0).then(|| validity.to_vec().into())),
        &own,
        data_type,
        budget,
    )
}

/// `lengths` count UTF-16 units.
fn read_strings(mut joined: &str, lengths: &[f64]) -> Result<Texts> {
    let (mut strings, is_ascii) = (StringsBuilder::with_capacity(lengths.len(), joined.len()), joined.is_ascii());
    for &length in lengths {
        let mut units = 0;
        let is_past = |character: char| {
            units += character.len_utf16();
            units > length as usize
        };
        let end = if is_ascii { length as usize } else { joined.find(is_past).unwrap_or(joined.len()) };
        strings.push(joined.get(..end).ok_or_else(malformed)?.as_bytes());
        joined = joined.get(end + 1..).unwrap_or_default();
    }
    Ok(Texts::plain(strings.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_mix_whole_numbers_and_fractions() {
        // Tagged values: a list of two, an integer and a double.
        let parts: [&[u8]; 6] =
            [&[0, 8], &2_u32.to_le_bytes(), &[2], &1_i128.to_le_bytes(), &[3], &1.5_f64.to_le_bytes()];
        let data_type = DataType::list_of(DataType::Double);
        let column = read_column(&mut Reader(&parts.concat()), 1, false, &data_type, &Budget::unlimited()).unwrap();
        assert_eq!(column.value(0, &data_type), Value::List([Value::Double(1.0), Value::Double(1.5)].into()));
    }
}
