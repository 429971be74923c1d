//! A materialized view of streams: its feeds and its limit.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_plan::logical::{Column, Node};
use basalt_storage::{Catalog, Materialized, Schema, Table, TableId};
use basalt_stream::{Keeper, Needs, Positions, Setup, Split, split};
use basalt_types::{Budget, Error, ErrorCode, Result, TaskContext, bail, error, inserted};

use super::plan::{START, STATE_LIMIT, definitions, fits, part_name, view_of_part, would_change};
use super::retention::{Retention, retention_of};
use super::streams_of;
use crate::Database;
use crate::live::in_view;

pub(super) struct FedView {
    split: Split,
    /// As it was when the view was planned.
    definition: Option<Materialized>,
    keepers: Vec<Keeper>,
    /// What its joins hold.
    state: Budget,
    retention: Vec<Retention>,
}

fn set_option(catalog: &mut Catalog, view: TableId, name: &str, value: String) -> Result<()> {
    let mut view = catalog.table_mut(view)?.clone();
    let Schema { view: definition, .. } = Arc::make_mut(&mut view.schema);
    definition.iter_mut().for_each(|definition| definition.options.push((name.into(), value.clone())));
    catalog.alter_table(view)
}

pub(super) fn tables_read<'a>(split: &'a Split, catalog: &'a Catalog) -> impl Iterator<Item = &'a Arc<Table>> {
    let scanned = split.parts.iter().flat_map(|part| part.plan.walk()).filter_map(crate::planner::scanned_table);
    scanned.filter_map(|id| catalog.table_by_id(id))
}

/// Where a view began to read its streams. A new one begins with their next rows.
fn start_of(view: TableId, split: &Split, catalog: &mut Catalog) -> Result<Positions> {
    if let Some(text) = catalog.table_mut(view)?.schema.view_option(START) {
        let position = |pair: &str| {
            pair.split_once(':').and_then(|(id, row)| Some((TableId(id.parse().ok()?), row.parse().ok()?)))
        };
        return Ok(inserted(text.split(' ').filter_map(position)));
    }
    let streams = tables_read(split, catalog).filter(|table| table.schema.forgets());
    let start: Positions = inserted(streams.map(|stream| (stream.id, stream.next_row_id())));
    let text = Vec::from_iter(start.iter().map(|(id, row)| format!("{}:{row}", id.0))).join(" ");
    set_option(catalog, view, START, text).map(|()| start)
}

impl Database {
    /// Follows a change of the schema. A view whose plan is the same keeps its state.
    pub(super) async fn plan_fed_views(
        &self,
        fed: &mut BTreeMap<TableId, FedView>,
        catalog: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let tables = Vec::from_iter(catalog.tables().cloned());
        for part in &tables {
            if view_of_part(part).is_some_and(|view| catalog.table_by_id(view).is_none()) {
                catalog.drop_table(&part.name)?;
            }
        }
        let has_streams = streams_of(catalog).next().is_some();
        let may_be_fed = |view: &&Arc<Table>| {
            view.schema.view.as_ref().is_some_and(|own| has_streams || !own.options.is_empty())
                && view.schema.stop_reason().is_none()
        };
        fed.retain(|id, _| tables.iter().filter(may_be_fed).any(|view| view.id == *id));
        for view in tables.iter().filter(may_be_fed) {
            let planned = self.plan_fed_view(view, catalog, context).await.map_err(|mut error| {
                if view.schema.view_option(START).is_some() {
                    error.message += ". Drop the view first, or keep what it uses";
                }
                in_view(view, error)
            })?;
            match (planned, fed.get(&view.id)) {
                (Some(new), Some(old)) if (&new.split, &new.definition) == (&old.split, &old.definition) => {}
                (Some(new), _) => drop(fed.insert(view.id, new)),
                (None, _) => drop(fed.remove(&view.id)),
            }
        }
        Ok(())
    }

