//! The memory in which a column's entries meet.
//!
//! Each column has a few 64-bit counters. They start at 0 and are put back to 0 as they are read, so that memory which
//! is used again needs no clearing. Where most of them stay 0 in every column, [`Usage`] spares the reading too.

use kdrv_dialects::{AtomicKind, BinaryOp, Builder, Op, Predicate, Scalar, ShuffleKind, Value};
use kdrv_runtime::plan::Operand;

use super::matrix::clear;
use super::tile::Tile;
use crate::array::geometry::WARP;
use crate::array::lower::Lowering;
use crate::array::lower::kernel::Kernel;
use crate::array::lower::threads::{Counting, shuffle, thread};

/// The words from one copy of the bits to the next: a line of the cache.
const APART: usize = 32;

/// The counters of one layer of one column.
#[derive(Clone, Copy)]
pub struct Counters<'m> {
    pub array: Value<'m>,
    pub first: Value<'m>,
    pub apart: Value<'m>,
}

/// A bit for each kind of counter that any column has used. It has a copy for each lane, as one word would be too hot.
#[derive(Clone)]
pub struct Usage(Operand);

impl<'m> Counters<'m> {
    fn index(self, b: Builder<'m>, counter: Value<'m>) -> Value<'m> {
        b.add(self.first, b.mul(counter, self.apart))
    }

    pub fn after(self, b: Builder<'m>, count: usize) -> Self {
        Counters { first: self.index(b, b.count_of(count)), ..self }
    }

    pub fn read(self, b: Builder<'m>, counter: usize) -> Value<'m> {
        b.cast(b.load(self.array, &[self.index(b, b.count_of(counter))]), Scalar::I64)
    }

    /// Reads as many counters as there are flags, and leaves them 0. One whose flag is false must be 0 already.
    pub fn take(self, b: Builder<'m>, are_used: &[Value<'m>]) -> Vec<Value<'m>> {
        let read = |(counter, &is_used)| b.if_else(is_used, |b| vec![self.read(b, counter)], |b| vec![b.i64(0)])[0];
        let values: Vec<_> = are_used.iter().enumerate().map(read).collect();
        for (counter, &value) in values.iter().enumerate() {
            b.when(b.not(b.equals_zero(value)), |b| {
                b.store(b.int(Scalar::U64, 0), self.array, &[self.index(b, b.count_of(counter))]);
            });
        }
        values
    }

    pub fn update(self, b: Builder<'m>, kind: AtomicKind, counter: usize, value: Value<'m>) {
        self.update_at(b, kind, b.count_of(counter), value);
    }

    /// `Max` compares without sign.
    pub fn update_at(self, b: Builder<'m>, kind: AtomicKind, counter: Value<'m>, value: Value<'m>) {
        b.atomic(kind, self.array, &[self.index(b, counter)], &[b.cast(value, Scalar::U64)]);
    }
}

impl Usage {
    /// Launches the kernel that clears it.
    pub fn new<'m>(lowering: &Lowering<'m>, op: Op<'m>) -> Usage {
        let buffer = lowering.scratch(Scalar::U32, (WARP * APART).into());
        clear(lowering, op, buffer.clone(), Scalar::U32, (WARP * APART).into());
        Usage(buffer)
    }

    /// The array and the index of a word that is cleared with the bits, and is not one of their copies.
    pub fn spare<'m>(&self, kernel: &Kernel<'_, 'm>) -> (Value<'m>, Value<'m>) {
        (kernel.array(self.0.clone(), Scalar::U32, 1), kernel.b.count_of(APART / 2))
    }

    /// Adds a thread's `ui32` of bits. The whole warp must come here.
    pub fn note<'m>(&self, tile: &Tile<'_, 'm>, bits: Value<'m>) {
        let kernel = tile.matrix.kernel;
        let bits = over_warp(kernel.b, BinaryOp::Or, bits);
        kernel.b.when(kernel.b.equals_zero(tile.lane), |b| {
            b.atomic(AtomicKind::Or, kernel.array(self.0.clone(), Scalar::U32, 1), &[copy(b, tile.number)], &[bits]);
        });
    }

    /// Whether each of the first `count` bits is set. The whole warp must come here.
    pub fn read<'m>(&self, kernel: &Kernel<'_, 'm>, count: usize) -> Vec<Value<'m>> {
        let b = kernel.b;
        let own = b.load(kernel.array(self.0.clone(), Scalar::U32, 1), &[copy(b, thread(b))]);
        let bits = over_warp(b, BinaryOp::Or, own);
        let is_set = |bit| b.cmp(Predicate::Ne, b.and(bits, b.int(Scalar::U32, 1u32 << bit)), b.int(Scalar::U32, 0));
        (0..count).map(is_set).collect()
    }
}

fn copy<'m>(b: Builder<'m>, number: Value<'m>) -> Value<'m> {
    b.mul(b.div_mod(number, b.count_of(WARP)).1, b.count_of(APART))
}

/// The combination of an integer from each lane, in every lane.
pub fn over_warp<'m>(b: Builder<'m>, op: BinaryOp, own: Value<'m>) -> Value<'m> {
    let exchange = |so_far, step| b.binary(op, so_far, shuffle(b, ShuffleKind::Xor, &[so_far], b.i64(1i64 << step))[0]);
    (0..WARP.ilog2()).fold(own, exchange)
}
