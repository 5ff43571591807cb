//! NumPy's ufuncs: the loops of each, and the choice among them. The formulas are those that kernels use.

use kdrv_dialects::Scalar::{self, *};

use super::graph::Marks;
use super::promotion::{self, ALL, is_inexact, working};
use super::{Array, Item, RefusalKind, Result, Trace, Weak};
use crate::emit::{Term, ufunc_formula};

#[derive(Clone, Copy)]
pub struct Ufunc {
    pub name: &'static str,
    pub inputs: usize,
    loops: &'static [Scalar],
    gives: Gives,
}

#[derive(Clone, Copy, PartialEq)]
enum Gives {
    Same,
    /// The type of a complex number's parts.
    Part,
    Truth,
    /// A truth, from operands that count only as true or false.
    Logic,
    /// A truth, from integers that are compared exactly.
    Relation,
    /// Two results, the second of this type or else of the same.
    Pair(Option<Scalar>),
}

const NUMBERS: &[Scalar] = ALL.split_at(1).1;
const ORDERED: &[Scalar] = ALL.split_at(12).0;
const REALS: &[Scalar] = ORDERED.split_at(1).1;
const BITS: &[Scalar] = ALL.split_at(9).0;
const INTEGERS: &[Scalar] = BITS.split_at(1).1;
const INEXACT: &[Scalar] = ALL.split_at(9).1;
const FLOATS: &[Scalar] = INEXACT.split_at(3).0;

/// The inputs, loops and results of each group. A `=` joins a name to its aliases.
const UFUNCS: &[(usize, &[Scalar], Gives, &str)] = {
    use Gives::*;
    &[
        (1, NUMBERS, Same, "negative sign conjugate=conj square reciprocal"),
        (1, ALL, Same, "positive"),
        (1, ALL, Part, "absolute=abs"),
        (1, ORDERED, Same, "floor ceil trunc"),
        (1, BITS, Same, "invert=bitwise_not=bitwise_invert"),
        (1, FLOATS, Same, "fabs cbrt deg2rad radians rad2deg degrees spacing"),
        (
            1,
            INEXACT,
            Same,
            "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin=asin arccos=acos arctan=atan sinh cosh tanh \
             arcsinh=asinh arccosh=acosh arctanh=atanh rint",
        ),
        (1, ALL, Truth, "isnan isinf isfinite"),
        (1, FLOATS, Truth, "signbit"),
        (1, ALL, Logic, "logical_not"),
        (1, FLOATS, Pair(None), "modf"),
        (1, FLOATS, Pair(Some(I32)), "frexp"),
        (2, ALL, Same, "add multiply maximum minimum fmax fmin"),
        (2, NUMBERS, Same, "subtract power=pow"),
        (2, INEXACT, Same, "divide=true_divide"),
        (2, &[F64, C128], Same, "float_power"),
        (2, REALS, Same, "floor_divide remainder=mod fmod"),
        (2, REALS, Pair(None), "divmod"),
        (2, FLOATS, Same, "arctan2=atan2 hypot logaddexp logaddexp2 copysign nextafter heaviside ldexp"),
        (2, BITS, Same, "bitwise_and bitwise_or bitwise_xor"),
        (2, INTEGERS, Same, "gcd lcm left_shift=bitwise_left_shift right_shift=bitwise_right_shift"),
        (2, ALL, Relation, "equal not_equal less less_equal greater greater_equal"),
        (2, ALL, Logic, "logical_and logical_or logical_xor"),
    ]
};

/// Each ufunc, under each of its names.
pub fn all() -> impl Iterator<Item = (&'static str, Ufunc)> {
    UFUNCS.iter().flat_map(|&(inputs, loops, gives, names)| {
        names.split_whitespace().flat_map(move |aliases| {
            let name = aliases.split('=').next().unwrap_or(aliases);
            aliases.split('=').map(move |alias| (alias, Ufunc { name, inputs, loops, gives }))
        })
    })
}

impl Ufunc {
    /// The type that it works in. `dtype` is the one that its result must have.
    fn choose(self, operands: &[Item], dtype: Option<Scalar>) -> Result<Scalar> {
        let counted = promotion::counted_types(if self.name == "ldexp" { &operands[..1] } else { operands })?;
        let is_boolean = counted.iter().all(|&ty| ty == Bool);
        let chosen = match (self.name, dtype) {
            (_, Some(ty)) if matches!(self.gives, Gives::Same | Gives::Part | Gives::Pair(_)) => {
                let fits = |own: &Scalar| promotion::is_same_kind(*own, ty);
                let fits_item = |item: &Item| matches!(item, Item::Weak(Weak::Int(_))) && ty != Bool;
                let types: Vec<_> = operands.iter().filter(|item| !fits_item(item)).flat_map(Item::element).collect();
                (self.loops.contains(&ty) && types.iter().all(fits)).then_some(ty)
            }
            (_, Some(ty)) if ty != Bool => None,
            ("negative" | "sign" | "subtract" | "gcd" | "lcm", _) if is_boolean => None,
            ("divide", _) if !counted.iter().copied().any(is_inexact) => Some(F64),
            ("ldexp", _) if !promotion::is_safe(operands[1].element()?, I64) => None,
            _ if self.gives == Gives::Logic => Some(Bool),
            _ => promotion::first_holding(self.loops, &counted),
        };
        chosen.ok_or_else(|| {
            let types: Vec<_> = operands.iter().flat_map(Item::element).map(Scalar::name).collect();
            let wanted = dtype.map(|ty| format!(" with `dtype={ty}`")).unwrap_or_default();
            RefusalKind::Type.because(format!("`{}` does not take {}{wanted}", self.name, types.join(" and ")))
        })
    }
}

