//! The `kdrv` command. The wheel's command enters the same code through Python.

fn main() -> std::process::ExitCode {
    kdrv::cli::main(std::env::args_os().collect(), Vec::new()).into()
}
