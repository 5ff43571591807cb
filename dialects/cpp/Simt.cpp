// Registers the simt dialect, and checks the rules that TableGen cannot state.
#include "Simt.h"
#include "Functions.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

#define GET_OP_CLASSES
#include "Simt.op.decls.inc"

#include "Simt.dialect.defs.inc"
#include "Simt.enum.defs.inc"
#define GET_TYPEDEF_CLASSES
#include "Simt.typedef.defs.inc"
#define GET_OP_CLASSES
#include "Simt.op.defs.inc"

namespace kdrv::simt {
using mlir::failure;
using mlir::LogicalResult;
using mlir::Operation;
using mlir::success;
using mlir::Type;
using mlir::TypeRange;
using mlir::ValueRange;

void SimtDialect::initialize() {
  addTypes<ArrayType>();
  addOperations<
#define GET_OP_LIST
#include "Simt.op.defs.inc"
      >();
}

Type elementOf(Type type) {
  auto array = llvm::dyn_cast<ArrayType>(type);
  return array ? array.getElement() : type;
}

namespace {
constexpr unsigned kMaxRank = 64; // NumPy's limit

// The size of a scalar in memory, or 0 if the type is not one.
unsigned bytesOf(Type type) {
  if (auto complex = llvm::dyn_cast<num::ComplexType>(type))
    return 2 * bytesOf(complex.getPart());
  if (type.isSignlessInteger(1))
    return 1;
  if (type.isF16() || type.isBF16() || type.isF32() || type.isF64())
    return type.getIntOrFloatBitWidth() / 8;
  for (unsigned bits : {8, 16, 32, 64})
    if (type.isSignedInteger(bits) || type.isUnsignedInteger(bits))
      return bits / 8;
  return 0;
}

LogicalResult verifyAxis(Operation *op, ArrayType array, unsigned axis) {
  if (axis >= array.getRank())
    return op->emitOpError() << "names axis " << axis << " of an array of rank " << array.getRank();
  return success();
}

LogicalResult verifyIndices(Operation *op, ArrayType array, ValueRange indices) {
  if (indices.size() != array.getRank())
    return op->emitOpError() << "has " << indices.size() << " indices for an array of rank " << array.getRank();
  return success();
}

LogicalResult verifyWide(Operation *op, ArrayType array, ValueRange indices, TypeRange values) {
  if (!llvm::all_of(values, [&](Type type) { return type == array.getElement(); }))
    return op->emitOpError("moves values that are not the array's elements");
  size_t bytes = values.size() * bytesOf(array.getElement());
  if (values.size() < 2 || bytes > 16 || !llvm::isPowerOf2_64(bytes))
    return op->emitOpError("must move several elements, of 2, 4, 8 or 16 bytes in all");
  return verifyIndices(op, array, indices);
}
} // namespace

LogicalResult ArrayType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> error, Type element, unsigned rank) {
  if (!bytesOf(element))
    return error() << "an array's elements are scalars of the num dialect, not " << element;
  if (rank > kMaxRank)
    return error() << "an array has at most " << kMaxRank << " axes";
  return success();
}

mlir::ParseResult KernelOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  return parseFunction<KernelOp>(parser, state);
}
mlir::ParseResult FuncOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  return parseFunction<FuncOp>(parser, state);
}
void KernelOp::print(mlir::OpAsmPrinter &printer) { printFunction(*this, printer); }
void FuncOp::print(mlir::OpAsmPrinter &printer) { printFunction(*this, printer); }

LogicalResult KernelOp::verify() {
  if (!getResultTypes().empty())
    return emitOpError("cannot return a value");
  for (Type type : getArgumentTypes())
    if (!bytesOf(elementOf(type)))
      return emitOpError() << "takes scalars and arrays, not " << type;
  return success();
}

LogicalResult ReturnOp::verify() {
  auto function = llvm::cast<mlir::FunctionOpInterface>((*this)->getParentOp());
  if (!llvm::equal(getValues().getTypes(), function.getResultTypes()))
    return emitOpError("does not give the function's result types");
  return success();
}

LogicalResult CallOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getCalleeAttr());
  if (!callee)
    return emitOpError() << "calls " << getCalleeAttr() << ", which is not a simt.func";
  if (!llvm::equal(getOperandTypes(), callee.getArgumentTypes()) ||
      !llvm::equal(getResultTypes(), callee.getResultTypes()))
    return emitOpError() << "does not match the type of " << getCalleeAttr();
  return success();
}

LogicalResult ForOp::verifyRegions() {
  mlir::Block &body = getBody().front();
  if (!llvm::equal(getCarried().getTypes(), getResultTypes()))
    return emitOpError("must give the types that it carries");
  if (body.getNumArguments() == 0 || body.getArgument(0).getType() != getStart().getType() ||
      !llvm::equal(TypeRange(body.getArguments().drop_front()), getResultTypes()))
    return emitOpError("needs a body that takes the counter and then the carried values");
  Operation *end = body.getTerminator();
  if (!llvm::isa<NextOp, NextUnlessOp>(end) ||
      !llvm::equal(end->getOperands().drop_front(llvm::isa<NextUnlessOp>(end)).getTypes(), getResultTypes()))
    return emitOpError("needs a body that passes the carried values to simt.next or simt.next_unless");
  return success();
}

