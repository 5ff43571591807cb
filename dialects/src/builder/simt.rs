//! The thread and memory ops of the `simt` dialect.

use super::{Builder, OpSpec};
use crate::{Attr, IndexKind, Op, Scalar, Type, Value};

impl<'m> Builder<'m> {
    pub fn index(self, kind: IndexKind, axis: usize) -> Value<'m> {
        let ty = if kind >= IndexKind::Global { Scalar::I64 } else { Scalar::I32 };
        self.value("simt.index", &[], ty, &[("kind", Attr::i32(kind as usize)), ("axis", Attr::i32(axis))])
    }

    pub fn extent(self, array: Value<'m>, axis: usize) -> Value<'m> {
        self.value("simt.extent", &[array], Type::I64, &[("axis", Attr::i32(axis))])
    }

    pub fn stride(self, array: Value<'m>, axis: usize) -> Value<'m> {
        self.value("simt.stride", &[array], Type::I64, &[("axis", Attr::i32(axis))])
    }

    pub fn wrap_index(self, index: Value<'m>, extent: Value<'m>) -> Value<'m> {
        self.value("simt.wrap_index", &[index, extent], Type::I64, &[])
    }

    pub fn load(self, array: Value<'m>, indices: &[Value<'m>]) -> Value<'m> {
        self.value("simt.load", &[&[array], indices].concat(), element_of(array), &[])
    }

    pub fn store(self, value: Value<'m>, array: Value<'m>, indices: &[Value<'m>]) -> Op<'m> {
        self.effect("simt.store", &[&[value, array], indices].concat(), &[])
    }

    pub fn load_wide(self, array: Value<'m>, indices: &[Value<'m>], count: usize) -> Vec<Value<'m>> {
        let (operands, results) = (&[&[array], indices].concat(), &vec![element_of(array); count]);
        self.op(OpSpec { name: "simt.load_wide", operands, results, ..OpSpec::default() }).results()
    }

    pub fn store_wide(self, values: &[Value<'m>], array: Value<'m>, indices: &[Value<'m>]) -> Op<'m> {
        let sizes = Attr::I32s(vec![1, indices.len() as i32, values.len() as i32]);
        self.effect("simt.store_wide", &[&[array], indices, values].concat(), &[("operandSegmentSizes", sizes)])
    }

    pub fn native(self, callee: &str, operands: &[Value<'m>], results: &[Type]) -> Vec<Value<'m>> {
        let attrs = &[("callee", Attr::str(callee))];
        self.op(OpSpec { name: "simt.native", operands, results, attrs, regions: &[] }).results()
    }
}

fn element_of(array: Value<'_>) -> Type {
    array.ty().array().map_or(array.ty(), |(element, _)| element.into())
}
