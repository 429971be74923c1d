//! Expressions computed for all rows that an operator holds, each as one vector that can be indexed by row number.

use std::sync::Arc;

use basalt_compute::aggregate::Aggregation;
use basalt_compute::expr::{Expr, evaluate_constant};
use basalt_compute::kernels::mask;
use basalt_compute::sort::SortColumn;
use basalt_plan::logical::{AggregateCall, Column, SortKey};
use basalt_types::{Batch, Reservation, Result, Vector};

use crate::builder::Builder;
use crate::profile::Meter;
use crate::rows::Rows;

const PURPOSE: &str = "gathering the arguments of an aggregate or window function";

pub(crate) struct WholeColumns {
    /// Each expression, and its column.
    places: Vec<(Expr, usize)>,
    batch: Batch,
    _memory: Reservation,
}

impl WholeColumns {
    pub fn find(&self, expr: &Expr) -> Option<&Vector> {
        self.places.iter().find(|(known, _)| known == expr).map(|(_, column)| self.batch.column(*column))
    }

    pub fn get(&self, expr: &Expr) -> Vector {
        self.find(expr).expect("the expression was computed").clone()
    }
}

/// The expressions of a call that are computed for each row.
pub(crate) fn inputs_of(call: &AggregateCall) -> Vec<&Expr> {
    let is_constant = |index| index == 1 && call.arguments.len() == 2 && call.function.takes_constant();
    call.exprs().enumerate().filter(|(index, _)| !is_constant(*index)).map(|(_, expr)| expr).collect()
}

impl Builder {
    pub async fn whole_columns(
        &mut self,
        rows: &Arc<Rows>,
        columns: &[Column],
        exprs: Vec<&Expr>,
        meter: &Meter,
    ) -> Result<WholeColumns> {
        let mut flow = self.replay(rows.clone(), columns.to_vec(), meter);
        let positions = self.compute(&mut flow, 0, &exprs, meter);
        let (context, types) = (&self.environment.task, flow.types());
        let (rows, _timing) = (Rows::collect(context, flow, PURPOSE, meter).await?, meter.start());
        let (batch, memory) = rows.concat(context, &types).await?;
        Ok(WholeColumns { places: exprs.into_iter().cloned().zip(positions).collect(), batch, _memory: memory })
    }

    /// `input` must hold the call's [inputs](inputs_of).
    pub fn aggregation(&self, call: &AggregateCall, input: &WholeColumns) -> Result<Aggregation> {
        let split = if call.function.takes_constant() { 1 } else { call.arguments.len() };
        let (arguments, constant) = call.arguments.split_at(split);
        let constant = constant.first().map(|expr| evaluate_constant(expr, &self.environment.statement));
        let key = |&SortKey { ref expr, descending, nulls_first }| SortColumn {
            values: input.get(expr),
            data_type: expr.data_type.clone(),
            descending,
            nulls_first,
        };
        let filter = call.filter.as_ref().map(|filter| input.get(filter));
        Ok(Aggregation {
            function: call.function,
            signature: call.signature(),
            arguments: arguments.iter().map(|argument| input.get(argument)).collect(),
            constant: constant.transpose()?,
            distinct: call.distinct,
            order: call.order.iter().map(key).collect(),
            filter: filter.map(|filter| filter.clone().with_validity(Some(mask::is_true(&filter)))),
        })
    }
}
