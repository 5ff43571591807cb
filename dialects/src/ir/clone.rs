//! Copies of ops.

use std::collections::HashMap;

use mlir_sys::*;

use super::{Block, Op, Value};

/// What stands for each value in a copy. A value that is not listed stands for itself.
#[derive(Clone, Default)]
pub struct ValueMap<'m>(HashMap<Value<'m>, Value<'m>>);

impl<'m> ValueMap<'m> {
    pub fn get(&self, value: Value<'m>) -> Value<'m> {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn all(&self, values: &[Value<'m>]) -> Vec<Value<'m>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn contains(&self, value: Value<'m>) -> bool {
        self.0.contains_key(&value)
    }

    pub fn set(&mut self, from: Value<'m>, to: Value<'m>) {
        self.0.insert(from, to);
    }

    pub fn set_all(&mut self, from: &[Value<'m>], to: &[Value<'m>]) {
        self.0.extend(from.iter().copied().zip(to.iter().copied()));
    }
}

impl<'m> Block<'m> {
    /// Appends a deep copy of `op` that uses the values of `map`, and adds its results to `map`.
    pub(crate) fn append_copy(self, op: Op<'m>, map: &mut ValueMap<'m>) -> Op<'m> {
        // SAFETY: the block takes over the copy.
        let copy = unsafe {
            let raw = mlirOperationClone(op.raw);
            mlirBlockAppendOwnedOperation(self.raw, raw);
            Op { raw, module: self.module }
        };
        for nested in copy.walk() {
            nested.set_operands(&map.all(&nested.operands()));
        }
        map.set_all(&op.results(), &copy.results());
        copy
    }
}
