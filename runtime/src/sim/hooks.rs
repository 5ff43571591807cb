//! A simulated thread's state, and the checks that its code calls.

use std::ops::Range;

use super::Site;
use crate::{Error, LaunchShape};

/// The thread that an [`Entry`](super::Entry) is to run. Generated code reads the public fields by their offsets.
#[repr(C)]
pub struct Thread {
    pub thread_idx: [u32; 3],
    pub block_idx: [u32; 3],
    pub block_dim: [u32; 3],
    pub grid_dim: [u32; 3],
    /// The allocations that the launch's arrays lie in.
    allocations: Vec<Range<u64>>,
    pub(super) fault: Option<Fault>,
}

impl Thread {
    pub(super) fn new(shape: LaunchShape, allocations: Vec<Range<u64>>) -> Thread {
        let LaunchShape { grid: grid_dim, block: block_dim } = shape;
        Thread { thread_idx: [0; 3], block_idx: [0; 3], block_dim, grid_dim, allocations, fault: None }
    }
}

/// Why a thread ended early.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    site: u32,
    cause: Cause,
}

#[derive(Clone, Copy)]
enum Cause {
    Index { axis: u32, index: i64, extent: i64 },
    Misaligned { bytes: u32, alignment: u32 },
    Unallocated { bytes: u32 },
}

impl Fault {
    pub(super) fn into_error(self, sites: &[Site], thread: &str) -> Error {
        let site = sites.get(self.site as usize).cloned().unwrap_or_default();
        match self.cause {
            Cause::Index { axis, index, extent } => Error::Index(format!(
                "index {index} is out of bounds for axis {axis} with size {extent}, in {site}, in {thread}"
            )),
            Cause::Misaligned { bytes, alignment } => Error::Access(format!(
                "an access of {bytes} bytes is not aligned to {alignment} bytes, in {site}, in {thread}"
            )),
            Cause::Unallocated { bytes } => Error::Access(format!(
                "an access of {bytes} bytes is outside the allocation of every argument, in {site}, in {thread}"
            )),
        }
    }
}

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    match name {
        "kdrv_sim_index_fault" => Some(index_fault as *const ()),
        "kdrv_sim_check_access" => Some(check_access as *const ()),
        _ => None,
    }
}

extern "C" fn index_fault(thread: &mut Thread, site: u32, axis: u32, index: i64, extent: i64) {
    thread.fault.get_or_insert(Fault { site, cause: Cause::Index { axis, index, extent } });
}

/// Gives 1 if the access may go ahead, and 0 if the thread must end.
extern "C" fn check_access(thread: &mut Thread, site: u32, address: u64, bytes: u32, alignment: u32) -> u32 {
    let end = address.saturating_add(bytes.into());
    let cause = if !thread.allocations.iter().any(|allocation| allocation.start <= address && end <= allocation.end) {
        Cause::Unallocated { bytes }
    } else if !address.is_multiple_of(alignment.max(1).into()) {
        Cause::Misaligned { bytes, alignment }
    } else {
        return 1;
    };
    thread.fault.get_or_insert(Fault { site, cause });
    0
}
