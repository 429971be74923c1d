//! The expressions that a table keeps as text: defaults and checks.

use basalt_compute::expr::Expr;
use basalt_storage::{ColumnDefinition, Referral, Table, TableId};
use basalt_types::{Result, bail};
use sqlparser::ast::{self, SelectItem, SetExpr};

use super::frame::Clause;
use super::scope::Scope;
use super::typing::{cast_now, null};
use super::{Binder, BoundCheck, RowExprs};
use crate::logical::Column;
use crate::parse::{Statement, parse, unsupported};

impl<'a> Binder<'a> {
    /// Binds expressions that may read only the columns in `scope`, and no table.
    pub(super) fn within<T>(
        &mut self,
        scope: Scope,
        place: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.enter(scope, Clause::Plain(place));
        let bound = bind(self)?;
        if self.leave().pending.is_empty() { Ok(bound) } else { Err(unsupported(&format!("A subquery in {place}"))) }
    }

    /// Binds what a table keeps. Its names mean the same to every connection: what they do beside the table.
    pub(super) fn kept_by(
        &mut self,
        table: &str,
        (scope, place): (Scope, &'static str),
        bind: &dyn Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let home = self.move_to_schema_of(table);
        let bound = self.within(scope, place, bind);
        self.progress.home = home;
        bound
    }

    /// New columns for some of a table's, under the given names, and a scope of them.
    pub(super) fn row_scope(
        &mut self,
        (name, definitions): (&str, &[ColumnDefinition]),
        columns: &[(String, usize)],
    ) -> Result<(Vec<(Column, usize)>, Scope)> {
        let mut inputs = Vec::new();
        for (name, position) in columns {
            inputs.push((self.new_column(name, definitions[*position].data_type.clone())?, *position));
        }
        let names = Vec::from_iter(columns.iter().map(|(name, _)| name.clone()));
        let scope = Scope::of_table(name, &names, inputs.iter().map(|(column, _)| column.to_expr()).collect());
        Ok((inputs, scope))
    }

    /// Errors have no position, because the text is not the statement's.
    fn stored_expr(&mut self, table: &str, sql: &str, scope: Scope) -> Result<Expr> {
        let statements = parse(&format!("SELECT ({sql})"))?;
        let Statement::Query(query) = statements[0].statement() else { bail!(Internal, "{sql} is no expression") };
        let SetExpr::Select(select) = &*query.body else { bail!(Internal, "{sql} is no expression") };
        let [SelectItem::UnnamedExpr(syntax)] = &select.projection[..] else {
            bail!(Internal, "{sql} is no expression")
        };
        let syntax: &ast::Expr = syntax;
        let mut binder = Binder::new(&statements[0], self.catalog, self.settings, std::mem::take(&mut self.progress));
        let expr = binder.kept_by(table, (scope, "a table's definition"), &|binder| binder.expr(syntax));
        self.progress = binder.progress;
        expr.map_err(|error| error.without_position().reword(|message| format!("In {sql}: {message}")))
    }

    pub(super) fn default_of(&mut self, table: &str, column: &ColumnDefinition) -> Result<Expr> {
        let Some(sql) = &column.default else { return Ok(null(&column.data_type)) };
        cast_now(self.stored_expr(table, sql, Scope::default())?, &column.data_type)
    }

    /// The checks of a table, and of all tables whose rows a write to it can change through foreign keys.
    pub(super) fn checks_reached(&mut self, table: &Table) -> Result<Vec<BoundCheck>> {
        let mut reached: Vec<(TableId, &Table)> = vec![(table.id, table)];
        let mut checks = Vec::new();
        let mut next = 0;
        while let Some(&(id, table)) = reached.get(next) {
            next += 1;
            for (child, key) in self.catalog.references_to(id) {
                let acts = key.on_delete != Referral::Restrict || key.on_update != Referral::Restrict;
                if acts && reached.iter().all(|(known, _)| *known != child.id) {
                    reached.push((child.id, child));
                }
            }
            for (index, check) in table.schema.checks.iter().enumerate() {
                let (inputs, scope) = self.row_scope((&check.table, &table.columns), &check.columns)?;
                let condition = self.stored_expr(&table.name, &check.sql, scope)?;
                let exprs = vec![self.as_condition(condition)?];
                checks.push(BoundCheck { table: id, index, condition: RowExprs::new(inputs, exprs) });
            }
        }
        Ok(checks)
    }
}

/// Each column's name and position.
pub fn all_columns(columns: &[ColumnDefinition]) -> Vec<(String, usize)> {
    columns.iter().map(|column| column.name.clone()).zip(0..).collect()
}
