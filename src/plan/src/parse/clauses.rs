//! Restates the clauses that sqlparser lacks as ones that it has. Each carries a marker that no text can hold: a
//! placeholder, added after the real ones have been numbered.
//!
//! | Written | Parsed |
//! |---|---|
//! | `OVER (ROWS … EXCLUDE TIES)` | `OVER (PARTITION BY ‹EXCLUDE TIES› ROWS …)` |
//! | `FROM t WHERE … USING SAMPLE 5%` | `FROM t PREWHERE (‹PERCENT›, 5, ‹›, NULL) WHERE …` |
//! | `t TABLESAMPLE reservoir(5) REPEATABLE (1)` | `t TABLESAMPLE ((‹ROWS›, 5, ‹reservoir›, 1))` |
//! | `group_concat(x ORDER BY y SEPARATOR ';')` | `group_concat(x, ';' ORDER BY y)` |

use basalt_types::{Result, error};
use sqlparser::ast;
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::keyword;
use super::position;

const MARK: char = '#';

pub(super) fn marker(text: &str) -> Token {
    Token::Placeholder(format!("{MARK}{text}"))
}

/// The text of a marker.
pub fn marker_text(syntax: &ast::Expr) -> Option<&str> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), .. }) = syntax else { return None };
    text.strip_prefix(MARK)
}

/// Places in the output, within one pair of parentheses.
#[derive(Default)]
struct Level {
    start: usize,
    order_by: Option<usize>,
    /// Of the current SELECT, the first clause that follows FROM.
    after_from: Option<usize>,
}

pub(super) fn restate(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    if !tokens.iter().any(|token| matches!(keyword(&token.token), EXCLUDE | SEPARATOR | SAMPLE | TABLESAMPLE)) {
        return Ok(tokens);
    }
    let (mut output, mut outer, mut level) = (Vec::<TokenWithSpan>::new(), Vec::new(), Level::default());
    let mut rest = &tokens[..];
    while let [first, ..] = rest {
        let (token, end) = (|index: usize| rest.get(index).map_or(&Token::EOF, |token| &token.token), output.len());
        let previous = output.last().map_or(NoKeyword, |token| keyword(&token.token));
        // How many tokens are taken, and what is put where.
        let (taken, place, put) = match (keyword(token(0)), keyword(token(1))) {
            (EXCLUDE, _) if matches!(previous, PRECEDING | FOLLOWING | ROW) && !outer.is_empty() => {
                exclusion(rest, &output, level.start)?
            }
            (SEPARATOR, _) if matches!((token(1), token(2)), (Token::SingleQuotedString(_), Token::RParen)) => {
                (2, level.order_by.unwrap_or(end), vec![Token::Comma, token(1).clone()])
            }
            (USING, SAMPLE) if !matches!(token(2), Token::Comma | Token::RParen | Token::EOF) => {
                let (taken, sample) = sample(rest, 2)?;
                (taken, level.after_from.unwrap_or(end), [vec![Token::make_keyword("PREWHERE")], sample].concat())
            }
            (TABLESAMPLE, _) => {
                let (taken, sample) = sample(rest, 1)?;
                (taken, end, [vec![token(0).clone(), Token::LParen], sample, vec![Token::RParen]].concat())
            }
            (word, next) => {
                match (token(0), word) {
                    (Token::LParen, _) => {
                        outer.push(std::mem::replace(&mut level, Level { start: end + 1, ..Level::default() }))
                    }
                    (Token::RParen, _) => level = outer.pop().unwrap_or_default(),
                    (_, ORDER) => level.order_by = Some(end),
                    (_, SELECT) => level.after_from = None,
                    (_, WHERE | HAVING | WINDOW | QUALIFY) => _ = level.after_from.get_or_insert(end),
                    (_, GROUP) if next == BY => _ = level.after_from.get_or_insert(end),
                    _ => {}
                }
                (1, end, vec![token(0).clone()])
            }
        };
        output.splice(place..place, put.into_iter().map(|token| TokenWithSpan::new(token, first.span)));
        rest = &rest[taken..];
    }
    Ok(output)
}

