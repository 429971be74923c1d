//! The group of each row of a batch, and the loops that carry values to their groups' states.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::{AddAssign, Range};

use basalt_types::{Ints, Selection, vector::Code, vector::bounds, with_codes};
use wide::f64x2;

use crate::kernels::order::{float_key, float_keys};

/// Up to this many groups, neighbouring rows often share one, and each addition would wait for the one before.
const FEW_GROUPS: usize = 32;
/// Below this mean length, a loop per run spends its time on mispredicted exits.
pub(super) const SHORT_RUN: usize = 24;

enum Layout {
    /// Each is below the number of groups.
    Ids(Vec<u32>),
    /// Consecutive groups from `first` take consecutive rows. A run may be empty.
    Runs { first: usize, ends: Vec<u32> },
    /// Long runs, each of any group: rows in order but for a few.
    Stretches { ids: Vec<u32>, ends: Vec<u32> },
}

pub struct Groups {
    layout: Layout,
    /// Of all groups so far, not just those in this batch.
    len: usize,
    /// Rows per group, where there are few groups.
    counts: OnceCell<[i64; FEW_GROUPS]>,
}

impl Groups {
    /// # Safety
    /// Every id must be below `len`.
    pub(super) unsafe fn ids(ids: Vec<u32>, len: usize) -> Self {
        debug_assert!(ids.iter().all(|&id| (id as usize) < len));
        Self { layout: Layout::Ids(ids), len, counts: OnceCell::new() }
    }

    /// A group for each row.
    pub fn singles(rows: usize) -> Self {
        Self { layout: Layout::Ids(Vec::from_iter(0..rows as u32)), len: rows, counts: OnceCell::new() }
    }

    pub(super) fn runs(first: usize, ends: Vec<u32>) -> Self {
        Self { len: first + ends.len(), layout: Layout::Runs { first, ends }, counts: OnceCell::new() }
    }

    /// # Safety
    /// As for [`Groups::ids`].
    pub(super) unsafe fn stretches(ids: Vec<u32>, ends: Vec<u32>, len: usize) -> Self {
        Self { len, layout: Layout::Stretches { ids, ends }, counts: OnceCell::new() }
    }

    /// How many groups there are, in this batch or before it.
    pub fn total(&self) -> usize {
        self.len
    }

