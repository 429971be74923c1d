//! The catalog as it is stored: without temporary objects, and changed one object at a time.
//!
//! A commit may swap two names, so nothing is checked here. A name goes to the object that was last put under it.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_types::inserted;

use super::{Catalog, Macro, NameKey, Named, Owner, View, new_schema_version};
use crate::{Table, TableId, is_temporary};

/// A folded name, and what it now stands for, if anything.
type Change<T> = (String, Option<T>);

pub(crate) struct ChangedObjects {
    pub schemas: Vec<Change<String>>,
    pub views: Vec<Change<Arc<View>>>,
    pub macros: Vec<Change<Arc<Macro>>>,
}

fn differences<T: Clone + PartialEq>(old: BTreeMap<&String, &T>, new: BTreeMap<&String, &T>) -> Vec<Change<T>> {
    let dropped = old.keys().filter(|name| !new.contains_key(*name)).map(|&name| (name.clone(), None));
    let changed = new.iter().filter(|(name, object)| old.get(*name) != Some(object));
    dropped.chain(changed.map(|(&name, &object)| (name.clone(), Some(object.clone())))).collect()
}

fn shared<'a, T, U>(
    objects: &'a BTreeMap<NameKey, T>,
    wanted: impl Fn(&'a T) -> Option<&'a U>,
) -> BTreeMap<&'a String, &'a U> {
    let shared = objects.iter().take_while(|((owner, _), _)| *owner == Owner::default());
    inserted(shared.filter_map(|((_, name), object)| Some((name, wanted(object)?))))
}

impl Catalog {
    /// Whether it has no object that is stored.
    pub fn is_blank(&self) -> bool {
        let mut keys = self.names.keys().chain(self.macros.keys());
        self.schemas.is_empty() && keys.all(|(owner, _)| *owner != Owner::default())
    }

    pub(crate) fn objects_changed_since(&self, old: &Self) -> ChangedObjects {
        ChangedObjects {
            schemas: differences(inserted(old.schemas.iter()), inserted(self.schemas.iter())),
            views: differences(shared(&old.names, Named::view), shared(&self.names, Named::view)),
            macros: differences(shared(&old.macros, Some), shared(&self.macros, Some)),
        }
    }

    /// Leaves only the temporary objects, and gives the catalog as it was.
    pub(crate) fn take_stored_objects(&mut self) -> Self {
        let before = self.clone();
        Arc::make_mut(&mut self.names).retain(|(owner, _), _| *owner != Owner::default());
        Arc::make_mut(&mut self.macros).retain(|(owner, _), _| *owner != Owner::default());
        Arc::make_mut(&mut self.tables).retain(|table| is_temporary(&table.name));
        (self.schemas, self.schema_version) = (Arc::default(), new_schema_version());
        before
    }

    pub(crate) fn skip_table_ids(&mut self, next: TableId) {
        self.tables_created = self.tables_created.max(next.0);
    }

    pub(crate) fn put_table(&mut self, table: Table) {
        self.remove_table(table.id);
        let key = self.key(&table.name);
        Arc::make_mut(&mut self.names).insert(key, Named::Table(table.id));
        let position = self.tables.partition_point(|other| other.id < table.id);
        Arc::make_mut(&mut self.tables).insert(position, Arc::new(table));
    }

    pub(crate) fn remove_table(&mut self, id: TableId) {
        self.schema_version = new_schema_version();
        let Some(position) = self.position(id) else { return };
        let old = Arc::make_mut(&mut self.tables).remove(position);
        if matches!(self.names.get(&self.key(&old.name)), Some(Named::Table(named)) if *named == id) {
            self.remove_name(&old.name);
        }
    }

    /// Views come before the tables of their commit.
    pub(crate) fn set_view(&mut self, (name, view): Change<Arc<View>>) {
        set(&mut self.names, (Owner::default(), name), view.map(Named::View));
        self.schema_version = new_schema_version();
    }

    pub(crate) fn set_macro(&mut self, (name, new): Change<Arc<Macro>>) {
        set(&mut self.macros, (Owner::default(), name), new);
        self.schema_version = new_schema_version();
    }

    pub(crate) fn set_schema(&mut self, (name, spelling): Change<String>) {
        set(&mut self.schemas, name, spelling);
        self.schema_version = new_schema_version();
    }
}

fn set<K: Ord + Clone, T: Clone>(objects: &mut Arc<BTreeMap<K, T>>, key: K, object: Option<T>) {
    match object {
        Some(object) => Arc::make_mut(objects).insert(key, object),
        None => Arc::make_mut(objects).remove(&key),
    };
}
