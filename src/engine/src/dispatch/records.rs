//! Reads the input of a load that is not a file: JavaScript objects or columns, which the client sends in chunks.
//!
//! A chunk is a `u32` number of rows, and then for each column a byte that says how its values follow: 0 for tagged
//! values as in a request, 1 for `f64`s without a NULL.

use basalt_compute::cast::{cast, cast_parameter, cast_value};
use basalt_compute::coercion::natural_type;
use basalt_compute::zone::Zone;
use basalt_formats::{Feed, Loaded};
use basalt_storage::{ColumnDefinition, PackBuilder, Table};
use basalt_types::task::pause;
use basalt_types::{Batch, DataType, Field, Ints, Result, TaskContext, Value, Vector, error};

use super::request::read_value;
use super::wire::Reader;

/// The `fields` have the types that a new table gets. An existing one converts the values to its own.
pub async fn read(fields: Vec<Field>, feed: Feed, table: Option<&Table>, context: &TaskContext) -> Result<Loaded> {
    let column = |Field { name, data_type }| {
        let Some(table) = table else { return Ok(ColumnDefinition::new(name, data_type)) };
        let known = table.column_index(&name).map(|position| &table.columns[position]).ok_or_else(|| {
            error!(UnknownColumn, "the source has \"{name}\", but table \"{}\" has no such column", table.name)
                .suggest(&name, table.columns.iter().map(|column| column.name.as_str()))
        })?;
        Ok(ColumnDefinition::new(&known.name, known.data_type.clone()))
    };
    let columns = fields.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    let mut builder = PackBuilder::new(columns.clone(), context);
    while let Some(chunk) = feed.next().await {
        let mut reader = Reader(&chunk);
        let mut batch = Batch::with_len(reader.u32()? as usize);
        for ColumnDefinition { name, data_type, .. } in &columns {
            batch.push(read_column(&mut reader, batch.len(), data_type).map_err(|mut error| {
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

fn read_column(reader: &mut Reader, rows: usize, data_type: &DataType) -> Result<Vector> {
    const SAFE_INTEGERS: f64 = (1_u64 << 53) as f64;
    if reader.u8()? == 0 {
        let convert = |value: Value| match natural_type(&value) {
            own if own.is_nested() => cast_value(&cast_parameter(&Zone::UTC, &value, &own)?, &own, data_type),
            own => cast_value(&value, &own, data_type),
        };
        let values = (0..rows).map(|_| read_value(reader, 0).and_then(convert));
        return Ok(Vector::from_values(&values.collect::<Result<Vec<_>>>()?, data_type));
    }
    let numbers = (0..rows).map(|_| reader.f64()).collect::<Result<Vec<_>>>()?;
    if !data_type.is_float() && numbers.iter().all(|number| number.fract() == 0.0 && number.abs() < SAFE_INTEGERS) {
        let integers = Ints::from_values(&Vec::from_iter(numbers.iter().map(|&number| number as i64)));
        return cast(&integers.into(), &DataType::BigInt, data_type, false);
    }
    cast(&numbers.into(), &DataType::Double, data_type, false)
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
        let column = read_column(&mut Reader(&parts.concat()), 1, &data_type).unwrap();
        assert_eq!(column.value(0, &data_type), Value::List([Value::Double(1.0), Value::Double(1.5)].into()));
    }
}
