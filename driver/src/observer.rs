//! Lets a caller see the code after each step of a compilation.

use std::{fmt, sync::Arc};

use kdrv_dialects::Module;

/// Is given a step's name, and a way to get the code that it has left.
type Callback = dyn Fn(&str, &dyn Fn() -> String) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Observer {
    callback: Option<Arc<Callback>>,
    /// Whether MLIR is printed with its locations.
    locations: bool,
}

impl Observer {
    pub(crate) fn new(after: impl Fn(&str, &dyn Fn() -> String) + Send + Sync + 'static) -> Self {
        Self { callback: Some(Arc::new(after)), locations: false }
    }

    pub(crate) fn with_locations(after: impl Fn(&str, &dyn Fn() -> String) + Send + Sync + 'static) -> Self {
        Self { locations: true, ..Self::new(after) }
    }

    pub(crate) fn after(&self, step: &str, text: impl Fn() -> String) {
        self.callback.iter().for_each(|callback| callback(step, &text));
    }

    pub(crate) fn after_pass(&self, pass: &str, module: &Module) {
        self.after(pass, || module.to_text(self.locations));
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.callback.is_some().fmt(f)
    }
}
