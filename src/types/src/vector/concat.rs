//! Joins vectors of one type end to end, keeping codes narrow and dictionaries shared where the parts allow.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Code, Data, Ints, Strings, StringsBuilder, Texts, Vector};
use crate::{Interval, with_narrowest_code};

/// A concatenation in progress. It copies one part per call, so that a long one can be spread over time slices.
pub struct Concat {
    output: Box<dyn Output>,
    validity: Option<Vec<u8>>,
}

trait Output: Send {
    fn append(&mut self, part: &Vector);
    /// Adds slots for NULLs.
    fn pad(&mut self, rows: usize);
    fn finish(self: Box<Self>) -> Data;
}

impl Concat {
    /// Allocates for `parts`, of which there must be at least one. Each is then passed to [`Concat::append`] in turn.
    pub fn new(parts: &[Vector]) -> Self {
        let len = parts.iter().map(Vector::len).sum();
        let output: Box<dyn Output> = match parts[0].data() {
            Data::Floats(_) => Box::new(Vec::<f64>::with_capacity(len)),
            Data::Intervals(_) => Box::new(Vec::<Interval>::with_capacity(len)),
            Data::Texts(_) => match shared_dictionary(parts) {
                Some(dictionary) => code_output(len, 0, dictionary.len().max(1) as i64 - 1, Some(dictionary.clone())),
                None if parts_with_values(parts).any(|part| part.texts().repeats_long_strings()) => {
                    Box::new(EachOnce::default())
                }
                None => {
                    let bytes: u64 = parts.iter().map(|part| part.texts().text_bytes()).sum();
                    Box::new(StringsBuilder::with_capacity(len, bytes as usize))
                }
            },
            Data::Ints(_) | Data::Wides(_) => match integer_bounds(parts) {
                Some((min, max)) => code_output(len, min, max, None),
                None => Box::new(Vec::<i128>::with_capacity(len)),
            },
        };
        let has_nulls = parts.iter().any(|part| part.validity().is_some());
        Self { output, validity: has_nulls.then(|| Vec::with_capacity(len)) }
    }

    /// The bytes that joining `parts` takes, or more where they repeat long strings.
    pub fn bytes_needed(parts: &[Vector]) -> u64 {
        let len: u64 = parts.iter().map(|part| part.len() as u64).sum();
        let code_bytes = |min, max| with_narrowest_code!(min, max, |C| size_of::<C>() as u64);
        let data = match parts[0].data() {
            Data::Floats(_) => 8 * len,
            Data::Intervals(_) => 16 * len,
            Data::Texts(_) => match shared_dictionary(parts) {
                Some(dictionary) => len * code_bytes(0, dictionary.len() as i64),
                None => 4 * len + parts.iter().map(|part| part.texts().text_bytes()).sum::<u64>(),
            },
            Data::Ints(_) | Data::Wides(_) => len * integer_bounds(parts).map_or(16, |(min, max)| code_bytes(min, max)),
        };
        data + if parts.iter().any(|part| part.validity().is_some()) { len } else { 0 }
    }

    pub fn append(&mut self, part: &Vector) {
        // The slots of an all-NULL part are not held to the bounds or the dictionary of the others.
        if part.is_all_null() {
            self.output.pad(part.len());
        } else {
            self.output.append(part);
        }
        match (&mut self.validity, part.validity()) {
            (Some(validity), Some(valid)) => validity.extend_from_slice(valid),
            (Some(validity), None) => validity.resize(validity.len() + part.len(), 1),
            (None, _) => {}
        }
    }

    pub fn finish(self) -> Vector {
        Vector::new(self.output.finish()).with_validity(self.validity.map(Into::into))
    }
}

fn parts_with_values(parts: &[Vector]) -> impl Iterator<Item = &Vector> {
    parts.iter().filter(|part| !part.is_all_null())
}

