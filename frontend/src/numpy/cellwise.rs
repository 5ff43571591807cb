//! The cell-wise functions that are not ufuncs.

use std::f64::consts::PI;

use kdrv_dialects::Scalar::{self, *};

use super::graph::Marks;
use super::library::{Call, Row};
use super::promotion::{self, is_inexact, result_type, working};
use super::{Item, RefusalKind, Result, Trace, Weak, unsupported};
use crate::emit::{Term, ufunc_formula};

const LIKE: &str = "a | dtype order subok !shape";
const CLOSE: &str = "a b | rtol atol equal_nan";

pub const ROWS: &[Row] = &[
    ("where", "condition | x y", choose),
    ("select", "condlist choicelist | default", select),
    ("clip", "a | min=a_min max=a_max !out", clip),
    ("astype", "a dtype | order casting subok copy", |t, call| {
        call.allow("casting", &["unsafe"])?;
        t.converted(call.item("a"), call.item("dtype").to_dtype()?)
    }),
    ("asarray asanyarray array ascontiguousarray", "a | dtype", |t, call| {
        t.converted(call.item("a"), call.dtype()?.unwrap_or(call.item("a").element()?))
    }),
    ("copy", "a | order subok", |t, call| call.array(t).map(Item::from)),
    ("zeros_like empty_like", LIKE, |t, call| filled(t, call, &Item::int(0))),
    ("ones_like", LIKE, |t, call| filled(t, call, &Item::int(1))),
    ("full_like", "a fill_value | dtype order subok !shape", |t, call| filled(t, call, call.item("fill_value"))),
    ("real", "a=val", |t, call| t.converted(call.item("a"), call.item("a").element()?.real_part())),
    ("imag", "a=val", imag),
    ("angle", "a=z | deg", |t, call| {
        let (real, imag) = (t.apply("real", &[call.item("a")])?, imag(t, call)?);
        let angle = t.apply("arctan2", &[&if matches!(real.element()?, Bool) { Item::int(0) } else { imag }, &real])?;
        if call.flag("deg")? { t.apply("multiply", &[&angle, &Item::float(180.0 / PI)]) } else { Ok(angle) }
    }),
    ("round around", "a | decimals !out", round),
    ("fix", "a=x | !out", |t, call| t.apply("trunc", &[call.item("a")])),
    ("sinc", "a=x", |t, call| {
        let turned = t.apply("multiply", &[call.item("a"), &Item::float(PI)])?;
        cells(t, &[&turned], turned.element()?, |x| {
            Some((ufunc_formula("sin", x)?[0] / x[0]).unless(x[0].eq(0.0), 1.0))
        })
    }),
    ("isposinf", "a=x | !out", |t, call| t.apply("equal", &[call.item("a"), &Item::float(f64::INFINITY)])),
    ("isneginf", "a=x | !out", |t, call| t.apply("equal", &[call.item("a"), &Item::float(f64::NEG_INFINITY)])),
    ("nan_to_num", "a=x | copy nan posinf neginf", nan_to_num),
    ("isclose", CLOSE, isclose),
    ("allclose", CLOSE, |t, call| isclose(t, call).and_then(|close| t.apply("all", &[&close]))),
];

impl Trace {
    /// `item.astype(ty)`.
    pub(super) fn converted(&mut self, item: &Item, ty: Scalar) -> Result {
        let array = self.operand(item, ty)?;
        if array.element == ty {
            return Ok(array.into());
        }
        let key = format!("{array:?}{ty}");
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        // NumPy's floats go through a signed integer, and so wrap where the GPU's own conversion would saturate.
        let through = match ty {
            I8 | U8 | I16 | U16 if is_inexact(array.element) => I32,
            U32 if is_inexact(array.element) => I64,
            _ => ty,
        };
        let result = Item::from(self.map(&[array], ty, Marks::default(), move |cells| Some(cells[0].to(through))));
        self.known.insert(key, result.clone());
        Ok(result)
    }
}

/// A formula of operands that are all converted to `ty`, as its result is.
fn cells(
    t: &mut Trace,
    operands: &[&Item],
    ty: Scalar,
    formula: impl for<'m> Fn(&[Term<'m>]) -> Option<Term<'m>> + Send + Sync + 'static,
) -> Result {
    let arrays = operands.iter().map(|item| t.operand(item, ty)).collect::<Result<Vec<_>>>()?;
    let result = t.map(&arrays, ty, Marks::default(), move |cells| {
        formula(&cells.iter().map(|cell| cell.to(ty).to(working(ty))).collect::<Vec<_>>())
    });
    Ok(result.into())
}

fn choose(t: &mut Trace, call: &Call<'_>) -> Result {
    let (Some(x), Some(y)) = (call.given("x"), call.given("y")) else {
        return Err(unsupported("`numpy.where` without both choices"));
    };
    let ty = result_type(&[x.clone(), y.clone()])?;
    let operands = [t.operand(call.item("condition"), Bool)?, t.operand(x, ty)?, t.operand(y, ty)?];
    Ok(t.map(&operands, ty, Marks::default(), move |x| Some(x[2].to(ty).unless(x[0].truth(), x[1].to(ty)))).into())
}

fn select(t: &mut Trace, call: &Call<'_>) -> Result {
    let (Item::Tuple(conditions), Item::Tuple(choices)) = (call.item("condlist"), call.item("choicelist")) else {
        return Err(unsupported("`numpy.select` without two lists"));
    };
    if conditions.len() != choices.len() || conditions.is_empty() {
        return Err(RefusalKind::Value.because("`select` needs one choice for each condition, and at least one"));
    }
    let default = call.given("default").cloned().unwrap_or(Item::int(0));
    let ty = result_type(&[&choices[..], std::slice::from_ref(&default)].concat())?;
    let last = t.converted(&default, ty)?;
    conditions
        .iter()
        .zip(choices)
        .rev()
        .try_fold(last, |rest, (holds, choice)| t.apply("where", &[holds, choice, &rest]))
}

