//! Restates the clauses for time series as ones that sqlparser has, with markers as in `clauses`.
//!
//! | Written | Parsed |
//! |---|---|
//! | `SAMPLE BY 1h FROM a FILL(PREV)` | `GROUP BY ‹SAMPLE BY›, '1h', ‹FROM›, a, ‹FILL›, (PREV)` |
//! | `WHERE … LATEST ON ts PARTITION BY k` | `PREWHERE (‹LATEST ON›, ts, k) WHERE …` |
//! | `LT JOIN q ON … TOLERANCE 1s` | `ASOF JOIN q MATCH_CONDITION ((‹LT›, '1s')) ON …` |
//! | `FROM t TIMESTAMP(ts)` | `FROM t SAMPLE ((‹TIMESTAMP›, ts))` |
//! | `CREATE TABLE t AS … TIMESTAMP(ts)` | `CREATE TABLE t TIMESTAMP(ts) AS …` |

use basalt_types::{Result, error};
use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::clauses::marker;
use super::dialect::{is_reserved, is_word, keyword};
use super::{position, unsupported};

/// The parts of SAMPLE BY in their order: the words of each, which are its marker's text, and whether a value follows.
pub const SAMPLE_PARTS: [(&str, bool); 8] = [
    ("SAMPLE BY", true),
    ("FROM", true),
    ("TO", true),
    ("FILL", true),
    ("ALIGN TO FIRST OBSERVATION", false),
    ("ALIGN TO CALENDAR", false),
    ("TIME ZONE", true),
    ("WITH OFFSET", true),
];

/// The clause that is being read, within one pair of parentheses.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Clause {
    #[default]
    Other,
    From,
    GroupBy,
    /// With the first of [`SAMPLE_PARTS`] that may still come.
    SampleBy(usize),
    /// With where it starts in the output.
    LatestOn(usize),
}

/// The numbers are places in the output.
#[derive(Default)]
struct Level {
    clause: Clause,
    where_clause: Option<usize>,
    /// The kind of an ASOF join whose right side is being read.
    open_join: Option<TokenWithSpan>,
    tolerance: Option<usize>,
}

struct Restater<'a> {
    rest: &'a [TokenWithSpan],
    output: Vec<TokenWithSpan>,
    level: Level,
    outer: Vec<Level>,
    /// Whether the statement has `lt.`, so that `lt` may be a table's alias.
    uses_lt: bool,
}

pub(super) fn restate(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let is_hint = |pair: &[TokenWithSpan]| match keyword(&pair[0].token) {
        SAMPLE | ASOF => true,
        TIMESTAMP => pair[1].token == Token::LParen,
        _ => is_word(&pair[0].token, "LT") || is_word(&pair[0].token, "LATEST"),
    };
    if !tokens.windows(2).any(is_hint) {
        return Ok(tokens);
    }
    let uses_lt = tokens.windows(2).any(|pair| is_word(&pair[0].token, "LT") && pair[1].token == Token::Period);
    let mut restater =
        Restater { rest: &tokens, output: Vec::new(), level: Level::default(), outer: Vec::new(), uses_lt };
    while let [first, ..] = restater.rest {
        restater.step().map_err(|error| error.at(position(first.span.start)))?;
    }
    restater.end_clause(Clause::Other);
    Ok(restater.output)
}

