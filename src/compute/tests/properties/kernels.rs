use basalt_compute::expr::Comparison::{self, *};
use basalt_compute::kernels::arithmetic::{ExactOperator, exact};
use basalt_compute::kernels::automaton::Automaton;
use basalt_compute::kernels::bytes::{append, bytes_compare, bytes_equal, find};
use basalt_compute::kernels::compare::{compare, within};
use basalt_compute::kernels::order::{key_words, wides_from_words};
use basalt_compute::kernels::{like, mask};
use basalt_compute::scalar::floor_divide;
use basalt_types::{Data, DataType, ErrorCode, Ints, Selection, StringsBuilder, Texts, Value, Vector};
use fastrand::Rng;

use crate::arbitrary::{self, column, for_seeds, length, pick, read, related_columns};

pub const COMPARISONS: [Comparison; 8] =
    [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, Distinct, NotDistinct];

pub fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Value {
    match (left.compare(right), comparison) {
        (Some(order), _) => comparison.holds(order).into(),
        (None, Distinct | NotDistinct) => ((left.is_null() != right.is_null()) == (comparison == Distinct)).into(),
        (None, _) => Value::Null,
    }
}

fn some_ints(rng: &mut Rng) -> Ints {
    let len = length(rng);
    column(rng, &DataType::BigInt, len).1.ints().clone()
}

#[test]
fn comparisons_follow_the_order_of_values() {
    for_seeds(1500, |rng| {
        let (data_type, len) = (arbitrary::data_type(rng), length(rng));
        let [left, right] = related_columns(rng, &data_type, len);
        for comparison in COMPARISONS {
            let expected = Vec::from_iter(left.0.iter().zip(&right.0).map(|(a, b)| compare_values(a, comparison, b)));
            assert_eq!(read(&compare(&left.1, comparison, &right.1), &DataType::Boolean), expected, "{comparison:?}");
        }
    });
}

#[test]
fn range_tests_include_both_ends() {
    for_seeds(1000, |rng| {
        let (ints, negate) = (some_ints(rng), rng.bool());
        let ends = [&ints.values()[..], &[i64::MIN, i64::MAX, 0, ints.min(), ints.max()]].concat();
        let [low, high] = [(); 2].map(|()| pick(rng, &ends).saturating_add(rng.i64(-1..=1)));
        let expected =
            Vec::from_iter(ints.values().iter().map(|value| u8::from((low..=high).contains(value) != negate)));
        assert_eq!(*within(&ints, low, high, negate).mask(), expected);
    });
}

#[test]
fn exact_arithmetic_is_right_or_overflows() {
    type Twin = fn(i128, i128) -> Option<i128>;
    let operators: [(_, Twin); 3] = [
        (ExactOperator::Add, i128::checked_add),
        (ExactOperator::Subtract, i128::checked_sub),
        (ExactOperator::Multiply, i128::checked_mul),
    ];
    for_seeds(3000, |rng| {
        let (data_type, len) = (arbitrary::exact_type(rng), length(rng));
        let [(_, left), (_, right)] = related_columns(rng, &data_type, len);
        let result = pick(rng, &[data_type, DataType::HugeInt]);
        let (least, greatest) = result.integer_range().unwrap();
        for (operator, twin) in operators {
            let (a, b) = (left.wides(), right.wides());
            let rows =
                a.iter().zip(b.iter()).map(|(&a, &b)| twin(a, b).filter(|value| (least..=greatest).contains(value)));
            let actual = exact(operator, &left, &right, &result).map(|vector| vector.wides().to_vec());
            assert_eq!(actual.map_err(|error| error.code), rows.collect::<Option<_>>().ok_or(ErrorCode::Overflow));
        }
    });
}

#[test]
fn division_by_a_constant_rounds_down() {
    for_seeds(4000, |rng| {
        let (ints, any) = (some_ints(rng), (rng.i64(1..) >> rng.u32(..63)).max(1));
        let divisor =
            pick(rng, &[1, 2, 3, 7, 1000, 86_400_000_000, (1 << 31) - 1, 1 << 31, (1 << 31) + 1, i64::MAX, any, any]);
        let expected = Vec::from_iter(ints.values().iter().map(|value| value.div_euclid(divisor)));
        assert_eq!(*floor_divide(&ints, divisor).values(), expected);
        let multiple = rng.i64(0..1 << 51) / divisor * divisor;
        let edges = Ints::from_values(&[0, (multiple - 1).max(0), multiple]);
        assert_eq!(
            *floor_divide(&edges, divisor).values(),
            Vec::from_iter(edges.values().iter().map(|value| value / divisor))
        );
    });
}

