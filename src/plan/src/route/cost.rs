//! The cost model. A cost is an estimate in nanoseconds on one thread.
//!
//! The figures come from `make bench ARGS="--parts router"` in Chromium on x86-64. Only what differs between the ways to read a table is
//! counted: the operators above a scan are the same for all of them.

use basalt_storage::{ROW_ID, Table};

/// Stepping to the next row of a leaf, and over one field of it.
const NEXT_ROW: f64 = 5.0;
const SKIP_FIELD: f64 = 1.5;
const DECODE_NUMBER: f64 = 4.0;
/// Plain strings also cost more than dictionary codes in the operators that follow.
const DECODE_TEXT: f64 = 25.0;
/// Two descents of an index, which give the range of a key.
const FIND_KEY: f64 = 400.0;
/// From an index entry to its row, if that lies next to the last one.
const FETCH_NEAR: f64 = 8.0;
/// If it may be anywhere, each doubling of the table beyond what the cache holds adds this much.
const FETCH_FAR: f64 = 22.0;
const CACHED_VALUES: f64 = 12e3;
/// Setting out to read one pack.
const OPEN_PACK: f64 = 1500.0;
const TEST_CODE: f64 = 0.25;
/// Picking a value out of a pack for a row that has passed.
const GATHER: f64 = 1.0;
const TOP_ROWS: f64 = 2.0;

/// What it takes to get some columns of one row.
pub struct Costs {
    decode: f64,
    fetch_far: f64,
    columns: f64,
    filters: f64,
}

impl Costs {
    pub fn new(table: &Table, columns: &[usize], filters: usize) -> Self {
        let stored = || columns.iter().copied().filter(|&column| column != ROW_ID);
        let decode = |column: usize| match table.columns[column].data_type.is_stored_as_bytes() {
            true => DECODE_TEXT,
            false => DECODE_NUMBER,
        };
        let values = table.rows() as f64 * table.columns.len() as f64;
        let skipped = stored().max().map_or(0.0, |last| SKIP_FIELD * (last + 1) as f64);
        Self {
            decode: skipped + stored().map(decode).sum::<f64>(),
            fetch_far: FETCH_FAR * (values / CACHED_VALUES).log2().max(1.0),
            columns: columns.len() as f64,
            filters: filters as f64,
        }
    }

    pub fn row_scan(&self, rows: f64) -> f64 {
        // Rows are counted without being read.
        if self.columns == 0.0 { 0.0 } else { rows * (NEXT_ROW + self.decode) }
    }

    /// `are_near` says whether the rows that are found lie next to each other.
    pub fn index_read(&self, keys: f64, rows: f64, are_near: bool) -> f64 {
        keys * FIND_KEY + rows * (self.decode + if are_near { FETCH_NEAR } else { self.fetch_far })
    }

    /// `rows` are those of the `packs` that their bounds do not rule out. Pending changes are not counted, because they
    /// are applied whether or not this query comes; nor is a first load, which all later queries share.
    pub fn pack_scan(&self, packs: f64, rows: f64, passing: f64) -> f64 {
        packs * OPEN_PACK + rows * TEST_CODE * self.filters.max(1.0) + passing * GATHER * self.columns
    }

    /// Finding the first few of `rows` in some order.
    pub fn top(&self, rows: f64) -> f64 {
        rows * TOP_ROWS
    }
}
