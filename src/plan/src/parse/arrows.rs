//! `x -> x + 1` is a lambda function where one is expected, and JSON access everywhere else.

use basalt_types::Result;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::keyword;
use super::{position, unsupported};

/// The functions whose second argument is a lambda function.
pub const TRANSFORMS: [&str; 5] = ["list_transform", "list_apply", "array_transform", "array_apply", "apply"];
pub const FILTERS: [&str; 3] = ["list_filter", "array_filter", "filter"];

/// sqlparser would call `[x FOR x IN list]` a syntax error.
pub fn refuse_comprehensions(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut open = Vec::new();
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket => open.push(&token.token),
            Token::RParen | Token::RBracket => drop(open.pop()),
            word if keyword(word) == Keyword::FOR && open.last() == Some(&&Token::LBracket) => {
                let error = unsupported("A list comprehension (write list_transform or list_filter)");
                return Err(error.at(position(token.span.start)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Respells such lambda functions as `LAMBDA x : x + 1`.
pub fn respell_lambdas(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    if tokens.iter().all(|token| token.token != Token::Arrow) {
        return tokens;
    }
    let mut respelled: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // For each open bracket, whether a lambda function may follow a comma in it.
    let mut open = Vec::new();
    for mut token in tokens {
        match token.token {
            Token::LParen | Token::LBracket | Token::LBrace => open.push(respelled.last().is_some_and(takes_lambda)),
            Token::RParen | Token::RBracket | Token::RBrace => drop(open.pop()),
            Token::Arrow if open.last() == Some(&true) && mark_parameters(&mut respelled) => token.token = Token::Colon,
            _ => {}
        }
        respelled.push(token);
    }
    respelled
}

fn takes_lambda(name: &TokenWithSpan) -> bool {
    let Token::Word(word) = &name.token else { return false };
    TRANSFORMS.iter().chain(&FILTERS).any(|known| known.eq_ignore_ascii_case(&word.value))
}

/// If the tokens end in `, x` or `, (x, i)`, puts LAMBDA after that comma.
fn mark_parameters(tokens: &mut Vec<TokenWithSpan>) -> bool {
    use Token::{Comma, LParen, RParen, Word};
    let length = match Vec::from_iter(tokens.iter().rev().take(6).map(|token| &token.token))[..] {
        [Word(_), Comma, ..] => 1,
        [RParen, Word(_), LParen, Comma, ..] => 3,
        [RParen, Word(_), Comma, Word(_), LParen, Comma] => 5,
        _ => return false,
    };
    let start = tokens.len() - length;
    if length > 1 {
        tokens.pop();
        tokens.remove(start);
    }
    tokens.insert(start, TokenWithSpan::new(Token::make_keyword("LAMBDA"), tokens[start].span));
    true
}
