//! Decides which columns a file has, what they are called and where their values go.

use std::sync::Arc;

use basalt_compute::text::TimeFormat;
use basalt_storage::{ColumnDefinition, MAX_COLUMNS, Table};
use basalt_types::{DataType, Result, bail};

use super::CsvOptions;
use super::records::FieldFormat;
use super::sniff::{Sniffed, looks_like_header};
use crate::infer::{DecimalMark, Evidence, Style, find_decimal_mark};
use crate::names::{Positions, match_by_position, unique_names};

const TIME_SAMPLE_ROWS: usize = 100;

pub struct FileColumn {
    pub name: String,
    /// Whether the header has an empty field for it.
    pub is_unnamed: bool,
    /// `None` if the type is to be inferred.
    pub data_type: Option<DataType>,
    pub nullable: bool,
    /// For reading values of a declared type.
    pub style: Style,
    /// How the caller says that its dates are written.
    pub time_format: Option<Arc<TimeFormat>>,
    /// Its position in the table appended to.
    pub target: Option<usize>,
}

pub struct Layout {
    pub format: FieldFormat,
    pub columns: Vec<FileColumn>,
    pub has_header: bool,
    pub keep_blank_rows: bool,
    pub null_padding: bool,
    pub max_rejected: u64,
}

impl Layout {
    pub async fn new(sniffed: &Sniffed, options: &CsvOptions, table: Option<&Table>) -> Result<Self> {
        let Sniffed { sample, format, .. } = sniffed;
        let first =
            Vec::from_iter(sample.rows.first().into_iter().flat_map(|row| sample.values(row).take(MAX_COLUMNS + 1)));
        if first.len() > MAX_COLUMNS {
            bail!(LimitExceeded, "the file has {} columns; the limit is {MAX_COLUMNS}", sample.rows[0].width);
        }
        let body = sample.rows.get(1..).unwrap_or_default();
        let below = sample.evidence(body, first.len().max(1), format).await;
        let header_names = Vec::from_iter(first.iter().map(|name| clean_name(name, format.syntax.quote)));
        let by_types = || looks_like_header(&first, &below, format);
        let has_header = !first.is_empty()
            && match (options.header, table) {
                (Some(header), _) => header,
                _ if names_match(&header_names, options.names.iter()) => true,
                (None, Some(table)) if names_match(&header_names, table.columns.iter().map(|column| &column.name)) => {
                    true
                }
                _ if sample.marks_a_name() => true,
                (None, Some(table)) if options.names.is_empty() => !fits_by_position(&first, table, format),
                _ => by_types().unwrap_or(options.names.is_empty() || table.is_none()),
            };
        let mut names = choose_names(if has_header { &header_names } else { &[] }, &first, options, table)?;
        if let Some(table) = table.filter(|_| options.matches_by_position) {
            match_by_position(&mut names, table);
        }
        let file_mark = find_decimal_mark(&below).or((format.syntax.delimiter == b',').then_some(DecimalMark::Point));
        let columns = unique_names(&names).into_iter().enumerate().map(|(index, name)| {
            let mut evidence = below.get(index).cloned().unwrap_or_default();
            first.get(index).filter(|_| !has_header).into_iter().for_each(|value| evidence.observe(value));
            let style = Style {
                decimal_mark: options.decimal_mark.or(evidence.decimal_mark()).or(file_mark),
                date_order: options.date_order.or(evidence.date_order()),
            };
            let is_unnamed = has_header && names[index].is_empty();
            FileColumn { name, is_unnamed, data_type: None, nullable: true, style, time_format: None, target: None }
        });
        let mut columns = Vec::from_iter(columns);
        declare_types(&mut columns, options)?;
        if let Some(table) = table {
            match_table(&mut columns, table)?;
        }
        for (text, data_type) in
            [(&options.timestamp_format, DataType::Timestamp), (&options.date_format, DataType::Date)]
        {
            if let Some(text) = text.as_ref().filter(|_| !options.is_all_text) {
                let rows = sample.rows.iter().skip(has_header.into()).take(TIME_SAMPLE_ROWS);
                let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(sample.values(row).take(columns.len()))));
                apply_time_format(&mut columns, TimeFormat::new(text)?, data_type, &rows, format);
            }
        }
        for column in columns.iter_mut().filter(|_| options.is_all_text) {
            column.data_type.get_or_insert(DataType::Varchar);
        }
        Ok(Self {
            format: format.clone(),
            columns,
            has_header,
            keep_blank_rows: options.keep_blank_rows,
            null_padding: options.null_padding,
            max_rejected: options.max_rejected,
        })
    }
}

