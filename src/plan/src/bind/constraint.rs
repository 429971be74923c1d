//! Keys, indexes, checks and foreign keys in a table's draft.

use basalt_storage::{
    Check, ColumnDefinition, ForeignKey, Index, IndexKind, Schema, fold_name, is_temporary, split_name,
};
use basalt_types::{DataType, Result, bail, error};
use sqlparser::ast::{Ident, ObjectName};

use super::location::Locate;
use super::rules::all_columns;
use super::table::Draft;
use super::{Action, Binder, Definition, RowExprs, counted};
use crate::parse::{Alteration, Constraint, Reference, Written};

const MOST_CONSTRAINTS: usize = 1000;
const MOST_KEY_COLUMNS: usize = 64;

fn names_in(schema: &Schema) -> impl Iterator<Item = &String> {
    let checks = schema.checks.iter().map(|check| &check.name);
    schema.indexes.iter().map(|index| &index.name).chain(checks).chain(schema.foreign_keys.iter().map(|key| &key.name))
}

/// Whether equal values of the two types have equal keys.
fn can_refer(child: &DataType, parent: &DataType) -> bool {
    child == parent || (child.is_exact() && parent.is_exact() && child.scale() == parent.scale())
}

impl Draft {
    fn has_constraint(&self, name: &str) -> bool {
        names_in(&self.definition.schema).any(|known| fold_name(known) == fold_name(name))
    }

    /// The given name, or one made as PostgreSQL makes them: `orders_customer_fkey`.
    fn constraint_name(&self, given: Option<&Ident>, columns: &[usize], ending: &str) -> Result<String> {
        let Definition { name: table, schema, .. } = &self.definition;
        if names_in(schema).count() >= MOST_CONSTRAINTS {
            bail!(LimitExceeded, "A table can have at most {MOST_CONSTRAINTS} indexes and constraints");
        }
        if let Some(name) = given {
            let taken =
                error!(AlreadyExists, "Table \"{table}\" already has an index or constraint \"{}\"", name.value);
            return if self.has_constraint(&name.value) { Err(taken).at(name) } else { Ok(name.value.clone()) };
        }
        let parts = columns.iter().map(|&column| self.definition.columns[column].name.clone() + "_");
        let stem = format!("{}_{}{ending}", split_name(table).1, String::from_iter(parts));
        let numbered = (0..).map(|number| if number == 0 { stem.clone() } else { format!("{stem}{number}") });
        Ok(numbered.into_iter().find(|name| !self.has_constraint(name)).unwrap_or_default())
    }

    fn key_columns(&self, names: &[Ident]) -> Result<Vec<usize>> {
        if names.len() > MOST_KEY_COLUMNS {
            bail!(LimitExceeded, "A key can have at most {MOST_KEY_COLUMNS} columns");
        }
        let columns = names.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        match (0..names.len()).find(|&at| columns[..at].contains(&columns[at])) {
            Some(at) => Err(error!(InvalidQuery, "Column \"{}\" is given twice", names[at].value)).at(&names[at]),
            None => Ok(columns),
        }
    }

    fn add_index(&mut self, name: Option<&Ident>, kind: IndexKind, columns: Vec<usize>) -> Result<()> {
        let name = match kind {
            IndexKind::Primary if self.definition.schema.primary_key().is_some() => {
                let table = &self.definition.name;
                bail!(
                    InvalidQuery,
                    "Table \"{table}\" can have only one primary key. Write PRIMARY KEY (a, b), or UNIQUE"
                )
            }
            IndexKind::Primary => self.constraint_name(name, &[], "pkey"),
            IndexKind::Unique => self.constraint_name(name, &columns, "key"),
            IndexKind::Plain => self.constraint_name(name, &columns, "idx"),
        }?;
        self.definition.schema.indexes.push(Index { name, columns, kind });
        Ok(())
    }

