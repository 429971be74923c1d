//! Which rows of a view of streams have expired.

use std::sync::Arc;

use basalt_compute::scalar::{StatementContext, buckets_of};
use basalt_compute::series::Grid;
use basalt_plan::{time_span, time_unit};
use basalt_storage::{Catalog, Table, TableId};
use basalt_stream::Split;
use basalt_types::{Result, bail};

use super::view::tables_read;

/// A column that rows expire by.
pub(super) struct Retention {
    pub table: TableId,
    pub column: usize,
    span: i64,
    /// For each expression that computes the column, its buckets, if they are known.
    grids: Vec<Option<Grid>>,
}

impl Retention {
    /// The earliest time that stays. A bucket stays until its end has expired.
    pub fn horizon(&self, latest: i64, watermark: Option<i64>) -> i64 {
        let time = watermark.unwrap_or(latest).max(latest).saturating_sub(self.span);
        let start = |grid: &Option<Grid>| match grid {
            Some(grid) => grid.number(time).and_then(|number| grid.start(number)).unwrap_or(i64::MIN),
            // It may round in some other way, so its latest value may be a bucket that is still open.
            None => time.min(latest),
        };
        self.grids.iter().map(start).min().unwrap_or(time)
    }
}

pub(super) fn retention_of(
    view: &Table,
    split: &Split,
    catalog: &Catalog,
    statement: &Arc<StatementContext>,
) -> Result<Vec<Retention>> {
    let Some(text) = view.schema.view_option("retention") else { return Ok(Vec::new()) };
    let watermarks =
        || tables_read(split, catalog).filter_map(|stream| Some(&stream.columns[stream.schema.watermark()?.column]));
    let columns = || view.columns.iter().enumerate().filter(|(_, column)| time_unit(&column.data_type).is_some());
    let named = columns().filter(|(_, column)| watermarks().any(|own| own.name.eq_ignore_ascii_case(&column.name)));
    for (position, column) in named.chain(columns().filter(|(_, column)| !column.data_type.is_integer())) {
        let origins = split.origins(position);
        if !origins.is_empty() {
            let span = time_span(text, &column.data_type)?;
            let retention = |(table, column)| {
                let grid = |formula| buckets_of(formula, statement).map(|(grid, _)| grid);
                Retention { table, column, span, grids: split.formulas(table, column).into_iter().map(grid).collect() }
            };
            return Ok(origins.into_iter().map(retention).collect());
        }
    }
    bail!(
        InvalidQuery,
        "retention needs a time column: a timestamp or date, or an integer with the name of a watermark's column. Under \
         GROUP BY it must be a key"
    )
}
