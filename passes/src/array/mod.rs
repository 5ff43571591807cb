//! Fuses the `array` dialect into passes over memory, and lowers those to `simt` kernels and a plan of launches.
//!
//! Both steps look at one example of a call, but only through `Shapes`, which notes each question and its answer. The
//! plan then serves every call that gives the same answers.

mod fuse;
mod geometry;
mod gufunc;
mod lower;
mod nest;
mod saving;
mod shapes;
mod sparse;

pub use fuse::fuse_arrays;
pub use lower::lower_arrays;
pub use shapes::{USUAL_EXTENT, flat_signature};
