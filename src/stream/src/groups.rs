//! Numbers for the groups of an operator. Unlike the executor's, a group can go, and its number is then used again.

use std::ops::Range;

use basalt_compute::group::Grouper;
use basalt_compute::hash::hash_bytes;
use basalt_types::{Batch, DataType};
use hashbrown::HashTable;

use crate::encoded::{ENTRY_OVERHEAD, Encoder, OrderColumn, split};

pub(crate) struct Groups {
    order: Vec<OrderColumn>,
    numbers: HashTable<u32>,
    /// By number: an entry whose key tells the group from others, and whose row is the group's key as it first came.
    entries: Vec<Box<[u8]>>,
    /// By number: the rows in the group.
    rows: Vec<i64>,
    unused: Vec<u32>,
    entry_bytes: u64,
}

impl Groups {
    pub fn new(types: impl IntoIterator<Item = DataType>) -> Self {
        let order = types.into_iter().map(OrderColumn::ascending).collect();
        Self {
            order,
            numbers: HashTable::new(),
            entries: Vec::new(),
            rows: Vec::new(),
            unused: Vec::new(),
            entry_bytes: 0,
        }
    }

    /// Every number is below this.
    pub fn limit(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.entry_bytes + ENTRY_OVERHEAD * self.entries.len() as u64
    }

    /// The number of each row's group, and the distinct ones among these. New groups have no rows yet.
    pub fn find(&mut self, batch: &Batch, keys: Range<usize>) -> (Vec<u32>, Vec<u32>) {
        // The executor's kernel finds the distinct keys, so that only those are spelled out.
        let types = Vec::from_iter(self.order.iter().map(|column| column.data_type.clone()));
        let columns = Vec::from_iter(keys.clone().map(|key| batch.column(key).clone()));
        let (mut numbers, first_rows) = match &columns[..] {
            [] => (vec![0; batch.len()], basalt_types::Selection::range(0..1)),
            _ => Grouper::new(&types).number(&columns, batch.len()),
        };
        let Self { order, numbers: table, entries, rows, unused, entry_bytes } = self;
        let mut encoder = Encoder::new(batch, keys.clone()).sorted_by(batch, keys.start, order);
        let distinct = Vec::from_iter(first_rows.iter().map(|&row| {
            let key = encoder.key(row as usize);
            let hash = hash_key(key);
            if let Some(&number) = table.find(hash, |&number| split(&entries[number as usize]).0 == key) {
                return number;
            }
            let number = unused.pop().unwrap_or_else(|| {
                entries.push(Box::default());
                rows.push(0);
                entries.len() as u32 - 1
            });
            entries[number as usize] = encoder.entry(row as usize).into();
            *entry_bytes += entries[number as usize].len() as u64;
            table.insert_unique(hash, number, |&number| hash_key(split(&entries[number as usize]).0));
            number
        }));
        numbers.iter_mut().for_each(|number| *number = distinct[*number as usize]);
        (numbers, distinct)
    }

    /// The group's key, as a row.
    pub fn key(&self, number: u32) -> &[u8] {
        split(&self.entries[number as usize]).1
    }

    pub fn has_rows(&self, number: u32) -> bool {
        self.rows[number as usize] != 0
    }

    pub fn add_rows(&mut self, number: u32, weight: i64) {
        self.rows[number as usize] += weight;
    }

    /// Frees the numbers of those among these distinct groups that have no rows.
    pub fn forget_empty(&mut self, numbers: &[u32]) {
        for &number in numbers.iter().filter(|&&number| self.rows[number as usize] == 0) {
            let entry = std::mem::take(&mut self.entries[number as usize]);
            if let Ok(found) = self.numbers.find_entry(hash_key(split(&entry).0), |&known| known == number) {
                found.remove();
            }
            self.entry_bytes -= entry.len() as u64;
            self.unused.push(number);
        }
    }
}

/// The table takes its bucket from the low bits, and on a 32-bit host sees no others; the good ones are the high bits.
fn hash_key(key: &[u8]) -> u64 {
    let hash = hash_bytes(key);
    hash ^ (hash >> 32)
}
