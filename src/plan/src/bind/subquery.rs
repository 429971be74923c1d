//! Subqueries in expressions. Each leaves a column in its place, and is joined in below the operator that reads it.

use std::collections::BTreeSet;

use basalt_compute::expr::{ColumnId, Comparison, Expr};
use basalt_types::{DataType, Result, bail, inserted};
use sqlparser::ast::{self, BinaryOperator};

use super::comparison::comparison_of;
use super::expr::{not_if, without_parentheses};
use super::location::Locate;
use super::query::no_from;
use super::{Binder, check_height};
use crate::logical::{Column, DependentJoin, Node, Plan};
use crate::parse::unsupported;

/// A subquery that is not yet part of the plan.
pub struct Pending {
    pub gives: Vec<ColumnId>,
    /// A dependent join or an UNNEST that lacks its left input; or a projection with no input, whose one column is to be added.
    pub step: Plan,
}

impl Pending {
    /// Those of every operator in it.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let (mut exprs, mut plans) = (Vec::new(), vec![&mut self.step]);
        while let Some(Plan { node, inputs, .. }) = plans.pop() {
            exprs.extend(node.exprs_mut());
            plans.extend(inputs);
        }
        exprs
    }

    pub fn add_reads(&mut self, columns: &mut BTreeSet<ColumnId>) {
        columns.extend(self.exprs_mut().into_iter().flat_map(|expr| expr.columns()));
    }

    fn over(self, input: Plan) -> Plan {
        let mut step = self.step;
        if let Node::Project(columns) = &mut step.node {
            columns.extend(input.columns().iter().map(|column| (column.id, column.to_expr())));
        }
        step.inputs.insert(0, input);
        step
    }
}

impl<'a> Binder<'a> {
    /// Joins to `plan` those of `pending` that `exprs` need, directly or through one another.
    pub(super) fn attach(&mut self, mut plan: Plan, pending: &mut Vec<Pending>, exprs: &[&Expr]) -> Result<Plan> {
        if pending.is_empty() {
            return Ok(plan);
        }
        let mut read: BTreeSet<_> = inserted(exprs.iter().flat_map(|expr| expr.columns()));
        let mut needed = Vec::new();
        for mut subquery in std::mem::take(pending).into_iter().rev() {
            if subquery.gives.iter().any(|column| read.contains(column)) {
                subquery.add_reads(&mut read);
                needed.push(subquery);
            } else {
                pending.push(subquery);
            }
        }
        pending.reverse();
        for subquery in needed.into_iter().rev() {
            plan = subquery.over(plan);
            check_height(&plan)?;
        }
        Ok(plan)
    }

    /// One row with `exprs` as its columns.
    pub(super) fn single_row(&mut self, exprs: Vec<Expr>, pending: &mut Vec<Pending>) -> Result<Plan> {
        let plan = self.attach(no_from(), pending, &Vec::from_iter(&exprs))?;
        self.project(plan, exprs, &[])
    }

    fn defer(&mut self, join: DependentJoin, plan: Plan, gives: &[Column]) {
        let gives = gives.iter().map(|column| column.id).collect();
        self.frame().pending.push(Pending { gives, step: plan.then(Node::DependentJoin(join)) });
    }

    /// An expression that can be copied: `random()` is drawn once for each row, into a column.
    pub(super) fn repeatable(&mut self, expr: Expr) -> Result<Expr> {
        if !expr.is_volatile() {
            return Ok(expr);
        }
        let column = self.new_column("drawn", expr.data_type.clone())?;
        let step = Plan::new(Node::Project(vec![(column.id, expr)]), Vec::new());
        self.frame().pending.push(Pending { gives: vec![column.id], step });
        Ok(column.to_expr())
    }

    pub(super) fn row_subquery(&mut self, query: &'a ast::Query) -> Result<Vec<Expr>> {
        self.query(query).map(|relation| self.one_row_of(relation.plan))
    }

    pub(super) fn one_row_of(&mut self, plan: Plan) -> Vec<Expr> {
        let columns = plan.columns();
        self.defer(DependentJoin::Scalar, plan, &columns);
        columns.iter().map(Column::to_expr).collect()
    }

    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let mut row = self.row_subquery(query)?;
        if row.len() != 1 {
            bail!(InvalidQuery, "A subquery that is used as a value must give 1 column, not {}", row.len());
        }
        Ok(row.remove(0))
    }

    pub(super) fn exists(&mut self, query: &'a ast::Query, negated: bool) -> Result<Expr> {
        let plan = self.query(query)?.plan;
        let mark = self.new_column("exists", DataType::Boolean)?;
        self.defer(DependentJoin::Exists(mark.id), plan, std::slice::from_ref(&mark));
        Ok(not_if(negated, mark.to_expr()))
    }

    pub(super) fn any_row(
        &mut self,
        left: &'a ast::Expr,
        comparison: Comparison,
        query: &'a ast::Query,
    ) -> Result<Expr> {
        let left = self.repeatable_row(left)?;
        let plan = self.query(query)?.plan;
        let right = plan.columns().iter().map(Column::to_expr).collect();
        let test = self.compare_rows(left, comparison, right).at(query)?;
        self.any_of(plan, test)
    }

    pub(super) fn any_of(&mut self, plan: Plan, test: Expr) -> Result<Expr> {
        let mark = self.new_column("any", DataType::Boolean)?;
        self.defer(DependentJoin::Any { column: mark.id, test }, plan, std::slice::from_ref(&mark));
        Ok(mark.to_expr())
    }

    /// A comparison holds for ALL rows if its opposite holds for none.
    pub(super) fn quantified(
        &mut self,
        left: &'a ast::Expr,
        operator: &BinaryOperator,
        right: &'a ast::Expr,
        all: bool,
    ) -> Result<Expr> {
        let comparison = comparison_of(operator).ok_or_else(|| unsupported(&format!("{operator} with ANY or ALL")))?;
        let comparison = if all { comparison.negate() } else { comparison };
        let any = match without_parentheses(right) {
            ast::Expr::Subquery(query) => self.any_row(left, comparison, query),
            parameter @ ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(_), .. })
                if comparison == Comparison::Equal =>
            {
                self.in_list(left, std::slice::from_ref(parameter))
            }
            list => self.any_item(left, comparison, list),
        };
        Ok(not_if(all, any?))
    }
}
