//! The settings of the join that maintained results use.

/// A view keeps those that it was created under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JoinSettings {
    /// For each input; 0 chooses by the number of threads.
    pub joiners: u32,
    /// If not, every key goes where its hash says.
    pub spreads_hot_keys: bool,
    /// One piece of work in 2^r is sampled.
    pub r: u32,
    /// A key is credited with at most 2^l pieces of work.
    pub l: u32,
    /// The inverse of the chance `p` that a sample is followed by a decay.
    pub samples_per_decay: u64,
    /// The bytes that one view or subscription may keep of streams; 0 for half the memory limit.
    pub state_limit: u64,
}

impl Default for JoinSettings {
    /// Simois has r = 12 and p = 0.03, and needs some 10,000 rows of a key to find it. These find the hottest keys within
    /// one batch, and forget them after about 100,000 rows.
    fn default() -> Self {
        Self { joiners: 0, spreads_hot_keys: true, r: 5, l: 24, samples_per_decay: 4000, state_limit: 0 }
    }
}

impl JoinSettings {
    /// A set of joiners is one 64-bit word.
    pub const MOST_JOINERS: u32 = 64;

    pub fn joiners_for(&self, threads: usize) -> usize {
        const FEWEST_CHOSEN: usize = 2;
        match self.joiners {
            0 => threads.clamp(FEWEST_CHOSEN, Self::MOST_JOINERS as usize),
            chosen => chosen as usize,
        }
    }
}
