//! Says which joiners store a row and which it probes.
//!
//! A key without a route has all its rows at its home, the joiner that its hash names. A key with one has its rows dealt
//! out in turn, and the route records who got any. **A probe visits every joiner that may hold a row of its key**, so
//! each pair is found whatever the predictor says, and a route ends only once its rows are back home.

use std::sync::Arc;

use basalt_compute::hash::KeyTable;

use super::predictor::numbered;
use super::store::Rows;

pub(super) struct Route {
    pub hash: i64,
    pub name: Arc<str>,
    /// For each input, a bit for each joiner that may hold rows of the key.
    pub holders: [u64; 2],
    next: [usize; 2],
}

pub(super) struct Routes {
    joiners: usize,
    keys: KeyTable,
    pub all: Vec<Route>,
}

/// For each joiner, the rows that go to it.
pub(super) type Shares = Vec<Vec<u32>>;

/// The numbers of the set bits.
pub(super) fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

impl Routes {
    pub fn new(joiners: usize) -> Self {
        Self { joiners, keys: KeyTable::default(), all: Vec::new() }
    }

    #[inline]
    pub fn home(&self, hash: i64) -> usize {
        (((hash as u64 >> 32) * self.joiners as u64) >> 32) as usize
    }

    #[inline]
    fn place(&self, hash: i64) -> usize {
        if self.all.is_empty() { usize::MAX } else { self.keys.find(hash) as usize }
    }

    pub fn has(&self, hash: i64) -> bool {
        self.place(hash) < self.all.len()
    }

    /// The caller must store anew all rows that the key has at home.
    pub fn open(&mut self, hash: i64, name: Arc<str>) {
        self.keys.assign(&[hash], &mut [0]);
        self.all.push(Route { hash, name, holders: [0; 2], next: [self.home(hash); 2] });
    }

    /// The caller must store anew all rows of the routes that are given back.
    pub fn close(&mut self, places: &[usize]) -> Vec<Route> {
        let closed = Vec::from_iter(places.iter().rev().map(|&place| self.all.swap_remove(place)));
        self.keys = numbered(self.all.iter().map(|route| route.hash).collect());
        closed
    }

    /// A bit for each joiner of an input that may hold rows of the key.
    #[inline]
    pub fn holders(&self, side: usize, hash: i64) -> u64 {
        self.all.get(self.place(hash)).map_or_else(|| 1 << self.home(hash), |route| route.holders[side])
    }

    fn empty_shares(&self, rows: usize) -> Shares {
        let expected = rows / self.joiners;
        (0..self.joiners).map(|_| Vec::with_capacity(expected + expected / 4)).collect()
    }

    /// Where rows look for their partners among the joiners of `side`. Those after the time `latest` have none yet.
    #[inline(never)]
    pub fn to_probe(&self, side: usize, Rows { hashes, times, .. }: &Rows, latest: i64) -> Shares {
        let mut shares = self.empty_shares(hashes.len());
        for (row, &hash) in (0..).zip(hashes.iter()) {
            if times.get(row as usize).is_none_or(|&time| time <= latest) {
                members(self.holders(side, hash)).for_each(|joiner| shares[joiner].push(row));
            }
        }
        shares
    }

    /// Where the rows of `side` that have a positive weight are stored.
    #[inline(never)]
    pub fn deal(&mut self, side: usize, hashes: &[i64], weights: &[i64]) -> Shares {
        let mut shares = self.empty_shares(hashes.len());
        for ((row, &hash), _) in (0..).zip(hashes).zip(weights).filter(|(_, weight)| **weight > 0) {
            let (place, mut joiner) = (self.place(hash), self.home(hash));
            if let Some(route) = self.all.get_mut(place) {
                joiner = route.next[side];
                route.next[side] = if joiner + 1 == self.joiners { 0 } else { joiner + 1 };
                route.holders[side] |= 1 << joiner;
            }
            shares[joiner].push(row);
        }
        shares
    }
}
