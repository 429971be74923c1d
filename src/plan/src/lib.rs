//! The SQL dialect, the binder and the optimizer.

mod bind;
mod calls;
mod explain;
pub mod logical;
mod optimize;
mod parse;
pub mod route;

pub use bind::{
    Action, BoundStatement, IfExists, ObjectKind, ParameterShape, Query, Settings, bind, parameter_shapes, parse_type,
};
pub use explain::{explain, explain_with_notes};
pub use optimize::optimize;
pub use parse::{ParsedStatement, parse};
