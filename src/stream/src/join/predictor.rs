//! Finds the keys that cause the most work, from a small sample.
//!
//! Work is a row of either input, or a pair. For each piece a coin is flipped, and the piece is sampled if the first `r`
//! flips all fail. The flips are not made: the distance to the next such run is drawn instead. A sample adds one to its
//! key's tally, which has `l - r` bits. After every `1 / p` samples all tallies shift down one bit, so decay follows
//! traffic and not the clock.
//!
//! Simois sets the bit that the run's length names, and calls a key hot at two bits. That tells a share only to within
//! a factor of ten, and would spread many keys of a uniform input. Adding costs the same and is sharp.

use basalt_compute::hash::{KeyTable, hash_word};
use basalt_plan::JoinSettings;

/// Fewer samples than this may be chance.
const FEWEST_SAMPLES: f64 = 8.0;
/// A key is hot from this part of one joiner's fair share. A few keys just below it that meet at a joiner then still
/// leave it within a fifth of the mean.
const HOT_PART: f64 = 0.05;
/// It cools below this part of what made it hot.
const COLD_PART: f64 = 0.4;
/// Pairs are cheap and can be many, so they are thinned to about the number of rows, by at most this factor.
const MOST_THINNING: u64 = 256;

pub(super) struct Predictor {
    settings: JoinSettings,
    joiners: usize,
    keys: KeyTable,
    /// The hash and the tally of each key.
    tallies: Vec<(i64, u32)>,
    total: u64,
    since_decay: u64,
    draws: u64,
    /// The work that is left before the next sample, of rows and of pairs.
    gaps: [f64; 2],
}

impl Predictor {
    pub fn new(settings: JoinSettings, joiners: usize) -> Self {
        let (keys, tallies) = Default::default();
        let mut predictor =
            Self { settings, joiners, keys, tallies, total: 0, since_decay: 0, draws: 0, gaps: [0.0; 2] };
        predictor.gaps = [predictor.gap(), predictor.gap()];
        predictor
    }

    /// Has the mean 2^r. A wrong guess costs only time, so the draws need no secret seed.
    fn gap(&mut self) -> f64 {
        self.draws += 1;
        let uniform = (hash_word(0, self.draws) >> 32) as f64 / (1u64 << 32) as f64;
        (0.5 + uniform) * (1u64 << self.settings.r) as f64
    }

    /// The sampled ones among `rows` rows.
    pub fn sample_rows(&mut self, rows: usize) -> Vec<u32> {
        let (mut samples, mut next) = (Vec::new(), self.gaps[0]);
        while next < rows as f64 {
            samples.push(next as u32);
            next += self.gap();
        }
        self.gaps[0] = next - rows as f64;
        samples
    }

    /// The row of each sampled pair, given how many each row had, and the mean of its batch.
    pub fn sample_pairs(&mut self, pairs: &[u32], mean: u64) -> Vec<u32> {
        let thinning = mean.clamp(1, MOST_THINNING) as f64;
        let (mut samples, mut next, mut passed) = (Vec::new(), (self.gaps[1] * thinning) as u64, 0);
        for (row, &pairs) in (0..).zip(pairs) {
            passed += u64::from(pairs);
            while next < passed {
                samples.push(row);
                next += ((self.gap() * thinning) as u64).max(1);
            }
        }
        self.gaps[1] = (next - passed) as f64 / thinning;
        samples
    }

    /// Counts samples of rows with these `hashes`, and keeps those whose keys are hot.
    pub fn record(&mut self, samples: &mut Vec<u32>, hashes: &[i64]) {
        let sampled = Vec::from_iter(samples.iter().map(|&row| hashes[row as usize]));
        let mut ids = vec![0; sampled.len()];
        let new = self.keys.assign(&sampled, &mut ids);
        self.tallies.extend(new.into_iter().map(|at| (sampled[at as usize], 0)));
        let most = u32::MAX >> (32 - self.settings.l.saturating_sub(self.settings.r).clamp(4, 32));
        for &id in &ids {
            let tally = &mut self.tallies[id as usize].1;
            self.total += u64::from(*tally < most);
            *tally += u32::from(*tally < most);
        }
        self.since_decay += ids.len() as u64;
        let (threshold, mut ids) = (self.threshold().min(most.into()), ids.into_iter());
        samples.retain(|_| ids.next().is_some_and(|id| f64::from(self.tallies[id as usize].1) >= threshold));
    }

    fn threshold(&self) -> f64 {
        FEWEST_SAMPLES.max(self.total as f64 * HOT_PART / self.joiners as f64)
    }

    fn tally(&self, hash: i64) -> f64 {
        self.tallies.get(self.keys.find(hash) as usize).map_or(0.0, |&(_, tally)| tally.into())
    }

    pub fn share(&self, hash: i64) -> f64 {
        self.tally(hash) / self.total.max(1) as f64
    }

    pub fn has_cooled(&self, hash: i64) -> bool {
        self.tally(hash) < COLD_PART * self.threshold()
    }

    pub fn is_due_to_decay(&self) -> bool {
        self.since_decay >= self.settings.samples_per_decay
    }

    pub fn decay(&mut self) {
        self.since_decay = 0;
        self.tallies.retain_mut(|(_, tally)| {
            *tally >>= 1;
            *tally > 0
        });
        self.total = self.tallies.iter().map(|&(_, tally)| u64::from(tally)).sum();
        self.keys = numbered(self.tallies.iter().map(|&(hash, _)| hash).collect());
    }
}

/// A table in which each of these distinct hashes has its place as its id.
pub(super) fn numbered(hashes: Vec<i64>) -> KeyTable {
    let mut keys = KeyTable::default();
    keys.assign(&hashes, &mut vec![0; hashes.len()]);
    keys
}
