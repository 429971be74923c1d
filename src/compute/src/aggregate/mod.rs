//! Aggregate functions.

mod function;

pub use function::AggregateFunction;
