//! Masks: a byte per row, 0 or 1. BOOLEAN vectors, validity and the outcome of filters all have this form.

use basalt_types::{Buffer, Codes, Ints, Selection, Vector, vector::Code, with_codes};
use wide::u8x16;

#[inline(never)]
pub fn and(left: &[u8], right: &[u8]) -> Buffer<u8> {
    left.iter().zip(right).map(|(left, right)| left & right).collect()
}

#[inline(never)]
pub fn or(left: &[u8], right: &[u8]) -> Buffer<u8> {
    left.iter().zip(right).map(|(left, right)| left | right).collect()
}

#[inline(never)]
pub fn not(mask: &[u8]) -> Buffer<u8> {
    mask.iter().map(|set| set ^ 1).collect()
}

#[inline(never)]
pub fn count(mask: &[u8]) -> usize {
    let (blocks, rest) = mask.as_chunks::<16>();
    // A byte lane can add up 255 blocks.
    let in_blocks = blocks.chunks(255).map(|blocks| {
        let lanes = blocks.iter().fold(u8x16::splat(0), |sum, block| sum + u8x16::from_array(*block));
        lanes.to_array().iter().map(|&lane| usize::from(lane)).sum::<usize>()
    });
    in_blocks.sum::<usize>() + rest.iter().map(|&set| usize::from(set)).sum::<usize>()
}

/// The rows that are valid in all of `vectors`; `None` if all are.
pub fn joint_validity<'a>(vectors: impl IntoIterator<Item = &'a Vector>) -> Option<Buffer<u8>> {
    vectors.into_iter().filter_map(Vector::validity).cloned().reduce(|left, right| and(&left, &right))
}

/// The rows of a BOOLEAN vector that are true, so neither false nor NULL.
pub fn is_true(vector: &Vector) -> Buffer<u8> {
    match vector.validity() {
        Some(validity) => and(&vector.mask(), validity),
        None => vector.mask(),
    }
}

/// The set rows, in order.
pub fn positions(mask: &[u8]) -> Selection {
    positions_counted(mask, count(mask))
}

/// For each byte, the numbers of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut found) = (byte as u32, 0);
        while bits != 0 {
            table[byte][found] = bits.trailing_zeros();
            bits &= bits - 1;
            found += 1;
        }
        byte += 1;
    }
    table
};

#[inline(always)]
fn pack_bits(block: &[u8; 64]) -> u64 {
    let quarters = block.as_chunks::<16>().0.iter().enumerate();
    quarters
        .fold(0, |bits, (index, quarter)| bits | u64::from((-u8x16::from_array(*quarter)).to_bitmask()) << (16 * index))
}

/// [`positions`], when [`count`] is known already.
#[inline(never)]
pub(crate) fn positions_counted(mask: &[u8], count: usize) -> Selection {
    // Both loops store eight or four rows whether or not that many are set, which saves a mispredicted branch.
    let mut rows = vec![0u32; count + 64 + 8];
    let mut found = 0;
    let (blocks, rest) = mask.as_chunks::<64>();
    let sparse = count * 24 < mask.len();
    for (index, block) in blocks.iter().enumerate() {
        let (mut bits, first) = (pack_bits(block), index as u32 * 64);
        let out: &mut [u32; 72] = rows[found..].first_chunk_mut().expect("there is room for a whole block");
        found += bits.count_ones() as usize;
        if sparse {
            for four in out.as_chunks_mut::<4>().0 {
                for row in four {
                    *row = first + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
        } else {
            let mut at = 0;
            for (index, byte) in bits.to_le_bytes().into_iter().enumerate() {
                let eight =
                    wide::u32x8::from_array(SET_BITS[usize::from(byte)]) + wide::u32x8::splat(first + 8 * index as u32);
                out[at & 63..][..8].copy_from_slice(&eight.to_array());
                at += byte.count_ones() as usize;
            }
        }
    }
    rows.truncate(found);
    rows.extend((mask.len() - rest.len()..mask.len()).filter(|&row| mask[row] != 0).map(|row| row as u32));
    // SAFETY: what is kept are the numbers of set bits, each of which stands for a row of `mask`.
    unsafe { Selection::below(rows, mask.len()) }
}

/// `table[value - origin]` for each row. The table must cover the bounds of `ints`.
pub fn look_up(ints: &Ints, table: &[u8], origin: i64) -> Buffer<u8> {
    let table = &table[(ints.min() - origin) as usize..=(ints.max() - origin) as usize];
    match ints.codes() {
        Codes::U8(codes) if table.len() <= 16 => shuffle(codes, table).into(),
        Codes::I64(_) => index(&ints.offsets_from(ints.min()), table).into(),
        codes => with_codes!(codes, |codes| index(codes, table)).into(),
    }
}

#[inline(never)]
fn shuffle(codes: &[u8], table: &[u8]) -> Vec<u8> {
    let lanes = u8x16::from_array(std::array::from_fn(|code| table.get(code).copied().unwrap_or(0)));
    let (blocks, rest) = codes.as_chunks::<16>();
    let mut found = Vec::with_capacity(blocks.len() + 1);
    found.extend(blocks.iter().map(|block| lanes.shuffle(u8x16::from_array(*block)).to_array()));
    let mut found = found.into_flattened();
    found.extend(rest.iter().map(|&code| table[usize::from(code)]));
    found
}

#[inline(never)]
fn index<C: Code>(codes: &[C], table: &[u8]) -> Vec<u8> {
    codes.iter().map(|code| table[code.widen() as usize]).collect()
}
