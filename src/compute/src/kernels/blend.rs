//! Picks each row from one of two vectors, without a branch.

use basalt_types::{Data, Ints, Vector, vector::Code, with_narrowest_code};

use super::compare::recode;

/// `first` where the mask is set, and `second` elsewhere. `None` unless both hold floats or narrow integers.
pub fn blend(mask: &[u8], first: &Vector, second: &Vector) -> Option<Vector> {
    let values: Vector = match (first.data(), second.data()) {
        (Data::Floats(first), Data::Floats(second)) => {
            let bits = pick::<i64>(mask, bytemuck::cast_slice(first), bytemuck::cast_slice(second));
            Vec::from_iter(bits.into_iter().map(|bits| f64::from_bits(bits as u64))).into()
        }
        (Data::Ints(first), Data::Ints(second)) => {
            let (min, max) = (first.min().min(second.min()), first.max().max(second.max()));
            with_narrowest_code!(min, max, |C| {
                Ints::from_codes(pick(mask, &recode::<C>(first, min), &recode::<C>(second, min)), min, max).into()
            })
        }
        _ => return None,
    };
    if first.validity().is_none() && second.validity().is_none() {
        return Some(values);
    }
    let validity = |vector: &Vector| vector.validity().cloned().unwrap_or_else(|| vec![1; mask.len()].into());
    Some(values.with_validity(Some(pick(mask, &validity(first), &validity(second)).into())))
}

#[inline(never)]
fn pick<C: Code>(mask: &[u8], first: &[C], second: &[C]) -> Vec<C> {
    let pairs = first.iter().zip(second);
    mask.iter()
        .zip(pairs)
        .map(|(&set, (&first, &second))| std::hint::select_unpredictable(set != 0, first, second))
        .collect()
}
