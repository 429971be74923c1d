//! Finds the rows that pass a list of conditions, in the order that has proved cheapest so far.
//!
//! Conditions on narrow codes are so cheap that they run on all rows and their masks are combined. Before a dearer
//! one, the survivors are selected, so that it reads only their values.

use std::sync::Arc;

use basalt_types::{Arrange, Batch, Buffer, Data, Result, Selection, Vector};

use super::evaluator::{Evaluator, NodeId, Scope};
use super::{ColumnId, Expr};
use crate::join::KeySet;
use crate::kernels::mask;
use crate::scalar::StatementContext;

// Rough costs per row, in units of one SIMD comparison of narrow codes.
const COST_ON_CODES: f32 = 1.0;
const COST_OF_KEY_TEST: f32 = 6.0;
const COST_OF_FUNCTION: f32 = 12.0;
const COST_ON_TEXT: f32 = 30.0;
/// Of listing the survivors, per row tested and per survivor whose value is then gathered.
const COST_OF_LISTING: (f32, f32) = (1.0, 12.0);
/// A key test that passes more than this is left out; the join will do the same work anyway.
const USELESS_PASS_RATE: f32 = 0.7;
/// The weight that a batch's pass rates keep with each later batch.
const MEMORY: f32 = 0.85;

#[derive(Clone)]
enum Test {
    Expr(NodeId),
    Keys { column: usize, keys: Arc<KeySet> },
}

#[derive(Clone)]
struct Condition {
    test: Test,
    /// The order in which the query gave it.
    place: usize,
    columns: Vec<usize>,
    costly: bool,
    tested: f32,
    passed: f32,
}

impl Condition {
    fn pass_rate(&self) -> f32 {
        (self.passed + 0.5) / (self.tested + 1.0)
    }

    fn is_idle(&self) -> bool {
        const ENOUGH_ROWS: f32 = 1000.0;
        matches!(self.test, Test::Keys { .. }) && self.tested > ENOUGH_ROWS && self.pass_rate() > USELESS_PASS_RATE
    }

    fn cost(&self, batch: &Batch) -> f32 {
        let on_dictionary = |column: &usize| match batch.ungathered(*column).0.data() {
            Data::Texts(texts) => Some(texts.strings().is_dictionary() && self.columns.len() == 1),
            _ => None,
        };
        match (&self.test, self.columns.iter().filter_map(on_dictionary).min()) {
            (_, Some(false)) => COST_ON_TEXT,
            (Test::Keys { keys, .. }, _) => {
                if keys.is_exact() {
                    COST_OF_KEY_TEST
                } else {
                    COST_OF_FUNCTION
                }
            }
            (Test::Expr(_), None) if self.costly => COST_OF_FUNCTION,
            (Test::Expr(_), _) => COST_ON_CODES * self.columns.len() as f32,
        }
    }
}

pub struct Filter {
    evaluator: Evaluator,
    conditions: Vec<Condition>,
}

/// The rows that have passed so far.
struct Survivors<'a> {
    input: &'a Batch,
    /// Some rows of the input, and a batch of them.
    narrowed: Option<(Selection, Batch)>,
    /// The outcome of the tests since then.
    mask: Option<Buffer<u8>>,
    count: usize,
}

impl Survivors<'_> {
    fn batch(&self) -> &Batch {
        self.narrowed.as_ref().map_or(self.input, |(_, batch)| batch)
    }

    fn keep(&mut self, outcome: &Vector) {
        if outcome.is_constant() {
            self.count *= usize::from(outcome.is_valid(0) && outcome.ints().get(0) == 1);
            return;
        }
        let passed = mask::is_true(outcome);
        let mask = self.mask.take().map_or_else(|| passed.clone(), |earlier| mask::and(&earlier, &passed));
        self.count = mask::count(&mask);
        self.mask = Some(mask);
    }

    /// Their places in the input; `None` if that is all of it.
    fn rows(&self) -> Option<Selection> {
        let earlier = self.narrowed.as_ref().map(|(rows, _)| rows);
        match &self.mask {
            _ if self.count == self.batch().len() => earlier.cloned(),
            Some(mask) if self.count > 0 => {
                let kept = mask::positions_counted(mask, self.count);
                Some(earlier.map_or_else(|| kept.clone(), |rows| rows.compose(&kept)))
            }
            _ => Some(Selection::range(0..0)),
        }
    }

    fn narrow(&mut self) {
        if self.count < self.batch().len() {
            self.narrowed = self.rows().map(|rows| (rows.clone(), self.input.select(&rows)));
            self.mask = None;
        }
    }
}

