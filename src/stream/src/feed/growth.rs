//! Finds the parts of a plan whose rows only ever grow, how far their times have come, and which old rows they need.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Join, JoinKind, Node, Plan};
use basalt_storage::{Catalog, TableId};

use crate::frontier::{Frontier, Mark};
use crate::join::{Bounds, Keeping, counts_matches, gives_unmatched};

type Times = Vec<(ColumnId, Frontier)>;

/// What is known of one operator. The tree has the shape of the plan.
pub(crate) struct Growth {
    /// Present if rows only come, and come from streams: the columns that no later row is early in.
    pub times: Option<Times>,
    /// Whether it has seen rows that no table keeps, or has a join that forgets.
    pub forgets: bool,
    pub bounds: Option<Bounds>,
    pub keeping: [Keeping; 2],
    pub inputs: Vec<Growth>,
}

pub(super) struct Survey<'a> {
    pub catalog: &'a Catalog,
    pub statement: &'a Arc<StatementContext>,
    pub marks: BTreeMap<TableId, Mark>,
}

fn frontier_of(times: &Times, id: ColumnId) -> Option<&Frontier> {
    times.iter().find(|(known, _)| *known == id).map(|(_, frontier)| frontier)
}

fn has_column(plan: &Plan, id: ColumnId) -> bool {
    plan.columns().iter().any(|column| column.id == id)
}

impl Survey<'_> {
    pub fn growth(&mut self, plan: &Plan) -> Growth {
        let inputs = Vec::from_iter(plan.inputs.iter().map(|input| self.growth(input)));
        let forgets = inputs.iter().any(|input| input.forgets);
        let mut growth = Growth { times: None, forgets, bounds: None, keeping: Default::default(), inputs };
        let below = growth.inputs.first().and_then(|input| input.times.as_ref());
        growth.times = match &plan.node {
            Node::Scan(scan) => {
                let stream = self.catalog.table_by_id(scan.table).and_then(|table| table.schema.stream.as_ref());
                growth.forgets = stream.is_some_and(|stream| stream.forgets);
                stream.map(|stream| {
                    let mark = self.marks.entry(scan.table).or_insert_with(|| Arc::new(i64::MIN.into()));
                    let is_time = |position| stream.watermark.is_some_and(|watermark| watermark.column == position);
                    let times = scan.columns.iter().filter(|(_, position)| is_time(*position));
                    times.map(|(column, _)| (column.id, Frontier(vec![(mark.clone(), 0)]))).collect()
                })
            }
            Node::Filter(_) => below.cloned(),
            Node::Project(outputs) => below.map(|times| {
                let passed =
                    |(id, expr): &(ColumnId, Expr)| Some((*id, frontier_of(times, expr.as_column()?)?.clone()));
                outputs.iter().filter_map(passed).collect()
            }),
            Node::UnionAll(_) => union_times(plan, &growth.inputs),
            Node::Join(join) if join.kind != JoinKind::Single => self.join_times(plan, join, &mut growth),
            _ => None,
        };
        growth
    }

    fn join_times(&self, plan: &Plan, join: &Join, growth: &mut Growth) -> Option<Times> {
        let (columns, inputs) = ([0, 1].map(|side| plan.inputs[side].columns()), &growth.inputs);
        let has_watermark = |id| inputs.iter().flat_map(|input| &input.times).any(|own| frontier_of(own, id).is_some());
        growth.bounds = Bounds::find(join, [&columns[0], &columns[1]], &has_watermark, self.statement);
        let [Some(left), Some(right)] = [&inputs[0].times, &inputs[1].times] else {
            // A row of a stream looks a table up as it is then, and is done with it.
            let stream = inputs.iter().position(|input| input.times.is_some() && input.forgets)?;
            let is_table = !inputs[1 - stream].forgets && !counts_matches(join.kind, 1 - stream);
            growth.keeping[stream].is_fleeting = true;
            let is_maintained = crate::rerun_reason(&plan.inputs[1 - stream], self.catalog).is_none();
            return inputs[stream].times.clone().filter(|_| is_table && is_maintained);
        };
        let mut times = Times::new();
        for (side, (own, other)) in [(left, right), (right, left)].into_iter().enumerate() {
            let horizon = growth.bounds.as_ref().and_then(|bounds| {
                let horizon = frontier_of(other, bounds.columns[1 - side])?.behind(bounds.reach(side).ahead()?);
                let column = bounds.columns[side];
                times.extend(frontier_of(own, column).map(|own| (column, own.and(&horizon))));
                Some(horizon)
            });
            let awaits_expiry = gives_unmatched(join.kind, side);
            if awaits_expiry && horizon.is_none() {
                return None;
            }
            growth.keeping[side] = Keeping { horizon, awaits_expiry, is_fleeting: false };
        }
        growth.forgets |= growth.keeping.iter().any(|keeping| keeping.horizon.is_some());
        Some(times)
    }
}

