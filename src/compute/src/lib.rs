//! Kernels, scalar and aggregate functions, hash tables and sorting.

pub mod aggregate;
pub mod calendar;
pub mod cast;
pub mod coercion;
pub mod expr;
pub mod grok;
pub mod group;
pub mod hash;
pub mod join;
pub mod json;
pub mod kernels;
pub mod scalar;
pub mod series;
pub mod sort;
pub mod text;
pub mod window;
pub mod zone;
