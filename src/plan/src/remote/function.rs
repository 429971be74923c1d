//! The scalar functions that the cluster can compute with the same result. Regular expressions are not among them:
//! Trino's differ in their classes, their anchors and their time.

use basalt_compute::expr::Expr;
use basalt_compute::scalar::ScalarFunction;
use basalt_types::DataType;

use super::expr::Scope;
use super::values::{cast, is_shared};
use super::{Sql, sql};

/// Trino refuses a call with many more.
const MOST_ARGUMENTS: usize = 100;
const LONGEST_REPEATED: usize = 150;
/// What `trim` takes off by default: Unicode's separators of words.
const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\
    \u{200a}\u{202f}\u{205f}\u{3000}";

/// Trino 434 finds no match for a LIKE pattern that has both `_` and a character of four bytes.
fn is_matched_rightly(pattern: &str) -> bool {
    !pattern.contains('_') || pattern.chars().all(|character| character.len_utf8() < 4)
}

impl Scope<'_> {
    pub fn call(&self, function: &ScalarFunction, arguments: &[Expr], result: &DataType) -> Option<Sql> {
        let (name, first) = (function.name, &arguments.first()?.data_type);
        if name == "struct_extract" {
            let field = sql!("$0[$1]", self.expr(&arguments[0])?, Sql::number(self.integer(&arguments[1])?));
            // Text may stand for a type that Basalt lacks.
            return if is_shared(result) { cast(&field, result) } else { Some(field) };
        }
        if matches!((name, arguments.len()), ("greatest" | "least", ..=MOST_ARGUMENTS))
            && is_shared(result)
            && !result.is_float()
        {
            let values = sql!("filter(ARRAY[$0], v -> v IS NOT NULL)", Sql::list(self.exprs(arguments)?));
            return Some(sql!(if name == "least" { "array_min($0)" } else { "array_max($0)" }, values));
        }
        if arguments.iter().any(|one| one.data_type == DataType::Date || one.data_type.is_timestamp()) {
            return self.time_call(function, arguments, result);
        }
        let mut given = arguments.iter().map(|argument| self.operand(argument)).collect::<Option<Vec<_>>>()?;
        let form = match first {
            _ if !is_shared(result) => return None,
            DataType::Varchar => self.text_form(name, arguments, &mut given)?,
            _ if arguments.iter().all(|one| one.data_type.is_numeric()) => {
                self.number_form(name, arguments, result, &mut given)?
            }
            _ => return None,
        };
        // Nested forms that repeat their argument would grow exponentially.
        let is_named = given[0].size > LONGEST_REPEATED && form.matches("$0").count() > 1;
        let named = is_named.then(|| std::mem::replace(&mut given[0], sql!("v")));
        let call = Sql::form(form, &Vec::from_iter(&given));
        Some(named.map_or(call.clone(), |value| sql!("transform(ARRAY[$0], v -> $1)[1]", value, call)))
    }

    /// A form may add to the arguments that it is `given`.
    fn number_form(
        &self,
        name: &str,
        arguments: &[Expr],
        result: &DataType,
        given: &mut Vec<Sql>,
    ) -> Option<&'static str> {
        let is_double = *result == DataType::Double && arguments[0].data_type == DataType::Double;
        Some(match (name, arguments.len()) {
            ("+", 2) => "($0 + $1)",
            ("-", 2) => "($0 - $1)",
            ("-", 1) => "(- $0)",
            ("*", 2) => "($0 * $1)",
            // The binder has made floats of the operands. Trino divides integers as `//` does, but rounds decimals.
            ("/", 2) if result.is_float() => "($0 / $1)",
            ("//", 2) if result.is_integer() && *result != DataType::HugeInt => "($0 / $1)",
            ("%", 2) => "($0 % $1)",
            ("abs", 1) => "abs($0)",
            ("floor", 1) => "floor($0)",
            ("ceil", 1) => "ceiling($0)",
            ("isnan", 1) => "is_nan($0)",
            ("isinf", 1) => "is_infinite($0)",
            ("isfinite", 1) => "is_finite($0)",
            ("exp", 1) => "exp($0)",
            ("sqrt", 1) => "IF($0 < 0, fail('cannot take the square root of a negative number'), sqrt($0))",
            ("ln", 1) => "IF($0 <= 0, fail('a logarithm needs a positive number'), ln($0))",
            ("log10" | "log", 1) => "IF($0 <= 0, fail('a logarithm needs a positive number'), log10($0))",
            ("round", _) => {
                let digits = arguments.get(1).map_or(Some(0), |digits| self.integer(digits))?;
                match digits {
                    0..=15 if is_double => {
                        *given = vec![given[0].clone(), sql!("1e$0", Sql::number(digits))];
                        "IF(abs($0) < 1e200, truncate($0 * $1 + sign($0) * 0.49999999999999994e0) / $1, $0)"
                    }
                    0.. if result.is_exact() => {
                        given[0] = cast(&given[0], result)?;
                        "$0"
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn text_form(&self, name: &str, arguments: &[Expr], given: &mut Vec<Sql>) -> Option<&'static str> {
        let is_at_least = |at: usize, least: i128| {
            self.integer(&arguments[at]).is_some_and(|number| (least..1 << 31).contains(&number))
        };
        let has_text = |at: usize| self.text(&arguments[at]).is_some_and(|text| !text.is_empty());
        if name.ends_with("trim") && given.len() == 1 {
            given.push(Sql::text(SPACES));
        }
        Some(match (name, given.len()) {
            ("||", 2) => "($0 || $1)",
            ("concat", ..=MOST_ARGUMENTS) => {
                *given = vec![Sql::list(given.clone())];
                "concat_ws('', $0)"
            }
            ("length", 1) => "length($0)",
            ("lower", 1) => "lower($0)",
            ("upper", 1) => "upper(replace($0, 'ß', 'ẞ'))",
            ("like" | "ilike", 2) if !self.text(&arguments[1]).is_some_and(|pattern| is_matched_rightly(&pattern)) => {
                return None;
            }
            ("like", 2) => "($0 LIKE $1)",
            ("ilike", 2) => "(lower($0) LIKE lower($1))",
            ("contains", 2) => "(strpos($0, $1) > 0)",
            ("strpos", 2) => "strpos($0, $1)",
            ("starts_with", 2) => "starts_with($0, $1)",
            ("ends_with", 2) => "starts_with(reverse($0), reverse($1))",
            ("trim", 2) => "trim($0, $1)",
            ("ltrim", 2) => "ltrim($0, $1)",
            ("rtrim", 2) => "rtrim($0, $1)",
            ("substring", 2) if is_at_least(1, 1) => "substr($0, $1)",
            ("substring", 3) if is_at_least(1, 1) && is_at_least(2, 0) => "substr($0, $1, $2)",
            ("left", 2) if is_at_least(1, 0) => "substr($0, 1, $1)",
            ("right", 2) if is_at_least(1, 0) => "reverse(substr(reverse($0), 1, $1))",
            ("replace", 3) if has_text(1) => "replace($0, $1, $2)",
            ("split_part", 3) if has_text(1) && is_at_least(2, 1) => {
                "IF($0 IS NOT NULL, coalesce(split_part($0, $1, $2), ''))"
            }
            _ => return None,
        })
    }
}
