//! Aggregate functions.
//!
//! Each function is made of a few [`Primitive`]s: `avg` is a sum and a count. A primitive's state is an ordinary
//! column, and partial states are merged by another primitive: counts by a sum. So one [`GroupTable`] serves for
//! aggregating rows and for merging what threads have aggregated. The functions that need all values of a
//! group are computed by an [`Aggregation`] instead.

mod ends;
pub(crate) mod fold;
mod function;
mod holistic;
mod pick;
mod primitive;
mod quantile;
pub(crate) mod statistics;
mod sum;
mod table;

pub use ends::End;
pub use fold::FoldKind;
pub(crate) use fold::{Fold, with_fold};
pub(crate) use function::declare;
pub use function::{AggregateFunction, Declaration, FUNCTIONS};
pub use holistic::Aggregation;
pub(crate) use holistic::{NO_ROW, distances, entropy, values_at, weighted_log};
pub use primitive::{Primitive, Reduction};
pub(crate) use quantile::{Between, Quantile, interpolate};
pub use statistics::{Deviations, Statistic};
pub use sum::overflow as sum_overflow;
pub use table::{GroupShape, GroupTable};
