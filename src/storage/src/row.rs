//! Rows as bytes.
//!
//! A row is its fields end to end. Each starts with a byte that is 0 for NULL, and otherwise the field's whole length,
//! or 255 with the length of the value in four more bytes. So a field is skipped without knowing its type. Integers
//! take as few bytes as they need: `(300, NULL, 'hi')` is `3 44 1 | 0 | 3 104 105`.

use basalt_types::{Arrange, Batch, Budget, Data, DataType, Interval, Ints, Result, StringsBuilder, Texts, Vector};

use crate::ColumnDefinition;

const LONG: u8 = 255;
/// Less text than this in one column of a batch is not worth asking the budget about.
const SMALL_TEXT_BYTES: usize = 1 << 20;

/// Appends one value of a row.
pub fn write_field(out: &mut Vec<u8>, column: &Vector, row: usize) {
    if !column.is_valid(row) {
        return out.push(0);
    }
    match column.data() {
        Data::Ints(ints) => write_integer(out, ints.get(row).into()),
        Data::Wides(wides) => write_integer(out, wides[row]),
        Data::Floats(floats) => write_bytes(out, &floats[row].to_le_bytes()),
        Data::Texts(texts) => write_bytes(out, texts.get(row)),
        Data::Intervals(intervals) => {
            let Interval { months, days, micros } = intervals[row];
            write_integer(out, i128::from(months) << 96 | i128::from(days as u32) << 64 | i128::from(micros as u64));
        }
    }
}

fn write_integer(out: &mut Vec<u8>, value: i128) {
    let bits = 129 - (value ^ (value >> 127)).leading_zeros();
    let (len, start) = (bits.div_ceil(8) as usize, out.len());
    out.push(len as u8 + 1);
    out.extend_from_slice(&value.to_le_bytes());
    out.truncate(start + 1 + len);
}

fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.len() + 1 < LONG.into() {
        out.push(bytes.len() as u8 + 1);
    } else {
        out.push(LONG);
        out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(bytes);
}

/// Takes the first field off a row, with its header.
#[inline(always)]
pub(crate) fn take_field<'a>(row: &mut &'a [u8]) -> &'a [u8] {
    let len = match **row {
        [LONG, a, b, c, d, ..] => 5 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => usize::from(row[0].max(1)),
    };
    let field;
    (field, *row) = row.split_at(len);
    field
}

/// Takes a row of so many fields off bytes that may not hold one.
pub(crate) fn take_row<'a>(bytes: &mut &'a [u8], fields: usize) -> Option<&'a [u8]> {
    let mut len = 0usize;
    for _ in 0..fields {
        len = len.checked_add(match *bytes.get(len..)? {
            [LONG, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize).checked_add(5)?,
            [first, ..] => first.max(1).into(),
            [] => return None,
        })?;
    }
    bytes.split_off(..len)
}

#[inline(always)]
fn value_of(field: &[u8]) -> &[u8] {
    &field[if field[0] == LONG { 5 } else { 1 }..]
}

#[inline(always)]
fn read_integer(field: &[u8]) -> i64 {
    let Some((&top, rest)) = field[1..].split_last() else { return 0 };
    rest.iter().rev().fold((top as i8).into(), |value: i64, &byte| value << 8 | i64::from(byte))
}

fn read_wide(field: &[u8]) -> i128 {
    let Some((&top, rest)) = field[1..].split_last() else { return 0 };
    rest.iter().rev().fold((top as i8).into(), |value: i128, &byte| value << 8 | i128::from(byte))
}

/// The `columns` of encoded rows, which may be listed in any order.
pub fn decode(
    mut rows: Vec<&[u8]>,
    columns: &[usize],
    definitions: &[ColumnDefinition],
    budget: &Budget,
) -> Result<Batch> {
    let mut order = Vec::from_iter(0..columns.len());
    order.arrange_by_key(|&index| columns[index]);
    let mut vectors = vec![None; columns.len()];
    let mut fields = vec![&[][..]; rows.len()];
    let mut passed = 0;
    for index in order {
        // A column at a time: the steps within one row depend on each other, but those of different rows overlap.
        for _ in passed..=columns[index] {
            rows.iter_mut().zip(&mut fields).for_each(|(row, field)| *field = take_field(row));
        }
        passed = columns[index] + 1;
        vectors[index] = Some(decode_fields(&fields, &definitions[columns[index]].data_type, budget)?);
    }
    Ok(Batch::new(vectors.into_iter().flatten(), rows.len()))
}

fn decode_fields(fields: &[&[u8]], data_type: &DataType, budget: &Budget) -> Result<Vector> {
    let values: Vector = match data_type {
        DataType::Float | DataType::Double => {
            let read = |field: &&[u8]| field[1..].first_chunk().map_or(0.0, |bytes| f64::from_le_bytes(*bytes));
            Vec::from_iter(fields.iter().map(read)).into()
        }
        DataType::Interval => {
            let split =
                |all: i128| Interval { months: (all >> 96) as i32, days: (all >> 64) as i32, micros: all as i64 };
            Vec::from_iter(fields.iter().map(|field| split(read_wide(field)))).into()
        }
        _ if data_type.is_stored_as_bytes() => {
            let bytes = fields.iter().map(|field| value_of(field).len()).sum();
            if bytes > SMALL_TEXT_BYTES {
                budget.reserve_buffer("reading rows", bytes as u64)?;
            }
            let mut strings = StringsBuilder::with_capacity(fields.len(), bytes);
            fields.iter().for_each(|field| strings.push(value_of(field)));
            Texts::plain(strings.finish()).into()
        }
        _ if data_type.may_be_wide() => Vector::from_wides(fields.iter().map(|field| read_wide(field)).collect()),
        _ => match fields {
            [only] => Ints::repeat(read_integer(only), 1).into(),
            _ => Ints::from_values(&Vec::from_iter(fields.iter().map(|field| read_integer(field)))).into(),
        },
    };
    let has_nulls = fields.iter().any(|field| field[0] == 0);
    Ok(values.with_validity(has_nulls.then(|| fields.iter().map(|field| field[0].min(1)).collect())))
}
