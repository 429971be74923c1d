//! SQL macros. A call binds its arguments, and then the macro's body in its own place, so that an aggregate or a window
//! function in the body belongs to the calling query.

use std::mem::take;

use basalt_compute::expr::Expr;
use basalt_storage::{Catalog, Macro, fold_name, is_temporary};
use basalt_types::{Arrange, DataType, ErrorCode, Result, bail, error};
use sqlparser::ast::{self, FunctionArg, FunctionArguments, Ident, ObjectName};

use super::frame::{Clause, Read};
use super::location::Locate;
use super::nested::named_arguments;
use super::query::LEVELS_PER_QUERY;
use super::scope::{Name, Scope};
use super::typing::{cast_now, null};
use super::{Action, Binder, IfExists, Relation, counted, refuse, type_name};
use crate::parse::{Create, MacroBody, MacroDefinition, ParsedStatement, Statement, parse};

/// The value of a macro's parameter.
pub struct Argument {
    pub expr: Expr,
    /// The uses of columns that each use of the parameter stands for.
    reads: Vec<Read>,
}

/// The arguments of a call, each with the name of its parameter if that is given.
type Given<'w> = Vec<(Option<&'w Ident>, Argument)>;

pub fn parse_macro(stored: &Macro) -> Result<ParsedStatement> {
    parse(&stored.sql)?.pop().ok_or_else(|| error!(Internal, "The text of a macro is empty"))
}

pub fn definition_of(parsed: &ParsedStatement) -> Result<&MacroDefinition> {
    let Statement::CreateMacro(_, definition) = parsed.statement() else { bail!(Internal, "This text is no macro") };
    Ok(definition)
}

