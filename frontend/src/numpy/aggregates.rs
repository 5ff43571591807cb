//! Reductions and scans.

use kdrv_dialects::Aggregate::{self, *};
use kdrv_dialects::Scalar;

use super::library::{Call, Row};
use super::promotion::{widened, working};
use super::{Array, Item, RefusalKind, Result, Trace, unsupported};

const TOTAL: &str = "a | axis dtype !out keepdims initial where";
const EXTREME: &str = "a | axis !out keepdims initial where";
const TRUTH: &str = "a | axis !out keepdims where";
const RUNNING: &str = "a | axis dtype !out";

pub const ROWS: &[Row] = &[
    ("sum nansum add.reduce", TOTAL, |t, call| total(t, call, Sum)),
    ("prod nanprod multiply.reduce", TOTAL, |t, call| total(t, call, Prod)),
    ("min amin", EXTREME, |t, call| extreme(t, call, Min)),
    ("max amax", EXTREME, |t, call| extreme(t, call, Max)),
    ("minimum.reduce", TOTAL, |t, call| extreme(t, call, Min)),
    ("maximum.reduce", TOTAL, |t, call| extreme(t, call, Max)),
    ("nanmin fmin.reduce", "a | axis !out keepdims", |t, call| extreme_number(t, call, Min)),
    ("nanmax fmax.reduce", "a | axis !out keepdims", |t, call| extreme_number(t, call, Max)),
    ("logaddexp.reduce", "a | axis !dtype !out keepdims", log_of_exponentials),
    ("any", TRUTH, |t, call| truth(t, call, Sum)),
    ("all", TRUTH, |t, call| truth(t, call, Prod)),
    ("logical_or.reduce", "a | axis !dtype !out keepdims", |t, call| truth(t, call, Sum)),
    ("logical_and.reduce", "a | axis !dtype !out keepdims", |t, call| truth(t, call, Prod)),
    ("argmin", "a | axis !out keepdims", |t, call| position(t, call, Argmin)),
    ("argmax", "a | axis !out keepdims", |t, call| position(t, call, Argmax)),
    ("count_nonzero", "a | axis keepdims", count_nonzero),
    ("ptp", "a | axis !out keepdims", |t, call| {
        let (most, least) = (extreme(t, call, Max)?, extreme(t, call, Min)?);
        t.apply("subtract", &[&most, &least])
    }),
    ("cumsum nancumsum cumulative_sum add.accumulate", RUNNING, |t, call| running(t, call, Sum)),
    ("cumprod nancumprod cumulative_prod multiply.accumulate", RUNNING, |t, call| running(t, call, Prod)),
    ("minimum.accumulate logical_and.accumulate", RUNNING, |t, call| running(t, call, Min)),
    ("maximum.accumulate logical_or.accumulate", RUNNING, |t, call| running(t, call, Max)),
];

/// The axes of an aggregate, and whether it keeps them.
pub struct Over {
    pub axes: Vec<usize>,
    pub keeps: bool,
    /// Whether a `min` or a `max` has a value to start from.
    pub has_initial: bool,
}

impl Over {
    pub fn of(call: &Call<'_>, rank: usize) -> Result<Over> {
        let is_first_by_default = call.name.ends_with(".reduce") && !call.has("axis");
        let mut axes = match call.given("axis") {
            // NumPy lets a number stand for a vector here.
            Some(axis) if rank == 0 && matches!(axis.to_int(), Ok(0 | -1)) => Vec::new(),
            Some(axes) => axes.to_axes(rank)?,
            None => (0..if is_first_by_default { rank.min(1) } else { rank }).collect(),
        };
        axes.sort_unstable();
        Ok(Over { axes, keeps: call.flag("keepdims")?, has_initial: false })
    }

