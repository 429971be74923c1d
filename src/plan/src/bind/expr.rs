//! Expressions: each kind of syntax goes to the operator or function that it stands for.

use basalt_compute::expr::{Comparison, Expr, Operator};
use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, TrimWhereField, UnaryOperator};

use super::comparison::{comparison_of, row_of};
use super::location::Locate;
use super::typing::{literal, null};
use super::{Binder, literal::number, nested, refuse, type_name};
use crate::parse::unsupported;

/// A call takes more of the stack than an operator in a chain, which is bound in a loop.
const LEVELS_PER_NESTING: usize = 2;

pub fn not_if(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::predicate(Operator::Not, vec![expr]) } else { expr }
}

/// One flat AND or OR of BOOLEAN terms.
pub fn connect(operator: Operator, terms: Vec<Expr>) -> Expr {
    let flatten = |term: Expr| if term.operator == operator { term.arguments } else { vec![term] };
    let mut terms: Vec<_> = terms.into_iter().flat_map(flatten).collect();
    if terms.len() == 1 { terms.remove(0) } else { Expr::predicate(operator, terms) }
}

pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    if condition.operator == Operator::And { condition.arguments } else { vec![condition] }
}

pub fn without_parentheses(mut syntax: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = syntax {
        syntax = inner;
    }
    syntax
}

/// A function that is called with keywords, such as `TRIM(LEADING x FROM y)`.
pub struct KeywordCall<'a> {
    pub function: &'static str,
    /// An argument that comes before the others and is not an expression in the text.
    pub leading: Option<ast::Value>,
    pub arguments: Vec<&'a ast::Expr>,
    pub negated: bool,
}

/// `None` for syntax of any other kind.
pub fn keyword_call(syntax: &ast::Expr) -> Result<Option<KeywordCall<'_>>> {
    use ast::Expr::*;
    let (mut leading, mut negated) = (None, &false);
    let (function, required, optional) = match syntax {
        Like { negated: not, any, expr, pattern, escape_char }
        | ILike { negated: not, any, expr, pattern, escape_char } => {
            refuse(&[(*any, "LIKE ANY")])?;
            negated = not;
            let names = if matches!(syntax, Like { .. }) { ["like", "like_escape"] } else { ["ilike", "ilike_escape"] };
            (names[usize::from(escape_char.is_some())], vec![expr, pattern], escape_char.as_deref())
        }
        SimilarTo { negated: not, expr, pattern, escape_char } => {
            refuse(&[(escape_char.is_some(), "SIMILAR TO with ESCAPE")])?;
            negated = not;
            ("regexp_full_match", vec![expr, pattern], None)
        }
        RLike { negated: not, expr, pattern, regexp: _ } => {
            negated = not;
            ("regexp_matches", vec![expr, pattern], None)
        }
        Extract { field, syntax: _, expr } => {
            let part = if let DateTimeField::Custom(name) = field { name.value.clone() } else { field.to_string() };
            leading = Some(ast::Value::SingleQuotedString(part));
            ("date_part", vec![expr], None)
        }
        Ceil { expr, field } | Floor { expr, field } => {
            let is_plain = matches!(field, CeilFloorKind::DateTimeField(DateTimeField::NoDateTime));
            refuse(&[(!is_plain, "CEIL or FLOOR with a unit or a scale")])?;
            (if matches!(syntax, Ceil { .. }) { "ceil" } else { "floor" }, vec![expr], None)
        }
        AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp], None),
        Array(ast::Array { elem, named: _ }) => {
            return Ok(Some(KeywordCall {
                function: "list_value",
                leading,
                arguments: elem.iter().collect(),
                negated: false,
            }));
        }
        Position { expr, r#in } => ("strpos", vec![r#in, expr], None),
        Substring { expr, substring_from, substring_for, special: _, shorthand } => {
            let function = if *shorthand { "substr" } else { "substring" };
            match substring_from {
                Some(from) => (function, vec![expr, from], substring_for.as_deref()),
                None => (if substring_for.is_some() { "left" } else { function }, vec![expr], substring_for.as_deref()),
            }
        }
        Trim { trim_where, trim_what, expr, trim_characters } => {
            let lists = trim_characters.iter().flatten().count() + usize::from(trim_what.is_some());
            refuse(&[(lists > 1, "TRIM with several sets of characters")])?;
            let function = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                Some(TrimWhereField::Both) | None => "trim",
            };
            (function, vec![expr], trim_what.as_deref().or(trim_characters.iter().flatten().next()))
        }
        Overlay { expr, overlay_what, overlay_from, overlay_for } => {
            ("overlay", vec![expr, overlay_what, overlay_from], overlay_for.as_deref())
        }
        _ => return Ok(None),
    };
    let arguments = required.into_iter().map(|argument| &**argument).chain(optional).collect();
    Ok(Some(KeywordCall { function, leading, arguments, negated: *negated }))
}

