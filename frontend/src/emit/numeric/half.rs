//! `cuda.fp16` and `cuda.bf16`: arithmetic on 16-bit floats, and their conversions in each rounding mode.

use std::f64::consts::LOG2_10;

use kdrv_dialects::Scalar::{self, *};
use kdrv_dialects::{MathFn, Predicate};

use super::Function;
use super::libdevice::{self, ROUNDING_MODES};
use super::term::Term;

type Formula = for<'m> fn(&[Term<'m>]) -> Term<'m>;

#[derive(Clone, Copy)]
pub enum Half {
    /// The type of the operands, and how many there are.
    Arithmetic(Scalar, usize, Formula),
    /// With its result if an operand is NaN.
    Comparison(Scalar, Predicate, bool),
    /// From a type to a type, in one of [`ROUNDING_MODES`].
    Conversion(Scalar, Scalar, &'static str),
    Bits(Scalar, Scalar),
}

/// The names, the number of operands and the formula. CUDA's own spelling of these starts with two underscores.
const ARITHMETIC: &[(&str, usize, Formula)] = &[
    ("habs", 1, |x| x[0].abs()),
    ("hneg", 1, |x| -x[0]),
    ("hadd hadd_rn", 2, |x| x[0] + x[1]),
    ("hsub hsub_rn", 2, |x| x[0] - x[1]),
    ("hmul hmul_rn", 2, |x| x[0] * x[1]),
    ("hdiv", 2, |x| x[0] / x[1]),
    ("hfma", 3, fma),
    ("hadd_sat", 2, |x| saturate(x[0] + x[1])),
    ("hsub_sat", 2, |x| saturate(x[0] - x[1])),
    ("hmul_sat", 2, |x| saturate(x[0] * x[1])),
    ("hfma_sat", 3, |x| saturate(fma(x))),
    ("hfma_relu", 3, |x| fma(x).unless(fma(x).le(0.0), 0.0)),
    ("hmax", 2, |x| x[0].max(x[1])),
    ("hmin", 2, |x| x[0].min(x[1])),
    ("hmax_nan", 2, |x| x[0].max(x[1]).unless(x[0].nan() | x[1].nan(), f64::NAN)),
    ("hmin_nan", 2, |x| x[0].min(x[1]).unless(x[0].nan() | x[1].nan(), f64::NAN)),
    ("hisnan", 1, |x| x[0].nan()),
    ("hisinf", 1, |x| x[0].eq(f64::INFINITY).to(I32) - x[0].eq(f64::NEG_INFINITY).to(I32)),
];

const ELEMENTARY: &[(&str, usize, Formula)] = &[
    ("hsqrt", 1, |x| x[0].sqrt()),
    ("hrsqrt", 1, |x| (x[0].to(F32).like(1.0) / x[0].to(F32).sqrt()).to(x[0].ty())),
    ("hrcp", 1, |x| x[0].like(1.0) / x[0]),
    ("hsin", 1, |x| x[0].sin()),
    ("hcos", 1, |x| x[0].cos()),
    ("htanh htanh_approx", 1, |x| x[0].math(MathFn::Tanh)),
    ("hexp", 1, |x| x[0].exp()),
    ("hexp2", 1, |x| x[0].math(MathFn::Exp2)),
    ("hexp10", 1, |x| (x[0].to(F32) * LOG2_10).math(MathFn::Exp2).to(x[0].ty())),
    ("hlog", 1, |x| x[0].log()),
    ("hlog2", 1, |x| x[0].math(MathFn::Log2)),
    ("hlog10", 1, |x| x[0].math(MathFn::Log10)),
    ("hfloor", 1, |x| x[0].math(MathFn::Floor)),
    ("hceil", 1, |x| x[0].math(MathFn::Ceil)),
    ("htrunc", 1, |x| x[0].math(MathFn::Trunc)),
    ("hrint", 1, |x| x[0].rint()),
];

/// The types that convert, as CUDA's function names spell them.
const C_NAMES: [(Scalar, &str); 12] = [
    (F16, "half"),
    (BF16, "bfloat16"),
    (F32, "float"),
    (F64, "double"),
    (I8, "char"),
    (U8, "uchar"),
    (I16, "short"),
    (U16, "ushort"),
    (I32, "int"),
    (U32, "uint"),
    (I64, "ll"),
    (U64, "ull"),
];

fn c_name(ty: Scalar) -> &'static str {
    C_NAMES.iter().find(|row| row.0 == ty).map_or("", |row| row.1)
}

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    let mut rows = Vec::new();
    for (module, half) in [("fp16", F16), ("bf16", BF16)] {
        let mut add = |name: String, function| rows.push((format!("cuda.{module}.{name}"), Function::Half(function)));
        let formulas = |table: &'static [(&'static str, usize, Formula)]| {
            table.iter().flat_map(move |&(names, arity, formula)| {
                names.split(' ').map(move |name| (name.to_owned(), Half::Arithmetic(half, arity, formula)))
            })
        };
        formulas(ELEMENTARY).for_each(|(name, function)| add(name, function));
        for (name, function) in formulas(ARITHMETIC).chain(comparisons(half)).chain(conversions(half, c_name, "2")) {
            add(format!("__{name}"), function);
            add(name, function);
        }
        conversions(half, Scalar::name, "_to_").into_iter().for_each(|(name, function)| add(name, function));
    }
    rows.into_iter()
}

