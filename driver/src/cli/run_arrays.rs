//! `kdrv run`, for a function of whole arrays.

use std::path::PathBuf;

use crate::{
    Error, ErrorKind, Program,
    runtime::{Arg, Device, Stream, plan::Held},
};

use super::{
    files::{self, Replacement},
    npy,
};

/// Saves each result in the next of `outputs`.
pub fn run(program: &Program, device: &Device, args: &[Arg<'_>], outputs: &[PathBuf]) -> Result<(), Error> {
    let (name, count) = (&program.plan().name, program.plan().results.len());
    if outputs.len() != count {
        let plural = if count == 1 { "" } else { "s" };
        return Err(Error::new(
            ErrorKind::Usage,
            format!("`{name}` has {count} result{plural}, and -o names {}", outputs.len()),
        )
        .with_help("give `-o FILE.npy` once for each"));
    }
    let results = program.prepare(device, args)?.launch(&Stream::default(), None)?;
    device.synchronize()?;

    let mut report = format!("ran `{name}` on {}\n", device.name());
    // No file changes until all have been written out.
    let mut replacements = Vec::new();
    for (result, path) in results.iter().zip(outputs) {
        let Held::Array(array) = result else {
            return Err(Error::new(
                ErrorKind::Input,
                format!("`{name}` gives a sparse matrix, which a .npy file cannot hold"),
            ));
        };
        replacements.push(Replacement::prepare(path, &npy::file_of(array)?)?);
        report += &format!("wrote {}\n", path.display());
    }
    replacements.into_iter().try_for_each(Replacement::commit)?;
    files::print(report.as_bytes())
}
