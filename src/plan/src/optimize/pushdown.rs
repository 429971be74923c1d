//! Moves each predicate as far down as it can go. On the way, predicates make joins simpler: an outer join whose
//! NULL rows they reject is an inner join, and a mark join whose mark they test is a semi or anti join.

use std::collections::HashMap;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_compute::scalar::StatementContext;
use basalt_types::Result;

use super::Context;
use super::exprs::{
    ColumnSet, Substitution, and, can_fail, can_inline, equal_means_same, is_boolean, or, reads_any, reads_only,
    rejects_nulls, substituted, take_where,
};
use super::implied::implied;
use super::joins::swap_sides;
use super::simplify::{conditions, simplified};
use crate::logical::{Column, JoinKind, Node, Plan, SharedId};

pub fn push_predicates(plan: Plan, context: &mut Context) -> Result<Plan> {
    Ok(Pusher { constants: &context.constants, readers: HashMap::new() }.push(plan, Vec::new()))
}

/// Hands each filter that has reached a scan to that scan.
pub fn fill_scans(plan: Plan, _: &mut Context) -> Result<Plan> {
    Ok(plan.rewrite(&mut |mut plan| match (&mut plan.node, plan.inputs.first_mut().map(|input| &mut input.node)) {
        (Node::Filter(predicates), Some(Node::Scan(scan))) if !predicates.iter().any(Expr::is_volatile) => {
            scan.filters.append(predicates);
            plan.into_input()
        }
        _ => plan,
    }))
}

struct Pusher<'a> {
    constants: &'a Arc<StatementContext>,
    /// The readers met so far of each shared result.
    readers: HashMap<SharedId, Vec<Reader>>,
}

struct Reader {
    columns: Vec<(Column, usize)>,
    keeps: Expr,
}

impl Pusher<'_> {
    /// The rows of `plan` that pass `predicates`, which read only its columns and are not volatile.
    fn push(&mut self, mut plan: Plan, predicates: Vec<Expr>) -> Plan {
        let mut predicates = conditions(predicates);
        if predicates.iter().any(|predicate| is_boolean(predicate, false)) {
            return Plan::no_rows(plan.columns());
        }
        let mut for_first_input = match &mut plan.node {
            Node::Filter(own) => {
                let mut own = conditions(std::mem::take(own));
                let pinned = take_pinned(&mut own, &plan.inputs[0].column_set());
                own.append(&mut predicates);
                return self.push(plan.into_input(), own).filtered(pinned);
            }
            Node::Join(_) => return self.push_into_join(plan, predicates),
            Node::UnionAll(_) => return self.push_into_union(plan, &predicates),
            Node::Limit(_) if matches!(plan.inputs[0].node, Node::Project(_)) && plan.inputs[0].filled().is_none() => {
                // Only the rows that are kept need computing, and a sort below becomes a top-N. A fill may be too
                // long to keep, so its limit stays on top, where it streams.
                let mut projection = plan.inputs[0].take();
                projection.inputs[0] = projection.inputs[0].take().then(plan.node);
                return self.push(projection, predicates);
            }
            Node::Project(outputs) => self.through(&mut predicates, outputs.iter(), &plan.inputs[0]),
            Node::Aggregate { keys, .. } if !keys.is_empty() => {
                let keys = keys.iter().filter(|(_, key)| equal_means_same(&key.data_type));
                self.through(&mut predicates, keys, &plan.inputs[0])
            }
            Node::Window(window) => {
                let keys = window.partition.iter().filter(|key| equal_means_same(&key.data_type));
                let keys = Vec::from_iter(keys.filter_map(|key| Some((key.as_column()?, key.clone()))));
                self.through(&mut predicates, keys.iter(), &plan.inputs[0])
            }
            Node::Share(id) => return self.push_into_share(*id, plan, predicates),
            Node::SharedScan { id, columns } => {
                let keeps = and(predicates.iter().filter(|predicate| !can_fail(predicate)).cloned().collect());
                self.readers.entry(*id).or_default().push(Reader { columns: columns.clone(), keeps });
                Vec::new()
            }
            Node::Sort(_) => std::mem::take(&mut predicates),
            Node::DependentJoin(_) | Node::AsOfJoin(_) | Node::Unnest(_) => {
                let left = plan.inputs[0].column_set();
                take_where(&mut predicates, &|predicate| reads_only(predicate, &left))
            }
            _ => Vec::new(),
        };
        plan.map_inputs(&mut |input| self.push(input, std::mem::take(&mut for_first_input))).filtered(predicates)
    }

    /// A shared result needs only the rows that one reader or another keeps.
    fn push_into_share(&mut self, id: SharedId, plan: Plan, predicates: Vec<Expr>) -> Plan {
        let (definition, body) = plan.into_sides();
        let body = self.push(body, predicates);
        let kept = definition.columns();
        let alternatives = self.readers.remove(&id).unwrap_or_default().into_iter().map(|reader| {
            let renamed = reader.columns.iter().map(|(column, position)| (column.id, kept[*position].to_expr()));
            substituted(&reader.keeps, &renamed.collect())
        });
        let needed = simplified(or(alternatives.collect()), self.constants);
        Plan::new(Node::Share(id), vec![self.push(definition, vec![needed]), body])
    }

    /// Takes the predicates that read only `outputs`, and restates them on `input`.
    fn through<'e>(
        &self,
        predicates: &mut Vec<Expr>,
        outputs: impl Iterator<Item = &'e (ColumnId, Expr)>,
        input: &Plan,
    ) -> Vec<Expr> {
        if predicates.is_empty() {
            return Vec::new();
        }
        let available = input.column_set();
        let definitions: Substitution = outputs.filter(|(_, expr)| reads_only(expr, &available)).cloned().collect();
        let can_pass = |predicate: &Expr| {
            predicate.columns().all(|id| definitions.contains_key(&id)) && can_inline(predicate, &definitions)
        };
        self.restated(&take_where(predicates, &can_pass), &definitions)
    }

    fn restated(&self, predicates: &[Expr], definitions: &Substitution) -> Vec<Expr> {
        predicates.iter().map(|predicate| simplified(substituted(predicate, definitions), self.constants)).collect()
    }

    fn push_into_union(&mut self, plan: Plan, predicates: &[Expr]) -> Plan {
        let ids = Vec::from_iter(plan.columns().iter().map(|column| column.id));
        plan.map_inputs(&mut |branch| {
            let renamed = ids.iter().copied().zip(branch.columns().iter().map(Column::to_expr)).collect();
            let predicates = self.restated(predicates, &renamed);
            self.push(branch, predicates)
        })
    }

    fn push_into_join(&mut self, mut plan: Plan, mut above: Vec<Expr>) -> Plan {
        let (left, right) = (plan.inputs[0].column_set(), plan.inputs[1].column_set());
        let columns = plan.columns();
        let Node::Join(join) = &mut plan.node else { unreachable!("only joins are passed") };
        let rejects = |side: &ColumnSet| above.iter().any(|predicate| rejects_nulls(predicate, side));
        match join.kind {
            JoinKind::Left if rejects(&right) => join.kind = JoinKind::Inner,
            JoinKind::Full if rejects(&left) => {
                join.kind = if rejects(&right) { JoinKind::Inner } else { JoinKind::Left };
            }
            JoinKind::Full if rejects(&right) => {
                join.kind = JoinKind::Right;
                return self.push(swap_sides(plan), above);
            }
            JoinKind::Mark(mark) => {
                if let Some(found) = above.iter().find_map(|predicate| required_value(predicate, mark)) {
                    join.kind = if found { JoinKind::Semi } else { JoinKind::Anti };
                    return self
                        .push(plan.giving(&columns, &Substitution::from([(mark, Expr::boolean(found))])), above);
                }
            }
            _ => {}
        }

        let kind = join.kind;
        let mut on = conditions(std::mem::take(&mut join.residual));
        let pinned = take_pinned(&mut on, &(&left | &right));
        let (to_left, to_right) = distribute(kind, &mut above, &mut on, &left, &right);
        let (left, right) = plan.into_sides();
        on.extend(pinned);
        Plan::join(kind, self.push(left, to_left), self.push(right, to_right), on).filtered(above)
    }
}

