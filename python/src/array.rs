//! The memory behind a `DeviceNDArray`.

use std::slice;

use kdrv::runtime::{DeviceArray, Layout};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::storage::{self, Storage};
use crate::{device, interface};

/// An array on the device.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Array {
    pub(crate) array: DeviceArray,
    pub(crate) storage: Storage,
    /// Whether the library that owns the memory forbids writing to it.
    #[pyo3(get)]
    pub(crate) readonly: bool,
}

fn layout(fortran: bool) -> Layout {
    if fortran { Layout::F } else { Layout::C }
}

impl Array {
    /// The number of axes that Python sees.
    fn rank(&self) -> usize {
        self.array.rank() - usize::from(self.storage.item_bytes.is_some())
    }

    /// The array whose elements, in this order, are the bytes of our items in that order.
    fn ordered(&self, fortran: bool) -> PyResult<DeviceArray> {
        let mut axes: Vec<_> = (0..self.array.rank()).collect();
        axes.rotate_right(usize::from(fortran && self.storage.item_bytes.is_some()));
        self.array.permuted(&axes).or_raise()
    }
}

#[pymethods]
impl Array {
    #[new]
    fn new(py: Python<'_>, dtype: &Bound<PyAny>, shape: Vec<usize>, fortran: bool) -> PyResult<Array> {
        let (device, storage) = (device::current(py)?, Storage::of(dtype)?);
        let mut shape = storage.shape(&shape);
        let mut axes: Vec<_> = (0..shape.len()).collect();
        // An item's bytes are always the fastest axis, which in Fortran's order is the first.
        if fortran && storage.item_bytes.is_some() {
            shape.rotate_right(1);
            axes.rotate_left(1);
        }
        let allocate = || DeviceArray::new(device, storage.element, &shape, layout(fortran))?.permuted(&axes);
        Ok(Array { array: py.detach(allocate).or_raise()?, storage, readonly: false })
    }

    #[staticmethod]
    fn from_interface(description: &Bound<PyAny>, owner: &Bound<PyAny>, sync: bool) -> PyResult<Array> {
        interface::import(description, owner, sync)
    }

    #[getter]
    fn address(&self) -> u64 {
        self.array.address()
    }

    /// What `np.dtype` takes.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &self.storage.dtype {
            Some(dtype) => Ok(dtype.bind(py).clone()),
            None => Ok(storage::typestr(self.array.element()).into_pyobject(py)?),
        }
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        &self.array.shape()[..self.rank()]
    }

    #[getter]
    fn strides(&self) -> &[isize] {
        &self.array.strides()[..self.rank()]
    }

    fn is_contiguous(&self, fortran: bool) -> PyResult<bool> {
        Ok(self.ordered(fortran)?.is_contiguous(layout(fortran)))
    }

    fn view(&self, offset: isize, dtype: &Bound<PyAny>, shape: Vec<usize>, strides: Vec<isize>) -> PyResult<Array> {
        let storage = Storage::of(dtype)?;
        let array =
            self.array.view(offset, storage.element, &storage.shape(&shape), &storage.strides(&strides)).or_raise()?;
        storage.require_aligned(array.address(), &shape, &strides)?;
        Ok(Array { array, storage, readonly: self.readonly })
    }

    fn read(&self, py: Python<'_>, host: PyBuffer<u8>, fortran: bool) -> PyResult<()> {
        if host.readonly() {
            return Err(PyValueError::new_err("the host array is read-only"));
        }
        let bytes = match packed_length(&host)? {
            0 => &mut [],
            // SAFETY: the buffer is writable, and stays exported until this returns. As with NumPy's own copies,
            // keeping other threads away from it is the user's duty.
            length => unsafe { slice::from_raw_parts_mut(host.buf_ptr().cast(), length) },
        };
        let array = self.ordered(fortran)?;
        py.detach(|| array.read_bytes(bytes, layout(fortran))).or_raise()
    }

    fn write(&self, py: Python<'_>, host: PyBuffer<u8>, fortran: bool) -> PyResult<()> {
        if self.readonly {
            return Err(PyValueError::new_err("the device array is read-only"));
        }
        let bytes = match packed_length(&host)? {
            0 => &[],
            // SAFETY: as in `read`.
            length => unsafe { slice::from_raw_parts(host.buf_ptr().cast(), length) },
        };
        let array = self.ordered(fortran)?;
        py.detach(|| array.write_bytes(bytes, layout(fortran))).or_raise()
    }
}

fn packed_length(host: &PyBuffer<u8>) -> PyResult<usize> {
    if host.is_c_contiguous() { Ok(host.len_bytes()) } else { Err(PyValueError::new_err("the buffer has gaps")) }
}
