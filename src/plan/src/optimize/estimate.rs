//! Estimates how many rows each operator gives, and what values its columns hold.

use std::collections::HashMap;
use std::sync::Arc;

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::cast::cast_value;
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_compute::scalar::StatementContext;
use basalt_storage::{Catalog, TableId};
use basalt_types::{Arrange, DataType, Result, Value};

use super::Context;
use super::exprs::{Equality, sole_column};
use crate::logical::{Column, FileScan, Join, JoinKind, Limit, Node, Plan, Scan, SharedId};
use crate::remote::RemoteScan;

/// For a table function or limit whose arguments are parameters.
const UNKNOWN_ROWS: f64 = 1000.0;
/// A cluster's table without statistics is taken to be large.
const UNKNOWN_REMOTE_ROWS: f64 = 1e7;
/// How often a recursive query is taken to run.
const ROUNDS: f64 = 10.0;
const ITEMS_PER_LIST: f64 = 5.0;
/// Estimates stop here, so that products of them stay finite.
pub const MOST_ROWS: f64 = 1e30;
/// An anti join is taken to keep at least this share: it would not have been written if it kept nothing.
const LEAST_UNMATCHED: f64 = 0.1;

pub fn annotate(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    context.estimator.refresh(&mut plan);
    Ok(plan)
}

#[derive(Clone, Copy)]
pub struct Values {
    /// How many different values it draws from. Filters on other columns leave this as it is.
    pub distinct: f64,
    /// The rows of the table or aggregate that it comes from, before any filter.
    pub source_rows: f64,
    pub null_share: f64,
    pub range: Option<(f64, f64)>,
}

impl Values {
    fn unknown(rows: f64) -> Self {
        Self { distinct: rows, source_rows: rows, null_share: 0.0, range: None }
    }
}

pub struct Estimator<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) constants: Arc<StatementContext>,
    /// Without a join, no choice depends on an estimate, so none is worth reading rows for.
    pub(super) may_sample: bool,
    pub(super) sampled: HashMap<(TableId, Vec<Expr>), Option<f64>>,
    columns: HashMap<ColumnId, Values>,
    shared: HashMap<SharedId, (f64, Vec<Values>)>,
}

impl Plan {
    pub(crate) fn rows(&self) -> f64 {
        self.estimated_rows.unwrap_or(UNKNOWN_ROWS)
    }
}

/// A number, date or timestamp as a point on a line.
pub fn position(value: &Value) -> Option<f64> {
    match value {
        Value::Double(value) => value.is_finite().then_some(*value),
        _ => value.stored_integer().map(|stored| stored as f64),
    }
}

fn constant(expr: &Expr) -> Option<f64> {
    expr.as_literal().and_then(position)
}

impl<'a> Estimator<'a> {
    pub fn new(plan: &Plan, catalog: &'a Catalog, constants: Arc<StatementContext>) -> Self {
        let may_sample = plan.walk().any(|plan| matches!(plan.node, Node::Join(_) | Node::DependentJoin(_)));
        Self {
            catalog,
            constants,
            may_sample,
            sampled: HashMap::new(),
            columns: HashMap::new(),
            shared: HashMap::new(),
        }
    }

    /// Estimates every operator of the plan anew.
    pub fn refresh(&mut self, plan: &mut Plan) {
        for index in 0..plan.inputs.len() {
            self.refresh(&mut plan.inputs[index]);
            self.note_input(plan, index);
        }
        self.estimate(plan);
    }

    /// To be called when an input has been estimated, before the next one is.
    pub fn note_input(&mut self, plan: &Plan, index: usize) {
        if let (Node::Share(id) | Node::Recursive { id, .. }, 0) = (&plan.node, index) {
            let values = plan.inputs[0].columns().iter().map(|column| self.values(&column.to_expr())).collect();
            self.shared.insert(*id, (plan.inputs[0].rows(), values));
        }
    }

