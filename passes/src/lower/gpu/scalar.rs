//! Arithmetic. Each case that LLVM leaves undefined, such as a zero divisor or an oversized shift, gets the value that
//! `num` promises, unless the ranges rule it out.

use kdrv_dialects::{BinaryOp, Builder, Const, Op, Predicate, Scalar, Type, UnaryOp, Value, View};

use super::{Lowering, math};
use crate::lower::emit::{Emit, F32, I32, I64, signless};

impl<'m> Lowering<'_, 'm> {
    pub(super) fn scalar(&self, b: Builder<'m>, op: Op<'m>, view: View<'m>) -> Option<Value<'m>> {
        let (ty, operands) = (op.result().scalar()?, self.all(&op.operands()));
        Some(match view {
            View::Constant(Const::Int(value)) => b.literal(signless(ty), value),
            View::Constant(Const::Float(value)) => b.real_literal(ty, value),
            View::Unary(unary_op, _) => unary(b, unary_op, operands[0], ty),
            View::Binary(BinaryOp::Div, ..) if op.is_approx() && ty == Scalar::F32 => {
                b.device("div_approx", &operands, F32)
            }
            View::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, ..) => self.divide(b, op, ty),
            View::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) => self.shift(b, op, ty),
            View::Binary(binary_op, ..) => b.same(binary_name(binary_op, ty)?, &operands),
            View::Fma(..) => b.same("math.fma", &operands),
            View::Math(function) => math::lower(b, function, &operands, op.is_approx(), self.unit.arch),
            View::Cmp(predicate, lhs, _) if lhs.scalar()?.is_float() => b.cmpf(predicate, operands[0], operands[1]),
            View::Cmp(predicate, lhs, _) => b.cmpi(predicate, lhs.scalar()?.is_signed(), operands[0], operands[1]),
            View::Cast(operand) => cast(b, operands[0], operand.scalar()?, ty),
            View::Bitcast(_) => b.convert("arith.bitcast", operands[0], signless(ty)),
            View::WrapIndex(..) => {
                let is_negative = b.cmpi(Predicate::Lt, true, operands[0], b.literal(I64, 0));
                b.choose(is_negative, b.same("arith.addi", &operands), operands[0])
            }
            _ => return None,
        })
    }

    fn divide(&self, b: Builder<'m>, op: Op<'m>, ty: Scalar) -> Value<'m> {
        let wants_quotient = op.name() == BinaryOp::FloorDiv.name();
        let [(lhs, left), (rhs, right)] = [0, 1].map(|at| (self.one(op.operand(at)), self.range(op.operand(at), op)));
        let number = |value: i32| b.literal(signless(ty), value);
        let is = |value: i32| right.contains(value.into()).then(|| b.cmpi(Predicate::Eq, false, rhs, number(value)));
        let unless =
            |case: Option<Value<'m>>, special, usual| case.map_or(usual, |case| b.choose(case, special, usual));
        let (by_zero, by_minus_one) = (is(0), is(-1));
        let divisor = unless(by_zero, number(1), unless(by_minus_one, number(1), rhs));

        let result = if left.low >= 0 && right.low >= 0 {
            b.same(if wants_quotient { "arith.divui" } else { "arith.remui" }, &[lhs, divisor])
        } else {
            let remainder = b.same("arith.remsi", &[lhs, divisor]);
            let signs_differ = b.cmpi(Predicate::Lt, true, b.same("arith.xori", &[remainder, divisor]), number(0));
            let steps_down = b.same("arith.andi", &[signs_differ, b.cmpi(Predicate::Ne, false, remainder, number(0))]);
            let (truncated, step) = if wants_quotient {
                (b.same("arith.divsi", &[lhs, divisor]), number(-1))
            } else {
                (remainder, divisor)
            };
            b.choose(steps_down, b.same("arith.addi", &[truncated, step]), truncated)
        };
        // The remainder by the stand-in divisor is 0 already.
        match wants_quotient {
            true => unless(by_zero, number(0), unless(by_minus_one, b.same("arith.subi", &[number(0), lhs]), result)),
            false => result,
        }
    }

    fn shift(&self, b: Builder<'m>, op: Op<'m>, ty: Scalar) -> Value<'m> {
        let (value, by, range) = (self.one(op.operand(0)), self.one(op.operand(1)), self.range(op.operand(1), op));
        let is_left = op.name() == BinaryOp::Shl.name();
        let name = if is_left {
            "arith.shli"
        } else if ty.is_signed() {
            "arith.shrsi"
        } else {
            "arith.shrui"
        };
        if range.low >= 0 && range.high < ty.bits().into() {
            return b.same(name, &[value, by]);
        }
        let (by, most) = (b.resize(by, I32, ty.is_signed()), b.literal(I32, ty.bits() - 1));
        let shifted = b.same(name, &[value, b.resize(b.same("arith.minui", &[by, most]), value.ty(), false)]);
        match name {
            "arith.shrsi" => shifted,
            _ => b.choose(b.cmpi(Predicate::Gt, false, by, most), b.literal(value.ty(), 0), shifted),
        }
    }
}

