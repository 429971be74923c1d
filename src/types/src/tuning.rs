//! Sizes that trade speed against memory and latency. Tests shrink them to reach every boundary with a few rows.

#[derive(Clone, Debug)]
pub struct Tuning {
    /// Rows that operators pass along at a time; small enough for a few columns to stay in the L1 cache.
    pub batch_rows: usize,
    /// Rows that a thread claims from a source at a time.
    pub morsel_rows: usize,
    /// Rows in a full pack.
    pub pack_rows: usize,
    /// Distinct values that a text column's dictionary may hold.
    pub dictionary_entries: usize,
    /// Groups that a thread gathers before it hands them on to be merged by partition.
    pub local_groups: usize,
    /// Rows that a join or a sort handles as one cache-resident piece.
    pub partition_rows: usize,
    /// Bytes of a file that a thread parses at a time.
    pub file_chunk_bytes: usize,
    /// Children of a full node of a B-tree. A write touches the reference count of every child on its path.
    pub tree_fanout: usize,
    /// Changed rows at which a column copy is brought up to date without waiting for its timer.
    pub pending_rows: u64,
    /// The least log that a checkpoint is made for. A commit of over a quarter of this is a checkpoint of its own.
    pub log_bytes: u64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            batch_rows: 4096,
            morsel_rows: 32_768,
            pack_rows: 65_536,
            dictionary_entries: 1 << 18,
            local_groups: 1 << 19,
            partition_rows: 65_536,
            file_chunk_bytes: 128 << 10,
            tree_fanout: 16,
            pending_rows: 16_384,
            log_bytes: 4 << 20,
        }
    }
}

impl Tuning {
    pub fn tiny() -> Self {
        Self {
            batch_rows: 3,
            morsel_rows: 5,
            pack_rows: 7,
            dictionary_entries: 4,
            local_groups: 4,
            partition_rows: 4,
            file_chunk_bytes: 16,
            tree_fanout: 4,
            pending_rows: 6,
            log_bytes: 8192,
        }
    }
}
