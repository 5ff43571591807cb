//! The simulator's side of the contract with generated host code.

use serde::{Deserialize, Serialize};

/// An array access in the source, which a fault names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub array: String,
}
