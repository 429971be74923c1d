//! Calls of scalar functions, and of the few forms that only look like one.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{Comparison, Expr, Operator};
use basalt_compute::scalar::{self, Argument};
use basalt_compute::window::WindowFunction;
use basalt_types::{Error, Result, bail, error};
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::aggregate_call::find_aggregate;
use super::scope::unqualified;
use super::typing::{argument, flexible_argument, literal, null, type_list};
use super::{Binder, counted, refuse};
use crate::parse::unsupported;

/// These leave some arguments unevaluated, or are known at binding, so they are no functions. Each has a number of
/// arguments, or takes any.
const SPECIAL_FORMS: &[(&str, Option<usize>)] = &[
    ("coalesce", None),
    ("ifnull", Some(2)),
    ("nullif", Some(2)),
    ("if", Some(3)),
    ("iif", Some(3)),
    ("typeof", Some(1)),
    ("current_schema", Some(0)),
    ("current_database", Some(0)),
];

/// A call with only the clauses that Basalt has.
pub struct WrittenCall<'a> {
    /// In lower case.
    pub name: String,
    /// None for `count(*)`.
    pub arguments: Vec<&'a ast::Expr>,
    pub distinct: bool,
    pub filter: Option<&'a ast::Expr>,
    /// Among the arguments, or after them.
    pub order: &'a [ast::OrderByExpr],
    pub within_group: bool,
    /// IGNORE NULLS or RESPECT NULLS.
    pub ignores_nulls: Option<bool>,
    pub over: Option<&'a ast::WindowType>,
}

impl<'a> WrittenCall<'a> {
    pub fn new(function: &'a ast::Function) -> Result<Self> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let name = unqualified(name)?.value.to_lowercase();
        refuse(&[
            (*uses_odbc_syntax, "{fn …}"),
            (!matches!(parameters, FunctionArguments::None), "A second list of arguments"),
        ])?;
        let (mut order, mut nulls) = (&within_group[..], null_treatment.as_ref());
        let (arguments, distinct) = match args {
            FunctionArguments::None => (Vec::new(), false),
            FunctionArguments::Subquery(_) => return Err(unsupported(&format!("{name}(SELECT …)"))),
            FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }) => {
                for clause in clauses {
                    match clause {
                        FunctionArgumentClause::OrderBy(keys) if order.is_empty() => order = keys,
                        FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(treatment),
                        _ => return Err(unsupported("This clause after a call's arguments")),
                    }
                }
                let distinct = matches!(duplicate_treatment, Some(DuplicateTreatment::Distinct));
                match args[..] {
                    [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" && !distinct => {
                        (Vec::new(), false)
                    }
                    _ => (plain_arguments(args)?, distinct),
                }
            }
        };
        let (within_group, ignores_nulls) =
            (!within_group.is_empty(), nulls.map(|nulls| *nulls == ast::NullTreatment::IgnoreNulls));
        let (filter, over) = (filter.as_deref(), over.as_ref());
        Ok(Self { name, arguments, distinct, filter, order, within_group, ignores_nulls, over })
    }
}

pub fn plain_arguments(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let plain = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(_) => Err(unsupported("Outside count(*), * as an argument")),
        FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => Err(unsupported("A named argument")),
    });
    plain.collect()
}

pub fn no_signature(name: &str, arguments: &[Expr]) -> Error {
    match arguments {
        _ if name.starts_with(char::is_alphabetic) => {
            error!(TypeMismatch, "The function {name} does not take ({})", type_list(arguments))
        }
        [left, right] => {
            error!(TypeMismatch, "There is no operator {} {name} {}. Add a cast", left.data_type, right.data_type)
        }
        _ => error!(TypeMismatch, "There is no operator {name} {}. Add a cast", type_list(arguments)),
    }
}

pub fn no_signature_of(name: &str, arguments: &[Expr], usage: &str) -> Error {
    let mut error = no_signature(name, arguments);
    if name.starts_with(char::is_alphabetic) {
        error.message = format!("{}. It is called as {usage}", error.message);
    }
    error
}

pub fn unknown_function(name: &str) -> Error {
    let aggregates = AggregateFunction::names().chain(WindowFunction::names());
    let known = scalar::names()
        .chain(super::nested::form_names())
        .chain(aggregates)
        .chain(SPECIAL_FORMS.iter().map(|(name, _)| *name));
    error!(UnknownFunction, "The function {name} does not exist").suggest(name, Vec::from_iter(known))
}

