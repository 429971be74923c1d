//! GROUPING SETS as a union of ordinary aggregates, which all read one shared result. That result is the input grouped
//! by all keys at once, if the calls can be added up from there, and otherwise the input itself.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::DataType;

use super::exprs::{ColumnSet, Substitution, bigint, null};
use super::share;
use crate::logical::{AggregateCall, Column, Ids, Node, Plan};

pub struct GroupingSets {
    pub keys: Vec<(ColumnId, Expr)>,
    pub aggregates: Vec<(ColumnId, AggregateCall)>,
    /// Each lists positions among the keys.
    pub sets: Vec<Vec<usize>>,
    /// The calls of `GROUPING()`, each with the positions of its arguments.
    pub groupings: Vec<(ColumnId, Vec<usize>)>,
}

impl GroupingSets {
    /// Gives the keys, the aggregates and the groupings.
    pub fn over(mut self, input: Plan, ids: &mut Ids) -> Plan {
        let all = Node::Aggregate { keys: self.keys.clone(), aggregates: self.aggregates.clone() };
        let mut columns = Plan::new(all, Vec::new()).columns();
        columns.extend(self.groupings.iter().map(|(id, _)| Column { id: *id, data_type: DataType::BigInt }));
        let mut results = Substitution::new();
        let source = self.source(input, ids, &mut results);
        // What reads an outer query cannot be shared, and is copied instead.
        let defined = ColumnSet::from_iter(source.walk().flat_map(Plan::columns).map(|column| column.id));
        let shared =
            (self.sets.len() > 1 && source.columns_read().all(|id| defined.contains(&id))).then(|| ids.shared());
        let read = shared.map_or_else(|| source.clone(), |id| share::scan(id, source.columns()));

        let branches = self.sets.iter().map(|set| {
            let (mut keys, mut results) = (Vec::new(), results.clone());
            for (position, column) in columns[..self.keys.len()].iter().enumerate() {
                match set.contains(&position) {
                    true => keys.push((column.id, column.to_expr())),
                    false => _ = results.insert(column.id, null(&column.data_type)),
                }
            }
            for (id, arguments) in &self.groupings {
                let bits = arguments.iter().fold(0, |bits, key| bits << 1 | i64::from(!set.contains(key)));
                results.insert(*id, bigint(bits));
            }
            let grouped = read.clone().then(Node::Aggregate { keys, aggregates: self.aggregates.clone() });
            let define = |column: &Column| results.get(&column.id).cloned().unwrap_or_else(|| column.to_expr());
            let outputs = columns.iter().map(|column| (ids.copy_of(column).id, define(column))).collect();
            share::copy(&grouped.then(Node::Project(outputs)), ids).0
        });
        let union = Plan::new(Node::UnionAll(columns.clone()), branches.collect());
        match shared {
            Some(id) => Plan::new(Node::Share(id), vec![share::copy(&source, ids).0, union]),
            None => union,
        }
    }

    /// What each set aggregates: the keys under their own ids, and what `self.aggregates` read from now on.
    fn source(&mut self, input: Plan, ids: &mut Ids, results: &mut Substitution) -> Plan {
        if !self.aggregates.iter().all(|(_, call)| call.has_parts()) {
            let passed = input.columns().into_iter().map(|column| (column.id, column.to_expr()));
            return input.then(Node::Project(passed.chain(self.keys.iter().cloned()).collect()));
        }
        let mut partials = Vec::new();
        for (id, call) in std::mem::take(&mut self.aggregates) {
            let result = call.by_parts(&mut |function, again| {
                let partial = ids.aggregate(&mut partials, function, call.arguments.first().cloned());
                ids.aggregate(&mut self.aggregates, again, Some(partial))
            });
            results.insert(id, result);
        }
        input.then(Node::Aggregate { keys: self.keys.clone(), aggregates: partials })
    }
}
