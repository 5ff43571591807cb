//! Functions of numbers: the builtins, `operator`, `math`, `cmath`, NumPy's ufuncs, and CUDA's mathematical libraries.

mod builtins;
mod cmath;
mod complex;
mod formulas;
mod half;
mod libdevice;
mod math;
mod operator;
mod print;
mod term;
mod ufuncs;

use std::collections::HashMap;
use std::sync::LazyLock;

use kdrv_dialects::{Diagnostic, MathFn, Scalar};
use kdrv_runtime::ArgType;

use super::Emitter;
use super::call::Call;
use super::value::{Number, Value};
use crate::Object;
pub(crate) use formulas::{libdevice_formula, ufunc_formula};
pub(crate) use term::Term;

#[derive(Clone, Copy)]
enum Function {
    Builtin(builtins::Builtin),
    Operator(operator::Operator),
    Math(math::Math),
    Cmath(cmath::Cmath),
    Ufunc(ufuncs::Ufunc),
    Libdevice(libdevice::Signature),
    Half(half::Half),
}

static FUNCTIONS: LazyLock<HashMap<String, Function>> = LazyLock::new(|| {
    let python = builtins::functions().chain(operator::functions()).chain(math::functions()).chain(cmath::functions());
    python.chain(ufuncs::functions()).chain(libdevice::functions()).chain(half::functions()).collect()
});

const TYPES: [(&str, Scalar); 2] = [("cuda.fp16.__half", Scalar::F16), ("cuda.bf16.bfloat16", Scalar::BF16)];
const IMAGINARY: [(&str, f64); 2] = [("cmath.infj", f64::INFINITY), ("cmath.nanj", f64::NAN)];

fn function(path: &str) -> Option<Function> {
    FUNCTIONS.get(path).copied()
}

/// How many inputs the ufunc at `path` has.
pub fn ufunc_inputs(path: &str) -> Option<usize> {
    if let Function::Ufunc(ufunc) = function(path)? { Some(ufunc.arity()) } else { None }
}

/// The dotted path of everything here, in no order.
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().map(String::as_str).chain(TYPES.map(|row| row.0)).chain(IMAGINARY.map(|row| row.0))
}

impl<'m> Emitter<'_, 'm> {
    /// The value of the name at `path`, if it is more than a function or a module.
    pub(super) fn numeric_value(&self, path: &str) -> Option<Value<'m>> {
        if let Some(&(_, ty)) = TYPES.iter().find(|row| row.0 == path) {
            return Some(Value::Static(Object::Type(ArgType::Scalar(ty))));
        }
        let &(_, imag) = IMAGINARY.iter().find(|row| row.0 == path)?;
        Some(self.term(Number::i64(0)).to(Scalar::F64).and_imag(imag).number().into())
    }

    /// The result of `call`, or `None` if its function is not one of these.
    pub(super) fn numeric_call(&self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        let Some(function) = function(call.path) else { return Ok(None) };
        let exactly = |count| self.terms(call, (count, count));
        let results = match function {
            Function::Builtin(builtin) => return self.builtin_of_numbers(builtin, call).map(Some),
            Function::Operator(operator) => return self.operator_function(operator, call).map(Some),
            Function::Math(function) => function.apply(&self.terms(call, function.arity())?),
            Function::Cmath(function) => function.apply(&self.terms(call, function.arity())?),
            Function::Ufunc(ufunc) => ufunc.apply(&exactly(ufunc.arity())?),
            Function::Half(function) => function.apply(&exactly(function.arity())?).map(|result| vec![result]),
            Function::Libdevice(signature) => {
                signature.call(call.path.trim_start_matches(libdevice::MODULE), &exactly(signature.arity())?)
            }
        };
        Ok(Some(match &results.ok_or_else(|| self.refuse_numbers(call))?[..] {
            [only] => only.number().into(),
            several => Value::tuple(several.iter().map(|result| result.number())),
        }))
    }

    /// `float32(x)` and its kin.
    pub(super) fn cast_call(&self, ty: Scalar, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        Ok(self.coerce(&self.operands_of(call, (1, 1))?[0], ty)?.into())
    }

    /// `function` of one or two floats of one type.
    pub(super) fn math(&self, function: MathFn, operands: &[Number<'m>]) -> Number<'m> {
        Number::of(self.b().math(function, &self.emit_all(operands.iter().map(|operand| operand.leaf))))
    }

    /// `base ** exponent`, in the complex type of `base`.
    pub(super) fn complex_pow(&self, base: Number<'m>, exponent: Number<'m>) -> Number<'m> {
        complex::pow(self.term(base), self.term(exponent).to(base.ty)).number()
    }

    fn term(&self, number: Number<'m>) -> Term<'m> {
        Term { b: self.b(), value: number.emit(self.b()) }
    }

    /// The arguments of a function that takes from `least` to `most` of them, and no keywords.
    fn operands_of<'a>(
        &self,
        call: &Call<'a, 'm>,
        (least, most): (usize, usize),
    ) -> Result<&'a [Value<'m>], Diagnostic> {
        let given = self.positional(call)?;
        let wanted = match most {
            _ if (least..=most).contains(&given.len()) => return Ok(given),
            usize::MAX => "2 or more".into(),
            _ if least == most => least.to_string(),
            _ => format!("{least} to {most}"),
        };
        Err(self.arity(call.name, &wanted, given))
    }

    fn numbers(&self, call: &Call<'_, 'm>, values: &[Value<'m>]) -> Result<Vec<Number<'m>>, Diagnostic> {
        values.iter().map(|value| self.number(value).map_err(|_| self.refuse_call(call))).collect()
    }

    fn terms(&self, call: &Call<'_, 'm>, arity: (usize, usize)) -> Result<Vec<Term<'m>>, Diagnostic> {
        Ok(self.numbers(call, self.operands_of(call, arity)?)?.into_iter().map(|number| self.term(number)).collect())
    }

    /// The error for numbers of the wrong types.
    fn refuse_numbers(&self, call: &Call<'_, 'm>) -> Diagnostic {
        let is_complex = |value: &Value<'m>| matches!(value, Value::Number(number) if number.ty.is_complex());
        let (error, twin) = (self.refuse_call(call), format!("c{}", call.path));
        match call.positional.iter().any(is_complex) {
            true if function(&twin).is_some() => error.with_help(format!("use `{twin}` for a complex number")),
            true => error.with_help("take its `.real`, its `.imag` or its `abs()`"),
            false => error,
        }
    }
}
