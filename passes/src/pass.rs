//! What a pass is, and what it is told and reports.

use kdrv_dialects::{Module, Op, Span};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::kernel::Kernel;

/// A rewrite of the `tuned` stage that can be named in a pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&mut Module, &mut PassContext) -> Result,
}

/// A named list of passes.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    pub name: &'static str,
    pub summary: &'static str,
    pub passes: &'static [Pass],
}

#[derive(Clone, Debug, Default)]
pub struct PassContext {
    /// The compute capability times ten.
    pub arch: u32,
    /// Whether to apply every legal rewrite, even one that is expected to be slower.
    pub ignore_profit: bool,
    pub remarks: Vec<Remark>,
}

/// What a pass did to an entry, or why it did not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub entry: String,
    pub pass: String,
    pub applied: bool,
    pub message: String,
    pub span: Option<Span>,
}

/// How a remark names the array of an access.
pub fn array_name(access: Op<'_>) -> String {
    access.location().name().map_or("an array".into(), |name| format!("`{name}`"))
}

impl PassContext {
    pub(crate) fn remark(
        &mut self,
        kernel: &Kernel<'_>,
        pass: &'static str,
        applied: bool,
        at: Op<'_>,
        message: String,
    ) {
        let entry = kernel.op.symbol().unwrap_or_default();
        let remark = Remark { entry, pass: pass.into(), applied, message, span: at.location().span() };
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }
}
