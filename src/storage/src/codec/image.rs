//! A whole table: a description, and the blocks that hold its rows.
//!
//! A block is a part that versions of a table share: a column of a pack, a dictionary, or a chunk of a tree. So a
//! checkpoint has to write only the blocks that the last one did not have.

use std::collections::VecDeque;
use std::sync::Arc;

use basalt_types::{DataType, Reservation, Result, TaskContext, Value};

use super::definition::{Counters, Definition};
use super::vector::{put_ints, put_mask, put_strings, put_vector, take_ints, take_mask, take_strings};
use super::{Coded, Input, coded_enum, malformed, put_bytes, require, take, take_bytes};
use crate::dictionary::Dictionary;
use crate::disk::{Extent, Home, Stored};
use crate::marks::RowMarks;
use crate::pack::{Encoding, Shape, StoredColumn};
use crate::sketch::Sketch;
use crate::store::ColumnState;
use crate::table::Primary;
use crate::tree::{Chunk, Tree};
use crate::{ColumnStore, Order, Pacer, Pack, Summary, Table};

type Blocks = Vec<Arc<dyn Stored>>;

pub(super) enum Block {
    Inline { bytes: Vec<u8>, _memory: Reservation },
    InFile(Arc<Extent>),
}

coded_enum! {
    Order { Unsorted, Ascending, StrictlyAscending }
    Encoding { Plain, Codes8, Codes16, Codes32, Dictionary }
}

/// Gives the blocks in the order in which the description speaks of them.
pub(super) fn describe(table: &Table, out: &mut Vec<u8>) -> Blocks {
    let mut blocks = Blocks::new();
    (table.id, (Definition::of(table), Counters::of(table, None))).put(out);
    for tree in table.tree().into_iter().chain(&table.indexes) {
        let before = blocks.len();
        tree.chunks(&mut blocks);
        (blocks.len() - before).put(out);
    }
    if let Some(store) = table.packs() {
        describe_packs(store, out, &mut blocks);
    }
    blocks
}

fn describe_packs(store: &ColumnStore, out: &mut Vec<u8>, blocks: &mut Blocks) {
    for state in store.columns.iter() {
        put_summary(out, &state.summary);
        state.sketch.0.put(out);
        state.dictionary.is_some().put(out);
        blocks.extend(state.dictionary.iter().map(|dictionary| dictionary.clone() as Arc<dyn Stored>));
    }
    (store.garbage, (store.sealed.len(), store.tail.len())).put(out);
    for pack in store.packs() {
        let is_plain_run = pack.marks.bytes() == 0;
        (pack.len(), is_plain_run.then(|| pack.marks.id(0))).put(out);
        blocks.extend((!is_plain_run).then(|| pack.clone() as Arc<dyn Stored>));
        for column in &pack.columns {
            (column.encoding, column.bytes).put(out);
            put_summary(out, &column.summary);
            blocks.push(column.clone());
        }
    }
}

/// Builds tables from their descriptions. Columns that are in a file stay there until they are used.
pub(super) struct Reader<'a> {
    pub input: Input<'a>,
    pub blocks: &'a mut VecDeque<Block>,
    pub context: &'a TaskContext,
    pub pacer: Pacer,
}

