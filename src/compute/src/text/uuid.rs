//! UUIDs as 32 hexadecimal digits in five groups.

pub fn write_uuid(out: &mut Vec<u8>, bits: u128) {
    for digit in 0..32 {
        out.extend_from_slice(if matches!(digit, 8 | 12 | 16 | 20) { b"-" } else { b"" });
        out.push(b"0123456789abcdef"[(bits >> (124 - 4 * digit)) as usize & 15]);
    }
}

/// Hyphens may be anywhere or missing, and braces may surround the digits.
pub fn parse_uuid(text: &[u8]) -> Option<u128> {
    let text = text.strip_prefix(b"{").map_or(Some(text), |rest| rest.strip_suffix(b"}"))?;
    let mut digits = text.iter().filter(|&&byte| byte != b'-').map(|&byte| char::from(byte).to_digit(16));
    let bits = (0..32).try_fold(0, |bits, _| Some(bits << 4 | u128::from(digits.next()??)))?;
    digits.next().is_none().then_some(bits)
}
