//! Counts distinct values in fixed space (HyperLogLog).
//!
//! The top bits of a value's hash choose a register, which keeps the longest run of zeros seen at the other end. A run
//! of n zeros takes about 2^n distinct values to turn up. Sketches merge by taking each register's maximum.

/// 512 registers give a standard error of 4.6%.
const INDEX_BITS: u32 = 9;
const REGISTERS: usize = 1 << INDEX_BITS;

#[derive(Clone, Debug)]
pub struct Sketch(pub [u8; REGISTERS]);

impl Default for Sketch {
    fn default() -> Self {
        Self([0; REGISTERS])
    }
}

/// Spreads each bit of `value` over the whole word.
#[inline(always)]
pub fn scramble(value: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let once = (value ^ (value >> 32) ^ 0x5555).wrapping_mul(ODD);
    let twice = (once ^ (once >> 32)).wrapping_mul(ODD);
    twice ^ (twice >> 32)
}

impl Sketch {
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        let hash = scramble(value);
        let register = &mut self.0[(hash >> (64 - INDEX_BITS)) as usize];
        *register = (*register).max((hash as u32).trailing_zeros() as u8 + 1);
    }

    pub fn merge(&mut self, other: &Sketch) {
        self.0.iter_mut().zip(&other.0).for_each(|(mine, theirs)| *mine = (*mine).max(*theirs));
    }

    pub fn estimate(&self) -> f64 {
        const BIAS: f64 = 0.72;
        const ONE: u64 = 1 << 40;
        let registers = REGISTERS as f64;
        let inverse_sum = self.0.iter().map(|&zeros| ONE >> zeros).sum::<u64>() as f64 / ONE as f64;
        let estimate = BIAS * registers * registers / inverse_sum;
        let empty = self.0.iter().filter(|&&zeros| zeros == 0).count();
        // While registers are still empty, their share is the better guide.
        if empty > 0 && estimate < 2.5 * registers { registers * (registers / empty as f64).ln() } else { estimate }
    }
}
