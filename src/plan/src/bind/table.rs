//! CREATE TABLE and ALTER TABLE: alterations are applied one by one to a draft of the table's definition.
//!
//! If the stored rows no longer fit the draft, or have a new rule to meet, the statement becomes an INSERT of the old
//! rows into the emptied table. That one path converts values, moves rows between stores and checks every constraint.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_compute::expr::Expr;
use basalt_storage::{
    ColumnDefinition, CopyPolicy, IndexKind, Schema, Store, Table, TableId, fold_name, is_temporary, split_name,
};
use basalt_types::{Result, bail, error, inserted};
use sqlparser::ast::{self, Ident};

use super::location::Locate;
use super::query::column_exprs;
use super::scope::Scope;
use super::settings::store_named;
use super::typing::cast_now;
use super::{Action, Alter, Binder, Change, Definition, Relation, type_name};
use crate::parse::{Alteration, ColumnChange};

pub struct Draft {
    pub id: TableId,
    pub definition: Definition,
    /// Each column's position, by its folded name.
    positions: BTreeMap<String, usize>,
    /// What each column gets from an old row. Absent for a new column, which gets its default.
    sources: Vec<Option<Expr>>,
    pub needs_refill: bool,
    /// Whether the statement itself says `ENGINE = column`.
    asks_for_columns: bool,
}

impl Draft {
    pub fn new(id: TableId, name: String, columns: Vec<ColumnDefinition>, schema: Schema) -> Self {
        let positions = inserted(columns.iter().map(|column| fold_name(&column.name)).zip(0..));
        let sources = vec![None; columns.len()];
        let definition = Definition { name, columns, schema, next_auto_value: None };
        Self { id, definition, positions, sources, needs_refill: false, asks_for_columns: false }
    }

    pub fn position(&self, name: &Ident) -> Result<usize> {
        let Definition { name: table, columns, .. } = &self.definition;
        let unknown = || {
            error!(UnknownColumn, "Table \"{table}\" has no column \"{}\"", name.value)
                .suggest(&name.value, columns.iter().map(|column| column.name.as_str()))
        };
        self.positions.get(&fold_name(&name.value)).copied().ok_or_else(unknown).at(name)
    }

    fn claim_name(&mut self, name: &Ident, position: usize) -> Result<()> {
        if self.positions.insert(fold_name(&name.value), position).is_some() {
            let table = &self.definition.name;
            return Err(error!(
                AlreadyExists,
                "table \"{table}\" has two columns named \"{}\". Rename one", name.value
            ))
            .at(name);
        }
        Ok(())
    }

    /// As in PostgreSQL, the keys and constraints that use the column go with it.
    fn drop_column(&mut self, dropped: usize) -> Result<()> {
        let Definition { name, columns, schema, .. } = &mut self.definition;
        if let Some(key) = schema.indexes.iter().find(|key| key.is_unique() && key.has_any(&[dropped])) {
            let column = &columns[dropped].name;
            bail!(
                Constraint,
                "Column \"{column}\" is part of the key \"{}\" of \"{name}\". Drop that constraint first",
                key.name
            );
        }
        schema.timestamp.take_if(|position| *position == dropped);
        schema.indexes.retain(|index| !index.has_any(&[dropped]));
        schema.foreign_keys.retain(|key| !key.columns.contains(&dropped));
        schema.checks.retain(|check| check.columns.iter().all(|(_, position)| *position != dropped));
        self.positions.remove(&fold_name(&columns.remove(dropped).name));
        self.sources.remove(dropped);
        let in_keys = schema.indexes.iter_mut().flat_map(|index| &mut index.columns);
        let in_references = schema.foreign_keys.iter_mut().flat_map(|key| &mut key.columns);
        let in_checks = schema.checks.iter_mut().flat_map(|check| &mut check.columns).map(|(_, position)| position);
        for position in in_keys
            .chain(in_references)
            .chain(in_checks)
            .chain(self.positions.values_mut())
            .chain(&mut schema.timestamp)
        {
            *position -= usize::from(*position > dropped);
        }
        self.needs_refill = true;
        Ok(())
    }

