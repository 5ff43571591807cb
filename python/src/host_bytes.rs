//! The memory of a NumPy array of bytes. Python 3.10's stable ABI has no buffer protocol.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

pub(crate) struct HostBytes {
    pub(crate) address: usize,
    pub(crate) length: usize,
    pub(crate) readonly: bool,
    /// NumPy neither frees nor moves the memory of an array that is held.
    _array: Py<PyAny>,
}

impl<'py> FromPyObject<'_, 'py> for HostBytes {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = array.py();
        let interface = array.getattr(intern!(py, "__array_interface__"))?;
        if !interface.get_item(intern!(py, "strides"))?.is_none() {
            return Err(PyValueError::new_err("the buffer has gaps"));
        }
        let (address, readonly) = interface.get_item(intern!(py, "data"))?.extract()?;
        let length = array.getattr(intern!(py, "nbytes"))?.extract()?;
        Ok(HostBytes { address, length, readonly, _array: array.to_owned().unbind() })
    }
}
