//! The constant items of an IN list.

use basalt_types::{Data, Ints, Vector};

use crate::hash::{Interner, KeyTable};
use crate::kernels::{mask, order::float_keys};

#[derive(Default)]
pub(super) struct ValueSet {
    words: KeyTable,
    /// Text, and the bytes of numbers that need 128 bits.
    strings: Interner,
    has_null: bool,
    has_items: bool,
}

enum Key<'a> {
    Word(i64),
    Bytes(&'a [u8]),
}

fn for_each_key(vector: &Vector, mut visit: impl FnMut(Key)) {
    let mut wide = |value: i128| match i64::try_from(value) {
        Ok(word) => visit(Key::Word(word)),
        Err(_) => visit(Key::Bytes(&value.to_le_bytes())),
    };
    match vector.data() {
        Data::Wides(values) => values.iter().for_each(|&value| wide(value)),
        Data::Intervals(values) => values.iter().for_each(|value| wide(value.total_micros())),
        Data::Ints(ints) => ints.values().iter().for_each(|&word| visit(Key::Word(word))),
        Data::Floats(values) => float_keys(values).values().iter().for_each(|&word| visit(Key::Word(word))),
        Data::Texts(texts) => texts.iter().for_each(|text| visit(Key::Bytes(text))),
    }
}

impl ValueSet {
    pub fn new(items: &[Vector]) -> Self {
        let mut set = Self::default();
        for items in items {
            set.has_items |= !items.is_empty();
            set.has_null |= items.null_count() > 0;
            let valid = items.validity().map_or_else(|| items.clone(), |valid| items.gather(&mask::positions(valid)));
            for_each_key(&valid, |key| match key {
                Key::Word(word) => drop(set.words.assign(&[word], &mut [0])),
                Key::Bytes(bytes) => drop(set.strings.intern(bytes)),
            });
        }
        set
    }

    /// `needle IN (items)`, in three-valued logic.
    pub fn contains(&self, needle: &Vector) -> Vector {
        if !self.has_items {
            return Ints::repeat(0, needle.len()).into();
        }
        let mut found = Vec::with_capacity(needle.len());
        for_each_key(needle, |key| {
            found.push(u8::from(match key {
                Key::Word(word) => self.words.contains(word as u64),
                Key::Bytes(bytes) => self.strings.find(bytes).is_some(),
            }));
        });
        let found = Vector::from_mask(found).with_validity(needle.validity().cloned());
        if self.has_null { found.clone().with_validity(Some(mask::is_true(&found))) } else { found }
    }
}