    /// Estimates one operator from the estimates of its inputs.
    pub fn estimate(&mut self, plan: &mut Plan) {
        let input = plan.inputs.last().map_or(1.0, Plan::rows);
        let rows = match &plan.node {
            Node::Scan(scan) => self.scan(scan),
            Node::FileScan(scan) => self.file_scan(scan),
            Node::RemoteScan(scan) => self.remote_scan(scan),
            Node::Range { column, start, stop, step, .. } => {
                let range = constant(start).zip(constant(stop));
                let steps = range.zip(constant(step)).map(|((start, stop), step)| (stop - start) / step);
                let rows = steps.filter(|steps| steps.is_finite()).unwrap_or(UNKNOWN_ROWS).max(1.0);
                self.columns.insert(*column, Values { range, ..Values::unknown(rows) });
                rows
            }
            Node::Values { columns, rows } => self.unknown_columns(columns, rows.len() as f64),
            Node::Unnest(unnest) => self.unknown_columns(&unnest.columns(), input * ITEMS_PER_LIST),
            Node::Filter(predicates) => input * self.selectivity(predicates),
            Node::Project(outputs) => {
                outputs.iter().for_each(|(id, expr)| _ = self.columns.insert(*id, self.values(expr)));
                input
            }
            Node::Join(join) => self.join(join, &plan.inputs[0], &plan.inputs[1]),
            Node::Aggregate { keys, aggregates } => {
                let rows = self.groups(&mut keys.iter().map(|(_, key)| key), input);
                keys.iter().for_each(|(id, key)| _ = self.columns.insert(*id, self.values(key)));
                for (id, call) in aggregates {
                    let is_extreme = matches!(call.function, AggregateFunction::Min | AggregateFunction::Max);
                    let values = if is_extreme { self.values(&call.arguments[0]) } else { Values::unknown(rows) };
                    self.columns.insert(*id, values);
                }
                rows
            }
            Node::AsOfJoin(_) => plan.inputs[0].rows(),
            Node::Fill(_) => self.unknown_columns(&plan.columns(), input),
            Node::Limit(limit) => input.min(most_rows(limit)),
            Node::GroupLimit { groups, limit, .. } => {
                input.min(self.groups(&mut groups.iter(), input) * most_rows(limit))
            }
            Node::Window(_) => self.unknown_columns(&plan.columns()[plan.inputs[0].columns().len()..], input),
            Node::Recursive { columns, .. } => self.unknown_columns(columns, plan.inputs[0].rows() + ROUNDS * input),
            Node::UnionAll(columns) => self.union(columns, &plan.inputs),
            Node::SharedScan { id, columns } => {
                let (rows, values) = &self.shared[id];
                self.columns.extend(columns.iter().map(|(column, position)| (column.id, values[*position])));
                *rows
            }
            Node::Sort(_) | Node::Share(_) | Node::DependentJoin(_) | Node::RemoteQuery(_) => input,
        };
        plan.estimated_rows = Some(rows.clamp(1.0, MOST_ROWS));
    }

    fn unknown_columns(&mut self, columns: &[Column], rows: f64) -> f64 {
        self.columns.extend(columns.iter().map(|column| (column.id, Values::unknown(rows.max(1.0)))));
        rows
    }

    fn union(&mut self, columns: &[Column], branches: &[Plan]) -> f64 {
        let rows = branches.iter().map(Plan::rows).sum();
        let branches = Vec::from_iter(branches.iter().map(Plan::columns));
        for (index, column) in columns.iter().enumerate() {
            let distinct: f64 = branches.iter().map(|branch| self.values(&branch[index].to_expr()).distinct).sum();
            self.columns.insert(column.id, Values { distinct: distinct.max(1.0), ..Values::unknown(rows) });
        }
        rows
    }

