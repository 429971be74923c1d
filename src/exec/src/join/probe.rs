//! Matches batches of left rows against the index.

use std::sync::Arc;

use basalt_compute::expr::Filter;
use basalt_compute::join::{Candidates, RangeCandidates};
use basalt_compute::kernels::mask;
use basalt_plan::logical::JoinKind::{self, *};
use basalt_types::{Batch, Result, Selection, bail};

use super::ranges::Ranges;
use super::table::{JoinTable, by_existence};
use crate::pipeline::Step;

pub(super) struct Probe {
    table: Arc<JoinTable>,
    keys: Vec<usize>,
    ranges: Option<Ranges>,
    /// Reads the left columns, then the right ones.
    residual: Filter,
    batch_rows: usize,
    current: Option<Current>,
}

/// A left batch whose pairs have not all been tried.
struct Current {
    left: Batch,
    candidates: Candidates,
    /// In their place, if there are ranges.
    in_range: Option<RangeCandidates>,
    /// Which left rows have matched, if the kind of join cares.
    matched: Vec<u8>,
    /// Each left row's one right row, if no left row may have two.
    partners: Vec<u32>,
}

/// Left rows (`None` for all, in order), each beside a right row.
struct Pairs {
    left: Option<Selection>,
    right: Selection,
}

impl Probe {
    pub fn new(
        table: Arc<JoinTable>,
        keys: Vec<usize>,
        ranges: Option<Ranges>,
        residual: Filter,
        batch_rows: usize,
    ) -> Self {
        Self { table, keys, ranges, residual, batch_rows, current: None }
    }

    fn beside(&self, left: &Batch, pairs: &Pairs) -> Batch {
        let left = pairs.left.as_ref().map_or_else(|| left.clone(), |rows| left.select(rows));
        left.beside(self.table.rows.select(&pairs.right))
    }

    /// Tests the pairs, records the matches, and gives those that are output as they are found.
    fn try_pairs(&mut self, current: &mut Current, mut pairs: Pairs) -> Result<Batch> {
        if !self.residual.is_empty()
            && let Some(passed) = self.residual.select(&self.beside(&current.left, &pairs))?
        {
            let right = pairs.right.compose(&passed);
            pairs = Pairs { left: Some(pairs.left.map(|rows| rows.compose(&passed)).unwrap_or(passed)), right };
        }
        if let Some(marks) = &self.table.marks {
            marks.set(&pairs.right);
        }
        if !current.matched.is_empty() {
            let left_rows = pairs.left.clone().unwrap_or_else(|| Selection::range(0..current.left.len()));
            for (&left, &right) in left_rows.iter().zip(pairs.right.iter()) {
                let matched_before = std::mem::replace(&mut current.matched[left as usize], 1) == 1;
                if let Some(partner) = current.partners.get_mut(left as usize) {
                    if matched_before {
                        bail!(
                            Cardinality,
                            "a subquery used as a value gave more than one row. Aggregate it, or add LIMIT 1"
                        );
                    }
                    *partner = right;
                }
            }
        }
        let gives_pairs = matches!(self.table.kind, Inner | Left | Right | Full) && current.partners.is_empty();
        Ok(if gives_pairs { self.beside(&current.left, &pairs) } else { Batch::default() })
    }

    /// What the left batch gives once all of its pairs have been tried.
    fn conclude(&self, Current { left, matched, partners, .. }: Current) -> Option<Batch> {
        match self.table.kind {
            _ if !partners.is_empty() => {
                Some(self.beside(&left, &Pairs { left: None, right: Selection::new(partners) }))
            }
            Left | Full => {
                let alone = mask::positions(&mask::not(&matched));
                let right = Selection::new(vec![self.table.len as u32; alone.len()]);
                Some(self.beside(&left, &Pairs { left: Some(alone), right }))
            }
            Semi | Anti | Mark(_) => Some(by_existence(self.table.kind, left, matched)),
            _ => None,
        }
    }
}

fn tests_left_rows(kind: JoinKind) -> bool {
    matches!(kind, Semi | Anti | Mark(_))
}

impl Step for Probe {
    fn start(&mut self, left: Batch) -> Result<Batch> {
        let table = self.table.clone();
        let (kind, index, rows) = (table.kind, &table.index, left.len());
        let keys = Vec::from_iter(self.keys.iter().map(|&key| left.column(key).clone()));
        if tests_left_rows(kind) && self.residual.is_empty() {
            return Ok(by_existence(kind, left, index.hits(&keys, rows)));
        }
        let (hits, ranks) = index.find(&keys, rows);
        let keeps_left_rows = matches!(kind, Left | Full | Single);
        let one_partner = kind == Single || (keeps_left_rows && index.is_unique());
        let mut current = Current {
            left,
            candidates: Candidates::default(),
            in_range: None,
            matched: if keeps_left_rows || tests_left_rows(kind) { vec![0; rows] } else { Vec::new() },
            partners: if one_partner { vec![table.len as u32; rows] } else { Vec::new() },
        };
        let mut output = Batch::default();
        if let Some(Ranges { index, bounds }) = &self.ranges {
            let bounds = Vec::from_iter(bounds.iter().map(|&bound| current.left.column(bound).clone()));
            current.in_range = Some(index.candidates(&bounds, tests_left_rows(kind)));
        } else if index.is_unique() {
            output = self.try_pairs(&mut current, Pairs { left: hits, right: index.only_rows(ranks) })?;
        } else {
            let candidates = match (&table.marks, kind) {
                (Some(marks), RightSemi | RightAnti | RightMark(_)) => {
                    index.candidates(hits.as_ref(), &ranks, |rank| marks.settled(index, rank))
                }
                _ => index.candidates(hits.as_ref(), &ranks, |_| 0),
            };
            current.candidates = if tests_left_rows(kind) { candidates.in_rounds() } else { candidates };
        }
        self.current = Some(current);
        Ok(output)
    }

    fn more(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        let satisfied = if tests_left_rows(self.table.kind) { &current.matched[..] } else { &[] };
        let pairs = match (&mut current.in_range, &self.ranges) {
            (Some(in_range), Some(ranges)) => in_range.next_pairs(&ranges.index, self.batch_rows, satisfied),
            _ => current.candidates.next_pairs(&self.table.index, self.batch_rows, satisfied),
        };
        let Some((left, right)) = pairs else { return Ok(self.conclude(current)) };
        let output = self.try_pairs(&mut current, Pairs { left: Some(left), right })?;
        self.current = Some(current);
        Ok(Some(output))
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(Self::new(
            self.table.clone(),
            self.keys.clone(),
            self.ranges.clone(),
            self.residual.fork(),
            self.batch_rows,
        ))
    }
}
