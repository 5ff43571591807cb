//! The functions that `cpp/` exports, and strings across the C API.

use std::ffi::c_void;

use mlir_sys::*;

unsafe extern "C" {
    pub fn mlirGetDialectHandle__num__() -> MlirDialectHandle;
    pub fn mlirGetDialectHandle__simt__() -> MlirDialectHandle;
    pub fn mlirGetDialectHandle__array__() -> MlirDialectHandle;
    pub fn kdrvRegisterTranslations(registry: MlirDialectRegistry);
    pub fn kdrvQuietDiagnostics(context: MlirContext);
    pub fn kdrvComplexTypeGet(part: MlirType) -> MlirType;
    pub fn kdrvComplexTypePart(ty: MlirType) -> MlirType;
    pub fn kdrvArrayTypeGet(element: MlirType, rank: u32) -> MlirType;
    pub fn kdrvArrayTypeElement(ty: MlirType, rank: *mut u32) -> MlirType;
    pub fn kdrvDenseTypeGet(element: MlirType, rank: u32) -> MlirType;
    pub fn kdrvDenseTypeElement(ty: MlirType, rank: *mut u32) -> MlirType;
    pub fn kdrvCsrTypeGet(element: MlirType, index: MlirType) -> MlirType;
    pub fn kdrvCsrTypeElement(ty: MlirType, index: *mut MlirType) -> MlirType;
    pub fn kdrvGpuDimensionGet(context: MlirContext, axis: u32) -> MlirAttribute;
    pub fn kdrvGpuDimensionAxis(attribute: MlirAttribute) -> i32;
    pub fn kdrvClearRegion(region: MlirRegion);
    pub fn kdrvAttachLines(functions: *const MlirOperation, count: usize);
    pub fn kdrvFlattenControlFlow(module: MlirOperation) -> bool;
    pub fn kdrvCheckTypes(module: MlirOperation) -> bool;
}

/// A reference that is valid while `text` is.
pub fn string_ref(text: &str) -> MlirStringRef {
    MlirStringRef { data: text.as_ptr().cast(), length: text.len() }
}

/// # Safety
/// `text` must point to `text.length` bytes that live for `'a`, unless it is empty.
pub unsafe fn bytes<'a>(text: MlirStringRef) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) } }
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn owned(text: MlirStringRef) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { bytes(text) }).into_owned()
}

/// Collects what `print` writes through the callback that it is given.
pub fn printed(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    unsafe extern "C" fn append(text: MlirStringRef, buffer: *mut c_void) {
        // SAFETY: `buffer` is the vector below, and MLIR keeps `text` alive during the call.
        unsafe { (*buffer.cast::<Vec<u8>>()).extend_from_slice(bytes(text)) }
    }
    let mut buffer = Vec::<u8>::new();
    print(Some(append), (&raw mut buffer).cast());
    String::from_utf8_lossy(&buffer).into_owned()
}