/// `None` if a part is wide.
fn integer_bounds(parts: &[Vector]) -> Option<(i64, i64)> {
    let mut bounds: Option<(i64, i64)> = None;
    for part in parts_with_values(parts) {
        let Data::Ints(ints) = part.data() else { return None };
        let (min, max) = bounds.unwrap_or((ints.min(), ints.max()));
        bounds = Some((min.min(ints.min()), max.max(ints.max())));
    }
    Some(bounds.unwrap_or((0, 0)))
}

/// The dictionary that all `parts` of text pick from, if there is one.
pub fn shared_dictionary(parts: &[Vector]) -> Option<&Arc<Strings>> {
    let mut strings = parts_with_values(parts).map(|part| part.texts().strings());
    let first = strings.next()?;
    (first.is_dictionary() && strings.all(|other| Arc::ptr_eq(first, other))).then_some(first)
}

struct CodeOutput<C> {
    codes: Vec<C>,
    min: i64,
    max: i64,
    dictionary: Option<Arc<Strings>>,
}

fn code_output(len: usize, min: i64, max: i64, dictionary: Option<Arc<Strings>>) -> Box<dyn Output> {
    with_narrowest_code!(min, max, |C| Box::new(CodeOutput::<C> {
        codes: Vec::with_capacity(len),
        min,
        max,
        dictionary
    }))
}

impl<C: Code> Output for CodeOutput<C> {
    fn append(&mut self, part: &Vector) {
        match part.data() {
            Data::Texts(texts) => texts.codes().append_to(&mut self.codes, 0),
            _ => part.ints().append_to(&mut self.codes, C::base(self.min)),
        }
    }

    fn pad(&mut self, rows: usize) {
        self.codes.resize(self.codes.len() + rows, C::from_low_bits(self.min - C::base(self.min)));
    }

    fn finish(self: Box<Self>) -> Data {
        let ints = Ints::from_codes(self.codes, self.min, self.max);
        match self.dictionary {
            Some(dictionary) => Data::Texts(Texts::coded(dictionary, ints)),
            None => Data::Ints(ints),
        }
    }
}

impl Output for StringsBuilder {
    fn append(&mut self, part: &Vector) {
        StringsBuilder::append(self, part.texts());
    }

    fn pad(&mut self, rows: usize) {
        (0..rows).for_each(|_| self.push(&[]));
    }

    fn finish(self: Box<Self>) -> Data {
        Data::Texts(Texts::plain(StringsBuilder::finish(*self)))
    }
}

/// Copies a string once, however many rows pick it. A join can give every row of a batch the same large document.
#[derive(Default)]
struct EachOnce {
    strings: StringsBuilder,
    codes: Vec<i64>,
    /// By address and length, which tell strings apart for as long as the parts are alive.
    copied: HashMap<(usize, usize), i64>,
}

impl EachOnce {
    fn push(&mut self, string: &[u8]) {
        self.codes.push(*self.copied.entry((string.as_ptr().addr(), string.len())).or_insert_with(|| {
            self.strings.push(string);
            self.strings.len() as i64 - 1
        }));
    }
}

impl Output for EachOnce {
    fn append(&mut self, part: &Vector) {
        part.texts().iter().for_each(|string| self.push(string));
    }

    fn pad(&mut self, rows: usize) {
        (0..rows).for_each(|_| self.push(&[]));
    }

    fn finish(self: Box<Self>) -> Data {
        Data::Texts(Texts::coded(self.strings.finish(), Ints::from_values(&self.codes)))
    }
}

macro_rules! plain_output {
    ($($type:ty => $variant:ident, $read:ident);+) => {$(
        impl Output for Vec<$type> {
            fn append(&mut self, part: &Vector) {
                self.extend_from_slice(&part.$read());
            }
            fn pad(&mut self, rows: usize) {
                self.resize(self.len() + rows, Default::default());
            }
            fn finish(self: Box<Self>) -> Data {
                Data::$variant((*self).into())
            }
        }
    )+};
}
plain_output!(f64 => Floats, floats; i128 => Wides, wides; Interval => Intervals, intervals);
