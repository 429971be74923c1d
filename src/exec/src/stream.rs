//! Hands a flow's rows to a consumer in order, while threads work a bounded distance ahead.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use basalt_types::task::{Work, lock, pause, wait_for, work};
use basalt_types::vector::Picks;
use basalt_types::{Batch, Data, Reservation, Result, TaskContext, Vector};

use crate::flow::Flow;
use crate::limit::Window;
use crate::pipeline::{Sink, run};
use crate::profile::Meter;
use crate::rows::Rows;

/// Batches and morsels that may wait for the consumer, per thread.
const AHEAD_PER_THREAD: usize = 24;

#[derive(Default)]
struct Queue {
    /// The morsel that the consumer is at, which is the first of `morsels`.
    first: u64,
    morsels: VecDeque<Morsel>,
    batches: usize,
    /// Whether an OFFSET will throw away the batches that come next.
    is_skipping: bool,
}

#[derive(Default)]
struct Morsel {
    batches: VecDeque<(Batch, Reservation)>,
    ended: bool,
}

impl Queue {
    fn morsel(&mut self, number: u64) -> &mut Morsel {
        let index = (number - self.first) as usize;
        if self.morsels.len() <= index {
            self.morsels.resize_with(index + 1, Morsel::default);
        }
        &mut self.morsels[index]
    }

    /// Whether the consumer can take a batch or move to the next morsel.
    fn has_news(&self) -> bool {
        self.morsels.front().is_some_and(|morsel| morsel.ended || !morsel.batches.is_empty())
    }

    fn pop(&mut self) -> Option<Batch> {
        while self.has_news() {
            if let Some((batch, _)) = self.morsels[0].batches.pop_front() {
                self.batches -= 1;
                return Some(batch);
            }
            self.morsels.pop_front();
            self.first += 1;
        }
        None
    }
}

/// Copies text that is scattered over its source, which every later pass over it would have to chase.
fn lay_out(column: &Vector) -> Vector {
    match column.data() {
        Data::Texts(texts) if matches!(texts.picks(), Picks::Codes(_)) => column.compact(),
        _ => column.clone(),
    }
}

struct Producer {
    queue: Arc<Mutex<Queue>>,
    context: TaskContext,
}

impl Producer {
    /// The morsel that the consumer waits for always has room.
    async fn wait_for_room(&self, morsel: u64) {
        let most = AHEAD_PER_THREAD * self.context.threads();
        let has_room =
            |queue: &Queue| queue.batches + queue.morsels.len() < most || (morsel == queue.first && !queue.has_news());
        wait_for(|| has_room(&lock(&self.queue)).then_some(())).await;
    }
}

impl Sink for Producer {
    async fn push(&mut self, batch: Batch, morsel: u64) -> Result<()> {
        let is_skipping = lock(&self.queue).is_skipping;
        // Counting the bytes gathers the columns, here on the producing thread.
        let bytes = if is_skipping { 8 * (batch.len() * batch.width()) as u64 } else { batch.bytes() };
        let memory = self.context.budget.reserve_buffer("handing over rows", bytes)?;
        let batch = if is_skipping { batch } else { Batch::new(batch.columns().map(lay_out), batch.len()) };
        self.wait_for_room(morsel).await;
        {
            let mut queue = lock(&self.queue);
            queue.morsel(morsel).batches.push_back((batch, memory));
            queue.batches += 1;
        }
        // The consumer may need no more than this.
        pause().await;
        Ok(())
    }

    async fn end_morsel(&mut self, morsel: u64) -> Result<()> {
        self.wait_for_room(morsel).await;
        lock(&self.queue).morsel(morsel).ended = true;
        Ok(())
    }
}

/// The rows of a query. Dropping it stops the work.
pub struct RowStream {
    queue: Arc<Mutex<Queue>>,
    /// `None` once it has ended.
    producing: Option<Work<'static, ()>>,
    window: Window,
    limit_meter: Meter,
    /// How many rows there will be, where that is known before the first; otherwise 0.
    pub expected_rows: u64,
}

impl RowStream {
    pub(crate) fn new(context: &TaskContext, flow: Flow, window: Window, limit_meter: Meter) -> Self {
        let queue = Arc::<Mutex<Queue>>::default();
        let (shared, context) = (queue.clone(), context.clone());
        let producing = work(async move {
            let new_sink = || Producer { queue: shared.clone(), context: context.clone() };
            run(&context, flow.pipelines, new_sink).await.map(drop)
        });
        Self { queue, producing: Some(producing), window, limit_meter, expected_rows: 0 }
    }

    /// The next batch, which is never empty.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while !self.window.is_past() {
            let popped = {
                let mut queue = lock(&self.queue);
                queue.is_skipping = self.window.still_to_skip() > 0;
                queue.pop()
            };
            match (popped, &mut self.producing) {
                (Some(batch), _) => {
                    let kept = self.window.advance(batch.len());
                    self.limit_meter.set_rows(self.window.taken());
                    if !kept.is_empty() {
                        return Ok(Some(batch.slice(kept)));
                    }
                }
                (None, None) => break,
                (None, Some(producing)) => {
                    let ended = poll_fn(|waker| match producing.as_mut().poll(waker) {
                        Poll::Pending if lock(&self.queue).has_news() => Poll::Ready(Ok(false)),
                        state => state.map_ok(|()| true),
                    });
                    match ended.await {
                        Ok(false) => pause().await,
                        outcome => {
                            self.producing = None;
                            outcome?;
                        }
                    }
                }
            }
        }
        self.producing = None;
        Ok(None)
    }

    pub(crate) async fn collect(mut self, context: &TaskContext) -> Result<Rows> {
        let mut rows = Rows::new(&context.budget, "keeping a subquery's rows");
        while let Some(batch) = self.next().await? {
            rows.push(&batch)?;
        }
        Ok(rows)
    }
}
