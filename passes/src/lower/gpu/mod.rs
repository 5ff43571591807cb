//! Lowers `num` and `simt` to `gpu`, `arith`, `math`, `scf` and LLVM's memory ops.
//!
//! Signedness is decided here. A value becomes a list of parts: a complex number has two, and an array has its address,
//! its extents and its strides. What upstream lacks stays behind as `simt.native`.

mod control;
mod math;
mod memory;
mod scalar;

use std::collections::HashMap;

use kdrv_dialects::{Attr, Block, Builder, Effect, IndexKind, Module, Op, OpSpec, Scalar, Type, Value, View};
use kdrv_runtime::sim::Site;

use super::emit::{Emit, I8, I32, I64, POINTER, signless};
use crate::analysis::{Analysis, Range};
use crate::kernel::Kernel;
use crate::simplify::expand_all;
use crate::{PassContext, Result};

/// What the simulator is told of each access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    None,
    /// Each index, against its extent.
    Indices,
    /// The address, against the allocations and its alignment.
    Accesses,
}

struct Lowering<'a, 'm> {
    kernel: &'a Kernel<'m>,
    analysis: Analysis<'a, 'm>,
    parts: HashMap<Value<'m>, Vec<Value<'m>>>,
    arch: u32,
    checks: Checks,
    sites: &'a mut Vec<Site>,
}

/// Gives the accesses that the checks name by number.
pub fn to_gpu(module: &mut Module, context: &mut PassContext, checks: Checks) -> Result<Vec<Site>> {
    module.sweep();
    let mut sites = Vec::new();
    if let Some(stray) = module.body().ops().into_iter().find(|op| op.name() != "simt.kernel") {
        return Err(cannot_lower(stray));
    }
    let top = Builder::at_end(module.body(), module.op().location());
    let inside = top.nested(&[]);
    for kernel in Kernel::all(module)? {
        expand_all(kernel.op);
        let (analysis, parts) = (Analysis::of(&kernel), HashMap::new());
        Lowering { kernel: &kernel, analysis, parts, arch: context.arch, checks, sites: &mut sites }
            .function(inside)?;
        kernel.op.erase();
    }
    let attrs = &[("sym_name", Attr::str("kernels"))];
    top.op(OpSpec { name: "gpu.module", attrs, regions: &[Some(inside.block())], ..OpSpec::default() });
    module.sweep();
    Ok(sites)
}

fn cannot_lower(op: Op<'_>) -> kdrv_dialects::Diagnostic {
    op.location().error(format!("`{}` cannot be lowered here", op.name()))
}

/// The types of a value's parts.
fn part_types(ty: Type) -> Vec<Type> {
    match ty {
        Type::Scalar(Scalar::C64) => vec![Scalar::F32.into(); 2],
        Type::Scalar(Scalar::C128) => vec![Scalar::F64.into(); 2],
        Type::Scalar(scalar) => vec![signless(scalar)],
        Type::Array { rank, .. } => [vec![POINTER], vec![I64; 2 * rank]].concat(),
        _ => vec![ty],
    }
}

