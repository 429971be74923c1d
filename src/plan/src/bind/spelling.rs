//! The name of a result column that has no alias: its expression, spelt as DuckDB spells it.
//!
//! Only the kinds of expression that can be bound are spelt in full. A subquery is quoted as it was written.

use sqlparser::ast::{self, AccessExpr, BinaryOperator, CastKind, Ident, InTarget, Subscript, UnaryOperator};
use sqlparser::tokenizer::Location;

use super::Binder;
use super::expr::{keyword_call, without_parentheses};
use super::function::WrittenCall;
use super::keywords::quoted_if_needed;
use super::literal::{interval_function, takes_fraction, text_of};
use super::location::Located;
use super::nested::{WrittenArgument, written_form};
use super::type_name;
use super::window::Definition;
use crate::parse::ParsedStatement;

/// Once a name is this long, its further operands are left out. A CASE repeats its operand for each branch.
const LONG_NAME_BYTES: usize = 1_000;

impl Binder<'_> {
    pub(super) fn spell(&self, syntax: &ast::Expr) -> String {
        let mut speller = Speller { source: self.source, windows: self.named_windows, out: String::new() };
        speller.expr(syntax);
        speller.out
    }
}

struct Speller<'a> {
    source: &'a ParsedStatement,
    windows: &'a [ast::NamedWindowDefinition],
    out: String,
}

