//! UNION, INTERSECT and EXCEPT.

use basalt_compute::coercion::can_cast;
use basalt_compute::expr::Expr;
use basalt_storage::fold_name;
use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::location::Locate;
use super::ordering::Ordering;
use super::query::column_exprs;
use super::scope::distinct_names;
use super::typing::{common_type, null};
use super::{Binder, Relation, check_height, counted};
use crate::logical::{Join, JoinKey, JoinKind, Node, Plan};
use crate::parse::unsupported;

/// A run of UNIONs, which becomes one operator however long it is.
struct Union {
    names: Vec<String>,
    /// Each input, with what it gives for the first columns. It gives NULL for the rest.
    inputs: Vec<(Plan, Vec<Expr>)>,
    distinct: bool,
}

impl Union {
    fn of(Relation { plan, names }: Relation) -> Self {
        let columns = column_exprs(&plan);
        Self { names, inputs: vec![(plan, columns)], distinct: false }
    }

    fn add(&mut self, Relation { plan, names }: Relation, by_name: bool) -> Result<()> {
        let mut columns = column_exprs(&plan);
        if by_name {
            self.names = distinct_names(std::mem::take(&mut self.names));
            let mut keys: Vec<_> = self.names.iter().map(|name| fold_name(name)).collect();
            let mut placed = vec![null(&DataType::Null); keys.len()];
            for (name, column) in distinct_names(names).into_iter().zip(columns) {
                let key = fold_name(&name);
                if let Some(index) = keys.iter().position(|known| *known == key) {
                    placed[index] = column;
                } else {
                    keys.push(key);
                    self.names.push(name);
                    placed.push(column);
                }
            }
            columns = placed;
        } else if names.len() != self.names.len() {
            let (has, needs) = (counted(names.len(), "column"), self.names.len());
            bail!(InvalidQuery, "This query has {has}, but the one that it is combined with has {needs}");
        }
        self.inputs.push((plan, columns));
        Ok(())
    }

    /// Unlike the branches of a CASE, anything can meet text, as text.
    fn column_type(&self, index: usize) -> Result<DataType> {
        let column = || self.inputs.iter().filter_map(|(_, columns)| columns.get(index));
        if column().any(|expr| expr.data_type == DataType::Varchar)
            && column().all(|expr| can_cast(&expr.data_type, &DataType::Varchar))
        {
            return Ok(DataType::Varchar);
        }
        common_type(column(), &format!("In column \"{}\", the queries", self.names[index]))
    }
}

impl<'a> Binder<'a> {
    /// A chain of operations leans left, as tall as it is long, so it is bound in a loop.
    pub(super) fn set_operations(&mut self, mut first: &'a SetExpr) -> Result<Relation> {
        let mut steps = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            steps.push((op, set_quantifier, &**right));
            first = left;
        }
        let mut union = Union::of(self.ordered_body(first, &Ordering::default())?);
        for (operator, quantifier, right) in steps.into_iter().rev() {
            union = self.set_operation(union, operator, quantifier, right).at(right)?;
        }
        self.finish_union(union)
    }

    fn set_operation(
        &mut self,
        mut left: Union,
        operator: &SetOperator,
        quantifier: &SetQuantifier,
        right: &'a SetExpr,
    ) -> Result<Union> {
        use SetQuantifier::*;
        let all = matches!(quantifier, All | AllByName);
        let by_name = matches!(quantifier, ByName | AllByName | DistinctByName);
        let is_union = matches!(operator, SetOperator::Union);
        if !is_union && by_name {
            return Err(unsupported(&format!("{operator} {quantifier}")));
        }
        if !is_union || (all && left.distinct) {
            left = Union::of(self.finish_union(left)?);
        }
        left.add(self.ordered_body(right, &Ordering::default())?, by_name)?;
        if is_union {
            return Ok(Union { distinct: !all, ..left });
        }
        let names = left.names.clone();
        let mut sides = self.with_equal_types(left)?;
        let columns = column_exprs(&sides[0]);
        if all {
            // The nth copy of a row matches only the nth copy on the other side.
            let number = |side: Plan| Ok(self.number_rows(side.clone(), column_exprs(&side))?.0);
            sides = sides.into_iter().map(number).collect::<Result<_>>()?;
        }
        let key = |(left, right)| JoinKey { left, right, nulls_match: true, filter: Option::None };
        let keys = column_exprs(&sides[0]).into_iter().zip(column_exprs(&sides[1])).map(key).collect();
        let kind = if matches!(operator, SetOperator::Intersect) { JoinKind::Semi } else { JoinKind::Anti };
        let plan = Plan::new(Node::Join(Join { kind, keys, residual: Vec::new() }), sides);
        let plan = if all { self.project(plan, columns, &names)? } else { self.distinct(plan)? };
        Ok(Union::of(Relation { plan, names }))
    }

    fn with_equal_types(&mut self, union: Union) -> Result<Vec<Plan>> {
        let types = (0..union.names.len()).map(|index| union.column_type(index)).collect::<Result<Vec<_>>>()?;
        let cast = |(plan, mut columns): (Plan, Vec<Expr>)| {
            columns.resize(types.len(), null(&DataType::Null));
            let columns = self.cast_each(columns, &types)?;
            self.project(plan, columns, &union.names)
        };
        union.inputs.into_iter().map(cast).collect()
    }

    fn finish_union(&mut self, mut union: Union) -> Result<Relation> {
        let (names, distinct) = (union.names.clone(), union.distinct);
        let mut plan = if union.inputs.len() == 1 {
            union.inputs.remove(0).0
        } else {
            let inputs = self.with_equal_types(union)?;
            let types = inputs[0].columns().into_iter().map(|column| column.data_type);
            let columns = self.source_columns(&names, types)?.into_iter().map(|(column, _)| column).collect();
            Plan::new(Node::UnionAll(columns), inputs)
        };
        if distinct {
            plan = self.distinct(plan)?;
        }
        check_height(&plan)?;
        Ok(Relation { plan, names })
    }
}
