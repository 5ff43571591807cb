//! DLPack, both the structure of version 1 and the one before it.
//!
//! The simulator's memory is the host's, and is described as such.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use kdrv::runtime::{Device, DeviceArray, Scalar};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

use crate::array::Array;
use crate::device;
use crate::errors::{OrRaise, class_name};
use crate::storage::Storage;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const LEGACY_STREAM: usize = 1;

/// Each type of number, and its `DLDataTypeCode`.
const CODES: [(Scalar, u8); 15] = [
    (Scalar::Bool, 6),
    (Scalar::I8, 0),
    (Scalar::I16, 0),
    (Scalar::I32, 0),
    (Scalar::I64, 0),
    (Scalar::U8, 1),
    (Scalar::U16, 1),
    (Scalar::U32, 1),
    (Scalar::U64, 1),
    (Scalar::F16, 2),
    (Scalar::F32, 2),
    (Scalar::F64, 2),
    (Scalar::BF16, 4),
    (Scalar::C64, 5),
    (Scalar::C128, 5),
];

#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    data: u64,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means C order.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// A tensor with the means to free it, as a capsule holds one.
trait Managed: Sized + 'static {
    const NAME: &'static CStr;
    /// What its consumer renames the capsule to.
    const USED: &'static CStr;
    fn new(tensor: Tensor, flags: u64, context: *mut c_void) -> Self;
    /// The tensor and whether it is read-only, unless the layout is a later one.
    fn contents(&self) -> Option<(Tensor, bool)>;
    fn context(&self) -> *mut c_void;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
}

impl Managed for Unversioned {
    const NAME: &'static CStr = c"dltensor";
    const USED: &'static CStr = c"used_dltensor";

    fn new(tensor: Tensor, _: u64, context: *mut c_void) -> Self {
        Unversioned { tensor, context, deleter: Some(delete_ours) }
    }

