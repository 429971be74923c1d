//! The statements, around the queries and column definitions that sqlparser reads.

use basalt_storage::IndexKind;
use basalt_types::{Error, Result, error};
use sqlparser::ast::{self, Expr, Ident, ObjectName, Query, SetExpr};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::keyword;
use super::macros::{self, MacroDefinition};
use super::stream::{StreamClause, with_options};
use super::table::{Alteration, TableParser};
use super::tokens::Offsets;
use super::transaction::{self, Control};
use super::{position, syntax_error, unsupported};
use crate::bind::{IfExists, ObjectKind};

pub enum Statement {
    Query(Box<Query>),
    /// A query whose body is an INSERT, UPDATE or DELETE.
    Write(Box<Query>),
    CopyFrom(Box<super::Copy>),
    CopyTo(Box<super::Copy>),
    Truncate(ObjectName),
    Control(Control),
    AlterTable {
        name: ObjectName,
        if_exists: bool,
        alterations: Vec<Alteration>,
    },
    DropIndex {
        name: Ident,
        table: Option<ObjectName>,
        if_exists: bool,
        alterations: Vec<Alteration>,
    },
    Explain {
        analyze: bool,
        query: Box<Query>,
    },
    CreateTable {
        create: Create,
        like: Option<ObjectName>,
        alterations: Vec<Alteration>,
    },
    CreateTableAs {
        create: Create,
        options: Vec<Alteration>,
        column_names: Vec<Ident>,
        query: Box<Query>,
    },
    CreateView {
        create: Create,
        column_names: Vec<Ident>,
        query: Box<Query>,
        sql: String,
        /// The options of a materialized view.
        materialized: Option<Vec<(Ident, String)>>,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<ObjectName>,
        if_exists: bool,
        cascade: bool,
    },
    CreateSchema(Create),
    CreateMacro(Create, MacroDefinition),
    Use(ObjectName),
    Attach(super::Attach),
    Detach {
        name: Ident,
        if_exists: bool,
    },
    /// With no value, back to the default.
    Set {
        name: Ident,
        value: Option<Box<Expr>>,
    },
    /// The rows of `system.status` or `system.settings` whose names are like a pattern.
    ShowValues {
        table: &'static str,
        pattern: String,
    },
}

pub struct Create {
    pub name: ObjectName,
    pub if_exists: IfExists,
    pub is_temporary: bool,
}

/// First words of statements that are SQL, but not Basalt's. Any other word is a syntax error.
const OTHER_STATEMENTS: &str = "ANALYZE CALL COMMENT DEALLOCATE EXECUTE \
    EXPORT GRANT IMPORT INSTALL LOAD LOCK MERGE PIVOT PRAGMA PREPARE REVOKE UNLOCK UNPIVOT VACUUM";

