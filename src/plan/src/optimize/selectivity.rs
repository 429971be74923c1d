//! The share of rows that pass some predicates: measured on a sample for scans, and otherwise worked out from the
//! columns' statistics.

use std::collections::BTreeMap;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Filter, Operator};
use basalt_compute::scalar::Volatility;

use super::estimate::{Estimator, position};
use super::exprs::{ColumnSet, sole_column};
use crate::logical::Scan;

const SAMPLE_ROWS: usize = 2048;
/// Fewer passing rows than this say little more than that the share is small.
const TELLING_ROWS: f64 = 8.0;
/// For an ordering comparison, and for any other test, of which nothing is known.
const UNKNOWN_RANGE: f64 = 0.3;
const UNKNOWN_TEST: f64 = 0.2;

impl Estimator<'_> {
    pub fn selectivity(&self, predicates: &[Expr]) -> f64 {
        predicates.iter().map(|predicate| self.share(predicate)).product()
    }

    /// The share that passes all of a scan's filters, and for each column the share that passes those on it alone.
    pub fn scan_selectivity(&mut self, scan: &Scan, table_rows: f64) -> (f64, Vec<(ColumnId, f64)>) {
        let mut groups: BTreeMap<Option<ColumnId>, Vec<Expr>> = BTreeMap::new();
        scan.filters.iter().for_each(|filter| groups.entry(sole_column(filter)).or_default().push(filter.clone()));
        let (mut independent, mut by_column) = (1.0, Vec::new());
        for (column, filters) in &groups {
            let share = self.measured(scan, filters, table_rows, self.selectivity(filters));
            independent *= share;
            by_column.extend(column.map(|column| (column, share)));
        }
        let overall =
            if groups.len() > 1 { self.measured(scan, &scan.filters, table_rows, independent) } else { independent };
        (overall, by_column)
    }

    /// What the sample says about `filters`, or `guess` as far as the sample allows it.
    fn measured(&mut self, scan: &Scan, filters: &[Expr], table_rows: f64, guess: f64) -> f64 {
        if !self.may_sample || !filters.iter().all(is_known_now) {
            return guess;
        }
        let key = (scan.table, filters.to_vec());
        let passed = self.sampled.get(&key).copied().unwrap_or_else(|| self.count_in_sample(scan, filters));
        self.sampled.insert(key, passed);
        let sampled = table_rows.min(SAMPLE_ROWS as f64);
        match passed {
            Some(passed) if passed >= TELLING_ROWS || sampled == table_rows => passed.max(0.5) / sampled,
            Some(passed) => guess.clamp(passed / 4.0 / sampled, (passed + 1.0) / sampled),
            None => guess,
        }
    }

    fn count_in_sample(&self, scan: &Scan, filters: &[Expr]) -> Option<f64> {
        let read: ColumnSet = filters.iter().flat_map(Expr::columns).collect();
        let columns = scan.columns.iter().filter(|(column, _)| read.contains(&column.id));
        let (ids, positions): (Vec<_>, Vec<_>) = columns.map(|(column, position)| (column.id, *position)).unzip();
        let sample =
            self.catalog.table_by_id(scan.table)?.sample(&positions, SAMPLE_ROWS, &self.constants.budget).ok()?;
        let passed = Filter::new(filters, &ids, self.constants.clone()).select(&sample).ok()?;
        Some(passed.map_or(sample.len(), |rows| rows.len()) as f64)
    }

    fn share(&self, predicate: &Expr) -> f64 {
        let arguments = predicate.arguments.as_slice();
        let share = match &predicate.operator {
            _ if predicate.columns().next().is_none() => 1.0,
            Operator::And => self.selectivity(arguments),
            Operator::Or => 1.0 - arguments.iter().map(|term| 1.0 - self.share(term)).product::<f64>(),
            Operator::Not => 1.0 - self.share(&arguments[0]).min(1.0 - UNKNOWN_TEST),
            Operator::IsNull => self.values(&arguments[0]).null_share.max(0.01),
            Operator::In => (arguments.len() - 1) as f64 / self.values(&arguments[0]).distinct,
            Operator::Compare(comparison) => self.comparison_share(&arguments[0], *comparison, &arguments[1]),
            Operator::Column(_) => 0.5,
            _ => UNKNOWN_TEST,
        };
        share.min(1.0)
    }

    fn comparison_share(&self, left: &Expr, comparison: Comparison, right: &Expr) -> f64 {
        let values = self.values(left);
        let equal = 1.0 / values.distinct.max(self.values(right).distinct);
        let below = values.range.zip(right.as_literal().and_then(position)).filter(|((min, max), _)| min < max);
        let below = below.map(|((min, max), bound)| ((bound - min) / (max - min)).clamp(0.0, 1.0));
        match comparison {
            Comparison::Equal | Comparison::NotDistinct => equal,
            Comparison::NotEqual | Comparison::Distinct => (1.0 - equal).max(0.5),
            Comparison::Less | Comparison::LessOrEqual => below.unwrap_or(UNKNOWN_RANGE).max(equal),
            Comparison::Greater | Comparison::GreaterOrEqual => {
                below.map_or(UNKNOWN_RANGE, |below| 1.0 - below).max(equal)
            }
        }
    }
}

/// Whether it can be evaluated while planning.
fn is_known_now(expr: &Expr) -> bool {
    expr.walk().all(|expr| match expr.operator {
        Operator::Parameter(_) | Operator::Transform(_) => false,
        Operator::Call(function) => function.volatility == Volatility::Never,
        _ => true,
    })
}
