//! The process's one device, which is opened when it is first needed.

use std::sync::atomic::{AtomicBool, Ordering};

use kdrv::runtime::{self, Device};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::errors::OrRaise;

fn open(py: Python<'_>) -> runtime::Result<&'static Device> {
    static DEVICE: PyOnceLock<Device> = PyOnceLock::new();
    DEVICE.get_or_try_init(py, || py.detach(Device::from_env))
}

/// The device. If it is the simulator for want of a GPU, the first call says so.
pub(crate) fn current(py: Python<'_>) -> PyResult<&'static Device> {
    static NOTICE_SHOWN: AtomicBool = AtomicBool::new(false);
    let device = open(py).or_raise()?;
    if let Some(notice) = device.notice()
        && !NOTICE_SHOWN.swap(true, Ordering::Relaxed)
    {
        // Logging reaches stderr by default, and unlike a warning cannot be turned into an error.
        let logger = py.import("logging")?.call_method1("getLogger", ("kdrv",))?;
        logger.call_method1("warning", ("kdrv: %s", notice))?;
    }
    Ok(device)
}

#[pyfunction]
pub(crate) fn is_available(py: Python<'_>) -> PyResult<bool> {
    match open(py) {
        Err(runtime::Error::NoDevice(_)) => Ok(false),
        opened => Ok(opened.or_raise()?.notice().is_none()),
    }
}

#[pyfunction]
pub(crate) fn synchronize(py: Python<'_>) -> PyResult<()> {
    let device = current(py)?;
    py.detach(|| device.synchronize()).or_raise()
}

/// Its kind, name, compute capability and number of multiprocessors.
#[pyfunction]
pub(crate) fn describe_device(py: Python<'_>) -> PyResult<(String, &'static str, u32, u32)> {
    let device = current(py)?;
    Ok((device.kind().to_string(), device.name(), device.compute_capability(), device.multiprocessors()))
}
