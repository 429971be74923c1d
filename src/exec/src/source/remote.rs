//! Reads the answer to a query on a cluster, as it comes.

use std::sync::Arc;

use basalt_plan::remote::RemoteQuery;
use basalt_storage::Batches;
use basalt_types::task::{Work, work};
use basalt_types::{Batch, DataType, Result, bail};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Source;
use crate::profile::Meter;

/// Runs a statement, given as text, on the attachment of a name. Nothing is sent until the first batch is asked for.
pub type RunRemote = dyn Fn(&str, &str, Vec<DataType>) -> Box<dyn Batches> + Send + Sync;

/// The whole answer is one morsel, which keeps its order.
struct Answer {
    start: Arc<dyn Fn() -> Box<dyn Batches> + Send + Sync>,
    batches: Option<Box<dyn Batches>>,
}

impl Builder {
    pub fn query_cluster(&self, query: &RemoteQuery, meter: &Meter) -> Result<Flow> {
        let Some(run) = self.environment.router.remote.clone() else {
            bail!(Unsupported, "a cluster cannot be read here")
        };
        let text =
            query.text(&|id| self.join_filters.iter().rfind(|offered| offered.id == id).map(|offered| &offered.values));
        let (cluster, types) =
            (query.cluster.clone(), Vec::from_iter(query.columns.iter().map(|one| one.data_type.clone())));
        let start = Arc::new(move || run(&cluster, &text, types.clone()));
        Ok(Flow::new(Answer { start, batches: None }, query.columns.clone(), meter))
    }
}

impl Source for Answer {
    fn morsels(&self) -> u64 {
        1
    }

    fn read(&mut self, _: u64) -> Result<Batch> {
        self.batches = Some((self.start)());
        Ok(Batch::default())
    }

    fn more(&mut self) -> Option<Work<'_, Option<Batch>>> {
        let batches = self.batches.as_mut()?;
        Some(work(batches.next()))
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(Self { start: self.start.clone(), batches: None })
    }
}
