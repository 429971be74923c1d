//! GROUP BY and aggregates.
//!
//! A DISTINCT aggregate groups twice: by the keys and its argument, which removes the repeats, and then by the keys
//! alone. The second grouping also takes in the states of the other aggregates, so each group ends up in one row.
//! If some aggregate needs all of a group's values, the input is kept, with a number for each row's group.

mod buckets;
mod dependent;
mod ends;
mod grouping;
mod merge;
mod numbered;
mod ranges;

use std::sync::Arc;

use basalt_compute::aggregate::{AggregateFunction, GroupShape, Primitive, Reduction};
use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::Signature;
use basalt_compute::sort::fits_one_word;
use basalt_plan::logical::{AggregateCall, Plan, SortKey};
use basalt_types::{Arrange, Batch, DataType, Result, Vector};

use crate::builder::{Builder, columns_of};
use crate::flow::{Flow, with_inputs_of};
use crate::pipeline::map;
use crate::profile::Meter;
use crate::rows::Rows;
use dependent::dependent_keys;
use ends::Ends;
use grouping::group;
pub(crate) use numbered::number_keys;

/// One aggregate's way from states to results.
struct Finisher {
    function: AggregateFunction,
    signature: Signature,
    /// Its primitives, and whether they are of distinct values.
    primitives: Vec<(Primitive, bool)>,
}

impl Builder {
    /// The columns come in no set order.
    pub async fn aggregate(
        &mut self,
        plan: &Plan,
        all_keys: &[(ColumnId, Expr)],
        calls: &[(ColumnId, AggregateCall)],
    ) -> Result<Flow> {
        let (mut keys, mut calls) = (Vec::new(), calls.to_vec());
        for ((id, key), dependent) in
            all_keys.iter().zip(dependent_keys(all_keys, &plan.inputs[0], &self.environment.catalog))
        {
            if dependent {
                calls.push((
                    *id,
                    AggregateCall::new(AggregateFunction::AnyValue, vec![key.clone()], key.data_type.clone()),
                ));
            } else {
                keys.push((*id, key.clone()));
            }
        }
        if let Some(bucket) = keys.iter().position(|(_, key)| self.buckets_of(key).is_some()) {
            keys[..=bucket].rotate_right(1);
        }
        self.group_by(plan, &keys, &calls).await
    }

    async fn group_by(
        &mut self,
        plan: &Plan,
        keys: &[(ColumnId, Expr)],
        calls: &[(ColumnId, AggregateCall)],
    ) -> Result<Flow> {
        let meter = self.meter(plan);
        let outputs = Vec::from_iter(keys.iter().map(|(id, _)| *id).chain(calls.iter().map(|(id, _)| *id)));
        let columns = columns_of(plan, &outputs);
        let (keys, calls) =
            (Vec::from_iter(keys.iter().map(|(_, key)| key)), Vec::from_iter(calls.iter().map(|(_, call)| call)));
        let read = with_inputs_of(&[], calls.iter().flat_map(|call| call.exprs()));
        if calls.iter().all(|call| is_mergeable(call)) {
            let mut input = self.flow(&plan.inputs[0], &with_inputs_of(&read, keys.iter().copied())).await?;
            self.keep_newest(&mut input, &plan.inputs[0], (&keys, &calls), &meter).await?;
            return Ok(Flow { columns, ..self.reduce(input, &keys, &calls, &meter).await? });
        }
        let mut numbered = self.number_groups(&plan.inputs[0], &read, &keys, &meter).await?;
        let (results, memory) = self.by_number(&numbered, &calls, &meter).await?;
        let keys = numbered.keys.batches.remove(0);
        numbered.keys.adopt((keys.beside(results), memory));
        Ok(self.replay(Arc::new(numbered.keys), columns, &meter))
    }

    /// The keys and then the results of mergeable calls. The flow's columns are left for the caller to name.
    async fn reduce(
        &mut self,
        mut input: Flow,
        keys: &[&Expr],
        calls: &[&AggregateCall],
        meter: &Meter,
    ) -> Result<Flow> {
        let mut exprs = Vec::from_iter(keys.iter().copied().chain(calls.iter().flat_map(|call| call.exprs())));
        let grid = keys.first().and_then(|key| self.buckets_of(key)).map(|(grid, time)| {
            exprs[0] = time;
            grid
        });
        let positions = self.compute(&mut input, 0, &exprs, meter);
        let mut typed = positions.into_iter().zip(exprs.iter().map(|expr| expr.data_type.clone()));
        let (mut key_columns, mut ends) = (Vec::from_iter(typed.by_ref().take(keys.len())), Ends::default());
        if let Some(grid) = &grid {
            key_columns[0] = (self.number_buckets(&mut input, key_columns[0].0, grid.clone(), meter), DataType::BigInt);
        }
        let finishers = calls.iter().map(|call| self.finisher(call, &mut typed, (&mut input, &mut ends), meter));
        let finishers = Vec::from_iter(finishers);

        // Those of distinct values come last. Aggregates share what they have in common, as `sum` and `avg` do.
        let mut primitives: Vec<(Primitive, bool)> = Vec::new();
        for primitive in finishers.iter().flat_map(|finisher| &finisher.primitives) {
            primitives.extend((!primitives.contains(primitive)).then(|| primitive.clone()));
        }
        primitives.arrange_by_key(|(_, distinct)| *distinct);
        let (plain, distinct) = primitives.split_at(primitives.partition_point(|(_, distinct)| !distinct));
        let [plain, distinct] =
            [plain, distinct].map(|part| Vec::from_iter(part.iter().map(|(primitive, _)| primitive.clone())));
        let shape = GroupShape { keys: key_columns, primitives: plain };
        let rows = match distinct.is_empty() {
            true => group(&self.environment.task, input, &[shape], grid.is_some(), meter).await?.remove(0),
            false => self.group_distinct(input, shape, &distinct, meter).await?,
        };

        let mut flow = self.drain(rows, Vec::new(), meter);
        let key_count = keys.len();
        let finish = move |states: Batch| {
            let state_of = |own| primitives.iter().position(|known| known == own).expect("every primitive was listed");
            let mut output = states.project(usize::from(grid.is_some())..key_count);
            if let Some(grid) = &grid {
                let starts = buckets::map_valid(states.column(0), &|numbers| grid.starts(numbers))?;
                output = Batch::new([starts], states.len()).beside(output);
            }
            for Finisher { function, signature, primitives: own } in &finishers {
                let own = Vec::from_iter(own.iter().map(|own| states.column(key_count + state_of(own)).clone()));
                output.push(function.finish(&own, signature)?);
            }
            Ok(output)
        };
        flow.then(map(finish), meter);
        Ok(flow)
    }

