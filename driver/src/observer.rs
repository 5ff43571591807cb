//! Lets a caller see the code after each step of a compilation.

use std::{fmt, sync::Arc};

use kdrv_dialects::Module;

/// Is given a step's name, and a way to get the code that it has left.
type Callback = dyn Fn(&str, &dyn Fn() -> String) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Observer(pub(crate) Option<Arc<Callback>>);

impl Observer {
    pub(crate) fn after(&self, step: &str, text: impl Fn() -> String) {
        self.0.iter().for_each(|callback| callback(step, &text));
    }

    pub(crate) fn after_pass(&self, pass: &str, module: &Module) {
        self.after(pass, || module.to_text(false));
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.is_some().fmt(f)
    }
}
