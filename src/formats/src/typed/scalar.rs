//! Turns arrays of binary values into vectors. A value that its SQL type cannot hold exactly is an error.

use std::sync::Arc;

use basalt_compute::cast::cast;
use basalt_types::{
    Buffer, Data, DataType, Error, Interval, Ints, MAX_DECIMAL_PRECISION, Result, Strings, StringsBuilder, Texts,
    Vector, bail, error,
};

use super::damaged;

/// Decimals too wide for DECIMAL become text, up to this many digits on either side of the point.
const MOST_DIGITS: i32 = 100;
const WIDEST_DECIMAL_BYTES: usize = 64;

/// Numbers are little-endian, unless the name says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Signed,
    Unsigned,
    SignedBigEndian,
    Float,
    /// Nanoseconds of the day, then the Julian day.
    Int96,
    Uuid,
    Bytes,
    Months,
    DaysMillis,
    MonthsDaysNanos,
    /// Three unsigned numbers.
    MonthsDaysMillis,
}

/// How a file's integer relates to the one that is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Same,
    Times(i64),
    Per(i64),
    /// It is spelled out, with this many digits after the point.
    Digits(i32),
}

/// How the values of a type that is not nested are laid out in a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub layout: Layout,
    /// Bytes per value, if all have the same number.
    pub width: usize,
    pub unit: Unit,
    pub data_type: DataType,
}

impl Scalar {
    pub fn new(layout: Layout, width: usize, data_type: DataType) -> Self {
        Self { layout, width, unit: Unit::Same, data_type }
    }

    /// `bits` decides the SQL type, and may be fewer than `width` holds.
    pub fn integer(bits: i64, is_signed: bool, width: usize) -> Result<Self> {
        use DataType::*;
        let (signed, unsigned) = match bits {
            8 => (TinyInt, UTinyInt),
            16 => (SmallInt, USmallInt),
            32 => (Integer, UInteger),
            64 => (BigInt, UBigInt),
            _ => return Err(damaged("an integer type has an unknown width")),
        };
        Ok(if is_signed {
            Self::new(Layout::Signed, width, signed)
        } else {
            Self::new(Layout::Unsigned, width, unsigned)
        })
    }

    pub fn decimal(layout: Layout, width: usize, precision: i32, scale: i32) -> Result<Self> {
        if !(1..=MOST_DIGITS).contains(&precision) || !(-MOST_DIGITS..=MOST_DIGITS).contains(&scale) {
            bail!(Unsupported, "DECIMAL({precision},{scale}) is not supported: it may have 1 to {MOST_DIGITS} digits");
        }
        if scale < 0 || precision.max(scale) > MAX_DECIMAL_PRECISION.into() {
            return Ok(Self { layout, width, unit: Unit::Digits(scale), data_type: DataType::Varchar });
        }
        Ok(Self::new(layout, width, DataType::Decimal { precision: precision.max(scale) as u8, scale: scale as u8 }))
    }

    /// A TIME, INTERVAL or timestamp in units of `10^-digits` seconds. Only TIMESTAMP_NS holds nanoseconds.
    pub fn ticks(width: usize, digits: u32, data_type: DataType) -> Self {
        let (unit, data_type) = match digits {
            ..6 => (Unit::Times(10_i64.pow(6 - digits)), data_type),
            6 => (Unit::Same, data_type),
            _ if data_type.is_timestamp() => (Unit::Same, DataType::TimestampNs),
            _ => (Unit::Per(1000), data_type),
        };
        Self { layout: Layout::Signed, width, unit, data_type }
    }

    /// Restores the type that a [hint](super::type_hint) names, if this is how that type is written.
    pub fn with_hint(self, hint: &str) -> Self {
        let data_type = match (hint, self.layout, &self.data_type) {
            ("HUGEINT", _, DataType::Decimal { scale: 0, .. }) => DataType::HugeInt,
            ("UUID", Layout::Bytes, DataType::Varchar) => DataType::Uuid,
            ("INTERVAL", Layout::Bytes, DataType::Varchar) => DataType::Interval,
            _ => self.data_type,
        };
        Self { data_type, ..self }
    }

