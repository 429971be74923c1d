//! What the caller may say about a file, and what the load reports back.

use basalt_storage::{ColumnDefinition, NewPacks};
use basalt_types::{DataType, Result, bail};

use crate::{DateOrder, DecimalMark};

/// Whatever is left unset is found from the file.
#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    /// `"` by default. Zero means that nothing is quoted.
    pub quote: Option<u8>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// Lines to pass over before the header or the first row.
    pub skip: Option<u64>,
    /// The spelling of NULL, when not quoted. By default it is the empty field.
    pub null_text: Option<String>,
    /// Names for the file's first columns, in place of the header's.
    pub names: Vec<String>,
    /// Types for some columns of a new table, by name.
    pub types: Vec<(String, DataType)>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// Loads a line of nothing but delimiters as a row of NULLs.
    pub keep_blank_rows: bool,
}

impl CsvOptions {
    pub(super) fn check(&self) -> Result<()> {
        for (option, byte) in [("delimiter", self.delimiter), ("quote", self.quote)] {
            if byte.is_some_and(|byte| !byte.is_ascii() || byte == b'\n' || byte == b'\r') {
                bail!(InvalidArgument, "the {option} must be an ASCII character other than a line break");
            }
        }
        if self.delimiter == Some(self.quote.unwrap_or(b'"')) {
            bail!(InvalidArgument, "the delimiter and the quote must be different characters");
        }
        Ok(())
    }
}

/// How a file was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    pub header: bool,
    /// Lines passed over before the header or the first row.
    pub skip: u64,
    /// What was left out or left as text, in a line each, with the option that changes it.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct LoadedCsv {
    /// Those of the table appended to, or else those of the table to create.
    pub columns: Vec<ColumnDefinition>,
    /// The positions of the columns that the file has. The others hold NULLs.
    pub given: Vec<usize>,
    pub packs: NewPacks,
    pub dialect: Dialect,
}
