//! One kernel of a plan, whose parameters are added as its body asks for them.

use std::cell::RefCell;

use kdrv_dialects::{Attr, BinaryOp, Builder, Entry, IndexKind, KernelOptions, Op, Scalar, Type, Value};
use kdrv_runtime::plan::{Operand, Size, Spelt, Step};
use kdrv_runtime::{ArgType, ArrayType, Layout, Signature};

use super::Lowering;
use crate::kernel::DISCARDS_READS;

/// Below this an index is computed in 32 bits.
const SMALL: usize = 1 << 30;
/// For a kernel that has placed its threads itself.
const MERGE_ONLY: &str = "merge-accesses";

pub struct Kernel<'l, 'm> {
    pub lowering: &'l Lowering<'m>,
    /// The end of its body.
    pub b: Builder<'m>,
    operands: RefCell<Vec<Operand>>,
}

/// How a kernel is launched.
pub struct Launch {
    pub blocks: Size,
    pub threads: usize,
    /// The bytes of dynamic shared memory.
    pub shared: Size,
    /// Whether it is written a thread to a cell, and leaves it to the optimiser to regroup them.
    pub is_plain: bool,
    /// The percentage of shared memory to prefer, unless the user has given one.
    pub carveout: Option<u8>,
    /// What it does, for `explain`.
    pub summary: String,
}

impl Launch {
    pub fn new(blocks: Size, threads: usize, summary: String) -> Launch {
        Launch { blocks, threads, shared: Size::Fixed(0), is_plain: false, carveout: None, summary }
    }
}

impl<'l, 'm> Kernel<'l, 'm> {
    /// `op` gives its source line.
    pub fn new(lowering: &'l Lowering<'m>, op: Op<'m>) -> Self {
        Kernel { lowering, b: Builder::before(op).nested(&[]), operands: RefCell::default() }
    }

    /// The parameter that receives `operand`.
    pub fn parameter(&self, operand: Operand, ty: impl Into<Type>) -> Value<'m> {
        let mut operands = self.operands.borrow_mut();
        match operands.iter().position(|known| *known == operand) {
            Some(position) => self.b.block().arguments()[position],
            None => {
                operands.push(operand);
                self.b.block().add_argument(ty.into())
            }
        }
    }

    pub fn array(&self, operand: Operand, element: Scalar, rank: usize) -> Value<'m> {
        self.parameter(operand, Type::Array { element, rank })
    }

    /// An `si64`, whose range the index analysis knows.
    pub fn size(&self, b: Builder<'m>, size: &Size) -> Value<'m> {
        if let Size::Fixed(count) = size {
            return b.i64(*count as i64);
        }
        let given = b.binary(BinaryOp::Max, self.parameter(Operand::Size(size.clone()), Type::I64), b.i64(0));
        if self.lowering.shapes.at_most(size, SMALL) {
            b.binary(BinaryOp::Min, given, b.i64(SMALL as i64))
        } else {
            given
        }
    }

    /// An index along x, as an `si64`.
    pub fn index(&self, kind: IndexKind) -> Value<'m> {
        self.b.cast(self.b.index(kind, 0), Scalar::I64)
    }

    /// Adds its launch to the plan, and the kernel to the module unless an earlier one is the same.
    pub fn launch(self, Launch { blocks, threads, shared, is_plain, carveout, summary }: Launch) {
        let (function, mut plan) = (self.lowering.function, self.lowering.plan.borrow_mut());
        let symbol = format!("{}_step{}", function.symbol().unwrap_or_default(), plan.steps.len() + 1);
        let arg_type = |parameter: &Value<'m>| match parameter.ty() {
            Type::Array { element, rank } => ArgType::Array(ArrayType { element, rank, layout: Layout::Any }),
            _ => ArgType::Scalar(parameter.element()),
        };
        let signature = Signature { args: self.b.block().arguments().iter().map(arg_type).collect() };
        let mut options: KernelOptions = self.lowering.entry.options.clone();
        options.carveout = options.carveout.or(carveout);
        if !is_plain {
            options.launch_bounds = vec![threads as u32];
            options.pipeline = options.pipeline.filter(|list| list == "none").or(Some(MERGE_ONLY.into()));
        }
        let operands = self.operands.into_inner();
        let parameters = operands.iter().map(|operand| name_of(operand, &plan.parameters)).collect();
        let entry = Entry { name: symbol.clone(), signature, parameters, options, ..Entry::default() };
        let kernel = Builder::before(function).at(self.b.location()).kernel(&symbol, &entry, self.b.block());
        if self.lowering.entry.is_checked && !is_plain {
            kernel.set_attr(DISCARDS_READS, &Attr::Unit);
        }
        // A message may name an array that the user gave. The other names differ from turn to turn.
        let named = entry.parameters.iter().zip(&entry.signature.args).zip(&operands);
        let given = named.filter(|((_, ty), operand)| matches!(ty, ArgType::Array(_)) && is_argument(operand));
        let manner =
            Entry { name: String::new(), parameters: given.map(|((name, _), _)| name.clone()).collect(), ..entry };
        let first = self.lowering.twins.borrow_mut().first(manner, kernel);
        if first != kernel {
            kernel.erase();
        }
        let kernel = first.symbol().unwrap_or(symbol);
        plan.steps.push(Step { kernel, blocks, threads: threads as u32, shared, operands, summary });
    }
}

fn name_of(operand: &Operand, arguments: &[String]) -> String {
    match operand {
        Operand::Argument(position) => arguments[*position].clone(),
        Operand::Buffer(position) => format!("buffer {}", position + 1),
        Operand::Size(size) => Spelt(size, arguments).to_string(),
        Operand::View(whole, _) => name_of(whole, arguments),
    }
}

fn is_argument(operand: &Operand) -> bool {
    match operand {
        Operand::View(whole, _) => is_argument(whole),
        _ => matches!(operand, Operand::Argument(_)),
    }
}
