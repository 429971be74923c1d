use std::collections::HashMap;

use basalt_compute::hash::{Interner, KeyTable, hash_rows};

use crate::arbitrary::{self, for_seeds, length, pick, related_columns};

#[test]
fn rows_that_are_not_distinct_hash_alike_in_any_layout() {
    for_seeds(1000, |rng| {
        let (types, len) = ([arbitrary::data_type(rng), arbitrary::data_type(rng)], length(rng));
        let [[a, other_a], [b, other_b]] = types.map(|data_type| related_columns(rng, &data_type, len));
        let (left, right) = (hash_rows(&[a.1, b.1], len), hash_rows(&[other_a.1, other_b.1], len));
        for row in 0..len {
            let pairs = [(&a.0[row], &other_a.0[row]), (&b.0[row], &other_b.0[row])];
            let same =
                pairs.iter().all(|(left, right)| left.compare(right).map_or(left == right, |order| order.is_eq()));
            assert_eq!(left[row] == right[row], same, "{pairs:?}");
        }
    });
}

#[test]
fn the_interner_numbers_strings_as_they_first_come() {
    for_seeds(30, |rng| {
        let (mut interner, mut twin) = (Interner::default(), HashMap::new());
        for _ in 0..500 {
            let (text, next) = (arbitrary::text(rng, &["a", "b", "\0"]), twin.len() as u32);
            assert_eq!(interner.find(text.as_bytes()), twin.get(&text).copied());
            let id = interner.intern(text.as_bytes());
            assert_eq!(interner.get(id), text.as_bytes());
            assert_eq!(id, *twin.entry(text).or_insert(next));
        }
    });
}

#[test]
fn repeats_are_interned_as_they_would_be_one_by_one() {
    for_seeds(30, |rng| {
        // Strings that differ only in their length or their last bytes, on both sides of the longest that is a key.
        let string = |_| [vec![0; rng.usize(..27)], vec![rng.u8(..40); rng.usize(..2)]].concat();
        let pool = Vec::from_iter((0..2000).map(string));
        let pool = &pool[..pick(rng, &[3, 100, 2000])];
        let texts = basalt_types::Texts::from_iter((0..3000).map(|_| &pool[rng.usize(..pool.len())]));
        let backwards = basalt_types::Selection::new(Vec::from_iter((0..3000).rev()));
        let texts = if rng.bool() { texts.slice(7..3000) } else { texts.gather(&backwards) };
        let validity = Vec::from_iter((0..texts.len()).map(|_| u8::from(rng.u8(..9) > 0)));
        let (mut twin, mut ids) = (Interner::default(), Vec::new());
        Interner::default().intern_repeats(&texts, Some(&validity), &mut ids);
        let expected = texts.iter().zip(validity).map(|(text, valid)| if valid == 0 { 0 } else { twin.intern(text) });
        assert_eq!(ids, Vec::from_iter(expected));
    });
}

#[test]
fn the_key_table_numbers_keys_as_they_first_come() {
    for_seeds(50, |rng| {
        let (mut table, mut twin) = (KeyTable::default(), HashMap::new());
        let shift = pick(rng, &[0, 20, 56]);
        for _ in 0..8 {
            let keys = Vec::from_iter((0..length(rng)).map(|_| (rng.i64(-60..60) << shift, rng.u32(..3))));
            let (words, mut ids): (Vec<_>, Vec<_>) = keys.iter().copied().unzip();
            let new_rows = table.assign(&words, &mut ids);
            for (row, key) in keys.into_iter().enumerate() {
                let next = twin.len() as u32;
                assert_eq!(ids[row], *twin.entry(key).or_insert(next));
                assert_eq!(new_rows.contains(&(row as u32)), ids[row] == next);
            }
            assert!(
                (-60..60).all(|word| table.contains((word << shift) as u64) == twin.contains_key(&(word << shift, 0)))
            );
        }
    });
}
