//! The upstream ops that the lowerings emit, one call each.

use kdrv_dialects::{Attr, Builder, OpSpec, Predicate, Scalar, Type, Value};

pub const I8: Type = Type::Int(8);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);
pub const F32: Type = Type::Scalar(Scalar::F32);
pub const POINTER: Type = Type::Pointer(0);

/// The GPU's address spaces.
pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;

pub const INTERNAL: (&str, Attr) = ("linkage", Attr::Keyword("#llvm.linkage<internal>"));
pub const EXTERNAL: (&str, Attr) = ("linkage", Attr::Keyword("#llvm.linkage<external>"));

/// The operations of `llvm.atomicrmw` that are named outside its table.
pub const ATOMIC_ADD: i64 = 1;
pub const ATOMIC_FLOAT_ADD: i64 = 11;
const RELAXED: i64 = 2;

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

    /// `llvm.atomicrmw`, relaxed, among the threads of the device. `operation` is its position in LLVM's list.
    fn read_modify_write(self, operation: i64, pointer: Value<'m>, value: Value<'m>) -> Value<'m> {
        let attrs =
            [("bin_op", Attr::i64(operation)), ("ordering", Attr::i64(RELAXED)), ("syncscope", Attr::str("device"))];
        self.builder().value("llvm.atomicrmw", &[pointer, value], value.ty(), &attrs)
    }

    /// The integer that was there, whether or not it was `expected`.
    fn compare_and_swap(self, pointer: Value<'m>, expected: Value<'m>, new: Value<'m>) -> Value<'m> {
        let (b, relaxed) = (self.builder(), Attr::i64(RELAXED));
        let attrs =
            [("success_ordering", relaxed.clone()), ("failure_ordering", relaxed), ("syncscope", Attr::str("device"))];
        let pair = b.value(
            "llvm.cmpxchg",
            &[pointer, expected, new],
            b.module().llvm_struct_type(&[new.ty(), Type::BOOL]),
            &attrs,
        );
        b.value("llvm.extractvalue", &[pair], new.ty(), &[("position", Attr::I64s(vec![0]))])
    }

    /// A load that is neither repeated nor dropped.
    fn read_volatile(self, pointer: Value<'m>, ty: Type) -> Value<'m> {
        self.builder().value("llvm.load", &[pointer], ty, &[("volatile_", Attr::Unit)])
    }

    /// The generic address of a global that lies in the address space `space`.
    fn address_of(self, global: &str, space: u32) -> Value<'m> {
        let own = self.builder().value(
            "llvm.mlir.addressof",
            &[],
            Type::Pointer(space),
            &[("global_name", Attr::Symbol(global.into()))],
        );
        self.convert("llvm.addrspacecast", own, POINTER)
    }

    /// An `llvm.mlir.global` of bytes. `attrs` give its linkage and contents.
    fn global(self, name: &str, bytes: usize, alignment: usize, space: u32, attrs: &[(&str, Attr)]) {
        let b = self.builder();
        let own = [
            ("sym_name", Attr::str(name)),
            ("global_type", Attr::Type(b.module().llvm_array_type(I8, bytes as u32))),
            ("alignment", Attr::i64(alignment as i64)),
            ("addr_space", Attr::i32(space as usize)),
        ];
        b.op(OpSpec {
            name: "llvm.mlir.global",
            attrs: &[&own, attrs].concat(),
            regions: &[None],
            ..OpSpec::default()
        });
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
