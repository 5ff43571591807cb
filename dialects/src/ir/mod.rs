//! Safe handles on MLIR's IR.
//!
//! Every `unsafe` block here rests on one invariant: **nothing that a handle points to is freed while its [`Module`]
//! is borrowed.** Erased ops and unused blocks wait in the module's scratch region, which is emptied only through
//! `&mut Module`. A handle borrows its module, so it cannot dangle, and positions are checked before they are used.

mod attr;
mod block;
mod clone;
mod context;
mod ffi;
mod location;
mod module;
mod op;
mod types;
mod value;

pub use attr::Attr;
pub use block::Block;
pub use clone::ValueMap;
pub use context::Context;
pub use location::Location;
pub use module::Module;
pub use op::Op;
pub use types::Type;
pub use value::Value;

/// Defines a handle that is compared and hashed by identity.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'m> {
            pub(super) raw: $raw,
            pub(super) module: &'m super::Module,
        }

        impl<'m> $name<'m> {
            pub fn module(self) -> &'m super::Module {
                self.module
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self.raw.ptr, other.raw.ptr)
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.raw.ptr.hash(state);
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({:p})", stringify!($name), self.raw.ptr)
            }
        }
    };
}
use handle;
