//! One statement on a cluster, read a page at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use basalt_formats::{Host, Page, Pages};
use basalt_plan::remote::{decode_rows, rows_in};
use basalt_storage::Batches;
use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, DataType, Reservation, Result, TaskContext, Value};

/// What a whole remote query counts for, beside scans that count their rows.
const PROGRESS_UNITS: u64 = 10_000_000;

pub(super) struct Answer {
    host: Arc<dyn Host>,
    context: TaskContext,
    /// The attachment and the text, until they are sent.
    unsent: Option<(String, String)>,
    /// Whether the cluster's refusal only means that there are no rows.
    pub is_optional: bool,
    pub reports_progress: bool,
    /// Dropping it cancels a statement that has not ended.
    pages: Option<Box<dyn Pages>>,
    types: Vec<DataType>,
    decoded: VecDeque<Batch>,
    memory: Option<Reservation>,
    reported: u64,
}

impl Answer {
    pub fn new(host: Arc<dyn Host>, context: &TaskContext, cluster: &str, text: String, types: Vec<DataType>) -> Self {
        Self {
            host,
            context: context.clone(),
            unsent: Some((cluster.into(), text)),
            is_optional: false,
            reports_progress: false,
            pages: None,
            types,
            decoded: VecDeque::new(),
            memory: None,
            reported: 0,
        }
    }

    pub async fn send(&mut self) -> Result<()> {
        if let Some((cluster, text)) = self.unsent.take() {
            self.context.progress.expect(if self.reports_progress { PROGRESS_UNITS } else { 0 });
            self.pages = Some(self.host.clusters()?.start(&cluster, text, self.is_optional).await?);
        }
        Ok(())
    }

    /// The JSON of the next page, which may hold no rows.
    pub fn page(&mut self) -> Work<'_, Option<Vec<u8>>> {
        work(async {
            self.send().await?;
            let Some(pages) = &mut self.pages else { return Ok(None) };
            let Page { json, fraction_done, is_last } = pages.next().await?;
            if self.reports_progress {
                let done =
                    if is_last { PROGRESS_UNITS } else { (fraction_done.min(1.0) * PROGRESS_UNITS as f64) as u64 };
                self.context.progress.advance(done.saturating_sub(self.reported));
                self.reported = self.reported.max(done);
            }
            self.pages.take_if(|_| is_last);
            Ok(Some(json))
        })
    }

    pub fn all_rows(mut self) -> Work<'static, Vec<Vec<Value>>> {
        work(async move {
            let mut rows = Vec::new();
            while let Some(batch) = self.next().await? {
                let row = |row| batch.columns().zip(&self.types).map(|(column, own)| column.value(row, own)).collect();
                rows.extend((0..batch.len()).map(row));
            }
            Ok(rows)
        })
    }
}

impl Batches for Answer {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async {
            while self.decoded.is_empty() {
                self.memory = None;
                let Some(page) = self.page().await? else { break };
                // A digit and its comma can become sixteen bytes.
                self.memory =
                    Some(self.context.budget.reserve_buffer("reading a cluster's answer", 9 * page.len() as u64)?);
                for rows in rows_in(&page).chunks(self.context.tuning.batch_rows) {
                    self.decoded.push_back(decode_rows(rows, &self.types, &self.context.budget)?);
                    pause().await;
                }
            }
            Ok(self.decoded.pop_front())
        })
    }
}
