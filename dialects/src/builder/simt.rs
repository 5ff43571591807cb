//! The thread and memory ops of the `simt` dialect.

use super::{Builder, OpSpec, kind};
use crate::{AtomicKind, Attr, CacheHint, IndexKind, Op, Scalar, Space, Type, Value};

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

    /// `index` has been wrapped already.
    pub fn check_index(self, array: Value<'m>, axis: usize, index: Value<'m>) {
        self.effect("simt.check_index", &[array, index], &[("axis", Attr::i32(axis))]);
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

    /// A `shared`, `dynamic` or `local` array. Shared ones of one function with one `id` are one array.
    pub fn alloc(self, space: Space, element: Scalar, shape: &[usize], alignment: usize, id: &str) -> Value<'m> {
        self.allocation(space, element, shape, alignment, (space == Space::Shared).then(|| ("id", Attr::str(id))))
    }

    /// A read-only array with these bytes, in C order.
    pub fn constant_array(self, element: Scalar, shape: &[usize], data: &[u8]) -> Value<'m> {
        self.allocation(Space::Constant, element, shape, 16, Some(("data", Attr::Bytes(data.to_vec()))))
    }

    fn allocation(
        self,
        space: Space,
        element: Scalar,
        shape: &[usize],
        alignment: usize,
        extra: Option<(&str, Attr)>,
    ) -> Value<'m> {
        let extents = Attr::I64s(shape.iter().map(|&extent| extent as i64).collect());
        let mut attrs = vec![kind(space as usize), ("shape", extents), ("alignment", Attr::i64(alignment as i64))];
        attrs.extend(extra);
        self.value("simt.alloc", &[], Type::Array { element, rank: shape.len() }, &attrs)
    }

    /// The array that starts `offset` bytes from the first element of `array`. Its strides are in bytes.
    pub fn view(
        self,
        array: Value<'m>,
        offset: Value<'m>,
        element: Scalar,
        extents: &[Value<'m>],
        strides: &[Value<'m>],
    ) -> Value<'m> {
        let ty = Type::Array { element, rank: extents.len() };
        self.value("simt.view", &[&[array, offset], extents, strides].concat(), ty, &[])
    }

    pub fn atomic(
        self,
        atomic: AtomicKind,
        array: Value<'m>,
        indices: &[Value<'m>],
        values: &[Value<'m>],
    ) -> Value<'m> {
        let sizes = Attr::I32s(vec![1, indices.len() as i32, values.len() as i32]);
        let attrs = [kind(atomic as usize), ("operandSegmentSizes", sizes)];
        self.value("simt.atomic", &[&[array], indices, values].concat(), element_of(array), &attrs)
    }

    pub fn load_hinted(self, hint: CacheHint, array: Value<'m>, indices: &[Value<'m>]) -> Value<'m> {
        self.value("simt.load_hinted", &[&[array], indices].concat(), element_of(array), &[kind(hint as usize)])
    }

    pub fn store_hinted(self, hint: CacheHint, value: Value<'m>, array: Value<'m>, indices: &[Value<'m>]) {
        self.effect("simt.store_hinted", &[&[value, array], indices].concat(), &[kind(hint as usize)]);
    }

    pub fn native(self, callee: &str, operands: &[Value<'m>], results: &[Type]) -> Vec<Value<'m>> {
        let attrs = &[("callee", Attr::str(callee))];
        self.op(OpSpec { name: "simt.native", operands, results, attrs, regions: &[] }).results()
    }
}

fn element_of(array: Value<'_>) -> Type {
    array.ty().array().map_or(array.ty(), |(element, _)| element.into())
}
