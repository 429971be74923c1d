//! Recursive queries. Each round builds and runs the repeated part on the rows that the round before added.

use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_compute::group::Grouper;
use basalt_plan::logical::{Node, Plan};
use basalt_types::task::pause;
use basalt_types::{Reservation, Result};

use crate::builder::{Builder, columns_of};
use crate::flow::{Flow, ids_of};
use crate::rows::Rows;

const PURPOSE: &str = "running a recursive query, which may never end";
/// A round may add a single row, and a batch costs far more than a row does.
const BATCHES_PER_MERGE: usize = 256;

/// The recursive query whose rows `plan` only filters and projects.
pub(crate) fn recursion_below(plan: &Plan) -> Option<&Plan> {
    match plan.node {
        Node::Recursive { .. } => Some(plan),
        Node::Filter(_) | Node::Project(_) => recursion_below(&plan.inputs[0]),
        _ => None,
    }
}

impl Builder {
    /// At least the first `limit` rows of `top`, which has a [recursion below](recursion_below) it.
    pub async fn recurse(&mut self, top: &Plan, wanted: &[ColumnId], limit: u64) -> Result<Flow> {
        let plan = recursion_below(top).expect("the caller has looked");
        let Node::Recursive { id, columns, distinct } = &plan.node else { unreachable!("it was found as one") };
        let (context, meter) = (self.environment.task.clone(), self.meter(plan));
        let types = Vec::from_iter(columns.iter().map(|column| column.data_type.clone()));
        let mut seen = distinct.then(|| (Grouper::new(&types), context.budget.reservation(PURPOSE)));
        let (mut all, mut recent) = (Rows::new(&context.budget, PURPOSE), Rows::new(&context.budget, PURPOSE));
        let (outer, mut part, mut found, mut rounds) = (self.shared.len(), &plan.inputs[0], 0, 0);
        while found < limit {
            let flow = self.flow(part, &ids_of(&part.columns())).await?;
            let mut added = Rows::collect(&context, flow, PURPOSE, &meter).await?;
            if let Some((grouper, memory)) = &mut seen {
                added = self.unseen(added, grouper, memory).await?;
            }
            if added.len() == 0 {
                break;
            }
            self.shared.truncate(outer);
            self.shared.push((*id, Arc::new(added)));
            let flow = self.flow(top, wanted).await?;
            let (types, output) = (flow.types(), Rows::collect(&context, flow, PURPOSE, &meter).await?);
            (part, found, rounds) = (&plan.inputs[1], found + output.len(), rounds + 1);
            recent.append(output);
            if recent.batches.len() >= BATCHES_PER_MERGE {
                all.adopt(
                    std::mem::replace(&mut recent, Rows::new(&context.budget, PURPOSE))
                        .concat(&context, &types)
                        .await?,
                );
            }
            pause().await;
        }
        self.shared.truncate(outer);
        meter.note(format_args!("{rounds} rounds; the rows below are those of the last"));
        all.append(recent);
        Ok(self.replay(Arc::new(all), columns_of(top, wanted), &meter))
    }

    /// The first of each set of equal rows that `seen` has not met.
    async fn unseen(&self, rows: Rows, seen: &mut Grouper, memory: &mut Reservation) -> Result<Rows> {
        let mut new = Rows::new(&self.environment.task.budget, PURPOSE);
        for batch in &rows.batches {
            let (_, first_rows) = seen.number(&Vec::from_iter(batch.columns().cloned()), batch.len());
            memory.resize(2 * seen.bytes())?;
            if !first_rows.is_empty() {
                new.push(&batch.select(&first_rows))?;
            }
            pause().await;
        }
        Ok(new)
    }
}
