//! What a join says of itself in the system tables.

/// One joiner's work so far, and its state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// Rows that it was given to store.
    pub stored: u64,
    /// Rows of the other input that it looked up.
    pub probes: u64,
    /// Pairs that agreed in key and time.
    pub pairs: u64,
    pub state_rows: u64,
    pub state_bytes: u64,
}

impl Load {
    pub fn work(&self) -> u64 {
        self.stored + self.probes + self.pairs
    }
}

/// A key whose rows are spread.
#[derive(Clone, Debug)]
pub struct HotKey {
    pub key: std::sync::Arc<str>,
    /// Its part of the recent work, from 0 to 1.
    pub share: f64,
    /// False once it has cooled, while it still has too many rows to move them home.
    pub is_hot: bool,
    /// How many joiners of each group a probe visits.
    pub joiners: [u32; 2],
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The joiners of the left input, and of the right.
    pub loads: [Vec<Load>; 2],
    pub hot_keys: Vec<HotKey>,
}
