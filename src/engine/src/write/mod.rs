//! Applies the rows of an INSERT, UPDATE or DELETE to a table of either kind, and holds it to its constraints.
//!
//! Keys and references are judged at the statement's end, as the standard has it: `SET id = id + 1` passes through
//! duplicates, and a row may refer to one that the same statement adds later. Only what looked wrong on the way is
//! looked at again.

mod reference;
mod upsert;

use std::sync::Arc;

use basalt_compute::expr::Evaluator;
use basalt_compute::group::Grouper;
use basalt_compute::scalar::StatementContext;
use basalt_compute::text::display;
use basalt_plan::{Change, RowExprs, Write};
use basalt_storage::{Catalog, Duplicate, FULL_PACK_BYTES, Key, Pacer, Table, TableId, ids_ascend, ids_in};
use basalt_types::{Batch, Budget, DataType, Error, Field, Reservation, Result, TaskContext, Vector, bail, error};

use crate::change::Changed;
use reference::References;

const PURPOSE: &str = "writing rows";
/// What an id costs in a set.
const ID_BYTES: u64 = 24;

pub(crate) struct RowWriter<'a> {
    catalog: &'a mut Catalog,
    write: &'a Write,
    context: &'a TaskContext,
    statement: &'a Arc<StatementContext>,
    rows: u64,
    duplicates: Vec<(TableId, Duplicate)>,
    references: References,
    /// The rows that have been updated, if one can come twice.
    updated: Option<Box<Grouper>>,
    /// The tables that have lost rows. Their space is reclaimed once, at the end.
    thinned: Vec<TableId>,
    returned: Vec<Batch>,
    /// Rows that wait to be applied together, their number and their memory.
    gathered: (Vec<Batch>, usize, u64),
    memory: Reservation,
}

/// The rows of RETURNING, which are sent once the write has committed.
pub(crate) struct Returned {
    pub fields: Arc<[Field]>,
    pub batches: Vec<Batch>,
    _memory: Reservation,
}

impl<'a> RowWriter<'a> {
    pub fn new(
        catalog: &'a mut Catalog,
        write: &'a Write,
        context: &'a TaskContext,
        statement: &'a Arc<StatementContext>,
    ) -> Self {
        let (duplicates, references, updated, thinned, returned, gathered) = Default::default();
        let memory = context.budget.reservation(PURPOSE);
        Self {
            catalog,
            write,
            context,
            statement,
            rows: 0,
            duplicates,
            references,
            updated,
            thinned,
            returned,
            gathered,
            memory,
        }
    }

    fn table(&self, id: TableId) -> &Table {
        self.catalog.table_by_id(id).expect("the statement was bound to this schema")
    }

    /// Like [`RowWriter::push`], but a pack's worth at a time, since each change to a pack copies its columns.
    pub async fn gather(&mut self, batch: Batch) -> Result<()> {
        let (batches, rows, bytes) = &mut self.gathered;
        let own = 2 * batch.bytes();
        self.memory.grow(own)?;
        (*rows, *bytes) = (*rows + batch.len(), *bytes + own);
        batches.push(batch);
        if *rows >= self.context.tuning.pack_rows || *bytes >= FULL_PACK_BYTES / 8 {
            self.push_gathered().await?;
        }
        Ok(())
    }

    async fn push_gathered(&mut self) -> Result<()> {
        let (batches, _, bytes) = std::mem::take(&mut self.gathered);
        if !batches.is_empty() {
            Box::pin(self.push(Batch::concat(&batches))).await?;
        }
        self.memory.shrink(bytes);
        Ok(())
    }

    /// Takes rows of the statement's query.
    pub async fn push(&mut self, batch: Batch) -> Result<()> {
        let table = self.write.table;
        match &self.write.change {
            Change::Insert(conflict) => {
                let rows = number_rows(self.catalog.table_mut(table)?, batch)?;
                match conflict {
                    Some(conflict) => Box::pin(self.upsert(conflict, rows)).await,
                    None => self.insert(&rows).await,
                }
            }
            Change::Update { columns, may_repeat } => {
                let batch = if *may_repeat { self.first_of_each(batch)? } else { batch };
                let ids = ids_in(batch.column(0));
                self.update(table, &ids, (columns, &batch.project(1..batch.width()))).await?;
                self.count(&ids)
            }
            Change::Delete => {
                let mut ids = ids_in(batch.column(0));
                if !ids_ascend(&ids) {
                    ids.sort_unstable();
                    ids.dedup();
                }
                self.table(table).retain_rows(&mut ids);
                self.count(&ids)?;
                self.delete(table, &ids).await
            }
        }
    }

