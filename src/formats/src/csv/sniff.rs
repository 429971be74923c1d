//! Finds the line end, the delimiter, title rows and the header from the start of a file.

use std::cmp::Reverse;

use basalt_compute::text::parse_integer;
use basalt_types::task::{pause, wait_for};
use basalt_types::{Budget, Reservation, Result};

use super::CsvOptions;
use super::cutter::{LONGEST_RECORD, make_room, record_too_long};
use super::records::FieldFormat;
use super::sample::{Row, Sample};
use super::scan::Syntax;
use crate::PURPOSE;
use crate::feed::Supply;
use crate::infer::Evidence;
use crate::text_source::{INVALID_BYTE, TextSource};

/// Of two that fit equally well the earlier wins: values hold commas more often than tabs or semicolons.
pub const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLE_BYTES: usize = 32 << 10;
/// The sample grows until it has this many rows, or at least one row and [`AMPLE_BYTES`].
const SAMPLE_ROWS: usize = 20;
const AMPLE_BYTES: usize = 2 << 20;
const MOST_TITLE_ROWS: usize = 100;

/// The text that has been read so far.
pub struct Head {
    pub text: Vec<u8>,
    pub is_whole_file: bool,
    pub reservation: Reservation,
}

impl Head {
    async fn read_to(&mut self, len: usize, source: &mut TextSource) -> Result<()> {
        while self.text.len() <= len && !self.is_whole_file {
            make_room(&mut self.text, 2 * SAMPLE_BYTES, &mut self.reservation)?;
            let read = || match source.read(&mut self.text, SAMPLE_BYTES) {
                Supply::Starved => None,
                supply => Some(matches!(supply, Supply::Ended)),
            };
            self.is_whole_file = wait_for(read).await;
            pause().await;
        }
        Ok(())
    }
}

pub struct Sniffed {
    pub head: Head,
    /// Where the sample starts in the head.
    pub offset: usize,
    /// Without its title rows.
    pub sample: Sample,
    pub format: FieldFormat,
    pub title_rows: usize,
}

impl Sniffed {
    /// The line ends before a byte of the head.
    pub fn lines_before(&self, position: usize) -> u64 {
        memchr::memchr_iter(self.format.syntax.line_end, &self.head.text[..position]).count() as u64
    }
}

pub async fn sniff(source: &mut TextSource, options: &CsvOptions, budget: &Budget) -> Result<Sniffed> {
    let mut head = Head { text: Vec::new(), is_whole_file: false, reservation: budget.reservation(PURPOSE) };
    let quote = options.quote.map_or(b'"', |quote| if quote == 0 { INVALID_BYTE } else { quote });
    // The sample is cut at set lengths, so that the outcome does not depend on how the bytes arrive.
    let mut len = SAMPLE_BYTES;
    loop {
        head.read_to(len, source).await?;
        let is_complete = head.text.len() <= len;
        let line_end = find_line_end(&head.text[..head.text.len().min(len)], quote);
        if is_complete && head.text.last().is_some_and(|&last| last != line_end) {
            head.text.push(line_end);
        }
        let text = if is_complete { &head.text } else { &head.text[..len] };
        let (offset, declared) = skip_lines(text, line_end, options.skip);
        let [escape, comment] = [options.escape, options.comment]
            .map(|byte| byte.filter(|&byte| byte != 0 && byte != quote).unwrap_or(INVALID_BYTE));
        let syntax = Syntax { delimiter: INVALID_BYTE, quote, escape, comment, line_end };
        let mut format = FieldFormat {
            syntax,
            null_texts: [options.null_text.clone().unwrap_or_default()]
                .iter()
                .chain(&options.other_null_texts)
                .map(|text| text.clone().into())
                .collect(),
            is_padded: false,
            quotes_everything: false,
        };
        let (mut sample, title_rows) =
            split(&text[offset..], options.delimiter.or(declared), options, &format, budget).await?;
        if is_complete || sample.rows.len() >= if len < AMPLE_BYTES { SAMPLE_ROWS } else { 1 } {
            sample.rows.drain(..title_rows);
            format.syntax = sample.syntax;
            format.is_padded = sample.is_padded();
            format.quotes_everything = options.null_text.is_none() && sample.quotes_everything();
            return Ok(Sniffed { head, offset, sample, format, title_rows });
        }
        if len >= LONGEST_RECORD {
            return Err(record_too_long(options.skip.unwrap_or(0) + 1));
        }
        len *= 2;
    }
}

/// CR counts only if a line ends in it and none in LF. A sample may stop between the two of a CRLF.
fn find_line_end(text: &[u8], quote: u8) -> u8 {
    let unquoted = || text.split(|&byte| byte == quote).step_by(2);
    let has_lone_cr = || unquoted().any(|text| text.windows(2).any(|pair| pair[0] == b'\r' && pair[1] != b'\r'));
    let has_lf = memchr::memchr(b'\r', text).is_none() || unquoted().any(|text| text.contains(&b'\n'));
    if !has_lf && has_lone_cr() { b'\r' } else { b'\n' }
}

