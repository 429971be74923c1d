//! LIMIT with a negative count: the last rows.

use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_plan::logical::{Node, Plan};
use basalt_types::Result;
use basalt_types::task::work;

use crate::builder::Builder;
use crate::flow::Flow;
use crate::rows::Rows;

const PURPOSE: &str = "keeping the last rows";
const MOST_MORSELS_AT_ONCE: u64 = 64;

impl Builder {
    /// The last `count` rows of the plan's input. Morsels are read from the end, until they have given enough.
    pub async fn tail(&mut self, plan: &Plan, wanted: &[ColumnId], count: u64) -> Result<Flow> {
        let (meter, context, input) = (self.meter(plan), self.environment.task.clone(), &plan.inputs[0]);
        let mut flow = match &input.node {
            Node::Sort(keys) if count <= crate::top::most_rows(&context) && !self.is_in_order(input) => {
                work(self.sort_last(input, keys, wanted, count)).await?
            }
            _ => self.flow(input, wanted).await?,
        };
        let (columns, mut rows) = (flow.columns.clone(), Rows::new(&context.budget, PURPOSE));
        if let [pipeline] = &mut flow.pipelines[..] {
            let (mut end, mut step) = (pipeline.source.morsels(), 1);
            while end > 0 && rows.len() < count {
                let start = end.saturating_sub(step);
                let part = Flow { pipelines: vec![pipeline.only((start..end).collect())], columns: Vec::new() };
                let mut earlier = Rows::collect(&context, part, PURPOSE, &meter).await?;
                earlier.append(rows);
                (rows, end, step) = (earlier, start, MOST_MORSELS_AT_ONCE.min(2 * step));
            }
        } else {
            // A later pipeline may need the earlier ones to have run, as that of a right join's unmatched rows does.
            rows = Rows::collect(&context, flow, PURPOSE, &meter).await?;
        }
        let mut surplus = rows.len().saturating_sub(count);
        rows.batches.retain_mut(|batch| {
            let dropped = surplus.min(batch.len() as u64);
            (surplus, *batch) = (surplus - dropped, batch.slice(dropped as usize..batch.len()));
            !batch.is_empty()
        });
        Ok(self.replay(Arc::new(rows), columns, &meter))
    }
}
