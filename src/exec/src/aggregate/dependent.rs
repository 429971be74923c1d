//! Finds the keys of a GROUP BY that another key determines in this snapshot, as a customer's id does the name and the
//! address. They need not be hashed or compared: each group keeps the first value that it meets.

use std::collections::HashSet;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_plan::logical::{JoinKind, Node, Plan};
use basalt_storage::{Catalog, ROW_ID};

/// For each key, whether the others that are not marked decide its value in the rows of `input`.
pub(super) fn dependent_keys(keys: &[(ColumnId, Expr)], input: &Plan, catalog: &Catalog) -> Vec<bool> {
    let mut dependent = vec![false; keys.len()];
    if keys.len() < 2 {
        return dependent;
    }
    let mut rules = Vec::new();
    collect_rules(input, catalog, &mut rules);
    // An integer is the cheapest key to group by.
    for (index, (_, key)) in keys.iter().enumerate().filter(|(_, (_, key))| key.data_type.is_integer()) {
        let Some(column) = key.as_column().filter(|_| !dependent[index]) else { continue };
        let decided = decided_by(column, &rules);
        for (other, (_, key)) in keys.iter().enumerate().filter(|(other, _)| *other != index) {
            dependent[other] |= key.as_column().is_some_and(|id| decided.contains(&id));
        }
    }
    dependent
}

/// Rows that agree on the one column agree on the others. An outer join keeps that true, as it makes all of them NULL.
type Rule = (ColumnId, Vec<ColumnId>);

fn collect_rules(plan: &Plan, catalog: &Catalog, rules: &mut Vec<Rule>) {
    let mut equal = |one: Option<ColumnId>, other: Option<ColumnId>| {
        rules.extend(one.zip(other).into_iter().flat_map(|(one, other)| [(one, vec![other]), (other, vec![one])]));
    };
    match &plan.node {
        Node::Scan(scan) => {
            let Some(store) = catalog.table_by_id(scan.table).and_then(|table| table.packs()) else { return };
            let unique = scan
                .columns
                .iter()
                .filter(|(_, position)| *position == ROW_ID || store.statistics(*position).known_unique);
            let all = || scan.columns.iter().map(|(column, _)| column.id).collect();
            rules.extend(
                unique.filter(|(column, _)| column.data_type.is_integer()).map(|(column, _)| (column.id, all())),
            );
        }
        Node::Project(outputs) | Node::Aggregate { keys: outputs, .. } => {
            outputs.iter().for_each(|(id, expr)| equal(Some(*id), expr.as_column()));
        }
        Node::Join(join) if join.kind == JoinKind::Inner => {
            let keys = join.keys.iter().filter(|key| key.left.data_type.is_integer() && !key.nulls_match);
            keys.for_each(|key| equal(key.left.as_column(), key.right.as_column()));
        }
        Node::Join(_) | Node::Filter(_) | Node::Sort(_) | Node::Limit(_) => {}
        _ => return,
    }
    plan.inputs.iter().for_each(|input| collect_rules(input, catalog, rules));
}

fn decided_by(column: ColumnId, rules: &[Rule]) -> HashSet<ColumnId> {
    let (mut decided, mut pending) = (HashSet::from([column]), vec![column]);
    while let Some(next) = pending.pop() {
        let followers = rules.iter().filter(|(from, _)| *from == next).flat_map(|(_, followers)| followers);
        pending.extend(followers.filter(|&&follower| decided.insert(follower)));
    }
    decided
}
