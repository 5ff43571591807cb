// Registers the num dialect, and checks the rules that TableGen cannot state.
#include "Num.h"

#include "llvm/ADT/TypeSwitch.h"

#define GET_OP_CLASSES
#include "Num.op.decls.inc"

#include "Num.dialect.defs.inc"
#include "Num.enum.defs.inc"
#define GET_TYPEDEF_CLASSES
#include "Num.typedef.defs.inc"
#define GET_OP_CLASSES
#include "Num.op.defs.inc"

namespace kdrv::num {
using mlir::LogicalResult;
using mlir::success;
using mlir::Type;

void NumDialect::initialize() {
  addTypes<ComplexType>();
  addOperations<
#define GET_OP_LIST
#include "Num.op.defs.inc"
      >();
}

mlir::Operation *NumDialect::materializeConstant(mlir::OpBuilder &builder, mlir::Attribute value, Type type,
                                                 mlir::Location location) {
  return ConstantOp::create(builder, location, type, llvm::cast<mlir::TypedAttr>(value));
}

Type partOf(Type whole) {
  auto complex = llvm::dyn_cast<ComplexType>(whole);
  return complex ? complex.getPart() : whole;
}

LogicalResult ComplexType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> error, Type part) {
  if (!part.isF32() && !part.isF64())
    return error() << "the parts of a complex number are f32 or f64, not " << part;
  return success();
}

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult ConstantOp::verify() {
  if (!llvm::isa<mlir::IntegerAttr, mlir::FloatAttr>(getValue()))
    return emitOpError("takes an integer or a float");
  return success();
}

LogicalResult MathOp::verify() {
  size_t arity = getFunction() >= MathFn::k_pow ? 2 : 1;
  if (getArguments().size() != arity)
    return emitOpError() << stringifyMathFn(getFunction()) << " takes " << arity << " argument(s)";
  return success();
}

LogicalResult CmpOp::verify() {
  Type lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs != rhs && !(lhs.isInteger(64) && rhs.isInteger(64)))
    return emitOpError("compares operands of one type, or an si64 with a ui64");
  if (llvm::isa<ComplexType>(lhs) && getPredicate() > Predicate::k_ne)
    return emitOpError("cannot order complex numbers");
  return success();
}

LogicalResult BitcastOp::verify() {
  if (getOperand().getType().getIntOrFloatBitWidth() != getType().getIntOrFloatBitWidth())
    return emitOpError("cannot change the width");
  return success();
}

LogicalResult LibdeviceOp::verify() {
  if (getOutputs() > getNumResults() || getNumResults() > getOutputs() + 1)
    return emitOpError("has a result for each output, and at most one more");
  return success();
}
} // namespace kdrv::num
