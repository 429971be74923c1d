//! Basalt's dialect: DuckDB's, with the MySQL spellings that do not conflict with it.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{BinaryOperator, CastKind, DataType, DictionaryField, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::type_name;

type Parsed<T> = Result<T, ParserError>;

/// Above `*`, below `::`. A sign binds tighter still: `-2 ^ 2` is 4.
const POWER_PRECEDENCE: u8 = 45;

#[derive(Debug, Default)]
pub struct BasaltDialect {
    /// Set between an `AND` or `OR` and the start of its right operand.
    chain: Cell<Option<Keyword>>,
}

pub fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

pub fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

/// The words that never start an operand or name a type. Left alone, sqlparser would take them for column names.
pub fn is_reserved(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, AND | OR | IN | IS | AS | ON | USING | WHEN | THEN | ELSE | END | ASC | DESC | DISTINCT)
        || matches!(keyword, SELECT | FROM | JOIN | WHERE | GROUP | HAVING | ORDER | LIMIT | INTO | TABLE)
        || matches!(keyword, UNION | EXCEPT | INTERSECT)
}

/// Words that start a clause in some other database, and are names in DuckDB.
fn is_clause_elsewhere(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, SORT | CLUSTER | DISTRIBUTE | CONNECT | START | OPEN | OUTPUT | FORMAT | SETTINGS | MINUS)
        || matches!(keyword, PREWHERE | GLOBAL | VIEW | EXPLAIN | EXCLUDE | PARTITION | SAMPLE | VALUES)
}

fn continues_clause(token: &Token) -> bool {
    matches!(token, Token::Number(..)) || matches!(keyword(token), Keyword::BY | Keyword::WITH | Keyword::SELECT)
}

macro_rules! enable {
    ($($feature:ident),+ $(,)?) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )+};
}

impl Dialect for BasaltDialect {
    enable!(
        supports_cte_materialization,
        supports_trailing_commas,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_bitwise_shift_operators,
        supports_tilde_like_match_operator,
        supports_named_fn_args_with_assignment_operator,
        supports_lambda_keyword_syntax,
        allow_extract_single_quotes,
        allow_extract_custom,
        supports_from_first_select,
        supports_order_by_all,
        supports_notnull_operator,
        supports_prewhere,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_select_wildcard_rename,
        supports_comma_separated_trim,
        supports_numeric_literal_underscores,
        supports_nested_comments,
        supports_limit_comma,
        supports_in_unparenthesized_expr,
        supports_in_empty_list,
        supports_string_escape_constant,
        supports_parens_around_table_factor,
        supports_values_as_table_factor,
        supports_window_function_null_treatment_arg,
    );

    /// sqlparser reads `//` only for the dialect of this type.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    /// Reads `a JOIN b JOIN c ON … ON …`.
    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_ascii_alphabetic() || character == '_' || !(character.is_ascii() || character.is_whitespace())
    }

    fn is_identifier_part(&self, character: char) -> bool {
        self.is_identifier_start(character) || character.is_ascii_digit() || character == '$'
    }

    fn supports_string_literal_column_alias(&self, explicit: bool) -> bool {
        explicit
    }

    fn supports_string_literal_table_alias(&self, explicit: bool) -> bool {
        explicit
    }

    /// Also decides whether the word after a comma is another item.
    fn is_column_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        DuckDbDialect.is_column_alias(word, parser)
            || (is_clause_elsewhere(*word) && !continues_clause(&parser.peek_token_ref().token))
    }

    fn is_table_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        DuckDbDialect.is_table_alias(word, parser) || {
            let next = &parser.peek_token_ref().token;
            is_clause_elsewhere(*word) && !continues_clause(next) && *next != Token::LParen
        }
    }

    /// Keeps the error in a malformed CASE or CAST, which would otherwise be read as a column or a call.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        use Keyword::*;
        matches!(keyword, CASE | CAST | TRY_CAST | EXISTS | NOT | INTERVAL)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            // As in PostgreSQL, LIKE, IN and BETWEEN bind tighter than comparisons.
            Precedence::Eq => 18,
            Precedence::Like | Precedence::Between => 19,
            Precedence::Ampersand | Precedence::Caret => DuckDbDialect.prec_value(Precedence::PgOther),
            other => DuckDbDialect.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        match &parser.peek_token_ref().token {
            Token::StringConcat | Token::CustomBinaryOperator(_) => Some(Ok(self.prec_value(Precedence::PgOther))),
            Token::Caret => Some(Ok(POWER_PRECEDENCE)),
            // Where DIV is an operator, it has become `//` by now.
            token if keyword(token) == Keyword::DIV => Some(Ok(self.prec_unknown())),
            _ => None,
        }
    }

    fn parse_data_type(&self, parser: &mut Parser) -> Option<Parsed<DataType>> {
        Some(type_name::parse(parser))
    }

    fn parse_infix(&self, parser: &mut Parser, _left: &Expr, _precedence: u8) -> Option<Parsed<Expr>> {
        let operator = keyword(&parser.peek_token_ref().token);
        self.chain.set(matches!(operator, Keyword::AND | Keyword::OR).then_some(operator));
        None
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        match self.chain.take() {
            Some(operator) if keyword(&parser.get_current_token().token) == operator => {
                Some(self.parse_chain(parser, operator))
            }
            _ => parse_simple_operand(parser),
        }
    }
}

