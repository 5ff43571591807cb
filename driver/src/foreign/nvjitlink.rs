//! Compiles LTO-IR to a relocatable cubin with NVIDIA's nvJitLink, which is loaded when it is first needed.

use std::{
    ffi::{CString, c_char, c_int, c_void},
    path::Path,
    ptr,
    sync::OnceLock,
};

use libloading::Library;

use super::nvidia::{self, Getter, Handle};
use crate::{Arch, Error, ErrorKind, toolkit::Toolkit};

const LIBRARY_NAMES: [&str; 3] = ["libnvJitLink.so.13", "libnvJitLink.so.12", "libnvJitLink.so"];
const INPUT_LTOIR: c_int = 3;

struct JitLink {
    create: unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> c_int,
    add: unsafe extern "C" fn(Handle, c_int, *const c_void, usize, *const c_char) -> c_int,
    complete: unsafe extern "C" fn(Handle) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: Getter,
    cubin: Getter,
    _library: Library,
}

pub(super) fn compile(toolkit: &Toolkit, name: &str, code: &[u8], arch: Arch) -> Result<Vec<u8>, Error> {
    static LOADED: OnceLock<JitLink> = OnceLock::new();
    let linker = nvidia::load_once(&LOADED, toolkit, LIBRARY_NAMES, "nvjitlink", JitLink::load).ok_or_else(|| {
        Error::new(ErrorKind::Environment, format!("`{name}` is compiled by NVIDIA's nvJitLink, which was not found"))
            .with_help("run `pip install nvidia-nvjitlink`, or install a CUDA toolkit")
    })?;
    let failed = |why: &str| Error::new(ErrorKind::Input, format!("nvJitLink cannot compile `{name}`: {why}"));
    let target = CString::new(format!("-arch={arch}")).map_err(Error::internal)?;
    // A link that is not relocatable would drop every function that no kernel of its own calls.
    let options = [target.as_ptr(), c"-lto".as_ptr(), c"-r".as_ptr()];
    let (label, mut link) = (CString::new(name).unwrap_or_default(), ptr::null_mut());

    // SAFETY: every text ends with a NUL, the code has this length, and all outlive the link, which is destroyed last.
    unsafe {
        let is_started = (linker.create)(&mut link, options.len() as u32, options.as_ptr()) == 0;
        let is_done = is_started
            && (linker.add)(link, INPUT_LTOIR, code.as_ptr().cast(), code.len(), label.as_ptr()) == 0
            && (linker.complete)(link) == 0;
        let cubin = if is_done { nvidia::bytes_of(link, linker.cubin) } else { None };
        let log = if link.is_null() { None } else { nvidia::bytes_of(link, linker.log) };
        if !link.is_null() {
            (linker.destroy)(&mut link);
        }
        let log = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
        match log.trim_end_matches(['\0', '\n']) {
            log if !is_started => Err(failed(log).with_help("it must be recent enough to know `-r` and this GPU")),
            "" => cubin.ok_or_else(|| failed("the code is damaged, or is for a later GPU or toolkit")),
            log => cubin.ok_or_else(|| failed(log)),
        }
    }
}

impl JitLink {
    fn load(path: &Path) -> Result<JitLink, libloading::Error> {
        // SAFETY: loading NVIDIA's library only runs its initialisers. The types are those of `nvJitLink.h`, and the
        // library is kept as long as its functions.
        unsafe {
            let library = Library::new(path)?;
            Ok(JitLink {
                create: *library.get(b"nvJitLinkCreate")?,
                add: *library.get(b"nvJitLinkAddData")?,
                complete: *library.get(b"nvJitLinkComplete")?,
                destroy: *library.get(b"nvJitLinkDestroy")?,
                log: (*library.get(b"nvJitLinkGetErrorLogSize")?, *library.get(b"nvJitLinkGetErrorLog")?),
                cubin: (*library.get(b"nvJitLinkGetLinkedCubinSize")?, *library.get(b"nvJitLinkGetLinkedCubin")?),
                _library: library,
            })
        }
    }
}
