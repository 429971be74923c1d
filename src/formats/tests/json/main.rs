//! The JSON load and export, between bytes and the rows of a table.

#[path = "../common/mod.rs"]
mod common;
mod errors;
mod properties;
mod support;
mod types;
