//! The two steps from which the binder builds everything that SQL does with structs. Fields' names are part of the
//! type, so the binder resolves them and these kernels know only positions.

use basalt_types::nested::unpack_field;

use super::ScalarFunction;
use super::function::scalar;

/// The struct whose fields are the arguments.
pub static STRUCT_PACK: ScalarFunction = scalar("struct_pack(value, …)", |_| None, super::lists::pack).sees_nulls();

/// The field at a constant position, counted from 1.
pub static STRUCT_EXTRACT: ScalarFunction = scalar(
    "struct_extract(struct, position)",
    |_| None,
    |call| {
        let position = call.row(0).integer(1) as usize - 1;
        unpack_field(&call.arguments[0], position, &call.signature.result, &call.statement.budget)
    },
);