LogicalResult IndexOp::verify() {
  unsigned bits = getKind() == IndexKind::k_global || getKind() == IndexKind::k_grid_size ? 64 : 32;
  if (!getType().isInteger(bits))
    return emitOpError() << stringifyIndexKind(getKind()) << " is an si" << bits;
  return success();
}

LogicalResult ExtentOp::verify() { return verifyAxis(*this, getArray().getType(), getAxis()); }
LogicalResult StrideOp::verify() { return verifyAxis(*this, getArray().getType(), getAxis()); }
LogicalResult CheckIndexOp::verify() { return verifyAxis(*this, getArray().getType(), getAxis()); }
LogicalResult LoadOp::verify() { return verifyIndices(*this, getArray().getType(), getIndices()); }
LogicalResult StoreOp::verify() { return verifyIndices(*this, getArray().getType(), getIndices()); }
LogicalResult LoadWideOp::verify() {
  return verifyWide(*this, getArray().getType(), getIndices(), getValues().getTypes());
}
LogicalResult StoreWideOp::verify() {
  return verifyWide(*this, getArray().getType(), getIndices(), getValues().getTypes());
}

LogicalResult AllocOp::verify() {
  constexpr int64_t kMaxBytes = INT32_MAX;
  if (getShape().size() != getType().getRank() || (getKind() == Space::k_dynamic && getShape().size() != 1))
    return emitOpError("needs an extent for each axis, and one axis if it is dynamic");
  int64_t bytes = bytesOf(getType().getElement());
  for (int64_t extent : getShape())
    if (extent < 0 || extent > kMaxBytes || (bytes *= extent) > kMaxBytes)
      return emitOpError("needs extents from 0, of less than 2 GiB in all");
  if (!llvm::isPowerOf2_64(getAlignment()) || getAlignment() > 4096)
    return emitOpError("needs an alignment that is a power of two, up to 4096");
  if (getKind() == Space::k_constant && (!getData() || int64_t(getData()->size()) != bytes))
    return emitOpError() << "needs " << bytes << " bytes of data";
  if (getKind() == Space::k_shared && !getId())
    return emitOpError("needs an id");
  return success();
}

LogicalResult ViewOp::verify() {
  if (getLayout().size() != 2 * getType().getRank())
    return emitOpError("needs an extent and a stride for each axis");
  return success();
}

LogicalResult AtomicOp::verify() {
  Type element = getType();
  if (getValues().size() != (getKind() == AtomicKind::k_cas ? 2 : 1) ||
      !llvm::all_of(getValues().getTypes(), [&](Type type) { return type == element; }))
    return emitOpError("takes one of the array's elements, or two for cas");
  bool onBits = getKind() >= AtomicKind::k_and && getKind() <= AtomicKind::k_dec && getKind() != AtomicKind::k_exch;
  if (onBits && !element.isInteger())
    return emitOpError() << stringifyAtomicKind(getKind()) << " needs integers";
  return verifyIndices(*this, getArray().getType(), getIndices());
}

LogicalResult LoadHintedOp::verify() {
  if (getKind() >= CacheHint::k_wb)
    return emitOpError("takes ca, cg, cs, lu or cv");
  return verifyIndices(*this, getArray().getType(), getIndices());
}

LogicalResult StoreHintedOp::verify() {
  if (getKind() == CacheHint::k_ca || getKind() == CacheHint::k_lu || getKind() == CacheHint::k_cv)
    return emitOpError("takes cg, cs, wb or wt");
  return verifyIndices(*this, getArray().getType(), getIndices());
}

LogicalResult BarrierOp::verify() {
  bool votes = getKind() != BarrierKind::k_sync;
  if (bool(getPredicate()) != votes || bool(getResult()) != votes)
    return emitOpError("has a predicate and a result unless it is a plain sync");
  return success();
}

// A format that disagreed with its values would make printf read a number as an address.
LogicalResult PrintOp::verify() {
  llvm::StringRef rest = getFormat();
  auto skipText = [&] {
    do
      rest = rest.drop_until([](char c) { return c == '%'; });
    while (rest.consume_front("%%"));
  };
  for (Type type : getValues().getTypes()) {
    skipText();
    if (!rest.consume_front(type.isF64() ? "%f" : type.isInteger(1) ? "%s" : type.isSignedInteger() ? "%lld" : "%llu"))
      return emitOpError("has a format that does not match its values");
  }
  skipText();
  return rest.empty() ? success() : emitOpError("has a format that does not match its values");
}
} // namespace kdrv::simt
