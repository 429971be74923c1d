//! Bounds the height of a syntax tree before it is built.
//!
//! sqlparser limits its own recursion, but it reads `1 + 1 + …` and `… UNION … UNION …` in a loop, into a tree as
//! tall as the chain is long, and even dropping such a tree recurses. The tokens give an upper bound: within one pair
//! of brackets, the operators of the longest list item, plus the set operators, plus the tallest bracket inside.
//! `AND` and `OR` separate items as commas do, because the dialect builds balanced trees of them.

use basalt_types::{Result, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::keyword;
use super::position;

/// Dropping a tree takes two small calls for each level.
const MAX_HEIGHT: usize = 2_000;

/// What is between two brackets, or between CASE and END.
#[derive(Default)]
struct Group {
    is_case: bool,
    set_operators: usize,
    tallest_item: usize,
    /// These three describe the current item.
    operators: usize,
    tallest_inner: usize,
    open_betweens: usize,
}

impl Group {
    fn end_item(&mut self) {
        self.tallest_item = self.tallest_item.max(self.operators + self.tallest_inner);
        (self.operators, self.tallest_inner, self.open_betweens) = (0, 0, 0);
    }

    fn height(&self) -> usize {
        self.set_operators + self.tallest_item.max(self.operators + self.tallest_inner)
    }

    fn count(&mut self, token: &Token) {
        use Keyword::*;
        match (token, keyword(token)) {
            (_, AND) if self.open_betweens > 0 => self.open_betweens -= 1,
            (Token::Comma, _) | (_, AND | OR | WHEN) if self.open_betweens == 0 => self.end_item(),
            (_, UNION | EXCEPT | INTERSECT) => {
                self.set_operators += 1;
                self.end_item();
            }
            (_, MINUS) => self.set_operators += 1,
            (_, BETWEEN) => {
                self.operators += 1;
                self.open_betweens += 1;
            }
            (_, IS | IN | NOT | NOTNULL | LIKE | ILIKE | RLIKE | REGEXP | SIMILAR | GLOB | MATCH | MEMBER)
            | (_, AT | DIV | XOR | OVERLAPS | OPERATOR | PIVOT | UNPIVOT) => self.operators += 1,
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_), _)
            | (Token::Period | Token::Comma, _) => {}
            _ => self.operators += 1,
        }
    }
}

pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    if tokens.len() <= MAX_HEIGHT {
        return Ok(());
    }
    let mut outer: Vec<Group> = Vec::new();
    let mut current = Group::default();
    for token in tokens {
        let word = keyword(&token.token);
        let is_case = word == Keyword::CASE;
        if is_case || matches!(token.token, Token::LParen | Token::LBracket | Token::LBrace) {
            current.operators += usize::from(token.token == Token::LBracket);
            outer.push(std::mem::replace(&mut current, Group { is_case, ..Group::default() }));
        } else if matches!(token.token, Token::RParen | Token::RBracket | Token::RBrace)
            || (word == Keyword::END && current.is_case)
        {
            let inner = current.height() + 1;
            current = outer.pop().unwrap_or_default();
            current.tallest_inner = current.tallest_inner.max(inner);
        } else {
            current.count(&token.token);
        }
        if current.height() + outer.len() > MAX_HEIGHT {
            let error = error!(
                LimitExceeded,
                "The statement chains or nests more than {MAX_HEIGHT} operators. Use VALUES or IN for long lists"
            );
            return Err(error.at(position(token.span.start)));
        }
    }
    Ok(())
}
