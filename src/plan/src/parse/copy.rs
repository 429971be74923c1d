//! `COPY t [(columns)] FROM 'file' (options)` and `COPY {t [(columns)] | (query)} TO 'file' (options)`.

use basalt_types::Result;
use sqlparser::ast::{Expr, Ident, ObjectName, Query, Value};
use sqlparser::keywords::Keyword::{AS, FROM, STDIN, STDOUT, TO, WITH};
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::Token;

use super::dialect::keyword;
use super::statement::{Statement, expected, object_name, unsupported_word};
use super::{syntax_error, unsupported};

pub struct Copy {
    pub rows: Copied,
    pub file: Expr,
    /// An option without a value is true.
    pub options: Vec<(String, Expr)>,
}

pub enum Copied {
    Table(ObjectName, Vec<Ident>),
    Query(Box<Query>),
}

/// Reads what follows the word COPY.
pub fn parse(parser: &mut Parser) -> Result<Statement> {
    let rows = if parser.consume_token(&Token::LParen) {
        let query = parser.parse_query().map_err(syntax_error)?;
        parser.expect_token(&Token::RParen).map_err(syntax_error)?;
        Copied::Query(query)
    } else {
        let name = object_name(parser)?;
        Copied::Table(name, parser.parse_parenthesized_column_list(IsOptional::Optional, false).map_err(syntax_error)?)
    };
    let is_table = matches!(rows, Copied::Table(..));
    let statement = match parser.parse_one_of_keywords(if is_table { &[FROM, TO] } else { &[TO] }) {
        Some(FROM) => Statement::CopyFrom,
        Some(_) => Statement::CopyTo,
        None => return Err(expected(parser, if is_table { "FROM or TO" } else { "TO" })),
    };
    let file = match &parser.peek_token_ref().token {
        Token::SingleQuotedString(_) | Token::Placeholder(_) => {
            Expr::Value(parser.parse_value().map_err(syntax_error)?)
        }
        token if matches!(keyword(token), STDIN | STDOUT) => return Err(unsupported_word(parser, "COPY with")),
        _ => return Err(expected(parser, "a file's name in single quotes")),
    };
    Ok(statement(Box::new(Copy { rows, file, options: options(parser)? })))
}

/// Also in PostgreSQL's older form, without parentheses and commas: `DELIMITER ';' CSV HEADER`.
fn options(parser: &mut Parser) -> Result<Vec<(String, Expr)>> {
    let _ = parser.parse_keyword(WITH);
    let is_list = parser.consume_token(&Token::LParen);
    let mut options = Vec::new();
    while let Token::Word(word) = &parser.peek_token_ref().token {
        let name = word.value.to_lowercase();
        parser.advance_token();
        let _ = parser.parse_keyword(AS) || parser.consume_token(&Token::Eq);
        options.push(match &parser.peek_token_ref().token {
            Token::Word(_) | Token::EOF if name == "csv" => ("format".into(), Expr::Identifier(Ident::new(name))),
            Token::Comma | Token::RParen | Token::EOF => (name, Expr::value(Value::Boolean(true))),
            Token::Word(_) if !is_list => (name, Expr::value(Value::Boolean(true))),
            Token::Mul | Token::LParen => return Err(unsupported(&format!("COPY with {}", name.to_uppercase()))),
            _ if is_list => (name, parser.parse_expr().map_err(syntax_error)?),
            _ => (name, Expr::Value(parser.parse_value().map_err(syntax_error)?)),
        });
        if is_list && !parser.consume_token(&Token::Comma) {
            break;
        }
    }
    if is_list && !parser.consume_token(&Token::RParen) {
        return Err(expected(parser, "an option or )"));
    }
    Ok(options)
}
