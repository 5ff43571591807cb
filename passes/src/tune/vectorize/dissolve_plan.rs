//! Chooses the axis, the number of lanes and their spacing.
//!
//! Lanes are neighbours only if no access suffers, and otherwise a warp's width apart, which keeps every access as it
//! was and still puts several in flight at once.

use std::fmt;

use kdrv_dialects::{Op, View};

use super::fare::{Sufferer, first_to_suffer, lanes_to_fill};
use super::lanes::{Control, Grouping, Lanes, Run};
use super::refusal::{Refusal, Verdict, admit};
use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::simplify::cost;
use crate::tune::atomics::{blocks_to_keep, is_ticket};
use crate::tune::{WARP, is_loop};

const SPREAD_LANES: usize = 4;
/// The lanes whose tickets are drawn together: in a large launch, and in a huge one.
const TICKET_LANES: [usize; 2] = [8, 32];
/// The instructions of all lanes together, beyond which memory is no longer the limit and registers run short.
const PROFITABLE_COST: usize = 800;
/// The same, beyond which compiling takes too long to be worth it even in a test.
const AFFORDABLE_COST: usize = 6000;

pub struct Plan<'m> {
    pub grouping: Grouping,
    /// The physical block to prefer.
    pub block: [u32; 3],
    /// If not 0, at most so many blocks run, and loop over the rest.
    pub most_blocks: u32,
    /// The access that kept the lanes from being neighbours.
    pub spread_by: Option<Sufferer<'m>>,
}

pub fn plan<'m>(kernel: &Kernel<'m>, ignore_profit: bool) -> Verdict<'m, Plan<'m>> {
    let block = admit(kernel, ignore_profit, |_| false)?;
    let (ops, analysis, is_huge) = (kernel.body().walk(), &Analysis::of(kernel), kernel.entry.facts.huge);
    let along =
        |axis, count, spacing| Grouping { runs: vec![Run { axis, count, spacing }], block, splits_block: false };
    let probes = [0, 1, 2].map(|axis| Lanes::new(analysis, along(axis, 1, 1)));
    let walkers = |axis: usize| {
        ops.iter().filter_map(|&op| Some((op, lanes_to_fill(kernel, &probes[axis], op)?))).collect::<Vec<_>>()
    };
    // A scattered store costs more than a scattered load. The last of the best wins, so x wins a tie.
    let score =
        |&axis: &usize| walkers(axis).iter().map(|(op, _)| if op.results().is_empty() { 3 } else { 2 }).sum::<usize>();
    let axis = [2, 1, 0].into_iter().max_by_key(score).unwrap_or(0);
    let to_fill = walkers(axis).into_iter().map(|(_, lanes)| lanes).min();
    let (most_blocks, draws_tickets) = (blocks_to_keep(kernel), ops.iter().any(|&op| is_ticket(op)));

    let work = ops.iter().map(|&op| cost(op)).sum::<usize>().max(1);
    let mut most = 1 << ((if ignore_profit { AFFORDABLE_COST } else { PROFITABLE_COST }) / work).max(1).ilog2();
    let mut limit = (Refusal::TooMuchWork, kernel.op);
    let has_loop = |control| ops.iter().copied().find(|&op| is_loop(op) && probes[axis].control(op) == control);
    if !is_huge {
        most = most.min(if draws_tickets { TICKET_LANES[0] } else { SPREAD_LANES });
    }
    if let Some(op) = has_loop(Control::Divergent).filter(|_| !ignore_profit) {
        (most, limit) = (1, (Refusal::DivergentLoop, op));
    } else if has_loop(Control::Uniform).is_some() && !is_huge {
        most = most.min(2);
    } else if to_fill.is_none() && !draws_tickets && !ignore_profit {
        (most, limit) = (1, (Refusal::NothingContiguous, kernel.op));
    }

    let mut grouping = along(axis, to_fill.unwrap_or(SPREAD_LANES).min(most), 1);
    let spread_by = first_to_suffer(kernel, &Lanes::new(analysis, grouping.clone()), kernel.body(), true)
        .filter(|_| grouping.count() > 1);
    if spread_by.is_some() || grouping.count() == 1 || draws_tickets {
        let count = if draws_tickets { TICKET_LANES[1] } else { to_fill.unwrap_or(0).max(SPREAD_LANES) }.min(most);
        // A narrow grid would leave most of each warp idle.
        let is_wide = block[axis] >= 8 || ignore_profit;
        grouping = if is_wide && count > 1 { along(axis, count, WARP) } else { along(axis, 1, 1) };
    }
    if grouping.count() == 1 && axis == 0 && most_blocks == 0 {
        return Err(if most == 1 { limit } else { (Refusal::NothingContiguous, kernel.op) });
    }
    let is_flat = ops.iter().all(|op: &Op<'m>| !matches!(op.view(), View::Index(_, other) if other != axis));
    Ok(Plan { grouping, block: if is_flat { [256, 1, 1] } else { [64, 4, 1] }, most_blocks, spread_by })
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Run { axis, count, spacing } = self.grouping.runs[0];
        let axis = ['x', 'y', 'z'][axis];
        match (count, spacing) {
            (1, _) => write!(f, "warps run along {axis}")?,
            (_, 1) => write!(f, "a thread runs {count} neighbouring logical threads along {axis}")?,
            _ => write!(f, "a thread runs {count} logical threads, {spacing} apart along {axis}")?,
        }
        if self.most_blocks > 0 {
            write!(f, ", and at most {} blocks share the work", self.most_blocks)
        } else {
            Ok(())
        }
    }
}
