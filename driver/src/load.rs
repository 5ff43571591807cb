//! Makes a variant's code, or takes it from the cache, and loads it on a device.

use std::{fs, sync::Arc};

use kdrv_dialects::Entry;
use kdrv_passes::Checks;
use kdrv_runtime::{Device, DeviceKind, Executable, Facts, LaunchRule};
use serde::{Deserialize, Serialize};

use crate::{
    Arch, Error, ErrorKind, Linkage, Remark, Stage,
    cache::Key,
    foreign,
    llvm::{self, HostCode},
    recipe::Recipe,
    variant::kernel_removed,
};

pub(crate) struct Loaded {
    pub(crate) executable: Executable,
    pub(crate) arch: Arch,
    pub(crate) remarks: Vec<Remark>,
}

/// All that compiling a variant gives. Foreign code is linked later, so a change to it is always seen.
#[derive(Serialize, Deserialize)]
struct Compiled {
    symbol: String,
    entry: Entry,
    remarks: Vec<kdrv_passes::Remark>,
    /// Which libdevice the code was linked with, if any.
    libdevice: Option<String>,
    /// The functions that an object file calls.
    imports: Vec<String>,
    /// PTX, or an object file for the simulator.
    #[serde(skip)]
    code: Vec<u8>,
}

pub(crate) fn load(recipe: &Recipe, linkage: &Linkage, device: &Device, facts: &Facts) -> Result<Loaded, Error> {
    let (kind, arch) = (device.kind(), Arch::for_device(device.compute_capability())?);
    let Compiled { symbol, entry, remarks, imports, code, .. } = cached_or_compiled(recipe, kind, arch, facts)?;
    let Entry { name, signature, rule, mut needs, .. } = entry;
    let executable = if kind == DeviceKind::Cuda {
        needs.cooperative |= linkage.cooperative;
        let links = linkage.inputs(&name, &needs, &recipe.compiler.toolkit, arch)?;
        let code = kdrv_runtime::Variant::new(symbol, facts.clone(), rule, String::from_utf8_lossy(&code));
        device.load_ptx(&code.needing(needs, links), &signature)?
    } else {
        let code = HostCode::load(&code, &imports)?;
        let entry = code.entry(&symbol)?;
        // SAFETY: the entry was compiled for this signature, rule and needs, and lives in `code`.
        unsafe { device.load_host(entry, needs, Arc::new(code), &signature, rule)? }
    };
    Ok(Loaded { executable, arch, remarks: remarks.into_iter().map(Remark).collect() })
}

fn cached_or_compiled(recipe: &Recipe, kind: DeviceKind, arch: Arch, facts: &Facts) -> Result<Compiled, Error> {
    let compiler = &recipe.compiler;
    // What an embedder's pass does cannot be part of a key.
    let Some(cache) = compiler.cache.as_ref().filter(|_| compiler.custom_passes.is_empty()) else {
        return compile(recipe, kind, arch, facts);
    };
    let host = if kind == DeviceKind::Cuda { String::new() } else { llvm::host_target().join(" ") };
    let target = format!("{kind} {arch} {host} {:?} {} {facts:?}", llvm::version(), compiler.tune_always);
    // The IR holds the options, the callees and the captured values.
    let key = Key::of(&[env!("KDRV_SOURCES"), &target, recipe.text()]);

    let found = cache.get(&key).and_then(|bytes| {
        let (head, code) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        Some(Compiled { code: code.to_vec(), ..serde_json::from_slice(head).ok()? })
    });
    if let Some(found) = found.filter(|found| found.libdevice.is_none() || found.libdevice == libdevice_stamp(recipe)) {
        return Ok(found);
    }
    let compiled = compile(recipe, kind, arch, facts)?;
    let head = serde_json::to_vec(&compiled).map_err(Error::internal)?;
    cache.put(&key, &[&head[..], b"\n", &compiled.code].concat());
    Ok(compiled)
}

fn compile(recipe: &Recipe, kind: DeviceKind, arch: Arch, facts: &Facts) -> Result<Compiled, Error> {
    let checks = match kind {
        DeviceKind::Cuda => Checks::None,
        DeviceKind::SimTuned => Checks::Accesses,
        DeviceKind::SimCheck => Checks::Hazards,
        _ => Checks::Indices,
    };
    if kind != DeviceKind::Cuda && recipe.stage > Stage::Tuned {
        let message = format!("the {} stage is too late for the simulator to add its checks", recipe.stage);
        return Err(Error::new(ErrorKind::Input, message).with_help("give it `tuned`, `simt` or the Python source"));
    }
    let mut unit = recipe.unit(facts, arch, kind.runs_as_written())?;
    if unit.stage == Stage::Tuned {
        unit.lower_to_gpu(checks)?;
    }
    let (symbol, entry) = unit.module.entries()?.pop().ok_or_else(kernel_removed)?;
    if *facts == Facts::default() && entry.rule != LaunchRule::AsWritten {
        return Err(Error::new(ErrorKind::Input, format!("`{symbol}` needs no facts, so it must launch as written")));
    }
    let (code, imports, libdevice) = if kind == DeviceKind::Cuda {
        let ptx = unit.ptx(&recipe.compiler)?;
        (ptx.into_bytes(), Vec::new(), unit.calls_libdevice().then(|| libdevice_stamp(recipe).unwrap_or_default()))
    } else {
        let help = "foreign code runs only on a GPU: use KDRV_DEVICE=cuda, or test with a device function in its place";
        foreign::require_none(&entry.name, &entry.needs, "the simulator cannot run", help)?;
        let (object, imports) = unit.host_object()?;
        (object, imports, None)
    };
    Ok(Compiled { symbol, entry, remarks: unit.context.remarks, libdevice, imports, code })
}

fn libdevice_stamp(recipe: &Recipe) -> Option<String> {
    let path = recipe.compiler.toolkit.libdevice("").ok()?;
    let file = fs::metadata(&path).ok()?;
    Some(format!("{path:?} {} {:?}", file.len(), file.modified().ok()?))
}
