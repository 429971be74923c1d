//! Drops the columns that nothing reads, and with them the joins that only added such columns.

use std::collections::{BTreeSet, HashMap};

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::Context;
use super::exprs::ColumnSet;
use super::projections::merge_with_input;
use crate::logical::{Column, DependentJoin, FileScan, JoinKind, Node, Plan, Scan, SharedId};
use crate::remote::RemoteScan;

pub fn drop_unused_columns(plan: Plan, _: &mut Context) -> Result<Plan> {
    let columns = plan.columns();
    Ok(Pruner::default().prune_to(plan, &columns))
}

/// Visits readers before what they read, so a column is needed if it is in `read` when its operator is reached.
#[derive(Default)]
struct Pruner {
    read: ColumnSet,
    shared: HashMap<SharedId, BTreeSet<usize>>,
}

impl Pruner {
    fn prune_to(&mut self, plan: Plan, columns: &[Column]) -> Plan {
        self.read.extend(columns.iter().map(|column| column.id));
        let plan = merge_with_input(self.prune(plan).exactly(columns));
        without_identity(plan)
    }

    fn prune(&mut self, mut plan: Plan) -> Plan {
        if self.adds_nothing(&plan) {
            return self.prune(plan.into_input());
        }
        match &mut plan.node {
            Node::Share(id) => return self.prune_share(*id, plan),
            Node::UnionAll(_) => return self.prune_union(plan),
            Node::Recursive { .. } => {
                return plan.map_inputs(&mut |input| {
                    let columns = input.columns();
                    self.prune_to(input, &columns)
                });
            }
            Node::Window(window) => {
                window.calls.retain(|(id, _)| self.read.contains(id));
                if window.calls.is_empty() {
                    return self.prune(plan.into_input());
                }
            }
            Node::Project(outputs) => outputs.retain(|(id, _)| self.read.contains(id)),
            Node::Fill(fill) => fill.values.retain(|((id, _), _)| self.read.contains(id)),
            Node::Aggregate { keys, aggregates } => {
                aggregates.retain(|(id, _)| self.read.contains(id));
                if keys.is_empty() && aggregates.is_empty() {
                    return Plan::unit();
                }
            }
            Node::Values { columns, rows } => {
                let kept = self.positions_read(columns);
                rows.iter_mut().for_each(|row| *row = pick(row, &kept));
                *columns = pick(columns, &kept);
            }
            _ => {}
        }
        self.read.extend(plan.node.exprs().into_iter().flat_map(Expr::columns));
        if let Node::Scan(Scan { columns, .. })
        | Node::FileScan(FileScan { columns, .. })
        | Node::RemoteScan(RemoteScan { columns, .. })
        | Node::SharedScan { columns, .. } = &mut plan.node
        {
            columns.retain(|(column, _)| self.read.contains(&column.id));
        }
        if let Node::SharedScan { id, columns } = &plan.node {
            self.shared.entry(*id).or_default().extend(columns.iter().map(|(_, position)| position));
        }
        // The right input of a dependent join reads the left one.
        plan.inputs.iter_mut().rev().for_each(|input| *input = self.prune(input.take()));
        without_identity(merge_with_input(plan))
    }

    /// Whether it is a join that gives each left row once, with nothing beside it that is read.
    fn adds_nothing(&self, plan: &Plan) -> bool {
        let is_unread = || plan.inputs[1].columns().iter().all(|column| !self.read.contains(&column.id));
        match &plan.node {
            Node::DependentJoin(DependentJoin::Exists(mark)) => !self.read.contains(mark),
            Node::DependentJoin(DependentJoin::Scalar) => is_unread(),
            Node::AsOfJoin(join) => join.outer && is_unread(),
            Node::Join(join) => match join.kind {
                JoinKind::Mark(mark) => !self.read.contains(&mark),
                JoinKind::Single => is_unread(),
                JoinKind::Left => is_unread() && plan.inputs[1].matches_at_most_once(&join.residual),
                JoinKind::Inner => join.residual.is_empty() && plan.inputs[1].is_one_row() && is_unread(),
                _ => false,
            },
            _ => false,
        }
    }

    fn positions_read(&self, columns: &[Column]) -> Vec<usize> {
        (0..columns.len()).filter(|&position| self.read.contains(&columns[position].id)).collect()
    }

    fn prune_positions(&mut self, plan: Plan, kept: &[usize]) -> Plan {
        let columns = pick(&plan.columns(), kept);
        self.prune_to(plan, &columns)
    }

    fn prune_union(&mut self, mut plan: Plan) -> Plan {
        let columns = plan.columns();
        let kept = self.positions_read(&columns);
        plan.node = Node::UnionAll(pick(&columns, &kept));
        plan.map_inputs(&mut |branch| self.prune_positions(branch, &kept))
    }

    fn prune_share(&mut self, shared: SharedId, plan: Plan) -> Plan {
        let (definition, body) = plan.into_sides();
        let columns = body.columns();
        let mut body = self.prune_positions(body, &self.positions_read(&columns));
        let Some(kept) = self.shared.remove(&shared).map(Vec::from_iter) else { return body };
        body.visit_mut(&mut |plan| match &mut plan.node {
            Node::SharedScan { id, columns } if *id == shared => {
                columns.iter_mut().for_each(|(_, position)| *position = kept.partition_point(|kept| kept < position));
            }
            _ => {}
        });
        Plan::new(Node::Share(shared), vec![self.prune_positions(definition, &kept), body])
    }
}

fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position].clone()).collect()
}

fn without_identity(plan: Plan) -> Plan {
    let Node::Project(outputs) = &plan.node else { return plan };
    let passes_on = outputs.iter().all(|(id, expr)| expr.as_column() == Some(*id));
    if passes_on && plan.columns() == plan.inputs[0].columns() { plan.into_input() } else { plan }
}
