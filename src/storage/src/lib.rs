//! The catalog, the column store and snapshots.
