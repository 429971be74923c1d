//! One version of one table.

use std::sync::Arc;

use basalt_types::{DataType, Result, TaskContext, bail};

use crate::{ColumnStore, NewPacks};

pub const MAX_COLUMNS: usize = 100_000;

/// Names a table for its whole life. Ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableId(pub u64);

/// The form in which names of tables, views and columns are compared.
pub fn fold_name(name: &str) -> String {
    name.to_lowercase()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDefinition {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
}

impl ColumnDefinition {
    /// A column that allows NULL.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true }
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub name: String,
    pub columns: Arc<[ColumnDefinition]>,
    pub store: ColumnStore,
}

impl Table {
    /// The position of a column, whatever the case of its name.
    pub fn column_index(&self, name: &str) -> Option<usize> {
        let name = fold_name(name);
        self.columns.iter().position(|column| fold_name(&column.name) == name)
    }

    /// The next version of the table, with `packs` after its rows. Publish it with [`crate::Catalog::replace_table`].
    pub async fn append(&self, packs: NewPacks, context: &TaskContext) -> Result<Table> {
        if !packs.fit(&self.columns) {
            bail!(
                TypeMismatch,
                "the columns of table \"{}\" changed while rows were being added. Try again",
                self.name
            );
        }
        let store = self.store.append(packs, &self.columns, context).await?;
        Ok(Table { id: self.id, name: self.name.clone(), columns: self.columns.clone(), store })
    }
}
