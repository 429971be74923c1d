//! Reads the wanted columns of a file, leaving out the parts that the filter above it rules out.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_plan::logical::{FileScan, Plan};
use basalt_plan::route::parts_to_read;
use basalt_storage::{Batches, IndexedFile};
use basalt_types::task::{Work, work};
use basalt_types::{Arrange, Batch, Result, TaskContext};

use crate::builder::{Builder, columns_of};
use crate::flow::Flow;
use crate::pipeline::Source;

/// Each part is a morsel.
struct Parts {
    file: Arc<dyn IndexedFile>,
    parts: Arc<[usize]>,
    columns: Vec<usize>,
    context: TaskContext,
    current: Option<Box<dyn Batches>>,
}

impl Builder {
    /// The caller still has to apply `filters`.
    pub fn scan_file(&self, plan: &Plan, scan: &FileScan, wanted: &[ColumnId], filters: &[Expr]) -> Flow {
        let (file, context, meter) = (scan.file.clone(), self.environment.task.clone(), self.meter(plan));
        let parts: Arc<[usize]> = parts_to_read(scan, filters, &self.environment.statement).into();
        if parts.len() < file.parts() {
            meter.note(format_args!("read {} of {} row groups", parts.len(), file.parts()));
        }
        context.progress.expect(parts.iter().filter_map(|&part| file.rows(part)).fold(0, u64::saturating_add));
        let mut distinct = wanted.to_vec();
        distinct.arrange();
        distinct.dedup();
        let columns = distinct.iter().map(|&id| scan.position_of(id)).collect();
        Flow::new(Parts { file, parts, columns, context, current: None }, columns_of(plan, &distinct), &meter)
    }
}

impl Source for Parts {
    fn morsels(&self) -> u64 {
        self.parts.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        self.current = Some(self.file.read(self.parts[morsel as usize], &self.columns, &self.context));
        Ok(Batch::default())
    }

    fn more(&mut self) -> Option<Work<'_, Option<Batch>>> {
        let (batches, progress) = (self.current.as_mut()?, &self.context.progress);
        Some(work(async move { Ok(batches.next().await?.inspect(|batch| progress.advance(batch.len() as u64))) }))
    }

    fn fork(&self) -> Box<dyn Source> {
        let (file, parts, columns) = (self.file.clone(), self.parts.clone(), self.columns.clone());
        Box::new(Self { file, parts, columns, context: self.context.clone(), current: None })
    }
}
