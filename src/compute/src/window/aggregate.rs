//! Aggregates over frames.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::pause;
use basalt_types::{Buffer, Data, Ints, Reservation, Result, Selection, TaskContext, Vector};

use super::frame::{Frames, Spans};
use super::layout::Kept;
use super::position::nth_rows;
use super::tally::{self, Tally};
use super::tree::{FloatSum, Folder, Least, Tree, WideSum};
use super::{PURPOSE, WindowColumn, sliding};
use crate::aggregate::AggregateFunction::*;
use crate::aggregate::{Aggregation, NO_ROW, Reduction, values_at, with_fold};
use crate::kernels::order::floats_from_keys;
use crate::sort::{SortColumn, changes, concat, fits_one_word, leading_keys, order_of, steps};

/// One column of states, given frames and their sizes. The states of empty frames are made NULL afterwards.
type Reducer = Box<dyn Fn(&[Spans], &[u32]) -> Result<Vector> + Send + Sync>;

/// A call, and the frames that it works on.
pub(super) struct Framed {
    pub call: Aggregation,
    frames: Frames,
    pub kept: Kept,
}

pub async fn aggregate(context: &TaskContext, call: Aggregation, frames: Frames) -> Result<WindowColumn> {
    let kept = Kept::new(context, call.gates().collect(), frames.layout.rows).await?;
    let framed = Arc::new(Framed { call, frames, kept });
    let mut preparation = Preparation { context, framed: &framed, memory: context.budget.reservation(PURPOSE) };
    let call = &framed.call;
    let parts = match call.function {
        StringAgg | List => preparation.frame_by_frame().await?,
        Mode if !call.order.is_empty() => preparation.frame_by_frame().await?,
        Median | QuantileCont | QuantileDisc | Mad | Mode | Entropy => preparation.sliding().await?,
        _ if call.distinct => preparation.sliding().await?,
        _ => {
            let (reducers, memory) = (preparation.reducers().await?, preparation.memory);
            return Ok(Box::new(move |rows| {
                let (parts, _held) = (framed.frames_of(rows)?, &memory);
                let sizes = Spans::sizes(&parts);
                framed.finish(reducers.iter().map(|reduce| reduce(&parts, &sizes)).collect::<Result<_>>()?, &sizes)
            }));
        }
    };
    let results = concat(&parts, &context.budget, PURPOSE).await?;
    Ok(Box::new(move |rows| {
        let (values, _held) = &results;
        Ok(values.slice(rows))
    }))
}

impl Framed {
    pub fn rows(&self) -> usize {
        self.frames.layout.rows
    }

    pub fn frames_of(&self, rows: Range<usize>) -> Result<Vec<Spans>> {
        self.frames.of(rows, &self.kept)
    }

    /// The results, from the states of the function's reductions or, if it has none, from its only column.
    pub fn finish(&self, mut states: Vec<Vector>, sizes: &[u32]) -> Result<Vector> {
        let Aggregation { function, signature, .. } = &self.call;
        if !function.counts() && sizes.contains(&0) {
            let valid = sizes.iter().enumerate().map(|(row, &size)| u8::from(size > 0 && states[0].is_valid(row)));
            states[0] = states[0].clone().with_validity(Some(valid.collect()));
        }
        function.finish(&states, signature)
    }
}

/// Numbers for the rows that order as some columns do.
pub(super) struct Ranks {
    pub by_row: Buffer<u32>,
    /// A row that has each rank.
    pub rows: Vec<u32>,
    _memory: Reservation,
}

impl Ranks {
    /// If `dense`, rows that tie have the same rank.
    async fn new(context: &TaskContext, columns: &[SortColumn], dense: bool) -> Result<Self> {
        let (len, mut memory) = (columns[0].values.len(), context.budget.reservation(PURPOSE));
        memory.grow(12 * len as u64)?;
        let values = Vec::from_iter(columns.iter().map(|column| column.values.clone()));
        let (mut by_row, mut rows, mut previous) = (vec![0; len], Vec::with_capacity(len), None);
        for piece in order_of(context, columns).await? {
            let changed = dense.then(|| changes(&values, &piece, previous));
            for (index, &row) in piece.iter().enumerate() {
                if rows.is_empty() || changed.as_ref().is_none_or(|changed| changed[index] != 0) {
                    rows.push(row);
                }
                by_row[row as usize] = rows.len() as u32 - 1;
            }
            previous = piece.last().copied();
            pause().await;
        }
        Ok(Self { by_row: by_row.into(), rows, _memory: memory })
    }