    pub async fn finish(mut self) -> Result<Changed> {
        self.push_gathered().await?;
        if !self.references.is_settled() {
            Box::pin(self.settle_references()).await?;
        }
        for table in std::mem::take(&mut self.thinned) {
            self.catalog.table_mut(table)?.reclaim(self.context).await?;
        }
        let mut pacer = Pacer::default();
        for &(table, (index, id)) in &self.duplicates {
            let table = self.table(table);
            if table.has_row(id) {
                let values = table.fetch(&[id], &table.schema.indexes[index].columns, &self.context.budget)?;
                let mut key = Key::of_row(values.columns(), 0);
                if !key.has_null() && table.positions_of(index, &mut key).nth(1).is_some() {
                    return Err(duplicate_key(table, (index, id), &self.context.budget)?);
                }
            }
            pacer.advance(128).await;
        }
        let Self { write, returned: batches, memory, rows, .. } = self;
        let fields = write.returning.as_ref().map(|returning| returning.fields.clone());
        Ok(Changed { rows, returned: fields.map(|fields| Returned { fields, batches, _memory: memory }), loaded: None })
    }

    fn first_of_each(&mut self, batch: Batch) -> Result<Batch> {
        if batch.is_empty() {
            return Ok(batch);
        }
        let updated = self.updated.get_or_insert_with(|| Box::new(Grouper::for_keys_alone(&[DataType::BigInt])));
        let before = updated.bytes();
        let (_, firsts) = updated.assign_noting_new(std::slice::from_ref(batch.column(0)), batch.len());
        // Twice over, as it grows by doubling.
        self.memory.grow(2 * updated.bytes().saturating_sub(before))?;
        Ok(if firsts.len() == batch.len() { batch } else { batch.select(&firsts) })
    }

    fn evaluate(&self, exprs: &RowExprs, rows: &Batch) -> Result<Batch> {
        Evaluator::new(&exprs.exprs, &exprs.ids, self.statement.clone()).evaluate(rows)
    }

    /// Notes rows of the statement's own table as affected, with the values that they have now.
    fn count(&mut self, ids: &[u64]) -> Result<()> {
        self.rows += ids.len() as u64;
        let Some(returning) = &self.write.returning else { return Ok(()) };
        for ids in ids.chunks(self.context.tuning.batch_rows) {
            let rows = self.table(self.write.table).fetch(ids, &returning.values.columns, &self.context.budget)?;
            let values = self.evaluate(&returning.values, &rows)?;
            self.memory.grow(values.bytes() + 256 * values.width() as u64)?;
            self.returned.push(values);
        }
        Ok(())
    }

    async fn insert(&mut self, rows: &Batch) -> Result<()> {
        let (id, mut duplicates) = (self.write.table, Vec::new());
        let table = self.catalog.table_mut(id)?;
        refuse_nulls(table, (0..rows.width()).zip(rows.columns()))?;
        let ids = table.insert(rows, &mut duplicates, self.context).await?;
        if let Some(&duplicate) = duplicates.first() {
            return Err(duplicate_key(table, duplicate, &self.context.budget)?);
        }
        self.check_rows(id, &ids, None)?;
        self.note_new_references(id, &ids, None).await?;
        self.count(&ids)
    }

    async fn update(&mut self, id: TableId, ids: &[u64], (columns, values): (&[usize], &Batch)) -> Result<()> {
        refuse_nulls(self.table(id), columns.iter().copied().zip(values.columns()))?;
        let (old_keys, mut duplicates) = (self.referred_keys(id, ids, Some(columns))?, Vec::new());
        let table = self.catalog.table_mut(id)?;
        table.update(ids, (columns, values), &mut duplicates, self.context).await?;
        if let Some(at) = columns.iter().position(|&column| table.columns[column].auto_increment) {
            let highest = values.column(at).wides().iter().copied().max().unwrap_or(0);
            table.next_auto_value = table.next_auto_value.max(highest.saturating_add(1));
        }
        if !duplicates.is_empty() {
            self.memory.grow(2 * ID_BYTES * duplicates.len() as u64)?;
            self.duplicates.extend(duplicates.into_iter().map(|duplicate| (id, duplicate)));
        }
        self.check_rows(id, ids, Some(columns))?;
        self.note_new_references(id, ids, Some(columns)).await?;
        self.note_lost_keys(old_keys, Some(ids)).await
    }

