// Registers the array dialect, and checks the rules that TableGen cannot state.
#include "Array.h"
#include "Functions.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/TypeSwitch.h"

#define GET_OP_CLASSES
#include "Array.op.decls.inc"

#include "Array.dialect.defs.inc"
#include "Array.enum.defs.inc"
#define GET_TYPEDEF_CLASSES
#include "Array.typedef.defs.inc"
#define GET_OP_CLASSES
#include "Array.op.defs.inc"

namespace kdrv::array {
using mlir::failed;
using mlir::failure;
using mlir::LogicalResult;
using mlir::Operation;
using mlir::succeeded;
using mlir::success;
using mlir::Type;
using mlir::TypeRange;
using Complaint = llvm::function_ref<mlir::InFlightDiagnostic()>;

void ArrayDialect::initialize() {
  addTypes<DenseType, CsrType>();
  addOperations<
#define GET_OP_LIST
#include "Array.op.defs.inc"
      >();
}

namespace {
Type elementOf(Type type) {
  if (auto dense = llvm::dyn_cast<DenseType>(type))
    return dense.getElement();
  auto sparse = llvm::dyn_cast<CsrType>(type);
  return sparse ? sparse.getElement() : type;
}

int64_t rankOf(Type type) {
  auto dense = llvm::dyn_cast<DenseType>(type);
  return dense ? dense.getRank() : llvm::isa<CsrType>(type) ? 2 : 0;
}

llvm::SmallVector<int64_t> numbers(mlir::Attribute list) {
  auto all = llvm::cast<mlir::ArrayAttr>(list).getAsValueRange<mlir::IntegerAttr>();
  return llvm::map_to_vector(all, [](const llvm::APInt &number) { return number.getSExtValue(); });
}

LogicalResult verifyAscending(Operation *op, mlir::ArrayAttr axes, Type input) {
  int64_t last = -1;
  for (int64_t axis : numbers(axes)) {
    if (axis <= last || axis >= rankOf(input))
      return op->emitOpError("must name axes of its input, in ascending order");
    last = axis;
  }
  return success();
}

LogicalResult verifyBlock(Operation *op, TypeRange arguments, TypeRange results) {
  mlir::Block &body = op->getRegion(0).front();
  if (!llvm::equal(body.getArgumentTypes(), arguments))
    return op->emitOpError() << "has a body that does not take (" << arguments << ")";
  if (body.empty() || !llvm::isa<YieldOp>(body.back()) || !llvm::equal(body.back().getOperandTypes(), results))
    return op->emitOpError() << "has a body that does not yield (" << results << ")";
  return success();
}

// The body of a function or a pass holds only whole-array ops, and that of any other op holds none.
LogicalResult verifyLevel(Operation *op, bool whole) {
  auto isWhole = [&](Operation *inner) { return inner->getDialect() == op->getDialect(); };
  for (Operation &inner : op->getRegion(0).front().without_terminator()) {
    auto stopAtWhole = [&](Operation *nested) { return mlir::WalkResult(failure(isWhole(nested))); };
    if (whole ? !isWhole(&inner) : inner.walk(stopAtWhole).wasInterrupted())
      return op->emitOpError() << "cannot hold `" << inner.getName() << "`";
  }
  return success();
}
} // namespace

LogicalResult DenseType::verify(Complaint error, Type element, unsigned rank) {
  return simt::ArrayType::verify(error, element, rank);
}

LogicalResult CsrType::verify(Complaint error, Type element, Type index) {
  if (!index.isSignedInteger(32) && !index.isSignedInteger(64))
    return error() << "a sparse matrix's indices are si32 or si64, not " << index;
  return simt::ArrayType::verify(error, element, 2);
}

mlir::ParseResult FuncOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  return parseFunction<FuncOp>(parser, state);
}
void FuncOp::print(mlir::OpAsmPrinter &printer) { printFunction(*this, printer); }