    pub(super) fn drop_constraint(&mut self, name: &str, if_exists: bool) -> Result<()> {
        if !if_exists && !self.has_constraint(name) {
            let Definition { name: table, schema, .. } = &self.definition;
            let error = error!(InvalidQuery, "Table \"{table}\" has no index or constraint \"{name}\"");
            return Err(error.suggest(name, names_in(schema).map(String::as_str)));
        }
        let (schema, is_kept) = (&mut self.definition.schema, |known: &str| fold_name(known) != fold_name(name));
        schema.indexes.retain(|index| is_kept(&index.name));
        schema.checks.retain(|check| is_kept(&check.name));
        schema.foreign_keys.retain(|key| is_kept(&key.name));
        Ok(())
    }
}

impl<'a> Binder<'a> {
    pub(super) fn add_constraints(&mut self, draft: &mut Draft, alterations: &[&'a Alteration]) -> Result<()> {
        let mut references = Vec::new();
        for alteration in alterations {
            let Alteration::Constraint { name, constraint, if_not_exists } = alteration else { continue };
            match (name.as_ref(), constraint) {
                (Some(name), _) if *if_not_exists && draft.has_constraint(&name.value) => {}
                (name, Constraint::Key(kind, names)) => {
                    draft.add_index(name, *kind, draft.key_columns(names)?).at(&names[0])?
                }
                (name, Constraint::Check(written)) => self.add_check(draft, name, written)?,
                (name, Constraint::ForeignKey(reference)) => references.push((name, reference)),
            }
        }
        references
            .into_iter()
            .try_for_each(|(name, written)| self.add_reference(draft, name, written).at(&written.parent))
    }

    fn add_check(&mut self, draft: &mut Draft, name: Option<&Ident>, written: &'a Written) -> Result<()> {
        let Definition { name: table, columns, .. } = &draft.definition;
        let table = &split_name(table).1.into_owned();
        let (inputs, scope) = self.row_scope((table, columns), &all_columns(columns))?;
        let condition = self
            .kept_by(&draft.definition.name, (scope, "CHECK"), &|binder| binder.condition(&written.expr))
            .at(&*written.expr)?;
        let read = RowExprs::new(inputs, vec![condition]).columns;
        let check = Check {
            name: draft.constraint_name(name, if read.len() == 1 { &read } else { &[] }, "check")?,
            sql: written.sql.clone(),
            table: table.clone(),
            columns: read.iter().map(|&column| (columns[column].name.clone(), column)).collect(),
        };
        draft.definition.schema.checks.push(check);
        draft.needs_refill = true;
        Ok(())
    }

    fn add_reference(&mut self, draft: &mut Draft, name: Option<&Ident>, written: &Reference) -> Result<()> {
        let Reference { columns, parent, parent_columns, on_delete, on_update } = written;
        // A name without a schema is first looked for beside the table.
        let own_name = &draft.definition.name;
        let beside = self.place(parent, &split_name(own_name).0)?;
        let other = match self.catalog.table(&beside) {
            _ if fold_name(&beside) == fold_name(own_name) => None,
            Some(table) => Some(&**table),
            None => Some(self.written_table(parent)?),
        };
        if other.is_some_and(|other| is_temporary(&other.name) != is_temporary(own_name)) {
            bail!(InvalidQuery, "A foreign key cannot link a temporary table with one that is not");
        }
        let other = other.map(|table| {
            Draft::new(table.id, table.name.clone(), table.columns.to_vec(), Schema::clone(&table.schema))
        });
        let parent = other.as_ref().unwrap_or(draft);
        let Definition { name: parent_name, schema, .. } = &parent.definition;
        let wanted = match parent_columns.is_empty() {
            true => schema.primary_key().map(|key| key.columns.clone()).unwrap_or_default(),
            false => parent.key_columns(parent_columns)?,
        };
        let is_wanted =
            |key: &&Index| key.columns.len() == wanted.len() && key.columns.iter().all(|at| wanted.contains(at));
        let Some(key) = schema.indexes.iter().filter(|key| key.is_unique()).find(is_wanted) else {
            bail!(
                InvalidQuery,
                "A foreign key must refer to a primary key or a unique constraint of \"{parent_name}\""
            );
        };
        let own = draft.key_columns(columns)?;
        if own.len() != wanted.len() {
            bail!(
                InvalidQuery,
                "The foreign key has {}, but the key that it refers to has {}",
                counted(own.len(), "column"),
                wanted.len()
            );
        }
        let in_key_order = key.columns.iter().filter_map(|column| wanted.iter().position(|at| at == column));
        let key = ForeignKey {
            name: draft.constraint_name(name, &own, "fkey")?,
            columns: in_key_order.map(|at| own[at]).collect(),
            parent: parent.id,
            parent_key: key.name.clone(),
            on_delete: *on_delete,
            on_update: *on_update,
        };
        if draft.definition.schema.index_starting_with(&key.columns).is_none() {
            draft.add_index(None, IndexKind::Plain, key.columns.clone())?;
        }
        draft.definition.schema.foreign_keys.push(key);
        draft.needs_refill = true;
        Ok(())
    }

    /// Every foreign key from or to the draft must still have its two indexes, with columns that compare.
    pub(super) fn check_references(&self, draft: &Draft) -> Result<()> {
        type Side<'t> = (&'t [ColumnDefinition], &'t Schema);
        let own: Side = (&draft.definition.columns, &draft.definition.schema);
        let side = |id| match self.catalog.table_by_id(id).filter(|_| id != draft.id) {
            Some(table) => (&table.columns[..], &*table.schema),
            None => own,
        };
        let incoming = self.catalog.references_to(draft.id).filter(|(child, _)| child.id != draft.id);
        let outgoing = own.1.foreign_keys.iter().map(|key| (draft.id, key));
        for (child, key) in outgoing.chain(incoming.map(|(child, key)| (child.id, key))) {
            let ((columns, schema), (parent_columns, parent)) = (side(child), side(key.parent));
            let index = parent.index_named(&key.parent_key).map(|index| &parent.indexes[index]);
            let Some(index) = index.filter(|index| {
                index.is_unique()
                    && index.columns.len() == key.columns.len()
                    && schema.index_starting_with(&key.columns).is_some()
            }) else {
                bail!(Constraint, "The foreign key \"{}\" needs this index. Drop that constraint first", key.name);
            };
            for (from, to) in
                key.columns.iter().zip(&index.columns).map(|(&from, &to)| (&columns[from], &parent_columns[to]))
            {
                if !can_refer(&from.data_type, &to.data_type) {
                    let (from, to) =
                        (format!("\"{}\" {}", from.name, from.data_type), format!("\"{}\" {}", to.name, to.data_type));
                    bail!(
                        TypeMismatch,
                        "In the foreign key \"{}\", {from} cannot refer to {to}. Give them one type",
                        key.name
                    );
                }
            }
        }
        Ok(())
    }

    /// `dropping` is the alteration that drops it.
    pub(super) fn drop_index(
        &mut self,
        (name, table): (&Ident, Option<&ObjectName>),
        if_exists: bool,
        dropping: &'a [Alteration],
    ) -> Result<Action> {
        let named = table.map(|table| self.written_table(table)).transpose()?;
        let tables = self.catalog.visible_tables().filter(|table| named.is_none_or(|named| named.id == table.id));
        match Vec::from_iter(tables.filter(|table| table.schema.index_named(&name.value).is_some()))[..] {
            [table] => self.alter(table, dropping),
            [] if if_exists => Ok(Action::Nothing),
            [] => {
                let known = self
                    .catalog
                    .visible_tables()
                    .flat_map(|table| &table.schema.indexes)
                    .map(|index| index.name.as_str());
                Err(error!(InvalidQuery, "There is no index \"{}\"", name.value).suggest(&name.value, known)).at(name)
            }
            _ => Err(error!(AmbiguousName, "Several tables have an index \"{}\". Add ON and the table", name.value))
                .at(name),
        }
    }
}