impl<'a> Binder<'a> {
    pub(super) fn function(&mut self, function: &'a ast::Function) -> Result<Expr> {
        if let Some(stored) = self.find_macro(&function.name)? {
            return self.value_macro(stored, function);
        }
        if let Some(expr) = self.nested_form(function)? {
            return Ok(expr);
        }
        let call = WrittenCall::new(function)?;
        let name = call.name.as_str();
        // In MySQL's upsert, this is a value of the row that could not be inserted.
        if let ("values", [ast::Expr::Identifier(column)]) = (name, &call.arguments[..]) {
            return self.column(Some(&ast::Ident::new(super::conflict::EXCLUDED)), column);
        }
        if name == "columns" {
            return self.current_of_columns(&call);
        }
        if call.over.is_some() || find_aggregate(name).is_some() {
            return self.call_on_rows(&call);
        }
        if WindowFunction::find(name).is_some() {
            bail!(InvalidQuery, "{name} is a window function. Add OVER (ORDER BY …)");
        }
        let is_grouping = matches!(name, "grouping" | "grouping_id");
        let special = SPECIAL_FORMS.iter().find(|(special, _)| *special == name);
        if special.is_none() && !is_grouping && scalar::find(name).is_none() {
            if super::list_aggregate::aggregates_list(name) {
                return self.list_aggregate(&call);
            }
            return Err(unknown_function(name));
        }
        if call.distinct || call.filter.is_some() {
            bail!(InvalidQuery, "DISTINCT and FILTER are for aggregates, and {name} is not one");
        }
        if !call.order.is_empty() || call.ignores_nulls.is_some() {
            bail!(InvalidQuery, "ORDER BY and IGNORE NULLS do not apply to {name}");
        }
        if is_grouping {
            return self.grouping(&call);
        }
        // MySQL writes the unit as a keyword.
        if let ("timestampdiff", [ast::Expr::Identifier(unit), times @ ..]) = (name, &call.arguments[..]) {
            let arguments = [vec![literal(unit.value.as_str().into())], self.exprs(times)?].concat();
            return self.call(name, arguments);
        }
        match special {
            Some((_, count)) => self.special_form(&call, *count),
            None => self.exprs(&call.arguments).and_then(|arguments| self.call(name, arguments)),
        }
    }

    pub(super) fn call(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let function = scalar::find(name).ok_or_else(|| unknown_function(name))?;
        let has_list = arguments.iter().any(|argument| argument.data_type.item().is_some());
        let function = if has_list { scalar::for_lists(function) } else { function };
        let resolve = |view: fn(&Expr) -> Argument| (function.resolve)(&Vec::from_iter(arguments.iter().map(view)));
        let Some(signature) = resolve(argument).or_else(|| resolve(flexible_argument)) else {
            if function.name == "grok" {
                scalar::check_grok_arguments(&Vec::from_iter(arguments.iter().map(argument)))?;
            }
            return Err(no_signature_of(name, &arguments, function.usage));
        };
        Ok(Expr::new(Operator::Call(function), self.cast_each(arguments, &signature.arguments)?, signature.result))
    }

    fn special_form(&mut self, call: &WrittenCall<'a>, count: Option<usize>) -> Result<Expr> {
        let (name, given) = (call.name.as_str(), call.arguments.len());
        if given != count.unwrap_or(given.max(1)) {
            let expected = count.map_or("at least 1 argument".to_owned(), |count| counted(count, "argument"));
            bail!(TypeMismatch, "The function {name} takes {expected}, not {given}");
        }
        let was_in_branch = std::mem::replace(&mut self.in_branch, true);
        let mut arguments = self.exprs(&call.arguments)?;
        let result = match name {
            "typeof" => Ok(literal(arguments[0].data_type.to_string().into())),
            "current_schema" => Ok(literal(self.settings.schema.as_str().into())),
            "current_database" => Ok(literal(super::names::DATABASE.into())),
            "nullif" => self.null_if(arguments.remove(0), arguments),
            "if" | "iif" => self.choose(arguments),
            _ => self.coalesce(arguments),
        };
        self.in_branch = was_in_branch;
        result
    }

    fn null_if(&mut self, value: Expr, other: Vec<Expr>) -> Result<Expr> {
        let value = self.repeatable(value)?;
        let is_equal = self.compare_with_copy(std::slice::from_ref(&value), Comparison::Equal, other)?;
        self.choose(vec![is_equal, null(&value.data_type), value])
    }
}
