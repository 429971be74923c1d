//! Parameters. A plan is made for their types and never sees their values, so it can be used again.

use basalt_compute::coercion::natural_type;
use basalt_compute::expr::{Expr, Operator};
use basalt_types::{DataType, Result, Value, bail};

use super::counted;

/// All that binding knows of a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParameterShape {
    data_type: DataType,
}

pub fn parameter_shapes(values: &[Value]) -> Result<Vec<ParameterShape>> {
    let shape = |value| {
        let data_type = natural_type(value);
        data_type.check_limits().map(|()| ParameterShape { data_type })
    };
    values.iter().map(shape).collect()
}

#[derive(Default)]
pub(super) struct Parameters {
    shapes: Vec<ParameterShape>,
    /// No expression can cast the items after IN, so their first use decides the type that they get before the run.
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

    /// `placeholder` is a `$n`. `in_list`, a list stands for its items.
    pub fn get(&mut self, placeholder: &str, in_list: bool) -> Result<Expr> {
        let number = placeholder.get(1..).and_then(|digits| digits.parse::<usize>().ok());
        let Some(index) = number.and_then(|number| number.checked_sub(1)).filter(|index| *index < self.shapes.len())
        else {
            bail!(Unsupported, "The parameter {placeholder} is not supported. Write ? or $1, $2, …");
        };
        let data_type = self.shapes[index].data_type.clone();
        match data_type.item() {
            Some(item) if in_list => Ok(Expr::new(Operator::Parameter(index), Vec::new(), item.clone())),
            Some(_) => self.list_as(index, &data_type),
            None => Ok(Expr::new(Operator::Parameter(index), Vec::new(), data_type)),
        }
    }

    pub fn is_list(&self, index: usize) -> bool {
        self.shapes[index].data_type.item().is_some()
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
