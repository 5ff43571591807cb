//! Functions, branches and loops.
//!
//! A body is built first, in a block of its own (`Builder::nested`). The method that makes the op takes that block and
//! the values that it gives, and adds the terminator.

use super::{Builder, OpSpec, types_of};
use crate::{Attr, Block, Entry, Op, Type, Value};

/// A block with no terminator yet, and the values that it gives.
type Arm<'a, 'm> = (Block<'m>, &'a [Value<'m>]);

impl<'m> Builder<'m> {
    /// A `simt.kernel`, whose parameters are the arguments of `body`.
    pub fn kernel(self, symbol: &str, entry: &Entry, body: Block<'m>) -> Op<'m> {
        let kernel = self.function_op("simt.kernel", symbol, (body, &[]));
        kernel.set_entry(entry);
        kernel
    }

    /// A `simt.func`. With `fastmath`, it and the functions that it calls are approximate in any kernel.
    pub fn function(self, symbol: &str, body: Arm<'_, 'm>, fastmath: bool) -> Op<'m> {
        let function = self.function_op("simt.func", symbol, body);
        if fastmath {
            function.set_attr("simt.fastmath", &Attr::Unit);
        }
        function
    }

    fn function_op(self, name: &str, symbol: &str, (body, results): Arm<'_, 'm>) -> Op<'m> {
        self.inside(body).effect("simt.return", results, &[]);
        let ty = self.module().function_type(&types_of(&body.arguments()), &types_of(results));
        let attrs = &[("sym_name", Attr::str(symbol)), ("function_type", Attr::Type(ty))];
        self.op(OpSpec { name, attrs, regions: &[Some(body)], ..OpSpec::default() })
    }

    pub fn call(self, callee: &str, operands: &[Value<'m>], results: &[Type]) -> Vec<Value<'m>> {
        let attrs = &[("callee", Attr::Symbol(callee.into()))];
        self.op(OpSpec { name: "simt.call", operands, results, attrs, regions: &[] }).results()
    }

    /// An `scf.if`. An `otherwise` that does nothing is left out.
    pub fn if_(self, condition: Value<'m>, then: Arm<'_, 'm>, otherwise: Arm<'_, 'm>) -> Vec<Value<'m>> {
        let has_else = !then.1.is_empty() || otherwise.0.first_op().is_some();
        for (block, values) in [then, otherwise] {
            self.inside(block).effect("scf.yield", values, &[]);
        }
        let (results, regions) = (&types_of(then.1), &[Some(then.0), has_else.then_some(otherwise.0)]);
        self.op(OpSpec { name: "scf.if", operands: &[condition], results, attrs: &[], regions }).results()
    }

    /// An `scf.if` whose arms are built by closures.
    pub fn if_else(
        self,
        condition: Value<'m>,
        then: impl FnOnce(Builder<'m>) -> Vec<Value<'m>>,
        otherwise: impl FnOnce(Builder<'m>) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let (first, second) = (self.nested(&[]), self.nested(&[]));
        self.if_(condition, (first.block(), &then(first)), (second.block(), &otherwise(second)))
    }

    /// An `scf.if` with no results and no `else`.
    pub fn when(self, condition: Value<'m>, then: impl FnOnce(Builder<'m>)) {
        let arm = self.nested(&[]);
        then(arm);
        self.if_(condition, (arm.block(), &[]), (self.module().block(&[]), &[]));
    }

    /// A `simt.for` over `range(start, stop, step)`. The body's arguments are the counter and the carried values.
    /// The loop ends early after a pass in which `leave` holds.
    pub fn for_(
        self,
        [start, stop, step]: [Value<'m>; 3],
        carried: &[Value<'m>],
        (body, next): Arm<'_, 'm>,
        leave: Option<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let terminator = if leave.is_some() { "simt.next_unless" } else { "simt.next" };
        self.inside(body).effect(terminator, &[leave.as_slice(), next].concat(), &[]);
        let (operands, results) = (&[&[start, stop, step], carried].concat(), &types_of(carried));
        self.op(OpSpec { name: "simt.for", operands, results, attrs: &[], regions: &[Some(body)] }).results()
    }

    /// A `simt.for` that carries nothing, whose body is built from its counter.
    pub fn count(self, bounds: [Value<'m>; 3], body: impl FnOnce(Builder<'m>, Value<'m>)) {
        let inner = self.nested(&[bounds[0].ty()]);
        body(inner, inner.block().arguments()[0]);
        self.for_(bounds, &[], (inner.block(), &[]), None);
    }

    /// An `scf.while`. `test` takes the carried values. While `condition` holds, what it gives goes to `body`, which
    /// gives the carried values again; otherwise it is the result.
    pub fn while_(
        self,
        carried: &[Value<'m>],
        (test, passed): Arm<'_, 'm>,
        condition: Value<'m>,
        (body, next): Arm<'_, 'm>,
    ) -> Vec<Value<'m>> {
        self.inside(test).effect("scf.condition", &[&[condition], passed].concat(), &[]);
        self.inside(body).effect("scf.yield", next, &[]);
        let (results, regions) = (&types_of(passed), &[Some(test), Some(body)]);
        self.op(OpSpec { name: "scf.while", operands: carried, results, attrs: &[], regions }).results()
    }
}
