//! The upstream ops that the lowerings emit, one call each.

use kdrv_dialects::{Attr, Builder, Predicate, Scalar, Type, Value};

pub const I8: Type = Type::Int(8);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);
pub const F32: Type = Type::Scalar(Scalar::F32);
pub const POINTER: Type = Type::Pointer(0);

/// The type that holds a real number or a boolean from the `gpu` stage on.
pub fn signless(ty: Scalar) -> Type {
    if ty.is_integer() { Type::Int(ty.bits()) } else { ty.into() }
}

pub fn bits_of(ty: Type) -> u32 {
    match ty {
        Type::BOOL => 1,
        Type::Int(bits) => bits,
        Type::Scalar(scalar) => scalar.bits(),
        _ => 64,
    }
}

pub trait Emit<'m>: Copy {
    fn builder(self) -> Builder<'m>;

    /// An op whose result has the type of its first operand.
    fn same(self, name: &str, operands: &[Value<'m>]) -> Value<'m> {
        self.builder().value(name, operands, operands[0].ty(), &[])
    }

    fn convert(self, name: &str, operand: Value<'m>, ty: Type) -> Value<'m> {
        if operand.ty() == ty { operand } else { self.builder().value(name, &[operand], ty, &[]) }
    }

    /// An integer, or a float with this integer's value.
    fn literal(self, ty: Type, value: impl Into<i128>) -> Value<'m> {
        match ty {
            Type::Scalar(float) if float.is_float() => self.real_literal(float, value.into() as f64),
            _ => self.builder().value("arith.constant", &[], ty, &[("value", Attr::Int(value.into(), ty))]),
        }
    }

    fn real_literal(self, ty: Scalar, value: f64) -> Value<'m> {
        self.builder().value("arith.constant", &[], ty, &[("value", Attr::Float(value, ty))])
    }

    fn resize(self, operand: Value<'m>, ty: Type, signed: bool) -> Value<'m> {
        let widen = if signed { "arith.extsi" } else { "arith.extui" };
        self.convert(if bits_of(ty) < bits_of(operand.ty()) { "arith.trunci" } else { widen }, operand, ty)
    }

    fn cmpi(self, predicate: Predicate, signed: bool, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        // `arith` lists eq, ne, the four signed orders and the four unsigned ones.
        let code = predicate as i64 + if signed || predicate <= Predicate::Ne { 0 } else { 4 };
        self.builder().value("arith.cmpi", &[lhs, rhs], Type::BOOL, &[("predicate", Attr::i64(code))])
    }

    fn cmpf(self, predicate: Predicate, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        // oeq, une, olt, ole, ogt and oge.
        let code = [1, 13, 4, 5, 2, 3][predicate as usize];
        self.builder().value("arith.cmpf", &[lhs, rhs], Type::BOOL, &[("predicate", Attr::i64(code))])
    }

    fn choose(self, condition: Value<'m>, if_true: Value<'m>, if_false: Value<'m>) -> Value<'m> {
        self.builder().value("arith.select", &[condition, if_true, if_false], if_true.ty(), &[])
    }

    /// `pointer` moved on by a number of bytes.
    fn offset(self, pointer: Value<'m>, bytes: Value<'m>) -> Value<'m> {
        let attrs = [("elem_type", Attr::Type(I8)), ("rawConstantIndices", Attr::I32s(vec![i32::MIN]))];
        self.builder().value("llvm.getelementptr", &[pointer, bytes], pointer.ty(), &attrs)
    }

    fn read(self, pointer: Value<'m>, ty: Type, alignment: usize) -> Value<'m> {
        self.builder().value("llvm.load", &[pointer], ty, &[("alignment", Attr::i64(alignment as i64))])
    }

    fn write(self, pointer: Value<'m>, value: Value<'m>, alignment: usize) {
        self.builder().effect("llvm.store", &[value, pointer], &[("alignment", Attr::i64(alignment as i64))]);
    }

    /// A `simt.native` with one result.
    fn device(self, callee: &str, operands: &[Value<'m>], ty: Type) -> Value<'m> {
        self.builder().native(callee, operands, &[ty])[0]
    }
}

impl<'m> Emit<'m> for Builder<'m> {
    fn builder(self) -> Builder<'m> {
        self
    }
}
