//! Building, taking apart and questioning plans.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::DataType;

use super::exprs::{ColumnSet, Equality, Substitution, substitute};
use crate::logical::{AggregateCall, Column, DependentJoin, Filler, Ids, Join, JoinKind, Node, Plan, Unnest};

/// Lists a node's expressions, by shared or by mutable reference.
macro_rules! expressions {
    ($node:expr, $iter:ident, $exprs:ident, $($borrow:tt)+) => {{
        let mut exprs = Vec::new();
        match $node {
            Node::Scan(scan) => exprs.extend($($borrow)+ scan.filters),
            Node::Range { start, stop, step, .. } => exprs.extend([start, stop, step]),
            Node::Values { rows, .. } => exprs.extend(rows.$iter().flatten()),
            Node::Filter(list) | Node::DependentJoin(DependentJoin::Lateral { condition: list, .. }) => {
                exprs.extend(list)
            }
            Node::Project(columns) | Node::Unnest(Unnest { lists: columns, .. }) => {
                exprs.extend(columns.$iter().map(|(_, expr)| expr))
            }
            Node::Join(join) => {
                exprs.extend(join.keys.$iter().flat_map(|key| [$($borrow)+ key.left, $($borrow)+ key.right]));
                exprs.extend($($borrow)+ join.residual);
            }
            Node::DependentJoin(DependentJoin::Any { test, .. }) => exprs.push(test),
            Node::Aggregate { keys, aggregates } => {
                exprs.extend(keys.$iter().map(|(_, expr)| expr));
                exprs.extend(aggregates.$iter().flat_map(|(_, call)| call.$exprs()));
            }
            Node::Window(window) => exprs.extend(window.$exprs()),
            Node::Recursive { .. } | Node::FileScan(_) | Node::RemoteScan(_) | Node::RemoteQuery(_) => {}
            Node::AsOfJoin(join) => exprs.extend(join.keys.$iter().flatten().chain($($borrow)+ join.times)),
            Node::Fill(fill) => {
                exprs.extend(fill.keys.$iter().chain([$($borrow)+ fill.time]).map(|(_, expr)| expr));
                exprs.extend(fill.grid.$iter().chain($($borrow)+ fill.from).chain($($borrow)+ fill.to));
                for ((_, value), filler) in $($borrow)+ fill.values {
                    exprs.push(value);
                    if let Filler::Constant(expr) | Filler::Previous(expr) = filler {
                        exprs.push(expr);
                    }
                }
            }
            Node::Sort(order) => exprs.extend(order.$iter().map(|key| $($borrow)+ key.expr)),
            Node::Limit(limit) => exprs.extend(limit.count.$iter().chain($($borrow)+ limit.offset)),
            Node::GroupLimit { groups, order, limit } => {
                exprs.extend(groups);
                exprs.extend(order.$iter().map(|key| $($borrow)+ key.expr));
                exprs.extend(limit.count.$iter().chain($($borrow)+ limit.offset));
            }
            Node::DependentJoin(_) | Node::UnionAll(_) | Node::Share(_) | Node::SharedScan { .. } => {}
        }
        exprs
    }};
}

impl Node {
    pub fn exprs(&self) -> Vec<&Expr> {
        expressions!(self, iter, exprs, &)
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        expressions!(self, iter_mut, exprs_mut, &mut)
    }

    pub(crate) fn substitute(&mut self, substitution: &Substitution) {
        self.exprs_mut().into_iter().for_each(|expr| substitute(expr, substitution));
    }

    /// The ids of the columns that this operator itself names.
    pub(super) fn defined_ids(&mut self) -> Vec<&mut ColumnId> {
        match self {
            Node::Scan(crate::logical::Scan { columns, .. })
            | Node::FileScan(crate::logical::FileScan { columns, .. })
            | Node::RemoteScan(crate::remote::RemoteScan { columns, .. })
            | Node::SharedScan { columns, .. } => columns.iter_mut().map(|(column, _)| &mut column.id).collect(),
            Node::Window(window) => window.calls.iter_mut().map(|(id, _)| id).collect(),
            Node::Values { columns, .. } | Node::UnionAll(columns) | Node::Recursive { columns, .. } => {
                columns.iter_mut().map(|column| &mut column.id).collect()
            }
            Node::Project(columns) => columns.iter_mut().map(|(id, _)| id).collect(),
            Node::Fill(fill) => fill.ids_mut().collect(),
            Node::Unnest(Unnest { lists, position, .. }) => {
                lists.iter_mut().map(|(id, _)| id).chain([position]).collect()
            }
            Node::Aggregate { keys, aggregates } => {
                keys.iter_mut().map(|(id, _)| id).chain(aggregates.iter_mut().map(|(id, _)| id)).collect()
            }
            Node::Range { column, .. }
            | Node::Join(Join { kind: JoinKind::Mark(column) | JoinKind::RightMark(column), .. })
            | Node::DependentJoin(DependentJoin::Exists(column) | DependentJoin::Any { column, .. }) => vec![column],
            _ => Vec::new(),
        }
    }
}

impl Plan {
    pub(super) fn join(kind: JoinKind, left: Plan, right: Plan, conditions: Vec<Expr>) -> Plan {
        Plan::new(Node::Join(Join { kind, keys: Vec::new(), residual: conditions }), vec![left, right])
    }

    pub(crate) fn no_rows(columns: Vec<Column>) -> Plan {
        Plan::new(Node::Values { columns, rows: Vec::new() }, Vec::new())
    }

    /// One row without columns.
    pub(super) fn unit() -> Plan {
        Plan::new(Node::Values { columns: Vec::new(), rows: vec![Vec::new()] }, Vec::new())
    }

