//! Parses one chunk into a part for each column. The chunk stays in the cache while its columns are read one by one.

use std::collections::BTreeMap;
use std::ops::Range;

use basalt_compute::calendar::split_timestamp;
use basalt_compute::text::TimeFormat;
use basalt_storage::Pacer;
use basalt_types::{Budget, DataType, Ints, Reservation, Result, Vector, error};

use super::cutter::Chunk;
use super::fault::{Fault, Problem};
use super::layout::{FileColumn, Layout};
use super::records::Records;
use crate::infer::{Evidence, Fields, Part};
use crate::{PURPOSE, find_failures};

/// What a part costs besides its values.
const PART_OVERHEAD_BYTES: u64 = 256;
/// The most that a field takes, beyond its text, while its column is being read.
const WORKING_BYTES_PER_ROW: u64 = 64;
/// Rows that are searched for bad values between pauses.
const SIFTED_ROWS: usize = 256;

pub struct HeldPart {
    pub part: Part,
    pub reservation: Reservation,
}

/// The first problem of each bad record, with a byte of the field at fault.
type Problems = BTreeMap<usize, (Problem, usize)>;

/// What one lane carries from chunk to chunk.
pub struct Parser {
    pub evidence: Vec<Evidence>,
    /// Lines of nothing but delimiters that were left out.
    pub blank_rows: u64,
    /// One for each bad row. It may stop at one more than can be rejected.
    pub faults: Vec<Fault>,
    faults_memory: Reservation,
    pub pacer: Pacer,
}

impl Parser {
    pub fn new(layout: &Layout, budget: &Budget) -> Self {
        let (evidence, faults_memory) =
            (vec![Evidence::default(); layout.columns.len()], budget.reservation("keeping rejected rows"));
        Self { evidence, blank_rows: 0, faults: Vec::new(), faults_memory, pacer: Pacer::default() }
    }

    /// Gives no parts if there are no rows. After a fault that cannot be rejected, they are of no use.
    pub async fn parse(&mut self, chunk: Chunk, layout: &Layout, budget: &Budget) -> Result<Vec<HeldPart>> {
        let Chunk { text, first_line, mut reservation, .. } = chunk;
        let mut records = Records::split(text, layout.format.syntax, &mut reservation, &mut self.pacer).await?;
        if layout.null_padding {
            let text = records.padded(layout.columns.len(), &layout.format.null_texts[0], &mut reservation)?;
            records = Records::split(text, layout.format.syntax, &mut reservation, &mut self.pacer).await?;
        }
        reservation.grow(WORKING_BYTES_PER_ROW * records.len() as u64)?;
        let mut problems = find_bad_text(&records);
        let mut rows = self.find_rows(&records, layout, &mut problems);
        if layout.max_rejected > 0 {
            // Values of a row that is left out must not bear on the types, so the bad ones are found on a copy first.
            reservation.grow(reservation.bytes())?;
            self.sift(records.clone(), &rows, layout, &mut problems).await?;
            rows.retain(|&first| {
                problems.is_empty() || !problems.contains_key(&records.locate(records.start(first as usize)).0)
            });
            self.report(std::mem::take(&mut problems), &records, first_line, layout).await?;
        }
        let mut parts = Vec::new();
        for column in (0..layout.columns.len()).filter(|_| !rows.is_empty()) {
            let mut reservation = budget.reservation(PURPOSE);
            match self.read_column(&mut records, &rows, column, layout, &mut reservation)? {
                Ok(part) => {
                    reservation.resize(part.bytes() + PART_OVERHEAD_BYTES)?;
                    parts.push(HeldPart { part, reservation });
                }
                Err((problem, row)) => {
                    note(problem, records.start(rows[row] as usize + column), &records, &mut problems)
                }
            }
            self.pacer.advance(2 * rows.len()).await;
        }
        self.report(problems, &records, first_line, layout).await?;
        Ok(parts)
    }

    async fn report(&mut self, problems: Problems, records: &Records, mut line: u64, layout: &Layout) -> Result<()> {
        let mut counted = 0;
        for (count, (record, (problem, position))) in (0..=layout.max_rejected).zip(problems) {
            let span = records.span(record);
            (line, counted) = (line + records.lines_in(counted..span.start), span.start);
            self.faults_memory.grow(2 * span.len() as u64 + 4 * PART_OVERHEAD_BYTES)?;
            // An open quote takes the rest of the file with it, which is more than one bad row.
            let is_final = matches!(problem, Problem::OpenQuote) && count < layout.max_rejected;
            let fault = Fault::new(problem, position, records, line, &layout.columns);
            if is_final {
                return Err(fault.error);
            }
            self.faults.push(fault);
            self.pacer.advance(256).await;
        }
        Ok(())
    }

