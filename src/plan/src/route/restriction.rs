//! The filters of a scan that an index or a pack's bounds can answer.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_storage::Summary;
use basalt_types::{Value, Vector};

use crate::logical::Scan;

/// A comparison of a table's column with a value.
pub struct Restriction {
    pub column: usize,
    pub comparison: Comparison,
    pub value: Value,
}

/// A table's column must have one of some values: those of an IN, or the keys of a join's other side.
#[derive(Clone)]
pub struct Candidates {
    pub column: usize,
    pub count: f64,
    /// Absent in EXPLAIN, where the other side has not run.
    pub values: Option<Vector>,
}

pub(super) fn is_constant(expr: &Expr) -> bool {
    expr.columns().next().is_none() && !expr.is_volatile()
}

/// Reads a filter as the column at a position in the table, compared with something that is the same for all rows.
pub fn compared_column<'a>(scan: &Scan, filter: &'a Expr) -> Option<(usize, Comparison, &'a Expr)> {
    compared(filter).map(|(id, comparison, other)| (scan.position_of(id), comparison, other))
}

pub(super) fn compared(filter: &Expr) -> Option<(ColumnId, Comparison, &Expr)> {
    let (Operator::Compare(comparison), [left, right]) = (&filter.operator, &filter.arguments[..]) else { return None };
    let (id, comparison, other) = match left.as_column() {
        Some(id) => (id, *comparison, right),
        None => (right.as_column()?, comparison.flip(), left),
    };
    is_constant(other).then_some((id, comparison, other))
}

impl Restriction {
    /// A value that cannot be computed is left for the filter to report, if a row reaches it.
    pub fn all_of(scan: &Scan, statement: &Arc<StatementContext>) -> Vec<Self> {
        let compared = scan.filters.iter().filter_map(|filter| compared_column(scan, filter));
        let evaluated = compared.filter_map(|(column, comparison, other)| {
            Some(Self { column, comparison, value: evaluate_constant(other, statement).ok()? })
        });
        evaluated.collect()
    }

    pub fn may_hold(&self, summary: &Summary) -> bool {
        let holds = |bound: &Value, comparison: Comparison| {
            bound.compare(&self.value).is_some_and(|ordering| comparison.holds(ordering))
        };
        match self.comparison {
            Comparison::Equal => {
                holds(&summary.min, Comparison::LessOrEqual) && holds(&summary.max, Comparison::GreaterOrEqual)
            }
            Comparison::Less | Comparison::LessOrEqual => holds(&summary.min, self.comparison),
            Comparison::Greater | Comparison::GreaterOrEqual => holds(&summary.max, self.comparison),
            _ => true,
        }
    }
}

impl Candidates {
    pub(super) fn of_list(scan: &Scan, filter: &Expr, statement: &Arc<StatementContext>) -> Option<Self> {
        let (Operator::In, [column, items @ ..]) = (&filter.operator, &filter.arguments[..]) else { return None };
        let id = column.as_column().filter(|_| items.iter().all(is_constant) && !column.data_type.is_nested())?;
        let mut values = Vec::new();
        for item in items {
            match evaluate_constant(item, statement).ok()? {
                Value::List(items) => values.extend(items.iter().cloned()),
                value => values.push(value),
            }
        }
        let vector = Vector::from_values(&values, &column.data_type);
        Some(Self { column: scan.position_of(id), count: values.len() as f64, values: Some(vector) })
    }
}
