//! The ops of the `array` dialect.

use super::{Builder, OpSpec, kind, types_of};
use crate::{Aggregate, ArrayEntry, Attr, Block, Op, Scalar, Type, Value};

/// An operand of a map, with the axis of the result that each of its axes runs along. `None` drops an extent of 1.
pub type Mapped<'m> = (Value<'m>, Vec<Option<usize>>);

impl<'m> Builder<'m> {
    /// An `array.func`, whose parameters are the arguments of `body`.
    pub fn array_function(self, symbol: &str, entry: &ArrayEntry, body: Block<'m>, results: &[Value<'m>]) -> Op<'m> {
        self.inside(body).effect("array.yield", results, &[]);
        let ty = self.module().function_type(&types_of(&body.arguments()), &types_of(results));
        let attrs = &[("sym_name", Attr::str(symbol)), ("function_type", Attr::Type(ty))];
        let function = self.op(OpSpec { name: "array.func", attrs, regions: &[Some(body)], ..OpSpec::default() });
        function.set_array_entry(entry);
        function
    }

    /// A dense `array.map` of this rank, whose body is built from one cell of each operand.
    pub fn map(
        self,
        operands: &[Mapped<'m>],
        rank: usize,
        body: impl FnOnce(Builder<'m>, &[Value<'m>]) -> Value<'m>,
    ) -> Value<'m> {
        let elements: Vec<Type> = operands.iter().map(|(operand, _)| operand.element().into()).collect();
        let inner = self.nested(&elements);
        let cell = body(inner, &inner.block().arguments());
        inner.effect("array.yield", &[cell], &[]);
        let list = |axes: &[Option<usize>]| numbers(axes.iter().map(|axis| axis.map_or(-1, |axis| axis as i64)));
        let attrs = &[("axes", Attr::List(operands.iter().map(|(_, axes)| list(axes)).collect()))];
        let operands = &operands.iter().map(|(operand, _)| *operand).collect::<Vec<_>>();
        let results = &[Type::Dense { element: cell.element(), rank }];
        self.op(OpSpec { name: "array.map", operands, results, attrs, regions: &[Some(inner.block())] }).result()
    }

    /// The same cells, as a new array.
    pub fn copy_of(self, input: Value<'m>) -> Value<'m> {
        self.map(&[(input, (0..input.rank()).map(Some).collect())], input.rank(), |_, cells| cells[0])
    }

    /// `axes` ascend.
    pub fn reduce(self, aggregate: Aggregate, input: Value<'m>, axes: &[usize]) -> Value<'m> {
        self.reduction(aggregate, input, axes, None)
    }

    /// A `custom` reduction, whose body is built from two elements.
    pub fn reduce_with(
        self,
        input: Value<'m>,
        axes: &[usize],
        combine: impl FnOnce(Builder<'m>, Value<'m>, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let inner = self.nested(&[input.element().into(); 2]);
        let pair = inner.block().arguments();
        inner.effect("array.yield", &[combine(inner, pair[0], pair[1])], &[]);
        self.reduction(Aggregate::Custom, input, axes, Some(inner.block()))
    }

    fn reduction(self, aggregate: Aggregate, input: Value<'m>, axes: &[usize], body: Option<Block<'m>>) -> Value<'m> {
        let element = if aggregate.is_position() { Scalar::I64 } else { input.element() };
        let results = &[Type::Dense { element, rank: input.rank() - axes.len() }];
        let attrs = &[kind(aggregate as usize), ("axes", numbers(axes.iter().map(|&axis| axis as i64)))];
        self.op(OpSpec { name: "array.reduce", operands: &[input], results, attrs, regions: &[body] }).result()
    }

    pub fn scan(self, aggregate: Aggregate, input: Value<'m>, axis: usize) -> Value<'m> {
        let attrs = &[kind(aggregate as usize), ("axes", numbers([axis as i64].into_iter()))];
        self.value("array.scan", &[input], input.ty(), attrs)
    }

    /// An `si64`, which is an operand of rank 0 for other ops.
    pub fn array_extent(self, input: Value<'m>, axis: usize) -> Value<'m> {
        self.value("array.extent", &[input], Type::I64, &[("axis", Attr::i64(axis as i64))])
    }

    pub fn flatten(self, input: Value<'m>) -> Value<'m> {
        self.value("array.flatten", &[input], Type::Dense { element: input.element(), rank: 1 }, &[])
    }

    pub fn assign(self, input: Value<'m>, target: Value<'m>) {
        self.effect("array.assign", &[input, target], &[]);
    }

    /// An `array.pass` of the ops in `body`.
    pub fn pass(self, body: Block<'m>, stored: &[Value<'m>]) -> Op<'m> {
        self.inside(body).effect("array.yield", stored, &[]);
        self.op(OpSpec { name: "array.pass", results: &types_of(stored), regions: &[Some(body)], ..OpSpec::default() })
    }
}

fn numbers(list: impl Iterator<Item = i64>) -> Attr {
    Attr::List(list.map(Attr::i64).collect())
}