#[test]
fn masks_list_and_count_their_rows() {
    for_seeds(300, |rng| {
        let (density, len) = (pick(rng, &[0.0, 0.01, 0.04, 0.5, 0.99, 1.0]), pick(rng, &[0, 5, 64, 127, 1000, 4200]));
        let mut bytes = Vec::from_iter((0..len).map(|_| u8::from(rng.f64() < density)));
        bytes.iter_mut().take(pick(rng, &[0, 64])).for_each(|set| *set = 1);
        let expected = Vec::from_iter((0..len).filter(|&row| bytes[row as usize] == 1));
        assert_eq!(mask::count(&bytes), expected.len());
        assert_eq!(*mask::positions(&bytes), expected);
    });
}

#[test]
fn looking_up_reads_each_value_in_the_table() {
    for_seeds(500, |rng| {
        let (origin, entries) = (pick(rng, &[0, -5, 1 << 40]), pick(rng, &[1, 15, 16, 17, 300]));
        let table = Vec::from_iter((0..entries).map(|_| rng.u8(..2)));
        let values = Vec::from_iter((0..=length(rng)).map(|_| origin + rng.i64(0..entries)));
        let ints = arbitrary::ints(rng, &values, (origin.into(), (origin + entries - 1).into()));
        let expected = Vec::from_iter(values.iter().map(|value| table[(value - origin) as usize]));
        assert_eq!(*mask::look_up(&ints, &table, origin), expected);
    });
}

#[test]
fn bytes_compare_as_slices_do() {
    for_seeds(3000, |rng| {
        let left = Vec::from_iter((0..rng.usize(..35)).map(|_| rng.u8(..)));
        let mut right = left.clone();
        right.resize(pick(rng, &[left.len(), left.len(), left.len() + 1, left.len() / 2]), 0);
        right.iter_mut().skip(rng.usize(..40)).take(1).for_each(|byte| *byte = rng.u8(..));
        assert_eq!((bytes_equal(&left, &right), bytes_compare(&left, &right)), (left == right, left.cmp(&right)));
    });
}

#[test]
fn short_searches_and_copies_match_the_standard_ones() {
    for_seeds(3000, |rng| {
        let text = arbitrary::text(rng, &["a", "b", "aaac"]);
        let needle = String::from_iter(arbitrary::text(rng, &["a", "b", "c"]).chars().take(rng.usize(..6)));
        assert_eq!(find(text.as_bytes(), needle.as_bytes()), text.find(&needle));
        let mut joined = needle.clone().into_bytes();
        append(&mut joined, text.as_bytes());
        assert_eq!(joined, (needle + &text).into_bytes());
    });
}

/// Tracks which lengths of the text's start the pattern so far can match. `\` escapes.
fn matches_like(text: &str, pattern: &str) -> Option<bool> {
    let (text, mut pattern) = (Vec::from_iter(text.chars()), pattern.chars());
    let mut reached = vec![0];
    while let Some(next) = pattern.next() {
        let wanted = if next == '\\' { pattern.next()? } else { next };
        reached = match (next, reached.first()) {
            ('%', Some(&shortest)) => Vec::from_iter(shortest..=text.len()),
            _ => reached
                .iter()
                .filter(|&&at| at < text.len() && (next == '_' || text[at] == wanted))
                .map(|at| at + 1)
                .collect(),
        };
    }
    Some(reached.contains(&text.len()))
}

