//! Attached clusters, and reading their tables.
//!
//! As with a file, binding stops at a table that the run has not had described yet, and at statistics that it lacks.

use std::sync::Arc;

use basalt_compute::text::display;
use basalt_storage::fold_name;
use basalt_types::{DataType, Field, Result, bail, error};
use sqlparser::ast::{self, Ident, ObjectName};

use super::describe::quoted_text;
use super::location::Locate;
use super::names::DATABASE;
use super::{Action, Binder, Relation, Wanted};
use crate::logical::{Node, Plan};
use crate::parse::{Attach, unsupported};
use crate::remote::{Attachment, RemoteName, RemoteScan, RemoteTable, Statistics};

const OPTIONS: [&str; 4] = ["type", "catalog", "schema", "user"];

/// The standard's tables need no describing, so a query that turns out not to read them never reaches the cluster.
const INFORMATION: [(&str, &str); 3] = [
    ("schemata", "catalog_name schema_name"),
    ("tables", "table_catalog table_schema table_name table_type"),
    (
        "columns",
        "table_catalog table_schema table_name column_name ordinal_position column_default is_nullable data_type",
    ),
];

/// What a table of the local catalog is to list of each attached one, which `@` names. `#` is that name as text.
pub fn catalog_query(listing: &str) -> Option<&'static str> {
    Some(match listing {
        "schemata" => "SELECT # AS catalog_name, schema_name FROM @.information_schema.schemata",
        "tables" => {
            "SELECT # AS table_catalog, * EXCLUDE (table_catalog) FROM @.information_schema.tables \
             WHERE table_schema <> 'information_schema'"
        }
        "columns" => {
            "SELECT # AS table_catalog, * EXCLUDE (table_catalog) \
             REPLACE (ordinal_position::INT AS ordinal_position, upper(data_type) AS data_type) \
             FROM @.information_schema.columns WHERE table_schema <> 'information_schema'"
        }
        "schemas" => {
            "SELECT # AS database_name, schema_name, false AS \"current\" FROM @.information_schema.schemata \
             WHERE schema_name <> 'information_schema' ORDER BY 2"
        }
        "all" => {
            "SELECT # AS \"database\", table_schema AS \"schema\", table_name AS name, \
             list(column_name ORDER BY ordinal_position) AS column_names, \
             list(upper(data_type) ORDER BY ordinal_position) AS column_types, false AS \"temporary\" \
             FROM @.information_schema.columns WHERE table_schema <> 'information_schema' GROUP BY 2, 3 ORDER BY 2, 3"
        }
        _ => return None,
    })
}

fn on(attachment: &Attachment, query: &str) -> String {
    let spelt = |character| match character {
        '#' => quoted_text(&attachment.name),
        '@' => format!("\"{}\"", attachment.name.replace('"', "\"\"")),
        other => other.into(),
    };
    query.chars().map(spelt).collect()
}

pub fn words(written: &ObjectName) -> Vec<&Ident> {
    written.0.iter().filter_map(|part| part.as_ident()).collect()
}

