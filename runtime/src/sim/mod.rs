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

/// An array access in the source, which a fault names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub array: String,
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
