//! Turns text into typed columns without trusting a sample.
//!
//! A column's type is known only when the whole file has been read. Until then each run of its values is a [`Part`],
//! which is about as small as the final column but can give back its exact text, and [`Evidence`] tracks the types that
//! are still possible.

mod compact;
mod convert;
mod dates;
mod evidence;
mod fields;
mod numbers;
mod usual;

pub use compact::Form;
pub use convert::{Part, Style};
pub use dates::DateOrder;
pub use evidence::{Evidence, find_decimal_mark};
pub use fields::Fields;
pub use numbers::DecimalMark;
