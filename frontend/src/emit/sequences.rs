//! What has a length and items by position: ranges, arrays, tuples, and `enumerate`, `zip` and `reversed` of them.

use kdrv_dialects::{BinaryOp, Diagnostic, Scalar};

use super::arrays::Items;
use super::value::{GroupKind, Number, Value};
use super::{Emitter, Result};
use crate::syntax::{BinOp, Relation};

impl<'m> Emitter<'_, 'm> {
    pub(super) fn bounds(&self, range: &[Value<'m>]) -> Result<[Number<'m>; 3], Diagnostic> {
        Ok([self.number(&range[0])?, self.number(&range[1])?, self.number(&range[2])?])
    }

    fn each_number(&self, values: &[Value<'m>]) -> Result<Vec<Number<'m>>, Diagnostic> {
        values.iter().map(|value| self.number(value)).collect()
    }

    /// `np.ndindex`, of integers or of one tuple of them.
    pub(super) fn indices(&self, shape: &[Value<'m>]) -> Result<Value<'m>, Diagnostic> {
        let shape = if let [only] = shape { only.as_tuple().unwrap_or(shape) } else { shape };
        let extent = |value| {
            let extent = self.cast(self.integer_index(value)?, Scalar::I64);
            Ok(self.apply(BinaryOp::Max, extent, Number::i64(0)).into())
        };
        Ok(Value::Group(GroupKind::Indices, shape.iter().map(extent).collect::<Result<_, Diagnostic>>()?))
    }

    /// How many numbers a range holds, as an int64.
    pub(super) fn range_length(&self, [start, stop, step]: [Number<'m>; 3]) -> Number<'m> {
        let is_backward = self.ordered(Relation::Lt, step, self.cast(Number::i64(0), step.ty));
        let (low, high) = (self.either(is_backward, stop, start), self.either(is_backward, start, stop));
        // Unsigned, the distance cannot overflow.
        let unsigned = |op, a, b| self.arithmetic(op, a, b, Scalar::U64);
        let (distance, one) = (unsigned(BinOp::Sub, high, low), Number::i64(1));
        let count = match step.as_int() {
            Some(1 | -1) => distance,
            _ => {
                let size = self.abs(if step.ty == Scalar::I32 { self.cast(step, Scalar::I64) } else { step });
                unsigned(BinOp::Add, unsigned(BinOp::FloorDiv, unsigned(BinOp::Sub, distance, one), size), one)
            }
        };
        self.either(self.ordered(Relation::Lt, low, high), self.cast(count, Scalar::I64), Number::i64(0))
    }

    /// How many items a loop over `value` sees.
    pub(super) fn length(&self, value: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        match (value, Items::of(value)) {
            (_, Some(items)) if items.rank() > 0 => Ok(self.extent(items.storage, 0)),
            (Value::Group(GroupKind::Tuple(_), items), _) => Ok(Number::i64(items.len())),
            (Value::Group(GroupKind::Range, range), _) => Ok(self.range_length(self.bounds(range)?)),
            (Value::Group(GroupKind::Enumerate | GroupKind::Reversed, parts), _) => self.length(&parts[0]),
            (Value::Group(GroupKind::Flat, parts), _) if let Some(items) = Items::of(&parts[0]) => {
                Ok(self.product(self.extents(&items)))
            }
            (Value::Group(GroupKind::Indices, extents), _) => Ok(self.product(self.each_number(extents)?)),
            (Value::Group(GroupKind::Zip, parts), _) => {
                let lengths = parts.iter().map(|part| self.length(part)).collect::<Result<Vec<_>, _>>()?;
                Ok(lengths.into_iter().reduce(|a, b| self.apply(BinaryOp::Min, a, b)).unwrap_or(Number::i64(0)))
            }
            _ => Err(self
                .error(format!("cannot loop over {}", value.describe()))
                .with_help("loop over a `range`, a tuple or an array")),
        }
    }

    /// The item at an int64 `position` below the [`Self::length`] of `value`.
    pub(super) fn item_at(&self, value: &Value<'m>, position: Number<'m>) -> Result<Value<'m>, Diagnostic> {
        if let Some(items) = Items::of(value) {
            return Ok(match items.rank() {
                1 => self.load(&items, &[position], self.here),
                _ => self.inner(&items, &[position], self.here).into(),
            });
        }
        let Value::Group(kind, parts) = value else { unreachable!("only a group or an array has a length") };
        Ok(match kind {
            GroupKind::Range => {
                let [start, _, step] = self.bounds(parts)?;
                self.arithmetic(BinOp::Add, start, self.arithmetic(BinOp::Mul, position, step, step.ty), step.ty).into()
            }
            GroupKind::Enumerate => Value::tuple([
                self.int(BinOp::Add, self.number(&parts[1])?, position).into(),
                self.item_at(&parts[0], position)?,
            ]),
            GroupKind::Reversed => {
                let last = self.int(BinOp::Sub, self.length(value)?, Number::i64(1));
                self.item_at(&parts[0], self.int(BinOp::Sub, last, position))?
            }
            GroupKind::Zip => {
                Value::tuple(parts.iter().map(|part| self.item_at(part, position)).collect::<Result<Vec<_>, _>>()?)
            }
            GroupKind::Flat if let Some(items) = Items::of(&parts[0]) => {
                self.load(&items, &self.unravel(self.extents(&items), position), self.here)
            }
            GroupKind::Indices => Value::tuple(self.unravel(self.each_number(parts)?, position)),
            _ => self.tuple_item(parts, position)?,
        })
    }

    /// Every item, if `value` is made of tuples alone. Their types may then differ.
    pub(super) fn all_items(&self, value: &Value<'m>) -> Option<Vec<Value<'m>>> {
        let Value::Group(kind, parts) = value else { return None };
        match kind {
            GroupKind::Tuple(_) => Some(parts.to_vec()),
            GroupKind::Reversed => Some(self.all_items(&parts[0])?.into_iter().rev().collect()),
            GroupKind::Enumerate => {
                let start = self.number(&parts[1]).ok()?;
                let pair = |(k, item)| Value::tuple([self.int(BinOp::Add, start, Number::i64(k)).into(), item]);
                Some(self.all_items(&parts[0])?.into_iter().enumerate().map(pair).collect())
            }
            GroupKind::Zip => {
                let columns = parts.iter().map(|part| self.all_items(part)).collect::<Option<Vec<_>>>()?;
                let length = columns.iter().map(Vec::len).min().unwrap_or(0);
                Some((0..length).map(|k| Value::tuple(columns.iter().map(|column| column[k].clone()))).collect())
            }
            _ => None,
        }
    }
}
