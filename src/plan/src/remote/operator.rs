//! Each operator of a plan as a SELECT, given those of its inputs.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::StatementContext;

use super::expr::Scope;
use super::select::{Aliases, Select, alias};
use super::sql::KeyFilter;
use super::values::cast;
use super::{RemoteScan, Sql, sql};
use crate::logical::{AggregateCall, Column, Join, JoinKind, Limit, Node, Plan};

/// Trino plans every value by itself. More rows stay here, and their keys travel.
const MOST_CONSTANT_ROWS: usize = 100;

pub struct Translator<'a> {
    pub statement: &'a Arc<StatementContext>,
    pub aliases: Aliases,
    /// The greatest id of a join filter so far.
    pub last_filter: u32,
}

fn all_of(conditions: Vec<Sql>) -> Sql {
    if conditions.is_empty() { sql!("true") } else { Sql::clause("", " AND ", conditions) }
}

impl<'a> Translator<'a> {
    pub fn scope<'s>(&self, columns: &'s [(ColumnId, Sql)]) -> Scope<'s>
    where
        'a: 's,
    {
        Scope { columns, statement: self.statement }
    }

    pub fn operator(&mut self, plan: &Plan, mut inputs: Vec<Select>) -> Option<Select> {
        let mut clusters = inputs.iter().filter_map(|input| input.cluster.clone());
        let cluster = clusters.next();
        if clusters.any(|other| Some(other) != cluster) {
            return None;
        }
        let select = match &plan.node {
            Node::RemoteScan(scan) => return self.scan(scan),
            Node::Values { columns, rows } => self.values(columns, rows)?,
            Node::UnionAll(columns) => self.union(plan, columns, &inputs)?,
            Node::Join(join) => self.join(plan, join, [inputs.remove(0), inputs.remove(0)])?,
            node if inputs.len() == 1 => self.step(node, inputs.remove(0))?,
            _ => return None,
        };
        Some(Select { cluster, ..select })
    }

    fn scan(&mut self, RemoteScan { table, columns, join_filters }: &RemoteScan) -> Option<Select> {
        let (name, cluster) = (self.aliases.next(), Some(table.name.attachment.name.clone()));
        let mut select =
            Select::reading(cluster, sql!("$0 $1", table.name.sql(), name), &name, &mut std::iter::empty());
        for (Column { id, data_type }, position) in columns {
            let mut column = sql!("$0.$1", name, Sql::name(&table.fields[*position].name));
            if table.needs_cast[*position] {
                column = cast(&column, data_type)?;
            }
            for (id, _) in join_filters.iter().filter(|(_, filtered)| filtered == id) {
                select.filters.push(Sql::keys(KeyFilter {
                    id: *id,
                    column: column.clone(),
                    data_type: data_type.clone(),
                    keeps_nulls: false,
                }));
            }
            select.columns.push((*id, column));
        }
        Some(select)
    }

    /// `relation` has these columns by position, and then one that is not read, since SQL has no row without any.
    fn by_position(&mut self, relation: Sql, columns: &[Column]) -> Select {
        let (table, ids) = (self.aliases.next(), columns.iter().map(|column| column.id));
        let names = Sql::list(ids.clone().map(alias).chain([sql!("nothing")]).collect());
        Select::reading(None, sql!("($0) $1($2)", relation, table, names), &table, &mut ids.clone())
    }

    fn values(&mut self, columns: &[Column], rows: &[Vec<Expr>]) -> Option<Select> {
        let nulls = [Vec::from_iter(
            columns.iter().map(|column| Expr::literal(basalt_types::Value::Null, column.data_type.clone())),
        )];
        let mut written = Vec::new();
        for row in if rows.is_empty() { &nulls } else { Some(rows).filter(|rows| rows.len() <= MOST_CONSTANT_ROWS)? } {
            let mut values = self.scope(&[]).exprs(row)?;
            values.push(sql!("0"));
            written.push(sql!("ROW($0)", Sql::list(values)));
        }
        let select = self.by_position(Sql::clause("VALUES ", ", ", written), columns);
        Some(Select { filters: Vec::from_iter(rows.is_empty().then(|| sql!("false"))), ..select })
    }

    /// Here the branches' rows come one branch after the other, which users count on when the branches are sorted.
    fn union(&mut self, plan: &Plan, columns: &[Column], inputs: &[Select]) -> Option<Select> {
        let mut branches = Vec::new();
        for (input, select) in plan.inputs.iter().zip(inputs) {
            let items = input.columns().into_iter().map(|column| select.column(column.id).clone()).chain([sql!("0")]);
            let is_portable =
                select.order.is_empty() && input.columns().iter().all(|column| !column.data_type.is_nested());
            branches.push(is_portable.then(|| sql!("($0)", select.giving(items.collect(), false)))?);
        }
        (!branches.is_empty()).then(|| self.by_position(Sql::clause("", " UNION ALL ", branches), columns))
    }

    fn step(&mut self, node: &Node, input: Select) -> Option<Select> {
        let only_picks =
            matches!(node, Node::Project(outputs) if outputs.iter().all(|(_, expr)| expr.as_column().is_some()));
        let joins_as_it_is = only_picks || (matches!(node, Node::Limit(_)) && input.limit.is_none());
        let mut select = if joins_as_it_is { input } else { input.plain(&mut self.aliases) };
        let (columns, is_ordered) = (select.columns.clone(), !select.order.is_empty());
        let scope = self.scope(&columns);
        match node {
            Node::Filter(conditions) => select.filters.extend(scope.exprs(conditions)?),
            Node::Project(outputs) => {
                select.columns =
                    outputs.iter().map(|(id, expr)| Some((*id, scope.expr(expr)?))).collect::<Option<_>>()?;
                select.is_plain &= only_picks;
            }
            // A sort here is stable, so the earlier order settles its ties.
            Node::Sort(keys) => drop(select.order.splice(..0, scope.order(keys)?)),
            Node::Limit(limit) => return self.limit(limit, select),
            Node::Aggregate { keys, aggregates } => return self.aggregate(keys, aggregates, select),
            Node::Window(window) if !is_ordered => {
                for (id, call) in &window.calls {
                    select.columns.push((*id, scope.window_call(window, call)?));
                }
                select.is_plain = false;
            }
            Node::GroupLimit { groups, order, limit } => {
                const PLACE: ColumnId = ColumnId(u32::MAX);
                let (offset, count) = self.bounds(limit).filter(|(_, count)| count.is_none_or(|count| count >= 0))?;
                let order = [scope.order(order)?, std::mem::take(&mut select.order)].concat();
                select.columns.push((PLACE, sql!("row_number()$0", scope.over(groups, &order, sql!(""))?)));
                select = select.wrapped(&mut self.aliases);
                let (_, place) = select.columns.pop()?;
                select.filters.extend(count.map(|count| sql!("$0 <= $1", place, Sql::number(offset + count))));
                select.filters.extend((offset > 0).then(|| sql!("$0 > $1", place, Sql::number(offset))));
            }
            _ => return None,
        }
        Some(select)
    }

    /// The offset and the count, where they are small enough for Trino's top-N.
    fn bounds(&self, Limit { count, offset }: &Limit) -> Option<(i128, Option<i128>)> {
        let number = |expr: &Option<Expr>| {
            expr.as_ref().map_or(Some(None), |expr| Some(self.scope(&[]).constant(expr)?.stored_integer()))
        };
        let (skipped, count) = (number(offset)?.unwrap_or(0), number(count)?);
        let is_valid = skipped >= 0 && (offset.is_none() || count.is_none_or(|count| count >= 0));
        (is_valid && skipped + count.unwrap_or(0).abs() <= i32::MAX.into()).then_some((skipped, count))
    }

    fn limit(&mut self, limit: &Limit, mut select: Select) -> Option<Select> {
        let reverse = |select: &mut Select| {
            select
                .order
                .iter_mut()
                .for_each(|key| (key.descending, key.nulls_first) = (!key.descending, !key.nulls_first));
        };
        let (offset, count) = self.bounds(limit)?;
        let clauses = [
            (offset > 0).then(|| sql!(" OFFSET $0", Sql::number(offset))),
            count.map(|count| sql!(" LIMIT $0", Sql::number(count.abs()))),
        ];
        (select.limit, select.is_plain) = (Some(Sql::clause("", "", clauses.into_iter().flatten().collect())), false);
        if count.is_some_and(|count| count < 0) {
            select = Some(select).filter(|select| !select.order.is_empty())?;
            reverse(&mut select);
            select = select.wrapped(&mut self.aliases);
            reverse(&mut select);
        }
        Some(select)
    }

    fn aggregate(
        &mut self,
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, AggregateCall)],
        mut select: Select,
    ) -> Option<Select> {
        let follows_input = |(_, call): &(_, AggregateCall)| call.function.minds_order() && call.order.is_empty();
        if !std::mem::take(&mut select.order).is_empty() && aggregates.iter().any(follows_input) {
            return None;
        }
        // Computed keys are named in a subquery, so that each is written once and none is taken for a position.
        let scope = self.scope(&select.columns);
        let mut outputs = keys.iter().map(|(id, key)| Some((*id, scope.operand(key)?))).collect::<Option<Vec<_>>>()?;
        if keys.iter().any(|(_, key)| key.as_column().is_none()) {
            let read = Vec::from_iter(aggregates.iter().flat_map(|(_, call)| call.exprs()).flat_map(Expr::columns));
            select.columns.retain(|(id, _)| read.contains(id) && keys.iter().all(|(key, _)| key != id));
            select.columns.splice(..0, outputs);
            select = select.wrapped(&mut self.aliases);
            outputs = select.columns[..keys.len()].to_vec();
        }
        let (scope, groups) =
            (self.scope(&select.columns), outputs.iter().map(|(_, key)| key.clone()).collect::<Vec<_>>());
        for (id, call) in aggregates {
            outputs.push((*id, scope.aggregate(call, None)?));
        }
        // It gives its one row even if no aggregate is read.
        let groups = if groups.is_empty() { vec![sql!("()")] } else { groups };
        Some(Select { columns: outputs, groups, is_plain: false, ..select })
    }

    fn join(&mut self, plan: &Plan, join: &Join, mut sides: [Select; 2]) -> Option<Select> {
        let mut kind = join.kind;
        if kind.is_right_handed() {
            kind = kind.swapped()?;
            sides.reverse();
        }
        if kind == JoinKind::Single && plan.inputs[1].matches_at_most_once(&join.conditions()) {
            kind = JoinKind::Left;
        }
        // Here a join keeps the order of its left side, which a subquery in the select list must not disturb.
        sides[1].order.clear();
        let is_padded = [kind == JoinKind::Full, matches!(kind, JoinKind::Left | JoinKind::Full)];
        let mut is_padded = is_padded.into_iter();
        let [mut left, right] = sides.map(|side| match is_padded.next() == Some(true) && !side.filters.is_empty() {
            true => side.wrapped(&mut self.aliases),
            false => side.plain(&mut self.aliases),
        });
        let columns = [&left.columns[..], &right.columns].concat();
        let scope = self.scope(&columns);
        let mut conditions = join.keys.iter().map(|key| scope.join_key(key)).collect::<Option<Vec<_>>>()?;
        conditions.extend(scope.exprs(&join.residual)?);
        let matches = Select { filters: [&right.filters[..], &conditions].concat(), ..right.clone() };
        let exists = sql!("EXISTS ($0)", matches.giving(Vec::new(), false));
        let form = match kind {
            JoinKind::Inner => "$0 JOIN $1 ON $2",
            JoinKind::Left => "$0 LEFT JOIN $1 ON $2",
            JoinKind::Full => "$0 FULL JOIN $1 ON $2",
            JoinKind::Semi | JoinKind::Anti => {
                left.filters.push(match &join.keys[..] {
                    _ if kind == JoinKind::Anti => sql!("NOT $0", exists),
                    // Trino runs this form without grouping the other side first.
                    [key] if join.residual.is_empty() && !key.nulls_match && !key.left.data_type.is_float() => {
                        let [own, other] =
                            if kind == join.kind { [&key.left, &key.right] } else { [&key.right, &key.left] };
                        sql!("$0 IN ($1)", scope.expr(own)?, right.giving(vec![scope.expr(other)?], false))
                    }
                    _ => exists,
                });
                return Some(left);
            }
            JoinKind::Mark(mark) => {
                left.columns.push((mark, exists));
                return Some(Select { is_plain: false, ..left });
            }
            _ => {
                let scalar =
                    |(id, value): &(ColumnId, Sql)| (*id, sql!("($0)", matches.giving(vec![value.clone()], false)));
                left.columns.extend(right.columns.iter().map(scalar));
                return Some(Select { is_plain: false, ..left });
            }
        };
        let from =
            sql!(form, left.from, sql!(if right.is_join { "($0)" } else { "$0" }, right.from), all_of(conditions));
        left.filters.extend(right.filters);
        Some(Select { columns, from, is_join: true, ..left })
    }
}
