//! Slides a frame over the rows, counting how often each value is in it. Each thread slides over its own share.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::{pause, work};
use basalt_types::{Reservation, Result, TaskContext, Vector};

use super::PURPOSE;
use super::aggregate::{Framed, Ranks};
use super::frame::Spans;
use super::tally::{Change, Tally};
use crate::sort::steps;

/// Rows that enter or leave a frame between two pauses.
const MOVES_PER_STEP: usize = 1 << 13;

/// The results for all rows, in parts, and the memory that they hold.
pub(super) async fn slide(
    context: &TaskContext,
    framed: &Arc<Framed>,
    ranks: &Arc<Ranks>,
    tallies: &(dyn Fn() -> Result<Vec<Box<dyn Tally>>> + Sync),
) -> Result<(Vec<Vector>, Reservation)> {
    let (rows, mut lanes) = (framed.rows(), Vec::new());
    let share = rows.div_ceil(context.threads()).max(context.tuning.morsel_rows);
    for start in (0..rows).step_by(share) {
        let (framed, ranks, context) = (framed.clone(), ranks.clone(), context.clone());
        let slider =
            Slider { framed, ranks, tallies: tallies()?, counts: Vec::new(), size: 0, spans: Default::default() };
        lanes.push(work(async move { slider.run(&context, start..rows.min(start + share)).await }));
    }
    let (mut parts, mut memory) = (Vec::new(), context.budget.reservation(PURPOSE));
    for (own, held) in context.parallel(lanes).await? {
        parts.extend(own);
        memory.absorb(held);
    }
    Ok((parts, memory))
}

struct Slider {
    framed: Arc<Framed>,
    ranks: Arc<Ranks>,
    tallies: Vec<Box<dyn Tally>>,
    /// By rank.
    counts: Vec<u32>,
    /// The values in the frame; under DISTINCT, the different ones.
    size: u32,
    spans: [Range<usize>; 3],
}

impl Slider {
    async fn run(mut self, context: &TaskContext, rows: Range<usize>) -> Result<(Vec<Vector>, Reservation)> {
        let values = self.ranks.rows.len();
        let bytes = 4 + self.tallies.iter().map(|tally| tally.bytes_per_value()).sum::<u64>();
        let _counts = context.budget.reserve_buffer(PURPOSE, bytes * values as u64)?;
        self.counts = vec![0; values];
        self.tallies.iter_mut().for_each(|tally| tally.start(values));
        let (mut results, mut memory) = (Vec::new(), context.budget.reservation(PURPOSE));
        for step in steps(context, rows) {
            let (frames, mut sizes) = (self.framed.frames_of(step.clone())?, Vec::new());
            while sizes.len() < step.len() {
                self.advance(&frames, &mut sizes);
                pause().await;
            }
            let states = self.tallies.iter_mut().map(|tally| tally.take(&sizes)).collect::<Result<_>>()?;
            let part = self.framed.finish(states, &sizes)?.compact();
            memory.grow(part.bytes())?;
            results.push(part);
        }
        Ok((results, memory))
    }

    /// Goes on to later frames for one step. `sizes` has an entry for each frame that is done.
    #[inline(never)]
    fn advance(&mut self, frames: &[Spans], sizes: &mut Vec<u32>) {
        let mut moves = 0;
        while sizes.len() < frames[0].starts.len() {
            for (part, spans) in frames.iter().enumerate() {
                while let Some((place, enters)) = move_toward(&mut self.spans[part], spans.get(sizes.len())) {
                    self.count(place, enters);
                    moves += 1;
                    if moves >= MOVES_PER_STEP {
                        return;
                    }
                }
            }
            self.tallies.iter_mut().for_each(|tally| tally.record(self.size));
            sizes.push(self.size);
        }
    }

    fn count(&mut self, place: usize, enters: bool) {
        let rank = self.ranks.by_row[self.framed.kept.row(place as u32) as usize] as usize;
        let count = &mut self.counts[rank];
        *count = if enters { *count + 1 } else { *count - 1 };
        if !self.framed.call.distinct || *count == u32::from(enters) {
            self.size = if enters { self.size + 1 } else { self.size - 1 };
            let change = Change { place, rank, count: *count, enters };
            self.tallies.iter_mut().for_each(|tally| tally.change(change));
        }
    }
}

/// Moves one edge of `span` by one. Gives the place that has entered or left it, and which; `None` once it is there.
#[inline(always)]
fn move_toward(span: &mut Range<usize>, target: Range<usize>) -> Option<(usize, bool)> {
    if span.start == span.end {
        *span = target.start..target.start;
    }
    if span.start < target.start {
        span.next().map(|place| (place, false))
    } else if span.end > target.end {
        span.next_back().map(|place| (place, false))
    } else if span.start > target.start {
        span.start -= 1;
        Some((span.start, true))
    } else if span.end < target.end {
        span.end += 1;
        Some((span.end - 1, true))
    } else {
        None
    }
}
