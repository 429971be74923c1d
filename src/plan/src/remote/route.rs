//! Decides which parts of a plan go to a cluster: the largest that can be translated.

use std::collections::HashSet;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::StatementContext;
use basalt_types::{Result, Value, bail};

use super::RemoteQuery;
use super::operator::Translator;
use super::select::Select;
use super::sql::LONGEST_STATEMENT;
use crate::logical::{JoinKind, Node, Plan};

/// The plan for one run, with a [`RemoteQuery`] in place of every remote table.
pub fn route(mut plan: Plan, statement: &Arc<StatementContext>) -> Result<Plan> {
    let whole = Translator { statement, aliases: Default::default() }.place(&mut plan);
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

/// The local subqueries whose value a cluster's rows are combined with, as in `ts > (SELECT max(ts) FROM local)`.
/// Where the run puts [`Node::Values`] in their place, the cluster can do that.
pub fn local_values<'a>(plan: &'a mut Plan, found: &mut Vec<&'a mut Plan>) {
    let is_local = |plan: &Plan| !matches!(plan.node, Node::RemoteScan(_) | Node::SharedScan { .. });
    let mut takes_value = matches!(&plan.node, Node::Join(join) if join.keys.is_empty())
        && plan.inputs.iter().any(|input| input.remote_tables().next().is_some());
    for input in plan.inputs.iter_mut().rev() {
        if takes_value && input.rows() < 2.0 && input.walk().all(is_local) {
            takes_value = false;
            found.push(input);
        } else {
            local_values(input, found);
        }
    }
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

    fn combine(&mut self, plan: &mut Plan, inputs: Vec<Option<Select>>) -> Option<Select> {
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
            if let Some(select) = self.operator(plan, all).filter(|select| select.size() < LONGEST_STATEMENT * 3 / 4) {
                return Some(select);
            }
        }
        plan.inputs.iter_mut().zip(inputs).for_each(|(input, select)| send(input, select));
        if let Some(swapped) = self.sent_below_projection(plan) {
            *plan = swapped;
        }
        None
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
