//! Updates and deletes in a column store. Rows never move, so a scan always meets them in insertion order.
//!
//! An update copies the changed columns of the packs that it touches, which for narrow codes takes microseconds and
//! leaves scans as fast as before. A delete only marks the row. Space comes back at the statement's end: a pack is rebuilt
//! once a quarter of it is dead, and the whole store, with its dictionaries and statistics, once more rows have been
//! deleted or had their text replaced than it holds. Either costs a constant amount for each row written.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::{Work, work};
use basalt_types::vector::Code;
use basalt_types::{Batch, Data, ErrorCode, Ints, Result, Selection, TaskContext, Vector, with_narrowest_code};

use crate::append::adopt_column;
use crate::dictionary::NextDictionary;
use crate::encode::{COLUMN_OVERHEAD_BYTES, PURPOSE, held_bytes};
use crate::marks::RowMarks;
use crate::pack::PackColumn;
use crate::{ColumnStore, EncodedColumn, Order, Pacer, Pack, PackBuilder, ROW_ID};

impl ColumnStore {
    /// The pack and the row that have this id, whether it is live or not.
    pub(crate) fn locate(&self, id: u64) -> Option<(usize, usize)> {
        let index = self.packs_before(id);
        Some((index, (index < self.pack_count()).then(|| self.pack(index).marks.row_of(id))??))
    }

    /// How many packs have only lower ids.
    pub(crate) fn packs_before(&self, id: u64) -> usize {
        let is_before = |pack: &Arc<Pack>| pack.marks.last_id() < id;
        self.sealed.partition_point(is_before) + self.tail.partition_point(is_before)
    }

    /// Cuts stored `ids` into runs that lie in one pack: the pack, the run's place among the ids, and its rows.
    fn runs(&self, ids: &[u64]) -> Vec<(usize, Range<usize>, Selection)> {
        let (mut runs, mut start) = (Vec::new(), 0);
        while let Some(&id) = ids.get(start) {
            let (pack, _) = self.locate(id).expect("the row exists");
            let rows = self.pack(pack).marks.leading_rows(&ids[start..]);
            let end = start + rows.len();
            runs.push((pack, start..end, Selection::new(rows)));
            start = end;
        }
        runs
    }

    pub(crate) fn fetch(&self, ids: &[u64], columns: &[usize]) -> Result<Batch> {
        let runs = self.runs(ids);
        let column = |&column: &usize| {
            let part = |(pack, _, rows): &(usize, _, Selection)| Ok(self.read(*pack, column)?.gather(rows));
            match &runs[..] {
                _ if column == ROW_ID => Ok(crate::table::id_vector(ids.iter().copied())),
                [] => Ok(Vector::from_values(&[], &self.definitions[column].data_type)),
                [only] => part(only),
                _ => Ok(Vector::concat(&runs.iter().map(part).collect::<Result<Vec<_>>>()?)),
            }
        };
        Ok(Batch::new(columns.iter().map(column).collect::<Result<Vec<_>>>()?, ids.len()))
    }

    /// `ids` are ascending and live.
    pub(crate) async fn mark_deleted(&mut self, ids: &[u64], context: &TaskContext) -> Result<()> {
        let mut pacer = Pacer::default();
        // From the back, because a pack may go.
        for (index, _, rows) in self.runs(ids).into_iter().rev() {
            let pack = self.pack(index);
            let pack = Pack::new(marked(pack, &rows, 0), pack.columns.clone(), &context.budget)?;
            pacer.advance(pack.len() / 16 + rows.len()).await;
            self.set_pack(index, Some(pack));
        }
        self.garbage += ids.len() as u64;
        Ok(())
    }

    /// Rebuilds the store, or else those of its packs, that deletes have left with too many dead rows.
    pub(crate) async fn reclaim(&mut self, context: &TaskContext) -> Result<()> {
        self.add_garbage(0, context).await?;
        let mut pacer = Pacer::default();
        for index in 0..self.pack_count() {
            let pack = self.pack(index);
            if 4 * pack.live_len() < 3 * pack.len() {
                let pack = without_dead_rows(pack, context, &mut pacer).await?;
                self.set_pack(index, Some(pack));
            }
        }
        Ok(())
    }

