//! Rows as bytes, which is how operators remember them.
//!
//! An *entry* is a key that compares as the row sorts, then the row as a row table spells it, then the key's length.

use std::ops::Range;

use basalt_plan::logical::SortKey;
use basalt_storage::{ColumnDefinition, Key, decode_rows, write_field};
use basalt_types::{Batch, Budget, DataType, Result, Vector};

use crate::Delta;

/// What an allocation and its place in a map take, beyond its own bytes.
pub(crate) const ENTRY_OVERHEAD: u64 = 48;

/// A column that rows are sorted by.
#[derive(Clone, Debug, PartialEq)]
pub struct OrderColumn {
    pub data_type: DataType,
    pub descending: bool,
    pub nulls_first: bool,
}

impl OrderColumn {
    pub fn ascending(data_type: DataType) -> Self {
        Self { data_type, descending: false, nulls_first: false }
    }

    pub(crate) fn reversed(&self) -> Self {
        Self { data_type: self.data_type.clone(), descending: !self.descending, nulls_first: !self.nulls_first }
    }
}

impl From<&SortKey> for OrderColumn {
    fn from(&SortKey { ref expr, descending, nulls_first }: &SortKey) -> Self {
        Self { data_type: expr.data_type.clone(), descending, nulls_first }
    }
}

/// Turns encoded rows back into columns.
#[derive(Clone)]
pub(crate) struct Decoder {
    definitions: Vec<ColumnDefinition>,
    budget: Budget,
}

impl Decoder {
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>, budget: &Budget) -> Self {
        let definitions = types.into_iter().map(|data_type| ColumnDefinition::new("", data_type.clone())).collect();
        Self { definitions, budget: budget.clone() }
    }

    pub fn width(&self) -> usize {
        self.definitions.len()
    }

    pub fn rows(&self, rows: Vec<&[u8]>) -> Result<Batch> {
        decode_rows(rows, &Vec::from_iter(0..self.width()), &self.definitions, &self.budget)
    }

    pub fn delta(&self, rows: &[(&[u8], i64)]) -> Result<Delta> {
        let (rows, weights): (_, Vec<_>) = rows.iter().copied().unzip();
        Ok(Delta::new(self.rows(rows)?, weights))
    }
}

/// Spells the rows of one batch, one at a time.
pub(crate) struct Encoder<'a> {
    keys: Vec<(&'a Vector, &'a OrderColumn)>,
    columns: Vec<&'a Vector>,
    key: Key,
    bytes: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(batch: &'a Batch, columns: Range<usize>) -> Self {
        let columns = columns.map(|column| batch.column(column)).collect();
        Self { keys: Vec::new(), columns, key: Key::default(), bytes: Vec::new() }
    }

    /// The key is made of the columns of `batch` from `first` on.
    pub fn sorted_by(self, batch: &'a Batch, first: usize, order: &'a [OrderColumn]) -> Self {
        Self { keys: (first..).zip(order).map(|(column, order)| (batch.column(column), order)).collect(), ..self }
    }

    pub fn key(&mut self, row: usize) -> &[u8] {
        self.key.clear();
        for (column, order) in &self.keys {
            self.key.push_sorted(column, row, order.descending, order.nulls_first);
        }
        self.key.as_bytes()
    }

    pub fn row(&mut self, row: usize) -> &[u8] {
        self.bytes.clear();
        self.columns.iter().for_each(|column| write_field(&mut self.bytes, column, row));
        &self.bytes
    }

    pub fn entry(&mut self, row: usize) -> &[u8] {
        let key_len = self.key(row).len() as u32;
        self.bytes.clear();
        self.bytes.extend_from_slice(self.key.as_bytes());
        self.columns.iter().for_each(|column| write_field(&mut self.bytes, column, row));
        self.bytes.extend_from_slice(&key_len.to_le_bytes());
        &self.bytes
    }
}

/// An entry's key and row.
pub(crate) fn split(entry: &[u8]) -> (&[u8], &[u8]) {
    let (both, key_len) = entry.split_last_chunk().expect("an entry ends with its key's length");
    both.split_at(u32::from_le_bytes(*key_len) as usize)
}
