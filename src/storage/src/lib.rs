//! The catalog, the row store, the column store and snapshots.
//!
//! Everything here is an immutable value that shares its parts with earlier versions. A reader keeps the [`Catalog`]
//! that it started with; a writer derives a new one and publishes it, or drops it to roll back.
//!
//! Bulk rows are added to a column table in two steps. A [`PackBuilder`] encodes batches, on any thread and under no lock. Then
//! [`Table::append`] adds the resulting [`NewPacks`] to whatever the table has become in the meantime.

mod append;
mod builder;
mod catalog;
mod changes;
mod codec;
mod copy;
mod dictionary;
mod disk;
mod encode;
mod indexed_file;
mod key;
mod marks;
mod name;
mod pacer;
mod pack;
mod pack_diff;
mod patch;
mod row;
mod row_statistics;
mod schema;
mod sketch;
mod statistics;
mod store;
mod stream;
mod summary;
mod table;
mod tree;
mod write;

pub use builder::{FULL_PACK_BYTES, NewPacks, PackBuilder};
pub use catalog::{Catalog, Macro, Owner, View};
pub use changes::{ChangeRecord, ChangedRows, TableChange};
pub use codec::{
    Applier, Begin, CommitId, Encoded, History, Logged, Piece, Version, commit_pieces, encode_commit, split_commits,
};
pub use copy::ColumnCopy;
pub use disk::{
    Checkpoint, Disk, Encryption, FORMAT_VERSION, File, Files, FrameReader, FrameWriter, Reason, Seal, Secret, Site,
};
pub use encode::EncodedColumn;
pub use indexed_file::{Batches, IndexedFile, PackedFile};
pub use key::Key;
pub use name::{INTERNAL_PREFIX, MAIN_SCHEMA, TEMP_SCHEMA, full_name, is_in_schema, is_temporary, split_name};
pub use pacer::Pacer;
pub use pack::Pack;
pub use row::{decode as decode_rows, write_field};
pub use schema::{Check, CopyPolicy, ForeignKey, Index, IndexKind, Materialized, Referral, Schema, Store};
pub use statistics::Statistics;
pub use store::ColumnStore;
pub use stream::{LateRow, Progress, Stream, Watermark};
pub use summary::{Order, Summary};
pub use table::{ColumnDefinition, MAX_COLUMNS, ROW_ID, Table, TableId, fold_name};
pub use write::{Duplicate, ids_ascend, ids_in};
