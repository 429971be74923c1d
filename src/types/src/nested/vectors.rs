//! Moves between vectors of lists or structs and vectors of what they hold.

use std::ops::Range;

use super::{
    Items, NULL_ITEM, contents, read_bytes, read_float, read_integer, read_interval, write_bytes, write_float,
    write_integer, write_interval, write_nested,
};
use crate::{Budget, Data, DataType, Interval, Reservation, Result, StringsBuilder, Texts, Vector};

const PURPOSE: &str = "building lists or structs";

/// A vector of lists, taken apart.
pub struct ListParts {
    /// One more than there are lists. A NULL list has no items.
    pub offsets: Vec<u32>,
    pub items: Vector,
    /// Pays for `items`.
    pub room: Reservation,
}

impl ListParts {
    /// Which items belong to a list.
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

pub fn unpack_list(lists: &Vector, item_type: &DataType, budget: &Budget) -> Result<ListParts> {
    let list = |row| Items(if lists.is_valid(row) { lists.texts().get(row) } else { &[] });
    // Rows may share one long list, so the bytes are paid for before anything walks them.
    let mut room = budget.reserve_buffer(PURPOSE, lists.texts().text_bytes())?;
    let mut offsets = vec![0];
    (0..lists.len()).for_each(|row| offsets.push(offsets[row] + list(row).count() as u32));
    room.absorb(budget.reserve_buffer(PURPOSE, 24 * u64::from(offsets[lists.len()]))?);
    Ok(ListParts { offsets, items: decode_items(&mut (0..lists.len()).flat_map(list), item_type), room })
}

/// One field of each struct. It is NULL where the struct is.
pub fn unpack_field(structs: &Vector, position: usize, field_type: &DataType, budget: &Budget) -> Result<Vector> {
    let field = |(row, encoded)| Items(encoded).nth(position).filter(|_| structs.is_valid(row)).unwrap_or(NULL_ITEM);
    decode_picked(&Vec::from_iter(structs.texts().iter().enumerate().map(field)), field_type, budget)
}

/// A row for each encoded item. Many may be the same long one, so their bytes are reserved.
pub fn decode_picked(items: &[&[u8]], data_type: &DataType, budget: &Budget) -> Result<Vector> {
    let _room = budget.reserve_buffer(PURPOSE, items.iter().map(|item| item.len() as u64).sum())?;
    Ok(decode_items(&mut items.iter().copied(), data_type))
}

fn decode_items(items: &mut dyn Iterator<Item = &[u8]>, data_type: &DataType) -> Vector {
    let mut validity = Vec::new();
    let values = items.map(|item| {
        validity.push(u8::from(item != NULL_ITEM));
        Some(item).filter(|item| *item != NULL_ITEM)
    });
    let vector = match data_type {
        DataType::Float | DataType::Double => Vec::from_iter(values.map(|item| item.map_or(0.0, read_float))).into(),
        DataType::Interval => Vec::from_iter(values.map(|item| item.map_or(Interval::default(), read_interval))).into(),
        _ if data_type.is_stored_as_bytes() => {
            let mut strings = StringsBuilder::default();
            values.for_each(|item| match item {
                None => strings.push(&[]),
                Some(item) if data_type.is_nested() => strings.push(contents(item)),
                Some(item) => strings.push_with(|out| read_bytes(out, item)),
            });
            Texts::plain(strings.finish()).into()
        }
        _ => Vector::from_wides(values.map(|item| item.map_or(0, read_integer)).collect()),
    };
    vector.with_validity(Some(validity.into()))
}

/// The most bytes that the rows take as items.
fn encoded_bound(values: &Vector, data_type: &DataType) -> u64 {
    let rows = values.len() as u64;
    match values.data() {
        Data::Ints(_) | Data::Floats(_) => 9 * rows,
        Data::Wides(_) => 17 * rows,
        Data::Intervals(_) => 24 * rows,
        Data::Texts(texts) if data_type.is_nested() => texts.text_bytes() + 2 * rows,
        Data::Texts(texts) => 2 * (texts.text_bytes() + rows),
    }
}

fn write_row(out: &mut Vec<u8>, values: &Vector, row: usize, data_type: &DataType) {
    match values.data() {
        _ if !values.is_valid(row) => out.extend_from_slice(NULL_ITEM),
        Data::Ints(ints) => write_integer(out, ints.get(row).into()),
        Data::Wides(wides) => write_integer(out, wides[row]),
        Data::Floats(floats) => write_float(out, floats[row]),
        Data::Intervals(intervals) => write_interval(out, intervals[row]),
        Data::Texts(texts) if data_type.is_nested() => write_nested(out, texts.get(row)),
        Data::Texts(texts) => write_bytes(out, texts.get(row)),
    }
}

/// Each row as an encoded item, which is also the list of that one item. NULLs become items too.
pub fn encode_items(values: &Vector, data_type: &DataType, budget: &Budget) -> Result<Vector> {
    pack_struct(std::slice::from_ref(values), &mut std::iter::once(data_type), values.len(), budget)
}

/// A list for each pair of neighbouring offsets into `items`. None is NULL.
pub fn pack_list(offsets: &[u32], items: &Vector, item_type: &DataType, budget: &Budget) -> Result<Vector> {
    let _room = budget.reserve_buffer(PURPOSE, encoded_bound(items, item_type))?;
    let mut lists = StringsBuilder::with_capacity(offsets.len(), 0);
    for ends in offsets.windows(2) {
        lists.push_with(|out| (ends[0]..ends[1]).for_each(|item| write_row(out, items, item as usize, item_type)));
    }
    Ok(Texts::plain(lists.finish()).into())
}

/// For each row, the struct whose fields are the columns, or the list whose items they are. None is NULL.
pub fn pack_struct(
    columns: &[Vector],
    types: &mut dyn Iterator<Item = &DataType>,
    rows: usize,
    budget: &Budget,
) -> Result<Vector> {
    let typed = Vec::from_iter(columns.iter().zip(types));
    let bound = typed.iter().map(|(column, data_type)| encoded_bound(column, data_type)).sum();
    let _room = budget.reserve_buffer(PURPOSE, bound)?;
    let mut structs = StringsBuilder::with_capacity(rows, 0);
    for row in 0..rows {
        structs.push_with(|out| typed.iter().for_each(|(column, data_type)| write_row(out, column, row, data_type)));
    }
    Ok(Texts::plain(structs.finish()).into())
}
