//! Statements that change a cluster.
//!
//! Rows can reach Trino only inside statements, which are limited in length. So they travel in parcels of JSON. Several
//! parcels are first gathered in a staging table, and then one statement writes all their rows or none.

use std::fmt;

use basalt_types::{Batch, DataType, Field, Result, bail};

use super::sql::LONGEST_STATEMENT;
use super::values::{cast, from_json_shape, json_shape, type_name, write_json_row};
use super::{RemoteName, Sql, sql};
use crate::bind::{IfExists, Query};
use crate::logical::{Node, Plan};

#[derive(Clone)]
pub struct Publish {
    pub(crate) target: RemoteName,
    /// The statement, up to where a query follows.
    pub(crate) head: Sql,
    /// The rows to write, of types that [`stored_type`] gives.
    pub query: Option<Query>,
}

impl fmt::Debug for Publish {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.statement())
    }
}

/// One of Iceberg's transforms of a column, with its width or number of buckets. No transform is the value itself.
pub(crate) struct Partition {
    pub transform: Option<&'static str>,
    pub column: String,
    pub number: Option<u32>,
}

/// The type in which a new Iceberg table holds a column's values.
pub(crate) fn stored_type(Field { name, data_type }: &Field) -> Result<DataType> {
    use DataType::*;
    let field = |field: &Field| Ok(Field { name: field.name.clone(), data_type: stored_type(field)? });
    Ok(match data_type {
        Null | TinyInt | SmallInt | UTinyInt | USmallInt => Integer,
        Json => Varchar,
        List(item) if **item != Blob => {
            DataType::list_of(stored_type(&Field { name: name.clone(), data_type: (**item).clone() })?)
        }
        Struct(fields) if fields.iter().all(|field| !field.name.is_empty() && field.data_type != Blob) => {
            Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        TimestampNs | Interval | List(_) | Struct(_) => {
            bail!(
                Unsupported,
                "\"{name}\" cannot be published as {data_type}. Cast it to another type, such as VARCHAR"
            )
        }
        other => other.clone(),
    })
}

/// A cluster's map is such a list here, and cannot be cast to one there.
fn may_hold_map(data_type: &DataType) -> bool {
    let is_entry = |item: &DataType| item.fields().iter().map(|field| field.name.as_str()).eq(["key", "value"]);
    data_type.item().is_some_and(is_entry) || data_type.children().any(may_hold_map)
}

fn names_of(fields: &[Field]) -> Sql {
    Sql::list(fields.iter().map(|field| Sql::name(&field.name)).collect())
}

impl Publish {
    /// Without a query, each field is declared, and is NOT NULL if it is `required`.
    pub(crate) fn create_table(
        target: RemoteName,
        if_exists: IfExists,
        (fields, required): (&[Field], &[bool]),
        partitions: &[Partition],
        query: Option<Query>,
    ) -> Self {
        let partition = |Partition { transform, column, number }: &Partition| {
            let arguments = [Some(Sql::name(&column.to_lowercase())), number.map(|number| Sql::number(number.into()))];
            let arguments = Sql::list(arguments.into_iter().flatten().collect());
            Sql::text(
                &transform.map_or(arguments.clone(), |transform| sql!("$0($1)", sql!(transform), arguments)).render(),
            )
        };
        let declared = |(field, required): (&Field, &bool)| {
            let data_type = type_name(&field.data_type).expect("the type is one that is stored");
            sql!(if *required { "$0 $1 NOT NULL" } else { "$0 $1" }, Sql::name(&field.name), data_type)
        };
        let head = sql!(
            if query.is_some() { "$0 $1 ($2)$3 AS " } else { "$0 $1 ($2)$3" },
            sql!(match if_exists {
                IfExists::Fail => "CREATE TABLE",
                IfExists::Keep => "CREATE TABLE IF NOT EXISTS",
                IfExists::Replace => "CREATE OR REPLACE TABLE",
            }),
            target.sql(),
            if query.is_some() {
                names_of(fields)
            } else {
                Sql::list(fields.iter().zip(required).map(declared).collect())
            },
            sql!(
                if partitions.is_empty() { "" } else { " WITH (partitioning = ARRAY[$0])" },
                Sql::list(partitions.iter().map(partition).collect())
            )
        );
        Self { target, head, query }
    }

    pub(crate) fn insert(target: RemoteName, query: Query) -> Result<Self> {
        let unsent = query.fields.iter().find(|field| from_json_shape(&sql!(""), &field.data_type).is_none());
        if let Some(Field { name, data_type }) = unsent {
            bail!(
                Unsupported,
                "Values of type {data_type} cannot be sent to a cluster, so \"{name}\" cannot be written"
            );
        }
        Ok(Self {
            head: sql!("INSERT INTO $0 ($1) ", target.sql(), names_of(&query.fields)),
            target,
            query: Some(query),
        })
    }

    /// The attachment's name.
    pub fn cluster(&self) -> &str {
        &self.target.attachment.name
    }

    /// For one without a query.
    pub fn statement(&self) -> String {
        self.head.render()
    }

    fn types(&self) -> impl Iterator<Item = &DataType> {
        self.query.iter().flat_map(|query| query.fields.iter()).map(|field| &field.data_type)
    }

    /// The whole statement, if the cluster can compute the rows itself. `plan` is the routed query.
    pub fn within_cluster(&self, plan: &Plan) -> Option<String> {
        let Node::RemoteQuery(query) = &plan.node else { return None };
        let items = query.columns.iter().map(|column| cast(query.select.column(column.id), &column.data_type));
        let rows = query.select.giving(items.collect::<Option<_>>()?, false);
        let is_as_it_is = query.cluster == self.cluster() && !self.types().any(may_hold_map);
        is_as_it_is.then(|| sql!("$0$1", self.head, rows).render())
    }

    /// `parcels` has a column `parcel`.
    fn unpacking(&self, parcels: Sql) -> Sql {
        let names = Vec::from_iter((0..).zip(self.types()).map(|(position, _)| sql!("c$0", Sql::number(position))));
        let value = |(name, data_type)| from_json_shape(&sql!("r.$0", name), data_type).expect("the type can be sent");
        sql!(
            "$0SELECT $1 FROM $2 CROSS JOIN UNNEST(CAST(json_parse(parcel) AS array(row($3)))) r($4)",
            self.head,
            Sql::list(
                names
                    .iter()
                    .zip(self.types())
                    .map(|(name, data_type): (&Sql, _)| value((name.clone(), data_type)))
                    .collect()
            ),
            parcels,
            Sql::list(self.types().map(json_shape).collect()),
            Sql::list(names)
        )
    }

    /// Writes the rows of one parcel.
    pub fn writing(&self, parcel: &str) -> String {
        self.unpacking(sql!("(VALUES $0) p(parcel)", Sql::text(parcel))).render()
    }

    /// Fails as writing would for want of a name or a right, and changes nothing.
    pub fn checking(&self) -> String {
        format!("EXPLAIN (TYPE VALIDATE) {}", self.writing("[]"))
    }

    pub fn staging(&self, unique: u64) -> Staging {
        let table = RemoteName { table: format!("basalt_staging_{unique:016x}"), ..self.target.clone() }.sql();
        Staging {
            create: sql!("CREATE TABLE $0 (parcel varchar)", table).render(),
            finish: self.unpacking(table.clone()).render(),
            drop: sql!("DROP TABLE IF EXISTS $0", table).render(),
            table,
        }
    }

    pub fn parcels(&self) -> Parcels {
        let room = LONGEST_STATEMENT.saturating_sub(self.writing("").len());
        Parcels { types: self.types().cloned().collect(), room, used: 0, open: Vec::new() }
    }
}

/// The statements about a staging table.
pub struct Staging {
    table: Sql,
    pub create: String,
    pub finish: String,
    pub drop: String,
}

impl Staging {
    pub fn adding(&self, parcel: &str) -> String {
        sql!("INSERT INTO $0 VALUES $1", self.table, Sql::text(parcel)).render()
    }
}

/// Cuts rows into JSON arrays that each fit a statement.
pub struct Parcels {
    types: Vec<DataType>,
    room: usize,
    /// The length of the open parcel once it is quoted.
    used: usize,
    open: Vec<u8>,
}

impl Parcels {
    /// Gives the parcel that had no room for the row.
    pub fn push(&mut self, batch: &Batch, row: usize) -> Result<Option<String>> {
        let mut json = Vec::new();
        write_json_row(
            &mut json,
            &mut batch.columns().zip(&self.types).map(|(column, own)| (column.value(row, own), own)),
        );
        let size = json.len() + json.iter().filter(|byte| **byte == b'\'').count() + 1;
        if size > self.room {
            bail!(
                LimitExceeded,
                "A row of {size} bytes cannot be published, since a statement has room for {}",
                self.room
            );
        }
        let full = (self.used + size > self.room).then(|| self.take());
        self.open.extend((self.used > 0).then_some(b','));
        self.open.extend(json);
        self.used += size;
        Ok(full)
    }

    pub fn take(&mut self) -> String {
        self.used = 0;
        format!("[{}]", String::from_utf8_lossy(&std::mem::take(&mut self.open)))
    }
}
