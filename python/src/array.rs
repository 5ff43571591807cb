//! The memory behind a `DeviceNDArray`.

use std::slice;

use kdrv::runtime::{DeviceArray, Layout};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::{device, interface};

/// An array on the device. Element types are named as in the array interface: `<f4`.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Array {
    pub(crate) array: DeviceArray,
    /// Whether the library that owns the memory forbids writing to it.
    #[pyo3(get)]
    pub(crate) readonly: bool,
}

fn layout(fortran: bool) -> Layout {
    if fortran { Layout::F } else { Layout::C }
}

#[pymethods]
impl Array {
    #[new]
    fn new(py: Python<'_>, typestr: &str, shape: Vec<usize>, fortran: bool) -> PyResult<Array> {
        let (device, element) = (device::current(py)?, interface::element(typestr)?);
        let array = py.detach(|| DeviceArray::new(device, element, &shape, layout(fortran))).or_raise()?;
        Ok(Array { array, readonly: false })
    }

    #[staticmethod]
    fn from_interface(description: &Bound<PyAny>, owner: &Bound<PyAny>, sync: bool) -> PyResult<Array> {
        interface::import(description, owner, sync)
    }

    #[getter]
    fn address(&self) -> u64 {
        self.array.address()
    }

    #[getter]
    fn typestr(&self) -> Option<&'static str> {
        interface::typestr(self.array.element())
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    #[getter]
    fn strides(&self) -> &[isize] {
        self.array.strides()
    }

    fn is_contiguous(&self, fortran: bool) -> bool {
        self.array.is_contiguous(layout(fortran))
    }

    fn view(&self, offset: isize, typestr: &str, shape: Vec<usize>, strides: Vec<isize>) -> PyResult<Array> {
        let array = self.array.view(offset, interface::element(typestr)?, &shape, &strides).or_raise()?;
        Ok(Array { array, readonly: self.readonly })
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
        py.detach(|| self.array.read_bytes(bytes, layout(fortran))).or_raise()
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
        py.detach(|| self.array.write_bytes(bytes, layout(fortran))).or_raise()
    }
}

fn packed_length(host: &PyBuffer<u8>) -> PyResult<usize> {
    if host.is_c_contiguous() { Ok(host.len_bytes()) } else { Err(PyValueError::new_err("the buffer has gaps")) }
}
