//! Gives the front end live functions and the values of their globals. `kdrv/_resolve.py` inspects the objects.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use kdrv::dialects::{Diagnostic, KernelOptions};
use kdrv::frontend::{self, Function, LiveFunction, Namespace, Object, Prototype, Source};
use kdrv::runtime::Scalar;
use pyo3::exceptions::{PyLookupError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// These bound the work on a value that holds itself, or holds one tuple many times over.
const MAX_NESTING: usize = 64;
const MAX_PARTS: usize = 1 << 16;

/// The text last read under each file name, parsed.
static SOURCES: Mutex<BTreeMap<String, Arc<Source>>> = Mutex::new(BTreeMap::new());

/// A Python function, for the front end. Its globals are read when it is compiled.
pub fn function(function: &Bound<'_, PyAny>) -> Result<Arc<Function>, Diagnostic> {
    Converter::new().function(function, Vec::new(), false).map_err(|error| {
        let name = function.getattr("__name__").map_or("this function".into(), |name| format!("`{name}`"));
        Diagnostic::new(format!("cannot compile {name}: {}", error.value(function.py())))
            .with_help("define it in a file or a notebook cell, and run the program again after editing that file")
    })
}

/// The keywords of `cuda.jit`.
pub fn options(keywords: &Bound<'_, PyDict>) -> Result<KernelOptions, String> {
    let mut options = KernelOptions::default();
    for (name, value) in keywords {
        frontend::set_option(&mut options, &name.to_string(), &Converter::new().object(&value))?;
    }
    Ok(options)
}

/// The text that the front end read under this file name.
pub fn source_text(file: &str) -> Option<String> {
    SOURCES.lock().unwrap_or_else(PoisonError::into_inner).get(file).map(|source| source.text().into())
}

fn parsed(file: &str, text: &str) -> Result<Arc<Source>, Diagnostic> {
    let mut sources = SOURCES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(source) = sources.get(file).filter(|source| source.text() == text) {
        return Ok(source.clone());
    }
    let source = Source::parse(file, text)?;
    sources.insert(file.into(), source.clone());
    Ok(source)
}

fn helper<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("kdrv._resolve")?.getattr(name)
}

/// A `Scope` or a `Members`.
struct LiveNamespace {
    names: Py<PyAny>,
    /// The function whose address is its identity, and so must stay alive.
    _owner: Option<Py<PyAny>>,
}

impl Namespace for LiveNamespace {
    fn lookup(&self, name: &str) -> Option<Object> {
        Python::attach(|py| {
            let found = self.names.bind(py).call_method1("lookup", (name,));
            match found.and_then(|found| found.extract::<Option<(Bound<PyAny>,)>>()) {
                Ok(found) => found.map(|(value,)| Converter::new().object(&value)),
                Err(error) => Some(unreadable(py, &error)),
            }
        })
    }

    fn names(&self) -> Vec<String> {
        Python::attach(|py| self.names.bind(py).call_method0("names")?.extract()).unwrap_or_default()
    }
}

fn unreadable(py: Python<'_>, error: &PyErr) -> Object {
    Object::unusable(format!("out of reach: {}", error.value(py)))
}

struct Converter {
    depth: usize,
    parts: usize,
}

impl Converter {
    fn new() -> Self {
        Self { depth: 0, parts: 0 }
    }

    fn object(&mut self, value: &Bound<'_, PyAny>) -> Object {
        self.parts += 1;
        if self.depth >= MAX_NESTING || self.parts > MAX_PARTS {
            return Object::unusable("too large to compile into a kernel");
        }
        self.depth += 1;
        let object = self.classified(value).unwrap_or_else(|error| unreadable(value.py(), &error));
        self.depth -= 1;
        object
    }

    fn objects(&mut self, values: &[Bound<'_, PyAny>]) -> Arc<[Object]> {
        values.iter().map(|value| self.object(value)).collect()
    }

    fn classified(&mut self, value: &Bound<'_, PyAny>) -> PyResult<Object> {
        let (kind, content): (String, Bound<PyAny>) = helper(value.py(), "classify")?.call1((value,))?.extract()?;
        Ok(match &*kind {
            "none" => Object::None,
            "bool" => Object::Bool(content.extract()?),
            "int" => content.extract().map_or_else(|_| Object::unusable("an int of over 64 bits"), Object::Int),
            "float" => Object::Float(content.extract()?),
            "complex" => Object::Complex(content.getattr("real")?.extract()?, content.getattr("imag")?.extract()?),
            "str" => Object::Str(content.extract::<String>()?.into()),
            "typed" => {
                let (name, number): (String, Bound<PyAny>) = content.extract()?;
                match Scalar::from_name(&name) {
                    Some(ty) => Object::Typed(ty, Box::new(self.object(&number))),
                    None => Object::unusable(format!("a NumPy {name}, which a GPU does not have")),
                }
            }
            "tuple" => match content.extract::<(Option<Vec<String>>, Vec<Bound<PyAny>>)>()? {
                (Some(fields), items) => {
                    Object::NamedTuple(fields.into_iter().map(Into::into).collect(), self.objects(&items))
                }
                (None, items) => Object::Tuple(self.objects(&items)),
            },
            "collection" => Object::Collection(self.objects(&content.extract::<Vec<_>>()?)),
            "library" => frontend::named(&content.extract::<String>()?),
            "module" => Object::Module(Arc::new(LiveNamespace { names: content.unbind(), _owner: None })),
            "function" => {
                let (function, signatures, keywords): (Bound<PyAny>, Vec<String>, Bound<PyDict>) = content.extract()?;
                let prototypes = signatures.iter().map(|text| Prototype::parse(text)).collect::<Result<_, _>>();
                let fastmath = options(&keywords).map_err(PyValueError::new_err)?.fastmath;
                Object::Function(self.function(&function, prototypes.map_err(PyValueError::new_err)?, fastmath)?)
            }
            _ => Object::unusable(content.extract::<String>()?),
        })
    }

    fn function(
        &mut self,
        function: &Bound<'_, PyAny>,
        prototypes: Vec<Prototype>,
        fastmath: bool,
    ) -> PyResult<Arc<Function>> {
        let definition = helper(function.py(), "define")?.call1((function,))?;
        let string = |field| definition.getattr(field)?.extract::<String>();
        let (file, name) = (string("file")?, string("name")?);
        let defaults: Vec<(String, Bound<PyAny>)> = definition.getattr("defaults")?.extract()?;
        let scope = definition.getattr("scope")?.unbind();
        let live = LiveFunction {
            source: parsed(&file, &string("text")?).map_err(|error| PyValueError::new_err(error.to_string()))?,
            name: &name,
            line: definition.getattr("line")?.extract()?,
            inside: definition.getattr("inside")?.extract()?,
            identity: function.as_ptr() as usize,
            names: Arc::new(LiveNamespace { names: scope, _owner: Some(function.clone().unbind()) }),
            defaults: defaults.into_iter().map(|(name, value)| (name, self.object(&value))).collect(),
            prototypes,
            fastmath,
        };
        live.find()
            .ok_or_else(|| PyLookupError::new_err(format!("`{name}` is not where Python says it is in `{file}`")))
    }
}
