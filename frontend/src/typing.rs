//! Numba's typing of scalars.
//!
//! An operation has a list of overloads. The one chosen needs the fewest lossy conversions, then the fewest changes
//! of kind, then the fewest widenings; the first listed wins a tie. Where control flow joins, types unify as NumPy
//! promotes them.

use kdrv_runtime::Scalar::{self, *};

pub use crate::syntax::{BinOp, Relation, UnOp};

/// The types that an operation converts its operands to, and that of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overload<const N: usize> {
    pub operands: [Scalar; N],
    pub result: Scalar,
}

const INTEGERS: [Scalar; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];
const INTEGER_PAIRS: [Overload<2>; 4] = [of([I64, I64], I64), of([I64, U64], I64), of([U64, I64], I64), same(U64)];
const FLOATS: [Overload<2>; 2] = [same(F32), same(F64)];
const HALVES_AND_COMPLEX: [Overload<2>; 4] = [same(C64), same(C128), same(F16), same(BF16)];

const fn of<const N: usize>(operands: [Scalar; N], result: Scalar) -> Overload<N> {
    Overload { operands, result }
}

const fn same<const N: usize>(ty: Scalar) -> Overload<N> {
    of([ty; N], ty)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Conversion {
    Exact,
    Widening,
    /// To another kind of number. Numba counts every integer as safe in a float64.
    Safe,
    Lossy,
}

fn conversion(from: Scalar, to: Scalar) -> Option<Conversion> {
    let kind = |ty: Scalar| (ty.is_signed() && ty.is_integer(), ty.is_unsigned(), ty.is_float(), ty.is_complex());
    let part = if to.is_complex() { to.bytes() / 2 } else { to.bytes() };
    let safe = match from {
        _ if from == to => return Some(Conversion::Exact),
        C64 | C128 if !to.is_complex() => return None,
        Bool => to != BF16,
        _ if kind(from) == kind(to) && from.bytes() < to.bytes() => return Some(Conversion::Widening),
        F16 | BF16 | F32 | F64 => to.is_complex() && from.bytes() <= part,
        C64 | C128 => false,
        _ if to.is_integer() => from.is_unsigned() && from.bytes() < to.bytes(),
        _ => match (to, part) {
            (Bool | BF16, _) => false,
            (_, 2) => from == I8,
            (_, 4) => matches!(from, I8 | I16 | U8),
            _ => true,
        },
    };
    Some(if safe { Conversion::Safe } else { Conversion::Lossy })
}

fn choose<const N: usize>(
    overloads: impl IntoIterator<Item = Overload<N>>,
    operands: [Scalar; N],
    worst: Conversion,
) -> Option<Overload<N>> {
    let rated = overloads.into_iter().filter_map(|overload| {
        let mut counts = [0; 4];
        for (from, to) in operands.into_iter().zip(overload.operands) {
            counts[conversion(from, to).filter(|conversion| *conversion <= worst)? as usize] += 1;
        }
        Some(([counts[3], counts[2], counts[1]], overload))
    });
    rated.min_by_key(|(rating, _)| *rating).map(|(_, overload)| overload)
}

fn widest(ty: Scalar) -> Scalar {
    if ty.is_unsigned() { U64 } else { I64 }
}

/// `left op right`, or `None` if the operator does not take these types.
pub fn binary(op: BinOp, left: Scalar, right: Scalar) -> Option<Overload<2>> {
    let pairs = INTEGER_PAIRS.into_iter();
    let lossy = |overloads: &mut dyn Iterator<Item = _>| choose(overloads, [left, right], Conversion::Lossy);
    match op {
        BinOp::Add | BinOp::Sub | BinOp::Mul => lossy(&mut pairs.chain(FLOATS).chain(HALVES_AND_COMPLEX)),
        BinOp::Div => lossy(&mut pairs.map(|pair| of(pair.operands, F64)).chain(FLOATS).chain(HALVES_AND_COMPLEX)),
        BinOp::FloorDiv | BinOp::Mod => lossy(&mut pairs.chain(FLOATS)),
        BinOp::Pow => {
            let by_squaring = [F32, F64].into_iter().flat_map(|base| [I32, I64, U64].map(|n| of([base, n], base)));
            lossy(&mut pairs.chain(by_squaring).chain(FLOATS).chain([same(C64), same(C128)]))
        }
        BinOp::Shl | BinOp::Shr => {
            let shifts = INTEGERS.into_iter().flat_map(|ty| [U64, I64].map(|count| of([ty, count], widest(ty))));
            choose(shifts, [left, right], Conversion::Safe)
        }
        BinOp::And | BinOp::Or | BinOp::Xor => {
            choose([same(Bool)].into_iter().chain(pairs), [left, right], Conversion::Safe)
        }
    }
}

/// `op operand`. An integer is negated or inverted at its own width, and then widened.
pub fn unary(op: UnOp, operand: Scalar) -> Option<Overload<1>> {
    match (op, operand) {
        (UnOp::Not, _) | (UnOp::Invert, Bool) => Some(same(Bool)),
        (_, Bool) => Some(same(I64)),
        _ if operand.is_integer() => Some(of([operand], widest(operand))),
        (UnOp::Invert, _) => None,
        _ => Some(same(operand)),
    }
}

/// The type in which Numba compares two numbers.
pub fn comparison(relation: Relation, left: Scalar, right: Scalar) -> Option<Scalar> {
    let complex: &[Scalar] = if matches!(relation, Relation::Eq | Relation::Ne) { &[C64, C128] } else { &[] };
    let types = [&[Bool], &INTEGERS[..], &[F32, F64], complex, &[F16, BF16]].concat();
    choose(types.into_iter().map(same), [left, right], Conversion::Lossy).map(|overload| overload.result)
}

/// The type of a variable that holds either type where branches or trips of a loop meet.
pub fn unify(a: Scalar, b: Scalar) -> Scalar {
    let holds = |wide: Scalar, narrow: Scalar| match (narrow, wide) {
        (U8, F16) | (U16, F32 | C64) => true,
        _ => conversion(narrow, wide).is_some_and(|conversion| conversion <= Conversion::Safe),
    };
    let by_size = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64, C64];
    by_size.into_iter().find(|wide| holds(*wide, a) && holds(*wide, b)).unwrap_or(C128)
}

