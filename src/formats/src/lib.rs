//! File formats.

mod csv;
mod feed;
mod infer;
mod text_source;

pub use csv::{CsvOptions, Dialect, LoadedCsv, load_csv};
pub use feed::Feed;
pub use infer::{DateOrder, DecimalMark};

/// Completes "out of memory while …".
const PURPOSE: &str = "loading a file";
