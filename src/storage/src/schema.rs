//! What a table declares beyond its columns: keys, constraints and where its rows are kept.

use crate::TableId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Where the primary copy of the rows is.
    pub store: Store,
    /// Whether `ENGINE =` chose the store, so that a new index does not move the rows.
    pub is_store_chosen: bool,
    /// The name given to `SECONDARY_ENGINE`.
    pub secondary_engine: Option<String>,
    pub copy_policy: CopyPolicy,
    /// The position of the designated timestamp, which orders the rows in time. It is never NULL and never updated.
    pub timestamp: Option<usize>,
    pub stream: Option<crate::Stream>,
    /// Present if the table holds the rows of a materialized view.
    pub view: Option<Materialized>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Materialized {
    /// The query, bound anew after each change to the schema.
    pub sql: String,
    /// Replace the first names that the query gives; may be empty.
    pub column_names: Vec<String>,
    /// The names and values of the settings that were not at their defaults when it was created.
    pub settings: Vec<(String, String)>,
    /// Those of `WITH (name = value, …)`.
    pub options: Vec<(String, String)>,
    /// Why it cannot be maintained, if that is so. Its table is then empty, and its rows are computed when it is read.
    pub rerun_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Store {
    Row,
    #[default]
    Column,
}

impl Store {
    pub fn name(self) -> &'static str {
        match self {
            Self::Row => "row",
            Self::Column => "column",
        }
    }
}

/// When a row table has a column copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyPolicy {
    /// Once the router wants one, with the columns that queries use, and until memory runs short.
    #[default]
    Automatic,
    /// After `SECONDARY_LOAD`: always, with all columns that may be copied.
    Loaded,
    /// After `SECONDARY_UNLOAD`: only if a query is forced to read one.
    Unloaded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    /// Unique among the table's indexes and constraints.
    pub name: String,
    pub columns: Vec<usize>,
    pub kind: IndexKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexKind {
    Primary,
    Unique,
    Plain,
}

impl Index {
    pub fn is_unique(&self) -> bool {
        self.kind != IndexKind::Plain
    }

    pub fn has_any(&self, columns: &[usize]) -> bool {
        self.columns.iter().any(|column| columns.contains(column))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    /// The condition, bound anew for each statement that writes.
    pub sql: String,
    /// The table's name in `sql`. It outlasts a renaming, as do those of the columns.
    pub table: String,
    /// The columns that it reads: their names in `sql`, and their positions.
    pub columns: Vec<(String, usize)>,
}

/// Both tables have an index that starts with the key's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub name: String,
    /// In the order of the parent's key.
    pub columns: Vec<usize>,
    pub parent: TableId,
    /// The name of a unique index of the parent.
    pub parent_key: String,
    pub on_delete: Referral,
    pub on_update: Referral,
}

/// What becomes of the rows that refer to a key which goes away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Referral {
    /// The statement fails if any are left at its end.
    #[default]
    Restrict,
    Cascade,
    SetNull,
}

impl Materialized {
    /// The option that a view gets when it can no longer be kept current. Its value says why.
    pub const STOPPED: &str = "stopped";
}

impl Schema {
    pub fn view_option(&self, name: &str) -> Option<&str> {
        self.view.as_ref()?.options.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn stop_reason(&self) -> Option<&str> {
        self.view_option(Materialized::STOPPED)
    }

    pub fn watermark(&self) -> Option<crate::Watermark> {
        self.stream.as_ref()?.watermark
    }

    pub fn forgets(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.forgets)
    }

    pub fn rerun_reason(&self) -> Option<&str> {
        self.view.as_ref()?.rerun_reason.as_deref()
    }

    pub fn index_named(&self, name: &str) -> Option<usize> {
        self.indexes.iter().position(|index| crate::fold_name(&index.name) == crate::fold_name(name))
    }

    pub fn index_starting_with(&self, columns: &[usize]) -> Option<usize> {
        self.indexes.iter().position(|index| index.columns.starts_with(columns))
    }

    pub fn primary_key(&self) -> Option<&Index> {
        self.indexes.iter().find(|index| index.kind == IndexKind::Primary)
    }
}
