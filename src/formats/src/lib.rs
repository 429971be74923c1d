//! File formats.

mod arrow;
mod bytes;
mod csv;
mod export;
mod failures;
mod feed;
mod format;
mod gzip;
mod host;
mod infer;
mod json;
mod names;
mod parquet;
mod read;
mod reader;
mod text_source;
mod typed;
mod writer;

pub use arrow::{arrow_writer, open_arrow_file, open_arrow_stream};
pub use bytes::{ByteSource, Bytes};
pub use csv::events::{likely_delimiter, record_ends, split_records};
pub use csv::{CsvOptions, Dialect, load_csv};
pub use export::{ExportOptions, Exporter};
pub use failures::find_failures;
pub use feed::Feed;
pub use format::Format;
pub use host::{Clusters, Host, NamedFile, NewFile, NoHost, Page, Pages, open_all};
pub use infer::{DateOrder, DecimalMark};
pub use json::{JsonLayout, JsonOptions, Objects, convert_json, json_writer, load_json, split_objects};
pub use names::unique_names;
pub use parquet::{open_parquet, parquet_writer};
pub use read::{FileOptions, ReadOptions, Reading, cast_exactly};
pub use reader::{Batches, IndexedFile, Loaded, RejectedRow, StreamedFile};
pub use writer::BatchWriter;

/// Completes "out of memory while …".
const PURPOSE: &str = "loading a file";
/// The pool may still be starting, and a lane that no thread runs costs next to nothing.
pub const FEWEST_LANES: usize = 8;