    /// Deletes all rows of the ascending `packs`, and gives their number.
    pub(crate) async fn drop_packs(&mut self, packs: &[usize], context: &TaskContext) -> Result<u64> {
        let before = self.rows;
        packs.iter().rev().for_each(|&index| self.set_pack(index, None));
        let dropped = before - self.rows;
        // Only dictionaries have anything left of these rows.
        if self.rows == 0 || self.columns.iter().any(|state| state.dictionary.is_some()) {
            self.add_garbage(dropped as usize, context).await?;
        }
        Ok(dropped)
    }

    /// Gives `columns` of the rows with the ascending `ids` the `values`. Deleted rows come back to life.
    pub(crate) async fn overwrite(
        &mut self,
        ids: &[u64],
        (columns, values): (&[usize], &Batch),
        context: &TaskContext,
    ) -> Result<()> {
        let mut pacer = Pacer::default();
        for (index, run, rows) in self.runs(ids) {
            let pack = self.pack(index).clone();
            let mut stored = pack.columns.clone();
            for (&column, values) in columns.iter().zip(values.columns()) {
                let values = values.slice(run.clone());
                stored[column] = self.patched(&pack, column, &rows, values, context, &mut pacer).await?.finish();
            }
            let all_live = pack.live().is_none() || rows.iter().all(|&row| pack.is_live(row as usize));
            let marks = if all_live { pack.marks.clone() } else { marked(&pack, &rows, 1) };
            self.set_pack(index, Some(Pack::new(marks, stored, &context.budget)?));
        }
        let has_text = values.columns().any(|column| matches!(column.data(), Data::Texts(_)));
        self.add_garbage(if has_text { ids.len() } else { 0 }, context).await
    }

    async fn patched(
        &mut self,
        pack: &Pack,
        column: usize,
        rows: &Selection,
        values: Vector,
        context: &TaskContext,
        pacer: &mut Pacer,
    ) -> Result<PackColumn> {
        let (old, budget) = (&pack.columns[column], &context.budget);
        let is_text = matches!(values.data(), Data::Texts(_));
        if old.in_dictionary() || !is_text {
            let patch = self.encode(column, values.clone(), context, pacer).await?;
            if patch.in_dictionary == old.in_dictionary() {
                let mut reservation = budget.reserve_buffer(PURPOSE, old.bytes)?;
                let values = scatter(old.values()?, rows, &patch.values);
                reservation.resize(values.bytes() + COLUMN_OVERHEAD_BYTES)?;
                let mut summary = old.summary.clone();
                summary.extend(&patch.summary);
                (summary.null_count, summary.order) = (values.null_count() as u64, Order::Unsorted);
                pacer.advance(pack.len() / 16).await;
                return Ok(PackColumn { values, in_dictionary: old.in_dictionary(), summary, reservation });
            }
        }
        let old = self.read_from(pack, column)?;
        let _memory = budget.reserve_buffer(PURPOSE, old.texts().text_bytes() + values.texts().text_bytes())?;
        self.encode(column, scatter(&old, rows, &values), context, pacer).await
    }

    /// Encodes values for one of the store's columns, whose dictionary and statistics take them in.
    async fn encode(
        &mut self,
        column: usize,
        values: Vector,
        context: &TaskContext,
        pacer: &mut Pacer,
    ) -> Result<PackColumn> {
        let data_type = &self.definitions[column].data_type;
        let encoded = EncodedColumn::new(&[values], data_type, &context.budget, pacer).await?;
        let state = &mut Arc::make_mut(&mut self.columns)[column];
        let null_count = state.summary.null_count;
        state.summary.extend(&encoded.stored.summary);
        (state.summary.null_count, state.summary.order) = (null_count, Order::Unsorted);
        state.sketch.merge(&encoded.sketch);
        let mut dictionary = NextDictionary::new(state.dictionary.clone());
        let stored = adopt_column(encoded, &mut dictionary, context)?;
        state.dictionary = dictionary.finish();
        Ok(stored)
    }

    /// Replaces a pack, or removes it if the new version has no live row.
    fn set_pack(&mut self, index: usize, pack: Option<Pack>) {
        let (packs, index) = match index.checked_sub(self.sealed.len()) {
            Some(index) => (&mut self.tail, index),
            None => (Arc::make_mut(&mut self.sealed), index),
        };
        let (old, new) = (&packs[index], pack.filter(|pack| pack.live_len() > 0));
        self.rows = self.rows + new.as_ref().map_or(0, |new| new.live_len() as u64) - old.live_len() as u64;
        for (column, state) in Arc::make_mut(&mut self.columns).iter_mut().enumerate() {
            let nulls = |pack: &Pack| pack.summary(column).null_count;
            let uncoded = |pack: &Pack| if pack.columns[column].in_dictionary() { 0 } else { pack.len() as u64 };
            state.summary.null_count = state.summary.null_count + new.as_ref().map_or(0, nulls) - nulls(old);
            state.uncoded_rows = state.uncoded_rows + new.as_ref().map_or(0, uncoded) - uncoded(old);
        }
        packs.splice(index..=index, new.map(Arc::new));
    }

