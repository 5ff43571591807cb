//! From `kernel[grid, block](args)` to a launch: choosing the signature, and compiling it the first time.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use kdrv::dialects::KernelOptions;
use kdrv::runtime::{Arg, DeviceKind, LaunchShape, Signature};
use kdrv::{Compiler, Kernel, Variant};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::{SmallVec, smallvec};

use crate::arguments::Argument;
use crate::errors::OrRaise;
use crate::{device, resolve};

type PerArgument<T> = SmallVec<[T; 8]>;

/// A Python function, as a kernel at each signature that has been declared or met.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Overloads {
    function: Py<PyAny>,
    name: String,
    /// The positional parameters, of which the last may be `*rest`.
    parameters: Vec<String>,
    options: KernelOptions,
    /// Whether signatures were declared, and so no others may be added.
    declared: bool,
    /// Never locked while Python code runs.
    kernels: RwLock<Vec<Arc<Kernel>>>,
}

#[pymethods]
impl Overloads {
    #[new]
    fn new(
        function: &Bound<PyAny>,
        parameters: Vec<String>,
        signatures: Vec<String>,
        options: &Bound<PyDict>,
    ) -> PyResult<Overloads> {
        let overloads = Overloads {
            function: function.clone().unbind(),
            name: function.getattr("__name__")?.extract()?,
            parameters,
            options: resolve::options(options).map_err(PyTypeError::new_err)?,
            declared: !signatures.is_empty(),
            kernels: RwLock::default(),
        };
        for signature in signatures {
            overloads.define(function.py(), &signature.parse::<Signature>().or_raise()?)?;
        }
        Ok(overloads)
    }

    /// What `kernel[configuration]` gives.
    fn configure(this: &Bound<Self>, configuration: &Bound<PyAny>) -> PyResult<Launcher> {
        Ok(Launcher { overloads: this.clone().unbind(), shape: launch_shape(configuration)? })
    }

    fn signatures(&self) -> Vec<String> {
        let kernels = self.kernels.read().unwrap_or_else(PoisonError::into_inner);
        kernels.iter().map(|kernel| kernel.signature().to_string()).collect()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

impl Overloads {
    fn kernel_for(&self, py: Python<'_>, args: &[Arg]) -> PyResult<Arc<Kernel>> {
        let kernels = self.kernels.read().unwrap_or_else(PoisonError::into_inner);
        if self.declared {
            let chosen = Signature::choose(kernels.iter().map(|kernel| kernel.signature()), args);
            return chosen.map(|position| kernels[position].clone()).or_raise();
        }
        let types: PerArgument<_> = args.iter().map(Arg::arg_type).collect();
        if let Some(kernel) = kernels.iter().find(|kernel| kernel.signature().args[..] == types[..]) {
            return Ok(kernel.clone());
        }
        drop(kernels);
        self.define(py, &Signature::of(args))
    }

    /// Runs the front end, which freezes the globals that the function reads.
    fn define(&self, py: Python<'_>, signature: &Signature) -> PyResult<Arc<Kernel>> {
        let function = resolve::function(self.function.bind(py)).map_err(kdrv::Error::from).or_raise()?;
        let kernel = compiler(py)?.define(&function, signature, &self.options).or_raise()?;
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have defined it meanwhile, and its view of the globals stands.
        let position = kernels.iter().position(|known| known.signature() == signature).unwrap_or_else(|| {
            kernels.push(Arc::new(kernel));
            kernels.len() - 1
        });
        Ok(kernels[position].clone())
    }

    fn convert<'py>(&self, objects: &Bound<'py, PyTuple>) -> PyResult<PerArgument<Argument<'py>>> {
        let variadic = self.parameters.last().is_some_and(|last| last.starts_with('*'));
        let (name, wanted, given) = (&self.name, self.parameters.len() - usize::from(variadic), objects.len());
        if given < wanted || (given > wanted && !variadic) {
            let least = if variadic { "at least " } else { "" };
            let (plural, list) = (if wanted == 1 { "" } else { "s" }, self.parameters.join(", "));
            return Err(PyTypeError::new_err(format!(
                "`{name}({list})` takes {least}{wanted} argument{plural}, not {given}"
            )));
        }
        let convert = |(object, parameter): (Bound<'py, PyAny>, &String)| {
            Argument::new(&object).or_else(|error| {
                let note = format!("in the argument `{parameter}` of the kernel `{name}`");
                error.value(object.py()).call_method1("add_note", (note,))?;
                Err(error)
            })
        };
        objects.iter().zip(self.parameter_names()).map(convert).collect()
    }