    /// Each row's group.
    pub fn numbers(&self) -> Cow<'_, [u32]> {
        if let Layout::Ids(ids) = &self.layout {
            return ids.into();
        }
        let mut ids = Vec::new();
        self.each_run().for_each(|(group, rows)| ids.resize(rows.end, group as u32));
        ids.into()
    }

    pub fn into_numbers(self) -> Vec<u32> {
        if let Layout::Ids(ids) = self.layout { ids } else { self.numbers().into_owned() }
    }

    /// The group and the rows of each run that has any. Rows that have a group each make none.
    pub fn each_run(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (first, ids, ends): (_, &[u32], &[u32]) = match &self.layout {
            Layout::Ids(_) => (0, &[], &[]),
            Layout::Runs { first, ends } => (*first, &[], ends),
            Layout::Stretches { ids, ends } => (0, ids, ends),
        };
        let group = move |run: usize| ids.get(run).map_or(first + run, |&id| id as usize);
        ranges(ends).enumerate().filter(|(_, rows)| !rows.is_empty()).map(move |(run, rows)| (group(run), rows))
    }

    pub fn has_runs(&self) -> bool {
        !matches!(self.layout, Layout::Ids(_))
    }

    /// Whether a loop per run pays.
    pub fn has_long_runs(&self) -> bool {
        match &self.layout {
            Layout::Ids(_) => false,
            Layout::Runs { ends, .. } => ends.last().is_some_and(|&rows| rows as usize >= SHORT_RUN * ends.len()),
            Layout::Stretches { .. } => true,
        }
    }

    /// The groups of some rows, which must be in order.
    pub fn of_rows(&self, rows: &Selection) -> Self {
        let among = |ends: &[u32]| ends.iter().map(|&end| rows.partition_point(|&row| row < end) as u32).collect();
        let layout = match &self.layout {
            Layout::Ids(ids) => Layout::Ids(rows.gather(ids)),
            Layout::Runs { first, ends } => Layout::Runs { first: *first, ends: among(ends) },
            Layout::Stretches { ids, ends } => Layout::Stretches { ids: ids.clone(), ends: among(ends) },
        };
        Self { layout, len: self.len, counts: OnceCell::new() }
    }

    /// Calls `step` for each row in order, with its group's state.
    #[inline(never)]
    pub fn fold<State, T: Copy>(&self, states: &mut [State], values: &[T], mut step: impl FnMut(&mut State, T)) {
        let states = &mut states[..self.len];
        match &self.layout {
            Layout::Ids(_) | Layout::Stretches { .. } => {
                for (&id, &value) in self.numbers().iter().zip(values) {
                    // SAFETY: ids are below `len`, and there are that many states.
                    step(unsafe { states.get_unchecked_mut(id as usize) }, value);
                }
            }
            Layout::Runs { first, ends } => {
                for (state, run) in states[*first..].iter_mut().zip(ranges(ends)) {
                    values[run].iter().for_each(|&value| step(state, value));
                }
            }
        }
    }

    /// [`Groups::fold`] in no set order. Rows from four parts of the batch take turns: where neighbours share a group,
    /// each step would wait for the one before.
    #[inline(never)]
    fn fold_apart<State, T: Copy>(&self, states: &mut [State], values: &[T], step: impl Fn(&mut State, T)) {
        let (ids, states) = (self.numbers(), &mut states[..self.len]);
        let (values, part) = (&values[..ids.len()], ids.len() / 4);
        // SAFETY: rows are below the length that `ids` and `values` share, and ids below that of `states`.
        let mut take = |row: usize| unsafe {
            step(states.get_unchecked_mut(*ids.get_unchecked(row) as usize), *values.get_unchecked(row));
        };
        (0..part).for_each(|row| (0..4).for_each(|turn| take(row + turn * part)));
        (4 * part..ids.len()).for_each(take);
    }

    /// Adds the number of its rows to each group's count.
    pub fn count(&self, counts: &mut [i64]) {
        match &self.layout {
            Layout::Ids(ids) if self.len <= FEW_GROUPS => {
                add_totals(counts, self.counts.get_or_init(|| few_totals(ids, ids, |_| 1)));
            }
            Layout::Ids(ids) => self.fold_apart(counts, ids, |count, _| *count += 1),
            Layout::Runs { first, ends } => {
                counts[*first..].iter_mut().zip(ranges(ends)).for_each(|(count, run)| *count += run.len() as i64);
            }
            Layout::Stretches { .. } => self.each_run().for_each(|(group, run)| counts[group] += run.len() as i64),
        }
    }

    /// Adds `base + code` for each row to its group's sum. Neither a group's sum nor the batch's may overflow.
    pub fn add_codes<C: Code>(&self, sums: &mut [i64], codes: &[C], base: i64) {
        match &self.layout {
            Layout::Ids(ids) if self.len <= FEW_GROUPS => {
                add_totals(sums, &few_totals(ids, codes, |code| base + code.widen()));
            }
            Layout::Ids(_) => self.fold_apart(sums, codes, |sum, code| *sum += base + code.widen()),
            Layout::Runs { first, ends } if !self.has_long_runs() => {
                let before = running_sums(codes, base);
                let totals = ranges(ends).map(|run| before[run.end] - before[run.start]);
                sums[*first..].iter_mut().zip(totals).for_each(|(sum, total)| *sum += total);
            }
            _ => {
                for (group, run) in self.each_run() {
                    sums[group] += (base * run.len() as i64).wrapping_add(sum_codes(&codes[run]));
                }
            }
        }
    }

    /// Lowers each group's best value to its least one, or raises it to its `greatest`.
    pub fn keep_extremes(&self, best: &mut [i64], ints: &Ints, greatest: bool) {
        match (self.has_long_runs(), greatest) {
            (true, _) => self.keep_of_runs(best, greatest, &|run| {
                let (low, high) = with_codes!(ints.codes(), |codes| bounds(&codes[run]));
                (ints.base() + low, ints.base() + high)
            }),
            (_, true) => self.fold(best, &ints.values(), |best, value| *best = value.max(*best)),
            (_, false) => self.fold(best, &ints.values(), |best, value| *best = value.min(*best)),
        }
    }

    /// [`Groups::keep_extremes`] for floats. The best values are their [keys](float_key).
    pub fn keep_float_extremes(&self, best: &mut [i64], values: &[f64], greatest: bool) {
        match self.has_long_runs() {
            true => self.keep_of_runs(best, greatest, &|run| float_key_bounds(&values[run])),
            false => self.keep_extremes(best, &float_keys(values), greatest),
        }
    }

    fn keep_of_runs(&self, best: &mut [i64], greatest: bool, bounds_of: &dyn Fn(Range<usize>) -> (i64, i64)) {
        for (group, run) in self.each_run() {
            let (low, high) = bounds_of(run);
            best[group] = if greatest { high.max(best[group]) } else { low.min(best[group]) };
        }
    }

    pub fn add_floats(&self, sums: &mut [f64], values: &[f64]) {
        match &self.layout {
            Layout::Ids(ids) if self.len <= FEW_GROUPS => add_totals(sums, &few_totals(ids, values, |value| value)),
            Layout::Ids(_) => self.fold_apart(sums, values, |sum, value| *sum += value),
            _ if self.has_long_runs() => {
                self.each_run().for_each(|(group, run)| sums[group] += sum_floats(&values[run]))
            }
            _ => self.fold(sums, values, |sum, value| *sum += value),
        }
    }
}

