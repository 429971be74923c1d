//! One SELECT that is being put together. An operator joins it where SQL's order of clauses allows, and otherwise
//! starts another around it.

use basalt_compute::expr::ColumnId;
use basalt_compute::text::parse_integer;

use super::expr::{Ordered, order_by};
use super::{Sql, sql};
use crate::logical::Plan;

#[derive(Clone)]
pub struct Select {
    /// The attachment whose tables it reads. Rows of constants can go to any.
    pub cluster: Option<String>,
    pub columns: Vec<(ColumnId, Sql)>,
    pub from: Sql,
    pub is_join: bool,
    pub filters: Vec<Sql>,
    pub groups: Vec<Sql>,
    /// The order that its rows should keep. SQL keeps none through a subquery, so each SELECT around it repeats this.
    pub order: Vec<Ordered>,
    /// OFFSET and LIMIT.
    pub limit: Option<Sql>,
    /// Whether its columns are simply those of its FROM, so that a further clause can name them.
    pub is_plain: bool,
}

pub fn alias(id: ColumnId) -> Sql {
    sql!("c$0", Sql::number(id.0.into()))
}

/// Names the tables of a query. Every column is read through one, so no name of the user's can be mistaken for it.
pub struct Aliases {
    last: i128,
    /// Trino would read `t1.a` as a field of a column `t1`.
    taken: Vec<i128>,
}

impl Aliases {
    pub fn beside(plan: &Plan) -> Self {
        let names = plan.remote_tables().flat_map(|table| &table.fields).map(|field| field.name.as_bytes());
        Self { last: 0, taken: names.filter_map(|name| parse_integer(name.strip_prefix(b"t")?)).collect() }
    }

    pub fn next(&mut self) -> Sql {
        self.last += 1;
        if self.taken.contains(&self.last) { self.next() } else { sql!("t$0", Sql::number(self.last)) }
    }
}

impl Select {
    /// The rows of `relation`, which is called `table` and has a column for the [`alias`] of each id.
    pub fn reading(
        cluster: Option<String>,
        relation: Sql,
        table: &Sql,
        ids: &mut dyn Iterator<Item = ColumnId>,
    ) -> Self {
        Self {
            cluster,
            columns: ids.map(|id| (id, sql!("$0.$1", table, alias(id)))).collect(),
            from: relation,
            is_join: false,
            filters: Vec::new(),
            groups: Vec::new(),
            order: Vec::new(),
            limit: None,
            is_plain: true,
        }
    }

    pub fn column(&self, id: ColumnId) -> &Sql {
        &self.columns.iter().find(|(known, _)| *known == id).expect("a query has the columns of its plan").1
    }

    /// Its clauses, with other `items` to select.
    pub fn giving(&self, mut items: Vec<Sql>, is_outermost: bool) -> Sql {
        if items.is_empty() {
            items.push(sql!("NULL AS nothing"));
        }
        sql!(
            "SELECT $0 FROM $1$2$3$4$5",
            Sql::list(items),
            self.from,
            Sql::clause(" WHERE ", " AND ", self.filters.clone()),
            Sql::clause(" GROUP BY ", ", ", self.groups.clone()),
            order_by(if is_outermost || self.limit.is_some() { &self.order } else { &[] }),
            self.limit.clone().unwrap_or_else(|| sql!(""))
        )
    }

    pub fn size(&self) -> usize {
        self.giving(self.columns.iter().map(|(_, value)| value.clone()).collect(), true).size
    }

    pub fn wrapped(self, aliases: &mut Aliases) -> Self {
        let (table, mut order) = (aliases.next(), self.order.clone());
        let mut items = Vec::from_iter(self.columns.iter().map(|(id, value)| sql!("$0 AS $1", value, alias(*id))));
        for (key, position) in order.iter_mut().zip(1..) {
            items.push(sql!("$0 AS o$1", key.value, Sql::number(position)));
            key.value = sql!("$0.o$1", table, Sql::number(position));
        }
        let relation = sql!("($0) $1", self.giving(items, false), table);
        Self { order, ..Self::reading(self.cluster, relation, &table, &mut self.columns.iter().map(|(id, _)| *id)) }
    }

    pub fn plain(self, aliases: &mut Aliases) -> Self {
        if self.is_plain { self } else { self.wrapped(aliases) }
    }
}