/// The function behind an operator, and whether its result is negated.
fn operator_function(operator: &BinaryOperator) -> Result<(&'static str, bool)> {
    use BinaryOperator::*;
    let function = match operator {
        Plus => "+",
        Minus => "-",
        Multiply => "*",
        Divide => "/",
        DuckIntegerDivide | MyIntegerDivide => "//",
        Modulo => "%",
        StringConcat => "||",
        BitwiseAnd => "&",
        BitwiseOr => "|",
        PGBitwiseShiftLeft => "<<",
        PGBitwiseShiftRight => ">>",
        BitwiseXor | PGExp => "pow",
        Custom(symbol) if symbol == "^@" => "starts_with",
        PGLikeMatch | PGNotLikeMatch => "like",
        PGILikeMatch | PGNotILikeMatch => "ilike",
        PGRegexMatch | PGRegexNotMatch => "regexp_full_match",
        Regexp => "regexp_matches",
        Arrow => "json_extract",
        LongArrow => "json_extract_string",
        Custom(symbol) if symbol == "&&" => "list_has_any",
        AtArrow => "list_has_all",
        other => return Err(unsupported(&format!("The operator {other}"))),
    };
    Ok((function, matches!(operator, PGNotLikeMatch | PGNotILikeMatch | PGRegexNotMatch)))
}