impl<'a> Binder<'a> {
    pub(super) fn attachment(&self, name: &Ident) -> Option<&'a Attachment> {
        self.settings.attached.iter().find(|attachment| attachment.name == fold_name(&name.value))
    }

    pub(super) fn attach_cluster(&self, Attach { url, name, if_not_exists, options }: &Attach) -> Result<Action> {
        let folded = fold_name(&name.value);
        let is_local = ["", DATABASE, "temp", "system", "information_schema"].contains(&folded.as_str());
        match self.attachment(name) {
            Some(_) if *if_not_exists => return Ok(Action::Set(self.settings.clone())),
            None if !is_local && !self.catalog.has_schema(&folded) => {}
            _ => return Err(error!(AlreadyExists, "The name \"{folded}\" is in use. Attach under another")).at(name),
        }
        let (mut given, mut is_trino) = (vec![("url".to_owned(), url.clone())], false);
        for (option, value) in options {
            match fold_name(&option.value) {
                key if key == "type" => is_trino = value.eq_ignore_ascii_case("trino"),
                key if OPTIONS.contains(&key.as_str()) => given.push((key, value.clone())),
                key => {
                    let error =
                        error!(InvalidArgument, "ATTACH has no option \"{key}\". Give credentials to db.attach");
                    return Err(error.suggest(&key, OPTIONS)).at(option);
                }
            }
        }
        if !is_trino {
            bail!(Unsupported, "ATTACH is not supported for anything but a Trino cluster. For one, add (TYPE trino)");
        }
        Ok(Action::Attach { name: folded, options: given })
    }

    pub(super) fn detach(&self, name: &Ident, if_exists: bool) -> Result<Action> {
        match self.attachment(name) {
            Some(attachment) => Ok(Action::Detach(attachment.name.clone())),
            None if if_exists => Ok(Action::Set(self.settings.clone())),
            None => Err(error!(UnknownTable, "No database \"{}\" is attached", name.value)).at(name),
        }
    }

    /// Trino keeps all names in lower case. A name of two parts is a local one if there is such a schema.
    pub(super) fn remote_name(&self, written: &ObjectName) -> Result<Option<RemoteName>> {
        if self.settings.attached.is_empty() {
            return Ok(None);
        }
        let words = words(written);
        let Some(attachment) = words.first().and_then(|first| self.attachment(first)) else { return Ok(None) };
        let (schema, table) = match words[..] {
            [_, schema, table] => (&schema.value, table),
            [first, table] if !self.catalog.has_schema(&first.value) => (&attachment.schema, table),
            _ => return Ok(None),
        };
        if schema.is_empty() {
            let name = &attachment.name;
            let error = error!(UnknownTable, "\"{name}\" was attached without a schema. Write {name}.schema.{table}");
            return Err(error).at(written);
        }
        let (schema, table) = (schema.to_lowercase(), table.value.to_lowercase());
        Ok(Some(RemoteName { attachment: attachment.clone(), schema, table }))
    }

    /// `attachment.schema`, as a name without a table.
    pub(super) fn remote_schema(&self, words: &[&Ident]) -> Option<RemoteName> {
        let [database, schema] = words else { return None };
        let attachment = self.attachment(database)?.clone();
        Some(RemoteName { attachment, schema: schema.value.to_lowercase(), table: String::new() })
    }

    pub(super) fn remote_table(&mut self, name: RemoteName) -> Result<Arc<RemoteTable>> {
        let known = INFORMATION.iter().find(|(table, _)| name.schema == "information_schema" && *table == name.table);
        if let Some((_, columns)) = known {
            let field = |name: &str| Field {
                name: name.into(),
                data_type: if name == "ordinal_position" { DataType::BigInt } else { DataType::Varchar },
            };
            let table = RemoteTable::new(name, columns.split(' ').map(field).collect());
            table.statistics.get_or_init(Arc::default);
            return Ok(Arc::new(table));
        }
        match self.progress.opened.tables.iter().find(|table| table.name == name) {
            Some(table) => Ok(table.clone()),
            None => {
                self.progress.wanted = Some(Wanted::Table(name));
                Err(unsupported("Reading a cluster's table here"))
            }
        }
    }

    pub(super) fn remote_scan(&mut self, name: RemoteName) -> Result<Relation> {
        let table = self.remote_table(name)?;
        table.fields.iter().try_for_each(|field| field.data_type.check_limits())?;
        let names = Vec::from_iter(table.fields.iter().map(|field| field.name.clone()));
        let columns = self.source_columns(&names, table.fields.iter().map(|field| field.data_type.clone()))?;
        let scan = RemoteScan { table, columns, join_filters: Vec::new() };
        Ok(Relation { plan: Plan::new(Node::RemoteScan(scan), Vec::new()), names })
    }

    /// Statistics that are to be shown are asked for anew.
    pub(super) fn need_statistics(&mut self, plan: &Plan, are_shown: bool) -> Result<()> {
        let mut tables = Vec::new();
        for table in plan.remote_tables().filter(|table| table.statistics.get().is_none()) {
            tables.extend((!tables.contains(table)).then(|| table.clone()));
        }
        if tables.is_empty() {
            return Ok(());
        }
        self.progress.wanted = Some(Wanted::Statistics { tables, are_shown });
        Err(unsupported("Reading a cluster's statistics here"))
    }

    /// Only EXPLAIN and the order of joins depend on them.
    pub(super) fn with_statistics(&mut self, mut action: Action) -> Result<Action> {
        let is_explained = matches!(action, Action::Explain { .. });
        if let Some(query) = action.query_mut().filter(|_| !self.progress.opened.tables.is_empty())
            && (is_explained
                || query.plan.walk().any(|plan| matches!(plan.node, Node::Join(_) | Node::DependentJoin(_))))
        {
            self.need_statistics(&query.plan, false)?;
        }
        Ok(action)
    }

    pub(super) fn show_statistics(&mut self, Relation { plan, .. }: Relation) -> Result<Relation> {
        self.need_statistics(&plan, true)?;
        let Some(statistics) = plan.cluster().and(plan.remote_tables().next()).and_then(|table| table.statistics.get())
        else {
            bail!(Unsupported, "SHOW STATS takes a table of a cluster. For another, use SUMMARIZE");
        };
        self.listing(Statistics::LAYOUT, statistics.0.clone())
    }

    /// A listing of the local catalog, and then the same of each attached one.
    pub(super) fn with_attached(&mut self, local: Relation, listing: &str) -> Result<Relation> {
        let Some(query) = catalog_query(listing).filter(|_| !self.settings.attached.is_empty()) else {
            return Ok(local);
        };
        let branches = self.settings.attached.iter().map(|one| format!(" UNION ALL BY NAME ({})", on(one, query)));
        // A sorted branch is never sent, so the cluster does not learn the local names.
        self.stored_query(&format!("(FROM input ORDER BY 1){}", String::from_iter(branches)), Some(local))
    }

    /// SHOW TABLES or SHOW SCHEMAS, if it is FROM an attached database.
    pub(super) fn show_remote(&mut self, kind: &str, arguments: &[&ast::Expr]) -> Result<Option<Relation>> {
        let words = match arguments {
            [ast::Expr::Identifier(word)] if kind == "schemas" || !self.catalog.has_schema(&word.value) => {
                std::slice::from_ref(word)
            }
            [ast::Expr::CompoundIdentifier(words)] => &words[..],
            _ => return Ok(None),
        };
        let Some(attachment) = self.attachment(&words[0]) else { return Ok(None) };
        let schema = words.get(1).map_or(&attachment.schema, |schema| &schema.value).to_lowercase();
        let query = match catalog_query(kind).filter(|_| kind == "schemas") {
            Some(query) => on(attachment, query),
            None if schema.is_empty() => {
                bail!(InvalidQuery, "Name a schema too. SHOW SCHEMAS FROM {} lists them", words[0])
            }
            None => {
                let tables = on(attachment, "SELECT table_name AS name FROM @.information_schema.tables");
                format!("{tables} WHERE table_schema = {} ORDER BY 1", quoted_text(&schema))
            }
        };
        self.stored_query(&query, None).map(Some)
    }
}

/// What DESCRIBE says of a column of a remote table, as far as the cluster knows.
pub fn summary(scan: &RemoteScan, position: usize) -> Option<String> {
    let statistics = scan.table.statistics.get()?;
    let mut parts = Vec::from_iter(statistics.rows().map(|rows| format!("{} rows", rows as u64)));
    if let Some(column) = statistics.column(&scan.table.fields[position].name) {
        parts.extend(column.distinct.map(|distinct| format!("about {} distinct", distinct as u64)));
        parts.extend(column.null_share.map(|share| format!("{}% NULL", (share * 100.0).round() as u64)));
        let [least, greatest] =
            column.bounds.map(|bound| (!bound.is_null()).then(|| display(bound, &DataType::Varchar)));
        parts.extend(least.zip(greatest).map(|(least, greatest)| format!("from {least} to {greatest}")));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}
