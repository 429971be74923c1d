//! The names of a file's columns, and how they meet those of a table and of the options.

use std::collections::BTreeMap;

use basalt_compute::text::excerpt;
use basalt_storage::{Table, fold_name};
use basalt_types::{Error, Result, error, inserted};

/// Finds names whatever their case.
pub struct Positions {
    names: Vec<String>,
    by_folded_name: BTreeMap<String, usize>,
}

impl Positions {
    pub fn of<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self::new(names.cloned().collect())
    }

    pub fn of_table(table: &Table) -> Self {
        Self::of(table.columns.iter().map(|column| &column.name))
    }

    fn new(names: Vec<String>) -> Self {
        let mut by_folded_name = BTreeMap::new();
        names.iter().enumerate().for_each(|(position, name)| _ = by_folded_name.insert(fold_name(name), position));
        Self { names, by_folded_name }
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.by_folded_name.get(&fold_name(name)).copied()
    }

    /// Among a file's columns, the one that the options give a type.
    pub fn for_type(&self, name: &str) -> Result<usize> {
        self.require(name, &|| {
            error!(UnknownColumn, "a type is set for column \"{name}\", which the file does not have")
        })
    }

    /// Among the columns of `table`, the one that a file's column goes to.
    pub fn in_table(&self, name: &str, table: &Table, advice: &str) -> Result<usize> {
        self.require(name, &|| {
            let (name, table) = (excerpt(name), &table.name);
            error!(UnknownColumn, "the file has a column \"{name}\", but table \"{table}\" does not. {advice}")
        })
    }

    fn require(&self, name: &str, error: &dyn Fn() -> Error) -> Result<usize> {
        self.get(name).ok_or_else(|| error().suggest(name, self.names.iter().map(String::as_str)))
    }
}

/// For COPY: a file with as many columns as the table, but other names, fills them in order.
pub fn match_by_position(names: &mut [String], table: &Table) {
    let positions = Positions::of_table(table);
    if names.len() == table.columns.len() && names.iter().any(|name| positions.get(name).is_none()) {
        names.iter_mut().zip(table.columns.iter()).for_each(|(name, column)| name.clone_from(&column.name));
    }
}

pub fn in_column(name: &str, error: Error) -> Error {
    error.reword(|message| format!("In column \"{name}\": {message}"))
}

/// As in DuckDB, the third column is `column2` if it has no name, and the second `a` is `a_1`.
pub fn unique_names(names: &[String]) -> Vec<String> {
    // Each name in use, and the last suffix tried for it. Names that the file gives are never taken by made-up ones.
    let mut suffixes: BTreeMap<_, usize> = inserted(names.iter().map(|name| (fold_name(name), 0)));
    let mut given = BTreeMap::new();
    let unique = |(index, name): (usize, &String)| {
        if !name.is_empty() && given.insert(fold_name(name), index).is_none() {
            return name.clone();
        }
        let stem = if name.is_empty() { format!("column{index}") } else { name.clone() };
        let mut name = stem.clone();
        while suffixes.contains_key(&fold_name(&name)) {
            let suffix = suffixes.entry(fold_name(&stem)).or_default();
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        suffixes.insert(fold_name(&name), 0);
        name
    };
    names.iter().enumerate().map(unique).collect()
}
