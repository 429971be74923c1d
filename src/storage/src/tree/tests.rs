use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basalt_types::task::{NoHelpers, SystemClock};
use basalt_types::{Budget, TaskContext, Tuning};
use proptest::collection::vec;
use proptest::prelude::*;

use super::{Diff, Entry, Tree};

fn context() -> TaskContext {
    let (clock, pool) = (Arc::new(SystemClock), Arc::new(NoHelpers));
    TaskContext { clock, pool, budget: Budget::unlimited(), tuning: Tuning::tiny(), progress: Arc::default() }
}

fn all(tree: &Tree) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    tree.read(0..tree.len(), &mut entries);
    entries
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn versions_keep_their_rows_and_differ_as_maps_do(rounds in vec(vec((0..400u64, 0..900usize), 0..200), 1..8)) {
        let context = context();
        let mut versions = vec![(Tree::default(), BTreeMap::<u64, Vec<u8>>::new())];
        for (round, edits) in rounds.into_iter().enumerate() {
            let (mut tree, mut model) = versions[round].clone();
            for (head, size) in edits {
                let tail = vec![round as u8; if size % 5 == 0 { size } else { size % 4 }];
                if (size % 3 == 0 || round > 4) && model.remove(&head).is_some() {
                    tree.remove(Entry::first_with(head), &context)?;
                } else if model.insert(head, tail.clone()).is_some() {
                    tree.replace(Entry { head, tail: &tail }, &context)?;
                } else {
                    tree.insert(Entry { head, tail: &tail }, &context)?;
                }
            }
            versions.push((tree, model));
        }
        for (tree, model) in &versions {
            assert_eq!(all(tree), Vec::from_iter(model.iter().map(|(&head, tail)| Entry { head, tail })));
            for (other_tree, other) in &versions {
                let pairs = (0..400).map(|head| (head, model.get(&head).map(|t| &t[..]), other.get(&head).map(|t| &t[..])));
                assert!(Diff::new(tree, other_tree).eq(pairs.filter(|(_, old, new)| old != new)));
            }
        }
        drop(versions);
        assert_eq!(context.budget.used(), 0);
    }

    #[test]
    fn versions_that_branch_by_a_few_replacements_differ_in_those(edits in vec((0..50usize, 0..40u64, 0..80usize), 0..120)) {
        let (context, mut first) = (context(), Tree::default());
        (0..40).try_for_each(|head| first.insert(Entry::first_with(head), &context))?;
        let mut versions = vec![(first, vec![Vec::new(); 40])];
        for (number, (age, head, size)) in edits.into_iter().enumerate() {
            let (mut tree, mut model) = versions[number - if age < 40 { 0 } else { age.min(number) }].clone();
            model[head as usize] = vec![number as u8; size];
            tree.replace(Entry { head, tail: &model[head as usize] }, &context)?;
            let (other_tree, other) = &versions[number - age.min(number)];
            let pairs = (0..).zip(other.iter().zip(&model)).map(|(head, (old, new))| (head, Some(&old[..]), Some(&new[..])));
            assert!(Diff::new(other_tree, &tree).eq(pairs.filter(|(_, old, new)| old != new)));
            assert!(all(&tree).iter().map(|entry| entry.tail).eq(model.iter().map(|tail| &tail[..])));
            versions.push((tree, model));
        }
    }

    #[test]
    fn keys_with_equal_heads_are_ranked_and_found(edits in vec((0..3u64, vec(0..4u8, 0..5)), 0..900)) {
        let (context, mut tree, mut model) = (context(), Tree::default(), BTreeSet::new());
        for (head, tail) in &edits {
            let entry = Entry { head: *head, tail };
            assert_eq!(tree.rank(entry), model.range(..entry).count() as u64);
            assert_eq!(tree.seek(entry), model.range(entry..).next().copied());
            if model.remove(&entry) {
                tree.remove(entry, &context)?;
            } else {
                model.insert(entry);
                tree.insert(entry, &context)?;
            }
        }
        let (probes, mut found) = (Vec::from_iter(edits.iter().map(|(head, tail)| Entry { head: *head, tail })), Vec::new());
        tree.seek_all(&probes, &mut found);
        assert_eq!(found, Vec::from_iter(probes.iter().map(|&probe| tree.seek(probe))));
        assert_eq!(all(&tree), Vec::from_iter(model));
    }
}
