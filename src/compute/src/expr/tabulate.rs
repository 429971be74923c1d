//! Evaluates an expression of one column once per possible value, and then looks each row's answer up.
//!
//! The possible values are the entries of a dictionary, or the integers within a vector's bounds: six million dates
//! have a few thousand. For timestamps they are the days, hours or minutes, where those decide the answer. A table is built only once twice as many rows have gone by as it has entries, so
//! it adds half the work at worst.

use std::sync::Arc;

use basalt_types::{Batch, Data, DataType, Ints, Selection, Strings, Texts, Vector, require_heap};

use super::evaluator::{Evaluator, NodeId, Scope};
use crate::hash::Interner;
use crate::kernels::{compare::within, mask};
use crate::scalar::floor_divide;

/// Larger tables would miss the cache, and take too long to build in one step.
const MOST_ENTRIES: u64 = 1 << 18;

#[derive(Default)]
pub(super) struct Tabulation {
    table: Option<Table>,
    rows_without_table: u64,
    /// The expression fails for some possible value, which the rows need not hold.
    abandoned: bool,
}

struct Table {
    dictionary: Option<Arc<Strings>>,
    /// The codes, integers or periods covered.
    first: i64,
    last: i64,
    /// The answer for each of them, and then for NULL.
    answers: Vector,
    /// Whether only NULL can give NULL.
    never_null: bool,
    /// For a condition that is true for one run of codes and false for the rest, that run.
    true_run: Option<(i64, i64)>,
}

impl Evaluator {
    pub(super) fn tabulated(&mut self, id: NodeId, scope: &mut Scope, column: usize) -> Option<Vector> {
        let batch = scope.batch;
        let worthwhile = match batch.ungathered(column).0.data() {
            Data::Texts(texts) => texts.strings().is_dictionary(),
            Data::Ints(_) => self.nodes[id].costly,
            _ => false,
        };
        if !worthwhile || self.memory[id].tabulation.abandoned {
            return None;
        }
        let input = batch.column(column);
        let (dictionary, codes) = match input.data() {
            Data::Texts(texts) => (Some(texts.strings()), texts.codes()),
            _ => (None, input.ints().clone()),
        };
        let grain = self.nodes[id].grain.micros_in(&self.statement.zone);
        let (low, high) = (codes.min().div_euclid(grain), codes.max().div_euclid(grain));
        let tabulation = &mut self.memory[id].tabulation;
        let earlier = tabulation
            .table
            .as_ref()
            .filter(|table| table.dictionary.as_ref().map(Arc::as_ptr) == dictionary.map(Arc::as_ptr));
        let (first, last) = match (earlier, dictionary) {
            (Some(table), _) if table.first <= low && high <= table.last => {
                return Some(self.look_up(id, scope, column, &codes, grain));
            }
            (_, Some(dictionary)) => (0, dictionary.len() as i64 - 1),
            (Some(table), None) => (table.first.min(low), table.last.max(high)),
            (None, None) => (low, high),
        };
        tabulation.rows_without_table += input.len() as u64;
        if last.abs_diff(first) >= MOST_ENTRIES.min(tabulation.rows_without_table / 2) {
            return None;
        }
        let table = self.build_table(id, column, dictionary, first, last, grain);
        self.memory[id].tabulation = Tabulation { abandoned: table.is_none(), table, rows_without_table: 0 };
        self.memory[id].tabulation.table.is_some().then(|| self.look_up(id, scope, column, &codes, grain))
    }

