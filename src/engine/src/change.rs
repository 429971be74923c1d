//! What each kind of write does to the catalog.

use std::sync::Arc;

use basalt_plan::{Action, Alter, Change, Definition, IfExists, Write};
use basalt_storage::{Catalog, CopyPolicy, Schema, Table, TableId, View};
use basalt_types::task::pause;
use basalt_types::{ErrorCode, Result, bail};

use crate::insert::{encode_rows, takes_packs};
use crate::run::{Input, Prepared, Run};
use crate::session::Destination;
use crate::write::{Returned, RowWriter, duplicate_key};

#[derive(Default)]
pub(crate) struct Changed {
    pub rows: u64,
    pub returned: Option<Returned>,
    /// A table whose column copy is to be loaded once the lock is free, and the policy that it had before.
    pub loaded: Option<(TableId, CopyPolicy)>,
}

impl Run {
    pub async fn change(&mut self, catalog: &mut Catalog) -> Result<Changed> {
        let prepared = self.prepare_on_data(catalog).await?;
        if let Action::Write(write) = &prepared.planned.statement.action {
            let input = self.input(&prepared, &write.query, catalog).await?;
            return self.write_rows(&prepared, write, input, catalog).await;
        }
        Box::pin(self.define(&prepared, catalog)).await
    }

    pub async fn write_rows(
        &mut self,
        prepared: &Prepared,
        write: &Write,
        mut input: Input,
        catalog: &mut Catalog,
    ) -> Result<Changed> {
        let table = catalog.table_mut(write.table)?;
        self.usage.add(table.schema.store);
        let (is_columns, is_plain) =
            (table.packs().is_some(), matches!(write.change, Change::Insert(_)) && write.returning.is_none());
        if is_plain && takes_packs(table) {
            return Box::pin(self.append(input, table)).await;
        }
        let mut writer = RowWriter::new(catalog, write, &self.context, &prepared.statement);
        while let Some(batch) = input.next().await? {
            match input {
                Input::Stream(_) if is_columns => writer.gather(batch).await?,
                _ => writer.push(batch).await?,
            }
            if matches!(input, Input::Stream(_)) {
                pause().await;
            }
        }
        drop(input);
        writer.finish().await
    }

    async fn append(&self, input: Input, table: &mut Table) -> Result<Changed> {
        let packs = encode_rows(input, table, &self.context).await?;
        let rows = packs.rows();
        *table = table.append(packs, &self.context).await?;
        Ok(Changed { rows, ..Changed::default() })
    }

    async fn define(&mut self, prepared: &Prepared, catalog: &mut Catalog) -> Result<Changed> {
        match &prepared.planned.statement.action {
            Action::CreateTable { definition: Definition { name, .. }, if_exists: IfExists::Keep, .. }
            | Action::CreateView { name, if_exists: IfExists::Keep, .. }
                if catalog.contains(name) => {}
            Action::CreateTable { definition, if_exists, query } => {
                // The query may read the table that is being replaced.
                let before = catalog.clone();
                if *if_exists == IfExists::Replace && catalog.contains(&definition.name) {
                    let replaced = catalog.table(&definition.name).filter(|_| definition.schema.view.is_none());
                    replaced.map_or(Ok(()), |table| basalt_plan::refuse_materialized(table))?;
                    catalog.drop_table(&definition.name)?;
                }
                let table = create_table(definition, catalog)?;
                if let Some(query) = query {
                    let input = self.input(prepared, query, &before).await?;
                    let (query, change) = (query.clone(), Change::Insert(None));
                    let write = Write { table, query, change, checks: Vec::new(), returning: None };
                    return self.write_rows(prepared, &write, input, catalog).await;
                }
            }
            Action::CreateView { name, sql, column_names, if_exists } => {
                if *if_exists == IfExists::Replace && catalog.contains(name) {
                    catalog.drop_view(name)?;
                }
                catalog.create_view(View {
                    name: name.clone(),
                    column_names: column_names.clone(),
                    sql: sql.clone(),
                })?;
            }
            Action::Redefine(changed) => *catalog = changed.clone(),
            Action::Alter(alter) => return self.alter(prepared, alter, catalog).await,
            Action::Truncate { table, restarts } => return self.truncate(*table, *restarts, catalog),
            Action::CopyFrom(copy) => return self.copy_from(prepared, copy, catalog).await,
            Action::Publish(publish) => return self.publish(prepared, publish, catalog).await,
            Action::Nothing => {}
            Action::Query(_)
            | Action::Explain { .. }
            | Action::Set(_)
            | Action::Write(_)
            | Action::Open(..)
            | Action::Attach { .. }
            | Action::Detach(_)
            | Action::CopyTo(..) => {
                unreachable!("these change no definition")
            }
        }
        Ok(Changed::default())
    }

