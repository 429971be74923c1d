//! Turns a key column into integer words that are equal exactly when the values are not distinct, and back.
//!
//! The first word says whether the row has a value. The others are those of [`key_words`], with text as ids.
//! Bins are the usual keys, so timestamps are first tried as whole days, hours or minutes, and floats as integers.

use std::sync::Arc;

use basalt_types::{
    Data, DataType, Interval, Ints, Selection, Strings, Texts, Vector, vector::Code, vector::Picks, with_codes,
};

use super::groups::sum_codes;
use crate::expr::grain::PERIODS;
use crate::hash::Interner;
use crate::kernels::order::{floats_from_keys, key_words, whole_numbers, wides_from_words};
use crate::scalar::floor_divide;

pub(super) struct KeyColumn {
    data_type: DataType,
    /// What each word holds for a NULL: a value that has occurred, so that NULLs do not widen its range.
    fillers: Vec<i64>,
    texts: TextIds,
    /// All values so far are multiples of the first of these, and the word counts those. The rest are left to try.
    units: &'static [i64],
    /// Whether a value has come that is no such multiple.
    is_too_coarse: bool,
    /// One month equals 30 days but reads differently, so each group keeps the interval that it met first.
    intervals: Vec<Interval>,
}

impl KeyColumn {
    pub fn new(data_type: &DataType) -> Self {
        let units: &[i64] = match data_type {
            DataType::Timestamp | DataType::TimestampTz => &PERIODS,
            DataType::Float | DataType::Double => &[1],
            _ => &[],
        };
        let (data_type, texts) = (data_type.clone(), TextIds::default());
        Self { data_type, fillers: Vec::new(), texts, units, is_too_coarse: false, intervals: Vec::new() }
    }

    pub fn hashes_text(&self) -> bool {
        matches!(self.texts, TextIds::Interned(..))
    }

    /// Whether the ids so far are codes into a dictionary that `key` does not use.
    pub fn is_outgrown_by(&self, key: &Vector) -> bool {
        matches!(&self.texts, TextIds::Adopted(dictionary) if !Arc::ptr_eq(dictionary, key.texts().strings()))
    }

    /// An empty column that can take both the keys so far and `key`.
    pub fn renewed_for(&self, key: &Vector) -> Self {
        let interns = self.hashes_text() || self.is_outgrown_by(key);
        let texts = if interns { TextIds::interning(0) } else { TextIds::Unused };
        Self { texts, units: &self.units[usize::from(self.is_too_coarse)..], ..Self::new(&self.data_type) }
    }

    pub fn bytes(&self) -> u64 {
        let text = if let TextIds::Interned(interner, _) = &self.texts { interner.bytes() } else { 0 };
        text + 16 * self.intervals.len() as u64
    }

    /// Gives `false` if the column must first be [renewed](KeyColumn::renewed_for).
    pub fn encode(&mut self, key: &Vector, expected_groups: usize, words: &mut Vec<Ints>) -> bool {
        let own_words = match (self.units.first(), key.data()) {
            (Some(_), Data::Floats(values)) => whole_numbers(values).map(|ints| vec![ints.into()]),
            (Some(&unit), Data::Ints(ints)) => whole_units(ints, unit).map(|ints| vec![ints.into()]),
            _ => Some(key_words(key, &self.data_type)),
        };
        self.is_too_coarse = own_words.is_none();
        let Some(own_words) = own_words else { return false };
        let validity = key.validity();
        words.push(validity.map_or_else(|| Ints::repeat(1, key.len()), |valid| Ints::from_codes(valid.clone(), 0, 1)));
        for (index, word) in own_words.iter().enumerate() {
            let ints = match word.data() {
                Data::Texts(texts) => self.texts.ids(texts, expected_groups),
                _ => word.ints().clone(),
            };
            if self.fillers.len() == index {
                self.fillers.push(ints.get(0));
            }
            words.push(match validity {
                Some(validity) => fill_nulls(&ints, validity, self.fillers[index]),
                None => ints,
            });
        }
        true
    }

    pub fn store(&mut self, key: &Vector, new_rows: &Selection) {
        if let Data::Intervals(values) = key.data() {
            self.intervals.extend(new_rows.gather(values));
        }
    }

    pub fn decode(self, words: &mut dyn Iterator<Item = Ints>, groups: usize) -> Vector {
        if groups == 0 {
            return Vector::from_values(&[], &self.data_type);
        }
        let words = Vec::from_iter(words.take(1 + self.fillers.len()));
        let values = match self.data_type {
            DataType::Interval => self.intervals.into(),
            _ if self.data_type.is_stored_as_bytes() => Texts::coded(self.texts.finish(), words[1].clone()).into(),
            _ if let Some(&unit) = self.units.first() => match self.data_type.is_float() {
                true => Vec::from_iter(words[1].values().iter().map(|&whole| whole as f64)).into(),
                false => Ints::from_values(&Vec::from_iter(words[1].values().iter().map(|count| count * unit))).into(),
            },
            DataType::Float | DataType::Double => floats_from_keys(&words[1].values()).into(),
            _ if self.data_type.may_be_wide() => wides_from_words(&words[1], &words[2], &words[3]),
            _ => words[1].clone().into(),
        };
        values.with_validity((words[0].min() == 0).then(|| Vector::from(words[0].clone()).mask()))
    }
}

