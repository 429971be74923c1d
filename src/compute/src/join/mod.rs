//! The index over a join's build side.
//!
//! Every key maps to a slot: its distance from the least key if the keys are integers in a modest range, or else the
//! top bits of its hash; the texts of a small side are first given numbers. A bitmap says which slots are taken. It is small enough to stay in cache, and doubles as the
//! filter that the join pushes into scans. Counting the set bits below a slot gives its rank, and the rank leads to
//! the slot's rows, which lie side by side. For the keys 12, 10, 15, 12:
//!
//! ```text
//! slot    0 1 2 3 4 5      rank    0  1     2
//! bitmap  1 0 1 0 0 1      starts  0  1     3  4
//!                          rows    1  0  3  2
//! ```

mod build;
mod key_set;
mod probe;
mod range;
mod text_keys;

pub use build::JoinIndex;
pub use key_set::KeySet;
pub use probe::Candidates;
pub use range::{RangeCandidates, RangeCondition, RangeIndex};
