//! Adds the rows of a feed to its table, and merges that table's rows whenever they have doubled.

use std::sync::Arc;

use basalt_plan::logical::Plan;
use basalt_storage::{Catalog, PackBuilder, Table, TableId};
use basalt_types::Result;
use basalt_types::task::pause;

use super::{Feed, Part, Positions};
use crate::Setup;

pub struct Keeper {
    pub feed: Feed,
    pub table: TableId,
    merge: Option<Plan>,
    /// The rows that the last merge left.
    merged_rows: u64,
    setup: Setup,
}

impl Keeper {
    pub fn new(part: &Part, first: &Positions, catalog: &Catalog, setup: Setup, feed_setup: Setup) -> Result<Self> {
        let feed = Feed::new(&part.plan, first, catalog, feed_setup)?;
        Ok(Self { feed, table: part.table, merge: part.merge.clone(), merged_rows: 0, setup })
    }

    /// `before` is as for [`Feed::rows`].
    pub async fn advance(&mut self, before: &[Arc<Table>], catalog: &mut Catalog) -> Result<()> {
        let (after, context) = (catalog.clone(), &self.setup.context);
        let (mut rows, mut is_done) = (self.feed.rows(before, &after), false);
        while !is_done {
            let (mut builder, mut count) = (None, 0);
            while count < context.tuning.pack_rows * context.threads() && !is_done {
                match rows.next().await? {
                    Some(delta) => {
                        let columns = &after.table_by_id(self.table).expect("a view has its tables").columns;
                        count += delta.len();
                        builder
                            .get_or_insert_with(|| PackBuilder::new(columns.clone(), context))
                            .push(&delta.rows)
                            .await?;
                    }
                    None => is_done = true,
                }
                pause().await;
            }
            let Some(builder) = builder else { break };
            let table = catalog.table_mut(self.table)?;
            *table = table.append(builder.finish().await?, context).await?;
            self.merged_rows = self.merged_rows.min(table.rows());
            if let Some(merge) = &self.merge
                && table.rows() >= 2 * self.merged_rows + context.tuning.batch_rows as u64
            {
                self.merged_rows = Box::pin(replace(merge, self.table, catalog, &self.setup)).await?;
            }
        }
        Ok(())
    }
}

/// Gives a table the rows of a plan in place of its own, and says how many they are.
async fn replace(plan: &Plan, id: TableId, catalog: &mut Catalog, setup: &Setup) -> Result<u64> {
    let mut rows = basalt_exec::execute(plan, setup.environment(catalog)).await?;
    let table = catalog.table_mut(id)?;
    let mut builder = PackBuilder::new(table.columns.clone(), &setup.context);
    while let Some(batch) = rows.next().await? {
        builder.push(&batch).await?;
    }
    let empty = table.emptied(table.columns.clone(), table.schema.clone());
    *table = empty.append(builder.finish().await?, &setup.context).await?;
    Ok(table.rows())
}
