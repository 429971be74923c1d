//! Decodes the parts of a file into packs on all threads. One lane at a time cuts off a run of parts.

use std::sync::{Arc, Mutex};

use basalt_storage::{ColumnDefinition, FULL_PACK_BYTES, NewPacks, PackBuilder};
use basalt_types::task::{Work, lock, pause, wait_for, work};
use basalt_types::{Arrange, Field, Result, TaskContext};

use crate::{Batches, FEWEST_LANES, IndexedFile, Loaded, StreamedFile};

/// Each run may end in a short pack, so one that would goes on for this many.
const PACKS_PER_RUN: u64 = 4;

struct Cutter {
    /// `None` once it has ended.
    file: Option<Box<dyn StreamedFile>>,
    runs: usize,
}

pub async fn pack(file: Box<dyn StreamedFile>, context: &TaskContext) -> Result<Loaded> {
    let column = |field: &Field| ColumnDefinition::new(&field.name, field.data_type.clone());
    let columns: Arc<[_]> = file.fields().iter().map(column).collect();
    let cutter = Arc::new(Mutex::new(Some(Cutter { file: Some(file), runs: 0 })));
    let lanes = (0..context.threads().max(FEWEST_LANES))
        .map(|_| work(run_lane(cutter.clone(), columns.clone(), context.clone())));
    let lanes = Vec::from_iter(lanes);
    let mut runs = Vec::from_iter(context.parallel(lanes).await?.into_iter().flatten());
    runs.arrange_by_key(|(place, _)| *place);
    let mut packs = NewPacks::default();
    runs.into_iter().for_each(|(_, run)| packs.extend(run));
    Ok(Loaded { given: (0..columns.len()).collect(), columns: columns.to_vec(), packs, ..Loaded::default() })
}

/// Gives the packs of each run that it took, with the run's number.
async fn run_lane(
    shared: Arc<Mutex<Option<Cutter>>>,
    columns: Arc<[ColumnDefinition]>,
    context: TaskContext,
) -> Result<Vec<(usize, NewPacks)>> {
    let mut runs = Vec::new();
    loop {
        let mut cutter = wait_for(|| lock(&shared).take()).await;
        let (parts, number) = (cutter.cut(&context).await?, cutter.runs);
        *lock(&shared) = Some(cutter);
        pause().await;
        if parts.is_empty() {
            return Ok(runs);
        }
        let mut builder = PackBuilder::new(columns.clone(), &context);
        for mut part in parts {
            while let Some(batch) = part.next().await? {
                builder.push(&batch).await?;
                pause().await;
            }
        }
        runs.push((number, builder.finish().await?));
    }
}

impl Cutter {
    async fn cut(&mut self, context: &TaskContext) -> Result<Vec<Box<dyn Batches>>> {
        let (pack_rows, memory_before) = (context.tuning.pack_rows as u64, context.budget.used());
        let (mut parts, mut rows) = (Vec::new(), 0_u64);
        self.runs += 1;
        while let Some(file) = &mut self.file {
            let Some((more, part)) = file.next_part().await? else {
                self.file = None;
                break;
            };
            parts.push(part);
            rows = rows.saturating_add(more);
            let ends_well = rows % pack_rows == 0 || (rows > pack_rows && rows % pack_rows >= pack_rows / 2);
            if ends_well || rows >= PACKS_PER_RUN * pack_rows || context.budget.used() > memory_before + FULL_PACK_BYTES
            {
                break;
            }
            pause().await;
        }
        Ok(parts)
    }
}

struct InOrder {
    file: Arc<dyn IndexedFile>,
    columns: Vec<usize>,
    next: usize,
    bytes: u64,
    context: TaskContext,
}

/// All of a file's parts, which advance the progress by `bytes` between them.
pub fn in_order(file: Arc<dyn IndexedFile>, bytes: u64, context: &TaskContext) -> Box<dyn StreamedFile> {
    let columns = (0..file.fields().len()).collect();
    Box::new(InOrder { file, columns, next: 0, bytes, context: context.clone() })
}

impl StreamedFile for InOrder {
    fn fields(&self) -> &[Field] {
        self.file.fields()
    }

    fn next_part(&mut self) -> Work<'_, Option<(u64, Box<dyn Batches>)>> {
        work(async {
            let (part, parts_left) = (self.next, self.file.parts() - self.next);
            if parts_left == 0 {
                return Ok(None);
            }
            let share = self.bytes / parts_left as u64;
            self.context.progress.advance(share);
            (self.next, self.bytes) = (part + 1, self.bytes - share);
            Ok(Some((self.file.rows(part).unwrap_or(0), self.file.read(part, &self.columns, &self.context))))
        })
    }
}
