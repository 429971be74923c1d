//! Lifts the literals out of a simple statement, so that all statements of one shape share a syntax tree and a plan.
//!
//! `UPDATE t SET n = n + 5 WHERE id = 7` has the shape `UPDATE t SET n = n + ? WHERE id = ?`. The scan takes a small
//! part of the time that parsing does, and lifts only where a parameter means the same as the literal: a whole side of
//! a comparison or an assignment, an item of VALUES, or what an assignment adds or subtracts. Anything that it does not
//! understand is left as it is.

use basalt_compute::expr::Operator;
use basalt_types::Value;

use crate::bind::number;

const LONGEST_TEXT: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Start,
    Values,
    Set,
    Where,
    Other,
}

/// What the last token allows the next one to be.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Nothing,
    Number,
    Literal,
}

struct Scanner<'a> {
    sql: &'a str,
    at: usize,
    clause: Clause,
    depth: usize,
    slot: Slot,
    in_between: bool,
    /// The shape of the text before `copied`.
    shape: String,
    copied: usize,
    values: Vec<Value>,
}

/// The statement with `?` for its literals, and their values. `None` if it is not simple, or has nothing to lift.
pub fn lift_literals(sql: &str) -> Option<(String, Vec<Value>)> {
    let (clause, slot, shape, values) = (Clause::Start, Slot::Nothing, String::new(), Vec::new());
    let mut scanner = Scanner { sql, at: 0, clause, depth: 0, slot, in_between: false, shape, copied: 0, values };
    while scanner.at < sql.len() && sql.len() <= LONGEST_TEXT {
        scanner.token()?;
    }
    (!scanner.values.is_empty()).then(|| (scanner.shape + &sql[scanner.copied..], scanner.values))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Scanner<'a> {
    fn byte(&self, ahead: usize) -> u8 {
        self.sql.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn take_while(&mut self, start: usize, belongs: impl Fn(u8) -> bool) -> &'a str {
        while belongs(self.byte(0)) {
            self.at += 1;
        }
        &self.sql[start..self.at]
    }

    fn token(&mut self) -> Option<()> {
        let (start, first, slot) = (self.at, self.byte(0), self.slot);
        self.at += 1;
        if first.is_ascii_whitespace() {
            return Some(());
        }
        self.slot = Slot::Nothing;
        let is_in_row = self.clause == Clause::Values && self.depth == 1;
        match (first, self.byte(0)) {
            (b'-', b'-') | (b'/', b'*') | (b'?' | b'$', _) => return None,
            (b'\'' | b'"' | b'`', _) => {
                let text = self.quoted(first)?;
                if first == b'\'' && slot == Slot::Literal && self.operand_ends() {
                    self.lift(start, if text.contains('\'') { text.replace("''", "'").into() } else { text.into() });
                }
            }
            (b'-', b'0'..=b'9') if slot == Slot::Literal => self.number(start, slot),
            (b'0'..=b'9', _) => self.number(start, slot),
            (b'+' | b'-', _) if self.clause == Clause::Set && self.depth == 0 && slot == Slot::Nothing => {
                self.slot = Slot::Number
            }
            (b'(', _) => {
                self.depth += 1;
                self.allow(self.clause == Clause::Values && self.depth == 1);
            }
            (b')', _) => self.depth = self.depth.checked_sub(1)?,
            (b',', _) => self.allow(is_in_row),
            (b'=' | b'<' | b'>' | b'!' | b'-' | b'@', _) => {
                let operator = self.take_while(start, |byte| b"=<>".contains(&byte));
                let compares = matches!(operator, "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=");
                self.allow(compares && matches!(self.clause, Clause::Set | Clause::Where));
            }
            _ if is_in_word(first) => return self.word(start),
            _ => {}
        }
        (self.clause != Clause::Start).then_some(())
    }

    fn allow(&mut self, literal: bool) {
        self.slot = if literal { Slot::Literal } else { Slot::Nothing };
    }

    /// What lies between the quotes, with its own quotes still doubled.
    fn quoted(&mut self, quote: u8) -> Option<&'a str> {
        let start = self.at;
        loop {
            self.at += self.sql.as_bytes()[self.at..].iter().position(|&byte| byte == quote)? + 1;
            if self.byte(0) != quote {
                return Some(&self.sql[start..self.at - 1]);
            }
            self.at += 1;
        }
    }

    fn word(&mut self, start: usize) -> Option<()> {
        let word = self.take_while(start, is_in_word);
        let is = |words: &[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
        if self.clause == Clause::Start {
            self.clause = Clause::Other;
            return is(&["SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE"]).then_some(());
        }
        // A prefix such as E changes how a string is read.
        if self.byte(0) == b'\'' || is(&["SELECT", "JOIN", "GROUP", "HAVING"]) {
            return None;
        }
        if is(&["BETWEEN"]) || (self.in_between && is(&["AND"])) {
            self.in_between = !self.in_between;
            self.allow(self.clause == Clause::Where);
        } else if self.depth > 0 {
        } else if is(&["WHERE"]) {
            self.clause = Clause::Where;
        } else if is(&["SET"]) {
            self.clause = Clause::Set;
        } else if is(&["VALUES"]) && self.values.is_empty() {
            self.clause = Clause::Values;
        } else if is(&["ON", "RETURNING", "ORDER", "LIMIT", "FROM"]) {
            self.clause = Clause::Other;
        }
        Some(())
    }

    fn number(&mut self, start: usize, slot: Slot) {
        let text = self.take_while(start, |byte| is_in_word(byte) || byte == b'.');
        if slot == Slot::Nothing || !self.operand_ends() {
            return;
        }
        let digits = text.trim_start_matches('-');
        if let Ok(integer) = text.parse::<i64>() {
            self.lift(start, integer.into());
        } else if digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
            && let Ok(Operator::Literal(value)) = number(digits, digits.len() < text.len()).map(|expr| expr.operator)
        {
            self.lift(start, value);
        }
    }

    /// Whether no operator follows that would take the last token as its operand.
    fn operand_ends(&self) -> bool {
        let rest = self.sql.as_bytes()[self.at..].trim_ascii_start();
        let word = rest.split(|&byte| !is_in_word(byte)).next().unwrap_or_default();
        let ends = ["AND", "OR", "WHERE", "ORDER", "LIMIT", "RETURNING", "FOR"];
        matches!(rest.first(), None | Some(b',' | b')' | b';'))
            || (self.byte(0) == b' ' || self.byte(0) == b'\n')
                && ends.iter().any(|end| end.as_bytes().eq_ignore_ascii_case(word))
    }

    fn lift(&mut self, start: usize, value: Value) {
        self.shape.reserve(self.sql.len() - self.copied);
        self.shape.push_str(&self.sql[self.copied..start]);
        self.shape.push('?');
        self.copied = self.at;
        self.values.push(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lifts_only_where_a_parameter_means_the_same() {
        let cases = [
            ("SELECT a = 1, 'x' FROM t WHERE id = 7 LIMIT 1", "SELECT a = 1, 'x' FROM t WHERE id = ? LIMIT 1"),
            ("insert into t values (-1, 'it''s', 2.50, f(3), 4+5)", "insert into t values (?, ?, ?, f(3), 4+5)"),
            (
                "UPDATE t SET n = n - 5, m = 1e3 WHERE \"k = 1\" = 2",
                "UPDATE t SET n = n - ?, m = 1e3 WHERE \"k = 1\" = ?",
            ),
            ("DELETE FROM t WHERE a BETWEEN 1 AND 2 AND b >> 3", "DELETE FROM t WHERE a BETWEEN ? AND ? AND b >> 3"),
            ("SELECT * FROM t WHERE a = 1 AND d = '2020'::DATE", "SELECT * FROM t WHERE a = ? AND d = '2020'::DATE"),
        ];
        for (sql, shape) in cases {
            assert_eq!(lift_literals(sql).unwrap().0, shape);
        }
        let values = [(-1).into(), "it's".into(), Value::Decimal { unscaled: 250, scale: 2 }];
        assert_eq!(lift_literals(cases[1].0).unwrap().1, values);
        for rest in ["a = 1 -- '", "a = ? AND b = 1", "a = E'\\'' AND b = 1", "a = (SELECT 1) AND b = 1", "a = 'open"] {
            assert_eq!(lift_literals(&format!("SELECT * FROM t WHERE {rest}")), None, "{rest}");
        }
    }
}
