//! What `explain` gives: text at once, and a page when a notebook asks for one.

use std::sync::Arc;

use kdrv::runtime::Device;
use kdrv::{Explanation, Page, Program};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::{device, resolve};

/// A variant of a kernel, or the program of a function of arrays. `str` gives its report.
#[pyclass(frozen, module = "kdrv._kdrv")]
pub(crate) struct Explained(Subject);

enum Subject {
    Variant(Box<Explanation>),
    Program(Arc<Program>),
}

#[pymethods]
impl Explained {
    /// The text for `print`, which adds the last newline.
    fn __str__(&self) -> String {
        match &self.0 {
            Subject::Variant(explanation) => explanation.to_string().trim_end().to_owned(),
            Subject::Program(program) => program.to_string(),
        }
    }

    /// One element of HTML for them all. `read` gives the text of a file that no kernel was compiled from.
    #[staticmethod]
    fn page(parts: Vec<Py<Explained>>, read: &Bound<PyAny>) -> PyResult<String> {
        let (py, mut page) = (read.py(), Page::default());
        let device = device::current(py)?;
        py.detach(|| parts.iter().try_for_each(|part| part.get().add_to(&mut page, device))).or_raise()?;
        page.find_sources(|file| resolve::source_text(file).or_else(|| read.call1((file,)).ok()?.extract().ok()));
        Ok(page.to_string())
    }
}

impl Explained {
    pub(crate) fn variant(explanation: Explanation) -> Explained {
        Explained(Subject::Variant(Box::new(explanation.with_sources(resolve::source_text))))
    }

    pub(crate) fn program(program: Arc<Program>) -> Explained {
        Explained(Subject::Program(program))
    }

    fn add_to(&self, page: &mut Page, device: &Device) -> Result<(), kdrv::Error> {
        match &self.0 {
            Subject::Variant(explanation) => page.add_variant(explanation),
            Subject::Program(program) => page.add_program(program, Some(device)),
        }
    }
}
