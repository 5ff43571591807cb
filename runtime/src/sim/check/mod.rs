//! `sim-check`: finds races, reads of unwritten memory, and misused barriers and warp operations.
//!
//! One host thread runs the whole launch, and tells the checker of every access and every meeting. Each access gets the
//! time, which advances at each synchronisation. An access comes before another thread's only if that thread's clock
//! covers it, so the verdict does not depend on the order in which threads happened to run.

mod accesses;
mod cell;
mod clock;
mod hazard;
mod knowledge;
mod meetings;
mod shadow;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

pub(super) use self::accesses::Touch;
pub use self::cell::AccessKind;
pub(super) use self::clock::ThreadId;
use self::hazard::Hazard;
use self::knowledge::{Knowledge, Mailboxes};
use self::shadow::Shadow;
use super::{Allocation, Site};
use crate::{Arg, Error, LaunchShape, Needs};

/// For how many turns of loops a launch goes on after a read of unwritten memory, whose value may be a loop's bound.
const GRACE_TICKS: u32 = 1 << 18;

pub(super) struct Checker<'a> {
    sites: &'a [Site],
    state: Mutex<State>,
    /// The ticks that are left, plus one, once they are counted.
    grace: AtomicU32,
}

/// The launch must stop. The checker holds the reason.
pub(super) struct Stop;

struct State {
    threads_per_block: usize,
    time: u64,
    regions: Vec<Region>,
    global: Shadow,
    mailboxes: Mailboxes,
    /// Those that have started and not ended.
    blocks: FxHashMap<u32, BlockState>,
    /// A read of unwritten memory waits here while the launch goes on, as it may prove to be one side of a race.
    hazard: Option<Hazard>,
}

/// An allocation that an argument lies in.
struct Region {
    allocation: Arc<Allocation>,
    /// If not, its reads cannot race.
    may_be_written: bool,
}

struct BlockState {
    threads: Vec<ThreadState>,
    shared: Shadow,
    mailboxes: Mailboxes,
}

#[derive(Clone, Default)]
struct ThreadState {
    knowledge: Knowledge,
    /// Whether each byte of its stack has been written, from the top.
    local: Vec<bool>,
    /// The barriers and warp operations with lower sites than this are behind it for good.
    left_behind: u32,
    /// That number when it last did any work, and the site of the first work since it rose.
    worked: Option<(u32, u32)>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(needs: &'a Needs, shape: LaunchShape, args: &[Arg]) -> Checker<'a> {
        let mut regions: Vec<Region> = Vec::new();
        for (position, array) in args.iter().filter_map(Arg::array).enumerate() {
            let Ok(allocation) = Allocation::containing(&array.span()) else { continue };
            let may_be_written = needs.written.get(position) != Some(&false);
            match regions.iter_mut().find(|known| Arc::ptr_eq(&known.allocation, &allocation)) {
                Some(known) => known.may_be_written |= may_be_written,
                None => regions.push(Region { allocation, may_be_written }),
            }
        }
        let (global, mailboxes, blocks) = Default::default();
        let threads_per_block = shape.block.iter().product::<u32>() as usize;
        let state = State { threads_per_block, time: 0, regions, global, mailboxes, blocks, hazard: None };
        Checker { sites: &needs.sites, state: Mutex::new(state), grace: AtomicU32::new(0) }
    }

    /// Comes in each turn of a loop that may be long.
    pub(super) fn tick(&self) -> Result<(), Stop> {
        match self.grace.load(Relaxed) {
            0 => {}
            1 => return Err(Stop),
            left => self.grace.store(left - 1, Relaxed),
        }
        Ok(())
    }

    pub(super) fn end_block(&self, block: u64) {
        self.lock().blocks.remove(&(block as u32));
    }

    /// What was found, if anything.
    pub(super) fn verdict(&self, shape: LaunchShape) -> Option<Error> {
        let state = self.lock();
        state.hazard.as_ref().map(|hazard| Error::Hazard(hazard.describe(self.sites, shape)))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn block(&mut self, position: u32) -> &mut BlockState {
        self.blocks.entry(position).or_insert_with(|| BlockState::new(self.threads_per_block))
    }

    /// A later time than that of any access so far.
    fn advance(&mut self) -> u64 {
        self.time += 1;
        self.time
    }

    /// An earlier read of unwritten memory stays the cause, as what follows may come of its value.
    fn stop(&mut self, hazard: Hazard) -> Result<(), Stop> {
        if self.hazard.as_ref().is_none_or(|earlier| hazard.explains(earlier)) {
            self.hazard = Some(hazard);
        }
        Err(Stop)
    }
}

impl BlockState {
    fn new(threads: usize) -> BlockState {
        BlockState {
            threads: vec![ThreadState::default(); threads],
            shared: Shadow::default(),
            mailboxes: Mailboxes::default(),
        }
    }
}
