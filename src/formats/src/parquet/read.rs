//! Opens a file by its footer, and reads the chosen columns of one row group at a time.

use std::sync::Arc;

use basalt_storage::{Order, Pacer, Summary};
use basalt_types::task::{Work, work};
use basalt_types::{
    Batch, DataType, ErrorCode, Field, Reservation, Result, StringsBuilder, TaskContext, Value, bail, error,
};

use super::MAGIC;
use super::column::LeafReader;
use super::metadata::{Chunk, Footer, Physical, RowGroup};
use super::nesting::assemble;
use super::page::Pages;
use super::schema::{Depth, Leaf, Schema, Shape};
use crate::typed::{Layout, Unit, batch_rows, damaged, in_column, read_footer, read_ranges};
use crate::{Batches, ByteSource, Bytes, IndexedFile, PURPOSE};

/// With `binary_as_string`, bytes that the file does not mark as text are read as text all the same.
pub async fn open_parquet(
    source: Arc<dyn ByteSource>,
    binary_as_string: bool,
    context: &TaskContext,
) -> Result<Arc<dyn IndexedFile>> {
    let Some(bytes) = read_footer(&*source, MAGIC).await? else {
        if *source.read(0..source.size().min(4)).await? == *b"PARE" {
            bail!(Unsupported, "encrypted Parquet files are not supported");
        }
        bail!(InvalidFile, "the file is cut short, or is not Parquet: it does not end with \"PAR1\"");
    };
    let memory = context.budget.reserve_buffer(PURPOSE, Footer::GROWTH * bytes.len() as u64)?;
    let footer = Footer::read(&bytes)?;
    let schema = Schema::new(&footer, binary_as_string, &[])?;
    for RowGroup { rows, chunks } in &footer.groups {
        let has_rows = |(chunk, leaf): (&Chunk, &Leaf)| {
            chunk.entries == *rows || (leaf.depth.repeated > 0 && chunk.entries > *rows)
        };
        if chunks.len() != schema.leaves.len() || !chunks.iter().zip(&schema.leaves).all(has_rows) {
            return Err(damaged("a row group does not match the schema"));
        }
    }
    if footer.groups.iter().try_fold(0_i64, |sum, group| sum.checked_add_unsigned(group.rows)).is_none() {
        return Err(damaged("it claims too many rows"));
    }
    let mut file = File { source, footer, schema, _memory: memory };
    let nanosecond_leaves = file.nanosecond_leaves(context).await?;
    if !nanosecond_leaves.is_empty() {
        file.schema = Schema::new(&file.footer, binary_as_string, &nanosecond_leaves)?;
    }
    Ok(Arc::new(ParquetFile(Arc::new(file))))
}

struct File {
    source: Arc<dyn ByteSource>,
    footer: Footer,
    schema: Schema,
    _memory: Reservation,
}

impl File {
    async fn open_leaves(&self, group: &RowGroup, leaves: &[usize], context: &TaskContext) -> Result<Vec<LeafReader>> {
        let ranges = Vec::from_iter(leaves.iter().map(|&leaf| group.chunks[leaf].range.clone()));
        let open = |(&leaf, bytes): (&usize, Bytes)| {
            let Chunk { codec, entries, .. } = group.chunks[leaf];
            let codec = codec.ok_or_else(|| error!(Unsupported, "LZO or unknown compression is not supported"))?;
            Ok(LeafReader::new(Pages::new(self.schema.leaves[leaf].clone(), bytes, codec, entries, &context.budget)))
        };
        leaves.iter().zip(read_ranges(&*self.source, &ranges).await?).map(open).collect()
    }

    /// INT96 has more range than TIMESTAMP_NS and more digits than TIMESTAMP, and no file says which of them it uses.
    /// Spark never uses the digits. For other writers the first row group decides, and a later misfit is an error.
    async fn nanosecond_leaves(&self, context: &TaskContext) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let group = self.footer.groups.iter().find(|group| group.rows > 0);
        let Some(group) = group.filter(|_| !self.footer.is_from_spark) else { return Ok(found) };
        for (index, _) in self.schema.leaves.iter().enumerate().filter(|(_, leaf)| leaf.physical == Physical::Int96) {
            let mut reader = self.open_leaves(group, &[index], context).await?.remove(0);
            let (mut memory, mut pacer) = (context.budget.reservation(PURPOSE), Pacer::default());
            let mut rows_left = group.rows;
            while rows_left > 0 {
                let rows = rows_left.min(context.tuning.morsel_rows as u64);
                memory.shrink(u64::MAX);
                if let Err(error) = reader.read(rows as usize, &mut memory, &mut pacer).await {
                    found.extend((error.code == ErrorCode::Conversion).then_some(index));
                    break;
                }
                rows_left -= rows;
            }
        }
        Ok(found)
    }
}

struct ParquetFile(Arc<File>);

impl IndexedFile for ParquetFile {
    fn fields(&self) -> &[Field] {
        &self.0.schema.fields
    }

    fn parts(&self) -> usize {
        self.0.footer.groups.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        Some(self.0.footer.groups[part].rows)
    }

