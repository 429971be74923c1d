//! ATTACH, DETACH and DISTRIBUTED.

use basalt_types::Result;
use sqlparser::ast::{Expr, Ident};
use sqlparser::keywords::Keyword::{AS, BY, DATABASE, EXISTS, IF, NOT};
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::Token;

use super::statement::{Statement, expected, parse_word};
use super::syntax_error;

pub struct Attach {
    pub url: String,
    pub name: Ident,
    pub if_not_exists: bool,
    pub options: Vec<(Ident, String)>,
}

pub enum Distribution {
    Hash {
        keys: Vec<Ident>,
        buckets: Option<u64>,
    },
    /// None for RANDOMLY.
    By(Vec<Expr>),
}

pub(super) fn attach(parser: &mut Parser) -> Result<Statement> {
    let _ = parser.parse_keyword(DATABASE);
    let if_not_exists = parser.parse_keywords(&[IF, NOT, EXISTS]);
    let Token::SingleQuotedString(url) = parser.peek_token().token else {
        return Err(expected(parser, "the cluster's address in single quotes"));
    };
    parser.advance_token();
    let name = parser.expect_keyword_is(AS).and_then(|()| parser.parse_identifier()).map_err(syntax_error)?;
    let mut options = Vec::new();
    if parser.consume_token(&Token::LParen) {
        while options.is_empty() || parser.consume_token(&Token::Comma) {
            let option = parser.parse_identifier().map_err(syntax_error)?;
            let _ = parser.consume_token(&Token::Eq);
            options.push((option, parser.parse_identifier().map_err(syntax_error)?.value));
        }
        parser.expect_token(&Token::RParen).map_err(syntax_error)?;
    }
    Ok(Statement::Attach(Attach { url, name, if_not_exists, options }))
}

pub(super) fn detach(parser: &mut Parser) -> Result<Statement> {
    let _ = parser.parse_keyword(DATABASE);
    let if_exists = parser.parse_keywords(&[IF, EXISTS]);
    Ok(Statement::Detach { name: parser.parse_identifier().map_err(syntax_error)?, if_exists })
}

/// What follows DISTRIBUTED.
pub(super) fn distribution(parser: &mut Parser) -> Result<Distribution> {
    if parse_word(parser, "RANDOMLY") {
        return Ok(Distribution::By(Vec::new()));
    }
    if !parser.parse_keyword(BY) {
        return Err(expected(parser, "BY or RANDOMLY"));
    }
    if parser.peek_nth_token_ref(1).token == Token::LParen && parse_word(parser, "HASH") {
        let keys = parser.parse_parenthesized_column_list(IsOptional::Mandatory, false).map_err(syntax_error)?;
        let buckets = parse_word(parser, "BUCKETS").then(|| parser.parse_literal_uint().map_err(syntax_error));
        return Ok(Distribution::Hash { keys, buckets: buckets.transpose()? });
    }
    Ok(Distribution::By(match parser.parse_expr().map_err(syntax_error)? {
        Expr::Tuple(several) => several,
        one => vec![one],
    }))
}
