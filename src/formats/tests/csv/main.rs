//! The CSV load, from bytes to the rows of a table.

mod appending;
#[path = "../common/mod.rs"]
mod common;
mod dialects;
mod errors;
mod options;
mod properties;
mod resources;
mod spectrum;
mod support;
mod syntax;
mod types;