#[test]
fn like_and_contains_match_plain_searches() {
    for_seeds(3000, |rng| {
        let len = length(rng).max(1);
        let (_, vector) = column(rng, &DataType::Varchar, len);
        let rows = Vec::from_iter(vector.texts().iter().map(|row| str::from_utf8(row).unwrap()));
        let pattern = String::from_iter(
            (0..rng.usize(..7)).map(|_| pick(rng, &["%", "%", "%", "_", "a", "a", "b", "é", "😀", "\\"])),
        );
        let expected: Option<Vec<u8>> = rows.iter().map(|row| matches_like(row, &pattern).map(u8::from)).collect();
        assert_eq!(like::like(vector.texts(), pattern.as_bytes(), Some('\\')).ok(), expected, "{pattern} on {rows:?}");
        let needle = String::from_iter(pick(rng, &rows).chars().skip(rng.usize(..3)).take(rng.usize(..6)));
        let expected = Vec::from_iter(rows.iter().map(|row| u8::from(row.contains(&needle))));
        assert_eq!(like::contains(vector.texts(), needle.as_bytes()), expected);
    });
}

#[test]
fn key_words_order_as_their_values() {
    for_seeds(1000, |rng| {
        let data_type = arbitrary::data_type(rng);
        let [left, right] = related_columns(rng, &data_type, 8);
        let key = |vector: &Vector, row| {
            Vec::from_iter(key_words(vector, &data_type).iter().map(|word| match word.data() {
                Data::Texts(texts) => (0, texts.get(row).to_vec()),
                _ => (word.ints().get(row), Vec::new()),
            }))
        };
        for row in 0..8 {
            let order = key(&left.1, row).cmp(&key(&right.1, row));
            assert!(left.0[row].compare(&right.0[row]).is_none_or(|expected| expected == order));
        }
        if data_type.may_be_wide() {
            let words = key_words(&left.1, &data_type);
            assert_eq!(*wides_from_words(words[0].ints(), words[1].ints(), words[2].ints()).wides(), *left.1.wides());
        }
    });
}

#[test]
fn an_automaton_agrees_with_a_search_of_each_text() {
    let atoms = ["a", "ab", "é", "b", ".", "[^a]", "(?i:B)", "^", "$", "(?m:$)", r"(?-u:\b)", r"(?-u:\B)", "(ab|é )"];
    let mut compared = 0;
    let rng = &mut Rng::with_seed(7);
    for _ in 0..600 {
        let part =
            |rng: &mut Rng| format!("(?:{}){}", pick(rng, &atoms), pick(rng, &["", "", "", "*", "+", "?", "{2}"]));
        let pattern = String::from_iter((0..rng.usize(1..5)).map(|_| part(rng)));
        let Some(mut automaton) = Automaton::new(&regex_syntax::parse(&pattern).unwrap()) else { continue };
        let regex = regex::Regex::new(&pattern).unwrap();
        for _ in 0..3 {
            let text = |rng: &mut Rng| {
                String::from_iter((0..rng.usize(0..40)).map(|_| pick(rng, &['a', 'b', 'é', ' ', '\n'])))
            };
            let texts = Vec::from_iter((0..rng.usize(1..30)).map(|_| text(rng)));
            let expected = Vec::from_iter(texts.iter().map(|text| u8::from(regex.is_match(text))));
            assert_eq!(*automaton.test(&texts.iter().collect()).unwrap(), expected, "{pattern} in {texts:?}");
            compared += 1;
        }
    }
    assert!(compared > 1500);
}

#[test]
fn an_automaton_gives_up_on_too_many_states() {
    let mut automaton = Automaton::new(&regex_syntax::parse("a[ab]{12}c").unwrap()).unwrap();
    let rng = &mut Rng::with_seed(7);
    let texts = (0..100).map(|_| String::from_iter((0..100).map(|_| pick(rng, &['a', 'b']))));
    assert!(automaton.test(&texts.collect()).is_none());
}

#[test]
fn picked_strings_of_any_length_are_copied_whole() {
    let rng = &mut Rng::with_seed(7);
    let strings = Vec::from_iter((0..200).map(|len| Vec::from_iter((0..len).map(|_| rng.u8(..)))));
    let picks = Selection::new(Vec::from_iter((0..2000).map(|_| rng.u32(..200))));
    let mut builder = StringsBuilder::default();
    builder.append(&Texts::from_iter(&strings).gather(&picks));
    assert!(Texts::plain(builder.finish()).iter().eq(picks.iter().map(|&pick| &strings[pick as usize][..])));
}
