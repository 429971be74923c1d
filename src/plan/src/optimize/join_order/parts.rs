//! Takes adjacent joins apart into their inputs and conditions.

use std::collections::{BTreeSet, HashMap};

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{Arrange, inserted};

use crate::logical::{JoinKind, Node, Plan};
use crate::optimize::estimate::Estimator;
use crate::optimize::exprs::{reads_only, take_where};

pub fn can_reorder(plan: &Plan) -> bool {
    let is_stable = || !plan.node.exprs().into_iter().any(Expr::is_volatile);
    match &plan.node {
        Node::Join(join) => !matches!(join.kind, JoinKind::Full | JoinKind::Single) && is_stable(),
        Node::Filter(_) => is_stable() && can_reorder(&plan.inputs[0]),
        _ => false,
    }
}

pub struct Relation {
    pub plan: Plan,
    /// Any other kind than inner joins this relation, as its right side, to the relations that `conditions` read.
    pub kind: JoinKind,
    pub conditions: Vec<Expr>,
}

#[derive(Default)]
pub struct Parts {
    pub relations: Vec<Relation>,
    pub predicates: Vec<Expr>,
}

impl Parts {
    pub fn of(plan: Plan) -> Self {
        let mut parts = Self::default();
        parts.add(plan);
        parts
    }

    fn add(&mut self, mut plan: Plan) {
        if !can_reorder(&plan) {
            return self.relations.push(Relation { plan, kind: JoinKind::Inner, conditions: Vec::new() });
        }
        let conditions = match &mut plan.node {
            Node::Join(join) => std::mem::take(&mut join.residual),
            Node::Filter(predicates) => std::mem::take(predicates),
            _ => Vec::new(),
        };
        let Node::Join(join) = &plan.node else {
            self.add(plan.into_input());
            return self.predicates.extend(conditions);
        };
        let kind = join.kind;
        let (left, right) = plan.into_sides();
        self.add(left);
        if kind == JoinKind::Inner {
            self.add(right);
            self.predicates.extend(conditions);
        } else {
            self.relations.push(Relation { plan: right, kind, conditions });
        }
    }

    /// Joins relations in pairs, the smallest linked ones first, until there are no more than `most`.
    pub fn reduce_to(&mut self, most: usize, estimator: &mut Estimator) {
        while self.relations.len() > most {
            let (earlier, later) = self.smallest_linked_pair().unwrap_or((0, 1));
            let Relation { plan: right, kind, mut conditions } = self.relations.remove(later);
            let left = self.relations[earlier].plan.take();
            let mut inputs = [left, right];
            if kind == JoinKind::Inner {
                let columns = &inputs[0].column_set() | &inputs[1].column_set();
                conditions = take_where(&mut self.predicates, &|predicate| reads_only(predicate, &columns));
                inputs.arrange_by(|left, right| right.rows().total_cmp(&left.rows()));
            }
            let [left, right] = inputs;
            self.relations[earlier].plan = Plan::join(kind, left, right, conditions);
            estimator.estimate(&mut self.relations[earlier].plan);
        }
    }

    fn smallest_linked_pair(&self) -> Option<(usize, usize)> {
        let owners = owners(&self.relations);
        let pairs = self.predicates.iter().filter_map(|predicate| {
            let read: BTreeSet<_> = inserted(predicate.columns().map(|id| owners[&id]));
            let is_pair = read.len() == 2 && read.iter().all(|&index| self.relations[index].kind == JoinKind::Inner);
            read.first().copied().zip(read.last().copied()).filter(|_| is_pair)
        });
        let rows =
            |(one, other): &(usize, usize)| self.relations[*one].plan.rows() + self.relations[*other].plan.rows();
        pairs.min_by(|left, right| rows(left).total_cmp(&rows(right)))
    }
}

/// The relation that gives each column.
pub fn owners(relations: &[Relation]) -> HashMap<ColumnId, usize> {
    let mut owners = HashMap::new();
    for (index, relation) in relations.iter().enumerate() {
        owners.extend(relation.plan.columns().iter().map(|column| (column.id, index)));
        if let JoinKind::Mark(mark) = relation.kind {
            owners.insert(mark, index);
        }
    }
    owners
}
