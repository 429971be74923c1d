//! `information_schema` and `system.functions`. They follow from definitions alone, so their rows are part of the plan.

use basalt_compute::{aggregate, scalar, window};
use basalt_storage::{
    ColumnDefinition, IndexKind, MAIN_SCHEMA, TEMP_SCHEMA, Table, View, fold_name, is_temporary, split_name,
};
use basalt_types::{Arrange, DataType, ErrorCode, Result, Value, error};

use super::describe::yes_or_no;
use super::keywords::quoted_if_needed;
use super::macros::{definition_of, parse_macro};
use super::names::DATABASE;
use super::{Binder, MAX_EXPANSION, Progress, Relation};
use crate::parse::MacroBody;

type Rows = Vec<Vec<Value>>;

const CONSTRAINT: &str = "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name";

/// A table's name, the two halves of its layout, and its rows.
type Listing = (&'static str, [&'static str; 2], fn(&Binder) -> Result<Rows>);

const TABLES: [Listing; 6] = [
    (
        "schemata",
        [
            "catalog_name schema_name schema_owner=basalt",
            "default_character_set_catalog= default_character_set_schema= default_character_set_name= sql_path=",
        ],
        |binder| {
            let built_in = [("system", "information_schema"), (DATABASE, "system"), (TEMP_SCHEMA, MAIN_SCHEMA)];
            let schemas = binder.catalog.schemas().map(|schema| (DATABASE, schema)).chain(built_in);
            Ok(schemas.map(|(database, schema)| vec![database.into(), schema.into()]).collect())
        },
    ),
    (
        "tables",
        [
            "table_catalog table_schema table_name table_type self_referencing_column_name= reference_generation=",
            "user_defined_type_catalog= user_defined_type_schema= user_defined_type_name= is_insertable_into \
             is_typed=NO commit_action TABLE_COMMENT=",
        ],
        |binder| Ok(binder.listed_names().map(|name| table_row(name, is_view(binder.catalog, name))).collect()),
    ),
    (
        "columns",
        [
            "table_catalog table_schema table_name column_name ordinal_position:INT column_default is_nullable data_type",
            "character_maximum_length:INT= character_octet_length:INT= numeric_precision:INT \
             numeric_precision_radix:INT numeric_scale:INT datetime_precision:INT= interval_type= \
             interval_precision:INT= character_set_catalog= character_set_schema= character_set_name= \
             collation_catalog= collation_schema= collation_name= domain_catalog= domain_schema= domain_name= \
             udt_catalog= udt_schema= udt_name= scope_catalog= scope_schema= scope_name= maximum_cardinality:BIGINT= \
             dtd_identifier= is_self_referencing:BOOL= is_identity:BOOL= identity_generation= identity_start= \
             identity_increment= identity_maximum= identity_minimum= identity_cycle:BOOL= is_generated=NEVER \
             generation_expression= is_updatable:BOOL= COLUMN_COMMENT=",
        ],
        |binder| {
            Ok(binder.all_columns()?.into_iter().flat_map(|(name, columns)| column_rows(name, &columns)).collect())
        },
    ),
    (
        "views",
        [
            "table_catalog table_schema table_name view_definition check_option=NONE is_updatable=NO",
            "is_insertable_into=NO is_trigger_updatable=NO is_trigger_deletable=NO is_trigger_insertable_into=NO",
        ],
        |binder| Ok(binder.catalog.views().map(|view| view_row(view)).collect()),
    ),
    (
        "table_constraints",
        [CONSTRAINT, "constraint_type is_deferrable=NO initially_deferred=NO enforced=YES nulls_distinct=YES"],
        |binder| Ok(binder.catalog.visible_tables().flat_map(|table| constraint_rows(table)).collect()),
    ),
    (
        "key_column_usage",
        [CONSTRAINT, "column_name ordinal_position:BIGINT position_in_unique_constraint:BIGINT"],
        |binder| Ok(binder.catalog.visible_tables().flat_map(|table| key_column_rows(table)).collect()),
    ),
];

