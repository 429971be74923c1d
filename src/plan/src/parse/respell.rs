//! Gives sqlparser another spelling of the few things that it would misread and that no dialect hook reaches.

use basalt_types::{Result, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::{is_reserved, keyword};
use super::{position, unsupported};

#[derive(Default)]
pub struct Respeller {
    pub tokens: Vec<TokenWithSpan>,
    start: QueryStart,
    /// Those of the text around each open parenthesis.
    outer_starts: Vec<QueryStart>,
    open_joins: usize,
    outer_joins: Vec<usize>,
}

/// Which came first in the current query.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum QueryStart {
    #[default]
    Neither,
    From,
    Verb,
}

impl Respeller {
    pub fn push(&mut self, mut token: TokenWithSpan, next: &Token) -> Result<()> {
        let previous = self.tokens.last().map_or(&Token::EOF, |previous| &previous.token);
        match &mut token.token {
            Token::CaretAt | Token::Overlap => token.token = Token::CustomBinaryOperator(token.token.to_string()),
            Token::Mod
                if !starts_operand(next)
                    && self.tokens.iter().rev().nth(1).is_some_and(|word| keyword(&word.token) == Keyword::LIMIT) =>
            {
                return Err(unsupported("LIMIT with a percentage").at(position(token.span.start)));
            }
            Token::Mul if *previous == Token::Mul => {
                self.tokens.pop();
                token.token = Token::Caret;
            }
            Token::Word(word) if word.quote_style.is_none() => {
                if *previous == Token::Period || is_name_here(previous, word.keyword, next) {
                    word.keyword = Keyword::NoKeyword;
                } else if word.keyword == Keyword::DIV && ends_operand(previous) && starts_operand(next) {
                    token.token = Token::DuckIntDiv;
                } else if word.value.eq_ignore_ascii_case("isnull") && ends_operand(previous) {
                    self.tokens.push(TokenWithSpan::new(Token::make_keyword("IS"), token.span));
                    token.token = Token::make_keyword("NULL");
                } else if word.keyword == Keyword::TABLE && is_whole_query(&self.tokens, next) {
                    token.token = Token::make_keyword("FROM");
                } else if word.value.eq_ignore_ascii_case("POSITIONAL") && keyword(next) == Keyword::JOIN {
                    // It would pass for an alias.
                    return Err(unsupported("POSITIONAL JOIN").at(position(token.span.start)));
                }
            }
            _ => {}
        }
        self.complete_from_first(&token, next);
        self.count_open_joins(&token)?;
        let span = token.span;
        self.tokens.push(token);
        if let [.., call, filter, opening] = &self.tokens[..]
            && (&call.token, keyword(&filter.token), &opening.token)
                == (&Token::RParen, Keyword::FILTER, &Token::LParen)
            && keyword(next) != Keyword::WHERE
        {
            self.tokens.push(TokenWithSpan::new(Token::make_keyword("WHERE"), span));
        }
        Ok(())
    }

    /// sqlparser recurses without a limit for each JOIN that comes before the condition of the last one.
    fn count_open_joins(&mut self, token: &TokenWithSpan) -> Result<()> {
        use Keyword::*;
        let ending = &self.tokens[self.tokens.len().saturating_sub(3)..];
        let has_no_condition = || ending.iter().any(|earlier| matches!(keyword(&earlier.token), CROSS | NATURAL));
        match (&token.token, keyword(&token.token)) {
            (Token::LParen, _) => self.outer_joins.push(self.open_joins),
            (Token::RParen, _) => self.open_joins = self.outer_joins.pop().unwrap_or_default(),
            (_, JOIN) if !has_no_condition() => self.open_joins += 1,
            (_, ON | USING) => self.open_joins = self.open_joins.saturating_sub(1),
            _ => {}
        }
        if self.open_joins > super::MAX_NESTING {
            let error = error!(LimitExceeded, "More than {} joins wait for their ON", super::MAX_NESTING);
            return Err(error.at(position(token.span.start)));
        }
        Ok(())
    }

    /// sqlparser reads `FROM t WHERE …` only as `FROM t SELECT * WHERE …`.
    fn complete_from_first(&mut self, token: &TokenWithSpan, next: &Token) {
        use Keyword::*;
        match (&token.token, keyword(&token.token)) {
            (Token::LParen, _) => self.outer_starts.push(std::mem::take(&mut self.start)),
            (Token::RParen, _) => self.start = self.outer_starts.pop().unwrap_or_default(),
            (_, UNION | INTERSECT | EXCEPT) => self.start = QueryStart::Neither,
            (_, SELECT | DELETE | UPDATE | SHOW) => self.start = QueryStart::Verb,
            (_, FROM) if self.start == QueryStart::Neither => self.start = QueryStart::From,
            (_, clause @ (PREWHERE | WHERE | GROUP | HAVING | QUALIFY | USING | WINDOW))
                if self.start == QueryStart::From
                    && (clause != GROUP || keyword(next) == BY)
                    && (clause != PREWHERE || *next == Token::LParen)
                    && (clause != USING || keyword(next) == SAMPLE)
                    && (clause != WINDOW
                        || self.tokens.last().is_some_and(|last| !is_reserved(keyword(&last.token)))) =>
            {
                let implied = [Token::make_keyword("SELECT"), Token::Mul];
                self.tokens.extend(implied.map(|implied| TokenWithSpan::new(implied, token.span)));
                self.start = QueryStart::Verb;
            }
            _ => {}
        }
    }
}

/// Whether the word TABLE after `before` starts the query `TABLE name`.
fn is_whole_query(before: &[TokenWithSpan], next: &Token) -> bool {
    use Keyword::*;
    let previous = before.last().map_or(&Token::EOF, |previous| &previous.token);
    let may_start = matches!(previous, Token::EOF | Token::LParen | Token::RParen)
        || matches!(keyword(previous), UNION | INTERSECT | EXCEPT | ALL | DISTINCT | AS | EXPLAIN)
        || (keyword(&before[0].token) == EXPLAIN && keyword(previous) == ANALYZE)
        || (keyword(&before[0].token) == INSERT && keyword(previous) != INTO);
    may_start
        && matches!(next, Token::Word(word) if !is_reserved(word.keyword) && !matches!(word.keyword, WITH | VALUES | PIVOT | UNPIVOT))
}

/// Words that sqlparser takes for keywords also where they can only be names.
fn is_name_here(previous: &Token, word: Keyword, next: &Token) -> bool {
    use Keyword::*;
    match word {
        TOP => !matches!(next, Token::Number(..)),
        MEMBER => keyword(next) != OF,
        CUBE | ROLLUP => *next != Token::LParen && keyword(previous) != WITH,
        MATCH | OPERATOR => *next != Token::LParen,
        LOCAL | DIRECTORY => keyword(previous) == INTO,
        _ => false,
    }
}

fn is_operand(token: &Token) -> bool {
    match token {
        Token::Word(word) => !is_reserved(word.keyword),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => true,
        _ => false,
    }
}

fn ends_operand(token: &Token) -> bool {
    use Keyword::{BETWEEN, BY, CASE, EXISTS, NOT, VIEW};
    *token == Token::RParen
        || (is_operand(token) && !matches!(keyword(token), BETWEEN | BY | CASE | EXISTS | NOT | VIEW))
}

fn starts_operand(token: &Token) -> bool {
    is_operand(token) || matches!(token, Token::LParen | Token::Minus | Token::Plus)
}
