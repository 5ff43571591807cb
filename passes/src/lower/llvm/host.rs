//! The simulator's back end. A kernel becomes `kdrv_entry_NAME(parameters, thread)`, which runs one thread.

use kdrv_dialects::{Builder, Entry, Module, Op, Predicate, Value};

use super::{BackEnd, Native, call, flush, function, lower};
use crate::lower::emit::{Emit, F32, I32, I64, POINTER, bits_of};
use crate::{PassContext, Result};

/// The bytes of a parameter's slot.
const SLOT: usize = 8;

struct Host;

pub fn to_host(module: &mut Module, _context: &mut PassContext) -> Result {
    lower(module, &Host)
}

impl BackEnd for Host {
    fn function<'m>(&self, b: Builder<'m>, kernel: Op<'m>, entry: &Entry) -> Result<(Op<'m>, Vec<Value<'m>>)> {
        if entry.options.fastmath {
            flush::flush_denormals(kernel);
        }
        let body = b.nested(&[POINTER; 2]);
        let slots = body.block().arguments()[0];
        let read = |(at, parameter): (usize, Value<'m>)| {
            body.read(body.offset(slots, body.literal(I64, (at * SLOT) as i64)), parameter.ty(), SLOT)
        };
        let parameters = kernel.body().arguments().into_iter().enumerate().map(read).collect();
        let name = format!("kdrv_entry_{}", kernel.symbol().unwrap_or_default());
        Ok((function(b, &name, b.module().llvm_function_type(&[POINTER; 2], None), Some(body.block())), parameters))
    }

    fn index<'m>(&self, b: Builder<'m>, function: Op<'m>, kind: usize, axis: usize) -> Value<'m> {
        b.read(b.offset(thread(function), b.literal(I64, 4 * (3 * kind + axis) as i64)), I32, 4)
    }

    fn native<'m>(&self, b: Builder<'m>, function: Op<'m>, native: &Native<'m>) -> Option<Vec<Value<'m>>> {
        let Native { callee, operands, results, .. } = native;
        Some(match callee.as_str() {
            "sqrt" => vec![b.same("math.sqrt", operands.get(..1)?)],
            "to_signed" | "to_unsigned" => vec![to_integer(b, native)?],
            "index_fault" | "check_access" => {
                call(b, &format!("kdrv_sim_{callee}"), &[&[thread(function)], &operands[..]].concat(), results)
            }
            _ if callee.starts_with("__nv_") => call(b, callee, operands, results),
            _ if callee.ends_with("_approx") => call(b, &format!("kdrv_sim_{callee}"), operands, results),
            _ => return None,
        })
    }
}

fn thread(function: Op<'_>) -> Value<'_> {
    function.body().arguments()[1]
}

/// The GPU saturates. It gives 0 for a NaN from `f32` to 32 bits, and otherwise sets only the top bit.
fn to_integer<'m>(b: Builder<'m>, native: &Native<'m>) -> Option<Value<'m>> {
    let (value, ty) = (*native.operands.first()?, *native.results.first()?);
    let sign = if native.callee == "to_signed" { 's' } else { 'u' };
    let intrinsic = format!("llvm.fpto{sign}i.sat.i{}.f{}", bits_of(ty), bits_of(value.ty()));
    let saturated = call(b, &intrinsic, &[value], &[ty])[0];
    let of_nan = if (value.ty(), ty) == (F32, I32) { 0 } else { 1i128 << (bits_of(ty).clamp(1, 64) - 1) };
    Some(b.choose(b.cmpf(Predicate::Ne, value, value), b.literal(ty, of_nan), saturated))
}
