//! A stable radix sort that gives the order of the rows.
//!
//! The keys are cut into digits (see `digits`). Each row is one 64-bit item, with a digit above its row number, so
//! sorting the items sorts by that digit and keeps ties in order; rows that tie get their next digit and are sorted
//! again. Long ranges are first split by the top bits of the digit, on all threads, into pieces that fit the cache.

mod columns;
mod digits;

use std::sync::Arc;

use basalt_types::task::{pause, work};
use basalt_types::{
    Buffer, Data, Ints, Result, Selection, TaskContext, Texts, Vector, ranges, vector::Code, with_codes,
};

pub use columns::{SortColumn, changes, concat, fits_one_word, leading_keys, order_of, steps};
use digits::{Digits, Level};

const RADIX_BITS: u32 = 8;

/// One of the [`key_words`](crate::kernels::order::key_words) of a sort key, with the key's validity.
#[derive(Clone, Debug)]
pub struct SortWord {
    pub values: Vector,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Items that are neighbours in the final order.
struct Stretch {
    pieces: Vec<Buffer<u64>>,
    /// The first digit in which they may differ; `None` if they are in order.
    level: Option<Level>,
    /// Whether the items hold that digit already.
    filled: bool,
}

impl Stretch {
    fn len(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }
}

/// The order of a few rows, found on this thread.
pub async fn sort_few(words: &[SortWord], rows: usize) -> Selection {
    let digits = Digits::new(words, rows);
    let stretch = Stretch { pieces: vec![(0..rows as u64).collect()], level: digits.first(), filled: false };
    sort_stretch(&digits, stretch).await
}

/// The order of at least the first `wanted` rows, in pieces.
pub async fn sort(
    context: &TaskContext,
    mut words: Vec<SortWord>,
    rows: usize,
    wanted: usize,
) -> Result<Vec<Selection>> {
    // The sort is stable, so a last key that the rows are in order of already decides nothing.
    while let Some(last) = words.last()
        && is_in_order(context, last).await
    {
        words.pop();
    }
    for word in &mut words {
        if let Data::Texts(texts) = word.values.data()
            && texts.strings().is_dictionary()
            && texts.strings().len() <= rows / 2
        {
            word.values = Vector::from(ranks(context, texts).await?).with_validity(word.values.validity().cloned());
        }
    }
    sort_words(context, &words, rows, wanted).await
}

async fn is_in_order(context: &TaskContext, word: &SortWord) -> bool {
    let (Data::Ints(ints), None) = (word.values.data(), word.values.validity()) else { return false };
    for range in ranges(0..ints.len(), context.tuning.partition_rows) {
        let range = range.start.saturating_sub(1)..range.end;
        if !with_codes!(ints.codes(), |codes| never_turns(&codes[range], word.descending)) {
            return false;
        }
        pause().await;
    }
    true
}

/// Whether no value is below the one before it.
pub fn ascends(ints: &Ints) -> bool {
    /// Values in no order are found out by their first few.
    const FIRST_FEW: usize = 64;
    let rises = |len: usize| with_codes!(ints.codes(), |codes| never_turns(&codes[..len], false));
    ints.is_empty() || (rises(ints.len().min(FIRST_FEW)) && rises(ints.len()))
}

#[inline(never)]
fn never_turns<C: Code>(codes: &[C], descending: bool) -> bool {
    let (earlier, later) = (&codes[..codes.len() - 1], &codes[1..]);
    let (lower, higher) = if descending { (later, earlier) } else { (earlier, later) };
    lower.iter().zip(higher).fold(true, |holds, (low, high)| holds & (low <= high))
}

/// Each row's place in the order of its dictionary.
async fn ranks(context: &TaskContext, texts: &Texts) -> Result<Ints> {
    let entries = texts.strings().len();
    let word = SortWord { values: Texts::plain(texts.strings().clone()).into(), descending: false, nulls_first: false };
    let mut by_code = vec![0; entries];
    let order = sort_words(context, &[word], entries, entries).await?;
    order.iter().flat_map(|piece| piece.iter()).zip(0..).for_each(|(&code, rank)| by_code[code as usize] = rank);
    let (codes, mut ranks) = (texts.codes(), Vec::<u32>::with_capacity(texts.len()));
    for range in ranges(0..texts.len(), context.tuning.partition_rows) {
        ranks.extend(Selection::new(codes.slice(range).offsets_from(0)).gather(&by_code));
        pause().await;
    }
    Ok(Ints::from_codes(ranks, 0, entries as i64 - 1))
}

async fn sort_words(context: &TaskContext, words: &[SortWord], rows: usize, wanted: usize) -> Result<Vec<Selection>> {
    let mut memory = context.budget.reservation("sorting");
    memory.grow(20 * rows as u64)?;
    let piece_rows = context.tuning.partition_rows / 2;
    let digits = Arc::new(Digits::new(words, rows));
    let mut pieces = Vec::new();
    for range in ranges(0..rows, piece_rows) {
        pieces.push((range.start as u64..range.end as u64).collect());
        pause().await;
    }
    let mut pending = vec![Stretch { pieces, level: digits.first(), filled: false }];
    let (mut short, mut placed) = (Vec::new(), 0);
    while let Some(stretch) = pending.pop().filter(|_| placed < wanted) {
        match stretch.level {
            Some(level) if stretch.len() > piece_rows => {
                pending.extend(split(context, &digits, stretch, level).await?.into_iter().rev());
            }
            None if stretch.len() > piece_rows => {
                let alone = |piece| Stretch { pieces: vec![piece], level: None, filled: false };
                pending.extend(stretch.pieces.into_iter().rev().map(alone));
            }
            _ => {
                placed += stretch.len();
                short.push(stretch);
            }
        }
    }
    let lanes = short.into_iter().map(|stretch| {
        let digits = digits.clone();
        work(async move { Ok(sort_stretch(&digits, stretch).await) })
    });
    context.parallel_if(rows > context.tuning.batch_rows, lanes).await
}

/// Splits a stretch by the top bits in which its digits differ.
async fn split(context: &TaskContext, digits: &Arc<Digits>, stretch: Stretch, level: Level) -> Result<Vec<Stretch>> {
    let lanes = regroup(stretch.pieces, context.tuning.partition_rows / 2).into_iter().map(|pieces| {
        let digits = digits.clone();
        work(async move {
            let mut items = joined(&pieces);
            if !stretch.filled {
                digits.fill(level, &mut items);
            }
            let bounds = items.iter().fold((u64::MAX, 0), |(low, high), &item| (low.min(item), high.max(item)));
            Ok((items, bounds))
        })
    });
    let (chunks, bounds): (Vec<_>, Vec<_>) = context.parallel(lanes).await?.into_iter().unzip();
    let low = digits.of(bounds.iter().fold(u64::MAX, |low, bounds| low.min(bounds.0)));
    let high = digits.of(bounds.iter().fold(0, |high, bounds| high.max(bounds.1)));
    if low == high {
        let pieces = chunks.into_iter().map(Buffer::from).collect();
        return Ok(vec![Stretch { pieces, level: digits.after(level, low), filled: false }]);
    }
    let shift = ((high - low).ilog2() + 1).saturating_sub(RADIX_BITS);
    let lanes = chunks.into_iter().map(|items| {
        let digits = digits.clone();
        work(async move { Ok(partition(&items, |item| ((digits.of(item) - low) >> shift) as u8)) })
    });
    let chunks = context.parallel(lanes).await?;
    let buckets = (0..1 << RADIX_BITS).map(|bucket| Stretch {
        pieces: chunks.iter().map(|buckets| buckets[bucket].clone()).filter(|piece| !piece.is_empty()).collect(),
        level: if shift == 0 { digits.after(level, low + bucket as u64) } else { Some(level) },
        filled: shift > 0,
    });
    Ok(buckets.filter(|bucket| !bucket.pieces.is_empty()).collect())
}

/// Consecutive pieces, as many together as make up to `rows` rows.
fn regroup(pieces: Vec<Buffer<u64>>, rows: usize) -> Vec<Vec<Buffer<u64>>> {
    let (mut groups, mut room) = (Vec::<Vec<_>>::new(), 0);
    for piece in pieces {
        if piece.len() > room {
            groups.push(Vec::new());
            room = rows;
        }
        room = room.saturating_sub(piece.len());
        groups.last_mut().expect("a group was begun").push(piece);
    }
    groups
}

fn joined(pieces: &[Buffer<u64>]) -> Vec<u64> {
    Vec::from_iter(pieces.iter().map(|piece| &piece[..])).concat()
}

/// The items of each bucket, in their order.
#[inline(never)]
pub fn partition<T: Copy + Default>(items: &[T], bucket_of: impl Fn(T) -> u8) -> Vec<Buffer<T>> {
    let mut ends = [0; 256];
    items.iter().for_each(|&item| ends[usize::from(bucket_of(item))] += 1);
    let mut start = 0;
    ends.iter_mut().for_each(|count| start += std::mem::replace(count, start));
    let starts = ends;
    let mut placed = vec![T::default(); items.len()];
    for &item in items {
        let end = &mut ends[usize::from(bucket_of(item))];
        placed[*end] = item;
        *end += 1;
    }
    let placed = Buffer::from(placed);
    starts.into_iter().zip(ends).map(|(start, end)| placed.slice(start..end)).collect()
}

async fn sort_stretch(digits: &Digits, stretch: Stretch) -> Selection {
    const ITEMS_PER_STEP: usize = 1 << 15;
    let mut items = joined(&stretch.pieces);
    let mut pending = Vec::from_iter(stretch.level.map(|level| (0..items.len(), level, stretch.filled)));
    let mut since_pause = 0;
    while let Some((range, level, filled)) = pending.pop() {
        let (mut start, tied) = (range.start, &mut items[range]);
        if !filled {
            digits.fill(level, tied);
        }
        tied.sort_unstable();
        for run in tied.chunk_by(|&left, &right| digits.of(left) == digits.of(right)) {
            if run.len() > 1 {
                pending
                    .extend(digits.after(level, digits.of(run[0])).map(|next| (start..start + run.len(), next, false)));
            }
            start += run.len();
        }
        since_pause += tied.len();
        if since_pause >= ITEMS_PER_STEP {
            since_pause = 0;
            pause().await;
        }
    }
    Selection::new(Vec::from_iter(items.iter().map(|&item| digits.row(item) as u32)))
}
