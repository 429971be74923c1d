//! A run of values of one [`Kind`] as narrow integers, with the few that are spelled otherwise kept as text.

use basalt_compute::text::parse_double;
use basalt_types::{Buffer, DataType, Ints, Selection, StringsBuilder, Texts, Vector, power_of_ten};

use super::evidence::{LONGEST_DECIMAL_SCALE, NARROW_PRECISION};
use super::usual::{HAS_COMMA, Kind, SCALE, SHAPES};
use super::{DecimalMark, Evidence, Fields, Style};

/// Values looked at to choose the kind.
const PROBED_ROWS: usize = 4;

pub struct Compact {
    kind: Kind,
    /// The slots of NULLs and exceptions repeat a neighbour's value and shape.
    values: Ints,
    shapes: Ints,
    validity: Option<Buffer<u8>>,
    pub exceptions: Option<Box<Exceptions>>,
}

pub struct Exceptions {
    pub rows: Vec<u32>,
    pub texts: Texts,
}

/// The one spelling that all of a run's values have. They can then be stored as they are, and still be written back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    kind: Kind,
    shape: u8,
}

impl Form {
    /// The type that such values most likely end up with.
    pub fn data_type(self) -> DataType {
        match (self.kind, self.shape & SCALE) {
            (Kind::Number, 0) => DataType::BigInt,
            (Kind::Number, scale) => DataType::Decimal { precision: NARROW_PRECISION, scale },
            (Kind::Date, _) => DataType::Date,
            (Kind::Timestamp, _) => DataType::Timestamp,
        }
    }

    /// Whether the values mean in `style` what they mean in [`Form::data_type`].
    pub fn suits(self, style: Style) -> bool {
        let is_fraction = self.kind == Kind::Number && self.shape != 0;
        !is_fraction || (self.shape & HAS_COMMA != 0) == (style.decimal_mark == Some(DecimalMark::Comma))
    }

    /// Undoes [`Compact::uniform`].
    pub fn restore(self, values: &Vector) -> Compact {
        let (shapes, validity) = (Ints::repeat(self.shape.into(), values.len()), values.validity().cloned());
        Compact { kind: self.kind, values: values.ints().clone(), shapes, validity, exceptions: None }
    }
}

impl Compact {
    /// `None` if the values are better kept as text.
    pub fn read(fields: &Fields) -> Option<Self> {
        let present = (0..fields.spans.len()).filter(|&row| !fields.spans[row].is_empty());
        let (kind, first) = present.take(PROBED_ROWS).find_map(|row| {
            let read = |kind: Kind| Some((kind, kind.read(fields.text, fields.span(row))?));
            [Kind::Number, Kind::Date, Kind::Timestamp].into_iter().find_map(read)
        })?;
        // Each call has a constant kind, and so gets a loop of its own.
        match kind {
            Kind::Number => Self::read_as(Kind::Number, first, fields),
            Kind::Date => Self::read_as(Kind::Date, first, fields),
            Kind::Timestamp => Self::read_as(Kind::Timestamp, first, fields),
        }
    }

    #[inline(always)]
    fn read_as(kind: Kind, mut last: (i64, u8), fields: &Fields) -> Option<Self> {
        let len = fields.spans.len();
        let (mut values, mut shapes, mut odd_rows) = (vec![0; len], vec![0; len], Vec::new());
        for (row, ((value, shape), span)) in values.iter_mut().zip(&mut shapes).zip(&fields.spans).enumerate() {
            match kind.read(fields.text, span.start as usize..span.end as usize) {
                Some(read) => last = read,
                None if fields.validity[row] == 0 => {}
                None if odd_rows.len() > len / 2 => return None,
                None => odd_rows.push(row as u32),
            }
            (*value, *shape) = last;
        }
        Some(Self::new(kind, &values, shapes, odd_rows, fields))
    }

