//! Basalt is an embedded SQL database with transactions on a row store, a compressed column store and a parallel, vectorized executor.
//!
//! ```
//! use basalt::{Database, Options};
//!
//! let connection = Database::open(Options::default()).connect();
//! connection.execute_script(
//!     "CREATE TABLE trips (city VARCHAR, fare DECIMAL(8,2));
//!      INSERT INTO trips VALUES ('Oslo', 12.50), ('Oslo', 8.00), ('Bergen', 7.25)",
//! )?;
//! let rows = connection.query("SELECT sum(fare) AS total FROM trips WHERE city = ?", &["Oslo".into()])?;
//! assert_eq!(rows.row(0)?.get::<f64>("total")?, 20.5);
//! # Ok::<(), basalt::Error>(())
//! ```
//!
//! [`Connection::query`] and its neighbours block. A host with an event loop calls [`Connection::start`] instead, and
//! steps each [`Task`] for a few milliseconds at a time.

#[cfg(not(target_arch = "wasm32"))]
mod blocking;
mod cache;
mod change;
mod commit;
mod connection;
mod copies;
mod database;
pub mod dispatch;
mod files;
mod insert;
mod journal;
mod live;
mod load;
mod options;
mod pipeline;
mod pivot;
mod planner;
mod pool;
mod remote;
#[cfg(not(target_arch = "wasm32"))]
mod rows;
mod run;
mod session;
mod state;
mod stored;
mod streams;
mod system;
mod task;
mod upkeep;
mod write;

pub use basalt_formats::{
    CsvOptions, DateOrder, DecimalMark, Dialect, ExportOptions, Feed, FileOptions, Format, RejectedRow,
};
pub use basalt_storage::{Encryption, FORMAT_VERSION, File, Files, Secret};
pub use basalt_stream::{Piece, Update};
pub use basalt_types::task::Progress;
pub use basalt_types::{
    Batch, Budget, Clock, DataType, Error, ErrorCode, Failure, Field, Interval, Pool, Position, Result,
    ThreadCachingAllocator, Tuning, Value, Vector,
};
#[cfg(not(target_arch = "wasm32"))]
pub use blocking::{Stream, ToStatement};
pub use connection::Connection;
pub use database::Database;
pub use live::{Live, LiveStep};
pub use load::{IfExists, LoadOptions, LoadSummary, OnConflict};
pub use options::{DEFAULT_MEMORY_LIMIT, Options};
pub use planner::Statement;
pub use pool::RayonPool;
#[cfg(not(target_arch = "wasm32"))]
pub use rows::{ColumnKey, FromValue, Row, Rows};
pub use stored::{Restore, Storage};
pub use task::{Engine, Step, Summary, Task};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
