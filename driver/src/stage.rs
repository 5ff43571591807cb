//! The stages that a kernel passes through, named for what they hold.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// A point on the way from source to machine code. Stages compare in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// MLIR before whole-array expressions become kernels. For a file of kernels it holds the same code as `Simt`.
    Array,
    /// MLIR in the `simt` and `num` dialects: the kernel as written, typed.
    Simt,
    /// MLIR after the pipeline, with the tuned entry beside the general one.
    Tuned,
    /// MLIR in upstream's `gpu`, `arith` and `llvm` dialects.
    Gpu,
    /// MLIR in the `llvm` and `nvvm` dialects.
    Nvvm,
    /// Optimised LLVM IR, with libdevice linked in.
    Llvm,
    /// PTX assembly.
    Ptx,
    /// Machine code, from `ptxas`.
    Cubin,
    /// PTX with a manifest, which `kdrv-runtime` launches on its own.
    Artifact,
}

impl Stage {
    const NAMES: [(Self, &str); 9] = [
        (Self::Array, "array"),
        (Self::Simt, "simt"),
        (Self::Tuned, "tuned"),
        (Self::Gpu, "gpu"),
        (Self::Nvvm, "nvvm"),
        (Self::Llvm, "llvm"),
        (Self::Ptx, "ptx"),
        (Self::Cubin, "cubin"),
        (Self::Artifact, "artifact"),
    ];

    /// Every stage, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.into_iter().map(|(stage, _)| stage)
    }

    /// The name that `--emit` takes.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// Whether the stage is MLIR text, which can be fed back in.
    pub fn is_mlir(self) -> bool {
        self <= Self::Nvvm
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Stage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::all().find(|stage| stage.name() == text).ok_or_else(|| Error::unknown("stage", text, Self::all()))
    }
}
