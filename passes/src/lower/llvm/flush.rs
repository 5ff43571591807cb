//! Makes the host treat `f32` denormals as the GPU does under `fastmath`: as zeros of the same sign.

use kdrv_dialects::{Builder, Op, Predicate, Value, ValueMap};

use crate::lower::emit::{Emit, F32, I32};

/// The ops that move a float's bits without computing on them.
const MOVES: [&str; 4] = ["arith.constant", "arith.select", "arith.bitcast", "math.copysign"];
const EXPONENT: i32 = 0x7f80_0000;

pub fn flush_denormals(kernel: Op<'_>) {
    let computes = |op: &Op<'_>| {
        ["arith.", "math.", "simt."].iter().any(|dialect| op.name().starts_with(dialect)) && !MOVES.contains(&op.name())
    };
    for op in kernel.body().walk().into_iter().filter(computes) {
        let is_call = op.has_attr("internal");
        if !is_call && op.operands().iter().chain(&op.results()).any(|value| value.ty() == F32) {
            let b = Builder::before(op);
            op.set_operands(&op.operands().into_iter().map(|operand| flushed(b, operand)).collect::<Vec<_>>());
            let results = b.copy(op, &mut ValueMap::default()).results();
            op.replace_with(&results.into_iter().map(|result| flushed(b, result)).collect::<Vec<_>>());
        }
    }
}

fn flushed<'m>(b: Builder<'m>, value: Value<'m>) -> Value<'m> {
    if value.ty() != F32 {
        return value;
    }
    let masked = |mask: i32| b.same("arith.andi", &[b.convert("arith.bitcast", value, I32), b.literal(I32, mask)]);
    let is_tiny = b.cmpi(Predicate::Eq, false, masked(EXPONENT), b.literal(I32, 0));
    b.choose(is_tiny, b.convert("arith.bitcast", masked(i32::MIN), F32), value)
}
