//! The NVIDIA driver, loaded at run time. Every call into it is in this folder.
//!
//! These are cudarc's raw bindings: its safe layer owns the memory that it launches on, and records events for each
//! launch, whereas kdrv takes other libraries' pointers and keeps to one stream.

mod function;
mod memory;
mod module;

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};

pub(crate) use function::Function;

use crate::{Error, Result};

/// `CU_STREAM_LEGACY`, which a null stream also means.
const LEGACY_STREAM: usize = 1;

/// A GPU and its primary context, which is kept for the life of the process.
#[derive(Debug)]
pub(crate) struct Gpu {
    device: sys::CUdevice,
    context: sys::CUcontext,
    /// The process that opened it. A context does not survive `fork`.
    process: u32,
    pub(crate) name: String,
    pub(crate) compute_capability: u32,
    pub(crate) multiprocessors: u32,
}

// SAFETY: a context is a handle that the driver lets any number of threads use at once.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// The first GPU. Only success is remembered, since a failure such as a full device may pass.
    pub(crate) fn first() -> Result<&'static Gpu> {
        static FIRST: OnceLock<Gpu> = OnceLock::new();
        if let Some(gpu) = FIRST.get() {
            return Ok(gpu);
        }
        start_driver()?;
        let gpu = Gpu::open(0)?;
        Ok(FIRST.get_or_init(|| gpu))
    }

    fn open(ordinal: i32) -> Result<Gpu> {
        let check = |status| check(status, "open the GPU");
        let (mut device, mut context, mut name) = (0, ptr::null_mut(), [0u8; 256]);
        // SAFETY: the driver has started, and each pointer is to a local of the size that the call is told.
        unsafe {
            check(sys::cuDeviceGet(&mut device, ordinal))?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
            check(sys::cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        let attribute = |attribute| attribute_of(device, attribute);
        Ok(Gpu {
            device,
            context,
            process: std::process::id(),
            name: text_before_nul(&name),
            compute_capability: 10 * attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        })
    }

    fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        attribute_of(self.device, attribute)
    }

    /// Runs `call` with our context current. A different one that the thread had is current again afterwards.
    fn enter(&self, call: impl FnOnce() -> CUresult) -> CUresult {
        let mut current = ptr::null_mut();
        // SAFETY: the context is never released, and each push is popped.
        unsafe {
            match sys::cuCtxGetCurrent(&mut current) {
                CUresult::CUDA_SUCCESS if current == self.context => return call(),
                CUresult::CUDA_SUCCESS => {}
                failure => return failure,
            }
            let borrowed = !current.is_null();
            let entered =
                if borrowed { sys::cuCtxPushCurrent_v2(self.context) } else { sys::cuCtxSetCurrent(self.context) };
            if entered != CUresult::CUDA_SUCCESS {
                return entered;
            }
            let status = call();
            if borrowed {
                sys::cuCtxPopCurrent_v2(&mut current);
            }
            status
        }
    }

    fn check(&self, status: CUresult, action: &str) -> Result<()> {
        if status != CUresult::CUDA_SUCCESS && self.is_inherited() {
            return Err(Error::Driver(format!(
                "cannot {action}: the GPU was opened before this process was forked; start workers with `spawn`"
            )));
        }
        check(status, action)
    }

    fn is_inherited(&self) -> bool {
        std::process::id() != self.process
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.check(self.enter(|| unsafe { sys::cuCtxSynchronize() }), "finish the GPU's work")
    }

    /// # Safety
    /// `stream` is a live stream, or one of the constants for a default stream.
    pub(crate) unsafe fn follow_stream(&self, stream: usize) -> Result<()> {
        if stream <= LEGACY_STREAM {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        let status = self.enter(|| unsafe { sys::cuStreamSynchronize(stream as sys::CUstream) });
        self.check(status, "wait for the array's stream")
    }
}

fn attribute_of(device: sys::CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver has started, and `value` outlives the call.
    let status = unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) };
    check(status, "ask for the GPU's limits").map(|()| value as u32)
}

fn start_driver() -> Result<()> {
    // SAFETY: loading NVIDIA's library only runs its initialisers. cudarc would panic on any call without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoDevice("no NVIDIA driver was found".into()));
    }
    let mut count = 0;
    // SAFETY: the library is there, and `count` outlives the call.
    unsafe {
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_NO_DEVICE => {}
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                return Err(Error::NoDevice("only a stub of the NVIDIA driver was found".into()));
            }
            status => {
                check(status, "start the NVIDIA driver")?;
                check(sys::cuDeviceGetCount(&mut count), "count the GPUs")?;
            }
        }
    }
    if count == 0 { Err(Error::NoDevice("the NVIDIA driver found no GPU".into())) } else { Ok(()) }
}

fn check(status: CUresult, action: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let error = DriverError(status);
    let describe = |text: Result<&CStr, _>| text.map_or("unknown".into(), |text| text.to_string_lossy().into_owned());
    let message = format!("cannot {action}: {} ({})", describe(error.error_string()), describe(error.error_name()));
    Err(match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory(message),
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => Error::Driver(format!(
            "{message}. An earlier kernel did this, and the process can no longer use the GPU; \
             run with KDRV_DEVICE=sim to find the line"
        )),
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            Error::Driver(format!("{message}. The NVIDIA driver is too old for this code"))
        }
        _ => Error::Driver(message),
    })
}

fn text_before_nul(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
