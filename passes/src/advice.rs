//! Finds costs that a kernel's author may not have meant. It changes nothing.
//!
//! Advice is given only where the cost is seen, never where the analysis merely gives up.

mod coalescing;
mod precision;
mod storage;

use kdrv_dialects::{BinaryOp, Module, Op, Scalar, Span, View};

use crate::Result;
use crate::analysis::Analysis;
use crate::kernel::Kernel;

/// A cost, and what the author could change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice {
    pub message: String,
    pub help: String,
    pub span: Option<Span>,
}

impl Advice {
    fn at(op: Op<'_>, message: impl Into<String>, help: impl Into<String>) -> Advice {
        Advice { message: message.into(), help: help.into(), span: op.location().span() }
    }
}

/// Advice on one variant, given as it is after [`crate::specialize`] and as it is after its whole pipeline.
///
/// The first still has the threads that the author wrote; the second shows what the passes have cured. `local_bytes`
/// is the local memory that the final code declares.
pub fn advise(specialized: &Module, tuned: &Module, local_bytes: usize) -> Result<Vec<Advice>> {
    let mut advice = Vec::new();
    for (written, tuned) in Kernel::all(specialized)?.iter().zip(&Kernel::all(tuned)?) {
        advice.extend(precision::needless_doubles(written));
        advice.extend(coalescing::scattered_accesses(written, tuned.entry.rule));
        advice.extend(storage::arrays_in_memory(written, local_bytes));
        let analysis = Analysis::of(tuned);
        advice.extend(tuned.body().walk().into_iter().filter_map(|op| wide_division(&analysis, op)));
    }
    Ok(advice)
}

fn wide_division<'m>(analysis: &Analysis<'_, 'm>, op: Op<'m>) -> Option<Advice> {
    let View::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, dividend, divisor) = op.view() else { return None };
    let is_wide = matches!(divisor.scalar(), Some(Scalar::I64 | Scalar::U64)) && divisor.int().is_none();
    // LLVM narrows these itself.
    let is_narrowed = [dividend, divisor].iter().all(|&operand| analysis.range(operand).fits(Scalar::U32));
    (is_wide && !is_narrowed).then(|| {
        Advice::at(
            op,
            "this divides in 64 bits, which takes dozens of instructions, as 32 are not proved to be enough",
            "make the divisor a constant, or convert both sides with `uint32()` if they fit",
        )
    })
}
