//! Types as plain values.

use kdrv_runtime::Scalar;
use mlir_sys::*;

use super::{Module, ffi};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A type of the `num` dialect. `Bool` is `i1`.
    Scalar(Scalar),
    Array {
        element: Scalar,
        rank: usize,
    },
    /// A value of the `array` dialect.
    Dense {
        element: Scalar,
        rank: usize,
    },
    /// A sparse matrix of the `array` dialect.
    Csr {
        element: Scalar,
        index: Scalar,
    },
    /// A signless integer of more than one bit, from the `gpu` stage on.
    Int(u32),
    Index,
    /// An `!llvm.ptr` in this address space.
    Pointer(u32),
    /// Any other type, by its number in the module that it came from.
    Other(usize),
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);
    pub const I64: Type = Type::Scalar(Scalar::I64);

    pub fn scalar(self) -> Option<Scalar> {
        if let Type::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    /// An array's element type and rank.
    pub fn array(self) -> Option<(Scalar, usize)> {
        if let Type::Array { element, rank } = self { Some((element, rank)) } else { None }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::Scalar(scalar)
    }
}

impl Module {
    pub fn function_type(&self, inputs: &[Type], results: &[Type]) -> Type {
        let (inputs, results) = (self.raw_types(inputs), self.raw_types(results));
        let (ins, outs) = (inputs.len() as isize, results.len() as isize);
        // SAFETY: the lengths are those of the vectors.
        self.read_type(unsafe {
            mlirFunctionTypeGet(self.context().raw(), ins, inputs.as_ptr(), outs, results.as_ptr())
        })
    }

    pub fn vector_type(&self, element: Type, length: usize) -> Type {
        // SAFETY: the shape is one number.
        self.read_type(unsafe { mlirVectorTypeGet(1, &(length as i64), self.raw_type(element)) })
    }

    pub fn llvm_array_type(&self, element: Type, length: u32) -> Type {
        // SAFETY: the element type is alive.
        self.read_type(unsafe { mlirLLVMArrayTypeGet(self.raw_type(element), length) })
    }

    pub fn llvm_struct_type(&self, fields: &[Type]) -> Type {
        let fields = self.raw_types(fields);
        let count = fields.len() as isize;
        // SAFETY: the length is that of the vector.
        self.read_type(unsafe { mlirLLVMStructTypeLiteralGet(self.context().raw(), count, fields.as_ptr(), false) })
    }

    pub fn llvm_function_type(&self, inputs: &[Type], result: Option<Type>) -> Type {
        let inputs = self.raw_types(inputs);
        // SAFETY: the length is that of the vector.
        self.read_type(unsafe {
            let result = result.map_or_else(|| mlirLLVMVoidTypeGet(self.context().raw()), |ty| self.raw_type(ty));
            mlirLLVMFunctionTypeGet(result, inputs.len() as isize, inputs.as_ptr(), false)
        })
    }

    pub(super) fn raw_types(&self, types: &[Type]) -> Vec<MlirType> {
        types.iter().map(|&ty| self.raw_type(ty)).collect()
    }

    pub(super) fn raw_type(&self, ty: Type) -> MlirType {
        let context = self.context().raw();
        // SAFETY: the context is alive, and has loaded every dialect named here.
        unsafe {
            match ty {
                Type::Scalar(Scalar::Bool) => mlirIntegerTypeGet(context, 1),
                Type::Scalar(Scalar::F16) => mlirF16TypeGet(context),
                Type::Scalar(Scalar::BF16) => mlirBF16TypeGet(context),
                Type::Scalar(Scalar::F32) => mlirF32TypeGet(context),
                Type::Scalar(Scalar::F64) => mlirF64TypeGet(context),
                Type::Scalar(Scalar::C64) => ffi::kdrvComplexTypeGet(mlirF32TypeGet(context)),
                Type::Scalar(Scalar::C128) => ffi::kdrvComplexTypeGet(mlirF64TypeGet(context)),
                Type::Scalar(whole) if whole.is_signed() => mlirIntegerTypeSignedGet(context, whole.bits()),
                Type::Scalar(whole) => mlirIntegerTypeUnsignedGet(context, whole.bits()),
                Type::Array { element, rank } => ffi::kdrvArrayTypeGet(self.raw_type(element.into()), rank as u32),
                Type::Dense { element, rank } => ffi::kdrvDenseTypeGet(self.raw_type(element.into()), rank as u32),
                Type::Csr { element, index } => {
                    ffi::kdrvCsrTypeGet(self.raw_type(element.into()), self.raw_type(index.into()))
                }
                Type::Int(bits) => mlirIntegerTypeGet(context, bits),
                Type::Index => mlirIndexTypeGet(context),
                Type::Pointer(space) => mlirLLVMPointerTypeGet(context, space),
                Type::Other(number) => self.other_types.borrow()[number],
            }
        }
    }

    pub(super) fn read_type(&self, raw: MlirType) -> Type {
        // SAFETY: every caller passes a type of this module's context.
        unsafe { known_type(raw) }.unwrap_or_else(|| {
            let mut others = self.other_types.borrow_mut();
            Type::Other(others.iter().position(|other| other.ptr == raw.ptr).unwrap_or_else(|| {
                others.push(raw);
                others.len() - 1
            }))
        })
    }
}

/// # Safety
/// `raw` must be alive.
unsafe fn known_type(raw: MlirType) -> Option<Type> {
    // SAFETY: each getter follows the test of its kind, and ours give null for another kind.
    unsafe {
        if mlirTypeIsAInteger(raw) {
            let bits = mlirIntegerTypeGetWidth(raw);
            if mlirIntegerTypeIsSignless(raw) {
                return Some(if bits == 1 { Type::BOOL } else { Type::Int(bits) });
            }
            let signed = mlirIntegerTypeIsSigned(raw);
            let fits = |scalar: &Scalar| scalar.is_integer() && scalar.bits() == bits && scalar.is_signed() == signed;
            return Scalar::ALL.into_iter().find(fits).map(Type::Scalar);
        }
        let simple: [(unsafe extern "C" fn(MlirType) -> bool, Type); 5] = [
            (mlirTypeIsAF32, Scalar::F32.into()),
            (mlirTypeIsAF64, Scalar::F64.into()),
            (mlirTypeIsAF16, Scalar::F16.into()),
            (mlirTypeIsABF16, Scalar::BF16.into()),
            (mlirTypeIsAIndex, Type::Index),
        ];
        if let Some((_, ty)) = simple.into_iter().find(|(test, _)| test(raw)) {
            return Some(ty);
        }
        if mlirTypeIsALLVMPointerType(raw) {
            return Some(Type::Pointer(mlirLLVMPointerTypeGetAddressSpace(raw)));
        }
        let mut rank = 0;
        let element = ffi::kdrvArrayTypeElement(raw, &mut rank);
        if !element.ptr.is_null() {
            return Some(Type::Array { element: known_type(element)?.scalar()?, rank: rank as usize });
        }
        let element = ffi::kdrvDenseTypeElement(raw, &mut rank);
        if !element.ptr.is_null() {
            return Some(Type::Dense { element: known_type(element)?.scalar()?, rank: rank as usize });
        }
        let mut index = raw;
        let element = ffi::kdrvCsrTypeElement(raw, &mut index);
        if !element.ptr.is_null() {
            return Some(Type::Csr { element: known_type(element)?.scalar()?, index: known_type(index)?.scalar()? });
        }
        let part = ffi::kdrvComplexTypePart(raw);
        (!part.ptr.is_null()).then(|| if mlirTypeIsAF32(part) { Scalar::C64 } else { Scalar::C128 }.into())
    }
}
