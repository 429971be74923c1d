//! A column that rows are appended to and gathered from.

use basalt_types::{
    Budget, DataType, Interval, Ints, Reservation, Result, Selection, StringsBuilder, Texts, Vector, bail,
};

/// Makes room for `additional` items, with the memory reserved first.
pub(super) fn make_room<T>(items: &mut Vec<T>, additional: usize, memory: &mut Reservation) -> Result<()> {
    let needed = items.len() + additional;
    if needed > items.capacity() {
        let capacity = needed.max(2 * items.capacity());
        reserve(memory, items.capacity() as u64, capacity as u64, size_of::<T>() as u64)?;
        items.reserve_exact(capacity - items.len());
    }
    Ok(())
}

/// Accounts for a buffer that grows from `old` to `new` items.
fn reserve(memory: &mut Reservation, old: u64, new: u64, item_bytes: u64) -> Result<()> {
    if new * item_bytes > Budget::LARGEST_BUFFER {
        bail!(OutOfMemory, "out of memory: one column of a join's state would pass 2 GiB. Raise join_joiners");
    }
    memory.grow((new - old) * item_bytes)
}

pub(super) fn extend<T: Copy>(items: &mut Vec<T>, more: &[T], memory: &mut Reservation) -> Result<()> {
    make_room(items, more.len(), memory)?;
    items.extend_from_slice(more);
    Ok(())
}

enum Values {
    Ints { values: Vec<i64>, min: i64, max: i64 },
    Wides(Vec<i128>),
    Floats(Vec<f64>),
    Intervals(Vec<Interval>),
    Texts { strings: StringsBuilder, longest: usize },
}

pub(super) struct Cells {
    values: Values,
    /// Empty until there is a NULL.
    validity: Vec<u8>,
    len: usize,
}

impl Cells {
    pub fn new(data_type: &DataType) -> Self {
        let values = match data_type {
            DataType::Interval => Values::Intervals(Vec::new()),
            _ if data_type.is_float() => Values::Floats(Vec::new()),
            _ if data_type.is_stored_as_bytes() => Values::Texts { strings: StringsBuilder::default(), longest: 0 },
            _ if data_type.may_be_wide() => Values::Wides(Vec::new()),
            _ => Values::Ints { values: Vec::new(), min: i64::MAX, max: i64::MIN },
        };
        Self { values, validity: Vec::new(), len: 0 }
    }

    /// The most that one value takes.
    pub fn widest(&self) -> usize {
        if let Values::Texts { longest, .. } = self.values { longest + 4 } else { 16 }
    }

    pub fn append(&mut self, vector: &Vector, memory: &mut Reservation) -> Result<()> {
        match &mut self.values {
            Values::Ints { values, min, max } => {
                let ints = vector.ints();
                make_room(values, ints.len(), memory)?;
                ints.append_to(values, 0);
                (*min, *max) = (ints.min().min(*min), ints.max().max(*max));
            }
            Values::Wides(values) => extend(values, &vector.wides(), memory)?,
            Values::Floats(values) => extend(values, vector.floats(), memory)?,
            Values::Intervals(values) => extend(values, vector.intervals(), memory)?,
            Values::Texts { strings, longest } => {
                let texts = vector.texts();
                let held = strings.text_bytes() as u64 + 4 * self.len as u64;
                // The builder doubles as it grows.
                reserve(memory, held, held + texts.text_bytes() + 4 * texts.len() as u64, 2)?;
                *longest = texts.spans().fold(*longest, |longest, span| longest.max(span.len()));
                strings.append(texts);
            }
        }
        let (before, after) = (self.len, self.len + vector.len());
        if vector.validity().is_some() || !self.validity.is_empty() {
            let missing = after - self.validity.len();
            make_room(&mut self.validity, missing, memory)?;
            self.validity.resize(after, 1);
            vector.validity().inspect(|validity| self.validity[before..].copy_from_slice(validity));
        }
        self.len = after;
        Ok(())
    }

    /// `slots` is not empty.
    pub fn gather(&self, slots: &Selection) -> Vector {
        let vector: Vector = match &self.values {
            Values::Ints { values, min, max } => Ints::from_codes(slots.gather(values), *min, *max).into(),
            Values::Wides(values) => Vector::from_wides(slots.gather(values)),
            Values::Floats(values) => slots.gather(values).into(),
            Values::Intervals(values) => slots.gather(values).into(),
            Values::Texts { strings, .. } => {
                let bytes = slots.iter().map(|&slot| strings.get(slot as usize).len()).sum();
                let mut picked = StringsBuilder::with_capacity(slots.len(), bytes);
                slots.iter().for_each(|&slot| picked.push(strings.get(slot as usize)));
                Texts::plain(picked.finish()).into()
            }
        };
        vector.with_validity((!self.validity.is_empty()).then(|| slots.gather(&self.validity).into()))
    }

    /// Stricter than SQL's equality, which takes -0.0 for 0.0 and a month for 30 days.
    pub fn is_same(&self, slot: usize, vector: &Vector, row: usize) -> bool {
        let is_valid = self.validity.get(slot) != Some(&0);
        if !is_valid || !vector.is_valid(row) {
            return is_valid == vector.is_valid(row);
        }
        match &self.values {
            Values::Ints { values, .. } => values[slot] == vector.ints().get(row),
            Values::Wides(values) => values[slot] == vector.slice(row..row + 1).wides()[0],
            Values::Floats(values) => {
                let (stored, given) = (values[slot], vector.floats()[row]);
                stored.to_bits() == given.to_bits() || (stored.is_nan() && given.is_nan())
            }
            Values::Intervals(values) => {
                let fields = |interval: Interval| (interval.months, interval.days, interval.micros);
                fields(values[slot]) == fields(vector.intervals()[row])
            }
            Values::Texts { strings, .. } => strings.get(slot) == vector.texts().get(row),
        }
    }
}
