//! A table's rows as columns: sealed packs, then a tail of a few smaller ones that later rows are merged into.

use std::sync::Arc;

use basalt_types::{Arrange, Batch, DataType, Result, Selection, Strings, Texts, Vector};

use crate::dictionary::Dictionary;
use crate::pack::{Encoding, StoredColumn};
use crate::sketch::{Sketch, scramble};
use crate::{ColumnDefinition, Pacer, Pack, ROW_ID, Statistics, Summary};

#[derive(Clone, Debug)]
pub struct ColumnStore {
    pub(crate) sealed: Arc<Vec<Arc<Pack>>>,
    /// Each piece is longer than all later ones together.
    pub(crate) tail: Vec<Arc<Pack>>,
    pub(crate) columns: Arc<Vec<ColumnState>>,
    pub(crate) definitions: Arc<[ColumnDefinition]>,
    /// Those that are live.
    pub(crate) rows: u64,
    /// Rows deleted, or given other text, since the store was built.
    pub(crate) garbage: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct ColumnState {
    pub summary: Summary,
    pub sketch: Sketch,
    pub dictionary: Option<Arc<Dictionary>>,
    /// Rows in packs that do not use the dictionary.
    pub uncoded_rows: u64,
}

impl ColumnStore {
    pub fn new(types: impl IntoIterator<Item = DataType>) -> Self {
        let definitions: Arc<[_]> = types.into_iter().map(|data_type| ColumnDefinition::new("", data_type)).collect();
        let columns = definitions.iter().map(|_| ColumnState {
            summary: Summary::of_nulls(0),
            sketch: Sketch::default(),
            dictionary: None,
            uncoded_rows: 0,
        });
        let columns = Arc::new(columns.collect());
        Self { sealed: Arc::default(), tail: Vec::new(), columns, definitions, rows: 0, garbage: 0 }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn pack_count(&self) -> usize {
        self.sealed.len() + self.tail.len()
    }

    /// Packs are in insertion order.
    pub fn pack(&self, index: usize) -> &Arc<Pack> {
        self.sealed.get(index).unwrap_or_else(|| &self.tail[index - self.sealed.len()])
    }

    pub fn packs(&self) -> impl Iterator<Item = &Arc<Pack>> {
        self.sealed.iter().chain(&self.tail)
    }

    /// Brings some columns of some packs in from the data file, where they are still there. Whatever reads a column
    /// does that by itself, but the threads of a pool cannot.
    pub async fn load(&self, packs: &[usize], columns: &[usize]) -> Result<()> {
        let mut pacer = Pacer::default();
        for stored in to_be_read(&mut packs.iter().map(|&pack| self.pack(pack)), columns)? {
            pacer.advance(stored.values()?.len()).await;
        }
        Ok(())
    }

    /// One column of one pack, without copying, and with its deleted rows. Text is either
    /// codes into [`ColumnStore::dictionary`], or strings of the pack's own that are not marked as a dictionary.
    pub fn read(&self, pack: usize, column: usize) -> Result<Vector> {
        self.read_from(self.pack(pack), column)
    }

    pub(crate) fn read_from(&self, pack: &Pack, column: usize) -> Result<Vector> {
        if column == ROW_ID {
            return Ok(pack.ids(0..pack.len()).into());
        }
        let values = pack.columns[column].values()?;
        if !pack.columns[column].in_dictionary() {
            return Ok(values.clone());
        }
        let Some(dictionary) = &self.columns[column].dictionary else {
            return Ok(Vector::nulls(&self.definitions[column].data_type, pack.len()));
        };
        let texts = Texts::coded(dictionary.strings().clone(), values.ints().clone());
        Ok(Vector::from(texts).with_validity(values.validity().cloned()))
    }

    /// Some columns of a pack's live rows.
    pub fn live_rows(&self, pack: usize, columns: &[usize]) -> Result<Batch> {
        let all = self.stored_rows(self.pack(pack), columns)?;
        Ok(self.pack(pack).marks.live_rows().map(|rows| all.select(&rows)).unwrap_or(all))
    }

    /// Some columns of a pack, with its deleted rows.
    pub(crate) fn stored_rows(&self, pack: &Pack, columns: &[usize]) -> Result<Batch> {
        let columns: Result<Vec<_>> = columns.iter().map(|&column| self.read_from(pack, column)).collect();
        Ok(Batch::new(columns?, pack.len()))
    }

    /// This snapshot's version of a text column's dictionary. An entry may outlast the rows that had it.
    pub fn dictionary(&self, column: usize) -> Option<&Arc<Strings>> {
        self.columns[column].dictionary.as_ref().map(|dictionary| dictionary.strings())
    }

    /// The dictionary, if every pack is coded by it.
    pub fn complete_dictionary(&self, column: usize) -> Option<&Arc<Strings>> {
        self.dictionary(column).filter(|_| self.columns[column].uncoded_rows == 0)
    }

    pub fn statistics(&self, column: usize) -> Statistics {
        let state = &self.columns[column];
        let counted =
            self.complete_dictionary(column).filter(|_| self.garbage == 0).map(|strings| strings.len() as u64);
        Statistics::new(self.rows, &state.summary, &state.sketch, counted)
    }

    /// The memory held by packs and dictionaries.
    pub fn bytes(&self) -> u64 {
        let dictionaries = self.columns.iter().flat_map(|state| &state.dictionary);
        self.packs().map(|pack| pack.bytes()).chain(dictionaries.map(|dictionary| dictionary.bytes())).sum()
    }

    /// One column's part of [`ColumnStore::bytes`].
    pub fn column_bytes(&self, column: usize) -> u64 {
        let dictionary = self.columns[column].dictionary.as_ref().map_or(0, |dictionary| dictionary.bytes());
        dictionary + self.packs().map(|pack| pack.columns[column].bytes).sum::<u64>()
    }

    /// The names of the encodings that a column's packs use.
    pub fn encodings(&self, column: usize) -> Vec<&'static str> {
        let name = |pack: &Arc<Pack>| match pack.columns[column].encoding {
            Encoding::Dictionary => "dictionary",
            Encoding::Codes8 => "8-bit codes",
            Encoding::Codes16 => "16-bit codes",
            Encoding::Codes32 => "32-bit codes",
            Encoding::Plain => "plain",
        };
        let mut names = Vec::from_iter(self.packs().map(name));
        names.arrange();
        names.dedup();
        names
    }

