//! Facts and estimates about a whole column, for planning.

use basalt_types::Value;

use crate::sketch::Sketch;
use crate::{Order, Summary};

#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// Bounds as in [`Summary`]: NULL if the column has no values.
    pub min: Value,
    pub max: Value,
    pub null_count: u64,
    /// An estimate of the distinct values other than NULL.
    pub distinct: u64,
    /// If true, the column has no NULL and never descends in insertion order.
    pub sorted: bool,
    /// If true, the column has no NULL and no value twice.
    pub known_unique: bool,
}

impl Statistics {
    /// `counted` is the number of distinct values, where a dictionary has them all.
    pub(crate) fn new(rows: u64, summary: &Summary, sketch: &Sketch, counted: Option<u64>) -> Self {
        let values = rows.saturating_sub(summary.null_count);
        let known_unique = summary.order == Order::StrictlyAscending || counted == Some(rows);
        let distinct = counted.unwrap_or_else(|| if known_unique { rows } else { estimate(values, summary, sketch) });
        Self {
            min: summary.min.clone(),
            max: summary.max.clone(),
            null_count: rows - values,
            distinct,
            sorted: summary.order >= Order::Ascending,
            known_unique,
        }
    }
}

fn estimate(values: u64, summary: &Summary, sketch: &Sketch) -> u64 {
    let range = summary.min.stored_integer().zip(summary.max.stored_integer());
    let possible = range.map_or(u128::MAX, |(min, max)| max.abs_diff(min).saturating_add(1));
    let most = possible.min(values.into()) as u64;
    // Keys tend to fill their range or their table; within the sketch's error, that is the likelier count.
    let estimate = sketch.estimate();
    if estimate >= 0.9 * most as f64 { most } else { estimate.round() as u64 }
}
