//! Replaces each subquery that reads the outer row by an ordinary join.
//!
//! The predicates that read outer columns are lifted through the subquery until they are conditions of the join. An
//! aggregate lets `inner = outer` pass by grouping on `inner`, and a limit by applying to each value of it:
//!
//! ```text
//! (SELECT min(cost) FROM offer WHERE offer.part = part.id)
//!   becomes   part LEFT JOIN (SELECT part, min(cost) FROM offer GROUP BY part) o ON o.part = part.id
//! ```
//!
//! Where an operator needs an outer value that no equality supplies, its input is joined with the *domain*: the
//! distinct values that the outer side has (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015). From there on the
//! only predicates to lift are equalities with the domain's columns, which pass any operator. Outer joins are done
//! first, so an outer side never reads anything itself, and can be computed once for both of its uses.

use basalt_compute::expr::Expr;
use basalt_types::{Result, bail};

use super::Context;
use super::exprs::{
    ColumnSet, Equality, Substitution, bigint, coalesce, equal_means_same, equate, reads_any, reads_only, substitute,
    substituted, take_where,
};
use super::share::{self, Definitions};
use crate::logical::{Column, DependentJoin, Ids, JoinKind, Node, Plan, SharedId};

pub fn decorrelate(plan: Plan, context: &mut Context) -> Result<Plan> {
    if !plan.walk().any(|plan| matches!(plan.node, Node::DependentJoin(_))) {
        return Ok(plan);
    }
    let mut given = Vec::new();
    let body = share::take_definitions(plan.rewrite(&mut as_plain_join), &mut given);
    let mut definitions = Vec::new();
    for (id, definition) in given {
        let definition = resolve(definition, context.ids, &mut definitions)?;
        definitions.push((id, definition));
    }
    let body = resolve(body, context.ids, &mut definitions)?;
    Ok(share::with_definitions(body, definitions))
}

/// Within this pass, the right input of any join may read the left one.
fn as_plain_join(plan: Plan) -> Plan {
    let (kind, conditions) = match &plan.node {
        Node::DependentJoin(DependentJoin::Scalar) => (JoinKind::Single, Vec::new()),
        Node::DependentJoin(DependentJoin::Exists(mark)) => (JoinKind::Mark(*mark), Vec::new()),
        Node::DependentJoin(DependentJoin::Lateral { outer, condition }) => {
            (if *outer { JoinKind::Left } else { JoinKind::Inner }, condition.clone())
        }
        _ => return plan,
    };
    let (left, right) = plan.into_sides();
    Plan::join(kind, left, right, conditions)
}

/// Removes all correlation within a plan that reads nothing from outside.
fn resolve(mut plan: Plan, ids: &mut Ids, definitions: &mut Definitions) -> Result<Plan> {
    let Node::Join(join) = &mut plan.node else {
        for input in &mut plan.inputs {
            *input = resolve(input.take(), ids, definitions)?;
        }
        return Ok(plan);
    };
    let (mut kind, mut conditions) = (join.kind, std::mem::take(&mut join.residual));
    let columns = plan.columns();
    let (left, mut right) = plan.into_sides();
    let mut left = resolve(left, ids, definitions)?;
    let mut outer = Outer { ids, columns: left.columns(), set: left.column_set(), shared: None };

    // What is computed from a subquery's only row is computed after the join, where a missing group is filled in.
    let mut above = Vec::new();
    if right.is_one_row()
        && conditions.is_empty()
        && matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Single)
    {
        kind = JoinKind::Inner;
        while let Node::Project(outputs) = &right.node {
            above.push((right.columns(), Substitution::from_iter(outputs.iter().cloned())));
            right = right.into_input();
        }
    }
    let lifted = if kind == JoinKind::Inner && conditions.is_empty() && is_total(&right) && outer.is_read_by(&right) {
        kind = JoinKind::Left;
        above.push((right.columns(), zero_counts(&mut right, outer.ids)));
        outer.lift_aggregate(right)?
    } else {
        outer.lift(right)?
    };
    conditions.extend(lifted.predicates);

    if let Some(id) = outer.shared {
        definitions.push((id, std::mem::replace(&mut left, share::scan(id, outer.columns.clone()))));
    }
    let passed_on = outer.columns;
    let right = resolve(lifted.plan, ids, definitions)?;
    if kind == JoinKind::Single && right.matches_at_most_once(&conditions) {
        kind = JoinKind::Left;
    }
    let joined = above.into_iter().rfold(Plan::join(kind, left, right, conditions), |plan, (outputs, definitions)| {
        let own = outputs.into_iter().filter(|column| !passed_on.contains(column));
        plan.giving(&Vec::from_iter(passed_on.iter().cloned().chain(own)), &definitions)
    });
    Ok(joined.exactly(&columns))
}

