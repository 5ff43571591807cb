//! Where kernels run: a GPU or the simulator, behind one interface.

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::cuda::{Function, Gpu};
use crate::executable::Code;
use crate::{Error, Executable, LaunchRule, Needs, Result, Signature, Variant, sim};

/// Which device to open: the values of `KDRV_DEVICE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The GPU if there is one, else the simulator. A driver that is installed but broken is an error.
    #[default]
    Auto,
    /// The GPU.
    Cuda,
    /// The simulator, running kernels as written and checking indices.
    Sim,
    /// The simulator, running what a GPU would and checking alignment and allocation bounds.
    SimTuned,
}

const CHOICES: [(DeviceChoice, &str); 4] = [
    (DeviceChoice::Auto, "auto"),
    (DeviceChoice::Cuda, "cuda"),
    (DeviceChoice::Sim, "sim"),
    (DeviceChoice::SimTuned, "sim-tuned"),
];

impl DeviceChoice {
    /// What `KDRV_DEVICE` names. If that is unset or empty: `Sim` under `NUMBA_ENABLE_CUDASIM=1`, else `Auto`.
    pub fn from_env() -> Result<DeviceChoice> {
        match std::env::var_os("KDRV_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => name.to_string_lossy().parse().map_err(|why| Error::Value(format!("KDRV_DEVICE: {why}"))),
            None if std::env::var_os("NUMBA_ENABLE_CUDASIM").is_some_and(|value| value == "1") => Ok(DeviceChoice::Sim),
            None => Ok(DeviceChoice::Auto),
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        CHOICES.iter().find(|(_, name)| *name == text).map(|&(choice, _)| choice).ok_or_else(|| {
            let names = CHOICES.map(|(_, name)| name).join(", ");
            Error::Value(format!("`{text}` is not a device; the devices are {names}"))
        })
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CHOICES[*self as usize].1)
    }
}

/// What an open device is. See [`DeviceChoice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DeviceKind {
    Cuda,
    Sim,
    SimTuned,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DeviceKind::Cuda => DeviceChoice::Cuda.fmt(f),
            DeviceKind::Sim => DeviceChoice::Sim.fmt(f),
            DeviceKind::SimTuned => DeviceChoice::SimTuned.fmt(f),
        }
    }
}

/// A GPU or the simulator. Cloning one is cheap.
///
/// The GPU is the first that CUDA lists. All work goes to the legacy default stream of its primary context, which
/// CuPy and PyTorch also use. The two kinds of simulator share one memory.
#[derive(Clone, Debug)]
pub struct Device {
    kind: DeviceKind,
    gpu: Option<&'static Gpu>,
    notice: Option<Arc<str>>,
}

impl Device {
    /// Opens the device that the environment names. See [`DeviceChoice::from_env`].
    pub fn from_env() -> Result<Device> {
        Device::open(DeviceChoice::from_env()?)
    }

    /// Opens a device. `Cuda` gives [`Error::NoDevice`] if there is no driver or no GPU.
    pub fn open(choice: DeviceChoice) -> Result<Device> {
        let simulator = |kind, notice| Ok(Device { kind, gpu: None, notice });
        match choice {
            DeviceChoice::Sim => simulator(DeviceKind::Sim, None),
            DeviceChoice::SimTuned => simulator(DeviceKind::SimTuned, None),
            DeviceChoice::Cuda => Ok(Device { kind: DeviceKind::Cuda, gpu: Some(Gpu::first()?), notice: None }),
            DeviceChoice::Auto => match Device::open(DeviceChoice::Cuda) {
                Err(Error::NoDevice(why)) => {
                    let notice = format!("{why}, so kernels run on the simulator (KDRV_DEVICE=sim hides this notice)");
                    simulator(DeviceKind::Sim, Some(notice.into()))
                }
                opened => opened,
            },
        }
    }

    /// Whether this is the GPU or a simulator.
    pub fn kind(&self) -> DeviceKind {
        self.kind
    }

    /// Why `Auto` gave the simulator, if it did. Show this to the user once.
    pub fn notice(&self) -> Option<&str> {
        self.notice.as_deref()
    }

    /// The product name, such as `NVIDIA H200`.
    pub fn name(&self) -> &str {
        self.gpu.map_or("kdrv simulator", |gpu| &gpu.name)
    }

    /// The compute capability times ten: 90 for `sm_90`.
    pub fn compute_capability(&self) -> u32 {
        self.gpu.map_or(sim::COMPUTE_CAPABILITY, |gpu| gpu.compute_capability)
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(&self) -> u32 {
        self.gpu.map_or(sim::MULTIPROCESSORS, |gpu| gpu.multiprocessors)
    }

    /// Waits for every launch so far, and reports a fault in any of them.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu.map_or(Ok(()), Gpu::synchronize)
    }

    /// Makes later launches and copies follow the work now queued on another library's stream.
    ///
    /// # Safety
    /// `stream` is a live `CUstream`, or one of CUDA's constants for a default stream.
    #[doc(hidden)]
    pub unsafe fn follow_stream(&self, stream: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.gpu.map_or(Ok(()), |gpu| unsafe { gpu.follow_stream(stream) })
    }

    /// Assembles a variant for the GPU, and links its foreign code.
    #[doc(hidden)]
    pub fn load_ptx(&self, variant: &Variant, signature: &Signature) -> Result<Executable> {
        let gpu = self.gpu.ok_or_else(|| Error::NoDevice("PTX needs a GPU: the simulator cannot run it".into()))?;
        let Variant { ptx, links, entry, needs, rule, .. } = variant;
        let function = Function::load(gpu, ptx, links, entry, needs)?;
        Ok(Executable::new(self, Code::Gpu(function), signature, *rule, needs.clone()))
    }

    /// Wraps host code for the simulator.
    ///
    /// # Safety
    /// `entry` follows the simulator's ABI for `signature`, `rule` and `needs`, and stays callable while `owner` lives.
    #[doc(hidden)]
    pub unsafe fn load_host(
        &self,
        entry: sim::Entry,
        needs: Needs,
        owner: Arc<dyn Any + Send + Sync>,
        signature: &Signature,
        rule: LaunchRule,
    ) -> Result<Executable> {
        if self.gpu.is_some() {
            return Err(Error::Value("host code needs the simulator: a GPU cannot run it".into()));
        }
        Ok(Executable::new(self, Code::Host(sim::Program { entry, _owner: owner }), signature, rule, needs))
    }

    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        self.gpu
    }

    pub(crate) fn shares_memory_with(&self, other: &Device) -> bool {
        self.gpu.map(std::ptr::from_ref) == other.gpu.map(std::ptr::from_ref)
    }
}
