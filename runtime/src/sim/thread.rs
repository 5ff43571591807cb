//! A simulated thread: what its code sees, and the coroutine that lets it wait.

use std::hash::Hasher;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, slice};

use corosensei::stack::Stack as _;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Entry;
use super::fault::{Cause, Fault};
use super::stack::{FRAME_BYTES, Stack};
use super::warp::WarpOp;
use crate::LaunchConfig;

/// How often a thread polls before it gives way. A prime, so that it does not stop at the same place in each turn of a
/// loop, perhaps with a lock held.
const POLLS_PER_TURN: u32 = 37;

/// How often a block that runs in one fiber lets its worker look for an interrupt.
const TICKS_PER_TURN: u32 = 1 << 16;

/// What all the threads of a launch share.
pub(super) struct Launch<'a> {
    pub(super) entry: Entry,
    pub(super) parameters: &'a [u64],
    pub(super) config: LaunchConfig,
    /// Where the dynamic part of a block's shared memory starts.
    pub(super) dynamic_offset: usize,
    /// The allocations that the launch's arrays lie in.
    pub(super) allocations: Vec<Range<u64>>,
    pub(super) interrupted: AtomicBool,
}

impl Launch<'_> {
    pub(super) fn shared_bytes(&self) -> usize {
        self.dynamic_offset + self.config.shared_bytes as usize
    }
}

/// The thread that an [`Entry`] is to run. Generated code reads the public fields by their offsets.
#[repr(C)]
pub struct Thread {
    pub thread_idx: [u32; 3],
    pub block_idx: [u32; 3],
    pub block_dim: [u32; 3],
    pub grid_dim: [u32; 3],
    launch: *const Launch<'static>,
    pub(super) shared: *mut u8,
    pub(super) fault: Option<Fault>,
    /// Null until it runs.
    yielder: *const Yielder<u32, Pause>,
    stack_limit: usize,
    polls: u32,
    /// Counted only if the whole block runs in this one thread.
    ticks: Option<u32>,
    /// The loop in which it last polled.
    pub(super) poll_site: u32,
}

/// Why a thread has stopped running.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Barrier {
        kind: u32,
        predicate: bool,
    },
    Warp {
        site: u32,
        op: WarpOp,
        mask: u32,
        value: u64,
        lane: u32,
    },
    ActiveMask {
        site: u32,
    },
    Grid {
        site: u32,
    },
    /// It could go on, but may be waiting for another thread's store.
    Poll {
        site: u32,
    },
}

enum Pause {
    /// With an address in the deepest frame of its stack.
    Waits(Wait, usize),
    Exits(Option<Fault>),
}

impl Thread {
    /// # Safety
    /// `launch` outlives the thread, and so does `shared`, which has the size that the launch asks for.
    pub(super) unsafe fn new(launch: &Launch, block_idx: [u32; 3], thread_idx: [u32; 3], shared: *mut u8) -> Thread {
        Thread {
            thread_idx,
            block_idx,
            block_dim: launch.config.shape.block,
            grid_dim: launch.config.shape.grid,
            launch: ptr::from_ref(launch).cast(),
            shared,
            fault: None,
            yielder: ptr::null(),
            stack_limit: 0,
            polls: 0,
            ticks: None,
            poll_site: u32::MAX,
        }
    }

    pub(super) fn launch(&self) -> &Launch<'_> {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.launch }
    }

    /// Runs the kernel to its end.
    fn run(&mut self) {
        let Launch { entry, parameters, .. } = *self.launch();
        let parameters = parameters.as_ptr();
        // SAFETY: the promise made to `Program::run`.
        unsafe { entry(parameters, self) }
    }

    /// Runs each thread of the block to its end in turn, until one fails.
    fn run_block(&mut self) {
        let [width, height, depth] = self.block_dim;
        self.ticks = Some(0);
        for z in 0..depth {
            for y in 0..height {
                for x in 0..width {
                    self.thread_idx = [x, y, z];
                    self.run();
                    if self.fault.is_some() {
                        return;
                    }
                }
            }
        }
    }

    pub(super) fn fail(&mut self, site: u32, cause: Cause) {
        self.fault.get_or_insert(Fault { site, cause, thread: self.thread_idx, block: self.block_idx });
    }

    /// Lets other threads run until the wait is over, and gives its result.
    pub(super) fn wait(&mut self, wait: Wait) -> u32 {
        let marker = 0u8;
        self.pause(Pause::Waits(wait, ptr::from_ref(std::hint::black_box(&marker)) as usize))
    }

    pub(super) fn poll(&mut self) {
        self.polls += 1;
        if self.polls == POLLS_PER_TURN {
            self.polls = 0;
            self.wait(Wait::Poll { site: self.poll_site });
        }
    }

    /// Ends the thread if the launch has been interrupted.
    pub(super) fn tick(&mut self) {
        if self.launch().interrupted.load(Ordering::Relaxed) {
            self.fail(u32::MAX, Cause::Interrupted);
            self.exit();
        }
        self.ticks = self.ticks.map(|ticks| (ticks + 1) % TICKS_PER_TURN);
        if self.ticks == Some(0) {
            self.wait(Wait::Poll { site: u32::MAX });
        }
    }

    pub(super) fn exit(&mut self) -> ! {
        self.pause(Pause::Exits(self.fault));
        unreachable!("a thread that has ended is not resumed")
    }

    pub(super) fn has_room_for_a_call(&self) -> bool {
        let marker = 0u8;
        ptr::from_ref(std::hint::black_box(&marker)) as usize > self.stack_limit + FRAME_BYTES
    }

    fn pause(&self, pause: Pause) -> u32 {
        // SAFETY: a yielder lives as long as its coroutine, on whose stack this thread is.
        let yielder = unsafe { self.yielder.as_ref() };
        yielder.expect("a thread runs in a fiber").suspend(pause)
    }
}

/// A thread with a stack of its own.
pub(super) struct Fiber {
    coroutine: ManuallyDrop<Coroutine<u32, Pause, Option<Fault>, Stack>>,
    /// The part of its stack that is in use while it waits.
    frames: Range<usize>,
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
        thread.stack_limit = stack.limit().get();
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<u32, Pause>, _| {
            thread.yielder = yielder;
            run(&mut thread);
            thread.fault
        });
        Fiber { coroutine: ManuallyDrop::new(coroutine), frames: base..base }
    }

    pub(super) fn resume(&mut self, reply: u32) -> Step {
        /// More than the frames of the switch itself, which is where the thread's registers are saved.
        const SWITCH_BYTES: usize = 1024;
        match self.coroutine.resume(reply) {
            CoroutineResult::Yield(Pause::Waits(wait, deepest)) => {
                self.frames.start = deepest - SWITCH_BYTES;
                Step::Waits(wait)
            }
            CoroutineResult::Yield(Pause::Exits(fault)) | CoroutineResult::Return(fault) => Step::Ended(fault),
        }
    }

    /// Hashes everything that the waiting thread remembers.
    pub(super) fn hash_state(&self, hasher: &mut impl Hasher) {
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

/// The index whose place is `position`, with x fastest.
pub(super) fn index_at(position: u64, extents: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    [position % width, position / width % height, position / (width * height)].map(|index| index as u32)
}