fn union_times(plan: &Plan, inputs: &[Growth]) -> Option<Times> {
    let branches = inputs.iter().map(|input| input.times.as_ref()).collect::<Option<Vec<_>>>()?;
    let mut frontiers = vec![Some(Frontier(Vec::new())); plan.columns().len()];
    for (times, input) in branches.into_iter().zip(&plan.inputs) {
        for (frontier, column) in frontiers.iter_mut().zip(input.columns()) {
            *frontier = frontier.as_ref().zip(frontier_of(times, column.id)).map(|(all, own)| all.and(own));
        }
    }
    Some(plan.columns().iter().zip(frontiers).filter_map(|(column, frontier)| Some((column.id, frontier?))).collect())
}

/// The rows that it takes to fill the joins again: those not before any of these times, or with `None` all.
pub(super) type Need<Column = ColumnId> = Option<Vec<(Column, Frontier)>>;

impl Growth {
    /// The operators of a growing plan that streams pass through.
    pub fn list<'a>(&'a self, plan: &'a Plan, growing: &mut Vec<(&'a Plan, &'a Growth)>) {
        if self.times.is_some() {
            growing.push((plan, self));
            self.inputs.iter().zip(&plan.inputs).for_each(|(growth, input)| growth.list(input, growing));
        }
    }

    /// Lists what a growing plan needs of each stream, if the joins above it need `need` of its rows.
    pub(super) fn list_needs(&self, plan: &Plan, need: Need, needs: &mut Vec<(TableId, Need<usize>)>) {
        let renamed = |rename: &dyn Fn(ColumnId) -> Option<ColumnId>| -> Need {
            need.iter()
                .flatten()
                .map(|(id, frontier)| Some((rename(*id)?, frontier.clone())))
                .collect::<Need>()
                .filter(|_| need.is_some())
        };
        if let Node::Scan(scan) = &plan.node {
            let placed = |(id, frontier)| (scan.position_of(id), frontier);
            return needs.push((scan.table, need.map(|need| need.into_iter().map(placed).collect())));
        }
        for (side, (growth, input)) in self.inputs.iter().zip(&plan.inputs).enumerate() {
            let own = match &plan.node {
                _ if growth.times.is_none() => continue,
                Node::Project(outputs) => renamed(&|id| outputs.iter().find(|output| output.0 == id)?.1.as_column()),
                Node::UnionAll(columns) => {
                    renamed(&|id| Some(input.columns()[columns.iter().position(|column| column.id == id)?].id))
                }
                Node::Join(join) if !self.keeping[side].is_fleeting => self.need_of_side(input, join, side, &need),
                _ => renamed(&|id| has_column(input, id).then_some(id)),
            };
            growth.list_needs(input, own, needs);
        }
    }

    fn need_of_side(&self, input: &Plan, join: &Join, side: usize, above: &Need) -> Need {
        let (bounds, other) = (self.bounds.as_ref()?, 1 - side);
        let column = bounds.columns[side];
        let partners = |frontier: &Frontier| Some((column, frontier.behind(bounds.reach(side).ahead()?)));
        let mut need = vec![(column, self.keeping[side].horizon.clone()?)];
        if counts_matches(join.kind, other) {
            // Or a row that has had its match would seem to have none.
            need.push(partners(self.keeping[other].horizon.as_ref()?)?);
        }
        for (id, frontier) in above.as_ref()? {
            if *id == bounds.columns[other] {
                need.push(partners(frontier)?);
            } else if has_column(input, *id) && (*id == column || !counts_matches(join.kind, other)) {
                need.push((*id, frontier.clone()));
            } else {
                return None;
            }
        }
        Some(need)
    }
}
