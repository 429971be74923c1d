//! Keeps materialized views current.
//!
//! A view's rows are a table, which each statement changes along with the tables that it writes to. So a view is
//! committed, rolled back, stored and replicated as they are. The state of its operators is only a cache: where that is
//! missing, as after a reopen, the view is computed afresh at the next write that concerns it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use basalt_plan::logical::Node;
use basalt_plan::{view_columns, view_settings};
use basalt_storage::{Catalog, Materialized, Owner, Schema, Store, Table, TableId};
use basalt_stream::{Contents, Pending};
use basalt_types::task::lock;
use basalt_types::{Error, Result, TaskContext, bail};

use super::computed::Computed;
use super::query::Standing;
use crate::Database;
use crate::run::Run;
use crate::session::Session;

#[derive(Default)]
pub(crate) struct Views {
    /// A writer takes one out while it works on it, so a failure or a cancellation drops it.
    keepers: Mutex<BTreeMap<TableId, Box<Keeper>>>,
    pub(super) computed: Mutex<BTreeMap<TableId, Computed>>,
}

struct Keeper {
    standing: Standing,
    contents: Contents,
}

/// Says in which view an error arose. Its position is not one in the statement's text.
pub(crate) fn in_view(view: &Table, error: Error) -> Error {
    error.without_position().reword(|message| format!("In materialized view \"{}\": {message}", view.name))
}

fn definition(view: &Table) -> &Materialized {
    view.schema.view.as_ref().expect("the table is a view's")
}

impl Database {
    pub(crate) fn run_for_view(&self, view: &Table, context: &TaskContext) -> Result<Run> {
        let session = Arc::new(Session::new(self.clone()));
        session.configure(&view_settings(definition(view))?);
        let context = TaskContext { progress: Arc::default(), ..context.clone() };
        let mut run = Run::new(session, context, self.planner().as_written(&definition(view).sql)?, Vec::new());
        run.view = Some((view.id, view.name.clone()));
        Ok(run)
    }

    /// Brings the views in `after` up to date with their tables, each after the views that it reads.
    pub(crate) async fn maintain_views(
        &self,
        before: &Catalog,
        after: &mut Catalog,
        context: &TaskContext,
    ) -> Result<()> {
        let waiting = VecDeque::from_iter(
            after
                .tables()
                .filter(|table| table.schema.view.is_some() && !crate::streams::is_kept_by_streams(table, after))
                .map(|view| view.id),
        );
        lock(&self.views().keepers).retain(|id, _| waiting.binary_search(id).is_ok());
        lock(&self.views().computed).retain(|_, computed| computed.reads.are_those_of(after));
        if !waiting.is_empty() {
            let (before, mut shared) =
                (before.clone().seen_by(Owner::default()), after.clone().seen_by(Owner::default()));
            Box::pin(Round { database: self, before: &before, after: &mut shared, context }.run(waiting)).await?;
            *after = shared.seen_by(after.viewer());
        }
        Ok(())
    }
}

/// The work on all views for one statement.
struct Round<'a> {
    database: &'a Database,
    before: &'a Catalog,
    after: &'a mut Catalog,
    context: &'a TaskContext,
}

