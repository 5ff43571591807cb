//! A module, which owns all the IR that handles point to.

use std::cell::RefCell;

use mlir_sys::*;

use super::{Block, Context, Op, ffi};
use crate::Diagnostic;

/// MLIR parses and verifies by recursion, so deeper text would overflow the stack.
const MAX_NESTING: usize = 256;

/// A `builtin.module`.
pub struct Module {
    raw: MlirModule,
    /// Holds blocks that no op owns. Its first block holds the erased ops.
    pub(super) scratch: MlirRegion,
    /// What `Type::Other` and `Attr::Other` stand for.
    pub(super) other_types: RefCell<Vec<MlirType>>,
    pub(super) other_attrs: RefCell<Vec<MlirAttribute>>,
    context: Context,
}

impl Module {
    pub fn new(context: &Context) -> Module {
        // SAFETY: the context is alive, and the new module is ours.
        unsafe { Module::owning(context, mlirModuleCreateEmpty(mlirLocationUnknownGet(context.raw()))) }
    }

    /// Parses and verifies `text`. Errors name `file`.
    pub fn parse(context: &Context, file: &str, text: &str) -> Result<Module, Diagnostic> {
        if text.contains('\0') {
            return Err(Diagnostic::new(format!("{file} holds a NUL byte, so it is not MLIR text")));
        }
        if nesting(text) > MAX_NESTING {
            return Err(Diagnostic::new(format!("{file} nests brackets more than {MAX_NESTING} deep")));
        }
        context.weigh(text.len());
        // The lexer stops at a NUL, not at the length.
        let terminated = format!("{text}\0");
        let source = ffi::string_ref(&terminated[..text.len()]);
        // SAFETY: both strings outlive the call, and the parsed op is ours.
        unsafe {
            let op = mlirOperationCreateParse(context.raw(), source, ffi::string_ref(file));
            if op.ptr.is_null() {
                return Err(context.take_error("malformed MLIR"));
            }
            let raw = mlirModuleFromOperation(op);
            if raw.ptr.is_null() {
                mlirOperationDestroy(op);
                return Err(Diagnostic::new(format!("{file} must hold one `module`")));
            }
            Ok(Module::owning(context, raw))
        }
    }

    /// # Safety
    /// `raw` must be a module of `context` that nothing else owns.
    unsafe fn owning(context: &Context, raw: MlirModule) -> Module {
        // SAFETY: it takes no arguments.
        let scratch = unsafe { mlirRegionCreate() };
        let (other_types, other_attrs) = Default::default();
        let module = Module { raw, scratch, other_types, other_attrs, context: context.clone() };
        module.block(&[]);
        module
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn op(&self) -> Op<'_> {
        // SAFETY: the module is alive.
        Op { raw: unsafe { mlirModuleGetOperation(self.raw) }, module: self }
    }

