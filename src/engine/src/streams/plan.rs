//! Plans a query over streams, and finds the tables in which a view keeps what it has read of them.

use std::sync::Arc;

use basalt_plan::logical::Column;
use basalt_plan::{Action, BoundStatement, Query, Settings, view_columns};
use basalt_storage::{Catalog, ColumnDefinition, INTERNAL_PREFIX, Table, TableId};
use basalt_stream::{Setup, Split, split};
use basalt_types::{Budget, Error, Field, Result, Value, bail, error};

use crate::planner::{Planned, scanned_table};
use crate::run::{Prepared, Run};

/// The option under which a view notes where it began to read each stream. Only views of streams have it.
pub(super) const START: &str = "start";
pub(super) const STATE_LIMIT: &str = "state_limit";

pub(super) fn part_name(view: TableId, number: usize) -> String {
    format!("{INTERNAL_PREFIX}view.{}.{number}", view.0)
}

/// The view that a table is a part of.
pub(super) fn view_of_part(table: &Table) -> Option<TableId> {
    let (view, _) = table.name.strip_prefix(INTERNAL_PREFIX)?.strip_prefix("view.")?.split_once('.')?;
    view.parse().ok().map(TableId)
}

/// Whether no change to a table bears on this view: its rows come straight from streams, or it has stopped.
pub(crate) fn is_kept_by_streams(view: &Table, catalog: &Catalog) -> bool {
    view.schema.stop_reason().is_some()
        || (view.schema.view_option(START).is_some() && !catalog.contains(&part_name(view.id, 0)))
}

impl Prepared {
    pub(super) fn forgetting_stream<'a>(&'a self, catalog: &'a Catalog) -> Option<&'a Arc<Table>> {
        self.planned.tables(catalog).find(|table| table.schema.forgets())
    }
}

pub(super) fn state_limit(settings: &Settings, budget: &Budget) -> u64 {
    Some(settings.join.state_limit).filter(|limit| *limit > 0).unwrap_or(budget.limit() / 2)
}

pub(super) fn would_change() -> Error {
    error!(InvalidQuery, "Its query would change, and the rows of its streams cannot be read again")
}

pub(super) fn fits(table: &Table, columns: &[Column]) -> Result<()> {
    let same = |(own, wanted): (&ColumnDefinition, ColumnDefinition)| own.data_type == wanted.data_type;
    let is_same = table.columns.len() == columns.len() && table.columns.iter().zip(definitions(columns)?).all(same);
    if is_same { Ok(()) } else { Err(would_change()) }
}

pub(super) fn definitions(columns: &[Column]) -> Result<Vec<ColumnDefinition>> {
    let field = |(at, column): (usize, &Column)| Field { name: format!("c{at}"), data_type: column.data_type.clone() };
    view_columns("", &Vec::from_iter(columns.iter().enumerate().map(field)), &[])
}

impl Run {
    /// The query that was just prepared with `parameters`, optimized anew for streams. `None` if it reads none.
    pub(super) fn over_streams(
        &self,
        prepared: &Prepared,
        parameters: &[Value],
        catalog: &Catalog,
    ) -> Result<Option<Query>> {
        let catalog = prepared.with_system_tables.as_ref().unwrap_or(catalog);
        if !prepared.planned.tables(catalog).any(|table| table.schema.stream.is_some()) {
            return Ok(None);
        }
        let parsed = &self.statement.shape.parsed;
        if parsed.may_pivot() {
            let Some(stream) = prepared.forgetting_stream(catalog) else { return Ok(None) };
            bail!(InvalidQuery, "A PIVOT of the stream \"{}\" must list its values with IN", stream.name);
        }
        let bound = basalt_plan::bind(parsed, catalog, parameters, &self.configuration.settings)?;
        let Action::Query(mut query) = bound.action else { return Ok(None) };
        query.plan = basalt_plan::optimize_for_streams(query.plan, &mut query.ids, catalog, &self.context.budget)?;
        Ok(Some(query))
    }

    /// Makes a view's or a live query's plan read its parts in place of streams. `parameters` are as for
    /// [`Run::over_streams`].
    pub(crate) fn read_parts(&self, prepared: &mut Prepared, parameters: &[Value], catalog: &Catalog) -> Result<()> {
        let view = self.view.as_ref().map(|(id, _)| *id);
        if view.is_none() && prepared.forgetting_stream(catalog).is_none() {
            return Ok(());
        }
        let Some(mut query) = self.over_streams(prepared, parameters, catalog)? else { return Ok(()) };
        let mut part = |number, _: &[Column]| {
            let table = match view {
                Some(view) => catalog.table(&part_name(view, number)),
                None => catalog.table_by_id(super::watched::private_part(number)),
            };
            Ok(table.ok_or_else(would_change)?.id)
        };
        let cut = split((&query.plan, &mut query.ids), view, (catalog, &prepared.statement), &mut part)?;
        if let Some(Split { rest: Some(plan), .. }) = cut {
            let tables = Vec::from_iter(plan.walk().filter_map(scanned_table).filter_map(|id| catalog.table_by_id(id)));
            let action = Action::Query(Query { plan, ..query });
            let statement = BoundStatement { action, ..prepared.planned.statement.clone() };
            prepared.planned = Arc::new(Planned::as_it_is(statement, &tables));
        }
        Ok(())
    }

    pub(crate) fn setup(&self, prepared: &Prepared) -> Setup {
        let view = self.view.as_ref().map(|(_, name)| name.as_str());
        Setup {
            statement: prepared.statement.clone(),
            context: self.context.clone(),
            join: prepared.planned.statement.settings.join,
            reserve: u64::MAX,
            reports: self.session.database.streams().reports.of(view),
        }
    }

    /// For a feed, whose memory is held to the limit on state.
    pub(super) fn limited_setup(&self, prepared: &Prepared) -> Setup {
        let (mut setup, budget) = (self.setup(prepared), &self.context.budget);
        setup.context.budget = budget.share(state_limit(&prepared.planned.statement.settings, budget), STATE_LIMIT);
        setup
    }
}
