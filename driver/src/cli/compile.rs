//! `kdrv FILE`.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use crate::{Compiler, Error, ErrorKind, Stage};

use super::{
    Session,
    files::{self, Replacement},
    options::CompileOptions,
};

pub(super) fn compile(options: CompileOptions, session: &Session) -> Result<(), Error> {
    let file = options.file.unwrap_or_default();
    // Standard output may be a file that the shell has opened to append to, which must not be replaced.
    let destination = options.output.filter(|path| path != Path::new("-") && path != Path::new("/dev/stdout"));
    match &destination {
        Some(path) if files::are_same(path, &file) => {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("the output would replace the input, `{}`", path.display()),
            ));
        }
        None if options.emit > Stage::Ptx && io::stdout().is_terminal() => {
            return Err(Error::new(ErrorKind::Usage, format!("the {} stage is not for a terminal", options.emit))
                .with_help("name a file with `-o`"));
        }
        _ => {}
    }

    let (compiler, _progress) = options.common.compiler(session)?;
    let compiler = options.arch.into_iter().fold(compiler, Compiler::arch);
    let compiler = options.block.into_iter().fold(compiler, Compiler::block);
    let output = compiler.compile(&files::read_source(&file)?, options.emit)?;
    match destination {
        Some(path) => Replacement::prepare(&path, output.bytes())?.commit()?,
        None => files::print(output.bytes())?,
    }
    session.note_skipped(output.skipped());
    Ok(())
}
