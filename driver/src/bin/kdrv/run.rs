//! `kdrv run`.

use kdrv::{
    Error,
    runtime::{Device, LaunchShape},
};

use crate::{
    arguments::Arguments,
    files::{self, Replacement},
    options::RunOptions,
};

pub fn run(options: RunOptions) -> Result<(), Error> {
    let compiler = options.common.compiler()?;
    let source = files::read_source(&options.file)?;
    let device = options.device.map_or_else(Device::from_env, Device::open)?;
    let arguments = Arguments::load(&options.arguments, &device)?;
    let args = arguments.as_args();
    let kernel = compiler.load_for(&source, &args)?;
    arguments.require_exact(&kernel)?;

    if let Some(notice) = device.notice() {
        crate::tell(&format!("note: {notice}"));
    }
    let shape = LaunchShape { grid: options.grid, block: options.block };
    let variant = kernel.launch(&device, shape.with_shared_bytes(options.shared), &args)?;
    device.synchronize()?;

    let which = if variant.is_general() { "general" } else { "tuned" };
    let mut report = format!("ran the {which} variant of `{}` on {}\n", kernel.name(), device.name());
    // No file changes until all have been written out.
    let mut replacements = Vec::new();
    for file in &arguments.files {
        if let Some(bytes) = file.changed_file()? {
            replacements.push(Replacement::prepare(&file.path, &bytes)?);
            report += &format!("wrote {}\n", file.path.display());
        }
    }
    if replacements.is_empty() {
        report += "no array changed\n";
    }
    replacements.into_iter().try_for_each(Replacement::commit)?;
    files::print(report.as_bytes())
}
