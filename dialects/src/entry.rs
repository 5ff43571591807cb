//! What a module and its kernels record about themselves, as structured attributes.

use kdrv_runtime::{Facts, LaunchRule, Needs, Signature};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Attr, Diagnostic, Module, Op, Scalar, Type};

const ENTRY: &str = "simt.entry";

/// The options of `cuda.jit`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KernelOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub fastmath: bool,
    /// The passes to run, unless the caller names others.
    #[serde(skip_serializing_if = "is_default")]
    pub pipeline: Option<String>,
    /// Whether a product and a sum may be fused.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub fma: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub debug: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub lineinfo: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub boundscheck: bool,
    /// Whether Python numbers take the type of the other operand, as in NumPy 2.
    #[serde(skip_serializing_if = "is_default")]
    pub weak_literals: bool,
    /// The most registers that a thread may have.
    #[serde(skip_serializing_if = "is_default")]
    pub max_registers: Option<u32>,
    /// The most threads of a block, then the least blocks of a multiprocessor, then the most blocks of a cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub launch_bounds: Vec<u32>,
    /// The percentage of a multiprocessor's shared memory to prefer.
    #[serde(skip_serializing_if = "is_default")]
    pub carveout: Option<u8>,
}

impl Default for KernelOptions {
    fn default() -> KernelOptions {
        let (fastmath, pipeline, debug, lineinfo, boundscheck, weak_literals) = Default::default();
        let (max_registers, launch_bounds, carveout) = Default::default();
        KernelOptions {
            fastmath,
            pipeline,
            fma: true,
            debug,
            lineinfo,
            boundscheck,
            weak_literals,
            max_registers,
            launch_bounds,
            carveout,
        }
    }
}

/// A kernel, or one variant of it. The op's symbol is the entry's name in the PTX.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The kernel's name in the source.
    pub name: String,
    pub signature: Signature,
    /// The names of the parameters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: KernelOptions,
    /// What must hold of a launch. The general variant needs nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Facts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: LaunchRule,
    /// For each array argument, whether the kernel may write to it. Empty until the kernel is prepared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: Vec<bool>,
    /// For each array argument, whether it is the target of an atomic. Empty if there are none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub updated: Vec<bool>,
    /// What a launch must provide. It is known from the `gpu` stage on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Needs,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Op<'_> {
    /// The record of a kernel, at any stage.
    pub fn entry(self) -> Result<Entry, Diagnostic> {
        read(self, ENTRY)?.ok_or_else(|| self.location().error(format!("this kernel has no `{ENTRY}` attribute")))
    }

    pub fn set_entry(self, entry: &Entry) {
        write(self, ENTRY, entry);
    }
}

impl Module {
    /// The op of every kernel, at any stage.
    pub fn kernels(&self) -> Vec<Op<'_>> {
        let members = self.body().ops().into_iter().flat_map(|op| match op.name() {
            "gpu.module" => op.body().ops(),
            _ => vec![op],
        });
        members.filter(|op| op.name() == "simt.kernel" || op.has_attr(ENTRY)).collect()
    }

    /// The symbol and the record of every kernel.
    pub fn entries(&self) -> Result<Vec<(String, Entry)>, Diagnostic> {
        self.kernels().into_iter().map(|op| Ok((op.symbol().unwrap_or_default(), op.entry()?))).collect()
    }

    /// Stores `value` on the module, as the attribute `simt.KEY`.
    pub fn record(&self, key: &str, value: &impl Serialize) {
        write(self.op(), &format!("simt.{key}"), value);
    }

    pub fn recorded<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Diagnostic> {
        read(self.op(), &format!("simt.{key}"))
    }
}

pub(crate) fn write(op: Op<'_>, name: &str, value: &impl Serialize) {
    op.set_attr(name, &to_attr(serde_json::to_value(value).expect("records have only string keys")));
}

pub(crate) fn read<T: DeserializeOwned>(op: Op<'_>, name: &str) -> Result<Option<T>, Diagnostic> {
    let parse = |attr| {
        let json = to_json(attr).ok_or("it holds more than strings, integers, lists and dictionaries".to_owned())?;
        serde_json::from_value(json).map_err(|why| why.to_string())
    };
    op.attr(name).map(parse).transpose().map_err(|why| op.location().error(format!("cannot read `{name}`: {why}")))
}

fn to_attr(json: Json) -> Attr {
    match json {
        Json::Null => Attr::Unit,
        Json::Bool(flag) => Attr::Int(flag.into(), Type::BOOL),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Attr::i64(whole),
            (_, Some(whole)) => Attr::Int(whole.into(), Scalar::U64.into()),
            _ => Attr::Float(number.as_f64().unwrap_or(f64::NAN), Scalar::F64),
        },
        Json::String(text) => Attr::Str(text),
        Json::Array(items) => Attr::List(items.into_iter().map(to_attr).collect()),
        Json::Object(items) => Attr::Dict(items.into_iter().map(|(name, item)| (name, to_attr(item))).collect()),
    }
}

fn to_json(attr: Attr) -> Option<Json> {
    Some(match attr {
        Attr::Unit => Json::Null,
        Attr::Int(flag, Type::BOOL) => Json::Bool(flag != 0),
        Attr::Int(whole, _) => Json::Number(serde_json::Number::from_i128(whole)?),
        Attr::Float(number, _) => number.into(),
        Attr::Str(text) => Json::String(text),
        Attr::List(items) => Json::Array(items.into_iter().map(to_json).collect::<Option<_>>()?),
        Attr::Dict(items) => {
            Json::Object(items.into_iter().map(|(name, item)| Some((name, to_json(item)?))).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
