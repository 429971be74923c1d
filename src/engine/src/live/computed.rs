//! The materialized views that cannot be maintained.
//!
//! Their tables are empty. A statement that reads one computes it on its own snapshot, unless the last one to do so saw
//! the same versions of the same tables. So writes pay nothing, any number of them lead to one run, and no read is stale.

use std::sync::{Arc, Weak};

use basalt_plan::logical::Plan;
use basalt_storage::{Catalog, Owner, Table, TableId};
use basalt_types::task::{Work, lock, work};
use basalt_types::{Arrange, Result, TaskContext};

use super::views::in_view;
use crate::Database;
use crate::insert::encode_rows;
use crate::run::{Prepared, Run};

/// What a result was computed from. It keeps none of that alive.
#[derive(Clone, Default)]
pub(crate) struct Reads {
    schema_version: u64,
    tables: Vec<(TableId, Weak<Table>)>,
    /// Whether the result can change without any commit.
    pub ages: bool,
}

impl Reads {
    /// `catalog` has no system tables.
    pub(super) fn of(plan: &Plan, catalog: &Catalog) -> Self {
        let mut reads = Self {
            schema_version: catalog.schema_version(),
            tables: Vec::new(),
            ages: basalt_stream::reads_clock(plan) || plan.remote_tables().next().is_some(),
        };
        for id in plan.walk().filter_map(crate::planner::scanned_table) {
            match catalog.table_by_id(id) {
                Some(table) => reads.tables.push((id, Arc::downgrade(table))),
                None => reads.ages = true,
            }
        }
        reads
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.tables.extend_from_slice(&other.tables);
        self.tables.arrange_by_key(|(id, _)| *id);
        self.tables.dedup_by_key(|(id, _)| *id);
        self.ages |= other.ages;
    }

    /// Those that something still keeps alive.
    pub(super) fn tables(&self) -> Vec<Arc<Table>> {
        self.tables.iter().filter_map(|(_, table)| table.upgrade()).collect()
    }

    /// The same tables, as another snapshot with the same schema has them.
    pub(super) fn move_to(&mut self, catalog: &Catalog) {
        self.schema_version = catalog.schema_version();
        for (id, seen) in &mut self.tables {
            *seen = catalog.table_by_id(*id).map(Arc::downgrade).unwrap_or_default();
        }
    }

    pub(super) fn are_those_of(&self, catalog: &Catalog) -> bool {
        let is_same = |(id, seen): &(TableId, Weak<Table>)| {
            catalog.table_by_id(*id).is_some_and(|table| Arc::as_ptr(table) == seen.as_ptr())
        };
        self.schema_version == catalog.schema_version() && self.tables.iter().all(is_same)
    }
}

#[derive(Clone)]
pub(super) struct Computed {
    table: Table,
    pub reads: Reads,
}

impl Run {
    /// Gives the statement a snapshot in which the views that it reads have their rows.
    pub(crate) fn compute_views<'a>(&'a self, prepared: &'a mut Prepared, catalog: &'a Catalog) -> Work<'a, ()> {
        let (database, context) = (&self.session.database, &self.context);
        work(async move {
            let mut filled = prepared.with_system_tables.take().unwrap_or_else(|| catalog.clone());
            let mut views =
                Vec::from_iter(prepared.planned.tables(catalog).filter(|table| table.schema.rerun_reason().is_some()));
            views.arrange_by_key(|view| view.id);
            views.dedup_by_key(|view| view.id);
            for view in views {
                let computed = database.computed(view, &catalog.clone().seen_by(Owner::default()), context).await;
                let Computed { table, reads } = computed.map_err(|error| in_view(view, error))?;
                filled.replace_table(table)?;
                prepared.behind_views.include(&reads);
            }
            prepared.with_system_tables = Some(filled);
            Ok(())
        })
    }
}

impl Database {
    async fn computed(&self, view: &Table, catalog: &Catalog, context: &TaskContext) -> Result<Computed> {
        {
            let mut known = lock(&self.views().computed);
            match known.get(&view.id) {
                Some(computed) if !computed.reads.ages && computed.reads.are_those_of(catalog) => {
                    return Ok(computed.clone());
                }
                _ => drop(known.remove(&view.id)),
            }
        }
        let mut run = self.run_for_view(view, context)?;
        let mut prepared = run.prepare_on_data(catalog).await?;
        run.read_parts(&mut prepared, &[], catalog)?;
        let query = prepared.query()?;
        let packs = encode_rows(run.input(&prepared, query, catalog).await?, view, context).await?;
        let mut reads = Reads::of(&query.plan, catalog);
        reads.include(&prepared.behind_views);
        let computed = Computed { table: view.append(packs, context).await?, reads };
        if !computed.reads.ages {
            lock(&self.views().computed).insert(view.id, computed.clone());
        }
        Ok(computed)
    }
}
