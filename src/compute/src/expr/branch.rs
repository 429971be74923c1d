//! The operators that need not evaluate every argument for every row: AND, OR, IN, CASE and COALESCE.

use std::sync::Arc;

use basalt_types::{Buffer, Data, DataType, Ints, Result, Selection, Value, Vector};

use super::evaluator::{Evaluator, Node, NodeId, Reads, Scope};
use super::tabulate::into_dictionary;
use super::value_set::ValueSet;
use super::{Comparison, Operator};
use crate::kernels::{blend::blend, compare::compare, mask};

/// A three-valued AND or OR in progress.
struct Connective {
    /// The value that settles a row: true for OR, false for AND.
    decisive: bool,
    settled: Option<Buffer<u8>>,
    no_null_seen: Option<Buffer<u8>>,
}

impl Connective {
    fn new(decisive: bool) -> Self {
        Self { decisive, settled: None, no_null_seen: None }
    }

    fn add(&mut self, operand: &Vector) {
        let mut settles = if self.decisive { operand.mask() } else { mask::not(&operand.mask()) };
        if let Some(valid) = operand.validity() {
            settles = mask::and(&settles, valid);
            self.no_null_seen =
                Some(self.no_null_seen.take().map_or_else(|| valid.clone(), |seen| mask::and(&seen, valid)));
        }
        self.settled =
            Some(self.settled.take().map_or_else(|| settles.clone(), |settled| mask::or(&settled, &settles)));
    }

    fn finish(self, rows: usize) -> Vector {
        let Some(settled) = self.settled else { return Ints::repeat((!self.decisive).into(), rows).into() };
        let validity = self.no_null_seen.map(|no_null_seen| mask::or(&no_null_seen, &settled));
        Vector::from_mask(if self.decisive { settled } else { mask::not(&settled) }).with_validity(validity)
    }
}

/// Values for disjoint sets of rows, which together cover a batch.
struct Pieces {
    values: Vec<Vector>,
    /// For each row of the batch, its place among the values laid end to end.
    places: Vec<u32>,
    placed: u32,
}

impl Pieces {
    fn new(rows: usize) -> Self {
        Self { values: Vec::new(), places: vec![0; rows], placed: 0 }
    }

    fn add(&mut self, values: Vector, rows: &Selection) {
        if rows.is_empty() {
            return;
        }
        // A constant is stored once, so that text which is picked from a few literals is not copied per row.
        let step = u32::from(!values.is_constant() || rows.len() == self.places.len());
        rows.iter().zip(0..).for_each(|(&row, index)| self.places[row as usize] = self.placed + index * step);
        let values = if step == 0 { values.slice(0..1) } else { values };
        self.placed += values.len() as u32;
        self.values.push(values);
    }

    fn finish(mut self) -> Vector {
        if self.values.len() == 1 && self.values[0].len() == self.places.len() {
            return self.values.remove(0);
        }
        Vector::concat(&self.values).gather(&Selection::new(self.places))
    }
}

/// Puts `values` at `rows` of a vector of `len` rows that is otherwise NULL.
pub(super) fn spread(values: &Vector, rows: &Selection, len: usize, data_type: &DataType) -> Vector {
    let mut pieces = Pieces { values: vec![Vector::nulls(data_type, 1)], places: vec![0; len], placed: 1 };
    pieces.add(values.clone(), rows);
    Vector::concat(&pieces.values).gather(&Selection::new(pieces.places))
}

impl Evaluator {
    pub(super) fn connect(&mut self, operands: &[NodeId], decisive: bool, scope: &mut Scope) -> Result<Vector> {
        let rows = scope.batch.len();
        let mut connective = Connective::new(decisive);
        let mut failed = Vec::new();
        for &operand in operands {
            match self.value(operand, scope) {
                Ok(value) => connective.add(&value),
                Err(_) => failed.push(operand),
            }
        }
        // `x <> 0 AND 1 // x > 0` must not fail on the rows that its first operand settles.
        for operand in failed {
            let open = connective
                .settled
                .as_ref()
                .map_or_else(|| Selection::range(0..rows), |settled| mask::positions(&mask::not(settled)));
            connective.add(&spread(&self.value_for(operand, scope, &open)?, &open, rows, &DataType::Boolean));
        }
        Ok(connective.finish(rows))
    }

    pub(super) fn contains(&mut self, id: NodeId, node: &Node, scope: &mut Scope) -> Result<Vector> {
        let needle = self.value(node.arguments[0], scope)?;
        let set = match &self.memory[id].value_set {
            Some(set) => set.clone(),
            None => {
                let items = node.constant_items.iter().map(|&item| self.items(item)).collect::<Result<Vec<_>>>()?;
                self.memory[id].value_set.insert(Arc::new(ValueSet::new(&items))).clone()
            }
        };
        let mut connective = Connective::new(true);
        connective.add(&set.contains(&needle));
        for &item in &node.arguments[1..] {
            connective.add(&compare(&needle, Comparison::Equal, &self.value(item, scope)?));
        }
        Ok(connective.finish(needle.len()))
    }

