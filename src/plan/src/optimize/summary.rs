//! Finds what must be kept of an input that only grows, for an operator above it to stay right.
//!
//! For `SELECT ad, avg(cost) … GROUP BY ad`, each row becomes `(ad, cost, 1)`. Any number of such rows can be merged into
//! one for each `ad`, at any time, and the mean follows from the sums.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_compute::scalar;
use basalt_types::DataType;

use super::exprs::{bigint, coalesce, is_null, not};
use crate::logical::{AggregateCall, Ids, Node, Plan};

/// Operators with one input each, from the bottom up.
pub struct Summary {
    /// Makes the rows that are kept out of those of the input.
    pub prepare: Option<Node>,
    /// Turns kept rows into fewer with the same columns and the same meaning. Empty if all must stay.
    pub merge: Vec<Node>,
    /// Gives the operator's result from kept rows.
    pub finish: Vec<Node>,
}

impl AggregateCall {
    pub(super) fn has_parts(&self) -> bool {
        self.adds_up()
            || (self.function == AggregateFunction::Avg && !self.distinct && self.data_type == DataType::Double)
    }

    /// The result, given `total` of a function over parts of the rows and of another over its results.
    pub(super) fn by_parts(&self, total: &mut dyn FnMut(AggregateFunction, AggregateFunction) -> Expr) -> Expr {
        use AggregateFunction::{Avg, Count, Sum};
        let mut total = |function, again| total(function, again).cast(&self.data_type);
        match self.function {
            Count => coalesce(total(Count, Sum), bigint(0)),
            Avg => {
                let divide = Operator::Call(scalar::find("/").expect("division exists"));
                Expr::new(divide, vec![total(Sum, Sum), total(Count, Sum)], DataType::Double)
            }
            function => total(function, function),
        }
    }
}

/// The operator at the top of `plan`, or the two of a top-N, in terms of a summary. Also gives their input.
pub fn summarize<'a>(plan: &'a Plan, ids: &mut Ids) -> Option<(Summary, &'a Plan)> {
    let input = plan.inputs.first()?;
    let best = |nodes: Vec<Node>| Summary { prepare: None, merge: nodes.clone(), finish: nodes };
    match &plan.node {
        Node::Aggregate { keys, aggregates } => Some((of_aggregate(keys, aggregates, ids)?, input)),
        Node::Limit(limit) | Node::GroupLimit { limit, .. } if limit.offset.is_some() => None,
        Node::Limit(_) if matches!(input.node, Node::Sort(_)) => {
            Some((best(vec![input.node.clone(), plan.node.clone()]), &input.inputs[0]))
        }
        Node::Limit(_) | Node::GroupLimit { .. } => Some((best(vec![plan.node.clone()]), input)),
        _ => None,
    }
}

/// The columns of the kept rows, and how each is merged.
struct Kept<'a> {
    ids: &'a mut Ids,
    columns: Vec<(ColumnId, Expr)>,
    keys: Vec<(ColumnId, Expr)>,
    merges: Vec<(ColumnId, AggregateCall)>,
    merged: Vec<(ColumnId, Expr)>,
}

impl Kept<'_> {
    fn add(&mut self, value: Expr) -> Expr {
        let column = self.ids.holding(&value);
        self.columns.push((column.id, value));
        column.to_expr()
    }

    fn merge_as(&mut self, column: &Expr, merged: Expr) {
        self.merged.push((self.ids.holding(column).id, merged.cast(&column.data_type)));
    }

    /// A column whose different values all stay.
    fn key(&mut self, value: Expr) -> Expr {
        let column = self.add(value);
        self.keys.extend(column.as_column().map(|id| (id, column.clone())));
        self.merge_as(&column, column.clone());
        column
    }

    fn partial(&mut self, value: Expr, again: AggregateFunction) -> Expr {
        let column = self.add(value);
        let merged = self.ids.aggregate(&mut self.merges, again, Some(column.clone()));
        self.merge_as(&column, merged);
        column
    }

    /// For `first` and `last`: all that they read of the row that they pick.
    fn pick(&mut self, call: &AggregateCall) -> AggregateCall {
        let mut call = call.clone();
        call.exprs_mut().for_each(|expr| *expr = self.add(expr.clone()));
        for column in call.exprs() {
            let (id, data_type) = (self.ids.holding(column).id, column.data_type.clone());
            self.merge_as(column, Expr::column(id, data_type.clone()));
            self.merges.push((id, AggregateCall { arguments: vec![column.clone()], data_type, ..call.clone() }));
        }
        call
    }
}

/// What `function` gives for one row.
fn of_one_row(function: AggregateFunction, argument: Option<&Expr>) -> Expr {
    let Some(argument) = argument.cloned() else { return bigint(1) };
    let result = function.resolve(std::slice::from_ref(&argument.data_type)).map(|signature| signature.result);
    let value = if function == AggregateFunction::Count { not(is_null(argument)) } else { argument };
    value.cast(&result.unwrap_or(DataType::Null))
}

fn of_aggregate(keys: &[(ColumnId, Expr)], calls: &[(ColumnId, AggregateCall)], ids: &mut Ids) -> Option<Summary> {
    use AggregateFunction::*;
    let (columns, merges, merged) = Default::default();
    let mut kept = Kept { ids, columns, keys: Vec::new(), merges, merged };
    let mut results = Vec::from_iter(keys.iter().map(|(id, key)| (*id, Expr::column(*id, key.data_type.clone()))));
    let keys = Vec::from_iter(keys.iter().map(|(id, key)| (*id, kept.key(key.clone()))));
    let mut aggregates = Vec::new();
    for (id, call) in calls {
        let mut call = call.clone();
        if call.has_parts() || (matches!(call.function, CountIf | Product | BitAnd | BitOr | BitXor) && !call.distinct)
        {
            let result = call.by_parts(&mut |function, again| {
                let again = if again == CountIf { Sum } else { again };
                let partial = kept.partial(of_one_row(function, call.arguments.first()), again);
                kept.ids.aggregate(&mut aggregates, again, Some(partial))
            });
            results.push((*id, result));
            continue;
        } else if matches!(call.function, First | Last) {
            call = kept.pick(&call);
        } else if call.distinct || !call.function.counts_repeats() {
            call.exprs_mut()
                .filter(|expr| expr.columns().next().is_some())
                .for_each(|expr| *expr = kept.key(expr.clone()));
        } else {
            return None;
        }
        results.push((*id, Expr::column(*id, call.data_type.clone())));
        aggregates.push((*id, call));
    }
    // Rows with equal keys are merged out of their order.
    if kept.keys.len() > keys.len() && calls.iter().any(|(_, call)| call.function.minds_order()) {
        return None;
    }
    (!kept.columns.is_empty()).then(|| Summary {
        prepare: Some(Node::Project(kept.columns)),
        merge: vec![Node::Aggregate { keys: kept.keys, aggregates: kept.merges }, Node::Project(kept.merged)],
        finish: vec![Node::Aggregate { keys, aggregates }, Node::Project(results)],
    })
}
