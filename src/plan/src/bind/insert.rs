//! INSERT: a query whose columns are put in the table's order and cast to its types.

use basalt_compute::expr::Expr;
use basalt_storage::{Catalog, ColumnDefinition, MAIN_SCHEMA, Table, full_name};
use basalt_types::{Result, bail, error};
use sqlparser::ast::{self, SetExpr, TableObject};

use super::location::Locate;
use super::query::{column_exprs, no_from, query_parts};
use super::scope::{Name, Scope, unqualified};
use super::typing::{cast_now, null};
use super::{Action, Binder, Change, Relation, counted, refuse};
use crate::parse::unsupported;
use crate::remote::{Publish, RemoteName};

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
            table, columns, by_name, source, or: _, on: _, replace_into: _, returning: _,
            ignore, overwrite, assignments, partitioned, after_columns, overriding, output,
            priority, insert_alias, settings, format_clause, multi_table_insert_type,
            multi_table_into_clauses: _, multi_table_when_clauses: _, multi_table_else_clause: _,
            insert_token: _, optimizer_hints: _, into: _, table_alias: _, has_table_keyword: _,
        } = insert;
        refuse(&[
            (*ignore, "INSERT IGNORE"),
            (*overwrite, "INSERT OVERWRITE"),
            (!assignments.is_empty(), "INSERT … SET"),
            (partitioned.is_some() || !after_columns.is_empty(), "PARTITION"),
            (overriding.is_some(), "OVERRIDING"),
            (output.is_some(), "OUTPUT (write RETURNING)"),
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
pub struct Targets<'a> {
    table: &'a Table,
    scope: Scope,
    pub positions: Vec<usize>,
    is_taken: Vec<bool>,
}

impl<'a> Targets<'a> {
    pub fn new(table: &'a Table) -> Self {
        let (names, nulls): (Vec<_>, _) =
            table.columns.iter().map(|column| (column.name.clone(), null(&column.data_type))).unzip();
        let scope = Scope::of_table(&table.name, &names, nulls);
        Self { table, scope, positions: Vec::new(), is_taken: vec![false; names.len()] }
    }

    pub fn add(&mut self, name: &str) -> Result<usize> {
        let Some(position) = self.scope.find(None, &Name::new(name))? else {
            let error = error!(UnknownColumn, "Table \"{}\" has no column \"{name}\"", self.table.name);
            return Err(error.suggest(name, self.table.columns.iter().map(|column| column.name.as_str())));
        };
        if std::mem::replace(&mut self.is_taken[position], true) {
            bail!(InvalidQuery, "Column \"{name}\" is given twice");
        }
        self.positions.push(position);
        Ok(position)
    }

    pub fn cast(&self, value: Expr, position: usize) -> Result<Expr> {
        let column = &self.table.columns[position];
        cast_now(value, &column.data_type).map_err(|mut error| {
            error.message = format!("For column \"{}\": {}", column.name, error.message);
            error
        })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, with: Option<&'a ast::With>, insert: &'a ast::Insert) -> Result<Action> {
        let clauses = Clauses::new(insert)?;
        if let Some(target) = self.remote_name(clauses.table)? {
            let resolves = insert.or.is_some() || insert.on.is_some() || insert.replace_into;
            refuse(&[(resolves, "On a cluster, an upsert"), (insert.returning.is_some(), "On a cluster, RETURNING")])?;
            return self.insert_remote(target, with, &clauses).at(clauses.table);
        }
        let table = self.written_table(clauses.table)?;
        let mut targets = Targets::new(table);
        let relation = self.with_ctes(with, &mut |binder| binder.inserted_rows(&mut targets, &clauses))?;
        let change = Change::Insert(self.conflict(table, insert, &targets.positions)?);
        let returning = insert
            .returning
            .as_ref()
            .map(|list| self.returning(table, &basalt_storage::split_name(&table.name).1, list))
            .transpose()?;
        Ok(Action::Write(Box::new(self.finish_write(table, relation, change, returning)?)))
    }

    /// Columns that are given no value are left to the cluster.
    fn insert_remote(
        &mut self,
        target: RemoteName,
        with: Option<&'a ast::With>,
        clauses: &Clauses<'a>,
    ) -> Result<Action> {
        let remote = self.remote_table(target.clone())?;
        let columns = remote.fields.iter().map(|field| ColumnDefinition::new(&field.name, field.data_type.clone()));
        let table = Catalog::default().create_table(&full_name(MAIN_SCHEMA, &target.table), columns.collect())?;
        let mut targets = Targets::new(&table);
        let Relation { plan, names } =
            self.with_ctes(with, &mut |binder| binder.inserted_rows(&mut targets, clauses))?;
        let (all, given) =
            (column_exprs(&plan), if targets.positions.is_empty() { &[0] } else { &targets.positions[..] });
        let (names, exprs): (Vec<_>, _) = given.iter().map(|&at| (names[at].clone(), all[at].clone())).unzip();
        let plan = self.project(plan, exprs, &names)?;
        Ok(Action::Publish(Box::new(Publish::insert(target, self.finish(Relation { plan, names }))?)))
    }

    fn inserted_rows(&mut self, targets: &mut Targets, clauses: &Clauses<'a>) -> Result<Relation> {
        for column in clauses.columns {
            targets.add(&unqualified(column)?.value).at(column)?;
        }
        let given = match clauses.source {
            Some(source) => self.insert_source(source, targets, clauses.by_name).at(source)?,
            None => Relation { plan: no_from(), names: Vec::new() },
        };
        let columns = &targets.table.columns;
        let mut values = vec![None; columns.len()];
        for (&position, value) in targets.positions.iter().zip(column_exprs(&given.plan)) {
            values[position] = Some(targets.cast(value, position)?);
        }
        let values = values
            .into_iter()
            .zip(columns.iter())
            .map(|(value, column)| value.map_or_else(|| self.default_of(&targets.table.name, column), Ok));
        let values = values.collect::<Result<_>>()?;
        let names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        Ok(Relation { plan: self.project(given.plan, values, &names)?, names })
    }

    fn insert_source(&mut self, source: &'a ast::Query, targets: &mut Targets, by_name: bool) -> Result<Relation> {
        if by_name {
            let relation = self.query(source)?;
            relation.names.iter().try_for_each(|name| targets.add(name).map(drop))?;
            return Ok(relation);
        }
        let columns = &targets.table.columns;
        if targets.positions.is_empty() {
            targets.positions.extend(0..columns.len());
        }
        let defaults: Vec<_> = targets
            .positions
            .iter()
            .map(|&at| self.default_of(&targets.table.name, &columns[at]))
            .collect::<Result<_>>()?;
        let relation = match query_parts(source)? {
            (None, SetExpr::Values(values), ordering) if ordering.is_empty() => self.values(values, Some(&defaults))?,
            _ => self.query(source)?,
        };
        if relation.names.len() != defaults.len() {
            let (has, needs) = (counted(relation.names.len(), "value"), counted(defaults.len(), "column"));
            bail!(InvalidQuery, "The query gives {has} for {needs}");
        }
        Ok(relation)
    }
}
