//! GROUP BY and aggregates.
//!
//! A DISTINCT aggregate groups twice: by the keys and its argument, which removes the repeats, and then by the keys
//! alone. The second grouping also takes in the states of the other aggregates, so each group ends up in one row.

mod dependent;
mod grouping;
mod merge;

use std::sync::Arc;

use basalt_compute::aggregate::{AggregateFunction, GroupShape, Primitive};
use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::Signature;
use basalt_plan::logical::{AggregateCall, Plan};
use basalt_types::{Batch, DataType, Result, Vector};

use crate::builder::{Builder, columns_of};
use crate::flow::Flow;
use crate::pipeline::map;
use crate::profile::Meter;
use crate::rows::Rows;
use dependent::dependent_keys;
use grouping::group;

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
                let (function, data_type) = (AggregateFunction::AnyValue, key.data_type.clone());
                calls.push((*id, AggregateCall { function, arguments: vec![key.clone()], distinct: false, data_type }));
            } else {
                keys.push((*id, key.clone()));
            }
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
        let arguments = calls.iter().flat_map(|(_, call)| &call.arguments);
        let exprs = Vec::from_iter(keys.iter().map(|(_, key)| key).chain(arguments));
        let (input, positions) = self.flow_with(&plan.inputs[0], &[], &exprs, &meter).await?;
        let mut typed = positions.into_iter().zip(exprs.iter().map(|expr| expr.data_type.clone()));
        let key_columns = Vec::from_iter(typed.by_ref().take(keys.len()));
        let finishers = Vec::from_iter(calls.iter().map(|(_, call)| finisher(call, &mut typed)));

        // Those of distinct values come last. Aggregates share what they have in common, as `sum` and `avg` do.
        let mut primitives: Vec<(Primitive, bool)> = Vec::new();
        for primitive in finishers.iter().flat_map(|finisher| &finisher.primitives) {
            primitives.extend((!primitives.contains(primitive)).then(|| primitive.clone()));
        }
        primitives.sort_by_key(|(_, distinct)| *distinct);
        let (plain, distinct) = primitives.split_at(primitives.partition_point(|(_, distinct)| !distinct));
        let [plain, distinct] =
            [plain, distinct].map(|part| Vec::from_iter(part.iter().map(|(primitive, _)| primitive.clone())));
        let shape = GroupShape { keys: key_columns, primitives: plain };
        let rows = match distinct.is_empty() {
            true => group(&self.environment.task, input, &[shape], &meter).await?.remove(0),
            false => self.group_distinct(input, shape, &distinct, &meter).await?,
        };

        let outputs = Vec::from_iter(keys.iter().map(|(id, _)| *id).chain(calls.iter().map(|(id, _)| *id)));
        let mut flow = self.replay(Arc::new(rows), columns_of(plan, &outputs), &meter);
        let key_count = keys.len();
        let finish = move |states: Batch| {
            let state_of = |own| primitives.iter().position(|known| known == own).expect("every primitive was listed");
            let mut output = states.project(0..key_count);
            for Finisher { function, signature, primitives: own } in &finishers {
                let own = Vec::from_iter(own.iter().map(|own| states.column(key_count + state_of(own)).clone()));
                output.push(function.finish(&own, signature)?);
            }
            Ok(output)
        };
        flow.then(map(finish), &meter);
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
            let argument = primitive.argument.clone().expect("DISTINCT needs an argument");
            let known = shapes.iter().position(|shape| shape.keys[key_count] == argument).unwrap_or_else(|| {
                places.push(types.len()..types.len() + 1);
                types.push(argument.1.clone());
                shapes.push(GroupShape {
                    keys: [&plain.keys[..], std::slice::from_ref(&argument)].concat(),
                    primitives: Vec::new(),
                });
                shapes.len() - 1
            });
            let argument = Some((key_count + places[known].start, argument.1));
            second.primitives.push(Primitive { argument, ..primitive.clone() });
        }
        if !plain.primitives.is_empty() {
            places.push(0..plain.primitives.len());
            shapes.push(plain);
        }

        let mut both = Flow { pipelines: Vec::new(), columns: Vec::new() };
        for (rows, own) in group(context, input, &shapes, meter).await?.into_iter().zip(places) {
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
        Ok(group(context, both, &[second], meter).await?.remove(0))
    }
}

/// Takes the call's argument, if it has one, from `arguments`.
fn finisher(call: &AggregateCall, arguments: &mut dyn Iterator<Item = (usize, DataType)>) -> Finisher {
    let argument = call.arguments.first().and_then(|_| arguments.next());
    let types = call.arguments.iter().map(|argument| argument.data_type.clone()).collect();
    let primitives = call.function.reductions().iter().map(|&reduction| {
        (Primitive { reduction, argument: argument.clone() }, call.distinct && reduction.counts_repeats())
    });
    Finisher {
        function: call.function,
        signature: Signature { arguments: types, result: call.data_type.clone() },
        primitives: primitives.collect(),
    }
}
