//! A run of values that has no type yet, and its conversion to one. No conversion rounds an exact number or drops a
//! time of day.

use basalt_compute::calendar::split_timestamp;
use basalt_compute::cast::cast;
use basalt_compute::text::{parse_timestamp, write_timestamp, write_timestamp_ns};
use basalt_types::{Budget, Data, DataType, Selection, StringsBuilder, Texts, Vector};

use super::compact::Compact;
use super::dates::{Moment, read_moment};
use super::numbers::{fits_scale, standardize};
use super::{DateOrder, DecimalMark, Evidence, Fields};
use crate::cast_exactly;

/// How a column is written, as far as that is known. A value whose meaning depends on something unknown is refused.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
}

pub enum Part {
    Compact(Compact),
    /// Text, or values that already have the type declared for their column.
    Plain(Vector),
}

impl Part {
    pub fn read(fields: &Fields, is_text: bool) -> Self {
        let compact = if is_text { None } else { Compact::read(fields) };
        compact.map_or_else(|| Self::Plain(fields.to_vector()), Self::Compact)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Compact(compact) => compact.len(),
            Self::Plain(values) => values.len(),
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Compact(compact) => compact.bytes(),
            Self::Plain(values) => match values.data() {
                Data::Texts(texts) => texts.strings().bytes() + 2 * texts.len() as u64,
                _ => values.bytes(),
            },
        }
    }

    pub fn testify(&self, evidence: &mut Evidence) {
        match self {
            _ if evidence.is_text() => {}
            Self::Compact(compact) => compact.testify(evidence),
            Self::Plain(values) => {
                let strings = values.texts().strings();
                evidence.observe_all(&mut (0..strings.len()).map(|index| strings.get(index)));
            }
        }
    }

    /// Fails with the first row that does not fit.
    pub fn convert(&self, data_type: &DataType, style: Style) -> Result<Vector, usize> {
        let compact = match self {
            Self::Compact(compact) => compact,
            Self::Plain(texts) => {
                return parse_repeated(texts, data_type, style).map_or_else(|| parse(texts, data_type, style), Ok);
            }
        };
        let Some(values) = compact.convert(data_type, style) else {
            return parse(&compact.to_text(), data_type, style);
        };
        let Some(exceptions) = &compact.exceptions else { return Ok(values) };
        let parsed = parse(&exceptions.texts.clone().into(), data_type, style);
        Ok(Compact::merge(values, parsed.map_err(|index| exceptions.rows[index] as usize)?, &exceptions.rows))
    }
}

/// Parses each distinct value once, where that is less work and all of them fit.
fn parse_repeated(values: &Vector, data_type: &DataType, style: Style) -> Option<Vector> {
    let texts = values.texts();
    (*data_type != DataType::Varchar && 2 * texts.strings().len() <= texts.len()).then_some(())?;
    let distinct = parse(&Texts::plain(texts.strings().clone()).into(), data_type, style).ok()?;
    let parsed = distinct.gather(&Selection::new(texts.codes().offsets_from(0).to_vec()));
    let validity = (0..values.len()).map(|row| u8::from(values.is_valid(row) && parsed.is_valid(row))).collect();
    Some(parsed.with_validity(Some(validity)))
}

/// Rewrites each value in SQL's spelling and leaves the rest to CAST. Blank text is NULL, except as text.
fn parse(texts: &Vector, data_type: &DataType, style: Style) -> Result<Vector, usize> {
    let standard = match data_type {
        DataType::Varchar => return Ok(texts.clone()),
        DataType::Blob => texts.clone(),
        _ => {
            let mut strings = StringsBuilder::with_capacity(texts.len(), 8 * texts.len());
            let (mut validity, mut scratch) = (Vec::with_capacity(texts.len()), Vec::new());
            for (row, text) in texts.texts().iter().map(<[u8]>::trim_ascii).enumerate() {
                let is_present = texts.is_valid(row) && !text.is_empty();
                validity.push(u8::from(is_present));
                // No type takes the empty text, so CAST reports the rows that are refused here.
                strings.push(
                    is_present.then(|| respell(text, data_type, style, &mut scratch)).flatten().unwrap_or_default(),
                );
            }
            Vector::from(Texts::plain(strings.finish())).with_validity(Some(validity.into()))
        }
    };
    if data_type.is_nested() {
        let read = |texts: &Vector| cast_exactly(texts, &DataType::Varchar, data_type, &Budget::unlimited());
        let is_unfit = |&row: &usize| read(&standard.slice(row..row + 1)).is_err();
        return read(&standard).map_err(|_| (0..standard.len()).find(is_unfit).unwrap_or(0));
    }
    let values = cast(&standard, &DataType::Varchar, data_type, true).map_err(|_| 0usize)?;
    (0..values.len()).find(|&row| standard.is_valid(row) && !values.is_valid(row)).map_or(Ok(values), Err)
}

fn respell<'a>(text: &'a [u8], data_type: &DataType, style: Style, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    match data_type {
        DataType::Date | DataType::Timestamp => {
            let micros = read_in_order(text, style.date_order).filter(|moment| moment.nanos == 0)?.micros;
            scratch.clear();
            write_timestamp(scratch, micros);
            (*data_type == DataType::Timestamp || split_timestamp(micros).1 == 0).then_some(scratch)
        }
        DataType::TimestampNs => {
            scratch.clear();
            write_timestamp_ns(scratch, read_in_order(text, style.date_order)?.in_nanos()?);
            Some(scratch)
        }
        // CAST knows the names of zones.
        DataType::TimestampTz if !starts_with_year(text) => respell(text, &DataType::Timestamp, style, scratch),
        _ if data_type.is_numeric() => {
            let number = respell_number(text, style.decimal_mark, scratch)?;
            (data_type.is_float() || fits_scale(number, data_type.scale())).then_some(number)
        }
        _ => Some(text),
    }
}

fn respell_number<'a>(text: &'a [u8], mark: Option<DecimalMark>, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mark = match mark {
        Some(mark) => mark,
        None if text.contains(&b',') => Evidence::of(text).decimal_mark()?,
        None => DecimalMark::Point,
    };
    if standardize(text, mark, scratch).is_some() {
        return Some(scratch);
    }
    (mark == DecimalMark::Point || !text.contains(&b'.')).then_some(text)
}

fn read_in_order(text: &[u8], order: Option<DateOrder>) -> Option<Moment> {
    let read = |order| read_moment(text, order);
    let moment = match order {
        Some(order) => read(order),
        None => match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
            (Some(one), Some(other)) if one != other => return None,
            (one, other) => one.or(other),
        },
    };
    let as_cast =
        || Some(Moment { micros: parse_timestamp(text).filter(|_| starts_with_year(text))?, nanos: 0, has_time: true });
    moment.or_else(as_cast)
}

/// CAST would take the day of `01/02/24` for a year.
fn starts_with_year(text: &[u8]) -> bool {
    text.first_chunk::<4>().is_some_and(|year| year.iter().all(u8::is_ascii_digit))
}
