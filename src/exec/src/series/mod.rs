//! Operators for time series.

mod as_of;
mod fill;
mod newest;
mod real_rows;
