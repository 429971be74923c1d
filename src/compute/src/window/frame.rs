//! Frames: as they are declared, and as spans of sorted rows.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::{Data, Result, Vector, bail};

use super::layout::{Kept, Layout};
use crate::kernels::order::float_key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Units {
    Rows,
    Range,
    Groups,
}

/// Under ROWS and GROUPS, `T` is a BIGINT offset. Under RANGE it is the value at the frame's edge: `key - offset`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bound<T> {
    Unbounded,
    CurrentRow,
    Preceding(T),
    Following(T),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exclude {
    Nothing,
    CurrentRow,
    Group,
    Ties,
}

/// `T` is an expression in a plan, and its values in a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame<T> {
    pub units: Units,
    /// The start and the end.
    pub bounds: [Bound<T>; 2],
    pub exclude: Exclude,
    /// For RANGE with an offset: the window's sort key, in the type of the bounds.
    pub key: Option<T>,
}

impl<T> Frame<T> {
    pub const WHOLE: Self =
        Self { units: Units::Rows, bounds: [Bound::Unbounded, Bound::Unbounded], exclude: Exclude::Nothing, key: None };

    pub fn is_whole(&self) -> bool {
        matches!(self, Self { bounds: [Bound::Unbounded, Bound::Unbounded], exclude: Exclude::Nothing, .. })
    }

    pub fn needs_peers(&self) -> bool {
        self.units != Units::Rows || matches!(self.exclude, Exclude::Group | Exclude::Ties)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        let offsets = self.bounds.iter().filter_map(|bound| match bound {
            Bound::Preceding(value) | Bound::Following(value) => Some(value),
            _ => None,
        });
        offsets.chain(&self.key)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let offsets = self.bounds.iter_mut().filter_map(|bound| match bound {
            Bound::Preceding(value) | Bound::Following(value) => Some(value),
            _ => None,
        });
        offsets.chain(&mut self.key)
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Frame<U> {
        let bounds = self.bounds.each_ref().map(|bound| match bound {
            Bound::Unbounded => Bound::Unbounded,
            Bound::CurrentRow => Bound::CurrentRow,
            Bound::Preceding(value) => Bound::Preceding(convert(value)),
            Bound::Following(value) => Bound::Following(convert(value)),
        });
        Frame { units: self.units, bounds, exclude: self.exclude, key: self.key.as_ref().map(convert) }
    }
}

/// One span for each of some rows. No end is before its start.
pub(super) struct Spans {
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
}

impl Spans {
    fn new(starts: Vec<u32>, ends: Vec<u32>) -> Self {
        Self { ends: combined(&starts, &ends, u32::max), starts }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.ends[row] as usize
    }

    /// How many rows each frame has.
    pub fn sizes(parts: &[Spans]) -> Vec<u32> {
        let sizes = parts.iter().map(|spans| combined(&spans.ends, &spans.starts, |end, start| end - start));
        sizes.reduce(|sum, sizes| combined(&sum, &sizes, |sum, size| sum + size)).expect("a frame has a span")
    }
}

#[inline(never)]
pub(super) fn combined<T>(left: &[u32], right: &[u32], combine: impl Fn(u32, u32) -> T) -> Vec<T> {
    left.iter().zip(right).map(|(&left, &right)| combine(left, right)).collect()
}

/// The frames of one call.
pub struct Frames {
    pub layout: Arc<Layout>,
    pub frame: Frame<Vector>,
    /// Of the first sort key.
    pub descending: bool,
    pub nulls_first: bool,
}

impl Frames {
    /// The frames of these rows, as places among the kept rows. EXCLUDE cuts a frame into up to three spans.
    pub(super) fn of(&self, rows: Range<usize>, kept: &Kept) -> Result<Vec<Spans>> {
        let (starts, ends) = (self.edges(rows.clone(), false)?, self.edges(rows.clone(), true)?);
        let mut parts = Vec::new();
        if self.frame.exclude == Exclude::Nothing {
            parts.push((starts, ends));
        } else {
            let by_peers = self.frame.exclude != Exclude::CurrentRow;
            let [from, to] = [false, true].map(|end| self.current(rows.clone(), by_peers, end));
            parts.push((starts.clone(), combined(&ends, &from, u32::min)));
            if self.frame.exclude == Exclude::Ties {
                let [own, next] = [false, true].map(|end| self.current(rows.clone(), false, end));
                parts.push((combined(&starts, &own, u32::max), combined(&ends, &next, u32::min)));
            }
            parts.push((combined(&starts, &to, u32::max), ends));
        }
        Ok(parts.into_iter().map(|(starts, ends)| Spans::new(kept.places(starts), kept.places(ends))).collect())
    }