    fn scan(&mut self, scan: &Scan) -> f64 {
        let Some(table) = self.catalog.table_by_id(scan.table) else { return 1.0 };
        let rows = (table.rows() as f64).max(1.0);
        for (column, index) in &scan.columns {
            let statistics = table.statistics(*index, &self.constants.budget);
            let values = Values {
                distinct: (statistics.distinct as f64).max(1.0),
                source_rows: rows,
                null_share: statistics.null_count as f64 / rows,
                range: position(&statistics.min).zip(position(&statistics.max)),
            };
            self.columns.insert(column.id, values);
        }
        let (overall, by_column) = self.scan_selectivity(scan, rows);
        for (id, share) in by_column {
            self.columns.entry(id).and_modify(|values| values.distinct = (values.distinct * share).max(1.0));
        }
        rows * overall
    }

    /// A file states no count of distinct values, but exact numbers have no more than their range holds.
    fn file_scan(&mut self, FileScan { file, columns, .. }: &FileScan) -> f64 {
        let parts = 0..file.parts();
        let rows =
            parts.clone().map(|part| file.rows(part).map_or(UNKNOWN_ROWS, |rows| rows as f64)).sum::<f64>().max(1.0);
        for (column, index) in columns {
            let bounds = |part| file.summary(part, *index).and_then(|own| position(&own.min).zip(position(&own.max)));
            let range = parts.clone().filter_map(bounds).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
            let possible = range.filter(|_| !column.data_type.is_float()).map_or(rows, |(min, max)| max - min + 1.0);
            self.columns
                .insert(column.id, Values { distinct: possible.clamp(1.0, rows), range, ..Values::unknown(rows) });
        }
        rows
    }

    fn remote_scan(&mut self, RemoteScan { table, columns, .. }: &RemoteScan) -> f64 {
        let statistics = table.statistics.get();
        let rows = statistics.and_then(|known| known.rows()).unwrap_or(UNKNOWN_REMOTE_ROWS).max(1.0);
        for (column, index) in columns {
            let mut values = Values::unknown(rows);
            if let Some(known) = statistics.and_then(|known| known.column(&table.fields[*index].name)) {
                let bound = |text| position(&cast_value(text, &DataType::Varchar, &column.data_type).ok()?);
                values.range = bound(known.bounds[0]).zip(bound(known.bounds[1]));
                values.distinct = known.distinct.unwrap_or(rows).clamp(1.0, rows);
                values.null_share = known.null_share.unwrap_or(0.0).clamp(0.0, 1.0);
            }
            self.columns.insert(column.id, values);
        }
        rows
    }

    /// Whether `plan` is a scan that gives `key` in ascending order.
    pub fn is_sorted_by(&self, plan: &Plan, key: &Expr) -> bool {
        let (Node::Scan(scan), Some(id)) = (&plan.node, key.as_column()) else { return false };
        let table = self.catalog.table_by_id(scan.table);
        table.is_some_and(|table| table.statistics(scan.position_of(id), &self.constants.budget).sorted)
    }

    pub fn values(&self, expr: &Expr) -> Values {
        if let Some(id) = expr.as_column() {
            return self.columns.get(&id).copied().unwrap_or(Values::unknown(UNKNOWN_ROWS));
        }
        let mut values = Values::unknown(1.0);
        for argument in expr.arguments.iter().map(|argument| self.values(argument)) {
            values.source_rows = values.source_rows.max(argument.source_rows);
            values.distinct = (values.distinct * argument.distinct).min(values.source_rows);
        }
        values.distinct = values.distinct.min(self.most_results(expr).unwrap_or(MOST_ROWS));
        values
    }

    /// For the expressions that are known to map many values to few.
    fn most_results(&self, expr: &Expr) -> Option<f64> {
        match (&expr.operator, expr.arguments.as_slice()) {
            _ if expr.data_type == DataType::Boolean => Some(2.0),
            (Operator::Call(function), [_, modulus]) if function.name == "%" => Some(constant(modulus)?.abs().max(1.0)),
            // Parts of dates and of text: years, months, prefixes.
            (Operator::Call(_), arguments) if arguments.iter().any(|argument| !argument.data_type.is_numeric()) => {
                let column = self.columns.get(&sole_column(expr)?)?;
                (expr.data_type.is_integer()).then(|| column.distinct.sqrt().max(1.0))
            }
            _ => None,
        }
    }

