//! Reads the input, and writes results so that a failure leaves the old file as it was.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::{Error, ErrorKind, Source};
use tempfile::NamedTempFile;

pub fn read_source(path: &Path) -> Result<Source, Error> {
    if path != Path::new("-") {
        return Source::read(path);
    }
    let mut bytes = Vec::new();
    (io::stdin().read_to_end(&mut bytes))
        .map_err(|error| Error::new(ErrorKind::Input, format!("cannot read standard input: {error}")))?;
    Source::from_bytes("<stdin>".into(), &bytes)
}

pub fn print(bytes: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Environment, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Whether the two paths lead to one regular file.
pub fn are_same(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// A file's new contents, written out in full beside it.
pub struct Replacement {
    target: PathBuf,
    /// Absent for a device or a pipe, which has been written directly.
    draft: Option<NamedTempFile>,
}

impl Replacement {
    pub fn prepare(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        Self::try_prepare(path, bytes).map_err(|error| cannot_write(path, &error))
    }

    fn try_prepare(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        // Renaming would ignore the old file's permissions, so ask them by opening it.
        let old = match File::options().write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => {
                let mut file = opened?;
                let metadata = file.metadata()?;
                if !metadata.is_file() {
                    return file.write_all(bytes).map(|()| Self { target: path.into(), draft: None });
                }
                Some(metadata)
            }
        };
        // A symbolic link stays, and the file behind it changes.
        let target = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let folder = target.parent().unwrap_or(&target);
        fs::metadata(folder)?;
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)?;
        Ok(Self { target, draft: Some(draft) })
    }

    pub fn commit(self) -> Result<(), Error> {
        let Some(draft) = self.draft else { return Ok(()) };
        draft.persist(&self.target).map(drop).map_err(|failure| cannot_write(&self.target, &failure.error))
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorKind::Environment, format!("cannot write `{}`: {cause}", path.display()))
}
