//! Python values that are known when a kernel is compiled.

use std::sync::Arc;

use kdrv_runtime::{ArgType, Scalar, Signature};

use crate::Function;
use crate::syntax::Name;

/// Where names get their values: a function's closure and globals, or a module's attributes.
///
/// One implementation reads a file, and another looks at live Python objects.
pub trait Namespace: Send + Sync {
    /// The value of `name`, or `None` if it is not defined.
    fn lookup(&self, name: &str) -> Option<Object>;

    /// The names that are defined, from which one is suggested for a misspelling.
    fn names(&self) -> Vec<String>;
}

/// A literal, or the value of a global.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Object {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    /// A NumPy scalar: its type, and the Python number that it equals.
    Typed(Scalar, Box<Object>),
    Str(Name),
    Tuple(Arc<[Object]>),
    /// The names of the fields, and their values.
    NamedTuple(Arc<[Name]>, Arc<[Object]>),
    /// A list or a set. These may change, so they serve only as options of `jit`.
    Collection(Arc<[Object]>),
    Type(ArgType),
    Signature(Prototype),
    /// A module or function that kdrv knows, by its usual path: `cuda.grid`, `math`, `builtins.min`.
    Library(Name),
    /// Any other module.
    Module(Arc<dyn Namespace>),
    Function(Arc<Function>),
    /// What a kernel cannot use. The text completes "`name` is ...".
    Unusable(Name),
}

/// A signature that a decorator declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prototype {
    pub(crate) parameters: Signature,
    pub(crate) result: Option<ArgType>,
}

impl Prototype {
    /// Reads Numba's spelling, such as `float32(float32, int32)`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (parameters, result) = Signature::parse_with_result(text).map_err(|error| error.to_string())?;
        Ok(Self { parameters, result })
    }
}

impl Object {
    /// An [`Object::Unusable`].
    pub fn unusable(what: impl AsRef<str>) -> Self {
        Self::Unusable(what.as_ref().into())
    }

    /// What it is, to complete "`name` is ...".
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::None => "None".into(),
            Self::Bool(_) => "a bool".into(),
            Self::Int(_) => "an int".into(),
            Self::Float(_) => "a float".into(),
            Self::Complex(..) => "a complex number".into(),
            Self::Typed(ty, _) => format!("a NumPy {ty}"),
            Self::Str(_) => "a string".into(),
            Self::Tuple(_) | Self::NamedTuple(..) => "a tuple".into(),
            Self::Collection(_) => "a list or a set".into(),
            Self::Type(ty) => format!("the type {ty}"),
            Self::Signature(_) => "a signature".into(),
            Self::Library(path) => format!("`{}`", path.strip_prefix("builtins.").unwrap_or(path)),
            Self::Module(_) => "a module".into(),
            Self::Function(function) => format!("the function `{}`", function.name()),
            Self::Unusable(what) => what.to_string(),
        }
    }

    /// Python's `is`, for what is neither a number nor a container.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Str(a), Self::Str(b)) | (Self::Library(a), Self::Library(b)) => a == b,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Signature(a), Self::Signature(b)) => a == b,
            (Self::Module(a), Self::Module(b)) => Arc::ptr_eq(a, b),
            (Self::Function(a), Self::Function(b)) => a.is(b),
            _ => false,
        }
    }
}
