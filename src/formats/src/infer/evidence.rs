//! The types that all of a column's values so far would fit, and the choice among them.

use basalt_types::{DataType, MAX_DECIMAL_PRECISION};

use super::dates::{is_time_of_day, read_moment};
use super::numbers::{Digits, standardize};
use super::{DateOrder, DecimalMark, Style};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
/// Longer fractions come from floating point rather than from prices or readings.
pub const LONGEST_DECIMAL_SCALE: u16 = 6;
/// The widest DECIMAL that 64 bits hold.
pub const NARROW_PRECISION: u8 = 18;

#[derive(Clone, Debug)]
pub struct Evidence {
    /// `NO` and `Nan` alone are more likely a country and a name than a boolean and a number.
    has_telling_value: bool,
    fits_boolean: bool,
    fits_time: bool,
    /// Under each of [`MARKS`].
    numbers: [Option<Digits>; 2],
    /// Under each of [`ORDERS`].
    fits_dates: [bool; 2],
    order_matters: bool,
    has_time: bool,
    pub has_nanos: bool,
    is_beyond_nanos: bool,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            has_telling_value: false,
            fits_boolean: true,
            fits_time: true,
            numbers: [Some(Digits::default()); 2],
            fits_dates: [true; 2],
            order_matters: false,
            has_time: false,
            has_nanos: false,
            is_beyond_nanos: false,
        }
    }
}

/// A column's type and how to read its values, or else why it stays text though it need not.
pub type Verdict = Result<(DataType, Style), &'static str>;

impl Evidence {
    pub fn of(text: &[u8]) -> Self {
        let mut evidence = Self::default();
        evidence.observe(text);
        evidence
    }

    /// Whether no later value can change the type.
    pub fn is_text(&self) -> bool {
        !self.fits_boolean
            && !self.fits_time
            && self.numbers.iter().all(Option::is_none)
            && self.fits_dates == [false; 2]
    }

    /// Whether there are values, and they have a type other than text.
    pub fn is_typed(&self) -> bool {
        self.has_telling_value && !self.is_text()
    }

    pub fn observe(&mut self, text: &[u8]) {
        self.observe_all(&mut std::iter::once(text));
    }

