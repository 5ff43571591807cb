//! Merges one thread's accesses to neighbouring elements into one of up to 16 bytes.
//!
//! The accesses lie in one block, so all of them run or none does, and the merged one touches exactly their bytes. Loads
//! move up to the first of them and stores down to the last, past nothing that could touch the same bytes.
//!
//! Needs: an array with a unit stride and 16-byte alignment, and an index whose remainder by the width is known.

use kdrv_dialects::{Block, Builder, Effect, Module, Op, Value, View};

use super::WIDEST_ACCESS;
use crate::analysis::{Analysis, Form};
use crate::kernel::Kernel;
use crate::simplify::simplify;
use crate::{PassContext, Result};

/// An op of the block that is not pure.
struct Step<'m> {
    op: Op<'m>,
    /// Its place in the block, once the merges chosen so far are made.
    position: usize,
    access: Option<Access<'m>>,
    is_merged: bool,
}

/// A load or a store of one element.
struct Access<'m> {
    array: Value<'m>,
    indices: Vec<Form<'m>>,
    is_store: bool,
}

pub fn merge_accesses(module: &mut Module, context: &mut PassContext) -> Result {
    module.sweep();
    for kernel in Kernel::variants(module)?.into_iter().filter(|kernel| !kernel.entry.options.boundscheck) {
        let analysis = Analysis::of(&kernel);
        let blocks: Vec<_> = kernel.op.walk().into_iter().flat_map(Op::blocks).collect();
        let packs: Vec<_> = blocks.into_iter().flat_map(|block| plan(&kernel, &analysis, block)).collect();
        for pack in &packs {
            let merged = apply(&kernel, pack);
            let what = if merged.results().is_empty() { "stores to" } else { "loads from" };
            let array = merged.location().name().map_or("an array".into(), |name| format!("`{name}`"));
            context.remark(&kernel, "vectorize", true, merged, format!("{} {what} {array} are one access", pack.len()));
        }
        simplify(kernel.op);
    }
    Ok(())
}

/// Lists of accesses to merge, each in the order of its elements.
fn plan<'m>(kernel: &Kernel<'m>, analysis: &Analysis<'_, 'm>, block: Block<'m>) -> Vec<Vec<Op<'m>>> {
    let step = |(position, op): (usize, Op<'m>)| {
        let access = match (op.name(), op.view()) {
            ("simt.load" | "simt.store", view @ (View::Load(array) | View::Store(array))) => {
                let indices = op.indices().into_iter().map(|index| analysis.form(index)).collect();
                Some(Access { array, indices, is_store: view == View::Store(array) })
            }
            _ => None,
        };
        Step { op, position, access, is_merged: false }
    };
    let mut steps: Vec<_> =
        block.body().into_iter().filter(|op| op.effect() != Effect::Pure).enumerate().map(step).collect();
    let mut packs = Vec::new();
    for bytes in [WIDEST_ACCESS, 8, 4, 2] {
        for first in 0..steps.len() {
            let Some(pack) = pack_from(kernel, analysis, &steps, first, bytes) else { continue };
            let mut members = pack.clone();
            members.sort_by_key(|&member| steps[member].position);
            let is_store = steps[first].access.as_ref().is_some_and(|access| access.is_store);
            let target = steps[if is_store { members[members.len() - 1] } else { members[0] }].position;
            if members.iter().all(|&member| can_move(kernel, &steps, member, target, &members)) {
                members.iter().for_each(|&member| (steps[member].position, steps[member].is_merged) = (target, true));
                packs.push(pack.iter().map(|&member| steps[member].op).collect());
            }
        }
    }
    packs
}