    fn new(kind: Kind, values: &[i64], shapes: Vec<u8>, rows: Vec<u32>, fields: &Fields) -> Self {
        let (low, high) = basalt_types::vector::bounds(&shapes);
        let shapes = if low == high { Ints::repeat(low, values.len()) } else { Ints::from_codes(shapes, 0, high) };
        let exceptions = (!rows.is_empty())
            .then(|| Box::new(Exceptions { texts: rows.iter().map(|&row| fields.get(row as usize)).collect(), rows }));
        let validity = fields.validity.contains(&0).then(|| fields.validity.clone().into());
        Self { kind, values: Ints::from_values(values), shapes, validity, exceptions }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn bytes(&self) -> u64 {
        let shapes = if self.shapes.span() == 0 { 0 } else { self.shapes.bytes() };
        let exceptions =
            self.exceptions.as_ref().map_or(0, |odd| odd.texts.strings().bytes() + 8 * odd.rows.len() as u64);
        self.values.bytes() + shapes + self.validity.as_ref().map_or(0, Buffer::bytes) + exceptions
    }

    pub fn uniform(&self) -> Option<(Form, Vector)> {
        let form = Form { kind: self.kind, shape: self.shapes.min() as u8 };
        let is_uniform = self.shapes.span() == 0 && self.exceptions.is_none();
        let is_likely = self.kind != Kind::Number || u16::from(form.shape & SCALE) <= LONGEST_DECIMAL_SCALE;
        (is_uniform && is_likely)
            .then(|| (form, Vector::from(self.values.clone()).with_validity(self.validity.clone())))
    }

    /// Shows `evidence` the exceptions, and the values of each shape that are nearest to zero and furthest from it.
    /// Whatever type and style fit those fit the values between them.
    pub fn testify(&self, evidence: &mut Evidence) {
        let mut extremes = [(i64::MAX, -1); SHAPES];
        if self.kind != Kind::Number {
            extremes[0] = (self.values.min(), self.values.max());
        } else if self.shapes.span() == 0 && self.values.min() >= 0 {
            extremes[self.shapes.min() as usize] = (self.values.min(), self.values.max());
        } else {
            for (value, &shape) in self.values.values().iter().zip(self.shapes.offsets_from(0).iter()) {
                let (least, most) = &mut extremes[shape as usize];
                (*least, *most) = (value.abs().min(*least), value.abs().max(*most));
            }
        }
        let mut text = Vec::new();
        for (shape, (least, most)) in (0..).zip(extremes).filter(|(_, (least, most))| least <= most) {
            for value in [least, most] {
                text.clear();
                self.kind.spell(value, shape, &mut text);
                evidence.observe(&text);
            }
        }
        self.exceptions.iter().for_each(|exceptions| evidence.observe_all(&mut exceptions.texts.iter()));
    }

    /// The values as they were written.
    pub fn to_text(&self) -> Vector {
        let mut strings = StringsBuilder::with_capacity(self.len(), 8 * self.len());
        let mut exceptions = self.exceptions.iter().flat_map(|odd| odd.rows.iter().zip(odd.texts.iter())).peekable();
        for row in 0..self.len() {
            match exceptions.next_if(|(odd_row, _)| **odd_row as usize == row) {
                Some((_, text)) => strings.push(text),
                None if self.validity.as_ref().is_some_and(|validity| validity[row] == 0) => strings.push(&[]),
                None => strings.push_with(|out| self.kind.spell(self.values.get(row), self.shapes.get(row) as u8, out)),
            }
        }
        Vector::from(Texts::plain(strings.finish())).with_validity(self.validity.clone())
    }

    /// The values other than exceptions, if there is a short way to `data_type` and all of them fit it.
    pub fn convert(&self, data_type: &DataType, style: Style) -> Option<Vector> {
        let values: Vector = match (self.kind, data_type) {
            (Kind::Date, DataType::Date) | (Kind::Timestamp, DataType::Timestamp) => self.values.clone().into(),
            (Kind::Number, DataType::Double) => self.doubles(&self.scales(style)?).into(),
            (Kind::Number, _) if data_type.is_exact() => {
                let (values, (min, max)) =
                    (self.rescaled(&self.scales(style)?, data_type.scale())?, data_type.integer_range()?);
                (min <= values.min().into() && max >= values.max().into()).then_some(values)?.into()
            }
            _ => return None,
        };
        Some(values.with_validity(self.validity.clone()))
    }

    /// Puts the converted exceptions in their rows of the converted values.
    pub fn merge(values: Vector, exceptions: Vector, rows: &[u32]) -> Vector {
        let mut picks = Vec::from_iter(0..values.len() as u32);
        (values.len() as u32..).zip(rows).for_each(|(exception, &row)| picks[row as usize] = exception);
        Vector::concat(&[values, exceptions]).gather(&Selection::new(picks))
    }

    /// The digits after each number's mark, unless some mark is not the decimal one.
    fn scales(&self, style: Style) -> Option<Ints> {
        if style.decimal_mark != Some(DecimalMark::Comma) {
            return (self.shapes.max() < HAS_COMMA.into()).then(|| self.shapes.clone());
        }
        let shapes = self.shapes.values();
        let has_point = shapes.iter().any(|&shape| shape != 0 && shape as u8 & HAS_COMMA == 0);
        (!has_point).then(|| Ints::from_values(&Vec::from_iter(shapes.iter().map(|shape| shape & i64::from(SCALE)))))
    }

    fn rescaled(&self, scales: &Ints, scale: u8) -> Option<Ints> {
        if scales.span() == 0 && scales.min() == i64::from(scale) {
            return Some(self.values.clone());
        }
        if scales.max() > scale.into() {
            return None;
        }
        let largest = self.values.min().abs().max(self.values.max().abs());
        largest.checked_mul(power_of_ten(scale - scales.min() as u8).try_into().ok()?)?;
        let (values, scales) = (self.values.values(), scales.offsets_from(0));
        let rescale = |(value, &own_scale): (&i64, &u32)| value * power_of_ten(scale - own_scale as u8) as i64;
        Some(Ints::from_values(&Vec::from_iter(values.iter().zip(scales.iter()).map(rescale))))
    }

    fn doubles(&self, scales: &Ints) -> Vec<f64> {
        // Both sides of the division are exact, so its one rounding is the right one.
        let exact_powers: [f64; 23] = std::array::from_fn(|exponent| power_of_ten(exponent as u8) as f64);
        let (values, scales, mut text) = (self.values.values(), scales.offsets_from(0), Vec::new());
        let convert = |(&value, &own_scale): (&i64, &u32)| match exact_powers.get(own_scale as usize) {
            Some(power) if value.abs() <= 1 << f64::MANTISSA_DIGITS => value as f64 / power,
            _ => long_double(value, own_scale).unwrap_or_else(|| {
                text.clear();
                Kind::Number.spell(value, own_scale as u8, &mut text);
                parse_double(&text).expect("a number was written")
            }),
        };
        values.iter().zip(scales.iter()).map(convert).collect()
    }
}

/// The double nearest to `value / 10^scale`, for a value above 2^53. Dividing doubles is then at most one step off, and
/// the exact remainder says which way. It is small, so wrapping arithmetic finds it. `None` where steps change in size.
fn long_double(value: i64, scale: u32) -> Option<f64> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const FIVES: [i64; 23] = {
        let (mut powers, mut exponent) = ([1; 23], 1);
        while exponent < powers.len() {
            powers[exponent] = 5 * powers[exponent - 1];
            exponent += 1;
        }
        powers
    };
    let (magnitude, divisor) = (value.abs(), *FIVES.get(scale as usize)?);
    let bits = (magnitude as f64 / divisor as f64).to_bits();
    let fraction = (bits & ((1 << FRACTION_BITS) - 1)) as i64;
    let shift = (1023 + FRACTION_BITS).checked_sub((bits >> FRACTION_BITS) as u32).filter(|_| fraction > 1)?;
    let remainder = (magnitude << shift).wrapping_sub((fraction | 1 << FRACTION_BITS).wrapping_mul(divisor));
    let nearest = bits + u64::from(2 * remainder > divisor) - u64::from(2 * remainder < -divisor);
    Some(f64::from_bits(nearest - (u64::from(scale) << FRACTION_BITS)).copysign(value as f64))
}

#[cfg(test)]
mod tests {
    use super::long_double;

    #[test]
    fn a_long_number_becomes_the_nearest_double() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let (most, scale) = (i64::MAX >> random.u32(..10), random.u32(..25));
            let value = random.i64((1 << 53) + 1..=most) * if random.bool() { 1 } else { -1 };
            if let Some(double) = long_double(value, scale) {
                assert_eq!(Ok(double), format!("{value}e-{scale}").parse(), "{value}e-{scale}");
                answered += 1;
            }
        }
        assert!(answered > 150_000);
    }
}
