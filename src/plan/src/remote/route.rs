//! Decides which parts of a plan go to a cluster: the largest that can be translated.

use std::collections::HashSet;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::StatementContext;
use basalt_types::{Result, Value, bail};

use super::RemoteQuery;
use super::operator::Translator;
use super::select::{Aliases, Select};
use super::sql::{KeyFilter, LONGEST_STATEMENT, Sql};
use crate::logical::{Join, JoinFilterId, JoinKind, Node, Plan};

/// Each takes a few of the 150 stages that Trino allows a query.
const MOST_TABLES: usize = 40;

/// The plan for one run, with a [`RemoteQuery`] in place of every remote table.
pub fn route(mut plan: Plan, statement: &Arc<StatementContext>) -> Result<Plan> {
    let keys = plan.walk().flat_map(|plan| if let Node::Join(join) = &plan.node { &join.keys[..] } else { &[] });
    let last_filter = keys.filter_map(|key| key.filter).map(|id| id.0).max().unwrap_or(0);
    let whole = Translator { statement, aliases: Aliases::beside(&plan), last_filter }.place(&mut plan);
    send(&mut plan, whole);
    if plan.remote_tables().next().is_some() {
        bail!(
            LimitExceeded,
            "A remote table's columns make a statement that is too long for the cluster. Select fewer"
        );
    }
    let mut read = HashSet::from_iter(plan.columns().iter().map(|column| column.id));
    drop_unread_columns(&mut plan, &mut read);
    Ok(plan)
}

/// The local subqueries whose value a cluster's rows are tested against or summed with, as in
/// `ts > (SELECT max(ts) FROM local)`. Where the run puts [`Node::Values`] in their place, the cluster can do that.
/// A value that is only selected is none of the cluster's business.
pub fn local_values(plan: &mut Plan) -> Vec<&mut Plan> {
    fn find<'a>(plan: &'a mut Plan, used: &HashSet<ColumnId>, found: &mut Vec<&'a mut Plan>) {
        let is_local = |plan: &Plan| !matches!(plan.node, Node::RemoteScan(_) | Node::SharedScan { .. });
        let takes_value =
            matches!(&plan.node, Node::Join(join) if join.keys.is_empty()) && plan.remote_tables().next().is_some();
        for input in &mut plan.inputs {
            let is_used = || input.columns().iter().all(|column| used.contains(&column.id));
            if takes_value && input.rows() < 2.0 && input.walk().all(is_local) && is_used() {
                found.push(input);
            } else {
                find(input, used, found);
            }
        }
    }
    let users =
        plan.walk().filter(|plan| matches!(plan.node, Node::Filter(_) | Node::Join(_) | Node::Aggregate { .. }));
    let users = users.filter(|plan| plan.remote_tables().next().is_some());
    let (used, mut found) = (users.flat_map(|plan| plan.node.exprs()).flat_map(Expr::columns).collect(), Vec::new());
    find(plan, &used, &mut found);
    found
}

