//! Reading and writing one item of an array.

use kdrv_dialects::{self as ir, Diagnostic, Scalar, Space, View};

use super::{Axis, Items, Place};
use crate::dtype::Dtype;
use crate::emit::call::Given;
use crate::emit::text::MAX_TEXT_BYTES;
use crate::emit::value::{GroupKind, Number, Value};
use crate::emit::{Emitter, Result};
use crate::syntax::{BinOp, Range};

/// A record of up to this many words is copied without a loop.
const MAX_UNROLLED_WORDS: usize = 16;

pub fn unsigned_of(bytes: usize) -> Scalar {
    [Scalar::U8, Scalar::U16, Scalar::U32].into_iter().find(|ty| ty.bytes() == bytes).unwrap_or(Scalar::U64)
}

/// The views that lead from `array` to the one that is no view, ending with that.
pub fn lineage(array: ir::Value<'_>) -> impl Iterator<Item = ir::Value<'_>> {
    std::iter::successors(Some(array), |array| {
        Some(array.defining_op().filter(|op| op.name() == "simt.view")?.operand(0))
    })
}

impl<'m> Emitter<'_, 'm> {
    pub(in crate::emit) fn read(&self, place: &Place<'m>) -> Value<'m> {
        match place {
            Place::Item(items, indices, name) => self.load(items, indices, *name),
            Place::View(items) => items.clone().into(),
        }
    }

    pub(in crate::emit) fn write(&mut self, place: &Place<'m>, value: &Value<'m>) -> Result<(), Diagnostic> {
        match place {
            Place::Item(items, indices, name) => self.store(items, indices, *name, value),
            Place::View(items) => self.assign_all(items, value),
        }
    }

    pub(in crate::emit) fn load(&self, items: &Items<'m>, indices: &[Number<'m>], name: Range) -> Value<'m> {
        let part = |position| self.load_part(items, indices, position, name);
        match &items.dtype {
            Dtype::Number(_) | Dtype::Time(_) => stored_as(&items.dtype, part(None)),
            Dtype::Vector(_, count) => {
                Value::Group(GroupKind::Vector, (0..*count).map(|k| part(Some(k)).into()).collect())
            }
            Dtype::Record(..) | Dtype::Text { .. } => Value::wrapping(
                GroupKind::Reference(items.dtype.clone()),
                Value::Array(self.inner(items, indices, name).storage),
            ),
            Dtype::Unaligned(inner) => {
                let bytes: Vec<_> = (0..inner.bytes()).map(|k| part(Some(k))).collect();
                stored_as(inner, self.of_bytes(&bytes, inner.storage().0))
            }
        }
    }

    /// The element that stores an item, or the one at `position` of those that do.
    pub(in crate::emit) fn load_part(
        &self,
        items: &Items<'m>,
        indices: &[Number<'m>],
        position: Option<usize>,
        name: Range,
    ) -> Number<'m> {
        let element = self.element(items.storage, &[indices, position.map(Number::i64).as_slice()].concat(), name);
        Number::of(self.accessing(&element).load(items.storage.ir, &element.indices))
    }

    pub(in crate::emit) fn store(
        &mut self,
        items: &Items<'m>,
        indices: &[Number<'m>],
        name: Range,
        value: &Value<'m>,
    ) -> Result<(), Diagnostic> {
        if lineage(items.storage.ir).any(|array| array.view() == View::Alloc(Space::Constant)) {
            let error = self.error("a host array that a kernel captures is read-only");
            return Err(error.with_help("pass it as an argument, or copy it with `cuda.to_device` first"));
        }
        let value = &self.plain(value);
        let number = |dtype: &Dtype| match dtype {
            Dtype::Time(time) => self.time_as(value, *time),
            _ => self.coerce(value, dtype.storage().0),
        };
        let parts = match (&items.dtype, value) {
            (Dtype::Number(_) | Dtype::Time(_), _) => vec![number(&items.dtype)?],
            (Dtype::Unaligned(inner), _) => self.to_bytes(number(inner)?),
            (Dtype::Vector(ty, count), Value::Group(GroupKind::Vector, parts)) if parts.len() == *count => {
                parts.iter().map(|part| self.coerce(part, *ty)).collect::<Result<_, _>>()?
            }
            (Dtype::Text { .. }, _) if items.dtype.bytes() > MAX_TEXT_BYTES => {
                let error = self.error(format!("a kernel cannot store a string of over {MAX_TEXT_BYTES} bytes"));
                return Err(error.with_help("view the array as `uint8`, and loop over its bytes"));
            }
            (Dtype::Text { wide, length }, _) if let Some(mut characters) = self.characters(value, *wide) => {
                let ty = if *wide { Scalar::U32 } else { Scalar::U8 };
                characters.resize(*length, Number::i64(0));
                characters.into_iter().flat_map(|character| self.to_bytes(self.cast(character, ty))).collect()
            }
            (Dtype::Record(..), _) => return self.store_record(&self.inner(items, indices, name), name, value),
            _ => return Err(self.error(format!("cannot convert {} to {}", value.describe(), items.dtype))),
        };
        let has_axis = items.dtype.storage().1.is_some();
        for (position, part) in parts.into_iter().enumerate() {
            let indices = [indices, has_axis.then(|| Number::i64(position)).as_slice()].concat();
            let element = self.element(items.storage, &indices, name);
            self.accessing(&element).store(part.emit(self.b()), items.storage.ir, &element.indices);
        }
        Ok(())
    }

    /// Copies a record of the same layout, or assigns each field from a tuple.
    fn store_record(&mut self, target: &Items<'m>, name: Range, value: &Value<'m>) -> Result<(), Diagnostic> {
        let Dtype::Record(record, _) = &target.dtype else { unreachable!("the caller has seen a record") };
        if let Some(values) = value.as_tuple().filter(|values| values.len() == record.fields.len()) {
            let base = Given { value: &target.clone().into(), range: name };
            for (field, value) in record.fields.iter().zip(values) {
                let place = self.field(base, &field.name)?.expect("the base is a record");
                self.write(&place, value)?;
            }
            return Ok(());
        }
        let is_alike = |source: &Items| matches!(&source.dtype, Dtype::Record(other, _) if other == record);
        let Some(source) = Items::of_reference(value).filter(is_alike) else {
            let error = self.error(format!("cannot convert {} to {}", value.describe(), target.dtype));
            return Err(error.with_help("assign a record of the same dtype, or one field at a time"));
        };
        let word = unsigned_of(target.dtype.alignment().min(source.dtype.alignment()));
        let count = target.dtype.bytes() / word.bytes();
        let axis = Axis { extent: Number::i64(count), stride: Number::i64(word.bytes()) };
        let [to, from] =
            [target, &source].map(|record| self.view(record, Number::i64(0), Dtype::Number(word), &[axis]));
        let copy = |this: &mut Self, indices: &[Number<'m>]| {
            let word = this.load_part(&from, indices, None, name);
            word.emit(this.b()).defining_op().inspect(|load| load.set_attr(ir::ONLY_COPIED, &ir::Attr::Unit));
            this.store(&to, indices, name, &word.into())
        };
        match count <= MAX_UNROLLED_WORDS {
            true => (0..count).try_for_each(|position| copy(self, &[Number::i64(position)])),
            false => self.for_each_index(&[axis.extent], &copy),
        }
    }

    /// The number with these bytes, the lowest first.
    pub(in crate::emit) fn of_bytes(&self, bytes: &[Number<'m>], ty: Scalar) -> Number<'m> {
        let b = self.b();
        if ty.is_complex() {
            let (real, imag) = bytes.split_at(bytes.len() / 2);
            let [real, imag] = [real, imag].map(|part| self.of_bytes(part, ty.real_part()).emit(b));
            return Number::of(b.complex(real, imag));
        }
        let word = unsigned_of(bytes.len());
        let shifted =
            bytes.iter().enumerate().map(|(k, byte)| self.arithmetic(BinOp::Shl, *byte, Number::i64(8 * k), word));
        let bits = shifted.reduce(|low, high| self.arithmetic(BinOp::Or, low, high, word)).expect("a number has bytes");
        Number::of(b.bitcast(bits.emit(b), ty))
    }

    fn to_bytes(&self, number: Number<'m>) -> Vec<Number<'m>> {
        if number.ty.is_complex() {
            return [self.to_bytes(self.real(number)), self.to_bytes(self.imag(number))].concat();
        }
        let (b, word) = (self.b(), unsigned_of(number.ty.bytes()));
        let bits = if number.ty.is_float() { Number::of(b.bitcast(number.emit(b), word)) } else { number };
        let byte = |k: usize| self.cast(self.arithmetic(BinOp::Shr, bits, Number::i64(8 * k), word), Scalar::U8);
        (0..word.bytes()).map(byte).collect()
    }
}

fn stored_as<'m>(dtype: &Dtype, number: Number<'m>) -> Value<'m> {
    if let Dtype::Time(time) = dtype { Value::wrapping(GroupKind::Time(*time), number) } else { number.into() }
}
