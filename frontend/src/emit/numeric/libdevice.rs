//! `cuda.libdevice`: NVIDIA's library, with the types that Numba gives it. Its unsigned integers are declared signed.

use kdrv_dialects::Scalar::{self, *};

use super::Function;
use super::term::Term;

#[derive(Clone, Copy)]
pub struct Signature {
    parameters: &'static [Scalar],
    results: &'static [Scalar],
    /// How many of the last results are written through pointers.
    outputs: usize,
}

const fn of(parameters: &'static [Scalar], results: &'static [Scalar]) -> Signature {
    Signature { parameters, results, outputs: results.len() - 1 }
}

/// The functions of each signature. A `*` stands for each rounding mode.
const FUNCTIONS: &[(Signature, &str)] = &[
    (
        of(&[F64], &[F64]),
        "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi drcp_* dsqrt_* erf erfc erfcinv erfcx erfinv exp \
         exp10 exp2 expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint normcdf normcdfinv rcbrt rint \
         round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc y0 y1",
    ),
    (
        of(&[F32], &[F32]),
        "acosf acoshf asinf asinhf atanf atanhf cbrtf ceilf cosf coshf cospif erfcf erfcinvf erfcxf erff erfinvf \
         exp10f exp2f expf expm1f fabsf fast_cosf fast_exp10f fast_expf fast_log10f fast_log2f fast_logf fast_sinf \
         fast_tanf floorf frcp_* frsqrt_rn fsqrt_* j0f j1f lgammaf log10f log1pf log2f logbf logf nearbyintf normcdff \
         normcdfinvf rcbrtf rintf roundf rsqrtf saturatef sinf sinhf sinpif sqrtf tanf tanhf tgammaf truncf y0f y1f",
    ),
    (of(&[F64; 2], &[F64]), "atan2 copysign dadd_* ddiv_* dmul_* fdim fmax fmin fmod hypot nextafter pow remainder"),
    (
        of(&[F32; 2], &[F32]),
        "atan2f copysignf fadd_* fast_fdividef fast_powf fdimf fdiv_* fmaxf fminf fmodf fmul_* fsub_* hypotf \
         nextafterf powf remainderf",
    ),
    (of(&[F64; 3], &[F64]), "fma fma_*"),
    (of(&[F32; 3], &[F32]), "fmaf fmaf_*"),
    (of(&[I32, F64], &[F64]), "jn yn"),
    (of(&[I32, F32], &[F32]), "jnf ynf"),
    (of(&[F64, I32], &[F64]), "ldexp powi scalbn"),
    (of(&[F32, I32], &[F32]), "ldexpf powif scalbnf"),
    (of(&[F64], &[F64, I32]), "frexp"),
    (of(&[F32], &[F32, I32]), "frexpf"),
    (of(&[F64], &[F64; 2]), "modf"),
    (of(&[F32], &[F32; 2]), "modff"),
    (of(&[F64; 2], &[F64, I32]), "remquo"),
    (of(&[F32; 2], &[F32, I32]), "remquof"),
    (Signature { outputs: 2, ..of(&[F64], &[F64; 2]) }, "sincos sincospi"),
    (Signature { outputs: 2, ..of(&[F32], &[F32; 2]) }, "fast_sincosf sincosf sincospif"),
    (of(&[I32], &[I32]), "abs brev clz ffs popc"),
    (of(&[I64], &[I64]), "brevll llabs"),
    (of(&[I64], &[I32]), "clzll ffsll popcll"),
    (of(&[I32; 2], &[I32]), "hadd max min mul24 mulhi rhadd uhadd umax umin umul24 umulhi urhadd"),
    (of(&[I64; 2], &[I64]), "llmax llmin mul64hi ullmax ullmin umul64hi"),
    (of(&[I32; 3], &[I32]), "byte_perm sad usad"),
    (of(&[F64], &[F32]), "double2float_*"),
    (of(&[F64], &[I32]), "double2hiint double2int_* double2loint double2uint_* ilogb isfinited isinfd isnand signbitd"),
    (of(&[F64], &[I64]), "double2ll_* double2ull_* double_as_longlong llrint llround"),
    (of(&[F32], &[I16]), "float2half_rn"),
    (of(&[F32], &[I32]), "finitef float2int_* float2uint_* float_as_int ilogbf isinff isnanf signbitf"),
    (of(&[F32], &[I64]), "float2ll_* float2ull_* llrintf llroundf"),
    (of(&[I16], &[F32]), "half2float"),
    (of(&[I32], &[F32]), "int2float_* int_as_float uint2float_*"),
    (of(&[I32], &[F64]), "int2double_rn uint2double_rn"),
    (of(&[I32; 2], &[F64]), "hiloint2double"),
    (of(&[I64], &[F32]), "ll2float_* ull2float_*"),
    (of(&[I64], &[F64]), "ll2double_* longlong_as_double ull2double_*"),
];

pub const MODULE: &str = "cuda.libdevice.";
pub const ROUNDING_MODES: [&str; 4] = ["rn", "rz", "rd", "ru"];

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    FUNCTIONS.iter().flat_map(|&(signature, names)| {
        let spellings = |name: &'static str| {
            ROUNDING_MODES.iter().take(if name.contains('*') { 4 } else { 1 }).map(|mode| name.replace('*', mode))
        };
        let row = move |name| (format!("{MODULE}{name}"), Function::Libdevice(signature));
        names.split_whitespace().flat_map(spellings).map(row)
    })
}

impl Signature {
    pub fn arity(self) -> usize {
        self.parameters.len()
    }

    /// Any real number is converted to the parameter's type.
    pub fn call<'m>(self, name: &str, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
        let convert = |(operand, ty): (&Term<'m>, &Scalar)| (!operand.ty().is_complex()).then(|| operand.to(*ty).value);
        let values: Vec<_> = operands.iter().zip(self.parameters).map(convert).collect::<Option<_>>()?;
        let first = operands.first()?;
        let results = first.b.libdevice(name, &values, self.results, self.outputs);
        Some(results.into_iter().map(|result| first.with(result)).collect())
    }
}

/// The function of exactly this name.
pub fn call<'m>(name: &str, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
    let Function::Libdevice(signature) = super::function(&format!("{MODULE}{name}"))? else { return None };
    signature.call(name, operands)
}

/// The float32 or the float64 form of a function, as suits its first operand.
pub fn call_for_type<'m>(name: &str, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
    call(&format!("{name}{}", if operands.first()?.ty() == F32 { "f" } else { "" }), operands)
}
