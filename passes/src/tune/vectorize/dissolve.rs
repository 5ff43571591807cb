//! Builds the regrouped kernel: logical indices from physical ones, and a guard against threads that were never
//! launched.

use kdrv_dialects::{BinaryOp, Builder, IndexKind, Predicate, Scalar, Value, View};
use kdrv_runtime::LaunchRule;

use super::dissolve_plan::{AXES, Plan};
use super::lanes::Run;
use super::rebuild::{Position, Rebuild};
use super::tickets;
use crate::Result;
use crate::kernel::Kernel;
use crate::simplify::simplify;

pub fn apply<'m>(kernel: &Kernel<'m>, plan: &Plan<'m>) -> Result {
    let (grouping, run) = (&plan.grouping, plan.grouping.runs[0]);
    guard_existence(kernel);
    if !grouping.is_within_block() {
        grouping.runs.iter().for_each(|run| derive_from_global(kernel, run.axis, grouping.block));
    }
    simplify(kernel.op);
    tickets::bring_into_step(kernel, grouping);

    let rebuild = Rebuild::new(kernel);
    let (axes, rows) = (AXES[run.axis], grouping.runs.get(1).map_or(1, |across| across.count as i64));
    let body = |b: Builder<'m>, physical: [Value<'m>; 3]| {
        let position = |axis: usize| {
            let global = match axes[axis] {
                0 => first_lane(b, physical[0], run),
                1 => b.mul(physical[1], b.i64(rows)),
                _ => physical[2],
            };
            let part = |op| b.binary(op, global, b.i64(grouping.block[axis].into()));
            Position { thread: part(BinaryOp::Mod), block: part(BinaryOp::FloorDiv), global }
        };
        rebuild.jam(b, grouping, [0, 1, 2].map(position));
    };
    let b = rebuild.top;
    if plan.most_blocks == 0 {
        body(b, [0, 1, 2].map(|axis| b.index(IndexKind::Global, axis)));
    } else {
        let mut needed = axes.map(|axis| rebuild.total(b, grouping, axis));
        let span = (run.count * run.spacing) as i64;
        needed[0] = b.mul(
            b.binary(BinaryOp::FloorDiv, b.add(needed[0], b.i64(span - 1)), b.i64(span)),
            b.i64(run.spacing as i64),
        );
        needed[1] = b.binary(BinaryOp::FloorDiv, b.add(needed[1], b.i64(rows - 1)), b.i64(rows));
        let [xs, ys, zs] =
            [0, 1, 2].map(|axis| [b.index(IndexKind::Global, axis), needed[axis], b.index(IndexKind::GridSize, axis)]);
        b.count(zs, |b, z| b.count(ys, |b, y| b.count(xs, |b, x| body(b, [x, y, z]))));
    }
    let (lanes, spacing, block, most_blocks) = (run.count as u32, run.spacing as u32, plan.block, plan.most_blocks);
    rebuild
        .finish(LaunchRule::Regrouped {
            axes: axes.map(|axis| axis as u8),
            lanes,
            spacing,
            rows: rows as u32,
            block,
            most_blocks,
        })
        .map(drop)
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
fn derive_from_global(kernel: &Kernel<'_>, axis: usize, block: [u32; 3]) {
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
fn first_lane<'m>(b: Builder<'m>, physical: Value<'m>, Run { count, spacing, .. }: Run) -> Value<'m> {
    if spacing == 1 {
        return b.mul(physical, b.i64(count as i64));
    }
    let group = b.binary(BinaryOp::FloorDiv, physical, b.i64(spacing as i64));
    b.add(b.mul(group, b.i64((count * spacing) as i64)), b.binary(BinaryOp::Mod, physical, b.i64(spacing as i64)))
}
