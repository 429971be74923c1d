//! Walks a plan from its leaves, running each operator that needs all of its input as soon as that input is ready.
//! So every operator above it is set up knowing the real rows and bounds, not estimates.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr, Filter};
use basalt_compute::join::KeySet;
use basalt_plan::logical::{Column, JoinFilterId, Node, Plan, SharedId};
use basalt_plan::route::Route;
use basalt_types::task::{Work, work};
use basalt_types::{DataType, Result, Vector, bail};

use crate::Environment;
use crate::flow::{Flow, ids_of, with_inputs_of};
use crate::profile::Meter;
use crate::rows::Rows;

pub(crate) struct Builder {
    pub environment: Environment,
    /// The keys of the joins whose left inputs are being built.
    pub join_filters: Vec<OfferedKeys>,
    /// The route of the next scan, which a limit above it has had chosen, and the rows that the limit needs.
    pub limited: Option<(Route, u64)>,
    pub shared: Vec<(SharedId, Arc<Rows>)>,
    /// How many rows the latest FILL makes.
    pub filled_rows: u64,
    /// Columns that the executor adds count down from the top, away from those of the plan.
    last_added: ColumnId,
}

pub(crate) struct OfferedKeys {
    pub id: JoinFilterId,
    pub keys: Arc<KeySet>,
    pub values: Vector,
}

