//! From the `gpu` stage to a flat module of `llvm.func`s.
//!
//! The two back ends differ only in how a kernel gets its parameters and indices, and in what a `simt.native` becomes.
//! MLIR's own conversions do the rest for both.

mod flush;
mod host;
mod nvvm;

use kdrv_dialects::{Attr, Block, Builder, Entry, Module, Op, OpSpec, Type, Value};

pub use host::to_host;
pub use nvvm::to_nvvm;

use super::emit::Emit;
use crate::Result;

const CONVERSIONS: &str = "convert-scf-to-cf,convert-math-to-llvm,convert-arith-to-llvm,convert-cf-to-llvm,\
                           convert-ub-to-llvm,reconcile-unrealized-casts";

/// The `gpu` ops that read an index, in the order of the simulator's `Thread`, with their registers in PTX.
const INDICES: [(&str, &str); 4] =
    [("gpu.thread_id", "tid"), ("gpu.block_id", "ctaid"), ("gpu.block_dim", "ntid"), ("gpu.grid_dim", "nctaid")];

trait BackEnd {
    /// Makes the `llvm.func` for `kernel`, and gives it with the values that stand for the kernel's parameters.
    fn function<'m>(&self, b: Builder<'m>, kernel: Op<'m>, entry: &Entry) -> Result<(Op<'m>, Vec<Value<'m>>)>;

    /// Row `kind` of [`INDICES`], as an `i32`.
    fn index<'m>(&self, b: Builder<'m>, function: Op<'m>, kind: usize, axis: usize) -> Value<'m>;

    /// The results of a `simt.native`, or `None` if this back end has no such operation.
    fn native<'m>(&self, b: Builder<'m>, function: Op<'m>, native: &Native<'m>) -> Option<Vec<Value<'m>>>;
}

struct Native<'m> {
    callee: String,
    operands: Vec<Value<'m>>,
    results: Vec<Type>,
    flushes_denormals: bool,
}

fn lower(module: &mut Module, back_end: &impl BackEnd) -> Result {
    module.sweep();
    for container in module.body().ops() {
        if container.name() != "gpu.module" {
            return Err(container.location().error(format!("`{}` lies outside the `gpu.module`", container.name())));
        }
        for kernel in container.body().ops() {
            lower_kernel(Builder::at_end(module.body(), kernel.location()), kernel, back_end)?;
        }
        container.erase();
    }
    module.run_pipeline(CONVERSIONS)?;
    for op in module.body().walk() {
        // Upstream's conversion of a branch leaves this where the translation to LLVM IR does not look.
        op.adopt_attr("loop_annotation");
        if op.name() == "simt.native" && !op.is_erased() {
            end_thread(op);
        }
    }
    match module.body().walk().into_iter().find(|op| !op.name().starts_with("llvm.") && !op.name().starts_with("nvvm."))
    {
        Some(left) => Err(left.location().error(format!("`{}` has no lowering to LLVM", left.name()))),
        None => Ok(()),
    }
}

fn lower_kernel<'m>(b: Builder<'m>, kernel: Op<'m>, back_end: &impl BackEnd) -> Result {
    if kernel.name() != "gpu.func" || kernel.blocks().len() != 1 {
        return Err(kernel.location().error("a `gpu.module` may hold only kernels, each of one block"));
    }
    let entry = kernel.entry()?;
    let (function, parameters) = back_end.function(b, kernel, &entry)?;
    function.set_entry(&entry);
    kernel.body().arguments().into_iter().zip(parameters).for_each(|(old, new)| old.replace_with(new));
    let body = b.inside(function.body());
    kernel.body().body().into_iter().for_each(|op| body.take(op));
    body.effect("llvm.return", &[], &[]);

    for op in function.body().walk() {
        let b = Builder::before(op);
        if let (Some(kind), Some(Attr::Dimension(axis))) =
            (INDICES.iter().position(|row| row.0 == op.name()), op.attr("dimension"))
        {
            op.replace_with(&[b.convert("arith.index_cast", back_end.index(b, function, kind, axis), Type::Index)]);
        } else if op.name() == "simt.native" {
            let callee = op.attr("callee").and_then(Attr::into_string).unwrap_or_default();
            let results = op.results().iter().map(|result| result.ty()).collect();
            let native = Native { callee, operands: op.operands(), results, flushes_denormals: entry.options.fastmath };
            if native.callee != "exit" || !native.results.is_empty() {
                let values =
                    back_end.native(b, function, &native).filter(|values| values.len() == native.results.len());
                let unknown =
                    || op.location().error(format!("this back end has no `{}` of these types", native.callee));
                op.replace_with(&values.ok_or_else(unknown)?);
            }
        }
    }
    Ok(())
}

/// `exit` becomes a return, which `scf` could not express.
fn end_thread(exit: Op<'_>) {
    let rest: Vec<_> = std::iter::successors(Some(exit), |op| op.next()).collect();
    if rest.iter().all(|op| op.results().is_empty()) {
        Builder::before(exit).effect("llvm.return", &[], &[]);
        rest.into_iter().for_each(Op::erase);
    }
}

/// An `llvm.func`. With no body it is a declaration.
fn function<'m>(b: Builder<'m>, name: &str, ty: Type, body: Option<Block<'m>>) -> Op<'m> {
    let attrs = &[("sym_name", Attr::str(name)), ("function_type", Attr::Type(ty))];
    b.op(OpSpec { name: "llvm.func", attrs, regions: &[body], ..OpSpec::default() })
}

/// Calls a function that is defined elsewhere, and declares it if it is new.
fn call<'m>(b: Builder<'m>, callee: &str, operands: &[Value<'m>], results: &[Type]) -> Vec<Value<'m>> {
    let module = b.module();
    if module.symbol(callee).is_none() {
        let ty = module
            .llvm_function_type(&operands.iter().map(|value| value.ty()).collect::<Vec<_>>(), results.first().copied());
        function(Builder::at_end(module.body(), module.unknown_location()), callee, ty, None);
    }
    let attrs = &[
        ("callee", Attr::Symbol(callee.into())),
        ("operandSegmentSizes", Attr::I32s(vec![operands.len() as i32, 0])),
        ("op_bundle_sizes", Attr::I32s(Vec::new())),
    ];
    b.op(OpSpec { name: "llvm.call", operands, results: &results[..results.len().min(1)], attrs, regions: &[] })
        .results()
}