/// How many times `unit` each value is, if none leaves a remainder.
fn whole_units(ints: &Ints, unit: i64) -> Option<Ints> {
    let total = |ints: &Ints| {
        with_codes!(ints.codes(), |codes| sum_codes(codes)).wrapping_add(ints.base().wrapping_mul(ints.len() as i64))
    };
    // No remainder is negative, and a slice's are too few to add up to 2⁶⁴, so their sum tells whether all are zero.
    let counts = floor_divide(ints, unit);
    let is_whole = |rows: std::ops::Range<usize>| {
        total(&ints.slice(rows.clone())) == total(&counts.slice(rows)).wrapping_mul(unit)
    };
    basalt_types::ranges(0..ints.len(), 1 << 24).all(is_whole).then_some(counts)
}

fn fill_nulls(ints: &Ints, validity: &[u8], filler: i64) -> Ints {
    #[inline(never)]
    fn fill<C: Code>(codes: &[C], validity: &[u8], filler: i64) -> Vec<C> {
        let filler = C::from_low_bits(filler);
        codes
            .iter()
            .zip(validity)
            .map(|(&code, &valid)| std::hint::select_unpredictable(valid != 0, code, filler))
            .collect()
    }
    let (min, max) = (ints.min(), ints.max());
    if (min..=max).contains(&filler) {
        return with_codes!(ints.codes(), |codes| Ints::from_codes(
            fill(codes, validity, filler - ints.base()),
            min,
            max
        ));
    }
    Ints::from_codes(fill(&ints.values(), validity, filler), min.min(filler), max.max(filler))
}

/// Numbers strings.
#[derive(Default)]
enum TextIds {
    #[default]
    Unused,
    /// All rows so far have come with this dictionary, whose codes are the ids.
    Adopted(Arc<Strings>),
    Interned(Interner, Option<Translation>),
}

/// The ids of the strings that recent batches picked from, found as they are needed.
struct Translation {
    strings: Arc<Strings>,
    rows_seen: usize,
    /// Empty until there have been enough rows to pay for it.
    ids: Vec<u32>,
}

const UNKNOWN: u32 = u32::MAX;
/// A dictionary is shared and not counted as part of the rows, so only a small one may stay one.
const MOST_DICTIONARY_BYTES: usize = 1 << 20;

impl TextIds {
    fn interning(strings: usize) -> Self {
        Self::Interned(Interner::with_capacity(strings), None)
    }

    fn ids(&mut self, texts: &Texts, expected_groups: usize) -> Ints {
        let strings = texts.strings();
        if let Self::Unused = self {
            *self =
                if strings.is_dictionary() { Self::Adopted(strings.clone()) } else { Self::interning(expected_groups) };
        }
        let Self::Interned(interner, translation) = self else { return texts.codes() };
        let translated = match texts.picks() {
            Picks::Codes(codes) => {
                translation.take_if(|known| !Arc::ptr_eq(&known.strings, strings));
                let fresh = || Translation { strings: strings.clone(), rows_seen: 0, ids: Vec::new() };
                translation.get_or_insert_with(fresh).ids(codes, interner)
            }
            Picks::Run(_) => None,
        };
        let ids = translated.unwrap_or_else(|| intern(texts, interner));
        Ints::from_codes(ids, 0, interner.len() as i64 - 1)
    }

    fn finish(self) -> Arc<Strings> {
        match self {
            Self::Unused => unreachable!("a group has a key"),
            Self::Adopted(dictionary) => dictionary,
            Self::Interned(interner, _) if interner.strings().text_bytes() > MOST_DICTIONARY_BYTES => {
                interner.into_strings().finish()
            }
            Self::Interned(interner, _) => interner.into_strings().finish_dictionary(),
        }
    }
}

fn intern(texts: &Texts, interner: &mut Interner) -> Vec<u32> {
    let mut ids = Vec::new();
    interner.intern_repeats(texts, None, &mut ids);
    ids
}

impl Translation {
    fn ids(&mut self, codes: &Ints, interner: &mut Interner) -> Option<Vec<u32>> {
        self.rows_seen = self.rows_seen.saturating_add(codes.len());
        if self.rows_seen < self.strings.len() / 2 {
            return None;
        }
        // Rows that outnumber their strings are likely to pick nearly all of them.
        if self.ids.is_empty() && self.strings.len() <= codes.len() && !self.strings.is_dictionary() {
            self.ids = intern(&Texts::plain(self.strings.clone()), interner);
        }
        self.ids.resize(self.strings.len(), UNKNOWN);
        let translate = |&code: &u32| {
            let id = &mut self.ids[code as usize];
            if *id == UNKNOWN {
                *id = interner.intern(self.strings.get(code as usize));
            }
            *id
        };
        Some(codes.offsets_from(0).iter().map(translate).collect())
    }
}