/// Reads one whole statement, whose text is `text`.
pub fn parse(parser: &mut Parser, text: &str) -> Result<Statement> {
    let statement = if starts_query(parser) || starts_write(parser) {
        let mut query = query(parser)?;
        if let SetExpr::Insert(ast::Statement::Insert(insert)) = &mut *query.body {
            insert.replace_into = text.starts_with(['R', 'r']);
        }
        if is_write(&query) { Statement::Write(query) } else { Statement::Query(query) }
    } else if parser.parse_keyword(COPY) {
        super::copy::parse(parser)?
    } else if parser.parse_keyword(ATTACH) {
        super::remote::attach(parser)?
    } else if parser.parse_keyword(DETACH) {
        super::remote::detach(parser)?
    } else if let Some(control) = transaction::parse(parser)? {
        Statement::Control(control)
    } else {
        match parser.parse_one_of_keywords(&[CREATE, ALTER, RENAME, TRUNCATE, DROP, EXPLAIN, SET, RESET, SHOW, USE]) {
            Some(CREATE) => create(parser, text)?,
            Some(verb @ (ALTER | RENAME)) => alter(parser, text, verb)?,
            Some(TRUNCATE) => {
                let _ = parser.parse_keyword(TABLE);
                Statement::Truncate(object_name(parser)?)
            }
            Some(DROP) => drop(parser)?,
            Some(EXPLAIN) => explain(parser, text)?,
            Some(verb @ (SET | RESET)) => set(parser, verb)?,
            Some(SHOW) => show(parser)?,
            Some(_) => Statement::Use(object_name(parser)?),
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

fn starts_write(parser: &Parser) -> bool {
    matches!(keyword(&parser.peek_token_ref().token), INSERT | UPDATE | DELETE)
}

pub fn is_write(query: &Query) -> bool {
    matches!(*query.body, SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_))
}

/// Reads a word that sqlparser has no keyword for, if it comes next.
pub(super) fn parse_word(parser: &mut Parser, wanted: &str) -> bool {
    let is_next = super::dialect::is_word(&parser.peek_token_ref().token, wanted);
    is_next.then(|| parser.advance_token()).is_some()
}

fn query(parser: &mut Parser) -> Result<Box<Query>> {
    parser.parse_query().map_err(syntax_error)
}

pub(super) fn object_name(parser: &mut Parser) -> Result<ObjectName> {
    parser.parse_object_name(false).map_err(syntax_error)
}

pub(super) fn expected(parser: &Parser, what: &str) -> Error {
    match parser.peek_token_ref() {
        found if found.token == Token::EOF => error!(Syntax, "Syntax error: expected {what}, but the statement ends"),
        found => error!(Syntax, "Syntax error: expected {what}, found {found}").at(position(found.span.start)),
    }
}

/// Refuses the next word by name: "`context` WORD is not supported".
pub(super) fn unsupported_word(parser: &Parser, context: &str) -> Error {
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
    if word == "REFRESH" {
        let error = error!(Unsupported, "A materialized view is always current, so there is no REFRESH. Leave it out");
        return error.at(position(first.span.start));
    }
    if OTHER_STATEMENTS.split(' ').any(|known| known == word) {
        return unsupported(&format!("The statement {word}")).at(position(first.span.start));
    }
    expected(parser, "a statement").suggest(
        &word,
        "SELECT WITH INSERT UPDATE DELETE CREATE ALTER DROP EXPLAIN DESCRIBE BEGIN COMMIT ROLLBACK".split(' '),
    )
}

fn object_kind(parser: &mut Parser, verb: &str) -> Result<ObjectKind> {
    if parser.parse_keywords(&[MATERIALIZED, VIEW]) {
        return Ok(ObjectKind::MaterializedView);
    }
    match parser.parse_one_of_keywords(&[TABLE, VIEW, SCHEMA, MACRO, FUNCTION]) {
        Some(TABLE) => Ok(ObjectKind::Table),
        Some(VIEW) => Ok(ObjectKind::View),
        Some(SCHEMA) => Ok(ObjectKind::Schema),
        Some(_) => Ok(ObjectKind::Macro),
        None if keyword(&parser.peek_token_ref().token) == NoKeyword => {
            Err(expected(parser, "TABLE, VIEW, SCHEMA or MACRO"))
        }
        None => Err(unsupported_word(parser, verb)),
    }
}

fn create(parser: &mut Parser, text: &str) -> Result<Statement> {
    let start = parser.get_current_token().span.start;
    let is_unique = parser.parse_keywords(&[UNIQUE, INDEX]);
    if is_unique || parser.parse_keyword(INDEX) {
        let mut table = TableParser::new(parser, text);
        let name = table.index(if is_unique { IndexKind::Unique } else { IndexKind::Plain })?;
        return Ok(Statement::AlterTable { name, if_exists: false, alterations: table.alterations });
    }
    let replace = parser.parse_keywords(&[OR, REPLACE]);
    let is_temporary =
        parser.parse_keywords(&[LOCAL, TEMPORARY]) || parser.parse_one_of_keywords(&[TEMP, TEMPORARY]).is_some();
    let is_stream = parse_word(parser, "STREAM");
    let kind = if is_stream { ObjectKind::Table } else { object_kind(parser, "CREATE")? };
    let if_exists = match (replace, parser.parse_keywords(&[IF, NOT, EXISTS])) {
        (true, true) => {
            return Err(error!(Syntax, "OR REPLACE and IF NOT EXISTS exclude each other").at(position(start)));
        }
        (true, false) => IfExists::Replace,
        (false, true) => IfExists::Keep,
        (false, false) => IfExists::Fail,
    };
    let create = Create { name: object_name(parser)?, if_exists, is_temporary };
    match kind {
        _ if is_stream => table_definition(parser, text, create, Some(StreamClause::Forgets)),
        ObjectKind::Schema if is_temporary => Err(unsupported("A temporary schema")),
        ObjectKind::Schema => Ok(Statement::CreateSchema(create)),
        ObjectKind::Macro => Ok(Statement::CreateMacro(create, macros::parse(parser)?)),
        ObjectKind::Table | ObjectKind::View | ObjectKind::MaterializedView => {
            create_relation(parser, text, kind, create)
        }
    }
}

fn create_relation(parser: &mut Parser, text: &str, kind: ObjectKind, create: Create) -> Result<Statement> {
    let start = parser.token_at(0).span.start;
    let has_list = parser.peek_token_ref().token == Token::LParen;
    let only_names = matches!(parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen);
    if kind == ObjectKind::Table && ((has_list && !only_names) || parser.peek_keyword(LIKE)) {
        return table_definition(parser, text, create, None);
    }
    let column_names =
        parser.parse_parenthesized_column_list(sqlparser::parser::IsOptional::Optional, false).map_err(syntax_error)?;
    let mut table = TableParser::new(parser, text);
    let _ = kind == ObjectKind::Table && table.options()?;
    let options = table.alterations;
    let materialized = (kind == ObjectKind::MaterializedView).then(|| with_options(parser)).transpose()?;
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
        ObjectKind::Table => Statement::CreateTableAs { create, options, column_names, query },
        _ => {
            let sql = text[Offsets::new(text, start).advance_to(query_start)..].to_owned();
            Statement::CreateView { create, column_names, query, sql, materialized }
        }
    })
}