    /// The aggregate of `item`, in its own type.
    pub fn take(&self, t: &mut Trace, aggregate: Aggregate, item: &Item) -> Result {
        let array = t.array(item)?;
        if array.element.is_complex() && !aggregate.allows_empty() {
            return Err(unsupported(format!("`{}` of complex numbers", aggregate.name())));
        }
        let key = format!("{aggregate:?}{array:?}{:?}{}", self.axes, self.has_initial);
        let result = match t.known.get(&key) {
            Some(Item::Array(known)) => known.clone(),
            _ => t.reduce(aggregate, &array, &self.axes, self.has_initial),
        };
        t.known.insert(key, result.clone().into());
        Ok(if self.keeps { result.expanded(&self.axes) } else { result }.into())
    }

    /// How many cells are true.
    pub fn count(&self, t: &mut Trace, item: &Item) -> Result {
        let truths = t.converted(item, Scalar::Bool)?;
        let ones = t.converted(&truths, Scalar::I64)?;
        self.take(t, Sum, &ones)
    }
}

/// The argument `where`, unless it leaves nothing out.
pub fn mask<'a>(call: &'a Call<'_>) -> Result<Option<&'a Item>> {
    match call.given("where") {
        None | Some(Item::Bool(true)) => Ok(None),
        Some(mask) if mask.element()? != Scalar::Bool => Err(RefusalKind::Type.because("`where=` must be boolean")),
        Some(mask) if mask.rank() > call.item("a").rank() => {
            Err(RefusalKind::Value.because("`where=` has more axes than the array"))
        }
        mask => Ok(mask),
    }
}

/// The argument `a` in `ty`, with `neutral` for the cells that the call leaves out.
fn counted_cells(t: &mut Trace, call: &Call<'_>, ty: Scalar, neutral: &Item) -> Result {
    let mut cells = t.converted(call.item("a"), ty)?;
    if call.name.starts_with("nan") && super::promotion::is_inexact(call.item("a").element()?) {
        let is_nan = t.apply("isnan", &[call.item("a")])?;
        cells = t.apply("where", &[&is_nan, neutral, &cells])?;
    }
    mask(call)?.map_or(Ok(cells.clone()), |mask| t.apply("where", &[mask, &cells, neutral]))
}

fn total(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    let ty = call.dtype()?.unwrap_or(widened(call.item("a").element()?));
    let cells = counted_cells(t, call, ty, &Item::Bool(aggregate == Prod))?;
    let cells = t.converted(&cells, working(ty))?;
    let mut result = Over::of(call, cells.rank())?.take(t, aggregate, &cells)?;
    if let Some(initial) = call.given("initial") {
        let initial = t.converted(initial, working(ty))?;
        result = t.apply(if aggregate == Sum { "add" } else { "multiply" }, &[&initial, &result])?;
    }
    t.converted(&result, ty)
}

fn extreme(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    let ty = call.dtype()?.unwrap_or(call.item("a").element()?);
    let initial = call.given("initial").map(|initial| t.converted(initial, ty)).transpose()?;
    if initial.is_none() && mask(call)?.is_some() {
        return Err(RefusalKind::Value.because(format!("`{}` with `where=` needs `initial=`", call.name)));
    }
    let cells = counted_cells(t, call, ty, initial.as_ref().unwrap_or(&Item::None))?;
    let over = Over { has_initial: initial.is_some(), ..Over::of(call, cells.rank())? };
    let result = over.take(t, aggregate, &cells)?;
    let name = if aggregate == Min { "minimum" } else { "maximum" };
    initial.map_or(Ok(result.clone()), |initial| t.apply(name, &[&initial, &result]))
}

/// NaN only where there is nothing else.
fn extreme_number(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    let (a, over) = (call.item("a"), Over::of(call, call.item("a").rank())?);
    if !a.element()?.is_float() {
        return over.take(t, aggregate, a);
    }
    let is_nan = t.apply("isnan", &[a])?;
    let worst = Item::float(if aggregate == Min { f64::INFINITY } else { f64::NEG_INFINITY });
    let numbers = t.apply("where", &[&is_nan, &worst, a])?;
    let (best, has_none) = (over.take(t, aggregate, &numbers)?, over.take(t, Prod, &is_nan)?);
    t.apply("where", &[&has_none, &Item::float(f64::NAN), &best])
}

