//! Gives each block its own copy of a small array in shared memory, and adds that to the array as the kernel ends.

use kdrv_dialects::{AtomicKind, BinaryOp, Builder, Op, Predicate, Scalar, Space, Value};

use super::reduction::{Reduction, place_in_block};
use crate::analysis::Analysis;
use crate::kernel::Kernel;

pub fn apply<'m>(
    kernel: &Kernel<'m>,
    atomics: &[Op<'m>],
    capacity: usize,
    (start, end): (Builder<'m>, Builder<'m>),
    id: &str,
) {
    let (Some(reduction), array) = (Reduction::of(atomics[0]), atomics[0].operand(0)) else { return };
    // Shared memory has no 64-bit addition, so counts are kept in 32 bits and their carries go straight to the array.
    let analysis = Analysis::of(kernel);
    let is_count = |atomic: &Op<'m>| {
        atomic.kind() == AtomicKind::Add as usize && analysis.range(atomic.stored()[0]).fits(Scalar::U32)
    };
    let is_halved = reduction.ty.is_integer() && reduction.ty.bits() == 64 && atomics.iter().all(is_count);
    let ty = if is_halved { Scalar::U32 } else { reduction.ty };

    let extents: Vec<_> = (0..atomics[0].indices().len()).map(|axis| start.extent(array, axis)).collect();
    let size = extents.iter().fold(start.i64(1), |size, &extent| start.mul(size, extent));
    let ((thread, threads), own) = (place_in_block(start), start.alloc(Space::Shared, ty, &[capacity], 16, id));
    let each_bin = [thread, start.binary(BinaryOp::Min, size, start.i64(capacity as i64)), threads];
    start.count(each_bin, |b, bin| {
        b.store(b.cast(reduction.identity(b), ty), own, &[bin]);
    });
    start.barrier();

    for &atomic in atomics {
        let (b, indices) = (Builder::before(atomic), atomic.indices());
        let bin =
            indices.iter().zip(&extents).fold(b.i64(0), |bin, (&index, &extent)| b.add(b.mul(bin, extent), index));
        let amount = b.cast(Reduction::amount(b, atomic), ty);
        let old = b.atomic(reduction.gathering_kind(), own, &[bin], &[amount]);
        if is_halved {
            b.when(b.cmp(Predicate::Lt, b.add(old, amount), old), |b| {
                b.atomic(AtomicKind::Add, array, &indices, &[b.int(reduction.ty, 1i64 << 32)]);
            });
        }
        atomic.erase();
    }

    end.barrier();
    end.count(each_bin, |b, bin| {
        reduction.apply(b, array, &indices_of(b, bin, &extents), b.cast(b.load(own, &[bin]), reduction.ty))
    });
}

fn indices_of<'m>(b: Builder<'m>, mut bin: Value<'m>, extents: &[Value<'m>]) -> Vec<Value<'m>> {
    let mut indices = extents.to_vec();
    for (axis, &extent) in extents.iter().enumerate().rev() {
        indices[axis] = if axis == 0 { bin } else { b.binary(BinaryOp::Mod, bin, extent) };
        bin = b.binary(BinaryOp::FloorDiv, bin, extent);
    }
    indices
}
