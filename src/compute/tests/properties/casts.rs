use basalt_compute::calendar::{Civil, civil_from_days, days_from_civil, days_in_month};
use basalt_compute::cast::{cannot_fail, cast};
use basalt_compute::coercion::can_cast;
use basalt_compute::text::{ClockReading, TimeFormat};
use basalt_compute::zone::Zone;
use basalt_types::{DataType, Value};

use crate::arbitrary::{self, column, for_seeds, length, pick, read, single};

#[test]
fn every_value_reads_back_from_its_text() {
    for_seeds(1500, |rng| {
        let data_type = arbitrary::data_type(rng);
        let (_, vector) = column(rng, &data_type, 8);
        let texts = cast(&vector, &data_type, &DataType::Varchar, false).unwrap();
        let back = cast(&texts, &DataType::Varchar, &data_type, false).unwrap();
        assert_eq!(read(&back, &data_type), read(&vector, &data_type), "{data_type}");
    });
}

#[test]
fn a_cast_of_a_vector_is_that_of_each_value() {
    for_seeds(3000, |rng| {
        let (from, to, len) = (arbitrary::data_type(rng), arbitrary::data_type(rng), length(rng).min(17));
        if !can_cast(&from, &to) {
            return;
        }
        let (values, vector) = column(rng, &from, len);
        let alone = |value| cast(&single(value, &from), &from, &to, false).map(|one| read(&one, &to).remove(0));
        let expected = Vec::from_iter(values.iter().map(alone));
        let lenient = Vec::from_iter(expected.iter().map(|value| value.clone().unwrap_or(Value::Null)));
        assert_eq!(read(&cast(&vector, &from, &to, true).unwrap(), &to), lenient, "{from} to {to}");
        let strict = cast(&vector, &from, &to, false).map(|all| read(&all, &to));
        assert!(strict.is_ok() || !cannot_fail(&from, &to), "{from} to {to}");
        assert_eq!(strict, expected.into_iter().collect(), "{from} to {to}");
    });
}

#[test]
fn exact_numbers_convert_as_their_text_does() {
    for_seeds(2000, |rng| {
        let (from, to) = (arbitrary::exact_type(rng), arbitrary::exact_type(rng));
        let (_, vector) = column(rng, &from, 8);
        let texts = cast(&vector, &from, &DataType::Varchar, false).unwrap();
        let through_text = cast(&texts, &DataType::Varchar, &to, true).unwrap();
        assert_eq!(read(&cast(&vector, &from, &to, true).unwrap(), &to), read(&through_text, &to), "{from} to {to}");
    });
}

#[test]
fn any_text_converts_or_is_null() {
    const PIECES: &[&str] =
        &["9", "0", "99999999999", "2024-02-29", "-", "+", ".", ":", " ", "e", "T", "_", "0x", "day", "years", "é"];
    for_seeds(3000, |rng| {
        let (text, to) = (String::from_iter((0..rng.usize(..7)).map(|_| pick(rng, PIECES))), arbitrary::data_type(rng));
        let text = single(&text.into(), &DataType::Varchar);
        let lenient = read(&cast(&text, &DataType::Varchar, &to, true).unwrap(), &to);
        assert_eq!(cast(&text, &DataType::Varchar, &to, false).is_err(), lenient[0].is_null());
    });
}

#[test]
fn each_day_follows_the_one_before() {
    assert_eq!(civil_from_days(0), Civil { year: 1970, month: 1, day: 1 });
    for days in [i32::MIN.into(), -720_000, -26_000, 10_500, i64::from(i32::MAX) - 1500]
        .into_iter()
        .flat_map(|first| first..first + 1500)
    {
        let Civil { year, month, day } = civil_from_days(days);
        assert_eq!(days_from_civil(year, month, day), days);
        let next = match (month, day == days_in_month(year, month)) {
            (12, true) => Civil { year: year + 1, month: 1, day: 1 },
            (_, true) => Civil { year, month: month + 1, day: 1 },
            _ => Civil { year, month, day: day + 1 },
        };
        assert_eq!(civil_from_days(days + 1), next);
    }
}

#[test]
fn formats_read_what_they_write() {
    const DATES: &[&str] = &["%Y%m%d", "%-d %B %Y", "%a, %b %d %Y", "%Y.%j", "%G-W%V-%u", "%Y %U %w", "%Y %W %A"];
    const TIMES: &[&str] = &["%T.%f", "%-I:%M:%S.%n %p", "%H%M%S%f%z"];
    for_seeds(3000, |rng| {
        let format = TimeFormat::new(&format!("{} {}", pick(rng, DATES), pick(rng, TIMES))).unwrap();
        let (days, time, mut text) = (rng.i64(-700_000..2_900_000), rng.i64(0..86_400_000_000), Vec::new());
        format.write(&mut text, &ClockReading::new(days * 86_400_000_000 + time, &DataType::Timestamp, &Zone::UTC));
        assert!(text.len() as u64 <= format.longest());
        assert_eq!(format.parse(&text), Some(days * 86_400_000_000 + time), "{}", text.escape_ascii());
    });
}
