//! Which plans cannot be maintained, and so are run again after a change.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::Expr;
use basalt_plan::logical::{JoinKind, Node, Plan, SharedId};
use basalt_storage::Catalog;

use crate::aggregate::is_maintained;
use crate::compile::is_constant;

/// A WITH query gets its own operators at each use, so a short text could stand for very many.
const MOST_OPERATORS: usize = 2000;

pub fn reads_clock(plan: &Plan) -> bool {
    plan.walk().any(|plan| plan.node.exprs().into_iter().any(Expr::reads_clock))
}

/// Why two runs on the same rows may differ.
pub(crate) fn unrepeatable(plan: &Plan) -> Option<String> {
    if reads_clock(plan) {
        return Some("it reads the clock".into());
    }
    if plan.walk().any(|plan| plan.node.exprs().into_iter().any(Expr::is_volatile)) {
        return Some("it draws random values".into());
    }
    None
}

/// Completes the sentence "It is rerun because …". `None` if the plan can be maintained.
pub fn rerun_reason(plan: &Plan, catalog: &Catalog) -> Option<String> {
    unrepeatable(plan).or_else(|| Examiner { catalog, shared: Vec::new(), operators: 0 }.examine(plan).err())
}

struct Examiner<'a> {
    catalog: &'a Catalog,
    shared: Vec<(SharedId, &'a Plan)>,
    operators: usize,
}

impl<'a> Examiner<'a> {
    /// Gives whether a dataflow knows the order of the plan's rows, or else the reason against one.
    fn examine(&mut self, plan: &'a Plan) -> Result<bool, String> {
        self.operators += 1;
        if self.operators > MOST_OPERATORS {
            return Err(format!("it would need more than {MOST_OPERATORS} operators"));
        }
        match &plan.node {
            _ if is_constant(plan) => return Ok(true),
            Node::Share(id) => {
                self.shared.push((*id, &plan.inputs[0]));
                return self.examine(&plan.inputs[1]);
            }
            Node::SharedScan { id, .. } => return self.examine(crate::compile::definition(&self.shared, *id)),
            Node::Recursive { .. } => return Err("it is recursive".into()),
            _ => {}
        }
        let inputs = plan.inputs.iter().map(|input| self.examine(input)).collect::<Result<Vec<_>, _>>()?;
        let is_ordered = inputs.first() == Some(&true);
        Err(match &plan.node {
            Node::Scan(scan) => match self.catalog.table_by_id(scan.table) {
                Some(table) if table.name.starts_with("system.") => format!("it reads {}", table.name),
                Some(table) if let Some(reason) = table.schema.rerun_reason() => {
                    format!("it reads the view \"{}\", which is rerun because {reason}", table.name)
                }
                _ => return Ok(true),
            },
            Node::Filter(_) | Node::Project(_) => return Ok(is_ordered),
            Node::Sort(_) | Node::Fill(_) => return Ok(true),
            Node::UnionAll(_) => return Ok(false),
            Node::Limit(_) if is_ordered => return Ok(true),
            Node::GroupLimit { order, .. } if is_ordered || !order.is_empty() => return Ok(true),
            Node::Limit(_) | Node::GroupLimit { .. } => {
                "it keeps the first rows of a join or a union without ORDER BY".into()
            }
            Node::Join(join) if join.kind == JoinKind::Single => {
                "it has a scalar subquery that may give several rows".into()
            }
            Node::Join(join) if join.keys.is_empty() && !plan.inputs.iter().any(is_constant) => {
                "it has a join or a subquery without an equality between its two sides".into()
            }
            Node::Join(_) => return Ok(false),
            Node::Aggregate { aggregates, .. } => {
                let mut calls = aggregates.iter().map(|(_, call)| call);
                let by_place = |function| matches!(function, AggregateFunction::First | AggregateFunction::Last);
                match calls.find(|call| {
                    !is_maintained(call) || (by_place(call.function) && call.order.is_empty() && !is_ordered)
                }) {
                    Some(call) if is_maintained(call) => {
                        format!("it has {}() over a join or a union without ORDER BY", call.function.name())
                    }
                    Some(call) => format!("a row cannot be taken out of the aggregate {}()", call.function.name()),
                    None => return Ok(true),
                }
            }
            Node::FileScan(_) => "it reads a file".into(),
            Node::RemoteScan(_) | Node::RemoteQuery(_) => "it reads a cluster's table".into(),
            Node::AsOfJoin(_) => "it has an ASOF join".into(),
            Node::Window(_) => "it has a window function".into(),
            Node::Unnest(_) => "it has UNNEST".into(),
            _ => "it has an operator that needs all of its input".into(),
        })
    }
}
