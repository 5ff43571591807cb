//! The GPU's back end.

use kdrv_dialects::{Attr, Builder, Entry, Module, Op, OpSpec, Scalar, Type, Value};

use super::{BackEnd, INDICES, Native, call, function, lower};
use crate::lower::emit::{F32, I32, I64};
use crate::{PassContext, Result};

const F64: Type = Type::Scalar(Scalar::F64);

/// A native's name, operand type and result type, its intrinsic, and the one that flushes denormals if that differs.
const INTRINSICS: &[(&str, Type, Type, &str, Option<&str>)] = &[
    ("sqrt", F32, F32, "sqrt.rn.f", Some("sqrt.rn.ftz.f")),
    ("sqrt", F64, F64, "sqrt.rn.d", None),
    ("sqrt_approx", F32, F32, "sqrt.approx.ftz.f", None),
    ("sin_approx", F32, F32, "sin.approx.ftz.f", None),
    ("cos_approx", F32, F32, "cos.approx.ftz.f", None),
    ("ex2_approx", F32, F32, "ex2.approx.ftz.f32", None),
    ("lg2_approx", F32, F32, "lg2.approx.ftz.f", None),
    ("rcp_approx", F32, F32, "rcp.approx.ftz.f", None),
    ("div_approx", F32, F32, "div.approx.ftz.f", None),
    ("to_signed", F32, I32, "f2i.rz", None),
    ("to_signed", F32, I64, "f2ll.rz", None),
    ("to_signed", F64, I32, "d2i.rz", None),
    ("to_signed", F64, I64, "d2ll.rz", None),
    ("to_unsigned", F32, I32, "f2ui.rz", None),
    ("to_unsigned", F32, I64, "f2ull.rz", None),
    ("to_unsigned", F64, I32, "d2ui.rz", None),
    ("to_unsigned", F64, I64, "d2ull.rz", None),
];

struct Nvvm;

pub fn to_nvvm(module: &mut Module, _context: &mut PassContext) -> Result {
    lower(module, &Nvvm)
}

impl BackEnd for Nvvm {
    fn function<'m>(&self, b: Builder<'m>, kernel: Op<'m>, entry: &Entry) -> Result<(Op<'m>, Vec<Value<'m>>)> {
        let types: Vec<_> = kernel.body().arguments().iter().map(|value| value.ty()).collect();
        let (body, ty) = (b.module().block(&types), b.module().llvm_function_type(&types, None));
        let function = function(b, &kernel.symbol().unwrap_or_default(), ty, Some(body));
        function.set_attr("nvvm.kernel", &Attr::Unit);
        if let Some(promises) = kernel.attr("arg_attrs") {
            function.set_attr("arg_attrs", &promises);
        }
        if entry.options.fastmath {
            function.set_attr("denormal_fp_math_f32", &Attr::str("preserve-sign,preserve-sign"));
        }
        Ok((function, body.arguments()))
    }

    fn index<'m>(&self, b: Builder<'m>, _function: Op<'m>, kind: usize, axis: usize) -> Value<'m> {
        b.value(&format!("nvvm.read.ptx.sreg.{}.{}", INDICES[kind].1, ['x', 'y', 'z'][axis]), &[], I32, &[])
    }

    fn native<'m>(&self, b: Builder<'m>, _function: Op<'m>, native: &Native<'m>) -> Option<Vec<Value<'m>>> {
        let Native { callee, operands, results, flushes_denormals } = native;
        if callee.starts_with("__nv_") {
            return Some(call(b, callee, operands, results));
        }
        let key = (callee.as_str(), operands.first()?.ty(), *results.first()?);
        if key == ("tanh_approx", F32, F32) {
            // LLVM has no intrinsic for it.
            let attrs = &[("asm_string", Attr::str("tanh.approx.f32 $0, $1;")), ("constraints", Attr::str("=f,f"))];
            return Some(b.op(OpSpec { name: "llvm.inline_asm", operands, results, attrs, regions: &[] }).results());
        }
        let &(.., precise, flushing) = INTRINSICS.iter().find(|row| (row.0, row.1, row.2) == key)?;
        let intrinsic = flushing.filter(|_| *flushes_denormals).unwrap_or(precise);
        Some(call(b, &format!("llvm.nvvm.{intrinsic}"), operands, results))
    }
}
