//! Scalar functions and operators. Each family declares its functions in one table, beside their kernels.

mod arithmetic;
mod bits;
mod buckets;
mod date_arithmetic;
mod date_parts;
mod date_text;
mod dates;
mod division;
mod encodings;
mod formatting;
mod function;
mod general;
mod grok;
mod json;
mod list_search;
mod list_text;
mod lists;
mod math;
mod overloads;
mod patterns;
mod regexp;
mod rounding;
mod rows;
mod slicing;
mod strings;
mod structs;
mod uuids;
mod zones;

pub use buckets::{buckets_of, grid_of};
pub use division::floor_divide;
pub use encodings::decode_base64;
pub use function::{Argument, Call, ScalarFunction, Signature, StatementContext, Volatility};
pub use grok::check_grok_arguments;
pub use regexp::build_regex;
pub(crate) use regexp::{LONGEST_PATTERN, translate_regex};
pub use structs::{STRUCT_EXTRACT, STRUCT_PACK};

/// Each family's title in the reference, and its functions.
pub static FAMILIES: &[(&str, &[ScalarFunction])] = &[
    ("Arithmetic", arithmetic::FUNCTIONS),
    ("Bits", bits::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Text", strings::FUNCTIONS),
    ("Parts of text", slicing::FUNCTIONS),
    ("Searching text", patterns::FUNCTIONS),
    ("Regular expressions", regexp::FUNCTIONS),
    ("Log lines", grok::FUNCTIONS),
    ("Formatting", formatting::FUNCTIONS),
    ("Encodings and digests", encodings::FUNCTIONS),
    ("Making dates", dates::FUNCTIONS),
    ("Parts of dates", date_parts::FUNCTIONS),
    ("Periods", buckets::FUNCTIONS),
    ("Dates as text", date_text::FUNCTIONS),
    ("Intervals", date_arithmetic::FUNCTIONS),
    ("Clocks and time zones", zones::FUNCTIONS),
    ("Making lists", lists::FUNCTIONS),
    ("Searching and sorting lists", list_search::FUNCTIONS),
    ("Lists and text", list_text::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("UUIDs", uuids::FUNCTIONS),
    ("Any type", general::FUNCTIONS),
];

pub fn all() -> impl Iterator<Item = &'static ScalarFunction> {
    FAMILIES.iter().flat_map(|(_, functions)| *functions)
}

/// Looks a function up by its name or an alias, in any letter case. An operator's name is its symbol.
pub fn find(name: &str) -> Option<&'static ScalarFunction> {
    all().find(|function| function.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// What a function of text stands for when it is given a list.
pub fn for_lists(function: &'static ScalarFunction) -> &'static ScalarFunction {
    let name = match function.name {
        "||" => return &lists::JOIN,
        "concat" => "list_concat",
        "contains" => "list_contains",
        "length" => "array_length",
        _ => return function,
    };
    find(name).unwrap_or(function)
}

/// Every name and alias.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().flat_map(ScalarFunction::names)
}
