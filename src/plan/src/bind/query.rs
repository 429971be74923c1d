//! A whole query: WITH, a body, ORDER BY and LIMIT.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::Result;
use sqlparser::ast::{self, SetExpr};

use super::location::Locate;
use super::ordering::Ordering;
use super::{Binder, Relation, check_height, refuse};
use crate::logical::{Column, Node, Plan};
use crate::parse::unsupported;

/// A query takes about as much of the stack as this many operators in a chain.
pub const LEVELS_PER_QUERY: usize = 6;

/// What a SELECT without FROM reads.
pub fn no_from() -> Plan {
    Plan::new(Node::Values { columns: Vec::new(), rows: vec![Vec::new()] }, Vec::new())
}

pub fn column_exprs(plan: &Plan) -> Vec<Expr> {
    plan.columns().iter().map(Column::to_expr).collect()
}

/// Refuses the clauses that Basalt lacks.
pub fn query_parts(query: &ast::Query) -> Result<(Option<&ast::With>, &SetExpr, Ordering<'_>)> {
    let ast::Query {
        with,
        body,
        order_by,
        limit_clause,
        fetch,
        // A transaction holds the one write lock from its start, so FOR UPDATE has nothing left to lock.
        locks: _,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    refuse(&[
        (for_clause.is_some(), "FOR XML or FOR JSON"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (!pipe_operators.is_empty(), "The pipe operator |>"),
    ])?;
    Ok((with.as_ref(), body, Ordering::new(order_by.as_ref(), limit_clause.as_ref(), fetch.as_ref())?))
}

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        let (with, body, ordering) = query_parts(query).at(query)?;
        self.descend(LEVELS_PER_QUERY).at(query)?;
        let relation = self.with_ctes(with, &mut |binder| binder.ordered_body(body, &ordering)).at(query)?;
        self.ascend(LEVELS_PER_QUERY);
        check_height(&relation.plan).at(query)?;
        Ok(relation)
    }

    pub(super) fn ordered_body(&mut self, body: &'a SetExpr, ordering: &Ordering<'a>) -> Result<Relation> {
        let relation = match body {
            SetExpr::Select(select) => return self.select(select, ordering).at(body),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values, None),
            SetExpr::SetOperation { .. } => self.set_operations(body),
            SetExpr::Insert(_) => Err(unsupported("INSERT inside a query")),
            SetExpr::Update(_) => Err(unsupported("UPDATE inside a query")),
            SetExpr::Delete(_) => Err(unsupported("DELETE inside a query")),
            SetExpr::Merge(_) => Err(unsupported("The statement MERGE")),
            SetExpr::Table(_) => Err(unsupported("TABLE as a query")),
        };
        self.order_relation(relation.at(body)?, ordering)
    }

    /// Gives each expression a new column, named by `names` as far as they go.
    pub(super) fn name_exprs(&mut self, exprs: Vec<Expr>, names: &[String]) -> Result<Vec<(ColumnId, Expr)>> {
        let mut columns = Vec::with_capacity(exprs.len());
        for (index, expr) in exprs.into_iter().enumerate() {
            let inherited = || expr.as_column().map_or("value", |id| self.progress.ids.name(id)).to_owned();
            let name = names.get(index).cloned().unwrap_or_else(inherited);
            columns.push((self.new_column(&name, expr.data_type.clone())?.id, expr));
        }
        Ok(columns)
    }

    pub(super) fn project(&mut self, plan: Plan, exprs: Vec<Expr>, names: &[String]) -> Result<Plan> {
        Ok(plan.then(Node::Project(self.name_exprs(exprs, names)?)))
    }

    pub(super) fn distinct(&mut self, plan: Plan) -> Result<Plan> {
        let keys = self.name_exprs(column_exprs(&plan), &[])?;
        Ok(plan.then(Node::Aggregate { keys, aggregates: Vec::new() }))
    }
}
