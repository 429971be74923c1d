//! Runs plans.
//!
//! A plan becomes pipelines. Each has a source that is read a morsel at a time, steps that pass batches along, and a
//! sink. Every thread works on its own copy of the steps and the sink, and claims morsels until none are left. An
//! operator that needs all of its input, such as a sort or the indexed side of a join, is the sink of the pipelines
//! below it and the source of those above:
//!
//! ```text
//! scan orders → collect, index ─┐
//! scan lineitem → probe ────────┴→ group ─→ merge ─→ collect, sort ─→ stream
//! ```

mod aggregate;
mod builder;
mod flow;
mod group_top;
mod join;
mod limit;
mod numbering;
mod pipeline;
mod profile;
mod recursive;
mod router;
mod rows;
mod series;
mod shortcut;
mod sort;
mod source;
mod stream;
mod tail;
mod top;
mod unnest;
mod whole;
mod window;

use std::sync::Arc;

use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Plan, SharedId};
use basalt_storage::Catalog;
use basalt_types::task::{Work, work};
use basalt_types::{Batch, Result, TaskContext};

pub use limit::{last_rows, rows_kept};
pub use profile::Profiler;
pub use router::{Router, Usage};
pub use shortcut::Shortcut;
pub use source::RunRemote;
pub use stream::RowStream;

/// What one run of a plan works with.
pub struct Environment {
    pub task: TaskContext,
    /// The snapshot that is read.
    pub catalog: Catalog,
    pub statement: Arc<StatementContext>,
    pub router: Arc<Router>,
    pub profiler: Option<Arc<Profiler>>,
}

/// Does all the work that must come before the first row, and gives the rows as a stream.
pub async fn execute(plan: &Plan, environment: Environment) -> Result<RowStream> {
    stream_all(builder::Builder::new(environment), plan).await
}

/// Like [`execute`], for a plan whose `SharedScan`s of `id` read the given rows.
pub async fn execute_over(
    plan: &Plan,
    (id, batches): (SharedId, &[Batch]),
    environment: Environment,
) -> Result<RowStream> {
    let mut rows = rows::Rows::new(&environment.task.budget, "keeping a subquery's rows");
    batches.iter().try_for_each(|batch| rows.push(batch))?;
    let mut builder = builder::Builder::new(environment);
    builder.shared.push((id, Arc::new(rows)));
    stream_all(builder, plan).await
}

#[inline(never)]
fn stream_all(mut builder: builder::Builder, plan: &Plan) -> Work<'_, RowStream> {
    work(async move { builder.stream(plan, &flow::ids_of(&plan.columns())).await })
}