impl<'a> Restater<'a> {
    fn ahead(&self, distance: usize) -> &'a Token {
        self.rest.get(distance).map_or(&Token::EOF, |token| &token.token)
    }

    fn behind(&self, distance: usize) -> &Token {
        self.output.len().checked_sub(distance).map_or(&Token::EOF, |at| &self.output[at].token)
    }

    fn comes(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(distance, word)| is_word(self.ahead(distance), word))
    }

    fn replace(&mut self, taken: usize, put: impl IntoIterator<Item = Token>) {
        let span = match &self.rest[..taken] {
            [] => self.output.last().map_or(Span::empty(), |token| token.span),
            taken => Span::union_iter(taken.iter().map(|token| token.span)),
        };
        self.output.extend(put.into_iter().map(|token| TokenWithSpan::new(token, span)));
        self.rest = &self.rest[taken..];
    }

    fn pass(&mut self, count: usize) {
        self.output.extend_from_slice(&self.rest[..count]);
        self.rest = &self.rest[count..];
    }

    fn step(&mut self) -> Result<()> {
        let (clause, word) = (self.level.clause, keyword(self.ahead(0)));
        let groups = self.comes("GROUP BY");
        match self.ahead(0) {
            _ if *self.behind(1) == Token::Period => {}
            Token::LParen => self.outer.push(std::mem::take(&mut self.level)),
            Token::RParen => {
                self.end_clause(Clause::Other);
                self.level = self.outer.pop().unwrap_or_default();
            }
            _ if (groups && matches!(clause, Clause::SampleBy(_)))
                || (clause == Clause::GroupBy && self.comes("SAMPLE BY")) =>
            {
                return Err(error!(InvalidQuery, "SELECT query must not contain both GROUP BY and SAMPLE BY"));
            }
            _ if self.comes("SAMPLE BY") => {
                self.end_clause(Clause::SampleBy(1));
                self.replace(2, [Token::make_keyword("GROUP"), Token::make_keyword("BY")]);
                let stride = self.take_stride().ok_or_else(|| stride_expected("SAMPLE BY"))?;
                self.output.extend([TokenWithSpan::new(marker("SAMPLE BY"), stride.span)]);
                self.output.extend([TokenWithSpan::new(Token::Comma, stride.span), stride]);
                return Ok(());
            }
            _ if let Clause::SampleBy(next) = clause
                && let Some(part) = SAMPLE_PARTS.iter().position(|(words, _)| self.comes(words))
                && keyword(self.behind(1)) != AT =>
            {
                return self.sample_part(part, next);
            }
            _ if self.start_latest_on() || (clause == Clause::From && self.within_from()?) => return Ok(()),
            _ if self.is_designation() && self.designate_created_table() => return Ok(()),
            _ if groups => self.end_clause(Clause::GroupBy),
            _ => match word {
                WHERE if matches!(clause, Clause::LatestOn(_) | Clause::SampleBy(_)) => {
                    return Err(error!(Syntax, "Syntax error: WHERE comes before LATEST ON and SAMPLE BY"));
                }
                WHERE => {
                    self.end_clause(Clause::Other);
                    self.level.where_clause = Some(self.output.len());
                }
                FROM if keyword(self.behind(1)) != DISTINCT => {
                    self.end_clause(Clause::From);
                    self.level.where_clause = None;
                }
                SELECT | HAVING | QUALIFY | WINDOW | ORDER | LIMIT | OFFSET | FETCH | UNION | INTERSECT | EXCEPT
                | RETURNING => self.end_clause(Clause::Other),
                _ => {}
            },
        }
        self.pass(1);
        Ok(())
    }

    fn end_clause(&mut self, next: Clause) {
        self.end_right_side();
        self.level.tolerance = None;
        if let Clause::LatestOn(start) = std::mem::replace(&mut self.level.clause, next) {
            self.replace(0, [Token::RParen]);
            let length = self.output.len() - start;
            self.output[self.level.where_clause.unwrap_or(start)..].rotate_right(length);
        }
    }

    /// A count and a unit, as one string; or a string or parameter that holds them.
    fn take_stride(&mut self) -> Option<TokenWithSpan> {
        let span = self.rest.first()?.span;
        let is_unit = |word: &str| word.len() == 1 || self.rest[1].span.start == span.end;
        let (taken, text) = match (self.ahead(0), self.ahead(1)) {
            (Token::Number(count, _), Token::Word(unit)) if is_unit(&unit.value) => (2, format!("{count}{unit}")),
            (Token::Number(count, _), _) => (1, count.clone()),
            (Token::Word(unit), _) if unit.value.len() == 1 => (1, unit.value.clone()),
            (Token::SingleQuotedString(_) | Token::Placeholder(_), _) => return self.rest.split_off_first().cloned(),
            _ => return None,
        };
        let span = span.union(&self.rest[taken - 1].span);
        self.rest = &self.rest[taken..];
        Some(TokenWithSpan::new(Token::SingleQuotedString(text), span))
    }

    fn sample_part(&mut self, part: usize, next: usize) -> Result<()> {
        let (words, has_value) = SAMPLE_PARTS[part];
        let (is_filling, is_by_first_row) = (words == "FILL", SAMPLE_PARTS[next - 1].0.ends_with("OBSERVATION"));
        if part < next || is_by_first_row || (is_filling && *self.ahead(1) != Token::LParen) {
            return Err(error!(
                Syntax,
                "Syntax error: the clause is SAMPLE BY stride [FROM time] [TO time] [FILL(value, …)] \
                 [ALIGN TO FIRST OBSERVATION | ALIGN TO CALENDAR [TIME ZONE 'zone'] [WITH OFFSET 'HH:mm']]"
            ));
        }
        self.level.clause = Clause::SampleBy(part + 1);
        let put = [Token::Comma, marker(words)].into_iter().chain(has_value.then_some(Token::Comma));
        self.replace(words.split(' ').count(), put);
        Ok(())
    }

    /// `latest` is a likely alias before the ON of a join, so all of the words must be there.
    fn start_latest_on(&mut self) -> bool {
        let name = if *self.ahead(3) == Token::Period { 3 } else { 1 };
        if !self.comes("LATEST ON") || [2, 3].map(|after| keyword(self.ahead(name + after))) != [PARTITION, BY] {
            return false;
        }
        self.end_clause(Clause::Other);
        self.level.clause = Clause::LatestOn(self.output.len());
        self.replace(2, [Token::make_keyword("PREWHERE"), Token::LParen, marker("LATEST ON"), Token::Comma]);
        self.pass(name);
        self.replace(2, [Token::Comma]);
        true
    }

    /// Says whether it has taken the next token.
    fn within_from(&mut self) -> Result<bool> {
        if let Some((taken, kind)) = self.as_of_join()? {
            self.end_right_side();
            self.level.open_join = Some(TokenWithSpan::new(marker(kind), self.rest[0].span));
            self.replace(taken, ["ASOF", "JOIN"].map(Token::make_keyword));
            return Ok(true);
        }
        if self.is_designation() {
            if !self.designate_created_table() {
                self.designate_source();
            }
            return Ok(true);
        }
        let has_value =
            matches!(self.ahead(1), Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_));
        let is_tolerance = has_value && self.comes("TOLERANCE");
        let ends_table = matches!(keyword(self.ahead(0)), ON | USING | JOIN | INNER | CROSS | NATURAL | SEMI | ANTI)
            || matches!(keyword(self.ahead(0)), LEFT | RIGHT | FULL)
            || *self.ahead(0) == Token::Comma;
        if is_tolerance || ends_table {
            self.end_right_side();
        }
        if keyword(self.ahead(0)) == JOIN {
            self.level.tolerance = None;
        }
        let Some(place) = self.level.tolerance.take_if(|_| is_tolerance) else { return Ok(false) };
        self.replace(1, []);
        self.output[place] = self.take_stride().ok_or_else(|| stride_expected("TOLERANCE"))?;
        Ok(true)
    }

    /// How many words start such a join, and its kind.
    fn as_of_join(&self) -> Result<Option<(usize, &'static str)>> {
        const KINDS: [(&str, &str); 4] = [
            ("ASOF JOIN", "ASOF"),
            ("ASOF INNER JOIN", "INNER"),
            ("ASOF LEFT JOIN", "LEFT"),
            ("ASOF LEFT OUTER JOIN", "LEFT"),
        ];
        if !self.follows_table() {
            return Ok(None);
        }
        if let other @ (RIGHT | FULL | SEMI | ANTI) = keyword(self.ahead(1))
            && self.comes("ASOF")
        {
            return Err(unsupported(&format!("ASOF {other} JOIN")));
        }
        if self.comes("LT JOIN") {
            let mut later = self.rest[2..].iter().map(|token| keyword(&token.token));
            let has_using = later.find(|word| matches!(word, ON | USING | JOIN)) == Some(USING);
            let has_no_alias = *self.behind(1) == Token::RParen || starts_table(self.behind(2));
            return Ok((!(has_no_alias && (self.uses_lt || has_using))).then_some((2, "LT")));
        }
        Ok(KINDS.iter().find(|(words, _)| self.comes(words)).map(|(words, kind)| (words.split(' ').count(), *kind)))
    }

    /// Whether a table, or its alias or condition, may have just ended.
    fn follows_table(&self) -> bool {
        match self.behind(1) {
            Token::Word(word) => matches!(word.keyword, END) || !(is_reserved(word.keyword) || word.keyword == NOT),
            Token::RParen | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => true,
            _ => false,
        }
    }

    fn end_right_side(&mut self) {
        let Some(kind) = self.level.open_join.take() else { return };
        self.replace(0, [Token::make_keyword("MATCH_CONDITION"), Token::LParen, Token::LParen]);
        self.output.push(kind);
        self.level.tolerance = Some(self.output.len() + 1);
        self.replace(0, [Token::Comma, marker(""), Token::RParen, Token::RParen]);
    }

    fn is_designation(&self) -> bool {
        self.comes("TIMESTAMP")
            && matches!([1, 2, 3].map(|at| self.ahead(at)), [Token::LParen, Token::Word(_), Token::RParen])
            && self.follows_table()
    }

    /// Moves the options that follow the query of CREATE TABLE to before it.
    fn designate_created_table(&mut self) -> bool {
        let words = || self.output.iter().map(|token| keyword(&token.token));
        let creates_table = words().next() == Some(CREATE) && words().take(5).any(|word| word == TABLE);
        let is_last = *self.ahead(4) == Token::EOF
            || ["PARTITION", "WAL", "BYPASS"].iter().any(|word| is_word(self.ahead(4), word));
        let mut depth = 0;
        let query = self.output.iter().position(|token| {
            depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            depth == 0 && keyword(&token.token) == AS
        });
        let Some(query) = query.filter(|_| creates_table && is_last && self.outer.is_empty()) else { return false };
        self.end_clause(Clause::Other);
        self.output.splice(query..query, std::mem::take(&mut self.rest).iter().cloned());
        true
    }

    /// A sample follows the alias, which may be written on either side of the designation.
    fn designate_source(&mut self) {
        let written = &self.rest[..4];
        self.rest = &self.rest[4..];
        let is_clause = ["LT JOIN", "LATEST ON", "TOLERANCE"].iter().any(|words| self.comes(words));
        self.pass(match self.ahead(0) {
            Token::Word(word) if word.keyword == AS => self.rest.len().min(2),
            Token::Word(word) if word.keyword == NoKeyword && !is_clause => 1,
            _ => 0,
        });
        let opening = [Token::make_keyword("SAMPLE"), Token::LParen, Token::LParen, marker("TIMESTAMP"), Token::Comma];
        self.output.extend(opening.map(|token| TokenWithSpan::new(token, written[0].span)));
        self.output.extend([2, 3, 3].map(|at| written[at].clone()));
    }
}

fn starts_table(previous: &Token) -> bool {
    matches!(previous, Token::Comma | Token::Period) || matches!(keyword(previous), FROM | JOIN)
}

fn stride_expected(clause: &str) -> basalt_types::Error {
    error!(Syntax, "Syntax error: {clause} is followed by a count and a unit, as in 15m")
}
