//! Checks each load, store and atomic.

use std::sync::atomic::Ordering::Relaxed;

use super::cell::{Access, AccessKind, Layer};
use super::clock::{Clock, Group, ThreadId};
use super::hazard::{Element, Hazard, Space};
use super::{BlockState, Checker, GRACE_TICKS, State, Stop, ThreadState};

/// An access that is about to be made, inside its array.
pub(crate) struct Touch<'a> {
    pub(crate) by: ThreadId,
    pub(crate) site: u32,
    pub(crate) kind: AccessKind,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    pub(crate) index: &'a [i64],
    pub(crate) is_shared: bool,
    /// How far below the top of the thread's stack it starts, if it is there.
    pub(crate) depth: Option<usize>,
    /// It stores the value that is there.
    pub(crate) is_silent: bool,
}

impl Checker<'_> {
    pub(crate) fn access(&self, touch: &Touch) -> Result<(), Stop> {
        let mut state = self.lock();
        state.access(touch)?;
        if state.hazard.is_some() && self.grace.load(Relaxed) == 0 {
            self.grace.store(GRACE_TICKS, Relaxed);
        }
        Ok(())
    }

    pub(crate) fn fence(&self, by: ThreadId, reaches_grid: bool) {
        let mut state = self.lock();
        let own = Clock::of(by, Group::Thread, state.advance());
        state.block(by.block).threads[usize::from(by.thread)].knowledge.fence(&own, reaches_grid);
    }
}

impl State {
    fn access(&mut self, touch: &Touch) -> Result<(), Stop> {
        let &Touch { by, site, kind, address, bytes, .. } = touch;
        let block = self.blocks.entry(by.block).or_insert_with(|| BlockState::new(self.threads_per_block));
        let thread = &mut block.threads[usize::from(by.thread)];
        if thread.left_behind > thread.worked.map_or(0, |(left_behind, _)| left_behind) {
            thread.worked = Some((thread.left_behind, site));
        }
        let new = Access { time: self.time, site, by, kind, is_fenced: thread.knowledge.is_fenced(), is_stale: false };
        let element = |space| Element { space, site, index: touch.index.to_vec() };
        let writes = kind.layer() != Layer::Reads;

        let (space, shadow, mut in_grid, mut is_written) = if let Some(depth) = touch.depth {
            let is_written = thread.touch_local(depth, bytes as usize, writes);
            return if is_written || !kind.needs_value() {
                Ok(())
            } else {
                self.stop(Hazard::Unwritten(element(Space::Local), new))
            };
        } else if touch.is_shared {
            (Space::Shared, Some(&mut block.shared), None, true)
        } else if let Some(region) = self.regions.iter().find(|region| region.allocation.range().contains(&address)) {
            let is_written = region.allocation.is_written(address, bytes);
            if writes {
                region.allocation.set_written(address, bytes);
            }
            (Space::Global, region.may_be_written.then_some(&mut self.global), Some(&mut self.mailboxes), is_written)
        } else {
            // Constant memory.
            return Ok(());
        };

        if let Some(shadow) = shadow {
            let knowledge = &mut thread.knowledge;
            if kind.acquires() {
                knowledge.take(address, &block.mailboxes, in_grid.as_deref());
            }
            let is_known = |old: &Access| old.by == by || knowledge.known.covers(old.by, old.time);
            let rival = shadow.visit(address, bytes, kind.layer(), |mut cell| {
                is_written &= space == Space::Global || cell.is_written();
                cell.admit(new, touch.is_silent, is_known).map(|rival| (rival, cell.was_read(rival.by, site)))
            });
            if let Some((rival, both_read)) = rival {
                return self.stop(Hazard::Race(element(space), [rival, new], both_read));
            }
            if writes && new.is_fenced {
                knowledge.leave(address, kind == AccessKind::Store, &mut block.mailboxes, in_grid.take());
            }
        }
        if !is_written && kind.needs_value() && self.hazard.is_none() {
            self.hazard = Some(Hazard::Unwritten(element(space), new));
        }
        Ok(())
    }
}

impl ThreadState {
    /// Whether these bytes had been written.
    fn touch_local(&mut self, depth: usize, bytes: usize, writes: bool) -> bool {
        if self.local.len() < depth {
            self.local.resize(depth, false);
        }
        let flags = &mut self.local[depth - bytes..depth];
        let was_written = flags.iter().all(|&flag| flag);
        if writes {
            flags.fill(true);
        }
        was_written
    }
}
