//! From the JSON of a page of Trino's answer to vectors. Numbers are read from their digits, so none is rounded.

use std::borrow::Cow;

use basalt_compute::cast::cast;
use basalt_compute::json::{members, opening, unquoted};
use basalt_compute::scalar::decode_base64;
use basalt_types::nested::{pack_list, pack_struct};
use basalt_types::{Batch, Budget, DataType, Error, Result, Texts, Vector, error};

use super::table::member;

const NULL: &[u8] = b"null";

fn malformed() -> Error {
    error!(Io, "The cluster's answer does not have the columns that were asked for")
}

pub fn rows_in(page: &[u8]) -> Vec<&[u8]> {
    members(member(page, "data").unwrap_or_default()).map(|(_, row)| row).collect()
}

pub fn decode_rows(rows: &[&[u8]], types: &[DataType], budget: &Budget) -> Result<Batch> {
    Ok(Batch::new(decode_fields(rows, &Vec::from_iter(types), budget)?, rows.len()))
}

/// Each row is an array of its fields, or NULL.
fn decode_fields(rows: &[&[u8]], types: &[&DataType], budget: &Budget) -> Result<Vec<Vector>> {
    let mut columns = vec![Vec::new(); types.len()];
    for (index, row) in rows.iter().enumerate() {
        columns.iter_mut().zip(members(row)).for_each(|(column, (_, cell))| column.push(cell));
        if *row == NULL {
            columns.iter_mut().for_each(|column| column.push(NULL));
        } else if columns.last().is_some_and(|last| last.len() <= index) {
            return Err(malformed());
        }
    }
    columns.iter().zip(types).map(|(cells, data_type)| decode(cells, data_type, budget)).collect()
}

fn decode(cells: &[&[u8]], data_type: &DataType, budget: &Budget) -> Result<Vector> {
    let validity =
        cells.contains(&NULL).then(|| Vec::from_iter(cells.iter().map(|cell| u8::from(*cell != NULL))).into());
    let vector = match data_type {
        DataType::Null => return Ok(Vector::nulls(data_type, cells.len())),
        DataType::List(item) => decode_lists(cells, item, budget)?,
        DataType::Struct(_) => {
            let fields = decode_fields(cells, &Vec::from_iter(data_type.children()), budget)?;
            pack_struct(&fields, &mut data_type.children(), cells.len(), budget)?
        }
        _ => {
            let mut texts = Vec::<Cow<[u8]>>::new();
            for cell in cells {
                texts.push(match data_type {
                    DataType::Blob => decode_base64(&unquoted(cell)).ok_or_else(malformed)?.into(),
                    // A year past 9999.
                    _ if !data_type.is_text() && cell.starts_with(b"\"+") => unquoted(cell)[1..].to_vec().into(),
                    _ => String::from_utf8(unquoted(cell).into_owned()).map_err(|_| malformed())?.into_bytes().into(),
                });
            }
            let texts = Vector::from(Texts::from_iter(texts)).with_validity(validity);
            return if *data_type == DataType::Blob {
                Ok(texts)
            } else {
                cast(&texts, &DataType::Varchar, data_type, false)
            };
        }
    };
    Ok(vector.with_validity(validity))
}

/// A map comes as an object, and is a list of its entries here.
fn decode_lists(cells: &[&[u8]], item: &DataType, budget: &Budget) -> Result<Vector> {
    let (mut offsets, mut keys, mut values) = (vec![0], Vec::new(), Vec::new());
    for cell in cells {
        for (key, value) in members(cell) {
            keys.push(key);
            values.push(value);
        }
        offsets.push(values.len() as u32);
    }
    let items = match item.fields() {
        [key, value] if cells.iter().any(|cell| opening(cell) == b'{') => {
            let entries = [decode(&keys, &key.data_type, budget)?, decode(&values, &value.data_type, budget)?];
            pack_struct(&entries, &mut item.children(), keys.len(), budget)?
        }
        _ => decode(&values, item, budget)?,
    };
    pack_list(&offsets, &items, item, budget)
}