    async fn delete(&mut self, id: TableId, ids: &[u64]) -> Result<()> {
        let old_keys = self.referred_keys(id, ids, None)?;
        self.catalog.table_mut(id)?.mark_deleted(ids, self.context).await?;
        if !self.thinned.contains(&id) {
            self.thinned.push(id);
        }
        self.note_lost_keys(old_keys, None).await
    }

    /// Tests the checks that read any of the `changed` columns, or all checks.
    fn check_rows(&self, id: TableId, ids: &[u64], changed: Option<&[usize]>) -> Result<()> {
        for check in self.write.checks.iter().filter(|check| check.table == id) {
            let (table, columns) = (self.table(id), &check.condition.columns);
            if changed.is_some_and(|changed| !columns.iter().any(|column| changed.contains(column))) {
                continue;
            }
            let outcome = self.evaluate(&check.condition, &table.fetch(ids, columns, &self.context.budget)?)?;
            let outcome = outcome.column(0);
            if let Some(row) = (0..ids.len()).find(|&row| outcome.is_valid(row) && outcome.ints().get(row) == 0) {
                let basalt_storage::Check { name, sql, .. } = &table.schema.checks[check.index];
                let values = shown(table, ids[row], columns, &self.context.budget)?;
                bail!(
                    Constraint,
                    "{values} fails CHECK ({sql}), the constraint \"{name}\" of table \"{}\"",
                    table.name
                );
            }
        }
        Ok(())
    }
}

fn refuse_nulls<'v>(table: &Table, mut values: impl Iterator<Item = (usize, &'v Vector)>) -> Result<()> {
    match values.find(|(column, values)| !table.columns[*column].nullable && values.null_count() > 0) {
        Some((column, _)) => Err(table.columns[column].missing_value()),
        None => Ok(()),
    }
}

/// Gives each row whose AUTO_INCREMENT column is NULL the next number. The count also moves past numbers that are given.
fn number_rows(table: &mut Table, rows: Batch) -> Result<Batch> {
    let Some(position) = table.columns.iter().position(|column| column.auto_increment) else { return Ok(rows) };
    let (column, given) = (&table.columns[position], rows.column(position));
    let most = column.data_type.integer_range().map_or(0, |(_, max)| max);
    let mut numbers = given.wides().to_vec();
    for (row, number) in numbers.iter_mut().enumerate() {
        if !given.is_valid(row) {
            *number = table.next_auto_value;
        }
        if *number > most {
            bail!(Overflow, "the AUTO_INCREMENT column \"{}\" has no {} left. Widen it", column.name, column.data_type);
        }
        table.next_auto_value = table.next_auto_value.max(number.saturating_add(1));
    }
    let mut columns = Vec::from_iter(rows.columns().cloned());
    columns[position] = Vector::from_wides(numbers);
    Ok(Batch::new(columns, rows.len()))
}

/// Some columns of one row, as `(a, b) = (1, x)`.
fn shown(table: &Table, id: u64, columns: &[usize], budget: &Budget) -> Result<String> {
    const LONGEST: usize = 80;
    let row = table.fetch(&[id], columns, budget)?;
    let definitions = || columns.iter().map(|&column| &table.columns[column]);
    let values = definitions().zip(row.columns()).map(|(column, values)| match values.value(0, &column.data_type) {
        value if value.is_null() => "NULL".to_owned(),
        value => display(&value, &column.data_type).chars().take(LONGEST).collect(),
    });
    let names = Vec::from_iter(definitions().map(|column| column.name.as_str()));
    Ok(format!("({}) = ({})", names.join(", "), Vec::from_iter(values).join(", ")))
}

pub(crate) fn duplicate_key(table: &Table, (index, id): Duplicate, budget: &Budget) -> Result<Error> {
    let index = &table.schema.indexes[index];
    let kind = if index.kind == basalt_storage::IndexKind::Primary { "primary key" } else { "unique constraint" };
    let values = shown(table, id, &index.columns, budget)?;
    Ok(error!(Constraint, "duplicate key {values} violates the {kind} \"{}\" of table \"{}\"", index.name, table.name))
}
