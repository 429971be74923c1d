//! Making structs, and reaching into lists, structs and JSON with dots and brackets.

use basalt_compute::coercion::find_field;
use basalt_compute::expr::{Expr, Operator};
use basalt_compute::scalar::{STRUCT_EXTRACT, STRUCT_PACK};
use basalt_types::{DataType, Field, Result, Value, bail, error};
use sqlparser::ast::{self, AccessExpr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Subscript};

use super::location::Locate;
use super::scope::Name;
use super::typing::literal;
use super::{Binder, counted};
use crate::parse::{FILTERS, TRANSFORMS, unsupported};

/// These take names or lambda functions, or give rows, so the binder knows them and the registry does not.
const FORMS: [&str; 6] = ["struct_pack", "struct_insert", "struct_extract", "row", "unnest", "generate_subscripts"];

pub fn form_names() -> impl Iterator<Item = &'static str> {
    FORMS.into_iter().chain(TRANSFORMS).chain(FILTERS)
}

/// An argument, and its name if it is written as `name := value`.
pub type WrittenArgument<'a> = (Option<&'a Ident>, &'a ast::Expr);

/// The name and arguments of a call of one of these forms. `None` for any other call.
pub fn written_form(function: &ast::Function) -> Result<Option<(&'static str, Vec<WrittenArgument<'_>>)>> {
    let written = function.name.0.last().and_then(|part| part.as_ident());
    let Some(name) = form_names().find(|name| written.is_some_and(|written| written.value.eq_ignore_ascii_case(name)))
    else {
        return Ok(None);
    };
    super::scope::unqualified(&function.name)?;
    match function {
        ast::Function {
            name: _,
            uses_odbc_syntax: false,
            parameters: FunctionArguments::None,
            args: FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment: None, args, clauses }),
            within_group,
            filter: None,
            null_treatment: None,
            over: None,
        } if clauses.is_empty() && within_group.is_empty() => Ok(Some((name, named_arguments(args)?))),
        _ => bail!(InvalidQuery, "{name} takes only a list of arguments, with no DISTINCT, ORDER BY, FILTER or OVER"),
    }
}

pub fn named_arguments(arguments: &[FunctionArg]) -> Result<Vec<WrittenArgument<'_>>> {
    let named = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok((None, value)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => Ok((Some(name), value)),
        _ => Err(unsupported("Outside count(*), * as an argument")),
    });
    named.collect()
}

/// Refuses a struct type without fields, or with two of one name.
pub fn struct_type(fields: Vec<Field>) -> Result<DataType> {
    let data_type = DataType::Struct(fields.into());
    data_type.check_limits()?;
    let fields = data_type.fields();
    for (position, Field { name, .. }) in fields.iter().enumerate() {
        if name.is_empty() != fields[0].name.is_empty() {
            bail!(InvalidQuery, "Either all fields of a struct have names, or none");
        }
        if !name.is_empty() && find_field(&fields[..position], name).is_some() {
            bail!(InvalidQuery, "The struct has two fields named \"{name}\"");
        }
    }
    Ok(data_type)
}

pub fn pack(fields: Vec<(String, Expr)>) -> Result<Expr> {
    let (fields, values) =
        fields.into_iter().map(|(name, value)| (Field { name, data_type: value.data_type.clone() }, value)).unzip();
    Ok(Expr::new(Operator::Call(&STRUCT_PACK), values, struct_type(fields)?))
}

/// A struct without names.
pub fn row(values: Vec<Expr>) -> Result<Expr> {
    pack(values.into_iter().map(|value| (String::new(), value)).collect())
}

fn field_at(record: Expr, position: usize) -> Expr {
    let data_type = record.data_type.fields()[position].data_type.clone();
    let position = Expr::literal(Value::Integer(position as i128 + 1), DataType::BigInt);
    Expr::new(Operator::Call(&STRUCT_EXTRACT), vec![record, position], data_type)
}

