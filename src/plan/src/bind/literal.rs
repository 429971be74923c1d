//! Values written in the text.

use basalt_compute::expr::Expr;
use basalt_compute::text::{parse_decimal, parse_double};
use basalt_types::{DataType, MAX_DECIMAL_PRECISION, Result, Value, error};
use sqlparser::ast;

use super::typing::literal;
use super::{Binder, refuse};
use crate::parse::unsupported;

/// The units of `INTERVAL n UNIT`: the singular, and the function that makes the interval.
const INTERVAL_UNITS: &[(&str, &str)] = &[
    ("MILLENNIUM", "to_millennia"),
    ("CENTURY", "to_centuries"),
    ("DECADE", "to_decades"),
    ("YEAR", "to_years"),
    ("QUARTER", "to_quarters"),
    ("MONTH", "to_months"),
    ("WEEK", "to_weeks"),
    ("DAY", "to_days"),
    ("HOUR", "to_hours"),
    ("MINUTE", "to_minutes"),
    ("SECOND", "to_seconds"),
    ("MILLISECOND", "to_milliseconds"),
    ("MICROSECOND", "to_microseconds"),
];

pub fn interval_function(unit: &ast::DateTimeField) -> Result<&'static str> {
    let unit = unit.to_string();
    let known = INTERVAL_UNITS.iter().find(|(singular, _)| *singular == unit.trim_end_matches('S'));
    known.map(|(_, function)| *function).ok_or_else(|| unsupported(&format!("The interval unit {unit}")))
}

/// Whether the function keeps a fraction of its unit. The others take whole units, and a fraction is dropped.
pub fn takes_fraction(interval_function: &str) -> bool {
    matches!(interval_function, "to_seconds" | "to_milliseconds")
}

/// The contents of a string, however it is quoted.
pub fn text_of(value: &ast::Value) -> Option<&str> {
    use ast::Value::*;
    match value {
        SingleQuotedString(text) | EscapedStringLiteral(text) | NationalStringLiteral(text) => Some(text),
        UnicodeStringLiteral(text) | DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => Some(text),
        _ => None,
    }
}

/// Digits alone are an integer and digits with a point a decimal, unless there are too many. All else is a DOUBLE.
pub fn number(written: &str, negative: bool) -> Result<Expr> {
    let text = format!("{}{}", if negative { "-" } else { "" }, written.replace('_', ""));
    if let Ok(integer) = text.parse::<i128>() {
        return Ok(literal(integer.into()));
    }
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    if let Some((_, fraction)) = text.split_once('.')
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && digits <= MAX_DECIMAL_PRECISION.into()
        && let scale = fraction.len() as u8
        && let Some(unscaled) = parse_decimal(text.as_bytes(), scale)
    {
        let data_type = DataType::Decimal { precision: digits as u8, scale };
        return Ok(Expr::literal(Value::Decimal { unscaled, scale }, data_type));
    }
    match parse_double(text.as_bytes()) {
        Some(double) if double.is_finite() => Ok(literal(double.into())),
        Some(_) => Err(error!(Overflow, "The number is too large for a DOUBLE")),
        None => Err(error!(Syntax, "Syntax error: {written} is not a number")),
    }
}

fn blob(hex: &str) -> Result<Value> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
    let bytes: Option<Vec<u8>> = hex.as_bytes().chunks(2).map(byte).collect();
    bytes.map(Value::from).ok_or_else(|| error!(Syntax, "Syntax error: X'…' needs pairs of hexadecimal digits"))
}

impl<'a> Binder<'a> {
    pub(super) fn value(&mut self, value: &ast::Value) -> Result<Expr> {
        Ok(literal(match value {
            ast::Value::Number(digits, long) => {
                refuse(&[(*long, "The suffix L on a number")])?;
                return number(digits, false);
            }
            ast::Value::Placeholder(name) => return self.progress.parameters.get(name, false),
            ast::Value::Null => Value::Null,
            ast::Value::Boolean(value) => Value::Boolean(*value),
            ast::Value::HexStringLiteral(hex) => blob(hex)?,
            other => text_of(other).ok_or_else(|| unsupported("This kind of string"))?.into(),
        }))
    }

    pub(super) fn interval(&mut self, interval: &'a ast::Interval) -> Result<Expr> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        refuse(&[
            (last_field.is_some(), "INTERVAL … TO …"),
            (fractional_seconds_precision.is_some(), "A precision for an interval's seconds"),
            // After any other unit, a precision only says how many digits the amount may have.
            (leading_precision.is_some() && matches!(leading_field, Some(ast::DateTimeField::Second)), "SECOND(n)"),
        ])?;
        let amount = self.expr(value)?;
        let Some(unit) = leading_field else { return self.cast(amount, &DataType::Interval) };
        let function = interval_function(unit)?;
        let is_whole = match amount.as_literal() {
            Some(Value::Text(text)) => text.parse::<i64>().is_ok(),
            _ => amount.data_type.is_integer(),
        };
        let amount = match is_whole {
            _ if takes_fraction(function) => self.cast(amount, &DataType::Double)?,
            true => self.cast(amount, &DataType::BigInt)?,
            false => self.call("trunc", vec![self.cast(amount, &DataType::Double)?])?.cast(&DataType::BigInt),
        };
        self.call(function, vec![amount])
    }
}
