//! Changes to a table. They are made on a clone, which is dropped if one of them fails.
//!
//! Indexes are kept in step here. An index takes the same key twice, because a statement may pass through such a state
//! on its way: the caller is told, and judges at the statement's end.

use std::borrow::Cow;
use std::sync::Arc;

use basalt_types::{Arrange, Batch, Result, Selection, TaskContext, bail, ranges};

use crate::marks::RowMarks;
use crate::row::{take_field, write_field};
use crate::table::{Primary, id_vector};
use crate::tree::{Entry, TOGETHER, Tree};
use crate::{ColumnDefinition, CopyPolicy, Key, NewPacks, Pacer, PackBuilder, ROW_ID, Schema, Table};

/// In the units of a [`Pacer`].
const TREE_EDIT: usize = 48;
const LONGEST_ROW: usize = 1 << 30;

/// A unique index that now has the key of the row with this id more than once.
pub type Duplicate = (usize, u64);

impl Table {
    /// The next version of a column table without indexes, with `packs` after its rows.
    pub async fn append(&self, packs: NewPacks, context: &TaskContext) -> Result<Table> {
        if !packs.fit(&self.columns) || self.packs().is_none() || !self.indexes.is_empty() {
            bail!(TypeMismatch, "table \"{}\" was altered while rows were being added. Try again", self.name);
        }
        let mut table = self.clone();
        (table.next_id, table.writes) = (self.next_id + packs.rows(), self.writes + packs.rows());
        if let Primary::Packs(store) = &mut table.primary {
            *store = store.append(packs, vec![RowMarks::run(self.next_id..table.next_id)], context).await?;
        }
        Ok(table)
    }

    /// Adds rows that have all the table's columns, and gives their ids.
    pub async fn insert(
        &mut self,
        rows: &Batch,
        duplicates: &mut Vec<Duplicate>,
        context: &TaskContext,
    ) -> Result<Vec<u64>> {
        let ids = Vec::from_iter(self.next_id..self.next_id + rows.len() as u64);
        self.insert_as(&ids, (self.columns.clone(), rows), duplicates, context).await?;
        Ok(ids)
    }

    /// `ids` ascend, from the table's next one or later. A column table checks the rows against `definitions`.
    pub(crate) async fn insert_as(
        &mut self,
        ids: &[u64],
        (definitions, rows): (Arc<[ColumnDefinition]>, &Batch),
        duplicates: &mut Vec<Duplicate>,
        context: &TaskContext,
    ) -> Result<()> {
        let Some(last_id) = ids.last() else { return Ok(()) };
        (self.next_id, self.writes) = (last_id + 1, self.writes + ids.len() as u64);
        let mut pacer = Pacer::default();
        match &mut self.primary {
            Primary::Rows(tree) => {
                let mut bytes = Vec::with_capacity(128);
                for (row, &id) in ids.iter().enumerate() {
                    bytes.clear();
                    rows.columns().for_each(|column| write_field(&mut bytes, column, row));
                    tree.insert(row_entry(id, &bytes)?, context)?;
                    pacer.advance(TREE_EDIT + bytes.len()).await;
                }
            }
            Primary::Packs(store) => {
                let mut builder = PackBuilder::new(definitions, context);
                builder.push(rows).await?;
                let marks = vec![RowMarks::of(id_vector(ids.iter().copied()).ints())];
                *store = Box::pin(store.append(builder.finish().await?, marks, context)).await?;
            }
        }
        for index in 0..self.indexes.len() {
            let keys = rows.project(self.schema.indexes[index].columns.iter().copied());
            self.add_keys(index, &keys, ids, duplicates, context).await?;
        }
        Ok(())
    }