/// An aggregate without keys, which gives a row even for no input.
fn is_total(plan: &Plan) -> bool {
    matches!(&plan.node, Node::Aggregate { keys, .. } if keys.is_empty())
}

/// Renames an aggregate's counts, and defines the old names as zero where an outer join finds no group.
fn zero_counts(plan: &mut Plan, ids: &mut Ids) -> Substitution {
    let Node::Aggregate { aggregates, .. } = &mut plan.node else { return Substitution::new() };
    let counts = aggregates.iter_mut().filter(|(_, call)| call.function.counts());
    let renamed = counts.map(|(id, call)| {
        let count = ids.copy_of(&Column { id: *id, data_type: call.data_type.clone() });
        (std::mem::replace(id, count.id), coalesce(count.to_expr(), bigint(0).cast(&count.data_type)))
    });
    renamed.collect()
}

/// For one outer row, the subquery's rows are those of `plan` that pass `predicates`. Only the predicates read the
/// outer row. The plan may have more columns than the subquery.
struct Lifted {
    plan: Plan,
    predicates: Vec<Expr>,
}

/// The left input of the join that is being resolved.
struct Outer<'a> {
    ids: &'a mut Ids,
    columns: Vec<Column>,
    set: ColumnSet,
    /// Set once a domain reads it.
    shared: Option<SharedId>,
}

