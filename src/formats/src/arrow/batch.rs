//! Messages, and the rows of a record batch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use basalt_storage::Pacer;
use basalt_types::task::{Work, work};
use basalt_types::vector::Concat;
use basalt_types::{Batch, Budget, Reservation, Result, TaskContext, Vector, bail};

use super::decode::Decoder;
use super::flat::Table;
use super::schema::{Column, Schema, Shape};
use crate::typed::{
    Codec, as_dictionary, batch_rows, damaged, in_column, malformed, read_ranges, reserve, signed, size,
};
use crate::{Batches, ByteSource, Bytes, PURPOSE};

pub struct Message<'a> {
    pub kind: i64,
    pub header: Table<'a>,
    pub body_len: u64,
}

impl<'a> Message<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let message = Table::root(bytes)?;
        let body_len = u64::try_from(message.integer(3, 8, 0)?).map_err(|_| malformed())?;
        Ok(Self { kind: message.integer(1, 1, 0)?, header: message.table(2)?.ok_or_else(malformed)?, body_len })
    }
}

/// Where the buffers of a message are.
pub struct Body {
    pub source: Arc<dyn ByteSource>,
    pub range: Range<u64>,
    /// Whether many small reads cost no more than a large one.
    pub is_in_memory: bool,
}

/// The schema, and the dictionaries as they stand at some point of a stream.
#[derive(Clone)]
pub struct Definitions {
    pub schema: Arc<Schema>,
    pub dictionaries: Arc<BTreeMap<i64, Arc<(Vector, Reservation)>>>,
}

impl Definitions {
    pub fn new(schema: Table<'_>, budget: &Budget) -> Result<Self> {
        Ok(Self { schema: Arc::new(Schema::read(schema, budget)?), dictionaries: Arc::default() })
    }

    /// Sets, replaces or extends a dictionary.
    pub async fn read_dictionary(&mut self, header: Table<'_>, body: Body, budget: &Budget) -> Result<()> {
        let (id, is_delta) = (header.integer(0, 8, 0)?, header.integer(2, 1, 0)? != 0);
        let column = self.schema.dictionaries.get(&id).ok_or_else(malformed)?;
        let data = header.table(1)?.ok_or_else(malformed)?;
        let batch = RecordBatch::with_columns(data, body, std::slice::from_ref(column), self, budget)?;
        let fetched = batch.fetch(&[column], budget).await?;
        let mut decoder = Decoder::new(&batch, &fetched, budget);
        let mut entries = decoder.decode(column, 0..batch.rows).await?;
        if let Some(earlier) = self.dictionaries.get(&id).filter(|_| is_delta) {
            let parts = [earlier.0.clone(), entries];
            reserve(&mut decoder.memory, Concat::bytes_needed(&parts))?;
            entries = Vector::concat(&parts);
        }
        let entries = as_dictionary(entries, budget).await?;
        decoder.memory.resize(entries.bytes())?;
        Arc::make_mut(&mut self.dictionaries).insert(id, Arc::new((entries, decoder.memory)));
        Ok(())
    }
}

pub struct Array {
    pub len: usize,
    pub has_nulls: bool,
    pub buffers: Range<usize>,
}

pub struct RecordBatch {
    pub rows: usize,
    /// Depth first, as [`Column::arrays`] counts them.
    pub arrays: Vec<Array>,
    /// Their places in the body's source.
    pub buffers: Vec<Range<u64>>,
    pub body: Body,
    pub definitions: Definitions,
    codec: Codec,
    /// Whether some rows can be read without fetching whole buffers.
    is_divisible: bool,
    _memory: Reservation,
}

impl RecordBatch {
    pub fn read(header: Table, body: Body, definitions: &Definitions, budget: &Budget) -> Result<Arc<Self>> {
        Self::with_columns(header, body, &definitions.schema.columns, definitions, budget).map(Arc::new)
    }

