//! Sorting and collecting for lists that are short or seldom made: of columns, conditions, names, morsels.
//!
//! Each use of the standard library's sorts, and each `collect` into a B-tree, adds a sort of its own to the download,
//! of one to five kilobytes. These share one. Rows are sorted by the standard library or by `basalt_compute::sort`.

use std::cmp::Ordering;

/// Stable sorts that compare through a pointer.
pub trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn arrange_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.arrange_by(|one, other| key(one).cmp(&key(other)));
    }

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let order = order_of(self.len(), &|one, other| compare(&self[one], &self[other]));
        permute(order, &mut |one, other| self.swap(one, other));
    }
}

/// The position of the least item, then that of the next, and so on. Empty if they are in order already.
#[inline(never)]
fn order_of(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..len).all(|next| compare(next - 1, next).is_le()) {
        return Vec::new();
    }
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|&one, &other| compare(one, other));
    order
}

/// Brings the item at `order[place]` to each place, one cycle at a time.
#[inline(never)]
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for first in 0..order.len() {
        let mut place = first;
        loop {
            let source = std::mem::replace(&mut order[place], place);
            if source == first {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

/// Collects a `BTreeMap` or `BTreeSet` by inserting each item.
pub fn inserted<Tree: Default + Extend<T>, T>(items: impl IntoIterator<Item = T>) -> Tree {
    let mut tree = Tree::default();
    tree.extend(items);
    tree
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arranging_is_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..60).flat_map(|len| [len; 20]) {
            let mut items = Vec::from_iter((0..len).map(|place| (random.u8(..8), place)));
            let mut wanted = items.clone();
            wanted.sort_by_key(|(key, _)| *key);
            items.arrange_by_key(|(key, _)| *key);
            assert_eq!(items, wanted);
        }
    }
}
