//! An MLIR context with only the dialects and passes that kdrv uses.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Once;

use melior::dialect::DialectRegistry;
use mlir_sys::*;

use super::{ffi, location};
use crate::Diagnostic;

/// About how many bytes a thread's context may gather before it is replaced.
const MOST_WEIGHT: usize = 4 << 20;
/// What a compilation is taken to leave, besides its text.
const USE_WEIGHT: usize = 16 << 10;

thread_local! {
    static SHARED: Cell<Option<Context>> = const { Cell::new(None) };
}

/// Owns the types and attributes of its modules, and never frees one.
#[derive(Clone)]
pub struct Context(Rc<Shared>);

struct Shared {
    // Declared first, so that it is dropped before the list that its handler writes to.
    context: melior::Context,
    errors: RefCell<Vec<Diagnostic>>,
    weight: Cell<usize>,
}

impl Context {
    pub fn new() -> Context {
        static PASSES: Once = Once::new();
        PASSES.call_once(register_passes);
        let registry = DialectRegistry::new();
        // SAFETY: the handles are statics, and the registry is alive.
        unsafe {
            for dialect in [
                ffi::mlirGetDialectHandle__num__(),
                ffi::mlirGetDialectHandle__simt__(),
                ffi::mlirGetDialectHandle__array__(),
                mlirGetDialectHandle__arith__(),
                mlirGetDialectHandle__cf__(),
                mlirGetDialectHandle__gpu__(),
                mlirGetDialectHandle__llvm__(),
                mlirGetDialectHandle__math__(),
                mlirGetDialectHandle__nvvm__(),
                mlirGetDialectHandle__scf__(),
            ] {
                mlirDialectHandleInsertDialect(dialect, registry.to_raw());
            }
            ffi::kdrvRegisterTranslations(registry.to_raw());
        }
        let context = melior::Context::new_with_registry(&registry, false);
        let shared = Rc::new(Shared { context, errors: RefCell::default(), weight: Cell::new(0) });
        let raw = shared.context.to_raw();
        // SAFETY: the list lies in the `Rc`, so it does not move, and it outlives the context.
        unsafe {
            mlirContextLoadAllAvailableDialects(raw);
            ffi::kdrvQuietDiagnostics(raw);
            mlirContextAttachDiagnosticHandler(raw, Some(collect), (&raw const shared.errors).cast_mut().cast(), None);
        }
        Context(shared)
    }

    /// This thread's context. Loading the dialects takes longer than most passes, so one serves many compilations.
    pub fn shared() -> Context {
        let context = SHARED.try_with(Cell::take).ok().flatten().unwrap_or_default();
        context.0.errors.take();
        let _ = SHARED.try_with(|slot| slot.set(Some(context.clone())));
        context.weigh(USE_WEIGHT);
        context
    }

    /// Counts what may have been interned. A heavy context is not handed out again, and so ends with its modules.
    pub(super) fn weigh(&self, bytes: usize) {
        self.0.weight.set(self.0.weight.get() + bytes);
        if self.0.weight.get() > MOST_WEIGHT {
            let _ = SHARED.try_with(|slot| slot.set(slot.take().filter(|shared| !Rc::ptr_eq(&shared.0, &self.0))));
        }
    }

    pub fn as_melior(&self) -> &melior::Context {
        &self.0.context
    }

    pub(super) fn raw(&self) -> MlirContext {
        self.0.context.to_raw()
    }

    /// The first error that MLIR has reported since the last call, or else `fallback`.
    pub fn take_error(&self, fallback: &str) -> Diagnostic {
        self.0.errors.take().into_iter().next().unwrap_or_else(|| Diagnostic::new(fallback))
    }
}

impl Default for Context {
    fn default() -> Context {
        Context::new()
    }
}

fn register_passes() {
    // SAFETY: the `Once` keeps threads from changing the global pass registry together.
    unsafe {
        mlirRegisterConversionSCFToControlFlowPass();
        mlirRegisterConversionArithToLLVMConversionPass();
        mlirRegisterConversionConvertControlFlowToLLVMPass();
        mlirRegisterConversionConvertMathToLLVMPass();
        mlirRegisterConversionReconcileUnrealizedCastsPass();
        mlirRegisterConversionUBToLLVMConversionPass();
        mlirRegisterTransformsCSE();
        mlirRegisterTransformsCanonicalizer();
        mlirRegisterTransformsLoopInvariantCodeMotion();
        mlirRegisterTransformsSCCP();
        mlirRegisterTransformsSymbolDCE();
    }
}

unsafe extern "C" fn collect(report: MlirDiagnostic, errors: *mut c_void) -> MlirLogicalResult {
    // SAFETY: `errors` is the context's list, and MLIR keeps the report alive during the call.
    unsafe {
        let text = |report| ffi::printed(|callback, data| mlirDiagnosticPrint(report, callback, data));
        let span = |report| location::span_of(mlirDiagnosticGetLocation(report));
        if mlirDiagnosticGetSeverity(report) == MlirDiagnosticSeverity_MlirDiagnosticError {
            let mut error = Diagnostic::new(text(report)).at(span(report));
            for note in (0..mlirDiagnosticGetNumNotes(report)).map(|index| mlirDiagnosticGetNote(report, index)) {
                error = error.with_note(text(note), span(note));
            }
            (*errors.cast::<RefCell<Vec<Diagnostic>>>()).borrow_mut().push(error);
        }
    }
    MlirLogicalResult { value: 1 }
}
