//! ORDER BY with a small LIMIT. Each thread keeps its best rows so far, and the worst of those is a cutoff that
//! nearly all later rows fail in one comparison.

use basalt_compute::expr::Comparison;
use basalt_compute::kernels::{compare::compare, mask};
use basalt_compute::sort::sort_few;
use basalt_types::{Batch, Buffer, Ints, Result, TaskContext};

use crate::flow::Flow;
use crate::pipeline::{Sink, run};
use crate::profile::Meter;
use crate::rows::Rows;
use crate::sort::{Layout, WordColumn};

const PURPOSE: &str = "finding the first rows in order";

/// The largest limit for which a thread can sort what it keeps in one step.
pub(crate) fn most_rows(context: &TaskContext) -> u64 {
    context.tuning.partition_rows as u64 / 4
}

/// Rows among which the first `limit` are. They have their morsel as a last column and sort key, so that ties come
/// out the same on any number of threads.
pub(crate) async fn candidates(
    context: &TaskContext,
    flow: Flow,
    mut layout: Layout,
    limit: usize,
    meter: &Meter,
) -> Result<(Rows, Layout)> {
    let key = layout.0.len();
    layout.0.push(WordColumn { key, column: flow.columns.len(), descending: false, nulls_first: false });
    let new_sink = || Best {
        kept: Rows::new(&context.budget, PURPOSE),
        len: 0,
        limit,
        cutoff: None,
        layout: layout.clone(),
        context: context.clone(),
        meter: meter.clone(),
    };
    let mut rows = Rows::new(&context.budget, PURPOSE);
    run(context, flow.pipelines, new_sink).await?.into_iter().for_each(|best| rows.append(best.kept));
    Ok((rows, layout))
}

struct Best {
    kept: Rows,
    len: usize,
    limit: usize,
    /// One row, which `limit` rows are no worse than.
    cutoff: Option<Batch>,
    layout: Layout,
    context: TaskContext,
    meter: Meter,
}

impl Sink for Best {
    async fn push(&mut self, mut batch: Batch, morsel: u64) -> Result<()> {
        let meter = self.meter.clone();
        let _timing = meter.start();
        batch.push(Ints::repeat(morsel as i64, batch.len()).into());
        if let Some(cutoff) = &self.cutoff {
            batch = self.without_hopeless(batch, cutoff);
            if !batch.is_empty() {
                batch = batch.select(&mask::positions(&self.before(&batch, cutoff)));
            }
        }
        if !batch.is_empty() {
            self.len += batch.len();
            self.kept.push(&batch)?;
        }
        if self.len >= 2 * self.limit + self.context.tuning.batch_rows / 16 {
            self.trim().await?;
        }
        Ok(())
    }
}

impl Best {
    /// Leaves out the rows that the first word alone puts after the cutoff, if those are most of them.
    fn without_hopeless(&self, batch: Batch, cutoff: &Batch) -> Batch {
        let word = &self.layout.0[0];
        let (values, bound) = (batch.column(word.column), cutoff.column(word.column));
        if !bound.is_valid(0) {
            return batch;
        }
        let comparison = if word.descending { Comparison::GreaterOrEqual } else { Comparison::LessOrEqual };
        let mut hopeful = mask::is_true(&compare(values, comparison, &bound.repeat_row(0, batch.len())));
        if let (Some(validity), true) = (values.validity(), word.nulls_first) {
            hopeful = mask::or(&hopeful, &mask::not(validity));
        }
        if 4 * mask::count(&hopeful) > batch.len() { batch } else { batch.select(&mask::positions(&hopeful)) }
    }

    /// The rows that sort before the cutoff.
    fn before(&self, batch: &Batch, cutoff: &Batch) -> Buffer<u8> {
        let (mut before, mut tied) = (Buffer::zeros(batch.len()), mask::not(&Buffer::zeros(batch.len())));
        for word in &self.layout.0 {
            let (values, bound) = (batch.column(word.column), cutoff.column(word.column).repeat_row(0, batch.len()));
            let comparison = if word.descending { Comparison::Greater } else { Comparison::Less };
            let mut earlier = mask::is_true(&compare(values, comparison, &bound));
            match (values.validity(), bound.is_valid(0), word.nulls_first) {
                (Some(validity), true, true) => earlier = mask::or(&earlier, &mask::not(validity)),
                (validity, false, false) => earlier = validity.cloned().unwrap_or_else(|| tied.clone()),
                _ => {}
            }
            before = mask::or(&before, &mask::and(&tied, &earlier));
            tied = mask::and(&tied, &compare(values, Comparison::NotDistinct, &bound).mask());
            if mask::count(&tied) == 0 {
                break;
            }
        }
        before
    }

    async fn trim(&mut self) -> Result<()> {
        let mut kept = std::mem::replace(&mut self.kept, Rows::new(&self.context.budget, PURPOSE));
        kept.memory.grow(kept.memory.bytes())?;
        let rows = Batch::concat(&kept.batches);
        let order = sort_few(&self.layout.words(&rows), self.len).await;
        self.len = self.limit;
        self.kept.push(&rows.select(&order.slice(0..self.limit)))?;
        self.cutoff = Some(self.kept.batches[0].slice(self.limit - 1..self.limit));
        Ok(())
    }
}