impl Filter {
    pub fn new(predicates: &[Expr], input: &[ColumnId], statement: Arc<StatementContext>) -> Self {
        let evaluator = Evaluator::new(predicates, input, statement);
        let mut filter = Self { evaluator, conditions: Vec::new() };
        for (predicate, root) in predicates.iter().zip(filter.evaluator.roots.clone()) {
            let mut columns =
                Vec::from_iter(predicate.columns().filter_map(|id| input.iter().position(|&known| known == id)));
            columns.arrange();
            columns.dedup();
            filter.add(Test::Expr(root), columns, filter.evaluator.nodes[root].costly);
        }
        filter
    }

    /// Lets the filter drop rows whose `column` is not among a join's keys, for as long as that pays.
    pub fn offer_keys(&mut self, column: usize, keys: Arc<KeySet>) {
        self.add(Test::Keys { column, keys }, vec![column], true);
    }

    fn add(&mut self, test: Test, columns: Vec<usize>, costly: bool) {
        let place = self.conditions.len();
        self.conditions.push(Condition { test, place, columns, costly, tested: 0.0, passed: 0.0 });
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    pub fn fork(&self) -> Self {
        self.fork_for(self.evaluator.statement.clone())
    }

    /// The same conditions, for another run of their statement.
    pub fn fork_for(&self, statement: Arc<StatementContext>) -> Self {
        Self { evaluator: self.evaluator.fork_for(statement), conditions: self.conditions.clone() }
    }

    /// The rows that pass.
    pub fn apply(&mut self, batch: Batch) -> Result<Batch> {
        Ok(match self.select(&batch)? {
            Some(rows) => batch.select(&rows),
            None => batch,
        })
    }

    /// The rows that pass; `None` if all do.
    pub fn select(&mut self, batch: &Batch) -> Result<Option<Selection>> {
        self.select_among(batch, None)
    }

    /// Like [`Filter::select`], but rows whose byte in `mask` is 0 neither pass nor cause an error.
    pub fn select_among(&mut self, batch: &Batch, mask: Option<Buffer<u8>>) -> Result<Option<Selection>> {
        self.reorder(batch);
        let count = mask.as_ref().map_or(batch.len(), |mask| mask::count(mask));
        let mut survivors = Survivors { input: batch, narrowed: None, mask, count };
        let mut failed = Vec::new();
        for index in 0..self.conditions.len() {
            if self.test(index, &mut survivors).is_err() {
                failed.push(index);
            }
        }
        // A condition may fail on rows that another one was meant to keep from it, as in `x <> 0 AND 1 // x > 0`.
        failed.arrange_by_key(|&index| self.conditions[index].place);
        for index in failed {
            survivors.narrow();
            self.test(index, &mut survivors)?;
        }
        Ok(survivors.rows())
    }

    fn reorder(&mut self, batch: &Batch) {
        // Forgetting lets the order follow data that changes along the table, and gives idle key tests another try.
        for condition in &mut self.conditions {
            condition.tested *= MEMORY;
            condition.passed *= MEMORY;
        }
        let rank = |condition: &Condition| condition.cost(batch) / (1.0 - condition.pass_rate());
        self.conditions.arrange_by(|left, right| rank(left).total_cmp(&rank(right)));
    }

    fn test(&mut self, index: usize, survivors: &mut Survivors) -> Result<()> {
        let condition = &mut self.conditions[index];
        if survivors.count == 0 || condition.is_idle() {
            return Ok(());
        }
        let (cost, share) =
            (condition.cost(survivors.batch()), survivors.count as f32 / survivors.batch().len() as f32);
        let must_gather = condition.columns.iter().any(|&column| survivors.batch().ungathered(column).1.is_some());
        if must_gather || COST_OF_LISTING.0 + share * (COST_OF_LISTING.1 + cost) < cost {
            survivors.narrow();
        }
        let outcome = match &condition.test {
            Test::Expr(root) => self.evaluator.value(*root, &mut Scope::new(survivors.batch(), true))?,
            Test::Keys { column, keys } => keys.may_contain(survivors.batch().column(*column)),
        };
        condition.tested += survivors.count as f32;
        survivors.keep(&outcome);
        condition.passed += survivors.count as f32;
        Ok(())
    }
}
