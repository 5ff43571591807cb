//! `cuda.atomic`.

use kdrv_dialects::{AtomicKind, Scalar};

use super::{Call, Emitter, Given, Number, Result, Value};

const ON_FIRST_ELEMENT: &str = "cuda.atomic.compare_and_swap";

pub const ALL: &[(&str, AtomicKind)] = &[
    ("cuda.atomic.add", AtomicKind::Add),
    ("cuda.atomic.sub", AtomicKind::Sub),
    ("cuda.atomic.and_", AtomicKind::And),
    ("cuda.atomic.or_", AtomicKind::Or),
    ("cuda.atomic.xor", AtomicKind::Xor),
    ("cuda.atomic.exch", AtomicKind::Exch),
    ("cuda.atomic.inc", AtomicKind::Inc),
    ("cuda.atomic.dec", AtomicKind::Dec),
    ("cuda.atomic.max", AtomicKind::Max),
    ("cuda.atomic.min", AtomicKind::Min),
    ("cuda.atomic.nanmax", AtomicKind::NanMax),
    ("cuda.atomic.nanmin", AtomicKind::NanMin),
    ("cuda.atomic.cas", AtomicKind::Cas),
    (ON_FIRST_ELEMENT, AtomicKind::Cas),
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn atomic(&self, kind: AtomicKind, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let first = Number::i64(0).into();
        let (array, index, values) = match kind {
            _ if call.path == ON_FIRST_ELEMENT => {
                let ([array, old, new], []) = self.arguments(call, ["ary", "old", "val"], [])?;
                (array, Given { value: &first, ..array }, vec![old, new])
            }
            AtomicKind::Cas => {
                let ([array, index, old, new], []) = self.arguments(call, ["ary", "idx", "old", "val"], [])?;
                (array, index, vec![old, new])
            }
            _ => {
                let ([array, index, value], []) = self.arguments(call, ["ary", "idx", "val"], [])?;
                (array, index, vec![value])
            }
        };
        let element = self.element_at(array, index)?;
        let ty = element.array.element;
        let (is_allowed, wanted) = match kind {
            AtomicKind::Inc | AtomicKind::Dec => (ty.is_unsigned(), "unsigned integers"),
            AtomicKind::And | AtomicKind::Or | AtomicKind::Xor => (ty.is_integer(), "integers"),
            _ => (ty.is_integer() || ty.is_float(), "integers or floats"),
        };
        if !is_allowed {
            let error = self.function.source.error(array.range, format!("`{}` needs an array of {wanted}", call.name));
            let error = error.with_label(format!("this holds {ty}"));
            return Err(if ty.is_complex() {
                error.with_help("update its `.real` and its `.imag` in turn")
            } else {
                error
            });
        }
        let values = values.into_iter().map(|given| self.element_value(given, ty)).collect::<Result<Vec<_>>>()?;
        Ok(Number::of(self.accessing(&element).atomic(kind, element.array.ir, &element.indices, &values)).into())
    }

    /// An argument, converted as a store would convert it.
    pub(super) fn element_value(&self, given: Given<'_, 'm>, ty: Scalar) -> Result<kdrv_dialects::Value<'m>> {
        let number = self.coerce(given.value, ty).map_err(|error| error.at(self.function.source.span(given.range)))?;
        Ok(number.emit(self.b()))
    }
}
