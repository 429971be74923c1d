//! TPC-H as plain text: CSV data, a schema without keys, the queries and the published answers.

mod queries;
mod tables;

pub use queries::{Parameters, QUERY_NUMBERS, published_answer, query, template};
pub use tables::{Generator, SCHEMA, TABLES};
