//! The statements, around the queries and column definitions that sqlparser reads.

use basalt_types::{Error, Result, error};
use sqlparser::ast::{ColumnDef, Expr, Ident, ObjectName, Query, SetExpr, TableConstraint};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::keyword;
use super::tokens::Offsets;
use super::{position, syntax_error, unsupported};
use crate::bind::{IfExists, ObjectKind};

pub enum Statement {
    Query(Box<Query>),
    /// A query whose body is the INSERT.
    Insert(Box<Query>),
    Explain {
        analyze: bool,
        query: Box<Query>,
    },
    CreateTable {
        create: Create,
        columns: Vec<ColumnDef>,
    },
    CreateTableAs {
        create: Create,
        column_names: Vec<Ident>,
        query: Box<Query>,
    },
    CreateView {
        create: Create,
        column_names: Vec<Ident>,
        query: Box<Query>,
        sql: String,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<ObjectName>,
        if_exists: bool,
    },
    /// With no value, back to the default.
    Set {
        name: Ident,
        value: Option<Box<Expr>>,
    },
    ShowTables,
    DescribeTable(ObjectName),
    DescribeQuery(Box<Query>),
}

pub struct Create {
    pub name: ObjectName,
    pub if_exists: IfExists,
}

/// First words of statements that are SQL, but not Basalt's. Any other word is a syntax error.
const OTHER_STATEMENTS: &str = "ABORT ALTER ANALYZE ATTACH BEGIN CALL CHECKPOINT COMMENT COMMIT COPY DEALLOCATE DELETE \
    DETACH END EXECUTE EXPORT GRANT IMPORT INSTALL LOAD LOCK MERGE PIVOT PRAGMA PREPARE RELEASE RENAME REPLACE REVOKE \
    ROLLBACK SAVEPOINT START SUMMARIZE TRUNCATE UNLOCK UNPIVOT UPDATE USE VACUUM";

/// Reads one whole statement, whose text is `text`.
pub fn parse(parser: &mut Parser, text: &str) -> Result<Statement> {
    let statement = if starts_query(parser) || parser.peek_keyword(INSERT) {
        let query = query(parser)?;
        if matches!(*query.body, SetExpr::Insert(_)) { Statement::Insert(query) } else { Statement::Query(query) }
    } else {
        match parser.parse_one_of_keywords(&[CREATE, DROP, EXPLAIN, SET, RESET, SHOW, DESCRIBE, DESC]) {
            Some(CREATE) => create(parser, text)?,
            Some(DROP) => drop(parser)?,
            Some(EXPLAIN) => explain(parser)?,
            Some(verb @ (SET | RESET)) => set(parser, verb)?,
            Some(SHOW) => show(parser)?,
            Some(_) => describe(parser)?,
            None => return Err(unknown_statement(parser)),
        }
    };
    match &parser.peek_token_ref().token {
        Token::EOF => Ok(statement),
        _ if parser.peek_keyword(USING) && keyword(&parser.peek_nth_token_ref(1).token) == SAMPLE => {
            Err(unsupported_word(parser, "Sampling with"))
        }
        _ => Err(expected(parser, "the end of the statement")),
    }
}

fn starts_query(parser: &Parser) -> bool {
    let token = &parser.peek_token_ref().token;
    *token == Token::LParen || matches!(keyword(token), SELECT | WITH | FROM | VALUES)
}

fn query(parser: &mut Parser) -> Result<Box<Query>> {
    parser.parse_query().map_err(syntax_error)
}

fn object_name(parser: &mut Parser) -> Result<ObjectName> {
    parser.parse_object_name(false).map_err(syntax_error)
}

fn expected(parser: &Parser, what: &str) -> Error {
    match parser.peek_token_ref() {
        found if found.token == Token::EOF => error!(Syntax, "Syntax error: expected {what}, but the statement ends"),
        found => error!(Syntax, "Syntax error: expected {what}, found {found}").at(position(found.span.start)),
    }
}

