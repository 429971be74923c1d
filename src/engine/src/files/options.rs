//! The options of `read_csv` and its kin, and of COPY, as DuckDB names them. Loads and exports pass theirs here too.

use basalt_formats::{DateOrder, DecimalMark, ExportOptions, Format, ReadOptions};
use basalt_types::{DataType, Error, Result, Value, bail, error};

/// These say how much of a file to sample or to buffer, or to detect what is always detected.
const WITHOUT_EFFECT: &str = "autodetect samplesize maximumsamplefiles filestosniff parallel buffersize maxlinesize \
    maximumlinesize maximumobjectsize newline strictmode usetmpfile overwrite overwriteorignore";
const FOR_READING: &str = "format compression encoding delim sep delimiter quote escape header skip comment nullstr null \
    null_padding names column_names columns types dtypes column_types all_varchar decimal_separator thousands dateformat \
    timestampformat date_order keep_blank_rows binary_as_string ignore_errors union_by_name filename hive_partitioning";
const FOR_WRITING: &str = "format compression codec row_group_size delim sep delimiter quote header nullstr null array";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Query,
    Copy,
}

/// One text, or a list of them.
pub fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| if let Value::Text(text) = value { Some(text.to_string()) } else { None };
    if let Value::List(items) = value { items.iter().map(text).collect() } else { Some(vec![text(value)?]) }
}

struct Given<'a> {
    name: &'a str,
    value: &'a Value,
}

impl Given<'_> {
    /// So that `date_order` and JavaScript's `dateOrder` are one option.
    fn key(&self) -> String {
        self.name.to_lowercase().replace('_', "")
    }

    fn must_be(&self, expected: &str) -> Error {
        error!(InvalidArgument, "the option {} must be {expected}", self.name)
    }

    fn unknown(&self, known: &str) -> Error {
        let error = error!(
            Unsupported,
            "the option {} is not supported. The options are: {}",
            self.name,
            known.replace(' ', ", ")
        );
        error.suggest(self.name, known.split(' '))
    }

    fn text(&self) -> Result<&str> {
        if let Value::Text(text) = self.value { Ok(text) } else { Err(self.must_be("text")) }
    }

    fn word(&self) -> Result<String> {
        self.text().map(str::to_lowercase)
    }

    fn texts(&self) -> Result<Vec<String>> {
        texts(self.value).ok_or_else(|| self.must_be("text, or a list of texts"))
    }

    fn flag(&self) -> Result<bool> {
        let flag = match self.value {
            Value::Text(text) => basalt_compute::text::parse_boolean(text.as_bytes()),
            Value::Boolean(_) | Value::Integer(0 | 1) => Some(self.value.stored_integer() == Some(1)),
            _ => None,
        };
        flag.ok_or_else(|| self.must_be("true or false"))
    }

    fn count(&self) -> Result<u64> {
        let count = if let Value::Integer(count) = self.value { u64::try_from(*count).ok() } else { None };
        count.ok_or_else(|| self.must_be("a whole number that is not negative"))
    }

    /// Zero for none.
    fn character(&self) -> Result<u8> {
        match self.text()?.as_bytes() {
            [] => Ok(0),
            b"\\t" => Ok(b'\t'),
            &[byte] => Ok(byte),
            _ => Err(self.must_be("one ASCII character")),
        }
    }

    fn types(&self) -> Result<Vec<(String, DataType)>> {
        let Value::Struct(fields) = self.value else { return Err(self.must_be("a struct such as {'zip': 'VARCHAR'}")) };
        let typed = |(name, value): &(String, Value)| {
            Ok((name.clone(), basalt_plan::parse_type(Given { value, ..*self }.text()?)?))
        };
        fields.iter().map(typed).collect()
    }
}

