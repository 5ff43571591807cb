//! The stacks of simulated threads.
//!
//! They have no guard pages: each would be a mapping of its own, and a process may have fewer mappings than a grid has
//! threads. Instead the compiler bounds a frame, and a recursive call first asks whether there is room for one.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::{MmapOptions, MmapRaw};

/// The most local memory that CUDA allows a thread, and room for spills and hooks.
pub(super) const FRAME_BYTES: usize = (512 + 64) << 10;
/// Only pages that are touched use memory. The odd size spreads the stacks' tops over the processor's cache.
const STACK_BYTES: usize = (1 << 20) + 4096 + 320;
const STACKS_PER_SLAB: usize = 32;
/// How many stacks stay mapped between launches.
const KEPT: usize = 8192;

pub(super) struct Stack {
    limit: NonZeroUsize,
    _slab: Arc<MmapRaw>,
}

// SAFETY: the bytes from the limit to the base are mapped, aligned to 64 and ours alone. See above for overflow.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> NonZeroUsize {
        self.limit.saturating_add(STACK_BYTES)
    }

    fn limit(&self) -> NonZeroUsize {
        self.limit
    }
}

fn spare() -> MutexGuard<'static, Vec<Stack>> {
    static SPARE: Mutex<Vec<Stack>> = Mutex::new(Vec::new());
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One worker's unused stacks. The last one back is the next one out, as it is still in the cache.
#[derive(Default)]
pub(super) struct Stacks(Vec<Stack>);

impl Stacks {
    pub(super) fn take(&mut self) -> Option<Stack> {
        if self.0.is_empty() {
            let mut spare = spare();
            let left = spare.len().saturating_sub(STACKS_PER_SLAB);
            self.0.extend(spare.drain(left..));
        }
        if self.0.is_empty() {
            self.map_slab()?;
        }
        self.0.pop()
    }

    pub(super) fn put_back(&mut self, stack: Stack) {
        self.0.push(stack);
    }

    fn map_slab(&mut self) -> Option<()> {
        let slab = MmapOptions::new().len(STACKS_PER_SLAB * STACK_BYTES).stack().no_reserve_swap().map_anon().ok()?;
        // A huge page would make the whole of two stacks resident. A kernel that has none refuses the advice.
        #[cfg(target_os = "linux")]
        let _ = slab.advise(memmap2::Advice::NoHugePage);
        let slab = Arc::new(MmapRaw::from(slab));
        let start = NonZeroUsize::new(slab.as_mut_ptr() as usize)?;
        let stack = |at| Stack { limit: start.saturating_add(at * STACK_BYTES), _slab: slab.clone() };
        self.0.extend((0..STACKS_PER_SLAB).map(stack));
        Some(())
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if self.0.is_empty() {
            return;
        }
        // Neighbours stay together, so that few slabs are kept alive.
        self.0.sort_unstable_by_key(|stack| stack.limit);
        let mut spare = spare();
        self.0.truncate(KEPT.saturating_sub(spare.len()));
        spare.append(&mut self.0);
    }
}
