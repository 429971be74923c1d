//! UPDATE, DELETE and TRUNCATE, and what they share with INSERT.
//!
//! The rows to change are found by an ordinary query, which gives each one's insertion id and its new values.

use basalt_compute::expr::Expr;
use basalt_storage::{ROW_ID, Table};
use basalt_types::{DataType, Field, Result, bail, error};
use sqlparser::ast::{self, AssignmentTarget, FromTable, SetExpr, TableFactor, UpdateTableFromKind};

use super::comparison::row_of;
use super::frame::Clause;
use super::from::Source;
use super::insert::Targets;
use super::location::Locate;
use super::query::query_parts;
use super::rules::all_columns;
use super::values::is_default;
use super::{Action, Binder, Change, Relation, Returning, RowExprs, Write, counted, refuse};
use crate::logical::Node;
use crate::parse::unsupported;

/// The parts of an UPDATE or a DELETE.
struct Clauses<'a> {
    target: &'a ast::TableWithJoins,
    /// None for a DELETE.
    assignments: Option<&'a [ast::Assignment]>,
    from: &'a [ast::TableWithJoins],
    filter: Option<&'a ast::Expr>,
    returning: Option<&'a [ast::SelectItem]>,
}

impl<'a> Clauses<'a> {
    fn of_update(update: &'a ast::Update) -> Result<Self> {
        #[rustfmt::skip]
        let ast::Update {
            table, assignments, from, selection, returning,
            on_cluster, output, or, order_by, limit, settings, update_token: _, optimizer_hints: _,
        } = update;
        refuse(&[(or.is_some(), "UPDATE OR")])?;
        refuse_extras(on_cluster.is_some() || output.is_some() || settings.is_some(), order_by, limit)?;
        let from = match from {
            Some(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) => &from[..],
            None => &[],
        };
        let (filter, returning) = (selection.as_ref(), returning.as_deref());
        Ok(Self { target: table, assignments: Some(assignments), from, filter, returning })
    }

    fn of_delete(delete: &'a ast::Delete) -> Result<Self> {
        #[rustfmt::skip]
        let ast::Delete {
            from: FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from), using, selection, returning,
            tables, on_cluster, output, order_by, limit, settings, delete_token: _, optimizer_hints: _,
        } = delete;
        refuse(&[(!tables.is_empty() || from.len() != 1, "DELETE from several tables (write USING)")])?;
        refuse_extras(on_cluster.is_some() || output.is_some() || settings.is_some(), order_by, limit)?;
        let (filter, returning) = (selection.as_ref(), returning.as_deref());
        Ok(Self { target: &from[0], assignments: None, from: using.as_deref().unwrap_or_default(), filter, returning })
    }
}

fn refuse_extras(has_option: bool, order_by: &[ast::OrderByExpr], limit: &Option<ast::Expr>) -> Result<()> {
    refuse(&[
        (has_option, "ON CLUSTER, OUTPUT or SETTINGS"),
        (!order_by.is_empty() || limit.is_some(), "ORDER BY or LIMIT in a write (write WHERE key IN (SELECT …))"),
    ])
}

impl<'a> Binder<'a> {
    /// `statement` is a query whose body is the write.
    pub(super) fn write(&mut self, statement: &'a ast::Query) -> Result<Action> {
        let (with, body, ordering) = query_parts(statement)?;
        refuse(&[(!ordering.is_empty(), "ORDER BY or LIMIT after a write")])?;
        let clauses = match body {
            SetExpr::Insert(ast::Statement::Insert(insert)) => return self.insert(with, insert),
            SetExpr::Update(ast::Statement::Update(update)) => Clauses::of_update(update)?,
            SetExpr::Delete(ast::Statement::Delete(delete)) => Clauses::of_delete(delete)?,
            _ => return Err(unsupported("This form of write")),
        };
        let ast::TableWithJoins { relation: TableFactor::Table { name, alias, args: None, .. }, joins } =
            clauses.target
        else {
            return Err(unsupported("A write to anything but a table"));
        };
        refuse(&[(!joins.is_empty(), "A join before SET or WHERE (write UPDATE … FROM, or DELETE … USING)")])?;
        let table = self.written_table(name)?;
        super::stream::refuse_stream(table, "UPDATE or DELETE").at(name)?;
        let is_plain = clauses.filter.is_none() && clauses.from.is_empty() && clauses.returning.is_none();
        if is_plain && clauses.assignments.is_none() && self.catalog.references_to(table.id).next().is_none() {
            return Ok(Action::Truncate { table: table.id, restarts: false });
        }
        let mut columns = Vec::new();
        let relation = self.with_ctes(with, &mut |binder| binder.changed_rows(table, &clauses, &mut columns))?;
        let may_repeat = !clauses.from.is_empty();
        let change = match clauses.assignments {
            Some(_) => Change::Update { columns, may_repeat },
            None => Change::Delete,
        };
        let alias = &alias.as_ref().map_or(super::names::parts(name)?.1, |alias| &alias.name).value;
        let returning = clauses.returning.map(|list| self.returning(table, alias, list)).transpose()?;
        Ok(Action::Write(Box::new(self.finish_write(table, relation, change, returning)?)))
    }

