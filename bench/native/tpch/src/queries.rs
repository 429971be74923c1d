//! Turns the specification's query templates into statements.

use std::ops::RangeInclusive;

use tpchgen::q_and_a::{answers_sf1, queries};

pub const QUERY_NUMBERS: RangeInclusive<u8> = 1..=22;

#[derive(Clone, Copy, Debug)]
pub enum Parameters {
    /// The values for which answers are published.
    Validation,
    /// Other values, to check against another engine.
    Other,
}

/// For each query, its validation parameters and other ones. Q11's fraction follows from the scale.
const PARAMETERS: [(&str, &str); 22] = [
    ("90", "68"),
    ("15,BRASS,EUROPE", "38,STEEL,ASIA"),
    ("BUILDING,1995-03-15", "MACHINERY,1995-03-27"),
    ("1993-07-01", "1996-02-01"),
    ("ASIA,1994-01-01", "MIDDLE EAST,1997-01-01"),
    ("1994-01-01,0.06,24", "1996-01-01,0.03,25"),
    ("FRANCE,GERMANY", "KENYA,JAPAN"),
    ("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", "INDIA,ASIA,PROMO BRUSHED COPPER"),
    ("green", "orchid"),
    ("1993-10-01", "1994-06-01"),
    ("GERMANY", "PERU"),
    ("MAIL,SHIP,1994-01-01", "RAIL,REG AIR,1996-01-01"),
    ("special,requests", "unusual,accounts"),
    ("1995-09-01", "1997-02-01"),
    ("1996-01-01", "1993-05-01"),
    ("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", "Brand#21,SMALL PLATED,2,7,11,28,31,40,44,50"),
    ("Brand#23,MED BOX", "Brand#52,JUMBO CAN"),
    ("300", "313"),
    ("Brand#12,Brand#23,Brand#34,1,10,20", "Brand#41,Brand#15,Brand#53,7,16,27"),
    ("forest,1994-01-01,CANADA", "ivory,1996-01-01,ROMANIA"),
    ("SAUDI ARABIA", "VIETNAM"),
    ("13,31,23,29,30,18,17", "10,14,19,22,25,27,34"),
];

/// One of [`QUERY_NUMBERS`], as a single statement with `:1`, `:2` and so on in place of its parameters.
pub fn template(number: u8, scale: f64) -> String {
    let template = queries::query(number.into()).expect("a query number from 1 to 22").trim().trim_end_matches(';');
    let sql = match number {
        1 => template.replace(" day (3)", " day"),
        2 | 18 | 21 => format!("{template}\nlimit 100"),
        3 => format!("{template}\nlimit 10"),
        10 => format!("{template}\nlimit 20"),
        11 => template.replace(":2", &format!("{:.10}", 0.0001 / scale)),
        15 => view_as_with_clause(template),
        _ => template.to_owned(),
    };
    sql + ";\n"
}

/// The [`template`] with its parameters filled in.
pub fn query(number: u8, parameters: Parameters, scale: f64) -> String {
    let mut sql = template(number, scale);
    let (validation, other) = PARAMETERS[usize::from(number) - 1];
    let values = match parameters {
        Parameters::Validation => validation,
        Parameters::Other => other,
    };
    // Backwards, so that :10 is not taken for :1.
    for (index, value) in Vec::from_iter(values.split(',').enumerate()).into_iter().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    sql
}

fn view_as_with_clause(template: &str) -> String {
    let statements = Vec::from_iter(template.split(';'));
    let (name, body) = statements[0].split_once(") as").expect("a view with named columns");
    format!("{}) as ({body}\n){}", name.replace("create view", "with"), statements[1]).replace("revenue:s", "revenue")
}

/// The answer at scale factor 1: a header line, then rows of padded values between `|`, rounded to two decimals.
pub fn published_answer(number: u8) -> &'static str {
    answers_sf1::answer(number.into()).expect("a query number from 1 to 22").trim_start_matches('\n')
}