impl Trace {
    pub(super) fn ufunc(&mut self, ufunc: Ufunc, operands: &[Item], dtype: Option<Scalar>) -> Result {
        let (name, ty) = (ufunc.name, ufunc.choose(operands, dtype)?);
        let own = operands.iter().map(Item::element).collect::<Result<Vec<_>>>()?;
        let mut types = vec![ty; own.len()];
        if ufunc.gives == Gives::Relation && own.iter().all(|ty| ty.is_integer()) {
            let fits = |item: &Item| match item {
                Item::Weak(Weak::Int(whole)) => promotion::range_of(ty).contains(whole),
                other => !matches!(other, Item::Weak(_)),
            };
            if ty.is_float() || !operands.iter().all(fits) {
                types = own.iter().map(|&ty| if ty == U64 { U64 } else { I64 }).collect();
            }
        } else if name == "ldexp" {
            types[1] = if own[1] == I64 || own[1] == U32 { I64 } else { I32 };
        } else if let ("power", Some(exponent)) = (name, operands[own.len() - 1].as_float()) {
            if ty.is_integer() && exponent < 0.0 {
                return Err(RefusalKind::Value.because("Integers to negative integer powers are not allowed"));
            } else if is_inexact(ty) && [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0].contains(&exponent) {
                let base = self.operand(&operands[0], ty)?;
                let marks = Marks::default();
                return Ok(self
                    .map(&[base], ty, marks, move |x| small_power(x[0].to(ty).to(working(ty)), exponent))
                    .into());
            }
        }
        let converted = operands.iter().zip(&types).map(|(item, &ty)| self.operand(item, ty));
        let arrays = converted.collect::<Result<Vec<_>>>()?;
        let product = matches!(name, "multiply" | "divide" | "logical_and" | "bitwise_and");
        let mut result = |position: usize, element: Scalar| {
            let types = types.clone();
            Item::from(self.map(&arrays, element, Marks { exact: None, product }, move |cells| {
                let cells: Vec<_> = cells.iter().zip(&types).map(|(cell, &ty)| cell.to(ty)).collect();
                formula(name, &cells)?.get(position).copied()
            }))
        };
        Ok(match ufunc.gives {
            Gives::Same => result(0, ty),
            Gives::Part => result(0, ty.real_part()),
            Gives::Truth | Gives::Logic | Gives::Relation => result(0, Bool),
            Gives::Pair(second) => Item::Tuple(vec![result(0, ty), result(1, second.unwrap_or(ty))]),
        })
    }

    /// `ufunc.outer`.
    pub(super) fn ufunc_outer(&mut self, ufunc: Ufunc, [left, right]: [Array; 2], dtype: Option<Scalar>) -> Result {
        let added: Vec<_> = (left.rank()..left.rank() + right.rank()).collect();
        self.ufunc(ufunc, &[left.expanded(&added).into(), right.into()], dtype)
    }
}

fn formula<'m>(name: &str, cells: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
    match (name, cells) {
        ("nextafter", &[x, y]) if x.ty() == F16 => Some(vec![next_half(x, y)]),
        ("spacing", &[x]) if x.ty() == F16 => {
            let gap = next_half(x, x.like(f64::INFINITY)).to(F32) - x.to(F32);
            Some(vec![gap.unless(!x.to(F32).finite(), f64::NAN)])
        }
        _ => ufunc_formula(name, &cells.iter().map(|cell| cell.to(working(cell.ty()))).collect::<Vec<_>>()),
    }
}

/// The float16 beside `from`, on the side of `to`.
fn next_half<'m>(from: Term<'m>, to: Term<'m>) -> Term<'m> {
    let (x, y, bits) = (from.to(F32), to.to(F32), from.bits_as(U16));
    let next = (bits - 1.0).unless(x.lt(y) ^ x.lt(0.0), bits + 1.0).bits_as(F16).to(F32);
    let least = x.like(2f64.powi(-24)).copysign(y);
    next.unless(x.eq(0.0), least).unless(x.eq(y), x).unless(x.nan() | y.nan(), f64::NAN)
}

/// These cost far less than `pow`, and are no less accurate.
fn small_power(x: Term<'_>, exponent: f64) -> Option<Term<'_>> {
    Some(match exponent {
        -1.0 => x.like(1.0) / x,
        0.0 => x.like(1.0),
        0.5 => ufunc_formula("sqrt", &[x])?.pop()?,
        1.0 => x,
        2.0 => x * x,
        3.0 => x * x * x,
        _ => (x * x) * (x * x),
    })
}
