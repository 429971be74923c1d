//! Rows to the bytes of a file in any format.

use basalt_types::{Batch, Field, Reservation, Result, TaskContext, bail};

use crate::csv::CsvWriter;
use crate::gzip::Gzip;
use crate::{BatchWriter, Format};

#[derive(Clone, Debug)]
pub struct ExportOptions {
    pub format: Format,
    /// For Parquet, the codec of its pages. For text, `gzip` or `none`.
    pub compression: Option<String>,
    /// For Parquet.
    pub row_group_rows: Option<u64>,
    /// These four are for CSV.
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub header: Option<bool>,
    pub null_text: Option<String>,
}

impl ExportOptions {
    pub fn new(format: Format) -> Self {
        let (compression, row_group_rows, delimiter, quote, header, null_text) = Default::default();
        Self { format, compression, row_group_rows, delimiter, quote, header, null_text }
    }

    /// Whether the whole file is to be compressed, if the options suit the format.
    fn wants_gzip(&self) -> Result<bool> {
        let (format, title) = (self.format, self.format.title());
        let for_csv = self.delimiter.or(self.quote).is_some() || self.header.is_some() || self.null_text.is_some();
        if for_csv && !matches!(format, Format::Csv | Format::CsvSpreadsheet) {
            bail!(
                InvalidArgument,
                "a delimiter, quote, header or spelling of NULL applies only to CSV, not to {title}"
            );
        }
        if self.row_group_rows.is_some() && format != Format::Parquet {
            bail!(InvalidArgument, "the size of row groups applies only to Parquet, not to {title}");
        }
        match self.compression.as_deref().filter(|_| format != Format::Parquet) {
            None | Some("none" | "uncompressed") => Ok(false),
            Some("gzip") => Ok(true),
            Some(other) => bail!(Unsupported, "compressing {title} with \"{other}\" is not supported. Use gzip"),
        }
    }
}

/// Collects a file's bytes until there are enough to hand on.
pub struct Exporter {
    writer: Box<dyn BatchWriter>,
    gzip: Option<Gzip>,
    bytes: Vec<u8>,
    /// Covers `bytes`, and those that were taken last.
    memory: Reservation,
    batch_rows: usize,
}

impl Exporter {
    const PIECE_BYTES: usize = 256 << 10;

    pub fn new(fields: &[Field], options: &ExportOptions, context: &TaskContext) -> Result<Self> {
        let gzip = options.wants_gzip()?.then(Gzip::new);
        let writer = match options.format {
            Format::Csv | Format::CsvSpreadsheet => Box::new(CsvWriter::new(fields, options, context)?),
            Format::Json | Format::JsonLines => crate::json_writer(fields, options.format == Format::Json, context)?,
            Format::Parquet => {
                crate::parquet_writer(fields, options.compression.as_deref(), options.row_group_rows, context)?
            }
            Format::Arrow | Format::ArrowFile => {
                crate::arrow_writer(fields, options.format == Format::ArrowFile, context)?
            }
        };
        let memory = context.budget.reservation("writing a file");
        Ok(Self { writer, gzip, bytes: Vec::new(), memory, batch_rows: context.tuning.batch_rows })
    }

    /// Gives the next piece of the file, or nothing yet.
    pub async fn write(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        for batch in batch.chunks(self.batch_rows) {
            let start = self.bytes.len();
            self.writer.write(&batch, &mut self.bytes).await?;
            self.compress_from(start).await?;
        }
        Ok(if self.bytes.len() < Self::PIECE_BYTES { Vec::new() } else { std::mem::take(&mut self.bytes) })
    }

    /// Gives the last piece.
    pub async fn finish(mut self) -> Result<Vec<u8>> {
        let start = self.bytes.len();
        self.writer.finish(&mut self.bytes).await?;
        self.compress_from(start).await?;
        self.gzip.into_iter().for_each(|gzip| gzip.finish(&mut self.bytes));
        Ok(self.bytes)
    }

    async fn compress_from(&mut self, start: usize) -> Result<()> {
        self.memory.resize(self.bytes.capacity() as u64)?;
        if let Some(gzip) = &mut self.gzip {
            gzip.write(&self.bytes.split_off(start), &mut self.bytes).await;
        }
        Ok(())
    }
}
