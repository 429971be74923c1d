//! The index of a join on inequalities. The build rows are sorted by one column, so the conditions on it leave each
//! probe row one range of them. A tree of minima over a second column then skips, within that range, from one row
//! that passes a further condition to the next. So bands, points in intervals and overlaps all cost a logarithm per
//! probe row and per pair.
//!
//! Values are compared by their [`leading_keys`], so some pairs may fail the conditions, but none is missed.

use basalt_types::task::pause;
use basalt_types::{DataType, Reservation, Result, Selection, TaskContext, Vector};

use crate::expr::Comparison;
use crate::kernels::mask;
use crate::sort::{SortColumn, leading_keys, order_of, steps};

const PURPOSE: &str = "indexing a join";

/// How a build row's column must compare with a probe row's value.
#[derive(Clone, Copy)]
pub struct RangeCondition {
    /// One of the four orderings. It is strict only if keys that tie mean values that do.
    pub comparison: Comparison,
    /// Whether it is the one condition on the second column.
    pub on_second: bool,
}

impl RangeCondition {
    fn is_lower_bound(self) -> bool {
        matches!(self.comparison, Comparison::Greater | Comparison::GreaterOrEqual)
    }

    fn is_strict(self) -> bool {
        matches!(self.comparison, Comparison::Greater | Comparison::Less)
    }
}

pub struct RangeIndex {
    conditions: Vec<RangeCondition>,
    /// The build rows without a NULL, in the order of their keys.
    rows: Vec<u32>,
    keys: Vec<i64>,
    /// Node `n` is the least of `2n` and `2n + 1`. The leaves are the second keys, inverted for a lower bound.
    minima: Vec<i64>,
    _memory: Reservation,
}

/// The places in the index that are left for one probe row.
struct Pending {
    probe_row: u32,
    start: u32,
    end: u32,
    /// The greatest leaf that passes.
    highest: i64,
}

/// The pairs for one probe batch, handed out a few at a time.
pub struct RangeCandidates {
    pending: Vec<Pending>,
    next: usize,
    /// How many pairs each probe row gets in this round.
    turn: usize,
}

impl RangeIndex {
    pub async fn build(
        context: &TaskContext,
        (first, data_type): (&Vector, &DataType),
        second: Option<&Vector>,
        conditions: Vec<RangeCondition>,
    ) -> Result<Self> {
        let leaves = if second.is_some() { first.len().next_power_of_two() } else { 0 };
        let mut memory = context.budget.reserve_buffer(PURPOSE, 16 * leaves as u64)?;
        memory.grow(16 * first.len() as u64)?;
        let inverts = conditions.iter().any(|condition| condition.on_second && condition.is_lower_bound());
        let (mut rows, mut keys) = (Vec::with_capacity(first.len()), Vec::with_capacity(first.len()));
        let mut minima = vec![i64::MAX; 2 * leaves];
        for mut piece in order_of(context, &[SortColumn::ascending(first, data_type)]).await? {
            for validity in second.into_iter().chain([first]).filter_map(Vector::validity) {
                piece = piece.compose(&mask::positions(&piece.gather(validity)));
            }
            if let Some(second) = second {
                let own = leading_keys(&second.gather(&piece), inverts, false);
                minima[leaves + rows.len()..][..own.len()].copy_from_slice(&own);
            }
            keys.extend(leading_keys(&first.gather(&piece), false, false));
            rows.extend_from_slice(&piece);
            pause().await;
        }
        for step in steps(context, 1..leaves) {
            step.map(|done| leaves - done).for_each(|node| minima[node] = minima[2 * node].min(minima[2 * node + 1]));
            pause().await;
        }
        Ok(Self { conditions, rows, keys, minima, _memory: memory })
    }

    /// `bounds` has the probe rows' values for each condition. If one match is `enough` for a probe row, its pairs come
    /// in rounds of doubling size.
    #[inline(never)]
    pub fn candidates(&self, bounds: &[Vector], enough: bool) -> RangeCandidates {
        let all = |probe_row| Pending { probe_row, start: 0, end: self.rows.len() as u32, highest: i64::MAX };
        let mut pending = Vec::from_iter((0..bounds[0].len() as u32).map(all));
        for (&condition, values) in self.conditions.iter().zip(bounds) {
            let (is_lower, is_strict) = (condition.is_lower_bound(), condition.is_strict());
            for (row, key) in pending.iter_mut().zip(leading_keys(values, condition.on_second && is_lower, false)) {
                let highest = key.checked_sub((is_strict != (is_lower && !condition.on_second)).into());
                let passed = || highest.map_or(0, |highest| self.keys.partition_point(|&key| key <= highest) as u32);
                match highest {
                    _ if !values.is_valid(row.probe_row as usize) => row.end = 0,
                    Some(highest) if condition.on_second => row.highest = highest,
                    None if condition.on_second => row.end = 0,
                    _ if is_lower => row.start = row.start.max(passed()),
                    _ => row.end = row.end.min(passed()),
                }
            }
        }
        RangeCandidates { pending, next: 0, turn: if enough { 1 } else { usize::MAX } }
    }

    /// The first place from `start` on whose leaf is at most `highest`; without one, a place past all rows.
    #[inline(always)]
    fn skip(&self, start: u32, highest: i64) -> u32 {
        let leaves = self.minima.len() / 2;
        if start as usize >= leaves {
            return start;
        }
        let mut node = leaves + start as usize;
        while self.minima[node] > highest {
            // Up while it is a right child, and then over to the right.
            node >>= node.trailing_ones();
            if node == 0 {
                return u32::MAX;
            }
            node += 1;
        }
        while node < leaves {
            node = 2 * node + usize::from(self.minima[2 * node] > highest);
        }
        (node - leaves) as u32
    }
}

impl RangeCandidates {
    /// Up to `limit` pairs, as probe rows and build rows. Probe rows set in `satisfied` leave after their round.
    #[inline(never)]
    pub fn next_pairs(&mut self, index: &RangeIndex, limit: usize, satisfied: &[u8]) -> Option<(Selection, Selection)> {
        if self.next == self.pending.len() {
            self.pending.retain(|row| row.start < row.end && satisfied.get(row.probe_row as usize) != Some(&1));
            (self.next, self.turn) = (0, self.turn.saturating_mul(2));
            self.pending.first()?;
        }
        let (mut probe_rows, mut build_rows) = (Vec::with_capacity(limit), Vec::with_capacity(limit));
        while let Some(row) = self.pending.get_mut(self.next).filter(|_| build_rows.len() < limit) {
            let most = limit.min(build_rows.len().saturating_add(self.turn));
            if index.minima.is_empty() {
                let taken = (row.end.saturating_sub(row.start) as usize).min(most - build_rows.len());
                build_rows.extend_from_slice(&index.rows[row.start as usize..][..taken]);
                row.start += taken as u32;
            }
            while build_rows.len() < most && row.start < row.end {
                row.start = index.skip(row.start, row.highest);
                if row.start < row.end {
                    build_rows.push(index.rows[row.start as usize]);
                    row.start += 1;
                }
            }
            probe_rows.resize(build_rows.len(), row.probe_row);
            self.next += usize::from(row.start >= row.end || self.turn != usize::MAX);
        }
        Some((Selection::new(probe_rows), Selection::new(build_rows)))
    }
}
