//! Loading PTX, alone or linked with foreign code.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUjit_option, CUjitInputType, CUresult};

use super::queries::driver_version;
use super::{Gpu, text_before_nul};
use crate::{Error, LinkInput, LinkKind, Result};

const LOG_BYTES: usize = 16 << 10;
const FIRST_CUDA_WITH_LIBRARIES: u32 = 12_000;

/// Code on the GPU. Dropping it unloads it, once its launches have ended.
pub(super) struct Module {
    pub(super) gpu: &'static Gpu,
    pub(super) handle: sys::CUmodule,
    /// What owns the module, if it was loaded as one.
    library: Option<sys::CUlibrary>,
}

/// The options that make the assembler or the linker say why it has failed. A link keeps their addresses.
struct Log {
    text: Vec<u8>,
    options: Vec<CUjit_option>,
    values: Vec<*mut c_void>,
}

impl Log {
    fn new() -> Log {
        let mut text = vec![0u8; LOG_BYTES];
        let options = vec![CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // The driver takes an integer option in place of a pointer.
        let values = vec![text.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
        Log { text, options, values }
    }

    fn as_raw(&mut self) -> (u32, *mut CUjit_option, *mut *mut c_void) {
        (self.options.len() as u32, self.options.as_mut_ptr(), self.values.as_mut_ptr())
    }

    fn check(&self, gpu: &Gpu, status: CUresult, action: &str) -> Result<()> {
        gpu.check(status, action).map_err(|error| match text_before_nul(&self.text) {
            log if log.is_empty() => error,
            log => Error::Driver(format!("{error}\n{log}")),
        })
    }
}

/// A link in progress, which owns the cubin that it makes.
struct Link {
    gpu: &'static Gpu,
    state: sys::CUlinkState,
    log: Log,
    /// Whether the driver has refused some PTX for its version.
    met_newer_ptx: Cell<bool>,
}

impl Link {
    fn new(gpu: &'static Gpu) -> Result<Link> {
        let (mut log, mut state) = (Log::new(), ptr::null_mut());
        let (count, options, values) = log.as_raw();
        // SAFETY: there is a value for each option, and they are on the heap until the link has been destroyed.
        let status = gpu.enter(|| unsafe { sys::cuLinkCreate_v2(count, options, values, &mut state) });
        log.check(gpu, status, "start the linker").map(|()| Link { gpu, state, log, met_newer_ptx: Cell::new(false) })
    }

    fn add(&self, name: &str, kind: LinkKind, bytes: &[u8]) -> Result<()> {
        let mut data = bytes.to_vec();
        let kind = match kind {
            LinkKind::Ptx => {
                data = with_nul(bytes, name)?.into_bytes_with_nul();
                CUjitInputType::CU_JIT_INPUT_PTX
            }
            LinkKind::Cubin => CUjitInputType::CU_JIT_INPUT_CUBIN,
            LinkKind::Fatbin => CUjitInputType::CU_JIT_INPUT_FATBINARY,
            LinkKind::Object => CUjitInputType::CU_JIT_INPUT_OBJECT,
            LinkKind::Archive => CUjitInputType::CU_JIT_INPUT_LIBRARY,
        };
        let label = CString::new(name).unwrap_or_default();
        // SAFETY: the link is alive, the data has this length, and the driver keeps neither it nor the label.
        let status = self.gpu.enter(|| unsafe {
            let (start, no_options, no_values) = (data.as_mut_ptr().cast(), ptr::null_mut(), ptr::null_mut());
            sys::cuLinkAddData_v2(self.state, kind, start, data.len(), label.as_ptr(), 0, no_options, no_values)
        });
        self.check(status, name)
    }

    /// The cubin, which lives as long as the link.
    fn complete(&self, entry: &str) -> Result<*const c_void> {
        let (mut cubin, mut bytes) = (ptr::null_mut(), 0);
        // SAFETY: the link is alive.
        let status = self.gpu.enter(|| unsafe { sys::cuLinkComplete(self.state, &mut cubin, &mut bytes) });
        self.check(status, entry).map(|()| cubin.cast_const())
    }

    fn check(&self, status: CUresult, name: &str) -> Result<()> {
        self.met_newer_ptx.set(status == CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        self.log.check(self.gpu, status, &format!("link `{name}`"))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: the link is ours, and a module that was loaded from its cubin has its own copy.
        self.gpu.enter(|| unsafe { sys::cuLinkDestroy(self.state) });
    }
}

impl Module {
    /// `entry` is for messages.
    pub(super) fn load(gpu: &'static Gpu, ptx: &str, links: &[LinkInput], entry: &str) -> Result<Module> {
        if links.is_empty() {
            let image = with_nul(ptx.as_bytes(), entry)?;
            if let Some(module) = Module::from_library(gpu, &image) {
                return Ok(module);
            }
            // SAFETY: the text ends with a NUL.
            return unsafe { Module::from_image(gpu, image.as_ptr().cast(), entry) };
        }
        // NVRTC stamps its own version on PTX, and is often newer than the driver. The assembler checks each
        // instruction against the version that is stated, so stating an older one can only make it refuse.
        let mut links = links.to_vec();
        loop {
            let link = Link::new(gpu)?;
            let add_all = || links.iter().try_for_each(|input| link.add(&input.name, input.kind, &input.bytes));
            let added = link.add(entry, LinkKind::Ptx, ptx.as_bytes()).and_then(|()| add_all());
            match added.and_then(|()| link.complete(entry)) {
                // SAFETY: it is a cubin, and the link outlives the call.
                Ok(cubin) => return unsafe { Module::from_image(gpu, cubin, entry) },
                Err(_) if link.met_newer_ptx.get() && crate::link::lower_newest_ptx(&mut links) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The driver assembles libraries side by side, but modules one at a time. It may put a library on every GPU, so this
    /// is for a process that has one. After a failure, loading a module tells the cause.
    fn from_library(gpu: &'static Gpu, ptx: &CStr) -> Option<Module> {
        if Gpu::all().ok()?.len() > 1 || driver_version().ok()? < FIRST_CUDA_WITH_LIBRARIES {
            return None;
        }
        let (mut library, mut handle) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the text ends with a NUL, and the driver copies it. There are no options.
        let status = gpu.enter_beside_capture(|| unsafe {
            let (text, no_values) = (ptx.as_ptr().cast(), ptr::null_mut());
            sys::cuLibraryLoadData(&mut library, text, ptr::null_mut(), no_values, 0, ptr::null_mut(), no_values, 0)
        });
        if status != CUresult::CUDA_SUCCESS {
            return None;
        }
        // SAFETY: the library is loaded.
        let status = gpu.with_room(|| unsafe { sys::cuLibraryGetModule(&mut handle, library) });
        // Dropping it unloads the library.
        let module = Module { gpu, handle, library: Some(library) };
        (status == CUresult::CUDA_SUCCESS).then_some(module)
    }

    /// # Safety
    /// `image` is a cubin, or PTX that ends with a NUL.
    unsafe fn from_image(gpu: &'static Gpu, image: *const c_void, entry: &str) -> Result<Module> {
        let (mut log, mut handle) = (Log::new(), ptr::null_mut());
        let (count, options, values) = log.as_raw();
        // SAFETY: the caller's promise, and there is a value for each option.
        let status = gpu.with_room(|| unsafe { sys::cuModuleLoadDataEx(&mut handle, image, count, options, values) });
        log.check(gpu, status, &format!("load `{entry}`")).map(|()| Module { gpu, handle, library: None })
    }

    pub(super) fn function(&self, entry: &str) -> Result<sys::CUfunction> {
        let (name, mut function) = (with_nul(entry.as_bytes(), entry)?, ptr::null_mut());
        // SAFETY: the module is loaded, and the name ends with a NUL.
        let status = self.gpu.enter(|| unsafe { sys::cuModuleGetFunction(&mut function, self.handle, name.as_ptr()) });
        self.gpu.check(status, &format!("find the entry `{entry}`")).map(|()| function)
    }

    /// The address of a global variable, which must have this size.
    pub(super) fn global(&self, symbol: &str, bytes: usize) -> Result<u64> {
        let (name, mut address, mut found) = (with_nul(symbol.as_bytes(), symbol)?, 0, 0);
        // SAFETY: as above.
        let status = self
            .gpu
            .enter(|| unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut found, self.handle, name.as_ptr()) });
        self.gpu.check(status, &format!("find the global `{symbol}`"))?;
        if found < bytes {
            return Err(Error::Value(format!("the global `{symbol}` has {found} bytes, and needs {bytes}")));
        }
        Ok(address)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let (handle, library) = (self.handle as usize, self.library.map(|library| library as usize));
        // SAFETY: the code is ours, and its launches end first.
        self.gpu.when_idle(0, move || unsafe {
            match library {
                Some(library) => sys::cuLibraryUnload(library as sys::CUlibrary),
                None => sys::cuModuleUnload(handle as sys::CUmodule),
            }
        });
    }
}

/// Text as C takes it. What NVRTC writes has its NUL already.
fn with_nul(text: &[u8], name: &str) -> Result<CString> {
    CString::new(text.strip_suffix(&[0]).unwrap_or(text))
        .map_err(|_| Error::Value(format!("the PTX of `{name}` contains a NUL byte")))
}
