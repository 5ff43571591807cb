//! Building, indexing and slicing tuples.

use kdrv_dialects::Diagnostic;

use super::value::{Number, Value};
use super::{Emitter, Result};
use crate::arguments::counted;
use crate::object::Object;
use crate::syntax::{Expr, ExprKind, Relation};

/// `t = (t, t)` doubles a tuple with each line, and every part of one is a value of its own.
const MAX_PARTS: usize = 1 << 16;
const MAX_NESTING: usize = 64;

impl<'m> Emitter<'_, 'm> {
    /// The values of a list of expressions, with each `*tuple` spread out.
    pub(super) fn spread(&mut self, exprs: &[Expr]) -> Result<Vec<Value<'m>>> {
        let mut values = Vec::new();
        for expr in exprs {
            let ExprKind::Starred(inner) = &expr.kind else {
                values.push(self.expression(expr)?);
                continue;
            };
            let value = self.expression(inner)?;
            let value = self.present(&value);
            let refusal = || format!("`*` needs a tuple, not {}", value.describe());
            values
                .extend_from_slice(value.as_tuple().ok_or_else(|| self.function.source.error(expr.range, refusal()))?);
        }
        Ok(values)
    }

    pub(super) fn tuple_display(&mut self, exprs: &[Expr]) -> Result<Value<'m>> {
        let items = self.spread(exprs)?;
        Ok(self.checked_tuple(items)?)
    }

    pub(super) fn checked_tuple(&self, items: Vec<Value<'m>>) -> Result<Value<'m>, Diagnostic> {
        self.checked(Value::tuple(items))
    }

    pub(super) fn checked(&self, group: Value<'m>) -> Result<Value<'m>, Diagnostic> {
        match group.fits(&mut { MAX_PARTS }, MAX_NESTING) {
            true => Ok(group),
            false => Err(self.error("this tuple is too large").with_help("pass the values in as an array")),
        }
    }

    pub(super) fn tuple_item(&self, items: &[Value<'m>], position: Number<'m>) -> Result<Value<'m>, Diagnostic> {
        let length = items.len() as i128;
        let out_of_range = || self.error(format!("this index is outside a tuple of {}", counted(items.len(), "item")));
        if let Some(position) = position.as_int() {
            let position = usize::try_from(if position < 0 { position + length } else { position });
            return Ok(position.ok().and_then(|position| items.get(position)).ok_or_else(out_of_range)?.clone());
        }
        let shape = items.first().ok_or_else(out_of_range)?.shape();
        if let Some(other) = items.iter().map(Value::shape).find(|other| *other != shape) {
            let error = self.error("a tuple whose items differ in type needs a constant index");
            return Err(error.with_label(format!("this one holds both {shape} and {other}")));
        }
        let (position, count) = (self.wrapped(position, || Number::i64(items.len())), Number::i64(items.len()));
        if self.unit.options.debug {
            let [position, count] = [position, count].map(|number| self.cast(number, kdrv_dialects::Scalar::U64));
            self.raise_if(self.ordered(Relation::Ge, position, count), "IndexError", "tuple index out of range");
        }
        Ok(self.pick(items, position))
    }

    /// The item at an int64 `position`, among at least one item, all of one shape. Out of range, it is the last.
    pub(super) fn pick(&self, items: &[Value<'m>], position: Number<'m>) -> Value<'m> {
        let last = &items[items.len() - 1];
        let mut leaves = last.leaves();
        for (candidate, item) in items.iter().enumerate().rev().skip(1) {
            let is_chosen = self.ordered(Relation::Eq, position, Number::i64(candidate));
            for (chosen, leaf) in leaves.iter_mut().zip(item.leaves()) {
                *chosen = self.select(is_chosen, leaf, *chosen);
            }
        }
        last.shape().assemble(&mut leaves.into_iter())
    }

    pub(super) fn tuple_slice(&self, items: &[Value<'m>], parts: &[Value<'m>]) -> Result<Value<'m>, Diagnostic> {
        let mut bounds = [None; 3];
        for (bound, part) in
            bounds.iter_mut().zip(parts).filter(|(_, part)| !matches!(part, Value::Static(Object::None)))
        {
            let known = self.integer_index(part).ok().and_then(Number::as_int);
            *bound = Some(known.ok_or_else(|| self.error("a tuple's slice needs constant integers"))?);
        }
        let (length, step) = (items.len() as i128, bounds[2].unwrap_or(1));
        if step == 0 {
            return Err(self.error("a slice's step cannot be 0"));
        }
        let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let clamped = |bound: i128| (if bound < 0 { bound + length } else { bound }).clamp(low, high);
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (bounds[0].map_or(first, clamped), bounds[1].map_or(last, clamped));
        let positions = (0..).map(|n| start + n * step).take_while(|at| (stop - at) * step.signum() > 0);
        Ok(Value::tuple(positions.map(|at| items[at as usize].clone())))
    }
}
