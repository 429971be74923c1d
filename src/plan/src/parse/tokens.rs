//! Cuts a script into statements, and prepares each one's tokens for the parser.

use std::ops::Range;

use basalt_types::{Result, bail, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::dialect::{BasaltDialect, keyword};
use super::mysql::{hinted_settings, respell_upsert};
use super::position;
use super::respell::Respeller;

const MAX_PARAMETERS: usize = 1_000_000;

pub struct StatementTokens<'a> {
    pub text: &'a str,
    /// At least one, and no whitespace. Each `?` has become a `$n`.
    pub tokens: Vec<TokenWithSpan>,
    pub parameter_count: usize,
    pub hints: Vec<(String, String)>,
    /// In the order in which they close.
    pub subqueries: Vec<Parenthesized>,
}

/// A query in parentheses.
pub struct Parenthesized {
    pub start: Location,
    /// Its tokens, with the closing parenthesis.
    pub tokens: Range<usize>,
    /// Its place in the statement's text, without the parentheses.
    pub bytes: Range<usize>,
}

/// Turns lines and columns into byte offsets, moving only forwards.
pub struct Offsets<'a> {
    rest: std::str::Chars<'a>,
    length: usize,
    location: Location,
}

impl<'a> Offsets<'a> {
    /// `start` is the location of the first character of `text`.
    pub fn new(text: &'a str, start: Location) -> Self {
        Self { rest: text.chars(), length: text.len(), location: start }
    }

    pub fn advance_to(&mut self, target: Location) -> usize {
        while self.location < target {
            match self.rest.next() {
                Some('\n') => self.location = Location::new(self.location.line + 1, 1),
                Some(_) => self.location.column += 1,
                None => break,
            }
        }
        self.length - self.rest.as_str().len()
    }
}

pub fn split(sql: &str) -> Result<Vec<StatementTokens<'_>>> {
    // Editors put a byte order mark at the start of a saved script.
    let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
    let all = Tokenizer::new(&BasaltDialect::default(), sql)
        .tokenize_with_location()
        .map_err(|error| error!(Syntax, "Syntax error: {}", error.message).at(position(error.location)))?;
    let hint = |token: &TokenWithSpan| match &token.token {
        Token::Whitespace(Whitespace::MultiLineComment(text)) => {
            Some((token.span.start, text.strip_prefix('+')?.to_owned()))
        }
        _ => None,
    };
    let mut comments = Vec::from_iter(all.iter().filter_map(hint)).into_iter().peekable();
    let mut all = all.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).peekable();
    let mut offsets = Offsets::new(sql, Location::new(1, 1));
    let mut statements = Vec::new();
    while all.peek().is_some() {
        let mut written = Vec::from_iter(all.by_ref().take_while(|token| token.token != Token::SemiColon));
        let (Some(first), Some(last)) = (written.first(), written.last()) else { continue };
        let text = &sql[offsets.advance_to(first.span.start)..offsets.advance_to(last.span.end)];
        let mut hints = Vec::new();
        while let Some((start, comment)) = comments.next_if(|(start, _)| *start < last.span.start) {
            hints.extend(hinted_settings(&comment).map_err(|error| error.at(position(start)))?);
        }
        let parameter_count = number_parameters(&mut written)?;
        let (mut restated, mut respeller) =
            (super::series::restate(written)?.into_iter().peekable(), Respeller::default());
        while let Some(token) = restated.next() {
            respeller.push(token, restated.peek().map_or(&Token::EOF, |next| &next.token))?;
        }
        let mut tokens = super::arrows::respell_lambdas(respeller.tokens);
        super::arrows::refuse_comprehensions(&tokens)?;
        respell_upsert(&mut tokens);
        let mut tokens = super::enclose::restate(tokens)?;
        super::pivot::restate(&mut tokens)?;
        let tokens = super::clauses::restate(tokens)?;
        let subqueries = find_subqueries(text, &tokens);
        statements.push(StatementTokens { text, tokens, parameter_count, hints, subqueries });
    }
    Ok(statements)
}

/// Numbers each `?` in the order of the text, which is not the order of binding, and counts the parameters.
fn number_parameters(tokens: &mut [TokenWithSpan]) -> Result<usize> {
    let (mut anonymous, mut numbered) = (0, 0);
    for token in tokens {
        let Token::Placeholder(name) = &mut token.token else { continue };
        let at = position(token.span.start);
        if name == "?" {
            anonymous += 1;
            *name = format!("${anonymous}");
        } else if let Ok(number @ 1..) = name[1..].parse::<u64>() {
            numbered = numbered.max(number);
        } else {
            return Err(error!(Unsupported, "The parameter {name} is not supported. Write ? or $1, $2, …").at(at));
        }
        if anonymous > 0 && numbered > 0 {
            return Err(error!(Syntax, "A statement cannot mix ? with numbered parameters such as $1").at(at));
        }
    }
    match anonymous.max(numbered) {
        count if count <= MAX_PARAMETERS as u64 => Ok(count as usize),
        _ => bail!(LimitExceeded, "A statement can have at most {MAX_PARAMETERS} parameters. Bind an array to IN ?"),
    }
}

fn find_subqueries(text: &str, tokens: &[TokenWithSpan]) -> Vec<Parenthesized> {
    let mut offsets = Offsets::new(text, tokens[0].span.start);
    let mut open = Vec::new();
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.token == Token::LParen {
            let first = tokens.get(index + 1).filter(|first| {
                matches!(keyword(&first.token), Keyword::SELECT | Keyword::WITH | Keyword::FROM)
                    // TRIM(FROM x) is no query.
                    && (index == 0 || keyword(&tokens[index - 1].token) != Keyword::TRIM)
            });
            open.push(first.map(|first| (index + 1, offsets.advance_to(first.span.start))));
        } else if token.token == Token::RParen
            && let Some(Some((first, offset))) = open.pop()
        {
            let bytes = offset..offsets.advance_to(tokens[index - 1].span.end);
            found.push(Parenthesized { start: tokens[first].span.start, tokens: first..index + 1, bytes });
        }
    }
    found
}