    /// How many different combinations `keys` have among `rows` rows.
    pub fn groups(&self, keys: &mut dyn Iterator<Item = &Expr>, rows: f64) -> f64 {
        let mut keys = Vec::from_iter(keys.map(|key| self.values(key)));
        keys.arrange_by(|left, right| left.source_rows.total_cmp(&right.source_rows));
        // Keys from one table have no more combinations than it has rows.
        let by_source = keys.chunk_by(|left, right| left.source_rows == right.source_rows);
        let combinations =
            by_source.map(|keys| keys.iter().map(|key| key.distinct).product::<f64>().min(keys[0].source_rows));
        combinations.product::<f64>().min(rows)
    }

    /// As [`Self::groups`], allowing for the combinations that a random part of a table misses.
    pub fn groups_among_some(&self, keys: &[Expr], rows: f64) -> f64 {
        let source_rows = keys.iter().map(|key| self.values(key).source_rows).fold(rows, f64::max);
        let all = self.groups(&mut keys.iter(), source_rows);
        all * (1.0 - (1.0 - rows / source_rows).powf(source_rows / all))
    }

    /// How many values pairs of keys draw from together. Several keys are taken to identify a row of the smaller table.
    pub fn joint_domain(&self, keys: &[(&Expr, &Expr)]) -> f64 {
        let (mut product, mut largest, mut sources) = (1.0, 1.0, (1.0, 1.0));
        for (left, right) in keys.iter().map(|(left, right)| (self.values(left), self.values(right))) {
            let domain = left.distinct.max(right.distinct);
            (product, largest) = (domain * product, domain.max(largest));
            sources = (left.source_rows.max(sources.0), right.source_rows.max(sources.1));
        }
        product.min(sources.0.min(sources.1)).max(largest)
    }

    /// How many rows of `right` match a row of the other side, and the chance that at least one does.
    pub fn matches(&self, conditions: &[Expr], right: &Plan) -> (f64, f64) {
        let own = right.column_set();
        let (mut keys, mut others) = (Vec::new(), Vec::new());
        for condition in conditions {
            match Equality::across(condition, &own) {
                Some(equality) => keys.push((equality.left, equality.right)),
                None => others.push(condition.clone()),
            }
        }
        let domain = self.joint_domain(&keys);
        let expected = right.rows() / domain * self.selectivity(&others);
        let present = self.groups(&mut keys.iter().map(|(_, key)| *key), right.rows()) / domain;
        (expected, expected.min(present).min(1.0))
    }

    /// The rows that a join gives for each row of its left input. The kind is not right-handed.
    pub fn growth(&self, kind: JoinKind, conditions: &[Expr], right: &Plan) -> f64 {
        let (expected, chance) = self.matches(conditions, right);
        match kind {
            JoinKind::Inner => expected,
            JoinKind::Left | JoinKind::Full => expected + 1.0 - chance,
            JoinKind::Semi => chance,
            JoinKind::Anti => (1.0 - chance).max(LEAST_UNMATCHED),
            _ => 1.0,
        }
    }

    fn join(&self, join: &Join, left: &Plan, right: &Plan) -> f64 {
        let conditions = join.conditions();
        match join.kind.swapped() {
            Some(kind) if join.kind.is_right_handed() => right.rows() * self.growth(kind, &conditions, left),
            Some(JoinKind::Full) => (left.rows() * self.growth(join.kind, &conditions, right)).max(right.rows()),
            _ => left.rows() * self.growth(join.kind, &conditions, right),
        }
    }
}

fn most_rows(limit: &Limit) -> f64 {
    limit.count.as_ref().map_or(MOST_ROWS, |count| constant(count).map_or(UNKNOWN_ROWS, f64::abs))
}
