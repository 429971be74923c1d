//! Reads the name of a type, without judging it: the binder knows which types exist.

use sqlparser::ast::{DataType, Ident, ObjectName, TypeModifier};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::dialect::is_reserved;

/// Gives every type as [`DataType::Custom`], which keeps its position. The words of a name are joined by spaces.
pub fn parse(parser: &mut Parser) -> Result<DataType, ParserError> {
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
        if matches!(keyword, STRUCT | MAP | ENUM) {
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
    while parser.consume_tokens(&[Token::LBracket, Token::RBracket]) {
        name.value.push_str("[]");
    }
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
