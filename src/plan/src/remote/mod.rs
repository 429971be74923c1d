//! Tables on a Trino cluster, and the SQL that is sent there.
//!
//! A remote table is planned like any other. When a run starts, [`route`] turns each largest part of the plan that the
//! cluster would answer just as Basalt does into one query. Every translation gives `None` where it would not.

mod aggregate;
mod expr;
mod function;
mod keys;
mod operator;
mod publish;
mod route;
mod rows;
mod select;
mod sql;
mod table;
mod time;
mod values;

use std::fmt;
use std::sync::Arc;

use basalt_compute::expr::ColumnId;

pub(crate) use keys::MOST_KEYS;
pub use publish::{Parcels, Publish};
pub(crate) use publish::{Partition, stored_type};
pub use route::{local_values, route};
pub use rows::{decode_rows, rows_in};
use select::Select;
pub(crate) use sql::{Sql, sql};
pub use table::{RemoteName, RemoteTable, Statistics};

use crate::logical::{Column, JoinFilterId, Node, Plan};

/// One catalog of a cluster, under a name of the connection's choice. Only the client knows how to reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    /// In lower case.
    pub name: String,
    pub catalog: String,
    /// That of a name with two parts; may be empty.
    pub schema: String,
}

/// A plan with this holds the table as it was just described, and so serves only one run.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteScan {
    pub table: Arc<RemoteTable>,
    /// Each column with its position in the table.
    pub columns: Vec<(Column, usize)>,
    /// As for a [`Scan`](crate::logical::Scan).
    pub join_filters: Vec<(JoinFilterId, ColumnId)>,
}

/// Rows that a cluster computes.
#[derive(Clone)]
pub struct RemoteQuery {
    /// The attachment's name.
    pub cluster: String,
    pub columns: Vec<Column>,
    select: Arc<Select>,
}

impl PartialEq for RemoteQuery {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.select, &other.select)
    }
}

impl fmt::Debug for RemoteQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cluster)
    }
}

impl Plan {
    pub fn remote_tables(&self) -> impl Iterator<Item = &Arc<RemoteTable>> {
        self.walk().filter_map(|plan| if let Node::RemoteScan(scan) = &plan.node { Some(&scan.table) } else { None })
    }

    pub(crate) fn reads_local_rows(&self) -> bool {
        self.walk().any(|plan| matches!(plan.node, Node::Scan(_) | Node::FileScan(_) | Node::Range { .. }))
    }

    /// The attachment, if all the tables that it reads are on that one.
    pub(crate) fn cluster(&self) -> Option<&str> {
        let mut clusters = self.remote_tables().map(|table| table.name.attachment.name.as_str());
        clusters.next().filter(|first| clusters.all(|other| other == *first) && !self.reads_local_rows())
    }
}