    pub(super) fn written_table(&self, written: &ast::ObjectName) -> Result<&'a Table> {
        let name = &self.resolve(written)?;
        match self.catalog.table(name) {
            Some(table) => super::refuse_materialized(table).map(|()| &**table),
            None if self.catalog.contains(name) => {
                Err(error!(InvalidQuery, "\"{name}\" is a view. Write to its table"))
            }
            None => Err(self.catalog.unknown_table(name)),
        }
        .at(written)
    }

    pub(super) fn finish_write(
        &mut self,
        table: &Table,
        relation: Relation,
        change: Change,
        returning: Option<Returning>,
    ) -> Result<Write> {
        let checks = self.checks_reached(table)?;
        Ok(Write { table: table.id, query: self.finish(relation), change, checks, returning })
    }

    /// Sets `columns` to the positions of those that get new values.
    fn changed_rows(&mut self, table: &Table, clauses: &Clauses<'a>, columns: &mut Vec<usize>) -> Result<Relation> {
        let Source { mut plan, scope } = self.joined_tables(clauses.target)?;
        let id = self.new_column("rowid", DataType::BigInt)?;
        let Node::Scan(scan) = &mut plan.node else {
            bail!(InvalidQuery, "\"{}\" names a WITH query here. Give that another name", table.name);
        };
        scan.columns.push((id.clone(), ROW_ID));
        let source = self.beside(Source { plan, scope }, clauses.from)?;
        self.enter(source.scope, Clause::Plain("WHERE"));
        let condition = clauses.filter.map(|syntax| self.condition(syntax)).transpose()?;
        self.frame().clause = Clause::Plain("SET");
        let values;
        (*columns, values) = self.assignments(table, clauses.assignments.unwrap_or_default())?;
        let mut frame = self.leave();

        let plan = self.filter(source.plan, condition, &mut frame)?;
        let plan = self.attach(plan, &mut frame.pending, &Vec::from_iter(&values))?;
        let assigned = columns.iter().map(|&column| table.columns[column].name.clone());
        let names = Vec::from_iter(["rowid".to_owned()].into_iter().chain(assigned));
        Ok(Relation { plan: self.project(plan, [vec![id.to_expr()], values].concat(), &names)?, names })
    }

    /// The positions of the columns that are set, and their values.
    pub(super) fn assignments(
        &mut self,
        table: &Table,
        list: &'a [ast::Assignment],
    ) -> Result<(Vec<usize>, Vec<Expr>)> {
        let (mut targets, mut values) = (Targets::new(table), Vec::new());
        for ast::Assignment { target, value } in list {
            let (names, written) = match target {
                AssignmentTarget::ColumnName(name) => (std::slice::from_ref(name), vec![value]),
                AssignmentTarget::Tuple(names) => (&names[..], row_of(value)),
            };
            let mut given = match written[..] {
                [ast::Expr::Subquery(query)] if names.len() > 1 => {
                    Vec::from_iter(self.row_subquery(query)?.into_iter().map(Some))
                }
                _ => written
                    .iter()
                    .map(|syntax| (!is_default(syntax)).then(|| self.expr(syntax)).transpose())
                    .collect::<Result<_>>()?,
            };
            if given.len() != names.len() {
                let (has, needs) = (counted(given.len(), "value"), counted(names.len(), "column"));
                return Err(error!(InvalidQuery, "SET gives {has} for {needs}")).at(value);
            }
            for (name, given) in names.iter().zip(&mut given) {
                let column = name.0.last().and_then(|part| part.as_ident()).map_or("", |column| &column.value);
                let position = targets.add(column).at(name)?;
                if table.schema.timestamp == Some(position) {
                    let error = error!(
                        InvalidQuery,
                        "The designated timestamp \"{column}\" cannot be updated. Delete the row and insert another"
                    );
                    return Err(error).at(name);
                }
                values.push(match given.take() {
                    Some(expr) => targets.cast(expr, position).at(value)?,
                    None => self.default_of(&table.name, &table.columns[position])?,
                });
            }
        }
        let mut positions = targets.positions;
        for (position, column) in table.columns.iter().enumerate().filter(|(_, column)| column.now_on_update) {
            if !list.is_empty() && !positions.contains(&position) {
                positions.push(position);
                values.push(self.cast(self.call("now", Vec::new())?, &column.data_type)?);
            }
        }
        Ok((positions, values))
    }

    pub(super) fn returning(&mut self, table: &Table, alias: &str, list: &'a [ast::SelectItem]) -> Result<Returning> {
        let (inputs, scope) = self.row_scope((alias, &table.columns), &all_columns(&table.columns))?;
        let items = self.within(scope, "RETURNING", |binder| binder.select_list(list))?;
        let field = |item: &super::select_list::Item| Field {
            name: item.name.text.clone(),
            data_type: item.expr.data_type.clone(),
        };
        let fields = items.iter().map(field).collect();
        Ok(Returning { fields, values: RowExprs::new(inputs, items.into_iter().map(|item| item.expr).collect()) })
    }
}