    /// The most memory that decoding takes for each value, beside the bytes of text.
    pub fn bytes_per_value(&self) -> u64 {
        match self.unit {
            Unit::Digits(_) => 512,
            _ if self.width > 8 || self.data_type.may_be_wide() || self.data_type == DataType::Interval => 40,
            _ => 20,
        }
    }

    /// Values of `width` bytes each, which is not zero.
    pub fn read_fixed(&self, bytes: &[u8]) -> Result<Vector> {
        let values = bytes.chunks_exact(self.width);
        let integers = match (self.layout, self.width) {
            _ if matches!(self.unit, Unit::Digits(_)) => return self.spell_decimals(&mut { values }),
            (Layout::Bytes, _) => {
                let mut strings = StringsBuilder::with_capacity(values.len(), bytes.len());
                values.for_each(|value| strings.push(value));
                return self.read_strings(strings.finish(), None);
            }
            (Layout::Float, 2) => return Ok(each(bytes, |half| widen_half(u16::from_le_bytes(half))).into()),
            (Layout::Float, 4) => return Ok(each(bytes, |single| f64::from(f32::from_le_bytes(single))).into()),
            (Layout::Float, _) => return Ok(each(bytes, f64::from_le_bytes).into()),
            (Layout::Uuid, _) => Vector::from_wides(each(bytes, |uuid| i128::from_be_bytes(uuid) ^ i128::MIN)),
            (Layout::Int96, _) => self.read_int96(bytes)?,
            (Layout::SignedBigEndian, _) => self.read_big_endian(&mut { values })?,
            (Layout::Signed | Layout::Unsigned, ..=8) => self.read_integers(bytes),
            (Layout::Signed | Layout::Unsigned, _) => self.read_wide(bytes)?,
            _ => return values.map(|value| self.read_interval(value)).collect::<Result<Vec<_>>>().map(Vector::from),
        };
        self.finish_integers(integers)
    }

    /// Values of any length. Those that `validity` marks as NULL are empty.
    pub fn read_strings(&self, strings: Arc<Strings>, validity: Option<&Buffer<u8>>) -> Result<Vector> {
        let texts = Texts::plain(strings);
        if matches!(self.unit, Unit::Digits(_)) {
            return self.spell_decimals(&mut texts.iter());
        }
        if self.layout == Layout::SignedBigEndian {
            return self.finish_integers(self.read_big_endian(&mut texts.iter())?);
        }
        if self.data_type != DataType::Blob && !is_utf8(texts.strings()) {
            return Err(damaged("its text is not valid UTF-8"));
        }
        if self.data_type == DataType::Json {
            for row in (0..texts.len()).filter(|&row| validity.is_none_or(|validity| validity[row] != 0)) {
                basalt_compute::json::validate(texts.get(row))
                    .map_err(|fault| damaged(&format!("a value is not valid JSON: {fault}")))?;
            }
        }
        if self.data_type.is_stored_as_bytes() {
            return Ok(texts.into());
        }
        cast(&Vector::from(texts).with_validity(validity.cloned()), &DataType::Varchar, &self.data_type, false)
    }

    fn read_integers(&self, bytes: &[u8]) -> Vector {
        // With its sign flipped, a signed number is a code that counts from the least value.
        let bits = 8 * self.width as u32;
        let sign = if self.layout == Layout::Signed { 1_u64 << (bits - 1) } else { 0 };
        let min = (sign as i64).wrapping_neg();
        let max = min.wrapping_add((u64::MAX >> (64 - bits)) as i64);
        let loose = match self.width {
            1 => Ints::from_codes(each(bytes, |[code]| code ^ sign as u8), min, max),
            2 => Ints::from_codes(each(bytes, |code| u16::from_le_bytes(code) ^ sign as u16), min, max),
            4 => Ints::from_codes(each(bytes, |code| u32::from_le_bytes(code) ^ sign as u32), min, max),
            _ => match Ints::from_values(&each(bytes, i64::from_le_bytes)) {
                ints if sign != 0 || ints.min() >= 0 => return ints.into(),
                _ => return Vector::from_wides(each(bytes, |value| u64::from_le_bytes(value).into())),
            },
        };
        loose.tighten().into()
    }