/// The database, schema and name. As in DuckDB, temporary objects are in `main` of the database `temp`.
pub fn place_of(full_name: &str) -> [Value; 3] {
    let (schema, name) = split_name(full_name);
    let (database, schema) = if is_temporary(full_name) { (TEMP_SCHEMA, MAIN_SCHEMA) } else { (DATABASE, &*schema) };
    [database.into(), schema.into(), name.as_ref().into()]
}

fn is_view(catalog: &basalt_storage::Catalog, name: &str) -> bool {
    catalog.table(name).is_none_or(|table| table.schema.view.is_some())
}

fn table_row(name: &str, is_view: bool) -> Vec<Value> {
    let (kind, on_commit) = match is_view {
        true => ("VIEW", None),
        false if is_temporary(name) => ("LOCAL TEMPORARY", Some("PRESERVE")),
        false => ("BASE TABLE", None),
    };
    [place_of(name), [kind.into(), yes_or_no(!is_view), on_commit.into()]].concat()
}

/// The precision, its radix and the scale.
fn digits_of(data_type: &DataType) -> Option<[u32; 3]> {
    match data_type {
        DataType::Decimal { precision, scale } => Some([(*precision).into(), 10, (*scale).into()]),
        DataType::Float => Some([f32::MANTISSA_DIGITS, 2, 0]),
        DataType::Double => Some([f64::MANTISSA_DIGITS, 2, 0]),
        DataType::TinyInt | DataType::UTinyInt => Some([8, 2, 0]),
        DataType::SmallInt | DataType::USmallInt => Some([16, 2, 0]),
        DataType::Integer | DataType::UInteger => Some([32, 2, 0]),
        DataType::BigInt | DataType::UBigInt => Some([64, 2, 0]),
        DataType::HugeInt => Some([128, 2, 0]),
        _ => None,
    }
}

fn column_rows(table: &str, columns: &[ColumnDefinition]) -> Rows {
    let row = |(column, position): (&ColumnDefinition, i128)| {
        let ColumnDefinition { name, data_type, nullable, default, .. } = column.clone();
        let digits = [0, 1, 2].map(|at| digits_of(&data_type).map(|digits| i128::from(digits[at])).into());
        let own = [name.into(), position.into(), default.into(), yes_or_no(nullable), data_type.to_string().into()];
        [&place_of(table)[..], &own, &digits].concat()
    };
    columns.iter().zip(1..).map(row).collect()
}

fn view_row(View { name, column_names, sql }: &View) -> Vec<Value> {
    let columns = Vec::from_iter(column_names.iter().map(|name| quoted_if_needed(name))).join(", ");
    let columns = if columns.is_empty() { columns } else { format!(" ({columns})") };
    let (schema, bare) = split_name(name);
    let schema = if schema == MAIN_SCHEMA { String::new() } else { quoted_if_needed(&schema) + "." };
    let definition = format!("CREATE VIEW {schema}{}{columns} AS {sql};", quoted_if_needed(&bare));
    [&place_of(name)[..], &[definition.into()]].concat()
}

/// Each constraint's name, kind and key columns.
fn constraints_of(table: &Table) -> impl Iterator<Item = (&str, &'static str, &[usize])> {
    let keys = table.schema.indexes.iter().filter(|index| index.is_unique()).map(|key| {
        (key.name.as_str(), if key.kind == IndexKind::Primary { "PRIMARY KEY" } else { "UNIQUE" }, &key.columns[..])
    });
    let references = table.schema.foreign_keys.iter().map(|key| (key.name.as_str(), "FOREIGN KEY", &key.columns[..]));
    keys.chain(references).chain(table.schema.checks.iter().map(|check| (check.name.as_str(), "CHECK", &[][..])))
}

fn constraint_row(table: &Table, name: &str, rest: &[Value]) -> Vec<Value> {
    let place = place_of(&table.name);
    [&place[..2], &[name.into()], &place, rest].concat()
}

fn constraint_rows(table: &Table) -> Rows {
    constraints_of(table).map(|(name, kind, _)| constraint_row(table, name, &[kind.into()])).collect()
}

fn key_column_rows(table: &Table) -> Rows {
    let mut rows = Vec::new();
    for (name, kind, columns) in constraints_of(table) {
        for (&column, position) in columns.iter().zip(1_i128..) {
            let in_parent = (kind == "FOREIGN KEY").then_some(position);
            rows.push(constraint_row(
                table,
                name,
                &[table.columns[column].name.as_str().into(), position.into(), in_parent.into()],
            ));
        }
    }
    rows
}

