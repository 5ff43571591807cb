//! NumPy 2's rules for types (NEP 50).

use kdrv_dialects::Scalar::{self, *};

use super::{Item, Result};

/// In the order in which NumPy tries them.
pub const ALL: &[Scalar] = &[Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, C64, C128];

pub fn dtype_named(name: &str) -> Option<Scalar> {
    Some(match name {
        "bool_" | "?" => Bool,
        "int" | "int_" | "intp" | "longlong" => I64,
        "intc" => I32,
        "uint" | "uintp" | "ulonglong" => U64,
        "half" => F16,
        "single" | "f" => F32,
        "float" | "double" | "d" => F64,
        "csingle" => C64,
        "complex" | "cdouble" => C128,
        _ => {
            let is_code = |ty: &Scalar| ty.names().get(1) == Some(&name) && *ty != Bool;
            *ALL.iter().find(|ty| ty.name() == name || is_code(ty))?
        }
    })
}

pub fn is_inexact(ty: Scalar) -> bool {
    ty.is_float() || ty.is_complex()
}

/// The type in which work on `ty` is done.
pub fn working(ty: Scalar) -> Scalar {
    if ty == F16 { F32 } else { ty }
}

/// The type of a mean.
pub fn inexact(ty: Scalar) -> Scalar {
    if is_inexact(ty) { ty } else { F64 }
}

/// The type of a sum.
pub fn widened(ty: Scalar) -> Scalar {
    match ty {
        _ if is_inexact(ty) => ty,
        _ if ty.is_unsigned() => U64,
        _ => I64,
    }
}

pub fn range_of(ty: Scalar) -> std::ops::RangeInclusive<i128> {
    let least = if ty.is_signed() { -1i128 << (ty.bits() - 1) } else { 0 };
    least..=least + (1 << ty.bits()) - 1
}

fn kind(ty: Scalar) -> u8 {
    u8::from(ty != Bool) + u8::from(is_inexact(ty)) + u8::from(ty.is_complex())
}

pub fn is_safe(from: Scalar, to: Scalar) -> bool {
    let (own, room) = (from.real_part().bytes(), to.real_part().bytes());
    match () {
        () if from == Bool => true,
        () if kind(from) > kind(to) || from.is_signed() && to.is_unsigned() => false,
        () if from.is_integer() && is_inexact(to) => own < room || room == 8,
        () if from.is_unsigned() && to.is_signed() => own < room,
        () => own <= room,
    }
}

pub fn is_same_kind(from: Scalar, to: Scalar) -> bool {
    kind(from) <= kind(to) && !(from.is_signed() && to.is_unsigned())
}

/// The first of `types` that holds all of `given`.
pub fn first_holding(types: &[Scalar], given: &[Scalar]) -> Option<Scalar> {
    types.iter().copied().find(|&ty| given.iter().all(|&own| is_safe(own, ty)))
}

/// The type that each operand counts as. A Python number counts only if it is of a higher kind than the arrays.
pub fn counted_types(operands: &[Item]) -> Result<Vec<Scalar>> {
    let (weak, strong): (Vec<_>, Vec<_>) = operands.iter().partition(|item| matches!(item, Item::Weak(_)));
    let mut types = strong.into_iter().map(Item::element).collect::<Result<Vec<_>>>()?;
    let common = first_holding(ALL, &types).unwrap_or(C128);
    for number in weak {
        match number.element()? {
            own if kind(own) <= kind(common) => {}
            C128 if matches!(common, F16 | F32) => types.push(C64),
            U64 if operands.len() > 1 => types.push(I64),
            own => types.push(own),
        }
    }
    Ok(types)
}

pub fn result_type(operands: &[Item]) -> Result<Scalar> {
    Ok(first_holding(ALL, &counted_types(operands)?).unwrap_or(C128))
}