/// The accesses that cover `bytes` aligned bytes, starting with the element of step `first`.
fn pack_from<'m>(
    kernel: &Kernel<'m>,
    analysis: &Analysis<'_, 'm>,
    steps: &[Step<'m>],
    first: usize,
    bytes: usize,
) -> Option<Vec<usize>> {
    let head = steps[first].access.as_ref().filter(|_| !steps[first].is_merged)?;
    let facts = kernel.facts_of(head.array);
    let axis = facts.unit_axis.filter(|_| facts.aligned)?;
    let count = bytes / head.array.ty().array()?.0.bytes();
    let index = &head.indices[axis];
    let zeros = analysis.zeros_of_terms(index.terms.iter().copied()).min(index.constant.trailing_zeros());
    if count < 2 || zeros < count.ilog2() {
        return None;
    }
    let nearest = |element: usize| {
        let is_match = |&other: &usize| {
            let access = steps[other]
                .access
                .as_ref()
                .filter(|access| (access.array, access.is_store) == (head.array, head.is_store));
            let expected = (0..head.indices.len()).map(|at| Some(if at == axis { element as i64 } else { 0 }));
            !steps[other].is_merged && access.is_some_and(|access| offsets(access, head).eq(expected))
        };
        (0..steps.len()).filter(is_match).min_by_key(|other| other.abs_diff(first))
    };
    (0..count).map(nearest).collect()
}

fn offsets<'a, 'm>(a: &'a Access<'m>, b: &'a Access<'m>) -> impl Iterator<Item = Option<i64>> + 'a {
    a.indices.iter().zip(&b.indices).map(|(a, b)| a.offset_from(b))
}

/// Whether step `moved` may go to `target`, past the steps in between that do not go with it.
fn can_move<'m>(kernel: &Kernel<'m>, steps: &[Step<'m>], moved: usize, target: usize, members: &[usize]) -> bool {
    let (from, Some(access)) = (steps[moved].position, &steps[moved].access) else { return false };
    let is_passed = |&other: &usize| {
        !members.contains(&other) && (from.min(target)..=from.max(target)).contains(&steps[other].position)
    };
    (0..steps.len()).filter(is_passed).all(|other| match &steps[other].access {
        Some(other) if !other.is_store && !access.is_store => true,
        Some(other) if other.array == access.array => are_distinct(kernel, access, other),
        Some(other) => !kernel.may_alias(access.array, other.array),
        None => steps[other].op.walk().into_iter().all(|op| match op.view() {
            View::Load(_) if !access.is_store => true,
            View::Load(array) | View::Store(array) => !kernel.may_alias(access.array, array),
            _ => op.own_effect() == Effect::Pure,
        }),
    })
}

/// Whether two accesses to one array touch different bytes.
fn are_distinct<'m>(kernel: &Kernel<'m>, a: &Access<'m>, b: &Access<'m>) -> bool {
    kernel.facts_of(a.array).disjoint && offsets(a, b).any(|offset| offset.is_some_and(|offset| offset != 0))
}

fn apply<'m>(kernel: &Kernel<'m>, members: &[Op<'m>]) -> Op<'m> {
    let (View::Load(array) | View::Store(array)) = members[0].view() else { return members[0] };
    let is_store = members[0].results().is_empty();
    let mut in_order =
        members[0].parent_block().ops().into_iter().filter_map(|op| members.iter().position(|&member| member == op));
    let element = if is_store { in_order.next_back() } else { in_order.next() }.unwrap_or(0);

    // Only this member's indices are sure to be computed by now.
    let (b, mut indices) = (Builder::before(members[element]), members[element].indices());
    let axis = kernel.facts_of(array).unit_axis.unwrap_or(0);
    indices[axis] = b.sub(indices[axis], b.i64(element as i64));
    if is_store {
        let merged = b.store_wide(&members.iter().map(|store| store.operand(0)).collect::<Vec<_>>(), array, &indices);
        members.iter().for_each(|store| store.erase());
        return merged;
    }
    let values = b.load_wide(array, &indices, members.len());
    members.iter().zip(&values).for_each(|(load, &value)| load.replace_with(&[value]));
    values[0].defining_op().unwrap_or(members[0])
}
