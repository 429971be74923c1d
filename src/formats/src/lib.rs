//! File formats.

mod bytes;
mod csv;
mod feed;
mod infer;
mod reader;
mod text_source;
mod writer;

pub use bytes::{ByteSource, Bytes};
pub use csv::{CsvOptions, Dialect, LoadedCsv, load_csv};
pub use feed::Feed;
pub use infer::{DateOrder, DecimalMark};
pub use reader::{Batches, IndexedFile, Loaded, RejectedRow, StreamedFile};
pub use writer::BatchWriter;

/// Completes "out of memory while …".
const PURPOSE: &str = "loading a file";
