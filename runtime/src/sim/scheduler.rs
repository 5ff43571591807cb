//! Runs a grid on the host: blocks in parallel, and the threads of a block one after another.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::hooks::Fault;
use super::{Entry, Site, Thread};
use crate::{Arg, LaunchRule, LaunchShape, Result};

/// About how many simulated threads a worker claims at once. A launch with no more than this starts no host thread.
const THREADS_PER_CLAIM: u64 = 4096;

/// A kernel as host code.
pub(crate) struct Program {
    pub(crate) entry: Entry,
    pub(crate) sites: Vec<Site>,
    pub(crate) _owner: Arc<dyn Any + Send + Sync>,
}

impl Program {
    /// Runs every thread. Of several faults it reports the first in the grid's order, whatever the timing.
    ///
    /// # Safety
    /// `parameters` are those that the entry takes, and their pointers are into the arrays of `args`.
    pub(crate) unsafe fn run(
        &self,
        shape: LaunchShape,
        rule: LaunchRule,
        parameters: &[u64],
        args: &[Arg],
    ) -> Result<()> {
        let blocks = shape.grid.iter().map(|&size| u64::from(size)).product();
        let grid = Grid {
            entry: self.entry,
            parameters,
            shape,
            allocations: args.iter().filter_map(Arg::array).map(|array| array.allocation()).collect(),
            blocks_per_claim: THREADS_PER_CLAIM.div_ceil(shape.block.iter().product::<u32>().into()),
            next_block: AtomicU64::new(0),
            end_block: AtomicU64::new(blocks),
        };
        let helpers = blocks.div_ceil(grid.blocks_per_claim).min(cores()) - 1;
        // Workers live for one launch, so a forked process has no pool to lose. If one cannot start, the rest go on.
        let first_failure = thread::scope(|scope| {
            let start = |_| thread::Builder::new().name("kdrv-sim".into()).spawn_scoped(scope, || grid.work()).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
            let own = grid.work();
            let others = helpers.into_iter().filter_map(|helper| helper.join().expect("a worker does not panic"));
            others.chain(own).min_by_key(|failure| failure.block)
        });
        let Some(Failure { fault, block, thread: [tx, ty, tz] }) = first_failure else { return Ok(()) };
        let [bx, by, bz] = block_index(block, shape.grid);
        let note = if rule == LaunchRule::AsWritten { "" } else { " of the tuned launch" };
        Err(fault.into_error(&self.sites, &format!("thread ({tx}, {ty}, {tz}) of block ({bx}, {by}, {bz}){note}")))
    }
}

fn cores() -> u64 {
    static CORES: OnceLock<u64> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u64))
}

/// A launch in progress. Blocks are numbered with x fastest, and claimed in that order.
struct Grid<'a> {
    entry: Entry,
    parameters: &'a [u64],
    shape: LaunchShape,
    allocations: Vec<Range<u64>>,
    blocks_per_claim: u64,
    next_block: AtomicU64,
    /// No block from here on starts. A fault lowers it, and the blocks before that one still run.
    end_block: AtomicU64,
}

struct Failure {
    fault: Fault,
    block: u64,
    thread: [u32; 3],
}

impl Grid<'_> {
    fn work(&self) -> Option<Failure> {
        let mut thread = Thread::new(self.shape, self.allocations.clone());
        loop {
            let first = self.next_block.fetch_add(self.blocks_per_claim, Relaxed);
            for block in first..first + self.blocks_per_claim {
                if block >= self.end_block.load(Relaxed) {
                    return None;
                }
                thread.block_idx = block_index(block, self.shape.grid);
                if let Some(fault) = self.run_block(&mut thread) {
                    self.end_block.fetch_min(block, Relaxed);
                    return Some(Failure { fault, block, thread: thread.thread_idx });
                }
            }
        }
    }

    /// Runs each thread to its end in turn, which is a valid schedule because no operation waits for another thread.
    fn run_block(&self, thread: &mut Thread) -> Option<Fault> {
        let [width, height, depth] = self.shape.block;
        for z in 0..depth {
            for y in 0..height {
                for x in 0..width {
                    thread.thread_idx = [x, y, z];
                    // SAFETY: the promise made to `Program::run`.
                    unsafe { (self.entry)(self.parameters.as_ptr(), thread) };
                    if thread.fault.is_some() {
                        return thread.fault;
                    }
                }
            }
        }
        None
    }
}

fn block_index(block: u64, grid: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = grid.map(u64::from);
    [block % width, block / width % height, block / (width * height)].map(|index| index as u32)
}
