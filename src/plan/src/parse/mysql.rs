//! MySQL's spellings that sqlparser reads only in its MySQL dialect: those of upserts, and hints.

use basalt_types::{Result, error};
use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::keyword;

/// Turns `REPLACE` and `INSERT IGNORE` into `INSERT OR …`, and the alias in `VALUES (…) AS new ON DUPLICATE KEY` into
/// `excluded`.
pub fn respell_upsert(tokens: &mut Vec<TokenWithSpan>) {
    let word_at = |tokens: &[TokenWithSpan], at: usize| tokens.get(at).map_or(NoKeyword, |token| keyword(&token.token));
    let span = tokens[0].span;
    let made = |word| TokenWithSpan::new(Token::make_keyword(word), span);
    match (word_at(tokens, 0), word_at(tokens, 1)) {
        (REPLACE, _) => drop(tokens.splice(0..0, ["INSERT", "OR"].map(made))),
        (INSERT, IGNORE) => tokens.insert(1, made("OR")),
        (INSERT, _) => {}
        _ => return,
    }
    let is_alias = |&at: &usize| [0, 2, 3].map(|ahead| word_at(tokens, at + ahead)) == [AS, ON, DUPLICATE];
    if let Some(at) = (0..tokens.len()).take_while(|&at| word_at(tokens, at) != SELECT).find(is_alias)
        && let Token::Word(alias) = tokens[at + 1].token.clone()
    {
        tokens.drain(at..at + 2);
        for at in at..tokens.len() - 1 {
            if matches!(&tokens[at].token, Token::Word(word) if word.value.eq_ignore_ascii_case(&alias.value))
                && tokens[at + 1].token == Token::Period
            {
                tokens[at].token = Token::make_word("excluded", None);
            }
        }
    }
}

/// The settings in a comment such as `/*+ SET_VAR(a = 1) SET_VAR(b = ON) */`, given without its `/*+` and `*/`.
pub fn hinted_settings(comment: &str) -> Result<Vec<(String, String)>> {
    let read = |hint: &str| {
        let (word, argument) = hint.split_once('(').unwrap_or((hint, ""));
        match argument.split_once('=') {
            _ if !word.trim().eq_ignore_ascii_case("SET_VAR") => {
                Err(error!(Unsupported, "The hint {} is not supported. The only one is SET_VAR", word.trim()))
            }
            Some((name, value)) => Ok((name.trim().to_owned(), value.trim().trim_matches(['\'', '"']).to_owned())),
            None => Err(error!(Syntax, "Syntax error: write the hint as SET_VAR(name = value)")),
        }
    };
    comment.split(')').filter(|hint| !hint.trim().is_empty()).map(read).collect()
}