/// `start` is where the window's definition starts in `output`.
fn exclusion(rest: &[TokenWithSpan], output: &[TokenWithSpan], start: usize) -> Result<(usize, usize, Vec<Token>)> {
    let words = Vec::from_iter(rest.iter().take(3).map(|token| token.token.to_string().to_uppercase())).join(" ");
    let choices = ["EXCLUDE CURRENT ROW", "EXCLUDE GROUP )", "EXCLUDE TIES )", "EXCLUDE NO OTHERS"];
    if !choices.contains(&words.as_str()) {
        let error = error!(Syntax, "Syntax error: EXCLUDE is followed by CURRENT ROW, GROUP, TIES or NO OTHERS");
        return Err(error.at(position(rest[0].span.start)));
    }
    let (clause, taken) = words.strip_suffix(" )").map_or((words.as_str(), 3), |clause| (clause, 2));
    let word_at = |index: usize| output.get(index).map_or(NoKeyword, |token| keyword(&token.token));
    let start = start + usize::from(!matches!(word_at(start), PARTITION | ORDER | ROWS | RANGE | GROUPS));
    Ok(match (word_at(start), word_at(start + 1)) {
        (PARTITION, BY) => (taken, start + 2, vec![marker(clause), Token::Comma]),
        _ => (taken, start, vec![Token::make_keyword("PARTITION"), Token::make_keyword("BY"), marker(clause)]),
    })
}

/// Reads from `next` on: `size [(method [, seed])]` or `[method] (size)`, and then `[REPEATABLE (seed)]`.
fn sample(tokens: &[TokenWithSpan], mut next: usize) -> Result<(usize, Vec<Token>)> {
    let mut take = |wanted: &dyn Fn(&Token) -> bool| {
        let token = tokens.get(next).map(|token| token.token.clone()).filter(|token| wanted(token));
        next += usize::from(token.is_some());
        token
    };
    let is_number = |token: &Token| matches!(token, Token::Number(..) | Token::Placeholder(_));
    let is_word = |token: &Token| matches!(token, Token::Word(_));
    let is = |wanted: Token| move |token: &Token| *token == wanted;
    let is_keyword = |wanted: Keyword| move |token: &Token| keyword(token) == wanted;
    let mut read = || {
        let (mut method, mut seed) = (take(&is_word), None);
        let is_enclosed = take(&is(Token::LParen)).is_some();
        let size = take(&is_number)?;
        let is_share = take(&is(Token::Mod)).or_else(|| take(&is_keyword(PERCENT))).is_some();
        if !is_share {
            take(&is_keyword(ROWS));
        }
        if is_enclosed {
            take(&is(Token::RParen))?;
        } else if take(&is(Token::LParen)).is_some() {
            method = Some(take(&is_word)?);
            if take(&is(Token::Comma)).is_some() {
                seed = Some(take(&is_number)?);
            }
            take(&is(Token::RParen))?;
        }
        if take(&is_keyword(REPEATABLE)).is_some() {
            seed = Some(take(&is(Token::LParen)).and_then(|_| take(&is_number))?);
            take(&is(Token::RParen))?;
        }
        let unit = marker(if is_share { "PERCENT" } else { "ROWS" });
        let method = marker(&method.map_or(String::new(), |method| method.to_string().to_lowercase()));
        let (seed, comma) = (seed.unwrap_or_else(|| Token::make_keyword("NULL")), || Token::Comma);
        Some(vec![Token::LParen, unit, comma(), size, comma(), method, comma(), seed, Token::RParen])
    };
    let sample = read().ok_or_else(|| {
        error!(Syntax, "Syntax error: a sample is written as 10 ROWS, 5% or reservoir(10 ROWS) REPEATABLE (1)")
            .at(position(tokens[0].span.start))
    })?;
    Ok((next, sample))
}
