//! Aggregate calls, and the step from a query's rows to its groups.

use std::collections::BTreeSet;

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_types::{Error, Result, bail, error};

use super::Binder;
use super::frame::{Clause, Frame};
use super::function::{WrittenCall, no_signature};
use super::typing::null;
use crate::logical::{AggregateCall, Node, Plan};

impl<'a> Binder<'a> {
    /// An aggregate belongs to the innermost query whose columns it reads, which need not be the one it is written in.
    pub(super) fn aggregate(&mut self, function: AggregateFunction, written: &WrittenCall<'a>) -> Result<Expr> {
        let (reads, subqueries) = (self.reads.len(), self.frame().pending.len());
        let clause = std::mem::replace(&mut self.frame().clause, Clause::Plain("the argument of an aggregate"));
        let call = self.aggregate_call(function, written)?;
        self.frame().clause = clause;

        let level = self.innermost_read(reads, self.frames.len()).unwrap_or(self.frames.len() - 1);
        self.reads[reads..].iter_mut().filter(|read| read.level == level).for_each(|read| read.after_grouping = None);
        let subqueries = self.frame().pending.split_off(subqueries);
        let owner = &mut self.frames[level];
        owner.pending.extend(subqueries);
        match owner.clause {
            Clause::Plain("WHERE") => bail!(InvalidQuery, "An aggregate cannot be used in WHERE. Use HAVING"),
            Clause::Plain(place) => bail!(InvalidQuery, "An aggregate cannot be used in {place}"),
            _ if call.arguments.iter().any(|argument| owner.has_aggregate(argument)) => {
                bail!(InvalidQuery, "An aggregate cannot be used in the argument of an aggregate")
            }
            _ => {}
        }
        let same = owner.aggregates.iter().find(|(_, earlier)| *earlier == call);
        if let Some((id, _)) = same.filter(|_| !call.arguments.iter().any(Expr::is_volatile)) {
            return Ok(Expr::column(*id, call.data_type));
        }
        let argument = call.arguments.first().map(|argument| argument.as_column());
        let argument = argument.map_or("*", |column| column.map_or("…", |id| self.progress.ids.name(id)));
        let column = self.new_column(&format!("{}({argument})", function.name()), call.data_type.clone())?;
        self.frames[level].aggregates.push((column.id, call));
        Ok(column.to_expr())
    }

    fn aggregate_call(&mut self, function: AggregateFunction, written: &WrittenCall<'a>) -> Result<AggregateCall> {
        let arguments = self.exprs(&written.arguments)?;
        let types: Vec<_> = arguments.iter().map(|argument| argument.data_type.clone()).collect();
        let signature = function.resolve(&types).ok_or_else(|| no_signature(&written.name, &arguments))?;
        let mut arguments = self.cast_each(arguments, &signature.arguments)?;
        // Every aggregate skips the rows whose argument is NULL.
        if let Some(filter) = written.filter {
            let value = arguments.pop().unwrap_or(Expr::boolean(true));
            let (otherwise, data_type) = (null(&value.data_type), value.data_type.clone());
            arguments.push(Expr::new(Operator::Case, vec![self.condition(filter)?, value, otherwise], data_type));
        }
        Ok(AggregateCall { function, arguments, distinct: written.distinct, data_type: signature.result })
    }

    /// Adds the frame's grouping to `plan`, and rewrites `later` expressions and subqueries to read its output.
    pub(super) fn group(&mut self, plan: Plan, frame: &mut Frame, later: Vec<&mut Expr>) -> Result<Plan> {
        let (key_exprs, aggregates) = (std::mem::take(&mut frame.keys), std::mem::take(&mut frame.aggregates));
        let inputs = key_exprs.iter().chain(aggregates.iter().flat_map(|(_, call)| &call.arguments));
        let plan = self.attach(plan, &mut frame.pending, &Vec::from_iter(inputs))?;
        let keys = self.name_exprs(key_exprs, &[])?;
        let groups = Groups {
            // A constant stays one: some functions need it to be.
            keys: keys.iter().filter(|(_, key)| key.columns().next().is_some() || key.is_volatile()).collect(),
            ungrouped: plan.columns().iter().map(|column| column.id).collect(),
        };
        let in_subqueries = frame.pending.iter_mut().flat_map(|pending| pending.exprs_mut());
        for expr in later.into_iter().chain(in_subqueries) {
            groups.rewrite(expr).map_err(|column| self.ungrouped(column))?;
        }
        Ok(plan.then(Node::Aggregate { keys, aggregates }))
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
