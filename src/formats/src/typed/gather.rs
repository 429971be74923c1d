//! What the writers share: they gather small batches into large ones, and lay values out as plain arrays.

use basalt_types::task::{Work, work};
use basalt_types::vector::Concat;
use basalt_types::{Batch, Budget, Data, Field, Reservation, Result, Vector};

use crate::BatchWriter;

/// Completes "out of memory while …".
pub const WRITING: &str = "writing a file";

/// A format that is written many rows at a time.
pub trait GroupWriter: Send {
    /// Appends what comes before any row.
    fn begin(&mut self, out: &mut Vec<u8>);

    /// There is at least one row.
    fn write_group<'a>(&'a mut self, gathered: &'a Gathered, out: &'a mut Vec<u8>) -> Work<'a, ()>;

    fn end(&mut self, out: &mut Vec<u8>);
}

struct Gathering {
    gathered: Gathered,
    format: Box<dyn GroupWriter>,
    has_begun: bool,
}

impl Gathering {
    async fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.format.begin(out);
        }
        if self.gathered.rows > 0 {
            self.format.write_group(&self.gathered, out).await?;
            self.gathered.clear();
        }
        Ok(())
    }
}

impl BatchWriter for Gathering {
    fn write<'a>(&'a mut self, batch: &'a Batch, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(async move {
            let mut rest = batch.clone();
            while self.gathered.fill_from(&mut rest)? {
                self.flush(out).await?;
            }
            Ok(())
        })
    }

    fn finish<'a>(&'a mut self, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(async move { self.flush(out).await.map(|()| self.format.end(out)) })
    }
}

/// Rows that wait to be written.
pub struct Gathered {
    columns: Vec<Vec<Vector>>,
    pub rows: usize,
    full_rows: usize,
    full_bytes: u64,
    memory: Reservation,
}

impl Gathered {
    /// Encoding takes several times the bytes of the rows, so they get only this fraction of the memory limit.
    const SHARE_OF_LIMIT: u64 = 32;
    /// The least that a value counts for: narrow numbers are widened when they are written.
    const VALUE_BYTES: u64 = 8;

    pub fn new(width: usize, full_rows: usize, full_bytes: u64, budget: &Budget) -> Self {
        let full_bytes = full_bytes.min(budget.limit() / Self::SHARE_OF_LIMIT);
        Self { columns: vec![Vec::new(); width], rows: 0, full_rows, full_bytes, memory: budget.reservation(WRITING) }
    }

    pub fn written_by(self, format: Box<dyn GroupWriter>) -> Box<dyn BatchWriter> {
        Box::new(Gathering { gathered: self, format, has_begun: false })
    }

    /// Takes rows off the front of `batch`. If it is then full, it says so, and must be written and cleared.
    fn fill_from(&mut self, batch: &mut Batch) -> Result<bool> {
        let room =
            self.full_bytes.saturating_sub(self.memory.bytes()) / (Self::VALUE_BYTES * batch.width().max(1) as u64);
        let rows = batch.len().min(self.full_rows - self.rows).min(room as usize + 1);
        if rows == 0 {
            return Ok(false);
        }
        for (parts, column) in self.columns.iter_mut().zip(batch.slice(0..rows).columns()) {
            let text_bytes = if let Data::Texts(texts) = column.data() { texts.text_bytes() } else { 0 };
            self.memory.grow(
                column.bytes().max(text_bytes).max(Self::VALUE_BYTES * rows as u64) + size_of::<Vector>() as u64,
            )?;
            parts.push(column.compact());
        }
        (*batch, self.rows) = (batch.slice(rows..batch.len()), self.rows + rows);
        Ok(self.rows == self.full_rows || self.memory.bytes() >= self.full_bytes)
    }

    /// All rows of a column, of which there is at least one.
    pub fn column(&self, index: usize, budget: &Budget) -> Result<(Vector, Reservation)> {
        let memory = budget.reserve_buffer(WRITING, Concat::bytes_needed(&self.columns[index]))?;
        Ok((Vector::concat(&self.columns[index]), memory))
    }

    fn clear(&mut self) {
        self.columns.iter_mut().for_each(Vec::clear);
        self.memory.shrink(u64::MAX);
        self.rows = 0;
    }
}

/// The fields of a tuple are named by position.
pub fn field_name(position: usize, field: &Field) -> String {
    if field.name.is_empty() { (position + 1).to_string() } else { field.name.clone() }
}

/// Appends a bit for each byte of a mask.
pub fn write_bits(out: &mut Vec<u8>, mask: &[u8]) {
    out.extend(mask.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | bit)));
}

/// Appends little-endian floats or integers of `width` bytes each.
pub fn write_numbers(out: &mut Vec<u8>, values: &Vector, width: usize) {
    fn write<T: Copy, const N: usize>(out: &mut Vec<u8>, values: &[T], encode: impl Fn(T) -> [u8; N]) {
        let start = out.len();
        out.resize(start + N * values.len(), 0);
        out[start..].as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, &value)| *slot = encode(value));
    }
    match (values.data(), width) {
        (Data::Floats(floats), 4) => write(out, floats, |float| (float as f32).to_le_bytes()),
        (Data::Floats(floats), _) => write(out, floats, f64::to_le_bytes),
        (Data::Ints(ints), 4) => write(out, &ints.offsets_from(0), u32::to_le_bytes),
        (Data::Ints(ints), 8) => write(out, &ints.values(), i64::to_le_bytes),
        (_, 16) => write(out, &values.wides(), i128::to_le_bytes),
        _ => values.wides().iter().for_each(|wide| out.extend_from_slice(&wide.to_le_bytes()[..width])),
    }
}
