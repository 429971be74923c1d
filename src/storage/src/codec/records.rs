//! Writes the difference between two versions of a database as a commit.

use std::iter::once;
use std::sync::Arc;

use basalt_types::{Budget, Reservation, Result, TaskContext};

use super::definition::{Counters, Definition};
use super::{Begin, Coded, History, Version, coded_enum, image, put_bytes, take_bytes};
use crate::disk::Stored;
use crate::{Catalog, ChangeRecord, ChangedRows, Pacer, Table, TableChange, is_temporary, write_field};

coded_enum! {
    pub(crate) enum Tag { Begin, End, Block, Reference, Table, DropTable, Alter, Counters, Insert, Update, Delete, View, Macro, Schema }
}

const ROWS_PER_RECORD: usize = 1024;
/// Buffers below this size live only for a moment, and are left out of the budget.
const SMALL_BYTES: u64 = 1 << 20;

/// A part of a commit that takes little time to make.
pub struct Piece(pub(crate) Content);

pub(crate) enum Content {
    Records(Vec<u8>),
    Block(Arc<dyn Stored>),
}

type Pieces<'a> = Box<dyn Iterator<Item = Result<Piece>> + Send + 'a>;

impl Piece {
    fn record(tag: Tag, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let (mut body, mut record) = (Vec::with_capacity(64), Vec::new());
        write(&mut body);
        put_record(&mut record, tag, &body);
        Self(Content::Records(record))
    }

    fn of(tag: Tag, body: impl Coded) -> Result<Self> {
        Ok(Self::record(tag, |out| body.put(out)))
    }

    fn size(&self) -> u64 {
        match &self.0 {
            Content::Records(records) => records.len() as u64,
            Content::Block(block) => block.size(),
        }
    }

    /// Makes room for the copies of this piece on its way out.
    pub fn reserve(&self, budget: &Budget) -> Result<Option<Reservation>> {
        reserve_copies(self.size(), budget)
    }

    /// Appends the piece, with a block in full.
    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        match &self.0 {
            Content::Records(records) => out.extend_from_slice(records),
            Content::Block(block) => {
                let mut body = Vec::with_capacity(block.size() as usize);
                block.encode(&mut body)?;
                put_record(out, Tag::Block, &body);
            }
        }
        Ok(())
    }
}

fn reserve_copies(bytes: u64, budget: &Budget) -> Result<Option<Reservation>> {
    (bytes > SMALL_BYTES).then(|| budget.reserve_buffer("writing out changes", 2 * bytes)).transpose()
}

pub(crate) fn put_record(out: &mut Vec<u8>, tag: Tag, body: &[u8]) {
    out.reserve(body.len() + 8);
    tag.put(out);
    put_bytes(out, body);
}

/// Cuts records that have been applied into their commits.
pub fn split_commits(mut records: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let whole = records;
        while Tag::take(&mut records).and_then(|tag| take_bytes(&mut records).map(|_| tag)).ok()? != Tag::End {}
        Some(&whole[..whole.len() - records.len()])
    })
}

/// The commit that leads to `after`. Without a `before` it is a snapshot.
pub fn commit_pieces<'a>(before: Option<&'a Version>, after: &'a Version, budget: &'a Budget) -> Pieces<'a> {
    static EMPTY: std::sync::LazyLock<Catalog> = std::sync::LazyLock::new(Catalog::default);
    let begin = Begin::new(before.map(|before| &before.history), &after.history, true);
    let change = ChangeRecord { before: before.map_or(&EMPTY, |before| &before.catalog), after: &after.catalog };
    Box::new(once(Piece::of(Tag::Begin, begin)).chain(changes(change, budget)).chain(once(end(change))))
}

fn end(change: ChangeRecord) -> Result<Piece> {
    Piece::of(Tag::End, change.after.next_table_id())
}

pub enum Encoded {
    /// Only temporary objects have changed, if any.
    Nothing,
    Small(Logged),
    TooLarge,
}

/// Commits for the log.
#[derive(Clone)]
pub struct Logged {
    pub records: Vec<u8>,
    /// The bytes of log that would be as good a reason for a checkpoint.
    pub(crate) weight: u64,
    /// Whether they remove more rows and tables than they add.
    pub(crate) make_room: bool,
}

impl Logged {
    pub fn joined<'a>(mut commits: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut all = commits.next()?.clone();
        for next in commits {
            all.records.extend_from_slice(&next.records);
            (all.weight, all.make_room) = (all.weight + next.weight, all.make_room && next.make_room);
        }
        Some(all)
    }
}

/// A commit of about `limit` bytes at most, for the log. It is written even if it is empty where `is_needed`.
pub async fn encode_commit(
    change: ChangeRecord<'_>,
    (before, after): (&History, &History),
    (limit, is_needed): (u64, bool),
    context: &TaskContext,
) -> Result<Encoded> {
    let (mut records, mut pacer) = (Vec::with_capacity(128), Pacer::default());
    Piece::of(Tag::Begin, Begin::new(Some(before), after, false))?.write(&mut records)?;
    let (empty, mut weight, mut growth) = (records.len(), 0, 0);
    for table in stored_tables(change) {
        weight += extra_weight(table);
        let rows = |table: Option<&Arc<Table>>| table.map_or(0, |table| table.rows() as i64 + 1);
        growth += rows(table.after) - rows(table.before);
    }
    if growth > limit as i64 / 8 {
        return Ok(Encoded::TooLarge);
    }
    for piece in changes(change, &context.budget) {
        let piece = piece?;
        if records.len() as u64 + piece.size() > limit {
            return Ok(Encoded::TooLarge);
        }
        piece.write(&mut records)?;
        pacer.advance(piece.size() as usize).await;
    }
    if records.len() == empty && !is_needed {
        return Ok(Encoded::Nothing);
    }
    end(change)?.write(&mut records)?;
    Ok(Encoded::Small(Logged { weight: weight + records.len() as u64, records, make_room: growth < 0 }))
}