fn table_definition(
    parser: &mut Parser,
    text: &str,
    create: Create,
    stream: Option<StreamClause>,
) -> Result<Statement> {
    let like = parser.parse_keyword(LIKE).then(|| object_name(parser)).transpose()?;
    let mut table = TableParser::new(parser, text);
    if like.is_none() {
        table.elements()?;
    }
    table.options()?;
    let mut alterations = table.alterations;
    alterations.extend(stream.map(Alteration::Stream));
    if alterations.iter().any(|alteration| matches!(alteration, Alteration::Stream(_))) {
        let _ = parse_word(parser, "APPEND") && parser.expect_keyword(ONLY).map_err(syntax_error).map(|_| true)?;
        let options = with_options(parser)?.into_iter();
        alterations.extend(options.map(|(name, value)| Alteration::Stream(StreamClause::Option(name, value))));
    }
    match keyword(&parser.peek_token_ref().token) {
        NoKeyword => Ok(Statement::CreateTable { create, like, alterations }),
        _ => Err(unsupported_word(parser, "After typed columns, the option")),
    }
}

fn alter(parser: &mut Parser, text: &str, verb: Keyword) -> Result<Statement> {
    if !parser.parse_keyword(TABLE) {
        return Err(unsupported_word(parser, if verb == ALTER { "ALTER" } else { "RENAME" }));
    }
    let (if_exists, name) = (parser.parse_keywords(&[IF, EXISTS]), object_name(parser)?);
    if verb == RENAME {
        parser.expect_keyword_is(TO).map_err(syntax_error)?;
        return Ok(Statement::AlterTable {
            name,
            if_exists,
            alterations: vec![Alteration::Rename(object_name(parser)?)],
        });
    }
    let mut table = TableParser::new(parser, text);
    table.alter()?;
    let alterations = table.alterations;
    match keyword(&parser.peek_token_ref().token) {
        NoKeyword => Ok(Statement::AlterTable { name, if_exists, alterations }),
        _ => Err(unsupported_word(parser, "In ALTER TABLE, the option")),
    }
}

