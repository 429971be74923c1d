//! The SQL dialect, the binder and the optimizer.

mod explain;
pub mod logical;
mod optimize;

pub use explain::explain;
pub use optimize::optimize;
