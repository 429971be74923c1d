//! A leaf: entries that its versions share, and a short log of the tails that this version has replaced.
//!
//! Updates at scattered keys would otherwise each copy a whole leaf, and each comparison of two versions read two.
//! Only trees with unique heads replace tails, so the log never matters to a search.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Entries, Entry};

/// A tenth of a full leaf, which is some twenty narrow rows.
const LOG_BYTES: usize = 384;

#[derive(Clone, Debug)]
pub(super) struct Leaf {
    shared: Arc<Entries>,
    /// Records of a place, a length and a tail. The last one for a place counts.
    log: Vec<u8>,
    /// A bit for each place in the log.
    logged: u128,
}

impl From<Entries> for Leaf {
    fn from(entries: Entries) -> Self {
        Self { shared: Arc::new(entries), log: Vec::new(), logged: 0 }
    }
}

fn records(mut log: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let (&[place, len], rest) = log.split_first_chunk()?;
        let tail;
        (tail, log) = rest.split_at(len.into());
        Some((place.into(), tail))
    })
}

impl Leaf {
    /// For their number, their heads and their rough size, and to be searched. Their tails may be out of date.
    pub fn keys(&self) -> &Entries {
        &self.shared
    }

    pub fn len(&self) -> usize {
        self.shared.len()
    }

    pub fn allocated_bytes(&self) -> usize {
        size_of::<Entries>() + self.shared.allocated_bytes() + self.log.capacity()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Entry<'_> {
        let entry = self.shared.get(index);
        if self.logged == 0 || self.logged.unbounded_shr(index as u32) & 1 == 0 {
            return entry;
        }
        let latest = records(&self.log).filter(|(place, _)| *place == index).last();
        Entry { tail: latest.map_or(entry.tail, |(_, tail)| tail), ..entry }
    }

    pub fn entries(&self) -> Cow<'_, Entries> {
        if self.log.is_empty() { Cow::Borrowed(&self.shared) } else { Cow::Owned(self.copy(0)) }
    }

    fn copy(&self, spare: usize) -> Entries {
        let mut entries = self.shared.copy(0..self.len(), spare);
        records(&self.log).for_each(|(place, tail)| entries.set_tail(place, tail));
        entries
    }

    /// Entries of its own to change, with room for one more that has a tail of `spare` bytes.
    pub fn own(&mut self, spare: usize) -> &mut Entries {
        if !self.log.is_empty() || Arc::strong_count(&self.shared) > 1 {
            *self = self.copy(spare).into();
        }
        Arc::get_mut(&mut self.shared).expect("no other version has these entries")
    }

    pub fn set_tail(&mut self, index: usize, tail: &[u8]) {
        // A logged tail does not free the one that it hides.
        let longest = tail.len().max(self.shared.get(index).tail.len());
        let fits = index < u128::BITS as usize && self.log.len() + 2 + longest <= LOG_BYTES;
        match u8::try_from(tail.len()) {
            Ok(len) if fits && Arc::strong_count(&self.shared) > 1 => {
                self.log.reserve_exact(2 + tail.len());
                self.log.extend([index as u8, len]);
                self.log.extend_from_slice(tail);
                self.logged |= 1 << index;
            }
            _ => self.own(8).set_tail(index, tail),
        }
    }

    /// A version that shares the entries, with room in its log for a tail of `spare` bytes.
    pub fn next_version(&self, spare: Option<usize>) -> Self {
        let mut log = Vec::with_capacity(spare.map_or(0, |spare| LOG_BYTES.min(self.log.len() + 2 + spare)));
        log.extend_from_slice(&self.log);
        Self { shared: self.shared.clone(), log, logged: self.logged }
    }

    /// If both share their entries: the places at which they may differ, from the last to the first.
    pub fn differences(&self, other: &Self) -> Option<impl Iterator<Item = usize> + Clone + use<>> {
        let [short, long] = if self.log.len() <= other.log.len() { [self, other] } else { [other, self] };
        let mut places =
            match Arc::ptr_eq(&self.shared, &other.shared).then(|| long.log.strip_prefix(&short.log[..]))? {
                Some(later) => records(later).fold(0u128, |places, (place, _)| places | 1 << place),
                None => self.logged | other.logged,
            };
        Some(std::iter::from_fn(move || {
            let place = places.checked_ilog2()?;
            places ^= 1 << place;
            Some(place as usize)
        }))
    }
}
