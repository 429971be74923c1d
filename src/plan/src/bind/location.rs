//! Where a piece of syntax starts. sqlparser's `Spanned` knows too, but it brings code for every statement there is.

use basalt_types::{Position, Result};
use sqlparser::ast::{self, Ident, ObjectName, SelectFlavor, SetExpr, TableFactor};

use crate::parse::position;

pub trait Located {
    fn start(&self) -> Option<Position>;
}

pub trait Locate {
    /// Gives an error that has no position yet that of `syntax`.
    fn at(self, syntax: &dyn Located) -> Self;
}

impl<T> Locate for Result<T> {
    fn at(self, syntax: &dyn Located) -> Self {
        self.map_err(|error| if error.position.is_some() { error } else { error.at(syntax.start()) })
    }
}

impl Located for Ident {
    fn start(&self) -> Option<Position> {
        position(self.span.start)
    }
}

impl Located for ObjectName {
    fn start(&self) -> Option<Position> {
        self.0.first()?.as_ident()?.start()
    }
}

impl Located for ast::Expr {
    fn start(&self) -> Option<Position> {
        use ast::Expr::*;
        let mut first = self;
        loop {
            first = match first {
                Identifier(name) => return name.start(),
                CompoundIdentifier(names) => return names.first()?.start(),
                Value(value) => return position(value.span.start),
                Function(function) => return function.name.start(),
                Case { case_token: token, .. } | Wildcard(token) => return position(token.0.span.start),
                Subquery(subquery) | Exists { subquery, .. } => return subquery.start(),
                Tuple(items) | Array(ast::Array { elem: items, .. }) => items.first()?,
                Cube(sets) | Rollup(sets) | GroupingSets(sets) => sets.iter().flatten().next()?,
                Dictionary(fields) => return fields.first()?.key.start(),
                Interval(interval) => &interval.value,
                BinaryOp { left, .. } | AnyOp { left, .. } | AllOp { left, .. } => left,
                IsDistinctFrom(left, _) | IsNotDistinctFrom(left, _) => left,
                CompoundFieldAccess { root: left, .. } | AtTimeZone { timestamp: left, .. } => left,
                IsNull(expr) | IsNotNull(expr) | IsUnknown(expr) | IsNotUnknown(expr) | Nested(expr) => expr,
                IsTrue(expr) | IsNotTrue(expr) | IsFalse(expr) | IsNotFalse(expr) => expr,
                In { expr, .. } | Between { expr, .. } | UnaryOp { expr, .. } | Collate { expr, .. } => expr,
                Like { expr, .. } | ILike { expr, .. } | SimilarTo { expr, .. } | RLike { expr, .. } => expr,
                Cast { expr, .. } | Convert { expr, .. } | Extract { expr, .. } | Position { expr, .. } => expr,
                Ceil { expr, .. } | Floor { expr, .. } | Substring { expr, .. } => expr,
                Trim { expr, .. } | Overlay { expr, .. } => expr,
                _ => return None,
            }
        }
    }
}

impl Located for ast::Query {
    fn start(&self) -> Option<Position> {
        self.with.as_ref().map_or_else(|| self.body.start(), |with| position(with.with_token.0.span.start))
    }
}

impl Located for SetExpr {
    fn start(&self) -> Option<Position> {
        let mut first = self;
        while let SetExpr::SetOperation { left, .. } = first {
            first = left;
        }
        match first {
            SetExpr::Select(select) if select.flavor == SelectFlavor::Standard => {
                position(select.select_token.0.span.start)
            }
            SetExpr::Select(select) => select.from.first()?.relation.start(),
            SetExpr::Query(query) => query.start(),
            SetExpr::Values(values) => values.rows.first()?.start(),
            _ => None,
        }
    }
}

impl Located for ast::Parens<Vec<ast::Expr>> {
    fn start(&self) -> Option<Position> {
        position(self.opening_token.0.span.start)
    }
}

impl Located for TableFactor {
    fn start(&self) -> Option<Position> {
        match self {
            Self::Table { name, .. } | Self::Function { name, .. } => name.start(),
            Self::Derived { subquery, .. } => subquery.start(),
            Self::NestedJoin { table_with_joins, .. } => table_with_joins.relation.start(),
            Self::Pivot { table, .. } | Self::Unpivot { table, .. } => table.start(),
            Self::UNNEST { array_exprs, .. } => array_exprs.first()?.start(),
            _ => None,
        }
    }
}