    /// The one value of a constant, or the many of a list parameter.
    fn items(&mut self, id: NodeId) -> Result<Vector> {
        let node = &self.nodes[id];
        match &node.operator {
            Operator::Parameter(index)
                if let Value::List(items) = &self.statement.parameters[*index]
                    && node.signature.result.item().is_none() =>
            {
                Ok(Vector::from_values(items, &node.signature.result))
            }
            _ => self.constant(id, 1),
        }
    }

    /// Where all but the first condition is cheap, computing it for all rows beats sorting the rows out. `None` if
    /// that fails for some row, which may be one that SQL says is not evaluated.
    fn case_by_masks(&mut self, id: NodeId, arguments: &[NodeId], scope: &mut Scope) -> Option<Vector> {
        const MOST_BRANCHES: usize = 8;
        let (branches, &[otherwise]) = arguments.as_chunks::<2>() else { return None };
        if branches.len() > MOST_BRANCHES || arguments[1..].iter().any(|&argument| self.nodes[argument].costly) {
            return None;
        }
        let results = || branches.iter().map(|[_, then]| *then).chain([otherwise]);
        let all_constant = results().all(|result| self.nodes[result].reads == Reads::Nothing);
        if all_constant && self.memory[id].choices.is_none() {
            let choices =
                Vector::concat(&results().map(|result| self.constant(result, 1).ok()).collect::<Option<Vec<_>>>()?);
            self.memory[id].choices = Some(match choices.data() {
                Data::Texts(texts) => Vector::from(into_dictionary(texts)).with_validity(choices.validity().cloned()),
                _ => choices,
            });
        }
        let rows = scope.batch.len();
        let mut result = |this: &mut Self, place: usize, node: NodeId, is_result: bool| match all_constant && is_result
        {
            true => Some(Ints::repeat(place as i64, rows).into()),
            false => this.value(node, scope).ok(),
        };
        let mut picked = result(self, branches.len(), otherwise, true)?;
        for (place, &[when, then]) in branches.iter().enumerate().rev() {
            let (taken, then) = (mask::is_true(&result(self, place, when, false)?), result(self, place, then, true)?);
            picked = match then.validity() {
                _ if !picked.is_all_null() => blend(&taken, &then, &picked)?,
                Some(validity) => then.clone().with_validity(Some(mask::and(validity, &taken))),
                None => then.with_validity(Some(taken)),
            };
        }
        Some(match &self.memory[id].choices {
            Some(choices) => choices.gather(&Selection::new(picked.ints().offsets_from(0))),
            None => picked,
        })
    }

    pub(super) fn case(&mut self, id: NodeId, arguments: &[NodeId], scope: &mut Scope) -> Result<Vector> {
        if let Some(picked) = self.case_by_masks(id, arguments, scope) {
            return Ok(picked);
        }
        let (branches, otherwise) = arguments.as_chunks::<2>();
        let mut pieces = Pieces::new(scope.batch.len());
        let mut open = Selection::range(0..scope.batch.len());
        for &[when, then] in branches {
            let taken = mask::is_true(&self.value_for(when, scope, &open)?);
            let rows = open.compose(&mask::positions(&taken));
            open = open.compose(&mask::positions(&mask::not(&taken)));
            pieces.add(self.value_for(then, scope, &rows)?, &rows);
            if open.is_empty() {
                return Ok(pieces.finish());
            }
        }
        pieces.add(self.value_for(otherwise[0], scope, &open)?, &open);
        Ok(pieces.finish())
    }

    pub(super) fn coalesce(&mut self, arguments: &[NodeId], scope: &mut Scope) -> Result<Vector> {
        if let &[first, second] = arguments
            && !self.nodes[second].costly
            && let first = self.value(first, scope)?
            && let Some(valid) = first.validity()
            && let Some(picked) = self.value(second, scope).ok().and_then(|second| blend(valid, &first, &second))
        {
            return Ok(picked);
        }
        let mut pieces = Pieces::new(scope.batch.len());
        let mut open = Selection::range(0..scope.batch.len());
        for (index, &argument) in arguments.iter().enumerate() {
            let values = self.value_for(argument, scope, &open)?;
            let Some(valid) = values.validity().filter(|_| index + 1 < arguments.len()) else {
                pieces.add(values, &open);
                break;
            };
            let found = mask::positions(valid);
            pieces.add(values.gather(&found), &open.compose(&found));
            open = open.compose(&mask::positions(&mask::not(valid)));
        }
        Ok(pieces.finish())
    }
}
