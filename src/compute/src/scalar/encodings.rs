//! Bytes and numbers spelled in other alphabets, and digests.

use basalt_types::{DataType, Result, Vector, bail, error};
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::Digest;

use super::function::scalar;
use super::overloads::{Resolve, takes};
use super::rows::{Output, Row};
use super::{Argument, Call, ScalarFunction, Signature};
use crate::text::excerpt;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("encode(text)", takes!(Varchar => Blob), |call| Ok(call.arguments[0].clone()))
        .about("The text's UTF-8 bytes.", "encode('é')"),
    scalar("decode(blob)", takes!(Blob => Varchar), |call| call.texts(&mut |row, out| push_utf8(row.bytes(0), out)))
        .fallible()
        .about("The text that these UTF-8 bytes spell.", r"decode('\xC3\xA9')"),
    ScalarFunction { strict: false, ..scalar("hash(value, …)", any_values, hashes) }
        .about("A quick 64-bit hash. It may change between versions, and is not DuckDB's.", "hash(1) = hash(1)"),
    scalar("hex(value)", bytes_or_integer, |call| in_digits(call, 4))
        .or(&["to_hex"])
        .about("An integer, text or blob in hexadecimal.", "hex(255)"),
    scalar("unhex(text)", takes!(Varchar => Blob), |call| call.texts(&mut |row, out| from_digits(row, out, 4)))
        .or(&["from_hex"])
        .fallible()
        .about("The bytes that hexadecimal digits spell.", "unhex('4869')"),
    scalar("bin(value)", bytes_or_integer, |call| in_digits(call, 1))
        .or(&["to_binary"])
        .about("An integer, text or blob in binary.", "bin(5)"),
    scalar("unbin(text)", takes!(Varchar => Blob), |call| call.texts(&mut |row, out| from_digits(row, out, 1)))
        .or(&["from_binary"])
        .fallible()
        .about("The bytes that binary digits spell.", "unbin('1000001')"),
    scalar(
        "to_base(n, radix[, length])",
        takes!(BigInt, BigInt => Varchar; BigInt, BigInt, BigInt => Varchar),
        |call| call.texts(&mut to_base),
    )
    .fallible()
    .about("A number in a radix from 2 to 36, filled with zeros to a length.", "to_base(35, 36, 2)"),
    scalar("to_base64(blob)", BYTES, |call| call.texts(&mut to_base64))
        .or(&["base64"])
        .about("Bytes in Base64.", "to_base64('Hi')"),
    scalar("from_base64(text)", takes!(Varchar => Blob), |call| call.texts(&mut from_base64))
        .fallible()
        .about("The bytes that Base64 spells.", "from_base64('SGk=')"),
    scalar("url_encode(text)", takes!(Varchar => Varchar), |call| call.texts(&mut url_encode))
        .about("Percent-encodes a part of a URL.", "url_encode('a b/é')"),
    scalar("url_decode(text)", takes!(Varchar => Varchar), |call| call.texts(&mut url_decode))
        .fallible()
        .about("Undoes percent-encoding.", "url_decode('a%20b')"),
    scalar("md5(value)", BYTES, digest::<md5::Md5>)
        .about("The MD5 digest of a text or blob, in hexadecimal.", "left(md5('a'), 8)"),
    scalar("sha1(value)", BYTES, digest::<sha1::Sha1>).about("The SHA-1 digest.", "left(sha1('a'), 8)"),
    scalar("sha256(value)", BYTES, digest::<sha2::Sha256>).about("The SHA-256 digest.", "left(sha256('a'), 8)"),
];

const BYTES: Resolve = takes!(Varchar => Varchar; Blob => Varchar);
const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

fn bytes_or_integer(given: &[Argument]) -> Option<Signature> {
    match given {
        [only] if only.data_type.is_integer() => {
            Some(Signature { arguments: vec![only.data_type.clone()], result: DataType::Varchar })
        }
        _ => BYTES(given),
    }
}

fn push_utf8(bytes: &[u8], out: &mut Output) -> Result<()> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => out.push(text),
        Err(_) => bail!(Conversion, "the bytes are not UTF-8. Cast a blob to VARCHAR to see it with escapes"),
    }
}

/// The digits of `bits` bits each that spell these bytes.
fn digits(bytes: &[u8], bits: u32) -> impl Iterator<Item = u8> {
    let places = (0..8 / bits).rev();
    bytes.iter().flat_map(move |byte| {
        places.clone().map(move |place| DIGITS[usize::from(byte >> (place * bits)) % (1 << bits)])
    })
}

