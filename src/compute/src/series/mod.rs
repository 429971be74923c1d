//! Time series: grids of buckets, and rows arranged by key and time, for filling gaps and for ASOF joins.

mod fill;
mod grid;
mod nearest;
mod stride;
mod timelines;

pub use fill::{Neighbours, interpolate};
pub use grid::{Grid, Layout, Step};
pub use nearest::Cursors;
pub use stride::{Stride, parse_offset};
pub use timelines::Timelines;
