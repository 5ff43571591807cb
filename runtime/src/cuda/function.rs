//! Loading PTX, and launching its entries.

use std::ffi::{CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUjit_option, CUresult};
use smallvec::SmallVec;

use super::{Gpu, text_before_nul};
use crate::{Error, LaunchShape, Result};

/// An entry, and the module that holds it.
pub(crate) struct Function {
    gpu: &'static Gpu,
    module: sys::CUmodule,
    entry: sys::CUfunction,
}

// SAFETY: modules and functions are handles that the driver lets any number of threads use at once.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Gpu {
    pub(crate) fn load(&'static self, ptx: &str, entry: &str) -> Result<Function> {
        let c_string = |text| CString::new(text).map_err(|_| Error::Value("the PTX contains a NUL byte".into()));
        let (image, name) = (c_string(ptx)?, c_string(entry)?);

        let mut log = vec![0u8; 8192];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // The driver takes an integer option in place of a pointer.
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len())];
        let mut module = ptr::null_mut();
        // SAFETY: the image ends with a NUL, there is a value for each option, and the log has the size given.
        let status = self.enter(|| unsafe {
            let count = options.len() as u32;
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                count,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        self.check(status, &format!("load `{entry}`")).map_err(|error| match text_before_nul(&log) {
            log if log.is_empty() => error,
            log => Error::Driver(format!("{error}\n{log}")),
        })?;

        let mut function = Function { gpu: self, module, entry: ptr::null_mut() };
        // SAFETY: the module is loaded, and the name ends with a NUL.
        let status = self.enter(|| unsafe { sys::cuModuleGetFunction(&mut function.entry, module, name.as_ptr()) });
        self.check(status, &format!("find the entry `{entry}`"))?;
        Ok(function)
    }
}

impl Function {
    /// # Safety
    /// There is one slot for each of the entry's parameters.
    pub(crate) unsafe fn launch(&self, shape: LaunchShape, slots: &mut [u64]) -> Result<()> {
        // The driver reads each parameter at its own width, which on a little-endian host is the slot's low bytes.
        const _: () = assert!(cfg!(target_endian = "little"));
        let mut pointers: SmallVec<[*mut c_void; 64]> =
            slots.iter_mut().map(|slot| ptr::from_mut(slot).cast()).collect();
        let parameters = if pointers.is_empty() { ptr::null_mut() } else { pointers.as_mut_ptr() };
        let LaunchShape { grid: [gx, gy, gz], block: [bx, by, bz] } = shape;
        let (shared_bytes, stream, extra) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        let status = self.gpu.enter(|| unsafe {
            sys::cuLaunchKernel(self.entry, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters, extra)
        });
        if status == CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES {
            return Err(Error::LaunchShape(format!(
                "the kernel uses too many registers for a block of {} threads; its limit is {}",
                bx * by * bz,
                self.max_threads()?
            )));
        }
        self.gpu.check(status, "launch the kernel")
    }

    fn max_threads(&self) -> Result<i32> {
        let (mut threads, attribute) = (0, sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        // SAFETY: the entry is loaded.
        let status = self.gpu.enter(|| unsafe { sys::cuFuncGetAttribute(&mut threads, attribute, self.entry) });
        self.gpu.check(status, "ask for the kernel's limits").map(|()| threads)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if self.gpu.is_inherited() {
            return;
        }
        // SAFETY: the module is ours, and its launches end first. A fault in one persists, so a later call reports it.
        self.gpu.enter(|| unsafe {
            sys::cuStreamSynchronize(ptr::null_mut());
            sys::cuModuleUnload(self.module)
        });
    }
}
