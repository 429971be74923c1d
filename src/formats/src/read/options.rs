//! What the caller may say about files of any format.

use basalt_types::{Result, bail};

use crate::{CsvOptions, Format};

#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    /// By default it is recognised from the first bytes, as gzip always is.
    pub format: Option<Format>,
    /// A label that the host's decoder knows, in lower case. A byte-order mark overrules it.
    pub encoding: Option<String>,
    /// Whether files with different columns may be read together. A column that a file lacks is NULL.
    pub union_by_name: bool,
    /// The name of a further column, which says which file each row is from.
    pub filename_column: Option<String>,
    /// Whether folders named `key=value` give further columns. By default they do if all files have the same keys.
    pub hive_partitioning: Option<bool>,
    /// Leaves out the keys of JSON objects that have no type set.
    pub only_typed_keys: bool,
    /// Reads Parquet's byte arrays of no stated type as text.
    pub binary_as_string: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub files: FileOptions,
    /// `types` and `matches_by_position` hold for every format, and `max_rejected` for JSON too.
    pub csv: CsvOptions,
}

impl ReadOptions {
    /// The encoding that the host must turn into UTF-8, if any.
    pub(super) fn encoding_for(&self, start: &[u8]) -> Option<&str> {
        let has_mark = matches!(start, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let is_needed =
            |label: &&str| !has_mark && Format::of_content(start).is_text() && !matches!(*label, "utf-8" | "utf8");
        self.files.encoding.as_deref().filter(is_needed)
    }

    /// The format to read a file as, if the options suit it.
    pub(super) fn format_for(&self, start: &[u8]) -> Result<Format> {
        let found = Format::of_content(start);
        let format = match self.files.format {
            // A reader of text would fail on these with a message about a line.
            Some(stated) if !found.is_text() && stated.title() != found.title() => {
                bail!(InvalidFile, "the file is {}, not {}. Leave the format unset", found.title(), stated.title())
            }
            _ if !found.is_text() => found,
            Some(Format::CsvSpreadsheet) => Format::Csv,
            Some(Format::ArrowFile) => Format::Arrow,
            Some(stated) => stated,
            None if self.csv.delimiter.is_some() => Format::Csv,
            None => found,
        };
        let unsuited = match format {
            Format::Csv => None,
            _ if !format.is_text() && self.csv.max_rejected > 0 => Some("rejecting rows"),
            _ => self.csv.first_for_csv_alone(),
        };
        match unsuited {
            Some(option) => bail!(InvalidArgument, "the file is {}, to which {option} does not apply", format.title()),
            None => Ok(format),
        }
    }
}
