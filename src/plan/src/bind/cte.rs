//! WITH. A query that is used once takes the place of its use; one that is used more often runs once and is shared.

use basalt_storage::fold_name;
use basalt_types::{Result, bail, error};
use sqlparser::ast::{self, CteAsMaterialized};

use super::from::alias_columns;
use super::location::Locate;
use super::query::column_exprs;
use super::scope::Name;
use super::{Binder, Relation, check_height, refuse};
use crate::logical::{Column, Node, Plan, SharedId};

const MAX_CTES: usize = 1_000;

pub struct Cte<'a> {
    pub name: Name,
    syntax: &'a ast::Cte,
    /// How many frames were open where it is defined.
    levels: usize,
    reading: Reading,
}

enum Reading {
    /// Bound anew for each use, because it reads outer columns or is NOT MATERIALIZED.
    Repeated,
    Shared(SharedId, Box<Relation>),
}

pub fn is_scan_of(plan: &Plan, shared: SharedId) -> bool {
    matches!(plan.node, Node::SharedScan { id, .. } if id == shared)
}

/// Puts `definition` in place of the one scan of it.
fn inline(plan: &mut Plan, shared: SharedId, definition: Plan) {
    let mut plans = vec![plan];
    while let Some(plan) = plans.pop() {
        if is_scan_of(plan, shared) {
            let columns = plan.columns().iter().map(|column| column.id).zip(column_exprs(&definition)).collect();
            *plan = definition.then(Node::Project(columns));
            return;
        }
        plans.extend(&mut plan.inputs);
    }
}

impl<'a> Binder<'a> {
    pub(super) fn with_ctes(
        &mut self,
        with: Option<&'a ast::With>,
        body: &mut dyn FnMut(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = with else { return body(self) };
        if cte_tables.len() > MAX_CTES {
            bail!(LimitExceeded, "A WITH clause can define at most {MAX_CTES} queries");
        }
        let outer = self.ctes.len();
        for syntax in cte_tables {
            self.define(syntax, *recursive, outer).at(&syntax.alias.name)?;
        }
        let Relation { mut plan, names } = body(self)?;
        for cte in self.ctes.split_off(outer).into_iter().rev() {
            let Reading::Shared(id, definition) = cte.reading else { continue };
            match plan.walk().filter(|plan| is_scan_of(plan, id)).count() {
                0 => {}
                1 if !matches!(cte.syntax.materialized, Some(CteAsMaterialized::Materialized)) => {
                    inline(&mut plan, id, definition.plan);
                }
                _ => {
                    let columns = column_exprs(&definition.plan);
                    let kept = self.project(definition.plan, columns, &definition.names)?;
                    plan = Plan::new(Node::Share(id), vec![kept, plan]);
                }
            }
            check_height(&plan)?;
        }
        Ok(Relation { plan, names })
    }

    /// The first `outer` of the CTEs in sight belong to other WITH clauses.
    fn define(&mut self, syntax: &'a ast::Cte, recursive: bool, outer: usize) -> Result<()> {
        let (name, levels, reads) = (Name::new(&syntax.alias.name.value), self.frames.len(), self.reads.len());
        if self.ctes[outer..].iter().any(|earlier| earlier.name.key == name.key) {
            return Err(error!(AlreadyExists, "WITH defines \"{}\" twice", name.text));
        }
        if recursive && let Some(relation) = self.recursive_definition(syntax)? {
            let id = self.progress.ids.shared();
            self.define_shared(syntax, id, relation);
            return Ok(());
        }
        let relation = self.definition(syntax)?;
        let is_correlated = self.innermost_read(reads, levels).is_some();
        let reading = if is_correlated || matches!(syntax.materialized, Some(CteAsMaterialized::NotMaterialized)) {
            Reading::Repeated
        } else {
            Reading::Shared(self.progress.ids.shared(), Box::new(relation))
        };
        self.ctes.push(Cte { name, syntax, levels, reading });
        Ok(())
    }

    pub(super) fn define_shared(&mut self, syntax: &'a ast::Cte, id: SharedId, relation: Relation) {
        let (name, reading) = (Name::new(&syntax.alias.name.value), Reading::Shared(id, Box::new(relation)));
        self.ctes.push(Cte { name, syntax, levels: self.frames.len(), reading });
    }

    /// The definition of a CTE in sight.
    pub(super) fn shared_plan(&self, shared: SharedId) -> Option<&Plan> {
        self.ctes.iter().find_map(|cte| match &cte.reading {
            Reading::Shared(id, definition) if *id == shared => Some(&definition.plan),
            _ => None,
        })
    }

    /// Lets a plan that may read the CTEs in sight run by itself.
    pub(super) fn with_shared_ctes(&self, plan: Plan) -> Plan {
        self.ctes.iter().rev().fold(plan, |plan, cte| match &cte.reading {
            Reading::Shared(id, definition) if plan.walk().any(|plan| is_scan_of(plan, *id)) => {
                Plan::new(Node::Share(*id), vec![definition.plan.clone(), plan])
            }
            _ => plan,
        })
    }

    fn definition(&mut self, syntax: &'a ast::Cte) -> Result<Relation> {
        let ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } = syntax;
        refuse(&[(from.is_some(), "FROM directly after a WITH query")])?;
        let Relation { plan, names } = self.query(query)?;
        Ok(Relation { plan, names: alias_columns(names, alias)? })
    }

    pub(super) fn read_cte(&mut self, name: &str) -> Result<Option<Relation>> {
        let key = fold_name(name);
        let Some(index) = self.ctes.iter().rposition(|cte| cte.name.key == key) else { return Ok(None) };
        let Cte { syntax, levels, ref reading, .. } = self.ctes[index];
        match reading {
            Reading::Repeated => {
                // Names mean what they meant where it is defined.
                let (frames, ctes) = (self.frames.split_off(levels), self.ctes.split_off(index));
                let reads = self.reads.len();
                let relation = self.definition(syntax)?;
                let outer_reads = self.reads.split_off(reads).into_iter().filter(|read| read.level < levels);
                self.reads.extend(outer_reads);
                self.frames.extend(frames);
                self.ctes.extend(ctes);
                Ok(Some(relation))
            }
            Reading::Shared(id, definition) => {
                let (id, names, kept) = (*id, definition.names.clone(), definition.plan.columns());
                let time = self.designated(&definition.plan).and_then(|time| kept.iter().position(|own| *own == time));
                let columns =
                    self.source_columns(&names, kept.into_iter().map(|Column { data_type, .. }| data_type))?;
                self.progress.designated.extend(time.map(|position| columns[position].0.id));
                Ok(Some(Relation { plan: Plan::new(Node::SharedScan { id, columns }, Vec::new()), names }))
            }
        }
    }
}
