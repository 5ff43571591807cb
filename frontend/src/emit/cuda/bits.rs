//! The functions of `cuda` that name one arithmetic instruction.

use kdrv_dialects::{BitsFn, MathFn, Scalar};

use super::{Call, Emitter, Number, Result, Value};
use crate::typing;

#[derive(Clone, Copy)]
pub enum Instruction {
    Bits(BitsFn),
    Select,
    Fma,
    Cbrt,
}

pub const ALL: &[(&str, Instruction)] = &[
    ("cuda.popc", Instruction::Bits(BitsFn::Popc)),
    ("cuda.brev", Instruction::Bits(BitsFn::Brev)),
    ("cuda.clz", Instruction::Bits(BitsFn::Clz)),
    ("cuda.ffs", Instruction::Bits(BitsFn::Ffs)),
    ("cuda.selp", Instruction::Select),
    ("cuda.fma", Instruction::Fma),
    ("cuda.cbrt", Instruction::Cbrt),
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn instruction(&self, instruction: Instruction, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let b = self.b();
        let real = |given| self.number_argument(call, given, "a real number", |ty| !ty.is_complex());
        Ok(match instruction {
            Instruction::Bits(function) => {
                let ([given], []) = self.arguments(call, ["x"], [])?;
                let number = self.number_argument(call, given, "an integer", Scalar::is_integer)?;
                let unsigned = if number.ty.bits() == 64 { Scalar::U64 } else { Scalar::U32 };
                let operand = if function == BitsFn::Brev { self.cast(number, unsigned) } else { number };
                let ty = if function == BitsFn::Ffs { Scalar::U32 } else { operand.ty };
                self.result_as(b.bits(function, operand.emit(b)), ty)
            }
            Instruction::Select => {
                let ([test, first, second], []) = self.arguments(call, ["test", "a", "b"], [])?;
                let choices = [real(first)?, real(second)?];
                let ty = typing::unify(choices[0].ty, choices[1].ty);
                let [first, second] = choices.map(|choice| self.cast(choice, ty).emit(b));
                Number::of(b.select(self.cast(real(test)?, Scalar::Bool).emit(b), first, second)).into()
            }
            Instruction::Fma => {
                let ([x, y, z], []) = self.arguments(call, ["a", "b", "c"], [])?;
                let [x, y, z] = self.as_floats([real(x)?, real(y)?, real(z)?]);
                Number::of(b.fma(x, y, z)).into()
            }
            Instruction::Cbrt => {
                let ([x], []) = self.arguments(call, ["a"], [])?;
                Number::of(b.math(MathFn::Cbrt, &self.as_floats([real(x)?]))).into()
            }
        })
    }

    /// All as float32 if arithmetic with a float32 would stay one for each, and else as float64.
    fn as_floats<const N: usize>(&self, numbers: [Number<'m>; N]) -> [kdrv_dialects::Value<'m>; N] {
        let is_single = |ty: Scalar| ty == Scalar::F32 || (ty.bits() <= 16 && ty != Scalar::U16);
        let ty = if numbers.iter().all(|number| is_single(number.ty)) { Scalar::F32 } else { Scalar::F64 };
        numbers.map(|number| self.cast(number, ty).emit(self.b()))
    }
}