    #[inline(never)]
    fn add_garbage<'a>(&'a mut self, rows: usize, context: &'a TaskContext) -> Work<'a, ()> {
        work(async move {
            self.garbage += rows as u64;
            if self.garbage > self.rows {
                match self.rebuilt(context).await {
                    Ok(rebuilt) => *self = rebuilt,
                    // Tidying can wait until there is room for it.
                    Err(error) if error.code == ErrorCode::OutOfMemory => self.garbage = 1,
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    async fn rebuilt(&self, context: &TaskContext) -> Result<Self> {
        let columns = Vec::from_iter(0..self.definitions.len());
        let (mut builder, mut marks) = (PackBuilder::new(self.definitions.clone(), context), Vec::new());
        for pack in 0..self.pack_count() {
            builder.push(&self.live_rows(pack, &columns)?).await?;
            marks.push(RowMarks::of(self.live_rows(pack, &[ROW_ID])?.column(0).ints()));
        }
        let empty = Self::new(self.definitions.iter().map(|column| column.data_type.clone()));
        empty.append(builder.finish().await?, marks, context).await
    }
}

fn marked(pack: &Pack, rows: &[u32], mark: u8) -> RowMarks {
    let mut live = pack.live().map_or_else(|| vec![1; pack.len()], |live| live.to_vec());
    rows.iter().for_each(|&row| live[row as usize] = mark);
    let mut marks = pack.marks.clone();
    marks.live = Some(live.into());
    marks
}

async fn without_dead_rows(pack: &Pack, context: &TaskContext, pacer: &mut Pacer) -> Result<Pack> {
    let live = pack.marks.live_rows().expect("the pack has dead rows");
    let mut columns = Vec::with_capacity(pack.columns.len());
    for old in &pack.columns {
        let mut reservation = context.budget.reserve_buffer(PURPOSE, old.bytes)?;
        let values = old.values()?.gather(&live).compact();
        reservation.resize(held_bytes(&values) + COLUMN_OVERHEAD_BYTES)?;
        let summary = crate::Summary { null_count: values.null_count() as u64, ..old.summary.clone() };
        columns.push(PackColumn { values, in_dictionary: old.in_dictionary(), summary, reservation }.finish());
        pacer.advance(live.len() / 4).await;
    }
    Pack::new(RowMarks::of(&pack.ids(0..pack.len()).gather(&live)), columns, &context.budget)
}

/// `old`, with `patch` in place of its `rows`.
fn scatter(old: &Vector, rows: &Selection, patch: &Vector) -> Vector {
    fn put<T>(mut values: Vec<T>, rows: &[u32], patch: impl Fn(usize) -> T) -> Vec<T> {
        rows.iter().enumerate().for_each(|(index, &row)| values[row as usize] = patch(index));
        values
    }
    let values: Vector = match (old.data(), patch.data()) {
        _ if patch.is_all_null() => old.clone(),
        (Data::Floats(old), Data::Floats(patch)) => put(old.to_vec(), rows, |index| patch[index]).into(),
        (Data::Ints(old), Data::Ints(patch)) => {
            let (min, max) = (old.min().min(patch.min()), old.max().max(patch.max()));
            with_narrowest_code!(min, max, |C| {
                let mut codes: Vec<C> = Vec::new();
                old.append_to(&mut codes, C::base(min));
                let mut new: Vec<C> = Vec::new();
                patch.append_to(&mut new, C::base(min));
                Ints::from_codes(put(codes, rows, |index| new[index]), min, max)
            })
            .into()
        }
        _ => {
            let sources = put(Vec::from_iter(0..old.len() as u32), rows, |index| (old.len() + index) as u32);
            return Vector::concat(&[old.clone(), patch.clone()]).gather(&Selection::new(sources));
        }
    };
    let validity = old.validity().or(patch.validity()).map(|_| {
        let validity = old.validity().map_or_else(|| vec![1; old.len()], |validity| validity.to_vec());
        put(validity, rows, |index| patch.is_valid(index).into()).into()
    });
    values.with_validity(validity)
}
