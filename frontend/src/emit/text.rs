//! Strings: constants, and those in an array or a record.

use kdrv_dialects::Scalar;

use super::Emitter;
use super::arrays::Items;
use super::value::{Number, Value};
use crate::dtype::Dtype;
use crate::object::Object;
use crate::syntax::{BinOp, Relation};

/// Each byte of a string in memory is an op of its own.
pub const MAX_TEXT_BYTES: usize = 4096;

impl<'m> Emitter<'_, 'm> {
    /// The code of each character, with any padding, if `value` is a `str` (when `wide`) or `bytes` (when not).
    pub(super) fn characters(&self, value: &Value<'m>, wide: bool) -> Option<Vec<Number<'m>>> {
        match value {
            Value::Static(Object::Str(text)) if wide => Some(text.chars().map(|c| Number::i64(c as usize)).collect()),
            Value::Static(Object::Bytes(bytes)) if !wide => {
                Some(bytes.iter().map(|c| Number::i64((*c).into())).collect())
            }
            _ => {
                let text = Items::of_reference(value).filter(|text| {
                    matches!(text.dtype, Dtype::Text { wide: is_wide, .. } if is_wide == wide)
                        && text.dtype.bytes() <= MAX_TEXT_BYTES
                })?;
                let bytes: Vec<_> =
                    (0..text.dtype.bytes()).map(|k| self.load_part(&text, &[], Some(k), self.here)).collect();
                let ty = if wide { Scalar::U32 } else { Scalar::U8 };
                Some(bytes.chunks(ty.bytes()).map(|code| self.cast(self.of_bytes(code, ty), Scalar::I64)).collect())
            }
        }
    }

    /// The length of a string in memory, without its padding.
    pub(super) fn text_length(&self, value: &Value<'m>) -> Option<Number<'m>> {
        let characters = self.characters(value, true).or_else(|| self.characters(value, false))?;
        let zero = Number::i64(0);
        Some(characters.into_iter().enumerate().fold(zero, |length, (position, code)| {
            self.either(self.ordered(Relation::Ne, code, zero), Number::i64(position + 1), length)
        }))
    }

    pub(super) fn text_relation(&self, relation: Relation, left: &Value<'m>, right: &Value<'m>) -> Option<Number<'m>> {
        let (a, b) = [true, false]
            .into_iter()
            .find_map(|wide| Some((self.characters(left, wide)?, self.characters(right, wide)?)))?;
        let zero = Number::i64(0);
        let (mut differs, mut holds) =
            (Number::bool(false), Number::bool(relation.holds(Some(std::cmp::Ordering::Equal))));
        for position in 0..a.len().max(b.len()) {
            let [x, y] = [&a, &b].map(|text| *text.get(position).unwrap_or(&zero));
            holds = self.either(differs, holds, self.ordered(relation, x, y));
            differs = self.logical(BinOp::Or, differs, self.ordered(Relation::Ne, x, y));
        }
        Some(holds)
    }
}
