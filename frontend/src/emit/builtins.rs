//! The builtins that work on arrays, tuples and ranges.

use kdrv_dialects::Diagnostic;

use super::Emitter;
use super::call::Call;
use super::value::{GroupKind, Number, Value};
use crate::typing;

pub const NAMES: [&str; 2] = ["builtins.len", "builtins.range"];

impl<'m> Emitter<'_, 'm> {
    /// The result of `call`, or `None` if its function is not one of these.
    pub(super) fn builtin_call(&mut self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        let refusal = || self.refuse_call(call);
        Ok(Some(match (call.path, call.positional) {
            _ if !NAMES.contains(&call.path) => return Ok(None),
            ("builtins.len", [Value::Array(array)]) if array.rank > 0 => self.extent(*array, 0).into(),
            ("builtins.len", [value]) => Number::i64(value.as_tuple().ok_or_else(refusal)?.len()).into(),
            ("builtins.len", all) => return Err(self.arity(call.name, "1", all)),
            (_, all) => {
                let numbers = all.iter().map(|value| self.number(value)).collect::<Result<Vec<_>, _>>()?;
                self.range(&numbers).ok_or_else(refusal)?
            }
        }))
    }

    fn range(&self, given: &[Number<'m>]) -> Option<Value<'m>> {
        let ty = typing::range(&given.iter().map(|number| number.ty).collect::<Vec<_>>())?;
        let bounds = match *given {
            [stop] => [Number::i64(0), stop, Number::i64(1)],
            [start, stop] => [start, stop, Number::i64(1)],
            _ => given.try_into().ok()?,
        };
        Some(Value::Group(GroupKind::Range, bounds.iter().map(|bound| self.cast(*bound, ty).into()).collect()))
    }
}
