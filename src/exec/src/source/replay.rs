//! Rows that are in memory already: VALUES, and the outputs of operators that have run.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use basalt_compute::expr::{Expr, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::Column;
use basalt_types::task::{lock, pause};
use basalt_types::{Batch, Reservation, Result, Vector, ranges};

use super::morsel_rows;
use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Source;
use crate::profile::Meter;
use crate::rows::Rows;

const VALUES_PER_STEP: usize = 8192;

/// A batch's place among the rows, and some of its rows.
type Morsel = (usize, Range<usize>);

#[derive(Clone)]
struct Replay {
    rows: Arc<Rows>,
    morsels: Arc<[Morsel]>,
}

/// Rows that are read once, and freed as that happens.
struct Drain {
    morsels: Vec<Mutex<Batch>>,
    memory: Mutex<Reservation>,
}

impl Builder {
    /// The batches must own their values, and not be selected from others.
    pub fn drain(&self, rows: Rows, columns: Vec<Column>, meter: &Meter) -> Flow {
        let step = morsel_rows(&self.environment.task, rows.len());
        let morsels = rows.batches.iter().flat_map(|batch| batch.chunks(step)).map(Mutex::new).collect();
        Flow::new(Arc::new(Drain { morsels, memory: Mutex::new(rows.memory) }), columns, meter)
    }

    pub fn replay(&self, rows: Arc<Rows>, columns: Vec<Column>, meter: &Meter) -> Flow {
        let step = morsel_rows(&self.environment.task, rows.len());
        let morsels = rows
            .batches
            .iter()
            .enumerate()
            .flat_map(|(index, batch)| ranges(0..batch.len(), step).map(move |rows| (index, rows)));
        Flow::new(Replay { morsels: morsels.collect(), rows }, columns, meter)
    }

    pub async fn values(&self, columns: &[Column], values: &[Vec<Expr>], meter: &Meter) -> Result<Flow> {
        let (context, statement) = (&self.environment.task, &self.environment.statement);
        let mut rows = Rows::new(&context.budget, "reading VALUES");
        let step = (VALUES_PER_STEP / columns.len().max(1)).clamp(1, context.tuning.batch_rows);
        for chunk in values.chunks(step) {
            rows.push(&values_batch(columns, chunk, statement)?)?;
            pause().await;
        }
        Ok(self.replay(Arc::new(rows), columns.to_vec(), meter))
    }
}

pub(crate) fn values_batch(columns: &[Column], rows: &[Vec<Expr>], statement: &Arc<StatementContext>) -> Result<Batch> {
    let mut batch = Batch::with_len(rows.len());
    for (index, column) in columns.iter().enumerate() {
        let cells = Result::<Vec<_>>::from_iter(rows.iter().map(|row| evaluate_constant(&row[index], statement)));
        batch.push(Vector::from_values(&cells?, &column.data_type));
    }
    Ok(batch)
}

impl Source for Arc<Drain> {
    fn morsels(&self) -> u64 {
        self.morsels.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let batch = std::mem::take(&mut *lock(&self.morsels[morsel as usize]));
        lock(&self.memory).shrink(batch.bytes());
        Ok(batch)
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}

impl Source for Replay {
    fn morsels(&self) -> u64 {
        self.morsels.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let (batch, range) = &self.morsels[morsel as usize];
        Ok(self.rows.batches[*batch].slice(range.clone()))
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}
