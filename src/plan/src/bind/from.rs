//! What a FROM clause can read: tables, views, WITH queries, subqueries and `range()`.

use basalt_compute::expr::Expr;
use basalt_storage::{Table, View, fold_name, split_name};
use basalt_types::{DataType, Error, Result, bail, error};
use sqlparser::ast::{self, FunctionArg, Ident, ObjectName, TableAlias, TableFactor};

use super::file::{FILE_FUNCTIONS, names_file, table_name};
use super::location::Locate;
use super::names::parts;
use super::pivot::Pivot;
use super::query::column_exprs;
use super::remote::words;
use super::scope::{Name, Scope, ScopeColumn, Visibility, distinct_names, rename, unqualified};
use super::unpivot::Unpivot;
use super::{Binder, Relation, refuse};
use crate::logical::{Column, Node, Plan, Scan};
use crate::parse::{Statement, inspection, parse, unsupported};

const TABLE_FUNCTIONS: [&str; 3] = ["range", "generate_series", "unnest"];

/// Rows, and the names by which a query can refer to their columns.
pub struct Source {
    pub plan: Plan,
    pub scope: Scope,
}

/// The names of a table's columns under `AS t(a, b)`.
pub fn alias_columns(mut names: Vec<String>, alias: &TableAlias) -> Result<Vec<String>> {
    let TableAlias { explicit: _, name, columns, at } = alias;
    let has_types = columns.iter().any(|ast::TableAliasColumnDef { name: _, data_type }| data_type.is_some());
    refuse(&[(at.is_some(), "AT after an alias"), (has_types, "A type in an alias")]).at(name)?;
    rename(&mut names, columns.iter().map(|column| &column.name.value), &name.value).at(name)?;
    Ok(names)
}

fn scope_of(names: Vec<String>, columns: Vec<Expr>, table: &str, alias: &Option<TableAlias>) -> Result<Scope> {
    let (table, names) = match alias {
        Some(alias) => (alias.name.value.as_str(), alias_columns(names, alias)?),
        None => (table, names),
    };
    Ok(Scope::of_table(table, &distinct_names(names), columns))
}

fn source(Relation { plan, names }: Relation, table: &str, alias: &Option<TableAlias>) -> Result<Source> {
    Ok(Source { scope: scope_of(names, column_exprs(&plan), table, alias)?, plan })
}

fn unsupported_factor(factor: &TableFactor) -> Error {
    unsupported(match factor {
        TableFactor::UnpivotExpr { .. } => "UNPIVOT of an expression",
        TableFactor::JsonTable { .. } | TableFactor::OpenJsonTable { .. } => "JSON_TABLE",
        TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
        TableFactor::XmlTable { .. } => "XMLTABLE",
        _ => "This kind of table",
    })
}

