//! `kdrv explain`.

use crate::{
    Compiler, Error, Launch, Runnable,
    runtime::{Device, DeviceChoice, DeviceKind},
};

use super::{
    Session,
    arguments::Arguments,
    files,
    options::{ExplainOptions, launch_shape},
};

pub(super) fn explain(options: ExplainOptions, session: &Session) -> Result<(), Error> {
    let ExplainOptions { file, common, arch, grid, block, shared, arguments } = options;
    let (compiler, _progress) = common.compiler(session)?;
    let compiler = arch.into_iter().fold(compiler, Compiler::arch);
    let compiler = block.into_iter().fold(compiler, Compiler::block);
    let source = files::read_source(&file)?;
    let gpu = match arch {
        Some(_) => None,
        None => Some(Device::from_env()?).filter(|device| device.kind() == DeviceKind::Cuda),
    };

    if arguments.is_empty() {
        let (loaded, skipped) = compiler.load_each(&source)?;
        let reports = loaded.iter().map(|each| match each {
            Runnable::Kernel(kernel) => {
                Ok(kernel.explain_usual(gpu.as_ref(), Launch { grid, block, shared_bytes: shared })?.to_string())
            }
            Runnable::Program(program) => Ok(format!("{program}\n")),
        });
        files::print(reports.collect::<Result<Vec<_>, Error>>()?.join("\n\n").as_bytes())?;
        session.note_skipped(&skipped);
        return Ok(());
    }
    // Only the arrays' layouts matter, so they need not go to the GPU.
    let arguments = Arguments::load(&arguments, &Device::open(DeviceChoice::SimTuned)?)?;
    let args = arguments.as_args();
    let kernel = match compiler.load_any(&source, &args)? {
        Runnable::Kernel(kernel) => kernel,
        Runnable::Program(program) => return files::print(format!("{program}\n").as_bytes()),
    };
    let config = launch_shape(grid, block)?.with_shared_bytes(shared);
    arguments.require_exact(&kernel)?;
    files::print(kernel.explain(gpu.as_ref(), config, &args)?.to_string().as_bytes())
}