fn unary<'m>(b: Builder<'m>, op: UnaryOp, operand: Value<'m>, ty: Scalar) -> Value<'m> {
    match op {
        UnaryOp::Neg if ty.is_float() => b.same("arith.negf", &[operand]),
        UnaryOp::Neg => b.same("arith.subi", &[b.literal(operand.ty(), 0), operand]),
        UnaryOp::Abs if ty.is_float() => b.same("math.absf", &[operand]),
        UnaryOp::Abs if ty.is_signed() => b.same("math.absi", &[operand]),
        UnaryOp::Abs => operand,
        UnaryOp::Not => b.same("arith.xori", &[operand, b.literal(operand.ty(), -1)]),
    }
}

fn binary_name(op: BinaryOp, ty: Scalar) -> Option<&'static str> {
    let [float, signed, unsigned] = match op {
        BinaryOp::Add => ["arith.addf", "arith.addi", "arith.addi"],
        BinaryOp::Sub => ["arith.subf", "arith.subi", "arith.subi"],
        BinaryOp::Mul => ["arith.mulf", "arith.muli", "arith.muli"],
        BinaryOp::Min => ["arith.minnumf", "arith.minsi", "arith.minui"],
        BinaryOp::Max => ["arith.maxnumf", "arith.maxsi", "arith.maxui"],
        BinaryOp::Div => ["arith.divf"; 3],
        BinaryOp::And => ["arith.andi"; 3],
        BinaryOp::Or => ["arith.ori"; 3],
        BinaryOp::Xor => ["arith.xori"; 3],
        _ => return None,
    };
    Some(if ty.is_float() {
        float
    } else if ty.is_signed() {
        signed
    } else {
        unsigned
    })
}

fn cast<'m>(b: Builder<'m>, value: Value<'m>, from: Scalar, to: Scalar) -> Value<'m> {
    match (from.is_float(), to.is_float()) {
        _ if from == to => value,
        (true, _) if from.bits() == 16 && to != Scalar::F32 => {
            cast(b, b.convert("arith.extf", value, F32), Scalar::F32, to)
        }
        (true, true) => {
            b.convert(if to.bits() > from.bits() { "arith.extf" } else { "arith.truncf" }, value, to.into())
        }
        (true, false) if to == Scalar::Bool => b.cmpf(Predicate::Ne, value, b.literal(value.ty(), 0)),
        (true, false) => float_to_integer(b, value, to),
        (false, true) => b.convert(if from.is_signed() { "arith.sitofp" } else { "arith.uitofp" }, value, to.into()),
        (false, false) if to == Scalar::Bool => b.cmpi(Predicate::Ne, false, value, b.literal(value.ty(), 0)),
        (false, false) => b.resize(value, signless(to), from.is_signed()),
    }
}

/// The GPU saturates at 16, 32 or 64 bits, and an 8-bit result is the low half of the 16-bit one.
fn float_to_integer<'m>(b: Builder<'m>, value: Value<'m>, to: Scalar) -> Value<'m> {
    let name = if to.is_signed() { "to_signed" } else { "to_unsigned" };
    if to.bits() >= 32 {
        return b.device(name, &[value], signless(to));
    }
    let (low, high) = if to.is_signed() { (-32_768, 32_767) } else { (0, 65_535) };
    let whole = b.device("to_signed", &[value], I32);
    let mut whole =
        b.same("arith.minsi", &[b.same("arith.maxsi", &[whole, b.literal(I32, low)]), b.literal(I32, high)]);
    if value.ty() == Type::Scalar(Scalar::F64) {
        whole = b.choose(b.cmpf(Predicate::Ne, value, value), b.literal(I32, 0x8000), whole);
    }
    b.resize(whole, signless(to), false)
}
