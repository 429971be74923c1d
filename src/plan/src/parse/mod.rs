//! SQL text to syntax trees.
//!
//! sqlparser reads queries and expressions, steered by our dialect. The statements around them are read here, so that
//! the grammar of the hundred statements that Basalt lacks stays out of the download.

mod arrows;
mod clauses;
mod copy;
mod dialect;
mod dump;
mod enclose;
mod height;
mod macros;
mod mysql;
mod pivot;
mod remote;
mod respell;
mod series;
mod shape;
mod statement;
mod stream;
mod table;
mod tokens;
mod transaction;
mod type_name;

use std::ops::Range;
use std::sync::Arc;

use basalt_types::{Arrange, Error, ErrorCode, Position, Result, error, require_heap};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

pub(crate) use arrows::{FILTERS, TRANSFORMS};
pub(crate) use clauses::marker_text;
pub(crate) use copy::{Copied, Copy};
use dialect::BasaltDialect;
pub(crate) use enclose::inspection;
pub(crate) use macros::{MacroBody, MacroDefinition};
pub(crate) use remote::{Attach, Distribution};
pub(crate) use series::SAMPLE_PARTS;
pub use shape::lift_literals;
pub(crate) use statement::{Create, Statement, is_write};
pub(crate) use stream::StreamClause;
pub(crate) use table::{Alteration, ColumnChange, Constraint, Reference, Written};
use tokens::{Parenthesized, StatementTokens};
pub use transaction::Control;

use crate::Opened;

/// How deep the parser may recurse. A pair of parentheses or a call takes one level, a subquery two.
const MAX_NESTING: usize = 128;
/// What a long list of values takes as a syntax tree and then as a plan.
const TREE_BYTES_PER_TOKEN: u64 = 512;
const READING: &str = "reading the SQL text";

/// One statement, not yet checked against a catalog. Cheap to clone.
#[derive(Clone)]
pub struct ParsedStatement(Arc<Parsed>, PivotValues, Opened);

/// What a run has learnt about the columns that PIVOT has no list of values for.
#[derive(Clone, Default)]
pub struct PivotValues {
    /// For the first such columns, in the order of binding.
    pub found: Vec<Vec<String>>,
    /// Makes the statement bind to a query for the values of the next column, or to nothing if there is none.
    pub asks: bool,
}

struct Parsed {
    statement: Statement,
    text: String,
    start: Option<Position>,
    parameter_count: usize,
    may_pivot: bool,
    /// Settings for this statement alone, by name and value.
    hints: Vec<(String, String)>,
    /// Where the first word of each parenthesised query is, and its place in `text`; in the order of the text.
    subqueries: Vec<(Location, Range<usize>)>,
}

impl ParsedStatement {
    /// The statement as written, without its semicolon and the comments around it.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Where it starts in the text that was parsed.
    pub fn position(&self) -> Option<Position> {
        self.0.start
    }

    /// The number of `?`, or the greatest `n` of a `$n`.
    pub fn parameter_count(&self) -> usize {
        self.0.parameter_count
    }

    /// Whether it changes the database, or the connection's settings or transaction.
    pub fn writes(&self) -> bool {
        use Statement::*;
        !matches!(self.0.statement, Query(_) | CopyTo(_) | Explain { .. } | ShowValues { .. })
    }

    pub fn is_query(&self) -> bool {
        matches!(self.0.statement, Statement::Query(_))
    }

    pub fn is_explain(&self) -> bool {
        matches!(self.0.statement, Statement::Explain { .. })
    }

    /// Whether it changes only the connection.
    pub fn is_set(&self) -> bool {
        self.is_attach()
            || matches!(self.0.statement, Statement::Set { .. } | Statement::Use(_) | Statement::Detach { .. })
    }

    pub fn is_attach(&self) -> bool {
        matches!(self.0.statement, Statement::Attach(_))
    }

    /// What it does to the transaction, if it is such a statement. Those are never bound.
    pub fn control(&self) -> Option<&Control> {
        if let Statement::Control(control) = &self.0.statement { Some(control) } else { None }
    }

    pub(crate) fn hints(&self) -> &[(String, String)] {
        &self.0.hints
    }

    /// Whether binding it may take [`PivotValues`].
    pub fn may_pivot(&self) -> bool {
        self.0.may_pivot
    }

    pub fn with_pivot_values(&self, values: PivotValues) -> Self {
        Self(self.0.clone(), values, self.2.clone())
    }

    /// The statement for a run that has opened more of what it reads.
    pub fn with_opened(&self, opened: Opened) -> Self {
        Self(self.0.clone(), self.1.clone(), opened)
    }

    /// Lets go of the files, if it has any.
    pub fn without_files(&self) -> Option<Self> {
        (!self.2.files.is_empty()).then(|| self.with_opened(Opened::default()))
    }

    pub fn opened(&self) -> &Opened {
        &self.2
    }

    pub(crate) fn pivot_values(&self) -> &PivotValues {
        &self.1
    }

