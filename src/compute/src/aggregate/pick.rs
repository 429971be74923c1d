//! Reductions that pick one of a group's values: the least, the greatest, the first, or the one at an end.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use basalt_types::{Buffer, Data, DataType, Interval, Ints, Result, Selection, Texts, Vector};

use super::ends::Winners;
use super::primitive::States;
use super::{NO_ROW, values_at};
use crate::group::Groups;
use crate::kernels::bytes::bytes_compare;
use crate::kernels::order::floats_from_keys;

pub(super) fn extremes(data_type: &DataType, greatest: bool) -> Box<dyn States> {
    let wanted = if greatest { Ordering::Greater } else { Ordering::Less };
    match data_type {
        _ if data_type.is_stored_as_bytes() => Box::new(TextExtremes { wanted, best: Vec::new(), text_bytes: 0 }),
        DataType::Interval => Box::new(Extremes {
            wanted,
            best: Vec::new(),
            read: |values| values.intervals().clone(),
            key: Interval::total_micros,
            write: Vector::from,
        }),
        _ if data_type.may_be_wide() => Box::new(Extremes {
            wanted,
            best: Vec::new(),
            read: Vector::wides,
            key: std::convert::identity,
            write: Vector::from_wides,
        }),
        _ => Box::new(WordExtremes { greatest, floats: data_type.is_float(), best: Vec::new() }),
    }
}

pub(super) fn picks(data_type: DataType) -> Box<dyn States> {
    Box::new(Picks { data_type, parts: Vec::new(), picked: 0, part_bytes: 0, places: Vec::new() })
}

/// For values that order like one 64-bit integer.
struct WordExtremes {
    greatest: bool,
    floats: bool,
    best: Vec<i64>,
}

impl States for WordExtremes {
    fn grow(&mut self, groups: usize) {
        self.best.resize(groups, if self.greatest { i64::MIN } else { i64::MAX });
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        match values.data() {
            Data::Floats(values) => groups.keep_float_extremes(&mut self.best, values, self.greatest),
            _ => groups.keep_extremes(&mut self.best, values.ints(), self.greatest),
        }
        Ok(())
    }

    fn bytes(&self) -> u64 {
        8 * self.best.len() as u64
    }

    fn finish(mut self: Box<Self>, validity: Option<&[u8]>) -> Result<Vector> {
        // The start would widen the bounds, perhaps beyond the type's.
        if let Some(validity) = validity {
            let filler = validity.iter().position(|&valid| valid != 0).map_or(0, |group| self.best[group]);
            self.best.iter_mut().zip(validity).filter(|(_, valid)| **valid == 0).for_each(|(best, _)| *best = filler);
        }
        Ok(if self.floats { floats_from_keys(&self.best).into() } else { Ints::from_values(&self.best).into() })
    }
}

/// For values that order like a 128-bit integer.
struct Extremes<T> {
    wanted: Ordering,
    best: Vec<Option<T>>,
    read: fn(&Vector) -> Buffer<T>,
    key: fn(T) -> i128,
    write: fn(Vec<T>) -> Vector,
}

impl<T: Copy + Default + Send> States for Extremes<T> {
    fn grow(&mut self, groups: usize) {
        self.best.resize(groups, None);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        let Self { wanted, key, .. } = *self;
        groups.fold(&mut self.best, &(self.read)(values), |best, value| {
            if best.is_none_or(|best| key(value).cmp(&key(best)) == wanted) {
                *best = Some(value);
            }
        });
        Ok(())
    }

    fn bytes(&self) -> u64 {
        size_of_val(&self.best[..]) as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        Ok((self.write)(self.best.into_iter().map(Option::unwrap_or_default).collect()))
    }
}

struct TextExtremes {
    wanted: Ordering,
    best: Vec<Option<Arc<[u8]>>>,
    text_bytes: u64,
}

impl States for TextExtremes {
    fn grow(&mut self, groups: usize) {
        self.best.resize(groups, None);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        // Memory is reserved after the update, so groups share a string that their rows share.
        let mut shared = values.texts().repeats_long_strings().then(HashMap::new);
        let mut copy = |text: &[u8]| match &mut shared {
            Some(shared) => Arc::clone(shared.entry(std::ptr::from_ref(text)).or_insert_with(|| text.into())),
            None => text.into(),
        };
        groups.fold(&mut self.best, &Vec::from_iter(values.texts().iter()), |best, text| {
            if best.as_ref().is_none_or(|best| bytes_compare(text, best) == self.wanted) {
                self.text_bytes += text.len() as u64;
                self.text_bytes -= best.replace(copy(text)).map_or(0, |beaten| beaten.len() as u64);
            }
        });
        Ok(())
    }

    fn bytes(&self) -> u64 {
        self.text_bytes + 48 * self.best.len() as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        Ok(Texts::from_iter(self.best.into_iter().map(Option::unwrap_or_default)).into())
    }
}

/// Keeps each group's first value, or the one that it is told to.
struct Picks {
    data_type: DataType,
    /// The values picked, in the order in which they came. Some have been beaten since.
    parts: Vec<Vector>,
    picked: u32,
    part_bytes: u64,
    /// Where each group's value is among them.
    places: Vec<u32>,
}

impl Picks {
    /// Stores the values in `rows`, which have been given the next places.
    fn keep(&mut self, values: &Vector, rows: &Selection) {
        if !rows.is_empty() {
            self.picked += rows.len() as u32;
            let part = values.gather(rows).compact();
            self.part_bytes += part.bytes();
            self.parts.push(part);
        }
    }

    fn current(&self) -> Vector {
        if self.parts.is_empty() {
            return Vector::nulls(&self.data_type, self.places.len());
        }
        values_at(&Vector::concat(&self.parts), &self.places)
    }

    /// Frees the values that have been beaten, once they are many.
    fn tidy(&mut self) {
        const SLACK: usize = 64;
        if self.picked as usize > 2 * self.places.len() + SLACK {
            self.parts = vec![self.current().compact()];
            (self.picked, self.part_bytes) = (self.places.len() as u32, self.parts[0].bytes());
            let filled = self.places.iter_mut().zip(0..).filter(|(place, _)| **place != NO_ROW);
            filled.for_each(|(place, group)| *place = group);
        }
    }
}

impl States for Picks {
    fn grow(&mut self, groups: usize) {
        self.places.resize(groups, NO_ROW);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        let mut rows = Vec::new();
        groups.fold(&mut self.places, &Selection::range(0..values.len()), |place, row| {
            if *place == NO_ROW {
                *place = self.picked + rows.len() as u32;
                rows.push(row);
            }
        });
        self.keep(values, &Selection::new(rows));
        Ok(())
    }

    fn replace(&mut self, winners: &Winners, values: &Vector) {
        winners.groups.iter().zip(self.picked..).for_each(|(&group, place)| self.places[group as usize] = place);
        self.keep(values, &winners.rows);
        self.tidy();
    }

    fn bytes(&self) -> u64 {
        self.part_bytes + 4 * self.places.len() as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        Ok(self.current())
    }
}