    /// Signed numbers of 16 or 32 bytes.
    fn read_wide(&self, bytes: &[u8]) -> Result<Vector> {
        if self.width == 32 {
            let halves = each(bytes, i128::from_le_bytes);
            let narrow = |[low, high]: &[i128; 2]| (*high == low >> 127).then_some(*low);
            let wides = halves.as_chunks().0.iter().map(narrow).collect::<Option<_>>();
            return wides.map(Vector::from_wides).ok_or_else(|| self.out_of_range());
        }
        let mut beyond = 0;
        let lows = each(bytes, |value| {
            let value = i128::from_le_bytes(value);
            beyond |= (value >> 64) as i64 ^ (value as i64 >> 63);
            value as i64
        });
        Ok(if beyond == 0 {
            Ints::from_values(&lows).into()
        } else {
            Vector::from_wides(each(bytes, i128::from_le_bytes))
        })
    }

    fn read_big_endian(&self, values: &mut dyn Iterator<Item = &[u8]>) -> Result<Vector> {
        let mut wides = Vec::with_capacity(values.size_hint().0);
        for value in values {
            let sign = -i128::from(value.first().is_some_and(|&first| first >= 0x80));
            let (padding, digits) = value.split_at(value.len().saturating_sub(16));
            let wide = digits.iter().fold(sign, |wide, &byte| wide << 8 | i128::from(byte));
            if wide >> 127 != sign || padding.iter().any(|&byte| byte != sign as u8) {
                return Err(self.out_of_range());
            }
            wides.push(wide);
        }
        Ok(Vector::from_wides(wides))
    }

    fn read_int96(&self, bytes: &[u8]) -> Result<Vector> {
        const JULIAN_EPOCH: i64 = 2_440_588;
        const NANOS_PER_DAY: i128 = 1000 * Interval::MICROS_PER_DAY as i128;
        let read = |&[nanos @ .., a, b, c, d]: &[u8; 12]| {
            let (nanos, day) = (i64::from_le_bytes(nanos), i64::from(i32::from_le_bytes([a, b, c, d])));
            if self.data_type == DataType::TimestampNs {
                let since_epoch = i128::from(day - JULIAN_EPOCH) * NANOS_PER_DAY + i128::from(nanos);
                return i64::try_from(since_epoch).map_err(|_| self.out_of_range());
            }
            let micros = self.divide(nanos, 1000)?;
            let julian = day.checked_mul(Interval::MICROS_PER_DAY).and_then(|start| start.checked_add(micros));
            // Spark lets the sum with the epoch wrap around for the latest instants; this undoes that.
            Ok(julian.ok_or_else(|| self.out_of_range())?.wrapping_sub(JULIAN_EPOCH * Interval::MICROS_PER_DAY))
        };
        Ok(Ints::from_values(&bytes.as_chunks().0.iter().map(read).collect::<Result<Vec<_>>>()?).into())
    }

    fn read_interval(&self, value: &[u8]) -> Result<Interval> {
        let word = |index: usize| i32::from_le_bytes(value.as_chunks().0[index]);
        let (months, days, micros) = match self.layout {
            Layout::Months => (word(0), 0, 0),
            Layout::DaysMillis => (0, word(0), 1000 * i64::from(word(1))),
            Layout::MonthsDaysNanos => {
                (word(0), word(1), self.divide(i64::from_le_bytes(value.as_chunks().0[1]), 1000)?)
            }
            _ if word(0) < 0 || word(1) < 0 => return Err(self.out_of_range()),
            _ => (word(0), word(1), 1000 * i64::from(word(2) as u32)),
        };
        Ok(Interval { months, days, micros })
    }

