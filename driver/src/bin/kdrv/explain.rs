//! `kdrv explain`.

use kdrv::{
    Compiler, Error, Launch,
    runtime::{Device, DeviceChoice, DeviceKind, LaunchShape},
};

use crate::{arguments::Arguments, files, options::ExplainOptions};

pub fn explain(options: ExplainOptions) -> Result<(), Error> {
    let ExplainOptions { file, common, arch, grid, block, shared, arguments } = options;
    let compiler = arch.into_iter().fold(common.compiler()?, Compiler::arch);
    let compiler = block.into_iter().fold(compiler, Compiler::block);
    let source = files::read_source(&file)?;
    let gpu = match arch {
        Some(_) => None,
        None => Some(Device::from_env()?).filter(|device| device.kind() == DeviceKind::Cuda),
    };

    let (Some(grid), Some(block), false) = (grid, block, arguments.is_empty()) else {
        let (kernels, skipped) = compiler.load_each(&source)?;
        let launch = Launch { grid, block, shared_bytes: shared };
        let reports = kernels.iter().map(|kernel| Ok(kernel.explain_usual(gpu.as_ref(), launch)?.to_string()));
        files::print(reports.collect::<Result<Vec<_>, Error>>()?.join("\n\n").as_bytes())?;
        crate::tell_skipped(&skipped);
        return Ok(());
    };
    // Only the arrays' layouts matter, so they need not go to the GPU.
    let arguments = Arguments::load(&arguments, &Device::open(DeviceChoice::SimTuned)?)?;
    let args = arguments.as_args();
    let kernel = compiler.load_for(&source, &args)?;
    arguments.require_exact(&kernel)?;
    let config = LaunchShape { grid, block }.with_shared_bytes(shared);
    files::print(kernel.explain(gpu.as_ref(), config, &args)?.to_string().as_bytes())
}
