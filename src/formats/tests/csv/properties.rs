//! Random files, cut and scheduled in random ways.

use basalt_compute::cast::cast_value;
use basalt_compute::text::display;
use basalt_formats::DecimalMark;
use basalt_types::{Budget, DataType, ErrorCode, Tuning, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{Load, Loaded, context, table_of};

const NUMBER: &str = "-?(0|[1-9][0-9]{0,11})(\\.[0-9]{1,6})?";
const FLOAT: &str = "-?(0|[1-9][0-9]{0,5})(\\.[0-9]{1,11})?(e-?[0-9]{1,2})?";
const MOMENT: &str = "[12][0-9]{3}-0[1-9]-[12][0-8]([ T][01][0-9]:[0-5][0-9]:[0-5][0-9](\\.[0-9]{1,6})?Z?)?";
/// What is close to a number or a date without being one.
const NEAR_MISS: &str = "[-+0-9.,eE ]{1,10}|[0-9]{18,22}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|true|NO|nan";

#[derive(Clone, Debug)]
struct Schedule {
    threads: usize,
    tuning: Tuning,
    piece_bytes: usize,
}

impl Schedule {
    fn run(&self, load: &Load, csv: &[u8]) -> basalt_types::Result<Loaded> {
        let context = context(self.threads, self.tuning.clone(), Budget::unlimited());
        load.run(&context, csv.chunks(self.piece_bytes)).map(|(table, dialect)| Loaded::new(&table, dialect))
    }
}

fn schedule() -> impl Strategy<Value = Schedule> {
    (1..4usize, 1..40usize, 1..300usize, 1..200usize).prop_map(|(threads, pack_rows, file_chunk_bytes, piece_bytes)| {
        Schedule { threads, tuning: Tuning { pack_rows, file_chunk_bytes, ..Tuning::tiny() }, piece_bytes }
    })
}

fn write_field(cell: &Option<String>, always_quoted: bool) -> String {
    match cell {
        Some(text) if always_quoted || text.trim().is_empty() || text.contains([',', '"', '\r', '\n']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        _ => cell.clone().unwrap_or_default(),
    }
}

/// The cells as column `v`, beside a column that keeps any row from being blank.
fn write_column(cells: &[Option<String>]) -> Vec<u8> {
    String::from_iter(["v,w\n".into()].into_iter().chain(cells.iter().map(|cell| write_field(cell, false) + ",x\n")))
        .into()
}

fn first_column(loaded: &Loaded) -> Vec<Option<String>> {
    loaded.cells.iter().map(|row| row[0].clone()).collect()
}

fn cells(values: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<Option<String>>> {
    vec(proptest::option::weighted(0.9, values), 1..80)
}

fn with_header() -> Load {
    Load::with(|options| options.header = Some(true))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_comes_back(
        rows in vec(vec(proptest::option::of("[a-c,\"\r\n é🫐]{0,12}|[a,\"\n]{60,140}"), 3), 0..30),
        line_end in select(&["\n", "\r\n"]),
        (always_quoted, ends_in_line_end) in any::<(bool, bool)>(),
        schedule in schedule(),
    ) {
        let lines = rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| write_field(cell, always_quoted))).join(","));
        let csv = Vec::from_iter(["a,b,c".into()].into_iter().chain(lines)).join(line_end) + if ends_in_line_end { line_end } else { "" };
        let table = table_of(&["a", "b", "c"].map(|name| (name, DataType::Varchar)));
        let load = Load::with(|options| options.keep_blank_rows = true).onto(&table);
        prop_assert_eq!(schedule.run(&load, csv.as_bytes()).unwrap().cells, rows);
    }

    #[test]
    fn inferred_values_are_what_cast_gives(
        (cells, types) in prop_oneof![
            (cells(NUMBER), Just(Vec::from_iter((1..7).map(|scale| DataType::Decimal { precision: 18, scale })))),
            (cells(FLOAT), Just(vec![DataType::Double])),
            (cells(MOMENT), Just(vec![DataType::Timestamp, DataType::Date])),
        ],
        schedule in schedule(),
    ) {
        let loaded = schedule.run(&with_header(), &write_column(&cells)).unwrap();
        let data_type = types.into_iter().find(|data_type| loaded.columns == format!("v {data_type}, w VARCHAR"));
        prop_assume!(data_type.is_some());
        let data_type = data_type.unwrap();
        let cast = |text: &str| cast_value(&Value::Text(text.into()), &DataType::Varchar, &data_type).unwrap();
        let wanted = cells.iter().map(|cell| cell.as_deref().map(|text| display(&cast(text), &data_type)));
        prop_assert_eq!(first_column(&loaded), Vec::from_iter(wanted));
    }

    #[test]
    fn a_last_word_leaves_every_earlier_value_as_written(
        mut cells in prop_oneof![cells(prop_oneof![9 => NUMBER, 1 => NEAR_MISS]), cells(FLOAT), cells(prop_oneof![9 => MOMENT, 1 => NEAR_MISS])],
        schedule in schedule(),
    ) {
        cells.push(Some("word".into()));
        prop_assert_eq!(first_column(&schedule.run(&with_header(), &write_column(&cells)).unwrap()), cells);
    }

    #[test]
    fn decimal_commas_give_what_points_give(
        cells in prop_oneof![cells(NUMBER), cells(FLOAT)],
        schedule in schedule(),
    ) {
        let with_points = with_header().of(write_column(&cells));
        prop_assume!(!with_points.columns.starts_with("v VARCHAR"));
        let commas = Vec::from_iter(cells.iter().map(|cell| cell.as_ref().map(|text| text.replace('.', ","))));
        let mut load = with_header();
        load.options.decimal_mark = Some(DecimalMark::Comma);
        prop_assert_eq!(schedule.run(&load, &write_column(&commas)).unwrap(), with_points);
    }

    #[test]
    fn types_do_not_depend_on_the_schedule(
        cells in vec(proptest::option::of(prop_oneof![NUMBER, NEAR_MISS, "-?[0-9]{1,3}([.,][0-9]{3}){0,2}"]), 1..5),
        schedule in schedule(),
    ) {
        let csv = write_column(&cells);
        prop_assert_eq!(schedule.run(&with_header(), &csv).unwrap(), with_header().of(&csv));
    }

    #[test]
    fn any_bytes_load_or_fail_alike_under_any_schedule(
        bytes in vec(select(&b"a1.,,;\t\"\r\n\n\n #\0\xc3\xa9\xff\xfe"[..]), 0..40),
        appends in any::<bool>(),
        schedule in schedule(),
    ) {
        let table = appends.then(|| table_of(&[("a", DataType::Varchar), ("n", DataType::Integer)]));
        let load = Load { table, ..Load::default() };
        let outcome = schedule.run(&load, &bytes);
        prop_assert!(!outcome.as_ref().is_err_and(|error| error.code == ErrorCode::Internal));
        prop_assert_eq!(outcome, load.outcome(&bytes));
    }
}