fn push_number(mut number: u128, radix: u128, least_length: usize, out: &mut Output) -> Result<()> {
    let bytes = out.with_room(128)?;
    let start = bytes.len();
    while number > 0 || bytes.len() - start < least_length {
        bytes.push(DIGITS[(number % radix) as usize]);
        number /= radix;
    }
    bytes[start..].reverse();
    Ok(())
}

fn in_digits(call: &Call, bits: u32) -> Result<Vector> {
    let data_type = &call.signature.arguments[0];
    if !data_type.is_integer() {
        return call.texts(&mut |row, out| {
            out.with_room(row.bytes(0).len() as u64 * u64::from(8 / bits))?.extend(digits(row.bytes(0), bits));
            Ok(())
        });
    }
    let numbers = call.arguments[0].wides();
    let used_bits = if *data_type == DataType::HugeInt { u128::MAX } else { u64::MAX.into() };
    call.texts(&mut |row, out| push_number(numbers[row.index] as u128 & used_bits, 1 << bits, 1, out))
}

/// The byte that at most one byte's worth of digits spell.
fn byte_from(digits: &[u8], bits: u32) -> Option<u8> {
    digits.iter().try_fold(0, |byte, &digit| Some(byte << bits | char::from(digit).to_digit(1 << bits)? as u8))
}

fn from_digits(row: Row, out: &mut Output, bits: u32) -> Result<()> {
    let invalid = || error!(Conversion, "'{}' is not made of digits in base {}", excerpt(row.text(0)), 1 << bits);
    row.bytes(0)
        .rchunks(8 / bits as usize)
        .rev()
        .try_for_each(|digits| out.push([byte_from(digits, bits).ok_or_else(invalid)?]))
}

fn to_base(row: Row, out: &mut Output) -> Result<()> {
    match (row.integer(0), row.integer(1), if row.has(2) { row.integer(2) } else { 1 }) {
        (number @ 0.., radix @ 2..=36, length @ 0..=64) => {
            push_number(number as u128, radix as u128, length.max(1) as usize, out)
        }
        _ => bail!(InvalidArgument, "to_base needs a number from 0, a radix from 2 to 36 and a length of at most 64"),
    }
}

fn to_base64(row: Row, out: &mut Output) -> Result<()> {
    // Whole groups of three bytes encode independently.
    row.bytes(0).chunks(3 * 1024).try_for_each(|chunk| out.push(STANDARD.encode(chunk)))
}

fn from_base64(row: Row, out: &mut Output) -> Result<()> {
    let decoded = STANDARD.decode_vec(row.bytes(0), out.with_room(row.bytes(0).len() as u64 + 3)?);
    decoded.map_err(|_| error!(Conversion, "'{}' is not Base64", excerpt(row.text(0))))
}

pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    STANDARD.decode_vec(text, &mut bytes).ok().map(|()| bytes)
}

fn url_encode(row: Row, out: &mut Output) -> Result<()> {
    row.bytes(0).iter().try_for_each(|&byte| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true => out.push([byte]),
        false => out.push([b'%', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]),
    })
}

fn url_decode(row: Row, out: &mut Output) -> Result<()> {
    let mut rest = row.bytes(0);
    let bytes = out.with_room(rest.len() as u64)?;
    let start = bytes.len();
    while let Some((&first, after)) = rest.split_first() {
        let escaped = after.get(..2).filter(|_| first == b'%').and_then(|digits| byte_from(digits, 4));
        bytes.push(escaped.unwrap_or(first));
        rest = &after[if escaped.is_some() { 2 } else { 0 }..];
    }
    match simdutf8::basic::from_utf8(&bytes[start..]) {
        Ok(_) => Ok(()),
        Err(_) => bail!(Conversion, "'{}' does not decode to UTF-8", excerpt(row.text(0))),
    }
}

fn digest<Algorithm: Digest>(call: &Call) -> Result<Vector> {
    call.texts(&mut |row, out| {
        let digest = Algorithm::digest(row.bytes(0));
        let hex = |nibble: u8| DIGITS[usize::from(nibble)].to_ascii_lowercase();
        let bytes = out.with_room(2 * digest.len() as u64)?;
        digest.iter().for_each(|byte| bytes.extend_from_slice(&[hex(byte >> 4), hex(byte & 15)]));
        Ok(())
    })
}

fn any_values(arguments: &[Argument]) -> Option<Signature> {
    let arguments = Vec::from_iter(arguments.iter().map(|argument| argument.data_type.clone()));
    (!arguments.is_empty()).then_some(Signature { arguments, result: DataType::UBigInt })
}

fn hashes(call: &Call) -> Result<Vector> {
    // Only the top bits of a row's hash are good, and users take remainders.
    let mixed = crate::hash::hash_rows(call.arguments, call.rows).into_iter().map(|hash| (hash ^ (hash >> 32)).into());
    Ok(Vector::from_wides(mixed.collect()))
}
