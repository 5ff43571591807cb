//! Means, variances and norms.

use kdrv_dialects::Aggregate::{Deviance, Max, Min, Sum};
use kdrv_dialects::Scalar;

use super::aggregates::{Over, mask};
use super::library::{Call, Row};
use super::promotion::{inexact, is_inexact, result_type, working};
use super::{Item, RefusalKind, Result, Trace, unsupported};

const SPREAD: &str = "a | axis dtype !out ddof=correction keepdims where";

pub const ROWS: &[Row] = &[
    ("mean nanmean", "a | axis dtype !out keepdims where", mean),
    ("var nanvar std nanstd", SPREAD, spread),
    ("average", "a | axis weights !returned keepdims", average),
    ("linalg.norm linalg.vector_norm", "a=x | ord axis keepdims", norm),
];

/// The cells that a mean or a variance is taken of.
struct Sample {
    over: Over,
    /// In the type that the work is done in, with 0 for those left out.
    cells: Item,
    counts: Option<Item>,
    /// How many go into each result.
    size: Item,
    ty: Scalar,
}

impl Sample {
    fn of(t: &mut Trace, call: &Call<'_>) -> Result<Sample> {
        let array = call.array(t)?;
        let (over, ty) = (Over::of(call, array.rank())?, call.dtype()?.unwrap_or(inexact(array.element)));
        if !is_inexact(ty) || array.element.is_complex() && !ty.is_complex() {
            return Err(unsupported(format!("`{}` of {} with `dtype={ty}`", call.name, array.element)));
        }
        let mut cells = t.converted(call.item("a"), working(ty))?;
        let mut counts = mask(call)?.cloned();
        if call.name.starts_with("nan") && is_inexact(array.element) {
            let is_number = t.apply("equal", &[&cells, &cells])?;
            counts = Some(t.apply("logical_and", &[&is_number, &counts.unwrap_or(Item::Bool(true))])?);
        }
        let size = match &counts {
            Some(counts) => {
                let all = t.apply("ones_like", &[&cells, &Item::Dtype(Scalar::Bool)])?;
                let counted = t.apply("logical_and", &[&all, counts])?;
                cells = t.apply("where", &[counts, &cells, &Item::int(0)])?;
                over.count(t, &counted)?
            }
            None => t.count(&array, &over.axes),
        };
        Ok(Sample { over, cells, counts, size, ty })
    }

    fn mean(&self, t: &mut Trace) -> Result {
        let (sum, size) = (self.over.take(t, Sum, &self.cells)?, t.converted(&self.size, working(self.ty))?);
        t.apply("divide", &[&sum, &size])
    }

    /// The sum of squared distances from the mean.
    fn deviance(&self, t: &mut Trace) -> Result {
        if let Some(counts) = &self.counts {
            let mean = self.mean(t)?;
            let mean = t.array(&mean)?;
            let mean = if self.over.keeps { mean } else { mean.expanded(&self.over.axes) };
            let gaps = t.apply("subtract", &[&self.cells, &mean.into()])?;
            let gaps = t.apply("where", &[counts, &gaps, &Item::int(0)])?;
            let squares = squared_size(t, &gaps)?;
            return self.over.take(t, Sum, &squares);
        } else if !self.ty.is_complex() {
            return self.over.take(t, Deviance, &self.cells);
        }
        let (real, imag) = (t.apply("real", &[&self.cells])?, t.apply("imag", &[&self.cells])?);
        let (real, imag) = (self.over.take(t, Deviance, &real)?, self.over.take(t, Deviance, &imag)?);
        t.apply("add", &[&real, &imag])
    }
}

fn squared_size(t: &mut Trace, item: &Item) -> Result {
    if !item.element()?.is_complex() {
        return t.apply("square", &[item]);
    }
    let (real, imag) = (t.apply("real", &[item])?, t.apply("imag", &[item])?);
    let (real, imag) = (t.apply("square", &[&real])?, t.apply("square", &[&imag])?);
    t.apply("add", &[&real, &imag])
}

