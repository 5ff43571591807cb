//! Builds the regrouped kernel: logical indices from physical ones, and a guard against threads that were never
//! launched.

use kdrv_dialects::{BinaryOp, Builder, IndexKind, Predicate, Scalar, Type, Value, ValueMap, View};
use kdrv_runtime::LaunchRule;

use super::jam::Jam;
use super::lanes::{Grouping, Lanes};
use super::plan::Plan;
use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::simplify::simplify;

pub fn apply<'m>(kernel: &Kernel<'m>, plan: &Plan<'m>) {
    let grouping = plan.grouping;
    guard_existence(kernel);
    if !grouping.is_within_block() {
        derive_from_global(kernel, grouping);
    }
    simplify(kernel.op);
    let analysis = &Analysis::of(kernel);

    let old = kernel.body().arguments();
    let types: Vec<Type> = old.iter().map(|value| value.ty()).chain([Scalar::I32.into(); 3]).collect();
    let b = Builder::before(kernel.op).nested(&types);
    let new = b.block().arguments();
    let mut shared = ValueMap::default();
    shared.set_all(&old, &new);

    let axes = [[0, 1, 2], [1, 0, 2], [2, 0, 1]][grouping.axis];
    let mut first = [b.i64(0); 3];
    for (physical, logical) in axes.into_iter().enumerate() {
        first[logical] = b.index(IndexKind::Global, physical);
    }
    first[grouping.axis] = first_lane(b, first[grouping.axis], grouping);
    let indices = kernel.body().walk().into_iter().filter_map(|op| match op.view() {
        View::Index(kind, axis) => {
            Some((op.result(), logical_index(b, kind, first[axis], new[old.len() + axis], grouping.block[axis])))
        }
        _ => None,
    });
    indices.for_each(|(old, new)| shared.set(old, new));
    Jam::new(Lanes { analysis, grouping }, shared).block(b, kernel.body());

    let mut entry = kernel.entry.clone();
    let (lanes, spacing) = (grouping.count as u32, grouping.spacing as u32);
    entry.rule = LaunchRule::Regrouped { axes: axes.map(|axis| axis as u8), lanes, spacing, block: plan.block };
    let regrouped = Builder::before(kernel.op).kernel(&kernel.op.symbol().unwrap_or_default(), &entry, b.block());
    kernel.op.erase();
    simplify(regrouped);
}

/// The physical grid is rounded up, so it may hold logical threads that the user did not launch.
fn guard_existence(kernel: &Kernel<'_>) {
    let (body, Some(end)) = (kernel.body().body(), kernel.body().terminator()) else { return };
    let b = Builder::before(end).at(kernel.op.location());
    let exists =
        (0..3).map(|axis| b.cmp(Predicate::Lt, b.index(IndexKind::Global, axis), b.index(IndexKind::GridSize, axis)));
    let exists = exists.fold(b.bool(true), |all, next| b.and(all, next));
    b.when(exists, |b| body.into_iter().for_each(|op| b.take(op)));
}

/// Where lanes straddle blocks, each finds its own block and its place in it.
fn derive_from_global(kernel: &Kernel<'_>, Grouping { axis, block, .. }: Grouping) {
    for op in kernel.body().walk() {
        let part = match op.view() {
            View::Index(IndexKind::Thread, along) if along == axis => BinaryOp::Mod,
            View::Index(IndexKind::Block, along) if along == axis => BinaryOp::FloorDiv,
            _ => continue,
        };
        let b = Builder::before(op);
        op.replace_with(&[
            b.cast(b.binary(part, b.index(IndexKind::Global, axis), b.i64(block[axis].into())), Scalar::I32)
        ]);
    }
}

/// The logical position of the first lane of the physical thread at `physical`.
fn first_lane<'m>(b: Builder<'m>, physical: Value<'m>, Grouping { count, spacing, .. }: Grouping) -> Value<'m> {
    if spacing == 1 {
        return b.mul(physical, b.i64(count as i64));
    }
    let group = b.binary(BinaryOp::FloorDiv, physical, b.i64(spacing as i64));
    b.add(b.mul(group, b.i64((count * spacing) as i64)), b.binary(BinaryOp::Mod, physical, b.i64(spacing as i64)))
}

/// What the logical thread at `global` reads as its index, along an axis of `grid` blocks of `block` threads.
fn logical_index<'m>(b: Builder<'m>, kind: IndexKind, global: Value<'m>, grid: Value<'m>, block: u32) -> Value<'m> {
    let size = b.i64(block.into());
    match kind {
        IndexKind::Global => global,
        IndexKind::Thread => b.cast(b.binary(BinaryOp::Mod, global, size), Scalar::I32),
        IndexKind::Block => b.cast(b.binary(BinaryOp::FloorDiv, global, size), Scalar::I32),
        IndexKind::BlockDim => b.int(Scalar::I32, block),
        IndexKind::GridDim => grid,
        IndexKind::GridSize => b.mul(b.cast(grid, Scalar::I64), size),
    }
}
