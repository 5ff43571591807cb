//! Python objects as a kernel's arguments. This runs on every launch, so the usual kinds are tried first.

use kdrv::runtime::{Arg, Number, Scalar};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyType};

use crate::array::Array;
use crate::errors::class_name;
use crate::interface;

/// An argument, which keeps its memory alive through the launch.
pub(crate) enum Argument<'py> {
    Number(Number),
    Device(Bound<'py, Array>),
    /// Another library's array on the device.
    Foreign(Array),
    /// A NumPy array, and the `DeviceNDArray` that it was copied to.
    Host {
        host: Bound<'py, PyAny>,
        copy: Bound<'py, PyAny>,
        array: Bound<'py, Array>,
    },
}

/// What arguments are compared with and converted by.
struct Known {
    device_array: Py<PyAny>,
    to_device: Py<PyAny>,
    host_array: Py<PyAny>,
    numpy_scalars: Vec<(Py<PyType>, Scalar)>,
}

impl Known {
    fn get(py: Python<'_>) -> PyResult<&'static Known> {
        static KNOWN: PyOnceLock<Known> = PyOnceLock::new();
        KNOWN.get_or_try_init(py, || {
            let (cuda, numpy) = (py.import("kdrv.cuda")?, py.import("numpy")?);
            // By C type, since `long` and `long long` are different classes of one size.
            let numpy_scalars = "fidlq?bhBHILQeFD".chars().map(|code| {
                let dtype = numpy.call_method1("dtype", (code,))?;
                let scalar = interface::element(&dtype.getattr("str")?.extract::<String>()?)?;
                Ok((dtype.getattr("type")?.cast_into::<PyType>()?.unbind(), scalar))
            });
            Ok(Known {
                device_array: cuda.getattr("DeviceNDArray")?.unbind(),
                to_device: cuda.getattr("to_device")?.unbind(),
                host_array: numpy.getattr("ndarray")?.unbind(),
                numpy_scalars: numpy_scalars.collect::<PyResult<_>>()?,
            })
        })
    }
}

impl<'py> Argument<'py> {
    pub(crate) fn new(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let known = Known::get(py)?;
        let memory_of = |array: &Bound<'py, PyAny>| PyResult::Ok(array.getattr(intern!(py, "_array"))?.cast_into()?);
        let class = object.get_type();
        if class.is(&known.device_array) {
            return memory_of(object).map(Argument::Device);
        }
        if let Some(&(_, scalar)) = known.numpy_scalars.iter().find(|(numpy_class, _)| class.is(numpy_class)) {
            return number(object, scalar).map(Argument::Number);
        }
        if let Some(scalar) = python_number_type(object) {
            return number(object, scalar).map(Argument::Number);
        }
        if let Some(description) = object.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
            return interface::import(&description, object, true).map(Argument::Foreign);
        }
        if object.is_instance(known.host_array.bind(py))? {
            let copy = known.to_device.bind(py).call1((object,))?;
            return Ok(Argument::Host { host: object.clone(), array: memory_of(&copy)?, copy });
        }
        Err(PyTypeError::new_err(format!(
            "a `{}` cannot be passed to a kernel: pass a number, a NumPy array or a device array",
            class_name(object)
        )))
    }

    pub(crate) fn as_arg(&self) -> Arg<'_> {
        match self {
            Argument::Number(number) => Arg::Scalar(*number),
            Argument::Device(array) | Argument::Host { array, .. } => Arg::Array(&array.get().array),
            Argument::Foreign(array) => Arg::Array(&array.array),
        }
    }

    pub(crate) fn is_array(&self) -> bool {
        !matches!(self, Argument::Number(_))
    }

    pub(crate) fn is_readonly(&self) -> PyResult<bool> {
        Ok(match self {
            Argument::Number(_) => false,
            Argument::Device(array) => array.get().readonly,
            Argument::Foreign(array) => array.readonly,
            Argument::Host { host, .. } => !host.getattr("flags")?.getattr("writeable")?.is_truthy()?,
        })
    }

    /// Brings what the kernel wrote back to a NumPy array.
    pub(crate) fn copy_back(&self) -> PyResult<()> {
        if let Argument::Host { host, copy, .. } = self {
            copy.call_method1("copy_to_host", (host,))?;
        }
        Ok(())
    }
}

fn python_number_type(object: &Bound<PyAny>) -> Option<Scalar> {
    if object.is_instance_of::<PyBool>() {
        Some(Scalar::Bool)
    } else if object.is_instance_of::<PyInt>() {
        Some(if object.extract::<i64>().is_ok() { Scalar::I64 } else { Scalar::U64 })
    } else if object.is_instance_of::<PyFloat>() {
        Some(Scalar::F64)
    } else {
        object.is_instance_of::<PyComplex>().then_some(Scalar::C128)
    }
}

fn number(object: &Bound<PyAny>, scalar: Scalar) -> PyResult<Number> {
    Ok(if scalar == Scalar::Bool {
        object.is_truthy()?.into()
    } else if scalar.is_signed() {
        Number::from_int(scalar, object.extract::<i64>()?.into())
    } else if scalar.is_unsigned() {
        let value: u64 =
            object.extract().map_err(|_| PyOverflowError::new_err("the integer does not fit in 64 bits"))?;
        Number::from_int(scalar, value.into())
    } else if scalar.is_float() {
        Number::from_float(scalar, object.extract()?)
    } else {
        Number::from_complex(scalar, object.getattr("real")?.extract()?, object.getattr("imag")?.extract()?)
    })
}
