//! How a launch's arguments, which are numbers and arrays of numbers, make up richer values.

use std::any::Any;
use std::sync::Arc;

use crate::dtype::Dtype;
use crate::object::{Enum, Object};
use crate::syntax::Name;

/// An object of the program that asked for the kernel. The front end only hands it back.
pub type Handle = Arc<dyn Any + Send + Sync>;

/// What one of a kernel's arguments is.
#[derive(Clone)]
pub enum Form {
    /// One argument of the launch, as it is.
    Plain,
    /// A time, passed as an int64, or a record, passed as its bytes.
    Item(Dtype),
    /// An array, passed as the array of numbers that stores it.
    Array(Dtype),
    /// A tuple, with the names of its fields if it has any, passed item by item.
    Tuple(Option<Arc<[Name]>>, Vec<Form>),
    /// A member of an enum, passed as its code.
    Member(Arc<Enum>),
    /// What is compiled into the kernel, and not passed at all.
    Constant(Object),
}

/// The objects from outside that a compiled kernel depends on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Uses {
    /// The device arrays that it captured, which a launch passes after its own arguments.
    pub arrays: Vec<Handle>,
    /// The declarations of the foreign functions that it calls.
    pub foreign: Vec<Handle>,
    /// The classes that it may raise, by the names that its faults give. Python's own are left out.
    pub exceptions: Vec<(String, Handle)>,
}