    /// The parameter that takes each argument in turn.
    fn parameter_names(&self) -> impl Iterator<Item = &String> {
        self.parameters.iter().chain(self.parameters.last().into_iter().cycle())
    }
}

/// A compiler that also looks for libdevice among the installed packages.
fn compiler(py: Python<'_>) -> PyResult<Compiler> {
    let folders = py.import("sys")?.getattr("path")?.cast_into::<PyList>()?;
    let folders = folders.iter().filter_map(|folder| folder.extract::<PathBuf>().ok());
    Ok(folders.fold(Compiler::from_env().or_raise()?, Compiler::toolkit_root))
}

/// A kernel and a launch shape, waiting for arguments.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Launcher {
    overloads: Py<Overloads>,
    shape: LaunchShape,
}

#[pymethods]
impl Launcher {
    #[pyo3(signature = (*objects, **keywords))]
    fn __call__(&self, objects: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<()> {
        let (py, overloads) = (objects.py(), self.overloads.get());
        if keywords.is_some_and(|keywords| !keywords.is_empty()) {
            return Err(PyTypeError::new_err(format!("the kernel `{}` takes no keyword arguments", overloads.name)));
        }
        let arguments = overloads.convert(objects)?;
        let args: PerArgument<_> = arguments.iter().map(Argument::as_arg).collect();
        let kernel = overloads.kernel_for(py, &args)?;

        let arrays = || arguments.iter().zip(overloads.parameter_names()).filter(|(argument, _)| argument.is_array());
        let written = || arrays().zip(kernel.written()).filter_map(|(array, &written)| written.then_some(array));
        for (argument, parameter) in written() {
            if argument.is_readonly()? {
                let name = &overloads.name;
                return Err(PyValueError::new_err(format!("`{name}` writes to `{parameter}`, which is read-only")));
            }
        }

        let variant = self.variant(py, &kernel, &args)?;
        let launch = || variant.launch(self.shape.into(), &args);
        // A GPU's launch only queues work, and takes less time than handing the GIL over may.
        if device::current(py)?.kind() == DeviceKind::Cuda { launch() } else { py.detach(launch) }.or_raise()?;
        written().try_for_each(|(argument, _)| argument.copy_back())
    }

    /// The variant that a call with these arguments would run. It is for tests and tuning, and may change.
    #[pyo3(signature = (*objects))]
    fn _variant<'py>(&self, objects: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyDict>> {
        let (py, overloads) = (objects.py(), self.overloads.get());
        let arguments = overloads.convert(objects)?;
        let args: PerArgument<_> = arguments.iter().map(Argument::as_arg).collect();
        let variant = self.variant(py, &*overloads.kernel_for(py, &args)?, &args)?;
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
    fn variant(&self, py: Python<'_>, kernel: &Kernel, args: &[Arg]) -> PyResult<Arc<Variant>> {
        let device = device::current(py)?;
        match kernel.cached(device, self.shape, args).or_raise()? {
            Some(variant) => Ok(variant),
            None => py.detach(|| kernel.select(device, self.shape, args)).or_raise(),
        }
    }
}

fn launch_shape(configuration: &Bound<PyAny>) -> PyResult<LaunchShape> {
    let Some(parts) = configuration.cast::<PyTuple>().ok().filter(|parts| (2..=4).contains(&parts.len())) else {
        return Err(PyValueError::new_err("a launch needs a grid and a block: kernel[blocks, threads](...)"));
    };
    for (part, what) in parts.iter().skip(2).zip(["streams other than the default are", "dynamic shared memory is"]) {
        if !part.is_none() && part.extract::<i64>().ok() != Some(0) {
            return Err(PyValueError::new_err(format!("{what} not supported: give 0, not {part:?}")));
        }
    }
    LaunchShape::new(&dimensions("grid", &parts.get_item(0)?)?, &dimensions("block", &parts.get_item(1)?)?).or_raise()
}

fn dimensions(what: &str, given: &Bound<PyAny>) -> PyResult<SmallVec<[i64; 3]>> {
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

/// Checks the keywords of `cuda.jit`.
#[pyfunction]
pub(crate) fn check_options(options: &Bound<PyDict>) -> PyResult<()> {
    resolve::options(options).map(drop).map_err(PyTypeError::new_err)
}

/// The usual spelling of a signature, which may have a result.
#[pyfunction]
pub(crate) fn normalized_signature(text: &str) -> PyResult<String> {
    let (signature, result) = Signature::parse_with_result(text).or_raise()?;
    let spelling = signature.to_string();
    Ok(match result {
        Some(result) => spelling.replacen("void", &result.to_string(), 1),
        None => spelling,
    })
}
