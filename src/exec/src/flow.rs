//! The rows of a subplan, as pipelines that have yet to be run.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Evaluator, Expr, Filter};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::Column;
use basalt_types::{Batch, DataType, Result};

use crate::pipeline::{Pipeline, Source, Step, map};
use crate::profile::Meter;

pub(crate) struct Flow {
    /// Their outputs, one after the other, are the rows.
    pub pipelines: Vec<Pipeline>,
    pub columns: Vec<Column>,
}

impl Flow {
    pub fn new(source: impl Source + 'static, columns: Vec<Column>, meter: &Meter) -> Self {
        Self { pipelines: vec![Pipeline { source: meter.time_source(Box::new(source)), steps: Vec::new() }], columns }
    }

    pub fn ids(&self) -> Vec<ColumnId> {
        ids_of(&self.columns)
    }

    pub fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|column| column.data_type.clone()).collect()
    }

    pub fn position(&self, id: ColumnId) -> usize {
        self.columns.iter().position(|column| column.id == id).expect("the input has every column read")
    }

    pub fn then(&mut self, step: Box<dyn Step>, meter: &Meter) {
        let step = meter.time_step(step);
        self.pipelines.iter_mut().for_each(|pipeline| pipeline.steps.push(step.fork()));
    }

    /// Leaves exactly these columns.
    pub fn keep(&mut self, wanted: &[ColumnId]) {
        if self.ids() != wanted {
            let positions = Vec::from_iter(wanted.iter().map(|&id| self.position(id)));
            self.columns = positions.iter().map(|&position| self.columns[position].clone()).collect();
            self.then(map(move |batch| Ok(batch.project(positions.iter().copied()))), &Meter::default());
        }
    }

    /// Replaces the columns by computed ones.
    pub fn project(&mut self, columns: &[(ColumnId, Expr)], statement: &Arc<StatementContext>, meter: &Meter) {
        match Option::<Vec<_>>::from_iter(columns.iter().map(|(_, expr)| expr.as_column())) {
            Some(sources) => self.keep(&sources),
            None => {
                let evaluator = Evaluator::new(columns.iter().map(|(_, expr)| expr), &self.ids(), statement.clone());
                self.then(Box::new(evaluator), meter);
            }
        }
        self.columns = columns.iter().map(|(id, expr)| Column { id: *id, data_type: expr.data_type.clone() }).collect();
    }
}

pub(crate) fn ids_of(columns: &[Column]) -> Vec<ColumnId> {
    columns.iter().map(|column| column.id).collect()
}

/// The `wanted` columns, and those that `exprs` read, each once.
pub(crate) fn with_inputs_of<'a>(wanted: &[ColumnId], exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<ColumnId> {
    let mut columns = wanted.to_vec();
    for id in exprs.into_iter().flat_map(Expr::columns) {
        if !columns.contains(&id) {
            columns.push(id);
        }
    }
    columns
}

impl Step for Evaluator {
    fn start(&mut self, input: Batch) -> Result<Batch> {
        self.evaluate(&input)
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(Evaluator::fork(self))
    }
}

impl Step for Filter {
    fn start(&mut self, input: Batch) -> Result<Batch> {
        self.apply(input)
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(Filter::fork(self))
    }
}
