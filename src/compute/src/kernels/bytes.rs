//! Comparisons of byte strings a word at a time. WebAssembly's `memcmp` goes byte by byte.

use std::cmp::Ordering;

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
