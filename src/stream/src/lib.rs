//! Keeps the results of queries current as their tables change.
//!
//! A change is a [`Delta`]: rows, each with the number of copies that were added or removed. A plan becomes a tree of
//! [`Operator`]s, each of which turns changes to its inputs into changes to its output.

mod aggregate;
mod bag;
mod best;
mod compile;
mod contents;
mod dataflow;
mod delta;
mod encoded;
mod feed;
mod fill;
mod frontier;
mod groups;
mod join;
mod operator;
mod pieces;
mod rerun;
mod snapshot;
mod source;
mod stateless;
mod top;

pub use best::is_exhausted;
pub use compile::{Layout, Setup};
pub use contents::{Contents, Pending};
pub use dataflow::Dataflow;
pub use delta::Delta;
pub use encoded::OrderColumn;
pub use feed::{Feed, Keeper, Needs, Part, Positions, Split, admit, split};
pub use join::{HotKey, Load, Report, Reports};
pub use operator::{Downstream, Operator, Sink, Stage};
pub use pieces::Pieces;
pub use rerun::{reads_clock, rerun_reason};
pub use snapshot::{Changes, Piece, Snapshot, Update};
