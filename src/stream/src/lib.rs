//! Keeps the results of queries current as their tables change.
//!
//! A change is a [`Delta`]: rows, each with the number of copies that were added or removed. A plan becomes a tree of
//! [`Operator`]s, each of which turns changes to its inputs into changes to its output.

mod delta;
mod frontier;
pub mod join;
mod operator;

pub use delta::Delta;
pub use join::{HotKey, Load, Report};
pub use operator::{Downstream, Operator, Stage};
