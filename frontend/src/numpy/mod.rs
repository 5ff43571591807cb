//! What NumPy 2's functions mean, as ops of the `array` dialect.
//!
//! A [`Trace`] records calls on [`Item`]s. It knows dtypes and ranks, but no extent. The Python package drives it by
//! running a function on proxies, and the CLI by reading one.

mod aggregates;
mod cellwise;
mod graph;
mod item;
mod library;
mod products;
mod promotion;
mod python;
mod special;
mod statistics;
mod ufuncs;
mod views;

use kdrv_dialects::{Diagnostic, Span};

pub use self::graph::{Extent, Trace};
pub use self::item::{Array, Item, Weak};
pub use self::library::{constant, is_attribute, is_function, is_method, names};

/// Why a call cannot be traced.
#[derive(Debug)]
pub struct Refusal {
    pub kind: RefusalKind,
    pub diagnostic: Diagnostic,
}

/// NumPy's exception, unless NumPy would accept the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    Unsupported,
    Type,
    Value,
    Axis,
    Index,
    Overflow,
}

type Result<T = Item> = std::result::Result<T, Refusal>;

impl RefusalKind {
    fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, diagnostic: Diagnostic::new(message) }
    }
}

impl Refusal {
    fn at(self, span: &Span) -> Refusal {
        Refusal { diagnostic: self.diagnostic.at(span.clone()), ..self }
    }
}

impl From<Refusal> for Diagnostic {
    fn from(refusal: Refusal) -> Diagnostic {
        refusal.diagnostic
    }
}

fn unsupported(what: impl std::fmt::Display) -> Refusal {
    RefusalKind::Unsupported.because(format!("{what} is not supported in a fused function"))
}