    /// Changes the unit and checks the range. The bounds of `integers` are tight.
    fn finish_integers(&self, integers: Vector) -> Result<Vector> {
        let integers = match self.unit {
            Unit::Times(factor) => {
                let ints = integers.ints();
                let (min, max) = (ints.min().checked_mul(factor), ints.max().checked_mul(factor));
                let (min, max) = min.zip(max).ok_or_else(|| self.out_of_range())?;
                Ints::from_codes(Vec::from_iter(ints.values().iter().map(|value| value * factor)), min, max).into()
            }
            Unit::Per(divisor) => {
                let values = integers.ints().values();
                let divided = values.iter().map(|&value| self.divide(value, divisor)).collect::<Result<Vec<_>>>()?;
                Ints::from_values(&divided).into()
            }
            _ => integers,
        };
        let Some((min, max)) = self.data_type.integer_range() else {
            let duration = |&micros: &i64| Interval { months: 0, days: 0, micros };
            return Ok(Vec::from_iter(integers.ints().values().iter().map(duration)).into());
        };
        let fits = match integers.data() {
            Data::Ints(ints) => min <= ints.min().into() && max >= ints.max().into(),
            _ => integers.wides().iter().all(|wide| (min..=max).contains(wide)),
        };
        if fits { Ok(integers) } else { Err(self.out_of_range()) }
    }

    fn divide(&self, value: i64, divisor: i64) -> Result<i64> {
        if value % divisor != 0 {
            bail!(
                Conversion,
                "a value is more precise than {} can hold. Round it where the file is made, or leave the column out",
                self.data_type
            );
        }
        Ok(value / divisor)
    }

    #[cold]
    fn out_of_range(&self) -> Error {
        error!(InvalidFile, "a value is out of range for {}, or the file is damaged", self.data_type)
    }

    fn spell_decimals(&self, values: &mut dyn Iterator<Item = &[u8]>) -> Result<Vector> {
        let scale = if let Unit::Digits(scale) = self.unit { scale } else { 0 };
        let mut strings = StringsBuilder::default();
        for value in values {
            if value.len() > WIDEST_DECIMAL_BYTES {
                return Err(damaged("a decimal has too many digits"));
            }
            let mut big_endian = value.to_vec();
            if self.layout != Layout::SignedBigEndian {
                big_endian.reverse();
            }
            strings.push_with(|out| spell_decimal(out, &mut big_endian, scale));
        }
        Ok(Texts::plain(strings.finish()).into())
    }
}

#[inline]
fn each<const N: usize, T>(bytes: &[u8], read: impl FnMut([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(read).collect()
}

/// Whether each string is UTF-8: all of them together are, and none starts inside a character.
fn is_utf8(strings: &Strings) -> bool {
    let bytes = strings.padded_bytes();
    let starts_character = |&offset: &u32| bytes[offset as usize] & 0xc0 != 0x80;
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok() && strings.offsets().iter().all(starts_character)
}

fn widen_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f64::from(bits & 0x3ff));
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// Uses up `number`, which is big-endian and signed.
fn spell_decimal(out: &mut Vec<u8>, number: &mut [u8], scale: i32) {
    if number.first().is_some_and(|&first| first >= 0x80) {
        out.push(b'-');
        let mut carry = true;
        number.iter_mut().rev().for_each(|byte| (*byte, carry) = (!*byte).overflowing_add(carry.into()));
    }
    let is_zero = |number: &[u8]| number.iter().all(|&byte| byte == 0);
    let mut digits = vec![b'0'; if is_zero(number) { 0 } else { (-scale).max(0) as usize }];
    while !is_zero(number) || digits.len() as i32 <= scale.max(0) {
        let remainder = number.iter_mut().fold(0, |remainder: u16, byte| {
            let dividend = remainder << 8 | u16::from(*byte);
            *byte = (dividend / 10) as u8;
            dividend % 10
        });
        digits.push(b'0' + remainder as u8);
    }
    if scale > 0 {
        digits.insert(scale as usize, b'.');
    }
    out.extend(digits.iter().rev());
}
