//! Sums of floating-point numbers with no rounding at all, so that taking a value out undoes putting it in.
//!
//! A finite double is an integer times a power of two, and so is a sum or a product of them. The integer is kept in
//! places 16 bits apart, each so wide that it never has to carry until the sum is read.

const PLACE_BITS: i32 = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Exact {
    /// Place `i` counts `2^(16 * (lowest + i))`.
    places: Vec<i128>,
    lowest: i32,
}

/// The integer and the exponent of a finite number.
fn parts(value: f64) -> (i64, i32) {
    let bits = value.to_bits();
    let (exponent, fraction) = ((bits >> 52) as i32 & 0x7ff, (bits & ((1 << 52) - 1)) as i64);
    let magnitude = if exponent == 0 { fraction } else { fraction | 1 << 52 };
    (if value < 0.0 { -magnitude } else { magnitude }, exponent.max(1) - 1075)
}

impl Exact {
    pub fn bytes(&self) -> u64 {
        16 * self.places.capacity() as u64
    }

    /// Adds `weight` copies of a finite number.
    pub fn add(&mut self, value: f64, weight: i64) {
        let (integer, exponent) = parts(value);
        self.add_scaled(integer, exponent, weight);
    }

    pub fn add_product(&mut self, left: f64, right: f64, weight: i64) {
        let ((left, left_exponent), (right, right_exponent)) = (parts(left), parts(right));
        let (product, exponent) = (i128::from(left) * i128::from(right), left_exponent + right_exponent);
        self.add_scaled((product & ((1 << 53) - 1)) as i64, exponent, weight);
        self.add_scaled((product >> 53) as i64, exponent + 53, weight);
    }

    fn add_scaled(&mut self, integer: i64, exponent: i32, weight: i64) {
        if integer != 0 {
            let shifted = i128::from(integer) << exponent.rem_euclid(PLACE_BITS);
            let place = self.place(exponent.div_euclid(PLACE_BITS));
            *place = place.wrapping_add(super::sums::times(shifted, weight).unwrap_or(i128::MAX));
        }
    }

    fn place(&mut self, number: i32) -> &mut i128 {
        if self.places.is_empty() {
            self.lowest = number;
        } else if number < self.lowest {
            self.places.splice(0..0, (number..self.lowest).map(|_| 0));
            self.lowest = number;
        }
        let index = (number - self.lowest) as usize;
        if index >= self.places.len() {
            self.places.resize(index + 1, 0);
        }
        &mut self.places[index]
    }

    /// The sign, and the magnitude in digits of 16 bits from the lowest place up, without leading zeros.
    fn digits(&self) -> (i128, Vec<u16>) {
        let spell = |sign: i128| {
            let (mut digits, mut carry) = (Vec::with_capacity(self.places.len() + 8), 0i128);
            while digits.len() < self.places.len() || carry > 0 {
                let place = self.places.get(digits.len()).copied().unwrap_or(0);
                carry += if sign < 0 { -place } else { place };
                digits.push(carry as u16);
                carry >>= PLACE_BITS;
            }
            digits.truncate(digits.iter().rposition(|&digit| digit != 0).map_or(0, |top| top + 1));
            (carry == 0).then_some((sign, digits))
        };
        spell(1).or_else(|| spell(-1)).expect("a number or its negation is not negative")
    }

    /// The nearest double.
    pub fn rounded(&self) -> f64 {
        self.divided_by(1.0)
    }

    /// An integer that rounds as the sum does, and the place that it counts.
    fn leading(&self) -> (i128, i32) {
        let carry = |total: i128, &place: &i128| {
            (total.unsigned_abs() < 1 << 100).then_some(total << PLACE_BITS)?.checked_add(place)
        };
        if let Some(whole) = self.places.iter().rev().try_fold(0, carry) {
            return (whole, self.lowest);
        }
        let (sign, digits) = self.digits();
        // Five digits are more than a double has, and one more bit stands for all below them.
        let (low, high) = digits.split_at(digits.len().saturating_sub(5));
        let top = high.iter().rfold(0, |top, &digit| top << PLACE_BITS | i128::from(digit));
        (sign * (top | i128::from(low.iter().any(|&digit| digit != 0))), self.lowest + low.len() as i32)
    }

    fn divided_by(&self, divisor: f64) -> f64 {
        let (integer, place) = self.leading();
        let (mut value, mut exponent) = (integer as f64 / divisor, place * PLACE_BITS);
        while exponent != 0 {
            let step = exponent.clamp(-900, 900);
            value *= f64::from_bits(((1023 + step) as u64) << 52);
            exponent -= step;
        }
        value
    }

    /// The sum of the products of two series' deviations from their means, given the sum of their products.
    pub fn centred(&self, sums: [&Exact; 2], count: i64) -> f64 {
        let (mut total, (sign, digits)) = (Self::default(), self.digits());
        for (place, digit) in (self.lowest..).zip(digits) {
            *total.place(place) += sign * i128::from(digit) * i128::from(count);
        }
        let [(left_sign, left), (right_sign, right)] = sums.map(Self::digits);
        for (place, &left) in (sums[0].lowest + sums[1].lowest..).zip(&left) {
            for (place, &right) in (place..).zip(&right) {
                let product = i128::from(u32::from(left) * u32::from(right));
                *total.place(place) -= if left_sign == right_sign { product } else { -product };
            }
        }
        total.divided_by(count as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[(f64, i64)]) -> f64 {
        let mut exact = Exact::default();
        values.iter().for_each(|&(value, weight)| exact.add(value, weight));
        exact.rounded()
    }

    #[test]
    fn a_removed_value_leaves_no_trace() {
        let values = [0.1, -2.5e-7, 3e15, -1.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, f64::MIN, 0.0];
        for kept in values {
            for passing in values {
                assert_eq!(sum(&[(passing, 3), (kept, 1), (passing, -1), (passing, -2)]), kept);
            }
        }
    }

    #[test]
    fn a_sum_is_rounded_once() {
        assert_eq!(sum(&[(0.1, 10)]), 1.0);
        assert_eq!(sum(&[(2f64.powi(53), 1), (1.0, 1)]), 2f64.powi(53));
        assert_eq!(sum(&[(2f64.powi(53), 1), (1.0, 1), (1e-200, 1)]), 2f64.powi(53) + 2.0);
        assert_eq!(sum(&[(f64::MIN, 2)]), f64::NEG_INFINITY);
    }

    #[test]
    fn deviations_survive_a_large_mean() {
        let (mut sum, mut squares) = (Exact::default(), Exact::default());
        for value in [-1e15 - 1.0, -1e15 - 2.0, -1e15 - 6.0] {
            sum.add(value, 1);
            squares.add_product(value, value, 1);
        }
        assert_eq!(squares.centred([&sum, &sum], 3), 14.0);
    }
}
