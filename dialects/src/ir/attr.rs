//! Attributes as plain values.

use kdrv_runtime::Scalar;
use mlir_sys::*;

use super::{Module, Type, ffi};

/// A constant property of an op.
#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    Unit,
    /// An integer of this type. A boolean is 0 or 1.
    Int(i128, Type),
    Float(f64, Scalar),
    Str(String),
    /// A string that need not be UTF-8. It reads back as `Str` if it is.
    Bytes(Vec<u8>),
    Symbol(String),
    Type(Type),
    List(Vec<Attr>),
    Dict(Vec<(String, Attr)>),
    I32s(Vec<i32>),
    I64s(Vec<i64>),
    /// The `gpu` dialect's x, y or z.
    Dimension(usize),
    /// A case of an upstream enum for which the C API has no constructor: `#llvm.linkage<internal>`.
    Keyword(&'static str),
    /// Any other attribute, by its number in the module that it came from.
    Other(usize),
}

impl Attr {
    pub fn i32(value: usize) -> Attr {
        Attr::Int(value as i128, Type::Int(32))
    }

    pub fn i64(value: i64) -> Attr {
        Attr::Int(value.into(), Type::Int(64))
    }

    pub fn str(text: impl Into<String>) -> Attr {
        Attr::Str(text.into())
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Attr::Int(value, _) = self { Some(*value) } else { None }
    }

    /// The text of a string or a symbol.
    pub fn into_string(self) -> Option<String> {
        if let Attr::Str(text) | Attr::Symbol(text) = self { Some(text) } else { None }
    }
}

impl Module {
    pub(super) fn raw_named(&self, name: &str, attr: &Attr) -> MlirNamedAttribute {
        // SAFETY: the context is alive, and copies the name.
        let name = unsafe { mlirIdentifierGet(self.context().raw(), ffi::string_ref(name)) };
        MlirNamedAttribute { name, attribute: self.raw_attr(attr) }
    }

