//! Checks who comes to a barrier or a warp operation, and lets them share what they know.
//!
//! A thread that has ended is excused, as on a GPU, unless it went round the meeting and worked on beyond it.

use super::clock::{Clock, Group, ThreadId};
use super::hazard::{Absence, Hazard, Step};
use super::knowledge::Knowledge;
use super::{Checker, State, Stop};
use crate::sim::warp::{LANES, WarpOp, lanes};

impl Checker<'_> {
    /// The thread has left a branch or a loop for good, and with it all the meetings whose sites are below `end`.
    pub(crate) fn leave_behind(&self, by: ThreadId, end: u32) {
        self.lock().block(by.block).threads[usize::from(by.thread)].left_behind = end;
    }

    /// `arrivals` has each live thread of the block, in order, with its barrier's site.
    pub(crate) fn barrier(&self, block: u64, arrivals: &[(usize, u32)]) -> Result<(), Stop> {
        let (mut state, block) = (self.lock(), block as u32);
        let step = |(thread, site): (usize, u32)| Step { by: ThreadId { block, thread: thread as u16 }, site };
        let (first, everyone) = (step(arrivals[0]), 0..state.threads_per_block);
        // A barrier in a device function has a site for each call, and is one barrier all the same.
        let line = |site: u32| self.sites.get(site as usize).map(|site| (site.line, &site.file));
        if let Some(&other) = arrivals.iter().find(|(_, site)| *site != first.site && line(*site) != line(first.site)) {
            return state.stop(Hazard::Barrier(first, step(other), Absence::WaitsElsewhere));
        }
        let has_ended = |thread: &usize| arrivals.binary_search_by_key(thread, |arrival| arrival.0).is_err();
        if arrivals.len() < everyone.len()
            && let Some(other) = state.gone_past(first, everyone.clone().filter(has_ended))
        {
            return state.stop(Hazard::Barrier(first, other, Absence::WentPast));
        }
        let meeting = Clock::of(first.by, Group::Block, state.advance());
        state.pool(block, everyone, &meeting);
        Ok(())
    }

    /// The lanes of `arrived` meet. `first` is their warp's lane 0, and `call` gives a lane's site and its operand.
    pub(crate) fn warp_operation(
        &self,
        first: ThreadId,
        (op, mask, arrived): (WarpOp, u32, u32),
        call: impl Fn(usize) -> (u32, u32),
    ) -> Result<(), Stop> {
        let mut state = self.lock();
        let thread = |lane: usize| usize::from(first.thread) + lane;
        let id = |lane: usize| ThreadId { thread: thread(lane) as u16, ..first };
        let step = |lane: usize| Step { by: id(lane), site: call(lane).0 };
        if let Some(lane) = lanes(arrived & !mask).next() {
            return state.stop(Hazard::CallerOutsideMask(step(lane), mask));
        }
        let existing = u32::MAX >> LANES.saturating_sub(state.threads_per_block - thread(0));
        let (leader, named) = (step(arrived.trailing_zeros() as usize), mask & existing);
        if let Some(other) = state.gone_past(leader, lanes(named & !arrived).map(thread)) {
            return state.stop(Hazard::AbsentLane(leader, other, mask));
        }
        let source = |lane| Some((lane, op.source(lane, call(lane).1)?));
        if let Some((lane, source)) = lanes(arrived).filter_map(source).find(|(_, source)| mask & 1 << source == 0) {
            return state.stop(Hazard::SourceOutsideMask(step(lane), source, mask));
        }
        // Shuffles, votes and matches order no memory.
        if op == WarpOp::Sync {
            let (time, mut meeting) = (state.advance(), Clock::default());
            if named == existing {
                meeting = Clock::of(first, Group::Warp, time);
            } else {
                lanes(named).for_each(|lane| meeting.join(&Clock::of(id(lane), Group::Thread, time)));
            }
            state.pool(first.block, lanes(named).map(thread), &meeting);
        }
        Ok(())
    }

    pub(crate) fn sync_grid(&self) {
        let mut state = self.lock();
        let meeting = Clock::of(ThreadId { block: 0, thread: 0 }, Group::Grid, state.advance());
        let threads = state.blocks.values_mut().flat_map(|block| &mut block.threads);
        threads.for_each(|thread| thread.knowledge.known = meeting.clone());
    }

    /// A block that has yet to touch memory must take part in a grid sync too.
    pub(crate) fn start_block(&self, block: u64) {
        self.lock().block(block as u32);
    }
}

impl State {
    /// One of these ended threads that has worked beyond the meeting at which `waiter` is.
    fn gone_past(&mut self, waiter: Step, mut ended: impl Iterator<Item = usize>) -> Option<Step> {
        let threads = &self.block(waiter.by.block).threads;
        ended.find_map(|thread| {
            let (_, site) = threads[thread].worked.filter(|&(left_behind, _)| waiter.site < left_behind)?;
            Some(Step { by: ThreadId { thread: thread as u16, ..waiter.by }, site })
        })
    }

    fn pool(&mut self, block: u32, members: impl Iterator<Item = usize> + Clone, meeting: &Clock) {
        let threads = &mut self.block(block).threads;
        let pooled = Knowledge::pooled(members.clone().map(|member| &threads[member].knowledge), meeting);
        members.for_each(|member| threads[member].knowledge = pooled.clone());
    }
}