    async fn plan_fed_view(
        &self,
        view: &Table,
        catalog: &mut Catalog,
        context: &TaskContext,
    ) -> Result<Option<FedView>> {
        let (is_new, planned_on) = (view.schema.view_option(START).is_none(), catalog.clone());
        let mut run = self.run_for_view(view, context)?;
        let prepared = match run.prepare_on_pivots(&planned_on).await {
            // It is no view of streams yet, and is judged with the other views.
            Err(_) if is_new => return Ok(None),
            prepared => prepared?,
        };
        let mut part = |number, columns: &[Column]| match catalog.table(&part_name(view.id, number)) {
            Some(table) => Ok(table.id),
            None if is_new => Ok(catalog.create_table(&part_name(view.id, number), definitions(columns)?)?.id),
            None => Err(would_change()),
        };
        let cut = match run.over_streams(&prepared, &[], &planned_on)? {
            Some(mut query) => {
                split((&query.plan, &mut query.ids), Some(view.id), (&planned_on, &prepared.statement), &mut part)?
            }
            None => None,
        };
        let Some(mut split) = cut else {
            if !is_new {
                return Err(would_change());
            } else if view.schema.view_option("retention").is_some() {
                bail!(InvalidQuery, "retention is for a view of streams. Other views have the rows of their query");
            }
            return Ok(None);
        };
        let is_direct = !catalog.contains(&part_name(view.id, 0));
        if is_direct != split.rest.is_none() || (is_new && (view.rows() > 0 || view.packs().is_none())) {
            return Err(would_change());
        }
        let (start, retention) =
            (start_of(view.id, &split, catalog)?, retention_of(view, &split, catalog, &prepared.statement)?);
        // When the top rows expire, those that they have beaten take their places.
        let is_top = |node: &Node| matches!(node, Node::Limit(_) | Node::GroupLimit { .. });
        for part in &mut split.parts {
            if retention.iter().any(|own| own.table == part.table) {
                part.merge.take_if(|merge| merge.walk().any(|plan| is_top(&plan.node)));
            }
        }
        let (setup, limited) = (run.setup(&prepared), run.limited_setup(&prepared));
        let mut keepers = Vec::new();
        for part in &split.parts {
            fits(catalog.table_mut(part.table)?, &part.plan.columns())?;
            keepers.push(Keeper::new(part, &start, catalog, setup.clone(), limited.clone())?);
        }
        let mut definition = catalog.table_mut(view.id)?.schema.view.clone();
        definition.iter_mut().for_each(|definition| definition.rerun_reason = None);
        let Setup { context, .. } = limited;
        Ok(Some(FedView { split, definition, keepers, state: context.budget, retention }))
    }

    /// The views that read it stop too, since they can no longer be planned.
    pub(super) fn stop_view(
        &self,
        id: TableId,
        cause: &Error,
        catalog: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let name = catalog.table_mut(id)?.name.clone();
        let reason = format!(
            "The materialized view \"{name}\" has stopped, and lacks later rows: {}. Create it again, with a time bound \
             or a higher state_limit. SET read_stopped_views = true to read the rows that it has",
            cause.message
        );
        let mut stopping = vec![id];
        while !stopping.is_empty() {
            for id in stopping.drain(..) {
                set_option(catalog, id, Materialized::STOPPED, reason.clone())?;
            }
            for view in
                catalog.tables().filter(|table| table.schema.view.is_some() && table.schema.stop_reason().is_none())
            {
                let planned = self.run_for_view(view, context)?.prepare(catalog);
                stopping.extend(planned.is_err_and(|error| error.message.contains(&reason)).then_some(view.id));
            }
        }
        Ok(())
    }
}

impl FedView {
    pub fn streams(&self) -> impl Iterator<Item = TableId> {
        self.keepers.iter().flat_map(|keeper| keeper.feed.streams())
    }

    pub fn needs(&self) -> impl Iterator<Item = Needs> {
        self.keepers.iter().map(|keeper| keeper.feed.needs())
    }

    /// Gives the cause if the view must stop. Its tables are then as they were.
    pub async fn advance(
        &mut self,
        id: TableId,
        before: &Catalog,
        after: &mut Catalog,
        context: &TaskContext,
    ) -> Result<Option<Error>> {
        let mut next = after.clone();
        let has_begun = before.table_by_id(id).is_some_and(|view| view.schema.view_option(START).is_some());
        let held = self.state.used();
        match self.feed(id, Some(before).filter(|_| has_begun), &mut next, context).await {
            Ok(()) => *after = next,
            // A small view is not to blame when others have taken the memory.
            Err(error)
                if error.code == ErrorCode::OutOfMemory
                    && has_begun
                    && (error.message.contains(STATE_LIMIT) || held > context.budget.limit() / 4) =>
            {
                return Ok(Some(error));
            }
            Err(error) => return Err(in_view(after.table_mut(id)?, error)),
        }
        Ok(None)
    }

    async fn feed(
        &mut self,
        id: TableId,
        before: Option<&Catalog>,
        after: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let before = Vec::from_iter(before.into_iter().flat_map(streams_of).cloned());
        for keeper in &mut self.keepers {
            keeper.advance(&before, after).await?;
        }
        for retention @ &Retention { table, column, .. } in &self.retention {
            let mut table = Table::clone(after.table_by_id(table).expect("a view has its tables"));
            let (rows, unit) = (table.rows(), &table.columns[column].data_type);
            let watermarks = self.streams().map(|id| super::idle::watermark_in(after.table_by_id(id)?, unit));
            let Some(latest) = table.latest_time(column) else { continue };
            table.delete_before(column, retention.horizon(latest, watermarks.min().flatten()), context).await?;
            if table.rows() < rows {
                after.replace_table(table)?;
            }
        }
        let parts = self
            .keepers
            .iter()
            .filter(|keeper| keeper.table != id)
            .filter_map(|keeper| after.table_by_id(keeper.table));
        let (held, limit) = (self.state.used() + parts.map(|part| part.data_bytes()).sum::<u64>(), self.state.limit());
        if held > limit {
            return Err(error!(OutOfMemory, "it holds {held} bytes, and its {STATE_LIMIT} is {limit}"));
        }
        Ok(())
    }
}
