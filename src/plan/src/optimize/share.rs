//! Results that are computed once and read several times. Their definitions are kept in a chain at the top of the
//! plan, each before those that read it, so that any part below can be moved or copied freely. Only one
//! that changes with each round of a recursive query stays within that round.

use std::collections::HashMap;

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::Result;

use super::Context;
use super::exprs::Substitution;
use crate::logical::{AggregateCall, Column, Ids, Node, Plan, SharedId};

const MOST_COPIED_OPERATORS: usize = 200;

pub type Definitions = Vec<(SharedId, Plan)>;

pub fn hoist(plan: Plan, _: &mut Context) -> Result<Plan> {
    let mut definitions = Vec::new();
    let body = take_definitions(plan, &mut definitions);
    Ok(with_definitions(body, definitions))
}

pub fn take_definitions(plan: Plan, definitions: &mut Definitions) -> Plan {
    let Node::Share(id) = plan.node else { return plan.map_inputs(&mut |input| take_definitions(input, definitions)) };
    let (definition, body) = plan.into_sides();
    let definition = take_definitions(definition, definitions);
    definitions.push((id, definition));
    take_definitions(body, definitions)
}

pub fn with_definitions(body: Plan, definitions: Definitions) -> Plan {
    let mut fixed = Vec::new();
    for (id, definition) in &definitions {
        let mut known = Vec::from_iter(definition.walk().filter_map(|plan| match plan.node {
            Node::Recursive { id, .. } => Some(id),
            _ => None,
        }));
        known.extend(&fixed);
        if !definition.walk().any(|plan| matches!(plan.node, Node::SharedScan { id, .. } if !known.contains(&id))) {
            fixed.push(*id);
        }
    }
    definitions.into_iter().rfold(body, |mut body, (id, definition)| {
        let place = if fixed.contains(&id) { &mut body } else { innermost_round(&mut body, id) };
        *place = Plan::new(Node::Share(id), vec![definition, place.take()]);
        body
    })
}

/// The innermost repeated part of a recursive query that holds all readers of `shared`, or else the plan itself.
fn innermost_round(plan: &mut Plan, shared: SharedId) -> &mut Plan {
    let reads = |plan: &Plan| plan.walk().any(|plan| matches!(plan.node, Node::SharedScan { id, .. } if id == shared));
    let (mut path, mut depth, mut current) = (Vec::new(), 0, &*plan);
    while let [only] = Vec::from_iter((0..current.inputs.len()).filter(|&index| reads(&current.inputs[index])))[..] {
        path.push(only);
        if only == 1 && matches!(current.node, Node::Recursive { .. }) {
            depth = path.len();
        }
        current = &current.inputs[only];
    }
    path[..depth].iter().fold(plan, |plan, &index| &mut plan.inputs[index])
}

/// Reads all columns of a definition, under the ids of `columns`.
pub fn scan(id: SharedId, columns: Vec<Column>) -> Plan {
    Plan::new(Node::SharedScan { id, columns: columns.into_iter().zip(0..).collect() }, Vec::new())
}

/// A copy of `plan` in which every column that it defines has a new id, and what each id became.
pub fn copy(plan: &Plan, ids: &mut Ids) -> (Plan, Substitution) {
    renamed(plan, &mut |id| ids.column(ids.name(id).to_owned()))
}

pub fn renamed(plan: &Plan, new_id: &mut dyn FnMut(ColumnId) -> ColumnId) -> (Plan, Substitution) {
    let mut renames = HashMap::new();
    let mut copy = plan.clone();
    copy.visit_mut(&mut |plan| {
        plan.node.defined_ids().into_iter().for_each(|id| *id = *renames.entry(*id).or_insert_with(|| new_id(*id)));
    });
    let read = plan.walk().flat_map(Plan::columns);
    let substitution = read.map(|Column { id, data_type }| (id, Expr::column(renames[&id], data_type))).collect();
    copy.visit_mut(&mut |plan| plan.node.substitute(&substitution));
    (copy, substitution)
}

/// A definition with one reader moves to that reader, where filters can reach it. One with none is dropped.
pub fn inline_single_readers(plan: Plan, context: &mut Context) -> Result<Plan> {
    Ok(inline(plan, context, &|_| 0))
}

/// Rows that are kept here would have to be fetched, and all that reads them would run here. So each reader of a
/// cluster's rows gets a copy of their definition, if that gives the same rows each time.
pub fn inline_remote(plan: Plan, context: &mut Context) -> Result<Plan> {
    if plan.remote_tables().next().is_none() {
        return Ok(plan);
    }
    let is_copied = |definition: &Plan| !definition.reads_local_rows() && definition.walk().all(is_repeatable);
    Ok(inline(plan, context, &|definition| if is_copied(definition) { MOST_COPIED_OPERATORS } else { 0 }))
}

/// Whether the operator gives the same rows in whatever order its input comes, on which a sum of floats depends too.
pub fn is_repeatable(plan: &Plan) -> bool {
    use AggregateFunction::*;
    let is_exact = |(_, call): &(_, AggregateCall)| match call.function {
        Sum | Avg => !call.arguments[0].data_type.is_float(),
        function => matches!(function, Count | CountIf | Min | Max | BoolAnd | BoolOr),
    };
    match &plan.node {
        node if node.exprs().into_iter().any(Expr::is_volatile) => false,
        Node::Aggregate { aggregates, .. } => aggregates.iter().all(is_exact),
        node => !matches!(node, Node::Limit(_) | Node::GroupLimit { .. } | Node::Window(_) | Node::Recursive { .. }),
    }
}

/// Gives each reader a copy of the definition, unless that makes the plan very large.
pub fn inline_all(plan: Plan, context: &mut Context) -> Result<Plan> {
    Ok(inline(plan, context, &|_| MOST_COPIED_OPERATORS))
}

fn inline(plan: Plan, context: &mut Context, most_copied: &dyn Fn(&Plan) -> usize) -> Plan {
    plan.rewrite(&mut |plan| {
        let Node::Share(shared) = plan.node else { return plan };
        let is_reader = |plan: &Plan| matches!(plan.node, Node::SharedScan { id, .. } if id == shared);
        let mut readers = plan.inputs[1].walk().filter(|plan| is_reader(plan)).count();
        if readers > 1 && (readers - 1) * plan.inputs[0].walk().count() > most_copied(&plan.inputs[0]) {
            return plan;
        }
        let (mut definition, body) = plan.into_sides();
        body.rewrite(&mut |plan| match &plan.node {
            Node::SharedScan { columns, .. } if is_reader(&plan) => {
                readers -= 1;
                let own = if readers == 0 { definition.take() } else { copy(&definition, context.ids).0 };
                let kept = own.columns();
                let outputs = columns.iter().map(|(column, position)| (column.id, kept[*position].to_expr()));
                own.then(Node::Project(outputs.collect()))
            }
            _ => plan,
        })
    })
}