/// `min` and `max`, which take no bools.
pub fn extremum(a: Scalar, b: Scalar) -> Option<Scalar> {
    (a != Bool && b != Bool).then(|| unify(a, b))
}

/// The counter of `range(start, stop, step)`, over the arguments that were given.
pub fn range(arguments: &[Scalar]) -> Option<Scalar> {
    fn counter<const N: usize>(arguments: [Scalar; N]) -> Option<Scalar> {
        choose([I32, I64, U64].map(same), arguments, Conversion::Lossy).map(|overload| overload.result)
    }
    match *arguments {
        [stop] => counter([stop]),
        [start, stop] => counter([start, stop]),
        [start, stop, step] => counter([start, stop, step]),
        _ => None,
    }
}

/// A function of `math` with one argument. `keeps_half` is for those that have a float16 form.
pub fn math_unary(operand: Scalar, keeps_half: bool) -> Option<Scalar> {
    match operand {
        C64 | C128 => None,
        F16 | BF16 if keeps_half => Some(operand),
        F16 | BF16 | F32 => Some(F32),
        _ => Some(F64),
    }
}

/// `math.copysign`, `fmod`, `remainder` and `nextafter`.
pub fn math_binary(left: Scalar, right: Scalar) -> Option<Overload<2>> {
    choose(FLOATS, [left, right], Conversion::Lossy)
}

/// `math.atan2` and `math.hypot`.
pub fn math_polar(left: Scalar, right: Scalar) -> Option<Overload<2>> {
    choose([of([I64; 2], F64), of([U64; 2], F64), same(F32), same(F64)], [left, right], Conversion::Lossy)
}

/// `math.pow`.
pub fn math_pow(base: Scalar, exponent: Scalar) -> Option<Overload<2>> {
    choose([same(F32), same(F64), of([F32, I32], F32), of([F64, I32], F64)], [base, exponent], Conversion::Lossy)
}

/// `divmod`.
pub fn divmod(left: Scalar, right: Scalar) -> Option<Scalar> {
    choose([I64, U64, F32, F64].map(same), [left, right], Conversion::Lossy).map(|overload| overload.result)
}

/// The float type that `round` works in.
pub fn rounding(operand: Scalar) -> Option<Scalar> {
    choose([F32, F64].map(same), [operand], Conversion::Lossy).map(|overload| overload.result)
}

/// The declared signature, by position, that suits some scalar arguments best.
pub fn best_declared<'a>(candidates: impl Iterator<Item = (usize, &'a [(Scalar, Scalar)])>) -> Option<usize> {
    let rated = candidates.filter_map(|(position, pairs)| {
        let mut counts = [0; 4];
        for (from, to) in pairs {
            counts[3 - conversion(*from, *to)? as usize] += 1;
        }
        Some((counts, position))
    });
    rated.min().map(|(_, position)| position)
}