    pub(crate) fn statement(&self) -> &Statement {
        &self.0.statement
    }

    /// The text of the parenthesised query whose first word is at `start`.
    pub(crate) fn subquery_text(&self, start: Location) -> Option<&str> {
        let index = self.0.subqueries.binary_search_by_key(&start, |(start, _)| *start).ok()?;
        Some(&self.0.text[self.0.subqueries[index].1.clone()])
    }
}

impl std::fmt::Debug for ParsedStatement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.text())
    }
}

/// Parses statements separated by semicolons. Positions, in errors now and later, count from the start of `sql`.
pub fn parse(sql: &str) -> Result<Vec<ParsedStatement>> {
    let translated =
        dump::is_dump(sql).then(|| require_heap(READING, 64 * sql.len() as u64).and_then(|()| dump::translate(sql)));
    let translated = translated.transpose()?;
    let sql = translated.as_deref().unwrap_or(sql);
    // A word or number is one token, and at worst so is every other byte. Their list doubles as it grows.
    let joined = sql.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric)).count();
    require_heap(READING, 3 * (sql.len() - joined) as u64 * size_of::<TokenWithSpan>() as u64)?;
    tokens::split(sql)?.into_iter().map(parse_statement).collect()
}

fn parse_statement(source: StatementTokens) -> Result<ParsedStatement> {
    let StatementTokens { text, tokens, parameter_count, subqueries, hints } = source;
    height::check(&tokens)?;
    require_heap(READING, TREE_BYTES_PER_TOKEN * tokens.len() as u64)?;
    let start = position(tokens[0].span.start);
    let end = position(tokens[tokens.len() - 1].span.end);
    let has_pivot = tokens.iter().any(pivot::is_pivot);
    let dialect = BasaltDialect::default();
    let mut parser = new_parser(&dialect, tokens);
    let statement = match statement::parse(&mut parser, text) {
        Ok(statement) => statement,
        Err(error) if error.code == ErrorCode::Syntax => {
            return Err(error_in_subquery(&parser.into_tokens(), &subqueries).unwrap_or(error).at(end));
        }
        Err(error) => return Err(error.at(start)),
    };
    let mut subqueries: Vec<_> = subqueries.into_iter().map(|query| (query.start, query.bytes)).collect();
    subqueries.arrange_by_key(|(start, _)| *start);
    // A view outlives the data that its columns would be made from.
    let may_pivot = has_pivot && !matches!(statement, Statement::CreateView { .. });
    let parsed = Parsed { statement, text: text.to_owned(), start, parameter_count, may_pivot, hints, subqueries };
    Ok(ParsedStatement(Arc::new(parsed), PivotValues::default(), Opened::default()))
}

pub(crate) fn type_alone(text: &str) -> Result<sqlparser::ast::DataType> {
    let dialect = BasaltDialect::default();
    let parsed = Parser::new(&dialect).try_with_sql(text).and_then(|mut parser| {
        let data_type = type_name::parse(&mut parser)?;
        parser.expect_token(&Token::EOF).map(|_| data_type)
    });
    parsed.map_err(|_| error!(Syntax, "\"{text}\" is not the name of a type"))
}

fn new_parser(dialect: &BasaltDialect, tokens: Vec<TokenWithSpan>) -> Parser<'_> {
    Parser::new(dialect).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens)
}

/// When a subquery has a mistake, sqlparser tries to read it as something else and reports that failure instead.
/// Reading each subquery alone, the inner ones first, finds the real one.
fn error_in_subquery(tokens: &[TokenWithSpan], subqueries: &[Parenthesized]) -> Option<Error> {
    subqueries.iter().find_map(|query| {
        let dialect = BasaltDialect::default();
        let mut parser = new_parser(&dialect, tokens[query.tokens.clone()].to_vec());
        let closed = parser.parse_query().and_then(|_| parser.expect_token(&Token::RParen));
        closed.err().map(|error| syntax_error(error).at(position(query.start)))
    })
}

/// `None` for the empty location of a node that sqlparser made up.
pub(crate) fn position(location: Location) -> Option<Position> {
    (location.line > 0).then_some(Position { line: location.line as u32, column: location.column as u32 })
}

pub(crate) fn unsupported(what: &str) -> Error {
    error!(Unsupported, "{what} is not supported")
}

/// sqlparser gives the position only as the end of its message.
fn syntax_error(error: ParserError) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return error!(
            LimitExceeded,
            "The statement is nested more than {MAX_NESTING} levels deep. Split it with WITH"
        );
    };
    let located = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Position { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let text = located.map_or(message.as_str(), |(text, _)| text);
    if text.starts_with("No infix parser") {
        return unsupported("This operator").at(located.map(|(_, position)| position));
    }
    let text = text.replacen("Expected: ", "expected ", 1).replacen("found: EOF", "found the end of the statement", 1);
    error!(Syntax, "Syntax error: {}", text.replacen("found: ", "found ", 1)).at(located.map(|(_, position)| position))
}
