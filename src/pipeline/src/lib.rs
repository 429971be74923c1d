//! Ingest pipelines: an ordered list of stations that turns bytes into rows.
//!
//! ```text
//! input ─┐
//! input ─┴─> parse ─> filters… ─> host outputs… ─> table outputs… ─> dock ─> shipments, which the engine commits
//! ```
//!
//! What travels is a `parcel`: the rows of one stretch of one input, with the failures among them and the position at
//! which it ends. Outputs pass a parcel on like any station, so a position is committed only once every output has had
//! its rows, and in the same commit as the rows of all tables.

mod config;
mod convert;
mod filter;
mod flow;
mod framer;
mod parcel;
mod rows;
mod shipment;
mod table;

pub use config::{Config, FilterKind, Format, Input, Options, Policy, Step, Types};
pub use filter::Environment;
pub use flow::{Flow, HostCall, Metrics};
pub use framer::Arrival;
pub use parcel::Position;
pub use shipment::{Consignment, Shipment, dead_letter_columns};
pub use table::Target;

/// Completes "out of memory while …".
const PURPOSE: &str = "running a pipeline";
