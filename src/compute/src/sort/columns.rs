//! Orders whole columns of any type, for operators that work on row numbers.

use std::ops::Range;

use basalt_types::task::pause;
use basalt_types::vector::Concat;
use basalt_types::{Budget, Buffer, Data, DataType, Reservation, Result, Selection, TaskContext, Vector, ranges};

use super::{SortWord, sort};
use crate::expr::Comparison;
use crate::kernels::bytes::word_at;
use crate::kernels::order::{float_key, key_words, word_count};
use crate::kernels::{compare::compare, mask};

#[derive(Clone, Debug)]
pub struct SortColumn {
    pub values: Vector,
    pub data_type: DataType,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortColumn {
    pub fn ascending(values: &Vector, data_type: &DataType) -> Self {
        Self { values: values.clone(), data_type: data_type.clone(), descending: false, nulls_first: false }
    }
}

/// Consecutive ranges that cover `rows`, each as long as can be worked on between two pauses.
pub fn steps(context: &TaskContext, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    ranges(rows, context.tuning.morsel_rows)
}

/// Joins at least one vector, with pauses.
pub async fn concat(parts: &[Vector], budget: &Budget, purpose: &'static str) -> Result<(Vector, Reservation)> {
    const ROWS_PER_STEP: usize = 1 << 16;
    let memory = budget.reserve_buffer(purpose, Concat::bytes_needed(parts))?;
    let (mut concat, mut since_pause) = (Concat::new(parts), 0);
    for part in parts {
        concat.append(part);
        since_pause += part.len();
        if since_pause >= ROWS_PER_STEP {
            since_pause = 0;
            pause().await;
        }
    }
    Ok((concat.finish(), memory))
}

/// The stable order of all rows, in pieces. There must be a column.
pub async fn order_of(context: &TaskContext, columns: &[SortColumn]) -> Result<Vec<Selection>> {
    let (rows, mut memory, mut words) = (columns[0].values.len(), context.budget.reservation("sorting"), Vec::new());
    if rows == 0 {
        return Ok(Vec::new());
    }
    for &SortColumn { ref values, ref data_type, descending, nulls_first } in columns {
        let Some(count) = word_count(data_type) else {
            words.push(SortWord { values: values.clone(), descending, nulls_first });
            continue;
        };
        memory.grow(8 * count as u64 * rows as u64)?;
        let mut parts = vec![Vec::new(); count];
        for step in steps(context, 0..rows) {
            parts.iter_mut().zip(key_words(&values.slice(step), data_type)).for_each(|(parts, word)| parts.push(word));
            pause().await;
        }
        for parts in parts {
            let word = concat(&parts, &context.budget, "sorting").await?.0;
            words.push(SortWord { values: word.with_validity(values.validity().cloned()), descending, nulls_first });
        }
    }
    sort(context, words, rows, rows).await
}

/// For each row of a piece of some order, whether a column's value differs from that in the row before it.
/// `previous` is the last row of the piece before; without one, the first row does not count as a change.
pub fn changes(columns: &[Vector], piece: &Selection, previous: Option<u32>) -> Buffer<u8> {
    let rows = Selection::new([&[previous.unwrap_or(piece[0])], &piece[..]].concat());
    columns.iter().fold(Buffer::zeros(piece.len()), |changed, column| {
        let values = column.gather(&rows);
        let (before, after) = (values.slice(0..piece.len()), values.slice(1..rows.len()));
        mask::or(&changed, &compare(&after, Comparison::Distinct, &before).mask())
    })
}

/// Whether different values of the type always have different [`leading_keys`].
pub fn fits_one_word(data_type: &DataType) -> bool {
    data_type.is_float() || (data_type.integer_range().is_some() && !data_type.may_be_wide())
}

/// A number for each row that never falls as rows get later in the order. Wide numbers, intervals and text may tie
/// where their values differ, and a NULL ties with the extreme BIGINT.
#[inline(never)]
pub fn leading_keys(values: &Vector, descending: bool, nulls_first: bool) -> Vec<i64> {
    let narrow = |value: i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let mut keys = Vec::new();
    match values.data() {
        Data::Ints(ints) => ints.append_to(&mut keys, 0),
        Data::Floats(values) => keys.extend(values.iter().map(|&value| float_key(value))),
        Data::Wides(values) => keys.extend(values.iter().map(|&value| narrow(value))),
        Data::Intervals(values) => keys.extend(values.iter().map(|value| narrow(value.total_micros()))),
        Data::Texts(texts) => keys.extend(texts.spans().map(|span| {
            let own_bytes = !u64::MAX.unbounded_shr(8 * span.len().min(8) as u32);
            (word_at(texts.strings().padded_bytes(), span.start).swap_bytes() & own_bytes) as i64 ^ i64::MIN
        })),
    }
    if descending {
        keys.iter_mut().for_each(|key| *key = !*key);
    }
    if let Some(validity) = values.validity() {
        let null = if nulls_first { i64::MIN } else { i64::MAX };
        keys.iter_mut().zip(validity.iter()).for_each(|(key, &valid)| *key = if valid != 0 { *key } else { null });
    }
    keys
}
