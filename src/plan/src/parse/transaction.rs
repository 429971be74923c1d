//! The statements that begin, end and divide a transaction, and CHECKPOINT.

use basalt_storage::fold_name;
use basalt_types::Result;
use sqlparser::keywords::Keyword::*;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement::{expected, parse_word};
use super::syntax_error;

/// Savepoints' names are folded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    Begin { read_only: bool },
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    Release(String),
    Checkpoint,
}

/// `None`, with nothing read, for a statement of another kind.
pub fn parse(parser: &mut Parser) -> Result<Option<Control>> {
    if parse_word(parser, "CHECKPOINT") {
        return Ok(Some(Control::Checkpoint));
    }
    let Some(verb) = parser.parse_one_of_keywords(&[BEGIN, START, COMMIT, END, ROLLBACK, ABORT, SAVEPOINT, RELEASE])
    else {
        return Ok(None);
    };
    let savepoint = |parser: &mut Parser| {
        let _ =
            verb != SAVEPOINT && parser.peek_nth_token_ref(1).token != Token::EOF && parser.parse_keyword(SAVEPOINT);
        parser.parse_identifier().map(|name| fold_name(&name.value)).map_err(syntax_error)
    };
    if !matches!(verb, SAVEPOINT | RELEASE) {
        // A transaction takes the lock at once, which is all that any of SQLite's three modes promises.
        let _ = verb == BEGIN && parser.parse_one_of_keywords(&[DEFERRED, IMMEDIATE, EXCLUSIVE]).is_some();
        let _ = parser.parse_one_of_keywords(&[TRANSACTION, WORK]);
    }
    Ok(Some(match verb {
        BEGIN | START => begin(parser)?,
        COMMIT | END => Control::Commit,
        ROLLBACK if parser.parse_keyword(TO) => Control::RollbackTo(savepoint(parser)?),
        ROLLBACK | ABORT => Control::Rollback,
        SAVEPOINT => Control::Savepoint(savepoint(parser)?),
        _ => Control::Release(savepoint(parser)?),
    }))
}

/// Every transaction is serializable, which meets any level that is asked for.
fn begin(parser: &mut Parser) -> Result<Control> {
    let mut read_only = false;
    loop {
        if parser.parse_keywords(&[ISOLATION, LEVEL]) {
            let levels = [&[SERIALIZABLE][..], &[REPEATABLE, READ], &[READ, COMMITTED], &[READ, UNCOMMITTED]];
            if !levels.iter().any(|level| parser.parse_keywords(level)) {
                return Err(expected(parser, "an isolation level"));
            }
        } else if parser.parse_keywords(&[READ, ONLY]) {
            read_only = true;
        } else if parser.parse_keywords(&[READ, WRITE]) {
            read_only = false;
        } else if !(parser.parse_keyword(WITH) && parse_word(parser, "CONSISTENT") && parse_word(parser, "SNAPSHOT")) {
            return Ok(Control::Begin { read_only });
        }
        let _ = parser.consume_token(&Token::Comma);
    }
}
