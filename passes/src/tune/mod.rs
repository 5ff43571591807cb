//! The passes that use launch facts. None of them touches the general variant.

mod merge;
mod narrow;
mod specialize;
mod variant;
mod vectorize;

pub use merge::merge_accesses;
pub use narrow::narrow;
pub use specialize::specialize;
pub use variant::{add_variant, usual_block};
pub use vectorize::regroup_threads;

/// The widest access that a thread can make, in bytes.
const WIDEST_ACCESS: usize = 16;
