//! Reads the name of a type, without judging it: the binder knows which types exist.

use sqlparser::ast::{ArrayElemTypeDef, DataType, Ident, ObjectName, StructBracketKind, StructField, TypeModifier};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::dialect::is_reserved;

/// Gives a list, a struct or [`DataType::Custom`], which keeps its position. The words of a name are joined by spaces.
pub fn parse(parser: &mut Parser) -> Result<DataType, ParserError> {
    parse_within(parser, basalt_types::MAX_NESTING + 1)
}

/// `room` is how many more lists and structs may be nested.
fn parse_within(parser: &mut Parser, mut room: usize) -> Result<DataType, ParserError> {
    let mut descend = || room.checked_sub(1).inspect(|less| room = *less).ok_or(ParserError::RecursionLimitExceeded);
    let opens_struct = parser.peek_nth_token_ref(1).token == Token::LParen
        && parser.parse_one_of_keywords(&[Keyword::STRUCT, Keyword::ROW]).is_some();
    let mut data_type = if opens_struct { parse_fields(parser, descend()?)? } else { parse_name(parser)? };
    while parser.consume_token(&Token::LBracket) {
        descend()?;
        let length =
            (parser.peek_token_ref().token != Token::RBracket).then(|| parser.parse_literal_uint()).transpose()?;
        parser.expect_token(&Token::RBracket)?;
        data_type = DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(data_type), length));
    }
    Ok(data_type)
}

fn parse_fields(parser: &mut Parser, room: usize) -> Result<DataType, ParserError> {
    parser.advance_token();
    let mut fields = Vec::new();
    while fields.is_empty() || parser.consume_token(&Token::Comma) {
        let field_name = Some(parser.parse_identifier()?);
        fields.push(StructField { field_name, field_type: parse_within(parser, room)?, options: None });
    }
    parser.expect_token(&Token::RParen)?;
    Ok(DataType::Struct(fields, StructBracketKind::Parentheses))
}

fn parse_name(parser: &mut Parser) -> Result<DataType, ParserError> {
    use Keyword::*;
    let first = parser.peek_token_ref();
    let (mut name, keyword) = match &first.token {
        Token::Word(word) if !is_reserved(word.keyword) => (Ident::with_span(first.span, &word.value), word.keyword),
        _ => return parser.expected_ref("a type", first),
    };
    parser.advance_token();
    match keyword {
        DOUBLE => append(parser, &mut name, &[PRECISION], " PRECISION"),
        CHAR | CHARACTER => append(parser, &mut name, &[VARYING], " VARYING"),
        SIGNED | UNSIGNED => _ = parser.parse_one_of_keywords(&[INT, INTEGER]),
        _ => {}
    }
    let mut modifiers = Vec::new();
    if parser.consume_token(&Token::LParen) {
        if matches!(keyword, MAP | ENUM) {
            skip_to_closing_parenthesis(parser);
        } else {
            let numbers = parser.parse_comma_separated(Parser::parse_literal_uint)?;
            modifiers.extend(numbers.iter().map(|number| TypeModifier::Number(number.to_string(), false)));
        }
        parser.expect_token(&Token::RParen)?;
    }
    append(parser, &mut name, &[UNSIGNED], " UNSIGNED");
    append(parser, &mut name, &[WITH, TIME, ZONE], " WITH TIME ZONE");
    append(parser, &mut name, &[WITHOUT, TIME, ZONE], " WITHOUT TIME ZONE");
    Ok(DataType::Custom(ObjectName::from(vec![name]), modifiers))
}

fn append(parser: &mut Parser, name: &mut Ident, keywords: &[Keyword], text: &str) {
    if parser.parse_keywords(keywords) {
        name.value.push_str(text);
    }
}

fn skip_to_closing_parenthesis(parser: &mut Parser) {
    let mut depth = 0;
    loop {
        match parser.peek_token_ref().token {
            Token::EOF => return,
            Token::RParen if depth == 0 => return,
            Token::RParen => depth -= 1,
            Token::LParen => depth += 1,
            _ => {}
        }
        parser.advance_token();
    }
}
