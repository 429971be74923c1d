//! Making and reading UUIDs.

use basalt_types::{Data, Result, Vector, bail};

use super::function::scalar;
use super::overloads::takes;
use super::{Call, ScalarFunction, Volatility};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("uuid()", takes!(=> Uuid), |call| Ok(draw(call, 4, &|bits| bits)))
        .or(&["uuidv4", "gen_random_uuid"])
        .changes_per(Volatility::Row)
        .about("A random UUID. It is not fit to be a secret.", "uuid() <> uuid()"),
    scalar("uuidv7()", takes!(=> Uuid), |call| {
        Ok(draw(call, 7, &|bits| ((call.statement.now / 1000) as u128) << TIME_SHIFT | bits >> (128 - TIME_SHIFT)))
    })
    .changes_per(Volatility::Row)
    .about("A random UUID that starts with the time, so that later ones sort later.", "uuid_extract_version(uuidv7())"),
    scalar("uuid_extract_version(uuid)", takes!(Uuid => UInteger), |call| {
        let stored = call.arguments[0].wides();
        call.integers(&mut |row| Ok(version(stored[row.index])))
    })
    .about("The version.", "uuid_extract_version(uuid())"),
    scalar("uuid_extract_timestamp(uuid)", takes!(Uuid => TimestampTz), timestamp)
        .fallible()
        .about("When a UUID of version 7 was made.", "uuid_extract_timestamp('0190a6a8-5e00-7000-8000-000000000000')"),
];

/// Version 7 starts with 48 bits of milliseconds.
const TIME_SHIFT: u32 = 80;
const VERSION_SHIFT: u32 = 76;

fn version(stored: i128) -> i64 {
    (stored >> VERSION_SHIFT) as i64 & 15
}

/// Sets the version and RFC 9562's variant in what `shape` makes of random bits.
fn draw(call: &Call, version: u128, shape: &dyn Fn(u128) -> u128) -> Vector {
    // The statement's time is mixed in, so two statements repeat a UUID only if they share both time and state.
    let halves = super::math::random_bits(call).zip(super::math::random_bits(call));
    let uuids = halves.map(|(high, low)| {
        let bits = shape(u128::from(high) << 64 | u128::from(low ^ call.statement.now as u64));
        (bits & !(15 << VERSION_SHIFT | 3 << 62) | version << VERSION_SHIFT | 2 << 62) as i128 ^ i128::MIN
    });
    Vector::new(Data::Wides(uuids.collect()))
}

fn timestamp(call: &Call) -> Result<Vector> {
    let stored = call.arguments[0].wides();
    call.integers(&mut |row| match version(stored[row.index]) {
        7 => Ok(((stored[row.index] ^ i128::MIN) as u128 >> TIME_SHIFT) as i64 * 1000),
        other => bail!(InvalidArgument, "only a UUID of version 7 holds a time, and this one is of version {other}"),
    })
}
