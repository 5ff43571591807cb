//! Chooses the axis, the number of lanes and their spacing, or says why the kernel stays as written.
//!
//! Neighbouring lanes are best when their accesses merge, and worse than the original when they do not: each access of
//! a warp then has gaps. So lanes are neighbours only if no access suffers, and otherwise a warp's width apart, which
//! keeps every access as it was and still puts several in flight at once.

use std::fmt;

use kdrv_dialects::{Block, Effect, IndexKind, Op, Space, Value, View};

use super::lanes::{Control, Grouping, Lanes};
use crate::analysis::{Analysis, Atom, Varies};
use crate::kernel::Kernel;
use crate::simplify::cost;
use crate::tune::WIDEST_ACCESS;

const WARP: usize = 32;
const SPREAD_LANES: usize = 4;
/// The instructions of all lanes together, beyond which memory is no longer the limit and registers run short.
const PROFITABLE_COST: usize = 600;
/// The same, beyond which compiling takes too long to be worth it even in a test.
const AFFORDABLE_COST: usize = 6000;

pub struct Plan<'m> {
    pub grouping: Grouping,
    /// The physical block to prefer.
    pub block: [u32; 3],
    /// The access that kept the lanes from being neighbours, and how.
    pub spread_by: Option<(Op<'m>, &'static str)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    MissingFacts,
    Interacts,
    Checked,
    SmallLaunch,
    NothingContiguous,
    DivergentLoop,
    TooMuchWork,
}

/// How an access would fare if the lanes were neighbours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fare {
    Merges,
    /// It is coalesced as written, and would get gaps.
    Suffers(&'static str),
    Unchanged,
}

pub fn plan<'m>(kernel: &Kernel<'m>, ignore_profit: bool) -> Result<Plan<'m>, (Refusal, Op<'m>)> {
    let (facts, ops) = (&kernel.entry.facts, kernel.body().walk());
    let block = facts.block.filter(|_| facts.grid32).ok_or((Refusal::MissingFacts, kernel.op))?;
    if let Some(&op) = ops.iter().find(|&&op| involves_other_threads(op)) {
        return Err((Refusal::Interacts, op));
    }
    if kernel.entry.options.boundscheck {
        return Err((Refusal::Checked, kernel.op));
    }
    let unless_ignored = |refusal, at| if ignore_profit { Ok(()) } else { Err((refusal, at)) };
    if !facts.large {
        unless_ignored(Refusal::SmallLaunch, kernel.op)?;
    }

    let analysis = &Analysis::of(kernel);
    let along = |axis, count| Lanes { analysis, grouping: Grouping { axis, count, spacing: 1, block } };
    let contiguous = |axis| ops.iter().copied().filter(move |&op| walks_memory(kernel, along(axis, 1), op));
    // A scattered store costs more than a scattered load. The last of the best wins, so x wins a tie.
    let score = |&axis: &usize| contiguous(axis).map(|op| if op.results().is_empty() { 3 } else { 2 }).sum::<usize>();
    let axis = [2, 1, 0].into_iter().max_by_key(score).unwrap_or(0);
    let widest = contiguous(axis).filter_map(|op| array_of(op)?.ty().array()).map(|(element, _)| element.bytes()).max();
    if widest.is_none() {
        unless_ignored(Refusal::NothingContiguous, kernel.op)?;
    }

    let work = ops.iter().map(|&op| cost(op)).sum::<usize>().max(1);
    let mut most = 1 << ((if ignore_profit { AFFORDABLE_COST } else { PROFITABLE_COST }) / work).max(1).ilog2();
    let mut limit = (Refusal::TooMuchWork, kernel.op);
    let is_loop = |op: Op<'m>| matches!(op.view(), View::For { .. } | View::While);
    let diverges = |&&op: &&Op<'m>| is_loop(op) && along(axis, 1).control(op) == Control::Divergent;
    if let Some(&op) = ops.iter().find(diverges).filter(|_| !ignore_profit) {
        (most, limit) = (1, (Refusal::DivergentLoop, op));
    }

    let mut lanes = along(axis, widest.map_or(SPREAD_LANES, |bytes| WIDEST_ACCESS / bytes).min(most));
    let spread_by = first_to_suffer(kernel, lanes, kernel.body(), true).filter(|_| lanes.grouping.count > 1);
    if spread_by.is_some() || lanes.grouping.count == 1 {
        // A narrow grid would leave most of each warp idle.
        let is_wide = block[axis] >= 16 || ignore_profit;
        (lanes.grouping.count, lanes.grouping.spacing) =
            if is_wide && most > 1 { (SPREAD_LANES.min(most), WARP) } else { (1, 1) };
    }
    if lanes.grouping.count == 1 && axis == 0 {
        return Err(if most == 1 { limit } else { (Refusal::NothingContiguous, kernel.op) });
    }
    let is_flat = ops.iter().all(|op| !matches!(op.view(), View::Index(_, other) if other != axis));
    Ok(Plan { grouping: lanes.grouping, block: if is_flat { [256, 1, 1] } else { [64, 4, 1] }, spread_by })
}

