//! The functions of `math`: an instruction where the GPU has one, and otherwise libdevice.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

use kdrv_dialects::{BitsFn, Builder, MathFn, Op, Predicate, Scalar, Value};

use crate::lower::emit::{Emit, F32};

const FIRST_WITH_TANH: u32 = 75;

pub fn lower<'m>(b: Builder<'m>, function: MathFn, arguments: &[Value<'m>], approx: bool, arch: u32) -> Value<'m> {
    let ty = arguments[0].ty();
    if ty.scalar().is_some_and(|ty| ty.bits() == 16) {
        let widened: Vec<_> = arguments.iter().map(|&argument| b.convert("arith.extf", argument, F32)).collect();
        return b.convert("arith.truncf", lower(b, function, &widened, false, arch), ty);
    }
    if let Some(fast) = (approx && ty == F32).then(|| approximate(b, function, arguments, arch)).flatten() {
        return fast;
    }
    let libdevice = |name| b.device(&format!("__nv_{name}{}", if ty == F32 { "f" } else { "" }), arguments, ty);
    match function {
        MathFn::Sqrt => b.device("sqrt", arguments, ty),
        MathFn::Floor => b.same("math.floor", arguments),
        MathFn::Ceil => b.same("math.ceil", arguments),
        MathFn::Trunc => b.same("math.trunc", arguments),
        MathFn::Rint => b.same("math.roundeven", arguments),
        MathFn::Copysign => b.same("math.copysign", arguments),
        MathFn::Gamma => libdevice("tgamma"),
        _ => libdevice(function.name()),
    }
}

pub fn bits<'m>(b: Builder<'m>, op: Op<'m>, operand: Value<'m>) -> Value<'m> {
    match BitsFn::ALL[op.kind()] {
        BitsFn::Popc => b.same("math.ctpop", &[operand]),
        BitsFn::Brev => b.same("llvm.intr.bitreverse", &[operand]),
        BitsFn::Clz => b.same("math.ctlz", &[operand]),
        BitsFn::Ffs => {
            let (zero, one) = (b.literal(operand.ty(), 0), b.literal(operand.ty(), 1));
            let place = b.same("arith.addi", &[b.same("math.cttz", &[operand]), one]);
            b.choose(b.cmpi(Predicate::Eq, false, operand, zero), zero, place)
        }
    }
}

fn approximate<'m>(b: Builder<'m>, function: MathFn, arguments: &[Value<'m>], arch: u32) -> Option<Value<'m>> {
    let x = arguments[0];
    let fast = |name: &str, operand| b.device(&format!("{name}_approx"), &[operand], F32);
    let number = |value| b.real_literal(Scalar::F32, value);
    let times = |value, factor| b.same("arith.mulf", &[value, number(factor)]);
    Some(match function {
        MathFn::Sqrt => fast("sqrt", x),
        MathFn::Sin => fast("sin", x),
        MathFn::Cos => fast("cos", x),
        MathFn::Tan => b.device("div_approx", &[fast("sin", x), fast("cos", x)], F32),
        MathFn::Exp2 => fast("ex2", x),
        MathFn::Exp => fast("ex2", times(x, LOG2_E)),
        MathFn::Log2 => fast("lg2", x),
        MathFn::Log => times(fast("lg2", x), LN_2),
        MathFn::Log10 => times(fast("lg2", x), LOG10_2),
        MathFn::Pow => fast("ex2", b.same("arith.mulf", &[fast("lg2", x), arguments[1]])),
        MathFn::Tanh if arch >= FIRST_WITH_TANH => fast("tanh", x),
        MathFn::Tanh => {
            let share = fast("rcp", b.same("arith.addf", &[fast("ex2", times(x, 2.0 * LOG2_E)), number(1.0)]));
            b.same("math.fma", &[share, number(-2.0), number(1.0)])
        }
        _ => return None,
    })
}
