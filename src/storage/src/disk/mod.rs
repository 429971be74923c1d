//! A database in two files.

mod file;

pub use file::{File, Files};