fn comparisons(half: Scalar) -> impl Iterator<Item = (String, Half)> {
    Predicate::ALL.iter().flat_map(move |&predicate| {
        [("", false), ("u", true)].map(|(suffix, of_nan)| {
            (format!("h{}{suffix}", predicate.name()), Half::Comparison(half, predicate, of_nan))
        })
    })
}

fn conversions(half: Scalar, name: fn(Scalar) -> &'static str, joint: &str) -> Vec<(String, Half)> {
    let plain = |(from, to)| (format!("{}{joint}{}", name(from), name(to)), Half::Conversion(from, to, "rn"));
    let rounded = |(from, to), mode| (format!("{}_{mode}", plain((from, to)).0), Half::Conversion(from, to, mode));
    let bits = |(from, to)| (format!("{}_as_{}", name(from), name(to)), Half::Bits(from, to));
    let both_ways = |ty| [(ty, half), (half, ty)];
    let in_each_mode = [I16, U16, I32, U32, I64, U64].into_iter().flat_map(both_ways).chain([(F32, half)]);
    let mut rows: Vec<_> = in_each_mode.flat_map(|pair| ROUNDING_MODES.map(|mode| rounded(pair, mode))).collect();
    rows.extend([I8, U8].map(|ty| rounded((half, ty), "rz")));
    rows.extend([(F32, half), (F64, half), (half, F32)].map(plain));
    rows.extend([I16, U16].into_iter().flat_map(both_ways).map(bits));
    rows
}

impl Half {
    pub fn arity(self) -> usize {
        match self {
            Half::Arithmetic(_, arity, _) => arity,
            Half::Comparison(..) => 2,
            Half::Conversion(..) | Half::Bits(..) => 1,
        }
    }

    /// Any real number is converted to the parameter's type.
    pub fn apply<'m>(self, operands: &[Term<'m>]) -> Option<Term<'m>> {
        let (Half::Arithmetic(ty, ..) | Half::Comparison(ty, ..) | Half::Conversion(ty, ..) | Half::Bits(ty, _)) = self;
        let convert = |operand: &Term<'m>| (!operand.ty().is_complex()).then(|| operand.to(ty));
        let x: Vec<_> = operands.iter().map(convert).collect::<Option<_>>()?;
        Some(match self {
            Half::Arithmetic(.., formula) => formula(&x),
            Half::Comparison(_, predicate, of_nan) if of_nan == (predicate == Predicate::Ne) => {
                x[0].compare(predicate, x[1])
            }
            Half::Comparison(_, predicate, true) => x[0].compare(predicate, x[1]) | x[0].nan() | x[1].nan(),
            Half::Comparison(..) => x[0].lt(x[1]) | x[0].gt(x[1]),
            Half::Conversion(_, to, mode) if to.is_integer() => to_integer(x[0].to(F32), to, mode),
            Half::Conversion(_, to, "rn") => x[0].to(to),
            Half::Conversion(_, to, mode) => narrow(to_single(x[0], mode)?, to, mode),
            Half::Bits(_, to) => x[0].bits_as(to),
        })
    }
}

fn fma<'m>(x: &[Term<'m>]) -> Term<'m> {
    x[0].with(x[0].b.fma(x[0].value, x[1].value, x[2].value))
}

/// Clamps to 0..=1, and makes a NaN 0.
fn saturate(x: Term<'_>) -> Term<'_> {
    x.like(0.0).unless(x.gt(0.0), x.min(1.0))
}

fn to_integer<'m>(x: Term<'m>, ty: Scalar, mode: &str) -> Term<'m> {
    let whole = match mode {
        "rn" => x.rint(),
        "rd" => x.math(MathFn::Floor),
        "ru" => x.math(MathFn::Ceil),
        _ => x,
    };
    match ty {
        I8 => whole.to(I32).max(-128.0).min(127.0).to(ty),
        U8 => whole.to(U32).min(255.0).to(ty),
        _ => whole.to(ty),
    }
}

/// Rounding twice in one direction gives what rounding once does, so an integer may go by way of float32.
fn to_single<'m>(x: Term<'m>, mode: &str) -> Option<Term<'m>> {
    if x.ty() == F32 || x.ty().bits() == 16 {
        return Some(x.to(F32));
    }
    libdevice::call(&format!("{}2float_{mode}", c_name(x.ty())), &[x])?.pop()
}

/// The nearest 16-bit float, moved a step if it lies on the wrong side of `x`.
fn narrow<'m>(x: Term<'m>, ty: Scalar, mode: &str) -> Term<'m> {
    let nearest = x.to(ty);
    let (size, wanted) = (nearest.to(F32).abs(), x.abs());
    let outwards = match mode {
        "ru" => x.gt(0.0),
        "rd" => x.lt(0.0),
        _ => x.with(x.b.bool(false)),
    };
    let step = (outwards & size.lt(wanted)).to(I32) - (!outwards & size.gt(wanted)).to(I32);
    (nearest.bits_as(U16).to(I32) + step).to(U16).bits_as(ty)
}
