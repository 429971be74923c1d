//! LIMIT and OFFSET. One that reads a subquery or an outer column becomes a filter on the rows' numbers.

use basalt_compute::expr::{Comparison, Expr};
use basalt_types::{DataType, Result, Value, error};
use sqlparser::ast;

use super::frame::Clause;
use super::location::Locate;
use super::ordering::Direction;
use super::query::column_exprs;
use super::scope::Scope;
use super::subquery::Pending;
use super::typing::{cast_now, literal};
use super::{Binder, Relation};
use crate::logical::{Limit, Node, Plan, SortKey};

impl<'a> Binder<'a> {
    /// Adds the subqueries that it needs to `pending`.
    pub(super) fn row_count(
        &mut self,
        syntax: Option<&'a ast::Expr>,
        clause: &'static str,
        pending: &mut Vec<Pending>,
    ) -> Result<Option<Expr>> {
        let Some(syntax) = syntax else { return Ok(None) };
        let (reads, own_level) = (self.reads.len(), self.frames.len() - 1);
        self.enter(Scope::default(), Clause::Plain(clause));
        let count = cast_now(self.expr(syntax)?, &DataType::BigInt).at(syntax)?;
        pending.append(&mut self.leave().pending);
        if self.innermost_read(reads, own_level + 1) == Some(own_level) {
            return Err(error!(InvalidQuery, "{clause} cannot read a column of its own query")).at(syntax);
        }
        if clause == "OFFSET" && matches!(count.as_literal(), Some(Value::Integer(..0))) {
            return Err(error!(InvalidArgument, "{clause} cannot be negative")).at(syntax);
        }
        Ok(Some(count))
    }

    /// Sorts by the columns at the positions in `order`, and limits. The result has further columns after the input's.
    pub(super) fn limit_by_numbering(
        &mut self,
        plan: Plan,
        order: &[(usize, Direction)],
        (limit, mut pending): (Limit, Vec<Pending>),
    ) -> Result<Plan> {
        let names = Vec::from_iter((0..plan.columns().len()).map(|index| format!("c{index}")));
        let key = |(index, Direction { descending, nulls_first }): &(usize, Direction)| {
            format!(
                "c{index}{}{}",
                if *descending { " DESC" } else { "" },
                if *nulls_first { " NULLS FIRST" } else { "" }
            )
        };
        let order_by = if order.is_empty() { "" } else { "ORDER BY " };
        let sql = format!(
            "SELECT *, row_number() OVER ({order_by}{}) FROM input",
            Vec::from_iter(order.iter().map(key)).join(", ")
        );
        let (width, plan) = (names.len(), self.stored_query(&sql, Some(Relation { plan, names }))?.plan);
        let columns = column_exprs(&plan);
        let offset = self.checked_count(limit.offset, 0)?;
        let place = self.call("-", vec![columns[width].clone(), offset])?;
        let count = self.checked_count(limit.count, i64::MAX)?;
        let within = vec![
            self.compare(place.clone(), Comparison::Greater, literal(0.into()))?,
            self.compare(place, Comparison::LessOrEqual, count)?,
        ];
        let plan = self.attach(plan, &mut pending, &Vec::from_iter(&within))?.then(Node::Filter(within));
        let by_number = SortKey { expr: columns[width].clone(), descending: false, nulls_first: false };
        self.project(plan.then(Node::Sort(vec![by_number])), columns, &[])
    }

    /// NULL is as good as no count, and a negative one fails when it is met.
    fn checked_count(&self, count: Option<Expr>, otherwise: i64) -> Result<Expr> {
        let otherwise = Expr::literal(Value::Integer(otherwise.into()), DataType::BigInt);
        let Some(count) = count else { return Ok(otherwise) };
        let with_zero = |comparison| self.compare(count.clone(), comparison, literal(0.into()));
        let failure = self.call("error", vec![literal("LIMIT and OFFSET cannot be negative".into())])?;
        self.choose(vec![
            with_zero(Comparison::Less)?,
            failure,
            with_zero(Comparison::GreaterOrEqual)?,
            count,
            otherwise,
        ])
    }
}
