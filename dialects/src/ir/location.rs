//! Where an op came from.

use mlir_sys::*;

use super::{Module, Op, ffi, handle};
use crate::{Diagnostic, Span};

handle! {
    /// A place in the source, and the calls through which it was inlined.
    Location(MlirLocation)
}

impl Module {
    pub fn location(&self, span: &Span) -> Location<'_> {
        let Span { file, line, column, end_line, end_column } = span;
        let (context, file) = (self.context().raw(), ffi::string_ref(file));
        // SAFETY: the context is alive, and copies the name.
        let raw = unsafe { mlirLocationFileLineColRangeGet(context, file, *line, *column, *end_line, *end_column) };
        Location { raw, module: self }
    }

    /// Gives these `llvm.func`s the debug scopes by which their source lines reach the PTX. Other ops are left alone.
    pub fn attach_lines(&self, functions: &[Op<'_>]) {
        let raw: Vec<_> = functions.iter().map(|function| function.raw).collect();
        // SAFETY: the ops are alive, and only their locations change.
        unsafe { ffi::kdrvAttachLines(raw.as_ptr(), raw.len()) }
    }

    pub fn unknown_location(&self) -> Location<'_> {
        // SAFETY: the context is alive.
        Location { raw: unsafe { mlirLocationUnknownGet(self.context().raw()) }, module: self }
    }
}

impl<'m> Location<'m> {
    /// This place with a name. An access is named after its array, so that faults and remarks can say which.
    pub fn named(self, name: &str) -> Location<'m> {
        // SAFETY: the context is alive, and copies the name.
        let raw = unsafe { mlirLocationNameGet(self.module.context().raw(), ffi::string_ref(name), self.raw) };
        Location { raw, ..self }
    }

    pub fn called_from(self, caller: Location<'m>) -> Location<'m> {
        // SAFETY: both are alive.
        Location { raw: unsafe { mlirLocationCallSiteGet(self.raw, caller.raw) }, ..self }
    }

    /// The innermost place in the source.
    pub fn span(self) -> Option<Span> {
        // SAFETY: the location is alive.
        unsafe { span_of(self.raw) }
    }

    /// What [`Location::named`] was given.
    pub fn name(self) -> Option<String> {
        let mut raw = self.raw;
        // SAFETY: each getter follows the test of its kind.
        unsafe {
            while mlirLocationIsACallSite(raw) {
                raw = mlirLocationCallSiteGetCallee(raw);
            }
            mlirLocationIsAName(raw).then(|| ffi::owned(mlirIdentifierStr(mlirLocationNameGetName(raw))))
        }
    }

    /// An error at this place, with the calls that led to it.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        let mut callers = Vec::new();
        let mut raw = self.raw;
        // SAFETY: each getter follows the test of its kind.
        unsafe {
            while mlirLocationIsACallSite(raw) {
                callers.push(span_of(mlirLocationCallSiteGetCaller(raw)));
                raw = mlirLocationCallSiteGetCallee(raw);
            }
        }
        let error = Diagnostic::new(message).at(self.span());
        callers.into_iter().rev().fold(error, |error, caller| error.with_note("called from here", caller))
    }
}

/// # Safety
/// `raw` must be alive.
pub(super) unsafe fn span_of(raw: MlirLocation) -> Option<Span> {
    // SAFETY: each getter follows the test of its kind.
    unsafe {
        if mlirLocationIsAFileLineColRange(raw) {
            Some(Span {
                file: ffi::owned(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(raw))),
                line: mlirLocationFileLineColRangeGetStartLine(raw) as u32,
                column: mlirLocationFileLineColRangeGetStartColumn(raw) as u32,
                end_line: mlirLocationFileLineColRangeGetEndLine(raw) as u32,
                end_column: mlirLocationFileLineColRangeGetEndColumn(raw) as u32,
            })
        } else if mlirLocationIsACallSite(raw) {
            span_of(mlirLocationCallSiteGetCallee(raw))
        } else if mlirLocationIsAName(raw) {
            span_of(mlirLocationNameGetChildLoc(raw))
        } else if mlirLocationIsAFused(raw) {
            let mut parts = vec![raw; mlirLocationFusedGetNumLocations(raw) as usize];
            mlirLocationFusedGetLocations(raw, parts.as_mut_ptr());
            parts.into_iter().find_map(|part| span_of(part))
        } else {
            None
        }
    }
}