impl BasaltDialect {
    /// Reads all of `b OR c OR …` as the right operand of `a OR`, into a tree of logarithmic height.
    fn parse_chain(&self, parser: &mut Parser, operator: Keyword) -> Parsed<Expr> {
        let (precedence, op) = match operator {
            Keyword::AND => (Precedence::And, BinaryOperator::And),
            _ => (Precedence::Or, BinaryOperator::Or),
        };
        let mut terms = vec![Box::new(parser.parse_subexpr(self.prec_value(precedence))?)];
        while parser.parse_keyword(operator) {
            terms.push(Box::new(parser.parse_subexpr(self.prec_value(precedence))?));
        }
        while terms.len() > 1 {
            let mut level = std::mem::take(&mut terms).into_iter();
            while let Some(left) = level.next() {
                terms.push(match level.next() {
                    Some(right) => Box::new(Expr::BinaryOp { left, op: op.clone(), right }),
                    None => left,
                });
            }
        }
        Ok(*terms.remove(0))
    }
}

/// Names and literals. sqlparser first tries to read each operand as a type, and formats an error when it is none.
fn parse_simple_operand(parser: &mut Parser) -> Option<Parsed<Expr>> {
    use Keyword::*;
    let next = &parser.peek_nth_token_ref(1).token;
    let word = match &parser.peek_token_ref().token {
        Token::Number(..) | Token::SingleQuotedString(_) | Token::EscapedStringLiteral(_) | Token::Placeholder(_) => {
            return Some(parser.parse_value().map(Expr::Value));
        }
        Token::Minus => {
            parser.advance_token();
            let operand = parser.parse_subexpr(POWER_PRECEDENCE);
            return Some(operand.map(|expr| Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(expr) }));
        }
        Token::LParen if opens_unusual_query(parser) => return Some(parse_subquery(parser)),
        Token::LBrace => return Some(parse_struct(parser)),
        Token::Word(word) => word.keyword,
        _ => return None,
    };
    let starts_amount = || matches!(next, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_));
    Some(match (word, next) {
        _ if is_reserved(word) => parser.expected_ref("an expression", parser.peek_token_ref()),
        (NULL | TRUE | FALSE, _) => parser.parse_value().map(Expr::Value),
        (CASE | NOT | ARRAY | CURRENT_DATE | CURRENT_TIME | CURRENT_TIMESTAMP | LOCALTIME | LOCALTIMESTAMP, _) => {
            return None;
        }
        (INTERVAL, _) if starts_amount() || *next == Token::Minus || is_named_amount(parser) => return None,
        (LAMBDA, _) if starts_lambda(parser) => return None,
        (_, Token::LParen) => return None,
        (_, Token::SingleQuotedString(_)) => parse_typed_literal(parser),
        (TIMESTAMP | TIME, _) if matches!(keyword(next), WITH | WITHOUT) => parse_typed_literal(parser),
        (DOUBLE, _) if keyword(next) == PRECISION => parse_typed_literal(parser),
        _ => parser.parse_identifier().map(Expr::Identifier),
    })
}

/// sqlparser knows a subquery in an expression only by SELECT or WITH. Here are `(FROM …)`, `(VALUES …)` and
/// `((SELECT …) UNION …)`.
fn opens_unusual_query(parser: &Parser) -> bool {
    use Keyword::*;
    // There is no whitespace among the tokens.
    let ahead = |distance: usize| &parser.token_at(parser.index() + distance).token;
    match (ahead(1), keyword(ahead(1))) {
        (_, FROM) => true,
        (_, VALUES) => *ahead(2) == Token::LParen,
        (Token::LParen, _) if matches!(keyword(ahead(2)), SELECT | WITH | FROM | VALUES) => {
            let mut depth = 0;
            let closing = (1..).find(|distance| {
                depth += i32::from(*ahead(*distance) == Token::LParen) - i32::from(*ahead(*distance) == Token::RParen);
                depth == 0 || *ahead(*distance) == Token::EOF
            });
            closing.is_some_and(|at| matches!(keyword(ahead(at + 1)), UNION | INTERSECT | EXCEPT | ORDER | LIMIT))
        }
        _ => false,
    }
}

fn parse_subquery(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    let query = parser.parse_query()?;
    parser.expect_token(&Token::RParen).map(|_| Expr::Subquery(query))
}

/// `{name: value, …}`. sqlparser would take the names `d`, `t`, `ts` and `fn` for ODBC's escapes.
fn parse_struct(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    let fields = parser.parse_comma_separated(|parser| {
        let key = parser.parse_identifier()?;
        parser.expect_token(&Token::Colon)?;
        Ok(DictionaryField { key, value: Box::new(parser.parse_expr()?) })
    })?;
    parser.expect_token(&Token::RBrace).map(|_| Expr::Dictionary(fields))
}

/// Whether the parser is at `lambda x:` or `lambda x, i:`, rather than at a column named `lambda`.
fn starts_lambda(parser: &Parser) -> bool {
    let mut ahead = (1..).map(|distance| &parser.token_at(parser.index() + distance).token).take(8);
    ahead.find(|token| !matches!(token, Token::Word(_) | Token::Comma)) == Some(&Token::Colon)
}

/// Whether the parser is at MySQL's `INTERVAL column DAY`, rather than at a column named `interval`.
fn is_named_amount(parser: &Parser) -> bool {
    matches!(&parser.peek_nth_token_ref(1).token, Token::Word(word) if !is_reserved(word.keyword))
        && DuckDbDialect.is_interval_qualifier(keyword(&parser.peek_nth_token_ref(2).token))
}

/// `DATE '2020-01-01'` is a cast.
fn parse_typed_literal(parser: &mut Parser) -> Parsed<Expr> {
    let data_type = type_name::parse(parser)?;
    let expr = Box::new(Expr::Value(parser.parse_value()?));
    Ok(Expr::Cast { kind: CastKind::Cast, expr, data_type, format: None })
}
