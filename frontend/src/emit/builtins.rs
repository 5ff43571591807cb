//! The library functions that work on more than numbers: sequences, arrays, times and vectors.

use kdrv_dialects::{BitsFn, Diagnostic, Scalar};

use super::arrays::{self, Items};
use super::call::{Call, Given};
use super::time::as_time;
use super::value::{GroupKind, Number, Value};
use super::{Emitter, Result, numeric};
use crate::dtype::Dtype;
use crate::object::Object;
use crate::syntax::{BinOp, Name, Relation};
use crate::typing;

const NAMES: [&str; 23] = [
    "builtins.len",
    "builtins.range",
    "builtins.enumerate",
    "builtins.zip",
    "builtins.reversed",
    "builtins.slice",
    "builtins.tuple",
    "builtins.sum",
    "builtins.any",
    "builtins.all",
    "builtins.ord",
    "builtins.isinstance",
    "operator.getitem",
    "operator.setitem",
    "numpy.isnat",
    "numpy.transpose",
    "numpy.dtype",
    "numpy.ndindex",
    "numpy.ndenumerate",
    "cffi.FFI.from_buffer",
    "numba.literal_unroll",
    "numba.carray",
    "numba.farray",
];

pub fn names() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().chain(arrays::reduction_names())
}

/// How many inputs and outputs the ufunc at `path` has.
fn ufunc_arity(path: &str) -> Option<(usize, usize)> {
    let name = path.strip_prefix("numpy.")?;
    let inputs = if name == "isnat" { 1 } else { numeric::ufunc_inputs(path)? };
    Some((inputs, if matches!(name, "divmod" | "frexp" | "modf") { 2 } else { 1 }))
}

/// As in Numba, `int` is int64 alone and `float` is float64. `None` if `class` is not one that a value can have.
fn is_instance(value: &Value<'_>, class: &Value<'_>) -> Option<bool> {
    match class {
        Value::Static(Object::Library(path)) if **path == *"builtins.tuple" => Some(value.as_tuple().is_some()),
        Value::Static(Object::Library(path)) if **path == *"builtins.range" => {
            Some(matches!(value, Value::Group(GroupKind::Range, _)))
        }
        Value::Static(Object::Str(_)) => None,
        _ => match arrays::dtype_of(class)? {
            Dtype::Number(ty) => Some(matches!(value, Value::Number(number) if number.ty == ty)),
            _ => None,
        },
    }
}