/// Refuses the next word by name: "`context` WORD is not supported".
fn unsupported_word(parser: &Parser, context: &str) -> Error {
    let next = parser.peek_token_ref();
    match &next.token {
        Token::Word(word) if word.keyword != NoKeyword => {
            unsupported(&format!("{context} {}", word.value.to_ascii_uppercase())).at(position(next.span.start))
        }
        _ => expected(parser, "a keyword"),
    }
}

fn unknown_statement(parser: &Parser) -> Error {
    let first = parser.peek_token_ref();
    let word = first.to_string().to_ascii_uppercase();
    if OTHER_STATEMENTS.split(' ').any(|known| known == word) {
        return unsupported(&format!("The statement {word}")).at(position(first.span.start));
    }
    expected(parser, "a statement")
        .suggest(&word, ["SELECT", "WITH", "INSERT", "CREATE", "DROP", "EXPLAIN", "DESCRIBE"])
}

fn object_kind(parser: &mut Parser, verb: &str) -> Result<ObjectKind> {
    match parser.parse_one_of_keywords(&[TABLE, VIEW]) {
        Some(TABLE) => Ok(ObjectKind::Table),
        Some(_) => Ok(ObjectKind::View),
        None if keyword(&parser.peek_token_ref().token) == NoKeyword => Err(expected(parser, "TABLE or VIEW")),
        None => Err(unsupported_word(parser, verb)),
    }
}

fn create(parser: &mut Parser, text: &str) -> Result<Statement> {
    let start = parser.get_current_token().span.start;
    let replace = parser.parse_keywords(&[OR, REPLACE]);
    let kind = object_kind(parser, "CREATE")?;
    let if_exists = match (replace, parser.parse_keywords(&[IF, NOT, EXISTS])) {
        (true, true) => {
            return Err(error!(Syntax, "OR REPLACE and IF NOT EXISTS exclude each other").at(position(start)));
        }
        (true, false) => IfExists::Replace,
        (false, true) => IfExists::Keep,
        (false, false) => IfExists::Fail,
    };
    let create = Create { name: object_name(parser)?, if_exists };
    let has_list = parser.peek_token_ref().token == Token::LParen;
    let only_names = matches!(parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen);
    if kind == ObjectKind::Table && has_list && !only_names {
        return table_definition(parser, create);
    }
    let column_names =
        parser.parse_parenthesized_column_list(sqlparser::parser::IsOptional::Optional, false).map_err(syntax_error)?;
    if !parser.parse_keyword(AS) {
        return Err(match keyword(&parser.peek_token_ref().token) {
            NoKeyword => expected(parser, "columns with their types, or AS and a query"),
            _ => unsupported_word(parser, "The option"),
        });
    }
    let query_start = parser.peek_token_ref().span.start;
    let query = query(parser)?;
    if parser.peek_keyword(WITH) {
        return Err(unsupported_word(parser, "After the query, the option"));
    }
    Ok(match kind {
        ObjectKind::Table => Statement::CreateTableAs { create, column_names, query },
        ObjectKind::View => {
            let sql = text[Offsets::new(text, start).advance_to(query_start)..].to_owned();
            Statement::CreateView { create, column_names, query, sql }
        }
    })
}