    fn set_secondary_engine(&mut self, engine: Option<&Ident>) -> Result<()> {
        let schema = &mut self.definition.schema;
        match engine {
            Some(name) if store_named(&name.value) != Some(Store::Column) => {
                let error = error!(
                    InvalidArgument,
                    "There is no secondary engine \"{}\". Write Tianmu, RAPID or column", name.value
                );
                return Err(error).at(name);
            }
            None if schema.copy_policy == CopyPolicy::Loaded => schema.copy_policy = CopyPolicy::Automatic,
            _ => {}
        }
        schema.secondary_engine = engine.map(|name| name.value.clone());
        Ok(())
    }

    /// Applies the rules that span alterations, and chooses the store.
    fn settle(&mut self) -> Result<()> {
        let Definition { name, columns, schema, .. } = &mut self.definition;
        let key = schema.primary_key().map_or(&[][..], |key| &key.columns);
        for (position, column) in columns.iter_mut().enumerate() {
            column.nullable &= !column.auto_increment && !key.contains(&position);
            if schema.timestamp == Some(position) {
                column.nullable = false;
                if !super::time::is_time(&column.data_type) || column.now_on_update {
                    let name = &column.name;
                    bail!(
                        TypeMismatch,
                        "The designated timestamp \"{name}\" must be a timestamp or a date, without ON UPDATE"
                    );
                }
            }
            if column.auto_increment && (!column.data_type.is_integer() || column.default.is_some()) {
                bail!(
                    InvalidQuery,
                    "The AUTO_INCREMENT column \"{}\" must be an integer without a DEFAULT",
                    column.name
                );
            }
        }
        if columns.iter().filter(|column| column.auto_increment).count() > 1 {
            bail!(InvalidQuery, "Table \"{name}\" can have only one AUTO_INCREMENT column");
        }
        if schema.copy_policy == CopyPolicy::Loaded && columns.iter().all(|column| column.not_secondary) {
            bail!(InvalidQuery, "Table \"{name}\" cannot be loaded: all columns are marked as NOT SECONDARY");
        }
        let has_secondary = schema.secondary_engine.is_some() || columns.iter().any(|column| column.not_secondary);
        if has_secondary && self.asks_for_columns {
            bail!(
                InvalidQuery,
                "ENGINE = column excludes SECONDARY_ENGINE and NOT SECONDARY, which are for row tables"
            );
        }
        if has_secondary || (!schema.is_store_chosen && !schema.indexes.is_empty()) {
            schema.store = Store::Row;
        }
        // The columns of a column table are its only copy: always loaded, and never dropped.
        if schema.store == Store::Column {
            schema.copy_policy = CopyPolicy::Automatic;
        }
        Ok(())
    }
}

impl<'a> Binder<'a> {
    /// The definition of a new table, which starts with `columns`.
    pub(super) fn new_table(
        &mut self,
        name: String,
        (columns, mut schema): (Vec<ColumnDefinition>, Schema),
        alterations: &'a [Alteration],
    ) -> Result<Definition> {
        if let Some(store) = self.settings.default_store.filter(|_| !schema.is_store_chosen) {
            (schema.store, schema.is_store_chosen) = (store, true);
        }
        let mut draft = Draft::new(self.catalog.next_table_id(), name, columns, schema);
        self.apply_all(&mut draft, alterations)?;
        Ok(draft.definition)
    }

