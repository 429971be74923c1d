//! Integers as narrow codes with known bounds.
//!
//! Booleans, integers, dates, timestamps and unscaled decimals all use this form. With `min` 8035, the `u16` codes
//! `[0, 7, 2]` stand for `[8035, 8042, 8037]`. Kernels work on the codes, and use the bounds to skip overflow checks,
//! to decide a comparison without reading a row, and to index arrays instead of hashing.

use std::ops::Range;

use super::{Buffer, Selection};

/// Narrow codes count from the vector's minimum; `I64` holds the values themselves.
#[derive(Clone, Debug)]
pub enum Codes {
    U8(Buffer<u8>),
    U16(Buffer<u16>),
    U32(Buffer<u32>),
    I64(Buffer<i64>),
}

/// Runs an expression with `$slice` bound to the buffer inside a [`Codes`], whatever its width.
#[macro_export]
macro_rules! with_codes {
    ($codes:expr, |$slice:ident| $body:expr) => {
        match $codes {
            $crate::Codes::U8($slice) => $body,
            $crate::Codes::U16($slice) => $body,
            $crate::Codes::U32($slice) => $body,
            $crate::Codes::I64($slice) => $body,
        }
    };
}

/// Runs an expression with `$code` naming the narrowest [`Code`] type for values from `$min` to `$max`.
#[macro_export]
macro_rules! with_narrowest_code {
    ($min:expr, $max:expr, |$code:ident| $body:expr) => {
        match i64::abs_diff($max, $min) {
            0..=0xff => {
                type $code = u8;
                $body
            }
            0x100..=0xffff => {
                type $code = u16;
                $body
            }
            0x1_0000..=0xffff_ffff => {
                type $code = u32;
                $body
            }
            _ => {
                type $code = i64;
                $body
            }
        }
    };
}

/// The element types of [`Codes`].
pub trait Code: Copy + Ord + Default + Send + Sync + bytemuck::Pod {
    const NARROW: bool;
    fn widen(self) -> i64;
    fn from_low_bits(value: i64) -> Self;
    fn wrap(codes: Buffer<Self>) -> Codes;

    /// What codes of this type count from, in a vector whose minimum is `min`.
    #[inline(always)]
    fn base(min: i64) -> i64 {
        if Self::NARROW { min } else { 0 }
    }
}

macro_rules! code {
    ($($type:ty => $variant:ident),+) => {$(
        impl Code for $type {
            const NARROW: bool = size_of::<$type>() < 8;
            #[inline(always)]
            fn widen(self) -> i64 {
                self as i64
            }
            #[inline(always)]
            fn from_low_bits(value: i64) -> Self {
                value as Self
            }
            fn wrap(codes: Buffer<Self>) -> Codes {
                Codes::$variant(codes)
            }
        }
    )+};
}
code!(u8 => U8, u16 => U16, u32 => U32, i64 => I64);

/// Every slot, those of NULLs too, holds a value within the bounds. The bounds need not be tight.
#[derive(Clone, Debug)]
pub struct Ints {
    codes: Codes,
    min: i64,
    max: i64,
}

impl Ints {
    /// The caller vouches for the bounds.
    pub fn from_codes<C: Code>(codes: impl Into<Buffer<C>>, min: i64, max: i64) -> Self {
        let codes = codes.into();
        debug_assert!(min <= max && (!C::NARROW || C::from_low_bits(max - min).widen() == max - min));
        debug_assert!(codes.iter().all(|code| (min..=max).contains(&(C::base(min) + code.widen()))));
        Self { codes: C::wrap(codes), min, max }
    }

    /// Finds tight bounds and the narrowest codes.
    pub fn from_values(values: &[i64]) -> Self {
        let (min, max) = bounds(values);
        with_narrowest_code!(min, max, |C| {
            let mut codes: Vec<C> = Vec::new();
            append_shifted(&mut codes, values, C::base(min).wrapping_neg());
            Self::from_codes(codes, min, max)
        })
    }

