//! What follows the name in CREATE MACRO.

use basalt_types::Result;
use sqlparser::ast::{DataType, Expr, Ident, Query};
use sqlparser::keywords::Keyword::{AS, TABLE};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::{position, syntax_error, unsupported};

pub struct MacroDefinition {
    pub parameters: Vec<MacroParameter>,
    pub body: MacroBody,
}

pub struct MacroParameter {
    pub name: Ident,
    pub data_type: Option<DataType>,
    pub default: Option<Expr>,
}

pub enum MacroBody {
    Value(Box<Expr>),
    Table(Box<Query>),
}

pub fn parse(parser: &mut Parser) -> Result<MacroDefinition> {
    let definition = definition(parser).map_err(syntax_error)?;
    match parser.peek_token_ref() {
        next if next.token == Token::Comma => {
            Err(unsupported("A macro with several forms").at(position(next.span.start)))
        }
        _ => Ok(definition),
    }
}

fn definition(parser: &mut Parser) -> Result<MacroDefinition, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let mut parameters = Vec::new();
    while !parser.consume_token(&Token::RParen) {
        if !parameters.is_empty() {
            parser.expect_token(&Token::Comma)?;
        }
        let name = parser.parse_identifier()?;
        let has_type = matches!(parser.peek_token_ref().token, Token::Word(_));
        let data_type = has_type.then(|| parser.parse_data_type()).transpose()?;
        let has_default = parser.consume_token(&Token::Assignment) || parser.consume_token(&Token::RArrow);
        parameters.push(MacroParameter {
            name,
            data_type,
            default: has_default.then(|| parser.parse_expr()).transpose()?,
        });
    }
    parser.expect_keyword_is(AS)?;
    let body = match parser.parse_keyword(TABLE) {
        true => MacroBody::Table(parser.parse_query()?),
        false => MacroBody::Value(Box::new(parser.parse_expr()?)),
    };
    Ok(MacroDefinition { parameters, body })
}