impl Reader<'_> {
    pub async fn table(&mut self) -> Result<Table> {
        let (id, (definition, counters)): (_, (Definition, Counters)) = take(&mut self.input)?;
        let Definition { name, columns, schema } = definition.checked()?;
        let mut table = Table::new(id, name, columns, schema);
        counters.set(&mut table);
        let place = format!("table \"{}\"", table.name);
        if let Primary::Rows(tree) = &mut table.primary {
            *tree = self.tree(&place).await?;
        }
        for tree in &mut table.indexes {
            *tree = self.tree(&place).await?;
        }
        if let Primary::Packs(store) = &mut table.primary {
            let places = table.columns.iter().map(|column| format!("column \"{}\" of {place}", column.name).into());
            self.packs(store, &place, &Vec::from_iter(places)).await?;
        }
        require(self.blocks.is_empty() && table.indexes.iter().all(|index| index.len() == table.rows()))?;
        Ok(table)
    }

    /// The bytes of the next block, which is part of `place`, and where they are stored.
    async fn block(&mut self, place: &str) -> Result<(Vec<u8>, Home)> {
        let (bytes, home) = match self.blocks.pop_front().ok_or_else(malformed)? {
            Block::Inline { bytes, .. } => (bytes, Home::default()),
            Block::InFile(extent) => (extent.read(place)?, Home::at(extent)),
        };
        self.pacer.advance(bytes.len() / 8).await;
        Ok((bytes, home))
    }

    async fn tree(&mut self, place: &str) -> Result<Tree> {
        let mut chunks = Vec::new();
        for _ in 0..usize::take(&mut self.input)? {
            let (bytes, home) = self.block(place).await?;
            chunks.push(Chunk::read(&bytes, home, &self.context.budget)?);
        }
        Tree::from_chunks(chunks, self.context)
    }

    async fn packs(&mut self, store: &mut ColumnStore, place: &str, column_places: &[Arc<str>]) -> Result<()> {
        let mut states = Vec::new();
        for (definition, place) in store.definitions.iter().zip(column_places) {
            let summary = take_summary(&mut self.input, &definition.data_type)?;
            let (sketch, mut dictionary) = (Sketch(take(&mut self.input)?), None);
            if take(&mut self.input)? {
                let (bytes, home) = self.block(place).await?;
                let strings = take_strings(&mut &bytes[..])?;
                dictionary = Some(Arc::new(Dictionary::of(strings, home, &self.context.budget)?));
            }
            states.push(ColumnState { summary, sketch, dictionary, uncoded_rows: 0 });
        }
        let (garbage, (sealed, tail)): (u64, (usize, usize)) = take(&mut self.input)?;
        let mut packs = Vec::new();
        for _ in (0..sealed).chain(0..tail) {
            let (marks, home) = self.marks(place).await?;
            let mut columns = Vec::new();
            for ((definition, state), place) in store.definitions.iter().zip(&mut states).zip(column_places) {
                let codes = state.dictionary.as_ref().map_or(0, |dictionary| dictionary.strings().len());
                let shape = Shape { rows: marks.len(), codes, place: place.clone() };
                let column = self.column(&definition.data_type, shape).await?;
                state.uncoded_rows += if column.in_dictionary() { 0 } else { marks.len() as u64 };
                columns.push(Arc::new(column));
            }
            let mut pack = Pack::new(marks, columns, &self.context.budget)?;
            pack.home = home;
            store.rows += pack.live_len() as u64;
            packs.push(Arc::new(pack));
        }
        (store.tail, store.garbage, store.columns) = (packs.split_off(sealed), garbage, Arc::new(states));
        store.sealed = Arc::new(packs);
        Ok(())
    }

    async fn marks(&mut self, place: &str) -> Result<(RowMarks, Home)> {
        let (len, first_id): (usize, Option<u64>) = take(&mut self.input)?;
        require(len > 0)?;
        let run = |first: u64| RowMarks::run(first..first.saturating_add(len as u64));
        if let Some(first) = first_id {
            return Ok((run(first), Home::default()));
        }
        let (bytes, home) = self.block(place).await?;
        let input = &mut &bytes[..];
        let mut marks = match take(input)? {
            Some(first) => run(first),
            None => RowMarks::of(&take_ints(input, len)?),
        };
        marks.live = take_mask(input, len)?;
        Ok((marks, home))
    }

    async fn column(&mut self, data_type: &DataType, shape: Shape) -> Result<StoredColumn> {
        let ((encoding, bytes), summary) = (take(&mut self.input)?, take_summary(&mut self.input, data_type)?);
        let column = StoredColumn::unread(encoding, summary, bytes, shape);
        let read = match self.blocks.pop_front().ok_or_else(malformed)? {
            Block::Inline { bytes, .. } => column.fill(&bytes, &self.context.budget).map(|_| bytes.len())?,
            Block::InFile(extent) => {
                column.home.set(extent);
                0
            }
        };
        self.pacer.advance(read / 8).await;
        Ok(column)
    }
}

impl Stored for StoredColumn {
    fn home(&self) -> &Home {
        &self.home
    }

    fn size(&self) -> u64 {
        self.bytes
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        match self.in_memory() {
            Some(values) => put_vector(out, values),
            None => out.extend_from_slice(&self.read_block()?.0),
        }
        Ok(())
    }
}

impl Stored for Dictionary {
    fn home(&self) -> &Home {
        &self.home
    }

    fn size(&self) -> u64 {
        self.strings().bytes()
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        put_strings(out, self.strings().offsets(), self.strings().padded_bytes());
        Ok(())
    }
}

/// As a block, a pack is its marks.
impl Stored for Pack {
    fn home(&self) -> &Home {
        &self.home
    }

    fn size(&self) -> u64 {
        self.marks.bytes()
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        let first = self.marks.id(0);
        let is_run = self.marks.last_id() - first + 1 == self.len() as u64;
        is_run.then_some(first).put(out);
        if !is_run {
            put_ints(out, &self.ids(0..self.len()));
        }
        put_mask(out, self.live());
        Ok(())
    }
}

fn put_summary(out: &mut Vec<u8>, Summary { min, max, null_count, order }: &Summary) {
    (*null_count, *order).put(out);
    for bound in [min, max] {
        match (bound, bound.stored_integer(), bound.stored_bytes()) {
            (_, Some(integer), _) => (1u8, integer).put(out),
            (Value::Double(number), ..) => (2u8, number.to_le_bytes()).put(out),
            (Value::Interval(interval), ..) => (3u8, *interval).put(out),
            (_, _, Some(bytes)) => {
                out.push(4);
                put_bytes(out, &bytes);
            }
            _ => out.push(0),
        }
    }
}

fn take_summary(input: &mut Input, data_type: &DataType) -> Result<Summary> {
    let (null_count, order) = take(input)?;
    let mut bound = || {
        Ok(match u8::take(input)? {
            0 => Value::Null,
            1 => Value::from_stored_integer(take(input)?, data_type),
            2 => Value::Double(f64::from_le_bytes(take(input)?)),
            3 => Value::Interval(take(input)?),
            4 => crate::summary::text_value(take_bytes(input)?, data_type),
            _ => return Err(malformed()),
        })
    };
    Ok(Summary { min: bound()?, max: bound()?, null_count, order })
}