/// The field that a constant names or numbers.
fn field(record: Expr, key: &Expr) -> Result<Expr> {
    let (fields, data_type) = (record.data_type.fields(), &record.data_type);
    let position = match key.as_literal() {
        _ if *data_type == DataType::Null => return Ok(record),
        _ if fields.is_empty() => bail!(TypeMismatch, "{data_type} has no fields: only a STRUCT or JSON has"),
        Some(Value::Text(name)) => find_field(fields, name).ok_or_else(|| {
            error!(UnknownColumn, "{data_type} has no field \"{name}\"")
                .suggest(name, fields.iter().map(|field| field.name.as_str()))
        })?,
        Some(&Value::Integer(number)) if (1..=fields.len() as i128).contains(&number) => number as usize - 1,
        _ => bail!(InvalidQuery, "A field is chosen by a name in quotes, or by a number from 1 to {}", fields.len()),
    };
    Ok(field_at(record, position))
}

impl<'a> Binder<'a> {
    /// `None` for a call of any other function.
    pub(super) fn nested_form(&mut self, function: &'a ast::Function) -> Result<Option<Expr>> {
        let Some((name, arguments)) = written_form(function)? else { return Ok(None) };
        let bound = match (name, &arguments[..]) {
            ("struct_pack", fields) => self.named_fields(fields).and_then(pack),
            ("struct_insert", [(None, record), added @ ..]) => {
                let record = self.expr(record)?;
                if record.data_type.fields().is_empty() {
                    bail!(TypeMismatch, "struct_insert adds fields to a STRUCT, not to {}", record.data_type);
                }
                pack([self.fields_of(record)?, self.named_fields(added)?].concat())
            }
            ("struct_extract", [(None, record), (None, key)]) => field(self.expr(record)?, &self.expr(key)?),
            ("row", values) if values.iter().all(|(name, _)| name.is_none()) => {
                self.exprs(&Vec::from_iter(values.iter().map(|(_, value)| *value))).and_then(row)
            }
            ("unnest", _) => self.unnest_value(&arguments),
            ("generate_subscripts", [(None, list), (None, dimension)]) => self.subscripts(list, dimension),
            (_, [(None, list), (None, ast::Expr::Lambda(lambda))]) if !FORMS.contains(&name) => {
                self.with_lambda(list, lambda, FILTERS.contains(&name))
            }
            _ if FORMS.contains(&name) => {
                bail!(TypeMismatch, "The function {name} does not take these {}", counted(arguments.len(), "argument"))
            }
            _ => bail!(TypeMismatch, "The function {name} is called as {name}(list, lambda x: …)"),
        };
        bound.map(Some)
    }

    /// A column gives its field its own name.
    pub(super) fn named_fields(&mut self, written: &[WrittenArgument<'a>]) -> Result<Vec<(String, Expr)>> {
        let field = |&(name, value): &WrittenArgument<'a>| {
            let name = match (name, value) {
                (Some(name), _) | (_, ast::Expr::Identifier(name)) => name,
                (_, ast::Expr::CompoundIdentifier(parts)) => &parts[parts.len() - 1],
                _ => return Err(error!(InvalidQuery, "This field needs a name, as in: total := a + b")).at(value),
            };
            Ok((name.value.clone(), self.expr(value)?))
        };
        written.iter().map(field).collect()
    }

    /// Each field of a struct. Those without a name are numbered.
    pub(super) fn fields_of(&mut self, record: Expr) -> Result<Vec<(String, Expr)>> {
        let record = self.repeatable(record)?;
        let field = |(position, Field { name, .. }): (usize, &Field)| {
            let name = if name.is_empty() { format!("element{}", position + 1) } else { name.clone() };
            Ok((name, field_at(self.copy(&record)?, position)))
        };
        record.data_type.fields().iter().enumerate().map(field).collect()
    }

    /// The type of the column or alias with this name, if there is one.
    pub(super) fn column_type(&self, table: Option<&Ident>, column: &Ident) -> Option<&DataType> {
        let (table, name) = (table.map(|table| Name::new(&table.value)), Name::new(&column.value));
        let argument = self.arguments.get(&name.key).filter(|_| table.is_none()).map(|argument| &argument.expr);
        argument
            .or_else(|| self.frames.iter().rev().find_map(|frame| frame.find(table.as_ref(), &name).ok()?))
            .map(|expr| &expr.data_type)
    }

