//! The front end alone: types, diagnostics, and what it reads from a file. `fixtures/language/` runs kernels.

mod diagnostics;
mod files;
mod types;

use kdrv_dialects::{Context, Diagnostic, Module};

const IMPORTS: &str = "import math\nimport numpy as np\nfrom numba import cuda, float32, int32\n";

/// The verified IR of the last kernel in `python`, at its first signature.
fn module_of(python: &str) -> Result<Module, Diagnostic> {
    let kernel = kdrv_frontend::read_kernels("kernel.py", python)?.pop().expect("there is a kernel");
    let (declared, module) = (kernel.declared?, Module::new(&Context::new()));
    kdrv_frontend::emit_kernel(&module, &kernel.function, &declared.signatures[0], &declared.options, "kernel")?;
    module.verify().expect("the front end's IR verifies");
    Ok(module)
}
