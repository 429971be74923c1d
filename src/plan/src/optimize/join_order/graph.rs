//! The relations that adjacent joins combine, and the conditions between them.

use basalt_compute::expr::Expr;

use super::cost::{self, Tree};
use super::parts::{Parts, Relation, owners};
use crate::logical::{JoinKind, Plan};
use crate::optimize::estimate::{Estimator, MOST_ROWS};
use crate::optimize::exprs::{ColumnSet, Equality, equate};
use crate::optimize::implied::merge_classes;
use crate::optimize::join_filters::reached_scans;

/// A bit for each relation.
pub type Set = u64;

pub fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// What the cost model knows about a relation.
pub struct Vertex {
    pub kind: JoinKind,
    pub rows: f64,
    /// What it multiplies the rows of a join by: its own rows, unless it is attached by another kind than inner.
    growth: f64,
    /// The cost of computing it that falls in step with the rows that its scans give.
    pub work: f64,
    /// The cost of copying what later operators need of one row.
    pub width: f64,
    /// The relations that must be joined before it is attached.
    needs: Set,
    pub neighbours: Set,
    /// How many equalities attach it.
    pub attaching_keys: usize,
    pub keys: Vec<Key>,
    /// The attachment that holds all its tables.
    cluster: Option<String>,
}

/// A relation's part in a class.
pub struct Key {
    pub class: usize,
    expr: Expr,
    pub distinct: f64,
    /// How many rows a join filter on it would be tested on, if it reaches a scan.
    pub filterable_rows: Option<f64>,
}

/// Expressions, each on one relation, that are all equal.
pub struct Class {
    /// The relations joined by it, and those plus the ones attached by it.
    pub joined: Set,
    pub touched: Set,
    pub domain: f64,
    pub nulls_match: bool,
}

pub struct Predicate {
    expr: Expr,
    pub reads: Set,
    selectivity: f64,
}

pub struct Graph {
    relations: Vec<Relation>,
    pub vertices: Vec<Vertex>,
    pub classes: Vec<Class>,
    pub predicates: Vec<Predicate>,
    /// For each relation, the earlier ones that it shares several keys with, and how many times more rows their join
    /// gives than if the keys were independent.
    composite_keys: Vec<Vec<(usize, f64)>>,
}

impl Graph {
    pub fn new(Parts { relations, predicates }: Parts, estimator: &Estimator, carried: &ColumnSet) -> Self {
        let owners = owners(&relations);
        let reads = |expr: &Expr| expr.columns().fold(0, |set: Set, id| set | 1 << owners[&id]);
        let vertices = relations.iter().enumerate().map(|(index, relation)| {
            let needs = relation.conditions.iter().fold(0, |set, condition| set | reads(condition)) & !(1 << index);
            Vertex::new(relation, needs, estimator, carried)
        });
        let vertices = vertices.collect();
        let mut graph =
            Self { relations, vertices, classes: Vec::new(), predicates: Vec::new(), composite_keys: Vec::new() };
        graph.add_predicates(&predicates, &reads, estimator);
        graph.add_attaching_keys(&reads, estimator);
        graph.find_composite_keys(estimator);
        graph.find_neighbours();
        graph
    }

    /// The relation, if `set` is a single one that is not attached.
    fn sole_inner(&self, set: Set) -> Option<usize> {
        members(set).next().filter(|&index| set.is_power_of_two() && self.vertices[index].kind == JoinKind::Inner)
    }

    /// Whether one cluster can join all of these.
    pub fn is_remote(&self, set: Set) -> bool {
        let mut clusters = members(set).map(|index| &self.vertices[index].cluster);
        clusters.next().is_some_and(|first| first.is_some() && clusters.all(|other| other == first))
    }

    /// The relation, if `set` is a single one that is attached.
    pub fn sole_attached(&self, set: Set) -> Option<&Vertex> {
        let vertex = &self.vertices[members(set).next()?];
        (set.is_power_of_two() && vertex.kind != JoinKind::Inner).then_some(vertex)
    }

    fn add_predicates(&mut self, predicates: &[Expr], reads: &dyn Fn(&Expr) -> Set, estimator: &Estimator) {
        let mut classes = [Vec::new(), Vec::new()];
        for expr in predicates {
            let is_member = |side| self.sole_inner(reads(side)).is_some();
            match Equality::of(expr)
                .filter(|pair| is_member(pair.left) && is_member(pair.right) && pair.left != pair.right)
            {
                Some(pair) => merge_classes(&mut classes[usize::from(pair.nulls_match)], pair.left, pair.right),
                None => self.add_predicate(expr.clone(), reads(expr), estimator),
            }
        }
        for (classes, nulls_match) in classes.into_iter().zip([false, true]) {
            for exprs in classes {
                let class = self.add_class(nulls_match);
                for expr in exprs {
                    let relation = reads(expr).trailing_zeros() as usize;
                    match self.vertices[relation].key(class) {
                        Some(key) => {
                            let within = equate(key.expr.clone(), expr.clone(), nulls_match);
                            self.add_predicate(within, 1 << relation, estimator);
                        }
                        None => self.add_key(relation, class, expr, estimator),
                    }
                }
            }
        }
    }

