//! Parses one chunk into a part for each column. The chunk stays in the cache while its columns are read one by one.

use basalt_storage::Pacer;
use basalt_types::{Budget, DataType, Reservation, Result};

use super::cutter::Chunk;
use super::fault::{Fault, Problem};
use super::layout::Layout;
use super::records::Records;
use crate::PURPOSE;
use crate::infer::{Evidence, Part};

/// What a part costs besides its values.
const PART_OVERHEAD_BYTES: u64 = 256;
/// The most that a field takes, beyond its text, while its column is being read.
const WORKING_BYTES_PER_ROW: u64 = 64;

pub struct HeldPart {
    pub part: Part,
    pub reservation: Reservation,
}

/// What one lane carries from chunk to chunk.
pub struct Parser {
    pub evidence: Vec<Evidence>,
    /// Lines of nothing but delimiters that were left out.
    pub blank_rows: u64,
    pub fault: Option<Fault>,
    pub pacer: Pacer,
}

impl Parser {
    pub fn new(layout: &Layout) -> Self {
        let evidence = vec![Evidence::default(); layout.columns.len()];
        Self { evidence, blank_rows: 0, fault: None, pacer: Pacer::default() }
    }

    /// Gives no parts if there are no rows. After a fault, they are of no use.
    pub async fn parse(&mut self, chunk: Chunk, layout: &Layout, budget: &Budget) -> Result<Vec<HeldPart>> {
        let Chunk { text, first_line, mut reservation, .. } = chunk;
        let mut records = Records::split(text, layout.format.syntax, &mut reservation, &mut self.pacer).await?;
        let fault =
            |problem, position, records: &Records| Fault::new(problem, position, records, first_line, &layout.columns);
        reservation.grow(WORKING_BYTES_PER_ROW * records.len() as u64)?;
        let (rows, problem) = self.find_rows(&records, layout);
        if let Some((problem, position)) = problem {
            fault(problem, position, &records).record(&mut self.fault);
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
                    fault(problem, records.start(rows[row] as usize + column), &records).record(&mut self.fault);
                }
            }
            self.pacer.advance(2 * rows.len()).await;
        }
        Ok(parts)
    }

    /// The first field of each row, up to the first row that is malformed, and what is wrong there.
    fn find_rows(&mut self, records: &Records, layout: &Layout) -> (Vec<u32>, Option<(Problem, usize)>) {
        let width = layout.columns.len();
        let problem = find_bad_text(records);
        let sound_records = problem.as_ref().map_or(records.len(), |(_, position)| records.locate(*position).0);
        let mut rows = Vec::with_capacity(sound_records);
        for fields in (0..sound_records).map(|record| records.fields(record)) {
            // With one column, an empty line is how NULL is written.
            if width > 1 && (fields.len() == 1 || !layout.keep_blank_rows) && records.is_blank(fields.clone()) {
                self.blank_rows += u64::from(fields.len() > 1);
                continue;
            }
            let surplus = (fields.start + width..fields.end).find(|&field| !records.raw(field).is_empty());
            if let Some(field) = surplus.or((fields.len() < width).then_some(fields.end - 1)) {
                return (rows, Some((Problem::Width, records.start(field))));
            }
            rows.push(fields.start as u32);
        }
        (rows, problem)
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
        let fields = match records.take_column(rows, index, &layout.format) {
            Ok(fields) => fields,
            Err(row) => return Ok(Err((Problem::TextAfterQuote, row))),
        };
        reservation.grow(fields.text_bytes() as u64)?;
        let Some(data_type) = &column.data_type else {
            let part = Part::read(&fields, evidence.is_text());
            part.testify(evidence);
            return Ok(Ok(part));
        };
        let part = Part::read(&fields, matches!(data_type, DataType::Varchar | DataType::Blob));
        Ok(match part.convert(data_type, column.style) {
            Ok(values) => match values.validity().filter(|_| !column.nullable) {
                Some(validity) => Err((Problem::Missing, validity.iter().take_while(|&&valid| valid != 0).count())),
                None => Ok(Part::Plain(values)),
            },
            Err(row) => Err((Problem::Unfit(fields.get(row).to_vec(), data_type.clone()), row)),
        })
    }
}

/// The first byte that is not UTF-8, or else the start of a field whose quote is not closed.
pub fn find_bad_text(records: &Records) -> Option<(Problem, usize)> {
    if let Err(error) = simdutf8::compat::from_utf8(records.text()) {
        return Some((Problem::InvalidText, error.valid_up_to()));
    }
    records.ends_in_quotes.then(|| (Problem::OpenQuote, records.start(records.fields(records.len()).end - 1)))
}