fn clean_name(name: &[u8], quote: u8) -> String {
    let quote = char::from(quote).to_string();
    String::from_utf8_lossy(name).trim().replace(&quote.repeat(2), &quote)
}

/// Whether most of `found` are among the `known` names.
fn names_match<'a>(found: &[String], known: impl Iterator<Item = &'a String>) -> bool {
    let known = Positions::of(known);
    let named = found.iter().filter(|name| !name.is_empty());
    named.clone().filter(|name| known.get(name).is_some()).count() * 2 > named.count()
}

/// Whether a row shows itself to be data: it has values, and not names, where the table has types other than text.
fn fits_by_position(row: &[&[u8]], table: &Table, format: &FieldFormat) -> bool {
    let has_digit = |value: &[u8]| value.iter().any(u8::is_ascii_digit) && !value[0].is_ascii_alphabetic();
    let is_value = |value: &[u8]| format.is_null(value) || has_digit(value) || !Evidence::of(value).is_text();
    let mut typed = row.iter().zip(table.columns.iter()).filter(|(_, column)| column.data_type != DataType::Varchar);
    typed.any(|(value, _)| is_value(value)) || looks_like_header(row, &[], format) == Some(false)
}

/// A name for each of the file's columns, empty where there is none.
fn choose_names(
    header: &[String],
    first: &[&[u8]],
    options: &CsvOptions,
    table: Option<&Table>,
) -> Result<Vec<String>> {
    let mut names = options.names.clone();
    if let Some(table) = table.filter(|_| header.is_empty() && names.is_empty()) {
        return Ok(table.columns.iter().map(|column| column.name.clone()).collect());
    }
    if first.is_empty() && names.is_empty() {
        bail!(InvalidFile, "the file is empty, so its columns are unknown. Create the table first, or set names");
    }
    if !first.is_empty() && names.len() > first.len() {
        bail!(InvalidArgument, "{} names are set, but the file has {} columns", names.len(), first.len());
    }
    names.extend((names.len()..first.len()).map(|index| header.get(index).cloned().unwrap_or_default()));
    Ok(names)
}

fn declare_types(columns: &mut [FileColumn], options: &CsvOptions) -> Result<()> {
    let positions = Positions::of(columns.iter().map(|column| &column.name));
    for (column, data_type) in columns.iter_mut().zip(&options.types_in_order) {
        column.data_type = Some(data_type.clone());
    }
    for (name, data_type) in &options.types {
        columns[positions.for_type(name)?].data_type = Some(data_type.clone());
    }
    Ok(())
}

/// To the columns of that type, and to those without one whose first values have the form.
fn apply_time_format(
    columns: &mut [FileColumn],
    time_format: TimeFormat,
    data_type: DataType,
    rows: &[Vec<&[u8]>],
    format: &FieldFormat,
) {
    let time_format = Arc::new(time_format);
    for (index, column) in columns.iter_mut().enumerate() {
        let values =
            rows.iter().filter_map(|row| row.get(index)).filter(|value| !value.is_empty() && !format.is_null(value));
        let (fitting, others): (Vec<&&[u8]>, Vec<_>) = values.partition(|value| time_format.parse(value).is_some());
        let applies = match &column.data_type {
            Some(declared) => *declared == data_type && (others.is_empty() || !fitting.is_empty()),
            None => others.is_empty() && !fitting.is_empty(),
        };
        if applies {
            (column.data_type, column.time_format) = (Some(data_type.clone()), Some(time_format.clone()));
        }
    }
}

fn match_table(columns: &mut Vec<FileColumn>, table: &Table) -> Result<()> {
    let positions = Positions::of_table(table);
    // Rows may end in empty fields, and so may the header.
    while columns.pop_if(|last| last.is_unnamed && positions.get(&last.name).is_none()).is_some() {}
    let mut is_filled = vec![false; table.columns.len()];
    for column in columns {
        let advice = "Set names to rename the file's columns, or header to false if its first line is data";
        let position = positions.in_table(&column.name, table, advice)?;
        let ColumnDefinition { name, data_type, nullable, auto_increment, .. } = &table.columns[position];
        if let Some(set) = column.data_type.replace(data_type.clone()).filter(|set| set != data_type) {
            bail!(TypeMismatch, "the type {set} is set for column \"{name}\", which is {data_type} in the table");
        }
        (column.nullable, column.target, is_filled[position]) = (*nullable || *auto_increment, Some(position), true);
    }
    match table.columns.iter().zip(is_filled).find(|(column, is_filled)| column.needs_value() && !is_filled) {
        Some((column, _)) => bail!(Constraint, "column \"{}\" is NOT NULL, but the file does not have it", column.name),
        None => Ok(()),
    }
}