    /// The first field of each row that is well formed.
    fn find_rows(&mut self, records: &Records, layout: &Layout, problems: &mut Problems) -> Vec<u32> {
        let width = layout.columns.len();
        let mut rows = Vec::with_capacity(records.len());
        for record in 0..records.len() {
            let fields = records.fields(record);
            if records.is_comment(fields.start) {
                problems.remove(&record);
                continue;
            }
            // With one column, an empty line is how NULL is written.
            if width > 1 && (fields.len() == 1 || !layout.keep_blank_rows) && records.is_blank(fields.clone()) {
                self.blank_rows += u64::from(fields.len() > 1);
                continue;
            }
            let surplus = (fields.start + width..fields.end).find(|&field| !records.raw(field).is_empty());
            if let Some(field) = surplus.or((fields.len() < width).then_some(fields.end - 1)) {
                problems.entry(record).or_insert((Problem::Width, records.start(field)));
            } else if problems.is_empty() || !problems.contains_key(&record) {
                rows.push(fields.start as u32);
            }
        }
        rows
    }

    /// Finds every row with a value that [`Parser::read_column`] would fail on.
    async fn sift(
        &mut self,
        mut records: Records,
        rows: &[u32],
        layout: &Layout,
        problems: &mut Problems,
    ) -> Result<()> {
        for (index, column) in layout.columns.iter().enumerate() {
            for rows in rows.chunks(SIFTED_ROWS) {
                let (fields, malformed) = records.take_column(rows, index, &layout.format);
                let mut found = Vec::from_iter(malformed.into_iter().map(|row| (Problem::TextAfterQuote, row)));
                if let Some(data_type) = &column.data_type {
                    let attempt = |rows: Range<usize>| {
                        let (spans, validity) = (fields.spans[rows.clone()].into(), fields.validity[rows].into());
                        read_declared(&Fields { text: fields.text, spans, validity }, column, data_type)
                    };
                    let failures = find_failures(rows.len(), usize::MAX, &mut |rows| {
                        attempt(rows).map(drop).map_err(|_| error!(Conversion, ""))
                    })?;
                    found.extend(
                        failures.into_iter().filter_map(|(row, _)| Some((attempt(row..row + 1).err()?.0, row))),
                    );
                }
                self.pacer.advance(4 * rows.len() + 256 * found.len()).await;
                found.into_iter().for_each(|(problem, row)| {
                    note(problem, records.start(rows[row] as usize + index), &records, problems)
                });
            }
        }
        Ok(())
    }

    fn read_column(
        &mut self,
        records: &mut Records,
        rows: &[u32],
        index: usize,
        layout: &Layout,
        reservation: &mut Reservation,
    ) -> Result<Result<Part, (Problem, usize)>> {
        let (column, evidence) = (&layout.columns[index], &mut self.evidence[index]);
        let (fields, malformed) = records.take_column(rows, index, &layout.format);
        if let Some(&row) = malformed.first() {
            return Ok(Err((Problem::TextAfterQuote, row)));
        }
        reservation.grow(fields.text_bytes() as u64)?;
        let Some(data_type) = &column.data_type else {
            let part = Part::read(&fields, evidence.is_text());
            part.testify(evidence);
            return Ok(Ok(part));
        };
        Ok(read_declared(&fields, column, data_type).map(Part::Plain))
    }
}

fn note(problem: Problem, position: usize, records: &Records, problems: &mut Problems) {
    problems.entry(records.locate(position).0).or_insert((problem, position));
}

fn read_declared(fields: &Fields, column: &FileColumn, data_type: &DataType) -> Result<Vector, (Problem, usize)> {
    let values = match &column.time_format {
        Some(format) => read_formatted(fields, format, data_type),
        None => {
            Part::read(fields, matches!(data_type, DataType::Varchar | DataType::Blob)).convert(data_type, column.style)
        }
    };
    let values = values.map_err(|row| (Problem::Unfit(fields.get(row).to_vec(), data_type.clone()), row))?;
    match values
        .validity()
        .filter(|_| !column.nullable)
        .and_then(|validity| validity.iter().position(|&valid| valid == 0))
    {
        Some(row) => Err((Problem::Missing, row)),
        None => Ok(values),
    }
}

/// Fails with the first row that does not have the form.
fn read_formatted(fields: &Fields, format: &TimeFormat, data_type: &DataType) -> Result<Vector, usize> {
    let validity =
        Vec::from_iter((0..fields.spans.len()).map(|row| u8::from(!fields.get(row).trim_ascii().is_empty())));
    let read = |row: usize| match format.parse(fields.get(row)) {
        None if validity[row] == 0 => Ok(0),
        Some(micros) if *data_type == DataType::Date => Ok(split_timestamp(micros).0),
        micros => micros.ok_or(row),
    };
    let values = Ints::from_values(&(0..validity.len()).map(read).collect::<Result<Vec<_>, _>>()?);
    Ok(Vector::from(values).with_validity(validity.contains(&0).then(|| validity.into())))
}

/// The records with a byte that is not UTF-8, and one whose quote is not closed.
pub fn find_bad_text(records: &Records) -> Problems {
    let (mut problems, mut start) = (Problems::new(), 0);
    if records.ends_in_quotes {
        note(Problem::OpenQuote, records.start(records.fields(records.len()).end - 1), records, &mut problems);
    }
    while let Err(error) = simdutf8::compat::from_utf8(&records.text()[start..]) {
        let position = start + error.valid_up_to();
        note(Problem::InvalidText, position, records, &mut problems);
        start = records.span(records.locate(position).0).end;
    }
    problems
}
