//! Finds the last row of a key whose time is not after a given one.
//!
//! Times that come more or less in order mostly have the answer that their key had last. Others are searched for all
//! together, a level at a time, so that their cache misses overlap.

use super::Timelines;

/// For each key, the last answer.
pub struct Cursors(Vec<Cursor>);

#[derive(Clone, Copy, Default)]
struct Cursor {
    /// The answer holds from this time, and for so long.
    from: i64,
    lasts: u64,
    /// How many of the key's rows have been passed.
    passed: u32,
    row: u32,
}

impl Cursors {
    pub const BYTES_PER_KEY: u64 = size_of::<Cursor>() as u64;

    pub fn new(timelines: &Timelines) -> Self {
        Self(vec![Cursor::default(); timelines.key_count()])
    }
}

impl Timelines {
    /// The row for each key and time, or [`Timelines::no_row`].
    pub fn last_until(&self, keys: &[u32], times: &[i64], cursors: &mut Cursors) -> Vec<u32> {
        const SAMPLES: usize = 16;
        let sampled = || times.iter().step_by(times.len() / SAMPLES + 1);
        if sampled().zip(sampled().skip(1)).filter(|(time, next)| time > next).count() >= SAMPLES / 4 {
            return self.search_together(keys, times);
        }
        let answer = |(&key, &time): (&u32, &i64)| {
            let Some(cursor) = cursors.0.get_mut(key as usize) else { return self.no_row() };
            if time.wrapping_sub(cursor.from) as u64 >= cursor.lasts {
                *cursor = self.moved(key, cursor.passed as usize, time);
            }
            cursor.row
        };
        keys.iter().zip(times).map(answer).collect()
    }

    #[inline]
    fn moved(&self, key: u32, passed: usize, time: i64) -> Cursor {
        const NEAR: usize = 8;
        let places = self.places(key as usize);
        let times = &self.times[places.clone()];
        let is_near = times.get(passed + NEAR).is_none_or(|&far| time < far);
        let passed = match times.get(passed) {
            Some(&next) if next <= time && is_near => {
                passed + 1 + times[passed + 1..].iter().take_while(|&&later| later <= time).count()
            }
            _ => times.partition_point(|&known| known <= time),
        };
        let (from, row) = match passed {
            0 => (i64::MIN, self.no_row()),
            _ => (times[passed - 1], self.rows[places.start + passed - 1]),
        };
        Cursor { from, lasts: times.get(passed).unwrap_or(&i64::MAX).abs_diff(from), passed: passed as u32, row }
    }

    fn search_together(&self, keys: &[u32], times: &[i64]) -> Vec<u32> {
        // The first place that may be the answer, and how many may be.
        let places = keys.iter().map(|&key| self.places(key as usize));
        let mut ranges = Vec::from_iter(places.map(|places| (places.start as u32, places.len() as u32)));
        let mut longest = ranges.iter().fold(0, |longest, (_, len)| longest.max(*len));
        while longest > 1 {
            for ((start, len), &time) in ranges.iter_mut().zip(times) {
                let half = *len / 2;
                *start += half * u32::from(self.times[(*start + half) as usize] <= time);
                *len -= half;
            }
            longest -= longest / 2;
        }
        let answer = |(&(place, len), &time): (&(u32, u32), &i64)| {
            if len > 0 && self.times[place as usize] <= time { self.rows[place as usize] } else { self.no_row() }
        };
        ranges.iter().zip(times).map(answer).collect()
    }
}
