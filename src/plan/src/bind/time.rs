//! Which column orders a query's rows in time, and the clauses that only need to know that.

use basalt_compute::aggregate::AggregateFunction::{First, Last};
use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{DataType, Result, bail, error};
use sqlparser::ast;

use super::Binder;
use super::aggregate_call::has_value;
use super::expr::without_parentheses;
use super::frame::{Clause, Frame};
use super::from::Source;
use super::location::Locate;
use super::scope::Scope;
use super::select_list::Item;
use crate::logical::{AggregateCall, Column, Node, Plan, SortKey};
use crate::optimize::substitute;
use crate::parse::marker_text;

pub fn is_time(data_type: &DataType) -> bool {
    data_type.is_timestamp() || *data_type == DataType::Date
}

pub fn ascending(expr: Expr) -> SortKey {
    SortKey { expr, descending: false, nulls_first: false }
}

/// What follows the marker in a clause that the parser has restated as a tuple.
pub fn marked<'a>(syntax: &'a ast::Expr, marker: &str) -> Option<&'a [ast::Expr]> {
    let ast::Expr::Tuple(parts) = without_parentheses(syntax) else { return None };
    parts.split_first().filter(|(first, _)| marker_text(first) == Some(marker)).map(|(_, rest)| rest)
}

impl Frame {
    /// `first` and `last` go by time, unless they have an order of their own.
    pub fn order_ends_by(&mut self, time: &Expr) {
        for (_, call) in &mut self.aggregates {
            if matches!(call.function, First | Last) && call.order.is_empty() {
                call.order.push(ascending(time.clone()));
            }
        }
    }
}

impl<'a> Binder<'a> {
    /// The plan's designated timestamp: a table's, for as long as it is passed on, or the key of an ascending sort.
    pub(super) fn designated(&self, plan: &Plan) -> Option<Column> {
        let columns = plan.columns();
        let is_one_table = !matches!(plan.node, Node::Join(_) | Node::AsOfJoin(_) | Node::DependentJoin(_));
        let id =
            columns.iter().map(|column| column.id).find(|id| is_one_table && self.progress.designated.contains(id));
        let id = id.or_else(|| self.inherited_timestamp(plan))?;
        columns.into_iter().find(|column| column.id == id && is_time(&column.data_type))
    }

    fn inherited_timestamp(&self, plan: &Plan) -> Option<ColumnId> {
        let of_input = |index: usize| self.designated(&plan.inputs[index]).map(|column| column.id);
        match &plan.node {
            Node::Scan(scan) => {
                let position = self.catalog.table_by_id(scan.table)?.schema.timestamp?;
                scan.columns.iter().find(|(_, own)| *own == position).map(|(column, _)| column.id)
            }
            Node::Project(outputs) => {
                let source = of_input(0)?;
                outputs.iter().find(|(_, expr)| expr.as_column() == Some(source)).map(|(id, _)| *id)
            }
            Node::Sort(keys) => keys.first().filter(|key| !key.descending && !key.nulls_first)?.expr.as_column(),
            Node::Fill(fill) => (!fill.descending).then_some(fill.time.0),
            Node::Filter(_) | Node::Limit(_) | Node::Window(_) | Node::Unnest(_) => of_input(0),
            Node::AsOfJoin(_) | Node::DependentJoin(_) => of_input(0),
            Node::Join(_) => of_input(0).or_else(|| of_input(1)),
            Node::Share(_) => of_input(1),
            Node::UnionAll(columns) => {
                let place = |input: &Plan| {
                    let time = self.designated(input)?;
                    input.columns().iter().position(|column| *column == time)
                };
                let first = place(plan.inputs.first()?)?;
                plan.inputs[1..].iter().all(|input| place(input) == Some(first)).then_some(columns[first].id)
            }
            _ => None,
        }
    }

    /// Whether the plan's rows come as a table stores them, so that their order in time has yet to be established.
    pub(super) fn is_in_stored_order(&self, plan: &Plan) -> bool {
        match &plan.node {
            Node::Scan(scan) => self.catalog.table_by_id(scan.table).is_some_and(|table| table.schema.stream.is_none()),
            Node::Project(_) | Node::Filter(_) | Node::AsOfJoin(_) => self.is_in_stored_order(&plan.inputs[0]),
            Node::SharedScan { id, .. } => self.shared_plan(*id).is_some_and(|plan| self.is_in_stored_order(plan)),
            _ => false,
        }
    }

    /// `source TIMESTAMP(column)`
    pub(super) fn designate(&mut self, Source { plan, scope }: Source, column: &'a ast::Expr) -> Result<Source> {
        self.enter(scope, Clause::Plain("TIMESTAMP"));
        let time = self.time_column(column)?;
        self.progress.designated.extend(time.as_column());
        Ok(Source { plan, scope: self.leave().scope })
    }

