//! Window functions, over rows that are sorted by partition and then in the window's order.
//!
//! Each call is prepared once, into a [`WindowColumn`] that gives the results for any range of rows on any thread. A
//! frame is a few spans of row numbers, and what answers for a span never walks it:
//!
//! | Call | Prepared as |
//! |---|---|
//! | count, lag, lead, first, last and nth value | how many rows count before each row |
//! | exact sums | the sum before each row |
//! | other mergeable aggregates | a tree of partial states (`tree`) |
//! | DISTINCT, quantiles, mode | counts of the values, kept as the frame slides (`sliding`) |

mod aggregate;
mod frame;
mod function;
mod layout;
mod position;
mod sliding;
mod tally;
mod tree;

use std::ops::Range;

use basalt_types::{Result, Vector};

pub use aggregate::aggregate;
pub use frame::{Bound, Exclude, Frame, Frames, Units};
pub use function::{FUNCTIONS, WindowFunction};
pub use layout::Layout;
pub use position::positional;

/// The results of one call for a range of rows, which must not be empty.
pub type WindowColumn = Box<dyn Fn(Range<usize>) -> Result<Vector> + Send + Sync>;

pub const PURPOSE: &str = "computing a window function";
