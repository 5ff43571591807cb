//! The command line.

use std::{ffi::OsString, path::PathBuf, str::FromStr};

use crate::{
    Arch, Compiler, Error, ErrorKind, Stage,
    runtime::{DeviceChoice, LaunchShape, Signature},
};
use clap::{Args, Parser, Subcommand, error::ContextKind};

use super::{Session, messages::Messages, progress::Progress};

/// clap would take a list of lists for one list.
type Shape = Vec<usize>;

/// Compiles Numba CUDA kernels and NumPy expressions to tuned PTX, and runs them on a GPU or a simulator.
#[derive(Parser)]
#[command(name = "kdrv", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub compile: CompileOptions,
}

pub enum Reading {
    Call(Box<Cli>),
    /// clap has printed help, or its own message for a wrong call. With the exit status.
    Answered(u8),
}

impl Cli {
    pub fn read(arguments: &[OsString], messages: Messages) -> Result<Reading, Error> {
        let error = match Self::try_parse_from(arguments) {
            Ok(cli) => return Ok(Reading::Call(Box::new(cli))),
            Err(error) => error,
        };
        // clap takes any word after FILE for a misplaced command.
        if let Some(word) = error.get(ContextKind::InvalidSubcommand) {
            let help = "kdrv takes one file; its commands, such as `run` and `explain`, come before anything else";
            return Err(Error::new(ErrorKind::Usage, format!("unexpected argument `{word}`")).with_help(help));
        } else if messages == Messages::Json && error.use_stderr() {
            let text = error.to_string();
            let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let _ = error.print();
        Ok(Reading::Answered(if error.use_stderr() { 2 } else { 0 }))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a kernel or a function of arrays on numbers and .npy files, and save the arrays that it changes or gives
    Run(Box<RunOptions>),
    /// Say what each pass did to a kernel or why it declined, and what the kernel costs
    Explain(Box<ExplainOptions>),
    /// List every pipeline and pass
    Passes,
    /// Report the driver, the GPUs, NVIDIA's files and the cache, with the remedy for whatever is missing
    Doctor,
    /// Print the script that makes a shell complete this command
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct CompileOptions {
    /// A Python file, which is read and never executed; MLIR from any stage; or - for standard input
    #[arg(required = true)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub common: CommonOptions,
    /// array, simt, tuned, gpu, nvvm, llvm, ptx, cubin or artifact
    #[arg(long, value_name = "STAGE", default_value = "ptx", value_parser = choice::<Stage>)]
    pub emit: Stage,
    /// The GPU to compile for, from sm_70 on [default: sm_90]
    #[arg(long, value_parser = choice::<Arch>)]
    pub arch: Option<Arch>,
    /// The block shape that the tuned entry assumes [default: 256, 16,16 or 8,8,4]
    #[arg(long, value_name = "X,Y,Z", value_parser = block)]
    pub block: Option<[u32; 3]>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct RunOptions {
    /// A Python file, MLIR, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub common: CommonOptions,
    /// A kernel's number of blocks
    #[arg(long, value_name = "X,Y,Z", value_parser = grid)]
    pub grid: Option<[u32; 3]>,
    /// The number of threads in each
    #[arg(long, value_name = "X,Y,Z", value_parser = block)]
    pub block: Option<[u32; 3]>,
    /// The .npy file for a result of a function of arrays; give it once for each
    #[arg(short, long, value_name = "OUT")]
    pub output: Vec<PathBuf>,
    /// The dynamic shared memory of each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u32,
    /// auto, cuda, sim, sim-tuned or sim-check [default: KDRV_DEVICE, or auto]
    #[arg(long)]
    pub device: Option<DeviceChoice>,
    /// The kernel's arguments: numbers, True, False, and .npy files
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    pub arguments: Vec<PathBuf>,
}

#[derive(Args)]
pub struct ExplainOptions {
    /// A Python file, MLIR of the simt stage, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub common: CommonOptions,
    /// The GPU to explain for, from sm_70 on [default: this computer's, or sm_90]
    #[arg(long, value_parser = choice::<Arch>)]
    pub arch: Option<Arch>,
    /// The number of blocks [default: enough to fill a GPU]
    #[arg(long, value_name = "X,Y,Z", value_parser = grid)]
    pub grid: Option<[u32; 3]>,
    /// The number of threads in a block [default: 256, 16,16 or 8,8,4]
    #[arg(long, value_name = "X,Y,Z", value_parser = block)]
    pub block: Option<[u32; 3]>,
    /// The dynamic shared memory of each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u32,
    /// Write a page here instead, with the source beside each stage and what each pass changed
    #[arg(long, value_name = "OUT")]
    pub html: Option<PathBuf>,
    /// Arguments as for `kdrv run`, whose types and layouts then choose the variant. Nothing is launched
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    pub arguments: Vec<PathBuf>,
}

#[derive(Args)]
pub struct CommonOptions {
    /// Pipelines and passes, separated by commas; `kdrv passes` lists them [default: default]
    #[arg(long, value_name = "LIST")]
    pipeline: Option<String>,
    /// The kernel or function to use, if the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The argument types, in place of the decorator's: "void(float32, float32[:])"
    #[arg(long, value_name = "SIG")]
    signature: Option<Signature>,
    /// The shape to plan a function of arrays for; give it once for each array [default: 1024 along each axis]
    #[arg(long, value_name = "M,N", value_parser = shape)]
    shape: Vec<Shape>,
    /// A parameter of a fused function that is a CSR matrix
    #[arg(long, value_name = "NAME")]
    sparse: Vec<String>,
    /// The value of a global, such as one that only running the file could tell: -D TILE=32
    #[arg(short = 'D', long, value_name = "NAME=VALUE", value_parser = definition)]
    define: Vec<(String, String)>,
    /// Print the code to standard error after each pass
    #[arg(long)]
    print_after_all: bool,
    /// Print the time of each pass to standard error
    #[arg(long)]
    timing: bool,
    /// How to write errors and notes
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: Messages,
}

impl CommonOptions {
    pub(super) fn compiler(self, session: &Session) -> Result<(Compiler, Progress), Error> {
        let compiler = session.with_roots(Compiler::from_env()?);
        let compiler = self.pipeline.into_iter().fold(compiler, Compiler::pipeline);
        let compiler = self.kernel.into_iter().fold(compiler, Compiler::kernel);
        let compiler = self.shape.into_iter().fold(compiler, Compiler::shape);
        let compiler = self.sparse.into_iter().fold(compiler, Compiler::sparse);
        let compiler = self.define.into_iter().fold(compiler, |compiler, (name, value)| compiler.global(name, value));
        let compiler = self.signature.into_iter().fold(compiler, Compiler::signature);
        Ok(Progress::watch(compiler, self.print_after_all, self.timing, self.message_format))
    }
}

pub fn launch_shape(grid: Option<[u32; 3]>, block: Option<[u32; 3]>) -> Result<LaunchShape, Error> {
    let missing = |flag| Error::new(ErrorKind::Usage, format!("a kernel's launch needs `{flag} <X,Y,Z>`"));
    Ok(LaunchShape { grid: grid.ok_or_else(|| missing("--grid"))?, block: block.ok_or_else(|| missing("--block"))? })
}

/// clap has already quoted the wrong value, so only the remedy is left to say.
fn choice<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| error.help().unwrap_or(error.message()).to_owned())
}

fn definition(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("give a name and a value, such as TILE=32")?;
    Ok((name.trim().into(), value.into()))
}

fn grid(text: &str) -> Result<[u32; 3], String> {
    LaunchShape::new(&sizes(text)?, &[1]).map(|shape| shape.grid).map_err(|error| error.to_string())
}

fn block(text: &str) -> Result<[u32; 3], String> {
    LaunchShape::checked_block(&sizes(text)?).map_err(|error| error.to_string())
}

fn shape(text: &str) -> Result<Shape, String> {
    let extents: Result<_, _> = text.split([',', 'x']).map(|extent| extent.trim().parse()).collect();
    extents.map_err(|_| "give the extents of one array, such as 4096,128".into())
}

fn sizes(text: &str) -> Result<Vec<i64>, String> {
    let sizes: Result<_, _> = text.split([',', 'x']).map(|size| size.trim().parse()).collect();
    match sizes {
        Ok(sizes) if !text.starts_with("0x") => Ok(sizes),
        _ => Err("give one to three whole numbers, such as 256 or 16,16".into()),
    }
}