    fn build_table(
        &mut self,
        id: NodeId,
        column: usize,
        dictionary: Option<&Arc<Strings>>,
        first: i64,
        last: i64,
        grain: i64,
    ) -> Option<Table> {
        let entries = last.abs_diff(first) as usize + 1;
        let codes = Ints::from_codes(Vec::from_iter((0..entries as u32).chain([0])), first, last);
        let values: Vector = match dictionary {
            Some(dictionary) => Texts::coded(dictionary.clone(), codes).into(),
            None if grain == 1 => codes.into(),
            None => {
                let starts = codes.values().iter().map(|period| period.checked_mul(grain)).collect::<Option<Vec<_>>>();
                Ints::from_values(&starts?).into()
            }
        };
        let values = values.with_validity(Some((0..=entries).map(|entry| u8::from(entry < entries)).collect()));
        // Only `column` is read; the copies before it hold its place.
        let batch = Batch::new(std::iter::repeat_n(values, column + 1), entries + 1);
        let answers = self.compute(id, &mut Scope::new(&batch, false)).ok()?;
        let compact: Vector = match answers.data() {
            Data::Texts(texts) => {
                // The dictionary is a copy that grows by doubling, and the budget does not see it.
                require_heap("computing text", 4 * answers.bytes()).ok()?;
                into_dictionary(texts).into()
            }
            Data::Ints(ints) => ints.tighten().into(),
            data => Vector::new(data.clone()),
        };
        let answers = compact.with_validity(answers.validity().cloned());
        let is_condition = self.nodes[id].signature.result == DataType::Boolean;
        let true_run = is_condition.then(|| only_run(&answers.mask()[..entries])).flatten();
        let true_run = true_run.map(|(start, end)| (first + start as i64, first + end as i64));
        let never_null = answers.slice(0..entries).null_count() == 0;
        Some(Table { dictionary: dictionary.cloned(), first, last, answers, never_null, true_run })
    }

    fn look_up(&self, id: NodeId, scope: &mut Scope, column: usize, codes: &Ints, grain: i64) -> Vector {
        let input = scope.batch.column(column);
        let mut periods = || match scope.periods.iter().find(|known| (known.0, known.1) == (column, grain)) {
            _ if grain == 1 => codes.clone(),
            Some((.., periods)) => periods.clone(),
            None => scope.periods.push_mut((column, grain, floor_divide(codes, grain))).2.clone(),
        };
        let table = self.memory[id].tabulation.table.as_ref().expect("a table was built");
        let null_entry = table.answers.len() - 1;
        let simple = table.never_null && (input.validity().is_none() || !table.answers.is_valid(null_entry));
        if simple && self.nodes[id].signature.result == DataType::Boolean {
            let outcome = match table.true_run {
                Some((low, high)) => within(codes, low * grain, (high * grain).saturating_add(grain - 1), false),
                None => Vector::from_mask(mask::look_up(&periods(), &table.answers.mask(), table.first)),
            };
            return outcome.with_validity(input.validity().cloned());
        }
        let periods = periods();
        if periods.span() == 0 && input.validity().is_none() && !matches!(table.answers.data(), Data::Texts(_)) {
            return table.answers.repeat_row((periods.min() - table.first) as usize, input.len());
        }
        let entries = periods.offsets_from(table.first);
        if simple {
            let slots = Vector::new(table.answers.data().clone());
            return slots.gather(&Selection::new(entries)).with_validity(input.validity().cloned());
        }
        let entry = |row| if input.is_valid(row) { entries[row] } else { null_entry as u32 };
        table.answers.gather(&Selection::new(Vec::from_iter((0..input.len()).map(entry))))
    }
}

/// The first and last set place, if all between them are set.
fn only_run(mask: &[u8]) -> Option<(usize, usize)> {
    let (start, end) = (mask.iter().position(|&set| set != 0)?, mask.iter().rposition(|&set| set != 0)?);
    (!mask[start..end].contains(&0)).then_some((start, end))
}

/// Lets whatever reads the answers work on codes in turn.
pub(super) fn into_dictionary(texts: &Texts) -> Texts {
    let mut interner = Interner::default();
    let codes = Ints::from_values(&Vec::from_iter(texts.iter().map(|text| i64::from(interner.intern(text)))));
    Texts::coded(interner.into_strings().finish_dictionary(), codes)
}