impl Speller<'_> {
    /// Writes `template` with the next of `operands` for each `{}`.
    fn write(&mut self, template: &str, operands: &[&ast::Expr]) {
        for (index, text) in template.split("{}").enumerate() {
            if index > 0 {
                self.expr(operands[index - 1]);
            }
            self.out.push_str(text);
        }
    }

    /// Writes `opening`, the items and a closing parenthesis.
    fn enclosed(&mut self, opening: &str, items: &[&ast::Expr]) {
        self.out.push_str(opening);
        for (index, item) in items.iter().enumerate() {
            self.write(if index == 0 { "{}" } else { ", {}" }, &[item]);
        }
        self.out.push(')');
    }

    fn expr(&mut self, syntax: &ast::Expr) {
        use ast::Expr::*;
        match syntax {
            _ if self.out.len() > LONG_NAME_BYTES => self.out.push('…'),
            Identifier(name) => self.name(std::slice::from_ref(name)),
            CompoundIdentifier(parts) => self.name(parts),
            Value(value) => self.value(&value.value),
            Nested(inner) => self.expr(inner),
            CompoundFieldAccess { root, access_chain } => {
                self.expr(root);
                access_chain.iter().for_each(|step| self.access(step));
            }
            Dictionary(fields) => self.named_call(
                "struct_pack",
                &Vec::from_iter(fields.iter().map(|field| (Some(&field.key), &*field.value))),
            ),
            Lambda(lambda) => {
                let names =
                    Vec::from_iter(lambda.params.iter().map(|parameter| quoted_if_needed(&parameter.name.value)));
                self.out.push_str(&format!("(lambda {}: ", names.join(", ")));
                self.write("{})", &[&lambda.body]);
            }
            Function(function) if let Ok(Some((name, arguments))) = written_form(function) => {
                self.named_call(name, &arguments)
            }
            Tuple(items) => self.call("row", None, &Vec::from_iter(items)),
            UnaryOp { op: UnaryOperator::Not, expr } => self.write("(NOT {})", &[expr]),
            UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Value(_)) => self.write("-{}", &[expr]),
            UnaryOp { op, expr } => self.write(&format!("({op}({{}}))"), &[expr]),
            BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.connective(syntax, op),
            BinaryOp { .. } => self.chain(syntax),
            IsNull(expr) | IsUnknown(expr) => self.write("({} IS NULL)", &[expr]),
            IsNotNull(expr) | IsNotUnknown(expr) => self.write("({} IS NOT NULL)", &[expr]),
            IsTrue(expr) => self.write("(CAST({} AS BOOLEAN) IS NOT DISTINCT FROM true)", &[expr]),
            IsNotTrue(expr) => self.write("(CAST({} AS BOOLEAN) IS DISTINCT FROM true)", &[expr]),
            IsFalse(expr) => self.write("(CAST({} AS BOOLEAN) IS NOT DISTINCT FROM false)", &[expr]),
            IsNotFalse(expr) => self.write("(CAST({} AS BOOLEAN) IS DISTINCT FROM false)", &[expr]),
            IsDistinctFrom(left, right) => self.write("({} IS DISTINCT FROM {})", &[left, right]),
            IsNotDistinctFrom(left, right) => self.write("({} IS NOT DISTINCT FROM {})", &[left, right]),
            Between { expr, negated: false, low, high } => self.write("({} BETWEEN {} AND {})", &[expr, low, high]),
            Between { expr, low, high, .. } => self.write("(NOT ({} BETWEEN {} AND {}))", &[expr, low, high]),
            In { expr, target, negated, .. } => self.negated(*negated, &|speller| speller.membership(expr, target)),
            AnyOp { left, compare_op, right, .. } => self.quantified(left, compare_op, "ANY", right),
            AllOp { left, compare_op, right } => self.quantified(left, compare_op, "ALL", right),
            Exists { subquery, negated } => self.negated(*negated, &|speller| speller.subquery("EXISTS", subquery)),
            Subquery(query) => self.subquery("", query),
            Like { negated, expr, pattern, escape_char: None, .. } => {
                self.write(if *negated { "({} !~~ {})" } else { "({} ~~ {})" }, &[expr, pattern]);
            }
            ILike { negated, expr, pattern, escape_char: None, .. } => {
                self.write(if *negated { "({} !~~* {})" } else { "({} ~~* {})" }, &[expr, pattern]);
            }
            Position { expr, r#in } => self.call("position", None, &[r#in, expr]),
            Cast { kind, expr, data_type, .. } => self.cast(kind, expr, data_type),
            Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref());
            }
            Interval(interval) => self.interval(interval),
            Function(function) => self.function(function),
            other => self.keyword_call(other),
        }
    }

    fn negated(&mut self, negated: bool, inner: &dyn Fn(&mut Self)) {
        self.out.push_str(if negated { "(NOT " } else { "" });
        inner(self);
        self.out.push_str(if negated { ")" } else { "" });
    }

    fn name(&mut self, parts: &[Ident]) {
        self.out.push_str(&Vec::from_iter(parts.iter().map(|part| quoted_if_needed(&part.value))).join("."));
    }

    fn value(&mut self, value: &ast::Value) {
        self.out.push_str(&match value {
            ast::Value::Number(text, _) | ast::Value::Placeholder(text) => text.clone(),
            ast::Value::Boolean(value) => value.to_string(),
            ast::Value::HexStringLiteral(hex) => format!("X'{hex}'"),
            other => text_of(other).map_or("NULL".to_owned(), |text| format!("'{}'", text.replace('\'', "''"))),
        });
    }

    fn operator(&mut self, operator: &BinaryOperator) {
        let is_unequal = matches!(operator, BinaryOperator::NotEq);
        self.out.push_str(&if is_unequal { " != ".to_owned() } else { format!(" {operator} ") });
    }

    fn connective(&mut self, syntax: &ast::Expr, operator: &BinaryOperator) {
        let (mut terms, mut is_first) = (vec![syntax], true);
        self.out.push('(');
        while let Some(term) = terms.pop() {
            match without_parentheses(term) {
                ast::Expr::BinaryOp { left, op, right } if op == operator => terms.extend([&**right, left]),
                _ => {
                    if !std::mem::take(&mut is_first) {
                        self.operator(operator);
                    }
                    self.expr(term);
                }
            }
        }
        self.out.push(')');
    }

    fn chain(&mut self, mut first: &ast::Expr) {
        let mut links = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = first {
            self.out.push('(');
            links.push((op, right));
            first = left;
        }
        self.expr(first);
        for (operator, operand) in links.into_iter().rev() {
            self.operator(operator);
            self.write("{})", &[operand]);
        }
    }

    fn membership(&mut self, needle: &ast::Expr, target: &InTarget) {
        self.write("({}", &[needle]);
        match target {
            InTarget::Subquery(query) => self.subquery(" = ANY", query),
            InTarget::List(items) => self.enclosed(" IN (", &Vec::from_iter(items)),
            InTarget::Unnest(_) | InTarget::Table { .. } => {}
        }
        self.out.push(')');
    }

    fn quantified(&mut self, left: &ast::Expr, operator: &BinaryOperator, quantifier: &str, right: &ast::Expr) {
        self.write("({}", &[left]);
        self.operator(operator);
        self.out.push_str(quantifier);
        self.write(if matches!(right, ast::Expr::Subquery(_)) { "{})" } else { "({}))" }, &[right]);
    }

    fn subquery(&mut self, prefix: &str, query: &ast::Query) {
        let start = query.start().map(|start| Location::new(start.line.into(), start.column.into()));
        let text = start.and_then(|start| self.source.subquery_text(start)).unwrap_or("subquery");
        self.out.push_str(&format!("{prefix}({})", Vec::from_iter(text.split_whitespace()).join(" ")));
    }

    fn cast(&mut self, kind: &CastKind, operand: &ast::Expr, data_type: &ast::DataType) {
        let is_try = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
        self.write(if is_try { "TRY_CAST({} AS " } else { "CAST({} AS " }, &[operand]);
        if let Ok(data_type) = type_name::resolve(data_type) {
            self.out.push_str(&data_type.to_string().replace(',', ", "));
        }
        self.out.push(')');
    }

    fn case(&mut self, operand: Option<&ast::Expr>, branches: &[ast::CaseWhen], otherwise: Option<&ast::Expr>) {
        self.out.push_str("CASE ");
        for ast::CaseWhen { condition, result } in branches {
            match operand {
                Some(operand) => self.write(" WHEN (({} = {})) THEN ({})", &[operand, condition, result]),
                None => self.write(" WHEN ({}) THEN ({})", &[condition, result]),
            }
        }
        match otherwise {
            Some(otherwise) => self.write(" ELSE {} END", &[otherwise]),
            None => self.out.push_str(" ELSE NULL END"),
        }
    }

    fn interval(&mut self, interval: &ast::Interval) {
        let template = match interval.leading_field.as_ref().and_then(|unit| interval_function(unit).ok()) {
            Some(function) if takes_fraction(function) => format!("{function}(CAST({{}} AS DOUBLE))"),
            Some(function) => format!("{function}(CAST(trunc(CAST({{}} AS DOUBLE)) AS INTEGER))"),
            None => "CAST({} AS INTERVAL)".to_owned(),
        };
        self.write(&template, &[&interval.value]);
    }

    fn call(&mut self, function: &str, leading: Option<&ast::Value>, arguments: &[&ast::Expr]) {
        self.out.push_str(&quoted_if_needed(function));
        self.out.push('(');
        if let Some(value) = leading {
            self.value(value);
            self.out.push_str(", ");
        }
        self.enclosed("", arguments);
    }

    fn named_call(&mut self, function: &str, arguments: &[WrittenArgument]) {
        self.out.push_str(&format!("{}(", quoted_if_needed(function)));
        for (index, (name, value)) in arguments.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.out.extend(name.map(|name| format!("{} := ", quoted_if_needed(&name.value))));
            self.expr(value);
        }
        self.out.push(')');
    }

    fn access(&mut self, step: &AccessExpr) {
        match step {
            AccessExpr::Dot(name) => self.write(".{}", &[name]),
            AccessExpr::Subscript(Subscript::Index { index }) => self.write("[{}]", &[index]),
            AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                for (mark, bound) in
                    [("[", lower_bound), (":", upper_bound), (if stride.is_some() { ":" } else { "" }, stride)]
                {
                    self.out.push_str(mark);
                    bound.iter().for_each(|bound| self.expr(bound));
                }
                self.out.push(']');
            }
        }
    }

    fn keyword_call(&mut self, syntax: &ast::Expr) {
        if let Ok(Some(call)) = keyword_call(syntax) {
            self.negated(call.negated, &|speller| speller.call(call.function, call.leading.as_ref(), &call.arguments));
        }
    }

    fn function(&mut self, function: &ast::Function) {
        let Ok(call) = WrittenCall::new(function) else {
            // Only a macro has a schema or named arguments.
            if let (Ok((schema, name)), ast::FunctionArguments::List(list)) =
                (super::names::parts(&function.name), &function.args)
            {
                self.out.extend(schema.map(|schema| quoted_if_needed(schema) + "."));
                self.named_call(&name.value, &super::nested::named_arguments(&list.args).unwrap_or_default());
            }
            return;
        };
        let WrittenCall { name, arguments, distinct, filter, order, ignores_nulls, over, within_group: _ } = call;
        match name.as_str() {
            _ if matches!(function.args, ast::FunctionArguments::None) => self.out.push_str(&name),
            _ if distinct => self.enclosed(&format!("{name}(DISTINCT "), &arguments),
            "count" if arguments.is_empty() && over.is_none() => self.out.push_str("count_star()"),
            "coalesce" | "ifnull" => self.enclosed("COALESCE(", &arguments),
            _ => self.call(&name, None, &arguments),
        }
        if self.out.ends_with(')') {
            self.out.pop();
            self.order(" ORDER BY ", order);
            self.out.push_str(if ignores_nulls == Some(true) { " IGNORE NULLS)" } else { ")" });
        }
        if let Some(filter) = filter {
            self.write(" FILTER (WHERE {})", &[filter]);
        }
        if let Some(Ok(window)) = over.map(|over| Definition::new(over, self.windows)) {
            self.window(window);
        }
    }

    fn order(&mut self, opening: &str, keys: &[ast::OrderByExpr]) {
        for (index, key) in keys.iter().enumerate() {
            self.out.push_str(if index == 0 { opening } else { ", " });
            self.expr(&key.expr);
            self.out.push_str(match key.options.sort {
                Some(ast::OrderBySort::Asc) => " ASC",
                Some(ast::OrderBySort::Desc) => " DESC",
                _ => "",
            });
            self.out.push_str(
                key.options.nulls_first.map_or("", |first| if first { " NULLS FIRST" } else { " NULLS LAST" }),
            );
        }
    }

    fn window(&mut self, Definition { partition, order, frame, exclude }: Definition) {
        use ast::WindowFrameBound::*;
        self.out.push_str(" OVER (");
        for (index, key) in partition.iter().enumerate() {
            self.write(if index == 0 { "PARTITION BY {}" } else { ", {}" }, &[key]);
        }
        self.order(if partition.is_empty() { "ORDER BY " } else { " ORDER BY " }, order);
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) = frame {
            let space = if self.out.ends_with('(') { "" } else { " " };
            let ends = [
                (format!("{space}{units} BETWEEN "), start_bound),
                (" AND ".into(), end_bound.as_ref().unwrap_or(&CurrentRow)),
            ];
            for (opening, bound) in ends {
                self.out.push_str(&opening);
                match bound {
                    CurrentRow => self.out.push_str("CURRENT ROW"),
                    Preceding(None) => self.out.push_str("UNBOUNDED PRECEDING"),
                    Following(None) => self.out.push_str("UNBOUNDED FOLLOWING"),
                    Preceding(Some(offset)) => self.write("{} PRECEDING", &[offset]),
                    Following(Some(offset)) => self.write("{} FOLLOWING", &[offset]),
                }
            }
        }
        self.out.push_str(&if exclude.is_empty() { ")".into() } else { format!(" {exclude})") });
    }
}
