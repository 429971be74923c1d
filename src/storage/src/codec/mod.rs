//! Catalogs, and the differences between them, as bytes. docs/format.md gives the layout.
//!
//! There is one language for the log, checkpoints, backups and the stream to a replica: a **commit**, which is a run
//! of records. A checkpoint or a backup is the commit that leads from nothing to the whole database.
//!
//! ```text
//! begin │ rows of t │ counters of t │ block │ block │ table u │ end
//!                                     └─ the columns of the new table u, which a checkpoint only refers to
//! ```

mod apply;
mod definition;
mod history;
mod image;
mod records;
mod vector;

use std::sync::Arc;

use basalt_types::{Error, Result, error};

pub use apply::Applier;
pub use history::{Begin, CommitId, History, Version};
pub(crate) use records::{Content, Tag, put_record};
pub use records::{Encoded, Logged, Piece, commit_pieces, encode_commit, split_commits};
pub(crate) use vector::take_vector;

/// The bytes that are left to read.
pub(crate) type Input<'a> = &'a [u8];

pub(crate) trait Coded: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut Input) -> Result<Self>;
}

/// For bytes that have passed their check, and yet make no sense.
#[cold]
pub(crate) fn malformed() -> Error {
    error!(Corrupt, "the data is damaged: it passes its checksum, but is not as Basalt writes it")
}

pub(crate) fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(malformed()) }
}

pub(crate) fn take<T: Coded>(input: &mut Input) -> Result<T> {
    T::take(input)
}

pub(crate) fn take_exactly<'a>(input: &mut Input<'a>, len: usize) -> Result<&'a [u8]> {
    input.split_off(..len).ok_or_else(malformed)
}

pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    bytes.len().put(out);
    out.extend_from_slice(bytes);
}

pub(crate) fn take_bytes<'a>(input: &mut Input<'a>) -> Result<&'a [u8]> {
    let len = take(input)?;
    take_exactly(input, len)
}

/// Numbers of one width, as they lie in the memory of a little-endian machine.
pub(crate) fn put_array<T: bytemuck::Pod>(out: &mut Vec<u8>, values: &[T]) {
    const { assert!(cfg!(target_endian = "little")) };
    out.extend_from_slice(bytemuck::cast_slice(values));
}

pub(crate) fn take_array<T: bytemuck::Pod>(input: &mut Input, len: usize) -> Result<Vec<T>> {
    let bytes = take_exactly(input, len.saturating_mul(size_of::<T>()))?;
    let unaligned = || bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
    Ok(bytemuck::try_cast_slice(bytes).map_or_else(|_| unaligned(), <[T]>::to_vec))
}

/// Codes a struct as its fields, in the order given. A change to such a list is a new version of the format.
macro_rules! coded_struct {
    ($($name:ident { $($field:ident),+ $(,)? })+) => {$(
        impl $crate::codec::Coded for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::codec::Coded::put(&self.$field, out);)+
            }

            fn take(input: &mut $crate::codec::Input) -> basalt_types::Result<Self> {
                Ok(Self { $($field: $crate::codec::take(input)?),+ })
            }
        }
    )+};
}

/// Codes an enum without fields as the place of the variant in the list given. With `enum`, it defines it too.
macro_rules! coded_enum {
    ($visibility:vis enum $name:ident $variants:tt) => {
        #[derive(Clone, Copy, PartialEq)]
        $visibility enum $name $variants
        $crate::codec::coded_enum!($name $variants);
    };
    ($($name:ident { $($variant:ident),+ $(,)? })+) => {$(
        impl $crate::codec::Coded for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let ($(Self::$variant)|+) = self;
                out.extend([$(Self::$variant),+].iter().position(|variant| variant == self).map(|place| place as u8));
            }

            fn take(input: &mut $crate::codec::Input) -> basalt_types::Result<Self> {
                let place: usize = $crate::codec::take(input)?;
                [$(Self::$variant),+].get(place).copied().ok_or_else($crate::codec::malformed)
            }
        }
    )+};
}
pub(crate) use {coded_enum, coded_struct};

/// Seven bits to a byte, the lowest first. The top bit says that more follow.
impl Coded for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut Input) -> Result<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first().ok_or_else(malformed)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(malformed())
    }
}

macro_rules! coded_as {
    ($wide:ty: $($narrow:ty),+) => {$(
        impl Coded for $narrow {
            fn put(&self, out: &mut Vec<u8>) {
                (*self as $wide).put(out);
            }

            fn take(input: &mut Input) -> Result<Self> {
                take::<$wide>(input)?.try_into().map_err(|_| malformed())
            }
        }
    )+};
}
coded_as!(u64: u8, u32, usize);
coded_as!(i64: i32);

/// 0, -1, 1, -2 and so on are numbered in that order.
impl Coded for i64 {
    fn put(&self, out: &mut Vec<u8>) {
        ((self << 1 ^ self >> 63) as u64).put(out);
    }

    fn take(input: &mut Input) -> Result<Self> {
        take(input).map(|number: u64| (number >> 1) as i64 ^ -((number & 1) as i64))
    }
}

impl Coded for i128 {
    fn put(&self, out: &mut Vec<u8>) {
        ((self >> 64) as i64, *self as u64).put(out);
    }

    fn take(input: &mut Input) -> Result<Self> {
        take(input).map(|(high, low): (i64, u64)| i128::from(high) << 64 | i128::from(low))
    }
}

impl Coded for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut Input) -> Result<Self> {
        take(input).map(|number: u64| number != 0)
    }
}

impl<const N: usize> Coded for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn take(input: &mut Input) -> Result<Self> {
        take_exactly(input, N)?.try_into().map_err(|_| malformed())
    }
}

impl Coded for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }

    fn take(input: &mut Input) -> Result<Self> {
        str::from_utf8(take_bytes(input)?).map(String::from).map_err(|_| malformed())
    }
}

impl Coded for Arc<str> {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }

    fn take(input: &mut Input) -> Result<Self> {
        String::take(input).map(Arc::from)
    }
}

impl<T: Coded> Coded for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut Input) -> Result<Self> {
        bool::take(input)?.then(|| take(input)).transpose()
    }
}

impl<A: Coded, B: Coded> Coded for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut Input) -> Result<Self> {
        Ok((take(input)?, take(input)?))
    }
}

impl<T: Coded> Coded for Arc<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(input: &mut Input) -> Result<Self> {
        take(input).map(Arc::new)
    }
}

fn put_list<T: Coded>(out: &mut Vec<u8>, items: &[T]) {
    items.len().put(out);
    items.iter().for_each(|item| item.put(out));
}

impl<T: Coded> Coded for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(out, self);
    }

    fn take(input: &mut Input) -> Result<Self> {
        let mut items = Vec::new();
        for _ in 0..usize::take(input)? {
            items.push(take(input)?);
        }
        Ok(items)
    }
}

impl<T: Coded> Coded for Arc<[T]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(out, self);
    }

    fn take(input: &mut Input) -> Result<Self> {
        Vec::take(input).map(Arc::from)
    }
}