/// The greatest cell is taken out, so that no exponential overflows, and so that the others count however small they are.
fn log_of_exponentials(t: &mut Trace, call: &Call<'_>) -> Result {
    let a = call.item("a");
    let (ty, over) = (t.apply("logaddexp", &[a, a])?.element()?, Over::of(call, a.rank())?);
    let cells = t.converted(a, working(ty))?;
    let kept = Over { axes: over.axes.clone(), keeps: true, has_initial: true };
    let greatest = kept.take(t, Max, &cells)?;
    let (is_greatest, below) = (t.apply("equal", &[&cells, &greatest])?, t.apply("subtract", &[&cells, &greatest])?);
    let powers = t.apply("exp", &[&below])?;
    let others = t.apply("where", &[&is_greatest, &Item::float(0.0), &powers])?;
    let ones = t.converted(&is_greatest, working(ty))?;
    let (rest, ties) = (over.take(t, Sum, &others)?, over.take(t, Sum, &ones)?);
    let ties = t.apply("subtract", &[&ties, &Item::float(1.0)])?;
    let rest = t.apply("add", &[&rest, &ties])?;
    let (excess, greatest) = (t.apply("log1p", &[&rest])?, Over { has_initial: true, ..over }.take(t, Max, &cells)?);
    let result = t.apply("add", &[&greatest, &excess])?;
    t.converted(&result, ty)
}

fn truth(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    let cells = counted_cells(t, call, Scalar::Bool, &Item::Bool(aggregate == Prod))?;
    Over::of(call, cells.rank())?.take(t, aggregate, &cells)
}

fn position(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    call.given("axis").map(Item::to_int).transpose()?;
    Over::of(call, call.item("a").rank())?.take(t, aggregate, call.item("a"))
}

fn count_nonzero(t: &mut Trace, call: &Call<'_>) -> Result {
    Over::of(call, call.item("a").rank())?.count(t, call.item("a"))
}

fn running(t: &mut Trace, call: &Call<'_>, aggregate: Aggregate) -> Result {
    let (own, is_total) = (call.item("a").element()?, matches!(aggregate, Sum | Prod));
    let usual = if call.name.starts_with("logical") { Scalar::Bool } else { own };
    let ty = call.dtype()?.unwrap_or(if is_total { widened(own) } else { usual });
    if ty.is_complex() && !is_total {
        return Err(unsupported(format!("`{}` of complex numbers", call.name)));
    }
    let cells = counted_cells(t, call, ty, &Item::Bool(aggregate == Prod))?;
    let cells = t.array(&cells)?;
    let (cells, axis) = line_of(t, call, &cells)?;
    let cells = t.cast(&cells, working(ty));
    let result = t.scan(aggregate, &cells, axis);
    Ok(t.cast(&result, ty).into())
}

/// What a scan runs over, and along which axis.
fn line_of(t: &mut Trace, call: &Call<'_>, cells: &Array) -> Result<(Array, usize)> {
    let (is_method, rank) = (call.name.ends_with(".accumulate"), cells.rank());
    match call.given("axis") {
        _ if is_method && rank == 0 => Err(RefusalKind::Type.because("cannot accumulate on a scalar")),
        Some(axis) if rank == 0 => Ok((t.flatten(cells), axis.to_axis(1)?)),
        Some(axis) => Ok((cells.clone(), axis.to_axis(rank)?)),
        None if is_method && !call.has("axis") => Ok((cells.clone(), 0)),
        None if rank > 1 && (is_method || call.name.starts_with("cumulative")) => {
            Err(RefusalKind::Value.because(format!("`{}` needs one `axis`", call.name)))
        }
        None => Ok((t.flatten(cells), 0)),
    }
}