/// The argument for each parameter that has one.
fn match_up(name: &str, definition: &MacroDefinition, given: Given) -> Result<Vec<Option<Argument>>> {
    let (parameters, count) = (&definition.parameters, given.len());
    let mut arguments = Vec::from_iter(parameters.iter().map(|_| None));
    let mut has_named = false;
    for (index, (written, argument)) in given.into_iter().enumerate() {
        has_named |= written.is_some();
        let index = match written {
            Some(Ident { value, .. }) => {
                let names = || parameters.iter().map(|parameter| parameter.name.value.as_str());
                let unknown =
                    || error!(TypeMismatch, "The macro {name} has no parameter \"{value}\"").suggest(value, names());
                names().position(|known| fold_name(known) == fold_name(value)).ok_or_else(unknown)?
            }
            None if has_named => bail!(Syntax, "Syntax error: arguments without a name come before those with one"),
            None if index < parameters.len() => index,
            None => {
                bail!(TypeMismatch, "The macro {name} takes {}, not {count}", counted(parameters.len(), "argument"))
            }
        };
        if arguments[index].replace(argument).is_some() {
            bail!(TypeMismatch, "The macro {name} is given \"{}\" twice", parameters[index].name.value);
        }
    }
    match parameters.iter().zip(&arguments).find(|(parameter, given)| given.is_none() && parameter.default.is_none()) {
        Some((missing, _)) => bail!(TypeMismatch, "The macro {name} needs a value for \"{}\"", missing.name.value),
        None => Ok(arguments),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn create_macro(&mut self, create: &Create, definition: &'a MacroDefinition) -> Result<Action> {
        let name = self.created_name(create)?;
        match create.if_exists {
            _ if self.source.parameter_count() > 0 => bail!(InvalidQuery, "A macro cannot hold ? or $1"),
            IfExists::Keep if self.catalog.has_macro(&name) => return Ok(Action::Nothing),
            IfExists::Fail if self.catalog.has_macro(&name) => {
                let error =
                    error!(AlreadyExists, "A macro named \"{name}\" already exists. Use OR REPLACE, or another name");
                return Err(error).at(&create.name);
            }
            _ => {}
        }
        self.progress.open_macros.push(fold_name(&name));
        self.move_to_schema_of(&name);
        self.enter(Scope::default(), Clause::Select);
        let unknown = |_| Some(Argument { expr: null(&DataType::Null), reads: Vec::new() });
        let has_default = definition.parameters.iter().map(|parameter| parameter.default.is_some());
        self.take_arguments(definition, has_default.map(|has| (!has).then_some(()).and_then(unknown)).collect())?;
        let trial = match &definition.body {
            MacroBody::Value(syntax) => self.expr(syntax).map(drop),
            MacroBody::Table(query) => self.query(query).map(drop),
        };
        // Whether anything else is a mistake depends on the arguments' types.
        if let Err(error) = trial
            && matches!(error.code, ErrorCode::UnknownColumn | ErrorCode::UnknownFunction)
        {
            return Err(error);
        }
        let mut catalog = self.catalog.clone();
        catalog.put_macro(Macro { name, sql: self.source.text().to_owned() });
        Ok(Action::Redefine(catalog))
    }

    /// A macro hides a built-in function of its name. A definition that outlasts the connection sees no temporary one.
    pub(super) fn find_macro(&self, written: &ObjectName) -> Result<Option<&'a Macro>> {
        if self.catalog.macros().next().is_none() && self.progress.open_macros.is_empty() {
            return Ok(None);
        }
        let mut name = self.resolve_among(written, Catalog::has_macro)?;
        if self.progress.home.is_some() && is_temporary(&name) {
            if self.is_outermost {
                bail!(
                    UnknownFunction,
                    "The macro {name} ends with this connection, so a view, macro or table that stays cannot call it. Create it without TEMP"
                );
            }
            name = self.resolve_among(written, |catalog, name| !is_temporary(name) && catalog.has_macro(name))?;
        }
        if self.progress.open_macros.contains(&fold_name(&name)) {
            bail!(UnknownFunction, "The macro {name} is defined in terms of itself");
        }
        Ok(self.catalog.macro_named(&name).map(|found| &**found))
    }

    pub(super) fn value_macro(&mut self, stored: &Macro, call: &'a ast::Function) -> Result<Expr> {
        let ast::Function {
            name: _,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = call;
        let FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }) = args else {
            bail!(Syntax, "Syntax error: the macro {} takes a list of values in parentheses", stored.name);
        };
        let has_order = !clauses.is_empty() || !within_group.is_empty() || null_treatment.is_some();
        refuse(&[
            (
                duplicate_treatment.is_some() || filter.is_some() || over.is_some() || has_order,
                "After a macro, DISTINCT, ORDER BY, FILTER or OVER",
            ),
            (!matches!(parameters, FunctionArguments::None), "A second list of arguments"),
        ])?;
        let given = self.macro_arguments(args)?;
        self.expand(stored, given, &|binder, body| match body {
            MacroBody::Value(syntax) => binder.expr(syntax),
            MacroBody::Table(_) => bail!(InvalidQuery, "It gives a table, so it belongs in FROM"),
        })
    }

    pub(super) fn table_macro(&mut self, stored: &Macro, arguments: &'a [FunctionArg]) -> Result<Relation> {
        let given = self
            .within(Scope::default(), "the arguments of a table macro", |binder| binder.macro_arguments(arguments))?;
        self.expand(stored, given, &|binder, body| match body {
            MacroBody::Table(query) => binder.query(query),
            MacroBody::Value(_) => bail!(InvalidQuery, "It gives a value, so it cannot be used in FROM"),
        })
    }

    fn macro_arguments(&mut self, written: &'a [FunctionArg]) -> Result<Given<'a>> {
        let was_in_branch = std::mem::replace(&mut self.in_branch, true);
        let mut given = Vec::new();
        for (name, syntax) in named_arguments(written)? {
            let mark = self.reads.len();
            let expr = self.expr(syntax)?;
            let mut reads = self.reads.split_off(mark);
            // The result of a subquery or an aggregate is a column of the current query too.
            let level = self.frames.len() - 1;
            let results =
                Vec::from_iter(expr.columns().filter(|column| reads.iter().all(|read| read.column != *column)));
            reads.extend(results.into_iter().map(|column| Read { level, column, after_grouping: None }));
            reads.arrange_by_key(|read| (read.column, read.after_grouping.is_none()));
            reads.dedup_by_key(|read| read.column);
            given.push((name, Argument { expr, reads }));
        }
        self.in_branch = was_in_branch;
        Ok(given)
    }

    fn take_arguments(&mut self, definition: &'a MacroDefinition, given: Vec<Option<Argument>>) -> Result<()> {
        for (parameter, given) in definition.parameters.iter().zip(given) {
            let Argument { mut expr, reads } = match (given, &parameter.default) {
                (Some(argument), _) => argument,
                (None, Some(default)) => {
                    Argument { expr: self.constant(default, "a parameter's default")?, reads: Vec::new() }
                }
                (None, None) => bail!(Internal, "A parameter has no value"),
            };
            if let Some(data_type) = &parameter.data_type {
                expr = cast_now(expr, &type_name::resolve(data_type)?)?;
            }
            if self.arguments.insert(fold_name(&parameter.name.value), Argument { expr, reads }).is_some() {
                let error = error!(AlreadyExists, "The macro has two parameters named \"{}\"", parameter.name.value);
                return Err(error).at(&parameter.name);
            }
        }
        Ok(())
    }

    /// Errors are reported at the outermost call.
    fn expand<T>(
        &mut self,
        stored: &Macro,
        given: Given,
        bind: &dyn for<'b> Fn(&mut Binder<'b>, &'b MacroBody) -> Result<T>,
    ) -> Result<T> {
        self.grow(stored.sql.len())?;
        self.descend(LEVELS_PER_QUERY)?;
        let parsed = parse_macro(stored)?;
        let definition = definition_of(&parsed)?;
        let arguments = match_up(&stored.name, definition, given)?;
        let is_outermost = self.progress.open_macros.is_empty();
        self.progress.open_macros.push(fold_name(&stored.name));
        let home = self.move_to_schema_of(&stored.name);
        let mut inner = Binder::new(&parsed, self.catalog, self.settings, take(&mut self.progress));
        (inner.frames, inner.reads, inner.in_branch) = (take(&mut self.frames), take(&mut self.reads), self.in_branch);
        let bound = inner.take_arguments(definition, arguments).and_then(|()| bind(&mut inner, &definition.body));
        (self.progress, self.frames, self.reads) = (inner.progress, inner.frames, inner.reads);
        self.progress.open_macros.pop();
        self.progress.home = home;
        let bound = bound.map_err(|error| {
            error
                .without_position()
                .reword(|message| if is_outermost { format!("In macro {}: {message}", stored.name) } else { message })
        })?;
        self.ascend(LEVELS_PER_QUERY);
        Ok(bound)
    }

    /// The argument for the parameter with this name, which hides any column.
    pub(super) fn macro_argument(&mut self, name: &Name) -> Result<Option<Expr>> {
        let Some(Argument { expr, reads }) = self.arguments.get(&name.key) else { return Ok(None) };
        let is_grouped =
            |read: &Read| self.frames.get(read.level).is_some_and(|frame| !matches!(frame.clause, Clause::Plain(_)));
        let again = |read: &Read| Read { after_grouping: read.after_grouping.filter(|_| is_grouped(read)), ..*read };
        self.reads.extend(reads.iter().map(again));
        self.copy(&expr.clone()).map(Some)
    }
}
