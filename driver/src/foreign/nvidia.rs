//! What NVIDIA's two compiling libraries have in common: where they lie, and how they hand over their output.

use std::{
    ffi::{c_char, c_int, c_void},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::toolkit::Toolkit;

pub(super) type Handle = *mut c_void;
/// The two functions that give the size of some output, and then the output.
pub(super) type Getter =
    (unsafe extern "C" fn(Handle, *mut usize) -> c_int, unsafe extern "C" fn(Handle, *mut c_char) -> c_int);

/// The first of `names` that loads. Only success is remembered. Each wheel for CUDA 12 has a folder of its own, `wheel`.
pub(super) fn load_once<T>(
    loaded: &'static OnceLock<T>,
    toolkit: &Toolkit,
    names: [&str; 3],
    wheel: &str,
    load: fn(&Path) -> Result<T, libloading::Error>,
) -> Option<&'static T> {
    if let Some(library) = loaded.get() {
        return Some(library);
    }
    let folders_of = |root: PathBuf| [root.join("lib"), root.join("lib64"), root.with_file_name(wheel).join("lib")];
    let folders = toolkit.all_roots().flat_map(folders_of);
    let installed = folders.flat_map(|folder| names.map(|name| folder.join(name))).filter(|path| path.is_file());
    // A bare name is for the system's loader to find.
    let library = installed.chain(names.map(PathBuf::from)).find_map(|path| load(&path).ok())?;
    Some(loaded.get_or_init(|| library))
}

/// # Safety
/// The handle is alive, and belongs to the library of the two functions.
pub(super) unsafe fn bytes_of(handle: Handle, (size, get): Getter) -> Option<Vec<u8>> {
    let mut length = 0;
    // SAFETY: the caller's promise. The buffer has the size that is asked for, and room for a NUL besides.
    unsafe {
        (size(handle, &mut length) == 0).then_some(())?;
        let mut bytes = vec![0u8; length + 1];
        (get(handle, bytes.as_mut_ptr().cast()) == 0).then_some(())?;
        bytes.truncate(length);
        Some(bytes)
    }
}
