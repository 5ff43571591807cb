//! Reads the ops and types of the `array` dialect.

use kdrv_runtime::plan::Example;
use serde::{Deserialize, Serialize};

use crate::{Aggregate, Attr, Diagnostic, KernelOptions, Mapped, Module, Op, Scalar, Type, Value, entry};

const ENTRY: &str = "array.entry";

/// What an `array.func` records about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArrayEntry {
    /// The function's name in the source.
    pub name: String,
    /// The name of each parameter.
    pub parameters: Vec<String>,
    /// The options of its kernels.
    #[serde(default)]
    pub options: KernelOptions,
    /// The call that it is planned for, with a sparse matrix as four arguments. If empty, every extent is 1024.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    /// That call is on `sim-check`, which must see a body's own accesses, and raise no alarm at those that kdrv adds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_checked: bool,
}

impl Aggregate {
    pub fn is_position(self) -> bool {
        matches!(self, Aggregate::Argmin | Aggregate::Argmax)
    }

    /// Whether it has a value for no elements.
    pub fn allows_empty(self) -> bool {
        matches!(self, Aggregate::Sum | Aggregate::Prod | Aggregate::Deviance)
    }
}

impl Value<'_> {
    /// The element type of an array of either dialect, or the type of a scalar.
    pub fn element(self) -> Scalar {
        match self.ty() {
            Type::Scalar(element)
            | Type::Array { element, .. }
            | Type::Dense { element, .. }
            | Type::Csr { element, .. } => element,
            other => unreachable!("{other:?} is neither an array nor a scalar"),
        }
    }

    /// 0 for a scalar.
    pub fn rank(self) -> usize {
        match self.ty() {
            Type::Array { rank, .. } | Type::Dense { rank, .. } => rank,
            Type::Csr { .. } => 2,
            _ => 0,
        }
    }
}

impl<'m> Op<'m> {
    pub fn array_entry(self) -> Result<ArrayEntry, Diagnostic> {
        let missing = || self.location().error(format!("this function has no `{ENTRY}` attribute"));
        entry::read(self, ENTRY)?.ok_or_else(missing)
    }

    pub fn set_array_entry(self, record: &ArrayEntry) {
        entry::write(self, ENTRY, record);
    }

    /// The operands of an `array.map`.
    pub fn mapped(self) -> Vec<Mapped<'m>> {
        let lists = items(self.attr("axes")).into_iter().map(|list| axes(Some(list)).collect());
        self.operands().into_iter().zip(lists).collect()
    }

    /// The axes of an `array.reduce` or an `array.scan`.
    pub fn axes(self) -> Vec<usize> {
        axes(self.attr("axes")).flatten().collect()
    }

    /// The kind of an `array.reduce` or an `array.scan`.
    pub fn aggregate(self) -> Aggregate {
        Aggregate::ALL[self.kind()]
    }
}

impl Module {
    pub fn array_functions(&self) -> Vec<Op<'_>> {
        self.body().ops().into_iter().filter(|op| op.name() == "array.func").collect()
    }
}

fn items(list: Option<Attr>) -> Vec<Attr> {
    if let Some(Attr::List(items)) = list { items } else { Vec::new() }
}

fn axes(list: Option<Attr>) -> impl Iterator<Item = Option<usize>> {
    items(list).into_iter().map(|axis| usize::try_from(axis.as_int()?).ok())
}
