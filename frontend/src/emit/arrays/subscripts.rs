//! `a[...]`: which item, or which view, an index names.

use kdrv_dialects::{self as ir, BinaryOp, Builder, Diagnostic, Scalar};

use super::{Axis, Items};
use crate::arguments::counted;
use crate::dtype::Dtype;
use crate::emit::call::Given;
use crate::emit::names::with_suggestion;
use crate::emit::value::{Array, GroupKind, Number, Value};
use crate::emit::{Emitter, Result};
use crate::object::Object;
use crate::syntax::{BinOp, Range, Relation};

/// One element of an array of numbers, ready to be read or written.
pub struct Element<'m> {
    pub array: Array<'m>,
    pub indices: Vec<ir::Value<'m>>,
    /// The expression that names the array, for the simulator's reports.
    name: Range,
}

/// What a subscript or a field names.
pub enum Place<'m> {
    /// One item, at indices that have been wrapped. The range is that of the array's name.
    Item(Items<'m>, Vec<Number<'m>>, Range),
    View(Items<'m>),
}

fn is_slicing(part: &Value<'_>) -> bool {
    matches!(part, Value::Group(GroupKind::Slice, _) | Value::Static(Object::None | Object::Ellipsis))
}

impl<'m> Emitter<'_, 'm> {
    /// The part of an array or a record that `index` names, or `None` if `base` is neither.
    pub(in crate::emit) fn place(
        &self,
        base: Given<'_, 'm>,
        index: Given<'_, 'm>,
    ) -> Result<Option<Place<'m>>, Diagnostic> {
        if let Value::Static(Object::Str(name)) = index.value
            && let Some(place) = self.field(base, name)?
        {
            return Ok(Some(place));
        }
        if let Some(Items { dtype: Dtype::Record(record, _), .. }) = Items::of_reference(base.value) {
            let position = self.number(index.value).ok().and_then(Number::as_int);
            let field = position.and_then(|position| record.fields.get(usize::try_from(position).ok()?));
            let refusal = || self.error("a record's index must be a constant: the name or the position of a field");
            return self.field(base, &field.ok_or_else(refusal)?.name);
        }
        if let Value::Group(GroupKind::Flat, inner) = base.value
            && let Some(items) = Items::of(&inner[0])
        {
            let position =
                self.wrapped(self.index_in(index.value, index.range)?, || self.product(self.extents(&items)));
            let indices = self.unravel(self.extents(&items), position);
            return Ok(Some(Place::Item(items, indices, base.range)));
        }
        let Some(items) = Items::of(base.value) else { return Ok(None) };
        let parts = index.value.as_tuple().unwrap_or(std::slice::from_ref(index.value));
        let taken = parts.iter().filter(|part| !matches!(part, Value::Static(Object::None | Object::Ellipsis))).count();
        if taken > items.rank() {
            let label =
                format!("`{}` has {}", self.function.source.snippet(base.range), counted(items.rank(), "dimension"));
            return Err(self.error(format!("too many indices: there are {taken}")).with_label(label));
        }
        if taken < items.rank() || parts.iter().any(is_slicing) {
            return Ok(Some(Place::View(self.sliced(
                &items,
                parts,
                items.rank() - taken,
                [base.range, index.range],
            )?)));
        }
        let mut indices = Vec::new();
        for (axis, part) in parts.iter().enumerate() {
            indices.push(self.wrapped(self.index_in(part, index.range)?, || self.extent(items.storage, axis)));
        }
        Ok(Some(Place::Item(items, indices, base.range)))
    }

    /// A field of a record or of an array of records, or `None` if `base` is neither.
    pub(in crate::emit) fn field(&self, base: Given<'_, 'm>, name: &str) -> Result<Option<Place<'m>>, Diagnostic> {
        let Some(items) = Items::of_reference(base.value).or_else(|| Items::of(base.value)) else { return Ok(None) };
        let Dtype::Record(record, alignment) = &items.dtype else { return Ok(None) };
        let Some(field) = record.fields.iter().find(|field| *field.name == *name) else {
            let error = self.error(format!("this record has no field `{name}`"));
            let error = error.with_label(format!("its type is {}", items.dtype));
            return Err(with_suggestion(error, name, record.fields.iter().map(|field| &*field.name)));
        };
        let extents: Vec<_> = field.shape.iter().map(|extent| Number::i64(*extent)).collect();
        let axes = [self.axes(&items), self.packed_axes(&extents, field.dtype.bytes())].concat();
        let view = self.view(&items, Number::i64(field.offset), field.dtype.placed(field.offset, *alignment), &axes);
        Ok(Some(if axes.is_empty() { Place::Item(view, Vec::new(), base.range) } else { Place::View(view) }))
    }

    /// The element of an array of numbers that an integer, or a tuple of them, names.
    pub(in crate::emit) fn element_at(
        &self,
        base: Given<'_, 'm>,
        index: Given<'_, 'm>,
    ) -> Result<Element<'m>, Diagnostic> {
        let source = &self.function.source;
        let Value::Array(array) = *base.value else {
            return Err(
                source.error(base.range, format!("an array of numbers is needed here, not {}", base.value.describe()))
            );
        };
        let miscount = || {
            let given = index.value.as_tuple().map_or("a scalar".into(), |indices| indices.len().to_string());
            let message = format!("this needs one integer for each dimension of `{}`", source.snippet(base.range));
            source.error(index.range, message).with_label(format!("Expected {} indices, got {given}", array.rank))
        };
        if index.value.as_tuple().is_some_and(|indices| indices.len() > array.rank) {
            return Err(miscount());
        }
        match self.place(base, index)? {
            Some(Place::Item(_, indices, name)) => Ok(self.element(array, &indices, name)),
            _ => Err(miscount()),
        }
    }

    pub(super) fn element(&self, array: Array<'m>, indices: &[Number<'m>], name: Range) -> Element<'m> {
        Element { array, indices: self.emit_all(indices.iter().map(|index| index.leaf)), name }
    }

    /// A builder whose ops carry the array's name.
    pub(in crate::emit) fn accessing(&self, element: &Element<'m>) -> Builder<'m> {
        self.naming(element.name)
    }

    fn naming(&self, array: Range) -> Builder<'m> {
        let b = self.b();
        b.at(b.location().named(self.function.source.snippet(array)))
    }

    fn index_in(&self, value: &Value<'m>, range: Range) -> Result<Number<'m>, Diagnostic> {
        self.integer_index(value).map_err(|error| error.at(self.function.source.span(range)))
    }

    pub(in crate::emit) fn integer_index(&self, value: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        let error = || self.error(format!("an index must be an integer, not {}", value.describe()));
        match self.plain(value) {
            Value::Number(number) if number.ty.is_integer() => Ok(number),
            Value::Number(number) if number.ty.is_float() => {
                let error = error().with_label(format!("{} is not a valid index", number.ty));
                Err(error.with_help("divide with `//`, not `/`, or convert with `int()`"))
            }
            Value::Number(_) => Err(error().with_help("convert with `int()`")),
            Value::Array(array) if array.rank == 0 && array.element.is_integer() => {
                Ok(Number::of(self.b().load(array.ir, &[])))
            }
            other if other.is_array() => Err(error().with_help("that would make a new array: loop over the indices")),
            _ => Err(error()),
        }
    }

    /// An index as an int64, counted from the end if it is below 0.
    pub(in crate::emit) fn wrapped(&self, index: Number<'m>, extent: impl FnOnce() -> Number<'m>) -> Number<'m> {
        let wide = self.cast(index, Scalar::I64);
        if index.ty.is_unsigned() || index.as_int().is_some_and(|index| index >= 0) {
            return wide;
        }
        let b = self.b();
        Number::of(b.wrap_index(wide.emit(b), extent().emit(b)))
    }

    /// The indices of the item at `position` in C order.
    pub(in crate::emit) fn unravel(&self, extents: Vec<Number<'m>>, mut position: Number<'m>) -> Vec<Number<'m>> {
        let mut indices = Vec::new();
        for (axis, extent) in extents.into_iter().enumerate().rev() {
            indices.insert(0, if axis == 0 { position } else { self.int(BinOp::Mod, position, extent) });
            position = self.int(BinOp::FloorDiv, position, extent);
        }
        indices
    }

    /// What is left of `items` at these leading indices.
    pub(in crate::emit) fn inner(&self, items: &Items<'m>, indices: &[Number<'m>], name: Range) -> Items<'m> {
        if indices.is_empty() {
            return items.clone();
        }
        let axes = self.axes(items);
        let mut offset = Number::i64(0);
        for (axis, index) in indices.iter().enumerate() {
            self.check_index(items, axis, *index, name);
            offset = self.advanced(offset, *index, axes[axis]);
        }
        self.view(items, offset, items.dtype.clone(), &axes[indices.len()..])
    }

    /// An index that picks a view reaches no load, where it would be checked.
    fn check_index(&self, items: &Items<'m>, axis: usize, index: Number<'m>, name: Range) {
        self.naming(name).check_index(items.storage.ir, axis, index.emit(self.b()));
    }

    fn advanced(&self, offset: Number<'m>, index: Number<'m>, axis: Axis<'m>) -> Number<'m> {
        self.int(BinOp::Add, offset, self.int(BinOp::Mul, index, axis.stride))
    }

    /// The view that `parts` name. `spare` axes are left for a `...`, or else for the end.
    fn sliced(
        &self,
        items: &Items<'m>,
        parts: &[Value<'m>],
        spare: usize,
        [name, range]: [Range; 2],
    ) -> Result<Items<'m>, Diagnostic> {
        if parts.iter().filter(|part| matches!(part, Value::Static(Object::Ellipsis))).count() > 1 {
            return Err(self.function.source.error(range, "an index can have only one `...`"));
        }
        let (old, mut next) = (self.axes(items), 0);
        let (mut offset, mut axes) = (Number::i64(0), Vec::new());
        for part in parts {
            match part {
                Value::Static(Object::None) => axes.push(Axis { extent: Number::i64(1), stride: Number::i64(0) }),
                Value::Static(Object::Ellipsis) => {
                    axes.extend(&old[next..next + spare]);
                    next += spare;
                }
                Value::Group(GroupKind::Slice, bounds) => {
                    let [start, extent, step] = self.clamped(bounds, old[next].extent, range)?;
                    offset = self.advanced(offset, start, old[next]);
                    axes.push(Axis { extent, stride: self.int(BinOp::Mul, old[next].stride, step) });
                    next += 1;
                }
                _ => {
                    let index = self.wrapped(self.index_in(part, range)?, || old[next].extent);
                    self.check_index(items, next, index, name);
                    offset = self.advanced(offset, index, old[next]);
                    next += 1;
                }
            }
        }
        axes.extend(&old[next..]);
        Ok(self.view(items, offset, items.dtype.clone(), &axes))
    }

    /// The start, the length and the step of a slice of `extent` items.
    fn clamped(&self, bounds: &[Value<'m>], extent: Number<'m>, range: Range) -> Result<[Number<'m>; 3], Diagnostic> {
        let bound = |position: usize| match &bounds[position] {
            Value::Static(Object::None) => Ok(None),
            value => self.index_in(value, range).map(Some),
        };
        let (start, stop, step) = (bound(0)?, bound(1)?, bound(2)?);
        let (zero, one) = (Number::i64(0), Number::i64(1));
        let step = step.map_or(one, |step| self.saturated(step));
        if step.as_int() == Some(0) {
            return Err(self.function.source.error(range, "a slice's step cannot be 0"));
        }
        self.raise_if(self.ordered(Relation::Eq, step, zero), "ValueError", "slice step cannot be zero");
        let is_backward = self.ordered(Relation::Lt, step, zero);
        let low = self.either(is_backward, Number::signed(-1), zero);
        let high = self.int(BinOp::Add, extent, low);
        let clamp = |bound: Number<'m>| {
            let wrapped = self.wrapped(self.saturated(bound), || extent);
            self.apply(BinaryOp::Min, self.apply(BinaryOp::Max, wrapped, low), high)
        };
        let first = start.map_or_else(|| self.either(is_backward, high, low), clamp);
        let last = stop.map_or_else(|| self.either(is_backward, low, high), clamp);
        let is_whole = start.is_none() && stop.is_none() && step.as_int().is_some_and(|step| step.abs() == 1);
        Ok([first, if is_whole { extent } else { self.range_length([first, last, step]) }, step])
    }

    /// An integer as an int64, which is the largest if it does not fit.
    fn saturated(&self, number: Number<'m>) -> Number<'m> {
        let largest = || self.cast(Number::signed(i64::MAX), Scalar::U64);
        let number = if number.ty == Scalar::U64 { self.apply(BinaryOp::Min, number, largest()) } else { number };
        self.cast(number, Scalar::I64)
    }
}
