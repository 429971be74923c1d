//! Sources, steps and sinks, and the loop that drives them on each thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, Result, TaskContext};

/// Pausing costs about as much as a cheap step does on a batch.
const BATCHES_PER_PAUSE: usize = 4;

/// Rows in numbered morsels, which may be read in any order.
pub(crate) trait Source: Send {
    fn morsels(&self) -> u64;
    fn read(&mut self, morsel: u64) -> Result<Batch>;
    /// The next rows of the morsel that was read last, from a source that may have to wait for them.
    fn more(&mut self) -> Option<Work<'_, Option<Batch>>> {
        None
    }
    /// A copy for another thread.
    fn fork(&self) -> Box<dyn Source>;
    fn outline(&self, _column: usize) -> Option<Outline> {
        None
    }
}

/// What is known of a source's column without reading it.
pub(crate) struct Outline {
    /// For each morsel, a bound on the stored integers. NULL counts as the greatest.
    pub greatest: Vec<i64>,
    /// At least the number of different values, NULL included.
    pub values: u64,
}

/// Some of the morsels of another source.
struct Chosen(Box<dyn Source>, Arc<[u64]>);

impl Source for Chosen {
    fn morsels(&self) -> u64 {
        self.1.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        self.0.read(self.1[morsel as usize])
    }

    fn more(&mut self) -> Option<Work<'_, Option<Batch>>> {
        self.0.more()
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(Self(self.0.fork(), self.1.clone()))
    }
}

/// Turns each batch into one or more. Any of them may be empty, so that no call needs to run for long.
pub(crate) trait Step: Send {
    /// Says which morsel the next inputs are from.
    fn begin_morsel(&mut self, _morsel: u64) {}
    fn start(&mut self, input: Batch) -> Result<Batch>;
    /// The next output for the last input.
    fn more(&mut self) -> Result<Option<Batch>> {
        Ok(None)
    }
    fn fork(&self) -> Box<dyn Step>;
}

/// One thread's share of what pipelines end in. Morsel numbers give the order of the rows.
pub(crate) trait Sink: Send + 'static {
    fn push(&mut self, batch: Batch, morsel: u64) -> impl Future<Output = Result<()>> + Send;
    fn end_morsel(&mut self, _morsel: u64) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// A step without state.
pub(crate) fn map(function: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static) -> Box<dyn Step> {
    Box::new(Map(Arc::new(function)))
}

struct Map(Arc<dyn Fn(Batch) -> Result<Batch> + Send + Sync>);

impl Step for Map {
    fn start(&mut self, input: Batch) -> Result<Batch> {
        (self.0)(input)
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(Self(self.0.clone()))
    }
}

pub(crate) struct Pipeline {
    pub source: Box<dyn Source>,
    pub steps: Vec<Box<dyn Step>>,
}

impl Pipeline {
    fn fork(&self) -> Self {
        Self { source: self.source.fork(), steps: self.steps.iter().map(|step| step.fork()).collect() }
    }

    /// A copy that reads only these morsels.
    pub fn only(&self, morsels: Vec<u64>) -> Self {
        let Self { source, steps } = self.fork();
        Self { source: Box::new(Chosen(source, morsels.into())), steps }
    }

    /// Takes `batch` through the steps from `first`, as far as it has rows.
    fn pass(&mut self, mut batch: Batch, first: usize) -> Result<Batch> {
        for step in &mut self.steps[first..] {
            if batch.is_empty() {
                break;
            }
            batch = step.start(batch)?;
        }
        Ok(batch)
    }

    /// The next output of the last step that has one, passed through the steps after it.
    fn resume(&mut self) -> Result<Option<Batch>> {
        for index in (0..self.steps.len()).rev() {
            if let Some(batch) = self.steps[index].more()? {
                return self.pass(batch, index + 1).map(Some);
            }
        }
        Ok(None)
    }
}

/// Runs the pipelines one after the other, each on all threads that it can use. Gives at least one sink.
pub(crate) async fn run<S: Sink>(
    context: &TaskContext,
    pipelines: Vec<Pipeline>,
    new_sink: impl Fn() -> S,
) -> Result<Vec<S>> {
    let mut sinks = vec![new_sink()];
    let mut first_morsel = 0;
    for pipeline in pipelines {
        let morsels = pipeline.source.morsels();
        let claims = Arc::new(Claims { next: 0.into(), morsels, first_morsel, batch_rows: context.tuning.batch_rows });
        let threads = morsels.min(context.threads() as u64) as usize;
        if threads <= 1 {
            drive(pipeline, &claims, &mut sinks[0]).await?;
        } else {
            let lanes = Vec::from_iter((0..threads).map(|_| {
                let (pipeline, claims, mut sink) =
                    (pipeline.fork(), claims.clone(), sinks.pop().unwrap_or_else(&new_sink));
                work(async move { drive(pipeline, &claims, &mut sink).await.map(|()| sink) })
            }));
            sinks.extend(context.parallel(lanes).await?);
        }
        first_morsel += morsels;
    }
    Ok(sinks)
}

struct Claims {
    next: AtomicU64,
    morsels: u64,
    /// The number that sinks see for this pipeline's first morsel.
    first_morsel: u64,
    batch_rows: usize,
}

async fn drive(mut pipeline: Pipeline, claims: &Claims, sink: &mut impl Sink) -> Result<()> {
    loop {
        let claimed = claims.next.fetch_add(1, Relaxed);
        if claimed >= claims.morsels {
            return Ok(());
        }
        let (mut rows, morsel) = (pipeline.source.read(claimed)?, claims.first_morsel + claimed);
        pipeline.steps.iter_mut().for_each(|step| step.begin_morsel(morsel));
        let mut batches = 0;
        loop {
            for piece in rows.chunks(claims.batch_rows) {
                let mut output = Some(pipeline.pass(piece, 0)?);
                while let Some(batch) = output {
                    if !batch.is_empty() {
                        sink.push(batch, morsel).await?;
                    }
                    batches += 1;
                    if batches % BATCHES_PER_PAUSE == 0 {
                        pause().await;
                    }
                    output = pipeline.resume()?;
                }
            }
            let Some(more) = pipeline.source.more() else { break };
            let Some(more) = more.await? else { break };
            rows = more;
            pause().await;
        }
        sink.end_morsel(morsel).await?;
        pause().await;
    }
}
