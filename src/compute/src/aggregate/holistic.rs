//! Aggregates that need all of a group's values, or their order.
//!
//! The input is whole columns and each row's group number. The rows that count are listed, in the call's order and
//! without its repeats; a counting sort then lays each group's side by side, so no group has an allocation of its own.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::nested::encode_items;
use basalt_types::task::{pause, work};
use basalt_types::{
    Buffer, Data, DataType, Ints, Reservation, Result, Selection, StringsBuilder, TaskContext, Texts, Value, Vector,
};

use super::AggregateFunction::{self, *};
use super::quantile::{Between, Quantile, interpolate, select, select_among_many};
use crate::group::Grouper;
use crate::kernels::bytes::append;
use crate::kernels::{mask, order::floats_from_keys};
use crate::scalar::Signature;
use crate::sort::{SortColumn, concat, fits_one_word, leading_keys, order_of, steps};

const PURPOSE: &str = "collecting the values of an aggregate";

/// A call, with the whole columns that it reads.
#[derive(Clone)]
pub struct Aggregation {
    pub function: AggregateFunction,
    pub signature: Signature,
    pub arguments: Vec<Vector>,
    /// The argument that is the same for all rows.
    pub constant: Option<Value>,
    pub distinct: bool,
    pub order: Vec<SortColumn>,
    pub filter: Option<Vector>,
}

impl Aggregation {
    /// The columns in which a row must not be NULL to count. The filter is NULL where it is not true.
    pub(crate) fn gates(&self) -> impl Iterator<Item = &Vector> {
        self.arguments.iter().filter(|_| !self.function.keeps_nulls()).chain(&self.filter)
    }

    pub(crate) fn of_rows(&self, rows: &Selection) -> Self {
        let mut own = self.clone();
        let order = own.order.iter_mut().map(|key| &mut key.values);
        own.arguments.iter_mut().chain(order).chain(&mut own.filter).for_each(|column| *column = column.gather(rows));
        own
    }

    /// One result for each of `groups` groups, given each row's. A group may have no rows.
    pub async fn by_group(&self, context: &TaskContext, ids: &[u32], groups: usize) -> Result<(Vector, Reservation)> {
        let memory = context.budget.reservation(PURPOSE);
        let mut rows = GroupedRows { context, ids, groups, pieces: Vec::new(), memory };
        rows.list(self).await?;
        let (values, data_type) = (&self.arguments[0], &self.signature.arguments[0]);
        let parts = match self.function {
            _ if rows.pieces.is_empty() && self.function != Entropy => {
                vec![Vector::nulls(&self.signature.result, groups)]
            }
            First | Last => rows.ends(values, self.function == Last).await?,
            Mode | Entropy => rows.frequencies(values, data_type, self.function).await?,
            StringAgg | List => rows.joined(self).await?,
            Mad => rows.median_deviations(values, data_type, Quantile::of(self)?).await?,
            _ => rows.quantiles(values, data_type, Quantile::of(self)?).await?,
        };
        concat(&parts, &context.budget, PURPOSE).await
    }
}

struct GroupedRows<'a> {
    context: &'a TaskContext,
    ids: &'a [u32],
    groups: usize,
    /// The rows that count, in order. None is empty.
    pieces: Vec<Selection>,
    memory: Reservation,
}

/// Something for each row, with those of a group side by side.
struct Clusters {
    /// Where each group starts, and where the last one ends.
    starts: Vec<u32>,
    items: Vec<i64>,
    _memory: Reservation,
}

