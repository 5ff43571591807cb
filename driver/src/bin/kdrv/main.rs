//! The `kdrv` command.

mod arguments;
mod compile;
mod explain;
mod files;
mod npy;
mod options;
mod run;
mod run_arrays;

use std::{
    env,
    io::{self, IsTerminal, Write},
    panic,
    process::ExitCode,
};

use kdrv::{Compiler, Error, ErrorKind};

use options::{Cli, Command};

fn main() -> ExitCode {
    let bug = |_| Err(Error::new(ErrorKind::Internal, "that is a bug in kdrv: please report it, with the input"));
    let outcome = panic::catch_unwind(execute).unwrap_or_else(bug);
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tell(&if colour { error.coloured() } else { error.to_string() });
    ExitCode::from(if error.kind() == ErrorKind::Usage { 2 } else { 1 })
}

fn execute() -> Result<(), Error> {
    let cli = Cli::read()?;
    match cli.command {
        None => compile::compile(cli.compile),
        Some(Command::Run(options)) => run::run(*options),
        Some(Command::Explain(options)) => explain::explain(*options),
        Some(Command::Passes) => files::print(pass_table().as_bytes()),
    }
}

fn pass_table() -> String {
    let passes = Compiler::new().passes();
    let width = passes.iter().map(|pass| pass.name.len()).max().unwrap_or_default();
    passes.iter().map(|pass| format!("{:width$}  {:8}  {}\n", pass.name, pass.kind, pass.summary)).collect()
}

fn tell_skipped(kernels: &[String]) {
    if !kernels.is_empty() {
        tell(&format!("note: left out for lack of a signature: `{}`", kernels.join("`, `")));
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
