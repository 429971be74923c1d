//! Functions of a row's position: ranks, and the values of other rows.

use std::ops::Range;

use basalt_types::{Buffer, Ints, Result, Selection, TaskContext, Vector, bail};

use super::WindowColumn;
use super::WindowFunction::{self, *};
use super::frame::{Frames, Spans, combined};
use super::layout::{Kept, Layout};
use crate::aggregate::{NO_ROW, values_at};
use crate::kernels::mask;

pub async fn positional(
    context: &TaskContext,
    function: WindowFunction,
    arguments: Vec<Vector>,
    ignores_nulls: bool,
    frames: Frames,
) -> Result<WindowColumn> {
    let gates = Vec::from_iter(arguments.first().filter(|_| ignores_nulls));
    let kept = Kept::new(context, gates, frames.layout.rows).await?;
    Ok(Box::new(move |rows| {
        let layout = &frames.layout;
        let count = arguments.get(usize::from(function != Ntile)).map(|counts| counts.slice(rows.clone()));
        let picked = match function {
            Ntile => return tiles(layout, rows, &count.expect("ntile has an argument")),
            Lag | Lead => return Ok(neighbours(layout, rows, &kept, &arguments, count, function == Lead)),
            FirstValue => nth_rows(&frames.of(rows, &kept)?, &kept, |_, _| 1),
            LastValue => nth_rows(&frames.of(rows, &kept)?, &kept, |_, size| size.into()),
            NthValue => {
                let count = count.expect("nth_value has two arguments");
                let numbers = count.ints().values();
                nth_rows(&frames.of(rows, &kept)?, &kept, |row, _| if count.is_valid(row) { numbers[row] } else { 0 })
            }
            _ => return Ok(ranks(layout, rows, function)),
        };
        Ok(values_at(&arguments[0], &picked))
    }))
}

/// The row in each frame that has the number which `number` gives, from the frame's index and size.
#[inline(never)]
pub(super) fn nth_rows(parts: &[Spans], kept: &Kept, number: impl Fn(usize, u32) -> i64) -> Vec<u32> {
    let pick = |(row, size): (usize, u32)| {
        let mut skipped = number(row, size).wrapping_sub(1) as u64;
        for span in parts.iter().map(|spans| spans.get(row)) {
            if skipped < span.len() as u64 {
                return kept.row(span.start as u32 + skipped as u32);
            }
            skipped -= span.len() as u64;
        }
        NO_ROW
    };
    Spans::sizes(parts).into_iter().enumerate().map(pick).collect()
}

fn ranks(layout: &Layout, rows: Range<usize>, function: WindowFunction) -> Vector {
    let (partitions, own) = (&layout.partitions, layout.partitions.numbers(rows.clone()));
    let (places, firsts) = match function {
        RowNumber => ((rows.start as u32..rows.end as u32).collect(), partitions.starts(&own)),
        DenseRank => (layout.peers.numbers(rows).to_vec(), layout.peers_by_partition.starts(&own)),
        CumeDist => (layout.peers.ends(&layout.peers.numbers(rows)), partitions.starts(&own)),
        _ => (layout.peers.starts(&layout.peers.numbers(rows)), partitions.starts(&own)),
    };
    let before = combined(&places, &firsts, |place, first| place - first);
    if !matches!(function, PercentRank | CumeDist) {
        return Ints::from_codes(before, 1, layout.rows as i64).into();
    }
    let others = u32::from(function == PercentRank);
    let sizes = combined(&partitions.ends(&own), &firsts, |end, first| (end - first - others).max(1));
    combined(&before, &sizes, |before, size| f64::from(before) / f64::from(size)).into()
}

/// The larger parts come first.
fn tiles(layout: &Layout, rows: Range<usize>, parts: &Vector) -> Result<Vector> {
    let own = layout.partitions.numbers(rows.clone());
    let (firsts, ends, counts) = (layout.partitions.starts(&own), layout.partitions.ends(&own), parts.ints().values());
    let mut tiles = vec![0; rows.len()];
    for (index, row) in rows.enumerate().filter(|(index, _)| parts.is_valid(*index)) {
        if counts[index] < 1 {
            bail!(InvalidArgument, "The argument of ntile must be at least 1, but is {}", counts[index]);
        }
        let (place, total) = (row as u32 - firsts[index], ends[index] - firsts[index]);
        let count = counts[index].min(total.into()) as u32;
        let (size, larger) = (total / count, total % count);
        tiles[index] = if place < larger * (size + 1) { place / (size + 1) } else { (place - larger) / size };
    }
    Ok(Vector::from(Ints::from_codes(tiles, 1, layout.rows as i64)).with_validity(parts.validity().cloned()))
}

#[inline(never)]
fn neighbours(
    layout: &Layout,
    rows: Range<usize>,
    kept: &Kept,
    arguments: &[Vector],
    offsets: Option<Vector>,
    ahead: bool,
) -> Vector {
    let (own, len) = (layout.partitions.numbers(rows.clone()), rows.len());
    let (firsts, ends) = (kept.places(layout.partitions.starts(&own)), kept.places(layout.partitions.ends(&own)));
    let places = kept.places((rows.start as u32..=rows.end as u32).collect());
    let offsets = offsets.unwrap_or_else(|| Ints::repeat(1, len).into());
    let distances = offsets.ints().values();
    let pick = |index: usize| {
        let distance = distances[index].clamp(-i64::from(u32::MAX), u32::MAX.into());
        let place = match if ahead { distance } else { -distance } {
            0 => return (rows.start + index) as u32,
            step @ ..0 => i64::from(places[index]) + step,
            step => i64::from(places[index + 1]) + step - 1,
        };
        if (firsts[index].into()..ends[index].into()).contains(&place) { kept.row(place as u32) } else { NO_ROW }
    };
    let picked = Vec::from_iter((0..len).map(pick));
    let mut values = values_at(&arguments[0], &picked);
    if let Some(defaults) = arguments.get(2) {
        let sides = picked.iter().zip(0..).map(|(&row, index)| if row == NO_ROW { len as u32 + index } else { index });
        values = Vector::concat(&[values, defaults.slice(rows)]).gather(&Selection::new(Buffer::from_iter(sides)));
    }
    let validity = mask::joint_validity([&values, &offsets]);
    values.with_validity(validity)
}
