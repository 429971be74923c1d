use basalt_compute::join::{JoinIndex, KeySet};
use basalt_types::task::{run_to_end, work};
use basalt_types::{Ints, Vector};
use proptest::prelude::*;

use crate::columns::{columns_alike, config, context, order};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_match_is_a_candidate_once_and_an_exact_index_has_no_others(
        sides in (1..80usize, 1..80usize).prop_flat_map(|(build, probe)| columns_alike(vec![build, probe])),
        nulls_match: bool,
        probe_rows in prop_oneof![Just(0), Just(1u64 << 20)],
    ) {
        let (build, probe, context) = (&sides[0].values, &sides[1].values, context());
        let nulls = [nulls_match];
        let index = JoinIndex::build(&context, vec![sides[0].vector()], &nulls, build.len(), probe_rows);
        let index = run_to_end(work(index)).unwrap();
        let (hits, ranks) = index.find(&[sides[1].vector()], probe.len());
        let (mut candidates, mut pairs) = (index.candidates(hits.as_ref(), &ranks, |_| 0), Vec::new());
        while let Some((left, right)) = candidates.next_pairs(&index, 7, &[]) {
            pairs.extend(left.iter().zip(right.iter()).map(|(&left, &right)| (left as usize, right as usize)));
        }

        let matches = |&(left, right): &(usize, usize)| {
            order(&probe[left], &build[right]).is_eq() && (nulls_match || !probe[left].is_null())
        };
        let all_pairs = (0..probe.len()).flat_map(|left| (0..build.len()).map(move |right| (left, right)));
        let expected = Vec::from_iter(all_pairs.filter(matches));
        if !index.keys().is_exact() {
            pairs.retain(matches);
        }
        prop_assert_eq!(pairs, &expected[..]);
        if !nulls_match {
            let passed = index.keys().may_contain(&sides[1].vector()).mask();
            prop_assert!(expected.iter().all(|&(left, _)| passed[left] == 1));
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn keys_that_come_nearly_in_order_are_filtered_exactly(
        build in proptest::collection::btree_set(300..2500i64, 1..400),
        steps in proptest::collection::vec(prop_oneof![200 => 0..6i64, 1 => -200..200i64, 1 => Just(70_000)], 1..1200),
    ) {
        let (keys, context) = (Vector::from(Ints::from_values(&Vec::from_iter(build.iter().copied()))), context());
        let keys = run_to_end(work(KeySet::build(&context, &keys, 1000))).unwrap();
        let probe = Vec::from_iter(steps.iter().scan(0, |key, &step| {
            *key += step % 70_000;
            Some(*key + step / 70_000 * 70_000)
        }));
        let min = *probe.iter().min().unwrap();
        let codes = Vec::from_iter(probe.iter().map(|key| (key - min) as u32));
        let passed = keys.may_contain(&Ints::from_codes(codes, min, 100_000).into()).mask();
        prop_assert_eq!(&passed[..], Vec::from_iter(probe.iter().map(|key| u8::from(build.contains(key)))));
    }
}
