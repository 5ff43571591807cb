//! The simulator's device memory. It is apart from the user's host arrays, so a forgotten copy shows.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::memory::Rows;
use crate::{Error, Result};

/// As `cuMemAlloc` gives.
const ALIGNMENT: usize = 256;
/// Fills new memory, so that a program which counts on zeros fails here as it may on a GPU.
const UNSET: u8 = 0xCD;

/// Every live allocation by its address, to tell the simulator's pointers from a real GPU's.
fn live() -> MutexGuard<'static, BTreeMap<u64, Weak<Allocation>>> {
    static LIVE: Mutex<BTreeMap<u64, Weak<Allocation>>> = Mutex::new(BTreeMap::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Allocation {
    address: u64,
    layout: Layout,
}

impl Allocation {
    pub(crate) fn new(bytes: usize) -> Result<Arc<Allocation>> {
        let full = || Error::OutOfMemory(format!("cannot allocate {bytes} bytes on the simulator: out of memory"));
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| full())?;
        // SAFETY: the size is not zero.
        let start = ptr::NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(full)?;
        // SAFETY: these bytes were just allocated.
        unsafe { start.write_bytes(UNSET, layout.size()) };
        let allocation = Arc::new(Allocation { address: start.as_ptr() as u64, layout });
        live().insert(allocation.address, Arc::downgrade(&allocation));
        Ok(allocation)
    }

    pub(crate) fn containing(span: &Range<u64>) -> Result<Arc<Allocation>> {
        let nearest = live().range(..=span.start).next_back().and_then(|(_, allocation)| allocation.upgrade());
        nearest.filter(|allocation| span.end <= allocation.range().end).ok_or_else(|| {
            Error::Value(format!(
                "the array at {:#x} is not in the simulator's memory; one that is on a real GPU needs KDRV_DEVICE=cuda",
                span.start
            ))
        })
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.layout.size() as u64
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        live().remove(&self.address);
        // SAFETY: it was allocated with this layout, and a launch borrows the arrays that it uses.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) }
    }
}

/// The shared memory of one block.
pub(super) struct SharedMemory {
    pages: Vec<MaybeUninit<Page>>,
    bytes: usize,
}

pub(super) const SHARED_ALIGNMENT: usize = align_of::<Page>();

#[repr(C, align(4096))]
struct Page([u8; 4096]);

impl SharedMemory {
    pub(super) fn new(bytes: usize) -> SharedMemory {
        let mut memory = SharedMemory { pages: Box::new_uninit_slice(bytes.div_ceil(size_of::<Page>())).into(), bytes };
        memory.unset();
        memory
    }

    /// Forgets what an earlier block has left.
    pub(super) fn unset(&mut self) {
        // SAFETY: the pages have at least this many bytes.
        unsafe { self.start().write_bytes(UNSET, self.bytes) }
    }

    pub(super) fn start(&mut self) -> *mut u8 {
        self.pages.as_mut_ptr().cast()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: `new` has set these bytes, and no thread runs while the block is borrowed.
        unsafe { std::slice::from_raw_parts(self.pages.as_ptr().cast(), self.bytes) }
    }
}

/// # Safety
/// The rows are in a live allocation, and `host` is as long as all of them.
pub(crate) unsafe fn read(rows: Rows, host: &mut [u8]) {
    for (index, row) in host.chunks_exact_mut(rows.width).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy((rows.address as *const u8).add(index * rows.pitch), row.as_mut_ptr(), rows.width) }
    }
}

/// # Safety
/// As for [`read`].
pub(crate) unsafe fn write(rows: Rows, host: &[u8]) {
    for (index, row) in host.chunks_exact(rows.width).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(row.as_ptr(), (rows.address as *mut u8).add(index * rows.pitch), rows.width) }
    }
}
