//! Aggregate functions.
//!
//! Each function is made of a few [`Primitive`]s: `avg` is a sum and a count. A primitive's state is an ordinary
//! column, and partial states are merged by another primitive: counts by a sum. So one [`GroupTable`] serves for
//! aggregating rows and for merging what threads have aggregated.

mod function;
mod pick;
mod primitive;
mod sum;
mod table;

pub use function::AggregateFunction;
pub use primitive::{Primitive, Reduction};
pub use table::{GroupShape, GroupTable};
