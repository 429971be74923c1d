//! Parquet and Arrow, read and written without the engine.

mod damage;
mod public_files;
mod reading;
mod round_trip;
mod samples;
mod support;
