//! From `kernel[grid, block](args)` to a launch.

use std::sync::Arc;

use kdrv::runtime::{Arg, DeviceKind, LaunchConfig, LaunchShape};
use kdrv::{Explanation, Kernel, Variant};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::{SmallVec, smallvec};

use crate::errors::OrRaise;
use crate::overloads::Overloads;
use crate::{device, resolve};

/// A kernel and a launch shape, waiting for arguments.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Launcher {
    overloads: Py<Overloads>,
    config: LaunchConfig,
}

#[pymethods]
impl Launcher {
    #[pyo3(signature = (*objects, **keywords))]
    fn __call__(&self, objects: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<()> {
        let (py, overloads) = (objects.py(), self.overloads.get());
        if keywords.is_some_and(|keywords| !keywords.is_empty()) {
            return Err(PyTypeError::new_err(format!("the kernel `{}` takes no keyword arguments", overloads.name)));
        }
        let (overload, arguments) = overloads.bind(objects)?;
        let (kernel, args) = (&overload.kernel, arguments.as_args());

        let arrays = || arguments.flat.iter().enumerate().filter(|(_, argument)| argument.array().is_some());
        let written = || arrays().zip(kernel.written()).filter_map(|(array, &written)| written.then_some(array));
        for (position, argument) in written() {
            if argument.is_readonly()? {
                let (name, array) =
                    (&overloads.name, kernel.parameter_names().get(position).map_or("?", String::as_str));
                return Err(PyValueError::new_err(format!("`{name}` writes to `{array}`, which is read-only")));
            }
        }

        let variant = self.variant(py, kernel, &args)?;
        let needs = variant.needs();
        if needs.prints {
            flush_stdout(py);
        }
        // A GPU's launch usually only queues work, and takes less time than handing the GIL over may.
        let only_queues = device::current(py)?.kind() == DeviceKind::Cuda && !needs.prints && !needs.reports_faults;
        let launch = || variant.launch(self.config, &args);
        if only_queues { launch() } else { py.detach(launch) }.map_err(|error| overload.exception(py, error))?;
        written().try_for_each(|(_, argument)| argument.copy_back())
    }

    /// What the optimiser does for a launch with these arguments, and what the kernel costs. Nothing is launched.
    #[pyo3(signature = (*objects))]
    fn explain(&self, objects: &Bound<PyTuple>) -> PyResult<String> {
        let (py, (overload, arguments)) = (objects.py(), self.overloads.get().bind(objects)?);
        let (device, kernel, args) = (device::current(py)?, &overload.kernel, arguments.as_args());
        py.detach(|| kernel.explain(Some(device), self.config, &args)).map(report).or_raise()
    }

    /// The variant that a call with these arguments would run. It is for tests and tuning, and may change.
    #[pyo3(signature = (*objects))]
    fn _variant<'py>(&self, objects: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyDict>> {
        let (py, (overload, arguments)) = (objects.py(), self.overloads.get().bind(objects)?);
        let variant = self.variant(py, &overload.kernel, &arguments.as_args())?;
        let description = PyDict::new(py);
        description.set_item("general", variant.is_general())?;
        description.set_item("facts", variant.facts().to_string())?;
        description.set_item("rule", variant.rule().to_string())?;
        description.set_item("ptx", variant.ptx().or_raise()?)?;
        Ok(description)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.overloads)
    }
}

impl Launcher {
    pub(crate) fn new(overloads: Py<Overloads>, configuration: &Bound<PyAny>) -> PyResult<Launcher> {
        let parts = configuration.cast::<PyTuple>().ok().filter(|parts| (2..=4).contains(&parts.len()));
        let parts = parts
            .ok_or_else(|| PyValueError::new_err("a launch needs a grid and a block: kernel[blocks, threads](...)"))?;
        let optional = |position| parts.iter().nth(position).filter(|part: &Bound<PyAny>| !part.is_none());
        if let Some(stream) = optional(2).filter(|stream| stream.extract::<i64>().ok() != Some(0)) {
            let message = format!("streams other than the default are not supported: give 0, not {stream:?}");
            return Err(PyValueError::new_err(message));
        }
        let (grid, block) = (dimensions("grid", &parts.get_item(0)?)?, dimensions("block", &parts.get_item(1)?)?);
        let shared = optional(3).map_or(Ok(0), |bytes| shared_bytes(&bytes))?;
        Ok(Launcher { overloads, config: LaunchShape::new(&grid, &block).or_raise()?.with_shared_bytes(shared) })
    }

    fn variant(&self, py: Python<'_>, kernel: &Kernel, args: &[Arg]) -> PyResult<Arc<Variant>> {
        let device = device::current(py)?;
        match kernel.cached(device, self.config, args).or_raise()? {
            Some(variant) => Ok(variant),
            None => py.detach(|| kernel.select(device, self.config, args)).or_raise(),
        }
    }
}

/// The text for `print`, which adds the last newline.
pub(crate) fn report(explanation: Explanation) -> String {
    explanation.with_sources(resolve::source_text).to_string().trim_end().to_owned()
}

/// A kernel writes past Python's buffer, so what Python has printed must go first. A closed stream has nothing to go.
fn flush_stdout(py: Python<'_>) {
    let _ = py.import("sys").and_then(|sys| sys.getattr("stdout")?.call_method0("flush"));
}

pub(crate) fn shared_bytes(given: &Bound<PyAny>) -> PyResult<u32> {
    given.extract().map_err(|_: PyErr| {
        PyValueError::new_err(format!(
            "dynamic shared memory is a number of bytes that a block can have, not {given:?}"
        ))
    })
}

pub(crate) fn dimensions(what: &str, given: &Bound<PyAny>) -> PyResult<SmallVec<[i64; 3]>> {
    let sizes = if let Ok(sizes) = given.cast::<PyTuple>() {
        sizes.iter().map(|size| size.extract()).collect()
    } else if let Ok(sizes) = given.cast::<PyList>() {
        sizes.iter().map(|size| size.extract()).collect()
    } else {
        given.extract().map(|size| smallvec![size])
    };
    sizes.map_err(|_: PyErr| {
        PyTypeError::new_err(format!("the {what} must be a 64-bit integer or a tuple of them, not {given:?}"))
    })
}
