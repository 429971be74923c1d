//! The columns that a FROM clause puts in sight, by name.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use basalt_compute::expr::Expr;
use basalt_storage::fold_name;
use basalt_types::{Arrange, Error, Result, bail, error};
use sqlparser::ast::{Ident, ObjectName};

use super::location::Locate;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Everywhere,
    /// Only as `table.name` and in `table.*`: USING has merged it with another column.
    Qualified,
    /// Listed by `*`, but its name alone means an equal key on the left side.
    Shadowed,
    /// A second name for a column, which no `*` lists.
    Synonym,
}

/// A name as written, with the form in which it is compared.
#[derive(Clone, Default)]
pub struct Name {
    pub text: String,
    pub key: String,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), key: fold_name(text) }
    }
}

#[derive(Clone)]
pub struct ScopeColumn {
    /// Empty for a column that belongs to no one table.
    pub table: Rc<Name>,
    pub name: Name,
    pub expr: Expr,
    pub visibility: Visibility,
}

#[derive(Default)]
pub struct Scope {
    columns: Vec<ScopeColumn>,
    /// Positions in order of name, so that naming every column of a wide table is not quadratic.
    by_name: OnceCell<Vec<usize>>,
}

impl Scope {
    pub fn new(columns: Vec<ScopeColumn>) -> Self {
        Self { columns, by_name: OnceCell::new() }
    }

    pub fn of_table(table: &str, names: &[String], exprs: Vec<Expr>) -> Self {
        let table = Rc::new(Name::new(table));
        let column = |(name, expr): (&String, Expr)| ScopeColumn {
            table: table.clone(),
            name: Name::new(name),
            expr,
            visibility: Visibility::Everywhere,
        };
        Self::new(names.iter().zip(exprs).map(column).collect())
    }

    pub fn columns(&self) -> &[ScopeColumn] {
        &self.columns
    }

    pub fn into_columns(self) -> Vec<ScopeColumn> {
        self.columns
    }

    pub fn followed_by(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        Self::new(self.columns)
    }

    /// What `*` or `table.*` stands for.
    pub fn star(&self, table: Option<&Name>) -> impl Iterator<Item = &ScopeColumn> {
        self.columns.iter().filter(move |column| match table {
            Some(table) => column.table.key == table.key && column.visibility != Visibility::Synonym,
            None => matches!(column.visibility, Visibility::Everywhere | Visibility::Shadowed),
        })
    }

    /// The position of the column with this name, which must not have two.
    pub fn find(&self, table: Option<&Name>, name: &Name) -> Result<Option<usize>> {
        let key = |position: &usize| &self.columns[*position].name.key;
        let by_name = self.by_name.get_or_init(|| {
            let mut positions = Vec::from_iter(0..self.columns.len());
            positions.arrange_by_key(|position| (key(position), *position));
            positions
        });
        let named = by_name[by_name.partition_point(|position| *key(position) < name.key)..].iter();
        let mut matches = named.take_while(|position| *key(position) == name.key).filter(|position| {
            let column = &self.columns[**position];
            let needs_table = matches!(column.visibility, Visibility::Qualified | Visibility::Shadowed);
            table.map_or(!needs_table, |table| column.table.key == table.key)
        });
        match (matches.next(), matches.next()) {
            (Some(first), Some(second)) => Err(ambiguous(&self.columns[*first], &self.columns[*second])),
            (found, _) => Ok(found.copied()),
        }
    }
}

fn ambiguous(first: &ScopeColumn, second: &ScopeColumn) -> Error {
    let (name, one, other) = (&first.name.text, &first.table.text, &second.table.text);
    let fix = match (one.is_empty() || other.is_empty(), first.table.key == second.table.key) {
        (true, _) => "Write its table before it".to_owned(),
        (_, true) => format!("Two tables are named \"{one}\": give each an alias"),
        _ => format!("Write {one}.{name} or {other}.{name}"),
    };
    error!(AmbiguousName, "Column \"{name}\" is ambiguous. {fix}")
}

/// Gives later columns of the same name the endings `_1`, `_2`, ….
pub fn distinct_names(mut names: Vec<String>) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let mut last_repeat = (String::new(), 0);
    for name in &mut names {
        if taken.insert(fold_name(name)) {
            continue;
        }
        if last_repeat.0 != *name {
            last_repeat = (name.clone(), 0);
        }
        while !taken.insert(fold_name(name)) {
            last_repeat.1 += 1;
            *name = format!("{}_{}", last_repeat.0, last_repeat.1);
        }
    }
    names
}

/// Replaces the first of `names`, as `t(a, b)` does.
pub fn rename<'a>(names: &mut [String], new_names: impl ExactSizeIterator<Item = &'a String>, of: &str) -> Result<()> {
    if new_names.len() > names.len() {
        let (has, given) = (super::counted(names.len(), "column"), new_names.len());
        bail!(InvalidQuery, "\"{of}\" has {has}, but {given} names are given for them");
    }
    names.iter_mut().zip(new_names).for_each(|(name, new_name)| name.clone_from(new_name));
    Ok(())
}

/// The name of something that is built in, and so in the schema `main` if in any.
pub fn unqualified(written: &ObjectName) -> Result<&Ident> {
    match super::names::parts(written)? {
        (Some(schema), name) if !schema.eq_ignore_ascii_case(basalt_storage::MAIN_SCHEMA) => {
            Err(error!(UnknownFunction, "\"{schema}.{}\" does not exist", name.value)).at(written)
        }
        (_, name) => Ok(name),
    }
}
