//! What binding gives: a statement whose names are resolved and whose expressions are typed.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_storage::{Catalog, ColumnDefinition, Schema, TableId};
use basalt_types::{DataType, Field, inserted};

use super::Settings;
use crate::logical::{Column, Ids, Plan};
use crate::remote::{Publish, RemoteName, RemoteTable};

#[derive(Clone, Debug)]
pub struct BoundStatement {
    pub action: Action,
    /// The type that each parameter's value, or each element of a list, must be cast to before a run.
    pub parameter_types: Vec<DataType>,
    /// The connection's, as the statement's hints have changed them.
    pub settings: Settings,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each plan, and it is never moved")]
pub enum Action {
    /// The statement cannot be bound until the run has opened this.
    Open(Wanted, Option<basalt_types::Position>),
    /// The options are by their names in lower case, and include the `url`.
    Attach {
        name: String,
        options: Vec<(String, String)>,
    },
    Detach(String),
    Publish(Box<Publish>),
    CopyFrom(super::CopyFrom),
    CopyTo(Query, super::FileReference),
    /// Also `SHOW TABLES` and `DESCRIBE`, whose plans list what the catalog held when they were bound.
    Query(Query),
    Explain {
        analyze: bool,
        query: Query,
    },
    /// The columns of `query` match the table's by position and type.
    CreateTable {
        definition: Definition,
        if_exists: IfExists,
        query: Option<Query>,
    },
    Alter(Box<Alter>),
    /// `sql` is the text of the view's query; `column_names` rename its first columns.
    CreateView {
        name: String,
        sql: String,
        column_names: Vec<String>,
        if_exists: IfExists,
    },
    /// The catalog that was bound against, after a DROP, CREATE SCHEMA or CREATE MACRO.
    Redefine(Catalog),
    Write(Box<Write>),
    /// With `restarts`, AUTO_INCREMENT starts again from 1.
    Truncate {
        table: TableId,
        restarts: bool,
    },
    /// What `IF EXISTS` leaves of a statement about something that does not.
    Nothing,
    /// The connection's settings from now on.
    Set(Settings),
}

impl Action {
    pub fn query_mut(&mut self) -> Option<&mut Query> {
        match self {
            Self::Query(query) | Self::Explain { query, .. } | Self::CopyTo(query, _) => Some(query),
            Self::Write(write) => Some(&mut write.query),
            Self::Alter(alter) => alter.refill.as_mut().map(|refill| &mut refill.query),
            Self::CreateTable { query, .. } => query.as_mut(),
            Self::Publish(publish) => publish.query.as_mut(),
            Self::CreateView { .. }
            | Self::Redefine(_)
            | Self::Truncate { .. }
            | Self::Open(..)
            | Self::Attach { .. }
            | Self::Detach(_)
            | Self::CopyFrom(_)
            | Self::Set(_)
            | Self::Nothing => None,
        }
    }
}

/// What binding needs from outside the catalog, and cannot wait for.
#[derive(Clone, Debug)]
pub enum Wanted {
    File(super::FileReference),
    Table(RemoteName),
    Statistics { tables: Vec<Arc<RemoteTable>>, are_shown: bool },
}

/// What a run has got of that.
#[derive(Clone, Default)]
pub struct Opened {
    pub files: Vec<super::OpenFile>,
    pub tables: Vec<Arc<RemoteTable>>,
}

#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// One for each column of `plan`. Names may repeat.
    pub fields: Arc<[Field]>,
    pub ids: Ids,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub columns: Vec<ColumnDefinition>,
    pub schema: Schema,
    /// The least value that AUTO_INCREMENT gives from now on.
    pub next_auto_value: Option<i128>,
}

#[derive(Clone, Debug)]
pub struct Alter {
    pub table: TableId,
    pub definition: Definition,
    /// Present if the table must be emptied, and filled again from its old rows.
    pub refill: Option<Write>,
}

/// An INSERT, UPDATE or DELETE.
#[derive(Clone, Debug)]
pub struct Write {
    pub table: TableId,
    pub query: Query,
    pub change: Change,
    pub checks: Vec<BoundCheck>,
    pub returning: Option<Returning>,
}

/// What is done with the rows of a write's query.
#[derive(Clone, Debug)]
pub enum Change {
    /// They match the table's columns by position and type.
    Insert(Option<Conflict>),
    /// Each is an insertion id and the new values of `columns`. If an id comes twice, the first counts.
    Update { columns: Vec<usize>, may_repeat: bool },
    /// Each is an insertion id.
    Delete,
}

#[derive(Clone, Debug)]
pub struct Conflict {
    /// The unique indexes in which a taken key is resolved, rather than an error.
    pub indexes: Vec<usize>,
    pub resolution: Resolution,
}

#[derive(Clone, Debug)]
pub enum Resolution {
    Ignore,
    /// Deletes the rows that are in the way.
    Replace,
    /// The expressions read the old row's columns, and after them those of the new one.
    Update {
        columns: Vec<usize>,
        values: RowExprs,
        condition: Option<RowExprs>,
    },
}

/// Expressions over one row of a table.
#[derive(Clone, Debug)]
pub struct RowExprs {
    /// The positions of the columns that they read, and the ids by which they do.
    pub columns: Vec<usize>,
    pub ids: Vec<ColumnId>,
    pub exprs: Vec<Expr>,
}

impl RowExprs {
    pub(super) fn new(inputs: Vec<(Column, usize)>, exprs: Vec<Expr>) -> Self {
        let read: std::collections::BTreeSet<_> = inserted(exprs.iter().flat_map(Expr::columns));
        let inputs = inputs.into_iter().filter(|(column, _)| read.contains(&column.id));
        let (ids, columns) = inputs.map(|(column, position)| (column.id, position)).unzip();
        Self { columns, ids, exprs }
    }
}

#[derive(Clone, Debug)]
pub struct BoundCheck {
    pub table: TableId,
    /// Its place among the table's checks.
    pub index: usize,
    pub condition: RowExprs,
}

#[derive(Clone, Debug)]
pub struct Returning {
    pub fields: Arc<[Field]>,
    pub values: RowExprs,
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
    MaterializedView,
    Schema,
    Macro,
}
