//! Algebraic identities, and one spelling for what has several: a constant goes on the right, and `x - 1` is `x + -1`.

use kdrv_dialects::{BinaryOp, Builder, Op, Scalar, Space, UnaryOp, Value, View};

use crate::analysis::{Range, whole_type};

pub fn rewrite<'m>(op: Op<'m>, view: View<'m>) -> Option<Value<'m>> {
    let b = Builder::before(op);
    match view {
        View::Binary(binary_op, lhs, rhs) => whole_binary(b, binary_op, lhs, rhs, whole_type(lhs)?),
        View::Unary(UnaryOp::Not, operand) => match operand.view() {
            View::Unary(UnaryOp::Not, inner) => Some(inner),
            View::Cmp(predicate, lhs, rhs) if whole_type(lhs).is_some() => Some(b.cmp(predicate.negated(), lhs, rhs)),
            _ => None,
        },
        View::Cmp(predicate, lhs, rhs) if lhs.constant().is_some() && rhs.constant().is_none() => {
            Some(b.cmp(predicate.swapped(), rhs, lhs))
        }
        View::Select(condition, if_true, if_false) => select(b, condition, if_true, if_false),
        View::Cast(operand) => cast(b, operand, op.result().scalar()?),
        View::Bitcast(operand) if whole_type(operand).is_some() => Some(b.cast(operand, whole_type(op.result())?)),
        View::Real(whole) | View::Imag(whole) => match (view, whole.view()) {
            (View::Real(_), View::Complex(part, _)) | (View::Imag(_), View::Complex(_, part)) => Some(part),
            _ => None,
        },
        View::WrapIndex(index, extent) => Some(if index.int()? < 0 { b.add(extent, index) } else { index }),
        View::Extent(array, axis) | View::Stride(array, axis) => layout(b, array, axis, op.name() == "simt.stride"),
        _ => None,
    }
}

/// An extent or a stride of an array that the kernel itself has made.
fn layout<'m>(b: Builder<'m>, array: Value<'m>, axis: usize, is_stride: bool) -> Option<Value<'m>> {
    let (maker, (element, rank)) = (array.defining_op()?, array.ty().array()?);
    match (maker.view(), is_stride) {
        (View::Part(_), _) => Some(maker.operand(2 + axis + if is_stride { rank } else { 0 })),
        (View::Alloc(_), true) => Some(
            b.i64(
                maker.shape()[axis + 1..]
                    .iter()
                    .fold(element.bytes() as i64, |stride, &extent| stride.wrapping_mul(extent)),
            ),
        ),
        (View::Alloc(space), false) if space != Space::Dynamic => Some(b.i64(maker.shape()[axis])),
        _ => None,
    }
}

fn whole_binary<'m>(b: Builder<'m>, op: BinaryOp, lhs: Value<'m>, rhs: Value<'m>, ty: Scalar) -> Option<Value<'m>> {
    use BinaryOp::*;
    let Some(constant) = rhs.int() else {
        return match op {
            Add | Mul | Min | Max | And | Or | Xor if lhs.int().is_some() => Some(b.binary(op, rhs, lhs)),
            Min | Max | And | Or if lhs == rhs => Some(lhs),
            Sub | Xor if lhs == rhs => Some(b.int(ty, 0)),
            _ => None,
        };
    };
    let all_ones = if ty.is_signed() { -1 } else { Range::of(ty).high };
    let is_power = constant > 0 && constant.count_ones() == 1;
    Some(match (op, constant) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | FloorDiv, 1) => lhs,
        (Mul | And | FloorDiv | Mod, 0) => rhs,
        (And, _) if constant == all_ones => lhs,
        (Or, _) if constant == all_ones => rhs,
        (Xor, _) if constant == all_ones => b.not(lhs),
        (Sub, _) => b.add(lhs, b.int(ty, -constant)),
        (FloorDiv, _) if is_power => b.binary(Shr, lhs, b.int(ty, constant.trailing_zeros())),
        (Mod, _) if is_power => b.and(lhs, b.int(ty, constant - 1)),
        (Add, _) => {
            let View::Binary(Add, base, offset) = lhs.view() else { return None };
            b.add(base, b.int(ty, offset.int()? + constant))
        }
        _ => return None,
    })
}

fn select<'m>(b: Builder<'m>, condition: Value<'m>, if_true: Value<'m>, if_false: Value<'m>) -> Option<Value<'m>> {
    if let Some(holds) = condition.int() {
        return Some(if holds != 0 { if_true } else { if_false });
    }
    if if_true == if_false {
        return Some(if_true);
    }
    if let View::Unary(UnaryOp::Not, inner) = condition.view() {
        return Some(b.select(inner, if_false, if_true));
    }
    if if_true.scalar() != Some(Scalar::Bool) {
        return None;
    }
    let known = |arm: Value<'m>, when| if arm == condition { Some(when) } else { arm.int() };
    match (known(if_true, 1), known(if_false, 0)) {
        (_, Some(0)) => Some(b.and(condition, if_true)),
        (Some(1), _) => Some(b.or(condition, if_false)),
        (Some(_), _) => Some(b.and(b.not(condition), if_false)),
        (_, Some(_)) => Some(b.or(b.not(condition), if_true)),
        _ => None,
    }
}

fn cast<'m>(b: Builder<'m>, operand: Value<'m>, to: Scalar) -> Option<Value<'m>> {
    let through = operand.scalar()?;
    if through == to {
        return Some(operand);
    }
    let View::Cast(source) = operand.view() else { return None };
    let from = source.scalar()?;
    let is_whole = whole_type(source).is_some() && through.is_integer();
    let keeps_value = is_whole && Range::of(from).fits(through) || (from, through) == (Scalar::F32, Scalar::F64);
    let keeps_low_bits = is_whole && to.is_integer() && to.bits() <= through.bits();
    // A float's NaN converts to another integer from another width.
    (keeps_value && (is_whole || to.is_float()) || keeps_low_bits).then(|| b.cast(source, to))
}