#[inline(always)]
fn ranges(ends: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    ends.iter().map(move |&end| std::mem::replace(&mut start, end as usize)..end as usize)
}

fn add_totals<Sum: AddAssign + Copy>(sums: &mut [Sum], totals: &[Sum]) {
    sums.iter_mut().zip(totals).for_each(|(sum, &total)| *sum += total);
}

/// Four sets of totals take the rows in turn, so that their additions overlap.
#[inline(never)]
fn few_totals<T: Copy, Sum: AddAssign + Copy + Default>(
    ids: &[u32],
    values: &[T],
    term: impl Fn(T) -> Sum,
) -> [Sum; FEW_GROUPS] {
    let mut sets = [[Sum::default(); FEW_GROUPS]; 4];
    let ((id_blocks, last_ids), (value_blocks, last_values)) = (ids.as_chunks::<4>(), values.as_chunks::<4>());
    for (ids, values) in id_blocks.iter().zip(value_blocks) {
        for turn in 0..4 {
            sets[turn][ids[turn] as usize % FEW_GROUPS] += term(values[turn]);
        }
    }
    let [totals, others @ ..] = &mut sets;
    last_ids.iter().zip(last_values).for_each(|(&id, &value)| totals[id as usize] += term(value));
    others.iter().for_each(|other| add_totals(totals, other));
    *totals
}

/// The sum before each row, and then that of all.
#[inline(never)]
fn running_sums<C: Code>(codes: &[C], base: i64) -> Vec<i64> {
    let mut sum = 0;
    let mut sums = Vec::with_capacity(codes.len() + 1);
    sums.push(0);
    sums.extend(codes.iter().map(|code| {
        sum += base + code.widen();
        sum
    }));
    sums
}

#[inline(never)]
pub(super) fn sum_codes<C: Code>(codes: &[C]) -> i64 {
    if size_of::<C>() > 2 {
        return codes.iter().fold(0, |sum, code| sum.wrapping_add(code.widen()));
    }
    // Twice as many 32-bit lanes fit a register, and this many codes cannot overflow one.
    let narrow_sum = |codes: &[C]| codes.iter().map(|code| code.widen() as u32).sum::<u32>();
    codes.chunks(1 << 16).map(|codes| i64::from(narrow_sum(codes))).sum()
}

#[inline(never)]
fn sum_floats(values: &[f64]) -> f64 {
    let mut lanes = [0.0; 8];
    let (blocks, rest) = values.as_chunks::<8>();
    blocks.iter().for_each(|block| add_totals(&mut lanes, block));
    lanes.iter().chain(rest).sum()
}

/// The least and greatest key of at least one float.
#[inline(never)]
fn float_key_bounds(values: &[f64]) -> (i64, i64) {
    let (blocks, rest) = values.as_chunks::<4>();
    let (mut low, mut high, mut sum) = ([f64x2::splat(values[0]); 2], [f64x2::splat(values[0]); 2], [f64x2::ZERO; 2]);
    for block in blocks {
        for (turn, pair) in bytemuck::cast::<_, [f64x2; 2]>(*block).into_iter().enumerate() {
            (low[turn], high[turn]) = (low[turn].fast_min(pair), high[turn].fast_max(pair));
            sum[turn] += pair;
        }
    }
    // The processor's minimum and maximum mishandle NaN, which shows in the sum.
    let extremes: [f64; 8] = bytemuck::cast([low, high]);
    let candidates = if (sum[0] + sum[1]).reduce_add().is_nan() { values } else { &extremes };
    let keys = candidates.iter().chain(rest).map(|&value| float_key(value));
    keys.fold((i64::MAX, i64::MIN), |(low, high), key| (low.min(key), high.max(key)))
}
