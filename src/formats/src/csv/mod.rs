//! Loads CSV as it streams in.
//!
//! `sniff` and `layout` settle the dialect and the columns from the first lines. `cutter` cuts the rest into chunks,
//! which `lanes` parse on all threads into `draft` packs. Once the last row is in, the types are chosen and the drafts
//! become packs.

mod cutter;
mod draft;
pub mod events;
mod fault;
mod lanes;
mod layout;
mod notes;
mod options;
mod parse;
mod records;
mod sample;
mod scan;
mod sniff;
mod writer;

use std::sync::Arc;

use basalt_storage::{ColumnDefinition, EncodedColumn, NewPacks, Pacer, Table};
use basalt_types::task::work;
use basalt_types::{DataType, Result, TaskContext, bail};

use self::cutter::Cutter;
use self::draft::{Draft, Output};
use self::fault::{Fault, Problem, shown};
use self::lanes::Parsed;
use self::layout::Layout;
pub use self::options::{CsvOptions, Dialect};
use self::sniff::Sniffed;
pub use self::writer::CsvWriter;
use crate::infer::{Style, find_decimal_mark};
use crate::text_source::{INVALID_BYTE, TextSource};
use crate::{Feed, Loaded};

/// Reads all of `feed` into packs for `table`, or for a new table if there is none.
pub async fn load_csv(context: TaskContext, feed: Feed, options: CsvOptions, table: Option<&Table>) -> Result<Loaded> {
    options.check()?;
    let mut source = TextSource::new(feed, context.progress.clone());
    let sniffed = sniff::sniff(&mut source, &options, &context.budget).await?;
    check_first_row(&sniffed)?;
    let layout = Arc::new(Layout::new(&sniffed, &options, table).await?);
    let dialect = describe(&sniffed, &layout, &options);
    let mut notes = Vec::from_iter(notes::on_dialect(&sniffed, dialect.skip));

    let start = match sniffed.sample.rows.first() {
        Some(first) if layout.has_header => sniffed.offset + sniffed.sample.start(first.record + 1),
        Some(first) if sniffed.title_rows > 0 => sniffed.offset + sniffed.sample.start(first.record),
        Some(_) => sniffed.offset,
        None => sniffed.head.text.len(),
    };
    let first_line = sniffed.lines_before(start) + 1;
    let Sniffed { mut head, sample, .. } = sniffed;
    drop(sample);
    head.text.drain(..start);
    let cutter = Cutter::new(source, head.text, first_line, layout.format.syntax, layout.columns.len(), &context);
    let parsed = lanes::parse_all(cutter, layout.clone(), &context).await?;

    if parsed.blank_rows > 0 {
        let rows = parsed.blank_rows;
        notes.push(format!("Rows with no values were left out ({rows}). Set keepBlankRows to load them as NULLs."));
    }
    let (columns, outputs) = match table {
        Some(table) => (table.columns.to_vec(), outputs_for_table(&layout, table)),
        None => choose_types(&layout, &parsed, &options, &mut notes),
    };
    let outputs: Arc<[Output]> = outputs.into();
    let encoded = finish(parsed.drafts, &outputs, &context).await?;
    let mut pacer = Pacer::default();
    for (index, (output, column)) in outputs.iter().zip(&columns).enumerate() {
        if output
            .source
            .is_some_and(|source| layout.columns[source].data_type.is_none() && parsed.evidence[source].is_text())
        {
            notes.extend(notes::on_text_column(&encoded, index, &column.name, &mut pacer).await);
        }
    }
    notes.extend(notes::on_last_row(&encoded));
    notes::shorten(&mut notes);

    let (mut packs, count) = (NewPacks::default(), encoded.len());
    (1..).zip(encoded).for_each(|(number, columns)| packs.push(columns, number < count));
    let given = (0..outputs.len()).filter(|&column| outputs[column].source.is_some()).collect();
    Ok(Loaded { columns, given, packs, notes, rejected: parsed.rejected, dialect: Some(dialect) })
}