fn table_definition(parser: &mut Parser, create: Create) -> Result<Statement> {
    parser.advance_token();
    let mut columns = Vec::new();
    loop {
        let at = position(parser.peek_token_ref().span.start);
        // KEY and INDEX are common column names, so only the standard constraints are looked for.
        if matches!(keyword(&parser.peek_token_ref().token), CONSTRAINT | PRIMARY | UNIQUE | FOREIGN | CHECK)
            && let Some(constraint) = parser.parse_optional_table_constraint().map_err(syntax_error)?
        {
            let name = match constraint {
                TableConstraint::PrimaryKey(_) => "PRIMARY KEY",
                TableConstraint::Unique(_) => "UNIQUE",
                TableConstraint::ForeignKey(_) => "FOREIGN KEY",
                TableConstraint::Check(_) => "CHECK",
                _ => "This constraint",
            };
            return Err(unsupported(name).at(at));
        }
        columns.push(parser.parse_column_def().map_err(syntax_error)?);
        let more = parser.consume_token(&Token::Comma);
        if parser.consume_token(&Token::RParen) {
            break;
        } else if !more && keyword(&parser.peek_token_ref().token) == NoKeyword {
            return Err(expected(parser, ", or )"));
        } else if !more {
            return Err(unsupported_word(parser, "The column option"));
        }
    }
    match keyword(&parser.peek_token_ref().token) {
        NoKeyword => Ok(Statement::CreateTable { create, columns }),
        _ => Err(unsupported_word(parser, "After typed columns, the option")),
    }
}

fn drop(parser: &mut Parser) -> Result<Statement> {
    let kind = object_kind(parser, "DROP")?;
    let if_exists = parser.parse_keywords(&[IF, EXISTS]);
    let mut names = vec![object_name(parser)?];
    while parser.consume_token(&Token::Comma) {
        names.push(object_name(parser)?);
    }
    // Nothing depends on a table or a view (a view is bound at each use), so the two mean the same.
    let _ = parser.parse_one_of_keywords(&[CASCADE, RESTRICT]);
    Ok(Statement::Drop { kind, names, if_exists })
}

fn explain(parser: &mut Parser) -> Result<Statement> {
    let analyze = parser.parse_keyword(ANALYZE);
    if parser.peek_token_ref().token == Token::LParen
        && matches!(keyword(&parser.peek_nth_token_ref(1).token), ANALYZE | FORMAT)
    {
        parser.advance_token();
        return Err(unsupported_word(parser, "In parentheses, the EXPLAIN option"));
    }
    if !starts_query(parser) {
        return Err(unsupported_word(parser, "EXPLAIN"));
    }
    Ok(Statement::Explain { analyze, query: query(parser)? })
}

fn set(parser: &mut Parser, verb: Keyword) -> Result<Statement> {
    let _ = parser.parse_keyword(SESSION);
    let is_assignment = |token: &Token| *token == Token::Eq || keyword(token) == TO;
    if verb == SET && !is_assignment(&parser.peek_nth_token_ref(1).token) {
        return Err(match keyword(&parser.peek_token_ref().token) {
            NoKeyword => expected(parser, "name = value"),
            _ => unsupported_word(parser, "SET"),
        });
    }
    let name = parser.parse_identifier().map_err(syntax_error)?;
    if verb == RESET {
        return Ok(Statement::Set { name, value: None });
    }
    parser.advance_token();
    if parser.parse_keyword(DEFAULT) {
        return Ok(Statement::Set { name, value: None });
    }
    Ok(Statement::Set { name, value: Some(Box::new(parser.parse_expr().map_err(syntax_error)?)) })
}

fn show(parser: &mut Parser) -> Result<Statement> {
    if parser.parse_keywords(&[COLUMNS, FROM]) {
        return describe(parser);
    }
    if !parser.parse_keyword(TABLES) {
        return match keyword(&parser.peek_token_ref().token) {
            NoKeyword => describe(parser),
            _ => Err(unsupported_word(parser, "SHOW")),
        };
    }
    match parser.peek_token_ref().token {
        Token::EOF => Ok(Statement::ShowTables),
        _ => Err(unsupported_word(parser, "SHOW TABLES")),
    }
}

fn describe(parser: &mut Parser) -> Result<Statement> {
    if starts_query(parser) {
        return Ok(Statement::DescribeQuery(query(parser)?));
    }
    let _ = parser.parse_keyword(TABLE);
    Ok(Statement::DescribeTable(object_name(parser)?))
}