    pub(super) fn alter(&mut self, table: &Table, alterations: &'a [Alteration]) -> Result<Action> {
        super::stream::refuse_stream(table, "ALTER")?;
        let old_rows = self.scan(table)?;
        let mut draft = Draft::new(table.id, table.name.clone(), table.columns.to_vec(), Schema::clone(&table.schema));
        draft.sources = column_exprs(&old_rows.plan).into_iter().map(Some).collect();
        self.apply_all(&mut draft, alterations)?;
        let Draft { definition, sources, needs_refill, .. } = draft;
        let Definition { columns, schema, .. } = &definition;
        let is_stricter = |(old, new): (&ColumnDefinition, &ColumnDefinition)| {
            (old.nullable && !new.nullable) || (new.auto_increment && !old.auto_increment)
        };
        let mut refill = None;
        if needs_refill || schema.store != table.schema.store || table.columns.iter().zip(columns).any(is_stricter) {
            let values = sources
                .into_iter()
                .zip(columns)
                .map(|(source, column)| source.map_or_else(|| self.default_of(&definition.name, column), Ok));
            let (values, names) =
                (values.collect::<Result<_>>()?, Vec::from_iter(columns.iter().map(|column| column.name.clone())));
            let relation = Relation { plan: self.project(old_rows.plan, values, &names)?, names };
            let emptied = table.emptied(columns[..].into(), Arc::new(schema.clone()));
            refill = Some(self.finish_write(&emptied, relation, Change::Insert(None), None)?);
        }
        Ok(Action::Alter(Box::new(Alter { table: table.id, definition, refill })))
    }

    /// Constraints come last, so that they may name any column, and foreign keys after the keys that they may name.
    fn apply_all(&mut self, draft: &mut Draft, alterations: &'a [Alteration]) -> Result<()> {
        // The query of CREATE TABLE AS may have them, and its options hold no expression.
        let has_query = !draft.sources.is_empty() && draft.sources.iter().all(Option::is_none);
        if self.source.parameter_count() > 0 && !has_query {
            bail!(InvalidQuery, "A table's definition cannot have parameters");
        }
        let mut constraints = Vec::new();
        alterations.iter().try_for_each(|alteration| self.apply(draft, alteration, &mut constraints))?;
        self.add_constraints(draft, &constraints)?;
        draft.settle()?;
        super::stream::settle_stream(&mut draft.definition)?;
        self.check_references(draft)
    }

    fn apply(
        &mut self,
        draft: &mut Draft,
        alteration: &'a Alteration,
        constraints: &mut Vec<&'a Alteration>,
    ) -> Result<()> {
        let schema = &mut draft.definition.schema;
        match alteration {
            Alteration::AddColumn { name, if_not_exists: true, .. }
                if draft.positions.contains_key(&fold_name(&name.value)) => {}
            Alteration::AddColumn { name, data_type, changes, .. } => {
                draft.claim_name(name, draft.sources.len())?;
                draft.definition.columns.push(ColumnDefinition::new(&name.value, type_name::resolve(data_type)?));
                draft.sources.push(None);
                draft.needs_refill = true;
                changes.iter().try_for_each(|change| self.apply(draft, change, constraints))?;
            }
            Alteration::Column(name, change) => self.change_column(draft, draft.position(name)?, change).at(name)?,
            Alteration::DropColumn { name, if_exists } => match draft.position(name) {
                Err(_) if *if_exists => {}
                position => draft.drop_column(position?).at(name)?,
            },
            Alteration::Constraint { .. } => constraints.push(alteration),
            Alteration::DropConstraint { name, if_exists } => {
                let primary = schema.indexes.iter().find(|index| index.kind == IndexKind::Primary);
                let dropped = name.as_ref().map(|name| &name.value).or(primary.map(|key| &key.name)).cloned();
                let outcome = draft.drop_constraint(dropped.as_deref().unwrap_or("PRIMARY KEY"), *if_exists);
                name.as_ref().map_or(outcome.clone(), |name| outcome.at(name))?;
            }
            Alteration::Rename(name) => {
                let renamed = self.place(name, &split_name(&draft.definition.name).0)?;
                if is_temporary(&renamed) != is_temporary(&draft.definition.name) {
                    return Err(error!(InvalidQuery, "A table cannot be moved into or out of the schema \"temp\""))
                        .at(name);
                }
                draft.definition.name = renamed;
            }
            Alteration::Engine(name) => {
                let unknown = || error!(InvalidArgument, "There is no engine \"{}\". Write row or column", name.value);
                (schema.store, schema.is_store_chosen) = (store_named(&name.value).ok_or_else(unknown).at(name)?, true);
                draft.asks_for_columns = schema.store == Store::Column;
            }
            Alteration::SecondaryEngine(engine) => draft.set_secondary_engine(engine.as_ref())?,
            Alteration::Timestamp(name) => draft.definition.schema.timestamp = Some(draft.position(name)?),
            Alteration::Distributed(_) => {
                bail!(Unsupported, "DISTRIBUTED is for a new table on an attached cluster, such as lake.sales.orders")
            }
            Alteration::Copy(policy) => schema.copy_policy = *policy,
            Alteration::Stream(clause) => self.stream_clause(draft, clause)?,
            Alteration::NextAutoValue(next) => draft.definition.next_auto_value = Some((*next).into()),
        }
        Ok(())
    }

