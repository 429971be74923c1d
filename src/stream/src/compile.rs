//! From a plan to the stages of a dataflow.
//!
//! Changes have no order, so where the order of rows matters it travels with them: as further columns, by which they
//! would be sorted. A table's rows are in the order of their insertion ids, and a sort puts its keys before those.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Evaluator, Expr, Filter};
use basalt_compute::scalar::StatementContext;
use basalt_exec::{Environment, Router};
use basalt_plan::JoinSettings;
use basalt_plan::logical::{Column, Limit, Node, Plan, SharedId, SortKey};
use basalt_plan::route::{Offload, Routing};
use basalt_storage::{Catalog, ROW_ID};
use basalt_types::{DataType, Result, TaskContext, bail};

use crate::aggregate::{Aggregate, reads_order};
use crate::best::Holdings;
use crate::dataflow::Source;
use crate::encoded::OrderColumn;
use crate::feed::Growth;
use crate::fill::Fill;
use crate::stateless::Compute;
use crate::top::Top;
use crate::{Operator, Reports, Stage};

/// No plan has a column with this id.
const INSERTION_ID: ColumnId = ColumnId(u32::MAX / 2);

/// What the operators of one dataflow work with.
#[derive(Clone)]
pub struct Setup {
    pub statement: Arc<StatementContext>,
    pub context: TaskContext,
    pub join: JoinSettings,
    /// The rows that `min`, `max`, `first`, `last` and a limit keep for each group, beyond those that they show.
    pub reserve: u64,
    pub reports: Reports,
}

impl Setup {
    pub(crate) fn environment(&self, catalog: &Catalog) -> Environment {
        let (task, statement) = (self.context.clone(), self.statement.clone());
        // The table is read once, which is no reason to keep a column copy of it.
        let router = Arc::new(Router::new(Routing { offload: Offload::Off, ..Routing::default() }, task.clone()));
        Environment { task, catalog: catalog.clone(), statement, router, profiler: None }
    }

    pub(crate) fn holdings(&self) -> Holdings {
        Holdings::new(self.context.tuning.partition_rows as u64, self.reserve)
    }
}

/// The columns of a stage's changes: those of its plan, and then those of its order.
#[derive(Clone, Debug)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// Empty if the order is not wanted, or not known.
    pub order: Vec<OrderColumn>,
}

impl Layout {
    pub(crate) fn ids(&self) -> Vec<ColumnId> {
        self.columns.iter().map(|column| column.id).collect()
    }

    pub(crate) fn order_columns(&self) -> Range<usize> {
        self.columns.len()..self.columns.len() + self.order.len()
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &DataType> {
        self.columns.iter().map(|column| &column.data_type).chain(self.order.iter().map(|column| &column.data_type))
    }
}

/// A stage that has been added.
pub(crate) struct Flow {
    stage: usize,
    pub layout: Layout,
}

/// Whether the plan reads nothing that can change, so that the executor runs it once.
pub(crate) fn is_constant(plan: &Plan) -> bool {
    let is_fixed = |plan: &Plan| matches!(plan.node, Node::Values { .. } | Node::Range { .. });
    plan.walk().all(|plan| !plan.inputs.is_empty() || is_fixed(plan))
}

pub(crate) fn definition<'a>(shared: &[(SharedId, &'a Plan)], id: SharedId) -> &'a Plan {
    shared.iter().rfind(|(known, _)| *known == id).expect("a Share is above").1
}

pub(crate) struct Compiler<'a> {
    setup: &'a Setup,
    pub stages: Vec<Stage>,
    pub sources: Vec<Source>,
    shared: Vec<(SharedId, &'a Plan)>,
    /// The operators that streams pass through.
    pub growing: Vec<(&'a Plan, &'a Growth)>,
}