    fn time_column(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let time = self.expr(syntax)?;
        if !is_time(&time.data_type) {
            return Err(error!(TypeMismatch, "This column must be a timestamp or a date, not {}", time.data_type))
                .at(syntax);
        }
        Ok(time)
    }

    /// The time that `clause` goes by. Without a designated one, it is the only one there is, or that is selected.
    pub(super) fn time_for(&self, clause: &str, plan: &Plan, scope: &Scope, selected: &[Item]) -> Result<Expr> {
        if let Some(time) = self.designated(plan) {
            return Ok(time.to_expr());
        }
        let times = Vec::from_iter(scope.star(None).filter(|column| is_time(&column.expr.data_type)));
        let is_selected = |time: &&Expr| selected.iter().any(|item| item.expr == **time);
        let chosen = Vec::from_iter(times.iter().map(|column| &column.expr).filter(is_selected));
        let was_joined = |time: &&Expr| time.as_column().is_some_and(|id| self.progress.joined_times.contains(&id));
        let joined = times.iter().map(|column| &column.expr).find(was_joined);
        let advice = match (&times[..], &chosen[..]) {
            ([only], _) => return Ok(only.expr.clone()),
            (_, [only]) => return Ok((*only).clone()),
            _ if let Some(joined) = joined => return Ok(joined.clone()),
            ([], _) => "it has no timestamp or date at all".to_owned(),
            ([first, ..], _) => {
                let names = Vec::from_iter(times.iter().map(|column| column.name.text.as_str())).join(", ");
                format!("it has several to choose from: {names}. Write TIMESTAMP({}) after the table", first.name.text)
            }
        };
        bail!(InvalidQuery, "For {clause}, the base query does not provide designated TIMESTAMP column, and {advice}")
    }

    /// Drops the rows in which one of `exprs` is NULL.
    pub(super) fn without_nulls(&self, plan: Plan, exprs: &[&Expr]) -> Plan {
        let may_be_null = |expr: &Expr| {
            let origin = expr.as_column().and_then(|id| super::describe::origin(&plan, id, self.catalog));
            origin.is_none_or(|(table, position)| table.columns[position].nullable)
        };
        let tests = Vec::from_iter(exprs.iter().filter(|expr| may_be_null(expr)).map(|expr| has_value(expr)));
        if tests.is_empty() { plan } else { plan.then(Node::Filter(tests)) }
    }

    /// LATEST ON, after its WHERE: the `last` of every column for each key. `parts` are the time and the keys.
    pub(super) fn latest(
        &mut self,
        source: Source,
        filter: Option<&'a ast::Expr>,
        parts: &'a [ast::Expr],
    ) -> Result<Source> {
        let [time, keys @ ..] = parts else { bail!(Internal, "LATEST ON has lost its column") };
        self.enter(source.scope, Clause::Plain("WHERE"));
        let filter = filter.map(|syntax| self.condition(syntax)).transpose()?;
        self.frame().clause = Clause::Plain("LATEST ON");
        let (time, key_exprs) = (self.time_column(time)?, self.exprs(&Vec::from_iter(keys))?);
        let mut frame = self.leave();
        if key_exprs.is_empty() {
            bail!(Syntax, "Syntax error: PARTITION BY needs a column");
        }
        let columns = source.plan.columns();
        let plan = self.without_nulls(source.plan, &[&time]);
        let plan = self.filter(plan, filter, &mut frame)?;
        let plan = self.attach(plan, &mut frame.pending, &Vec::from_iter(&key_exprs))?;

        let keys = self.name_exprs(key_exprs, &[])?;
        let (mut aggregates, mut newest) = (Vec::new(), crate::optimize::Substitution::new());
        for column in columns {
            let id = match keys.iter().find(|(_, key)| key.as_column() == Some(column.id)) {
                Some((id, _)) => *id,
                None => {
                    let (id, value) = self.name_exprs(vec![column.to_expr()], &[])?.remove(0);
                    let call = AggregateCall::new(Last, vec![value], column.data_type.clone());
                    aggregates.push((id, AggregateCall { order: vec![ascending(time.clone())], ..call }));
                    id
                }
            };
            newest.insert(column.id, Expr::column(id, column.data_type));
        }
        let (mut time, mut columns) = (time, frame.scope.into_columns());
        let exprs = columns.iter_mut().map(|column| &mut column.expr).chain([&mut time]);
        exprs.for_each(|expr| substitute(expr, &newest));
        let plan = plan.then(Node::Aggregate { keys, aggregates }).then(Node::Sort(vec![ascending(time)]));
        Ok(Source { plan, scope: Scope::new(columns) })
    }
}
