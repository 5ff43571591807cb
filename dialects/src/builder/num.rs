//! The ops of the `num` dialect.

use super::{Builder, OpSpec, kind};
use crate::{Attr, BinaryOp, BitsFn, Const, MathFn, Predicate, Scalar, Type, UnaryOp, Value};

impl<'m> Builder<'m> {
    /// `value` converted to `ty`, which may be any scalar type. An integer wraps, and a float rounds.
    pub fn constant(self, ty: Scalar, value: Const) -> Value<'m> {
        if ty.is_complex() {
            return self.complex(self.constant(ty.real_part(), value), self.float(ty.real_part(), 0.0));
        }
        let attr = match value {
            Const::Int(whole) if ty == Scalar::Bool => Attr::Int((whole != 0).into(), Type::BOOL),
            Const::Float(real) if ty == Scalar::Bool => Attr::Int((real != 0.0).into(), Type::BOOL),
            // Through f64, a large integer would be rounded twice.
            Const::Int(whole) if ty == Scalar::F32 => Attr::Float((whole as f32).into(), ty),
            Const::Int(whole) if ty.is_float() => Attr::Float(whole as f64, ty),
            Const::Float(real) if ty.is_float() => Attr::Float(real, ty),
            Const::Int(whole) => Attr::Int(whole, ty.into()),
            Const::Float(real) => Attr::Int(real as i128, ty.into()),
        };
        self.value("num.constant", &[], ty, &[("value", attr)])
    }

    pub fn int(self, ty: Scalar, value: impl Into<i128>) -> Value<'m> {
        self.constant(ty, Const::Int(value.into()))
    }

    pub fn i64(self, value: i64) -> Value<'m> {
        self.int(Scalar::I64, value)
    }

    pub fn bool(self, value: bool) -> Value<'m> {
        self.int(Scalar::Bool, value)
    }

    pub fn float(self, ty: Scalar, value: f64) -> Value<'m> {
        self.constant(ty, Const::Float(value))
    }

    pub fn unary(self, op: UnaryOp, operand: Value<'m>) -> Value<'m> {
        self.value(op.name(), &[operand], operand.ty(), &[])
    }

    pub fn not(self, operand: Value<'m>) -> Value<'m> {
        self.unary(UnaryOp::Not, operand)
    }

    pub fn binary(self, op: BinaryOp, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.value(op.name(), &[lhs, rhs], lhs.ty(), &[])
    }

    pub fn add(self, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.binary(BinaryOp::Add, lhs, rhs)
    }

    pub fn sub(self, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.binary(BinaryOp::Sub, lhs, rhs)
    }

    pub fn mul(self, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.binary(BinaryOp::Mul, lhs, rhs)
    }

    pub fn and(self, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.binary(BinaryOp::And, lhs, rhs)
    }

    pub fn or(self, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.binary(BinaryOp::Or, lhs, rhs)
    }

    pub fn fma(self, a: Value<'m>, b: Value<'m>, c: Value<'m>) -> Value<'m> {
        self.value("num.fma", &[a, b, c], a.ty(), &[])
    }

    pub fn powi(self, base: Value<'m>, exponent: Value<'m>) -> Value<'m> {
        self.value("num.powi", &[base, exponent], base.ty(), &[])
    }

    pub fn math(self, function: MathFn, arguments: &[Value<'m>]) -> Value<'m> {
        self.value("num.math", arguments, arguments[0].ty(), &[("function", Attr::i32(function as usize))])
    }

    pub fn bits(self, function: BitsFn, operand: Value<'m>) -> Value<'m> {
        self.value("num.bits", &[operand], operand.ty(), &[kind(function as usize)])
    }

    /// `__nv_NAME`. The last `outputs` of `results` are those that it writes through pointers.
    pub fn libdevice(self, name: &str, operands: &[Value<'m>], results: &[Scalar], outputs: usize) -> Vec<Value<'m>> {
        let results: Vec<_> = results.iter().map(|&ty| Type::Scalar(ty)).collect();
        let attrs = &[("callee", Attr::str(name)), ("outputs", Attr::i32(outputs))];
        self.op(OpSpec { name: "num.libdevice", operands, results: &results, attrs, regions: &[] }).results()
    }

    pub fn cmp(self, predicate: Predicate, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        self.value("num.cmp", &[lhs, rhs], Type::BOOL, &[("predicate", Attr::i32(predicate as usize))])
    }

    pub fn is_in(self, needle: Value<'m>, candidates: &[Value<'m>]) -> Value<'m> {
        self.value("num.in", &[&[needle], candidates].concat(), Type::BOOL, &[])
    }

    pub fn select(self, condition: Value<'m>, if_true: Value<'m>, if_false: Value<'m>) -> Value<'m> {
        self.value("num.select", &[condition, if_true, if_false], if_true.ty(), &[])
    }

    /// `operand` itself if it has the type already.
    pub fn cast(self, operand: Value<'m>, ty: Scalar) -> Value<'m> {
        if operand.scalar() == Some(ty) { operand } else { self.value("num.cast", &[operand], ty, &[]) }
    }

    pub fn bitcast(self, operand: Value<'m>, ty: Scalar) -> Value<'m> {
        if operand.scalar() == Some(ty) { operand } else { self.value("num.bitcast", &[operand], ty, &[]) }
    }

    pub fn complex(self, real: Value<'m>, imag: Value<'m>) -> Value<'m> {
        let ty = if real.scalar() == Some(Scalar::F32) { Scalar::C64 } else { Scalar::C128 };
        self.value("num.complex", &[real, imag], ty, &[])
    }

    pub fn real(self, operand: Value<'m>) -> Value<'m> {
        self.value("num.real", &[operand], operand.scalar().map_or(Scalar::F64, Scalar::real_part), &[])
    }

    pub fn imag(self, operand: Value<'m>) -> Value<'m> {
        self.value("num.imag", &[operand], operand.scalar().map_or(Scalar::F64, Scalar::real_part), &[])
    }
}
