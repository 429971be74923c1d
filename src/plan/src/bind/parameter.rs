//! Parameters. A plan is made for their types and never sees their values, so it can be used again.

use basalt_compute::coercion::natural_type;
use basalt_compute::expr::{Expr, Operator};
use basalt_types::{DataType, Result, Value, bail};

use super::counted;

/// All that binding knows of a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParameterShape {
    data_type: DataType,
    is_list: bool,
}

pub fn parameter_shapes(values: &[Value]) -> Result<Vec<ParameterShape>> {
    let shape = |(index, value): (usize, &Value)| {
        let items = if let Value::List(items) = value { Some(items) } else { None };
        if items.is_some_and(|items| items.iter().any(|item| matches!(item, Value::List(_)))) {
            bail!(Unsupported, "Parameter {} is an array of arrays, which is not supported", index + 1);
        }
        Ok(ParameterShape { data_type: natural_type(value), is_list: items.is_some() })
    };
    values.iter().enumerate().map(shape).collect()
}

#[derive(Default)]
pub(super) struct Parameters {
    shapes: Vec<ParameterShape>,
    /// No expression can cast a list, so its first use decides the type that its items get before the run.
    list_types: Vec<Option<DataType>>,
}

impl Parameters {
    pub fn new(values: &[Value], expected: usize) -> Result<Self> {
        if values.len() != expected {
            let (expected, given) = (counted(expected, "parameter"), counted(values.len(), "value"));
            bail!(InvalidArgument, "The statement has {expected}, but was given {given}");
        }
        Ok(Self { shapes: parameter_shapes(values)?, list_types: vec![None; expected] })
    }

    /// `placeholder` is a `$n`. A list is accepted only `in_list`, where it stands for its items.
    pub fn get(&self, placeholder: &str, in_list: bool) -> Result<Expr> {
        let number = placeholder.get(1..).and_then(|digits| digits.parse::<usize>().ok());
        let Some(index) = number.and_then(|number| number.checked_sub(1)).filter(|index| *index < self.shapes.len())
        else {
            bail!(Unsupported, "The parameter {placeholder} is not supported. Write ? or $1, $2, …");
        };
        let ParameterShape { data_type, is_list } = &self.shapes[index];
        if *is_list && !in_list {
            bail!(TypeMismatch, "Parameter {} is an array, which can only follow IN, as in: id IN ?", index + 1);
        }
        Ok(Expr::new(Operator::Parameter(index), Vec::new(), data_type.clone()))
    }

    pub fn is_list(&self, index: usize) -> bool {
        self.shapes[index].is_list
    }

    pub fn list_as(&mut self, index: usize, data_type: &DataType) -> Result<Expr> {
        let chosen = self.list_types[index].get_or_insert_with(|| data_type.clone());
        if chosen != data_type {
            bail!(TypeMismatch, "Parameter {} is used as both {chosen} and {data_type}. Pass it twice", index + 1);
        }
        Ok(Expr::new(Operator::Parameter(index), Vec::new(), data_type.clone()))
    }

    pub fn into_types(self) -> Vec<DataType> {
        self.list_types.into_iter().zip(self.shapes).map(|(chosen, shape)| chosen.unwrap_or(shape.data_type)).collect()
    }
}
