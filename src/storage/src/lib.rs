//! The catalog, the column store and snapshots.

/// Names a table for its whole life. Ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableId(pub u64);