    /// A column, or else the whole row of the table with this name.
    pub(super) fn column_or_row(&mut self, name: &Ident) -> Result<Expr> {
        let failure = match self.column(None, name) {
            Err(failure) if failure.code == basalt_types::ErrorCode::UnknownColumn => failure,
            found => return found,
        };
        let table = Name::new(&name.value);
        let Some(level) = self.frames.iter().rposition(|frame| frame.scope.star(Some(&table)).next().is_some()) else {
            let counts_rows = table.key == "count" && name.quote_style.is_none();
            return if counts_rows { self.bare_count(failure) } else { Err(failure) };
        };
        let columns = self.frames[level].scope.star(Some(&table));
        let whole = pack(columns.map(|column| (column.name.text.clone(), column.expr.clone())).collect())?;
        self.grow(whole.arguments.len())?;
        self.note_read(level, &whole, super::location::Located::start(name));
        Ok(whole)
    }

    /// `schema.table.column.field…`. The longest start that names a column is taken for one.
    pub(super) fn dotted_name(&mut self, names: &[&Ident]) -> Result<Expr> {
        let has_fields = |data_type: &DataType| matches!(data_type, DataType::Struct(_) | DataType::Json);
        let (table, column, fields) = match names {
            [schema, table, column, fields @ ..]
                if self.catalog.has_schema(&schema.value) && self.column_type(Some(table), column).is_some() =>
            {
                (Some(*table), column, fields)
            }
            [table, column, fields @ ..] if self.column_type(Some(table), column).is_some() => {
                (Some(*table), column, fields)
            }
            [column, fields @ ..] if fields.is_empty() || self.column_type(None, column).is_some_and(has_fields) => {
                (None, column, fields)
            }
            [table, column] => (Some(*table), column, &[][..]),
            [schema, table, column] => self.catalog.schema(&schema.value).map(|_| (Some(*table), column, &[][..]))?,
            _ => return Err(unsupported("A name with more than three parts")),
        };
        self.check_depth(fields.len())?;
        let column = self.column(table, column)?;
        fields.iter().try_fold(column, |record, name| self.member(record, name).at(*name))
    }

    fn member(&self, record: Expr, name: &Ident) -> Result<Expr> {
        if record.data_type != DataType::Json {
            return field(record, &literal(name.value.as_str().into()));
        }
        let mut path = b"$.".to_vec();
        basalt_compute::json::write_string(&mut path, name.value.as_bytes());
        self.call("json_extract", vec![record, literal(String::from_utf8_lossy(&path).as_ref().into())])
    }

    pub(super) fn access(&mut self, root: &'a ast::Expr, chain: &'a [AccessExpr]) -> Result<Expr> {
        let name_of = |step: &'a AccessExpr| {
            if let AccessExpr::Dot(ast::Expr::Identifier(name)) = step { Some(name) } else { None }
        };
        self.descend(chain.len())?;
        let (mut value, rest) = match root {
            ast::Expr::Identifier(first) => {
                let names = Vec::from_iter([first].into_iter().chain(chain.iter().map_while(name_of)));
                (self.dotted_name(&names)?, &chain[names.len() - 1..])
            }
            _ => (self.expr(root)?, chain),
        };
        for step in rest {
            value = match (step, name_of(step)) {
                (_, Some(name)) => self.member(value, name).at(name)?,
                (AccessExpr::Subscript(subscript), _) => self.subscript(value, subscript)?,
                (AccessExpr::Dot(other), _) => return Err(unsupported("A call or number after a dot")).at(other),
            };
        }
        self.ascend(chain.len());
        Ok(value)
    }

    fn subscript(&mut self, value: Expr, subscript: &'a Subscript) -> Result<Expr> {
        match subscript {
            Subscript::Index { index: written } => {
                let index = self.expr(written)?;
                match value.data_type {
                    DataType::Struct(_) => field(value, &index).at(written),
                    DataType::Json => self.call("json_extract", vec![value, index]),
                    _ => self.call("list_extract", vec![value, index]),
                }
            }
            Subscript::Slice { lower_bound, upper_bound, stride } => {
                let step = stride.as_ref().map(|stride| self.expr(stride)).transpose()?;
                let is_backwards = matches!(step.as_ref().and_then(Expr::as_literal), Some(Value::Integer(..0)));
                let mut arguments = vec![value];
                for (bound, is_start) in [(lower_bound, !is_backwards), (upper_bound, is_backwards)] {
                    let end = literal(if is_start { 1 } else { -1 }.into());
                    arguments.push(bound.as_ref().map_or(Ok(end), |bound| self.expr(bound))?);
                }
                arguments.extend(step);
                self.call("list_slice", arguments)
            }
        }
    }
}