    /// Gives `columns` of the rows with `ids`, which are distinct, the `values`.
    pub async fn update(
        &mut self,
        ids: &[u64],
        (columns, values): (&[usize], &Batch),
        duplicates: &mut Vec<Duplicate>,
        context: &TaskContext,
    ) -> Result<()> {
        let touched = (0..self.indexes.len()).filter(|&index| self.schema.indexes[index].has_any(columns));
        let touched = Vec::from_iter(touched);
        for &index in &touched {
            self.remove_keys(index, ids, context).await?;
        }
        self.writes += ids.len() as u64;
        match &mut self.primary {
            Primary::Rows(tree) => update_rows(tree, ids, (columns, values), context).await?,
            Primary::Packs(store) if ids_ascend(ids) => {
                Box::pin(store.overwrite(ids, (columns, values), context)).await?
            }
            Primary::Packs(store) => {
                let mut order = Vec::from_iter(0..ids.len() as u32);
                order.sort_unstable_by_key(|&row| ids[row as usize]);
                let order = Selection::new(order);
                Box::pin(store.overwrite(&order.gather(ids), (columns, &values.select(&order)), context)).await?;
            }
        }
        for index in touched {
            let keys = self.fetch(ids, &self.schema.indexes[index].columns, &context.budget)?;
            self.add_keys(index, &keys, ids, duplicates, context).await?;
        }
        Ok(())
    }

    /// `ids` are distinct.
    pub async fn delete(&mut self, ids: &[u64], context: &TaskContext) -> Result<()> {
        self.mark_deleted(ids, context).await?;
        self.reclaim(context).await
    }

    /// Frees the space of deleted rows, where there are enough of them.
    pub async fn reclaim(&mut self, context: &TaskContext) -> Result<()> {
        match &mut self.primary {
            Primary::Rows(_) => Ok(()),
            Primary::Packs(store) => Box::pin(store.reclaim(context)).await,
        }
    }

    /// [`Table::delete`] for a caller that has more to delete, and will [reclaim](Table::reclaim) after that.
    pub async fn mark_deleted(&mut self, ids: &[u64], context: &TaskContext) -> Result<()> {
        for index in 0..self.indexes.len() {
            self.remove_keys(index, ids, context).await?;
        }
        self.writes += ids.len() as u64;
        match &mut self.primary {
            Primary::Rows(tree) => {
                let mut pacer = Pacer::default();
                for &id in ids {
                    tree.remove(Entry::first_with(id), context)?;
                    pacer.advance(TREE_EDIT).await;
                }
                Ok(())
            }
            Primary::Packs(store) => {
                let mut ids = Cow::from(ids);
                if !ids_ascend(&ids) {
                    ids.to_mut().sort_unstable();
                }
                Box::pin(store.mark_deleted(&ids, context)).await
            }
        }
    }

    /// The next version of the table, with no rows and with this definition.
    pub fn emptied(&self, columns: Arc<[ColumnDefinition]>, schema: Arc<Schema>) -> Table {
        let (next_auto_value, next_id, generation) = (self.next_auto_value, self.next_id, self.generation + 1);
        Table { next_auto_value, next_id, generation, ..Table::new(self.id, self.name.clone(), columns, schema) }
    }

