// What the Rust layer needs and MLIR's C API lacks. dialects/src/ir/ffi.rs declares these.
#include "Array.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using kdrv::array::CsrType;
using kdrv::array::DenseType;
using kdrv::num::ComplexType;
using kdrv::simt::ArrayType;

extern "C" {
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Num, num, kdrv::num::NumDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Simt, simt, kdrv::simt::SimtDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Array, array, kdrv::array::ArrayDialect)

void kdrvRegisterTranslations(MlirDialectRegistry registry) {
  mlir::registerBuiltinDialectTranslation(*unwrap(registry));
  mlir::registerLLVMDialectTranslation(*unwrap(registry));
  mlir::registerNVVMDialectTranslation(*unwrap(registry));
}

void kdrvQuietDiagnostics(MlirContext context) { unwrap(context)->printOpOnDiagnostic(false); }

MlirType kdrvComplexTypeGet(MlirType part) { return wrap(ComplexType::get(unwrap(part).getContext(), unwrap(part))); }

MlirType kdrvComplexTypePart(MlirType type) {
  auto complex = llvm::dyn_cast<ComplexType>(unwrap(type));
  return wrap(complex ? complex.getPart() : mlir::Type());
}

MlirType kdrvArrayTypeGet(MlirType element, unsigned rank) {
  return wrap(ArrayType::get(unwrap(element).getContext(), unwrap(element), rank));
}

MlirType kdrvArrayTypeElement(MlirType type, unsigned *rank) {
  auto array = llvm::dyn_cast<ArrayType>(unwrap(type));
  *rank = array ? array.getRank() : 0;
  return wrap(array ? array.getElement() : mlir::Type());
}

MlirType kdrvDenseTypeGet(MlirType element, unsigned rank) {
  return wrap(DenseType::get(unwrap(element).getContext(), unwrap(element), rank));
}

MlirType kdrvDenseTypeElement(MlirType type, unsigned *rank) {
  auto dense = llvm::dyn_cast<DenseType>(unwrap(type));
  *rank = dense ? dense.getRank() : 0;
  return wrap(dense ? dense.getElement() : mlir::Type());
}

MlirType kdrvCsrTypeGet(MlirType element, MlirType index) {
  return wrap(CsrType::get(unwrap(element).getContext(), unwrap(element), unwrap(index)));
}

MlirType kdrvCsrTypeElement(MlirType type, MlirType *index) {
  auto sparse = llvm::dyn_cast<CsrType>(unwrap(type));
  *index = wrap(sparse ? sparse.getIndex() : mlir::Type());
  return wrap(sparse ? sparse.getElement() : mlir::Type());
}

MlirAttribute kdrvGpuDimensionGet(MlirContext context, unsigned axis) {
  return wrap(mlir::gpu::DimensionAttr::get(unwrap(context), mlir::gpu::Dimension(axis)));
}

int kdrvGpuDimensionAxis(MlirAttribute attribute) {
  auto dimension = llvm::dyn_cast<mlir::gpu::DimensionAttr>(unwrap(attribute));
  return dimension ? int(dimension.getValue()) : -1;
}

// Frees a region's blocks even if ops elsewhere still use their values; the verifier then reports those ops.
void kdrvClearRegion(MlirRegion region) {
  unwrap(region)->dropAllReferences();
  for (mlir::Block &block : *unwrap(region))
    block.dropAllDefinedValueUses();
  unwrap(region)->getBlocks().clear();
}
}
