//! One SELECT. Its clauses are bound in the order that lets each use the aliases of the select list, and its
//! operators are then stacked in the order that they run.

use basalt_compute::expr::Expr;
use basalt_types::Result;
use sqlparser::ast::{self, GroupByExpr};

use super::comparison::row_of;
use super::expr::conjuncts;
use super::frame::{Clause, Frame};
use super::location::Locate;
use super::ordering::{Ordering, item_at_position};
use super::select_list::Item;
use super::{Binder, Relation, refuse};
use crate::logical::{Node, Plan};

/// The clauses that Basalt has.
struct Clauses<'a> {
    distinct: Option<&'a ast::Distinct>,
    list: &'a [ast::SelectItem],
    from: &'a [ast::TableWithJoins],
    filter: Option<&'a ast::Expr>,
    group_by: &'a GroupByExpr,
    having: Option<&'a ast::Expr>,
}

impl<'a> Clauses<'a> {
    fn new(select: &'a ast::Select) -> Result<Self> {
        #[rustfmt::skip]
        let ast::Select {
            distinct, projection, from, selection, group_by, having,
            select_modifiers, top, exclude, into, lateral_views, prewhere, connect_by, cluster_by, distribute_by,
            sort_by, named_window, qualify, value_table_mode,
            select_token: _, optimizer_hints: _, top_before_distinct: _, window_before_qualify: _, flavor: _,
        } = select;
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
        refuse(&[
            (select_modifiers.is_some(), "A modifier after SELECT"),
            (top.is_some(), "TOP (write LIMIT)"),
            (exclude.is_some(), "EXCLUDE without *"),
            (into.is_some(), "SELECT INTO (write CREATE TABLE … AS)"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
            (!modifiers.is_empty(), "GROUP BY with ROLLUP, CUBE, TOTALS or GROUPING SETS"),
        ])?;
        let (distinct, filter, having) = (distinct.as_ref(), selection.as_ref(), having.as_ref());
        Ok(Self { distinct, list: projection, from, filter, group_by, having })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a ast::Select, ordering: &Ordering<'a>) -> Result<Relation> {
        let clauses = Clauses::new(select)?;
        let source = self.from(clauses.from)?;
        self.enter(source.scope, Clause::Select);
        let items = self.select_list(clauses.list)?;
        let filter = self.clause_condition(clauses.filter, Clause::Plain("WHERE"))?;
        let has_keys = self.group_by(clauses.group_by, &items)?;
        let mut having = self.clause_condition(clauses.having, Clause::Having)?;
        self.frame().clause = Clause::OrderBy;
        let mut output = self.output(items, clauses.distinct, ordering)?;
        let mut frame = self.leave();

        let mut plan = self.filter(source.plan, filter, &mut frame)?;
        if has_keys || having.is_some() || !frame.aggregates.is_empty() {
            plan = self.group(plan, &mut frame, output.exprs.iter_mut().chain(&mut having).collect())?;
        }
        let plan = self.filter(plan, having, &mut frame)?;
        self.finish_output(plan, output, &mut frame.pending)
    }

    fn clause_condition(&mut self, syntax: Option<&'a ast::Expr>, clause: Clause) -> Result<Option<Expr>> {
        self.frame().clause = clause;
        syntax.map(|syntax| self.condition(syntax)).transpose()
    }

    pub(super) fn filter(&mut self, plan: Plan, condition: Option<Expr>, frame: &mut Frame) -> Result<Plan> {
        let Some(condition) = condition else { return Ok(plan) };
        Ok(self.attach(plan, &mut frame.pending, &[&condition])?.then(Node::Filter(conjuncts(condition))))
    }

    /// Sets the frame's keys, and says whether the clause makes groups.
    fn group_by(&mut self, group_by: &'a GroupByExpr, items: &[Item]) -> Result<bool> {
        self.frame().clause = Clause::Plain("GROUP BY");
        let GroupByExpr::Expressions(written, _) = group_by else { return Ok(self.group_by_all(items)) };
        for syntax in written.iter().flat_map(row_of) {
            let key = match item_at_position(syntax, items.len(), "GROUP BY")? {
                Some(index) => {
                    self.frame().check_reuse(&items[index].name.text, &items[index].expr).at(syntax)?;
                    self.copy(&items[index].expr)?
                }
                None => self.expr(syntax)?,
            };
            self.add_key(key);
        }
        Ok(!written.is_empty())
    }

    /// Groups by each item that holds no aggregate. A constant makes no groups.
    fn group_by_all(&mut self, items: &[Item]) -> bool {
        for Item { expr, .. } in items {
            if (expr.columns().next().is_some() || expr.is_volatile()) && !self.frame().has_aggregate(expr) {
                self.add_key(expr.clone());
            }
        }
        !self.frame().keys.is_empty()
    }

    fn add_key(&mut self, key: Expr) {
        let keys = &mut self.frame().keys;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
}