    pub fn repeat(value: i64, len: usize) -> Self {
        Self { codes: Codes::U8(Buffer::zeros(len)), min: value, max: value }
    }

    /// `start`, `start + 1`, and so on.
    pub fn sequence(start: i64, len: usize) -> Self {
        Self::from_codes(Vec::from_iter(0..len as u32), start, start + len.saturating_sub(1) as i64)
    }

    pub fn codes(&self) -> &Codes {
        &self.codes
    }

    pub fn min(&self) -> i64 {
        self.min
    }

    pub fn max(&self) -> i64 {
        self.max
    }

    /// `max - min`.
    pub fn span(&self) -> u64 {
        self.max.abs_diff(self.min)
    }

    /// What the codes count from.
    pub fn base(&self) -> i64 {
        if matches!(self.codes, Codes::I64(_)) { 0 } else { self.min }
    }

    pub fn len(&self) -> usize {
        with_codes!(&self.codes, |codes| codes.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> u64 {
        with_codes!(&self.codes, |codes| codes.bytes())
    }

    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        self.base() + with_codes!(&self.codes, |codes| codes[row].widen())
    }

    /// How many values are below `bound`, if they ascend.
    pub fn count_below(&self, bound: i64) -> usize {
        with_codes!(&self.codes, |codes| codes.partition_point(|code| self.base() + code.widen() < bound))
    }

    /// The values, decoded.
    pub fn values(&self) -> Buffer<i64> {
        if let Codes::I64(values) = &self.codes {
            return values.clone();
        }
        let mut values = Vec::new();
        self.append_to(&mut values, 0);
        values.into()
    }

    /// The low 32 bits of `value - origin` for each row.
    pub fn offsets_from(&self, origin: i64) -> Buffer<u32> {
        match &self.codes {
            Codes::U32(codes) if origin == self.min => codes.clone(),
            _ => {
                let mut offsets = Vec::new();
                self.append_to(&mut offsets, origin);
                offsets.into()
            }
        }
    }

    /// Appends the low bits of `value - origin` for each row.
    pub fn append_to<C: Code>(&self, out: &mut Vec<C>, origin: i64) {
        with_codes!(&self.codes, |codes| append_shifted(out, codes, self.base().wrapping_sub(origin)));
    }

    /// The same values with tight bounds and the narrowest codes.
    pub fn tighten(&self) -> Self {
        let (low, high) = with_codes!(&self.codes, |codes| bounds(codes));
        let (min, max) = (self.base() + low, self.base() + high);
        with_narrowest_code!(min, max, |C| {
            let mut codes: Vec<C> = Vec::new();
            self.append_to(&mut codes, C::base(min));
            Self::from_codes(codes, min, max)
        })
    }

    /// Adds `delta` to every value, for free if the codes are narrow. The bounds must not overflow.
    pub fn shift(&self, delta: i64) -> Self {
        let codes = match &self.codes {
            Codes::I64(values) => Codes::I64(values.iter().map(|value| value + delta).collect()),
            narrow => narrow.clone(),
        };
        Self { codes, min: self.min + delta, max: self.max + delta }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { codes: with_codes!(&self.codes, |codes| Code::wrap(codes.slice(range))), ..*self }
    }

    pub fn gather(&self, rows: &Selection) -> Self {
        if self.min == self.max {
            return Self::repeat(self.min, rows.len());
        }
        Self { codes: with_codes!(&self.codes, |codes| Code::wrap(rows.gather(codes).into())), ..*self }
    }
}

#[inline(never)]
fn append_shifted<From: Code, To: Code>(out: &mut Vec<To>, codes: &[From], delta: i64) {
    out.extend(codes.iter().map(|code| To::from_low_bits(code.widen().wrapping_add(delta))));
}

/// The least and greatest code, or zeros if there are none.
#[inline(never)]
pub fn bounds<C: Code>(codes: &[C]) -> (i64, i64) {
    let first = codes.first().copied().unwrap_or_default();
    let (low, high) = codes.iter().fold((first, first), |(low, high), &code| (low.min(code), high.max(code)));
    (low.widen(), high.widen())
}
