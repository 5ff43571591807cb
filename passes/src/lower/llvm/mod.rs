//! From the `gpu` stage to a flat module of `llvm.func`s.
//!
//! The two back ends differ only in how a kernel gets its parameters and indices, and in what a `simt.native` becomes.
//! MLIR's own conversions do the rest for both.

mod flush;
mod host;
mod nvvm;
mod nvvm_threads;

use kdrv_dialects::{Attr, Block, Builder, Module, Op, OpSpec, Type, Value};

pub use host::to_host;
pub use nvvm::{limit_resources, to_nvvm};

use super::emit::{Emit, INTERNAL, SHARED};
use crate::Result;

const CONVERSIONS: &str = "convert-arith-to-llvm,convert-cf-to-llvm,convert-ub-to-llvm,reconcile-unrealized-casts";

/// The `gpu` ops that read an index, in the order of the simulator's `Thread`, with their registers in PTX.
const INDICES: [(&str, &str); 4] =
    [("gpu.thread_id", "tid"), ("gpu.block_id", "ctaid"), ("gpu.block_dim", "ntid"), ("gpu.grid_dim", "nctaid")];

trait BackEnd {
    /// Makes the `llvm.func` for a `gpu.func`, and gives it with the values that stand for the parameters.
    fn function<'m>(&self, b: Builder<'m>, source: Op<'m>) -> (Op<'m>, Vec<Value<'m>>);

    /// Row `kind` of [`INDICES`], as an `i32`.
    fn index<'m>(&self, b: Builder<'m>, function: Op<'m>, kind: usize, axis: usize) -> Value<'m>;

    /// The results of a `simt.native`, or `None` if this back end has no such operation.
    fn native<'m>(&self, b: Builder<'m>, function: Op<'m>, native: &Native<'m>) -> Option<Vec<Value<'m>>>;

    /// The address of an array in shared memory, if its global will not do.
    fn shared<'m>(&self, b: Builder<'m>, function: Op<'m>, global: Op<'m>) -> Option<Value<'m>>;
}

struct Native<'m> {
    op: Op<'m>,
    callee: String,
    operands: Vec<Value<'m>>,
    results: Vec<Type>,
    flushes_denormals: bool,
}

impl Native<'_> {
    /// The operand at `position`, if it is an integer constant.
    fn constant(&self, position: usize) -> Option<usize> {
        usize::try_from(self.operands.get(position)?.defining_op()?.attr("value")?.as_int()?).ok()
    }
}

fn is_kernel(function: Op<'_>) -> bool {
    function.has_attr("simt.entry")
}

fn flushes_denormals(function: Op<'_>) -> bool {
    function.has_attr("simt.flush_denormals")
}

fn lower(module: &mut Module, back_end: &impl BackEnd) -> Result {
    module.sweep();
    for container in module.body().ops() {
        if container.name() != "gpu.module" {
            return Err(container.location().error(format!("`{}` lies outside the `gpu.module`", container.name())));
        }
        let (globals, functions): (Vec<_>, Vec<_>) =
            container.body().ops().into_iter().partition(|op| op.name() == "llvm.mlir.global");
        globals.into_iter().for_each(|global| module.body().append(global));
        for source in functions {
            lower_function(Builder::at_end(module.body(), source.location()), source, back_end)?;
        }
        container.erase();
    }
    // It takes long to set up, and few kernels need it.
    if module.body().walk().iter().any(|op| op.name().starts_with("math.")) {
        module.run_pipeline("convert-math-to-llvm")?;
    }
    module.flatten_control_flow()?;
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

fn lower_function<'m>(b: Builder<'m>, source: Op<'m>, back_end: &impl BackEnd) -> Result {
    if source.name() != "gpu.func" || source.blocks().len() != 1 || !source.body().yielded().is_empty() {
        return Err(source
            .location()
            .error("a `gpu.module` may hold only globals, and functions of one block that return nothing"));
    }
    let (function, parameters) = back_end.function(b, source);
    if is_kernel(source) {
        function.set_entry(&source.entry()?);
    } else {
        function.set_attr(INTERNAL.0, &INTERNAL.1);
    }
    source.body().arguments().into_iter().zip(parameters).for_each(|(old, new)| old.replace_with(new));
    let body = b.inside(function.body());
    source.body().body().into_iter().for_each(|op| body.take(op));
    body.effect("llvm.return", &[], &[]);

    for op in function.body().walk() {
        let b = Builder::before(op);
        let index = INDICES.iter().position(|row| row.0 == op.name());
        if let (Some(kind), Some(Attr::Dimension(axis))) = (index, index.and_then(|_| op.attr("dimension"))) {
            op.replace_with(&[b.convert("arith.index_cast", back_end.index(b, function, kind, axis), Type::Index)]);
        } else if op.name() == "simt.native" {
            lower_native(op, function, flushes_denormals(source), back_end)?;
        } else if let Some(address) = shared_global(op).and_then(|global| back_end.shared(b, function, global)) {
            op.replace_with(&[address]);
        }
    }
    Ok(())
}

/// The global in shared memory whose generic address `op` gives.
fn shared_global(op: Op<'_>) -> Option<Op<'_>> {
    let own =
        (op.name() == "llvm.addrspacecast").then(|| op.operand(0)).filter(|own| own.ty() == Type::Pointer(SHARED))?;
    op.module().symbol(&own.defining_op()?.attr("global_name")?.into_string()?)
}

fn lower_native<'m>(op: Op<'m>, function: Op<'m>, flushes_denormals: bool, back_end: &impl BackEnd) -> Result {
    let callee = op.text("callee");
    let results = op.results().iter().map(|result| result.ty()).collect();
    let native = Native { op, callee, operands: op.operands(), results, flushes_denormals };
    match back_end.native(Builder::before(op), function, &native).filter(|values| values.len() == native.results.len())
    {
        // It stays until there are blocks for it to end.
        Some(_) if native.callee == "exit" && op.attr("foreign").is_none() => {}
        Some(values) => op.replace_with(&values),
        None if op.has_attr("foreign") => {
            let error = op
                .location()
                .error(format!("the simulator cannot run `{}`, which is foreign code for a GPU", native.callee));
            return Err(error.with_help("run this kernel on a GPU, or write the function in Python"));
        }
        None => return Err(op.location().error(format!("this back end has no `{}` of these types", native.callee))),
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
    call_defined(b, callee, operands, results)
}

fn call_defined<'m>(b: Builder<'m>, callee: &str, operands: &[Value<'m>], results: &[Type]) -> Vec<Value<'m>> {
    let attrs = &[
        ("callee", Attr::Symbol(callee.into())),
        ("operandSegmentSizes", Attr::I32s(vec![operands.len() as i32, 0])),
        ("op_bundle_sizes", Attr::I32s(Vec::new())),
    ];
    b.op(OpSpec { name: "llvm.call", operands, results: &results[..results.len().min(1)], attrs, regions: &[] })
        .results()
}
