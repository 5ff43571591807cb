//! Finds NVIDIA's libdevice, `ptxas` and `nvdisasm`, and runs the last two.
//!
//! A toolkit, a conda environment and NVIDIA's wheels all keep them at the same places below some root.

use std::{
    env,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Arch, Error, ErrorKind};

/// The remedy for each of NVIDIA's files that the extra brings.
pub(crate) const INSTALL_EXTRA: &str =
    "run `pip install 'kdrv[cuda]'` (NVIDIA's wheels nvidia-nvvm, nvidia-cuda-nvrtc and nvidia-cuda-nvcc)";
const LIBDEVICE_VARIABLE: &str = "KDRV_LIBDEVICE";
const LIBDEVICE_PLACES: &[&str] = &["nvvm/libdevice/libdevice.10.bc", "libdevice/libdevice.10.bc", "libdevice.10.bc"];
const ROOT_VARIABLES: &[&str] = &["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"];
const SYSTEM_ROOTS: &[&str] = &["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit"];
/// Where the wheels for CUDA 13 and CUDA 12 unpack, below `site-packages`.
const WHEEL_FOLDERS: &[&str] = &["nvidia/cu13", "nvidia/cuda_nvcc"];

/// Where to look for NVIDIA's files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Toolkit {
    /// Searched before the usual places.
    pub(crate) extra_roots: Vec<PathBuf>,
}

impl Toolkit {
    /// The path of libdevice. `caller` is the function that needs it, for the message.
    pub(crate) fn libdevice(&self, caller: &str) -> Result<PathBuf, Error> {
        if let Some(chosen) = variable(LIBDEVICE_VARIABLE) {
            let found = if chosen.is_file() { Some(chosen.clone()) } else { below(&chosen, LIBDEVICE_PLACES) };
            return found.ok_or_else(|| {
                let message = format!("{LIBDEVICE_VARIABLE} is `{}`, and libdevice is not there", chosen.display());
                Error::new(ErrorKind::Environment, message).with_help("point it at `libdevice.10.bc`, or unset it")
            });
        }
        self.find(LIBDEVICE_PLACES).ok_or_else(|| {
            Error::new(ErrorKind::Environment, format!("`{caller}` is in NVIDIA's libdevice, which was not found"))
                .with_help(format!(
                    "precise mathematics on a GPU needs it: {INSTALL_EXTRA}, install a CUDA toolkit, or set \
                     {LIBDEVICE_VARIABLE} to the path of `libdevice.10.bc`"
                ))
        })
    }

    /// Assembles PTX into a cubin.
    pub(crate) fn assemble(&self, ptx: &str, arch: Arch) -> Result<Vec<u8>, Error> {
        let missing = "a cubin is made by NVIDIA's `ptxas`, which was not found";
        self.run_ptxas(ptx, arch, &[], missing).map(|(cubin, _)| cubin)
    }

    /// What `ptxas` says of the resources that the code uses.
    pub(crate) fn assembler_log(&self, ptx: &str, arch: Arch) -> Result<String, Error> {
        let missing = "they come from a GPU's driver or from NVIDIA's `ptxas`, and neither was found";
        self.run_ptxas(ptx, arch, &["--verbose"], missing).map(|(_, log)| log)
    }

    /// Assembles PTX, and gives what `nvdisasm` prints of it with this flag.
    pub(crate) fn disassemble(&self, ptx: &str, arch: Arch, flag: &str) -> Result<String, Error> {
        let nvdisasm = self.find(&["bin/nvdisasm"]).ok_or_else(|| {
            Error::new(ErrorKind::Environment, "nvdisasm was not found, and it is what lists machine code")
                .with_help("run `pip install nvidia-cuda-nvdisasm`, or install a CUDA toolkit and set CUDA_HOME")
        })?;
        let missing = "machine code is made by NVIDIA's `ptxas`, which was not found";
        // Foreign functions may stay undefined only in relocatable code.
        let flags: &[&str] = if ptx.contains(".extern .func") { &["--compile-only"] } else { &[] };
        let (cubin, _) = self.run_ptxas(ptx, arch, flags, missing)?;
        let file = tempfile::NamedTempFile::new().map_err(|error| failure(&nvdisasm, &error))?;
        fs::write(&file, cubin).map_err(|error| failure(&nvdisasm, &error))?;
        run(Command::new(&nvdisasm).arg(flag).arg(file.path()))
    }

