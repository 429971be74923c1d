//! The encodings of integers that levels, dictionary indices and delta pages are made of.

use basalt_types::Result;
use basalt_types::vector::Code;

use crate::typed::{damaged, missing, span};

/// The numbers of the encodings in a file.
pub const PLAIN: i64 = 0;
pub const PLAIN_DICTIONARY: i64 = 2;
pub const RLE: i64 = 3;
pub const DELTA_BINARY_PACKED: i64 = 5;
pub const DELTA_LENGTH_BYTE_ARRAY: i64 = 6;
pub const DELTA_BYTE_ARRAY: i64 = 7;
pub const RLE_DICTIONARY: i64 = 8;
pub const BYTE_STREAM_SPLIT: i64 = 9;

/// Takes `len` bytes off the front.
pub fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    let taken = span(bytes, 0, len)?;
    *bytes = &bytes[len..];
    Ok(taken)
}

/// Takes bytes that follow their length.
pub fn take_prefixed<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = u32::from_le_bytes(take(bytes, 4)?.as_chunks().0[0]);
    take(bytes, len as usize)
}

fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = take(bytes, 1)?[0];
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(damaged("a number is too long"))
}

fn take_zigzag(bytes: &mut &[u8]) -> Result<i64> {
    take_varint(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

fn write_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn bit_width(highest: u32) -> usize {
    (u32::BITS - highest.leading_zeros()) as usize
}

/// Eight values of up to 64 bits, and room to load a word at any of their bytes.
const WINDOW: usize = 80;

/// Appends `count` values of `width` bits, which fit `C`, and takes their bytes off the front.
fn unpack<C: Code>(bytes: &mut &[u8], width: usize, count: usize, out: &mut Vec<C>) -> Result<()> {
    if (count as u64 * width as u64).div_ceil(8) > bytes.len() as u64 {
        return Err(missing());
    }
    let (start, mask) = (out.len(), u64::MAX.checked_shr(64 - width as u32).unwrap_or(0));
    out.resize(start + count.next_multiple_of(8), C::default());
    let mut last = [0; WINDOW];
    for group in out[start..].as_chunks_mut::<8>().0 {
        let window = bytes.first_chunk::<WINDOW>().unwrap_or_else(|| {
            last[..bytes.len()].copy_from_slice(bytes);
            &last
        });
        let word = |at: usize| u64::from_le_bytes(window[at % 64..][..8].as_chunks().0[0]);
        if width <= 8 {
            let all = word(0);
            *group = std::array::from_fn(|index| C::from_low_bits((all >> (index * width) & mask) as i64));
        } else {
            *group = std::array::from_fn(|index| {
                let (at, shift) = (index * width / 8, index * width % 8);
                let ninth = if C::NARROW { 0 } else { u64::from(window[at % 64 + 8]) << 56 << (8 - shift) };
                C::from_low_bits(((word(at) >> shift | ninth) & mask) as i64)
            });
        }
        *bytes = bytes.get(width..).unwrap_or_default();
    }
    out.truncate(start + count);
    Ok(())
}

/// `count` values in runs that are either one repeated value or packed bits. The caller has paid for them.
pub fn read_runs<C: Code>(mut bytes: &[u8], width: usize, count: usize) -> Result<Vec<C>> {
    if width > 8 * size_of::<C>() {
        return Err(damaged("values have too many bits"));
    }
    let mut values = Vec::with_capacity(count + 8);
    while values.len() < count {
        let (header, left) = (take_varint(&mut bytes)?, (count - values.len()) as u64);
        if header & 1 == 0 {
            let value =
                take(&mut bytes, width.div_ceil(8))?.iter().rfold(0, |value, &byte| value << 8 | i64::from(byte));
            values.resize(values.len() + (header >> 1).min(left) as usize, C::from_low_bits(value));
        } else {
            unpack(&mut bytes, width, (header >> 1).saturating_mul(8).min(left) as usize, &mut values)?;
        }
    }
    Ok(values)
}

/// The inverse of [`read_runs`].
pub fn write_runs(out: &mut Vec<u8>, mut values: &[u32], width: usize) {
    const SHORTEST_REPEAT: usize = 16;
    let repeats = |values: &[u32]| values.iter().take_while(|&&value| value == values[0]).count();
    while !values.is_empty() {
        let mut len = repeats(values);
        if len >= SHORTEST_REPEAT.min(values.len()) {
            write_varint(out, len << 1);
            out.extend_from_slice(&values[0].to_le_bytes()[..width.div_ceil(8)]);
        } else {
            len = 8;
            while len < values.len() && values.get(len..len + SHORTEST_REPEAT).map(repeats) != Some(SHORTEST_REPEAT) {
                len += 8;
            }
            write_varint(out, (len / 8) << 1 | 1);
            let end = out.len() + len / 8 * width;
            len = len.min(values.len());
            let (mut bits, mut filled) = (0_u64, 0);
            for &value in &values[..len] {
                (bits, filled) = (bits | u64::from(value) << filled, filled + width);
                if filled >= 32 {
                    out.extend_from_slice(&(bits as u32).to_le_bytes());
                    (bits, filled) = (bits >> 32, filled - 32);
                }
            }
            out.extend_from_slice(&bits.to_le_bytes());
            out.resize(end, 0);
        }
        values = &values[len..];
    }
}

/// Takes `count` integers that are stored as blocks of packed differences. Sums wrap around, as the writer's did.
pub fn take_deltas(bytes: &mut &[u8], count: usize) -> Result<Vec<i64>> {
    let (block, miniblocks, total) = (take_varint(bytes)?, take_varint(bytes)?, take_varint(bytes)?);
    let per_miniblock = block.checked_div(miniblocks).unwrap_or(0);
    if total != count as u64 || per_miniblock == 0 || per_miniblock % 8 != 0 || block > i32::MAX as u64 {
        return Err(damaged("a page of differences has a wrong header"));
    }
    let mut values = Vec::with_capacity(count + 8);
    let mut last = take_zigzag(bytes)?;
    values.push(last);
    while values.len() < count {
        let least = take_zigzag(bytes)?;
        for &width in take(bytes, miniblocks as usize)? {
            let start = values.len();
            if start == count {
                break;
            }
            if width > 64 {
                return Err(damaged("values have too many bits"));
            }
            // The last miniblock is padded to its full length.
            let padded = (per_miniblock / 8 * u64::from(width)).min(bytes.len() as u64) as usize;
            unpack(&mut { *bytes }, width.into(), (count - start).min(per_miniblock as usize), &mut values)?;
            *bytes = &bytes[padded..];
            for value in &mut values[start..] {
                last = last.wrapping_add(least).wrapping_add(*value);
                *value = last;
            }
        }
    }
    values.truncate(count);
    Ok(values)
}