pub fn for_reading(given: &[(String, Value)], purpose: Purpose) -> Result<ReadOptions> {
    let mut options = ReadOptions::default();
    let ReadOptions { files, csv } = &mut options;
    csv.matches_by_position = purpose == Purpose::Copy;
    for option in given.iter().map(|(name, value)| Given { name, value }) {
        match option.key().as_str() {
            "format" => {
                files.format = match option.word()?.as_str() {
                    "auto" => files.format,
                    "array" | "unstructured" => Some(Format::Json),
                    "newline_delimited" | "nd" => Some(Format::JsonLines),
                    name => Some(Format::named(name)?),
                }
            }
            "compression" if ["auto", "auto_detect", "gzip", "none", "uncompressed"].contains(&&*option.word()?) => {}
            "compression" => return Err(option.must_be("'auto', 'gzip' or 'none'")),
            "encoding" => files.encoding = Some(option.word()?.replace("latin-", "latin")),
            "unionbyname" => files.union_by_name = option.flag()?,
            "hivepartitioning" => files.hive_partitioning = Some(option.flag()?),
            "filename" => {
                files.filename_column = match option.flag() {
                    Ok(is_wanted) => is_wanted.then(|| "filename".into()),
                    Err(_) => Some(option.text()?.into()),
                }
            }
            "delim" | "sep" | "delimiter" => csv.delimiter = Some(option.character()?),
            "quote" => csv.quote = Some(option.character()?),
            "header" => csv.header = Some(option.flag()?),
            "skip" => csv.skip = Some(option.count()?),
            "escape" => csv.escape = Some(option.character()?),
            "comment" => csv.comment = Some(option.character()?),
            "nullpadding" => csv.null_padding = option.flag()?,
            "dateformat" => csv.date_format = Some(option.text()?.into()),
            "timestampformat" => csv.timestamp_format = Some(option.text()?.into()),
            "nullstr" | "null" | "nulltext" => {
                csv.other_null_texts = option.texts()?;
                csv.null_text = csv.other_null_texts.pop();
            }
            "names" | "columnnames" => csv.names = option.texts()?,
            "columns" => {
                (csv.types, files.only_typed_keys) = (option.types()?, true);
                if files.format.is_none_or(|format| format == Format::Csv) {
                    csv.names = csv.types.iter().map(|(name, _)| name.clone()).collect();
                }
            }
            "types" | "dtypes" | "columntypes" if matches!(option.value, Value::List(_)) => {
                csv.types_in_order =
                    option.texts()?.iter().map(|name| basalt_plan::parse_type(name)).collect::<Result<_>>()?;
            }
            "types" | "dtypes" | "columntypes" => csv.types = option.types()?,
            "allvarchar" => csv.is_all_text = option.flag()?,
            "decimalseparator" | "decimalmark" => {
                csv.decimal_mark = Some(match option.text()? {
                    "." => DecimalMark::Point,
                    "," => DecimalMark::Comma,
                    _ => return Err(option.must_be("'.' or ','")),
                })
            }
            "dateorder" => {
                csv.date_order = Some(match option.word()?.as_str() {
                    "dmy" => DateOrder::DayFirst,
                    "mdy" => DateOrder::MonthFirst,
                    _ => return Err(option.must_be("'DMY' or 'MDY'")),
                })
            }
            "thousands" => {
                let marks = [(",", DecimalMark::Point), (".", DecimalMark::Comma)];
                let thousands = option.text()?;
                csv.decimal_mark =
                    csv.decimal_mark.or(marks.into_iter().find(|(mark, _)| *mark == thousands).map(|(_, other)| other));
            }
            "records" if option.flag() == Ok(true) || option.text() == Ok("auto") => {}
            "keepblankrows" => csv.keep_blank_rows = option.flag()?,
            "binaryasstring" => files.binary_as_string = option.flag()?,
            "ignoreerrors" => csv.max_rejected = if option.flag()? { u64::MAX } else { 0 },
            key if WITHOUT_EFFECT.split(' ').any(|known| known == key) => {}
            _ => return Err(option.unknown(FOR_READING)),
        }
    }
    Ok(options)
}

/// The file's name gives the defaults.
pub fn for_writing(name: &str, given: &[(String, Value)]) -> Result<ExportOptions> {
    let name = name.to_lowercase();
    let stem = name.strip_suffix(".gz");
    let extension = stem.unwrap_or(&name).rsplit('.').next().unwrap_or_default();
    // As in DuckDB, JSON is one object on each line unless an array is asked for.
    let as_lines = |format| if format == Format::Json { Format::JsonLines } else { format };
    let mut options = ExportOptions::new(match extension {
        "arrow" | "feather" => Format::ArrowFile,
        "arrows" => Format::Arrow,
        _ => Format::named(extension).map_or(Format::Csv, as_lines),
    });
    let mut is_array = false;
    for option in given.iter().map(|(name, value)| Given { name, value }) {
        match option.key().as_str() {
            "format" => options.format = as_lines(Format::named(option.text()?)?),
            "array" => is_array = option.flag()?,
            "compression" | "codec" => options.compression = Some(option.word()?).filter(|codec| codec != "auto"),
            "rowgroupsize" => options.row_group_rows = Some(option.count()?),
            "delim" | "sep" | "delimiter" => options.delimiter = Some(option.character()?),
            "quote" => options.quote = Some(option.character()?),
            "header" => options.header = Some(option.flag()?),
            "nullstr" | "null" | "nulltext" => options.null_text = Some(option.text()?.into()),
            key if WITHOUT_EFFECT.split(' ').any(|known| known == key) => {}
            _ => return Err(option.unknown(FOR_WRITING)),
        }
    }
    if options.format != Format::Parquet && matches!(extension, "zst" | "zstd" | "bz2" | "xz" | "zip" | "xlsx" | "xls")
    {
        bail!(Unsupported, "writing .{extension} files is not supported. Use .csv, .csv.gz or .parquet");
    }
    match options.format {
        Format::JsonLines if is_array => options.format = Format::Json,
        _ if is_array => bail!(InvalidArgument, "the option array applies only to JSON"),
        Format::Csv if extension == "tsv" => options.delimiter = options.delimiter.or(Some(b'\t')),
        _ => {}
    }
    options.compression = options.compression.or(stem.map(|_| "gzip".into()));
    Ok(options)
}