    /// `missing` is the message if there is none.
    pub(crate) fn ptxas(&self, missing: &str) -> Result<PathBuf, Error> {
        self.find(&["bin/ptxas"]).ok_or_else(|| {
            Error::new(ErrorKind::Environment, missing)
                .with_help(format!("{INSTALL_EXTRA}, or install a CUDA toolkit and set CUDA_HOME"))
        })
    }

    /// The cubin and the log.
    fn run_ptxas(&self, ptx: &str, arch: Arch, flags: &[&str], missing: &str) -> Result<(Vec<u8>, String), Error> {
        let ptxas = self.ptxas(missing)?;
        let failed = |cause: &dyn Display| failure(&ptxas, cause);
        let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
        let (input, output) = (folder.path().join("kernel.ptx"), folder.path().join("kernel.cubin"));
        fs::write(&input, ptx).map_err(|error| failed(&error))?;
        let mut command = Command::new(&ptxas);
        let log =
            run(command.arg(format!("--gpu-name={arch}")).args(flags).arg("--output-file").args([&output, &input]))?;
        Ok((fs::read(output).map_err(|error| failed(&error))?, log))
    }

    fn find(&self, places: &[&str]) -> Option<PathBuf> {
        self.all_roots().find_map(|root| below(&root, places))
    }

    /// Every folder that may be laid out as a toolkit is.
    pub(crate) fn all_roots(&self) -> impl Iterator<Item = PathBuf> {
        self.roots().flat_map(with_wheels)
    }

    /// The most deliberate choice comes first.
    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let prefixes_on_path: Vec<_> = env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .filter_map(|folder| folder.parent().map(Path::to_path_buf))
            .collect();
        (self.extra_roots.iter().cloned())
            .chain(ROOT_VARIABLES.iter().filter_map(|name| variable(name)))
            .chain(checkout_environment())
            .chain(prefixes_on_path)
            .chain(variable("HOME").map(|home| home.join(".local")))
            .chain(SYSTEM_ROOTS.iter().map(PathBuf::from))
    }
}

/// All that a program prints, if it succeeds.
fn run(command: &mut Command) -> Result<String, Error> {
    let program = PathBuf::from(command.get_program());
    let run = command.stdin(Stdio::null()).output().map_err(|error| failure(&program, &error))?;
    if !run.status.success() {
        let complaint = String::from_utf8_lossy(&run.stderr);
        return Err(failure(&program, if complaint.trim().is_empty() { &run.status } else { &complaint }));
    }
    Ok(String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned())
}

fn failure(program: &Path, cause: &dyn Display) -> Error {
    Error::new(ErrorKind::Environment, format!("`{}` failed: {}", program.display(), cause.to_string().trim()))
}

/// The environment that `scripts/demo` sets up, when this program lies in such a checkout.
fn checkout_environment() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let checkout = program.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?;
    Some(checkout.join(".venv"))
}

/// `root` itself, and the wheels in it, whether it is a Python prefix or a `site-packages`.
fn with_wheels(root: PathBuf) -> Vec<PathBuf> {
    let mut pythons: Vec<_> = (fs::read_dir(root.join("lib")).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"))
        .map(|entry| entry.path())
        .collect();
    pythons.sort();
    let packages = pythons.iter().flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    let wheels = packages.chain([root.clone()]).flat_map(|site| WHEEL_FOLDERS.iter().map(move |name| site.join(name)));
    [root].into_iter().chain(wheels).collect()
}

fn below(root: &Path, places: &[&str]) -> Option<PathBuf> {
    places.iter().map(|place| root.join(place)).find(|path| path.is_file())
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
