//! Launches kdrv kernels on a GPU or on the simulator, without MLIR.

mod error;
mod facts;
mod launch;
mod signature;
#[doc(hidden)]
pub mod sim;
mod types;

pub use error::{Error, Result};
pub use facts::{ArrayFacts, Facts};
pub use launch::{LaunchRule, LaunchShape};
pub use signature::Signature;
pub use types::{ArgType, ArrayType, Layout, Scalar};