    /// The keys, the states of the primitives in `plain`, and then those of the `distinct` ones.
    async fn group_distinct(
        &self,
        input: Flow,
        plain: GroupShape,
        distinct: &[Primitive],
        meter: &Meter,
    ) -> Result<Rows> {
        let (context, key_count) = (&self.environment.task, plain.keys.len());
        // The second grouping reads the keys, the plain states and a column for each distinct argument.
        let mut second = plain.merger();
        let mut types = Vec::from_iter(plain.primitives.iter().map(Primitive::state_type));
        let (mut shapes, mut places) = (Vec::<GroupShape>::new(), Vec::new());
        for primitive in distinct {
            let arguments = Vec::from_iter(primitive.argument.iter().chain(&primitive.second).cloned());
            let known = shapes.iter().position(|shape| shape.keys[key_count..] == arguments).unwrap_or_else(|| {
                places.push(types.len()..types.len() + arguments.len());
                types.extend(arguments.iter().map(|(_, data_type)| data_type.clone()));
                shapes.push(GroupShape { keys: [&plain.keys[..], &arguments].concat(), primitives: Vec::new() });
                shapes.len() - 1
            });
            let mut moved = places[known].clone().map(|place| (key_count + place, types[place].clone()));
            second.primitives.push(Primitive {
                reduction: primitive.reduction,
                argument: moved.next(),
                second: moved.next(),
            });
        }
        if !plain.primitives.is_empty() {
            places.push(0..plain.primitives.len());
            shapes.push(plain);
        }

        let mut both = Flow { pipelines: Vec::new(), columns: Vec::new() };
        for (rows, own) in group(context, input, &shapes, false, meter).await?.into_iter().zip(places) {
            let (mut flow, types) = (self.replay(Arc::new(rows), Vec::new(), meter), types.clone());
            let widen = move |batch: Batch| {
                let mut wide = batch.project(0..key_count);
                for (place, data_type) in types.iter().enumerate() {
                    match own.contains(&place) {
                        true => wide.push_from(&batch, key_count + place - own.start),
                        false => wide.push(Vector::nulls(data_type, batch.len())),
                    }
                }
                Ok(wide)
            };
            flow.then(map(widen), meter);
            both.pipelines.extend(flow.pipelines);
        }
        Ok(group(context, both, &[second], false, meter).await?.remove(0))
    }

    /// Takes the columns of the call's expressions from `columns`.
    fn finisher(
        &mut self,
        call: &AggregateCall,
        columns: &mut dyn Iterator<Item = (usize, DataType)>,
        input: (&mut Flow, &mut Ends),
        meter: &Meter,
    ) -> Finisher {
        let mut columns = Vec::from_iter(columns.take(call.exprs().count())).into_iter();
        let argument = columns.next();
        let primitives: Vec<_> = if call.function.keeps_nulls() {
            let order = call.order.first().and_then(|key| Some((columns.next()?.0, key)));
            let filter = columns.next().map(|(column, _)| column);
            let end = self.end(input, order, filter, call.function == AggregateFunction::Last, meter);
            [Primitive::new(Reduction::At(end), argument)].into_iter().chain(Primitive::ranks_at(end)).collect()
        } else {
            let second = columns.next();
            let primitive = |reduction| Primitive { reduction, argument: argument.clone(), second: second.clone() };
            call.function.reductions().into_iter().map(primitive).collect()
        };
        let primitives = primitives.into_iter().map(|primitive| (primitive, call.distinct)).collect();
        Finisher { function: call.function, signature: call.signature(), primitives }
    }
}

/// Whether threads can each aggregate some of a group's rows.
fn is_mergeable(call: &AggregateCall) -> bool {
    match (call.function, &call.order[..]) {
        (AggregateFunction::First | AggregateFunction::Last, []) => true,
        // A NULL takes the place of the extreme BIGINT.
        (AggregateFunction::First | AggregateFunction::Last, [SortKey { expr, .. }]) => {
            fits_one_word(&expr.data_type) && (expr.data_type != DataType::BigInt || call.skips_nulls_of(expr))
        }
        (function, _) => !function.reductions().is_empty(),
    }
}