fn clip(t: &mut Trace, call: &Call<'_>) -> Result {
    let array = call.array(t)?;
    // A Python integer beyond the array's range on its own side limits nothing.
    let limits = |name: &str| {
        call.given(name).filter(|bound| match bound {
            Item::Weak(Weak::Int(whole)) if array.element.is_integer() => {
                let range = promotion::range_of(array.element);
                if name == "min" { whole > range.start() } else { whole < range.end() }
            }
            _ => true,
        })
    };
    let (least, most, mut result) = (limits("min"), limits("max"), Item::from(array.clone()));
    let ty = result_type(&[Some(&result), least, most].into_iter().flatten().cloned().collect::<Vec<_>>())?;
    result = t.converted(&result, ty)?;
    for (name, bound) in [("maximum", least), ("minimum", most)] {
        if let Some(bound) = bound {
            result = t.apply(name, &[&result, bound])?;
        }
    }
    Ok(result)
}

fn filled(t: &mut Trace, call: &Call<'_>, value: &Item) -> Result {
    let array = call.array(t)?;
    if value.rank() > array.rank() {
        return Err(RefusalKind::Value.because("the value has more axes than the array that it fills"));
    }
    let ty = call.dtype()?.unwrap_or(array.element);
    let value = t.converted(value, ty)?;
    let operands = [array, t.array(&value)?];
    Ok(t.map(&operands, ty, Marks::default(), |cells| Some(cells[1])).into())
}

fn imag(t: &mut Trace, call: &Call<'_>) -> Result {
    let array = call.array(t)?;
    let ty = array.element;
    let part = t.map(&[array], ty.real_part(), Marks::default(), move |z| {
        Some(if ty.is_complex() { z[0].parts().1 } else { z[0].like(0.0) })
    });
    Ok(part.into())
}

fn round(t: &mut Trace, call: &Call<'_>) -> Result {
    let (a, decimals) = (call.item("a"), call.given("decimals").map_or(Ok(0), Item::to_int)?);
    let ty = a.element()?;
    if ty.is_integer() && decimals >= 0 {
        return t.converted(a, ty);
    } else if decimals == 0 {
        return t.apply("rint", &[a]);
    } else if ty == Bool || ty.is_complex() {
        return Err(unsupported(format!("`round` of {ty} to decimals")));
    }
    let scale = Item::float(10f64.powf((decimals as f64).abs()));
    let [there, back] = if decimals > 0 { ["multiply", "divide"] } else { ["divide", "multiply"] };
    let scaled = t.apply(there, &[a, &scale])?;
    let whole = t.apply("rint", &[&scaled])?;
    let result = t.apply(back, &[&whole, &scale])?;
    t.converted(&result, ty)
}

fn nan_to_num(t: &mut Trace, call: &Call<'_>) -> Result {
    if call.has("copy") && !call.flag("copy")? {
        return Err(unsupported("`nan_to_num` with `copy=False`"));
    }
    let ty = call.item("a").element()?;
    let most = match ty.real_part() {
        F16 => 65504.0,
        F32 => f32::MAX.into(),
        F64 => f64::MAX,
        _ => return t.converted(call.item("a"), ty),
    };
    let [nan, high, low] = [("nan", 0.0), ("posinf", most), ("neginf", -most)]
        .map(|(name, usual)| call.given(name).cloned().unwrap_or(Item::float(usual)));
    cells(t, &[call.item("a"), &nan, &high, &low], ty, move |x| {
        let real = |at: usize| x[at].to(working(ty.real_part()));
        let mend = |v| Term::unless(v, v.nan(), real(1)).unless(v.eq(f64::INFINITY), real(2));
        let mend = |v| mend(v).unless(v.eq(f64::NEG_INFINITY), real(3));
        Some(if ty.is_complex() { mend(real(0)).and_imag(mend(x[0].parts().1)) } else { mend(x[0]) })
    })
}

fn isclose(t: &mut Trace, call: &Call<'_>) -> Result {
    let (a, mut b) = (call.item("a"), call.item("b").clone());
    if let Item::Array(array) = &b {
        b = t.converted(&b, promotion::inexact(array.element))?;
    } else if !is_inexact(b.element()?) {
        b = t.python_operator("multiply", &[b, Item::float(1.0)])?;
    }
    let [rtol, atol] =
        [("rtol", 1e-5), ("atol", 1e-8)].map(|(name, usual)| call.given(name).cloned().unwrap_or(Item::float(usual)));
    let size = t.python_operator("absolute", std::slice::from_ref(&b))?;
    let share = t.python_operator("multiply", &[rtol, size])?;
    let (allowed, gap) = (t.python_operator("add", &[atol, share])?, t.apply("subtract", &[a, &b])?);
    let (gap, is_finite) = (t.apply("absolute", &[&gap])?, t.apply("isfinite", &[&b])?);
    let is_near = t.apply("less_equal", &[&gap, &allowed])?;
    let (is_near, mut is_same) = (t.apply("logical_and", &[&is_near, &is_finite])?, t.apply("equal", &[a, &b])?);
    if call.flag("equal_nan")? {
        let (left, right) = (t.apply("isnan", &[a])?, t.apply("isnan", &[&b])?);
        let both = t.apply("logical_and", &[&left, &right])?;
        is_same = t.apply("logical_or", &[&is_same, &both])?;
    }
    t.apply("logical_or", &[&is_near, &is_same])
}
