//! One SELECT. Its clauses are bound in the order that lets each use the aliases of the select list, and its
//! operators are then stacked in the order that they run.

use basalt_compute::expr::{Expr, Operator};
use basalt_types::{Result, bail};
use sqlparser::ast::{self, GroupByExpr};

use super::expr::{conjuncts, connect};
use super::frame::{Clause, Frame};
use super::location::Locate;
use super::ordering::Ordering;
use super::query::LEVELS_PER_QUERY;
use super::sample_by::SampleBy;
use super::select_list::Item;
use super::time::marked;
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
    qualify: Option<&'a ast::Expr>,
    /// The parser restates USING SAMPLE and LATEST ON as PREWHERE.
    sample: Option<&'a ast::Expr>,
    windows: &'a [ast::NamedWindowDefinition],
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
        refuse(&[
            (select_modifiers.is_some(), "A modifier after SELECT"),
            (top.is_some(), "TOP (write LIMIT)"),
            (exclude.is_some(), "EXCLUDE without *"),
            (into.is_some(), "SELECT INTO (write CREATE TABLE … AS)"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
            (matches!(group_by, GroupByExpr::All(modifiers) if !modifiers.is_empty()), "A modifier after GROUP BY ALL"),
        ])?;
        let (distinct, filter, having) = (distinct.as_ref(), selection.as_ref(), having.as_ref());
        let (qualify, sample) = (qualify.as_ref(), prewhere.as_ref());
        Ok(Self { distinct, list: projection, from, filter, group_by, having, qualify, sample, windows: named_window })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a ast::Select, ordering: &Ordering<'a>) -> Result<Relation> {
        let clauses = Clauses::new(select)?;
        let (mut source, mut filter) = (self.from(clauses.from)?, clauses.filter);
        if let Some(latest) = clauses.sample.and_then(|clause| marked(clause, "LATEST ON")) {
            source = self.latest(source, filter.take(), latest)?;
        } else if let Some(sample) = clauses.sample {
            source.plan = self.sample(source.plan, sample, "PREWHERE")?;
        }
        let sample_by = SampleBy::of(clauses.group_by)?;
        let outer_windows = std::mem::replace(&mut self.named_windows, clauses.windows);
        self.enter(source.scope, Clause::Select);
        self.frame().repeats_aggregates = sample_by.as_ref().is_some_and(|clause| clause.fills.len() > 1);
        let items = self.select_list(clauses.list)?;
        self.frame().repeats_aggregates = false;
        let filter = self.clause_condition(filter, Clause::Plain("WHERE"))?;
        let sampling = sample_by.map(|clause| self.sample_by(&clause, &source.plan, (clauses.list, &items)));
        let mut sampling = sampling.transpose()?;
        let has_keys = sampling.is_some() || self.group_by(clauses.group_by, &items)?;
        let mut having = self.clause_condition(clauses.having, Clause::Having)?;
        let mut qualify = self.clause_condition(clauses.qualify, Clause::OrderBy)?;
        if qualify.is_some() && self.frame().windows.is_empty() {
            bail!(InvalidQuery, "QUALIFY needs a window function, in it or in the select list. Use WHERE or HAVING");
        }
        let mut output = self.output(items, clauses.distinct, ordering)?;
        let mut frame = self.leave();
        let mut windows = std::mem::take(&mut frame.windows);
        self.named_windows = outer_windows;

        let has_groups = has_keys || having.is_some() || !frame.aggregates.is_empty() || !frame.groupings.is_empty();
        let designated = || self.designated(&source.plan).map(|time| time.to_expr());
        if has_groups {
            let time = sampling.as_ref().map(|sampling| sampling.time.clone()).or_else(designated);
            time.inspect(|time| frame.order_ends_by(time));
        } else if (output.has_limit() || self.is_in_result())
            && !output.is_distinct()
            && self.is_in_stored_order(&source.plan)
        {
            designated().inspect(|time| output.order_by_default(time));
        }
        let mut plan = self.filter(source.plan, filter, &mut frame)?;
        if let Some(sampling) = &mut sampling {
            plan = self.sampled_rows(plan, sampling)?;
        }
        if has_groups {
            let in_windows = windows.iter_mut().flat_map(|window| window.exprs_mut());
            plan = self.group(
                plan,
                &mut frame,
                output.exprs.iter_mut().chain(&mut having).chain(&mut qualify).chain(in_windows).collect(),
            )?;
        }
        if let Some(sampling) = sampling {
            let keeps_order = windows.is_empty() && frame.pending.is_empty() && !output.is_distinct();
            plan = self.in_buckets(plan, sampling, &mut output, keeps_order)?;
        }
        let plan = self.filter(plan, having, &mut frame)?;
        let plan = self.add_windows(plan, windows, &mut frame.pending)?;
        let plan = self.filter(plan, qualify, &mut frame)?;
        self.finish_output(plan, output, &mut frame.pending)
    }

    /// Whether the rows of the SELECT being bound go straight to the caller.
    fn is_in_result(&self) -> bool {
        self.progress.depth == LEVELS_PER_QUERY && !self.source.writes()
    }

    fn clause_condition(&mut self, syntax: Option<&'a ast::Expr>, clause: Clause) -> Result<Option<Expr>> {
        self.frame().clause = clause;
        let Some(syntax) = syntax else { return Ok(None) };
        let terms = self.repeated(syntax, None)?.into_iter().map(|(_, term)| self.as_condition(term).at(syntax));
        Ok(Some(connect(Operator::And, terms.collect::<Result<_>>()?)))
    }

    pub(super) fn filter(&mut self, plan: Plan, condition: Option<Expr>, frame: &mut Frame) -> Result<Plan> {
        let Some(condition) = condition else { return Ok(plan) };
        Ok(self.attach(plan, &mut frame.pending, &[&condition])?.then(Node::Filter(conjuncts(condition))))
    }

    /// Sets the frame's keys, and says whether the clause makes groups.
    fn group_by(&mut self, group_by: &'a GroupByExpr, items: &[Item]) -> Result<bool> {
        self.frame().clause = Clause::Plain("GROUP BY");
        let GroupByExpr::Expressions(written, modifiers) = group_by else { return Ok(self.group_by_all(items)) };
        self.group_by_list(written, modifiers, items)?;
        Ok(!written.is_empty())
    }

    /// Groups by each item that holds no aggregate. A constant makes no groups.
    fn group_by_all(&mut self, items: &[Item]) -> bool {
        let frame = self.frame();
        for Item { expr, .. } in items {
            let varies = expr.columns().next().is_some() || expr.is_volatile();
            if varies && !frame.has_aggregate(expr) && !frame.has_window(expr) {
                frame.add_key(expr.clone());
            }
        }
        !self.frame().keys.is_empty()
    }
}
