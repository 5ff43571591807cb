//! Merges one thread's accesses to neighbouring elements into one of up to 16 bytes.
//!
//! The accesses lie in one block, so all of them run or none does, and the merged one touches exactly their bytes. Loads
//! move up to the first of them and stores down to the last, past nothing that could touch the same bytes.
//!
//! Needs: an array with a unit stride and 16-byte alignment, and an index whose remainder by the width is known.

use kdrv_dialects::{Block, Builder, Effect, Module, Op, View};

use super::WIDEST_ACCESS;
use super::line::Place;
use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::simplify::simplify;
use crate::{PassContext, Result};

/// An op of the block that is not pure.
struct Step<'m> {
    op: Op<'m>,
    /// Its place in the block, once the merges chosen so far are made.
    position: usize,
    /// For a load or a store of one element.
    place: Option<Place<'m>>,
    is_merged: bool,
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
            context.remark(
                &kernel,
                "vectorize",
                true,
                merged,
                format!("{} {what} {} are one access", pack.len(), crate::pass::array_name(merged)),
            );
        }
        if !packs.is_empty() {
            simplify(kernel.op);
        }
    }
    Ok(())
}

/// Lists of accesses to merge, each in the order of its elements.
fn plan<'m>(kernel: &Kernel<'m>, analysis: &Analysis<'_, 'm>, block: Block<'m>) -> Vec<Vec<Op<'m>>> {
    let step = |(position, op): (usize, Op<'m>)| {
        let is_single = matches!(op.name(), "simt.load" | "simt.store");
        Step { op, position, place: Place::of(kernel, analysis, op).filter(|_| is_single), is_merged: false }
    };
    let mut steps: Vec<_> =
        block.body().into_iter().filter(|op| op.effect() != Effect::Pure).enumerate().map(step).collect();
    let mut packs = Vec::new();
    for bytes in [WIDEST_ACCESS, 8, 4, 2] {
        for first in 0..steps.len() {
            let Some(pack) = pack_from(analysis, &steps, first, bytes) else { continue };
            let positions = pack.iter().map(|&member| steps[member].position);
            let target =
                if steps[first].op.results().is_empty() { positions.max() } else { positions.min() }.unwrap_or(0);
            if pack.iter().all(|&member| can_move(kernel, &steps, member, target, &pack)) {
                pack.iter().for_each(|&member| (steps[member].position, steps[member].is_merged) = (target, true));
                packs.push(pack.iter().map(|&member| steps[member].op).collect());
            }
        }
    }
    packs
}

/// The accesses that cover `bytes` aligned bytes, starting with the element of step `first`.
fn pack_from<'m>(analysis: &Analysis<'_, 'm>, steps: &[Step<'m>], first: usize, bytes: usize) -> Option<Vec<usize>> {
    let head = steps[first].place.as_ref().filter(|place| place.is_aligned && !steps[first].is_merged)?;
    let count = bytes / head.element_bytes();
    let zeros = analysis.zeros_of_terms(head.along.terms.iter().copied()).min(head.along.constant.trailing_zeros());
    if count < 2 || zeros < count.ilog2() {
        return None;
    }
    let nearest = |element: usize| {
        let is_match =
            |place: &Place<'m>| place.is_store == head.is_store && place.offset_from(head) == Some(element as i64);
        let matches = (0..steps.len())
            .filter(|&other| !steps[other].is_merged && steps[other].place.as_ref().is_some_and(is_match));
        matches.min_by_key(|other| other.abs_diff(first))
    };
    (0..count).map(nearest).collect()
}

/// Whether step `moved` may go to `target`, past the steps in between that do not go with it.
fn can_move<'m>(kernel: &Kernel<'m>, steps: &[Step<'m>], moved: usize, target: usize, members: &[usize]) -> bool {
    let (from, Some(place)) = (steps[moved].position, &steps[moved].place) else { return false };
    let is_passed = |&other: &usize| {
        !members.contains(&other) && (from.min(target)..=from.max(target)).contains(&steps[other].position)
    };
    (0..steps.len()).filter(is_passed).all(|other| match &steps[other].place {
        Some(other) if !other.is_store && !place.is_store => true,
        Some(other) if other.array == place.array => kernel.facts_of(place.array).disjoint && place.differs_from(other),
        _ => steps[other].op.walk().into_iter().all(|op| match op.view() {
            View::Load(_) if !place.is_store => true,
            View::Load(array) | View::Store(array) => !kernel.may_alias(place.array, array),
            _ if op.name() == "simt.atomic" => kernel.is_constant(place.array),
            _ => op.own_effect() == Effect::Pure,
        }),
    })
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
