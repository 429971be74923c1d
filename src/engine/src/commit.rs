//! The way of a statement's or a load's changes into the state that others see.

use basalt_storage::Catalog;
use basalt_types::{Result, TaskContext};

use crate::Database;
use crate::state::Writer;
use crate::task::Output;

impl Database {
    /// Ends a statement or a load, also one inside a transaction.
    pub(crate) async fn commit(&self, mut writer: Writer, context: &TaskContext, output: &Output) -> Result<()> {
        let before = writer.base();
        self.before_publish(&before, &mut writer.catalog, context).await?;
        writer.commit();
        output.note_commit();
        Ok(())
    }

    /// Adds what follows from a statement's changes. An error fails the statement. Recovery and replicas do not come
    /// here: they are given the outcome.
    async fn before_publish(&self, before: &Catalog, after: &mut Catalog, context: &TaskContext) -> Result<()> {
        self.follow_streams(before, after, context).await?;
        self.maintain_views(before, after, context).await
    }
}
