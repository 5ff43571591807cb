//! The bytes of an artifact, as `docs/artifacts.md` describes them.
//!
//! Files outlive releases: what version 1 means must never change, and that includes the serialised forms of
//! `Signature`, `Facts` and `LaunchRule`. Unknown fields are refused, because one may be a precondition.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Artifact, ArtifactKernel, Variant};
use crate::{Error, Facts, LaunchRule, Result, Signature};

const MAGIC: [u8; 8] = *b"\x89KDRV\r\n\x1a";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    arch: u32,
    /// They follow the manifest, in this order.
    modules: Vec<Module>,
    kernels: Vec<Kernel>,
    plans: Vec<Plan>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Module {
    Ptx { bytes: usize },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Kernel {
    signature: Signature,
    written: Vec<bool>,
    variants: Vec<StoredVariant>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredVariant {
    module: usize,
    entry: String,
    facts: Facts,
    rule: LaunchRule,
}

/// What a caller launches by name: kernels to run in order, and the arrays that pass between them.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    name: String,
    signature: Signature,
    temporaries: Vec<serde_json::Value>,
    steps: Vec<Step>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    kernel: usize,
    shape: Shape,
    operands: Vec<Operand>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    AsCalled,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operand {
    Argument(usize),
    Temporary(usize),
}

impl Plan {
    /// The plan that hands the caller's shape and arguments to one kernel.
    fn direct(name: &str, signature: &Signature, kernel: usize) -> Plan {
        let operands = (0..signature.args.len()).map(Operand::Argument).collect();
        let steps = vec![Step { kernel, shape: Shape::AsCalled, operands }];
        Plan { name: name.into(), signature: signature.clone(), temporaries: Vec::new(), steps }
    }
}

pub(super) fn write(artifact: &Artifact) -> Vec<u8> {
    let mut modules: Vec<Arc<str>> = Vec::new();
    let mut store = |variant: &Variant| {
        let module = modules.iter().position(|ptx| *ptx == variant.ptx).unwrap_or_else(|| {
            modules.push(variant.ptx.clone());
            modules.len() - 1
        });
        StoredVariant { module, entry: variant.entry.clone(), facts: variant.facts.clone(), rule: variant.rule }
    };
    let (mut kernels, mut plans) = (Vec::new(), Vec::new());
    for ArtifactKernel { name, signature, written, variants } in &artifact.kernels {
        plans.push(Plan::direct(name, signature, kernels.len()));
        let variants = variants.iter().map(&mut store).collect();
        kernels.push(Kernel { signature: signature.clone(), written: written.clone(), variants });
    }
    let sizes = modules.iter().map(|ptx| Module::Ptx { bytes: ptx.len() }).collect();
    let manifest = Manifest { arch: artifact.arch, modules: sizes, kernels, plans };
    let manifest = serde_json::to_vec(&manifest).expect("a manifest is plain data");

    let mut body = [&(manifest.len() as u64).to_le_bytes()[..], &manifest].concat();
    body.extend(modules.iter().flat_map(|ptx| ptx.bytes()));
    [&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

pub(super) fn read(bytes: &[u8]) -> Result<Artifact> {
    let mut rest = bytes.strip_prefix(&MAGIC).ok_or_else(|| {
        Error::Artifact("this is not a kdrv artifact; `kdrv FILE --emit artifact -o OUT` makes one".into())
    })?;
    let version = u32::from_le_bytes(take_array(&mut rest)?);
    if version > VERSION {
        return Err(too_new(format!("its format is version {version}, and this release reads up to {VERSION}")));
    }
    let checksum = u32::from_le_bytes(take_array(&mut rest)?);
    if version == 0 || checksum != crc32fast::hash(rest) {
        return Err(damaged("its contents do not match its checksum"));
    }
    let manifest_bytes = u64::from_le_bytes(take_array(&mut rest)?);
    let manifest: Manifest = serde_json::from_slice(take(&mut rest, manifest_bytes as usize)?)
        .map_err(|why| too_new(format!("its manifest is not understood ({why})")))?;

    let mut modules = Vec::new();
    for &Module::Ptx { bytes } in &manifest.modules {
        modules.push(str::from_utf8(take(&mut rest, bytes)?).map_err(|_| damaged("its PTX is not text"))?.into());
    }
    if !rest.is_empty() {
        return Err(damaged("there are bytes after its last module"));
    }
    let kernels = manifest.plans.iter().map(|plan| read_plan(plan, &manifest.kernels, &modules));
    Ok(Artifact { arch: manifest.arch, kernels: kernels.collect::<Result<_>>()? })
}

fn read_plan(plan: &Plan, kernels: &[Kernel], modules: &[Arc<str>]) -> Result<ArtifactKernel> {
    let name = &plan.name;
    let position = plan.steps.first().ok_or_else(|| damaged(format!("`{name}` has no steps")))?.kernel;
    let kernel = kernels.get(position).ok_or_else(|| damaged(format!("the kernel of `{name}` is missing")))?;
    if *plan != Plan::direct(name, &kernel.signature, position) {
        return Err(too_new(format!("`{name}` is more than one launch of one kernel")));
    }
    let arrays = kernel.signature.arrays().count();
    if kernel.written.len() != arrays {
        return Err(damaged(format!("`{name}` does not say which of its {arrays} arrays it writes")));
    }
    let read_variant = |StoredVariant { module, entry, facts, rule }: &StoredVariant| {
        let ptx = modules.get(*module).ok_or_else(|| damaged(format!("the module of `{entry}` is missing")))?;
        if !rule.is_well_formed() || facts.arrays.len() > arrays {
            return Err(damaged(format!("the launch rule or the facts of `{entry}` are impossible")));
        }
        Ok(Variant::new(entry, facts.clone(), *rule, ptx.clone()))
    };
    let variants = kernel.variants.iter().map(read_variant).collect::<Result<_>>()?;
    Ok(ArtifactKernel::new(name, kernel.signature.clone(), kernel.written.clone(), variants))
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    rest.split_off(..count).ok_or_else(|| damaged("it is cut short"))
}

fn take_array<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N]> {
    Ok(take(rest, N)?.try_into().expect("N bytes were taken"))
}

fn damaged(why: impl Display) -> Error {
    Error::Artifact(format!("the artifact is damaged: {why}"))
}

fn too_new(why: impl Display) -> Error {
    Error::Artifact(format!("the artifact needs a newer kdrv: {why}"))
}
