//! Works out the keys and times of one input's rows.

use std::sync::Arc;

use basalt_compute::expr::{Comparison, Evaluator, Expr};
use basalt_compute::kernels::mask;
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Column, Join};
use basalt_types::{Batch, DataType, Result};

use super::bounds::{Bounds, Reach};
use super::shape::LEFT;
use super::store::{Rows, hashes_of};
use crate::Delta;

pub(super) struct Input {
    pub keys: Evaluator,
    pub key_types: Vec<DataType>,
    nulls_match: Vec<bool>,
    /// The position of the column that the join's time bound is on.
    time: Option<usize>,
    pub reach: Reach,
    /// Pairs for each row of the last batch.
    pub fan_out: u64,
}

impl Input {
    pub fn new(
        join: &Join,
        side: usize,
        columns: &[Column],
        bounds: Option<&Bounds>,
        statement: &Arc<StatementContext>,
    ) -> Self {
        let keys = || join.keys.iter().map(|key| if side == LEFT { &key.left } else { &key.right });
        let ids = Vec::from_iter(columns.iter().map(|column| column.id));
        Self {
            keys: Evaluator::new(keys(), &ids, statement.clone()),
            key_types: keys().map(|key| key.data_type.clone()).collect(),
            nulls_match: join.keys.iter().map(|key| key.nulls_match).collect(),
            time: bounds.and_then(|bounds| ids.iter().position(|id| *id == bounds.columns[side])),
            reach: bounds.map_or(Reach::ANY, |bounds| bounds.reach(side)),
            fan_out: 0,
        }
    }

    /// The rows that can match, and those that a NULL keeps from ever matching.
    pub fn read(&mut self, delta: Delta) -> Result<(Rows, Option<Delta>)> {
        // Each column is gathered once here, and not once for each joiner.
        let batch = Batch::new(delta.rows.columns().cloned(), delta.len());
        let keys = self.keys.vectors(&batch)?;
        let time = self.time.map(|position| batch.column(position));
        let strict = keys.iter().zip(&self.nulls_match).filter(|(_, nulls_match)| !**nulls_match).map(|(key, _)| key);
        let valid = mask::joint_validity(strict.chain(time));
        let rows = Rows {
            weights: delta.weights.clone(),
            hashes: hashes_of(&keys, batch.len()).into(),
            times: time.map_or_else(|| Vec::new().into(), |time| time.ints().values()),
            matches: Vec::new().into(),
            batch,
        };
        let Some(valid) = valid else { return Ok((rows, None)) };
        Ok((rows.select(&mask::positions(&valid)), Some(delta.select(&mask::positions(&mask::not(&valid))))))
    }
}

/// What is left to test of a pair whose hashes are equal and whose times are within `bounds`.
pub(super) fn conditions(join: &Join, bounds: Option<&Bounds>) -> Vec<Expr> {
    let is_word = |key: &Expr| key.data_type.integer_range().is_some() && !key.data_type.may_be_wide();
    // The hash of one word is a permutation of it.
    let is_hash_enough =
        matches!(&join.keys[..], [key] if is_word(&key.left) && is_word(&key.right) && !key.nulls_match);
    let keys = join.keys.iter().filter(|_| !is_hash_enough).map(|key| {
        let comparison = if key.nulls_match { Comparison::NotDistinct } else { Comparison::Equal };
        Expr::compare(key.left.clone(), comparison, key.right.clone())
    });
    let is_left = |place: &usize| bounds.is_none_or(|bounds| !bounds.implied.contains(place));
    keys.chain((0..join.residual.len()).filter(is_left).map(|place| join.residual[place].clone())).collect()
}
