use basalt_compute::kernels::order::key_words;
use basalt_compute::sort::{SortWord, sort};
use basalt_types::task::{run_to_end, work};
use proptest::prelude::*;

use crate::columns::{config, context, order, table};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_order_is_that_of_a_stable_comparison_sort(keys in table(3), flags: [[bool; 2]; 3], wanted in 0..200usize) {
        let rows = keys[0].values.len();
        let words = keys.iter().zip(flags).flat_map(|(key, [descending, nulls_first])| {
            let vector = key.vector();
            key_words(&vector, &key.data_type).into_iter().map(move |word| SortWord {
                values: word.with_validity(vector.validity().cloned()),
                descending,
                nulls_first,
            })
        });
        let sorted = run_to_end(work(sort(&context(), words.collect(), rows, wanted))).unwrap();
        let sorted = Vec::from_iter(sorted.iter().flat_map(|piece| piece.iter().map(|&row| row as usize)));

        let mut expected = Vec::from_iter(0..rows);
        for (key, [descending, nulls_first]) in keys.iter().zip(flags).rev() {
            expected.sort_by(|&left, &right| {
                let (left, right) = (&key.values[left], &key.values[right]);
                let reversed = if left.is_null() || right.is_null() { nulls_first } else { descending };
                if reversed { order(right, left) } else { order(left, right) }
            });
        }
        prop_assert!(sorted.len() >= wanted.min(rows));
        prop_assert_eq!(&sorted[..], &expected[..sorted.len()]);
    }
}
