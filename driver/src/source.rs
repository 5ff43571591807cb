//! The text that a compilation starts from.

use std::{fs, path::Path};

use crate::{Error, ErrorKind};

/// A Python file of kernels, or MLIR from any stage. Python is read and never executed.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) is_mlir: bool,
}

impl Source {
    /// Source in memory, with the name that messages give it.
    ///
    /// A name that ends in `.py` or `.mlir` decides the language. Otherwise the text does.
    pub fn new(name: impl Into<String>, text: impl AsRef<str>) -> Self {
        let (name, text) = (name.into(), text.as_ref().trim_start_matches('\u{feff}'));
        let is_mlir = name.ends_with(".mlir") || (!name.ends_with(".py") && looks_like_mlir(text));
        Self { name, text: text.into(), is_mlir }
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let bytes =
            fs::read(path).map_err(|error| Error::new(ErrorKind::Input, format!("cannot read `{name}`: {error}")))?;
        Self::from_bytes(name, &bytes)
    }

    #[doc(hidden)]
    pub fn from_bytes(name: String, bytes: &[u8]) -> Result<Self, Error> {
        match str::from_utf8(bytes) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) => {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                Err(Error::new(ErrorKind::Input, format!("line {line} of `{name}` is not UTF-8 text"))
                    .with_help("kdrv reads Python and MLIR, saved as UTF-8"))
            }
        }
    }

    /// Lets `error` quote this text.
    pub(crate) fn quote_in(&self, error: Error) -> Error {
        error.with_sources(|file| (file == self.name).then(|| self.text.clone()))
    }
}

fn looks_like_mlir(text: &str) -> bool {
    const OPENINGS: &[&str] =
        &["//", "module {", "module @", "module attributes", "\"builtin.module\"", "simt.kernel ", "simt.func "];
    // `#` starts a comment in Python, and an alias in MLIR.
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| OPENINGS.iter().any(|opening| line.starts_with(opening)))
}
