// Refuses the types that upstream's verifiers let through, and that its translation or LLVM then crashes or hangs on.
#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace {
using namespace mlir;

// Sizes count scalars. LLVM splits a value into all of its own, and expands a constant that repeats one.
constexpr uint64_t kMaxValue = 256, kMaxConstant = 1 << 24, kMaxMemory = INT32_MAX;
constexpr uint64_t kUnsupported = UINT64_MAX;
constexpr unsigned kMaxBits = 256, kMaxDepth = 32;

uint64_t sizeOf(Type type, unsigned depth = 0) {
  auto repeated = [&](Type element, llvm::ArrayRef<int64_t> shape) {
    uint64_t size = sizeOf(element, depth + 1);
    if (size == 0)
      return kUnsupported;
    for (int64_t extent : shape)
      size = size == kUnsupported ? size : llvm::SaturatingMultiply<uint64_t>(size, extent);
    return size;
  };
  // A named struct may hold itself.
  if (depth > kMaxDepth)
    return kUnsupported;
  if (auto vector = dyn_cast<VectorType>(type)) {
    uint64_t size = repeated(vector.getElementType(), vector.getShape());
    return vector.isScalable() || size > kMaxValue ? kUnsupported : size;
  }
  if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
    return repeated(array.getElementType(), int64_t(array.getNumElements()));
  if (auto record = dyn_cast<LLVM::LLVMStructType>(type)) {
    uint64_t size = record.isOpaque() ? kUnsupported : 0;
    for (Type field : record.getBody())
      size = size == kUnsupported ? size : llvm::SaturatingAdd(size, sizeOf(field, depth + 1));
    return size;
  }
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.getWidth() > 0 && integer.getWidth() <= kMaxBits ? 1 : kUnsupported;
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() < 1 << 24 ? 1 : kUnsupported;
  bool isOurs = llvm::is_contained({"num", "simt", "array"}, type.getDialect().getNamespace());
  return isOurs || isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ? 1 : kUnsupported;
}

bool fitsValue(Type type) { return sizeOf(type) > 0 && sizeOf(type) <= kMaxValue; }

// Assembly takes and gives whole registers.
bool fitsRegisters(Type type) {
  if (auto record = dyn_cast<LLVM::LLVMStructType>(type))
    return fitsValue(type) && llvm::all_of(record.getBody(), fitsRegisters);
  auto vector = dyn_cast<VectorType>(type);
  Type element = vector ? vector.getElementType() : type;
  if (!element.isIntOrFloat())
    return isa<LLVM::LLVMPointerType>(type);
  uint64_t bits = element.getIntOrFloatBitWidth();
  if (vector)
    return fitsValue(type) && bits >= 8 && llvm::is_contained({16u, 32u, 64u}, bits * sizeOf(type));
  return llvm::is_contained({1u, 8u, 16u, 32u, 64u, 128u}, bits);
}

// The type that an attribute names: that of a function, or of something in memory.
bool fitsAttribute(Operation *op, Type type) {
  if (op->getName().getDialectNamespace() == "llvm" && !LLVM::isCompatibleType(type))
    return false;
  if (auto function = dyn_cast<LLVM::LLVMFunctionType>(type))
    return llvm::is_contained({"llvm.func", "llvm.call"}, op->getName().getStringRef()) &&
           llvm::all_of(function.getParams(), fitsValue) &&
           (isa<LLVM::LLVMVoidType>(function.getReturnType()) || fitsValue(function.getReturnType()));
  if (auto function = dyn_cast<FunctionType>(type))
    return llvm::all_of(function.getInputs(), fitsValue) && llvm::all_of(function.getResults(), fitsValue);
  return sizeOf(type) <= kMaxMemory;
}

bool fitsConstant(Attribute constant, Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped)
    return !isa<IntegerAttr, FloatAttr>(constant) || fitsValue(type);
  uint64_t size = sizeOf(shaped.getElementType());
  for (int64_t extent : shaped.getShape())
    size = llvm::SaturatingMultiply<uint64_t>(size, std::max<uint64_t>(extent, 1));
  return size <= kMaxConstant;
}

WalkResult check(Operation *op) {
  Type refused;
  auto require = [&](bool fits, Type type) { refused = refused || fits ? refused : type; };
  for (Type type : op->getResultTypes())
    require(fitsValue(type), type);
  if (op->getName().getStringRef() == "llvm.inline_asm")
    for (TypeRange types : {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
      for (Type type : types)
        require(fitsRegisters(type), type);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Type type : block.getArgumentTypes())
        require(fitsValue(type), type);
  op->getAttrDictionary().walk([&](Attribute attribute) {
    if (auto named = dyn_cast<TypeAttr>(attribute))
      require(fitsAttribute(op, named.getValue()), named.getValue());
    else if (auto constant = dyn_cast<TypedAttr>(attribute))
      require(fitsConstant(constant, constant.getType()), constant.getType());
  });
  if (!refused)
    return WalkResult::advance();
  return op->emitOpError() << "uses " << refused << ", which is too large for a GPU or has no meaning there";
}
} // namespace

extern "C" bool kdrvCheckTypes(MlirOperation module) { return !unwrap(module)->walk(check).wasInterrupted(); }