    fn change_column(&mut self, draft: &mut Draft, position: usize, change: &'a ColumnChange) -> Result<()> {
        let (table, column) = (&draft.definition.name, &mut draft.definition.columns[position]);
        match change {
            ColumnChange::Reset => *column = ColumnDefinition::new(&column.name, column.data_type.clone()),
            ColumnChange::Rename(name) => {
                draft.positions.remove(&fold_name(&std::mem::replace(&mut column.name, name.value.clone())));
                draft.claim_name(name, position)?;
            }
            ColumnChange::Type(data_type, using) => {
                let data_type = type_name::resolve(data_type)?;
                draft.needs_refill |= data_type != column.data_type || using.is_some();
                column.data_type = data_type.clone();
                self.default_of(table, column)?;
                let source = match using {
                    Some(syntax) => Some(self.old_row_value(draft, position, syntax)?),
                    None => draft.sources[position].take(),
                };
                draft.sources[position] = source.map(|source| cast_now(source, &data_type)).transpose()?;
            }
            ColumnChange::Nullable(nullable) => column.nullable = *nullable,
            ColumnChange::Default(None) => column.default = None,
            ColumnChange::Default(Some(written)) => {
                let value = self.kept_by(table, (Scope::default(), "DEFAULT"), &|binder| binder.expr(&written.expr))?;
                let is_null = value.as_literal().is_some_and(|value| value.is_null());
                cast_now(value, &column.data_type).at(&*written.expr)?;
                column.default = (!is_null).then(|| written.sql.clone());
            }
            ColumnChange::AutoIncrement => column.auto_increment = true,
            ColumnChange::NowOnUpdate if column.data_type.is_timestamp() => column.now_on_update = true,
            ColumnChange::NowOnUpdate => bail!(TypeMismatch, "ON UPDATE CURRENT_TIMESTAMP needs a timestamp column"),
            ColumnChange::NotSecondary => column.not_secondary = true,
        }
        Ok(())
    }

    /// The rows of other tables are not looked at again, so a key that they refer to must keep its values.
    fn old_row_value(&mut self, draft: &Draft, position: usize, syntax: &'a ast::Expr) -> Result<Expr> {
        let schema = &draft.definition.schema;
        let has_column =
            |name: &str| schema.index_named(name).is_some_and(|at| schema.indexes[at].has_any(&[position]));
        if let Some((_, key)) = self.catalog.references_to(draft.id).find(|(_, key)| has_column(&key.parent_key)) {
            bail!(Constraint, "The foreign key \"{}\" refers to this column. Change its values with UPDATE", key.name);
        }
        let old = draft.definition.columns.iter().zip(&draft.sources);
        let (names, exprs): (Vec<_>, _) =
            old.filter_map(|(column, source)| Some((column.name.clone(), source.clone()?))).unzip();
        self.within(Scope::of_table(&split_name(&draft.definition.name).1, &names, exprs), "USING", |binder| {
            binder.expr(syntax)
        })
    }
}
