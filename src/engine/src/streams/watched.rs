//! Streams in a live query. It is like a view that is created when the query starts, but whose parts nobody else sees.

use std::sync::Arc;

use basalt_plan::logical::Column;
use basalt_storage::{Catalog, INTERNAL_PREFIX, Table, TableId};
use basalt_stream::{Keeper, split};
use basalt_types::{Result, bail};

use super::plan::definitions;
use super::reader::Following;
use crate::run::Run;

/// No database has so many tables.
pub(super) fn private_part(number: usize) -> TableId {
    TableId(u64::MAX / 2 + number as u64)
}

pub(crate) struct Watched {
    following: Following,
    keepers: Vec<Keeper>,
    parts: Vec<Arc<Table>>,
}

impl Watched {
    /// `None` unless the query reads a stream that forgets.
    pub fn open(run: Run, catalog: &Catalog) -> Result<Option<Self>> {
        if !catalog.tables().any(|table| table.schema.forgets()) || run.statement.shape.parsed.may_pivot() {
            return Ok(None);
        }
        let planned = Following::plan(run, catalog)?;
        let Some((mut following, prepared)) =
            planned.filter(|(_, prepared)| prepared.forgetting_stream(catalog).is_some())
        else {
            return Ok(None);
        };
        if prepared.with_system_tables.is_some() {
            bail!(InvalidQuery, "A live query cannot read both a stream and a system table");
        }
        let (mut parts, mut query) = (Vec::new(), following.query.clone());
        let mut part = |number, columns: &[Column]| {
            let mut table = Table::clone(&*Catalog::default().create_table(INTERNAL_PREFIX, definitions(columns)?)?);
            table.id = private_part(number);
            parts.push(Arc::new(table));
            Ok(private_part(number))
        };
        let Some(split) = split((&query.plan, &mut query.ids), None, (catalog, &prepared.statement), &mut part)? else {
            return Ok(None);
        };
        let (first, run) = (Following::first(catalog), &following.run);
        let (setup, limited) = (run.setup(&prepared), run.limited_setup(&prepared));
        let keepers = split.parts.iter().map(|part| Keeper::new(part, &first, catalog, setup.clone(), limited.clone()));
        let keepers = keepers.collect::<Result<Vec<_>>>()?;
        following.begin(&Vec::from_iter(keepers.iter().map(|keeper| &keeper.feed)), catalog)?;
        following.seen.retain(|stream| stream.schema.forgets());
        Ok(Some(Self { following, keepers, parts }))
    }

    /// A committed snapshot with the parts in it, unless they are behind it.
    pub fn current(&self, catalog: Catalog) -> Option<Catalog> {
        (!self.following.has_news(&catalog)).then(|| catalog.with_unnamed(&self.parts))
    }

    /// Brings the parts up to a committed snapshot, and gives that with them in it.
    pub async fn advance(&mut self, catalog: Catalog) -> Result<Catalog> {
        self.following.check(&catalog)?;
        let mut catalog = catalog.with_unnamed(&self.parts);
        for keeper in &mut self.keepers {
            keeper.advance(&self.following.seen, &mut catalog).await?;
        }
        self.following.note_read(&catalog);
        self.parts = self.parts.iter().filter_map(|part| catalog.table_by_id(part.id).cloned()).collect();
        Ok(catalog)
    }
}