    fn with_columns(
        header: Table,
        body: Body,
        columns: &[Column],
        definitions: &Definitions,
        budget: &Budget,
    ) -> Result<Self> {
        let codec = match header.table(3)?.map(|compression| compression.integer(0, 1, 0)).transpose()? {
            None => Codec::None,
            Some(0) => Codec::Lz4Frame,
            Some(1) => Codec::Zstd,
            Some(other) => bail!(Unsupported, "Arrow's compression number {other} is not supported"),
        };
        let (mut nodes, places) = (header.structs::<2>(1)?.iter(), header.structs::<2>(2)?);
        let _memory = budget.reserve_buffer(PURPOSE, 256 + 64 * (nodes.len() + places.len()) as u64)?;
        let place = |words: &[[u8; 8]; 2]| {
            let [offset, len] = words.map(u64::from_le_bytes);
            let end = offset.checked_add(len).filter(|&end| end <= body.range.end - body.range.start);
            let end = end.ok_or_else(|| damaged("a buffer lies outside its record batch"))?;
            Ok(body.range.start + offset..body.range.start + end)
        };
        let buffers = places.iter().map(place).collect::<Result<Vec<_>>>()?;
        let (mut arrays, mut is_divisible) = (Vec::<Array>::new(), codec == Codec::None);
        let (mut waiting, mut data_buffers) = (Vec::from_iter(columns.iter().rev()), header.structs::<1>(4)?.iter());
        while let Some(column) = waiting.pop() {
            let count = match column.shape {
                Shape::Null | Shape::Runs => 0,
                Shape::Struct | Shape::FixedList(_) => 1,
                Shape::Bits | Shape::Fixed(_) | Shape::List(_) | Shape::Dictionary(..) => 2,
                Shape::Strings(..) | Shape::ListViews(_) => 3,
                Shape::StringViews(_) => 2 + size(signed(&data_buffers.next().ok_or_else(malformed)?[0]))?,
            };
            is_divisible &= !matches!(column.shape, Shape::Runs | Shape::ListViews(_) | Shape::StringViews(_));
            let [len, nulls] = nodes.next().ok_or_else(malformed)?.map(i64::from_le_bytes);
            let first = arrays.last().map_or(0, |array| array.buffers.end);
            if count > buffers.len() - first {
                return Err(malformed());
            }
            arrays.push(Array { len: size(len)?, has_nulls: nulls != 0 && count > 0, buffers: first..first + count });
            waiting.extend(column.children.iter().rev());
        }
        let rows = size(header.integer(0, 8, 0)?)?;
        if nodes.len() > 0 || columns.iter().any(|column| arrays[column.arrays.start].len != rows) {
            return Err(damaged("a record batch does not match the schema"));
        }
        Ok(Self { rows, arrays, buffers, body, definitions: definitions.clone(), codec, is_divisible, _memory })
    }

    /// The ranges of rows that different threads may take.
    pub fn parts(&self, context: &TaskContext) -> impl Iterator<Item = Range<usize>> + use<> {
        basalt_types::ranges(0..self.rows, if self.is_divisible { context.tuning.pack_rows } else { self.rows.max(1) })
    }

    /// The whole buffers of these columns, unpacked, each at its place among all buffers.
    async fn fetch(&self, columns: &[&Column], budget: &Budget) -> Result<Vec<Option<Bytes>>> {
        let arrays = columns.iter().flat_map(|column| &self.arrays[column.arrays.clone()]);
        let wanted = Vec::from_iter(arrays.flat_map(|array| array.buffers.clone()));
        let ranges = Vec::from_iter(wanted.iter().map(|&buffer| self.buffers[buffer].clone()));
        let (mut fetched, mut pacer) = (vec![None; self.buffers.len()], Pacer::default());
        for (&buffer, mut bytes) in wanted.iter().zip(read_ranges(&*self.body.source, &ranges).await?) {
            if self.codec != Codec::None && !bytes.is_empty() {
                let len = bytes.get(..8).map(signed).ok_or_else(malformed)?;
                bytes = bytes.slice(8..bytes.len());
                // A length of -1 says that compression did not help.
                if len != -1 {
                    bytes = self.codec.decompress(bytes, size(len)?, budget)?;
                }
                pacer.advance(bytes.len() / 8).await;
            }
            fetched[buffer] = Some(bytes);
        }
        Ok(fetched)
    }

    pub fn reader(self: &Arc<Self>, rows: Range<usize>, columns: &[usize], context: &TaskContext) -> Box<dyn Batches> {
        let (batch, columns, context) = (self.clone(), columns.to_vec(), context.clone());
        Box::new(Rows { batch, rows, columns, context, fetched: Vec::new(), batch_rows: 0 })
    }
}

struct Rows {
    batch: Arc<RecordBatch>,
    /// Those that are left.
    rows: Range<usize>,
    columns: Vec<usize>,
    context: TaskContext,
    /// Empty if each batch reads its own parts of the buffers.
    fetched: Vec<Option<Bytes>>,
    /// Zero before the first batch.
    batch_rows: usize,
}

impl Rows {
    async fn open(&mut self) -> Result<()> {
        let batch = &*self.batch;
        if !batch.is_divisible || (!batch.body.is_in_memory && self.rows.len() == batch.rows) {
            let columns = Vec::from_iter(self.columns.iter().map(|&column| &batch.definitions.schema.columns[column]));
            self.fetched = batch.fetch(&columns, &self.context.budget).await?;
        }
        let unpacked: u64 = self.fetched.iter().flatten().map(|bytes| bytes.len() as u64).sum();
        let bytes = unpacked.max(batch.body.range.end - batch.body.range.start);
        let counts = &mut batch.arrays.iter().map(|array| array.len as u64);
        self.batch_rows = batch_rows(batch.rows as u64, bytes, counts, &self.context.tuning);
        Ok(())
    }
}

impl Batches for Rows {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async move {
            if self.rows.is_empty() {
                return Ok(None);
            }
            if self.batch_rows == 0 {
                self.open().await?;
            }
            let rows = self.rows.start..self.rows.end.min(self.rows.start + self.batch_rows);
            self.rows.start = rows.end;
            let (schema, mut batch) = (&self.batch.definitions.schema, Batch::with_len(rows.len()));
            let mut decoder = Decoder::new(&self.batch, &self.fetched, &self.context.budget);
            for &column in &self.columns {
                let values = decoder.decode(&schema.columns[column], rows.clone()).await;
                batch.push(values.map_err(|error| in_column(&schema.fields[column].name, error))?);
            }
            Ok(Some(batch))
        })
    }
}
