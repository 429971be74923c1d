//! Gives a row for each item of a list, a batch at a time however long the list is.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_plan::logical::{Column, Plan, Unnest};
use basalt_types::nested::{Items, NULL_ITEM, decode_picked};
use basalt_types::{Batch, Budget, DataType, Ints, Result, Selection, Vector};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Step;

impl Builder {
    pub async fn unnest(&mut self, plan: &Plan, unnest: &Unnest, wanted: &[ColumnId]) -> Result<Flow> {
        let (meter, added) = (self.meter(plan), unnest.columns());
        let passed = Vec::from_iter(wanted.iter().copied().filter(|id| added.iter().all(|column| column.id != *id)));
        let lists: Vec<&Expr> = unnest.lists.iter().map(|(_, list)| list).collect();
        let (mut flow, positions) = self.flow_with(&plan.inputs[0], &passed, &lists, &meter).await?;
        let shape = Shape {
            lists: positions.into_iter().zip(added.iter().map(|Column { data_type, .. }| data_type.clone())).collect(),
            keeps_empty: unnest.keeps_empty,
            batch_rows: self.environment.task.tuning.batch_rows,
            budget: self.environment.task.budget.clone(),
        };
        flow.then(Box::new(Unnester::new(shape)), &meter);
        flow.columns.extend(added);
        Ok(flow)
    }
}

#[derive(Clone)]
struct Shape {
    /// Each list's column, and the type of its items.
    lists: Vec<(usize, DataType)>,
    keeps_empty: bool,
    batch_rows: usize,
    budget: Budget,
}

struct Unnester {
    shape: Shape,
    input: Batch,
    /// The row that is being unnested, the rows that it has given, and how many bytes of each list those took.
    row: usize,
    given: i64,
    read: Vec<usize>,
}

impl Unnester {
    fn new(shape: Shape) -> Self {
        Self { read: vec![0; shape.lists.len()], shape, input: Batch::default(), row: 0, given: 0 }
    }

    fn next_batch(&mut self) -> Result<Batch> {
        let Self { shape, input, row, given, read } = self;
        let columns = Vec::from_iter(shape.lists.iter().map(|(column, _)| input.column(*column)));
        let (mut rows, mut positions, mut items) = (Vec::new(), Vec::new(), vec![Vec::new(); columns.len()]);
        let mut rests = Vec::with_capacity(columns.len());
        while *row < input.len() && rows.len() < shape.batch_rows {
            let list =
                |column: usize| if columns[column].is_valid(*row) { columns[column].texts().get(*row) } else { &[] };
            rests.clear();
            rests.extend((0..columns.len()).map(|column| Items(&list(column)[read[column]..])));
            let has_more = |rests: &[Items]| rests.iter().any(|rest| !rest.0.is_empty());
            while rows.len() < shape.batch_rows && (has_more(&rests) || (*given == 0 && shape.keeps_empty)) {
                *given += 1;
                rows.push(*row as u32);
                positions.push(if has_more(&rests) { *given } else { 0 });
                items.iter_mut().zip(&mut rests).for_each(|(items, rest)| items.push(rest.next().unwrap_or(NULL_ITEM)));
            }
            if has_more(&rests) {
                (0..columns.len()).for_each(|column| read[column] = list(column).len() - rests[column].0.len());
            } else {
                (*row, *given) = (*row + 1, 0);
                read.fill(0);
            }
        }
        let mut output = input.select(&Selection::new(rows));
        for (items, (_, data_type)) in items.iter().zip(&shape.lists) {
            output.push(decode_picked(items, data_type, &shape.budget)?);
        }
        let has_item = positions.iter().map(|&position| u8::from(position > 0)).collect();
        output.push(Vector::from(Ints::from_values(&positions)).with_validity(Some(has_item)));
        Ok(output)
    }
}

impl Step for Unnester {
    fn start(&mut self, input: Batch) -> Result<Batch> {
        (self.input, self.row, self.given) = (input, 0, 0);
        self.read.fill(0);
        self.next_batch()
    }

    fn more(&mut self) -> Result<Option<Batch>> {
        (self.row < self.input.len()).then(|| self.next_batch()).transpose()
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(Self::new(self.shape.clone()))
    }
}
