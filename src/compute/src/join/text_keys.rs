//! Numbers the texts of a join's build side, so that the join runs on small integers and compares no text twice.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use basalt_types::task::pause;
use basalt_types::{Budget, Data, Ints, Reservation, Result, Strings, TaskContext, Texts, Vector, ranges};

use crate::hash::Interner;

const PURPOSE: &str = "indexing a join";
/// Numbering takes one thread, so it is for a side that is small, and small beside the other.
const MOST_ROWS: usize = 1 << 20;
const LEAST_PROBES_PER_ROW: u64 = 4;
const UNKNOWN: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct TextKeys {
    interner: Interner,
    /// For the first dictionary that probes come with.
    translation: OnceLock<Option<Translation>>,
    probe_rows: u64,
    budget: Budget,
    _memory: Reservation,
}

/// The number of each of a dictionary's entries, found when first needed.
#[derive(Debug)]
struct Translation {
    dictionary: Arc<Strings>,
    numbers: Vec<AtomicU32>,
    _memory: Reservation,
}

impl TextKeys {
    /// Where it pays, replaces one key of text by its numbers.
    pub async fn number(context: &TaskContext, keys: &mut [Vector], probe_rows: u64) -> Result<Option<Arc<Self>>> {
        let [key] = keys else { return Ok(None) };
        let Data::Texts(texts) = key.data() else { return Ok(None) };
        if !(1..=MOST_ROWS).contains(&texts.len()) || probe_rows < LEAST_PROBES_PER_ROW * texts.len() as u64 {
            return Ok(None);
        }
        let most_text = texts.text_bytes().min(texts.strings().bytes());
        let Ok(mut memory) = context.budget.reserve_buffer(PURPOSE, 2 * most_text + 48 * texts.len() as u64) else {
            return Ok(None);
        };
        let (mut interner, mut numbers) = (Interner::with_capacity(texts.len()), Vec::with_capacity(texts.len()));
        for rows in ranges(0..texts.len(), context.tuning.morsel_rows / 2) {
            numbers.extend(interner.intern_all(&texts.slice(rows)));
            pause().await;
        }
        memory.resize(interner.bytes() + most_text + 4 * numbers.len() as u64)?;
        let numbers = Ints::from_codes(numbers, 0, interner.len() as i64 - 1);
        *key = Vector::from(numbers).with_validity(key.validity().cloned());
        let budget = context.budget.clone();
        Ok(Some(Arc::new(Self { interner, translation: OnceLock::new(), probe_rows, budget, _memory: memory })))
    }

    /// A text that the build side lacks gets the number after the last.
    pub fn numbers_of(&self, texts: &Texts) -> Ints {
        let absent = self.interner.len() as u32;
        let numbers = match self.translation_of(texts.strings()) {
            Some(Translation { dictionary, numbers, .. }) => {
                let codes = texts.codes().offsets_from(0);
                let mut found = Vec::from_iter(codes.iter().map(|&code| numbers[code as usize].load(Relaxed)));
                for (number, &code) in found.iter_mut().zip(codes.iter()).filter(|(number, _)| **number == UNKNOWN) {
                    *number = self.interner.find(dictionary.get(code as usize)).unwrap_or(absent);
                    numbers[code as usize].store(*number, Relaxed);
                }
                found
            }
            None => self.interner.find_all(texts, absent),
        };
        Ints::from_codes(numbers, 0, absent.into())
    }

    fn translation_of(&self, strings: &Arc<Strings>) -> Option<&Translation> {
        if !strings.is_dictionary() || strings.len() as u64 > self.probe_rows / 2 {
            return None;
        }
        let start = || {
            let memory = self.budget.reserve_buffer(PURPOSE, 4 * strings.len() as u64).ok()?;
            let numbers = (0..strings.len()).map(|_| UNKNOWN.into()).collect();
            Some(Translation { dictionary: strings.clone(), numbers, _memory: memory })
        };
        self.translation.get_or_init(start).as_ref().filter(|known| Arc::ptr_eq(&known.dictionary, strings))
    }
}