impl Clusters {
    fn of(&self, group: usize) -> &[i64] {
        &self.items[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    fn validity(&self, groups: Range<usize>) -> Option<Buffer<u8>> {
        Some(groups.map(|group| u8::from(!self.of(group).is_empty())).collect())
    }

    /// Ranges of groups that have about `rows` rows, or a single larger group.
    fn shares(&self, rows: usize) -> Vec<Range<usize>> {
        let (mut shares, mut first, groups) = (Vec::new(), 0, self.starts.len() - 1);
        while first < groups {
            let limit = self.starts[first].saturating_add(rows as u32);
            let fitting = self.starts[first + 1..].partition_point(|&end| end <= limit).clamp(1, rows);
            shares.push(first..first + fitting);
            first += fitting;
        }
        shares
    }
}

impl GroupedRows<'_> {
    async fn list(&mut self, call: &Aggregation) -> Result<()> {
        let (values, data_type) = (&call.arguments[0], &call.signature.arguments[0]);
        let sorted = matches!(call.function, Median | QuantileCont | QuantileDisc) && !fits_one_word(data_type);
        let order = if sorted { &[SortColumn::ascending(values, data_type)] } else { &call.order[..] };
        self.memory.grow(4 * self.ids.len() as u64)?;
        let pieces: Box<dyn Iterator<Item = Selection> + Send> = match order {
            [] => Box::new(steps(self.context, 0..self.ids.len()).map(Selection::range)),
            _ => Box::new(order_of(self.context, order).await?.into_iter()),
        };
        let mut seen = call.distinct.then(|| Pairs::new(self.context, data_type));
        for mut piece in pieces {
            for validity in call.gates().filter_map(Vector::validity) {
                piece = piece.compose(&mask::positions(&piece.gather(validity)));
            }
            if let Some(seen) = seen.as_mut().filter(|_| !piece.is_empty()) {
                piece = piece.compose(&seen.number(self, &piece, values)?.1);
            }
            self.pieces.extend((!piece.is_empty()).then_some(piece));
            pause().await;
        }
        Ok(())
    }

    /// Lays out the [leading keys](leading_keys) of `values`, or without them the row numbers.
    async fn cluster(&self, values: Option<&Vector>) -> Result<Clusters> {
        let rows: usize = self.pieces.iter().map(|piece| piece.len()).sum();
        let mut memory = self.context.budget.reserve_buffer(PURPOSE, 8 * rows as u64)?;
        memory.grow(4 * self.groups as u64)?;
        let items_of = |piece: &Selection| match values {
            Some(values) => leading_keys(&values.gather(piece), false, false),
            None => piece.iter().map(|&row| row.into()).collect(),
        };
        if self.groups == 1 {
            let mut items = Vec::with_capacity(rows);
            for piece in &self.pieces {
                items.extend_from_slice(&items_of(piece));
                pause().await;
            }
            return Ok(Clusters { starts: vec![0, rows as u32], items, _memory: memory });
        }
        // Shifted by one, these are the counts, then the starts, and the ends once every row is placed.
        let (mut starts, mut items) = (vec![0; self.groups + 1], vec![0; rows]);
        for piece in &self.pieces {
            count_rows(&mut starts[1..], &piece.gather(self.ids));
            pause().await;
        }
        let mut start = 0;
        starts[1..].iter_mut().for_each(|count| start += std::mem::replace(count, start));
        for piece in &self.pieces {
            place(&mut items, &mut starts[1..], &piece.gather(self.ids), &items_of(piece));
            pause().await;
        }
        Ok(Clusters { starts, items, _memory: memory })
    }

    /// The value in each group's row; `NO_ROW` gives NULL.
    async fn values_at(&mut self, values: &Vector, rows: &[u32]) -> Result<Vec<Vector>> {
        let mut parts = Vec::new();
        for step in steps(self.context, 0..rows.len()) {
            let part = values_at(values, &rows[step]).compact();
            self.memory.grow(part.bytes())?;
            parts.push(part);
            pause().await;
        }
        Ok(parts)
    }

    async fn ends(&mut self, values: &Vector, last: bool) -> Result<Vec<Vector>> {
        self.memory.grow(4 * self.groups as u64)?;
        let mut picked = vec![NO_ROW; self.groups];
        for piece in &self.pieces {
            for &row in piece.iter() {
                let pick = &mut picked[self.ids[row as usize] as usize];
                *pick = if last || *pick == NO_ROW { row } else { *pick };
            }
            pause().await;
        }
        self.values_at(values, &picked).await
    }

    /// The mode, of which the first met wins a tie, or the entropy.
    async fn frequencies(
        &mut self,
        values: &Vector,
        data_type: &DataType,
        function: AggregateFunction,
    ) -> Result<Vec<Vector>> {
        let (mut pairs, mut first_rows, mut counts) = (Pairs::new(self.context, data_type), Vec::new(), Vec::new());
        for piece in &self.pieces {
            let (numbers, new) = pairs.number(self, piece, values)?;
            self.memory.grow(16 * new.len() as u64)?;
            first_rows.extend(new.gather(piece));
            counts.resize(first_rows.len(), 0);
            count_rows(&mut counts, &numbers);
            pause().await;
        }
        self.memory.grow(24 * self.groups as u64)?;
        let (mut modes, mut totals) = (vec![NO_ROW; self.groups], vec![(0, 0.0); self.groups]);
        for step in steps(self.context, 0..counts.len()) {
            for (&row, &count) in first_rows[step.clone()].iter().zip(&counts[step]) {
                let group = self.ids[row as usize] as usize;
                let (total, information) = &mut totals[group];
                if function == Entropy {
                    (*total, *information) = (*total + count, *information + weighted_log(count));
                } else if count > *total {
                    (*total, modes[group]) = (count, row);
                }
            }
            pause().await;
        }
        if function == Mode {
            return self.values_at(values, &modes).await;
        }
        Ok(vec![Vec::from_iter(totals.iter().map(|&(total, information)| entropy(total, information))).into()])
    }

    /// A list is its encoded items end to end, so it is joined as text is.
    async fn joined(&mut self, call: &Aggregation) -> Result<Vec<Vector>> {
        let separator = match (call.function, &call.constant) {
            (List, _) => &[][..],
            (_, None) => b",",
            (_, Some(separator)) => match separator.as_bytes() {
                Some(separator) => separator,
                None => return Ok(vec![Vector::nulls(&DataType::Varchar, self.groups)]),
            },
        };
        let (clusters, budget, mut parts) = (self.cluster(None).await?, &self.context.budget, Vec::new());
        for share in clusters.shares(self.context.tuning.morsel_rows) {
            let (mut texts, mut text, mut group) =
                (StringsBuilder::with_capacity(share.len(), 0), Vec::new(), share.start);
            let mut bytes = 0;
            for step in steps(self.context, clusters.starts[share.start] as usize..clusters.starts[share.end] as usize)
            {
                let rows = Selection::new(Vec::from_iter(clusters.items[step.clone()].iter().map(|&row| row as u32)));
                let mut items = call.arguments[0].gather(&rows);
                if call.function == List {
                    items = encode_items(&items, &call.signature.arguments[0], budget)?;
                }
                let more = items.texts().text_bytes() + separator.len() as u64 * rows.len() as u64;
                bytes += more;
                drop(budget.reserve_buffer(PURPOSE, bytes)?);
                self.memory.grow(2 * more)?;
                for (place, item) in (step.start as u32..).zip(items.texts().iter()) {
                    while clusters.starts[group + 1] <= place {
                        texts.push(&text);
                        text.clear();
                        group += 1;
                    }
                    append(&mut text, if place > clusters.starts[group] { separator } else { &[] });
                    append(&mut text, item);
                }
                pause().await;
            }
            (group..share.end).for_each(|_| texts.push(&std::mem::take(&mut text)));
            parts.push(Vector::from(Texts::plain(texts.finish())).with_validity(clusters.validity(share)));
        }
        Ok(parts)
    }

    async fn quantiles(&mut self, values: &Vector, data_type: &DataType, quantile: Quantile) -> Result<Vec<Vector>> {
        let clusters = Arc::new(self.cluster(fits_one_word(data_type).then_some(values)).await?);
        self.memory.grow(16 * self.groups as u64)?;
        let lanes = clusters.shares(self.context.tuning.morsel_rows).into_iter().map(|share| {
            let (context, clusters) = (self.context.clone(), clusters.clone());
            let (values, data_type) = (values.clone(), data_type.clone());
            work(async move { quantiles(&context, &clusters, share, &values, &data_type, quantile).await })
        });
        self.context.parallel(lanes).await
    }

    async fn median_deviations(
        &mut self,
        values: &Vector,
        data_type: &DataType,
        half: Quantile,
    ) -> Result<Vec<Vector>> {
        let medians = self.quantiles(values, data_type, half).await?;
        let (medians, _held) = concat(&medians, &self.context.budget, PURPOSE).await?;
        self.memory.grow(8 * self.ids.len() as u64)?;
        let mut parts = Vec::new();
        for step in steps(self.context, 0..self.ids.len()) {
            let medians = medians.gather(&Selection::new(self.ids[step.clone()].to_vec()));
            parts.push(distances(&values.slice(step), &medians, data_type));
            pause().await;
        }
        let (distances, _held) = concat(&parts, &self.context.budget, PURPOSE).await?;
        self.quantiles(&distances, data_type, half).await
    }
}

/// The clusters hold keys if the type fits one word, and otherwise rows in the order of their values.
async fn quantiles(
    context: &TaskContext,
    clusters: &Clusters,
    groups: Range<usize>,
    values: &Vector,
    data_type: &DataType,
    quantile: Quantile,
) -> Result<Vector> {
    let (has_keys, mut scratch) = (fits_one_word(data_type), Vec::new());
    let (mut lower, mut upper, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    for items in groups.clone().map(|group| clusters.of(group)) {
        let between = if items.is_empty() { Between::default() } else { quantile.among(items.len()) };
        let (low, high) = match items.len() {
            0 => (clusters.items[0], clusters.items[0]),
            _ if !has_keys => (items[between.lower], items[between.upper]),
            len if len > context.tuning.morsel_rows => select_among_many(context, items, between).await?,
            _ => {
                items.clone_into(&mut scratch);
                select(&mut scratch, between)
            }
        };
        lower.push(low);
        upper.push(high);
        weights.push(between.weight);
    }
    let decode = |items: &[i64]| match values.data() {
        _ if !has_keys => values.gather(&Selection::new(Vec::from_iter(items.iter().map(|&row| row as u32)))),
        Data::Floats(_) => floats_from_keys(items).into(),
        _ => Ints::from_values(items).into(),
    };
    Ok(interpolate(&decode(&lower), &decode(&upper), &weights, data_type).with_validity(clusters.validity(groups)))
}

/// Numbers the different pairs of a group and a value, as they are met.
struct Pairs {
    grouper: Grouper,
    memory: Reservation,
}

impl Pairs {
    fn new(context: &TaskContext, data_type: &DataType) -> Self {
        let grouper = Grouper::new(&[DataType::UInteger, data_type.clone()]);
        Self { grouper, memory: context.budget.reservation(PURPOSE) }
    }

    /// The number of each row's pair, and where in the piece the new pairs are.
    fn number(&mut self, rows: &GroupedRows, piece: &Selection, values: &Vector) -> Result<(Vec<u32>, Selection)> {
        let ids = Ints::from_codes(piece.gather(rows.ids), 0, rows.groups as i64 - 1);
        let numbered = self.grouper.number(&[ids.into(), values.gather(piece)], piece.len());
        self.memory.resize(2 * self.grouper.bytes())?;
        Ok(numbered)
    }
}

pub(crate) const NO_ROW: u32 = u32::MAX;

/// The values in these rows, and NULL for [`NO_ROW`]. There must be a value.
pub(crate) fn values_at(values: &Vector, rows: &[u32]) -> Vector {
    let picked =
        values.gather(&Selection::new(Vec::from_iter(rows.iter().map(|&row| if row == NO_ROW { 0 } else { row }))));
    let found = Buffer::from_iter(rows.iter().map(|&row| u8::from(row != NO_ROW)));
    let validity = picked.validity().map_or_else(|| found.clone(), |validity| mask::and(validity, &found));
    picked.with_validity(Some(validity))
}

/// How far apart the floats or narrow decimals in each row are. Validity is left out.
pub(crate) fn distances(left: &Vector, right: &Vector, data_type: &DataType) -> Vector {
    if let Data::Floats(left) = left.data() {
        let distances = left.iter().zip(right.floats().iter()).map(|(left, right)| (left - right).abs());
        return crate::cast::in_precision_of(distances.collect(), data_type);
    }
    let (left, right) = (left.ints().values(), right.ints().values());
    let distances = left.iter().zip(right.iter()).map(|(left, right)| left.wrapping_sub(*right).wrapping_abs());
    Ints::from_values(&Vec::from_iter(distances)).into()
}

pub(crate) fn weighted_log(count: u32) -> f64 {
    f64::from(count) * f64::from(count.max(1)).log2()
}

/// From the number of values, and the sum of the [`weighted_log`]s of their frequencies.
pub(crate) fn entropy(total: u32, information: f64) -> f64 {
    ((weighted_log(total) - information) / f64::from(total.max(1))).max(0.0)
}

#[inline(never)]
fn count_rows(counts: &mut [u32], ids: &[u32]) {
    ids.iter().for_each(|&id| counts[id as usize] += 1);
}

#[inline(never)]
fn place(placed: &mut [i64], ends: &mut [u32], ids: &[u32], items: &[i64]) {
    for (&id, &item) in ids.iter().zip(items) {
        let end = &mut ends[id as usize];
        placed[*end as usize] = item;
        *end += 1;
    }
}