/// One row for the name, and one for each alias.
fn function_rows(kind: &str, (name, aliases): (&str, &[&str]), about: [Option<&str>; 3]) -> Rows {
    let row = |own: &str, alias_of: Option<&str>| {
        [[own.into(), kind.into(), alias_of.into()], about.map(Value::from)].concat()
    };
    [row(name, None)].into_iter().chain(aliases.iter().map(|alias| row(alias, Some(name)))).collect()
}

fn declared_rows<F: Copy>(kind: &str, functions: &[aggregate::Declaration<F>]) -> Rows {
    let rows = |one: &aggregate::Declaration<F>| {
        function_rows(kind, (one.name(), one.aliases), [Some(one.usage), Some(one.description), None])
    };
    functions.iter().flat_map(rows).collect()
}

impl<'a> Binder<'a> {
    pub(super) fn information_table(&mut self, name: &str) -> Result<Relation> {
        let Some((_, layout, rows)) = TABLES.iter().find(|(known, ..)| *known == fold_name(name)) else {
            let error = error!(UnknownTable, "Table \"information_schema.{name}\" does not exist");
            return Err(error.suggest(name, TABLES.iter().map(|(known, ..)| *known)));
        };
        let local = self.listing(&layout.join(" "), rows(self)?)?;
        self.with_attached(local, &fold_name(name))
    }

    /// Without the system tables, which a snapshot has only if its statement names one.
    fn listed_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.catalog.names().filter(|name| !name.starts_with("system."))
    }

    /// Every table and view, in order of name. A view that no longer binds has no columns.
    pub(super) fn all_columns(&self) -> Result<Vec<(&'a str, Vec<ColumnDefinition>)>> {
        let mut names = Vec::from_iter(self.listed_names());
        names.arrange_by_key(|name| (is_temporary(name), split_name(name)));
        let columns = |name| match (self.catalog.table(name), self.catalog.view(name)) {
            (_, Some(view)) if !self.progress.lists_columns => self.view_columns(view),
            (table, _) => Ok(table.map_or(Vec::new(), |table| table.columns.to_vec())),
        };
        names.into_iter().map(|name| Ok((name, columns(name)?))).collect()
    }

    fn view_columns(&self, view: &View) -> Result<Vec<ColumnDefinition>> {
        let progress = Progress {
            size_left: MAX_EXPANSION,
            depth: self.progress.depth,
            lists_columns: true,
            ..Progress::default()
        };
        match Binder::new(self.source, self.catalog, self.settings, progress).view(view) {
            Ok(Relation { plan, names }) => {
                let columns = super::scope::distinct_names(names).into_iter().zip(plan.columns());
                Ok(columns.map(|(name, column)| ColumnDefinition::new(name, column.data_type)).collect())
            }
            Err(error) if error.code == ErrorCode::UnknownTable && error.message.contains("\"system.") => Err(error),
            Err(_) => Ok(Vec::new()),
        }
    }

    pub(super) fn functions_table(&mut self) -> Result<Relation> {
        let mut rows = Vec::new();
        for function in scalar::FAMILIES.iter().flat_map(|(_, functions)| *functions) {
            let about = [function.usage, function.description, function.example].map(Some);
            rows.extend(function_rows("scalar", (function.name, function.aliases), about));
        }
        rows.extend(declared_rows("aggregate", aggregate::FUNCTIONS));
        rows.extend(declared_rows("window", window::FUNCTIONS));
        for stored in self.catalog.macros() {
            let parsed = parse_macro(stored)?;
            let definition = definition_of(&parsed)?;
            let kind = if matches!(definition.body, MacroBody::Table(_)) { "table_macro" } else { "macro" };
            let parameters =
                Vec::from_iter(definition.parameters.iter().map(|parameter| parameter.name.value.as_str()));
            let usage = format!("{}({})", stored.name, parameters.join(", "));
            rows.extend(function_rows(kind, (&stored.name, &[]), [Some(&usage), Some(&stored.sql), None]));
        }
        self.listing("function_name function_type alias_of usage description example", rows)
    }
}