fn mean(t: &mut Trace, call: &Call<'_>) -> Result {
    let sample = Sample::of(t, call)?;
    let mean = sample.mean(t)?;
    t.converted(&mean, sample.ty)
}

fn spread(t: &mut Trace, call: &Call<'_>) -> Result {
    let sample = Sample::of(t, call)?;
    let (deviance, ty) = (sample.deviance(t)?, working(sample.ty.real_part()));
    let mut freedom = t.converted(&sample.size, ty)?;
    if let Some(ddof) = call.given("ddof") {
        let ddof = t.converted(ddof, ty)?;
        freedom = t.apply("subtract", &[&freedom, &ddof])?;
        let skips_nan = call.name.starts_with("nan") && sample.counts.is_some();
        let is_free = t.apply("greater", &[&freedom, &Item::int(0)])?;
        freedom = t.apply("where", &[&is_free, &freedom, &Item::float(if skips_nan { f64::NAN } else { 0.0 })])?;
    }
    let variance = t.apply("divide", &[&deviance, &freedom])?;
    let result = if call.name.ends_with("std") { t.apply("sqrt", &[&variance])? } else { variance };
    t.converted(&result, call.dtype()?.unwrap_or(sample.ty.real_part()))
}

fn average(t: &mut Trace, call: &Call<'_>) -> Result {
    let Some(weights) = call.given("weights") else { return mean(t, call) };
    let (array, mut weights) = (call.array(t)?, t.array(weights)?);
    let over = Over::of(call, array.rank())?;
    if weights.rank() != array.rank() {
        let (&[axis], 1, Some(_)) = (&over.axes[..], weights.rank(), call.given("axis")) else {
            return Err(RefusalKind::Type.because("`weights` must have the array's shape, or lie along one `axis`"));
        };
        weights = weights.viewed((0..array.rank()).map(|at| (at == axis).then_some(0)));
    }
    let least = if is_inexact(array.element) { array.element } else { Scalar::F64 };
    let is_sparse = t.may_be_sparse(&array);
    let values = t.converted(&array.into(), least)?;
    let ty = result_type(&[values.clone(), weights.clone().into()])?;
    let (values, weights) = (t.converted(&values, working(ty))?, t.converted(&weights.into(), working(ty))?);
    let weighted = t.apply("multiply", &[&values, &weights])?;
    // Spread over the array, the weights are summed in its pass.
    let weights = if is_sparse { weights } else { t.apply("full_like", &[&values, &weights])? };
    let (sum, scale) = (over.take(t, Sum, &weighted)?, over.take(t, Sum, &weights)?);
    let mean = t.apply("divide", &[&sum, &scale])?;
    t.converted(&mean, ty)
}

fn norm(t: &mut Trace, call: &Call<'_>) -> Result {
    let (a, over) = (call.item("a"), Over::of(call, call.item("a").rank())?);
    let (ty, is_vector) = (inexact(a.element()?), over.axes.len() == 1 || call.name.ends_with("vector_norm"));
    let order = match call.given("ord") {
        None if is_vector || over.axes.len() == 2 || call.given("axis").is_none() => 2.0,
        Some(Item::Text(name)) if name == "fro" && !is_vector && over.axes.len() == 2 => 2.0,
        order => order.and_then(Item::as_float).filter(|_| is_vector).ok_or_else(|| unsupported("this norm"))?,
    };
    let cells = t.converted(a, working(ty))?;
    let sizes = t.apply("absolute", &[&cells])?;
    let result = match order {
        0.0 => over.count(t, &cells)?,
        1.0 => over.take(t, Sum, &sizes)?,
        f64::INFINITY => {
            let most = Over { has_initial: true, ..over }.take(t, Max, &sizes)?;
            t.apply("maximum", &[&most, &Item::int(0)])?
        }
        f64::NEG_INFINITY => over.take(t, Min, &sizes)?,
        _ => {
            let powers =
                if order == 2.0 { squared_size(t, &cells) } else { t.apply("power", &[&sizes, &Item::float(order)]) }?;
            let sum = over.take(t, Sum, &powers)?;
            t.apply("power", &[&sum, &Item::float(order.recip())])?
        }
    };
    t.converted(&result, ty.real_part())
}