/// What a change costs to replay, or frees in the data file, beyond its own bytes.
fn extra_weight(TableChange { before, after }: TableChange) -> u64 {
    const PER_ROW: u64 = 32;
    const PER_TREE_WRITE: u64 = 128;
    const PER_PACK_WRITE: u64 = 1024;
    let Some(old) = before else { return 0 };
    let Some(new) = after.filter(|new| new.generation == old.generation) else { return old.data_bytes() };
    let indexed = if new.schema.indexes == old.schema.indexes { 0 } else { new.rows() };
    let per_write = if new.packs().is_some() { PER_PACK_WRITE } else { PER_TREE_WRITE };
    per_write + PER_ROW * (new.writes.abs_diff(old.writes) + indexed)
}

fn stored_tables(change: ChangeRecord<'_>) -> impl Iterator<Item = TableChange<'_>> {
    fn stored(table: Option<&Arc<Table>>) -> Option<&Arc<Table>> {
        table.filter(|table| !is_temporary(&table.name))
    }
    let tables = change.tables().map(|table| TableChange { before: stored(table.before), after: stored(table.after) });
    tables.filter(|table| table.before.or(table.after).is_some())
}

fn changes<'a>(change: ChangeRecord<'a>, budget: &'a Budget) -> Pieces<'a> {
    let ChangeRecord { before, after } = change;
    let mut objects = Vec::new();
    if before.schema_version() != after.schema_version() {
        let changed = after.objects_changed_since(before);
        objects.extend(changed.schemas.into_iter().map(|schema| Piece::of(Tag::Schema, schema)));
        objects.extend(changed.views.into_iter().map(|view| Piece::of(Tag::View, view)));
        objects.extend(changed.macros.into_iter().map(|one| Piece::of(Tag::Macro, one)));
    }
    Box::new(objects.into_iter().chain(stored_tables(change).flat_map(|table| table_change(table, budget))))
}

fn table_change<'a>(change: TableChange<'a>, budget: &'a Budget) -> Pieces<'a> {
    let Some(new) = change.after else {
        return Box::new(change.before.into_iter().map(|old| Piece::of(Tag::DropTable, old.id)));
    };
    let is_altered = |old: &Table| {
        !Arc::ptr_eq(&old.columns, &new.columns) || !Arc::ptr_eq(&old.schema, &new.schema) || old.name != new.name
    };
    let old = change.before.filter(|old| !is_altered(old) || Definition::of(new).keeps_rows_of(old));
    let step = new.rows_per_step(ROWS_PER_RECORD);
    let Some((old, rows)) = old.zip(change.rows(step)) else {
        let mut blocks = Vec::new();
        let description = Piece::record(Tag::Table, |out| blocks = image::describe(new, out));
        return Box::new(blocks.into_iter().map(|block| Piece(Content::Block(block))).chain([description]).map(Ok));
    };
    let rows = rows.flat_map(move |ChangedRows { inserted, updated, deleted, columns }| {
        let mut parts = Vec::new();
        let lists = [(Tag::Delete, deleted), (Tag::Update, updated), (Tag::Insert, inserted)];
        for (tag, ids) in lists {
            parts.extend(ids.chunks(step).map(|ids| (tag, ids.to_vec())));
        }
        parts.into_iter().map(move |(tag, ids)| {
            let columns = match tag {
                Tag::Insert => Vec::from_iter(0..new.columns.len()),
                Tag::Update => Vec::from_iter(columns.iter().copied()),
                _ => Vec::new(),
            };
            rows_record(tag, new, &ids, columns, budget)
        })
    });
    let counters = Counters::of(new, Some(old));
    let counters = (counters != Counters::of(old, Some(old))).then(|| Piece::of(Tag::Counters, (new.id, counters)));
    let altered = is_altered(old).then(|| Piece::of(Tag::Alter, (new.id, Definition::of(new))));
    Box::new(rows.chain(counters).chain(altered))
}

fn rows_record(tag: Tag, table: &Table, ids: &[u64], columns: Vec<usize>, budget: &Budget) -> Result<Piece> {
    let values = table.fetch(ids, &columns, budget)?;
    let spelt = |column: &basalt_types::Vector| match column.data() {
        basalt_types::Data::Texts(texts) => texts.text_bytes(),
        _ => column.bytes(),
    };
    let _memory = reserve_copies(values.columns().map(spelt).sum(), budget)?;
    Ok(Piece::record(tag, |out| {
        (table.id, ids.len()).put(out);
        if tag == Tag::Update {
            columns.put(out);
        }
        let mut previous = 0;
        for (row, &id) in ids.iter().enumerate() {
            id.wrapping_sub(std::mem::replace(&mut previous, id)).put(out);
            values.columns().for_each(|column| write_field(out, column, row));
        }
    }))
}