impl<'m> Lowering<'_, 'm> {
    fn function(&mut self, b: Builder<'m>) -> Result {
        let kernel = self.kernel;
        let body = b.at(kernel.op.location()).nested(&[]);
        // Other threads' stores must show after a barrier or a fence, which `noalias` would deny.
        let interacts = kernel.op.body().walk().iter().any(|op| op.own_effect() == Effect::Unknown);
        let mut promises = Vec::new();
        for parameter in kernel.body().arguments() {
            let is_bool = parameter.ty() == Type::BOOL;
            let types = if is_bool { vec![I8] } else { part_types(parameter.ty()) };
            let mut parts: Vec<_> = types.into_iter().map(|ty| body.block().add_argument(ty)).collect();
            let first = promises.len();
            promises.resize(first + parts.len(), Attr::Dict(Vec::new()));
            let promise = |name: &str| (name.to_owned(), Attr::Unit);
            if is_bool {
                parts[0] = memory::to_bool(body, parts[0]);
            } else if kernel.is_constant(parameter) {
                promises[first] = Attr::Dict(vec![promise("llvm.noalias"), promise("llvm.readonly")]);
            } else if kernel.facts_of(parameter).disjoint && !interacts {
                promises[first] = Attr::Dict(vec![promise("llvm.noalias")]);
            }
            self.parts.insert(parameter, parts);
        }
        self.block(body, kernel.body())?;
        body.effect("gpu.return", &[], &[]);

        let types: Vec<_> = body.block().arguments().iter().map(|value| value.ty()).collect();
        let attrs = &[
            ("sym_name", Attr::str(kernel.op.symbol().unwrap_or_default())),
            ("function_type", Attr::Type(b.module().function_type(&types, &[]))),
            ("arg_attrs", Attr::List(promises)),
            ("gpu.kernel", Attr::Unit),
        ];
        let spec = OpSpec { name: "gpu.func", attrs, regions: &[Some(body.block())], ..OpSpec::default() };
        b.at(kernel.op.location()).op(spec).set_entry(&kernel.entry);
        Ok(())
    }

    /// Lowers all of `block` but its terminator, and gives the parts of that terminator's operands.
    fn block(&mut self, b: Builder<'m>, block: Block<'m>) -> Result<Vec<Value<'m>>> {
        for op in block.body() {
            let parts = self.op(b.at(op.location()), op)?;
            self.bind(&op.results(), &parts);
        }
        Ok(self.all(&block.yielded()))
    }

    /// The parts of all the results.
    fn op(&mut self, b: Builder<'m>, op: Op<'m>) -> Result<Vec<Value<'m>>> {
        let rank = |array: Value<'m>| array.ty().array().map_or(0, |(_, rank)| rank);
        Ok(match op.view() {
            View::If(_) => self.branch(b, op)?,
            View::For { .. } => self.for_loop(b, op)?,
            View::While => self.while_loop(b, op)?,
            View::Load(array) => self.load(b, op, array),
            View::Store(array) => self.store(b, op, array),
            View::Complex(..) => self.all(&op.operands()),
            View::Real(whole) => vec![self.parts[&whole][0]],
            View::Imag(whole) => vec![self.parts[&whole][1]],
            View::Extent(array, axis) => vec![self.parts[&array][1 + axis]],
            View::Stride(array, axis) => vec![self.parts[&array][1 + rank(array) + axis]],
            View::Index(kind, axis) => vec![self.index(b, op.result(), kind, axis)],
            View::Select(condition, if_true, if_false) => {
                let pairs = self.parts[&if_true].iter().zip(&self.parts[&if_false]);
                pairs.map(|(&first, &second)| b.choose(self.one(condition), first, second)).collect()
            }
            View::Other | View::Call => self.foreign(b, op)?,
            view => vec![self.scalar(b, op, view).ok_or_else(|| cannot_lower(op))?],
        })
    }

    /// An upstream op that an added pass has written, on types that need no lowering.
    fn foreign(&self, b: Builder<'m>, op: Op<'m>) -> Result<Vec<Value<'m>>> {
        let is_known = ["arith.", "math.", "llvm.", "nvvm."].iter().any(|dialect| op.name().starts_with(dialect));
        let is_plain = op.operands().iter().chain(&op.results()).all(|value| part_types(value.ty()) == [value.ty()]);
        if !is_known || !is_plain || !op.regions().is_empty() {
            return Err(cannot_lower(op));
        }
        let mut map = kdrv_dialects::ValueMap::default();
        map.set_all(&op.operands(), &self.all(&op.operands()));
        Ok(b.copy(op, &mut map).results())
    }

    fn index(&self, b: Builder<'m>, result: Value<'m>, kind: IndexKind, axis: usize) -> Value<'m> {
        let read = |name| {
            b.convert("arith.index_cast", b.value(name, &[], Type::Index, &[("dimension", Attr::Dimension(axis))]), I32)
        };
        let block_dim =
            || self.kernel.block_shape().map_or_else(|| read("gpu.block_dim"), |shape| b.literal(I32, shape[axis]));
        let ty = if self.analysis.range(result).fits(Scalar::I32) { I32 } else { I64 };
        let threads_in =
            |blocks| b.same("arith.muli", &[b.resize(blocks, ty, false), b.resize(block_dim(), ty, false)]);
        match kind {
            IndexKind::Thread => read("gpu.thread_id"),
            IndexKind::Block => read("gpu.block_id"),
            IndexKind::BlockDim => block_dim(),
            IndexKind::GridDim => read("gpu.grid_dim"),
            IndexKind::GridSize => b.resize(threads_in(read("gpu.grid_dim")), I64, true),
            IndexKind::Global => {
                let parts = [threads_in(read("gpu.block_id")), b.resize(read("gpu.thread_id"), ty, false)];
                b.resize(b.same("arith.addi", &parts), I64, true)
            }
        }
    }

    /// The part of a value that has only one.
    fn one(&self, value: Value<'m>) -> Value<'m> {
        self.parts[&value][0]
    }

    fn all(&self, values: &[Value<'m>]) -> Vec<Value<'m>> {
        values.iter().flat_map(|value| self.parts[value].iter().copied()).collect()
    }

    fn bind(&mut self, values: &[Value<'m>], mut parts: &[Value<'m>]) {
        for &value in values {
            let (own, rest) = parts.split_at(part_types(value.ty()).len());
            self.parts.insert(value, own.to_vec());
            parts = rest;
        }
    }

    /// The range of an operand of `user`.
    fn range(&self, value: Value<'m>, user: Op<'m>) -> Range {
        self.analysis.range_in(value, user.parent_block())
    }
}