impl<'m> Emitter<'_, 'm> {
    /// The result of any library function, or `None` if `call` names none.
    pub(super) fn library_call(&mut self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        if let ("builtins.isinstance", [value @ Value::Group(GroupKind::Optional, _), _]) = (call.path, call.positional)
        {
            return Err(self.error(format!("`isinstance` needs a value of one type, not {}", value.describe())));
        }
        let mut positional: Vec<_> = call.positional.iter().map(|value| self.plain(value)).collect();
        self.adapt_literal_arguments(call.path, &mut positional);
        let keywords: Vec<_> = call.keywords.iter().map(|(name, value)| (name.clone(), self.plain(value))).collect();
        let call = &Call { positional: &positional, keywords: &keywords, ..*call };
        if let Some(arity) = ufunc_arity(call.path) {
            self.is_in_ufunc = true;
            let result = self.ufunc_call(call, arity);
            self.is_in_ufunc = false;
            return result.map(Some);
        }
        if let Some(result) = self.builtin_call(call)? {
            return Ok(Some(result));
        }
        if let ("builtins.divmod", &[Value::Number(left), Value::Number(right)]) = (call.path, call.positional) {
            self.check_division(BinOp::FloorDiv, left, right, right.ty);
        }
        self.cuda_call(call)?.map_or_else(|| self.numeric_call(call), |result| Ok(Some(result)))
    }

    fn builtin_call(&mut self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        let (module, name) = call.path.rsplit_once('.').unwrap_or_default();
        let given = |position: usize| Given {
            value: &call.positional[position],
            range: *call.ranges.get(position).unwrap_or(&self.here),
        };
        if let Some(result) = self.time_function(call.path, call.positional).filter(|_| module != "operator") {
            return Ok(Some(result));
        }
        if let Some((items, rest)) =
            call.positional.split_first().and_then(|(first, rest)| Some((Items::of(first)?, rest)))
            && ((module == "numpy"
                && names().any(|known| known == call.path)
                && !matches!(name, "isnat" | "dtype" | "ndindex" | "ndenumerate"))
                || (module == "builtins"
                    && items.rank() == 1
                    && rest.is_empty()
                    && ["min", "max", "sum", "any", "all"].contains(&name)))
        {
            return self.array_method(&items, &Call { path: name, positional: rest, ranges: &[], ..*call }).map(Some);
        }
        if !names().any(|known| known == call.path) {
            return Ok(None);
        }
        if name == "enumerate" {
            let ([items], [start]) = self.arguments(call, ["iterable"], ["start"])?;
            let start = start.map_or(Ok(Number::i64(0)), |start| self.integer_index(start.value))?;
            return self
                .iterator(GroupKind::Enumerate, &[items.value.clone(), self.cast(start, Scalar::I64).into()])
                .map(Some);
        }
        if matches!(name, "carray" | "farray") {
            return self.array_at_pointer(call, name == "farray").map(Some);
        }
        let refusal = || self.refuse_call(call);
        Ok(Some(match (call.path, self.positional(call)?) {
            ("builtins.len", [value]) => self.len(value).ok_or_else(refusal)?.into(),
            ("builtins.range", all @ ([_] | [_, _] | [_, _, _])) => self.range(all)?.ok_or_else(refusal)?,
            ("builtins.range" | "builtins.slice", all) if !(1..=3).contains(&all.len()) => {
                return Err(self.arity(call.name, "1 to 3", all));
            }
            ("builtins.slice", [stop]) => {
                Value::Group(GroupKind::Slice, [Value::NONE, stop.clone(), Value::NONE].into())
            }
            ("builtins.slice", all) => {
                Value::Group(GroupKind::Slice, (0..3).map(|k| all.get(k).cloned().unwrap_or(Value::NONE)).collect())
            }
            ("builtins.zip", all) => self.iterator(GroupKind::Zip, all)?,
            ("builtins.reversed", all @ [_]) => self.iterator(GroupKind::Reversed, all)?,
            ("numpy.dtype", [_]) => arrays::type_object(&self.dtype_argument(given(0))?),
            ("numpy.ndindex", shape) => self.indices(shape)?,
            ("numpy.ndenumerate", [array]) if let Some(items) = Items::of(array) => {
                let indices =
                    Value::Group(GroupKind::Indices, self.extents(&items).into_iter().map(Value::from).collect());
                Value::Group(GroupKind::Zip, [indices, Value::wrapping(GroupKind::Flat, items)].into())
            }
            ("builtins.isinstance", [value, classes]) => {
                let classes = classes.as_tuple().unwrap_or(std::slice::from_ref(classes));
                let fits: Option<Vec<_>> = classes.iter().map(|class| is_instance(value, class)).collect();
                Number::bool(fits.ok_or_else(refusal)?.contains(&true)).into()
            }
            ("builtins.isinstance", all) => return Err(self.arity(call.name, "2", all)),
            ("builtins.tuple", []) => Value::tuple(Vec::<Value>::new()),
            ("builtins.tuple", [value]) => Value::tuple(self.all_items(value).ok_or_else(refusal)?),
            ("builtins.sum", [value, start @ ..]) if start.len() <= 1 => {
                let start = start.first().cloned().unwrap_or(Number::i64(0).into());
                self.all_items(value)
                    .ok_or_else(refusal)?
                    .iter()
                    .try_fold(start, |sum, item| self.binary(BinOp::Add, &sum, item))?
            }
            ("builtins.any" | "builtins.all", [value]) => {
                let op = if name == "any" { BinOp::Or } else { BinOp::And };
                let combine = |so_far, item| Ok::<_, Diagnostic>(self.logical(op, so_far, self.truth(&item)?));
                self.all_items(value)
                    .ok_or_else(refusal)?
                    .into_iter()
                    .try_fold(Number::bool(name == "all"), combine)?
                    .into()
            }
            ("builtins.ord", [text]) if let Some(&[code]) = self.characters(text, true).as_deref() => code.into(),
            ("operator.getitem", [_, _]) => self.subscript(given(0), given(1))?,
            ("operator.setitem", [_, _, value]) => {
                let place = self.place_to_write(given(0), given(1))?;
                self.write(&place, value).map(|()| Value::NONE)?
            }
            ("cffi.FFI.from_buffer", [array]) if array.is_array() => array.clone(),
            // Every loop over a tuple whose items differ in type is unrolled.
            ("numba.literal_unroll", [items]) if items.as_tuple().is_some() => items.clone(),
            (_, []) => return Err(self.arity(call.name, "1", &[])),
            _ => return Err(refusal()),
        }))
    }

    fn len(&self, value: &Value<'m>) -> Option<Number<'m>> {
        match value {
            Value::Static(Object::Str(text)) => Some(Number::i64(text.chars().count())),
            Value::Static(Object::Bytes(bytes)) => Some(Number::i64(bytes.len())),
            Value::Group(GroupKind::Reference(Dtype::Record(record, _)), _) => Some(Number::i64(record.fields.len())),
            _ => self.text_length(value).or_else(|| self.length(value).ok()),
        }
    }

    fn iterator(&self, kind: GroupKind, parts: &[Value<'m>]) -> Result<Value<'m>, Diagnostic> {
        let iterator = self.checked(Value::Group(kind, parts.into()))?;
        self.length(&iterator).map(|_| iterator)
    }

    fn range(&self, given: &[Value<'m>]) -> Result<Option<Value<'m>>, Diagnostic> {
        let Ok(given) = given.iter().map(|value| self.number(value)).collect::<Result<Vec<_>, _>>() else {
            return Ok(None);
        };
        let Some(ty) = typing::range(&given.iter().map(|number| number.ty).collect::<Vec<_>>()) else {
            return Ok(None);
        };
        let bounds = match *given {
            [stop] => [Number::i64(0), stop, Number::i64(1)],
            _ => [given[0], given[1], *given.get(2).unwrap_or(&Number::i64(1))],
        };
        let bounds = bounds.map(|bound| self.cast(bound, ty));
        if bounds[2].as_int() == Some(0) {
            return Err(self.error("a range's step cannot be 0"));
        }
        if self.unit.options.debug {
            let stands_still = self.ordered(Relation::Eq, bounds[2], self.cast(Number::i64(0), ty));
            self.raise_if(stands_still, "ValueError", "range() arg 3 must not be zero");
        }
        Ok(Some(Value::Group(GroupKind::Range, bounds.map(Value::from).into())))
    }

    /// A ufunc of single values, or of arrays, whose results go to the arrays that follow its inputs.
    fn ufunc_call(&mut self, call: &Call<'_, 'm>, (inputs, outputs): (usize, usize)) -> Result<Value<'m>, Diagnostic> {
        let mut all = call.positional.to_vec();
        match call.keywords {
            [] => {}
            [(name, out)] if **name == *"out" => {
                all.extend_from_slice(out.as_tuple().unwrap_or(std::slice::from_ref(out)))
            }
            _ => return Err(self.error(format!("`{}` takes no keyword but `out` in a kernel", call.name))),
        }
        let apply = |this: &mut Self, values: &[Value<'m>]| {
            let call = Call { positional: values, keywords: &[], ..*call };
            match values.iter().any(|value| as_time(value).is_some()) {
                true => this.time_function(call.path, values),
                false => this.numeric_call(&call)?,
            }
            .ok_or_else(|| this.refuse_call(&call))
        };
        if all.len() <= inputs && !all.iter().any(Value::is_array) {
            return apply(self, &all);
        }
        let targets = all.get(inputs..).and_then(|targets| targets.iter().map(Items::of).collect::<Option<Vec<_>>>());
        let Some(targets) = targets.filter(|targets| targets.len() == outputs) else {
            let error =
                self.error(format!("`{}` needs an array for each result, as a kernel cannot allocate one", call.name));
            return Err(error.with_help(format!(
                "pass it after the inputs, as in `{}({}out)`",
                call.name,
                "x, ".repeat(inputs)
            )));
        };
        self.elementwise(&all[..inputs], &targets, &|this, values| {
            let result = apply(this, values)?;
            Ok(result.as_tuple().map_or(vec![result.clone()], <[_]>::to_vec))
        })?;
        Ok(if let [only] = &targets[..] { only.clone().into() } else { Value::tuple(targets) })
    }

    /// A call of a type that is not a number's.
    pub(super) fn construct(&self, dtype: &Dtype, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        match (dtype, self.positional(call)?) {
            (Dtype::Vector(ty, count), values) => {
                let parts = values.iter().flat_map(|value| match value {
                    Value::Group(GroupKind::Vector, parts) => parts,
                    _ => std::slice::from_ref(value),
                });
                let parts = parts.map(|part| self.coerce(part, *ty).map(Value::from)).collect::<Result<Vec<_>, _>>()?;
                match parts.len() == *count {
                    true => Ok(Value::Group(GroupKind::Vector, parts.into())),
                    false => {
                        Err(self.error(format!("`{}` holds {count} numbers, but is given {}", call.name, parts.len())))
                    }
                }
            }
            (Dtype::Time(time), [Value::Number(count)]) if count.ty.is_integer() => {
                Ok(Value::wrapping(GroupKind::Time(*time), self.cast(*count, Scalar::I64)))
            }
            (Dtype::Time(time), [value]) => Ok(Value::wrapping(GroupKind::Time(*time), self.time_as(value, *time)?)),
            _ => Err(self.cannot_allocate(&format!("`{}`", call.name))),
        }
    }

    pub(super) fn named_tuple(
        &self,
        fields: &std::sync::Arc<[Name]>,
        defaults: &[Object],
        call: &Call<'_, 'm>,
    ) -> Result<Value<'m>, Diagnostic> {
        let names: Vec<_> = fields.iter().map(|field| &**field).collect();
        let required = fields.len().saturating_sub(defaults.len());
        let slots = self.slots(call, &names, required)?.into_iter().enumerate();
        let items = slots.map(|(k, slot)| {
            slot.map_or_else(|| self.constant(&defaults[k - required]), |given| Ok(given.value.clone()))
        });
        self.checked(Value::Group(GroupKind::Tuple(Some(fields.clone())), items.collect::<Result<_, _>>()?))
    }

    /// A call of the method of `receiver` whose name is the path of `call`.
    pub(super) fn method_call(&mut self, receiver: &Value<'m>, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        if let Some(items) = Items::of(receiver) {
            return self.array_method(&items, call);
        }
        let number = as_time(receiver).map_or_else(|| self.number(receiver), |(_, count)| Ok(count))?;
        let b = self.b();
        if call.path == "view" {
            let dtype = self.dtype_argument(self.arguments(call, ["dtype"], [])?.0[0])?;
            let (ty, last) = dtype.storage();
            let is_bits = |ty: Scalar| ty.is_integer() || ty.is_float();
            if last.is_some() || ty.bytes() != number.ty.bytes() || !is_bits(ty) || !is_bits(number.ty) {
                let error = self.error(format!("cannot view {} as {dtype}", receiver.describe()));
                return Err(error.with_help("view an integer or a float as another of the same size"));
            }
            let bits = Number::of(b.bitcast(number.emit(b), ty));
            return Ok(if let Dtype::Time(time) = dtype {
                Value::wrapping(GroupKind::Time(time), bits)
            } else {
                bits.into()
            });
        }
        self.arguments(call, [], [])?;
        if call.path == "bit_count" {
            return Ok(self.cast(Number::of(b.bits(BitsFn::Popc, number.emit(b))), number.ty).into());
        }
        if call.path == "item" || !number.ty.is_complex() {
            return Ok(receiver.clone());
        }
        let imag = self.unary(crate::syntax::UnOp::Minus, &self.imag(number).into())?;
        Ok(Number::of(b.complex(self.real(number).emit(b), imag.emit(b))).into())
    }
}
