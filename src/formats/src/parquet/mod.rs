//! Parquet files.
//!
//! A file is row groups, then a footer that describes them. A row group has a chunk of pages for each leaf of the
//! schema's tree. A page holds the values that are not NULL, and two levels for each entry: how much of its path is
//! defined, and at which list it repeats. Pages are decoded whole and straight into vectors, so a dictionary's
//! indices become codes and its strings are never copied per row.

mod chunk;
mod column;
mod encoding;
mod metadata;
mod nesting;
mod page;
mod read;
mod schema;
mod thrift;
mod write;

pub use read::open_parquet;
pub use write::parquet_writer;

const MAGIC: &[u8] = b"PAR1";
