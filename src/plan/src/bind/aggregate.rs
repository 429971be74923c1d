//! Aggregate calls, and the step from a query's rows to its groups.

use std::collections::BTreeSet;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{Error, Result, bail, error};

use super::Binder;
use super::frame::{Clause, Frame};
use super::function::WrittenCall;
use crate::logical::{Node, Plan};
use crate::optimize::GroupingSets;

impl<'a> Binder<'a> {
    /// An aggregate belongs to the innermost query whose columns it reads, which need not be the one it is written in.
    pub(super) fn aggregate(&mut self, written: &WrittenCall<'a>) -> Result<Expr> {
        let (reads, subqueries) = (self.reads.len(), self.frame().pending.len());
        let clause = std::mem::replace(&mut self.frame().clause, Clause::Plain("the argument of an aggregate"));
        let call = self.aggregate_call(written)?;
        self.frame().clause = clause;

        let level = self.innermost_read(reads, self.frames.len()).unwrap_or(self.frames.len() - 1);
        self.reads[reads..].iter_mut().filter(|read| read.level == level).for_each(|read| read.after_grouping = None);
        let subqueries = self.frame().pending.split_off(subqueries);
        let owner = &mut self.frames[level];
        owner.pending.extend(subqueries);
        match owner.clause {
            Clause::Plain("WHERE") => bail!(InvalidQuery, "An aggregate cannot be used in WHERE. Use HAVING"),
            Clause::Plain(place) => bail!(InvalidQuery, "An aggregate cannot be used in {place}"),
            _ if call.exprs().any(|argument| owner.has_aggregate(argument)) => {
                bail!(InvalidQuery, "An aggregate cannot be used in the argument of an aggregate")
            }
            _ => {}
        }
        let same = owner.aggregates.iter().find(|(_, earlier)| *earlier == call);
        if let Some((id, _)) = same.filter(|_| !owner.repeats_aggregates && !call.exprs().any(Expr::is_volatile)) {
            return Ok(Expr::column(*id, call.data_type));
        }
        let argument = call.arguments.first().map(|argument| argument.as_column());
        let argument = argument.map_or("*", |column| column.map_or("…", |id| self.progress.ids.name(id)));
        let column = self.new_column(&format!("{}({argument})", written.name), call.data_type.clone())?;
        self.frames[level].aggregates.push((column.id, call));
        Ok(column.to_expr())
    }

    /// `count` alone is `count(*)`, if it names no column and stands where an aggregate can.
    pub(super) fn bare_count(&mut self, unknown_column: Error) -> Result<Expr> {
        if matches!(self.frame().clause, Clause::Plain(_)) {
            return Err(unknown_column);
        }
        let (arguments, distinct, filter, order, within_group, ignores_nulls, over) = Default::default();
        let name = "count".to_owned();
        self.aggregate(&WrittenCall { name, arguments, distinct, filter, order, within_group, ignores_nulls, over })
    }

    /// Adds the frame's grouping to `plan`, and rewrites `later` expressions and subqueries to read its output.
    pub(super) fn group(&mut self, plan: Plan, frame: &mut Frame, later: Vec<&mut Expr>) -> Result<Plan> {
        let groupings = frame.placed_groupings()?;
        let (key_exprs, aggregates) = (std::mem::take(&mut frame.keys), std::mem::take(&mut frame.aggregates));
        let inputs = key_exprs.iter().chain(aggregates.iter().flat_map(|(_, call)| call.exprs()));
        let plan = self.attach(plan, &mut frame.pending, &Vec::from_iter(inputs))?;
        let keys = self.name_exprs(key_exprs, &[])?;
        let groups = Groups {
            // A constant stays one: some functions need it to be.
            keys: keys.iter().filter(|(_, key)| key.columns().next().is_some() || key.is_volatile()).collect(),
            ungrouped: plan.columns().iter().map(|column| column.id).collect(),
        };
        let in_subqueries = frame.pending.iter_mut().flat_map(|pending| pending.exprs_mut());
        for expr in later.into_iter().chain(in_subqueries) {
            // Unless a set leaves it out.
            if let Some((id, key)) = keys.iter().find(|(_, key)| key == expr && !frame.sets.is_empty()) {
                *expr = Expr::column(*id, key.data_type.clone());
            }
            groups.rewrite(expr).map_err(|column| self.ungrouped(column))?;
        }
        let sets = match std::mem::take(&mut frame.sets) {
            sets if !sets.is_empty() => sets,
            _ if !groupings.is_empty() => vec![(0..keys.len()).collect()],
            _ => return Ok(plan.then(Node::Aggregate { keys, aggregates })),
        };
        self.grow(sets.len() * (plan.walk().count() + keys.len() + aggregates.len()))?;
        Ok(GroupingSets { keys, aggregates, sets, groupings }.over(plan, &mut self.progress.ids))
    }

    fn ungrouped(&self, column: ColumnId) -> Error {
        let name = self.progress.ids.name(column);
        let position = self.reads.iter().filter(|read| read.column == column).find_map(|read| read.after_grouping);
        error!(InvalidQuery, "Column \"{name}\" must be in GROUP BY or inside an aggregate, such as any_value({name})")
            .at(position)
    }
}

struct Groups<'a> {
    keys: Vec<&'a (ColumnId, Expr)>,
    ungrouped: BTreeSet<ColumnId>,
}

impl Groups<'_> {
    /// Fails with a column that has no one value in a group.
    fn rewrite(&self, expr: &mut Expr) -> Result<(), ColumnId> {
        if let Some((id, key)) = self.keys.iter().find(|(_, key)| key == expr) {
            *expr = Expr::column(*id, key.data_type.clone());
        } else if let Some(column) = expr.as_column().filter(|column| self.ungrouped.contains(column)) {
            return Err(column);
        }
        expr.arguments.iter_mut().try_for_each(|argument| self.rewrite(argument))
    }
}
