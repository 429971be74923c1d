//! Turns a key column into integer words that are equal exactly when the values are not distinct, and back.
//!
//! The first word says whether the row has a value. The others are those of [`key_words`], with text as ids.

use std::sync::Arc;

use basalt_types::{Data, DataType, Interval, Ints, Selection, Strings, Texts, Vector, vector::Picks};

use crate::hash::Interner;
use crate::kernels::order::{floats_from_keys, key_words, wides_from_words};

pub(super) struct KeyColumn {
    data_type: DataType,
    /// What each word holds for a NULL: a value that has occurred, so that NULLs do not widen its range.
    fillers: Vec<i64>,
    texts: TextIds,
    /// One month equals 30 days but reads differently, so each group keeps the interval that it met first.
    intervals: Vec<Interval>,
}

impl KeyColumn {
    pub fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), fillers: Vec::new(), texts: TextIds::default(), intervals: Vec::new() }
    }

    pub fn hashes_text(&self) -> bool {
        self.texts.interner.is_some()
    }

    pub fn bytes(&self) -> u64 {
        self.texts.interner.as_ref().map_or(0, Interner::bytes) + 16 * self.intervals.len() as u64
    }

    pub fn encode(&mut self, key: &Vector, words: &mut Vec<Ints>) {
        let validity = key.validity();
        words.push(validity.map_or_else(|| Ints::repeat(1, key.len()), |valid| Ints::from_codes(valid.clone(), 0, 1)));
        for (index, word) in key_words(key, &self.data_type).iter().enumerate() {
            let ints = match word.data() {
                Data::Texts(texts) => self.texts.ids(texts),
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
            DataType::Float | DataType::Double => floats_from_keys(&words[1].values()).into(),
            _ if self.data_type.may_be_wide() => wides_from_words(&words[1], &words[2], &words[3]),
            _ => words[1].clone().into(),
        };
        values.with_validity((words[0].min() == 0).then(|| Vector::from(words[0].clone()).mask()))
    }
}

fn fill_nulls(ints: &Ints, validity: &[u8], filler: i64) -> Ints {
    let values = ints.values();
    let filled = values.iter().zip(validity).map(|(&value, &valid)| if valid != 0 { value } else { filler });
    Ints::from_codes(Vec::from_iter(filled), ints.min().min(filler), ints.max().max(filler))
}

/// Numbers strings. If the first rows come with a dictionary, its codes are the ids, and nothing is hashed until
/// rows come without it.
#[derive(Default)]
struct TextIds {
    adopted: Option<Arc<Strings>>,
    /// Starts with the adopted strings.
    interner: Option<Interner>,
    translation: Option<Translation>,
}

/// The ids of the strings that recent batches picked from, found as they are needed.
struct Translation {
    strings: Arc<Strings>,
    rows_seen: usize,
    /// Empty until there have been enough rows to pay for it.
    ids: Vec<u32>,
}

const UNKNOWN: u32 = u32::MAX;

impl TextIds {
    fn ids(&mut self, texts: &Texts) -> Ints {
        let strings = texts.strings();
        if self.adopted.is_none() && self.interner.is_none() && strings.is_dictionary() {
            self.adopted = Some(strings.clone());
        }
        if self.adopted.as_ref().is_some_and(|adopted| Arc::ptr_eq(adopted, strings)) {
            return texts.codes();
        }
        let interner = self.interner.get_or_insert_with(|| {
            let mut interner = Interner::default();
            for text in self.adopted.iter().flat_map(|adopted| (0..adopted.len()).map(|code| adopted.get(code))) {
                interner.intern(text);
            }
            interner
        });
        self.translation.take_if(|known| !Arc::ptr_eq(&known.strings, strings));
        let known = self.translation.get_or_insert_with(|| Translation {
            strings: strings.clone(),
            rows_seen: 0,
            ids: Vec::new(),
        });
        known.rows_seen = known.rows_seen.saturating_add(texts.len());
        let ids: Vec<u32> = match texts.picks() {
            Picks::Codes(codes) if known.rows_seen >= strings.len() / 4 => {
                known.ids.resize(strings.len(), UNKNOWN);
                let translate = |&code: &u32| {
                    let id = &mut known.ids[code as usize];
                    if *id == UNKNOWN {
                        *id = interner.intern(strings.get(code as usize));
                    }
                    *id
                };
                codes.offsets_from(0).iter().map(translate).collect()
            }
            _ => texts.iter().map(|text| interner.intern(text)).collect(),
        };
        Ints::from_codes(ids, 0, interner.len() as i64 - 1)
    }

    fn finish(self) -> Arc<Strings> {
        let interned = self.interner.map(|interner| interner.into_strings().finish_dictionary());
        interned.or(self.adopted).expect("a group has a key")
    }
}