    fn add_predicate(&mut self, expr: Expr, reads: Set, estimator: &Estimator) {
        let selectivity = estimator.selectivity(std::slice::from_ref(&expr));
        self.predicates.push(Predicate { expr, reads: reads.max(1), selectivity });
    }

    fn add_class(&mut self, nulls_match: bool) -> usize {
        self.classes.push(Class { joined: 0, touched: 0, domain: 1.0, nulls_match });
        self.classes.len() - 1
    }

    fn add_key(&mut self, relation: usize, class: usize, expr: &Expr, estimator: &Estimator) {
        let distinct = estimator.values(expr).distinct;
        let scans = expr.as_column().into_iter().flat_map(|id| reached_scans(&self.relations[relation].plan, id));
        let filterable_rows = scans.map(|(scan, _)| scan.rows()).reduce(|sum, rows| sum + rows);
        self.vertices[relation].keys.push(Key { class, expr: expr.clone(), distinct, filterable_rows });
        let class = &mut self.classes[class];
        class.domain = class.domain.max(distinct);
        class.touched |= 1 << relation;
        if self.vertices[relation].kind == JoinKind::Inner {
            class.joined |= 1 << relation;
        }
    }

    /// An attached relation takes part in classes only so that the cost model sees the join filters along them.
    fn add_attaching_keys(&mut self, reads: &dyn Fn(&Expr) -> Set, estimator: &Estimator) {
        for index in 0..self.relations.len() {
            let (own, conditions) = (self.relations[index].plan.column_set(), self.relations[index].conditions.clone());
            for pair in conditions.iter().filter_map(|condition| Equality::across(condition, &own)) {
                self.vertices[index].attaching_keys += 1;
                let Some(other) = self.sole_inner(reads(pair.left)).filter(|_| !pair.nulls_match) else { continue };
                let known = self.vertices[other].keys.iter().find(|key| key.expr == *pair.left).map(|key| key.class);
                let class = known.unwrap_or_else(|| {
                    let class = self.add_class(false);
                    self.add_key(other, class, pair.left, estimator);
                    class
                });
                if self.vertices[index].key(class).is_none() {
                    self.add_key(index, class, pair.right, estimator);
                }
            }
        }
    }

    fn find_composite_keys(&mut self, estimator: &Estimator) {
        let correction = |later: &Vertex, earlier: &Vertex| {
            let pairs =
                Vec::from_iter(later.keys.iter().filter_map(|key| Some((&key.expr, &earlier.key(key.class)?.expr))));
            let independent = || pairs.iter().map(|pair| estimator.joint_domain(&[*pair])).product::<f64>();
            let is_composite = pairs.len() > 1 && later.kind == JoinKind::Inner && earlier.kind == JoinKind::Inner;
            is_composite.then(|| independent().min(MOST_ROWS) / estimator.joint_domain(&pairs))
        };
        let corrections = self.vertices.iter().enumerate().map(|(later, vertex)| {
            (0..later).filter_map(|earlier| Some((earlier, correction(vertex, &self.vertices[earlier])?))).collect()
        });
        self.composite_keys = corrections.collect();
    }

    fn find_neighbours(&mut self) {
        let attachments = self.vertices.iter().enumerate().map(|(index, vertex)| vertex.needs | 1 << index);
        let classes = self.classes.iter().map(|class| class.joined);
        let links = Vec::from_iter(attachments.chain(classes).chain(self.predicates.iter().map(|test| test.reads)));
        for link in links {
            members(link).for_each(|index| self.vertices[index].neighbours |= link);
        }
    }

    /// Whether `left` and `right`, in some order, can be the two inputs of a join.
    pub fn can_join(&self, left: Set, right: Set) -> bool {
        match (self.sole_attached(left), self.sole_attached(right)) {
            (None, None) => true,
            (None, Some(attached)) => attached.needs & !left == 0,
            (Some(attached), None) => attached.needs & !right == 0,
            (Some(_), Some(_)) => false,
        }
    }