impl Outer<'_> {
    fn is_read_by(&self, plan: &Plan) -> bool {
        plan.columns_read().any(|id| self.set.contains(&id))
    }

    fn read_by<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> ColumnSet {
        exprs.into_iter().flat_map(Expr::columns).filter(|id| self.set.contains(id)).collect()
    }

    fn read_within(&self, plan: &Plan) -> ColumnSet {
        plan.columns_read().filter(|id| self.set.contains(id)).collect()
    }

    fn lift(&mut self, mut plan: Plan) -> Result<Lifted> {
        if !self.is_read_by(&plan) {
            return Ok(Lifted { plan, predicates: Vec::new() });
        }
        match &mut plan.node {
            Node::Filter(predicates) => {
                let predicates = std::mem::take(predicates);
                let input = self.lift(plan.into_input())?;
                Ok(self.filter(input, predicates))
            }
            Node::Project(_) | Node::Unnest(_) => self.lift_projection(plan),
            Node::Sort(_) => self.lift(plan.into_input()),
            Node::Limit(_) | Node::GroupLimit { .. } => self.lift_limit(plan),
            Node::Aggregate { keys, .. } if keys.is_empty() => self.lift_total(plan),
            Node::Aggregate { .. } => self.lift_aggregate(plan),
            Node::Join(join) => {
                let (kind, conditions) = (join.kind, std::mem::take(&mut join.residual));
                self.lift_join(kind, plan.into_sides(), conditions)
            }
            Node::Window(_) => {
                let input = self.lift_in_groups(&mut plan.node, plan.inputs[0].take())?;
                if let Node::Window(window) = &mut plan.node {
                    window.partition.extend(self.inner_sides(&input.predicates));
                }
                Ok(Lifted { plan: input.plan.then(plan.node), predicates: input.predicates })
            }
            Node::UnionAll(_) => self.lift_union(plan),
            Node::Values { columns, rows } => {
                let branches = rows.drain(..).map(|row| {
                    let outputs = row.into_iter().map(|expr| (self.ids.holding(&expr).id, expr));
                    Plan::unit().then(Node::Project(outputs.collect()))
                });
                let union = Plan::new(Node::UnionAll(columns.clone()), branches.collect());
                self.lift_union(union)
            }
            Node::Fill(_) | Node::AsOfJoin(_) => {
                bail!(
                    Unsupported,
                    "FILL or an ASOF JOIN in a subquery that reads an outer query's columns is not supported"
                )
            }
            _ => bail!(Unsupported, "a table function whose arguments read an outer query's columns is not supported"),
        }
    }

    /// Adds predicates. Two inner values that equal the same outer one are compared here, where that can be a key.
    fn filter(&self, input: Lifted, predicates: Vec<Expr>) -> Lifted {
        let (mut lifted, mut local) = (input.predicates, Vec::new());
        for predicate in predicates {
            let twin = Equality::across(&predicate, &self.set).and_then(|new| {
                let mut known = lifted.iter().filter_map(|known| Equality::across(known, &self.set));
                let known = known.find(|known| known.right == new.right)?;
                Some(equate(known.left.clone(), new.left.clone(), new.nulls_match))
            });
            match twin {
                Some(twin) => local.push(twin),
                None if reads_any(&predicate, &self.set) => lifted.push(predicate),
                None => local.push(predicate),
            }
        }
        Lifted { plan: input.plan.filtered(local), predicates: lifted }
    }

    /// The distinct values of some outer columns, and the column that stands for each.
    fn domain(&mut self, wanted: &ColumnSet) -> (Plan, Substitution) {
        let id = *self.shared.get_or_insert_with(|| self.ids.shared());
        let (mut columns, mut keys, mut values) = (Vec::new(), Vec::new(), Substitution::new());
        for (position, column) in self.columns.iter().enumerate().filter(|(_, column)| wanted.contains(&column.id)) {
            let (read, key) = (self.ids.copy_of(column), self.ids.copy_of(column));
            keys.push((key.id, read.to_expr()));
            values.insert(column.id, key.to_expr());
            columns.push((read, position));
        }
        let scan = Plan::new(Node::SharedScan { id, columns }, Vec::new());
        (scan.then(Node::Aggregate { keys, aggregates: Vec::new() }), values)
    }

    /// The predicates that tie outer columns to the values that stand for them.
    fn ties(&self, values: &Substitution) -> Vec<Expr> {
        let tie = |column: &Column| Some(equate(values.get(&column.id)?.clone(), column.to_expr(), true));
        self.columns.iter().filter_map(tie).collect()
    }

    /// Finds an inner value for each of the `wanted` outer columns: from equalities if it can, else from the domain.
    fn supply(&mut self, input: Lifted, wanted: &ColumnSet) -> (Lifted, Substitution) {
        let equalities = input.predicates.iter().filter_map(|predicate| Equality::across(predicate, &self.set));
        let values: Substitution = equalities
            .filter(|pair| pair.left.data_type == pair.right.data_type && equal_means_same(&pair.left.data_type))
            .filter_map(|pair| Some((pair.right.as_column()?, pair.left.clone())))
            .collect();
        if wanted.iter().all(|id| values.contains_key(id)) {
            return (input, values);
        }
        let (domain, values) = self.domain(&(wanted | &self.read_by(&input.predicates)));
        let conditions = input.predicates.iter().map(|predicate| substituted(predicate, &values)).collect();
        let plan = Plan::join(JoinKind::Inner, input.plan, domain, conditions);
        (Lifted { plan, predicates: self.ties(&values) }, values)
    }

    /// The plan's rows for all outer rows at once, with the outer row's values of `wanted` beside each.
    fn for_all_rows(&mut self, plan: Plan, wanted: &ColumnSet) -> Result<(Plan, Substitution)> {
        let lifted = self.lift(plan)?;
        let (Lifted { plan, predicates }, values) = self.supply(lifted, wanted);
        Ok((plan.filtered(predicates.iter().map(|predicate| substituted(predicate, &values)).collect()), values))
    }

    /// Lifts the input of `node`, an operator that works on sets of rows. What is left to lift is equalities, which
    /// say how to split the rows into sets, and predicates on the outer row alone.
    fn lift_in_groups(&mut self, node: &mut Node, input: Plan) -> Result<Lifted> {
        let input = self.lift(input)?;
        let set = self.set.clone();
        let is_stuck = |predicate: &Expr| Equality::across(predicate, &set).is_none() && !reads_only(predicate, &set);
        let stuck = input.predicates.iter().filter(|predicate| is_stuck(predicate));
        let wanted = self.read_by(stuck.chain(node.exprs()));
        let (Lifted { plan, mut predicates }, values) = self.supply(input, &wanted);
        let mut stuck = take_where(&mut predicates, &is_stuck);
        stuck.iter_mut().for_each(|predicate| substitute(predicate, &values));
        node.substitute(&values);
        Ok(Lifted { plan: plan.filtered(stuck), predicates })
    }

    /// The inner values that these predicates equate with outer ones.
    fn inner_sides(&self, predicates: &[Expr]) -> Vec<Expr> {
        let equalities = predicates.iter().filter_map(|predicate| Equality::across(predicate, &self.set));
        equalities.map(|equality| equality.left.clone()).collect()
    }

    fn lift_projection(&mut self, mut plan: Plan) -> Result<Lifted> {
        let input = self.lift(plan.inputs[0].take())?;
        let (input, values) = self.supply(input, &self.read_by(plan.node.exprs()));
        plan.node.substitute(&values);
        let mut missing: ColumnSet = input.predicates.iter().flat_map(Expr::columns).collect();
        if let Node::Project(outputs) = &mut plan.node {
            outputs.iter().for_each(|(id, _)| _ = missing.remove(id));
            let passed_on = input.plan.columns().into_iter().filter(|column| missing.contains(&column.id));
            outputs.extend(passed_on.map(|column| (column.id, column.to_expr())));
        }
        Ok(Lifted { plan: input.plan.then(plan.node), predicates: input.predicates })
    }

    /// Gives no row for an outer row without input rows, even if the aggregate had no keys.
    fn lift_aggregate(&mut self, mut plan: Plan) -> Result<Lifted> {
        let mut input = self.lift_in_groups(&mut plan.node, plan.inputs[0].take())?;
        let Node::Aggregate { keys, .. } = &mut plan.node else { unreachable!("only aggregates are passed") };
        for predicate in &mut input.predicates {
            if let Some(equality) = Equality::across(predicate, &self.set) {
                let known = keys.iter().find(|(_, key)| key == equality.left).map(|(id, _)| *id);
                let id = known.unwrap_or_else(|| self.ids.holding(equality.left).id);
                keys.extend(known.is_none().then(|| (id, equality.left.clone())));
                let key = Expr::column(id, equality.left.data_type.clone());
                *predicate = equate(key, equality.right.clone(), equality.nulls_match);
            }
        }
        Ok(Lifted { plan: input.plan.then(plan.node), predicates: input.predicates })
    }

    fn lift_total(&mut self, mut plan: Plan) -> Result<Lifted> {
        let mut columns = plan.columns();
        let (domain, values) = self.domain(&self.read_within(&plan));
        let counts = zero_counts(&mut plan, self.ids);
        let groups = self.lift_aggregate(plan)?;
        columns.extend(domain.columns());
        let conditions = groups.predicates.iter().map(|predicate| substituted(predicate, &values)).collect();
        let plan = Plan::join(JoinKind::Left, domain, groups.plan, conditions).giving(&columns, &counts);
        Ok(Lifted { plan, predicates: self.ties(&values) })
    }

    fn lift_limit(&mut self, mut plan: Plan) -> Result<Lifted> {
        let mut input = plan.inputs[0].take();
        let (groups, mut order, limit) = match plan.node {
            Node::Limit(limit) => (Vec::new(), Vec::new(), limit),
            Node::GroupLimit { groups, order, limit } => (groups, order, limit),
            _ => unreachable!("only limits are passed"),
        };
        if !self.read_by(limit.count.iter().chain(&limit.offset)).is_empty() {
            bail!(Unsupported, "a LIMIT or OFFSET that reads an outer query's columns is not supported");
        }
        if let Node::Sort(keys) = &mut input.node {
            order.append(keys);
            input = input.into_input();
        }
        let mut node = Node::GroupLimit { groups, order, limit };
        let input = self.lift_in_groups(&mut node, input)?;
        if let Node::GroupLimit { groups, .. } = &mut node {
            groups.extend(self.inner_sides(&input.predicates));
        }
        Ok(Lifted { plan: input.plan.then(node), predicates: input.predicates })
    }

    fn lift_join(&mut self, kind: JoinKind, (left, mut right): (Plan, Plan), mut on: Vec<Expr>) -> Result<Lifted> {
        if kind == JoinKind::Inner {
            let (left, right) = (self.lift(left)?, self.lift(right)?);
            let plan = Plan::join(kind, left.plan, right.plan, Vec::new());
            return Ok(self.filter(Lifted { plan, predicates: left.predicates }, [right.predicates, on].concat()));
        }
        let mut wanted = &self.read_within(&right) | &self.read_by(&on);
        if kind == JoinKind::Full {
            wanted.extend(self.read_within(&left));
            return self.lift_full_join(left, right, on, &wanted);
        }
        // The right input now reads the left one in place of the outer row; that is resolved in its turn.
        let left = self.lift(left)?;
        let (left, values) = self.supply(left, &wanted);
        right.visit_mut(&mut |plan| plan.node.substitute(&values));
        on.iter_mut().for_each(|condition| substitute(condition, &values));
        Ok(Lifted { plan: Plan::join(kind, left.plan, right, on), predicates: left.predicates })
    }

    fn lift_full_join(&mut self, left: Plan, right: Plan, mut on: Vec<Expr>, wanted: &ColumnSet) -> Result<Lifted> {
        let (left, left_values) = self.with_outer_values(left, wanted)?;
        let (right, right_values) = self.with_outer_values(right, wanted)?;
        on.iter_mut().for_each(|condition| substitute(condition, &left_values));
        let mut either = Substitution::new();
        for Column { id, .. } in self.columns.iter().filter(|column| wanted.contains(&column.id)) {
            on.push(equate(left_values[id].clone(), right_values[id].clone(), true));
            either.insert(*id, coalesce(left_values[id].clone(), right_values[id].clone()));
        }
        Ok(Lifted { plan: Plan::join(JoinKind::Full, left, right, on), predicates: self.ties(&either) })
    }

    /// The plan's rows for all outer rows at once: its own columns, then one for each of `wanted`.
    fn with_outer_values(&mut self, plan: Plan, wanted: &ColumnSet) -> Result<(Plan, Substitution)> {
        let mut outputs = Vec::from_iter(plan.columns().iter().map(|column| (column.id, column.to_expr())));
        let (plan, values) = self.for_all_rows(plan, wanted)?;
        let mut held = Substitution::new();
        for column in self.columns.iter().filter(|column| wanted.contains(&column.id)) {
            let copy = self.ids.copy_of(column);
            outputs.push((copy.id, values[&column.id].clone()));
            held.insert(column.id, copy.to_expr());
        }
        Ok((plan.then(Node::Project(outputs)), held))
    }

    fn lift_union(&mut self, plan: Plan) -> Result<Lifted> {
        let (wanted, mut columns) = (self.read_within(&plan), plan.columns());
        let mut branches = Vec::new();
        for branch in plan.inputs {
            branches.push(self.with_outer_values(branch, &wanted)?.0);
        }
        let mut values = Substitution::new();
        for column in self.columns.iter().filter(|column| wanted.contains(&column.id)) {
            let copy = self.ids.copy_of(column);
            values.insert(column.id, copy.to_expr());
            columns.push(copy);
        }
        Ok(Lifted { plan: Plan::new(Node::UnionAll(columns), branches), predicates: self.ties(&values) })
    }
}
