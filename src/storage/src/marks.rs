//! What a pack records about its rows besides their values: their insertion ids, and which have been deleted.

use std::collections::VecDeque;
use std::ops::Range;

use basalt_compute::kernels::mask;
use basalt_types::{Buffer, Ints, Selection, Vector};

#[derive(Clone, Debug)]
pub(crate) struct RowMarks {
    ids: Ids,
    /// A byte for each row, which is 0 once it is deleted. Absent while none is.
    pub live: Option<Buffer<u8>>,
}

/// Ascending.
#[derive(Clone, Debug)]
enum Ids {
    Run(Range<u64>),
    Listed(Ints),
}

impl RowMarks {
    pub fn run(ids: Range<u64>) -> Self {
        Self { ids: Ids::Run(ids), live: None }
    }

    /// At least one id.
    pub fn of(ids: &Ints) -> Self {
        let (first, last) = (ids.get(0) as u64, ids.get(ids.len() - 1) as u64);
        match last - first + 1 == ids.len() as u64 {
            true => Self::run(first..last + 1),
            false => Self { ids: Ids::Listed(ids.tighten()), live: None },
        }
    }

    pub fn len(&self) -> usize {
        match &self.ids {
            Ids::Run(run) => (run.end - run.start) as usize,
            Ids::Listed(ids) => ids.len(),
        }
    }

    pub fn bytes(&self) -> u64 {
        let ids = if let Ids::Listed(ids) = &self.ids { ids.bytes() } else { 0 };
        ids + self.live.as_ref().map_or(0, Buffer::bytes)
    }

    pub fn id(&self, row: usize) -> u64 {
        match &self.ids {
            Ids::Run(run) => run.start + row as u64,
            Ids::Listed(ids) => ids.get(row) as u64,
        }
    }

    pub fn last_id(&self) -> u64 {
        self.id(self.len() - 1)
    }

    pub fn ids(&self, rows: Range<usize>) -> Ints {
        match &self.ids {
            Ids::Run(run) => Ints::sequence((run.start + rows.start as u64) as i64, rows.len()),
            Ids::Listed(ids) => ids.slice(rows),
        }
    }

    #[inline]
    pub fn row_of(&self, id: u64) -> Option<usize> {
        match &self.ids {
            Ids::Run(run) => run.contains(&id).then(|| (id - run.start) as usize),
            Ids::Listed(ids) => basalt_types::with_codes!(ids.codes(), |codes| {
                use basalt_types::vector::Code;
                codes.binary_search_by_key(&(id as i64 - ids.base()), |code| code.widen()).ok()
            }),
        }
    }

    /// The rows of the `ids`, up to the first that is not here.
    #[inline(never)]
    pub fn leading_rows(&self, ids: &[u64]) -> Vec<u32> {
        /// Searching for one id costs about as much as passing this many.
        const SEARCH: usize = 32;
        let (first, span) = (self.id(0), self.last_id() - self.id(0));
        let ids = &ids[..ids.iter().position(|id| id.wrapping_sub(first) > span).unwrap_or(ids.len())];
        match &self.ids {
            Ids::Run(_) => ids.iter().map(|id| (id - first) as u32).collect(),
            Ids::Listed(own) if ids.len() * SEARCH > own.len() && span < (SEARCH * own.len()) as u64 => {
                let mut row_at = vec![u32::MAX; span as usize + 1];
                (0..).zip(own.offsets_from(first as i64).iter()).for_each(|(row, &at)| row_at[at as usize] = row);
                ids.iter().map(|id| row_at[(id - first) as usize]).take_while(|&row| row != u32::MAX).collect()
            }
            Ids::Listed(_) => ids.iter().map_while(|&id| self.row_of(id)).map(|row| row as u32).collect(),
        }
    }

    /// `None` if all rows are live.
    pub fn live_rows(&self) -> Option<Selection> {
        self.live.as_ref().map(|live| mask::positions(live))
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let ids = match &self.ids {
            Ids::Run(run) => Ids::Run(run.start + rows.start as u64..run.start + rows.end as u64),
            Ids::Listed(ids) => Ids::Listed(ids.slice(rows.clone())),
        };
        Self { ids, live: self.live.as_ref().map(|live| live.slice(rows)) }
    }

    /// Takes the marks of the next `rows` rows off a queue that has that many.
    pub fn take(queue: &mut VecDeque<Self>, mut rows: usize) -> Self {
        let mut parts = Vec::new();
        while rows > 0 {
            let next = queue.pop_front().expect("every row has marks");
            let taken = rows.min(next.len());
            if taken < next.len() {
                queue.push_front(next.slice(taken..next.len()));
            }
            parts.extend((taken > 0).then(|| next.slice(0..taken)));
            rows -= taken;
        }
        let (first, last) = (parts[0].id(0), parts[parts.len() - 1].last_id());
        let mut joined = Self::run(first..last + 1);
        if last - first + 1 != parts.iter().map(|part| part.len() as u64).sum::<u64>() {
            let ids = Vec::from_iter(parts.iter().map(|part| Vector::from(part.ids(0..part.len()))));
            joined = Self::of(Vector::concat(&ids).ints());
        }
        if parts.iter().any(|part| part.live.is_some()) {
            let live = |part: &Self| part.live.as_ref().map_or_else(|| vec![1; part.len()], |live| live.to_vec());
            joined.live = Some(parts.iter().flat_map(live).collect());
        }
        joined
    }
}