/// Takes the predicates that must stay where they are written: the volatile, and those that read an outer query.
fn take_pinned(predicates: &mut Vec<Expr>, available: &ColumnSet) -> Vec<Expr> {
    take_where(predicates, &|predicate| predicate.is_volatile() || !reads_only(predicate, available))
}

/// The value that `mark` must have, if the predicate is just that.
fn required_value(predicate: &Expr, mark: ColumnId) -> Option<bool> {
    match predicate.operator {
        Operator::Column(id) if id == mark => Some(true),
        Operator::Not if predicate.arguments[0].as_column() == Some(mark) => Some(false),
        _ => None,
    }
}

/// Takes from the predicates above a join, and from its own, what each input can test, and adds what they imply.
fn distribute(
    kind: JoinKind,
    above: &mut Vec<Expr>,
    on: &mut Vec<Expr>,
    left: &ColumnSet,
    right: &ColumnSet,
) -> (Vec<Expr>, Vec<Expr>) {
    let only_left = |predicate: &Expr| reads_only(predicate, left);
    let only_right = |predicate: &Expr| !reads_any(predicate, left);
    match kind {
        JoinKind::Full => (Vec::new(), Vec::new()),
        JoinKind::Inner | JoinKind::Semi => {
            *on = conditions([std::mem::take(on), std::mem::take(above)].concat());
            let (for_left, for_right) = (implied(on, on, left), implied(on, on, right));
            ([take_where(on, &only_left), for_left].concat(), [take_where(on, &only_right), for_right].concat())
        }
        _ => {
            let mut to_left = take_where(above, &only_left);
            to_left.extend(implied(above, &[], left));
            let for_right = implied(&[&to_left[..], on].concat(), on, right);
            (to_left, [take_where(on, &only_right), for_right].concat())
        }
    }
}
