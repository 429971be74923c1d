//! A change to a bag of rows.

use basalt_types::{Batch, Buffer, Selection};

/// Rows with weights: 2 adds two copies of a row, and -1 removes one. An update is a removal and an addition.
#[derive(Clone, Debug)]
pub struct Delta {
    pub rows: Batch,
    /// One for each row, and never 0.
    pub weights: Buffer<i64>,
}

impl Delta {
    pub fn new(rows: Batch, weights: impl Into<Buffer<i64>>) -> Self {
        let weights = weights.into();
        debug_assert_eq!(rows.len(), weights.len());
        Self { rows, weights }
    }

    /// The same weight for all rows.
    pub fn uniform(rows: Batch, weight: i64) -> Self {
        let weights = vec![weight; rows.len()];
        Self::new(rows, weights)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn select(&self, rows: &Selection) -> Self {
        Self::new(self.rows.select(rows), rows.gather(&self.weights))
    }

    /// Other columns for the same rows.
    pub fn with_rows(&self, rows: Batch) -> Self {
        Self::new(rows, self.weights.clone())
    }
}
