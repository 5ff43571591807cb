//! A host thread's share of a launch whose threads may wait.
//!
//! A worker runs one block at a time. If no thread ends for a while, the block may be polling for one that has not
//! started, so the worker takes on more, until the crew has as many as a GPU would hold.
//!
//! With none left to take, it looks for a cycle: the same stacks and shared memory as some rounds ago. Blocks in a cycle
//! are parked for another worker to take, so they all end up with the last. If that one finds global memory unchanged
//! too, nothing can ever change, and it reports a deadlock. A loop that counts its turns has no cycle, and goes on.

use std::hash::{DefaultHasher, Hasher};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{slice, thread};

use super::block::{Block, Status, Turn};
use super::fault::{Cause, Fault};
use super::scheduler::Grid;
use super::stack::Stacks;

/// The rounds with no thread ending after which a worker takes on more blocks, or looks for a cycle. Short cycles
/// divide it.
const PATIENCE: u32 = 60;

/// What the workers of a launch know of each other.
#[derive(Default)]
pub(super) struct Crew {
    roster: Mutex<Roster>,
    /// The blocks that have started and not ended.
    resident: AtomicUsize,
}

#[derive(Default)]
struct Roster {
    working: usize,
    parked: Vec<Block>,
}

impl Crew {
    fn lock(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Worker<'a> {
    grid: &'a Grid<'a>,
    crew: &'a Crew,
    claim: Range<u64>,
    /// In the grid's order.
    blocks: Vec<Block>,
    stacks: Stacks,
    fault: Option<Fault>,
    /// Whether some block of a cooperative launch has ended, and so will miss any later grid sync.
    lost_a_block: bool,
    idle_rounds: u32,
    /// The hash of the blocks when they were last looked at, and of global memory if that was worth taking.
    last_seen: Option<(u64, Option<u64>)>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(grid: &'a Grid<'a>, crew: &'a Crew) -> Self {
        crew.lock().working += 1;
        let (blocks, stacks) = Default::default();
        Worker {
            grid,
            crew,
            claim: 0..0,
            blocks,
            stacks,
            fault: None,
            lost_a_block: false,
            idle_rounds: 0,
            last_seen: None,
        }
    }

    pub(super) fn work(mut self) -> Option<Fault> {
        let at_once = if self.grid.cooperative { usize::MAX } else { 1 };
        while !self.blocks.is_empty() || self.start_blocks(at_once) || self.stay_for_parked_blocks() {
            if self.round() {
                (self.idle_rounds, self.last_seen) = (0, None);
                self.note_stall(false);
                continue;
            }
            self.idle_rounds += 1;
            if self.idle_rounds >= PATIENCE {
                self.idle_rounds = 0;
                self.note_stall(true);
                if self.handle_stall().is_break() {
                    break;
                }
            }
        }
        self.fault
    }

    /// Only the checker cares, and it has one worker.
    fn note_stall(&self, is_stalled: bool) {
        if self.grid.launch.checker.is_some() {
            self.grid.launch.is_stalled.store(is_stalled, Relaxed);
        }
    }

    /// Gives each block a turn, and says whether any thread ended.
    fn round(&mut self) -> bool {
        let grid = self.grid;
        let mut turn = Turn { launch: &grid.launch, stacks: &mut self.stacks, progressed: false };
        let (mut all_at_sync, before) = (true, self.blocks.len());
        self.blocks.retain_mut(|block| {
            if !grid.is_wanted(block.position) {
                return false;
            }
            let status = block.run(&mut turn).unwrap_or_else(|fault| {
                // Blocks from here on are dropped, so any later fault is in an earlier block.
                grid.stop_from(if grid.cooperative { 0 } else { block.position });
                self.fault = Some(fault);
                Status::Ended
            });
            all_at_sync &= status != Status::Polling;
            self.lost_a_block |= status == Status::Ended;
            status != Status::Ended
        });
        let progressed = turn.progressed;
        self.crew.resident.fetch_sub(before - self.blocks.len(), Relaxed);
        if !all_at_sync || self.blocks.is_empty() {
            return progressed;
        }
        if self.lost_a_block {
            self.give_up();
        }
        grid.launch.checker.as_ref().inspect(|checker| checker.sync_grid());
        self.blocks.iter_mut().for_each(|block| block.release(0));
        true
    }

    fn start_blocks(&mut self, count: usize) -> bool {
        let before = self.blocks.len();
        let positions = std::iter::from_fn(|| self.grid.next(&mut self.claim)).take(count);
        self.blocks.extend(positions.map(|position| Block::new(&self.grid.launch, position)));
        self.crew.resident.fetch_add(self.blocks.len() - before, Relaxed);
        self.blocks.len() > before
    }

    /// With nothing else to do, takes over the parked blocks, or leaves the crew if there are none.
    fn stay_for_parked_blocks(&mut self) -> bool {
        let mut roster = self.crew.lock();
        let stays = self.adopt(&mut roster);
        roster.working -= usize::from(!stays);
        stays
    }

    fn adopt(&mut self, roster: &mut Roster) -> bool {
        if roster.parked.is_empty() {
            return false;
        }
        self.blocks.append(&mut roster.parked);
        self.blocks.sort_by_key(|block| block.position);
        self.last_seen = None;
        true
    }

    /// Breaks if the worker has parked its blocks and left the crew.
    fn handle_stall(&mut self) -> ControlFlow<()> {
        // No other worker can start the rest of our claim, so there is always room for that.
        let room = self.grid.capacity.saturating_sub(self.crew.resident.load(Relaxed)).max(self.claim.clone().count());
        if self.start_blocks(self.blocks.len().min(room)) {
            self.last_seen = None;
            return ControlFlow::Continue(());
        }
        let mut hasher = DefaultHasher::new();
        self.blocks.iter().for_each(|block| block.hash_state(&mut hasher));
        let state = hasher.finish();

        let mut roster = self.crew.lock();
        if self.adopt(&mut roster) {
            return ControlFlow::Continue(());
        }
        match self.last_seen.replace((state, None)) {
            Some((before, _)) if before == state && roster.working > 1 => {
                // Another worker is still there to find them.
                roster.parked.append(&mut self.blocks);
                roster.working -= 1;
                return ControlFlow::Break(());
            }
            Some((before, memory_before)) if before == state => {
                let memory = Some(self.hash_global_memory());
                self.last_seen = Some((state, memory));
                if memory == memory_before {
                    self.give_up();
                }
            }
            // After a fault, what these blocks wait for may never come.
            _ if self.grid.has_failed() => self.give_up(),
            _ => {
                drop(roster);
                thread::yield_now();
            }
        }
        ControlFlow::Continue(())
    }

    fn hash_global_memory(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for Range { start, end } in self.grid.launch.allocations.iter().filter(|range| !range.is_empty()) {
            // SAFETY: the launch borrows these allocations, and no other worker is running.
            hasher.write(unsafe { slice::from_raw_parts(*start as *const u8, (end - start) as usize) });
        }
        hasher.finish()
    }

    /// Drops blocks that cannot end. That is a deadlock, unless a fault has already stopped what they wait for.
    fn give_up(&mut self) {
        if !self.grid.has_failed() {
            let faults = self.blocks.iter().map(|block| block.deadlock(&self.grid.launch));
            self.fault = faults.min_by_key(|fault| !matches!(fault.cause, Cause::Spins));
            self.grid.stop_from(0);
        }
        self.blocks.clear();
    }
}