    fn contents(&self) -> Option<(Tensor, bool)> {
        Some((self.tensor, false))
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

impl Managed for Versioned {
    const NAME: &'static CStr = c"dltensor_versioned";
    const USED: &'static CStr = c"used_dltensor_versioned";

    fn new(tensor: Tensor, flags: u64, context: *mut c_void) -> Self {
        Versioned { version: [1, 0], context, deleter: Some(delete_ours), flags, tensor }
    }

    fn contents(&self) -> Option<(Tensor, bool)> {
        (self.version[0] == 1).then_some((self.tensor, self.flags & READ_ONLY != 0))
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

/// What an exported tensor points into: the memory, then its shape and its strides in one list.
type Exported = (DeviceArray, Vec<i64>);

unsafe extern "C" fn delete_ours<M: Managed>(managed: *mut M) {
    // SAFETY: both boxes were given up in `capsule`, and a consumer calls the deleter once.
    unsafe { drop(Box::<Exported>::from_raw(Box::from_raw(managed).context().cast())) }
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete_ours::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

/// The `DLDeviceType` and the device's number.
pub(crate) fn place(device: &Device) -> [i32; 2] {
    device.ordinal().map_or([CPU, 0], |ordinal| [CUDA, ordinal as i32])
}

pub(crate) fn export<'py>(
    py: Python<'py>,
    source: &Array,
    versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (array, element) = (&source.array, source.array.element());
    let is_number = source.storage.dtype.is_none() || element == Scalar::BF16;
    let Some(&(_, code)) = CODES.iter().find(|(scalar, _)| *scalar == element && is_number) else {
        return Err(PyBufferError::new_err("DLPack has only numbers: no records, strings or times"));
    };
    let bytes = element.bytes() as isize;
    if array.shape().iter().zip(array.strides()).any(|(&extent, stride)| extent > 1 && stride % bytes != 0) {
        return Err(PyBufferError::new_err("DLPack needs strides that are whole elements"));
    } else if source.readonly && !versioned {
        return Err(PyBufferError::new_err("the array is read-only, which DLPack cannot say before version 1"));
    }
    array.require_open().or_raise()?;
    let steps = array.strides().iter().map(|&stride| (stride / bytes) as i64);
    let numbers: Vec<_> = array.shape().iter().map(|&extent| extent as i64).chain(steps).collect();
    let tensor = Tensor {
        data: if array.is_empty() { 0 } else { array.address() },
        device: place(array.device()),
        rank: array.rank() as i32,
        code,
        bits: 8 * bytes as u8,
        lanes: 1,
        shape: numbers.as_ptr(),
        strides: numbers[array.rank()..].as_ptr(),
        byte_offset: 0,
    };
    let context = Box::into_raw(Box::<Exported>::new((array.clone(), numbers))).cast();
    let flags = if source.readonly { READ_ONLY } else { 0 } | if is_copy { IS_COPIED } else { 0 };
    match versioned {
        true => capsule(py, Versioned::new(tensor, flags, context)),
        false => capsule(py, Unversioned::new(tensor, flags, context)),
    }
}

fn capsule<M: Managed>(py: Python<'_>, managed: M) -> PyResult<Bound<'_, PyAny>> {
    let managed = Box::into_raw(Box::new(managed));
    // SAFETY: the name is static, and the capsule owns the tensor if it is made.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete_ours(managed))
    }
}

/// Another library's tensor, which is given back when this is dropped.
struct Taken<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets any thread call a deleter, and nothing else is done with the pointer.
unsafe impl<M: Managed> Send for Taken<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Taken<M> {}

impl<M: Managed> Drop for Taken<M> {
    fn drop(&mut self) {
        // SAFETY: we own the tensor. Some deleters count on the interpreter, so none is called once that has ended.
        Python::try_attach(|_| unsafe { self.0.as_ref().deleter().map(|delete| delete(self.0.as_ptr())) });
    }
}

/// A view of the memory of an object with `__dlpack__`. Its work so far comes before that of the legacy stream.
pub(crate) fn import(object: &Bound<PyAny>) -> PyResult<Array> {
    let (py, device) = (object.py(), device::current(object.py())?);
    let on_host = || {
        let class = class_name(object);
        PyTypeError::new_err(format!("the `{class}` is not in the device's memory; cuda.to_device copies a host array"))
    };
    let (kind, _): (i32, Bound<PyAny>) = object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
    let keywords = PyDict::new(py);
    match kind {
        CUDA | CUDA_MANAGED => keywords.set_item(intern!(py, "stream"), LEGACY_STREAM)?,
        CUDA_HOST => {}
        CPU if device.ordinal().is_none() => {}
        _ => return Err(on_host()),
    }
    let ask = || object.call_method(intern!(py, "__dlpack__"), (), Some(&keywords));
    keywords.set_item(intern!(py, "max_version"), (1, 0))?;
    let capsule = match ask() {
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            keywords.del_item("max_version").and_then(|()| ask())?
        }
        result => result?,
    };
    let taken = take::<Versioned>(device, &capsule).or_else(|| take::<Unversioned>(device, &capsule));
    match taken.ok_or_else(|| PyTypeError::new_err("`__dlpack__` must give a DLPack capsule that has not been used"))? {
        Err(error) if kind == CPU && !error.is_instance_of::<PyTypeError>(py) => Err(on_host()),
        array => array,
    }
}

/// `None` unless the capsule holds an `M`.
fn take<M: Managed>(device: &Device, capsule: &Bound<PyAny>) -> Option<PyResult<Array>> {
    // SAFETY: a capsule of this name holds an `M`, which renaming makes ours.
    let taken = unsafe {
        (ffi::PyCapsule_IsValid(capsule.as_ptr(), M::NAME.as_ptr()) == 1).then_some(())?;
        let managed = NonNull::new(ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAME.as_ptr()).cast::<M>())?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::USED.as_ptr());
        Taken(managed)
    };
    Some(view(capsule.py(), device, taken))
}

fn view<M: Managed>(py: Python<'_>, device: &Device, taken: Taken<M>) -> PyResult<Array> {
    // SAFETY: the tensor lives as long as `taken`.
    let contents = unsafe { taken.0.as_ref() }.contents();
    let (tensor, readonly) = contents.ok_or_else(|| PyBufferError::new_err("kdrv reads DLPack up to version 1"))?;
    let Tensor { code, bits, lanes, .. } = tensor;
    let known = CODES.iter().find(|&&(scalar, known)| (known, 8 * scalar.bytes(), 1) == (code, bits.into(), lanes));
    let &(element, _) = known.ok_or_else(|| {
        PyTypeError::new_err(format!("DLPack's type {code}, of {lanes} x {bits} bits, is not supported"))
    })?;
    let numbers = |start: *const i64| {
        // SAFETY: a list that is there has a number for each axis.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, tensor.rank.max(0) as usize) })
    };
    let shape: Vec<_> = numbers(tensor.shape).unwrap_or_default().iter().map(|&extent| extent as usize).collect();
    let in_bytes = |&step: &i64| (step as isize).saturating_mul(element.bytes() as isize);
    let strides: Option<Vec<_>> = numbers(tensor.strides).map(|steps| steps.iter().map(in_bytes).collect());
    let storage = match element {
        Scalar::BF16 => {
            let bfloat16 = py.import("ml_dtypes")?.getattr("bfloat16")?;
            Storage::of(&py.import("numpy")?.call_method1("dtype", (bfloat16,))?)?
        }
        _ => element.into(),
    };
    let address = tensor.data.wrapping_add(tensor.byte_offset);
    // SAFETY: DLPack promises that the memory is valid until the deleter is called.
    let array = unsafe { DeviceArray::from_raw(device, address, element, &shape, strides.as_deref(), Arc::new(taken)) };
    Ok(Array { array: array.or_raise()?, storage, readonly, producer: Some(LEGACY_STREAM) })
}
