//! WITH RECURSIVE: `first UNION [ALL] repeated`, where the repeated part reads the query's own name.

use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::cte::is_scan_of;
use super::from::alias_columns;
use super::location::Locate;
use super::ordering::Ordering;
use super::query::{column_exprs, query_parts};
use super::{Binder, Relation, counted, refuse};
use crate::logical::{Node, Plan};

impl<'a> Binder<'a> {
    /// `None` if the query is not of that form.
    pub(super) fn recursive_definition(&mut self, syntax: &'a ast::Cte) -> Result<Option<Relation>> {
        let (with, body, ordering) = query_parts(&syntax.query)?;
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = body else {
            return Ok(None);
        };
        let (reads, mut recurs) = (self.reads.len(), false);
        self.descend(super::query::LEVELS_PER_QUERY)?;
        let relation = self.with_ctes(with, &mut |binder| {
            let Relation { plan: first, names } = binder.ordered_body(left, &Ordering::default())?;
            let names = alias_columns(names, &syntax.alias)?;
            let typed = |data_type| if data_type == DataType::Null { DataType::Integer } else { data_type };
            let types = Vec::from_iter(first.columns().into_iter().map(|column| typed(column.data_type)));
            let columns = binder.source_columns(&names, types.iter().cloned())?;
            let columns = Vec::from_iter(columns.into_iter().map(|(column, _)| column));
            let (id, outer) = (binder.progress.ids.shared(), binder.ctes.len());
            let shape = Plan::new(Node::Values { columns: columns.clone(), rows: Vec::new() }, Vec::new());
            binder.define_shared(syntax, id, Relation { plan: shape.clone(), names: names.clone() });
            let repeated = binder.ordered_body(right, &Ordering::default())?.plan;
            binder.ctes.truncate(outer);
            recurs = repeated.walk().any(|plan| is_scan_of(plan, id));
            if !recurs {
                return Ok(Relation { plan: shape, names });
            }
            if repeated.columns().len() != names.len() {
                let has = counted(repeated.columns().len(), "column");
                bail!(InvalidQuery, "The recursive part has {has}, but the first part has {}", names.len());
            }
            let mut inputs = Vec::new();
            for part in [first, repeated] {
                let cast = binder.cast_each(column_exprs(&part), &types).at(&**right)?;
                inputs.push(binder.project(part, cast, &names)?);
            }
            let distinct = *set_quantifier != SetQuantifier::All;
            Ok(Relation { plan: Plan::new(Node::Recursive { id, columns, distinct }, inputs), names })
        })?;
        self.ascend(super::query::LEVELS_PER_QUERY);
        if !recurs {
            return Ok(None);
        }
        use SetQuantifier::{AllByName, ByName, DistinctByName};
        refuse(&[
            (!ordering.is_empty(), "ORDER BY or LIMIT of a recursive query (write it where the query is read)"),
            (matches!(set_quantifier, ByName | AllByName | DistinctByName), "BY NAME in a recursive query"),
            (
                self.innermost_read(reads, self.frames.len()).is_some(),
                "A recursive query that reads an outer query's columns",
            ),
        ])?;
        Ok(Some(relation))
    }
}
