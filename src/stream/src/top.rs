//! LIMIT and OFFSET, of all rows or of each group. The rows from `m` to `n` are the first `n` less the first `m`.

use std::ops::Range;

use basalt_types::task::{Work, work};
use basalt_types::{Reservation, Result};

use crate::bag::Bag;
use crate::best::{Best, Holdings, Sorted, exhausted};
use crate::compile::{Layout, Setup};
use crate::encoded::{Decoder, Encoder, split};
use crate::groups::Groups;
use crate::{Delta, Downstream, Operator};

/// A group's first rows, and those that may take their places.
#[derive(Default)]
struct Prefix {
    first: Sorted,
    rest: Best,
}

/// Hears of each entry that joins or leaves the first rows.
type Note<'a> = &'a mut dyn FnMut(&[u8], i64);

impl Prefix {
    /// New rows wait among the rest until [`Prefix::settle`].
    fn add(&mut self, entry: &[u8], mut weight: i64, len: i64, holdings: &mut Holdings, note: Note) {
        if weight < 0
            && let Some(&copies) = self.first.entries.get(entry)
        {
            let taken = weight.max(-copies);
            self.first.add(entry, taken, holdings);
            note(entry, taken);
            weight -= taken;
        }
        if weight != 0 {
            self.rest.add(entry, weight, len as u64, holdings);
        }
    }

    /// Moves up to `moves` entries, and says whether the first `len` rows are then in place.
    fn settle(&mut self, len: i64, moves: usize, holdings: &mut Holdings, note: Note) -> Result<bool> {
        for _ in 0..moves {
            let room = len - self.first.copies;
            let (entry, weight): (Box<[u8]>, _) = match (self.first.last(), self.rest.kept.first()) {
                (Some((last, copies)), _) if room < 0 => (last.into(), room.max(-copies)),
                (_, Some((next, copies))) if room > 0 => (next.into(), room.min(copies)),
                (Some((last, _)), Some((next, copies))) if next < last => (next.into(), copies),
                (last, _) => {
                    let is_unknown = |cutoff| room > 0 || last.is_some_and(|(last, _)| last > cutoff);
                    return if self.rest.cutoff().is_some_and(is_unknown) { Err(exhausted()) } else { Ok(true) };
                }
            };
            self.first.add(&entry, weight, holdings);
            self.rest.add(&entry, -weight, len as u64, holdings);
            note(&entry, weight);
        }
        Ok(false)
    }
}

pub(crate) struct Top {
    input: Layout,
    /// The columns that are grouped by.
    keys: Range<usize>,
    groups: Groups,
    /// The lengths of each group's prefixes, and the signs with which they count.
    lengths: Vec<(i64, i64)>,
    /// Those of each group, side by side.
    prefixes: Vec<Prefix>,
    touched: Vec<u32>,
    is_touched: Vec<bool>,
    changes: Bag,
    holdings: Holdings,
    decoder: Decoder,
    setup: Setup,
    memory: Reservation,
}

impl Top {
    /// Groups by the first `keys` columns of the input's order. `output` is the input, with or without that order.
    pub fn new(input: Layout, keys: usize, kept: Range<u64>, output: &Layout, setup: &Setup) -> Self {
        let lengths = [(kept.end, 1), (kept.start, -1)].into_iter().filter(|(len, _)| *len > 0);
        let budget = &setup.context.budget;
        Self {
            keys: input.columns.len()..input.columns.len() + keys,
            groups: Groups::new(input.order[..keys].iter().map(|column| column.data_type.clone())),
            input,
            lengths: lengths.map(|(len, sign)| (len.min(i64::MAX as u64) as i64, sign)).collect(),
            prefixes: Vec::new(),
            touched: Vec::new(),
            is_touched: Vec::new(),
            changes: Bag::new(budget),
            holdings: setup.holdings(),
            decoder: Decoder::new(output.types(), budget),
            setup: setup.clone(),
            memory: budget.reservation("keeping the top rows of a maintained result"),
        }
    }

    fn take(&mut self, Delta { rows, weights }: Delta) -> Result<()> {
        let (numbers, distinct) = self.groups.find(&rows, self.keys.clone());
        self.prefixes.resize_with(self.groups.limit() * self.lengths.len(), Prefix::default);
        self.is_touched.resize(self.groups.limit(), false);
        let is_first_touch = |&number: &u32| !std::mem::replace(&mut self.is_touched[number as usize], true);
        self.touched.extend(distinct.into_iter().filter(is_first_touch));
        let mut encoder =
            Encoder::new(&rows, 0..self.decoder.width()).sorted_by(&rows, self.keys.start, &self.input.order);
        for (row, (&number, &weight)) in numbers.iter().zip(weights.iter()).enumerate() {
            self.groups.add_rows(number, weight);
            let (entry, prefixes) = (encoder.entry(row), &mut self.prefixes[number as usize * self.lengths.len()..]);
            for (prefix, &(len, sign)) in prefixes.iter_mut().zip(&self.lengths) {
                let note = &mut |entry: &[u8], weight| self.changes.add(split(entry).1, sign * weight);
                prefix.add(entry, weight, len, &mut self.holdings, note);
            }
        }
        self.reserve()
    }

    fn reserve(&mut self) -> Result<()> {
        // A map's first node has room for several entries.
        const BYTES_PER_PREFIX: u64 = 512;
        self.changes.reserve()?;
        self.memory.resize(self.groups.bytes() + self.holdings.bytes() + BYTES_PER_PREFIX * self.prefixes.len() as u64)
    }

    async fn settle(&mut self, mut output: Downstream<'_>) -> Result<()> {
        let (touched, size) = (std::mem::take(&mut self.touched), self.setup.context.tuning.batch_rows);
        for (done, &number) in touched.iter().enumerate() {
            self.is_touched[number as usize] = false;
            for (place, (len, sign)) in (number as usize * self.lengths.len()..).zip(self.lengths.clone()) {
                loop {
                    let mut note = |entry: &[u8], weight| self.changes.add(split(entry).1, sign * weight);
                    let is_settled = self.prefixes[place].settle(len, size, &mut self.holdings, &mut note)?;
                    if !is_settled || done % 256 == 255 {
                        self.reserve()?;
                        basalt_types::task::pause().await;
                    }
                    if is_settled {
                        break;
                    }
                }
            }
        }
        self.groups.forget_empty(&touched);
        let changes = std::mem::replace(&mut self.changes, Bag::new(&self.setup.context.budget));
        changes.send(&self.decoder, size, &mut output).await
    }
}

impl Operator for Top {
    fn push<'a>(&'a mut self, _: usize, delta: Delta, _: Downstream<'a>) -> Work<'a, ()> {
        work(async move { self.take(delta) })
    }

    fn flush<'a>(&'a mut self, output: Downstream<'a>) -> Work<'a, ()> {
        work(self.settle(output))
    }
}