impl<'a> Compiler<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, stages: Vec::new(), sources: Vec::new(), shared: Vec::new(), growing: Vec::new() }
    }

    fn growth(&self, plan: &Plan) -> Option<&'a Growth> {
        self.growing.iter().find(|(known, _)| std::ptr::eq(*known, plan)).map(|(_, growth)| *growth)
    }

    /// The plan must have no [reason to be rerun](crate::rerun_reason).
    pub fn flow(&mut self, plan: &'a Plan, wants_order: bool) -> Result<Flow> {
        let (setup, columns) = (self.setup, plan.columns());
        Ok(match &plan.node {
            Node::Scan(_) => self.source(plan, wants_order),
            _ if is_constant(plan) => self.source(plan, wants_order),
            Node::Filter(predicates) => {
                let input = self.flow(&plan.inputs[0], wants_order)?;
                let filter = Filter::new(predicates, &input.layout.ids(), setup.statement.clone());
                self.add(Box::new(filter), &[input.stage], input.layout)
            }
            Node::Project(exprs) => {
                let input = self.flow(&plan.inputs[0], wants_order)?;
                self.compute(input, &Vec::from_iter(exprs.iter().map(|(_, expr)| expr)), columns, &[])
            }
            Node::Sort(keys) => {
                let input = self.flow(&plan.inputs[0], wants_order)?;
                if wants_order { self.sort(input, keys) } else { input }
            }
            Node::Limit(limit) => self.top(plan, &[], &[], limit, wants_order)?,
            Node::GroupLimit { groups, order, limit } => self.top(plan, groups, order, limit, wants_order)?,
            Node::Aggregate { keys, aggregates } => {
                let input = self.flow(&plan.inputs[0], aggregates.iter().any(|(_, call)| reads_order(call)))?;
                let by_keys = Vec::from_iter(columns[..keys.len()].iter().map(|key| ascending(key.to_expr())));
                let aggregate = Aggregate::new(keys, aggregates, &input.layout, setup);
                let groups = self.add(Box::new(aggregate), &[input.stage], Layout { columns, order: Vec::new() });
                if wants_order { self.sort(groups, &by_keys) } else { groups }
            }
            Node::Fill(fill) => {
                let input = self.flow(&plan.inputs[0], true)?;
                let (descending, nulls_first) = (fill.descending, fill.descending);
                let key = |column: &Column| SortKey { expr: column.to_expr(), descending, nulls_first };
                let order = Vec::from_iter(columns[..=fill.keys.len()].iter().map(key));
                let fill = Fill::new(&plan.node, input.layout, setup);
                let filled = self.add(Box::new(fill), &[input.stage], Layout { columns, order: Vec::new() });
                if wants_order { self.sort(filled, &order) } else { filled }
            }
            Node::Join(join) => {
                let (right, left) = (self.flow(&plan.inputs[1], false)?, self.flow(&plan.inputs[0], false)?);
                let inputs = [&left.layout.columns[..], &right.layout.columns[..]];
                let operator = crate::join::operator(join, inputs, self.growth(plan), setup);
                self.add(operator, &[left.stage, right.stage], Layout { columns, order: Vec::new() })
            }
            Node::UnionAll(_) => {
                let inputs = plan.inputs.iter().map(|input| Ok(self.flow(input, false)?.stage));
                let inputs = inputs.collect::<Result<Vec<_>>>()?;
                let all = Filter::new(&[], &[], setup.statement.clone());
                self.add(Box::new(all), &inputs, Layout { columns, order: Vec::new() })
            }
            Node::Share(id) => {
                self.shared.push((*id, &plan.inputs[0]));
                self.flow(&plan.inputs[1], wants_order)?
            }
            Node::SharedScan { id, columns: read } => {
                let input = self.flow(definition(&self.shared, *id), wants_order)?;
                let exprs = Vec::from_iter(read.iter().map(|(_, position)| input.layout.columns[*position].to_expr()));
                self.compute(input, &Vec::from_iter(&exprs), columns, &[])
            }
            _ => bail!(Internal, "a plan that must be rerun was given to a dataflow; this is a bug"),
        })
    }

    fn add(&mut self, operator: Box<dyn Operator>, inputs: &[usize], layout: Layout) -> Flow {
        let stage = self.stages.len();
        for (number, &input) in inputs.iter().enumerate() {
            self.stages[input].feeds = Some((stage - input - 1, number));
        }
        self.stages.push(Stage { operator, feeds: None });
        Flow { stage, layout }
    }

    /// The stage's operator applies the scan's filters to the table's changes.
    fn source(&mut self, plan: &Plan, wants_order: bool) -> Flow {
        let order = Vec::from_iter(wants_order.then(|| OrderColumn::ascending(DataType::BigInt)));
        let unread = self.growth(plan).map(|_| 0);
        let (layout, mut plan) = (Layout { columns: plan.columns(), order }, plan.clone());
        let mut filter = Filter::new(&[], &[], self.setup.statement.clone());
        if let Node::Scan(scan) = &mut plan.node {
            filter = Filter::new(&scan.filters, &layout.ids(), self.setup.statement.clone());
            scan.join_filters.clear();
            scan.columns
                .extend(wants_order.then_some((Column { id: INSERTION_ID, data_type: DataType::BigInt }, ROW_ID)));
        }
        let is_numbered = wants_order && !matches!(plan.node, Node::Scan(_));
        self.sources.push(Source { stage: self.stages.len(), plan, is_numbered, table: None, unread });
        self.add(Box::new(filter), &[], layout)
    }

    /// Gives `exprs` as `columns`, in the order of `keys` and then in that of the input.
    fn compute(&mut self, input: Flow, exprs: &[&Expr], columns: Vec<Column>, keys: &[SortKey]) -> Flow {
        let exprs = exprs.iter().copied().chain(keys.iter().map(|key| &key.expr));
        let evaluator = Evaluator::new(exprs, &input.layout.ids(), self.setup.statement.clone());
        let compute = Compute { evaluator, carried: input.layout.order_columns() };
        let order = keys.iter().map(OrderColumn::from).chain(input.layout.order).collect();
        self.add(Box::new(compute), &[input.stage], Layout { columns, order })
    }

    fn sort(&mut self, input: Flow, keys: &[SortKey]) -> Flow {
        let columns = input.layout.columns.clone();
        let exprs = Vec::from_iter(columns.iter().map(Column::to_expr));
        self.compute(input, &Vec::from_iter(&exprs), columns, keys)
    }

    fn top(
        &mut self,
        plan: &'a Plan,
        groups: &[Expr],
        order: &[SortKey],
        limit: &Limit,
        wants_order: bool,
    ) -> Result<Flow> {
        let input = self.flow(&plan.inputs[0], true)?;
        let mut input =
            self.sort(input, &Vec::from_iter(groups.iter().cloned().map(ascending).chain(order.iter().cloned())));
        let mut output = input.layout.clone();
        output.order.retain(|_| wants_order);
        let kept = match basalt_exec::last_rows(limit, &self.setup.statement)? {
            Some(count) if matches!(plan.node, Node::Limit(_)) => {
                input.layout.order.iter_mut().for_each(|column| *column = column.reversed());
                0..count
            }
            _ => basalt_exec::rows_kept(limit, &self.setup.statement)?,
        };
        Ok(self.add(Box::new(Top::new(input.layout, groups.len(), kept, &output, self.setup)), &[input.stage], output))
    }
}

fn ascending(expr: Expr) -> SortKey {
    SortKey { expr, descending: false, nulls_first: false }
}
