//! The SQL dialect, the binder and the optimizer.

pub mod logical;
