//! The real buckets around each bucket of a grid, and the line between them.

use std::ops::Range;

use basalt_types::{Data, DataType, Ints, Result, Selection, Vector, error};

use super::Timelines;
use crate::kernels::mask;

/// For each bucket and, within it, each key. A row that does not exist is [`Timelines::no_row`].
pub struct Neighbours {
    /// Whether the key has a row for this very bucket.
    pub real: Vec<u8>,
    /// That row, or else the latest before it.
    pub before: Selection,
    /// The first row after that one. Empty unless it was asked for.
    pub after: Selection,
}

impl Timelines {
    /// The times are numbers of buckets, which no key has twice.
    pub fn neighbours(&self, first_bucket: i64, buckets: usize, keys: Range<usize>, wants_after: bool) -> Neighbours {
        let (width, len, no_row) = (keys.len(), buckets * keys.len(), self.no_row());
        let (mut real, mut before) = (vec![0; len], vec![0; len]);
        let mut after = vec![0; if wants_after { len } else { 0 }];
        for (column, places) in keys.map(|key| self.places(key)).enumerate() {
            let (times, rows) = (&self.times[places.clone()], &self.rows[places]);
            let passed = times.partition_point(|&time| time < first_bucket);
            let offsets = times[passed..].iter().map(|time| time.abs_diff(first_bucket));
            offsets.take_while(|&at| at < buckets as u64).for_each(|at| real[at as usize * width + column] = 1);
            trace(&real[column..], width, rows, passed.wrapping_sub(1), no_row, &mut before[column..]);
            if wants_after {
                trace(&real[column..], width, rows, passed, no_row, &mut after[column..]);
            }
        }
        Neighbours { real, before: Selection::new(before), after: Selection::new(after) }
    }
}

/// At every `step`th entry, moves on by one of `rows` if the entry is real, and writes the row that has been reached.
#[inline(never)]
fn trace(real: &[u8], step: usize, rows: &[u32], mut place: usize, no_row: u32, output: &mut [u32]) {
    let (output, mut at) = (&mut output[..real.len()], 0);
    while at < real.len() {
        place = place.wrapping_add(real[at].into());
        output[at] = rows.get(place).copied().unwrap_or(no_row);
        at += step;
    }
}

impl Neighbours {
    /// The row of each real bucket, and for the others what `otherwise` makes of the row before.
    pub fn real_or(&self, otherwise: impl Fn(u32) -> u32) -> Selection {
        let pick = |(&row, &real): (&u32, &u8)| if real != 0 { row } else { otherwise(row) };
        Selection::new(Vec::from_iter(self.before.iter().zip(&self.real).map(pick)))
    }
}

/// The values of real buckets, and between them the straight line through the values on either side, at the times
/// `at`. `values` and `times` have an entry for each row, and a NULL value for no row. Exact values are cut toward zero.
pub fn interpolate(
    (values, data_type): (&Vector, &DataType),
    times: &Vector,
    neighbours: &Neighbours,
    at: &Ints,
) -> Result<Vector> {
    let Neighbours { real, before, after } = neighbours;
    let (from, to) = (values.gather(before), values.gather(after));
    let has_end = to.validity().map(|valid| mask::or(valid, real));
    let validity = mask::joint_validity([&from, &to.clone().with_validity(has_end)]);
    let [start, end] = [before, after].map(|rows| times.ints().gather(rows).values());
    let at = at.values();
    // The time passed, and that from one neighbour to the other.
    let part = |row: usize| {
        let is_between = real[row] == 0 && validity.as_ref().is_none_or(|valid| valid[row] != 0);
        is_between.then(|| (at[row].abs_diff(start[row]), end[row].abs_diff(start[row]).max(1)))
    };
    let line = if let (Data::Floats(from), Data::Floats(to)) = (from.data(), to.data()) {
        let value = |row: usize| match part(row) {
            Some((passed, whole)) => from[row] + (to[row] - from[row]) * passed as f64 / whole as f64,
            None => from[row],
        };
        crate::cast::in_precision_of((0..real.len()).map(value).collect(), data_type)
    } else {
        let (from, to) = (from.wides(), to.wides());
        let value = |row: usize| {
            let Some((passed, whole)) = part(row) else { return Some(from[row]) };
            let (passed, whole, rise) = (i128::from(passed), i128::from(whole), to[row].checked_sub(from[row])?);
            let rest = rise.rem_euclid(whole).checked_mul(passed)?;
            let floor =
                from[row].checked_add(rise.div_euclid(whole).checked_mul(passed)?)?.checked_add(rest / whole)?;
            Some(floor + i128::from(floor < 0 && rest % whole != 0))
        };
        let overflow = || error!(Overflow, "overflow in FILL(LINEAR). Cast the aggregate's argument to DOUBLE");
        Vector::from_wides((0..real.len()).map(value).collect::<Option<_>>().ok_or_else(overflow)?)
    };
    Ok(line.with_validity(validity))
}