    /// Where each row, or its set of peers, starts or ends.
    fn current(&self, rows: Range<usize>, by_peers: bool, end: bool) -> Vec<u32> {
        if !by_peers {
            return (rows.start as u32 + u32::from(end)..rows.end as u32 + u32::from(end)).collect();
        }
        self.layout.peers.numbers(rows).gather(&self.layout.peers.0[usize::from(end)..])
    }

    fn edges(&self, rows: Range<usize>, end: bool) -> Result<Vec<u32>> {
        let Layout { partitions, peers, peers_by_partition, .. } = &*self.layout;
        let (values, precedes) = match &self.frame.bounds[usize::from(end)] {
            Bound::Unbounded => return Ok(partitions.numbers(rows).gather(&partitions.0[usize::from(end)..])),
            Bound::CurrentRow => return Ok(self.current(rows, self.frame.units != Units::Rows, end)),
            Bound::Preceding(values) => (values.slice(rows.clone()), true),
            Bound::Following(values) => (values.slice(rows.clone()), false),
        };
        let own = partitions.numbers(rows.clone());
        match self.frame.units {
            Units::Rows => {
                let limits = [partitions.starts(&own), partitions.ends(&own)];
                moved(self.current(rows, false, end), &values, precedes, &limits)
            }
            Units::Groups => {
                let limits = [peers_by_partition.starts(&own), peers_by_partition.ends(&own)];
                let sets = peers.numbers(rows).iter().map(|set| set + u32::from(end)).collect();
                Ok(peers.starts(&basalt_types::Selection::new(moved(sets, &values, precedes, &limits)?)))
            }
            Units::Range => {
                let limits = [partitions.starts(&own), partitions.ends(&own)];
                self.search(rows, &values, precedes, end, &limits)
            }
        }
    }

    /// The first row of the partition whose key is not before each edge value, or for an end, is after it. The search
    /// gallops from the answer for the row before.
    #[inline(never)]
    fn search(
        &self,
        rows: Range<usize>,
        edges: &Vector,
        precedes: bool,
        end: bool,
        [firsts, lasts]: &[Vec<u32>; 2],
    ) -> Result<Vec<u32>> {
        let keys = self.frame.key.as_ref().expect("a RANGE with an offset has a key");
        let flip = if self.descending { -1 } else { 0 };
        // The frame of a NULL ends with its peers.
        let mut found =
            if keys.validity().is_some() { self.current(rows.clone(), true, end) } else { vec![0; rows.len()] };
        let mut last = 0;
        for (index, row) in rows.enumerate().filter(|(_, row)| keys.is_valid(*row)) {
            let (edge, own) = (number(edges, index) ^ flip, number(keys, row) ^ flip);
            if !edges.is_valid(index) || (if precedes { edge > own } else { edge < own }) {
                return bad_offset();
            }
            let is_before = |row: u32| match keys.is_valid(row as usize) {
                true if end => number(keys, row as usize) ^ flip <= edge,
                true => number(keys, row as usize) ^ flip < edge,
                false => self.nulls_first,
            };
            let (mut low, mut high, mut stride) = (firsts[index], lasts[index], 1);
            if last > low && is_before(last - 1) {
                low = last;
            }
            while low < high {
                let probe = low + (stride - 1).min((high - low) / 2);
                match is_before(probe) {
                    true => (low, stride) = (probe + 1, stride.saturating_mul(2)),
                    false => high = probe,
                }
            }
            (found[index], last) = (low, low);
        }
        Ok(found)
    }
}

/// An integer that orders as the value does.
#[inline(always)]
fn number(values: &Vector, row: usize) -> i128 {
    match values.data() {
        Data::Ints(ints) => ints.get(row).into(),
        Data::Floats(values) => float_key(values[row]).into(),
        Data::Wides(values) => values[row],
        _ => values.intervals()[row].total_micros(),
    }
}

fn bad_offset<T>() -> Result<T> {
    bail!(InvalidArgument, "The offset before PRECEDING or FOLLOWING cannot be NULL or negative")
}

/// Moves each place by its offset, as far as its limits allow.
#[inline(never)]
fn moved(mut places: Vec<u32>, offsets: &Vector, back: bool, [lows, highs]: &[Vec<u32>; 2]) -> Result<Vec<u32>> {
    let ints = offsets.ints();
    if offsets.null_count() > 0 || (ints.min() < 0 && ints.tighten().min() < 0) {
        return bad_offset();
    }
    let offsets = match u32::try_from(ints.max()) {
        Ok(_) => ints.offsets_from(0),
        Err(_) => ints.values().iter().map(|&offset| offset.min(u32::MAX.into()) as u32).collect(),
    };
    let moves = places.iter_mut().zip(offsets.iter());
    match back {
        true => moves.zip(lows).for_each(|((place, &offset), low)| *place -= offset.min(*place - low)),
        false => moves.zip(highs).for_each(|((place, &offset), high)| *place += offset.min(high - *place)),
    }
    Ok(places)
}
