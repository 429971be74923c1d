//! INSERT: a query whose columns are put in the table's order and cast to its types.

use basalt_storage::Table;
use basalt_types::{Result, bail, error};
use sqlparser::ast::{self, SetExpr, TableObject};

use super::location::Locate;
use super::query::{column_exprs, no_from, query_parts};
use super::scope::{Name, Scope, unqualified};
use super::typing::{cast_now, null};
use super::{Action, Binder, Relation, counted, refuse};
use crate::parse::unsupported;

/// The clauses that Basalt has.
struct Clauses<'a> {
    table: &'a ast::ObjectName,
    columns: &'a [ast::ObjectName],
    by_name: bool,
    /// None for DEFAULT VALUES.
    source: Option<&'a ast::Query>,
}

impl<'a> Clauses<'a> {
    fn new(insert: &'a ast::Insert) -> Result<Self> {
        #[rustfmt::skip]
        let ast::Insert {
            table, columns, by_name, source,
            or, ignore, overwrite, assignments, partitioned, after_columns, overriding, on, returning, output,
            replace_into, priority, insert_alias, settings, format_clause, multi_table_insert_type,
            multi_table_into_clauses: _, multi_table_when_clauses: _, multi_table_else_clause: _,
            insert_token: _, optimizer_hints: _, into: _, table_alias: _, has_table_keyword: _,
        } = insert;
        refuse(&[
            (or.is_some() || *replace_into, "INSERT OR REPLACE or OR IGNORE"),
            (*ignore, "INSERT IGNORE"),
            (*overwrite, "INSERT OVERWRITE"),
            (!assignments.is_empty(), "INSERT … SET"),
            (partitioned.is_some() || !after_columns.is_empty(), "PARTITION"),
            (overriding.is_some(), "OVERRIDING"),
            (on.is_some(), "ON CONFLICT or ON DUPLICATE KEY"),
            (returning.is_some() || output.is_some(), "RETURNING"),
            (priority.is_some(), "A priority for INSERT"),
            (insert_alias.is_some(), "An alias for the inserted row"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (multi_table_insert_type.is_some(), "INSERT into several tables"),
            (*by_name && !columns.is_empty(), "BY NAME with a list of columns"),
        ])?;
        let TableObject::TableName(table) = table else { return Err(unsupported("INSERT into anything but a table")) };
        Ok(Self { table, columns, by_name: *by_name, source: source.as_deref() })
    }
}

/// The columns that are given values, as positions in the table.
struct Targets<'a> {
    table: &'a Table,
    scope: Scope,
    positions: Vec<usize>,
    is_taken: Vec<bool>,
}

impl<'a> Targets<'a> {
    fn new(table: &'a Table) -> Self {
        let (names, nulls): (Vec<_>, _) =
            table.columns.iter().map(|column| (column.name.clone(), null(&column.data_type))).unzip();
        let scope = Scope::of_table(&table.name, &names, nulls);
        Self { table, scope, positions: Vec::new(), is_taken: vec![false; names.len()] }
    }

    fn add(&mut self, name: &str) -> Result<()> {
        let Some(position) = self.scope.find(None, &Name::new(name))? else {
            let error = error!(UnknownColumn, "Table \"{}\" has no column \"{name}\"", self.table.name);
            return Err(error.suggest(name, self.table.columns.iter().map(|column| column.name.as_str())));
        };
        if std::mem::replace(&mut self.is_taken[position], true) {
            bail!(InvalidQuery, "Column \"{name}\" is given twice");
        }
        self.positions.push(position);
        Ok(())
    }
}

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, statement: &'a ast::Query) -> Result<Action> {
        let (with, SetExpr::Insert(ast::Statement::Insert(insert)), ordering) = query_parts(statement)? else {
            return Err(unsupported("This form of INSERT"));
        };
        refuse(&[(!ordering.is_empty(), "ORDER BY or LIMIT after an INSERT")])?;
        let clauses = Clauses::new(insert)?;
        let name = &unqualified(clauses.table)?.value;
        let table = match self.catalog.table(name) {
            Some(table) => Ok(table),
            None if self.catalog.contains(name) => {
                Err(error!(InvalidQuery, "\"{name}\" is a view. Insert into its table"))
            }
            None => Err(self.catalog.unknown_table(name)),
        };
        let table = table.at(clauses.table)?;
        let relation = self.with_ctes(with, &mut |binder| binder.inserted_rows(table, &clauses))?;
        Ok(Action::Insert { table: table.id, query: self.finish(relation) })
    }

    fn inserted_rows(&mut self, table: &Table, clauses: &Clauses<'a>) -> Result<Relation> {
        let mut targets = Targets::new(table);
        for column in clauses.columns {
            targets.add(&unqualified(column)?.value).at(column)?;
        }
        let given = match clauses.source {
            Some(source) => self.insert_source(source, &mut targets, clauses.by_name).at(source)?,
            None => Relation { plan: no_from(), names: Vec::new() },
        };
        let (names, mut exprs): (Vec<_>, Vec<_>) =
            targets.scope.into_columns().into_iter().map(|column| (column.name.text, column.expr)).unzip();
        for (position, expr) in targets.positions.into_iter().zip(column_exprs(&given.plan)) {
            exprs[position] = cast_now(expr, &table.columns[position].data_type).map_err(|mut error| {
                error.message = format!("For column \"{}\": {}", names[position], error.message);
                error
            })?;
        }
        Ok(Relation { plan: self.project(given.plan, exprs, &names)?, names })
    }

    fn insert_source(&mut self, source: &'a ast::Query, targets: &mut Targets, by_name: bool) -> Result<Relation> {
        if by_name {
            let relation = self.query(source)?;
            relation.names.iter().try_for_each(|name| targets.add(name))?;
            return Ok(relation);
        }
        let columns = &targets.table.columns;
        if targets.positions.is_empty() {
            targets.positions.extend(0..columns.len());
        }
        let types: Vec<_> = targets.positions.iter().map(|position| columns[*position].data_type.clone()).collect();
        let relation = match query_parts(source)? {
            (None, SetExpr::Values(values), ordering) if ordering.is_empty() => self.values(values, Some(&types))?,
            _ => self.query(source)?,
        };
        if relation.names.len() != types.len() {
            let (has, needs) = (counted(relation.names.len(), "value"), counted(types.len(), "column"));
            bail!(InvalidQuery, "The query gives {has} for {needs}");
        }
        Ok(relation)
    }
}
