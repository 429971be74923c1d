//! Rows held in memory, and the sink that collects them.

use std::sync::Arc;

use basalt_compute::sort::concat;
use basalt_types::task::work;
use basalt_types::{Arrange, Batch, Budget, DataType, Reservation, Result, TaskContext, Vector, bail};

use crate::flow::Flow;
use crate::pipeline::{Sink, run};
use crate::profile::Meter;

/// What a batch costs for each column beyond its values.
const COLUMN_OVERHEAD: u64 = 256;

pub(crate) struct Rows {
    pub batches: Vec<Batch>,
    pub memory: Reservation,
    purpose: &'static str,
}

impl Rows {
    /// `purpose` completes the sentence "out of memory while …".
    pub fn new(budget: &Budget, purpose: &'static str) -> Self {
        Self { batches: Vec::new(), memory: budget.reservation(purpose), purpose }
    }

    pub fn len(&self) -> u64 {
        self.batches.iter().map(|batch| batch.len() as u64).sum()
    }

    /// Keeps the batch's values and nothing that it was selected from.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let batch = Batch::new(batch.columns().map(Vector::compact), batch.len());
        self.memory.grow(batch.bytes() + COLUMN_OVERHEAD * (batch.width() as u64 + 1))?;
        self.batches.push(batch);
        Ok(())
    }

    /// Adds a batch whose memory is reserved already.
    pub fn adopt(&mut self, (batch, memory): (Batch, Reservation)) {
        self.batches.push(batch);
        self.memory.absorb(memory);
    }

    pub fn append(&mut self, other: Rows) {
        self.batches.extend(other.batches);
        self.memory.absorb(other.memory);
    }

    /// All rows of a flow, in order.
    pub async fn collect(context: &TaskContext, flow: Flow, purpose: &'static str, meter: &Meter) -> Result<Self> {
        let empty = || Rows::new(&context.budget, purpose);
        let new_sink = || Collector { rows: empty(), morsels: Vec::new(), meter: meter.clone() };
        let (mut rows, mut numbered) = (empty(), Vec::new());
        for sink in run(context, flow.pipelines, new_sink).await? {
            numbered.extend(sink.morsels.into_iter().zip(sink.rows.batches));
            rows.memory.absorb(sink.rows.memory);
        }
        numbered.arrange_by_key(|(morsel, _)| *morsel);
        rows.batches = numbered.into_iter().map(|(_, batch)| batch).collect();
        Ok(rows)
    }

    /// The rows as one batch, which can be indexed by row number.
    pub async fn concat(mut self, context: &TaskContext, types: &[DataType]) -> Result<(Batch, Reservation)> {
        let len = self.len();
        if len >= i32::MAX as u64 {
            bail!(LimitExceeded, "too many rows while {}: the limit is 2,147,483,646. Filter them first", self.purpose);
        }
        if self.batches.len() <= 1 {
            let empty = || Batch::new(types.iter().map(|data_type| Vector::from_values(&[], data_type)), 0);
            return Ok((self.batches.pop().unwrap_or_else(empty), self.memory));
        }
        let batches = Arc::new(self.batches);
        let lanes = (0..types.len())
            .map(|column| work(concat_column(batches.clone(), column, context.budget.clone(), self.purpose)));
        let columns = context.parallel_if(len > context.tuning.batch_rows as u64, lanes).await?;
        let (mut batch, mut memory) = (Batch::with_len(len as usize), context.budget.reservation(self.purpose));
        for (column, held) in columns {
            batch.push(column);
            memory.absorb(held);
        }
        Ok((batch, memory))
    }
}

async fn concat_column(
    batches: Arc<Vec<Batch>>,
    column: usize,
    budget: Budget,
    purpose: &'static str,
) -> Result<(Vector, Reservation)> {
    concat(&Vec::from_iter(batches.iter().map(|batch| batch.column(column).clone())), &budget, purpose).await
}

struct Collector {
    rows: Rows,
    /// The morsel of each batch.
    morsels: Vec<u64>,
    meter: Meter,
}

impl Sink for Collector {
    async fn push(&mut self, batch: Batch, morsel: u64) -> Result<()> {
        let _timing = self.meter.start();
        self.morsels.push(morsel);
        self.rows.push(&batch)
    }
}