    pub fn observe_all(&mut self, texts: &mut dyn Iterator<Item = &[u8]>) {
        let mut scratch = Vec::new();
        for text in texts.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty()) {
            if self.is_text() {
                return;
            }
            let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
            self.has_telling_value = self.has_telling_value || !(text == b"NO" || is_any(&["nan", "inf", "infinity"]));
            self.fits_boolean = self.fits_boolean && is_any(&["true", "false", "yes", "no"]);
            self.fits_time = self.fits_time && is_time_of_day(text);
            for (digits, mark) in self.numbers.iter_mut().zip(MARKS) {
                *digits = digits.and_then(|digits| Some(digits.join(standardize(text, mark, &mut scratch)?)));
            }
            let moments = [0, 1].map(|index| self.fits_dates[index].then(|| read_moment(text, ORDERS[index]))?);
            self.fits_dates = moments.map(|moment| moment.is_some());
            self.order_matters |= moments[0] != moments[1];
            for moment in moments.into_iter().flatten() {
                self.has_time |= moment.has_time;
                self.has_nanos |= moment.nanos != 0;
                self.is_beyond_nanos |= moment.in_nanos().is_none();
            }
        }
    }

    pub fn join(&mut self, other: &Self) {
        self.has_telling_value |= other.has_telling_value;
        self.fits_boolean &= other.fits_boolean;
        self.numbers = [0, 1].map(|index| Some(self.numbers[index]?.join(other.numbers[index]?)));
        self.fits_dates = [0, 1].map(|index| self.fits_dates[index] & other.fits_dates[index]);
        self.order_matters |= other.order_matters;
        self.has_time |= other.has_time;
        self.fits_time &= other.fits_time;
        self.has_nanos |= other.has_nanos;
        self.is_beyond_nanos |= other.is_beyond_nanos;
    }

    /// The mark that fractions in this column have, if they cannot be read under the other.
    pub fn decimal_mark(&self) -> Option<DecimalMark> {
        match self.numbers {
            [Some(digits), None] if digits.scale > 0 => Some(DecimalMark::Point),
            [None, Some(digits)] if digits.scale > 0 => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// The order of day and month in this column, if only one is possible.
    pub fn date_order(&self) -> Option<DateOrder> {
        (self.fits_dates[0] != self.fits_dates[1]).then_some(ORDERS[usize::from(self.fits_dates[1])])
    }

    /// `given` is what the caller has set, and `file_mark` what the file as a whole suggests.
    pub fn verdict(&self, given: Style, file_mark: Option<DecimalMark>, delimiter: u8) -> Verdict {
        let style = Style {
            decimal_mark: given.decimal_mark.or(self.decimal_mark()).or(file_mark),
            date_order: given.date_order.or(self.date_order()),
        };
        let data_type = if !self.is_typed() {
            DataType::Varchar
        } else if self.fits_boolean {
            DataType::Boolean
        } else if self.fits_time {
            DataType::Time
        } else if self.fits_dates != [false; 2] {
            match style.date_order {
                None if self.order_matters => {
                    return Err("its dates could be day-first or month-first. Set dateOrder to \"DMY\" or \"MDY\"");
                }
                Some(order) if !self.fits_dates[order as usize] => return Err("its dates do not fit the dateOrder"),
                _ if self.has_nanos && self.is_beyond_nanos => {
                    return Err("no type holds both its years and its nanoseconds");
                }
                _ if self.has_nanos => DataType::TimestampNs,
                _ if self.has_time => DataType::Timestamp,
                _ => DataType::Date,
            }
        } else {
            return self.number_verdict(style, delimiter);
        };
        Ok((data_type, style))
    }

    fn number_verdict(&self, style: Style, delimiter: u8) -> Verdict {
        const UNCLEAR: &str =
            "its commas or points could mark decimals or thousands. Set decimalMark to \".\" or \",\"";
        let mark = match (style.decimal_mark, self.numbers) {
            (Some(mark), _) => mark,
            // Semicolons are how files with decimal commas are saved, and commas how the others are.
            (None, [Some(point), Some(comma)])
                if (comma.scale > 0 && delimiter != b',') || (point.scale > 0 && delimiter == b';') =>
            {
                return Err(UNCLEAR);
            }
            (None, [None, Some(comma)]) if !comma.is_grouped || delimiter == b';' => DecimalMark::Comma,
            (None, _) => DecimalMark::Point,
        };
        let data_type = number_type(self.numbers[mark as usize].ok_or(UNCLEAR)?);
        let data_type =
            data_type.ok_or("no numeric type holds all of its digits. Set its type to DOUBLE to round them")?;
        Ok((data_type, Style { decimal_mark: Some(mark), ..style }))
    }
}

fn number_type(digits: Digits) -> Option<DataType> {
    let needed = digits.whole + digits.scale;
    let can_be_exact = !digits.needs_float && needed <= MAX_DECIMAL_PRECISION.into();
    if can_be_exact && digits.scale == 0 {
        return Some(if digits.beyond_bigint { DataType::HugeInt } else { DataType::BigInt });
    }
    if can_be_exact && (digits.scale <= LONGEST_DECIMAL_SCALE || digits.beyond_double) {
        let precision = if needed <= NARROW_PRECISION.into() { NARROW_PRECISION } else { MAX_DECIMAL_PRECISION };
        return Some(DataType::Decimal { precision, scale: digits.scale as u8 });
    }
    (!digits.beyond_double).then_some(DataType::Double)
}

/// The mark that the columns with fractions agree on.
pub fn find_decimal_mark(columns: &[Evidence]) -> Option<DecimalMark> {
    let mut marks = columns.iter().filter_map(Evidence::decimal_mark);
    marks.next().filter(|&first| marks.all(|mark| mark == first))
}
