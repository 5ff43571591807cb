//! `kdrv doctor`: what this computer has, and the remedy for what it lacks.

use std::fs;

use super::{Session, files};
use crate::{
    Arch, Compiler, Error, ErrorKind, foreign, llvm,
    runtime::{self, Device, DeviceChoice},
};

const DRIVER_HELP: &str = "install a current driver from NVIDIA, and check that `nvidia-smi` works";

enum Finding {
    Found(String),
    /// kdrv can work without it.
    Missing(Error),
    Broken(Error),
}

pub(super) fn doctor(session: &Session) -> Result<(), Error> {
    let toolkit = session.with_roots(Compiler::new()).toolkit;
    let optional = |found: Result<String, Error>| found.map_or_else(Finding::Missing, Finding::Found);
    let [major, minor, patch] = llvm::version();
    let version = format!("{}, with LLVM {major}.{minor}.{patch}", env!("CARGO_PKG_VERSION"));

    let mut findings = vec![("kdrv".to_owned(), Finding::Found(version))];
    findings.extend(driver_and_gpus());
    let others = [
        ("device", chosen_device().map_or_else(Finding::Broken, Finding::Found)),
        ("libdevice", optional(toolkit.libdevice("math.sin").map(|path| path.display().to_string()))),
        ("NVRTC", optional(foreign::describe_nvrtc(&toolkit))),
        (
            "ptxas",
            optional(
                toolkit
                    .ptxas("`--emit cubin` needs NVIDIA's `ptxas`, which was not found")
                    .map(|path| path.display().to_string()),
            ),
        ),
        ("cache", cache()),
    ];
    findings.extend(others.map(|(name, finding)| (name.to_owned(), finding)));

    let line = |(name, finding): &(String, Finding)| {
        let (status, error) = match finding {
            Finding::Found(text) => return format!("ok       {name:10} {text}\n"),
            Finding::Missing(error) => ("missing", error),
            Finding::Broken(error) => ("broken", error),
        };
        let help = error.help().map(|help| format!("{:20}help: {help}\n", "")).unwrap_or_default();
        format!("{status:8} {name:10} {}\n{help}", error.message())
    };
    files::print(findings.iter().map(line).collect::<String>().as_bytes())?;
    let broken: Vec<_> =
        findings.iter().filter(|(_, it)| matches!(it, Finding::Broken(_))).map(|(name, _)| &**name).collect();
    if broken.is_empty() { Ok(()) } else { Err(trouble(format!("something is broken: {}", broken.join(", ")))) }
}

fn trouble(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Environment, message)
}

fn driver_and_gpus() -> Vec<(String, Finding)> {
    let gpus = match Device::list(DeviceChoice::Cuda) {
        Ok(gpus) => gpus,
        Err(runtime::Error::NoDevice(why)) => {
            let help = format!(
                "the simulator needs none. For a GPU, {DRIVER_HELP}, and that CUDA_VISIBLE_DEVICES hides nothing"
            );
            return vec![("driver".into(), Finding::Missing(trouble(why).with_help(help)))];
        }
        Err(why) => return vec![("driver".into(), Finding::Broken(Error::from(why).with_help(DRIVER_HELP)))],
    };
    let driver = match gpus[0].driver_version().map(Option::unwrap_or_default) {
        Ok(version) => Finding::Found(format!("CUDA {}.{}", version / 1000, version % 1000 / 10)),
        Err(why) => Finding::Broken(Error::from(why).with_help(DRIVER_HELP)),
    };
    let describe = |(number, gpu): (usize, &Device)| {
        let (name, capability, processors) = (gpu.name(), gpu.compute_capability(), gpu.multiprocessors());
        let finding = match Arch::for_device(capability) {
            Ok(_) => Finding::Found(format!("{name}: sm_{capability}, {processors} multiprocessors")),
            Err(why) => Finding::Broken(
                why.in_context(name).with_help("hide it with CUDA_VISIBLE_DEVICES, or set KDRV_DEVICE=sim"),
            ),
        };
        (format!("GPU {number}"), finding)
    };
    [("driver".into(), driver)].into_iter().chain(gpus.iter().enumerate().map(describe)).collect()
}

fn chosen_device() -> Result<String, Error> {
    let choice = DeviceChoice::from_env()?;
    let device = Device::open(choice).map_err(|why| Error::from(why).with_help("KDRV_DEVICE=sim needs no GPU"))?;
    Ok(format!("KDRV_DEVICE is {choice}, so kernels run on {}", device.kind()))
}

fn cache() -> Finding {
    let cache = match Compiler::from_env().map(|compiler| compiler.cache) {
        Ok(Some(cache)) => cache,
        Ok(None) => return Finding::Found("off".into()),
        Err(why) => return Finding::Broken(why),
    };
    let folder = cache.folder().display();
    if let Err(why) = cache.try_writing() {
        let help = "set KDRV_CACHE_DIR to a folder that you can write. Until then each run compiles anew";
        return Finding::Missing(trouble(format!("cannot write in `{folder}`: {why}")).with_help(help));
    }
    let files = fs::read_dir(cache.folder()).into_iter().flatten().flatten();
    let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    Finding::Found(format!("{folder}: {} of {} MB", bytes.div_ceil(1 << 20), cache.megabytes()))
}
