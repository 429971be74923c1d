//! The JSON load and export, between bytes and the rows of a table.

mod errors;
mod properties;
mod support;
mod types;
