use std::path::PathBuf;
use std::sync::Arc;

use basalt_compute::text::display;
use basalt_formats::{
    BatchWriter, Batches, ByteSource, Bytes, Feed, IndexedFile, arrow_writer, open_arrow_file, open_arrow_stream,
    open_parquet, parquet_writer,
};
use basalt_types::task::{NoHelpers, SystemClock, run_to_end, work};
use basalt_types::{Batch, Budget, Field, Result, TaskContext, Tuning, Value};

pub fn context(tuning: Tuning, budget: Budget) -> TaskContext {
    TaskContext { clock: Arc::new(SystemClock), pool: Arc::new(NoHelpers), budget, tuning, progress: Arc::default() }
}

pub fn usual() -> TaskContext {
    context(Tuning::default(), Budget::unlimited())
}

pub fn tiny() -> TaskContext {
    context(Tuning::tiny(), Budget::unlimited())
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/typed/samples").join(name)).unwrap()
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub fields: Vec<Field>,
    pub batches: Vec<Batch>,
}

impl Table {
    pub fn values(&self, column: usize) -> Vec<Value> {
        let data_type = &self.fields[column].data_type;
        let values =
            |batch: &Batch| Vec::from_iter((0..batch.len()).map(|row| batch.column(column).value(row, data_type)));
        self.batches.iter().flat_map(values).collect()
    }

    pub fn cells(&self, column: usize) -> Vec<String> {
        self.values(column).iter().map(|value| display(value, &self.fields[column].data_type)).collect()
    }

    /// Each column like `a INTEGER: 1 | NULL`.
    pub fn columns(&self) -> Vec<String> {
        let spell = |(at, field): (usize, &Field)| {
            format!("{} {}: {}", field.name, field.data_type, self.cells(at).join(" | "))
        };
        self.fields.iter().enumerate().map(spell).collect()
    }

    pub fn add(&mut self, mut batches: Box<dyn Batches>, context: &TaskContext) -> Result<()> {
        while let Some(batch) = run_to_end(batches.next())? {
            assert!((1..=context.tuning.morsel_rows).contains(&batch.len()));
            // As a load would, so that a file of endless rows ends in an error.
            let rows = self.batches.iter().chain([&batch]).map(Batch::len).sum::<usize>();
            context.budget.reserve_buffer("testing", 64 * rows as u64)?;
            self.batches.push(batch);
        }
        Ok(())
    }

    /// `format` is `arrow`, `arrow-file`, or a codec of Parquet.
    pub fn write(&self, format: &str, context: &TaskContext) -> Result<Vec<u8>> {
        let mut writer: Box<dyn BatchWriter> = match format {
            "arrow" | "arrow-file" => arrow_writer(&self.fields, format == "arrow-file", context)?,
            codec => parquet_writer(&self.fields, Some(codec), None, context)?,
        };
        let mut file = Vec::new();
        for batch in self.batches.iter().flat_map(|batch| batch.chunks(context.tuning.batch_rows)) {
            let mut out = Vec::new();
            run_to_end(writer.write(&batch, &mut out))?;
            file.append(&mut out);
        }
        run_to_end(writer.finish(&mut file))?;
        Ok(file)
    }
}

pub fn source(bytes: &[u8]) -> Bytes {
    Bytes::new(bytes.to_vec(), Budget::unlimited().reservation("testing"))
}

pub fn open(source: impl ByteSource + 'static, is_arrow: bool, context: &TaskContext) -> Result<Arc<dyn IndexedFile>> {
    run_to_end(match is_arrow {
        true => work(open_arrow_file(Arc::new(source), context)),
        false => work(open_parquet(Arc::new(source), false, context)),
    })
}

/// Reads any of the formats.
pub fn read(bytes: &[u8], context: &TaskContext) -> Result<Table> {
    if !bytes.starts_with(b"PAR") && !bytes.starts_with(b"ARROW") {
        let feed = Feed::new();
        bytes.chunks(context.tuning.file_chunk_bytes + 1).for_each(|piece| feed.push(piece.to_vec()));
        feed.finish();
        let mut stream = run_to_end(work(open_arrow_stream(feed, context)))?;
        let mut table = Table { fields: stream.fields().to_vec(), batches: Vec::new() };
        while let Some((_, part)) = run_to_end(stream.next_part())? {
            table.add(part, context)?;
        }
        return Ok(table);
    }
    let file = open(source(bytes), bytes.starts_with(b"ARROW"), context)?;
    let mut table = Table { fields: file.fields().to_vec(), batches: Vec::new() };
    let columns = Vec::from_iter(0..table.fields.len());
    for part in 0..file.parts() {
        columns.iter().for_each(|&column| drop(file.summary(part, column)));
        table.add(file.read(part, &columns, context), context)?;
    }
    Ok(table)
}

/// Checks that each summary of a Parquet file bounds the values, and gives how many there are.
pub fn check_summaries(bytes: &[u8]) -> usize {
    let (file, mut count) = (open(source(bytes), false, &usual()).unwrap(), 0);
    for (part, column) in (0..file.parts()).flat_map(|part| (0..file.fields().len()).map(move |column| (part, column)))
    {
        let Some(summary) = file.summary(part, column) else { continue };
        let mut table = Table { fields: vec![file.fields()[column].clone()], batches: Vec::new() };
        table.add(file.read(part, &[column], &usual()), &usual()).unwrap();
        let (nulls, values): (Vec<_>, Vec<_>) = table.values(0).into_iter().partition(Value::is_null);
        assert_eq!(nulls.len() as u64, summary.null_count);
        for value in values {
            let is_within =
                summary.min.compare(&value).unwrap().is_le() && summary.max.compare(&value).unwrap().is_ge();
            assert!(is_within, "{value:?} is outside {summary:?}");
        }
        count += 1;
    }
    count
}