    pub fn body(&self) -> Block<'_> {
        // SAFETY: the module is alive.
        Block { raw: unsafe { mlirModuleGetBody(self.raw) }, module: self }
    }

    /// The top-level op called `name`.
    pub fn symbol(&self, name: &str) -> Option<Op<'_>> {
        self.body().ops().into_iter().find(|op| op.symbol().as_deref() == Some(name))
    }

    /// Erases the top-level op called `name`, if there is one.
    pub fn remove_symbol(&self, name: &str) {
        if let Some(op) = self.symbol(name) {
            op.erase();
        }
    }

    /// Frees erased ops and unused blocks. Until then, the ops in an unused block still count as users of values.
    pub fn sweep(&mut self) {
        // SAFETY: `&mut self` shows that no handle is left.
        unsafe { ffi::kdrvClearRegion(self.scratch) };
        self.block(&[]);
    }

    pub fn verify(&self) -> Result<(), Diagnostic> {
        // SAFETY: the module is alive.
        let valid = unsafe { mlirOperationVerify(self.op().raw) };
        if valid { Ok(()) } else { Err(self.context.take_error("the module is not valid")) }
    }

    /// Refuses types that no GPU has, which IR from outside may hold and still verify.
    pub fn check_types(&self) -> Result<(), Diagnostic> {
        // SAFETY: the module is alive.
        let valid = unsafe { ffi::kdrvCheckTypes(self.op().raw) };
        if valid { Ok(()) } else { Err(self.context.take_error("the module has a type that no GPU has")) }
    }

    /// As `convert-scf-to-cf`, in linear time.
    pub fn flatten_control_flow(&mut self) -> Result<(), Diagnostic> {
        self.sweep();
        // SAFETY: the module is alive, and no handle into it is, as it is borrowed mutably.
        let is_flat = unsafe { ffi::kdrvFlattenControlFlow(self.op().raw) };
        if is_flat { Ok(()) } else { self.run_pipeline("convert-scf-to-cf") }
    }

    pub fn to_text(&self, locations: bool) -> String {
        let text = self.op().to_text(locations) + "\n";
        self.context.weigh(text.len());
        text
    }

    /// Runs upstream passes, named as in a textual pipeline: `canonicalize,cse`.
    pub fn run_pipeline(&mut self, pipeline: &str) -> Result<(), Diagnostic> {
        self.sweep();
        let manager = melior::pass::PassManager::new(self.context.as_melior());
        manager.enable_verifier(false);
        let mut parsed = false;
        // SAFETY: the manager and the text outlive the call.
        let complaint = ffi::printed(|callback, data| unsafe {
            let passes = mlirPassManagerGetAsOpPassManager(manager.to_raw());
            parsed = mlirOpPassManagerAddPipeline(passes, ffi::string_ref(pipeline), callback, data).value != 0;
        });
        if !parsed {
            return Err(Diagnostic::new(format!("cannot run `{pipeline}`: {}", complaint.trim())));
        }
        // SAFETY: `&mut self` shows that no handle is left to what the passes free.
        let ran = unsafe { mlirPassManagerRunOnOp(manager.to_raw(), self.op().raw) }.value != 0;
        if ran { Ok(()) } else { Err(self.context.take_error(&format!("`{pipeline}` failed"))) }
    }

    /// Lends the module to code written against melior.
    pub fn with_melior<R>(
        &mut self,
        edit: impl for<'c> FnOnce(&'c melior::Context, &mut melior::ir::Module<'c>) -> R,
    ) -> R {
        self.sweep();
        // SAFETY: melior owns the module until it is taken back. An empty one stands in, in case `edit` panics.
        let mut lent = unsafe {
            let stand_in = mlirModuleCreateEmpty(mlirLocationUnknownGet(self.context.raw()));
            melior::ir::Module::from_raw(std::mem::replace(&mut self.raw, stand_in))
        };
        let result = edit(self.context.as_melior(), &mut lent);
        let returned = std::mem::ManuallyDrop::new(lent).to_raw();
        // SAFETY: nothing refers to the stand-in.
        unsafe { mlirModuleDestroy(std::mem::replace(&mut self.raw, returned)) };
        result
    }

    /// The module as the C API knows it, valid until `self` is next borrowed mutably.
    pub fn to_raw(&self) -> MlirOperation {
        self.op().raw
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: both are ours. The scratch region goes first because its ops may use the module's values.
        unsafe {
            ffi::kdrvClearRegion(self.scratch);
            mlirRegionDestroy(self.scratch);
            mlirModuleDestroy(self.raw);
        }
    }
}

/// The deepest nesting of brackets outside strings and comments.
fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for line in text.lines() {
        let (mut quoted, mut previous) = (false, ' ');
        for c in line.chars() {
            match c {
                '"' if previous != '\\' => quoted = !quoted,
                _ if quoted => {}
                '/' if previous == '/' => break,
                '(' | '[' | '{' | '<' => depth += 1,
                '>' if previous == '-' => {}
                ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            deepest = deepest.max(depth);
            previous = if previous == '\\' { ' ' } else { c };
        }
    }
    deepest
}
