//! Merges tables that are each in order of their first key into groups that are too.
//!
//! The key's range is cut wherever a table starts or ends. A piece that one table has to itself is passed on as it is,
//! so for rows that came in order only the groups at the tables' edges are merged.

use std::sync::Arc;

use basalt_types::task::{pause, work};
use basalt_types::{Arrange, Batch, Result};

use super::merge::{Merger, Partial};
use crate::rows::Rows;

impl Merger {
    pub async fn merge_ranges(self: &Arc<Self>, partials: Vec<Partial>) -> Result<Rows> {
        let mut cuts = Vec::new();
        for Partial { groups, keys, .. } in &partials {
            let inner = (0..groups.len()).step_by(self.context.tuning.morsel_rows);
            cuts.extend(inner.map(|row| groups.column(0).ints().get(row)));
            cuts.extend(keys.and_then(|(_, last)| last.checked_add(1)));
        }
        cuts.arrange();
        cuts.dedup();

        let (mut pieces, mut output) = (vec![Vec::<Batch>::new(); cuts.len()], self.no_rows());
        for Partial { groups, memory, .. } in partials {
            let (keys, mut start) = (groups.column(0).ints(), 0);
            while start < groups.len() {
                let next = cuts.partition_point(|&cut| cut <= keys.get(start));
                let end = cuts.get(next).map_or(groups.len(), |&cut| keys.count_below(cut));
                pieces[next - 1].push(groups.slice(start..end));
                start = end;
            }
            output.memory.absorb(memory);
            pause().await;
        }

        let (mut lanes, mut shared_rows, mut shared_bytes) = (Vec::new(), 0, 0);
        for piece in pieces.iter_mut().filter(|piece| !piece.is_empty()) {
            if piece.len() == 1 {
                output.batches.append(piece);
                continue;
            }
            let (merger, mut rows, place) = (self.clone(), self.no_rows(), output.batches.len());
            output.batches.push(Batch::default());
            rows.batches = std::mem::take(piece);
            shared_rows += rows.len();
            shared_bytes += rows.batches.iter().map(Batch::bytes).sum::<u64>();
            lanes.push(work(async move {
                let (groups, memory) = merger.merge(rows).await?;
                Ok((place, Partial::in_order(groups).await, memory))
            }));
        }
        let are_many = shared_rows > self.context.tuning.batch_rows as u64;
        for (place, groups, memory) in self.context.parallel_if(are_many, lanes).await? {
            output.batches[place] = groups;
            output.memory.absorb(memory);
        }
        output.memory.shrink(shared_bytes);
        Ok(output)
    }
}
