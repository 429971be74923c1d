//! Applies commits to a version of a database: in recovery, in a restore and on a replica.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use basalt_types::{Result, TaskContext, inserted};

use super::definition::{Counters, Definition};
use super::image::{Block, Reader};
use super::{Begin, Coded, Input, Tag, Version, malformed, require, take, take_bytes};
use crate::disk::{Extent, Reference};
use crate::{Catalog, ColumnDefinition, Pacer, Table, row};

pub struct Applier {
    /// Of no use in the middle of a commit, or after an error.
    pub version: Version,
    is_within_commit: bool,
    /// What a snapshot replaces.
    replaced: Catalog,
    /// Those of the next table.
    blocks: VecDeque<Block>,
    /// Any extent of the data file, if references into it are allowed.
    neighbour: Option<Arc<Extent>>,
    /// The extents that were referred to, by their offsets.
    pub(crate) extents: BTreeMap<u64, Arc<Extent>>,
    pacer: Pacer,
}

impl Applier {
    pub fn new(version: Version) -> Self {
        let (is_within_commit, replaced, blocks, neighbour, extents, pacer) = Default::default();
        Self { version, is_within_commit, replaced, blocks, neighbour, extents, pacer }
    }

    /// For the checkpoint whose records are in `root`.
    pub(crate) fn of_checkpoint(root: Arc<Extent>) -> Self {
        let extents = inserted([(root.reference.offset, root.clone())]);
        Self { neighbour: Some(root), extents, ..Self::new(Version::default()) }
    }

    pub fn is_within_commit(&self) -> bool {
        self.is_within_commit
    }

    /// Takes any number of whole records.
    pub async fn apply(&mut self, mut records: &[u8], context: &TaskContext) -> Result<()> {
        while !records.is_empty() {
            let (tag, body) = (take(&mut records)?, take_bytes(&mut records)?);
            require(self.is_within_commit != (tag == Tag::Begin))?;
            self.is_within_commit = tag != Tag::End;
            self.record(tag, body, context).await?;
            self.pacer.advance(64 + body.len() / 8).await;
        }
        Ok(())
    }

    async fn record(&mut self, tag: Tag, mut body: Input<'_>, context: &TaskContext) -> Result<()> {
        let Version { catalog, history } = &mut self.version;
        let input = &mut body;
        match tag {
            Tag::Begin => {
                let begin = Begin::take(input)?;
                match begin.previous {
                    Some(previous) => require(previous == history.last())?,
                    None => self.replaced = catalog.take_stored_objects(),
                }
                *history = begin.outcome(history);
            }
            Tag::End => {
                catalog.skip_table_ids(take(input)?);
                self.replaced = Catalog::default();
            }
            Tag::Block => {
                let _memory = context.budget.reserve_buffer("reading a table", input.len() as u64)?;
                self.blocks.push_back(Block::Inline { bytes: input.to_vec(), _memory });
            }
            Tag::Reference => {
                let (reference, neighbour) = (Reference::take(input)?, self.neighbour.as_ref().ok_or_else(malformed)?);
                let extent = self.extents.entry(reference.offset).or_insert_with(|| neighbour.beside(reference));
                self.blocks.push_back(Block::InFile(extent.clone()));
            }
            Tag::Table => {
                let mut reader = Reader { input, blocks: &mut self.blocks, context, pacer: Pacer::default() };
                let mut table = reader.table().await?;
                let old = catalog.table_by_id(table.id).or(self.replaced.table_by_id(table.id));
                table.generation = old.map_or(0, |old| old.generation + 1);
                catalog.put_table(table);
            }
            Tag::DropTable => catalog.remove_table(take(input)?),
            Tag::Alter => {
                let (id, definition): (_, Definition) = take(input)?;
                let mut table = Table::clone(catalog.table_by_id(id).ok_or_else(malformed)?);
                require(definition.keeps_rows_of(&table))?;
                let (Definition { name, columns, schema }, mut duplicates) = (definition.checked()?, Vec::new());
                table.redefine((columns, schema), &mut duplicates, context).await?;
                require(duplicates.is_empty())?;
                catalog.put_table(Table { name, ..table });
            }
            Tag::Counters => {
                let (id, counters): (_, Counters) = take(input)?;
                counters.set(catalog.table_mut(id).map_err(|_| malformed())?);
            }
            Tag::Insert | Tag::Update | Tag::Delete => {
                write_rows(tag, catalog.table_mut(take(input)?).map_err(|_| malformed())?, input, context).await?;
            }
            Tag::View => catalog.set_view(take(input)?),
            Tag::Macro => catalog.set_macro(take(input)?),
            Tag::Schema => catalog.set_schema(take(input)?),
        }
        Ok(())
    }
}

/// Keys may repeat, and NULLs be out of place, until the commit's last record.
async fn write_rows(tag: Tag, table: &mut Table, input: &mut Input<'_>, context: &TaskContext) -> Result<()> {
    let count: usize = take(input)?;
    let columns = match tag {
        Tag::Insert => Vec::from_iter(0..table.columns.len()),
        Tag::Update => take(input)?,
        _ => Vec::new(),
    };
    let (mut ids, mut rows) = (Vec::new(), Vec::new());
    for _ in 0..count {
        ids.push(u64::take(input)?.wrapping_add(ids.last().copied().unwrap_or(0)));
        rows.push(row::take_row(input, columns.len()).ok_or_else(malformed)?);
    }
    let is_in_place = |&id: &u64| if tag == Tag::Insert { id >= table.next_id } else { table.has_row(id) };
    require(count > 0 && ids.is_sorted_by(|id, next| id < next) && ids.iter().all(is_in_place))?;
    require(columns.iter().all(|&column| column < table.columns.len()))?;
    let nullable = |&column: &usize| ColumnDefinition::new("", table.columns[column].data_type.clone());
    let definitions: Arc<[_]> = columns.iter().map(nullable).collect();
    let values = row::decode(rows, &Vec::from_iter(0..columns.len()), &definitions, &context.budget)?;
    match tag {
        Tag::Insert => table.insert_as(&ids, (definitions, &values), &mut Vec::new(), context).await,
        Tag::Update => table.update(&ids, (&columns, &values), &mut Vec::new(), context).await,
        _ => table.delete(&ids, context).await,
    }
}
