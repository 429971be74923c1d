//! One integer part of a group key: the frame of bits that its values fit, and its value in each group.

use basalt_types::{Ints, Selection, vector::Code, with_codes};

pub(super) struct Word {
    min: i64,
    max: i64,
    /// Every value so far, less `origin` and modulo 2⁶⁴, fits `bits` bits.
    origin: i64,
    bits: u32,
    /// Empty while there are no bits, when every group has `origin`.
    values: Vec<i64>,
}

fn bits_for(span: u64) -> u32 {
    u64::BITS - span.leading_zeros()
}

fn highest_offset(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(u64::BITS - bits)
}

impl Word {
    pub fn new(first: &Ints) -> Self {
        let bits = bits_for(first.span());
        let origin = first.min().wrapping_sub_unsigned((highest_offset(bits) - first.span()) / 2);
        Self { min: first.min(), max: first.max(), origin, bits, values: Vec::new() }
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn bytes(&self) -> u64 {
        8 * self.values.len() as u64
    }

    /// The value in the newest group.
    pub fn last(&self) -> i64 {
        self.values.last().copied().unwrap_or(self.origin)
    }

    /// Makes the frame cover `ints`, and says whether it had to change.
    pub fn cover(&mut self, ints: &Ints, groups: usize) -> bool {
        let fell = ints.min() < self.min;
        (self.min, self.max) = (self.min.min(ints.min()), self.max.max(ints.max()));
        let span = self.max.abs_diff(self.min);
        let highest = (self.min.wrapping_sub(self.origin) as u64).saturating_add(span);
        if highest <= highest_offset(self.bits) {
            return false;
        }
        self.values.resize(groups, self.origin);
        // Room to spare, most of it on the side that grew, keeps the number of changes logarithmic.
        self.bits = bits_for(span.saturating_add(span / 8));
        let spare = highest_offset(self.bits) - span;
        self.origin = self.min.wrapping_sub_unsigned(if fell { spare - spare / 8 } else { spare / 8 });
        true
    }

    pub fn store(&mut self, ints: &Ints, new_rows: &Selection) {
        if self.bits > 0 {
            ints.gather(new_rows).append_to(&mut self.values, 0);
        }
    }

    pub fn stored(&self, groups: usize) -> Ints {
        if self.bits == 0 { Ints::repeat(self.origin, groups) } else { Ints::from_values(&self.values) }
    }

    /// Shifts this word's bits into each packed key, of which they must leave some free.
    pub fn pack_narrow(&self, ints: &Ints, packed: &mut [u32]) {
        let (delta, bits) = (ints.base().wrapping_sub(self.origin) as u32, self.bits);
        with_codes!(ints.codes(), |codes| pack(packed, codes, |key, code| key << bits
            | (code as u32).wrapping_add(delta)));
    }

    /// Like [`Word::pack_narrow`]. A word that takes all the bits is alone in its key, which is still zero.
    pub fn pack_wide(&self, ints: &Ints, packed: &mut [i64]) {
        let (delta, bits) = (ints.base().wrapping_sub(self.origin), self.bits);
        with_codes!(ints.codes(), |codes| pack(packed, codes, |key, code| key.wrapping_shl(bits)
            | code.wrapping_add(delta)));
    }
}

#[inline(never)]
fn pack<Key: Copy, C: Code>(packed: &mut [Key], codes: &[C], join: impl Fn(Key, i64) -> Key) {
    packed.iter_mut().zip(codes).for_each(|(key, code)| *key = join(*key, code.widen()));
}