LogicalResult FuncOp::verifyRegions() {
  for (Type type : getArgumentTypes())
    if (failed(DenseType::verify([&] { return emitOpError("takes arrays and scalars: "); }, elementOf(type), 0)))
      return failure();
  if (!llvm::all_of(getResultTypes(), llvm::IsaPred<DenseType, CsrType>))
    return emitOpError("must give arrays");
  return success(succeeded(verifyBlock(*this, getArgumentTypes(), getResultTypes())) && succeeded(verifyLevel(*this, true)));
}

LogicalResult PassOp::verifyRegions() {
  return success(succeeded(verifyBlock(*this, {}, getResultTypes())) && succeeded(verifyLevel(*this, true)));
}

LogicalResult MapOp::verifyRegions() {
  if (getAxes().size() != getInputs().size())
    return emitOpError("needs a list of axes for each operand");
  int64_t rank = rankOf(getType());
  for (auto [input, list] : llvm::zip(getInputs(), getAxes())) {
    llvm::SmallSet<int64_t, 4> seen;
    auto fits = [&](int64_t axis) { return axis == -1 || (axis >= 0 && axis < rank && seen.insert(axis).second); };
    auto axes = numbers(list);
    if (int64_t(axes.size()) != rankOf(input.getType()) || !llvm::all_of(axes, fits))
      return emitOpError("must give each axis of an operand its own axis of the result, or -1");
  }
  auto elements = llvm::map_to_vector(getInputs().getTypes(), elementOf);
  return success(succeeded(verifyBlock(*this, elements, elementOf(getType()))) && succeeded(verifyLevel(*this, false)));
}

LogicalResult ReduceOp::verifyRegions() {
  Type input = getInput().getType(), element = elementOf(input);
  if (failed(verifyAscending(*this, getAxes(), input)))
    return failure();
  Aggregate kind = getKind();
  bool isPosition = kind == Aggregate::k_argmin || kind == Aggregate::k_argmax;
  Type result = isPosition ? mlir::IntegerType::get(getContext(), 64, mlir::IntegerType::Signed) : element;
  if (getType() != DenseType::get(getContext(), result, rankOf(input) - getAxes().size()))
    return emitOpError("has the wrong result type");
  bool compares = isPosition || kind == Aggregate::k_min || kind == Aggregate::k_max;
  if ((compares && llvm::isa<num::ComplexType>(element)) ||
      (kind == Aggregate::k_deviance && !llvm::isa<mlir::FloatType>(element)))
    return emitOpError() << "cannot take the " << stringifyAggregate(kind) << " of " << element;
  if (getBody().empty() == (kind == Aggregate::k_custom))
    return emitOpError("has a body if it is `custom`, and only then");
  return success(getBody().empty() ||
                 (succeeded(verifyBlock(*this, {element, element}, element)) && succeeded(verifyLevel(*this, false))));
}

LogicalResult ScanOp::verify() {
  bool isComplex = llvm::isa<num::ComplexType>(elementOf(getType()));
  if (getKind() > (isComplex ? Aggregate::k_prod : Aggregate::k_max))
    return emitOpError() << "cannot take the running " << stringifyAggregate(getKind()) << " of " << getType();
  return getAxes().size() == 1 ? verifyAscending(*this, getAxes(), getType()) : emitOpError("must name one axis");
}

LogicalResult ExtentOp::verify() {
  return getAxis() < uint64_t(rankOf(getInput().getType())) ? success() : emitOpError("names an axis that its input lacks");
}

LogicalResult FlattenOp::verify() {
  bool fits = getType() == DenseType::get(getContext(), elementOf(getInput().getType()), 1);
  return fits ? success() : emitOpError("must give its input's elements, along one axis");
}

LogicalResult AssignOp::verify() {
  return llvm::isa<mlir::BlockArgument>(getTarget()) ? success() : emitOpError("can write only to an argument");
}
} // namespace kdrv::array

#include "Sparse.h"

#include "ArrayApply.h"
