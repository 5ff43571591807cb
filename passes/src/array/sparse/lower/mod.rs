//! The kernels of the sparse ops.
//!
//! Work is shared out by entries, a tile to each warp, so the lengths of rows do not matter. A pass is one sweep over
//! the tiles, and then a small kernel for each kind of aggregate, which also counts in the cells that are not stored.

mod cells;
mod columns;
mod counters;
mod entries;
mod fixed_point;
mod matrix;
mod patterns;
mod rows;
mod shelves;
mod staging;
mod tile;
mod whole;

use kdrv_dialects::Op;

use crate::Result;
use crate::array::lower::Lowering;

pub fn lower<'m>(lowering: &Lowering<'m>, op: Op<'m>) -> Result {
    match op.name() {
        "array.entries" => return entries::lower(lowering, op),
        "array.expand" => patterns::expand(lowering, op),
        "array.absent" => patterns::absent(lowering, op),
        _ => patterns::union(lowering, op),
    }
    Ok(())
}