fn involves_other_threads(op: Op<'_>) -> bool {
    let is_shared = matches!(op.view(), View::Alloc(Space::Shared | Space::Dynamic));
    op.own_effect() == Effect::Unknown || is_shared || op.name() == "simt.lane"
}

fn array_of(op: Op<'_>) -> Option<Value<'_>> {
    if let View::Load(array) | View::Store(array) = op.view() { Some(array) } else { None }
}

/// The index along the array's unit axis, if the lanes agree on all its other indices.
fn unit_index<'m>(kernel: &Kernel<'m>, lanes: Lanes<'_, 'm>, op: Op<'m>) -> Option<Value<'m>> {
    let mut indices = op.indices();
    let index = indices.remove(kernel.facts_of(array_of(op)?).unit_axis?);
    indices.into_iter().all(|other| !lanes.differ(other)).then_some(index)
}

/// Whether neighbouring threads access neighbouring elements.
fn walks_memory<'m>(kernel: &Kernel<'m>, lanes: Lanes<'_, 'm>, op: Op<'m>) -> bool {
    let unwrapped = |index: Value<'m>| if let View::WrapIndex(inner, _) = index.view() { inner } else { index };
    unit_index(kernel, lanes, op)
        .and_then(|index| lanes.step(unwrapped(index)))
        .is_some_and(|step| step == 1 || step == -1)
}

fn first_to_suffer<'m>(
    kernel: &Kernel<'m>,
    lanes: Lanes<'_, 'm>,
    block: Block<'m>,
    in_step: bool,
) -> Option<(Op<'m>, &'static str)> {
    block.body().into_iter().find_map(|op| match fare(kernel, lanes, op, in_step) {
        Fare::Suffers(why) => Some((op, why)),
        _ => {
            let inner =
                |block| first_to_suffer(kernel, lanes, block, in_step && lanes.control(op) != Control::Divergent);
            op.blocks().into_iter().find_map(inner)
        }
    })
}

fn fare<'m>(kernel: &Kernel<'m>, lanes: Lanes<'_, 'm>, op: Op<'m>, in_step: bool) -> Fare {
    let Some(array) = array_of(op) else { return Fare::Unchanged };
    let is_gather = op.indices().into_iter().any(|index| {
        lanes.differ(index) && lanes.analysis.varies(index).meets(Varies::DATA) && lanes.step(index).is_none()
    });
    if is_gather || !kernel.is_argument(array) || op.indices().into_iter().all(|index| !lanes.differ(index)) {
        return Fare::Unchanged;
    }
    let Some((index, step @ (1 | -1))) =
        unit_index(kernel, lanes, op).and_then(|index| Some((index, lanes.step(index)?)))
    else {
        return Fare::Suffers("neighbouring threads are not proved to access neighbouring elements here");
    };
    let (form, count) = (lanes.analysis.form(index), lanes.grouping.count as i64);
    let own = Atom::Index(IndexKind::Global, lanes.grouping.axis);
    let rest_zeros = lanes.analysis.zeros_of_terms(form.terms.iter().copied().filter(|term| term.0 != own));
    let lowest = if step == 1 { form.constant } else { form.constant.wrapping_sub(count - 1) };
    if !in_step {
        Fare::Suffers("only some threads make this access")
    } else if !kernel.facts_of(array).aligned {
        Fare::Suffers("this array or its rows are not 16-byte aligned")
    } else if rest_zeros < count.ilog2() || (op.results().is_empty() && lowest % count != 0) {
        Fare::Suffers("this index is not proved to start on a 16-byte boundary")
    } else {
        Fare::Merges
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grouping { axis, count, spacing, .. } = self.grouping;
        let axis = ['x', 'y', 'z'][axis];
        match (count, spacing) {
            (1, _) => write!(f, "warps run along {axis}, which is the contiguous axis"),
            (_, 1) => write!(f, "a thread runs {count} neighbouring logical threads along {axis}"),
            _ => write!(f, "a thread runs {count} logical threads, {spacing} apart along {axis}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Refusal::MissingFacts => "the block shape is unknown, or an axis has over 2^30 threads",
            Refusal::Interacts => "threads may wait for each other or share work here",
            Refusal::Checked => "`boundscheck` reports each thread by itself",
            Refusal::SmallLaunch => "the launch is too small to fill the GPU with fewer threads",
            Refusal::NothingContiguous => "no access is contiguous across threads",
            Refusal::DivergentLoop => "threads may pass through this loop different numbers of times",
            Refusal::TooMuchWork => "a thread has enough work already",
        })
    }
}
