//! The coroutine that lets a simulated thread wait.

use std::hash::{Hash, Hasher};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::slice;

use corosensei::stack::Stack as _;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::fault::Fault;
use super::stack::Stack;
use super::thread::{Pause, Thread, Wait};

/// A thread with a stack of its own.
pub(super) struct Fiber {
    coroutine: ManuallyDrop<Coroutine<u32, Pause, Option<Fault>, Stack>>,
    /// The part of its stack that is in use while it waits.
    frames: Range<usize>,
    /// The loop in which it waits and its thread's `spins`, if they stand for all that its stack holds.
    spin: Option<(u32, u32)>,
}

// SAFETY: its stack holds only generated code's frames and the hooks', and neither keeps anything of a host thread's.
unsafe impl Send for Fiber {}

pub(super) enum Step {
    Waits(Wait),
    Ended(Option<Fault>),
}

impl Fiber {
    pub(super) fn new(stack: Stack, thread: Thread) -> Fiber {
        Fiber::running(stack, thread, Thread::run)
    }

    /// One fiber for all the threads of a block, which may not wait. It is there so that they can be stopped.
    pub(super) fn for_block(stack: Stack, first: Thread) -> Fiber {
        Fiber::running(stack, first, Thread::run_block)
    }

    fn running(stack: Stack, mut thread: Thread, run: fn(&mut Thread)) -> Fiber {
        let base = stack.base().get();
        thread.stack = stack.limit().get()..base;
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<u32, Pause>, _| {
            thread.yielder = yielder;
            run(&mut thread);
            thread.fault
        });
        Fiber { coroutine: ManuallyDrop::new(coroutine), frames: base..base, spin: None }
    }

    pub(super) fn resume(&mut self, reply: u32) -> Step {
        /// More than the frames of the switch itself, which is where the thread's registers are saved.
        const SWITCH_BYTES: usize = 1024;
        match self.coroutine.resume(reply) {
            CoroutineResult::Yield(Pause::Waits(wait, deepest, spins)) => {
                self.spin = (spins % 2 == 1).then_some((wait.site(), spins));
                self.frames.start = deepest - SWITCH_BYTES;
                Step::Waits(wait)
            }
            CoroutineResult::Yield(Pause::Exits(fault)) | CoroutineResult::Return(fault) => Step::Ended(fault),
        }
    }

    /// Hashes everything that the waiting thread remembers.
    pub(super) fn hash_state(&self, hasher: &mut impl Hasher) {
        if let Some(spin) = self.spin {
            return spin.hash(hasher);
        }
        // SAFETY: the range is inside the stack's mapping, which started as zeros, and the thread is not running.
        hasher.write(unsafe { slice::from_raw_parts(self.frames.start as *const u8, self.frames.len()) });
    }

    pub(super) fn into_stack(self) -> Stack {
        // SAFETY: the fiber is not dropped, so this is the only time.
        unsafe { ManuallyDrop::new(self).abandon() }
    }

    /// # Safety
    /// The fiber is not used again.
    unsafe fn abandon(&mut self) -> Stack {
        // SAFETY: nothing on its stack has a destructor. The rest is the caller's promise.
        unsafe {
            self.coroutine.force_reset();
            ManuallyDrop::take(&mut self.coroutine).into_stack()
        }
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        drop(unsafe { self.abandon() });
    }
}
