//! The simulator: its memory, its scheduler, and its side of the contract with generated host code.

mod hooks;
mod math;
mod memory;
mod scheduler;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use hooks::Thread;
pub(crate) use memory::{Allocation, read, write};
pub(crate) use scheduler::Program;

pub(crate) const COMPUTE_CAPABILITY: u32 = 90;
pub(crate) const MULTIPROCESSORS: u32 = 132;

/// Runs one thread. `parameters` has a slot for each kernel parameter, with the value in its low bytes.
pub type Entry = unsafe extern "C" fn(parameters: *const u64, thread: *mut Thread);

/// The address of a function that generated code may import.
pub fn symbol(name: &str) -> Option<*const ()> {
    hooks::symbol(name).or_else(|| math::symbol(name))
}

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

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.array.as_str() {
            "" => f.write_str("an array")?,
            name => write!(f, "`{name}`")?,
        }
        if self.file.is_empty() { Ok(()) } else { write!(f, " at {}:{}", self.file, self.line) }
    }
}