impl<'a> Binder<'a> {
    pub(super) fn table_factor(&mut self, factor: &'a TableFactor) -> Result<Source> {
        match factor {
            #[rustfmt::skip]
            TableFactor::Table {
                name, alias, args, with_hints, version, with_ordinality, partitions, json_path, sample,
                index_directives, inheritance,
            } => {
                refuse(&[
                    (!with_hints.is_empty() || !index_directives.is_empty(), "A hint after a table"),
                    (version.is_some(), "A table's version"),
                    (*with_ordinality && args.is_none(), "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "A path after a table"),
                    (inheritance.is_some(), "ONLY or * with a table"),
                ])?;
                let table = match args {
                    Some(ast::TableFunctionArgs { args, settings: None }) => self.table_function(name, args, *with_ordinality, alias),
                    Some(_) => Err(unsupported("SETTINGS")),
                    None => source(self.named_relation(name)?, words(name).last().map_or("", |last| table_name(last)), alias),
                };
                self.table_sample(table?, sample)
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                self.table_function(name, args, *with_ordinality, alias)
            }
            // Any subquery may read the tables to its left, as in DuckDB.
            TableFactor::Derived { lateral: _, subquery, alias, sample } => {
                let table = source(self.query(subquery)?, "unnamed_subquery", alias)?;
                self.table_sample(table, sample)
            }
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, default_on_null, alias } => {
                let (calls, columns, values) = (aggregate_functions, value_column, value_source);
                source(
                    self.pivot(Pivot { table, calls, columns, values, group_by: default_on_null.as_ref() })?,
                    "",
                    alias,
                )
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let keeps_nulls = matches!(null_inclusion, Some(ast::NullInclusion::IncludeNulls));
                source(self.unpivot(Unpivot { table, values: value, name, columns, keeps_nulls })?, "", alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => self.nested_join(table_with_joins, alias),
            other => Err(unsupported_factor(other)),
        }
    }

    fn nested_join(&mut self, tables: &'a ast::TableWithJoins, alias: &Option<TableAlias>) -> Result<Source> {
        let Source { plan, scope } = self.joined_tables(tables)?;
        if alias.is_none() {
            return Ok(Source { plan, scope });
        }
        let (names, columns) = scope.star(None).map(|column| (column.name.text.clone(), column.expr.clone())).unzip();
        Ok(Source { plan, scope: scope_of(names, columns, "", alias)? })
    }

    pub(super) fn named_relation(&mut self, written: &ObjectName) -> Result<Relation> {
        if let Some(name) = self.remote_name(written)? {
            return self.remote_scan(name);
        }
        let (schema, last @ Ident { value: name, .. }) = parts(written)?;
        let whole =
            schema.filter(|schema| !self.catalog.has_schema(schema)).map(|stem| Ident::new(format!("{stem}.{name}")));
        if let Some(file) = whole.filter(names_file) {
            return self.named_file(&file);
        }
        match schema.map(fold_name).as_deref() {
            Some("system") => return self.system_table(name),
            Some("information_schema") => return self.information_table(name),
            Some(_) => _ = self.catalog.schema(schema.unwrap_or_default())?,
            None => {
                if let Some(relation) =
                    self.input.take().map_or_else(|| self.read_cte(name), |input| Ok(Some(input)))?
                {
                    return Ok(relation);
                }
            }
        }
        let full_name = self.resolve(written)?;
        match (self.catalog.table(&full_name), self.catalog.view(&full_name)) {
            (Some(table), _) => self.scan(table),
            (_, Some(view)) => self.view(view),
            _ if schema.is_none() && names_file(last) => self.named_file(last),
            _ => {
                let known = self.ctes.iter().map(|cte| cte.name.text.as_str()).chain(self.catalog.names());
                let name = if schema.is_some() { &full_name } else { name };
                let error = error!(UnknownTable, "Table \"{name}\" does not exist");
                match self.catalog.names().find(|other| fold_name(&split_name(other).1) == fold_name(name)) {
                    Some(other) => Err(error!(UnknownTable, "{}. Did you mean {other}?", error.message)),
                    None => Err(error.suggest(name, known)),
                }
            }
        }
    }

    /// New columns, each with its position.
    pub(super) fn source_columns(
        &mut self,
        names: &[String],
        types: impl Iterator<Item = DataType>,
    ) -> Result<Vec<(Column, usize)>> {
        let typed = names.iter().zip(types).enumerate();
        typed.map(|(position, (name, data_type))| Ok((self.new_column(name, data_type)?, position))).collect()
    }

    pub(super) fn scan(&mut self, table: &Table) -> Result<Relation> {
        if let Some(reason) = table.schema.stop_reason().filter(|_| !self.settings.read_stopped_views) {
            bail!(OutOfMemory, "{reason}");
        }
        let names: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
        let columns = self.source_columns(&names, table.columns.iter().map(|column| column.data_type.clone()))?;
        let scan = Scan { table: table.id, columns, filters: Vec::new(), join_filters: Vec::new() };
        Ok(Relation { plan: Plan::new(Node::Scan(scan), Vec::new()), names })
    }

    /// A view sees none of the names around its use. Its errors are reported at that use.
    pub(super) fn view(&mut self, view: &View) -> Result<Relation> {
        let key = fold_name(&view.name);
        if self.progress.open_views.contains(&key) {
            bail!(InvalidQuery, "View \"{}\" is defined in terms of itself", view.name);
        }
        let is_outermost = self.progress.open_views.is_empty();
        self.progress.open_views.push(key);
        let home = self.move_to_schema_of(&view.name);
        let relation = self.view_query(view).map_err(|error| {
            error
                .without_position()
                .reword(|message| if is_outermost { format!("In view \"{}\": {message}", view.name) } else { message })
        });
        self.progress.open_views.pop();
        self.progress.home = home;
        relation
    }

    fn view_query(&mut self, view: &View) -> Result<Relation> {
        let Relation { plan, mut names } = self.stored_query(&view.sql, None)?;
        rename(&mut names, view.column_names.iter(), &view.name)?;
        Ok(Relation { plan, names })
    }

    /// Binds a query that is not part of the statement's text. The first table that it names stands for `input`.
    pub(super) fn stored_query(&mut self, sql: &str, input: Option<Relation>) -> Result<Relation> {
        let statements = parse(sql)?;
        let Some((parsed, Statement::Query(query))) = statements.first().map(|first| (first, first.statement())) else {
            bail!(Internal, "Its text is not a query");
        };
        let mut binder = Binder::new(parsed, self.catalog, self.settings, std::mem::take(&mut self.progress));
        binder.input = input;
        let relation = binder.query(query);
        self.progress = binder.progress;
        relation.map_err(|error| error.without_position())
    }

    fn table_function(
        &mut self,
        name: &ObjectName,
        arguments: &'a [FunctionArg],
        with_ordinality: bool,
        alias: &Option<TableAlias>,
    ) -> Result<Source> {
        let (_, last) = parts(name)?;
        if let Some(kind) = inspection(last) {
            return source(self.inspect(kind, arguments)?, kind, alias);
        } else if let Some(stored) = self.find_macro(name)? {
            refuse(&[(with_ordinality, "After a macro, WITH ORDINALITY")])?;
            return source(self.table_macro(stored, arguments)?, &last.value, alias);
        }
        let name = unqualified(name)?.value.to_lowercase();
        refuse(&[(with_ordinality && name != "unnest", "Except after UNNEST, WITH ORDINALITY")])?;
        if let Some((_, format)) = FILE_FUNCTIONS.iter().find(|(function, _)| *function == name) {
            return source(self.file_function(&name, format, arguments)?, &name, alias);
        }
        if !TABLE_FUNCTIONS.contains(&name.as_str()) {
            let error = error!(UnknownFunction, "The table function {name} does not exist");
            return Err(error.suggest(&name, TABLE_FUNCTIONS.into_iter().chain(FILE_FUNCTIONS.map(|(name, _)| name))));
        }
        let Source { plan, scope } = if name == "unnest" {
            let (Relation { plan, names }, columns) = self.unnest_table(arguments, with_ordinality)?;
            Source { plan, scope: scope_of(names, columns, &name, alias)? }
        } else {
            source(Relation { plan: self.series(&name, arguments)?, names: vec![name.clone()] }, &name, alias)?
        };
        // `range(3) r` names the column too.
        let mut columns = scope.into_columns();
        if let Some(alias) = alias.as_ref().filter(|alias| alias.columns.is_empty())
            && let alias = Name::new(&alias.name.value)
            && alias.key != name
        {
            columns.insert(1, ScopeColumn { name: alias, ..columns[0].clone() });
            columns[0].visibility = Visibility::Synonym;
        }
        Ok(Source { plan, scope: Scope::new(columns) })
    }
}
