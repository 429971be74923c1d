//! Kernels, scalar and aggregate functions, hash tables and sorting.

pub mod aggregate;
pub mod expr;
pub mod scalar;