    /// Changes the definition in a way that leaves the rows and their store as they are. New indexes are built.
    pub async fn redefine(
        &mut self,
        (columns, schema): (Arc<[ColumnDefinition]>, Arc<Schema>),
        duplicates: &mut Vec<Duplicate>,
        context: &TaskContext,
    ) -> Result<()> {
        let marks = |columns: &[ColumnDefinition]| Vec::from_iter(columns.iter().map(|column| column.not_secondary));
        let unloads = schema.copy_policy != CopyPolicy::Loaded && schema.copy_policy != self.schema.copy_policy;
        if unloads || schema.copy_policy == CopyPolicy::Unloaded || marks(&columns) != marks(&self.columns) {
            self.derived = Arc::default();
        }
        let before = self.clone();
        (self.columns, self.schema, self.indexes) = (columns, schema.clone(), Vec::new());
        for (index, wanted) in schema.indexes.iter().enumerate() {
            let kept = before.schema.indexes.iter().position(|known| known == wanted);
            self.indexes.push(kept.map(|kept| before.indexes[kept].clone()).unwrap_or_default());
            let read = [&wanted.columns[..], &[ROW_ID]].concat();
            for rows in before.batches(&read, context).take_while(|_| kept.is_none()) {
                let rows = rows?;
                let ids = ids_in(rows.column(wanted.columns.len()));
                self.add_keys(index, &rows.project(0..wanted.columns.len()), &ids, duplicates, context).await?;
                if !duplicates.is_empty() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// All rows, in order.
    pub fn batches<'a>(
        &'a self,
        columns: &'a [usize],
        context: &'a TaskContext,
    ) -> Box<dyn Iterator<Item = Result<Batch>> + Send + 'a> {
        if let Some(store) = self.packs() {
            return Box::new((0..store.pack_count()).map(|pack| store.live_rows(pack, columns)));
        }
        let (step, rows) = (self.rows_per_step(context.tuning.batch_rows), self.rows());
        let read = move |start: u64| self.read_rows(start..rows.min(start + step as u64), columns, &context.budget);
        Box::new((0..rows).step_by(step).map(read))
    }

    async fn add_keys(
        &mut self,
        index: usize,
        keys: &Batch,
        ids: &[u64],
        duplicates: &mut Vec<Duplicate>,
        context: &TaskContext,
    ) -> Result<()> {
        let mut pacer = Pacer::default();
        for (row, &id) in ids.iter().enumerate() {
            let mut key = Key::of_row(keys.columns(), row);
            if self.schema.indexes[index].is_unique() && !key.has_null() && self.find(index, &mut key).is_some() {
                duplicates.push((index, id));
            }
            key.with_entry(id, |entry| self.indexes[index].insert(entry, context))?;
            pacer.advance(2 * TREE_EDIT).await;
        }
        Ok(())
    }

    async fn remove_keys(&mut self, index: usize, ids: &[u64], context: &TaskContext) -> Result<()> {
        let keys = self.fetch(ids, &self.schema.indexes[index].columns, &context.budget)?;
        let mut pacer = Pacer::default();
        for (row, &id) in ids.iter().enumerate() {
            Key::of_row(keys.columns(), row).with_entry(id, |entry| self.indexes[index].remove(entry, context))?;
            pacer.advance(2 * TREE_EDIT).await;
        }
        Ok(())
    }
}

/// The ids in a column that was read as [`ROW_ID`].
pub fn ids_in(column: &basalt_types::Vector) -> Vec<u64> {
    let mut ids: Vec<i64> = Vec::new();
    if !column.is_empty() {
        column.ints().append_to(&mut ids, 0);
    }
    ids.into_iter().map(|id| id as u64).collect()
}

/// Whether each id is above the one before it, as when they come from a scan.
#[inline(never)]
pub fn ids_ascend(ids: &[u64]) -> bool {
    ids.iter().zip(ids.iter().skip(1)).fold(true, |all, (&id, &next)| all & ((id as i64) < next as i64))
}

fn row_entry(id: u64, bytes: &[u8]) -> Result<Entry<'_>> {
    if bytes.len() > LONGEST_ROW {
        bail!(LimitExceeded, "a row takes more than 1 GiB. Split its values over several rows");
    }
    Ok(Entry { head: id, tail: bytes })
}

async fn update_rows(
    tree: &mut Tree,
    ids: &[u64],
    (columns, values): (&[usize], &Batch),
    context: &TaskContext,
) -> Result<()> {
    let mut order = Vec::from_iter(0..columns.len());
    order.arrange_by_key(|&index| columns[index]);
    let (mut pacer, mut bytes) = (Pacer::default(), Vec::with_capacity(128));
    // New rows wait outside the budget, so wide ones go one at a time.
    let is_wide = tree.bytes() > 4096 * tree.len() || values.bytes() > 4096 * ids.len() as u64;
    for rows in ranges(0..ids.len(), if is_wide { 1 } else { TOGETHER }) {
        // The old rows are found together, which also leaves the way to each in the cache.
        let (ids, mut ends) = (&ids[rows.clone()], [0; TOGETHER + 1]);
        bytes.clear();
        for ((row, old), end) in rows.zip(tree.find_all(ids)).zip(&mut ends[1..]) {
            let (mut rest, mut passed) = (old.tail, 0);
            for &index in &order {
                let kept = rest;
                (passed..columns[index]).for_each(|_| _ = take_field(&mut rest));
                bytes.extend_from_slice(&kept[..kept.len() - rest.len()]);
                take_field(&mut rest);
                write_field(&mut bytes, values.column(index), row);
                passed = columns[index] + 1;
            }
            bytes.extend_from_slice(rest);
            *end = bytes.len();
        }
        for (&id, row) in ids.iter().zip(ends.windows(2)) {
            tree.replace(row_entry(id, &bytes[row[0]..row[1]])?, context)?;
            pacer.advance(2 * TREE_EDIT + row[1] - row[0]).await;
        }
    }
    Ok(())
}
