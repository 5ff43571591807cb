//! Why a launch failed, in the same words on the simulator and on a GPU.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, LaunchRule};

/// The global in which a GPU's first failing thread reports. As `u32`s it holds the site plus one, the axis, the thread
/// and the block; then, as `i64`s, the index and the extent. The runtime clears it after reading it.
pub const FAULT_SYMBOL: &str = "kdrv$fault";
pub const FAULT_BYTES: usize = 48;

/// The exception of a `raise`, an `assert` or a checked division.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Raised {
    /// The name of its class.
    pub exception: String,
    pub message: String,
}

/// An access, a barrier or a `raise` in the source, which a fault names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub array: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raises: Option<Raised>,
}

impl Site {
    /// ` at FILE:LINE`, or nothing if that is not known.
    pub(super) fn at(&self) -> String {
        if self.file.is_empty() { String::new() } else { format!(" at {}:{}", self.file, self.line) }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.array.as_str() {
            "" => write!(f, "an array{}", self.at()),
            name => write!(f, "`{name}`{}", self.at()),
        }
    }
}

/// What stopped one thread, and where.
#[derive(Clone, Copy)]
pub(crate) struct Fault {
    pub(super) site: u32,
    pub(super) cause: Cause,
    pub(super) thread: [u32; 3],
    pub(super) block: [u32; 3],
}

#[derive(Clone, Copy)]
pub(super) enum Cause {
    Index {
        axis: u32,
        index: i64,
        extent: i64,
    },
    Misaligned {
        bytes: u32,
        alignment: u32,
    },
    Unallocated {
        bytes: u32,
    },
    Raised,
    TooDeep,
    /// The lanes of `mask` that are `missing` wait for something else.
    WarpDeadlock {
        mask: u32,
        missing: u32,
        /// The first of those, and where it waits.
        other: ([u32; 3], u32),
    },
    /// The thread is at a grid sync, which some other thread cannot reach.
    GridDeadlock,
    /// The thread polls memory that nothing will change.
    Spins,
    NoMemory,
    /// An interrupt or the checker has stopped the launch.
    Stopped,
}

impl Fault {
    /// Reads a GPU's `FAULT_SYMBOL`.
    pub(crate) fn from_record(record: &[u8; FAULT_BYTES], sites: &[Site]) -> Option<Fault> {
        let word = |at: usize| u32::from_le_bytes(record.as_chunks().0[at]);
        let long = |at: usize| i64::from_le_bytes(record.as_chunks().0[at]);
        let site = word(0).checked_sub(1)?;
        let cause = match sites.get(site as usize) {
            Some(Site { raises: Some(_), .. }) => Cause::Raised,
            _ => Cause::Index { axis: word(1), index: long(4), extent: long(5) },
        };
        Some(Fault { site, cause, thread: [2, 3, 4].map(word), block: [5, 6, 7].map(word) })
    }

    pub(crate) fn into_error(self, sites: &[Site], rule: LaunchRule) -> Error {
        let site = sites.get(self.site as usize).cloned().unwrap_or_default();
        let (at, [tx, ty, tz], [bx, by, bz]) = (site.at(), self.thread, self.block);
        let note = if rule == LaunchRule::AsWritten { "" } else { " of the tuned launch" };
        let thread = format!("thread ({tx}, {ty}, {tz}) of block ({bx}, {by}, {bz}){note}");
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
            Cause::Raised => {
                let Raised { exception, message } = site.raises.unwrap_or_default();
                let comma = if message.is_empty() { "" } else { ", " };
                Error::Raised { exception, message: format!("{message}{comma}raised{at}, in {thread}") }
            }
            Cause::TooDeep => Error::Raised {
                exception: "RecursionError".into(),
                message: format!("the call{at} is too deep for the thread's stack, in {thread}"),
            },
            Cause::WarpDeadlock { mask, missing, other: ([x, y, z], other_site) } => Error::Deadlock(format!(
                "deadlock: {thread} waits{at} for the lanes {mask:#010x}, but the lanes {missing:#010x} wait at a \
                 barrier, at another operation or with another mask, as thread ({x}, {y}, {z}) does{}; name only the \
                 lanes that reach this line",
                sites.get(other_site as usize).map(Site::at).unwrap_or_default()
            )),
            Cause::GridDeadlock => Error::Deadlock(format!(
                "deadlock: {thread} waits{at} for the whole grid, but other threads wait elsewhere or their block has \
                 ended; every block must reach each grid sync"
            )),
            Cause::Spins => Error::Deadlock(format!(
                "deadlock: {thread} loops{at} until memory changes, and no running thread will change it"
            )),
            Cause::Stopped => Error::Interrupted,
            Cause::NoMemory => {
                Error::OutOfMemory(format!("the simulator cannot allocate a stack for {thread}: out of memory"))
            }
        }
    }
}
