//! The attributes of arrays, and the methods that give another view.

use kdrv_dialects::{Diagnostic, Scalar, Space, View};

use super::{Axis, Items, reductions, type_object};
use crate::arguments::counted;
use crate::dtype::Dtype;
use crate::emit::call::{Call, Given};
use crate::emit::names::with_suggestion;
use crate::emit::value::{GroupKind, Number, Value};
use crate::emit::{Emitter, Result};
use crate::object::Object;
use crate::syntax::{BinOp, Relation};

const ATTRIBUTES: &str = "shape size ndim strides dtype itemsize nbytes T real imag flat flags";
const METHODS: &str = "view reshape ravel transpose swapaxes fill item";
const COPYING_METHODS: &str = "copy astype flatten cumsum cumprod nonzero take argsort repeat tolist";

impl<'m> Emitter<'_, 'm> {
    pub(in crate::emit) fn array_attribute(&self, items: &Items<'m>, name: &str) -> Result<Value<'m>, Diagnostic> {
        let (item_size, zero) = (Number::i64(items.dtype.bytes()), Number::i64(0));
        let methods = || METHODS.split(' ').chain(reductions::methods());
        Ok(match (name, &items.dtype) {
            ("shape", _) => Value::tuple(self.extents(items)),
            ("size", _) => self.product(self.extents(items)).into(),
            ("ndim", _) => Number::i64(items.rank()).into(),
            ("strides", _) => Value::tuple(self.axes(items).into_iter().map(|axis| axis.stride)),
            ("dtype", dtype) => type_object(dtype),
            ("itemsize", _) => item_size.into(),
            ("nbytes", _) => self.product([item_size].into_iter().chain(self.extents(items))).into(),
            ("T", _) => self.permuted(items, (0..items.rank()).rev()),
            ("real" | "imag", Dtype::Number(ty)) if ty.is_complex() => {
                let offset = if name == "real" { zero } else { Number::i64(ty.bytes() / 2) };
                self.view(items, offset, Dtype::Number(ty.real_part()), &self.axes(items)).into()
            }
            ("real", Dtype::Number(_)) => items.clone().into(),
            ("imag", Dtype::Number(ty)) => {
                let zeros = Items::new(items.dtype.clone(), self.b().constant_array(*ty, &[1], &vec![0; ty.bytes()]));
                let axes: Vec<_> =
                    self.extents(items).into_iter().map(|extent| Axis { extent, stride: zero }).collect();
                self.view(&zeros, zero, items.dtype.clone(), &axes).into()
            }
            ("flat", _) => Value::wrapping(GroupKind::Flat, items.clone()),
            ("flags", _) => {
                let axes = self.axes(items);
                let reversed: Vec<_> = axes.iter().rev().copied().collect();
                let [c, f] = [axes, reversed].map(|axes| self.is_packed(&axes, items.dtype.bytes()).into());
                let fields = ["contiguous", "c_contiguous", "f_contiguous"].map(Into::into);
                Value::Group(GroupKind::Tuple(Some(fields.into())), [Value::clone(&c), c, f].into())
            }
            _ if methods().any(|method| method == name) => {
                Value::wrapping(GroupKind::Method(name.into()), items.clone())
            }
            ("copy", _) if self.shape_to_copy(items).is_some() => {
                Value::wrapping(GroupKind::Method(name.into()), items.clone())
            }
            _ if COPYING_METHODS.split(' ').any(|method| method == name) => {
                return Err(self.cannot_allocate(&format!("`.{name}()`")));
            }
            (_, Dtype::Record(..)) => {
                let place = self.field(Given { value: &items.clone().into(), range: self.here }, name)?;
                self.read(&place.expect("the base holds records"))
            }
            _ => {
                let error = self.error(format!("an array has no attribute `{name}`"));
                return Err(with_suggestion(error, name, ATTRIBUTES.split(' ').chain(methods())));
            }
        })
    }

    pub(in crate::emit) fn cannot_allocate(&self, with: &str) -> Diagnostic {
        self.error(format!("a kernel cannot allocate an array with {with}"))
            .with_help("use `cuda.local.array` or `cuda.shared.array`, or make the array on the host and pass it in")
    }

    /// A call of the method whose name is the path of `call`.
    pub(in crate::emit) fn array_method(
        &mut self,
        items: &Items<'m>,
        call: &Call<'_, 'm>,
    ) -> Result<Value<'m>, Diagnostic> {
        let integers = || {
            let given = self.positional(call)?;
            let given = if let [only] = given { only.as_tuple().unwrap_or(given) } else { given };
            given.iter().map(|value| self.integer_index(value)).collect::<Result<Vec<_>, _>>()
        };
        let axes = || {
            let rank = items.rank() as i128;
            let known = |axis: Number| axis.as_int().filter(|axis| (-rank..rank).contains(axis));
            let axes: Option<Vec<_>> =
                integers()?.into_iter().map(|axis| Some(known(axis)?.rem_euclid(rank) as usize)).collect();
            axes.ok_or_else(|| {
                self.error(format!(
                    "`{}` needs constant axes of an array of {}",
                    call.name,
                    counted(items.rank(), "dimension")
                ))
            })
        };
        match call.path {
            "view" => self.reinterpreted(items, self.dtype_argument(self.arguments(call, ["dtype"], [])?.0[0])?),
            "reshape" => self.reshaped(items, &integers()?),
            "ravel" => self.arguments(call, [], []).and_then(|_| self.reshaped(items, &[Number::signed(-1)])),
            "transpose" => match axes()? {
                order if order.is_empty() => self.array_attribute(items, "T"),
                order if order.len() == items.rank() && (0..order.len()).all(|axis| order.contains(&axis)) => {
                    Ok(self.permuted(items, order))
                }
                _ => Err(self.error(format!("`{}` needs each axis exactly once", call.name))),
            },
            "swapaxes" => {
                let [first, second] = axes()?[..] else { return Err(self.arity(call.name, "2", call.positional)) };
                let mut order: Vec<_> = (0..items.rank()).collect();
                order.swap(first, second);
                Ok(self.permuted(items, order))
            }
            "copy" => {
                self.arguments(call, [], [])?;
                let shape = self.shape_to_copy(items).ok_or_else(|| self.cannot_allocate("`.copy()`"))?;
                let (element, alignment) = (items.storage.element, items.dtype.alignment().next_power_of_two());
                let copy =
                    Items::new(items.dtype.clone(), self.b().alloc(Space::Local, element, &shape, alignment, ""));
                self.assign_all(&copy, &items.clone().into()).map(|()| copy.into())
            }
            "fill" => self.assign_all(items, self.arguments(call, ["value"], [])?.0[0].value).map(|()| Value::NONE),
            "item" => {
                self.arguments(call, [], [])?;
                let is_many = self.ordered(Relation::Ne, self.product(self.extents(items)), Number::i64(1));
                self.raise_if(is_many, "ValueError", "item() needs an array of size 1");
                Ok(self.load(items, &vec![Number::i64(0); items.rank()], self.here))
            }
            _ => self.reduction(call.path, items, call),
        }
    }

    /// The fixed shape of an array that a local one can copy. That has one place, so it must be made only once.
    fn shape_to_copy(&self, items: &Items<'m>) -> Option<Vec<usize>> {
        let is_fixed = matches!(items.storage.ir.view(), View::Alloc(space) if space != Space::Dynamic);
        let op = items.storage.ir.defining_op().filter(|_| is_fixed && self.is_kernel() && self.loops.is_empty())?;
        Some(op.shape().into_iter().map(|extent| extent as usize).collect())
    }

    /// `carray` and `farray`. A pointer is an array of one axis, of which only the start matters.
    pub(in crate::emit) fn array_at_pointer(
        &self,
        call: &Call<'_, 'm>,
        is_fortran: bool,
    ) -> Result<Value<'m>, Diagnostic> {
        let ([pointer, shape], [dtype]) = self.arguments(call, ["ptr", "shape"], ["dtype"])?;
        let items = Items::of(pointer.value).filter(|items| items.rank() == 1).ok_or_else(|| self.refuse_call(call))?;
        let dtype = dtype.filter(|dtype| !matches!(dtype.value, Value::Static(Object::None)));
        if let Some(dtype) = dtype.map(|dtype| self.dtype_argument(dtype)).transpose()?
            && dtype != *items.dtype.visible()
        {
            return Err(self.error(format!("this points to {}, and not to {dtype}", items.dtype)));
        }
        let extents = shape.value.as_tuple().unwrap_or(std::slice::from_ref(shape.value)).iter();
        let extents = extents.map(|extent| Ok(self.cast(self.integer_index(extent)?, Scalar::I64)));
        let mut extents = extents.collect::<Result<Vec<_>, Diagnostic>>()?;
        if is_fortran {
            extents.reverse();
        }
        let mut axes = self.packed_axes(&extents, items.dtype.bytes());
        if is_fortran {
            axes.reverse();
        }
        Ok(self.view(&items, Number::i64(0), items.dtype.clone(), &axes).into())
    }

    fn permuted(&self, items: &Items<'m>, order: impl IntoIterator<Item = usize>) -> Value<'m> {
        let old = self.axes(items);
        let axes: Vec<_> = order.into_iter().map(|axis| old[axis]).collect();
        self.view(items, Number::i64(0), items.dtype.clone(), &axes).into()
    }

    /// Whether these axes are in C order with no gaps. The stride of an axis with one item never matters.
    fn is_packed(&self, axes: &[Axis<'m>], bytes: usize) -> Number<'m> {
        let extents: Vec<_> = axes.iter().map(|axis| axis.extent).collect();
        let fits = axes.iter().zip(self.packed_axes(&extents, bytes)).map(|(axis, packed)| {
            let is_single = self.ordered(Relation::Eq, axis.extent, Number::i64(1));
            self.logical(BinOp::Or, is_single, self.ordered(Relation::Eq, axis.stride, packed.stride))
        });
        let all_fit = fits.fold(Number::bool(true), |all, fits| self.logical(BinOp::And, all, fits));
        self.logical(BinOp::Or, all_fit, self.ordered(Relation::Eq, self.product(extents), Number::i64(0)))
    }

    fn reshaped(&self, items: &Items<'m>, shape: &[Number<'m>]) -> Result<Value<'m>, Diagnostic> {
        let (old, zero, one) = (self.axes(items), Number::i64(0), Number::i64(1));
        let shape: Vec<_> = shape.iter().map(|extent| self.cast(*extent, Scalar::I64)).collect();
        let is_open = |extent| self.ordered(Relation::Lt, extent, zero);
        let size = self.product(old.iter().map(|axis| axis.extent));
        let given = self.product(shape.iter().map(|extent| self.either(is_open(*extent), one, *extent)));
        let rest = self.int(BinOp::FloorDiv, size, given);
        let extents: Vec<_> = shape.iter().map(|extent| self.either(is_open(*extent), rest, *extent)).collect();
        let differs = self.ordered(Relation::Ne, self.product(extents.iter().copied()), size);
        self.raise_if(differs, "ValueError", "the new shape must hold as many items as the array");
        // Items along one axis are evenly spaced, whatever the stride.
        let mut axes = self.packed_axes(&extents, if old.len() == 1 { 1 } else { items.dtype.bytes() });
        if let [only] = old[..] {
            axes.iter_mut().for_each(|axis| axis.stride = self.int(BinOp::Mul, axis.stride, only.stride));
        } else {
            let has_gaps = self.not(self.is_packed(&old, items.dtype.bytes()));
            self.raise_if(has_gaps, "ValueError", "only a contiguous array in C order can be reshaped");
        }
        Ok(self.view(items, zero, items.dtype.clone(), &axes).into())
    }

    fn reinterpreted(&self, items: &Items<'m>, dtype: Dtype) -> Result<Value<'m>, Diagnostic> {
        let (mut axes, [old, new]) = (self.axes(items), [&items.dtype, &dtype].map(Dtype::bytes));
        if old != new {
            let Some(last) = axes.last_mut().filter(|_| new > 0) else {
                return Err(self.error(format!("this array cannot be viewed as {dtype}, whose size differs")));
            };
            let bytes = self.int(BinOp::Mul, last.extent, Number::i64(old));
            let has_rest = self.truth(&self.int(BinOp::Mod, bytes, Number::i64(new)).into())?;
            let misfit = self.logical(BinOp::Or, has_rest, self.not(self.is_packed(&[*last], old)));
            self.raise_if(
                misfit,
                "ValueError",
                "the last axis must be contiguous, and hold a whole number of the new items",
            );
            *last = Axis { extent: self.int(BinOp::FloorDiv, bytes, Number::i64(new)), stride: Number::i64(new) };
        }
        let dtype = if matches!(items.dtype, Dtype::Unaligned(_)) { dtype.placed(0, 1) } else { dtype };
        Ok(self.view(items, Number::i64(0), dtype, &axes).into())
    }
}