fn drop(parser: &mut Parser) -> Result<Statement> {
    if parser.parse_keyword(INDEX) {
        let if_exists = parser.parse_keywords(&[IF, EXISTS]);
        let name = parser.parse_identifier().map_err(syntax_error)?;
        let table = parser.parse_keyword(ON).then(|| object_name(parser)).transpose()?;
        let alterations = vec![Alteration::DropConstraint { name: Some(name.clone()), if_exists }];
        return Ok(Statement::DropIndex { name, table, if_exists, alterations });
    }
    let kind = if parse_word(parser, "STREAM") { ObjectKind::Table } else { object_kind(parser, "DROP")? };
    let _ = kind == ObjectKind::Macro && parser.parse_keyword(TABLE);
    let if_exists = parser.parse_keywords(&[IF, EXISTS]);
    let mut names = vec![object_name(parser)?];
    while parser.consume_token(&Token::Comma) {
        names.push(object_name(parser)?);
    }
    // CASCADE reaches materialized views. Any other is bound at each use, and a foreign key never goes with its parent.
    let cascade = parser.parse_one_of_keywords(&[CASCADE, RESTRICT]) == Some(CASCADE);
    Ok(Statement::Drop { kind, names, if_exists, cascade })
}

fn explain(parser: &mut Parser, text: &str) -> Result<Statement> {
    let analyze = parser.parse_keyword(ANALYZE);
    if parser.peek_token_ref().token == Token::LParen
        && matches!(keyword(&parser.peek_nth_token_ref(1).token), ANALYZE | FORMAT)
    {
        parser.advance_token();
        return Err(unsupported_word(parser, "In parentheses, the EXPLAIN option"));
    }
    if keyword(&parser.peek_nth_token_ref(1).token) == MATERIALIZED && parser.parse_keyword(CREATE) {
        let Statement::CreateView { query, .. } = create(parser, text)? else {
            unreachable!("that word starts a view")
        };
        return Ok(Statement::Explain { analyze, query });
    }
    let writes = starts_write(parser) && !analyze;
    if !starts_query(parser) && !writes {
        return Err(unsupported_word(parser, if analyze { "EXPLAIN ANALYZE" } else { "EXPLAIN" }));
    }
    Ok(Statement::Explain { analyze, query: query(parser)? })
}

fn set(parser: &mut Parser, verb: Keyword) -> Result<Statement> {
    let _ = parser.parse_keyword(SESSION);
    if verb == SET
        && matches!(parser.peek_nth_token_ref(1).token, Token::SingleQuotedString(_))
        && parser.parse_keyword(SCHEMA)
    {
        return Ok(Statement::Use(object_name(parser)?));
    }
    let is_assignment = |token: &Token| *token == Token::Eq || keyword(token) == TO;
    let zone = Ident::with_span(parser.peek_token_ref().span, "TimeZone");
    let zone = parser.parse_keywords(&[TIME, ZONE]).then_some(zone);
    if verb == SET && zone.is_none() && !is_assignment(&parser.peek_nth_token_ref(1).token) {
        return Err(match keyword(&parser.peek_token_ref().token) {
            NoKeyword => expected(parser, "name = value"),
            _ => unsupported_word(parser, "SET"),
        });
    }
    let name = zone.map_or_else(|| parser.parse_identifier(), Ok).map_err(syntax_error)?;
    if verb == RESET {
        return Ok(Statement::Set { name, value: None });
    }
    if is_assignment(&parser.peek_token_ref().token) {
        parser.advance_token();
    }
    if parser.parse_keyword(DEFAULT) {
        return Ok(Statement::Set { name, value: None });
    }
    if let (Token::Word(_), Token::EOF) = (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
        let word = parser.parse_identifier().map_err(syntax_error)?;
        return Ok(Statement::Set { name, value: Some(Box::new(Expr::Identifier(word))) });
    }
    Ok(Statement::Set { name, value: Some(Box::new(parser.parse_expr().map_err(syntax_error)?)) })
}

fn show(parser: &mut Parser) -> Result<Statement> {
    let _ = parser.parse_one_of_keywords(&[SESSION, GLOBAL]);
    if let Some(kind) = parser.parse_one_of_keywords(&[STATUS, VARIABLES]) {
        let pattern = parser.parse_keyword(LIKE).then(|| parser.parse_literal_string().map_err(syntax_error));
        let table = if kind == STATUS { "status" } else { "settings" };
        return Ok(Statement::ShowValues { table, pattern: pattern.transpose()?.unwrap_or("%".into()) });
    }
    Err(unsupported(&format!("SHOW {}", parser.peek_token_ref().to_string().to_uppercase())))
}