/// Passes over the lines that the caller said to, or else Excel's `sep=;`, whose delimiter it also gives.
fn skip_lines(text: &[u8], line_end: u8, lines: Option<u64>) -> (usize, Option<u8>) {
    let mut ends = memchr::memchr_iter(line_end, text).map(|end| end + 1);
    match (lines, text) {
        (Some(lines @ 1..), _) => {
            (ends.nth(usize::try_from(lines - 1).unwrap_or(usize::MAX)).unwrap_or(text.len()), None)
        }
        (None, &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..])
            if delimiter.is_ascii_punctuation() || delimiter == b'\t' =>
        {
            (ends.next().unwrap_or(text.len()), Some(delimiter))
        }
        _ => (0, None),
    }
}

/// Splits by the delimiter that gives the most rows of one width, and counts the title rows. A file of one column has
/// no delimiter, so its values may hold any.
async fn split(
    text: &[u8],
    delimiter: Option<u8>,
    options: &CsvOptions,
    format: &FieldFormat,
    budget: &Budget,
) -> Result<(Sample, usize)> {
    let mut best: Option<(usize, Sample, usize)> = None;
    for &candidate in delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref) {
        if candidate == format.syntax.quote || memchr::memchr(candidate, text).is_none() {
            continue;
        }
        let sample = Sample::new(text, Syntax { delimiter: candidate, ..format.syntax }, budget).await?;
        if best.is_none() && sample.rows.is_empty() && sample.records.ends_in_quotes {
            best = Some((0, sample, 0));
            continue;
        }
        let Some((width, count)) = usual_width(&sample.rows) else { continue };
        let titles = if options.skip.is_some() || options.header == Some(false) {
            0
        } else {
            count_titles(&sample, width, format).await
        };
        let explains_first_row = sample.rows[titles].width > 1;
        if explains_first_row && best.as_ref().is_none_or(|(most, ..)| count > *most) {
            best = Some((count, sample, titles));
        }
    }
    match best {
        Some((_, sample, titles)) => Ok((sample, titles)),
        None => {
            let syntax = Syntax { delimiter: delimiter.unwrap_or(INVALID_BYTE), ..format.syntax };
            Ok((Sample::new(text, syntax, budget).await?, 0))
        }
    }
}

/// The commonest width above one, and how many rows have it.
fn usual_width(rows: &[Row]) -> Option<(usize, usize)> {
    let mut counts: Vec<(usize, usize)> = Vec::new();
    for row in rows.iter().filter(|row| row.width > 1) {
        match counts.iter_mut().find(|(width, _)| *width == row.width) {
            Some((_, count)) => *count += 1,
            None => counts.push((row.width, 1)),
        }
    }
    counts.into_iter().min_by_key(|&(_, count)| Reverse(count))
}

/// Titles are the sparse rows above a header. Since dropping data would be far worse than an error, there must be a
/// sign that the row below them is one: a blank line above it, typed columns below it, or many fields.
async fn count_titles(sample: &Sample, width: usize, format: &FieldFormat) -> usize {
    let is_comment = |row: &Row| row.width != width && sample.records.text()[sample.start(row.record)] == b'#';
    let most_filled = sample.rows.iter().map(|row| row.filled).max().unwrap_or(0);
    let is_sparse = |row: &Row| row.filled == 1 || row.filled * 2 <= most_filled || is_comment(row);
    let titles = sample.rows.iter().take(MOST_TITLE_ROWS).take_while(|row| is_sparse(row)).count();
    let (above, [header, body @ ..]) = sample.rows.split_at(titles) else { return 0 };
    let indent = |row: &Row| sample.values(row).take_while(|value| value.is_empty()).count();
    // A header with no name for its first column is sparse too.
    if titles == 0 || body.is_empty() || header.width != width || indent(&above[0]) > indent(header) {
        return 0;
    }
    let names = Vec::from_iter(sample.values(header));
    let is_header = looks_like_header(&names, &sample.evidence(body, width, format).await, format);
    let is_set_apart = sample.rows[1..=titles].iter().any(|row| row.follows_blank) || above.iter().all(is_comment);
    let are_single = above.iter().all(|row| row.filled == 1 || is_comment(row));
    let is_much_wider =
        width > 2 && above.iter().all(|row| row.width == 1) && body.iter().all(|row| row.width == width);
    if is_header.unwrap_or(is_set_apart || (are_single && is_much_wider)) { titles } else { 0 }
}

/// Whether the first row is a header, if the types of its values and of those `below` tell.
pub fn looks_like_header(first: &[&[u8]], below: &[Evidence], format: &FieldFormat) -> Option<bool> {
    let is_name = |(value, below): (&&[u8], &Evidence)| {
        let mut column = below.clone();
        column.observe(value);
        below.is_typed() && column.is_text() && !format.is_null(value) && !is_code(value)
    };
    if first.iter().zip(below).any(is_name) {
        return Some(true);
    }
    let typed = Vec::from_iter(first.iter().filter(|value| could_be_value(value)));
    let year = |value: &[u8]| parse_integer(value).filter(|year| value.len() == 4 && (1900..2100).contains(year));
    let are_years = typed.len() > 1
        && typed.windows(2).all(|pair| year(pair[0]).is_some_and(|first| year(pair[1]) == Some(first + 1)));
    (!typed.is_empty()).then_some(are_years)
}

/// Whether it would make a first row look like data.
pub fn could_be_value(text: &[u8]) -> bool {
    Evidence::of(text).is_typed() || is_code(text)
}

/// Digits with a leading zero.
pub fn is_code(value: &[u8]) -> bool {
    value.starts_with(b"0") && value.iter().all(u8::is_ascii_digit)
}
