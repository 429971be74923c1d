//! Vectors in the layout that they have in memory, so that reading one is a copy.

use basalt_types::vector::{Code, PADDING, Picks, bounds};
use basalt_types::{Buffer, Codes, Data, Interval, Ints, Result, StringsBuilder, Texts, Vector, with_codes};

use super::{Coded, Input, coded_enum, malformed, put_array, put_bytes, require, take, take_array, take_bytes};

coded_enum! {
    enum Layout { Ints, Wides, Floats, Intervals, PlainTexts, CodedTexts }
}

/// No pack is nearly as long. It bounds the memory that a constant column takes.
const MOST_ROWS: usize = 1 << 24;

pub(super) fn put_vector(out: &mut Vec<u8>, vector: &Vector) {
    vector.len().put(out);
    put_mask(out, vector.validity());
    match vector.data() {
        Data::Ints(ints) => {
            Layout::Ints.put(out);
            put_ints(out, ints);
        }
        Data::Wides(wides) => {
            Layout::Wides.put(out);
            put_array(out, wides);
        }
        Data::Floats(floats) => {
            Layout::Floats.put(out);
            put_array(out, floats);
        }
        Data::Intervals(intervals) => {
            Layout::Intervals.put(out);
            intervals.iter().for_each(|interval| interval.put(out));
        }
        Data::Texts(texts) => match (texts.picks(), texts.strings().offsets()) {
            (Picks::Run(run), offsets) => {
                Layout::PlainTexts.put(out);
                put_strings(out, &offsets[run.start..=run.end], texts.strings().padded_bytes());
            }
            (Picks::Codes(codes), offsets) => {
                Layout::CodedTexts.put(out);
                put_strings(out, offsets, texts.strings().padded_bytes());
                put_ints(out, codes);
            }
        },
    }
}

pub(crate) fn take_vector(input: &mut Input) -> Result<Vector> {
    let len = take(input)?;
    require(len <= MOST_ROWS)?;
    let validity = take_mask(input, len)?;
    let data = match take(input)? {
        Layout::Ints => Data::Ints(take_ints(input, len)?),
        Layout::Wides => Data::Wides(take_array(input, len)?.into()),
        Layout::Floats => Data::Floats(take_array(input, len)?.into()),
        Layout::Intervals => Data::Intervals((0..len).map(|_| take(input)).collect::<Result<_>>()?),
        Layout::PlainTexts => Data::Texts(Texts::plain(take_strings(input)?.finish())),
        Layout::CodedTexts => {
            let (strings, codes) = (take_strings(input)?.finish(), take_ints(input, len)?);
            require(codes.min() >= 0 && codes.max() < strings.len() as i64)?;
            Data::Texts(Texts::coded(strings, codes))
        }
    };
    let vector = Vector::new(data);
    require(vector.len() == len).map(|()| vector.with_validity(validity))
}

/// A byte for each row becomes a bit.
pub(super) fn put_mask(out: &mut Vec<u8>, mask: Option<&Buffer<u8>>) {
    mask.is_some().put(out);
    let bits = |rows: &[u8]| rows.iter().rev().fold(0, |bits, &row| bits << 1 | u8::from(row != 0));
    out.extend(mask.map_or(&[][..], |mask| mask).chunks(8).map(bits));
}

pub(super) fn take_mask(input: &mut Input, len: usize) -> Result<Option<Buffer<u8>>> {
    if !bool::take(input)? {
        return Ok(None);
    }
    let bits = super::take_exactly(input, len.div_ceil(8))?;
    Ok(Some((0..len).map(|row| bits[row / 8] >> (row % 8) & 1).collect()))
}

/// The bytes of each code. A constant needs none.
fn code_width(ints: &Ints) -> u8 {
    match ints.codes() {
        _ if ints.span() == 0 => 0,
        Codes::U8(_) => 1,
        Codes::U16(_) => 2,
        Codes::U32(_) => 4,
        Codes::I64(_) => 8,
    }
}

pub(super) fn put_ints(out: &mut Vec<u8>, ints: &Ints) {
    ((ints.min(), ints.max()), code_width(ints)).put(out);
    if code_width(ints) > 0 {
        with_codes!(ints.codes(), |codes| put_array(out, codes));
    }
}

pub(super) fn take_ints(input: &mut Input, len: usize) -> Result<Ints> {
    fn with<C: Code>(input: &mut Input, len: usize, (min, max): (i64, i64)) -> Result<Ints> {
        let codes: Vec<C> = take_array(input, len)?;
        let (low, high) = bounds(&codes);
        let holds = |code: i64| C::base(min).checked_add(code).is_some_and(|value| (min..=max).contains(&value));
        let fits = !C::NARROW || max.abs_diff(min) >> (8 * size_of::<C>()) == 0;
        require(fits && holds(low) && holds(high)).map(|()| Ints::from_codes(codes, min, max))
    }
    let (range, width): ((i64, i64), u8) = take(input)?;
    match width {
        0 if len <= MOST_ROWS => Ok(Ints::repeat(range.0, len)),
        1 => with::<u8>(input, len, range),
        2 => with::<u16>(input, len, range),
        4 => with::<u32>(input, len, range),
        8 => with::<i64>(input, len, range),
        _ => Err(malformed()),
    }
}

/// Where each string ends, and then all their bytes.
pub(super) fn put_strings(out: &mut Vec<u8>, offsets: &[u32], bytes: &[u8]) {
    let (start, ends) = (offsets[0], &offsets[1..]);
    ends.len().put(out);
    put_array(out, &Vec::from_iter(ends.iter().map(|end| end - start)));
    put_bytes(out, &bytes[start as usize..offsets[ends.len()] as usize]);
}

pub(super) fn take_strings(input: &mut Input) -> Result<StringsBuilder> {
    let len = take(input)?;
    let (ends, text): (Vec<u32>, _) = (take_array(input, len)?, take_bytes(input)?);
    let mut bytes = Vec::with_capacity(text.len() + PADDING);
    bytes.extend_from_slice(text);
    StringsBuilder::from_parts(&ends, bytes).ok_or_else(malformed)
}

super::coded_struct!(Interval { months, days, micros });
