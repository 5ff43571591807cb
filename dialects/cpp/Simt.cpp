// Registers the simt dialect, and checks the rules that TableGen cannot state.
#include "Simt.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionImplementation.h"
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

template <class Function> mlir::ParseResult parseFunction(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  auto makeType = [](mlir::Builder &builder, auto inputs, auto results, auto, std::string &) -> Type {
    return builder.getFunctionType(inputs, results);
  };
  return mlir::function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false, Function::getFunctionTypeAttrName(state.name), makeType,
      Function::getArgAttrsAttrName(state.name), Function::getResAttrsAttrName(state.name));
}

template <class Function> void printFunction(Function function, mlir::OpAsmPrinter &printer) {
  mlir::function_interface_impl::printFunctionOp(printer, function, /*isVariadic=*/false,
                                                 function.getFunctionTypeAttrName(), function.getArgAttrsAttrName(),
                                                 function.getResAttrsAttrName());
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
LogicalResult LoadOp::verify() { return verifyIndices(*this, getArray().getType(), getIndices()); }
LogicalResult StoreOp::verify() { return verifyIndices(*this, getArray().getType(), getIndices()); }
LogicalResult LoadWideOp::verify() {
  return verifyWide(*this, getArray().getType(), getIndices(), getValues().getTypes());
}
LogicalResult StoreWideOp::verify() {
  return verifyWide(*this, getArray().getType(), getIndices(), getValues().getTypes());
}
} // namespace kdrv::simt
