//! Statements other than queries: CREATE, DROP and SET.

use basalt_storage::{ColumnDefinition, fold_name};
use basalt_types::{DataType, Field, Result, Value, bail, error};
use sqlparser::ast::{self, ColumnOption, Ident, ObjectName};

use super::location::Locate;
use super::query::column_exprs;
use super::scope::{distinct_names, rename, unqualified};
use super::typing::{cast_now, literal};
use super::{Action, Binder, IfExists, ObjectKind, Query, Relation, Settings, type_name};
use crate::parse::{Create, Statement, unsupported};

const SETTINGS: [&str; 1] = ["integer_division"];

fn column_definition(ast::ColumnDef { name, data_type, options }: &ast::ColumnDef) -> Result<ColumnDefinition> {
    let mut column = ColumnDefinition::new(&name.value, type_name::resolve(data_type)?);
    for ast::ColumnOptionDef { name: _, option } in options {
        let missing = match option {
            ColumnOption::Null | ColumnOption::NotNull => {
                column.nullable = matches!(option, ColumnOption::Null);
                continue;
            }
            ColumnOption::Default(ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Null, .. })) => continue,
            ColumnOption::Default(_) => "DEFAULT",
            ColumnOption::PrimaryKey(_) => "PRIMARY KEY",
            ColumnOption::Unique(_) => "UNIQUE",
            ColumnOption::ForeignKey(_) => "REFERENCES",
            ColumnOption::Check(_) => "CHECK",
            ColumnOption::Collation(_) => "COLLATE",
            ColumnOption::CharacterSet(_) => "CHARACTER SET",
            ColumnOption::Comment(_) => "COMMENT",
            ColumnOption::Generated { .. } | ColumnOption::Identity(_) => "A generated column",
            _ => "This column option",
        };
        return Err(unsupported(missing)).at(name);
    }
    Ok(column)
}

fn values_of(names: &[Ident]) -> Vec<String> {
    names.iter().map(|name| name.value.clone()).collect()
}

impl<'a> Binder<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement) -> Result<Action> {
        let relation = match statement {
            Statement::Query(query) => self.query(query)?,
            Statement::ShowTables => self.show_tables()?,
            Statement::DescribeTable(name) => self.describe_table(name).at(name)?,
            Statement::DescribeQuery(query) => self.describe_query(query)?,
            Statement::Explain { analyze, query } => {
                let relation = self.query(query)?;
                return Ok(Action::Explain { analyze: *analyze, query: self.finish(relation) });
            }
            Statement::Insert(query) => return self.insert(query),
            Statement::CreateTable { create, columns } => return self.create_table(create, columns),
            Statement::CreateTableAs { create, column_names, query } => {
                return self.create_table_as(create, column_names, query);
            }
            Statement::CreateView { create, column_names, query, sql } => {
                return self.create_view(create, column_names, query, sql);
            }
            Statement::Drop { kind, names, if_exists } => return self.drop(*kind, names, *if_exists),
            Statement::Set { name, value } => return self.set(name, value.as_deref()),
        };
        Ok(Action::Query(self.finish(relation)))
    }

    pub(super) fn finish(&mut self, Relation { plan, names }: Relation) -> Query {
        let typed = names.into_iter().zip(plan.columns());
        let fields = typed.map(|(name, column)| Field { name, data_type: column.data_type }).collect();
        Query { plan, fields, ids: std::mem::take(&mut self.progress.ids) }
    }

    /// Reports a name that is taken while its position is known.
    fn new_name(&self, Create { name, if_exists }: &Create) -> Result<String> {
        let value = unqualified(name)?.value.clone();
        if value.is_empty() {
            return Err(error!(Syntax, "Syntax error: a name cannot be empty")).at(name);
        }
        if *if_exists == IfExists::Fail && self.catalog.contains(&value) {
            let kind = if self.catalog.view(&value).is_some() { "view" } else { "table" };
            let error =
                error!(AlreadyExists, "A {kind} named \"{value}\" already exists. Use OR REPLACE, or another name");
            return Err(error).at(name);
        }
        Ok(value)
    }

    fn create_table(&self, create: &Create, columns: &[ast::ColumnDef]) -> Result<Action> {
        let columns = columns.iter().map(column_definition).collect::<Result<_>>()?;
        Ok(Action::CreateTable { name: self.new_name(create)?, columns, if_exists: create.if_exists, query: None })
    }

    fn create_table_as(&mut self, create: &Create, column_names: &[Ident], query: &'a ast::Query) -> Result<Action> {
        let name = self.new_name(create)?;
        let Relation { plan, mut names } = self.query(query)?;
        rename(&mut names, values_of(column_names).iter(), &name).at(&create.name)?;
        let (names, exprs) = (distinct_names(names), column_exprs(&plan));
        // A column that has only NULLs still needs a type that later rows can have.
        let storable =
            |data_type: &DataType| if *data_type == DataType::Null { DataType::Integer } else { data_type.clone() };
        let types: Vec<_> = exprs.iter().map(|expr| storable(&expr.data_type)).collect();
        let plan = self.project(plan, self.cast_each(exprs, &types)?, &names)?;
        let columns = names.iter().zip(types).map(|(name, data_type)| ColumnDefinition::new(name, data_type)).collect();
        let query = Some(self.finish(Relation { plan, names }));
        Ok(Action::CreateTable { name, columns, if_exists: create.if_exists, query })
    }

    fn create_view(
        &mut self,
        create: &Create,
        column_names: &[Ident],
        query: &'a ast::Query,
        sql: &str,
    ) -> Result<Action> {
        let (name, column_names) = (self.new_name(create)?, values_of(column_names));
        if self.source.parameter_count() > 0 {
            bail!(InvalidQuery, "A view cannot have parameters");
        }
        if create.if_exists == IfExists::Replace {
            self.progress.open_views.push(fold_name(&name));
        }
        rename(&mut self.query(query)?.names, column_names.iter(), &name).at(&create.name)?;
        Ok(Action::CreateView { name, sql: sql.to_owned(), column_names, if_exists: create.if_exists })
    }

    /// Tries the statement on a copy of the catalog, so that an error has the position of its name.
    fn drop(&self, kind: ObjectKind, written: &[ObjectName], if_exists: bool) -> Result<Action> {
        let mut catalog = self.catalog.clone();
        let mut names = Vec::new();
        for written in written {
            let name = &unqualified(written)?.value;
            match kind {
                _ if if_exists && !catalog.contains(name) => {}
                ObjectKind::Table => catalog.drop_table(name).at(written)?,
                ObjectKind::View => catalog.drop_view(name).at(written)?,
            }
            names.push(name.clone());
        }
        Ok(Action::Drop { kind, names, if_exists })
    }

    fn set(&mut self, name: &Ident, value: Option<&'a ast::Expr>) -> Result<Action> {
        if !SETTINGS.contains(&fold_name(&name.value).as_str()) {
            let error = error!(InvalidArgument, "There is no setting \"{}\"", name.value);
            return Err(error.suggest(&name.value, SETTINGS)).at(name);
        }
        let Some(syntax) = value else { return Ok(Action::Set(Settings::default())) };
        let value = match syntax {
            ast::Expr::Identifier(word) => literal(word.value.as_str().into()),
            _ => self.constant(syntax, "SET")?,
        };
        match cast_now(value, &DataType::Boolean).ok().as_ref().and_then(|value| value.as_literal()) {
            Some(&Value::Boolean(integer_division)) => Ok(Action::Set(Settings { integer_division })),
            _ => Err(error!(InvalidArgument, "{} must be set to true or false", name.value)).at(syntax),
        }
    }
}
