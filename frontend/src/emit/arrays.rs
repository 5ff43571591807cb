//! The elements and attributes of arrays.

use kdrv_dialects::{self as ir, Builder, Diagnostic, Scalar};
use kdrv_runtime::ArgType;

use super::call::Given;
use super::names::with_suggestion;
use super::value::{Array, Number, Value};
use super::{Emitter, Result};
use crate::arguments::counted;
use crate::object::Object;
use crate::syntax::{BinOp, Expr, Range};

const ATTRIBUTES: [&str; 7] = ["shape", "size", "ndim", "strides", "dtype", "itemsize", "nbytes"];
const LATER_ATTRIBUTES: &str = "T real imag flat flags view reshape ravel transpose sum prod min max mean fill item";

/// One element of an array, ready to be read or written.
pub struct Element<'m> {
    pub array: Array<'m>,
    pub indices: Vec<ir::Value<'m>>,
    /// The expression that names the array, for the simulator's reports.
    name: Range,
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn element(&mut self, array: Array<'m>, base: &Expr, index: &Expr) -> Result<Element<'m>> {
        let value = self.expression(index)?;
        let base = Given { value: &Value::Array(array), range: base.range };
        Ok(self.element_at(base, Given { value: &value, range: index.range })?)
    }

    /// The element of an array of numbers that an integer, or a tuple of them, names.
    pub(super) fn element_at(&self, base: Given<'_, 'm>, index: Given<'_, 'm>) -> Result<Element<'m>, Diagnostic> {
        let Value::Array(array) = *base.value else {
            let message = format!("an array of numbers is needed here, not {}", base.value.describe());
            return Err(self.function.source.error(base.range, message));
        };
        let given = index.value.as_tuple().unwrap_or(std::slice::from_ref(index.value));
        let name = self.function.source.snippet(base.range);
        if given.len() != array.rank {
            let label = format!("`{name}` has {}", counted(array.rank, "dimension"));
            let error = match given.len() < array.rank {
                true => self.unsupported("a view of part of an array").with_help("give every index at once: `a[i, j]`"),
                false => self.error(format!("too many indices: there are {}", given.len())),
            };
            return Err(error.with_label(label));
        }
        let mut indices = Vec::new();
        for (axis, value) in given.iter().enumerate() {
            let position =
                self.integer_index(value).map_err(|error| error.at(self.function.source.span(index.range)))?;
            indices.push(self.wrapped(position, || self.extent(array, axis)).leaf);
        }
        Ok(Element { array, indices: self.emit_all(indices), name: base.range })
    }

    pub(super) fn element_to_write(&mut self, base: &Expr, index: &Expr) -> Result<Element<'m>> {
        match self.expression(base)? {
            Value::Array(array) => self.element(array, base, index),
            other if other.as_tuple().is_some() => {
                Err(self.error("a tuple cannot be changed").with_help("make a new tuple, or use an array").into())
            }
            other => Err(self.not_indexable(base, &other).into()),
        }
    }

    pub(super) fn not_indexable(&self, base: &Expr, value: &Value<'m>) -> Diagnostic {
        let source = &self.function.source;
        let error = source.error(base.range, format!("`{}` cannot be indexed", source.snippet(base.range)));
        error.with_label(format!("this is {}, not an array or a tuple", value.describe()))
    }

    pub(super) fn integer_index(&self, value: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        let error = || self.error(format!("an index must be an integer, not {}", value.describe()));
        match value {
            Value::Number(number) if number.ty.is_integer() => Ok(*number),
            Value::Number(number) if number.ty.is_float() => {
                Err(error().with_help("divide with `//`, not `/`, or convert with `int()`"))
            }
            Value::Number(_) => Err(error().with_help("convert with `int()`")),
            _ => Err(error()),
        }
    }

    /// An index as an int64, counted from the end if it is below 0.
    pub(super) fn wrapped(&self, index: Number<'m>, extent: impl FnOnce() -> Number<'m>) -> Number<'m> {
        let wide = self.cast(index, Scalar::I64);
        if index.ty.is_unsigned() || index.as_int().is_some_and(|index| index >= 0) {
            return wide;
        }
        let b = self.b();
        Number::of(b.wrap_index(wide.emit(b), extent().emit(b)))
    }

    /// A builder whose ops carry the array's name.
    pub(super) fn accessing(&self, element: &Element<'m>) -> Builder<'m> {
        let b = self.b();
        b.at(b.location().named(self.function.source.snippet(element.name)))
    }

    pub(super) fn load(&self, element: &Element<'m>) -> Number<'m> {
        Number::of(self.accessing(element).load(element.array.ir, &element.indices))
    }

    pub(super) fn store(&self, element: &Element<'m>, value: &Value<'m>) -> Result<(), Diagnostic> {
        let value = self.coerce(value, element.array.element)?.emit(self.b());
        self.accessing(element).store(value, element.array.ir, &element.indices);
        Ok(())
    }

    /// A new array of `shape` items of `dtype`. `allocate` is given an element, a shape and a least alignment.
    pub(super) fn new_array(
        &self,
        dtype: Given<'_, 'm>,
        shape: &[usize],
        allocate: impl FnOnce(Scalar, &[usize], usize) -> Result<ir::Value<'m>, Diagnostic>,
    ) -> Result<Value<'m>, Diagnostic> {
        let Value::Static(Object::Type(ArgType::Scalar(element))) = *dtype.value else {
            let message = format!("a type such as `float32` is needed here, not {}", dtype.value.describe());
            return Err(self.function.source.error(dtype.range, message));
        };
        Ok(Value::Array(Array { element, rank: shape.len(), ir: allocate(element, shape, element.bytes())? }))
    }

    pub(super) fn extent(&self, array: Array<'m>, axis: usize) -> Number<'m> {
        Number::of(self.b().extent(array.ir, axis))
    }

    pub(super) fn array_attribute(&self, array: Array<'m>, name: &str) -> Result<Value<'m>, Diagnostic> {
        let extents = (0..array.rank).map(|axis| self.extent(array, axis));
        let product = |a, b| self.arithmetic(BinOp::Mul, a, b, Scalar::I64);
        let item_size = Number::i64(array.element.bytes());
        Ok(match name {
            "shape" => Value::tuple(extents),
            "size" => extents.reduce(product).unwrap_or(Number::i64(1)).into(),
            "ndim" => Number::i64(array.rank).into(),
            "strides" => Value::tuple((0..array.rank).map(|axis| Number::of(self.b().stride(array.ir, axis)))),
            "dtype" => Value::Static(Object::Type(ArgType::Scalar(array.element))),
            "itemsize" => item_size.into(),
            "nbytes" => extents.fold(item_size, product).into(),
            _ if LATER_ATTRIBUTES.split(' ').any(|later| later == name) => {
                return Err(self.unsupported(format!("an array's `{name}`")));
            }
            _ => {
                return Err(with_suggestion(
                    self.error(format!("an array has no attribute `{name}`")),
                    name,
                    ATTRIBUTES,
                ));
            }
        })
    }
}
