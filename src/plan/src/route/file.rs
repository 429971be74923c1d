//! Chooses the parts of a file that a scan must read.

use std::sync::Arc;

use basalt_compute::expr::{Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_types::Value;

use super::Restriction;
use super::restriction::{compared, is_constant};
use crate::logical::FileScan;

/// A condition on a part's bounds that is true wherever a filter can be.
enum Test {
    Bound(Restriction),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// The parts in which a row may pass all of `filters`.
pub fn parts_to_read(scan: &FileScan, filters: &[Expr], statement: &Arc<StatementContext>) -> Vec<usize> {
    let test = Test::All(filters.iter().filter_map(|filter| Test::of(filter, scan, statement)).collect());
    (0..scan.file.parts()).filter(|&part| test.may_hold(scan, part)).collect()
}

impl Test {
    fn of(filter: &Expr, scan: &FileScan, statement: &Arc<StatementContext>) -> Option<Self> {
        let value = |expr: &Expr| is_constant(expr).then(|| evaluate_constant(expr, statement).ok())?;
        let inner = filter.arguments.iter().map(|argument| Self::of(argument, scan, statement));
        let bound =
            |id, comparison, value| Self::Bound(Restriction { column: scan.position_of(id), comparison, value });
        Some(match (&filter.operator, &filter.arguments[..]) {
            (Operator::And, _) => Self::All(inner.flatten().collect()),
            (Operator::Or, _) => Self::Any(inner.collect::<Option<_>>()?),
            (Operator::In, [column, items @ ..]) if !column.data_type.is_nested() => {
                let (id, mut values) = (column.as_column()?, Vec::new());
                for item in items {
                    match value(item)? {
                        Value::List(items) => values.extend(items.iter().cloned()),
                        value => values.push(value),
                    }
                }
                Self::Any(values.into_iter().map(|value| bound(id, Comparison::Equal, value)).collect())
            }
            _ => {
                let (id, comparison, other) = compared(filter)?;
                bound(id, comparison, value(other)?)
            }
        })
    }

    fn may_hold(&self, scan: &FileScan, part: usize) -> bool {
        match self {
            Self::Bound(bound) => scan.file.summary(part, bound.column).is_none_or(|summary| bound.may_hold(&summary)),
            Self::All(tests) => tests.iter().all(|test| test.may_hold(scan, part)),
            Self::Any(tests) => tests.iter().any(|test| test.may_hold(scan, part)),
        }
    }
}
