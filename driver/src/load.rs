//! Makes a variant's code, and loads it on a device.

use std::sync::Arc;

use kdrv_dialects::Entry;
use kdrv_passes::Checks;
use kdrv_runtime::{Device, DeviceKind, Executable, Facts, LaunchRule};

use crate::{Arch, Error, ErrorKind, Linkage, Remark, Stage, foreign, recipe::Recipe, variant::kernel_removed};

pub(crate) struct Loaded {
    pub(crate) executable: Executable,
    pub(crate) arch: Arch,
    pub(crate) remarks: Vec<Remark>,
}

pub(crate) fn load(recipe: &Recipe, linkage: &Linkage, device: &Device, facts: &Facts) -> Result<Loaded, Error> {
    let checks = match device.kind() {
        DeviceKind::Cuda => None,
        DeviceKind::SimTuned => Some(Checks::Accesses),
        _ => Some(Checks::Indices),
    };
    if checks.is_some() && recipe.stage > Stage::Tuned {
        let message = format!("the {} stage is too late for the simulator to add its checks", recipe.stage);
        return Err(Error::new(ErrorKind::Input, message).with_help("give it `tuned`, `simt` or the Python source"));
    }
    let arch = Arch::for_device(device.compute_capability())?;
    let mut unit = recipe.unit(facts, arch, device.kind() == DeviceKind::Sim)?;
    if unit.stage == Stage::Tuned {
        unit.lower_to_gpu(checks.unwrap_or(Checks::None))?;
    }
    let (symbol, Entry { name, signature, rule, mut needs, .. }) =
        unit.module.entries()?.pop().ok_or_else(kernel_removed)?;
    if *facts == Facts::default() && rule != LaunchRule::AsWritten {
        return Err(Error::new(ErrorKind::Input, format!("`{symbol}` needs no facts, so it must launch as written")));
    }
    let executable = match checks {
        None => {
            needs.cooperative |= linkage.cooperative;
            let links = linkage.inputs(&name, &needs, &recipe.compiler.toolkit, arch)?;
            let code = kdrv_runtime::Variant::new(symbol, facts.clone(), rule, unit.ptx(&recipe.compiler)?);
            device.load_ptx(&code.needing(needs, links), &signature)?
        }
        Some(_) => {
            let help =
                "foreign code runs only on a GPU: use KDRV_DEVICE=cuda, or test with a device function in its place";
            foreign::require_none(&name, &needs, "the simulator cannot run", help)?;
            let code = unit.host_code()?;
            let entry = code.entry(&symbol)?;
            // SAFETY: the entry was compiled for this signature, rule and needs, and lives in `code`.
            unsafe { device.load_host(entry, needs, Arc::new(code), &signature, rule)? }
        }
    };
    Ok(Loaded { executable, arch, remarks: unit.remarks() })
}