    /// The value at each rank; NULL for what is no rank.
    pub fn values(&self, column: &Vector, ranks: impl Iterator<Item = i64>) -> Vector {
        let row = |rank| usize::try_from(rank).ok().and_then(|rank| self.rows.get(rank)).copied().unwrap_or(NO_ROW);
        values_at(column, &Vec::from_iter(ranks.map(row)))
    }
}

struct Preparation<'a> {
    context: &'a TaskContext,
    framed: &'a Arc<Framed>,
    memory: Reservation,
}

impl Preparation<'_> {
    async fn reducers(&mut self) -> Result<Vec<Reducer>> {
        let (framed, call) = (self.framed.clone(), &self.framed.call);
        if matches!(call.function, First | Last) && !call.order.is_empty() {
            return Ok(vec![self.by_order(&call.order, call.function == Last).await?]);
        }
        if matches!(call.function, First | Last | AnyValue) {
            return Ok(vec![Box::new(move |parts, _| {
                let number = |_, size: u32| if framed.call.function == Last { size.into() } else { 1 };
                Ok(values_at(&framed.call.arguments[0], &nth_rows(parts, &framed.kept, number)))
            })]);
        }
        let mut reducers: Vec<Reducer> = Vec::new();
        for reduction in call.function.reductions() {
            reducers.push(match reduction {
                Reduction::Count => Box::new(|_, sizes| Ok(counts(sizes))),
                Reduction::Min | Reduction::Max => self.extremes(reduction == Reduction::Max).await?,
                Reduction::Sum if sums_fit(&call.arguments[0]) => self.running_sums().await?,
                _ => {
                    let tree = self.tree(reduction).await?;
                    Box::new(move |parts, _| tree.over(parts))
                }
            });
        }
        Ok(reducers)
    }

    async fn tree(&mut self, reduction: Reduction) -> Result<Box<dyn Folder>> {
        let call = &self.framed.call;
        let tree = match reduction {
            Reduction::Fold(kind) => with_fold!(kind, |F| Tree::<F>::boxed()),
            _ if call.signature.arguments[0].is_float() => Tree::<FloatSum>::boxed(),
            _ => Tree::<WideSum>::boxed(),
        };
        self.fill(tree, &call.arguments, &|values| values).await
    }

    async fn fill(
        &mut self,
        mut tree: Box<dyn Folder>,
        columns: &[Vector],
        convert: &(dyn Fn(Vector) -> Vector + Sync),
    ) -> Result<Box<dyn Folder>> {
        let kept = &self.framed.kept;
        self.memory.absorb(self.context.budget.reserve_buffer(PURPOSE, tree.row_bytes() * kept.len as u64)?);
        tree.reserve(kept.len);
        for step in steps(self.context, 0..kept.len) {
            tree.extend(&Vec::from_iter(columns.iter().map(|column| convert(kept.values(column, step.clone())))));
            pause().await;
        }
        Ok(tree)
    }

    /// Gives the least of the column's keys in each frame, or the greatest.
    async fn best_keys(
        &mut self,
        column: Vector,
        greatest: bool,
    ) -> Result<impl Fn(&[Spans]) -> Result<Vec<i64>> + use<>> {
        let keys = |values| Ints::from_codes(leading_keys(&values, greatest, false), i64::MIN, i64::MAX).into();
        let tree = self.fill(Tree::<Least>::boxed(), &[column], &keys).await?;
        Ok(move |parts: &[Spans]| Ok(leading_keys(&tree.over(parts)?, greatest, false)))
    }

    async fn extremes(&mut self, greatest: bool) -> Result<Reducer> {
        let (values, data_type) = (self.framed.call.arguments[0].clone(), &self.framed.call.signature.arguments[0]);
        if !fits_one_word(data_type) {
            return self.by_order(&[SortColumn::ascending(&values, data_type)], greatest).await;
        }
        let best = self.best_keys(values.clone(), greatest).await?;
        Ok(Box::new(move |parts, _| {
            let mut keys = best(parts)?;
            let Data::Ints(ints) = values.data() else { return Ok(floats_from_keys(&keys).into()) };
            keys.iter_mut().for_each(|key| *key = (*key).max(ints.min()).min(ints.max()));
            Ok(Ints::from_codes(keys, ints.min(), ints.max()).into())
        }))
    }

    /// The value in the frame's row that is first in `order`, or last.
    async fn by_order(&mut self, order: &[SortColumn], last: bool) -> Result<Reducer> {
        let (ranks, values) = (Ranks::new(self.context, order, false).await?, self.framed.call.arguments[0].clone());
        let best = self.best_keys(Ints::from_codes(ranks.by_row.clone(), 0, values.len() as i64).into(), last).await?;
        Ok(Box::new(move |parts, _| Ok(ranks.values(&values, best(parts)?.into_iter()))))
    }

    async fn running_sums(&mut self) -> Result<Reducer> {
        let Framed { call, kept, .. } = &**self.framed;
        self.memory.absorb(self.context.budget.reserve_buffer(PURPOSE, 8 * kept.len as u64)?);
        let mut before = Vec::with_capacity(kept.len + 1);
        before.push(0);
        for step in steps(self.context, 0..kept.len) {
            kept.values(&call.arguments[0], step.clone()).ints().append_to(&mut before, 0);
            accumulate(&mut before[step.start..]);
            pause().await;
        }
        Ok(Box::new(move |parts, sizes| {
            let mut sums = vec![0; sizes.len()];
            for Spans { starts, ends } in parts {
                for ((sum, &start), &end) in sums.iter_mut().zip(starts).zip(ends) {
                    *sum += before[end as usize] - before[start as usize];
                }
            }
            Ok(Ints::from_values(&sums).into())
        }))
    }

    async fn sliding(&mut self) -> Result<Vec<Vector>> {
        let call = &self.framed.call;
        let typed = call.arguments.iter().zip(&call.signature.arguments);
        let columns = Vec::from_iter(typed.map(|(values, data_type)| SortColumn::ascending(values, data_type)));
        let ranks = Arc::new(Ranks::new(self.context, &columns, true).await?);
        let mut trees: Vec<Option<Arc<dyn Folder>>> = Vec::new();
        for reduction in call.function.reductions() {
            trees.push(if reduction == Reduction::Count { None } else { Some(self.tree(reduction).await?.into()) });
        }
        let tallies = || -> Result<Vec<Box<dyn Tally>>> {
            if trees.is_empty() {
                return Ok(vec![tally::holistic(call, &ranks)?]);
            }
            Ok(trees.iter().map(|tree| tree.clone().map_or_else(tally::sizes, Folder::tally)).collect())
        };
        let (parts, memory) = sliding::slide(self.context, self.framed, &ranks, &tallies).await?;
        self.memory.absorb(memory);
        Ok(parts)
    }

    /// For results that are as long as their frames: each frame is a group of its own.
    async fn frame_by_frame(&mut self) -> Result<Vec<Vector>> {
        let (framed, most, mut results) = (self.framed, self.context.tuning.morsel_rows, Vec::new());
        for step in steps(self.context, 0..framed.rows()) {
            let parts = framed.frames_of(step.clone())?;
            let (mut rows, mut ids, mut groups) = (Vec::new(), Vec::new(), 0);
            for frame in 0..step.len() {
                let places = parts.iter().flat_map(|spans| spans.get(frame));
                rows.extend(places.map(|place| framed.kept.row(place as u32)));
                ids.resize(rows.len(), groups);
                groups += 1;
                if rows.len() >= most || frame + 1 == step.len() {
                    let own = framed.call.of_rows(&Selection::new(std::mem::take(&mut rows)));
                    let (values, memory) =
                        own.by_group(self.context, &ids, std::mem::take(&mut groups) as usize).await?;
                    self.memory.absorb(memory);
                    results.push(values);
                    ids.clear();
                    pause().await;
                }
            }
        }
        Ok(results)
    }
}

/// Whether no sum of these values can pass 64 bits.
fn sums_fit(values: &Vector) -> bool {
    let Data::Ints(ints) = values.data() else { return false };
    ints.min().unsigned_abs().max(ints.max().unsigned_abs()).saturating_mul(ints.len() as u64) <= i64::MAX as u64
}

#[inline(never)]
fn accumulate(values: &mut [i64]) {
    let mut sum = 0;
    for value in values {
        sum += *value;
        *value = sum;
    }
}

pub(super) fn counts(sizes: &[u32]) -> Vector {
    Ints::from_codes(sizes.to_vec(), 0, basalt_types::vector::bounds(sizes).1).into()
}