    fn is_tested_within(&self, predicate: &Predicate, set: Set) -> bool {
        predicate.reads & !set == 0 && self.sole_attached(set).is_none()
    }

    /// The predicates that can first be tested on the join of `left` and `right`.
    pub fn predicates_between(&self, left: Set, right: Set) -> impl Iterator<Item = &Predicate> {
        self.predicates.iter().filter(move |predicate| {
            let within = |set| self.is_tested_within(predicate, set);
            within(left | right) && !within(left) && !within(right)
        })
    }

    /// The rows of the join of these relations, in whatever order.
    pub fn rows(&self, set: Set) -> f64 {
        if let Some(attached) = self.sole_attached(set) {
            return attached.rows;
        }
        // Each class divides by the distinct values of all its members but the one with the fewest.
        let mut fewest = vec![None; self.classes.len()];
        let mut rows = 1.0_f64;
        for index in members(set) {
            let vertex = &self.vertices[index];
            rows *= vertex.growth;
            for key in vertex.keys.iter().filter(|_| vertex.kind == JoinKind::Inner) {
                let earlier: Option<f64> = fewest[key.class];
                rows /= earlier.map_or(1.0, |earlier| earlier.max(key.distinct));
                fewest[key.class] = Some(earlier.map_or(key.distinct, |earlier| earlier.min(key.distinct)));
            }
            let partner = self.composite_keys[index].iter().find(|(earlier, _)| set & 1 << earlier != 0);
            rows = (rows * partner.map_or(1.0, |(_, correction)| *correction)).min(MOST_ROWS * MOST_ROWS);
        }
        (rows * self.selectivity_within(set)).clamp(1.0, MOST_ROWS)
    }

    fn selectivity_within(&self, set: Set) -> f64 {
        let tested = self.predicates.iter().filter(|predicate| self.is_tested_within(predicate, set));
        tested.map(|predicate| predicate.selectivity).product()
    }

    /// Takes the relations out of the graph, joined in the shape of `tree`.
    pub fn assemble(&mut self, tree: &Tree) -> Plan {
        let Some((left, right)) = &tree.inputs else {
            let own = self.predicates.iter().filter(|predicate| self.is_tested_within(predicate, tree.set));
            let own = own.map(|predicate| predicate.expr.clone()).collect();
            return self.relations[tree.set.trailing_zeros() as usize].plan.take().filtered(own);
        };
        let mut predicates = Vec::from_iter(self.predicates_between(left.set, right.set).map(|test| test.expr.clone()));
        let (left_plan, right_plan) = (self.assemble(left), self.assemble(right));
        if let Some(attached) = [left.set, right.set].into_iter().find(|&side| self.sole_attached(side).is_some()) {
            let conditions = std::mem::take(&mut self.relations[attached.trailing_zeros() as usize].conditions);
            return Plan::join(self.kind(left.set, right.set), left_plan, right_plan, conditions).filtered(predicates);
        }
        let keys = self.classes.iter().enumerate().filter_map(|(index, class)| {
            // The smallest relation's column is the likeliest to have narrow codes and to be kept anyway.
            let member = |side: Set| {
                let vertices = members(class.joined & side).map(|relation| &self.vertices[relation]);
                Some(vertices.min_by(|left, right| left.rows.total_cmp(&right.rows))?.key(index)?.expr.clone())
            };
            Some(equate(member(left.set)?, member(right.set)?, class.nulls_match))
        });
        predicates.splice(0..0, keys);
        Plan::join(JoinKind::Inner, left_plan, right_plan, predicates)
    }

    pub fn kind(&self, left: Set, right: Set) -> JoinKind {
        match (self.sole_attached(left), self.sole_attached(right)) {
            (_, Some(attached)) => attached.kind,
            (Some(attached), _) => attached.kind.swapped().expect("only kinds with a mirror image are reordered"),
            _ => JoinKind::Inner,
        }
    }
}

impl Vertex {
    fn new(relation: &Relation, needs: Set, estimator: &Estimator, carried: &ColumnSet) -> Self {
        let Relation { plan, kind, conditions } = relation;
        let kept = plan.columns().into_iter().filter(|column| carried.contains(&column.id));
        Self {
            kind: *kind,
            rows: plan.rows(),
            growth: estimator.growth(*kind, conditions, plan),
            work: cost::work_within(plan),
            width: kept.map(|column| cost::copying(&column.data_type)).sum(),
            needs,
            neighbours: 0,
            attaching_keys: 0,
            keys: Vec::new(),
            cluster: plan.cluster().map(String::from),
        }
    }

    pub fn key(&self, class: usize) -> Option<&Key> {
        self.keys.iter().find(|key| key.class == class)
    }
}
