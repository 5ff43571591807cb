//! `a.sum()`, `np.nanmax(a)` and their kin: one thread's loop over a whole array.

use kdrv_dialects::{Diagnostic, MathFn, Scalar};

use super::Items;
use crate::dtype::Dtype;
use crate::emit::call::Call;
use crate::emit::time::as_time;
use crate::emit::value::{GroupKind, Number, Value};
use crate::emit::{Emitter, Result};
use crate::syntax::{BinOp, Relation};

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    /// By `+`, `*`, `|` or `&`.
    Fold(BinOp),
    Count,
    Mean,
    Variance,
    Deviation,
    /// The item that has this relation to the others.
    Best(Relation),
    PositionOfBest(Relation),
}

/// Each is a function of NumPy's. Those whose name starts with `nan` pass over a NaN.
const REDUCTIONS: [(&str, Reduction); 21] = {
    use Reduction::*;
    [
        ("numpy.sum", Fold(BinOp::Add)),
        ("numpy.prod", Fold(BinOp::Mul)),
        ("numpy.any", Fold(BinOp::Or)),
        ("numpy.all", Fold(BinOp::And)),
        ("numpy.mean", Mean),
        ("numpy.var", Variance),
        ("numpy.std", Deviation),
        ("numpy.min", Best(Relation::Lt)),
        ("numpy.max", Best(Relation::Gt)),
        ("numpy.argmin", PositionOfBest(Relation::Lt)),
        ("numpy.argmax", PositionOfBest(Relation::Gt)),
        ("numpy.amin", Best(Relation::Lt)),
        ("numpy.amax", Best(Relation::Gt)),
        ("numpy.count_nonzero", Count),
        ("numpy.nansum", Fold(BinOp::Add)),
        ("numpy.nanprod", Fold(BinOp::Mul)),
        ("numpy.nanmean", Mean),
        ("numpy.nanvar", Variance),
        ("numpy.nanstd", Deviation),
        ("numpy.nanmin", Best(Relation::Lt)),
        ("numpy.nanmax", Best(Relation::Gt)),
    ]
};

/// The first so many are methods too.
const METHODS: usize = 11;

pub fn names() -> impl Iterator<Item = &'static str> {
    REDUCTIONS.into_iter().map(|row| row.0)
}

pub fn methods<'a>() -> impl Iterator<Item = &'a str> {
    REDUCTIONS.into_iter().take(METHODS).filter_map(|row| row.0.strip_prefix("numpy."))
}

/// An array, and whether a NaN in it counts.
#[derive(Clone, Copy)]
struct Input<'a, 'm> {
    items: &'a Items<'m>,
    skips_nan: bool,
}

