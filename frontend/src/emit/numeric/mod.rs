//! Functions of numbers: `math`, `operator`, the scalar builtins and the casts.

mod builtins;
mod math;

use std::sync::LazyLock;

use kdrv_dialects::{Diagnostic, MathFn, Scalar};

use super::Emitter;
use super::call::Call;
use super::value::Value;
use crate::syntax::{BinOp, Relation, UnOp};

/// A function that kernels may call.
#[derive(Clone, Copy, PartialEq)]
pub enum Intrinsic {
    Min,
    Max,
    Abs,
    Round,
    Divmod,
    Int,
    Float,
    Bool,
    Complex,
    Math(MathFn),
    Fabs,
    Degrees,
    Radians,
    IsNan,
    IsInf,
    IsFinite,
    Unary(UnOp),
    Binary(BinOp),
    Compare(Relation),
}

/// Those beside the functions of [`MathFn`].
const INTRINSICS: &[(&str, Intrinsic)] = &[
    ("builtins.min", Intrinsic::Min),
    ("builtins.max", Intrinsic::Max),
    ("builtins.abs", Intrinsic::Abs),
    ("builtins.round", Intrinsic::Round),
    ("builtins.divmod", Intrinsic::Divmod),
    ("builtins.pow", Intrinsic::Binary(BinOp::Pow)),
    ("builtins.int", Intrinsic::Int),
    ("builtins.float", Intrinsic::Float),
    ("builtins.bool", Intrinsic::Bool),
    ("builtins.complex", Intrinsic::Complex),
    ("math.fabs", Intrinsic::Fabs),
    ("math.degrees", Intrinsic::Degrees),
    ("math.radians", Intrinsic::Radians),
    ("math.isnan", Intrinsic::IsNan),
    ("math.isinf", Intrinsic::IsInf),
    ("math.isfinite", Intrinsic::IsFinite),
    ("operator.neg", Intrinsic::Unary(UnOp::Minus)),
    ("operator.pos", Intrinsic::Unary(UnOp::Plus)),
    ("operator.invert", Intrinsic::Unary(UnOp::Invert)),
    ("operator.not_", Intrinsic::Unary(UnOp::Not)),
    ("operator.add", Intrinsic::Binary(BinOp::Add)),
    ("operator.sub", Intrinsic::Binary(BinOp::Sub)),
    ("operator.mul", Intrinsic::Binary(BinOp::Mul)),
    ("operator.truediv", Intrinsic::Binary(BinOp::Div)),
    ("operator.floordiv", Intrinsic::Binary(BinOp::FloorDiv)),
    ("operator.mod", Intrinsic::Binary(BinOp::Mod)),
    ("operator.pow", Intrinsic::Binary(BinOp::Pow)),
    ("operator.lshift", Intrinsic::Binary(BinOp::Shl)),
    ("operator.rshift", Intrinsic::Binary(BinOp::Shr)),
    ("operator.and_", Intrinsic::Binary(BinOp::And)),
    ("operator.or_", Intrinsic::Binary(BinOp::Or)),
    ("operator.xor", Intrinsic::Binary(BinOp::Xor)),
    ("operator.eq", Intrinsic::Compare(Relation::Eq)),
    ("operator.ne", Intrinsic::Compare(Relation::Ne)),
    ("operator.lt", Intrinsic::Compare(Relation::Lt)),
    ("operator.le", Intrinsic::Compare(Relation::Le)),
    ("operator.gt", Intrinsic::Compare(Relation::Gt)),
    ("operator.ge", Intrinsic::Compare(Relation::Ge)),
];

fn math_functions() -> impl Iterator<Item = MathFn> {
    MathFn::ALL.iter().copied().filter(|function| *function != MathFn::Rint)
}

fn intrinsic(path: &str) -> Option<Intrinsic> {
    let math = || math_functions().find(|function| path.strip_prefix("math.") == Some(function.name()));
    INTRINSICS.iter().find(|row| row.0 == path).map(|row| row.1).or_else(|| math().map(Intrinsic::Math))
}

/// The dotted path of everything here.
pub fn names() -> impl Iterator<Item = &'static str> {
    static MATH: LazyLock<Vec<String>> =
        LazyLock::new(|| math_functions().map(|function| format!("math.{}", function.name())).collect());
    INTRINSICS.iter().map(|row| row.0).chain(MATH.iter().map(String::as_str))
}

impl<'m> Emitter<'_, 'm> {
    /// The value of the name at `path`, if it is more than a function or a module.
    pub(super) fn numeric_value(&self, _path: &str) -> Option<Value<'m>> {
        None
    }

    /// The result of `call`, or `None` if its function is not one of these.
    pub(super) fn numeric_call(&self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        let Some(intrinsic) = intrinsic(call.path) else { return Ok(None) };
        self.intrinsic(intrinsic, call.name, self.positional(call)?).map(Some)
    }

    /// `float32(x)` and its kin.
    pub(super) fn cast_call(&self, ty: Scalar, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        match self.positional(call)? {
            [value] => Ok(self.coerce(value, ty)?.into()),
            values => Err(self.arity(call.name, "1", values)),
        }
    }
}
