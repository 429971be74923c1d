//! Comparing, searching and copying byte strings a word at a time. WebAssembly's `memcmp` goes byte by byte.

use std::cmp::Ordering;

use wide::u8x16;

/// The eight bytes from `start`, the first of them lowest.
#[inline(always)]
pub fn word_at(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(bytes[start..start + 8].try_into().expect("the slice has eight bytes"))
}

/// A word that, together with the length, identifies a string of fewer than eight bytes.
#[inline(always)]
pub fn short_word(bytes: &[u8]) -> u64 {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << 32;
    }
    match bytes {
        [] => 0,
        [first, ..] => {
            u64::from(*first) | u64::from(bytes[bytes.len() / 2]) << 8 | u64::from(bytes[bytes.len() - 1]) << 16
        }
    }
}

#[inline(always)]
pub fn bytes_equal(left: &[u8], right: &[u8]) -> bool {
    let len = left.len();
    if len != right.len() {
        return false;
    }
    if len < 8 {
        return short_word(left) == short_word(right);
    }
    let mut start = 0;
    while start + 8 < len {
        if word_at(left, start) != word_at(right, start) {
            return false;
        }
        start += 8;
    }
    word_at(left, len - 8) == word_at(right, len - 8)
}

#[inline]
pub fn bytes_compare(left: &[u8], right: &[u8]) -> Ordering {
    let shared = left.len().min(right.len());
    let mut start = 0;
    while start + 8 <= shared {
        let difference = word_at(left, start) ^ word_at(right, start);
        if difference != 0 {
            let at = start + difference.trailing_zeros() as usize / 8;
            return left[at].cmp(&right[at]);
        }
        start += 8;
    }
    match (start..shared).find(|&at| left[at] != right[at]) {
        Some(at) => left[at].cmp(&right[at]),
        None => left.len().cmp(&right.len()),
    }
}

/// `extend_from_slice`, but a few bytes are moved as two overlapping blocks: a copy of variable length is a call out
/// of WebAssembly.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[inline(always)]
    fn in_blocks<const SIZE: usize>(out: &mut Vec<u8>, bytes: &[u8]) {
        let last = out.len() + bytes.len() - SIZE;
        out.extend_from_slice(&bytes[..SIZE]);
        out.truncate(last);
        out.extend_from_slice(&bytes[bytes.len() - SIZE..][..SIZE]);
    }
    match bytes.len() {
        0 => {}
        1 => out.push(bytes[0]),
        2..4 => in_blocks::<2>(out, bytes),
        4..8 => in_blocks::<4>(out, bytes),
        8..16 => in_blocks::<8>(out, bytes),
        16..=32 => in_blocks::<16>(out, bytes),
        _ => out.extend_from_slice(bytes),
    }
}

/// Where `needle` first occurs. In a short text, preparing a cleverer search would cost more than this one does.
#[inline]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    const SHORT: usize = 128;
    let Some(&first) = needle.first().filter(|_| text.len() <= SHORT) else {
        return memchr::memmem::find(text, needle);
    };
    let is_at = |start: usize| text[start..].get(..needle.len()).is_some_and(|part| bytes_equal(part, needle));
    let Some(last_block) = text.len().checked_sub(16) else {
        return (0..text.len()).find(|&start| text[start] == first && is_at(start));
    };
    for block in (0..text.len()).step_by(16).map(|block| block.min(last_block)) {
        let lanes = u8x16::from_array(*text[block..].first_chunk().expect("a block is within the text"));
        let mut candidates = lanes.simd_eq(u8x16::splat(first)).to_bitmask();
        while candidates != 0 {
            let start = block + candidates.trailing_zeros() as usize;
            if is_at(start) {
                return Some(start);
            }
            candidates &= candidates - 1;
        }
    }
    None
}
