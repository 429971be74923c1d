//! Restates what sqlparser lacks and what reaches to a closing parenthesis, or to the end of the statement. A name in
//! square brackets is one that no text can hold.
//!
//! | Written | Parsed |
//! |---|---|
//! | `DESCRIBE t`, `SHOW COLUMNS FROM t`, `SHOW t` | `FROM [describe]((FROM t))` |
//! | `SUMMARIZE SELECT …` | `FROM [summarize]((SELECT …))` |
//! | `SHOW TABLES FROM s LIKE 'a%'` | `FROM [tables](s) SELECT * WHERE name ILIKE 'a%'` |
//! | `COLUMNS(* EXCLUDE (a))` | `COLUMNS((SELECT * EXCLUDE (a)))` |
//! | `ANY ((SELECT …) UNION …)` | `ANY (((SELECT …) UNION …))` |

use basalt_types::{Result, error};
use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::dialect::{is_reserved, is_word, keyword};
use super::{position, unsupported};

const BRACKET: char = '[';
/// What SHOW leaves to the statement parser, which refuses most of it by name.
const OTHER_SHOWS: &str =
    "CREATE FULL GLOBAL GRANTS INDEX INDEXES KEYS PROCESSLIST SESSION STATUS TRIGGERS VARIABLES WARNINGS";

/// The name of the table function that a SHOW, DESCRIBE or SUMMARIZE has become.
pub fn inspection(name: &Ident) -> Option<&str> {
    (name.quote_style == Some(BRACKET)).then_some(&name.value)
}

fn is_inspecting(token: &Token) -> bool {
    matches!(keyword(token), SHOW | DESCRIBE | DESC) || is_word(token, "SUMMARIZE")
}

fn starts_query(token: &Token) -> bool {
    *token == Token::LParen
        || matches!(keyword(token), SELECT | WITH | FROM | VALUES | PIVOT | UNPIVOT)
        || is_inspecting(token)
}

/// How many tokens are replaced, by which, and how many parentheses that leaves to close.
type Change = (usize, Vec<Token>, usize);

pub(super) fn restate(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    if !tokens.iter().any(|one| is_inspecting(&one.token) || matches!(keyword(&one.token), COLUMNS | ANY | ALL | SOME))
    {
        return Ok(tokens);
    }
    let (mut output, mut outer, mut unclosed) = (Vec::<TokenWithSpan>::new(), Vec::new(), 0);
    let mut rest = &tokens[..];
    while let [first, ..] = rest {
        let behind = |distance: usize| output.len().checked_sub(distance).map_or(&Token::EOF, |at| &output[at].token);
        let ahead = |distance: usize| rest.get(distance).map_or(&Token::EOF, |one| &one.token);
        let (mut taken, mut put) = (1, vec![first.token.clone()]);
        if let Some(change) = change(&behind, &ahead).map_err(|error| error.at(position(first.span.start)))? {
            (taken, put, unclosed) = (change.0, change.1, unclosed + change.2);
        }
        if taken == 0 {
            taken = 1;
            put.push(first.token.clone());
        }
        match first.token {
            Token::LParen => outer.push(std::mem::take(&mut unclosed)),
            Token::RParen => put.resize(1 + std::mem::replace(&mut unclosed, outer.pop().unwrap_or(0)), Token::RParen),
            _ => {}
        }
        output.extend(put.into_iter().map(|token| TokenWithSpan::new(token, first.span)));
        rest = &rest[taken..];
    }
    let end = tokens[tokens.len() - 1].span.end;
    output.extend(std::iter::repeat_n(TokenWithSpan::new(Token::RParen, Span::new(end, end)), unclosed));
    Ok(output)
}

type Look<'f, 't> = &'f dyn Fn(usize) -> &'t Token;

