//! Restates DuckDB's forms of PIVOT and UNPIVOT in the standard one, with the markers of `clauses`.
//!
//! | Written | Parsed |
//! |---|---|
//! | `t PIVOT (… GROUP BY g)` | `t PIVOT (… DEFAULT ON NULL ((‹GROUP BY›, g)))` |
//! | `PIVOT t ON a, b IN (1) USING f(x)` | `SELECT * FROM t PIVOT (f(x) FOR (‹EACH›, (a), (b IN (1))) IN (ANY))` |
//! | `UNPIVOT t ON a, b INTO NAME n VALUE v` | `SELECT * FROM t UNPIVOT ((v) FOR n IN (a, b))` |

use basalt_types::{Result, bail};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::clauses::marker;
use super::dialect::keyword;

/// Each one moves the tokens after it.
const MOST_PIVOTS: usize = 256;

type Tokens<'a> = &'a [TokenWithSpan];

pub(super) fn is_pivot(token: &TokenWithSpan) -> bool {
    matches!(keyword(&token.token), PIVOT | UNPIVOT)
}

pub(super) fn restate(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    let starts = Vec::from_iter((0..tokens.len()).filter(|&index| is_pivot(&tokens[index])));
    if starts.len() > MOST_PIVOTS {
        bail!(LimitExceeded, "A statement can have at most {MOST_PIVOTS} uses of PIVOT and UNPIVOT");
    }
    for start in starts.into_iter().rev() {
        let (before, own) = tokens.split_at(start);
        let restated = if starts_query(before) { statement(own) } else { None };
        if let Some((taken, restated)) = restated.or_else(|| group_by_within(own)) {
            tokens.splice(start..start + taken, restated);
        }
    }
    Ok(())
}

/// The places of the tokens that are in no parentheses, up to the one that closes those around them all.
fn outermost<'a>(
    tokens: impl Iterator<Item = &'a TokenWithSpan>,
    opening: Token,
) -> impl Iterator<Item = (usize, &'a Token)> {
    let depths = tokens.enumerate().scan(0, move |depth: &mut usize, (index, TokenWithSpan { token, .. })| {
        let is_bracket = matches!(token, Token::LParen | Token::RParen);
        match is_bracket {
            true if *token == opening => *depth += 1,
            true => *depth = depth.checked_sub(1)?,
            false => {}
        }
        Some((*depth == 0).then_some((index, token)))
    });
    depths.flatten()
}

fn starts_query(before: Tokens) -> bool {
    let may_follow = before.last().is_none_or(|last| {
        matches!(last.token, Token::LParen | Token::RParen)
            || matches!(keyword(&last.token), AS | EXPLAIN | ANALYZE | DESCRIBE)
    });
    may_follow
        && !outermost(before.iter().rev(), Token::RParen)
            .any(|(_, token)| matches!(keyword(token), FROM | SELECT | JOIN))
}

/// Splits off what follows the first of these words that is in no parentheses.
fn split<'a>(tokens: Tokens<'a>, words: &[Keyword]) -> (Tokens<'a>, Tokens<'a>) {
    let mut end = 0;
    for (index, token) in outermost(tokens.iter(), Token::LParen) {
        if words.contains(&keyword(token)) {
            return (&tokens[..index], &tokens[index + 1..]);
        }
        end = index + 1;
    }
    (&tokens[..end], &[])
}

/// Fills a template of words and punctuation: `{}` is the next of `parts`, and `‹A_B›` a marker.
fn write(template: &str, parts: &[Tokens], like: &TokenWithSpan) -> Vec<TokenWithSpan> {
    let (mut tokens, mut parts) = (Vec::new(), parts.iter());
    for word in template.split(' ').filter(|word| !word.is_empty()) {
        let token = match word {
            "{}" => {
                tokens.extend_from_slice(parts.next().expect("there is a part for each gap"));
                continue;
            }
            "(" => Token::LParen,
            ")" => Token::RParen,
            "," => Token::Comma,
            "*" => Token::Mul,
            _ if word.starts_with('‹') => marker(&word.trim_matches(['‹', '›']).replace('_', " ")),
            _ => Token::make_keyword(word),
        };
        tokens.push(TokenWithSpan::new(token, like.span));
    }
    tokens
}

/// `keys` starts with BY, unless it is empty.
fn group_by(keys: Tokens, like: &TokenWithSpan) -> Vec<TokenWithSpan> {
    keys.get(1..).map_or(Vec::new(), |keys| write("DEFAULT ON NULL ( ( ‹GROUP_BY› , {} ) )", &[keys], like))
}

/// These give how many tokens are replaced, and by what.
fn group_by_within(own: Tokens) -> Option<(usize, Vec<TokenWithSpan>)> {
    let inside = own.get(2..).filter(|_| own[1].token == Token::LParen)?;
    let (head, keys) = split(inside, &[GROUP]);
    let keys = Some(split(keys, &[]).0).filter(|keys| keys.len() > 1 && !split(head, &[FOR]).1.is_empty())?;
    Some((head.len() + keys.len() + 3, [&own[..head.len() + 2], &group_by(keys, &own[0])].concat()))
}

fn statement(own: Tokens) -> Option<(usize, Vec<TokenWithSpan>)> {
    let (like, (all, _)) = (&own[0], split(own, &[ORDER, LIMIT, OFFSET]));
    let (source, rest) = split(&all[1..], &[ON]);
    let is_cut_short = matches!(keyword(&all[all.len() - 1].token), USING | GROUP | INTO);
    if source.is_empty() || rest.is_empty() || is_cut_short || !split(source, &[JOIN]).1.is_empty() {
        return None;
    }
    if keyword(&like.token) == UNPIVOT {
        let (columns, into) = split(rest, &[INTO]);
        let (name, values) = match into {
            [] => (write("name", &[], like), write("value", &[], like)),
            [_, name, _, values @ ..]
                if keyword(&into[0].token) == NAME && matches!(keyword(&into[2].token), VALUE | VALUES) =>
            {
                (vec![name.clone()], values.to_vec())
            }
            _ => return None,
        };
        let parts = [source, &values, &name, &unpivoted(columns, like)];
        return Some((all.len(), write("SELECT * FROM {} UNPIVOT ( ( {} ) FOR {} IN ( {} ) )", &parts, like)));
    }
    let (rest, keys) = split(rest, &[GROUP]);
    let (columns, calls) = split(rest, &[USING]);
    let (mut each, mut start) = (Vec::new(), 0);
    let commas = outermost(columns.iter(), Token::LParen).filter(|(_, token)| **token == Token::Comma);
    for end in commas.map(|(index, _)| index).chain([columns.len()]) {
        each.extend(write(", ( {} )", &[&columns[std::mem::replace(&mut start, end + 1)..end]], like));
    }
    let calls = if calls.is_empty() { write("count ( * )", &[], like) } else { calls.to_vec() };
    let parts = [source, &calls, &each, &group_by(keys, like)];
    Some((all.len(), write("SELECT * FROM {} PIVOT ( {} FOR ( ‹EACH› {} ) IN ( ANY ) {} )", &parts, like)))
}

/// A bare `*` is short for `COLUMNS(*)`, as `enclose` restates that.
fn unpivoted(columns: Tokens, like: &TokenWithSpan) -> Vec<TokenWithSpan> {
    match columns.first() {
        Some(star) if star.token == Token::Mul => write("COLUMNS ( ( SELECT {} ) )", &[columns], like),
        _ => columns.to_vec(),
    }
}
