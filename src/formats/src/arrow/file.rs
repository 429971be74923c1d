//! Opens a file by its footer. A part is a run of record batches, or some rows of a large one.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, Field, Reservation, Result, TaskContext, bail};

use super::batch::{Body, Definitions, Message, RecordBatch};
use super::flat::Table;
use super::{CONTINUATION, DICTIONARY_BATCH, MAGIC, RECORD_BATCH};
use crate::typed::{damaged, malformed, read_footer, read_ranges};
use crate::{Batches, ByteSource, Bytes, IndexedFile, PURPOSE};

/// A run of record batches ends once it has this many bytes, and one batch that has twice as many is divided.
const PART_BYTES: u64 = 8 << 20;
/// A shorter body comes with its header, which saves a round trip for the columns that are wanted.
const SHORT_BODY_BYTES: u64 = 256 << 10;

/// Where a message is.
#[derive(Clone)]
struct Block {
    start: u64,
    body: Range<u64>,
}

impl Block {
    fn read_all(footer: Table, id: usize, file_size: u64) -> Result<Vec<Self>> {
        let mut total = 0;
        let read = |words: &[[u8; 8]; 3]| {
            let [start, header_len, body_len] = words.map(u64::from_le_bytes);
            let body_start = start.saturating_add(header_len & u64::from(u32::MAX));
            let body = body_start..body_start.saturating_add(body_len);
            // The sum keeps a small file from listing one message over and over.
            total += (body.end - start).min(file_size);
            if body.end > file_size || total > file_size { Err(malformed()) } else { Ok(Self { start, body }) }
        };
        footer.structs(id)?.iter().map(read).collect()
    }

    fn first_read(&self) -> Range<u64> {
        self.start..if self.body.end - self.body.start < SHORT_BODY_BYTES { self.body.end } else { self.body.start }
    }

    /// `bytes` are those of [`Block::first_read`].
    fn open<'a>(&self, bytes: &'a Bytes, kind: i64, file: &Arc<dyn ByteSource>) -> Result<(Table<'a>, Body)> {
        let header = &bytes[..(self.body.start - self.start) as usize];
        let message = Message::read(header.strip_prefix(&CONTINUATION).unwrap_or(header).get(4..).unwrap_or_default())?;
        if message.kind != kind || message.body_len != self.body.end - self.body.start {
            return Err(damaged("its footer does not match its messages"));
        }
        let body = match self.first_read().end == self.body.end {
            true => {
                Body { source: Arc::new(bytes.clone()), range: header.len() as u64..bytes.size(), is_in_memory: true }
            }
            false => Body { source: file.clone(), range: self.body.clone(), is_in_memory: false },
        };
        Ok((message.header, body))
    }
}

enum Part {
    Run(Vec<Block>),
    Rows(Arc<RecordBatch>, Range<usize>),
}

struct ArrowFile {
    source: Arc<dyn ByteSource>,
    definitions: Definitions,
    parts: Vec<Part>,
    _memory: Reservation,
}

pub async fn open_arrow_file(source: Arc<dyn ByteSource>, context: &TaskContext) -> Result<Arc<dyn IndexedFile>> {
    let Some(bytes) = read_footer(&*source, MAGIC).await? else {
        bail!(InvalidFile, "the file is cut short, or is not an Arrow file: it does not end with \"ARROW1\"");
    };
    let (footer, budget) = (Table::root(&bytes)?, &context.budget);
    let mut memory = budget.reserve_buffer(PURPOSE, 4 * bytes.size())?;
    let mut definitions = Definitions::new(footer.table(1)?.ok_or_else(malformed)?, budget)?;
    for block in Block::read_all(footer, 2, source.size())? {
        let bytes = source.read(block.first_read()).await?;
        let (header, body) = block.open(&bytes, DICTIONARY_BATCH, &source)?;
        definitions.read_dictionary(header, body, budget).await?;
        pause().await;
    }
    let mut parts = Vec::new();
    let mut run_bytes = 0;
    for block in Block::read_all(footer, 3, source.size())? {
        let len = block.body.end - block.start;
        match parts.last_mut() {
            _ if len >= 2 * PART_BYTES => {
                let bytes = source.read(block.first_read()).await?;
                let (header, body) = block.open(&bytes, RECORD_BATCH, &source)?;
                let batch = RecordBatch::read(header, body, &definitions, budget)?;
                memory.grow((2 * size_of::<Part>() * batch.parts(context).count()) as u64)?;
                parts.extend(batch.parts(context).map(|rows| Part::Rows(batch.clone(), rows)));
            }
            Some(Part::Run(blocks)) if run_bytes < PART_BYTES => {
                blocks.push(block);
                run_bytes += len;
            }
            _ => {
                parts.push(Part::Run(vec![block]));
                run_bytes = len;
            }
        }
    }
    Ok(Arc::new(ArrowFile { source, definitions, parts, _memory: memory }))
}

impl IndexedFile for ArrowFile {
    fn fields(&self) -> &[Field] {
        &self.definitions.schema.fields
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn rows(&self, _part: usize) -> Option<u64> {
        None
    }

    fn read(&self, part: usize, columns: &[usize], context: &TaskContext) -> Box<dyn Batches> {
        match &self.parts[part] {
            Part::Rows(batch, rows) => batch.reader(rows.clone(), columns, context),
            Part::Run(blocks) => Box::new(Run {
                source: self.source.clone(),
                definitions: self.definitions.clone(),
                columns: columns.to_vec(),
                context: context.clone(),
                blocks: blocks.clone(),
                first_reads: Vec::new(),
                next: 0,
                current: None,
            }),
        }
    }
}

struct Run {
    source: Arc<dyn ByteSource>,
    definitions: Definitions,
    columns: Vec<usize>,
    context: TaskContext,
    blocks: Vec<Block>,
    first_reads: Vec<Bytes>,
    next: usize,
    current: Option<Box<dyn Batches>>,
}

impl Batches for Run {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async move {
            if self.next == 0 {
                let ranges = Vec::from_iter(self.blocks.iter().map(Block::first_read));
                self.first_reads = read_ranges(&*self.source, &ranges).await?;
            }
            loop {
                if let Some(current) = &mut self.current
                    && let Some(batch) = current.next().await?
                {
                    return Ok(Some(batch));
                }
                let Some(block) = self.blocks.get(self.next) else { return Ok(None) };
                let (header, body) = block.open(&self.first_reads[self.next], RECORD_BATCH, &self.source)?;
                let batch = RecordBatch::read(header, body, &self.definitions, &self.context.budget)?;
                self.current = Some(batch.reader(0..batch.rows, &self.columns, &self.context));
                self.next += 1;
                pause().await;
            }
        })
    }
}
