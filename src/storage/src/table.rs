//! One version of one table, and the ways to read it.
//!
//! Every row has an insertion id. Both stores keep their rows in the order of these ids and indexes point at them, so
//! all that is written against ids works on either kind of table.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::{Batch, Budget, DataType, Error, Ints, Result, Vector, error};

use crate::copy::Derived;
use crate::key::id_of;
use crate::tree::{Entry, Tree};
use crate::{ColumnStore, Key, Schema, Store, row};

pub const MAX_COLUMNS: usize = 100_000;
/// In a list of column positions, stands for the insertion id, as a BIGINT.
pub const ROW_ID: usize = MAX_COLUMNS;

/// Names a table for its whole life. Ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableId(pub u64);

/// The form in which names of tables, views and columns are compared.
pub fn fold_name(name: &str) -> String {
    name.to_lowercase()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDefinition {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
    /// The text of an expression.
    pub default: Option<String>,
    pub auto_increment: bool,
    /// `ON UPDATE CURRENT_TIMESTAMP`
    pub now_on_update: bool,
    /// Whether it is kept out of the column copy.
    pub not_secondary: bool,
}

impl ColumnDefinition {
    /// Whether a row that leaves it out is refused.
    pub fn needs_value(&self) -> bool {
        !self.nullable && self.default.is_none() && !self.auto_increment
    }

    pub fn missing_value(&self) -> Error {
        error!(Constraint, "column \"{}\" is NOT NULL, but a row has no value for it", self.name)
    }

    /// A column that allows NULL.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
            nullable: true,
            default: None,
            auto_increment: false,
            now_on_update: false,
            not_secondary: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub name: String,
    pub columns: Arc<[ColumnDefinition]>,
    pub schema: Arc<Schema>,
    /// The next value of the AUTO_INCREMENT column.
    pub next_auto_value: i128,
    /// Empty unless the table is a stream.
    pub progress: crate::Progress,
    pub(crate) primary: Primary,
    /// One for each of the schema's.
    pub(crate) indexes: Vec<Tree>,
    pub(crate) next_id: u64,
    /// Rises when all rows are replaced at once. Versions with the same number can be compared row by row.
    pub(crate) generation: u64,
    /// Rows inserted, updated or deleted so far.
    pub(crate) writes: u64,
    pub(crate) derived: Arc<Derived>,
}

#[derive(Clone, Debug)]
pub(crate) enum Primary {
    /// Each entry is an id and an encoded row.
    Rows(Tree),
    Packs(ColumnStore),
}

impl Table {
    pub(crate) fn new(id: TableId, name: String, columns: Arc<[ColumnDefinition]>, schema: Arc<Schema>) -> Self {
        let primary = match schema.store {
            Store::Row => Primary::Rows(Tree::default()),
            Store::Column => Primary::Packs(ColumnStore::new(columns.iter().map(|column| column.data_type.clone()))),
        };
        let indexes = vec![Tree::default(); schema.indexes.len()];
        let (next_id, generation, writes, derived, progress) = Default::default();
        Self {
            id,
            name,
            columns,
            schema,
            next_auto_value: 1,
            primary,
            indexes,
            next_id,
            generation,
            writes,
            derived,
            progress,
        }
    }

    /// The position of a column, whatever the case of its name.
    pub fn column_index(&self, name: &str) -> Option<usize> {
        let name = fold_name(name);
        self.columns.iter().position(|column| fold_name(&column.name) == name)
    }

    pub fn rows(&self) -> u64 {
        match &self.primary {
            Primary::Rows(tree) => tree.len(),
            Primary::Packs(store) => store.rows(),
        }
    }

    /// The primary copy, if that is in columns.
    pub fn packs(&self) -> Option<&ColumnStore> {
        if let Primary::Packs(store) = &self.primary { Some(store) } else { None }
    }

    pub(crate) fn tree(&self) -> Option<&Tree> {
        if let Primary::Rows(tree) = &self.primary { Some(tree) } else { None }
    }

    /// The size of the primary copy.
    pub fn data_bytes(&self) -> u64 {
        self.tree().map(Tree::bytes).or(self.packs().map(ColumnStore::bytes)).unwrap_or(0)
    }

    pub fn index_bytes(&self, index: usize) -> u64 {
        self.indexes[index].bytes()
    }

    /// How many rows to read at a time, so that wide ones still take little time and memory.
    pub fn rows_per_step(&self, most: usize) -> usize {
        const STEP_BYTES: u64 = 256 << 10;
        let row_bytes = self.tree().map_or(0, |tree| tree.bytes() / tree.len().max(1));
        (STEP_BYTES / row_bytes.max(1)).clamp(1, most as u64) as usize
    }

    /// Some columns of the rows with these ids, which must exist.
    pub fn fetch(&self, ids: &[u64], columns: &[usize], budget: &Budget) -> Result<Batch> {
        match &self.primary {
            _ if columns.iter().all(|&column| column == ROW_ID) => {
                Ok(Batch::new(columns.iter().map(|_| id_vector(ids.iter().copied())), ids.len()))
            }
            Primary::Packs(store) => store.fetch(ids, columns),
            Primary::Rows(tree) => self.decode(&tree.find_all(ids), columns, budget),
        }
    }

    pub fn has_row(&self, id: u64) -> bool {
        match &self.primary {
            Primary::Rows(tree) => tree.seek(Entry::first_with(id)).is_some_and(|entry| entry.head == id),
            Primary::Packs(store) => store.locate(id).is_some_and(|(pack, row)| store.pack(pack).is_live(row)),
        }
    }

    /// Keeps those of the ascending `ids` that the table has.
    pub fn retain_rows(&self, ids: &mut Vec<u64>) {
        let Primary::Packs(store) = &self.primary else {
            return ids.retain(|&id| self.has_row(id));
        };
        // Nearly always they are all there, which a pack can tell for many at once.
        let mut rest = &ids[..];
        while let Some((pack, _)) = rest.first().and_then(|&id| store.locate(id)) {
            let (pack, rows) = (store.pack(pack), store.pack(pack).marks.leading_rows(rest));
            if pack.live().is_some_and(|live| rows.iter().any(|&row| live[row as usize] == 0)) {
                break;
            }
            rest = &rest[rows.len()..];
        }
        let doubtful = ids.split_off(ids.len() - rest.len());
        ids.extend(doubtful.into_iter().filter(|&id| self.has_row(id)));
    }

    /// Some columns of a run of a row table's rows, counted from the first.
    pub fn read_rows(&self, positions: Range<u64>, columns: &[usize], budget: &Budget) -> Result<Batch> {
        if columns.is_empty() {
            return Ok(Batch::with_len((positions.end - positions.start) as usize));
        }
        let mut entries = Vec::new();
        self.tree().expect("only row tables are read by position").read(positions, &mut entries);
        self.decode(&entries, columns, budget)
    }

    pub(crate) fn decode(&self, entries: &[Entry], columns: &[usize], budget: &Budget) -> Result<Batch> {
        let rows = Vec::from_iter(entries.iter().map(|entry| entry.tail));
        if !columns.contains(&ROW_ID) {
            return row::decode(rows, columns, &self.columns, budget);
        }
        let stored = Vec::from_iter(columns.iter().copied().filter(|&column| column != ROW_ID));
        let stored = row::decode(rows, &stored, &self.columns, budget)?;
        let mut stored = stored.columns().cloned();
        let column = |&column| match column {
            ROW_ID => Some(id_vector(entries.iter().map(|entry| entry.head))),
            _ => stored.next(),
        };
        Ok(Batch::new(columns.iter().filter_map(column), entries.len()))
    }

    /// The id of the first row whose key in an index starts with `key`.
    pub fn find(&self, index: usize, key: &mut Key) -> Option<u64> {
        let entry = self.indexes[index].seek(key.start())?;
        key.with_end(|end| entry < end).then(|| id_of(entry))
    }

    /// [`Table::find`] for each of the keys, which is quicker than one by one.
    pub fn find_all(&self, index: usize, keys: &mut [Key]) -> Vec<Option<u64>> {
        let mut found = Vec::with_capacity(keys.len());
        self.indexes[index].seek_all(&Vec::from_iter(keys.iter().map(Key::start)), &mut found);
        let id =
            |(entry, key): (Option<Entry>, &mut Key)| entry.filter(|&entry| key.with_end(|end| entry < end)).map(id_of);
        found.into_iter().zip(keys).map(id).collect()
    }

    /// The positions in an index of the keys that start with `key`.
    pub fn positions_of(&self, index: usize, key: &mut Key) -> Range<u64> {
        let tree = &self.indexes[index];
        tree.rank(key.start())..key.with_end(|end| tree.rank(end))
    }

    /// Appends the ids of the rows at some positions of an index.
    pub fn read_ids(&self, index: usize, positions: Range<u64>, ids: &mut Vec<u64>) {
        let mut entries = Vec::new();
        self.indexes[index].read(positions, &mut entries);
        ids.extend(entries.into_iter().map(id_of));
    }
}

pub(crate) fn id_vector(ids: impl Iterator<Item = u64>) -> Vector {
    Ints::from_values(&Vec::from_iter(ids.map(|id| id as i64))).into()
}
