//! The catalog, the column store and snapshots.
//!
//! Everything here is an immutable value that shares its parts with earlier versions. A reader keeps the [`Catalog`]
//! that it started with; a writer derives a new one and publishes it, or drops it to roll back.
//!
//! Rows are added in two steps. A [`PackBuilder`] encodes batches, on any thread and under no lock. Then
//! [`Table::append`] adds the resulting [`NewPacks`] to whatever the table has become in the meantime.

mod append;
mod builder;
mod catalog;
mod dictionary;
mod encode;
mod pacer;
mod pack;
mod sketch;
mod statistics;
mod store;
mod summary;
mod table;

pub use builder::{FULL_PACK_BYTES, NewPacks, PackBuilder};
pub use catalog::{Catalog, View};
pub use encode::EncodedColumn;
pub use pacer::Pacer;
pub use pack::Pack;
pub use statistics::Statistics;
pub use store::ColumnStore;
pub use summary::{Order, Summary};
pub use table::{ColumnDefinition, MAX_COLUMNS, Table, TableId, fold_name};