    fn summary(&self, part: usize, column: usize) -> Option<Summary> {
        let File { footer, schema, .. } = &*self.0;
        let index = Some(&schema.columns[column]).filter(|node| matches!(node.shape, Shape::Leaf))?.leaves.start;
        let (leaf, group) = (&schema.leaves[index], &footer.groups[part]);
        let statistics = &group.chunks[index].statistics;
        let null_count = if leaf.depth.defined == 0 { 0 } else { statistics.null_count? };
        if null_count == group.rows && statistics.bounds == [None, None] {
            return Some(Summary { min: Value::Null, max: Value::Null, null_count, order: Order::Unsorted });
        }
        let is_ordered = match leaf.scalar.layout {
            _ if null_count >= group.rows || matches!(leaf.scalar.unit, Unit::Digits(_)) => false,
            Layout::Int96 | Layout::MonthsDaysMillis => false,
            Layout::Bytes if !leaf.scalar.data_type.is_stored_as_bytes() => false,
            // Well-known writers have compared these decimals as plain bytes.
            Layout::SignedBigEndian => false,
            Layout::Signed => true,
            _ => !statistics.is_signed_order && footer.is_type_ordered.get(index) == Some(&true),
        };
        let [min, max] =
            statistics.bounds.each_ref().map(|bound| read_bound(leaf, bound.as_ref().filter(|_| is_ordered)?));
        let (min, mut max) = (min?, max?);
        // Writers leave NaN out of the bounds, and here it is the greatest number.
        if leaf.scalar.data_type.is_float() {
            max = Value::Double(f64::NAN);
        }
        let is_sound = min.compare(&max)?.is_le() && !matches!(min, Value::Double(min) if min.is_nan());
        is_sound.then_some(Summary { min, max, null_count, order: Order::Unsorted })
    }

    fn read(&self, part: usize, columns: &[usize], context: &TaskContext) -> Box<dyn Batches> {
        let (file, columns, context) = (self.0.clone(), columns.to_vec(), context.clone());
        let rows_left = file.footer.groups[part].rows;
        Box::new(GroupReader { file, part, columns, context, leaves: Vec::new(), rows_left, batch_rows: 0 })
    }
}

fn read_bound(leaf: &Leaf, bytes: &[u8]) -> Option<Value> {
    let values = match leaf.physical {
        Physical::Boolean => return bytes.first().map(|&byte| Value::Boolean(byte != 0)),
        _ if leaf.scalar.data_type == DataType::Null => return None,
        Physical::Bytes => {
            let mut strings = StringsBuilder::default();
            strings.push(bytes);
            leaf.scalar.read_strings(strings.finish(), None)
        }
        _ => leaf.scalar.read_fixed(Some(bytes).filter(|bytes| bytes.len() == leaf.scalar.width)?),
    };
    Some(values.ok()?.value(0, &leaf.scalar.data_type))
}

struct GroupReader {
    file: Arc<File>,
    part: usize,
    columns: Vec<usize>,
    context: TaskContext,
    /// The leaves of each column in turn.
    leaves: Vec<LeafReader>,
    rows_left: u64,
    /// Zero until the chunks are fetched.
    batch_rows: usize,
}

impl GroupReader {
    async fn open(&mut self) -> Result<()> {
        let group = &self.file.footer.groups[self.part];
        let leaves = Vec::from_iter(self.columns.iter().flat_map(|&at| self.file.schema.columns[at].leaves.clone()));
        let chunks = || leaves.iter().map(|&leaf| &group.chunks[leaf]);
        let bytes = chunks().fold(0, |sum: u64, chunk| sum.saturating_add(chunk.unpacked_bytes));
        self.batch_rows = batch_rows(group.rows, bytes, &mut chunks().map(|chunk| chunk.entries), &self.context.tuning);
        self.leaves = self.file.open_leaves(group, &leaves, &self.context).await?;
        Ok(())
    }

    async fn read(&mut self) -> Result<Batch> {
        let (schema, budget) = (&self.file.schema, &self.context.budget);
        let rows = self.rows_left.min(self.batch_rows as u64) as usize;
        self.rows_left -= rows as u64;
        let (mut batch, mut readers) = (Batch::with_len(rows), self.leaves.iter_mut());
        let (mut memory, mut pacer) = (budget.reservation(PURPOSE), Pacer::default());
        for &column in &self.columns {
            let (node, named) = (&schema.columns[column], |error| in_column(&schema.fields[column].name, error));
            let mut leaves = Vec::with_capacity(node.leaves.len());
            for reader in readers.by_ref().take(node.leaves.len()) {
                leaves.push(reader.read(rows, &mut memory, &mut pacer).await.map_err(named)?);
                if self.rows_left == 0 && reader.has_entries(&mut memory, &mut pacer).await.map_err(named)? {
                    return Err(named(damaged("it has more rows than its row group")));
                }
            }
            let values = assemble(node, Depth::default(), &leaves, budget).map_err(named)?;
            if node.data_type.is_nested() {
                memory.grow(values.bytes())?;
                pacer.advance(values.bytes() as usize).await;
            }
            batch.push(values);
        }
        Ok(batch)
    }
}

impl Batches for GroupReader {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async move {
            if self.rows_left == 0 {
                self.leaves.clear();
                return Ok(None);
            }
            if self.batch_rows == 0 {
                self.open().await?;
            }
            self.read().await.map(Some)
        })
    }
}
