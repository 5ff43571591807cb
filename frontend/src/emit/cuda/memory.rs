//! Shared, local and constant arrays, and accesses with a cache hint.

use kdrv_dialects::{CacheHint, Diagnostic, Space};

use super::{Call, Emitter, Given, NOT_CONSTANT, Number, Result, Value};
use crate::object::Object;

const MAX_BYTES: usize = i32::MAX as usize;
const MAX_ALIGNMENT: i128 = 4096;
const MAX_RANK: usize = 32;

#[derive(Clone, Copy)]
pub enum Memory {
    Array(Space),
    Constant,
    Load(CacheHint),
    Store(CacheHint),
}

pub const ALL: &[(&str, Memory)] = &[
    ("cuda.shared.array", Memory::Array(Space::Shared)),
    ("cuda.local.array", Memory::Array(Space::Local)),
    ("cuda.const.array_like", Memory::Constant),
    ("cuda.ldca", Memory::Load(CacheHint::Ca)),
    ("cuda.ldcg", Memory::Load(CacheHint::Cg)),
    ("cuda.ldcs", Memory::Load(CacheHint::Cs)),
    ("cuda.ldlu", Memory::Load(CacheHint::Lu)),
    ("cuda.ldcv", Memory::Load(CacheHint::Cv)),
    ("cuda.stcg", Memory::Store(CacheHint::Cg)),
    ("cuda.stcs", Memory::Store(CacheHint::Cs)),
    ("cuda.stwb", Memory::Store(CacheHint::Wb)),
    ("cuda.stwt", Memory::Store(CacheHint::Wt)),
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn memory_call(&self, function: Memory, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let hinted = |array: Given<'_, 'm>, index| match self.element_at(array, index)? {
            element if element.array.element.is_complex() => {
                let error =
                    self.function.source.error(array.range, format!("`{}` cannot move complex numbers", call.name));
                Err(error.with_label(format!("{} requires array of integer or float type", call.path)))
            }
            element => Ok(element),
        };
        match function {
            Memory::Array(space) => self.allocate(space, call),
            // A captured array is in constant memory already.
            Memory::Constant => match self.arguments(call, ["ndarray"], [])? {
                ([Given { value: array, .. }], []) if array.is_array() => Ok(array.clone()),
                _ => Err(self.refuse_call(call).with_help("pass a NumPy array that is a global or a closure variable")),
            },
            Memory::Load(hint) => {
                let ([array, index], []) = self.arguments(call, ["array", "i"], [])?;
                let element = hinted(array, index)?;
                Ok(Number::of(self.accessing(&element).load_hinted(hint, element.array.ir, &element.indices)).into())
            }
            Memory::Store(hint) => {
                let ([array, index, value], []) = self.arguments(call, ["array", "i", "value"], [])?;
                let element = hinted(array, index)?;
                let value = self.element_value(value, element.array.element)?;
                self.accessing(&element).store_hinted(hint, value, element.array.ir, &element.indices);
                Ok(Value::NONE)
            }
        }
    }

    fn allocate(&self, space: Space, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let ([shape, dtype], [alignment]) = self.arguments(call, ["shape", "dtype"], ["alignment"])?;
        let (extents, alignment) = (self.constant_shape(space, shape)?, self.alignment(alignment)?);
        let is_dynamic = space == Space::Shared && extents == [0];
        self.new_array(dtype, &extents, |element, extents, least_alignment| {
            let bytes = extents.iter().try_fold(element.bytes(), |bytes, &extent| {
                bytes.checked_mul(extent).filter(|&bytes| bytes.max(extent) <= MAX_BYTES)
            });
            if bytes.is_none() {
                return Err(self
                    .function
                    .source
                    .error(shape.range, format!("this {} array would take over 2 GiB", space.name())));
            }
            let (b, place) = (self.b(), self.function.source.span(self.here));
            let alignment = alignment.max(least_alignment.next_power_of_two());
            if !is_dynamic {
                return Ok(b.alloc(space, element, extents, alignment, &format!("{}:{}", place.line, place.column)));
            }
            // An item may be several elements, as a record is.
            let pool = b.alloc(Space::Dynamic, element, &[0], alignment, "");
            if extents.len() == 1 {
                return Ok(pool);
            }
            let span = |from: usize| extents[from..].iter().product::<usize>() as i64;
            let count = b.binary(kdrv_dialects::BinaryOp::FloorDiv, b.extent(pool, 0), b.i64(span(1)));
            let sizes: Vec<_> =
                [count].into_iter().chain(extents[1..].iter().map(|&extent| b.i64(extent as i64))).collect();
            let strides: Vec<_> = (1..=extents.len()).map(|from| b.i64(span(from) * element.bytes() as i64)).collect();
            Ok(b.view(pool, b.i64(0), element, &sizes, &strides))
        })
    }

    fn constant_shape(&self, space: Space, shape: Given<'_, 'm>) -> Result<Vec<usize>> {
        let error = |problem: &str| {
            self.function.source.error(shape.range, format!("a {} array's shape {problem}", space.name()))
        };
        let extent = |value: &Value<'m>| match value {
            Value::Number(number) if number.ty.is_integer() => match number.as_int() {
                Some(extent) => usize::try_from(extent).map_err(|_| error("cannot be negative")),
                None => Err(self.not_constant(error("must be known when the kernel is compiled"), space, shape)),
            },
            _ => Err(error("must be an integer or a tuple of integers")
                .with_label(format!("this is {}", shape.value.describe()))),
        };
        let extents = shape.value.as_tuple().unwrap_or(std::slice::from_ref(shape.value));
        if extents.len() > MAX_RANK {
            return Err(error(&format!("has at most {MAX_RANK} dimensions")));
        }
        extents.iter().map(extent).collect()
    }

    fn not_constant(&self, error: Diagnostic, space: Space, shape: Given<'_, 'm>) -> Diagnostic {
        let text = self.function.source.snippet(shape.range);
        let label = match self.function.def.parameters.iter().any(|parameter| &*parameter.name == text) {
            true => format!("`{text}` is an argument of `{}`", self.function.name()),
            false => "this is known only when the kernel runs".into(),
        };
        let or_dynamic = if space == Space::Shared { ", or pass 0 and give the size at launch" } else { "" };
        error.with_label(label).with_help(format!("use a global or a closure constant{or_dynamic}"))
    }

    fn alignment(&self, given: Option<Given<'_, 'm>>) -> Result<usize> {
        let Some(given) = given.filter(|given| !matches!(given.value, Value::Static(Object::None))) else {
            return Ok(1);
        };
        match self.number(given.value).ok().and_then(Number::as_int) {
            Some(bytes @ 8..=MAX_ALIGNMENT) if bytes.count_ones() == 1 => Ok(bytes as usize),
            known => {
                let message = format!("Alignment must be a power of two, from 8 to {MAX_ALIGNMENT}");
                let message =
                    known.map_or(format!("{NOT_CONSTANT}: alignment must be a constant integer"), |_| message);
                Err(self.function.source.error(given.range, message))
            }
        }
    }
}
