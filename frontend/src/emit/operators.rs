//! Casts and arithmetic. Integer constants are folded, so that they can index tuples and settle branches.

use kdrv_dialects::{BinaryOp, Const, Diagnostic, MathFn, Scalar, UnaryOp};

use super::value::{Leaf, Number, Value};
use super::{Emitter, Result};
use crate::syntax::{BinOp, UnOp};
use crate::{host, typing};

/// A cast whose result is plain. The others are left to the `num` dialect.
fn folded_cast(value: Const, ty: Scalar) -> Option<Const> {
    match (value, ty) {
        (Const::Int(value), Scalar::Bool) => Some(Const::Int((value != 0).into())),
        (Const::Float(value), Scalar::Bool) => Some(Const::Int((value != 0.0).into())),
        (Const::Int(value), Scalar::F32) => Some(Const::Float((value as f32).into())),
        (Const::Float(value), Scalar::F32) => Some(Const::Float((value as f32).into())),
        (Const::Int(value), Scalar::F64) => Some(Const::Float(value as f64)),
        (Const::Float(_), Scalar::F64) => Some(value),
        _ if !ty.is_integer() => None,
        (Const::Int(value), _) => Some(Const::Int(host::wrap(value, ty))),
        (Const::Float(value), _) => {
            let whole = value as i128;
            (value.is_finite() && host::wrap(whole, ty) == whole).then_some(Const::Int(whole))
        }
    }
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn cast(&self, number: Number<'m>, ty: Scalar) -> Number<'m> {
        match number.leaf {
            _ if number.ty == ty => number,
            Leaf::Known(_, value) if let Some(value) = folded_cast(value, ty) => Number::known(ty, value),
            _ => {
                let b = self.b();
                Number::of(b.cast(number.emit(b), ty))
            }
        }
    }

    /// The conversion of a store or of a call such as `float32(x)`.
    pub(super) fn coerce(&self, value: &Value<'m>, ty: Scalar) -> Result<Number<'m>, Diagnostic> {
        let refusal = || self.error(format!("cannot convert {} to {ty}", value.describe()));
        match &self.plain(value) {
            Value::Number(number) if number.ty.is_complex() && !ty.is_complex() && ty != Scalar::Bool => {
                Err(refusal().with_help("take its `.real`, its `.imag` or its `abs()`"))
            }
            Value::Number(number) => Ok(self.cast(*number, ty)),
            _ => Err(refusal()),
        }
    }

    pub(super) fn not(&self, flag: Number<'m>) -> Number<'m> {
        match flag.leaf {
            Leaf::Known(..) => Number::bool(flag.as_int() == Some(0)),
            Leaf::Ir(value) => match value.defining_op().filter(|op| op.name() == UnaryOp::Not.name()) {
                Some(negation) => Number::of(negation.operand(0)),
                None => Number::of(self.b().not(value)),
            },
        }
    }

    /// `a & b` or `a | b`, of two bools.
    pub(super) fn logical(&self, op: BinOp, a: Number<'m>, b: Number<'m>) -> Number<'m> {
        let decisive = op == BinOp::Or;
        match (a.leaf.as_bool(), b.leaf.as_bool()) {
            (Some(known), _) => [b, a][usize::from(known == decisive)],
            (_, Some(known)) => [a, b][usize::from(known == decisive)],
            _ => self.apply(if decisive { BinaryOp::Or } else { BinaryOp::And }, a, b),
        }
    }

    /// A `num` op of two operands of one type.
    pub(super) fn apply(&self, op: BinaryOp, left: Number<'m>, right: Number<'m>) -> Number<'m> {
        let b = self.b();
        Number::of(b.binary(op, left.emit(b), right.emit(b)))
    }

    pub(super) fn unary(&self, op: UnOp, operand: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        if op == UnOp::Not {
            return Ok(self.not(self.truth(operand)?));
        }
        let refusal = || self.refuse_operands(op.symbol(), &[operand]);
        let Value::Number(number) = &self.plain(operand) else { return Err(refusal()) };
        let overload = typing::unary(op, number.ty).ok_or_else(refusal)?;
        let ty = overload.operands[0];
        let number = self.cast(*number, ty);
        let result = match (op, number.leaf) {
            (UnOp::Plus, _) => number,
            _ if ty == Scalar::Bool => self.not(number),
            (_, Leaf::Known(_, Const::Int(value))) => {
                Number::known(ty, Const::Int(host::wrap(if op == UnOp::Minus { -value } else { !value }, ty)))
            }
            (_, Leaf::Known(_, Const::Float(value))) => Number::known(ty, Const::Float(-value)),
            (_, Leaf::Ir(value)) => {
                Number::of(self.b().unary(if op == UnOp::Minus { UnaryOp::Neg } else { UnaryOp::Not }, value))
            }
        };
        Ok(self.cast(result, overload.result))
    }

    pub(super) fn binary(&self, op: BinOp, left: &Value<'m>, right: &Value<'m>) -> Result<Value<'m>, Diagnostic> {
        let (left, right) = (self.plain(left), self.plain(right));
        let [left, adapted] = &self.adapted_pair(&left, &right);
        // A whole exponent is applied by squaring, whatever the base.
        let right = if op == BinOp::Pow && self.number(&right).is_ok_and(|power| power.ty.is_integer()) {
            &right
        } else {
            adapted
        };
        match (left, right) {
            (Value::Number(a), Value::Number(b)) if let Some(folded) = self.literal_arithmetic(op, *a, *b) => {
                Ok(folded.into())
            }
            (Value::Static(a), Value::Static(b)) if let Some(joined) = host::binary(op, a, b) => self.constant(&joined),
            _ if let Some(result) = self.time_arithmetic(op, left, right) => Ok(result),
            (Value::Number(a), Value::Number(b)) if let Some(overload) = typing::binary(op, a.ty, b.ty) => {
                self.check_division(op, *a, *b, overload.result);
                let [a_type, b_type] = overload.operands;
                if op == BinOp::Pow && overload.result.is_complex() {
                    let base = self.cast(*a, a_type);
                    let power = if b.ty.is_integer() {
                        self.power(base, *b)
                    } else {
                        self.complex_pow(base, self.cast(*b, b_type))
                    };
                    return Ok(power.into());
                }
                Ok(self.arithmetic(op, self.cast(*a, a_type), self.cast(*b, b_type), overload.result).into())
            }
            _ => match (op, left.as_tuple(), right.as_tuple()) {
                (BinOp::Add, Some(a), Some(b)) => self.checked_tuple([a, b].concat()),
                _ => Err(self.refuse_operands(op.symbol(), &[left, right])),
            },
        }
    }

    /// Arithmetic on offsets and counts, in int64.
    pub(super) fn int(&self, op: BinOp, left: Number<'m>, right: Number<'m>) -> Number<'m> {
        match (op, left.as_int(), right.as_int()) {
            (BinOp::Add, Some(0), _) | (BinOp::Mul, Some(1), _) | (BinOp::Mul, _, Some(0)) => {
                self.cast(right, Scalar::I64)
            }
            (BinOp::Add, _, Some(0)) | (BinOp::Mul, _, Some(1)) | (BinOp::Mul, Some(0), _) => {
                self.cast(left, Scalar::I64)
            }
            _ => self.arithmetic(op, left, right, Scalar::I64),
        }
    }

    /// One of two numbers of one type.
    pub(super) fn either(&self, condition: Number<'m>, then: Number<'m>, otherwise: Number<'m>) -> Number<'m> {
        Number { ty: then.ty, leaf: self.select(condition, then.leaf, otherwise.leaf) }
    }

    pub(super) fn arithmetic(&self, op: BinOp, left: Number<'m>, right: Number<'m>, ty: Scalar) -> Number<'m> {
        let left = self.cast(left, ty);
        let right = if op == BinOp::Pow { right } else { self.cast(right, ty) };
        if let (Some(a), Some(b)) = (left.as_int(), right.as_int())
            && (!matches!(op, BinOp::Shl | BinOp::Shr) || (0..64).contains(&b))
            && let Some(value) = host::whole(op, a, b)
        {
            return Number::known(ty, Const::Int(host::wrap(value, ty)));
        }
        let op = match op {
            BinOp::Pow if right.ty.is_integer() => return self.power(left, right),
            BinOp::Pow => return self.math(MathFn::Pow, &[left, right]),
            BinOp::Add => BinaryOp::Add,
            BinOp::Sub => BinaryOp::Sub,
            BinOp::Mul => BinaryOp::Mul,
            BinOp::Div => BinaryOp::Div,
            BinOp::FloorDiv => BinaryOp::FloorDiv,
            BinOp::Mod => BinaryOp::Mod,
            BinOp::Shl => BinaryOp::Shl,
            BinOp::Shr => BinaryOp::Shr,
            BinOp::And => BinaryOp::And,
            BinOp::Or => BinaryOp::Or,
            BinOp::Xor => BinaryOp::Xor,
        };
        self.apply(op, left, right)
    }

    pub(super) fn power(&self, base: Number<'m>, exponent: Number<'m>) -> Number<'m> {
        let b = self.b();
        Number::of(b.powi(base.emit(b), exponent.emit(b)))
    }

    pub(super) fn real(&self, number: Number<'m>) -> Number<'m> {
        if number.ty.is_complex() { Number::of(self.b().real(number.emit(self.b()))) } else { number }
    }

    pub(super) fn imag(&self, number: Number<'m>) -> Number<'m> {
        match number.ty.is_complex() {
            true => Number::of(self.b().imag(number.emit(self.b()))),
            false => self.cast(Number::i64(0), number.ty),
        }
    }

    pub(super) fn refuse_operands(&self, name: &str, operands: &[&Value<'m>]) -> Diagnostic {
        let shapes: Vec<_> = operands.iter().map(|operand| operand.shape().to_string()).collect();
        let error = self.error(format!(
            "`{name}` cannot be applied to {}",
            if shapes.is_empty() { "this".into() } else { shapes.join(" and ") }
        ));
        let is_float = |value: &&Value| matches!(value, Value::Number(number) if number.ty.is_float());
        if operands.iter().any(|operand| operand.is_array()) {
            error.with_help("a thread works on one element at a time: index the array, as in `x[i]`")
        } else if ["&", "|", "^", "<<", ">>", "~"].contains(&name) && operands.iter().any(is_float) {
            error.with_help("it takes integers: convert with `int()`")
        } else {
            error
        }
    }
}
