//! The functions that a script's expressions can call.

use std::cmp::Ordering;

use ruff_python_ast::Operator;

use super::{Outcome, expression::Scope, memory::range_length, number::Number, value::Value};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: &[(&str, Unary)] = &[
    ("acos", f64::acos),
    ("acosh", libm::acosh),
    ("asin", f64::asin),
    ("asinh", libm::asinh),
    ("atan", f64::atan),
    ("atanh", libm::atanh),
    ("cbrt", f64::cbrt),
    ("ceil", f64::ceil),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("erf", libm::erf),
    ("erfc", libm::erfc),
    ("exp", f64::exp),
    ("exp2", f64::exp2),
    ("expm1", f64::exp_m1),
    ("fabs", f64::abs),
    ("floor", f64::floor),
    ("gamma", libm::tgamma),
    ("lgamma", libm::lgamma),
    ("log", f64::ln),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("log2", f64::log2),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
    ("trunc", f64::trunc),
];

const BINARY: &[(&str, Binary)] = &[
    ("atan2", f64::atan2),
    ("copysign", f64::copysign),
    ("fmod", libm::fmod),
    ("hypot", f64::hypot),
    ("nextafter", libm::nextafter),
    ("pow", f64::powf),
    ("remainder", libm::remainder),
];

pub fn math(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let floats = arguments.iter().map(|value| Ok(value.number()?.float())).collect::<Outcome<Vec<_>>>()?;
    let result = match (name, &floats[..]) {
        ("isnan", [x]) => Some(x.is_nan().into()),
        ("isinf", [x]) => Some(x.is_infinite().into()),
        ("isfinite", [x]) => Some(x.is_finite().into()),
        ("fma", &[a, b, c]) => Some(a.mul_add(b, c).into()),
        (_, &[x]) => UNARY.iter().find(|row| row.0 == name).map(|row| row.1(x).into()),
        (_, &[x, y]) => BINARY.iter().find(|row| row.0 == name).map(|row| row.1(x, y).into()),
        _ => None,
    };
    result.ok_or_else(|| format!("there is no `math.{name}` of {} argument(s)", floats.len()))
}

pub fn builtin(scope: &Scope, name: &str, arguments: &[Value]) -> Outcome<Value> {
    let truths = |of| scope.items(of)?.iter().map(Value::is_true).collect::<Outcome<Vec<_>>>();
    match (name, arguments) {
        ("abs", [x]) => Ok(x.number()?.whole().map_or(x.number()?.float().abs().into(), |x| x.abs().into())),
        ("round", [x]) => to_integer(x.number()?, f64::round_ties_even),
        ("int", [x]) => to_integer(x.number()?, f64::trunc),
        ("float", [x]) => Ok(x.number()?.float().into()),
        ("bool", [x]) => Ok(x.is_true()?.into()),
        ("len", [Value::Array(view)]) if !view.shape.is_empty() => Ok((view.shape[0] as i128).into()),
        ("len", [x]) => Ok((scope.items(x)?.len() as i128).into()),
        ("list" | "tuple", [x]) => Ok(Value::List(scope.items(x)?)),
        ("any", [x]) => Ok(truths(x)?.contains(&true).into()),
        ("all", [x]) => Ok((!truths(x)?.contains(&false)).into()),
        ("min" | "max", [x]) => extreme(name, &scope.items(x)?),
        ("min" | "max", _) => extreme(name, arguments),
        ("sum", [x]) => {
            let add = |total: Number, item: &Value| total.binary(Operator::Add, item.number()?);
            scope.items(x)?.iter().try_fold(Number::Int(0), add).map(Value::Number)
        }
        ("range", [stop]) => range(0, stop.integer()?, 1),
        ("range", [start, stop]) => range(start.integer()?, stop.integer()?, 1),
        ("range", [start, stop, step]) => range(start.integer()?, stop.integer()?, step.integer()?),
        _ => Err(format!("there is no `{name}` of {} argument(s)", arguments.len())),
    }
}

fn to_integer(number: Number, round: Unary) -> Outcome<Value> {
    match number.whole() {
        Some(whole) => Ok(whole.into()),
        None if number.float().abs() < i128::MAX as f64 => Ok((round(number.float()) as i128).into()),
        None => Err(format!("{number} is not near an integer")),
    }
}

fn extreme(name: &str, items: &[Value]) -> Outcome<Value> {
    let better = if name == "min" { Ordering::Less } else { Ordering::Greater };
    let (first, rest) = items.split_first().ok_or_else(|| format!("`{name}` of nothing"))?;
    rest.iter().try_fold(first, |best, item| Ok(if item.compare(best)? == Some(better) { item } else { best })).cloned()
}

fn range(start: i128, stop: i128, step: i128) -> Outcome<Value> {
    Ok((0..range_length(start, stop, step)? as i128).map(|count| (start + count * step).into()).collect())
}
