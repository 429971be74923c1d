//! `printf` and `format`: two notations for the same ways to lay out a value.

use basalt_types::{DataType, Result, Value, Vector, bail, error};

use super::function::scalar;
use super::overloads::{converts, takes};
use super::rows::{Output, Row};
use super::slicing::{count_characters, split_characters};
use super::strings::repeat;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::text::{display, excerpt};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("printf(format, value, …)", resolve, |call| fill(call, '%', Layout::percent)).fallible().about(
        "Fills in `%[flags][width][.precision]type`, with the flags `-+0,` and the types `sdxXobfeEg`.",
        "printf('%s: %05.1f', 'a', 2.25)",
    ),
    scalar("format(format, value, …)", resolve, |call| fill(call, '{', Layout::braces)).fallible().about(
        "Fills in `{[index][:[[fill]<^>][+][0][width][,][.precision][type]]}`.",
        "format('{} has {:,} rows', 't', 1234567)",
    ),
    scalar("format_bytes(n)", takes!(BigInt => Varchar), |call| call.texts(&mut format_bytes))
        .or(&["formatreadablesize"])
        .about("A size in KiB, MiB and so on.", "format_bytes(1536)"),
];

fn resolve(given: &[Argument]) -> Option<Signature> {
    let (_, values) = given.split_first().filter(|(format, _)| converts(format, &DataType::Varchar))?;
    let types = values.iter().map(|value| match &value.data_type {
        integer if integer.is_integer() => integer.clone(),
        number if number.is_numeric() => DataType::Double,
        _ => DataType::Varchar,
    });
    Some(Signature { arguments: [DataType::Varchar].into_iter().chain(types).collect(), result: DataType::Varchar })
}

#[derive(Default)]
struct Layout {
    /// Which value, from 0; by default the next.
    index: Option<usize>,
    fill: Option<char>,
    align: Option<char>,
    /// What a number that is not negative starts with.
    plus: Option<char>,
    /// As in C, a negative number in hexadecimal or octal is its 64 bits.
    unsigned_radix: bool,
    zeros: bool,
    thousands: bool,
    width: usize,
    precision: Option<usize>,
    kind: Option<char>,
}

fn take(rest: &mut &str, wanted: &str) -> Option<char> {
    let first = rest.chars().next().filter(|first| wanted.contains(*first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number: i32 = digits.parse().ok()?;
    *rest = after;
    Some(number as usize)
}

impl Layout {
    fn percent(rest: &mut &str) -> Option<Self> {
        let mut layout = Self { align: Some('>'), unsigned_radix: true, ..Self::default() };
        let mut ahead = *rest;
        if let (Some(position), Some(_)) = (take_number(&mut ahead), take(&mut ahead, "$")) {
            (layout.index, *rest) = (Some(position.checked_sub(1)?), ahead);
        }
        layout.read_details(rest, true)?;
        layout.kind.map(|_| layout)
    }

    fn braces(rest: &mut &str) -> Option<Self> {
        let mut layout = Self { index: take_number(rest), ..Self::default() };
        if take(rest, ":").is_some() {
            let mut ahead = rest.chars();
            if let (fill, Some('<' | '^' | '>')) = (ahead.next(), ahead.clone().next()) {
                (layout.fill, *rest) = (fill, ahead.as_str());
            }
            layout.align = take(rest, "<^>");
            layout.read_details(rest, false)?;
        }
        take(rest, "}").map(|_| layout)
    }

    fn read_details(&mut self, rest: &mut &str, minus_aligns: bool) -> Option<()> {
        const MOST_DECIMALS: usize = 1000;
        while let Some(flag) = take(rest, "-+ 0,") {
            match flag {
                '-' if minus_aligns => self.align = Some('<'),
                '+' | ' ' => self.plus = Some(flag),
                '0' => self.zeros = true,
                _ => self.thousands |= flag == ',',
            }
        }
        self.width = take_number(rest).unwrap_or(0);
        self.thousands |= take(rest, ",").is_some();
        if take(rest, ".").is_some() {
            self.precision = Some(take_number(rest).filter(|&precision| precision <= MOST_DECIMALS)?);
        }
        while take(rest, "lh").is_some() {}
        self.kind = take(rest, "sdixXobfFeEgG");
        Some(())
    }

    /// A number's sign and its digits, if this layout suits its type.
    fn spell(&self, value: &Value) -> Option<(bool, String)> {
        let (negative, mut digits) = match (value, self.kind) {
            (Value::Integer(number), None | Some('s' | 'd' | 'i')) => (*number < 0, number.unsigned_abs().to_string()),
            (Value::Integer(number @ ..0), Some('x' | 'X' | 'o')) if self.unsigned_radix => {
                return self.spell(&Value::Integer((*number as u64).into()));
            }
            (Value::Integer(number), Some('x' | 'X')) => (*number < 0, format!("{:x}", number.unsigned_abs())),
            (Value::Integer(number), Some('o')) => (*number < 0, format!("{:o}", number.unsigned_abs())),
            (Value::Integer(number), Some('b')) => (*number < 0, format!("{:b}", number.unsigned_abs())),
            (Value::Integer(number), _) => return self.spell(&Value::Double(*number as f64)),
            (Value::Double(number), _) => {
                (number.is_sign_negative() && !number.is_nan(), self.spell_double(number.abs())?)
            }
            _ => return None,
        };
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            digits.make_ascii_uppercase();
        }
        if self.thousands {
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole.div_ceil(3)).for_each(|group| digits.insert(whole - 3 * group, ','));
        }
        Some((negative, digits))
    }

    fn spell_double(&self, number: f64) -> Option<String> {
        let precision = self.precision.unwrap_or(6);
        let scientific = |decimals: usize| {
            let text = format!("{number:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e')?;
            Some((mantissa.to_owned(), exponent.parse::<i32>().ok()?))
        };
        let without_zeros = |text: &str| {
            if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
        };
        Some(match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('d' | 'i' | 'x' | 'o' | 'b') => return None,
            None | Some('s') if self.precision.is_none() => display(&number.into(), &DataType::Double),
            _ if !number.is_finite() => display(&number.into(), &DataType::Double),
            Some('f') => format!("{number:.precision$}"),
            Some('e') => scientific(precision).map(|(mantissa, exponent)| format!("{mantissa}e{exponent:+03}"))?,
            _ => match (scientific(precision.max(1) - 1)?, precision.max(1) as i32) {
                ((_, exponent), significant) if (-4..significant).contains(&exponent) => {
                    without_zeros(&format!("{number:.*}", (significant - 1 - exponent) as usize))
                }
                ((mantissa, exponent), _) => format!("{}e{exponent:+03}", without_zeros(&mantissa)),
            },
        })
    }

    fn write(&self, call: &Call, row: Row, argument: usize, out: &mut Output) -> Result<()> {
        let data_type = &call.signature.arguments[argument];
        let unsuited =
            || error!(InvalidArgument, "the format type '{}' does not suit {data_type}", self.kind.unwrap_or('s'));
        if *data_type == DataType::Varchar {
            let text = split_characters(row.text(argument), self.precision.map_or(i64::MAX, |most| most as i64)).0;
            return if matches!(self.kind, None | Some('s')) { self.pad("", text, '<', out) } else { Err(unsuited()) };
        }
        let (negative, digits) =
            self.spell(&call.arguments[argument].value(row.index, data_type)).ok_or_else(unsuited)?;
        self.pad(&String::from_iter(if negative { Some('-') } else { self.plus }), &digits, '>', out)
    }

    fn pad(&self, sign: &str, text: &str, usual_align: char, out: &mut Output) -> Result<()> {
        let missing = (self.width as i64 - sign.len() as i64 - count_characters(text.as_bytes())).max(0);
        let (before, zeros, after) = match self.align.unwrap_or(usual_align) {
            '<' => (0, 0, missing),
            '^' => (missing / 2, 0, missing - missing / 2),
            _ if self.zeros && !matches!(text, "inf" | "nan") => (0, missing, 0),
            _ => (missing, 0, 0),
        };
        let fill = self.fill.unwrap_or(' ').to_string();
        let parts = [(fill.as_str(), before), (sign, 1), ("0", zeros), (text, 1), (&fill, after)];
        parts.into_iter().try_for_each(|(part, count)| repeat(part.as_bytes(), count, out))
    }
}

