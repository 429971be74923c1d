//! Mathematical functions.

use basalt_types::DataType;

use super::{ScalarFunction, Signature};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[ScalarFunction::new(
    "pow",
    |arguments| {
        (arguments.len() == 2).then(|| Signature { arguments: vec![DataType::Double; 2], result: DataType::Double })
    },
    |call| {
        Ok(Vec::from_iter(
            call.arguments[0]
                .floats()
                .iter()
                .zip(call.arguments[1].floats().iter())
                .map(|(base, exponent)| base.powf(*exponent)),
        )
        .into())
    },
)
.or(&["power", "**"])];