/// Refuses what is not CSV at all, and a first row that cannot give names.
fn check_first_row(sniffed: &Sniffed) -> Result<()> {
    let Sniffed { head, sample, offset, .. } = sniffed;
    let kind = match head.text.as_slice() {
        [0x1f, 0x8b, ..] => "compressed with gzip twice",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed with zstd",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            "compressed with bzip2 or xz"
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook",
        [b'P', b'K', 3, 4, ..] => "a ZIP archive or an Excel workbook",
        [0, _, 0, ..] | [_, 0, _, 0, ..] => "binary, or UTF-16 without a byte-order mark",
        _ => "",
    };
    if !kind.is_empty() {
        bail!(Unsupported, "the file is {kind}, which cannot be loaded. Save it as CSV in UTF-8");
    }
    let last = sample.rows.first().map_or(usize::MAX, |first| first.record);
    let is_text = |record: &usize| !sample.records.is_comment(sample.records.fields(*record).start);
    match parse::find_bad_text(&sample.records).into_iter().find(|(record, _)| is_text(record)) {
        Some((_, (Problem::OpenQuote, _))) if !head.is_whole_file => Ok(()),
        Some((record, (problem, position))) if record <= last => {
            let line = sniffed.lines_before(offset + sample.start(record)) + 1;
            Err(Fault::new(problem, position, &sample.records, line, &[]).error)
        }
        _ => Ok(()),
    }
}

fn describe(sniffed: &Sniffed, layout: &Layout, options: &CsvOptions) -> Dialect {
    let Sniffed { sample, offset, .. } = sniffed;
    let first_row = sample.rows.first().filter(|_| layout.has_header || sniffed.title_rows > 0);
    let skip = sniffed.lines_before(offset + first_row.map_or(0, |first| sample.start(first.record)));

    Dialect {
        delimiter: Some(sample.syntax.delimiter).filter(|&delimiter| delimiter != INVALID_BYTE).unwrap_or(b','),
        quote: options.quote.unwrap_or(b'"'),
        header: layout.has_header,
        skip,
    }
}

fn outputs_for_table(layout: &Layout, table: &Table) -> Vec<Output> {
    let absent = |column: &ColumnDefinition| Output {
        source: None,
        data_type: column.data_type.clone(),
        style: Style::default(),
    };
    let mut outputs = Vec::from_iter(table.columns.iter().map(absent));
    for (source, column) in layout.columns.iter().enumerate() {
        column.target.into_iter().for_each(|target| outputs[target].source = Some(source));
    }
    outputs
}

fn choose_types(
    layout: &Layout,
    parsed: &Parsed,
    options: &CsvOptions,
    notes: &mut Vec<String>,
) -> (Vec<ColumnDefinition>, Vec<Output>) {
    let given = Style { decimal_mark: options.decimal_mark, date_order: options.date_order };
    let file_mark = find_decimal_mark(&parsed.evidence);
    // Spreadsheets save the empty columns beside a table.
    let is_margin =
        |index: usize| layout.columns[index].is_unnamed && parsed.drafts.iter().all(|draft| draft.is_all_null(index));
    let count = layout.columns.len();
    let kept = (0..count).find(|&index| !is_margin(index)).unwrap_or(0)
        ..(0..count).rfind(|&index| !is_margin(index)).map_or(count, |last| last + 1);
    // The first column often has no name: that is how data frames save their index.
    if let Some(index) = kept.clone().skip(1).find(|&index| layout.columns[index].is_unnamed) {
        notes.push(format!(
            "The header has no name for column {}. If the names are on a later line, set skip.",
            index + 1
        ));
    }
    let choose = |index: usize| {
        let column = &layout.columns[index];
        let verdict = match &column.data_type {
            Some(data_type) => Ok((data_type.clone(), column.style)),
            None => parsed.evidence[index].verdict(given, file_mark, layout.format.syntax.delimiter),
        };
        let (data_type, style) = verdict.unwrap_or_else(|reason| {
            notes.push(format!("Column {} stays text: {reason}.", shown(column.name.as_bytes())));
            (DataType::Varchar, given)
        });
        (ColumnDefinition::new(&column.name, data_type.clone()), Output { source: Some(index), data_type, style })
    };
    kept.map(choose).unzip()
}

async fn finish(drafts: Vec<Draft>, outputs: &Arc<[Output]>, context: &TaskContext) -> Result<Vec<Vec<EncodedColumn>>> {
    let lanes = Vec::from_iter(drafts.into_iter().map(|draft| {
        let (outputs, budget) = (outputs.clone(), context.budget.clone());
        work(async move { draft.finish(&outputs, &budget).await })
    }));
    context.parallel(lanes).await
}