impl Translator<'_> {
    /// The whole plan as a query, if it can be one. Otherwise its largest such parts have been replaced.
    fn place(&mut self, plan: &mut Plan) -> Option<Select> {
        // A parameter can rule a cluster's table out, which is then not reached at all.
        let never_holds =
            |test: &Expr| self.scope(&[]).constant(test).is_some_and(|value| value != Value::Boolean(true));
        if matches!(&plan.node, Node::Filter(conditions) if conditions.iter().any(never_holds)) {
            *plan = Plan::no_rows(plan.columns());
        }
        let inputs = Vec::from_iter(plan.inputs.iter_mut().map(|input| self.place(input)));
        self.combine(plan, inputs)
    }

    fn combine(&mut self, plan: &mut Plan, mut inputs: Vec<Option<Select>>) -> Option<Select> {
        if let Some(all) = Option::<Vec<_>>::from_iter(inputs.iter().cloned()) {
            let local = self.take_local_conditions(plan, &all);
            if !local.is_empty() {
                // Of what all the conditions drop, each half is taken to drop the same share.
                let rows = plan.estimated_rows;
                plan.estimated_rows = Some((plan.rows() * plan.inputs[0].rows()).sqrt());
                let rest = self.combine(plan, inputs);
                send(plan, rest);
                *plan = Plan { estimated_rows: rows, ..plan.take().then(Node::Filter(local)) };
                return None;
            }
            let fits = |select: &Select| {
                select.size() < LONGEST_STATEMENT * 3 / 4 && plan.remote_tables().count() <= MOST_TABLES
            };
            if let Some(select) = self.operator(plan, all).filter(fits) {
                return Some(select);
            }
        }
        if let (Node::Join(join), [Some(left), _]) = (&mut plan.node, &mut inputs[..]) {
            self.offer_other_keys(join, left);
        }
        plan.inputs.iter_mut().zip(inputs).for_each(|(input, select)| send(input, select));
        if let Some(swapped) = self.sent_below_projection(plan) {
            *plan = swapped;
        }
        None
    }

    /// The keys that the optimizer could not take to a table, such as computed ones, filter the whole query.
    fn offer_other_keys(&mut self, join: &mut Join, left: &mut Select) {
        let is_filtered = join.kind.ignores_unmatched_left() && left.cluster.is_some();
        for key in join.keys.iter_mut().filter(|key| is_filtered && key.filter.is_none()) {
            *left = left.clone().plain(&mut self.aliases);
            let Some(column) = self.scope(&left.columns).operand(&key.left) else { continue };
            self.last_filter += 1;
            let (id, data_type) = (JoinFilterId(self.last_filter), key.left.data_type.clone());
            left.filters.push(Sql::keys(KeyFilter { id, column, data_type, keeps_nulls: key.nulls_match }));
            key.filter = Some(id);
        }
    }

    /// A sort or a limit goes to the cluster even if some of the values that it carries along are computed here.
    fn sent_below_projection(&mut self, plan: &Plan) -> Option<Plan> {
        let (Node::Sort(_) | Node::Limit(_), [projection]) = (&plan.node, &plan.inputs[..]) else { return None };
        let (Node::Project(outputs), [remote]) = (&projection.node, &projection.inputs[..]) else { return None };
        let Node::RemoteQuery(query) = &remote.node else { return None };
        let mut moved = Plan { node: plan.node.clone(), inputs: vec![remote.clone()], ..*plan };
        moved.node.substitute(&outputs.iter().cloned().collect());
        let select = self.operator(&moved, vec![Select::clone(&query.select)])?;
        send(&mut moved, Some(select));
        Some(Plan { node: projection.node.clone(), inputs: vec![moved], ..*plan })
    }

    /// The conditions that the cluster cannot test, where the operator can go there without them.
    fn take_local_conditions(&self, plan: &mut Plan, inputs: &[Select]) -> Vec<Expr> {
        let columns = Vec::from_iter(inputs.iter().flat_map(|input| input.columns.clone()));
        let is_local = |condition: &Expr| self.scope(&columns).expr(condition).is_none();
        let conditions = match &mut plan.node {
            Node::Filter(conditions) if !conditions.iter().all(is_local) => conditions,
            Node::Join(join) if join.kind == JoinKind::Inner && !join.keys.is_empty() => &mut join.residual,
            _ => return Vec::new(),
        };
        conditions.extract_if(.., |condition| is_local(condition)).collect()
    }
}

fn send(plan: &mut Plan, select: Option<Select>) {
    if let Some(select) = select
        && let Some(cluster) = select.cluster.clone()
    {
        plan.node = Node::RemoteQuery(RemoteQuery { cluster, columns: plan.columns(), select: Arc::new(select) });
        plan.inputs.clear();
    }
}

/// A column that only the cluster's own conditions read does not come back.
fn drop_unread_columns(plan: &mut Plan, read: &mut HashSet<ColumnId>) {
    read.extend(plan.node.exprs().into_iter().flat_map(Expr::columns));
    match &mut plan.node {
        Node::RemoteQuery(query) => query.columns.retain(|column| read.contains(&column.id)),
        Node::UnionAll(_) | Node::Share(_) | Node::Recursive { .. } => {
            read.extend(plan.inputs.iter().flat_map(Plan::columns).map(|column| column.id));
        }
        _ => {}
    }
    plan.inputs.iter_mut().for_each(|input| drop_unread_columns(input, read));
}
