//! The extents of what the sparse ops give.

use kdrv_dialects::{Op, Value};
use kdrv_runtime::plan::Size;

use super::is_csr;
use crate::array::shapes::{Shapes, parameters};

/// The ops inside `op` must have their sizes already.
pub fn infer<'m>(shapes: &mut Shapes<'m>, op: Op<'m>) {
    let whole = shapes.sizes(op.operand(0)).to_vec();
    match op.name() {
        "array.entries" => {
            for (result, yielded) in op.results().into_iter().zip(op.body().yielded()) {
                shapes.set_sizes(result, if is_csr(result) { whole.clone() } else { shapes.sizes(yielded).to_vec() });
            }
        }
        "array.expand" => shapes.set_sizes(op.result(), whole),
        name => {
            for (one, other) in whole.iter().zip(shapes.sizes(op.operand(1)).to_vec()) {
                shapes.equate(one.clone(), other, op);
            }
            // An extent of 1 would be a class of call of its own.
            let flags = vec![capacity(op.operand(1)).at_least(2)];
            shapes.set_sizes(op.result(), if name == "array.absent" { flags } else { whole });
        }
    }
}

/// How many entries a matrix has room for. Its last row offset, which only the device knows, says how many it stores.
pub fn capacity(matrix: Value<'_>) -> Size {
    match matrix.defining_op() {
        Some(op) if op.name() == "array.union" => capacity(op.operand(0)).plus(capacity(op.operand(1))),
        Some(op) => op.operands().into_iter().find(|&operand| is_csr(operand)).map_or(Size::Fixed(0), capacity),
        None => {
            let own = matrix.block().parent_op().into_iter().flat_map(parameters).find(|&(other, _)| other == matrix);
            own.map_or(Size::Fixed(0), |(_, first)| Size::Extent(first + 1, 0).at_most(Size::Extent(first + 2, 0)))
        }
    }
}
