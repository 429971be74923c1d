//! Finds a joiner's rows by the hash of their key and a range of time.

use std::ops::RangeInclusive;

use basalt_compute::hash::KeyTable;
use basalt_types::{Reservation, Result};

use super::cells::make_room;

/// Marks a head that is the number of a list. Most keys of a one-to-one join have one row, and need no list.
const LIST: u32 = 1 << 31;
const NOTHING: u32 = u32::MAX;
/// A slot in a list, which doubles as it grows.
const LISTED_BYTES: u64 = 8;

struct List {
    /// In order of time, if the rows have one.
    slots: Vec<u32>,
    removed: u32,
    /// Where the order breaks, while rows are being added.
    disorder: u32,
    /// Where the last probe's range began and ended. The next one is most often about the same.
    last_range: [u32; 2],
}

#[derive(Default)]
pub(super) struct Index {
    keys: KeyTable,
    /// For each key: its only slot, a list, or nothing.
    heads: Vec<u32>,
    lists: Vec<List>,
}

/// Gives each hash an id, and each new id a place in `heads`.
pub(super) fn assign(
    keys: &mut KeyTable,
    heads: &mut Vec<u32>,
    hashes: &[i64],
    memory: &mut Reservation,
) -> Result<Vec<u32>> {
    memory.grow(keys.bytes_to_add(hashes.len()))?;
    let mut ids = vec![0; hashes.len()];
    let new = keys.assign(hashes, &mut ids).len();
    make_room(heads, new, memory)?;
    heads.resize(heads.len() + new, NOTHING);
    Ok(ids)
}

impl Index {
    pub fn key_count(&self) -> usize {
        self.heads.len()
    }

    pub fn expect_keys(&mut self, keys: usize, memory: &mut Reservation) -> Result<()> {
        memory.grow(self.keys.bytes_to_add(keys))?;
        self.keys.make_room(keys);
        Ok(())
    }

    /// Adds the slots from `first` on. `times` has one for every slot, or is empty.
    pub fn add(&mut self, first: u32, hashes: &[i64], times: &[i64], memory: &mut Reservation) -> Result<()> {
        let ids = assign(&mut self.keys, &mut self.heads, hashes, memory)?;
        memory.grow(LISTED_BYTES * hashes.len() as u64)?;
        let mut disordered = Vec::new();
        for (slot, id) in (first..).zip(ids) {
            let head = &mut self.heads[id as usize];
            if *head == NOTHING {
                *head = slot;
                continue;
            }
            if *head & LIST == 0 {
                make_room(&mut self.lists, 1, memory)?;
                let mut slots = Vec::with_capacity(4);
                slots.push(std::mem::replace(head, LIST | self.lists.len() as u32));
                self.lists.push(List { slots, removed: 0, disorder: 0, last_range: [0; 2] });
            }
            let list = &mut self.lists[(*head & !LIST) as usize];
            let is_later = |last: &u32| times[*last as usize] > times[slot as usize];
            if !times.is_empty() && list.disorder == 0 && list.slots.last().is_some_and(is_later) {
                list.disorder = list.slots.len() as u32;
                disordered.push(*head & !LIST);
            }
            list.slots.push(slot);
        }
        disordered.into_iter().for_each(|list| self.lists[list as usize].restore_order(times));
        Ok(())
    }

    pub fn find_all(&self, hashes: &[i64]) -> Vec<u32> {
        self.keys.find_all(hashes)
    }

    /// The slots of a key from [`Index::find_all`], among which may be removed ones.
    #[inline]
    pub fn slots(&self, key: u32) -> &[u32] {
        match self.heads.get(key as usize) {
            None | Some(&NOTHING) => &[],
            Some(head) if head & LIST == 0 => std::slice::from_ref(head),
            Some(head) => &self.lists[(head & !LIST) as usize].slots,
        }
    }

    /// Like [`Index::slots`], but only those whose times are in `range`.
    #[inline]
    pub fn slots_within(&mut self, key: u32, times: &[i64], range: RangeInclusive<i64>) -> &[u32] {
        let time = |slot: &u32| times[*slot as usize];
        match self.heads.get(key as usize) {
            None | Some(&NOTHING) => &[],
            Some(head) if head & LIST == 0 => &std::slice::from_ref(head)[..usize::from(range.contains(&time(head)))],
            Some(head) => {
                let List { slots, last_range: [start, end], .. } = &mut self.lists[(head & !LIST) as usize];
                let start = seek(slots, start, |slot| time(slot) < *range.start());
                &slots[start..seek(slots, end, |slot| time(slot) <= *range.end()).max(start)]
            }
        }
    }

    pub fn drop_removed(&mut self, hash: i64, weights: &[i64]) {
        if let Some(head) =
            self.heads.get(self.keys.find(hash) as usize).filter(|&&head| head != NOTHING && head & LIST != 0)
        {
            self.lists[(head & !LIST) as usize].drop_removed(weights);
        }
    }

    pub fn slots_of(&self, hash: i64) -> &[u32] {
        self.slots(self.keys.find(hash))
    }

    /// Notes that a row of this key has got the weight 0.
    pub fn note_removal(&mut self, hash: i64, weights: &[i64]) {
        let head = &mut self.heads[self.keys.find(hash) as usize];
        if *head & LIST == 0 {
            *head = NOTHING;
            return;
        }
        let list = &mut self.lists[(*head & !LIST) as usize];
        list.removed += 1;
        if 2 * list.removed as usize > list.slots.len() {
            list.drop_removed(weights);
        }
    }
}

impl List {
    fn drop_removed(&mut self, weights: &[i64]) {
        self.slots.retain(|&slot| weights[slot as usize] != 0);
        self.removed = 0;
    }

    /// Sorts only the end of the list that the late arrivals reach into.
    fn restore_order(&mut self, times: &[i64]) {
        let time = |slot: &u32| times[*slot as usize];
        let (ordered, added) = self.slots.split_at(std::mem::take(&mut self.disorder) as usize);
        let earliest = added.iter().map(time).min().expect("a row broke the order");
        let start = ordered.partition_point(|slot| time(slot) <= earliest);
        self.slots[start..].sort_by_key(time);
    }
}

/// The partition point of `slots`, looked for first near the last one.
#[inline(always)]
fn seek(slots: &[u32], last: &mut u32, is_before: impl Fn(&u32) -> bool) -> usize {
    const NEAR: usize = 3;
    let mut at = slots.len().min(*last as usize);
    if at > 0 && !is_before(&slots[at - 1]) {
        at = slots[..at - 1].partition_point(is_before);
    } else {
        let steps = slots[at..].iter().take(NEAR).take_while(|slot| is_before(slot)).count();
        at += steps;
        if steps == NEAR {
            at += slots[at..].partition_point(is_before);
        }
    }
    *last = at as u32;
    at
}