fn change(behind: Look, ahead: Look) -> Result<Option<Change>> {
    let opens = *behind(1) == Token::LParen;
    let is_star = *ahead(0) == Token::Mul || (*ahead(1) == Token::Period && *ahead(2) == Token::Mul);
    let is_compared = matches!(behind(3), Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq);
    // A column may be named `show` or `summarize`, so parentheses count only where they hold a query.
    let is_source = matches!(keyword(behind(2)), FROM | JOIN | AS) || matches!(behind(2), Token::Comma | Token::LParen);
    let has_subject = matches!(ahead(1), Token::Word(word) if !is_reserved(word.keyword) || word.keyword == TABLE)
        || matches!(ahead(1), Token::SingleQuotedString(_))
        || starts_query(ahead(1));
    let has_subject = has_subject && !matches!(keyword(ahead(1)), BETWEEN | LIKE | ILIKE | NOT);
    let is_explained =
        (1..=2).any(|distance| keyword(behind(distance)) == EXPLAIN && *behind(distance + 1) == Token::EOF);
    Ok(match keyword(behind(2)) {
        _ if keyword(ahead(1)) == COLUMNS
            && (ahead(0), ahead(2)) == (&Token::Mul, &Token::LParen)
            && (opens || *behind(1) == Token::Comma) =>
        {
            return Err(unsupported("Unpacking with *COLUMNS"));
        }
        COLUMNS if opens && is_star => Some((0, vec![Token::LParen, Token::make_keyword("SELECT")], 1)),
        ANY | ALL | SOME if opens && is_compared && *ahead(0) == Token::LParen => Some((0, vec![Token::LParen], 1)),
        _ if is_inspecting(ahead(0))
            && (*behind(1) == Token::EOF || is_explained || (opens && is_source && has_subject)) =>
        {
            inspect(ahead)?
        }
        _ => None,
    })
}

fn call(function: &str, arguments: &[Token]) -> Vec<Token> {
    let start = [Token::make_keyword("FROM"), Token::make_word(function, Some(BRACKET)), Token::LParen];
    [&start, arguments].concat()
}

fn inspect(ahead: Look) -> Result<Option<Change>> {
    let word = |distance: usize| -> Keyword { keyword(ahead(distance)) };
    let is_show = word(0) == SHOW;
    let shows_statistics = is_show && is_word(ahead(1), "STATS") && word(2) == FOR;
    let whole =
        |taken: usize, function: &str| ends(ahead(taken)).map(|()| Some((taken, call(function, &[Token::RParen]), 0)));
    let subject = match (word(1), word(2)) {
        _ if *ahead(1) == Token::EOF && word(0) != NoKeyword => return whole(1, "all"),
        (ALL, TABLES) if is_show => return whole(3, "all"),
        (DATABASES, _) if is_show => return whole(2, "databases"),
        (SCHEMAS, _) if is_show => return show_names(ahead, "schemas", "schema_name").map(Some),
        (TABLES, _) if is_show => return show_names(ahead, "tables", "name").map(Some),
        (_, FOR) if shows_statistics => 3,
        _ if is_show && OTHER_SHOWS.split(' ').any(|other| is_word(ahead(1), other)) => return Ok(None),
        (COLUMNS | FIELDS, FROM | IN) if is_show => 3,
        (TABLE, _) => 2,
        _ => 1,
    };
    let function = if word(0) == NoKeyword { "summarize" } else { "describe" };
    let mut put = call(if shows_statistics { "statistics" } else { function }, &[Token::LParen]);
    match ahead(subject) {
        Token::LParen => put.push(Token::make_keyword("FROM")),
        first if subject == 1 && starts_query(first) => {}
        Token::Word(_) | Token::SingleQuotedString(_) => {
            let after = (subject + 1..).step_by(2).map(ahead).find(|next| **next != Token::Period);
            after.filter(|next| **next != Token::LParen).map_or(Ok(()), ends)?;
            put.push(Token::make_keyword("FROM"));
        }
        _ => return Err(error!(Syntax, "Syntax error: {} needs a table or a query", ahead(0))),
    }
    Ok(Some((subject, put, 2)))
}

/// Anything more would pass for an alias, and be ignored.
fn ends(next: &Token) -> Result<()> {
    match next {
        Token::EOF | Token::RParen => Ok(()),
        _ => Err(error!(Syntax, "Syntax error: expected the end of the statement, found {next}")),
    }
}

fn show_names(ahead: Look, function: &str, column: &str) -> Result<Change> {
    let mut taken = match (keyword(ahead(2)), ahead(3), ahead(4), ahead(5)) {
        (FROM | IN, Token::Word(_), Token::Period, Token::Word(_)) => 6,
        (FROM | IN, Token::Word(_), ..) => 4,
        _ => 2,
    };
    let mut put = call(function, &Vec::from_iter((3..taken).map(ahead).cloned().chain([Token::RParen])));
    if keyword(ahead(taken)) == LIKE {
        put.extend([Token::make_keyword("SELECT"), Token::Mul]);
        put.extend(["WHERE", column, "ILIKE"].map(Token::make_keyword));
        taken += 1;
    } else {
        ends(ahead(taken))?;
    }
    Ok((taken, put, 0))
}
