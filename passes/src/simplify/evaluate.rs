//! Works out integers from given ones, without changing the IR.

use std::collections::HashMap;

use kdrv_dialects::{Const, IndexKind, Scalar, Value, View};

use super::constants;
use crate::analysis::{Range, whole_type};

#[derive(Default)]
pub struct Evaluator<'m> {
    known: HashMap<Value<'m>, Option<i128>>,
    /// The thread to play, and its block's shape. It is in the first block, and whatever else is unknown is 0.
    thread: Option<([u32; 3], [u32; 3])>,
}

impl<'m> Evaluator<'m> {
    pub fn given(values: &[Value<'m>], known: &[Option<i128>]) -> Evaluator<'m> {
        Evaluator { known: values.iter().copied().zip(known.iter().copied()).collect(), thread: None }
    }

    /// One that guesses, for estimates of cost only.
    pub fn as_thread(thread: [u32; 3], block: [u32; 3]) -> Evaluator<'m> {
        Evaluator { known: HashMap::new(), thread: Some((thread, block)) }
    }

    pub fn all(&mut self, values: &[Value<'m>]) -> Vec<Option<i128>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn value(&mut self, value: Value<'m>) -> Option<i128> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let result =
            whole_type(value).and_then(|ty| Some(wrapped(self.compute(value, ty).or(self.thread.map(|_| 0))?, ty)));
        self.known.insert(value, result);
        result
    }

    fn compute(&mut self, value: Value<'m>, ty: Scalar) -> Option<i128> {
        let Some(op) = value.defining_op() else {
            // A loop's counter, in its first pass.
            let around = value
                .block()
                .parent_op()
                .filter(|op| self.thread.is_some() && op.name() == "simt.for" && value.position() == 0)?;
            return self.value(around.operand(0));
        };
        match op.view() {
            View::Constant(Const::Int(constant)) => Some(constant),
            View::If(condition) => {
                let arm = op.regions()[usize::from(self.value(condition)? == 0)]?;
                self.value(arm.yielded()[value.position()])
            }
            View::Select(condition, if_true, if_false) => {
                let chosen = if self.value(condition)? != 0 { if_true } else { if_false };
                self.value(chosen)
            }
            View::Index(IndexKind::Thread | IndexKind::Global, axis) => Some(self.thread?.0[axis].into()),
            View::Index(IndexKind::BlockDim | IndexKind::GridSize, axis) => Some(self.thread?.1[axis].into()),
            View::WrapIndex(index, _) if self.thread.is_some() => self.value(index),
            view => match constants::compute(view, ty, false, |operand| self.value(operand).map(Const::Int))? {
                Const::Int(result) => Some(result),
                Const::Float(_) => None,
            },
        }
    }
}

fn wrapped(value: i128, ty: Scalar) -> i128 {
    let Range { low, high } = Range::of(ty);
    if ty == Scalar::Bool { (value != 0).into() } else { value.wrapping_sub(low).rem_euclid(high - low + 1) + low }
}