impl Builder {
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            join_filters: Vec::new(),
            limited: None,
            shared: Vec::new(),
            filled_rows: 0,
            last_added: ColumnId(u32::MAX),
        }
    }

    pub fn meter(&self, plan: &Plan) -> Meter {
        Meter::new(&self.environment, plan)
    }

    /// The plan's rows, with exactly the `wanted` columns.
    pub fn flow<'a>(&'a mut self, plan: &'a Plan, wanted: &'a [ColumnId]) -> Work<'a, Flow> {
        work(async move {
            let mut flow = self.operator(plan, wanted).await?;
            flow.keep(wanted);
            self.meter(plan).count_rows(&mut flow);
            Ok(flow)
        })
    }

    async fn operator(&mut self, plan: &Plan, wanted: &[ColumnId]) -> Result<Flow> {
        let meter = self.meter(plan);
        match &plan.node {
            Node::Scan(scan) => work(self.scan(plan, scan, wanted, &meter)).await,
            Node::FileScan(scan) => Ok(self.scan_file(plan, scan, wanted, &[])),
            Node::RemoteQuery(query) => self.query_cluster(query, &meter),
            Node::RemoteScan(_) => {
                bail!(Unsupported, "a cluster's table cannot be read here. Copy its rows to a local one")
            }
            Node::Range { start, stop, step, inclusive, .. } => self.range(plan, [start, stop, step], *inclusive),
            Node::Values { columns, rows } => self.values(columns, rows, &meter).await,
            Node::Filter(predicates) => {
                let (input, columns) = (&plan.inputs[0], with_inputs_of(wanted, predicates));
                let mut flow = match &input.node {
                    Node::FileScan(scan) => {
                        let mut flow = self.scan_file(input, scan, &columns, predicates);
                        self.meter(input).count_rows(&mut flow);
                        flow
                    }
                    _ => self.flow(input, &columns).await?,
                };
                flow.then(Box::new(Filter::new(predicates, &flow.ids(), self.environment.statement.clone())), &meter);
                Ok(flow)
            }
            Node::Project(columns) => {
                let columns = Vec::from_iter(wanted.iter().map(|id| {
                    columns.iter().find(|(known, _)| known == id).expect("the plan gives every column read").clone()
                }));
                let inputs = with_inputs_of(&[], columns.iter().map(|(_, expr)| expr));
                let mut flow = self.flow(&plan.inputs[0], &inputs).await?;
                flow.project(&columns, &self.environment.statement, &meter);
                Ok(flow)
            }
            Node::Unnest(unnest) => work(self.unnest(plan, unnest, wanted)).await,
            Node::Join(join) => work(self.join(plan, join, wanted)).await,
            Node::AsOfJoin(join) => work(self.as_of_join(plan, join, wanted)).await,
            Node::Fill(fill) => work(self.fill(plan, fill, wanted)).await,
            Node::DependentJoin(_) => bail!(Internal, "a correlated subquery was left in the plan; this is a bug"),
            Node::Aggregate { keys, aggregates } => work(self.aggregate(plan, keys, aggregates)).await,
            Node::Sort(_) if self.is_in_order(plan) => self.flow(&plan.inputs[0], wanted).await,
            Node::Sort(keys) => work(self.sort(plan, keys, wanted, 0..u64::MAX)).await,
            Node::Limit(_) => {
                let rows = work(self.stream(plan, wanted)).await?.collect(&self.environment.task).await?;
                Ok(self.replay(Arc::new(rows), columns_of(plan, wanted), &Meter::default()))
            }
            Node::GroupLimit { groups, order, limit } => {
                work(self.group_limit(plan, groups, order, limit, wanted)).await
            }
            Node::Window(window) => work(self.windows(plan, window, wanted)).await,
            Node::Recursive { id, .. } => match self.shared.iter().rfind(|(known, _)| known == id) {
                Some((_, round)) => Ok(self.replay(round.clone(), plan.columns(), &meter)),
                None => work(self.recurse(plan, wanted, u64::MAX)).await,
            },
            Node::UnionAll(columns) => self.union_all(plan, columns, wanted).await,
            Node::Share(id) => {
                let flow = self.flow(&plan.inputs[0], &ids_of(&plan.inputs[0].columns())).await?;
                let rows = work(Rows::collect(&self.environment.task, flow, "keeping a WITH query's rows", &meter));
                self.shared.push((*id, Arc::new(rows.await?)));
                let flow = self.flow(&plan.inputs[1], wanted).await;
                self.shared.pop();
                flow
            }
            Node::SharedScan { id, columns } => {
                let (_, rows) = self.shared.iter().rfind(|(known, _)| known == id).expect("a Share is above");
                let positions = Vec::from_iter(columns.iter().map(|(_, position)| *position));
                let mut flow = self.replay(rows.clone(), plan.columns(), &meter);
                flow.then(crate::pipeline::map(move |batch| Ok(batch.project(positions.iter().copied()))), &meter);
                Ok(flow)
            }
        }
    }

    async fn union_all(&mut self, plan: &Plan, columns: &[Column], wanted: &[ColumnId]) -> Result<Flow> {
        let mut union = Flow { pipelines: Vec::new(), columns: columns_of(plan, wanted) };
        let positions = Vec::from_iter(wanted.iter().flat_map(|id| columns.iter().position(|column| column.id == *id)));
        for input in &plan.inputs {
            let own = input.columns();
            let flow = self.flow(input, &Vec::from_iter(positions.iter().map(|&position| own[position].id))).await?;
            union.pipelines.extend(flow.pipelines);
        }
        Ok(union)
    }

    /// The plan's rows with the `wanted` columns first, and where each of `exprs` is found among the columns.
    pub async fn flow_with(
        &mut self,
        plan: &Plan,
        wanted: &[ColumnId],
        exprs: &[&Expr],
        meter: &Meter,
    ) -> Result<(Flow, Vec<usize>)> {
        let mut flow = self.flow(plan, &with_inputs_of(wanted, exprs.iter().copied())).await?;
        let positions = self.compute(&mut flow, wanted.len(), exprs, meter);
        Ok((flow, positions))
    }

    /// Leaves the flow its first `kept` columns and those of `exprs`, and says where each of these is found.
    pub fn compute(&mut self, flow: &mut Flow, kept: usize, exprs: &[&Expr], meter: &Meter) -> Vec<usize> {
        let mut columns = Vec::from_iter(flow.columns[..kept].iter().map(|column| (column.id, column.to_expr())));
        let mut positions = Vec::new();
        for &expr in exprs {
            let known = columns.iter().position(|(_, known)| known == expr && !expr.is_volatile());
            positions.push(known.unwrap_or_else(|| {
                columns.push((self.new_column(expr.data_type.clone()).id, expr.clone()));
                columns.len() - 1
            }));
        }
        flow.project(&columns, &self.environment.statement, meter);
        positions
    }

    pub fn new_column(&mut self, data_type: DataType) -> Column {
        self.last_added.0 -= 1;
        Column { id: self.last_added, data_type }
    }
}

/// The `wanted` columns of a plan, in that order.
pub(crate) fn columns_of(plan: &Plan, wanted: &[ColumnId]) -> Vec<Column> {
    let columns = plan.columns();
    wanted.iter().flat_map(|id| columns.iter().find(|column| column.id == *id)).cloned().collect()
}
