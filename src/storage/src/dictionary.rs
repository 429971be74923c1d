//! The dictionary of a text column. A later version only adds entries, so a code means the same in every pack.

use std::fmt;
use std::sync::{Arc, OnceLock};

use basalt_compute::hash::Interner;
use basalt_types::vector::Code;
use basalt_types::{
    Budget, Ints, Reservation, Result, Strings, StringsBuilder, TaskContext, Texts, Vector, with_codes,
    with_narrowest_code,
};

use crate::disk::Home;
use crate::encode::{COLUMN_OVERHEAD_BYTES, PURPOSE, SMALL_DICTIONARY, is_repetitive};
use crate::pack::PackColumn;
use crate::summary::all_strings;

/// An entry's offsets in both copies of the strings, and its share of the hash table.
const BYTES_PER_ENTRY: u64 = 32;
/// Growing a dictionary copies it, so its text is limited as well as its entries.
const MOST_BYTES: u64 = 64 << 20;

pub struct Dictionary {
    /// Only writes need it, so that of a stored dictionary is built by the first.
    index: OnceLock<Interner>,
    strings: Arc<Strings>,
    reservation: Reservation,
    pub(crate) home: Home,
}

impl Dictionary {
    /// One that was stored.
    pub fn of(entries: StringsBuilder, home: Home, budget: &Budget) -> Result<Self> {
        let bytes = 2 * entries.text_bytes() as u64 + BYTES_PER_ENTRY * entries.len() as u64;
        let reservation = budget.reserve_buffer(PURPOSE, bytes)?;
        Ok(Self { index: OnceLock::new(), strings: entries.finish_dictionary(), reservation, home })
    }

    fn index(&self) -> &Interner {
        self.index.get_or_init(|| {
            let mut index = Interner::with_capacity(self.strings.len());
            all_strings(&self.strings).for_each(|string| _ = index.intern(string));
            index
        })
    }

    pub fn strings(&self) -> &Arc<Strings> {
        &self.strings
    }

    pub fn bytes(&self) -> u64 {
        self.reservation.bytes()
    }
}

impl fmt::Debug for Dictionary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Dictionary of {}", self.strings.len())
    }
}

/// The next version of a dictionary, copied from the last only when an entry has to be added.
pub struct NextDictionary {
    last: Option<Arc<Dictionary>>,
    grown: Option<(Interner, Reservation)>,
}

impl NextDictionary {
    pub fn new(last: Option<Arc<Dictionary>>) -> Self {
        Self { last, grown: None }
    }

    fn index(&self) -> Option<&Interner> {
        self.grown.as_ref().map(|(index, _)| index).or_else(|| self.last.as_ref().map(|last| last.index()))
    }

    /// Recodes a column whose strings are distinct and its own, unless it is better left as it is.
    pub fn adopt(&mut self, column: &mut PackColumn, context: &TaskContext) -> Result<()> {
        const MISSING: u32 = u32::MAX;
        let texts = column.values.texts();
        let own = texts.strings();
        let find_all = |index: &Interner| index.find_all(&Texts::plain(own.clone()), MISSING);
        let mut codes = self.index().map_or_else(|| vec![MISSING; own.len()], find_all);
        let new_entries = codes.iter().filter(|&&code| code == MISSING).count();
        if new_entries > 0 {
            let missing = all_strings(own).zip(&codes).filter(|(_, code)| **code == MISSING);
            let new_bytes = missing.map(|(string, _)| 2 * string.len() as u64 + BYTES_PER_ENTRY).sum();
            if !self.should_grow(new_entries, new_bytes, texts.len(), context) {
                return Ok(());
            }
            let index = self.grow(new_bytes, context)?;
            for (string, code) in all_strings(own).zip(&mut codes).filter(|(_, code)| **code == MISSING) {
                *code = index.intern(string);
            }
        }
        let recoded = recode(&texts.codes(), &codes);
        column.values = Vector::from(recoded).with_validity(column.values.validity().cloned());
        column.in_dictionary = true;
        column.reservation.resize(column.values.bytes() + COLUMN_OVERHEAD_BYTES)
    }

    fn bytes(&self) -> u64 {
        let last = || self.last.as_ref().map_or(0, |last| last.bytes());
        self.grown.as_ref().map_or_else(last, |(_, reservation)| reservation.bytes())
    }

    fn should_grow(&self, new_entries: usize, new_bytes: u64, rows: usize, context: &TaskContext) -> bool {
        let entries = self.index().map_or(0, Interner::len) + new_entries;
        let fits = entries <= context.tuning.dictionary_entries && self.bytes() + new_bytes <= MOST_BYTES;
        // A few rows do not pay for copying a large dictionary. They join it later, once merged with others.
        let is_affordable = self.grown.is_some() || self.bytes() <= 16_384 + 1024 * rows as u64;
        fits && is_affordable && (entries <= SMALL_DICTIONARY || is_repetitive(new_entries, rows))
    }

    fn grow(&mut self, bytes: u64, context: &TaskContext) -> Result<&mut Interner> {
        let grown = match self.grown.take() {
            Some(grown) => grown,
            None => {
                let reservation = context.budget.reserve_buffer(PURPOSE, self.bytes())?;
                (self.index().cloned().unwrap_or_default(), reservation)
            }
        };
        let (index, reservation) = self.grown.insert(grown);
        reservation.grow(bytes)?;
        Ok(index)
    }

    pub fn finish(self) -> Option<Arc<Dictionary>> {
        let Some((index, reservation)) = self.grown else { return self.last };
        let strings = index.strings().clone().finish_dictionary();
        Some(Arc::new(Dictionary { index: index.into(), strings, reservation, home: Home::default() }))
    }
}

/// Replaces each code by its entry in `map`, all of which are used.
fn recode(codes: &Ints, map: &[u32]) -> Ints {
    let min = map.iter().copied().min().unwrap_or(0).into();
    let max = map.iter().copied().max().unwrap_or(0).into();
    let map = &map[codes.base() as usize..];
    with_narrowest_code!(min, max, |C| {
        let map = Vec::from_iter(map.iter().map(|&code| C::from_low_bits(i64::from(code) - C::base(min))));
        let recoded: Vec<C> =
            with_codes!(codes.codes(), |codes| codes.iter().map(|code| map[code.widen() as usize]).collect());
        Ints::from_codes(recoded, min, max)
    })
}
