//! The SQL dialect, the binder and the optimizer.

mod bind;
mod calls;
mod explain;
mod file_scan;
mod join_settings;
pub mod logical;
mod optimize;
mod parse;
pub mod remote;
pub mod route;
mod series;

pub use bind::{
    Action, Alter, BoundCheck, BoundStatement, Change, Conflict, Definition, IfExists, ParameterShape, Query,
    Resolution, Returning, RowExprs, Settings, Write, bind, parameter_shapes, parse_type, refuse_materialized,
    time_span, time_unit, view_columns, view_settings,
};
pub use bind::{CopyFrom, FileReference, OpenFile, Opened, Wanted};
pub use explain::{explain, explain_with_notes};
pub use join_settings::JoinSettings;
pub use optimize::{Summary, optimize, optimize_for_streams, summarize};
pub use parse::{Control, ParsedStatement, PivotValues, lift_literals, parse};