    fn truncate(&mut self, id: TableId, restarts: bool, catalog: &mut Catalog) -> Result<Changed> {
        if let Some((child, _)) = catalog.references_to(id).find(|(child, _)| child.id != id && child.rows() > 0) {
            bail!(
                Constraint,
                "table \"{}\" has a foreign key to this table. Empty it first, or use DELETE",
                child.name
            );
        }
        let table = catalog.table_mut(id)?;
        let rows = table.rows();
        self.usage.add(table.schema.store);
        *table = table.emptied(table.columns.clone(), table.schema.clone());
        if restarts {
            table.next_auto_value = 1;
        }
        Ok(Changed { rows, ..Changed::default() })
    }

    async fn alter(&mut self, prepared: &Prepared, alter: &Alter, catalog: &mut Catalog) -> Result<Changed> {
        let Alter { table: id, definition: Definition { name, columns, schema, next_auto_value }, refill } = alter;
        let (before, parts) = (catalog.clone(), (columns[..].into(), Arc::new(schema.clone())));
        let mut table = catalog.table_mut(*id)?.clone();
        let old_policy = table.schema.copy_policy;
        if refill.is_some() {
            table = table.emptied(parts.0, parts.1);
        } else {
            let mut duplicates = Vec::new();
            table.redefine(parts, &mut duplicates, &self.context).await?;
            if let Some(&duplicate) = duplicates.first() {
                return Err(duplicate_key(&table, duplicate, &self.context.budget)?);
            }
        }
        table.name.clone_from(name);
        table.next_auto_value = table.next_auto_value.max(next_auto_value.unwrap_or(0));
        catalog.alter_table(table)?;
        if let Some(refill) = refill {
            let input = self.input(prepared, &refill.query, &before).await?;
            self.write_rows(prepared, refill, input, catalog).await?;
        }
        let loaded = (schema.copy_policy == CopyPolicy::Loaded).then_some((*id, old_policy));
        Ok(Changed { loaded, ..Changed::default() })
    }

    /// Other writes go on meanwhile. A SECONDARY_LOAD that fails is taken back; after any other ALTER, the copy is left
    /// for the next query to load.
    pub async fn load_copy(&self, (id, old_policy): (TableId, CopyPolicy), destination: &Destination) -> Result<()> {
        let Some(table) = destination.snapshot().table_by_id(id).cloned() else { return Ok(()) };
        let columns = Vec::from_iter((0..table.columns.len()).filter(|&column| !table.columns[column].not_secondary));
        let Err(error) = table.column_copy(&columns, &self.context).await else { return Ok(()) };
        if old_policy == CopyPolicy::Loaded && error.code == ErrorCode::OutOfMemory {
            return Ok(());
        }
        let mut writer =
            destination.turn(destination.queue(), &*self.context.clock, &self.configuration.settings).await?;
        let mut table = writer.catalog.table_mut(id)?.clone();
        table.schema = Arc::new(Schema { copy_policy: old_policy, ..Schema::clone(&table.schema) });
        writer.catalog.alter_table(table)?;
        writer.commit(&self.context, &Default::default()).await?;
        Err(error)
    }
}

pub(crate) fn create_table(definition: &Definition, catalog: &mut Catalog) -> Result<TableId> {
    let Definition { name, columns, schema, next_auto_value } = definition.clone();
    let id = catalog.create_table_with(&name, columns, schema)?.id;
    catalog.table_mut(id)?.next_auto_value = next_auto_value.unwrap_or(1);
    Ok(id)
}
