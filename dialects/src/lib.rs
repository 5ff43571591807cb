//! The `num`, `simt` and `array` MLIR dialects, and a safe layer for building and rewriting IR.
//!
//! `ods/` defines the ops. Only `ir` touches MLIR's C API; everything else, here and in the crates above, is safe Rust.
//! This crate serves kdrv itself: its interface may change in any release.

mod builder;
mod diagnostic;
mod entry;
mod ir;
mod keywords;
mod view;
mod whole;

pub use builder::{Builder, Mapped, OpSpec};
pub use diagnostic::{Diagnostic, Report, Span};
pub use entry::{Entry, KernelOptions};
pub use ir::{Attr, Block, Context, Location, Module, Op, Type, Value, ValueMap};
pub use kdrv_runtime::Scalar;
pub use keywords::*;
pub use view::{Const, Effect, View};
pub use whole::ArrayEntry;

/// On the load of a word of a record that is copied whole. It may be padding, which nothing has written.
pub const ONLY_COPIED: &str = "simt.only_copied";
