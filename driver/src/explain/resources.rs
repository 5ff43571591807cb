//! A thread's registers and local memory, which only NVIDIA's assembler decides.

use kdrv_dialects::Entry;

use crate::{Arch, Error, ErrorKind, Variant, toolkit::Toolkit};

pub(super) struct Resources {
    /// Who gave the figures.
    pub(super) source: &'static str,
    pub(super) registers: u32,
    /// Spills, local arrays and the stack together.
    pub(super) local_bytes: u32,
    /// The bytes of the spill stores and of the spill loads in the code. The driver does not tell them.
    pub(super) spills: Option<(u32, u32)>,
}

impl Resources {
    /// Of a variant that a GPU has loaded.
    pub(super) fn of(variant: &Variant) -> Result<Self, Error> {
        let usage = variant.executable().thread_usage()?;
        let (registers, local_bytes) = usage.ok_or_else(|| Error::internal("the variant is not on a GPU"))?;
        Ok(Self { source: "the driver", registers, local_bytes, spills: None })
    }

    /// Of the one entry of `ptx`.
    pub(super) fn assembled(toolkit: &Toolkit, ptx: &str, arch: Arch, entry: &Entry) -> Result<Self, Error> {
        let unknown = |why: &str| Error::new(ErrorKind::Environment, why);
        if !entry.needs.foreign.is_empty() {
            return Err(unknown("the kernel calls foreign code, which is linked only on a GPU"));
        }
        let log = toolkit.assembler_log(ptx, arch)?;
        Self::read(&log).ok_or_else(|| unknown("`ptxas --verbose` did not report them"))
    }

    /// The log has a section for each function, and the entry's is the first after this heading.
    fn read(log: &str) -> Option<Self> {
        let (_, section) = log.split_once("Compiling entry function")?;
        let before = |unit: &str| section.split_once(unit)?.0.split_whitespace().next_back()?.parse::<u32>().ok();
        Some(Self {
            source: "ptxas",
            registers: before(" registers").filter(|&count| count <= u8::MAX.into())?,
            local_bytes: before(" bytes stack frame")?,
            spills: Some((before(" bytes spill stores")?, before(" bytes spill loads")?)),
        })
    }
}

/// The size of the stack frames that the PTX declares, each as `__local_depot0[BYTES]`.
pub(super) fn declared_local_bytes(ptx: &str) -> usize {
    let frames = ptx.lines().filter(|line| line.trim_start().starts_with(".local"));
    frames.filter_map(|line| line.split(['[', ']']).nth(1)?.parse::<usize>().ok()).sum()
}
