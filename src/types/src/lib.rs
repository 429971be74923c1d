//! Data types, values, vectors, batches, errors, the memory budget and resumable tasks.

mod allocator;
mod arrange;
mod batch;
mod budget;
mod data_type;
mod error;
mod heap;
pub mod nested;
pub mod task;
mod tuning;
mod value;
pub mod vector;

pub use allocator::ThreadCachingAllocator;
pub use arrange::{Arrange, inserted};
pub use batch::{Batch, ranges};
pub use budget::{Budget, Reservation};
pub use data_type::{DataType, Field, MAX_DECIMAL_PRECISION, MAX_NESTING, power_of_ten};
pub use error::{Error, ErrorCode, Failure, Position, Result, nearest_name};
pub use heap::{heap_bytes, require_heap};
pub use task::{Clock, Pool, TaskContext};
pub use tuning::Tuning;
pub use value::{Interval, Value};
pub use vector::{Buffer, Codes, Data, Ints, Selection, Strings, StringsBuilder, Texts, Vector};
