//! The clauses that streams and their views add to CREATE.

use basalt_types::Result;
use sqlparser::ast::{Expr, Ident, Interval};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::keyword;
use super::statement::parse_word;
use super::syntax_error;

pub enum StreamClause {
    /// The word STREAM itself.
    Forgets,
    Watermark(Ident, Box<Expr>),
    Option(Ident, String),
}

/// `WATERMARK FOR column AS expression`, if that comes next.
pub(super) fn watermark(parser: &mut Parser) -> Result<Option<StreamClause>> {
    if keyword(&parser.peek_nth_token_ref(1).token) != Keyword::FOR || !parse_word(parser, "WATERMARK") {
        return Ok(None);
    }
    parser.advance_token();
    let column = parser.parse_identifier().map_err(syntax_error)?;
    parser.expect_keyword_is(Keyword::AS).map_err(syntax_error)?;
    Ok(Some(StreamClause::Watermark(column, Box::new(parser.parse_expr().map_err(syntax_error)?))))
}

/// `WITH (name = value, …)`, if that comes next. A value is given as text, whether it is a string, number or interval.
pub(super) fn with_options(parser: &mut Parser) -> Result<Vec<(Ident, String)>> {
    fn text(value: &Expr) -> String {
        match value {
            Expr::Value(value) => value.value.clone().into_string().unwrap_or_else(|| value.to_string()),
            Expr::Interval(Interval { value, leading_field: Some(unit), .. }) => format!("{} {unit}", text(value)),
            Expr::Interval(Interval { value, .. }) => text(value),
            _ => String::new(),
        }
    }
    let mut options = Vec::new();
    if parser.peek_nth_token_ref(1).token == Token::LParen && parser.parse_keyword(Keyword::WITH) {
        parser.advance_token();
        while options.is_empty() || parser.consume_token(&Token::Comma) {
            let name = parser.parse_identifier().map_err(syntax_error)?;
            parser.expect_token(&Token::Eq).map_err(syntax_error)?;
            options.push((name, text(&parser.parse_expr().map_err(syntax_error)?)));
        }
        parser.expect_token(&Token::RParen).map_err(syntax_error)?;
    }
    Ok(options)
}