/// Pieces of literal text, each perhaps followed by a placeholder.
fn parse(format: &str, opener: char, read: fn(&mut &str) -> Option<Layout>) -> Option<Vec<(&str, Option<Layout>)>> {
    let (mut pieces, mut rest) = (Vec::new(), format);
    while let Some(start) = rest.find([opener, if opener == '{' { '}' } else { opener }]) {
        let (literal, mark) = (&rest[..=start], &rest[start..=start]);
        rest = &rest[start + 1..];
        pieces.push(match take(&mut rest, mark) {
            Some(_) => (literal, None),
            None if mark == "}" => return None,
            None => (&literal[..start], Some(read(&mut rest)?)),
        });
    }
    pieces.push((rest, None));
    Some(pieces)
}

fn fill(call: &Call, opener: char, read: fn(&mut &str) -> Option<Layout>) -> Result<Vector> {
    call.with_constant(&[0], &|call| {
        let format = call.row(0).text(0);
        let Some(pieces) = parse(format, opener, read) else {
            bail!(
                InvalidArgument,
                "'{}' has a placeholder that is not understood. Write {opener}{opener} for {opener}",
                excerpt(format)
            );
        };
        call.texts(&mut |row, out| {
            let mut argument = 0;
            for (literal, layout) in &pieces {
                out.push(literal)?;
                let Some(layout) = layout else { continue };
                argument = layout.index.unwrap_or(argument) + 1;
                if !row.has(argument) {
                    bail!(InvalidArgument, "'{}' has more placeholders than there are values", excerpt(format));
                }
                if call.arguments[argument].is_valid(row.index) {
                    layout.write(call, row, argument, out)?;
                }
            }
            Ok(())
        })
    })
}

fn format_bytes(row: Row, out: &mut Output) -> Result<()> {
    let (sign, size) = (if row.integer(0) < 0 { "-" } else { "" }, row.integer(0).unsigned_abs());
    out.push(match (size.max(1).ilog2() as usize / 10).min(5) {
        0 => format!("{sign}{size} byte{}", if size == 1 { "" } else { "s" }),
        step => {
            let tenths = (size >> (10 * step - 10)) * 10 / 1024;
            format!("{sign}{}.{} {}iB", tenths / 10, tenths % 10, &" KMGTP"[step..=step])
        }
    })
}