impl Round<'_> {
    async fn run(mut self, mut waiting: VecDeque<TableId>) -> Result<()> {
        let mut passed_over = 0;
        while let Some(id) = waiting.pop_front() {
            let view = self.after.table_by_id(id).expect("no view goes meanwhile").clone();
            if self.maintain(&view, &waiting).await.map_err(|error| in_view(&view, error))? {
                passed_over = 0;
            } else if passed_over > waiting.len() {
                bail!(InvalidQuery, "Materialized view \"{}\" is defined in terms of itself", view.name);
            } else {
                waiting.push_back(id);
                passed_over += 1;
            }
        }
        Ok(())
    }

    async fn plan(&self, view: &Table, catalog: &Catalog) -> Result<Standing> {
        Box::pin(Standing::new(self.database.run_for_view(view, self.context)?, catalog)).await
    }

    /// The view's keeper as of the start of the statement, unless the view is new.
    async fn keeper_before(&self, id: TableId) -> Option<Box<Keeper>> {
        let known = lock(&self.database.views().keepers).remove(&id);
        if known.as_ref().is_some_and(|keeper| keeper.standing.is_planned_for(self.before)) {
            return known;
        }
        let standing = self.plan(self.before.table_by_id(id)?, self.before).await.ok()?;
        let Some(mut keeper) = known else { return Some(Box::new(Keeper { standing, contents: Contents::default() })) };
        keeper.standing.replace(standing);
        Some(keeper)
    }

    /// False if the view reads one that is still `waiting`.
    async fn maintain(&mut self, view: &Arc<Table>, waiting: &VecDeque<TableId>) -> Result<bool> {
        let mut known = self.keeper_before(view.id).await;
        let replanned = match known.as_ref().is_some_and(|keeper| keeper.standing.is_planned_for(self.after)) {
            true => None,
            false => Some(self.plan(view, self.after).await.map_err(|mut error| {
                error.message += ". Drop the view first, or keep what it uses";
                error
            })?),
        };
        let standing = replanned.as_ref().or(known.as_ref().map(|keeper| &keeper.standing)).expect("one was planned");
        if standing.tables(self.after).any(|table| table.id == view.id || waiting.contains(&table.id)) {
            lock(&self.database.views().keepers).extend(known.map(|keeper| (view.id, keeper)));
            return Ok(false);
        }
        let (mut keeper, is_same) = match (known.take(), replanned) {
            (Some(mut keeper), replanned) => {
                let is_same = replanned.is_none_or(|standing| keeper.standing.replace(standing));
                (keeper, is_same)
            }
            (None, standing) => (
                Box::new(Keeper { standing: standing.expect("one was planned"), contents: Contents::default() }),
                false,
            ),
        };
        let is_written =
            |table: &Arc<Table>| !self.before.table_by_id(table.id).is_some_and(|old| Arc::ptr_eq(old, table));
        let is_current = match (&definition(view).rerun_reason, &keeper.standing.rerun_reason) {
            (None, None) if is_same && keeper.standing.tables(self.after).any(is_written) => {
                self.follow(view, &mut keeper).await?
            }
            (stored, planned) => is_same && stored.is_some() == planned.is_some(),
        };
        if !is_current {
            Box::pin(self.refill(view, &mut keeper)).await?;
        }
        lock(&self.database.views().keepers).insert(view.id, keeper);
        Ok(true)
    }

    /// Applies the statement's changes. False if the view must be computed afresh.
    async fn follow(&mut self, view: &Arc<Table>, Keeper { standing, contents }: &mut Keeper) -> Result<bool> {
        let mut pending = Pending::new(&self.context.budget);
        // The operators may have seen writes that were rolled back since, as the view's rows were.
        if !standing.advance(self.before, &mut |_| Ok(())).await
            || !standing.advance(self.after, &mut |delta| pending.add(delta)).await
        {
            return Ok(false);
        }
        match contents.apply(view, pending, self.context).await {
            Ok(Some(table)) => self.after.replace_table(table).map(|()| true),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Gives the view the columns of its query, and the rows too unless they are computed when it is read.
    async fn refill(&mut self, view: &Table, Keeper { standing, contents }: &mut Keeper) -> Result<()> {
        let columns = view_columns(&view.name, &standing.query().fields, &definition(view).column_names)?;
        let rerun_reason = standing.rerun_reason.clone();
        // Groups and top rows are replaced all the time, which a row table does most cheaply.
        let replaces = |node: &Node| matches!(node, Node::Aggregate { .. } | Node::Limit(_) | Node::GroupLimit { .. });
        let is_volatile = rerun_reason.is_none() && standing.query().plan.walk().any(|plan| replaces(&plan.node));
        let schema = Schema {
            store: if is_volatile { Store::Row } else { Store::Column },
            view: Some(Materialized { rerun_reason, ..definition(view).clone() }),
            ..Schema::clone(&view.schema)
        };
        let is_redefined = *view.columns != columns || *view.schema != schema;
        let mut table = view.emptied(columns.into(), Arc::new(schema));
        *contents = Contents::default();
        while standing.rerun_reason.is_none() {
            let (dataflow, mut pending) = (standing.compile(false, self.context)?, Pending::new(&self.context.budget));
            if standing.start(dataflow, self.after, &mut |delta| pending.add(delta)).await? {
                let empty = Arc::new(table);
                table = contents.apply(&empty, pending, self.context).await?.unwrap_or_else(|| Table::clone(&empty));
                break;
            }
        }
        if is_redefined { self.after.alter_table(table) } else { self.after.replace_table(table) }
    }
}