impl<'m> Emitter<'_, 'm> {
    /// The reduction that NumPy calls `name`. `call` has the arguments beside the array.
    pub(in crate::emit) fn reduction(
        &mut self,
        name: &str,
        items: &Items<'m>,
        call: &Call<'_, 'm>,
    ) -> Result<Value<'m>, Diagnostic> {
        if !call.positional.is_empty() || !call.keywords.is_empty() {
            let error = self.error(format!("`{}` reduces a whole array in a kernel, and takes no options", call.name));
            return Err(error.with_help("reduce one row or column at a time, as in `a[i].sum()`"));
        }
        let refusal = self.refuse_operands(call.name, &[]).with_label(format!("the array holds {}", items.dtype));
        let row = REDUCTIONS.iter().find(|row| row.0.strip_prefix("numpy.") == Some(name));
        let input = Input { items, skips_nan: name.starts_with("nan") };
        let (reduction, ty) = match (row.map(|row| row.1), items.dtype.visible()) {
            (Some(Reduction::Best(relation)), Dtype::Time(time)) => {
                return Ok(Value::wrapping(GroupKind::Time(*time), self.best(input, relation, Scalar::I64)?[0]));
            }
            (Some(reduction @ Reduction::PositionOfBest(_)), Dtype::Time(_)) => (reduction, Scalar::I64),
            (Some(reduction), Dtype::Number(ty)) => (reduction, *ty),
            _ => return Err(refusal),
        };
        let is_whole = ty.is_integer() || ty == Scalar::Bool;
        let (wide, fractional) = match is_whole {
            true => (if ty.is_unsigned() { Scalar::U64 } else { Scalar::I64 }, Scalar::F64),
            false => (ty, ty),
        };
        let as_it_is = |_: &Self, item| item;
        let result = match reduction {
            Reduction::Fold(op @ (BinOp::Or | BinOp::And)) => self.fold(input, op, Scalar::Bool, &as_it_is)?.0,
            Reduction::Fold(op) => self.fold(input, op, wide, &as_it_is)?.0,
            Reduction::Count => {
                self.fold(input, BinOp::Add, Scalar::I64, &|this, item| this.cast(item, Scalar::Bool))?.0
            }
            Reduction::Mean => self.mean(input, fractional, &as_it_is)?,
            Reduction::Variance | Reduction::Deviation => {
                let mean = self.mean(input, if ty.is_complex() { Scalar::C128 } else { Scalar::F64 }, &as_it_is)?;
                let variance = self.mean(input, Scalar::F64, &|this, item| {
                    let distance = this.abs(this.arithmetic(BinOp::Sub, item, mean, mean.ty));
                    this.arithmetic(BinOp::Mul, distance, distance, Scalar::F64)
                })?;
                let result =
                    if reduction == Reduction::Variance { variance } else { self.math(MathFn::Sqrt, &[variance]) };
                if fractional.is_float() { self.cast(result, fractional) } else { result }
            }
            _ if ty.is_complex() => return Err(refusal),
            Reduction::Best(relation) => self.best(input, relation, ty)?[0],
            Reduction::PositionOfBest(relation) => self.best(input, relation, ty)?[1],
        };
        Ok(result.into())
    }

    /// Whether any item equals `needle`.
    pub(in crate::emit) fn array_contains(
        &mut self,
        items: &Items<'m>,
        needle: &Value<'m>,
    ) -> Result<Number<'m>, Diagnostic> {
        let found = self.fold_indices(&self.extents(items), vec![Number::bool(false)], &|this, indices, found| {
            let equal = this.relation(Relation::Eq, needle, &this.load(items, indices, this.here))?;
            Ok(vec![this.logical(BinOp::Or, found[0], equal)])
        })?;
        Ok(found[0])
    }

    fn is_nan(&self, number: Number<'m>) -> Number<'m> {
        if number.ty.is_float() || number.ty.is_complex() {
            self.ordered(Relation::Ne, number, number)
        } else {
            Number::bool(false)
        }
    }

    /// The terms combined by `op` in `ty`, and how many there were.
    fn fold(
        &mut self,
        input: Input<'_, 'm>,
        op: BinOp,
        ty: Scalar,
        term: &dyn Fn(&Self, Number<'m>) -> Number<'m>,
    ) -> Result<(Number<'m>, Number<'m>), Diagnostic> {
        let identity = self.cast(Number::i64(matches!(op, BinOp::Mul | BinOp::And).into()), ty);
        let results =
            self.fold_indices(&self.extents(input.items), vec![identity, Number::i64(0)], &|this, indices, so_far| {
                let item = this.number(&this.load(input.items, indices, this.here))?;
                let is_skipped = if input.skips_nan { this.is_nan(item) } else { Number::bool(false) };
                let next = [
                    this.arithmetic(op, so_far[0], term(this, item), ty),
                    this.int(BinOp::Add, so_far[1], Number::i64(1)),
                ];
                Ok(so_far.into_iter().zip(next).map(|(old, new)| this.either(is_skipped, old, new)).collect())
            })?;
        Ok((results[0], results[1]))
    }

    fn mean(
        &mut self,
        input: Input<'_, 'm>,
        ty: Scalar,
        term: &dyn Fn(&Self, Number<'m>) -> Number<'m>,
    ) -> Result<Number<'m>, Diagnostic> {
        // A count soon exceeds what 16 bits hold.
        let working = if ty.bytes() == 2 { Scalar::F32 } else { ty };
        let (sum, count) = self.fold(input, BinOp::Add, working, term)?;
        Ok(self.cast(self.arithmetic(BinOp::Div, sum, count, working), ty))
    }

    /// The first best item, and its position in C order. A NaN that counts is better than any number.
    fn best(&mut self, input: Input<'_, 'm>, relation: Relation, ty: Scalar) -> Result<Vec<Number<'m>>, Diagnostic> {
        let (extents, zero) = (self.extents(input.items), Number::i64(0));
        let is_empty = self.ordered(Relation::Eq, self.product(extents.iter().copied()), zero);
        self.raise_if(is_empty, "ValueError", "an empty array has no minimum or maximum");
        self.fold_indices(&extents, vec![self.cast(zero, ty), zero, zero], &|this, indices, so_far| {
            let item = this.load(input.items, indices, this.here);
            let time = as_time(&item);
            let item = time.map_or_else(|| this.number(&item), |(_, count)| Ok(count))?;
            let is_missing = |number| if time.is_some() { this.is_nat(number) } else { this.is_nan(number) };
            let (best, position) = (so_far[0], so_far[2]);
            let by_nan = match input.skips_nan {
                true => is_missing(best),
                false => this.logical(BinOp::And, is_missing(item), this.not(is_missing(best))),
            };
            // What is not a time is also the least count.
            let is_comparable = this.not(this.logical(BinOp::Or, is_missing(item), is_missing(best)));
            let is_better = this.logical(BinOp::And, is_comparable, this.ordered(relation, item, best));
            let reasons = [is_better, this.ordered(Relation::Eq, position, zero)];
            let wins = reasons.into_iter().fold(by_nan, |any, reason| this.logical(BinOp::Or, any, reason));
            Ok(vec![
                this.either(wins, item, best),
                this.either(wins, position, so_far[1]),
                this.int(BinOp::Add, position, Number::i64(1)),
            ])
        })
    }
}
