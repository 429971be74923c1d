//! What the caller may say about a file, and what the load reports back.

use basalt_types::{DataType, Result, bail};

use crate::{DateOrder, DecimalMark};

/// Whatever is left unset is found from the file.
#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    /// `"` by default. Zero means that nothing is quoted.
    pub quote: Option<u8>,
    /// What stands before a quote inside quotes. By default the quote is doubled.
    pub escape: Option<u8>,
    /// Lines that start with it are passed over.
    pub comment: Option<u8>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// Lines to pass over before the header or the first row.
    pub skip: Option<u64>,
    /// The spelling of NULL, when not quoted. By default it is the empty field.
    pub null_text: Option<String>,
    /// Further spellings of NULL.
    pub other_null_texts: Vec<String>,
    /// Fills up rows that are too short with NULLs.
    pub null_padding: bool,
    /// Names for the file's first columns, in place of the header's.
    pub names: Vec<String>,
    /// Types for some columns of a new table, by name.
    pub types: Vec<(String, DataType)>,
    /// Types for the file's first columns.
    pub types_in_order: Vec<DataType>,
    /// Keeps the columns that have no type set as text.
    pub is_all_text: bool,
    /// Lets a file with other names than the table's fill its columns in order, as COPY does.
    pub matches_by_position: bool,
    /// How many bad rows are set aside. One more fails the load.
    pub max_rejected: u64,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// As for `strptime`. A column whose first values have this form is a DATE.
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
    /// Loads a line of nothing but delimiters as a row of NULLs.
    pub keep_blank_rows: bool,
}

impl CsvOptions {
    /// The first option that is set and means nothing for other formats.
    pub(crate) fn first_for_csv_alone(&self) -> Option<&'static str> {
        let options = [
            (
                self.delimiter.or(self.quote).or(self.escape).or(self.comment).is_some(),
                "a delimiter, quote, escape or comment",
            ),
            (self.header.is_some() || self.skip.is_some(), "a header or skipping lines"),
            (self.null_text.is_some(), "a spelling of NULL"),
            (!self.names.is_empty() || !self.types_in_order.is_empty(), "a list of names or types"),
            (self.is_all_text, "reading all columns as text"),
            (self.decimal_mark.is_some(), "a decimal mark"),
            (self.date_format.is_some() || self.timestamp_format.is_some(), "a format of dates"),
            (self.null_padding, "padding rows"),
            (self.keep_blank_rows, "keeping blank rows"),
        ];
        options.into_iter().find_map(|(is_set, option)| is_set.then_some(option))
    }

    pub(super) fn check(&self) -> Result<()> {
        for (option, byte) in
            [("delimiter", self.delimiter), ("quote", self.quote), ("escape", self.escape), ("comment", self.comment)]
        {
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
}