fn unsupported_kind(syntax: &ast::Expr) -> &'static str {
    use ast::Expr::*;
    match syntax {
        JsonAccess { .. } => "Access to a field with a colon",
        IsJson { .. } => "IS JSON",
        IsNormalized { .. } => "IS NORMALIZED",
        Convert { .. } => "CONVERT",
        Collate { .. } => "COLLATE",
        GroupingSets(_) => "GROUPING SETS",
        Cube(_) => "CUBE",
        Rollup(_) => "ROLLUP",
        Struct { .. } | Named { .. } => "STRUCT(…) as a value",
        Map(_) => "A MAP value",
        Lambda(_) => "Outside list_transform and list_filter, a lambda function",
        MemberOf(_) => "MEMBER OF",
        Wildcard(_) | QualifiedWildcard(..) => "* inside an expression",
        _ => "This kind of expression",
    }
}

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        self.descend(LEVELS_PER_NESTING).at(syntax)?;
        let expr = self.expr_by_kind(syntax).at(syntax)?;
        if expr.data_type.is_nested() {
            expr.data_type.check_limits().at(syntax)?;
        }
        self.ascend(LEVELS_PER_NESTING);
        Ok(expr)
    }

    pub(super) fn exprs(&mut self, list: &[&'a ast::Expr]) -> Result<Vec<Expr>> {
        let mut exprs = Vec::with_capacity(list.len());
        for syntax in list {
            exprs.push(self.expr(syntax)?);
        }
        Ok(exprs)
    }

    pub(super) fn condition(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let expr = self.expr(syntax)?;
        self.as_condition(expr).at(syntax)
    }

    fn expr_by_kind(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        match syntax {
            Identifier(name) => self.column_or_row(name),
            CompoundIdentifier(names) => self.dotted_name(&Vec::from_iter(names)),
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Tuple(items) => self.exprs(&Vec::from_iter(items)).and_then(nested::row),
            Dictionary(fields) => {
                let fields = Vec::from_iter(fields.iter().map(|field| (Some(&field.key), &*field.value)));
                self.named_fields(&fields).and_then(nested::pack)
            }
            Value(value) => self.value(&value.value),
            Interval(interval) => self.interval(interval),
            Nested(inner) => self.expr(inner),
            UnaryOp { op, expr } => self.unary(op, expr),
            BinaryOp { left, op, right } => self.binary(left, op, right),
            IsNull(expr) | IsUnknown(expr) => self.null_test(expr, false),
            IsNotNull(expr) | IsNotUnknown(expr) => self.null_test(expr, true),
            IsTrue(expr) => self.truth_test(expr, Comparison::NotDistinct, true),
            IsNotTrue(expr) => self.truth_test(expr, Comparison::Distinct, true),
            IsFalse(expr) => self.truth_test(expr, Comparison::NotDistinct, false),
            IsNotFalse(expr) => self.truth_test(expr, Comparison::Distinct, false),
            IsDistinctFrom(left, right) => self.comparison(left, Comparison::Distinct, right),
            IsNotDistinctFrom(left, right) => self.comparison(left, Comparison::NotDistinct, right),
            Between { expr, negated, low, high } => self.between(expr, low, high, *negated),
            In { global: true, .. } => Err(unsupported("GLOBAL IN")),
            In { expr, target, negated, global: false } => self.membership(expr, target, *negated),
            AnyOp { left, compare_op, right, is_some: _ } => self.quantified(left, compare_op, right, false),
            AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            Exists { subquery, negated } => self.exists(subquery, *negated),
            Subquery(query) => self.scalar_subquery(query),
            Cast { format: Some(_), .. } => Err(unsupported("CAST with FORMAT")),
            Cast { kind, expr, data_type, format: None } => self.written_cast(kind, expr, data_type),
            Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Function(function) => self.function(function),
            other => self.keyword_call(other),
        }
    }

    fn keyword_call(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let call = keyword_call(syntax)?.ok_or_else(|| unsupported(unsupported_kind(syntax)))?;
        let mut arguments = self.exprs(&call.arguments)?;
        if let Some(leading) = &call.leading {
            arguments.insert(0, self.value(leading)?);
        }
        Ok(not_if(call.negated, self.call(call.function, arguments)?))
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &'a ast::Expr) -> Result<Expr> {
        let function = match (operator, operand) {
            (UnaryOperator::Not, _) => return Ok(not_if(true, self.condition(operand)?)),
            // The least INTEGER is an INTEGER, though its digits alone are not.
            (
                UnaryOperator::Minus,
                ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, false), .. }),
            ) => {
                return number(digits, true);
            }
            (UnaryOperator::Minus, _) => "-",
            (UnaryOperator::Plus, _) => "+",
            (UnaryOperator::BitwiseNot, _) => "~",
            (other, _) => return Err(unsupported(&format!("The operator {other}"))),
        };
        let operand = self.expr(operand)?;
        self.call(function, vec![operand])
    }

    fn binary(&mut self, left: &'a ast::Expr, operator: &'a BinaryOperator, right: &'a ast::Expr) -> Result<Expr> {
        let connective = match (operator, comparison_of(operator)) {
            (_, Some(_)) if matches!(left, ast::Expr::BinaryOp { op, .. } if comparison_of(op).is_some()) => {
                bail!(Syntax, "Syntax error: comparisons cannot be chained. Join them with AND, or add parentheses")
            }
            (_, Some(comparison)) => return self.comparison(left, comparison, right),
            (BinaryOperator::ArrowAt, _) => {
                return self.exprs(&[right, left]).and_then(|lists| self.call("list_has_all", lists));
            }
            (BinaryOperator::And, _) => Operator::And,
            (BinaryOperator::Or, _) => Operator::Or,
            _ => return self.chain(left, operator, right),
        };
        let first = self.condition(left)?;
        Ok(connect(connective, vec![first, self.condition(right)?]))
    }

    /// `a + b - c + …` is a tree that leans left, as tall as the chain is long.
    fn chain(&mut self, mut first: &'a ast::Expr, operator: &'a BinaryOperator, last: &'a ast::Expr) -> Result<Expr> {
        let mut links = vec![(operator_function(operator)?, last)];
        while let ast::Expr::BinaryOp { left, op, right } = first
            && let Ok(function) = operator_function(op)
        {
            links.push((function, right));
            first = left;
        }
        let levels = links.len() - 1;
        self.descend(levels)?;
        let mut result = self.expr(first)?;
        for ((function, negated), operand) in links.into_iter().rev() {
            let function = if function == "/" && self.settings.integer_division { "//" } else { function };
            let arguments = vec![result, self.expr(operand)?];
            result = not_if(negated, self.call(function, arguments)?);
        }
        self.ascend(levels);
        Ok(result)
    }

    fn null_test(&mut self, operand: &'a ast::Expr, negated: bool) -> Result<Expr> {
        Ok(not_if(negated, Expr::predicate(Operator::IsNull, vec![self.expr(operand)?])))
    }

    fn truth_test(&mut self, operand: &'a ast::Expr, comparison: Comparison, value: bool) -> Result<Expr> {
        Ok(Expr::compare(self.condition(operand)?, comparison, literal(value.into())))
    }

    fn written_cast(&mut self, kind: &CastKind, operand: &'a ast::Expr, to: &ast::DataType) -> Result<Expr> {
        let operand = self.expr(operand)?;
        self.explicit_cast(operand, type_name::resolve(to)?, matches!(kind, CastKind::TryCast | CastKind::SafeCast))
    }

    fn case(
        &mut self,
        operand: Option<&'a ast::Expr>,
        branches: &'a [ast::CaseWhen],
        otherwise: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        if branches.is_empty() {
            bail!(Syntax, "Syntax error: CASE needs a WHEN");
        }
        let operand = operand.map(|operand| self.repeatable_row(operand)).transpose()?;
        let was_in_branch = std::mem::replace(&mut self.in_branch, true);
        let mut arguments = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            arguments.push(match &operand {
                Some(operand) => {
                    let candidate = self.exprs(&row_of(condition))?;
                    self.compare_with_copy(operand, Comparison::Equal, candidate).at(condition)?
                }
                None => self.condition(condition)?,
            });
            arguments.push(self.expr(result)?);
        }
        arguments.push(otherwise.map_or(Ok(null(&DataType::Null)), |otherwise| self.expr(otherwise))?);
        let case = self.choose(arguments);
        self.in_branch = was_in_branch;
        case
    }
}
