//! What binding gives: a statement whose names are resolved and whose expressions are typed.

use basalt_storage::{ColumnDefinition, TableId};
use basalt_types::{DataType, Field};

use crate::logical::{Ids, Plan};

/// The settings that change what SQL means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// Whether `/` on integers truncates, as `//` does.
    pub integer_division: bool,
}

#[derive(Clone, Debug)]
pub struct BoundStatement {
    pub action: Action,
    /// The type that each parameter's value, or each element of a list, must be cast to before a run.
    pub parameter_types: Vec<DataType>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Also `SHOW TABLES` and `DESCRIBE`, whose plans list what the catalog held when they were bound.
    Query(Query),
    Explain {
        analyze: bool,
        query: Query,
    },
    /// The columns of `query` match `columns` by position and type.
    CreateTable {
        name: String,
        columns: Vec<ColumnDefinition>,
        if_exists: IfExists,
        query: Option<Query>,
    },
    /// `sql` is the text of the view's query; `column_names` rename its first columns.
    CreateView {
        name: String,
        sql: String,
        column_names: Vec<String>,
        if_exists: IfExists,
    },
    /// Each name is that of an object of this kind, or, with `if_exists`, of nothing.
    Drop {
        kind: ObjectKind,
        names: Vec<String>,
        if_exists: bool,
    },
    /// The columns of `query` match the table's by position and type.
    Insert {
        table: TableId,
        query: Query,
    },
    /// The connection's settings from now on.
    Set(Settings),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// One for each column of `plan`. Names may repeat.
    pub fields: Vec<Field>,
    pub ids: Ids,
}

/// What `CREATE` does when the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    /// `IF NOT EXISTS`
    Keep,
    /// `OR REPLACE`
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
}