    pub(super) fn filtered(self, predicates: Vec<Expr>) -> Plan {
        if predicates.is_empty() { self } else { self.then(Node::Filter(predicates)) }
    }

    /// Gives exactly these of its columns.
    pub(super) fn exactly(self, columns: &[Column]) -> Plan {
        if self.columns() == columns { self } else { self.giving(columns, &Substitution::new()) }
    }

    /// Gives `columns`, computing those that have a definition and passing on the others.
    pub(super) fn giving(self, columns: &[Column], definitions: &Substitution) -> Plan {
        let define = |column: &Column| definitions.get(&column.id).cloned().unwrap_or_else(|| column.to_expr());
        self.then(Node::Project(columns.iter().map(|column| (column.id, define(column))).collect()))
    }

    pub(super) fn column_set(&self) -> ColumnSet {
        self.columns().iter().map(|column| column.id).collect()
    }

    pub(crate) fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::no_rows(Vec::new()))
    }

    pub(super) fn into_input(mut self) -> Plan {
        self.inputs.swap_remove(0)
    }

    pub(super) fn into_sides(mut self) -> (Plan, Plan) {
        (self.inputs[0].take(), self.inputs[1].take())
    }

    pub(super) fn map_inputs(mut self, rewrite: &mut dyn FnMut(Plan) -> Plan) -> Plan {
        self.inputs.iter_mut().for_each(|input| *input = rewrite(input.take()));
        self
    }

    /// Rewrites every operator, inputs first.
    pub(super) fn rewrite(self, rewrite: &mut dyn FnMut(Plan) -> Plan) -> Plan {
        let plan = self.map_inputs(&mut |input| input.rewrite(rewrite));
        rewrite(plan)
    }

    /// Visits every operator, inputs first.
    pub(super) fn visit_mut(&mut self, visit: &mut dyn FnMut(&mut Plan)) {
        self.inputs.iter_mut().for_each(|input| input.visit_mut(visit));
        visit(self);
    }

    /// The columns that any expression here or below reads, with repeats.
    pub(super) fn columns_read(&self) -> impl Iterator<Item = ColumnId> {
        self.walk().flat_map(|plan| plan.node.exprs()).flat_map(Expr::columns)
    }

    /// Whether it gives exactly one row, whatever the data.
    pub(super) fn is_one_row(&self) -> bool {
        match &self.node {
            Node::Aggregate { keys, .. } => keys.is_empty(),
            Node::Values { rows, .. } => rows.len() == 1,
            Node::Project(_) | Node::Sort(_) | Node::Join(Join { kind: JoinKind::Single | JoinKind::Mark(_), .. }) => {
                self.inputs[0].is_one_row()
            }
            _ => false,
        }
    }

    /// Whether no two of its rows agree on all of `columns`, whatever the data.
    pub(super) fn is_unique_on(&self, columns: &ColumnSet) -> bool {
        let is_given = |expr: &Expr| expr.as_column().is_some_and(|id| columns.contains(&id));
        let is_one = |count: &Option<Expr>| *count == Some(super::exprs::bigint(1));
        match &self.node {
            Node::Aggregate { keys, .. } => keys.iter().all(|(id, _)| columns.contains(id)),
            Node::Limit(limit) if is_one(&limit.count) => true,
            Node::GroupLimit { groups, limit, .. } if is_one(&limit.count) => groups.iter().all(is_given),
            Node::Filter(_) | Node::Sort(_) | Node::Limit(_) => self.inputs[0].is_unique_on(columns),
            Node::Project(outputs) => {
                let given = outputs.iter().filter(|(id, _)| columns.contains(id));
                self.inputs[0].is_unique_on(&given.filter_map(|(_, expr)| expr.as_column()).collect())
            }
            _ => self.is_one_row(),
        }
    }

    /// Whether, as one side of a join on `conditions`, it has at most one match for each row of the other.
    pub(crate) fn matches_at_most_once(&self, conditions: &[Expr]) -> bool {
        let own = self.column_set();
        let equalities = conditions.iter().filter_map(|condition| Equality::across(condition, &own));
        self.is_unique_on(&equalities.filter_map(|equality| equality.right.as_column()).collect())
    }
}

impl Ids {
    /// A new column with the name and type of `column`.
    pub(super) fn copy_of(&mut self, column: &Column) -> Column {
        Column { id: self.column(self.name(column.id).to_owned()), data_type: column.data_type.clone() }
    }

    /// A new column to hold `expr`, named after the first column that it reads.
    pub(super) fn holding(&mut self, expr: &Expr) -> Column {
        let name = expr.columns().next().map_or("key", |id| self.name(id)).to_owned();
        Column { id: self.column(name), data_type: expr.data_type.clone() }
    }

    /// Adds a call to `aggregates`, and returns its column. The function must take the arguments as they are.
    pub(super) fn aggregate(
        &mut self,
        aggregates: &mut Vec<(ColumnId, AggregateCall)>,
        function: AggregateFunction,
        argument: Option<Expr>,
    ) -> Expr {
        let arguments = Vec::from_iter(argument);
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.data_type.clone()));
        let data_type = function.resolve(&types).map_or(DataType::Null, |signature| signature.result);
        let call = AggregateCall::new(function, arguments, data_type.clone());
        let id = aggregates.iter().find(|(_, known)| *known == call).map(|(id, _)| *id).unwrap_or_else(|| {
            aggregates.push((self.column(function.name()), call));
            aggregates[aggregates.len() - 1].0
        });
        Expr::column(id, data_type)
    }
}