    /// The given columns of `rows` rows spread over the table, or of all rows if there are no more than that.
    /// There may be deleted rows among them. While the columns are still in the data file, few packs are drawn on.
    pub fn sample(&self, columns: &[usize], rows: usize) -> Result<Batch> {
        const MOST_PACKS_READ: usize = 128;
        let is_unread = |pack: &Arc<Pack>| {
            columns.iter().filter_map(|&column| pack.columns.get(column)).any(|stored| stored.in_memory().is_none())
        };
        let step = self.packs().filter(|pack| is_unread(pack)).count().div_ceil(MOST_PACKS_READ).max(1);
        to_be_read(&mut self.packs().step_by(step), columns)?;
        let stored = self.packs().step_by(step).map(|pack| pack.len() as u64).sum();
        let len = self.rows.min(rows as u64).min(stored) as usize;
        let mut wanted = spread(stored, len).peekable();
        let mut parts = vec![Vec::new(); columns.len()];
        let mut start = 0;
        for pack in self.packs().step_by(step) {
            let end = start + pack.len() as u64;
            let within = std::iter::from_fn(|| wanted.next_if(|&row| row < end));
            let picked = Selection::new(Vec::from_iter(within.map(|row| (row - start) as u32)));
            start = end;
            if !picked.is_empty() {
                for (parts, &column) in parts.iter_mut().zip(columns) {
                    parts.push(self.read_from(pack, column)?.gather(&picked));
                }
            }
        }
        let joined = parts.iter().zip(columns).map(|(parts, &column)| match parts.as_slice() {
            [] => Vector::from_values(&[], &self.definitions[column].data_type),
            [only] => only.clone(),
            _ => Vector::concat(parts),
        });
        Ok(Batch::new(joined, len))
    }
}

/// The `columns` of `packs` that are still in the data file. What has been read stays, so it fails unless all would fit.
fn to_be_read<'a>(packs: &mut dyn Iterator<Item = &'a Arc<Pack>>, columns: &[usize]) -> Result<Vec<&'a StoredColumn>> {
    let wanted = packs.flat_map(|pack| columns.iter().filter_map(|&column| pack.columns.get(column)));
    let unread = Vec::from_iter(wanted.map(Arc::as_ref).filter(|stored| stored.in_memory().is_none()));
    if let Some(extent) = unread.first().and_then(|stored| stored.home.get()) {
        let mut memory = extent.budget().reservation("reading the database");
        unread.iter().try_for_each(|stored| memory.grow(stored.bytes))?;
    }
    Ok(unread)
}

/// `count` ascending rows out of `rows`, one from each of as many equal stretches. Their places within the stretches
/// vary, so that periodic data is not always met in the same phase.
pub(crate) fn spread(rows: u64, count: usize) -> impl Iterator<Item = u64> {
    let count = count as u64;
    (0..count).map(move |index| {
        let (start, end) = (index * rows / count, (index + 1) * rows / count);
        start + scramble(index) % (end - start)
    })
}
