//! File formats.

mod arrow;
mod bytes;
mod csv;
mod failures;
mod feed;
mod infer;
mod json;
mod parquet;
mod reader;
mod text_source;
mod typed;
mod writer;

pub use arrow::{arrow_writer, open_arrow_file, open_arrow_stream};
pub use bytes::{ByteSource, Bytes};
pub use csv::{CsvOptions, Dialect, LoadedCsv, load_csv};
pub use failures::find_failures;
pub use feed::Feed;
pub use infer::{DateOrder, DecimalMark};
pub use json::{JsonLayout, JsonOptions, json_writer, load_json};
pub use parquet::{open_parquet, parquet_writer};
pub use reader::{Batches, IndexedFile, Loaded, RejectedRow, StreamedFile};
pub use writer::BatchWriter;

/// Completes "out of memory while …".
const PURPOSE: &str = "loading a file";
