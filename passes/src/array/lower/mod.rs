//! From `array.func`s to `simt.kernel`s and the plans that launch them.

mod cells;
mod finish;
pub(super) mod kernel;
pub(super) mod monoid;
mod pass;
mod reuse;
pub(super) mod scaling;
mod scan;
mod streamed;
mod sweep;
pub(super) mod threads;
mod tiled;
mod twins;

use std::cell::RefCell;
use std::collections::HashMap;

use kdrv_dialects::{ArrayEntry, Module, Op, Scalar, Value};
use kdrv_runtime::plan::{Buffer, Operand, Order, Plan, Size};

use self::reuse::Reuse;
use self::twins::Twins;
use super::fuse::fuse_arrays;
use super::shapes::{Shapes, flat_signature, parameters};
use crate::Result;

/// One function on its way to a plan.
pub struct Lowering<'m> {
    pub function: Op<'m>,
    pub entry: ArrayEntry,
    pub shapes: Shapes<'m>,
    plan: RefCell<Plan>,
    /// Where each value outside the passes is: one operand, or four for a sparse matrix.
    places: RefCell<HashMap<Value<'m>, Vec<Operand>>>,
    reuse: RefCell<Reuse<'m>>,
    twins: RefCell<Twins<'m>>,
}

/// Replaces each function by its kernels. A plan for shapes that do not match has only the checks that say so.
pub fn lower_arrays(module: &mut Module) -> Result<Vec<Plan>> {
    module.array_functions().into_iter().try_for_each(|function| fuse_arrays(function, false))?;
    module.sweep();
    let plans = module.array_functions().into_iter().map(lower).collect();
    module.sweep();
    plans
}

fn lower(function: Op<'_>) -> Result<Plan> {
    let ((signature, names), entry) = (flat_signature(function)?, function.array_entry()?);
    let plan = RefCell::new(Plan { name: entry.name.clone(), signature, parameters: names, ..Plan::default() });
    let (shapes, reuse) = (Shapes::of(function)?, RefCell::new(Reuse::of(function)));
    let lowering =
        Lowering { function, entry, shapes, plan, places: RefCell::default(), reuse, twins: RefCell::default() };
    let mut firsts: Vec<_> = parameters(function).collect();
    let mut end = lowering.plan.borrow().parameters.len();
    while let Some((argument, first)) = firsts.pop() {
        lowering.put(argument, (first..std::mem::replace(&mut end, first)).map(Operand::Argument).collect());
    }
    if lowering.shapes.is_consistent() {
        function.body().body().into_iter().try_for_each(|op| lowering.op(op))?;
        let results = function.body().yielded().into_iter().flat_map(|result| lowering.parts(result)).collect();
        lowering.plan.borrow_mut().results = results;
    }
    function.erase();
    let Lowering { plan, shapes, .. } = lowering;
    Ok(Plan { checks: shapes.checks, assumptions: shapes.assumptions.into_inner(), ..plan.into_inner() })
}

impl<'m> Lowering<'m> {
    fn op(&self, op: Op<'m>) -> Result {
        match op.name() {
            "array.pass" => pass::lower(self, op)?,
            "array.apply" => super::gufunc::lower(self, op)?,
            "array.extent" => {
                let axis = op.number("axis");
                self.put(op.result(), vec![Operand::Size(self.shapes.sizes(op.operand(0))[axis].clone())]);
            }
            "array.flatten" => {
                let order = self.shapes.order(op.operand(0));
                if order != self.shapes.c_order(op.operand(0)) {
                    return Err(op.location().error("what is flattened must be stored in C order"));
                }
                self.put(op.result(), vec![Operand::View(self.place(op.operand(0)).into(), vec![order.axes])]);
            }
            name if super::sparse::is_sparse_op(name) => super::sparse::lower(self, op)?,
            other => return Err(op.location().error(format!("`{other}` has no lowering"))),
        }
        self.reuse.borrow_mut().advance();
        Ok(())
    }

    /// Where a dense array or a scalar is.
    pub fn place(&self, value: Value<'m>) -> Operand {
        self.parts(value).swap_remove(0)
    }

    pub fn parts(&self, value: Value<'m>) -> Vec<Operand> {
        self.places.borrow()[&value].clone()
    }

    pub fn put(&self, value: Value<'m>, parts: Vec<Operand>) {
        self.places.borrow_mut().insert(value, parts);
    }

    /// A buffer that lasts to the end of the call.
    pub fn buffer(&self, element: Scalar, shape: Vec<Size>) -> Operand {
        self.lend(Buffer { element, shape, stays_zero: false }, None)
    }

    /// A buffer for the kernels of the op that is being lowered.
    pub fn scratch(&self, element: Scalar, count: Size) -> Operand {
        let current = self.reuse.borrow().current;
        self.lend(Buffer { element, shape: vec![count], stays_zero: false }, Some(current))
    }

    /// The same, but it starts as zeros, and they must leave it so.
    pub fn zeros(&self, element: Scalar, count: Size) -> Operand {
        let current = self.reuse.borrow().current;
        self.lend(Buffer { element, shape: vec![count], stays_zero: true }, Some(current))
    }

    fn lend(&self, wanted: Buffer, last: Option<usize>) -> Operand {
        self.reuse.borrow_mut().lend(wanted, last, |new| {
            let buffers = &mut self.plan.borrow_mut().buffers;
            buffers.push(new);
            Operand::Buffer(buffers.len() - 1)
        })
    }

    /// Gives a dense value memory, in this order.
    pub fn allocate(&self, value: Value<'m>, order: Order) {
        let sizes = self.shapes.sizes(value);
        let shape = order.axes.iter().map(|&axis| sizes[axis].clone()).collect();
        let last = self.reuse.borrow().last_reader(value);
        let buffer = self.lend(Buffer { element: value.element(), shape, stays_zero: false }, last);
        let is_plain = order.axes.iter().copied().eq(0..sizes.len());
        let list = |axis| order.axes.iter().position(|&other| other == axis).into_iter().collect();
        self.put(
            value,
            vec![if is_plain { buffer } else { Operand::View(buffer.into(), (0..sizes.len()).map(list).collect()) }],
        );
        self.shapes.set_order(value, order);
    }
}
