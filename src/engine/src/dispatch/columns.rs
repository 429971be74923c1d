//! One column of a batch on the wire: a byte that says whether there are NULLs, if so an array with a byte per row,
//! then a [`Layout`] and its content. Most vectors go as they lie in memory, and the client widens them when read.

use basalt_compute::cast::Caster;
use basalt_types::nested::{unpack_field, unpack_list};
use basalt_types::vector::Picks;
use basalt_types::{Codes, Data, DataType, Field, Interval, Ints, Result, Texts, Vector};

use super::request::Delivery;
use super::wire::Frame;

enum Layout {
    /// These three have an `f64` base, and an array of codes that count from it.
    U8 = 0,
    U16 = 1,
    U32 = 2,
    F64 = 3,
    /// These two are only for integers that may be beyond 2^53, as the client reads them far more slowly.
    I64 = 4,
    I128 = 5,
    /// A `u32` count, an array of where each string ends, and an array of their bytes.
    Strings = 6,
    /// Distinct strings as above, then an array with each row's `u32` index into them.
    Coded = 7,
    /// Arrays of months, days and microseconds.
    Intervals = 8,
    /// A `u32` count of rows and one of columns, then each column's name, type and section: a struct's fields, or a
    /// list's items followed by an array of the lists' lengths.
    Nested = 9,
}

/// Accounts for bytes that are about to be written.
pub type Charge<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// What any value takes in the client once it is read.
const BYTES_PER_VALUE: u64 = 8;

/// Writes the columns of a result in the forms that the client has asked for.
pub struct ColumnWriter<'a> {
    pub delivery: Delivery,
    pub caster: Caster<'a>,
    pub charge: Charge<'a>,
}

impl ColumnWriter<'_> {
    pub fn write(&mut self, frame: &mut Frame, vector: &Vector, data_type: &DataType) -> Result<()> {
        (self.charge)(BYTES_PER_VALUE * vector.len() as u64)?;
        frame.section(|frame| match data_type {
            _ if self.delivery.wants_text(data_type) => {
                write_column(frame, &self.caster.cast(vector, data_type, &DataType::Varchar)?, self.charge)
            }
            DataType::List(item_type) => {
                let list = unpack_list(vector, item_type, self.caster.budget)?;
                write_validity(frame, vector).u8(Layout::Nested as u8).u32(list.items.len()).u32(1);
                self.write(frame.text("").text(&item_type.to_string()), &list.items, item_type)?;
                frame.array(&Vec::from_iter(list.offsets.windows(2).map(|ends| ends[1] - ends[0])));
                Ok(())
            }
            DataType::Struct(fields) => {
                write_validity(frame, vector).u8(Layout::Nested as u8).u32(vector.len()).u32(fields.len());
                fields.iter().enumerate().try_for_each(|(position, Field { name, data_type })| {
                    let values = unpack_field(vector, position, data_type, self.caster.budget)?;
                    frame.text(&if name.is_empty() { (position + 1).to_string() } else { name.clone() });
                    self.write(frame.text(&data_type.to_string()), &values, data_type)
                })
            }
            _ => write_column(frame, vector, self.charge),
        })
    }
}

fn write_validity<'a>(frame: &'a mut Frame, vector: &Vector) -> &'a mut Frame {
    match vector.validity() {
        Some(validity) => frame.u8(1).array(validity),
        None => frame.u8(0),
    }
}

pub fn write_column(frame: &mut Frame, vector: &Vector, charge: Charge) -> Result<()> {
    write_validity(frame, vector);
    match vector.data() {
        Data::Ints(ints) => write_ints(frame, ints),
        Data::Wides(values) => frame.u8(Layout::I128 as u8).array(values),
        Data::Floats(values) => frame.u8(Layout::F64 as u8).array(values),
        Data::Intervals(values) => write_intervals(frame, values),
        Data::Texts(texts) => write_texts(frame, texts, charge)?,
    };
    Ok(())
}

fn write_ints<'a>(frame: &'a mut Frame, ints: &Ints) -> &'a mut Frame {
    const SAFE: std::ops::RangeInclusive<i64> = 1 - (1 << 53)..=(1 << 53) - 1;
    let is_safe = |ints: &Ints| SAFE.contains(&ints.min()) && SAFE.contains(&ints.max());
    if !is_safe(ints) {
        // The bounds may be loose.
        let tight = ints.tighten();
        return if is_safe(&tight) {
            write_ints(frame, &tight)
        } else {
            frame.u8(Layout::I64 as u8).array(&ints.values())
        };
    }
    let base = ints.base() as f64;
    match ints.codes() {
        Codes::U8(codes) => frame.u8(Layout::U8 as u8).f64(base).array(codes),
        Codes::U16(codes) => frame.u8(Layout::U16 as u8).f64(base).array(codes),
        Codes::U32(codes) => frame.u8(Layout::U32 as u8).f64(base).array(codes),
        Codes::I64(values) => {
            frame.u8(Layout::F64 as u8).array(&Vec::from_iter(values.iter().map(|&value| value as f64)))
        }
    }
}

fn write_intervals<'a>(frame: &'a mut Frame, values: &[Interval]) -> &'a mut Frame {
    frame
        .u8(Layout::Intervals as u8)
        .array(&Vec::from_iter(values.iter().map(|value| value.months)))
        .array(&Vec::from_iter(values.iter().map(|value| value.days)))
        .array(&Vec::from_iter(values.iter().map(|value| value.micros)))
}

fn write_texts<'a>(frame: &'a mut Frame, texts: &Texts, charge: Charge) -> Result<&'a mut Frame> {
    /// Rows that pick from many more entries than this, per row, rarely repeat.
    const ENTRIES_PER_ROW: u64 = 16;
    let codes = match texts.picks() {
        Picks::Codes(codes) if codes.span() <= ENTRIES_PER_ROW * texts.len() as u64 => codes,
        _ => return write_strings(frame.u8(Layout::Strings as u8), &Vec::from_iter(texts.iter()), charge),
    };
    let mut index_of_code = vec![u32::MAX; codes.span() as usize + 1];
    let mut distinct = Vec::new();
    let indices = Vec::from_iter(codes.offsets_from(codes.min()).iter().enumerate().map(|(row, &code)| {
        let index = &mut index_of_code[code as usize];
        if *index == u32::MAX {
            *index = distinct.len() as u32;
            distinct.push(texts.get(row));
        }
        *index
    }));
    Ok(write_strings(frame.u8(Layout::Coded as u8), &distinct, charge)?.array(&indices))
}

fn write_strings<'a>(frame: &'a mut Frame, strings: &[&[u8]], charge: Charge) -> Result<&'a mut Frame> {
    let mut total = 0;
    let ends = Vec::from_iter(strings.iter().map(|string| {
        total += string.len() as u64;
        total as u32
    }));
    charge(total)?;
    frame.u32(strings.len()).array(&ends).array::<u8>(&[]);
    for string in strings {
        frame.raw(string);
    }
    Ok(frame)
}
