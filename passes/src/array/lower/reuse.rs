//! Gives a buffer that no later step reads to the next array of its type and shape.

use std::collections::HashMap;

use kdrv_dialects::{Op, Value};
use kdrv_runtime::plan::{Buffer, Operand};

/// Ops are known by their positions in the function.
pub struct Reuse<'m> {
    positions: HashMap<Op<'m>, usize>,
    /// The op that is being lowered.
    pub current: usize,
    /// The buffers that are free once an op has run.
    lent: HashMap<usize, Vec<(Buffer, Operand)>>,
    free: Vec<(Buffer, Operand)>,
}

impl<'m> Reuse<'m> {
    pub fn of(function: Op<'m>) -> Self {
        let positions = function.body().body().into_iter().zip(0..).collect();
        Reuse { positions, current: 0, lent: HashMap::new(), free: Vec::new() }
    }

    /// A free buffer like `wanted`, or else a `new` one. It is taken until op `last` has run, or else for good.
    pub fn lend(&mut self, wanted: Buffer, last: Option<usize>, new: impl FnOnce(Buffer) -> Operand) -> Operand {
        let buffer = match self.free.iter().position(|(free, _)| *free == wanted) {
            Some(position) => self.free.remove(position).1,
            None => new(wanted.clone()),
        };
        if let Some(last) = last {
            self.lent.entry(last).or_default().push((wanted, buffer.clone()));
        }
        buffer
    }

    /// Goes on to the next op.
    pub fn advance(&mut self) {
        self.free.extend(self.lent.remove(&self.current).unwrap_or_default());
        self.current += 1;
    }

    /// Nothing, if any user is outside a pass: that may return the array, or make a view of it.
    pub fn last_reader(&self, value: Value<'m>) -> Option<usize> {
        let position = |user: Op<'m>| {
            let pass = user.parent_op().filter(|op| matches!(op.name(), "array.pass" | "array.entries"))?;
            self.positions.get(&pass).copied()
        };
        let readers = value.users().into_iter().filter(|user| user.name() != "array.extent");
        readers.map(position).collect::<Option<Vec<_>>>()?.into_iter().max()
    }
}