    pub(super) fn raw_attr(&self, attr: &Attr) -> MlirAttribute {
        let context = self.context().raw();
        // SAFETY: the context is alive and copies what it is given, and each length is that of its slice.
        let raw = unsafe {
            match attr {
                Attr::Unit => mlirUnitAttrGet(context),
                Attr::Int(value, Type::Scalar(Scalar::Bool)) => mlirBoolAttrGet(context, (value & 1) as i32),
                Attr::Int(value, ty) => mlirIntegerAttrGet(self.raw_type(*ty), truncated(*value, *ty)),
                Attr::Float(value, ty) => mlirFloatAttrDoubleGet(context, self.raw_type((*ty).into()), *value),
                Attr::Str(text) => mlirStringAttrGet(context, ffi::string_ref(text)),
                Attr::Bytes(bytes) => {
                    mlirStringAttrGet(context, MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() })
                }
                Attr::Symbol(name) => mlirFlatSymbolRefAttrGet(context, ffi::string_ref(name)),
                Attr::Type(ty) => mlirTypeAttrGet(self.raw_type(*ty)),
                Attr::List(items) => {
                    let items: Vec<_> = items.iter().map(|item| self.raw_attr(item)).collect();
                    mlirArrayAttrGet(context, items.len() as isize, items.as_ptr())
                }
                Attr::Dict(items) => {
                    let items: Vec<_> = items.iter().map(|(name, item)| self.raw_named(name, item)).collect();
                    mlirDictionaryAttrGet(context, items.len() as isize, items.as_ptr())
                }
                Attr::I32s(items) => mlirDenseI32ArrayGet(context, items.len() as isize, items.as_ptr()),
                Attr::I64s(items) => mlirDenseI64ArrayGet(context, items.len() as isize, items.as_ptr()),
                Attr::Dimension(axis) => ffi::kdrvGpuDimensionGet(context, *axis as u32),
                Attr::Keyword(text) => {
                    let terminated = format!("{text}\0");
                    mlirAttributeParseGet(context, ffi::string_ref(&terminated[..text.len()]))
                }
                Attr::Other(number) => self.other_attrs.borrow()[*number],
            }
        };
        assert!(!raw.ptr.is_null(), "{attr:?} is not an attribute");
        raw
    }

    pub(super) fn read_attr(&self, raw: MlirAttribute) -> Attr {
        // SAFETY: every caller passes an attribute of this module's context, and each getter follows its test.
        unsafe {
            if mlirAttributeIsAInteger(raw) {
                match self.read_type(mlirAttributeGetType(raw)) {
                    ty @ Type::Scalar(whole) if !whole.is_signed() => {
                        return Attr::Int(mlirIntegerAttrGetValueUInt(raw).into(), ty);
                    }
                    ty @ (Type::Scalar(_) | Type::Int(..=64) | Type::Index) => {
                        return Attr::Int(mlirIntegerAttrGetValueSInt(raw).into(), ty);
                    }
                    _ => {}
                }
            } else if mlirAttributeIsAFloat(raw) {
                if let Type::Scalar(ty) = self.read_type(mlirAttributeGetType(raw)) {
                    return Attr::Float(mlirFloatAttrGetValueDouble(raw), ty);
                }
            } else if mlirAttributeIsAUnit(raw) {
                return Attr::Unit;
            } else if mlirAttributeIsAString(raw) {
                let bytes = ffi::bytes(mlirStringAttrGetValue(raw)).to_vec();
                return String::from_utf8(bytes).map_or_else(|error| Attr::Bytes(error.into_bytes()), Attr::Str);
            } else if mlirAttributeIsAFlatSymbolRef(raw) {
                return Attr::Symbol(ffi::owned(mlirFlatSymbolRefAttrGetValue(raw)));
            } else if mlirAttributeIsAType(raw) {
                return Attr::Type(self.read_type(mlirTypeAttrGetValue(raw)));
            } else if mlirAttributeIsAArray(raw) {
                let item = |index| self.read_attr(mlirArrayAttrGetElement(raw, index));
                return Attr::List((0..mlirArrayAttrGetNumElements(raw)).map(item).collect());
            } else if mlirAttributeIsADictionary(raw) {
                let item = |index| self.read_named(mlirDictionaryAttrGetElement(raw, index));
                return Attr::Dict((0..mlirDictionaryAttrGetNumElements(raw)).map(item).collect());
            } else if mlirAttributeIsADenseI32Array(raw) {
                let item = |index| mlirDenseI32ArrayGetElement(raw, index);
                return Attr::I32s((0..mlirDenseArrayGetNumElements(raw)).map(item).collect());
            } else if mlirAttributeIsADenseI64Array(raw) {
                let item = |index| mlirDenseI64ArrayGetElement(raw, index);
                return Attr::I64s((0..mlirDenseArrayGetNumElements(raw)).map(item).collect());
            } else if let Ok(axis) = usize::try_from(ffi::kdrvGpuDimensionAxis(raw)) {
                return Attr::Dimension(axis);
            }
        }
        let mut others = self.other_attrs.borrow_mut();
        Attr::Other(others.iter().position(|other| other.ptr == raw.ptr).unwrap_or_else(|| {
            others.push(raw);
            others.len() - 1
        }))
    }

    pub(super) fn read_named(&self, raw: MlirNamedAttribute) -> (String, Attr) {
        // SAFETY: the context owns the name.
        (unsafe { ffi::owned(mlirIdentifierStr(raw.name)) }, self.read_attr(raw.attribute))
    }
}

/// The low bits of `value`, extended as MLIR expects for `ty`.
fn truncated(value: i128, ty: Type) -> i64 {
    let (bits, signed) = match ty {
        Type::Scalar(whole) => (whole.bits(), whole.is_signed()),
        Type::Int(bits) => (bits, false),
        _ => (64, true),
    };
    let spare = 64 - bits.clamp(1, 64);
    if signed { (value as i64) << spare >> spare } else { ((value as u64) << spare >> spare) as i64 }
}
