//! Computes one cell of any array of a pass, and each only once.

use std::collections::HashMap;

use kdrv_dialects::{Builder, Op, Type, Value, ValueMap};
use kdrv_runtime::plan::Operand;

use super::kernel::Kernel;
use super::monoid::Monoid;
use crate::array::nest::{Access, Var, operands_at};

/// The counter of each loop, where it has one.
pub type Point<'m> = Vec<Option<Value<'m>>>;

/// What has been computed so far. A clone is for a loop or a branch, whose values must not be used after it.
#[derive(Clone)]
pub struct Cells<'k, 'm> {
    pub kernel: &'k Kernel<'k, 'm>,
    pass: Op<'m>,
    known: HashMap<(Access<'m>, Point<'m>), Value<'m>>,
}

impl<'k, 'm> Cells<'k, 'm> {
    pub fn new(kernel: &'k Kernel<'k, 'm>, pass: Op<'m>) -> Self {
        Cells { kernel, pass, known: HashMap::new() }
    }

    /// An aggregate of the pass must have been defined at this point.
    pub fn at(&mut self, b: Builder<'m>, access: &Access<'m>, point: &Point<'m>) -> Value<'m> {
        let key = key(access, point);
        if let Some(&cell) = self.known.get(&key) {
            return cell;
        }
        let cell = match access.value.defining_op().filter(|_| access.value.is_defined_inside(self.pass)) {
            Some(op) => self.compute(b.at(op.location()), op, access, point),
            None if access.value.scalar().is_some() => {
                self.kernel.parameter(self.kernel.lowering.place(access.value), access.value.ty())
            }
            None => {
                let (array, indices) = self.address(access, point);
                b.load(array, &indices)
            }
        };
        self.known.insert(key, cell);
        cell
    }

    fn compute(&mut self, b: Builder<'m>, op: Op<'m>, access: &Access<'m>, point: &Point<'m>) -> Value<'m> {
        let operands = operands_at(&self.kernel.lowering.shapes, op, &access.index);
        let cells: Vec<_> = operands.iter().map(|operand| self.at(b, operand, point)).collect();
        if op.name() != "array.map" {
            let monoid = Monoid::of(op);
            return monoid.finish(b, &monoid.lift(b, cells[0], || b.i64(0)));
        }
        let mut map = ValueMap::default();
        map.set_all(&op.body().arguments(), &cells);
        b.copy_body(op.body(), &mut map)[0]
    }

    pub fn define(&mut self, access: &Access<'m>, point: &Point<'m>, cell: Value<'m>) {
        self.known.insert(key(access, point), cell);
    }

    /// The parameter for an array in memory, which has an axis for each of its loops, and the indices of one cell.
    pub fn address(&self, access: &Access<'m>, point: &Point<'m>) -> (Value<'m>, Vec<Value<'m>>) {
        let (lowering, vars) = (self.kernel.lowering, access.vars());
        let order = lowering.shapes.order(access.value).axes;
        let axes_of = |&var: &Var| order.iter().copied().filter(|&axis| access.index[axis] == Some(var)).collect();
        let lists: Vec<Vec<usize>> = vars.iter().map(axes_of).collect();
        let is_whole =
            lists.len() == access.index.len() && lists.iter().enumerate().all(|(axis, list)| *list == [axis]);
        let place = lowering.place(access.value);
        let operand = if is_whole { place } else { Operand::View(place.into(), lists) };
        let array = self.kernel.parameter(operand, Type::Array { element: access.value.element(), rank: vars.len() });
        (array, vars.into_iter().filter_map(|var| point[var]).collect())
    }
}

fn key<'m>(access: &Access<'m>, point: &Point<'m>) -> (Access<'m>, Point<'m>) {
    (access.clone(), access.index.iter().map(|&var| point[var?]).collect())
}
