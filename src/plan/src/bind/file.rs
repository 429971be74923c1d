//! Files in FROM, and COPY.
//!
//! A file's columns are known only once it is open, and binding cannot wait for that. So the first file that is not
//! open yet ends the binding, with an action that asks for it. The run opens it and binds again.

use std::sync::Arc;

use basalt_compute::expr::Expr;
use basalt_storage::{IndexedFile, TableId};
use basalt_types::{DataType, Result, Value, bail, error};
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, Ident};

use super::location::Locate;
use super::query::column_exprs;
use super::{Action, Binder, Relation, Wanted, counted};
use crate::logical::{FileScan, Node, Plan};
use crate::parse::{Copied, Copy, unsupported};

/// Each table function, and the format that it reads.
pub const FILE_FUNCTIONS: [(&str, &str); 9] = [
    ("read_csv", "csv"),
    ("read_csv_auto", "csv"),
    ("read_json", "json"),
    ("read_json_auto", "json"),
    ("read_ndjson", "jsonl"),
    ("read_ndjson_auto", "jsonl"),
    ("read_parquet", "parquet"),
    ("parquet_scan", "parquet"),
    ("read_arrow", "arrow"),
];
/// An unknown table whose name has one of these is a file, even without single quotes.
const EXTENSIONS: [&str; 8] = [".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".gz"];

/// Files as a statement names them. No expression reads a column.
#[derive(Clone, Debug, PartialEq)]
pub struct FileReference {
    /// A name, or a list of them.
    pub names: Expr,
    /// By their names in lower case.
    pub options: Vec<(String, Expr)>,
}

#[derive(Clone)]
pub struct OpenFile {
    pub reference: FileReference,
    /// For EXPLAIN.
    pub name: String,
    pub file: Arc<dyn IndexedFile>,
}

#[derive(Clone, Debug)]
pub struct CopyFrom {
    pub table: TableId,
    /// The positions of the columns that the statement lists, or else of all.
    pub columns: Vec<usize>,
    pub file: FileReference,
}

fn text(text: &str) -> Expr {
    Expr::literal(Value::from(text), DataType::Varchar)
}

pub fn names_file(name: &Ident) -> bool {
    name.quote_style == Some('\'') || EXTENSIONS.iter().any(|extension| name.value.ends_with(extension))
}

/// As in DuckDB, `FROM 'data/trips.csv'` is the table `trips`.
pub fn table_name(name: &Ident) -> &str {
    let last = name.value.rsplit('/').next().unwrap_or_default();
    if name.quote_style == Some('\'') { last.split('.').next().unwrap_or_default() } else { &name.value }
}

impl<'a> Binder<'a> {
    pub(super) fn named_file(&mut self, name: &Ident) -> Result<Relation> {
        self.file(FileReference { names: text(&name.value), options: Vec::new() })
    }

    pub(super) fn file_function(&mut self, name: &str, format: &str, arguments: &'a [FunctionArg]) -> Result<Relation> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(names)), rest @ ..] = arguments else {
            bail!(InvalidArgument, "{name} takes a file's name first, such as {name}('data.{format}')");
        };
        let (names, mut options) = (self.file_argument(names)?, vec![("format".to_owned(), text(format))]);
        for argument in rest {
            let (option, value) = match argument {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => (name, value),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp { left, op, right }))
                    if let (ast::Expr::Identifier(name), BinaryOperator::Eq) = (&**left, op) =>
                {
                    (name, &**right)
                }
                _ => bail!(InvalidArgument, "After the file, {name} takes options by name, such as header = true"),
            };
            options.push((option.value.to_lowercase(), self.file_argument(value)?));
        }
        self.file(FileReference { names, options })
    }

    /// A bare word stands for its text.
    fn file_argument(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        match syntax {
            ast::Expr::Identifier(word) if !self.arguments.contains_key(&word.value.to_lowercase()) => {
                Ok(text(&word.value))
            }
            _ => self.constant(syntax, "the name or options of a file"),
        }
    }

    fn file(&mut self, reference: FileReference) -> Result<Relation> {
        let open = self.progress.opened.files.iter().find(|open| open.reference == reference);
        let Some(OpenFile { name, file, .. }) = open.cloned() else {
            self.progress.wanted = Some(Wanted::File(reference));
            return Err(unsupported("Reading a file here"));
        };
        let names = Vec::from_iter(file.fields().iter().map(|field| field.name.clone()));
        let columns = self.source_columns(&names, file.fields().iter().map(|field| field.data_type.clone()))?;
        Ok(Relation { plan: Plan::new(Node::FileScan(FileScan { name, file, columns }), Vec::new()), names })
    }

    fn copied_file(&mut self, copy: &'a Copy) -> Result<FileReference> {
        let mut reference = FileReference { names: self.file_argument(&copy.file)?, options: Vec::new() };
        for (name, value) in &copy.options {
            reference.options.push((name.clone(), self.file_argument(value)?));
        }
        Ok(reference)
    }

    pub(super) fn copy_from(&mut self, copy: &'a Copy) -> Result<Action> {
        let Copied::Table(name, listed) = &copy.rows else { unreachable!("the parser takes FROM only after a table") };
        let table = self.written_table(name)?;
        let names = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
        Ok(Action::CopyFrom(CopyFrom {
            table: table.id,
            columns: positions(&names, listed)?,
            file: self.copied_file(copy)?,
        }))
    }

    pub(super) fn copy_to(&mut self, copy: &'a Copy) -> Result<Action> {
        let relation = match &copy.rows {
            Copied::Query(query) => self.query(query)?,
            Copied::Table(name, listed) => {
                let Relation { plan, names } = self.named_relation(name).at(name)?;
                let (kept, exprs) = (positions(&names, listed)?, column_exprs(&plan));
                let (names, exprs): (Vec<_>, _) = kept.iter().map(|&at| (names[at].clone(), exprs[at].clone())).unzip();
                Relation { plan: self.project(plan, exprs, &names)?, names }
            }
        };
        let file = self.copied_file(copy)?;
        Ok(Action::CopyTo(self.finish(relation), file))
    }
}

fn positions(names: &[String], listed: &[Ident]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for wanted in listed {
        let Some(position) = names.iter().position(|name| name.to_lowercase() == wanted.value.to_lowercase()) else {
            let among = counted(names.len(), "column");
            let error = error!(UnknownColumn, "\"{}\" is not among the table's {among}", wanted.value);
            return Err(error.suggest(&wanted.value, names.iter().map(String::as_str))).at(wanted);
        };
        if positions.contains(&position) {
            return Err(error!(InvalidQuery, "The column \"{}\" is listed twice", wanted.value)).at(wanted);
        }
        positions.push(position);
    }
    Ok(if listed.is_empty() { (0..names.len()).collect() } else { positions })
}
